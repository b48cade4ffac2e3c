import os

import pytest

from minmc_xl import InputError
from minmc_xl.files import write_atomically, write_together

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes and symbolic links")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_bytes(b"old")
    return path


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_keeps_its_mode(old, mode):
    old.chmod(mode)
    write_atomically(old, b"new")
    assert (old.read_bytes(), old.stat().st_mode & 0o777) == (b"new", mode)


def test_a_read_only_file_is_refused_and_its_partners_stay(old, tmp_path):
    old.chmod(0o444)
    with pytest.raises(InputError, match=r"prices\.csv is read-only"):
        write_together({tmp_path / "report.html": b"new", old: b"new"})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == {old: b"old"}


def test_a_link_is_written_through(old, tmp_path):
    link = tmp_path / "latest.csv"
    link.symlink_to(old.name)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, b"new")
    assert os.read(reader, 9) == b"new"
    os.close(reader)

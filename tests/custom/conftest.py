import pytest

from minmc_xl.cli import main
from tests.training.conftest import device  # noqa: F401


@pytest.fixture
def example(tmp_path, capsys):
    """Runs `minmc new`, makes edits, each (suffix, old, new), and gives the recipe's path."""

    def write(payoff="cliquet", dynamics="black-scholes", *edits):
        words = ["new", "mine", "--payoff", payoff, "--dynamics", dynamics, "--out", str(tmp_path)]
        assert main(words) == 0
        for suffix, old, new in edits:
            path = tmp_path / f"mine{suffix}"
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
        capsys.readouterr()
        return tmp_path / "mine.toml"

    return write

"""The built package, outside the checkout, with no torch and no network."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from minmc_training import recipes

PROJECT = Path(__file__).resolve().parents[1]
WATCHED = """
import os, sys
sys.modules["torch"] = None

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(99)

sys.addaudithook(watch)
import minmc_xl.cli
assert minmc_xl.__file__.startswith(os.environ["PYTHONPATH"])
sys.exit(minmc_xl.cli.main())
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=PROJECT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


@pytest.fixture
def minmc(site, tmp_path):
    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", WATCHED, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
        )

    return run


def test_the_wheel_holds_every_model_and_recipe(site):
    for name in recipes.bundled():
        assert (site / "minmc_xl" / "models" / f"{name}.onnx").is_file()
        assert (site / "minmc_training" / "recipes" / f"{name}.toml").is_file()


def test_the_demo_runs(minmc, tmp_path):
    done = minmc("demo", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["max_difference_bp"] < 1
    assert (tmp_path / "minmc-demo.html").is_file()


def test_the_addin_builds(minmc, tmp_path):
    done = minmc("addin", "build", "--out", "minmc.xlam")
    assert done.returncode == 0, done.stderr
    assert "xl/vbaProject.bin" in zipfile.ZipFile(tmp_path / "minmc.xlam").namelist()


@pytest.mark.parametrize("arguments", [("train", "heston"), ("validate", "heston"), ("paper",)])
def test_training_names_the_command_that_installs_it(minmc, arguments):
    done = minmc(*arguments)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert 'pip install ".[train]"' in done.stderr


def test_the_bundled_quotes_carry_their_licence(site):
    notice = (site / "minmc_xl" / "quotes" / "data" / "LICENSE.txt").read_text()
    assert "Artur Sepp" in notice
    assert "Permission is hereby granted" in notice

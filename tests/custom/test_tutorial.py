"""The manual's tutorial, as it is written there, from `minmc new` to the sheet."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import minmc_xl
from minmc_xl.cli import main
from tests.custom import routes
from tests.sheet.cells import NUM, formula, why

PAGE = (Path(__file__).parents[2] / "docs" / "own-payoffs.md").read_text(encoding="utf-8")
TUTORIAL = PAGE.partition("## Tutorial")[2].partition("\n## ")[0]
BLOCK = {
    name: value if value == "2Y" else float(value)
    for name, value in re.findall(r"^\| ([a-z]\w+) \| (\S+) \|$", TUTORIAL, re.MULTILINE)
}
TRADE = BLOCK | {"expiry": 2.0, "coupon": 0.02}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tutorial")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("MINMC_MODELS", str(folder / "models"))
        for command in re.findall(r"^minmc (.*)", TUTORIAL, re.MULTILINE):
            assert main(command.split()) == 0
    return folder


@pytest.fixture(autouse=True)
def model_folder(folder, monkeypatch):
    monkeypatch.setenv("MINMC_MODELS", str(folder / "models"))


def written(name):
    (arguments,) = re.findall(rf"^=MINMC_{name}\((.*)\)$", TUTORIAL, re.MULTILINE)
    words = arguments.split(", ")
    return formula(name, *(BLOCK if word == "A1:B13" else json.loads(word) for word in words))


def simulated(**changes):
    row = TRADE | {"first_fixing": 0.25} | changes
    points = {name: np.array([float(value)]) for name, value in row.items()}
    price, noise = routes.autocallable(points, 0, 100_000, 32)
    assert noise < 5e-4
    return price


def test_the_page_shows_the_code_that_is_written(folder):
    assert TUTORIAL.split("```python\n")[1].split("```")[0] in (folder / "note.py").read_text()
    assert len(BLOCK) == 13


def test_the_model_is_listed_with_its_own_inputs_and_nothing_is_left_over(folder):
    assert "note-quick" in [row[0] for row in formula("MODELS")]
    assert {"coupon", "knock_in"} < {row[0] for row in formula("INFO", "note-quick")}
    found = sorted(path.name for path in (folder / "models").iterdir())
    assert found == ["note-quick.html", "note-quick.onnx"]


def test_price_and_delta_agree_with_an_independent_simulation():
    assert written("PRICE") == [[pytest.approx(simulated(), abs=0.004)]]
    greeks = dict(zip(*written("GREEKS"), strict=True))
    delta = (simulated(spot=4590) - simulated(spot=4410)) / 180
    assert greeks["delta"] == pytest.approx(delta, rel=0.15)
    assert greeks["vega"] < 0


def test_the_solved_coupon_puts_the_note_at_par():
    ((coupon,),) = written("SOLVE")
    assert simulated(coupon=coupon) == pytest.approx(1, abs=0.004)
    stated = float(re.findall(r"about (0\.\d+)", TUTORIAL)[0])
    assert coupon == pytest.approx(stated, abs=0.001)
    assert simulated(coupon=stated) == pytest.approx(1, abs=0.0015)


def test_a_trade_outside_the_ranges_is_refused():
    trade = TRADE | {"initial": 9000}
    assert formula("PRICE", "note-quick", trade) == [[NUM]]
    assert "initial over the spot" in why("PRICE", "note-quick", trade)


def test_a_trader_needs_neither_torch_nor_the_code(folder, tmp_path):
    shutil.copy(folder / "models" / "note-quick.onnx", tmp_path)
    script = (
        "import sys; sys.modules['torch'] = sys.modules['minmc_training'] = None; import minmc_xl;"
        f"print(minmc_xl.load('note-quick.onnx').price(**{TRADE}))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert float(printed) == pytest.approx(written("PRICE")[0][0])
    assert str(folder).encode() not in (tmp_path / "note-quick.onnx").read_bytes()


def test_validating_again_says_that_it_simulates_and_with_what_error(folder, tmp_path, capsys):
    report = tmp_path / "report.html"
    words = ["--recipe", str(folder / "note.toml"), "--out", str(report), "--json"]
    assert main(["validate", "note-quick", "--points", "60", "--seed", "4", *words]) == 0
    errors = json.loads(capsys.readouterr().out)["errors"]
    assert 0.1 < errors["price_reference_p99_bp"] < errors["price_p99_bp"] < 200
    page = report.read_text(encoding="utf-8")
    digest = minmc_xl.load("note-quick").card.recipe["sources"]["note.py"]
    for text in ("plain simulation", "standard error", "bp of notional", digest):
        assert text in page
    assert "bp of spot" not in page


def test_code_runs_only_from_a_recipe_file_and_only_if_unchanged(folder, tmp_path, capsys):
    assert main(["validate", "note-quick"]) == 2
    assert "--recipe" in capsys.readouterr().err
    shutil.copy(folder / "note.toml", tmp_path)
    (tmp_path / "note.py").write_text("raise SystemExit('it ran')")
    assert main(["validate", "note-quick", "--recipe", str(tmp_path / "note.toml")]) == 2
    assert "note.py is not the code of note-quick" in capsys.readouterr().err

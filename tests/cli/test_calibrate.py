import csv
import json
from pathlib import Path

import pytest

from minmc_xl.cli import main
from minmc_xl.tables.grids import read_grids
from tests.quotes.market import POINTS, chain

FORMATS = Path(__file__).resolve().parents[1] / "formats"
DATED = ["--valuation-date", "2024-03-14"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "chain.csv").open("w", newline="") as file:
        csv.writer(file).writerows([*chain(), ["<script>=1+1", 5000, "C", 1, 2]])
    return tmp_path


def fitted(capsys, *words):
    assert main(["calibrate", "chain.csv", *DATED, "--json", "--no-report", *words]) == 0
    return json.loads(capsys.readouterr().out)


def test_text_report_and_workbook(folder, capsys):
    assert main(["calibrate", "chain.csv", *DATED, "--xlsx", "fit.xlsx"]) == 0
    assert "heston fitted to 36 quotes at 4 expiries" in capsys.readouterr().out
    page = (folder / "chain-heston.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 2
    assert "&lt;script&gt;=1+1" in page
    assert "<script" not in page
    sheets = read_grids(folder / "fit.xlsx")
    assert len(sheets["Residuals"]) == 1 + len(POINTS)
    assert "<script>=1+1" in sheets["Dropped"][-1][-1]


def test_options_and_yesterdays_fit(folder, capsys):
    first = fitted(capsys, "--fix", "kappa=1.5,rho=-0.5", "--bounds", "sigma=:0.2")
    assert [first["parameters"][name] for name in ("kappa", "rho", "sigma")] == [1.5, -0.5, 0.2]
    assert (first["quotes_used"], first["converged"]) == (len(POINTS), False)
    (folder / "yesterday.json").write_text(json.dumps(first), encoding="utf-16")
    pulled = fitted(capsys, "--prior", "yesterday.json", "--prior-weight", "10")
    assert pulled["parameters"] == pytest.approx(first["parameters"], rel=0.01)
    assert fitted(capsys)["rmse"] < first["rmse"]
    assert not list(folder.glob("*.html"))


@pytest.mark.parametrize("path", sorted(FORMATS.glob("fit-*.json")), ids=lambda path: path.name)
def test_a_saved_fit_is_a_prior(path, capsys):
    pulled = fitted(capsys, "--prior", str(path), "--prior-weight", "10")
    saved = json.loads(path.read_text())["parameters"]
    assert pulled["parameters"] == pytest.approx(saved, rel=0.01)


def test_a_default_name_replaces_only_the_same_files_report(folder):
    (folder / "chain-heston.html").write_text("mine")
    for _ in range(2):
        assert main(["calibrate", "chain.csv", *DATED]) == 0
    assert (folder / "chain-heston.html").read_text() == "mine"
    assert len(list(folder.glob("*.html"))) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "set valuation_date"),
        (["--valuation_date", "2030-01-01"], "no quote is usable"),
        ([*DATED, "--rate", "5.25"], "give 0.0525"),
        ([*DATED, "--fix", "kappa"], "NAME=VALUE"),
        ([*DATED, "--fix", "kappa=1,5"], "decimal point"),
        ([*DATED, "--bounds", "kappa=3"], "LOW:HIGH"),
        ([*DATED, "--out", "chain.csv"], "must name an .html"),
    ],
)
def test_bad_input_is_one_line(capsys, words, message):
    assert main(["calibrate", "chain.csv", *words]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1


def test_the_quotes_are_never_overwritten(folder, capsys):
    (folder / "quotes.xlsx").write_bytes(b"mine")
    assert main(["calibrate", "quotes.xlsx", "--xlsx", str(folder / "quotes.xlsx")]) == 2
    assert "overwritten" in capsys.readouterr().err


def test_demo(folder, capsys):
    assert main(["demo", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["rmse"] == pytest.approx(0.00297525, abs=1e-5)
    assert {trade["priced_by"] for trade in result["trades"]} == {"network"}
    assert all(t["price"] == pytest.approx(t["quantlib"], abs=0.04) for t in result["trades"])
    assert "Artur Sepp" in (folder / result["report"]).read_text(encoding="utf-8")

import csv
import json
import math
from pathlib import Path

import numpy as np
import pytest

from minmc_xl import Market, black, read_quotes
from minmc_xl.cli import main
from tests.quotes.market import DIVIDEND, POINTS, RATE, SPOT, chain

DATED = ["--valuation-date", "2024-03-14"]
AMERICAN = Path(__file__).resolve().parents[1] / "quotes/files/american_chain.csv"
CURVE = "Tenor;Zero rate (%)\n6M;3,5\n2Y;4,5\n"
CASH = "Ticker,Ex-date,Pay date,Amount\nNDX,2024-05-01,,9\nSPX,2024-05-26,2024-06-20,20\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("chain.csv", chain())
    Path("curve.csv").write_text(CURVE)
    Path("cash.csv").write_text(CASH)
    return tmp_path


def write(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def made(*words):
    assert main(["market", *words, "--out", "m.json", "--no-report"]) == 0
    return Market.load("m.json")


def test_the_file_and_its_report(capsys):
    Path("spx.html").write_text("mine")
    words = ["market", "chain.csv", *DATED, "--out", "spx.json", "--name", "<b>SPX"]
    assert main(words) == 0
    assert "Inside the spread: the surface: 100.0%" in capsys.readouterr().out
    quotes = read_quotes("chain.csv", valuation_date="2024-03-14")
    assert Market.load("spx.json") == Market.from_quotes(quotes, name="<b>SPX")
    page = Path("spx-2.html").read_text(encoding="utf-8")
    assert page.count("data:image/png") == 3
    assert "RMSE, heston" in page
    assert "<b>SPX" not in page
    assert Path("spx.html").read_text() == "mine"
    assert main([*words, "--json", "--no-report"]) == 0
    assert json.loads(capsys.readouterr().out)["quotes_used"] == len(POINTS)


def test_tables_keep_quoted_forwards_whether_given_at_once_or_later():
    tables = ["--rate-curve", "curve.csv", "--cash-dividends", "cash.csv"]
    for market in (
        made("chain.csv", *DATED, "--spot", str(SPOT), "--name", "spx", *tables),
        made("chain.csv", *DATED, "--spot", str(SPOT), "--name", "spx") and made("m.json", *tables),
    ):
        times = np.array(market.smiles.expiries)
        assert market.forward(times) == pytest.approx(SPOT * np.exp((RATE - DIVIDEND) * times))
        assert market.discount([0.5, 2]) == pytest.approx(np.exp([-0.0175, -0.09]))
        assert market.forward(0.2 - 1e-8) - market.forward(0.2) == pytest.approx(20)


@pytest.mark.parametrize("has_forwards", [False, True])
def test_prices_without_curves_of_their_own_are_read_on_the_tables(has_forwards, capsys):
    true = Market(SPOT, rate={0.5: 0.035, 2: 0.045}, cash_dividends={0.2: 20})
    times, strikes = (axis.ravel() for axis in np.meshgrid([0.1, 0.5, 1.5], [4900, 5200, 5400]))
    forwards = true.forward(times)
    prices = true.discount(times) * black.price(forwards, strikes, 0.2 * times**0.5, 1.0)
    rows = [
        ["years", "strike", "call", "forward"],
        *zip(times, strikes, prices, forwards, strict=True),
    ]
    write("calls.csv", [row[: 3 + has_forwards] for row in [*rows, [-1, 5000, 1, 5000]]])
    tables = ["--rate-curve", "curve.csv", "--cash-dividends", "cash.csv", "--name", "SPX"]
    market = made("calls.csv", *DATED, "--spot", str(SPOT), *tables)
    assert "9 quotes at 3 expiries; dropped: 1 " in capsys.readouterr().out
    assert market.forward(times) == pytest.approx(forwards)
    assert market.implied_vol(strikes, times) == pytest.approx(0.2, abs=1e-5)


def test_an_american_chain_takes_its_rate_from_the_curve():
    Path("flat.csv").write_text("1Y,5%")
    words = [str(AMERICAN), "--valuation-date", "2025-03-03"]
    market, expected = made(*words, "--rate-curve", "flat.csv"), made(*words, "--rate", "0.05")
    times = np.array(expected.smiles.expiries)
    assert market.forward(times) == pytest.approx(expected.forward(times))
    assert market.implied_vol(200, times) == pytest.approx(0.15, abs=1e-3)


def test_a_market_from_tables_alone():
    words = ["--spot", "100", "--dividend", "1%", "--rate-curve", "curve.csv", "--out", "m.json"]
    assert main(["market", *words]) == 0
    assert Market.load("m.json").forward(2) == pytest.approx(100 * math.exp(0.07))
    assert Path("m.html").is_file()


@pytest.mark.parametrize("name", ["chain.csv", "notes.json", "fit.json"])
def test_only_a_market_file_is_overwritten(name, capsys):
    Path("notes.json").write_text("{}")
    Path("fit.json").write_text(json.dumps({"parameters": {}, "market": Market().as_json()}))
    before = Path(name).read_bytes()
    assert main(["market", "chain.csv", *DATED, "--out", name]) == 2
    assert "would be lost" in capsys.readouterr().err
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give --spot"),
        (["chain.csv"], "set valuation_date"),
        (["--spot", "100", "--min-delta", "0.1"], "--min-delta is for quotes"),
        (["--spot", "100", "--rate", "0.01", "--rate-curve", "curve.csv"], "keep one"),
        (["chain.csv", *DATED, "--cash-dividends", "cash.csv"], "give one of them as --name"),
        (["chain.csv", *DATED, "--dividend-curve", "curve.csv"], "come from its quotes"),
        (["chain.csv", *DATED, "--report", "chain.csv"], "must name an .html"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(words, message, capsys):
    assert main(["market", *words, "--out", "m.json"]) == 2
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1
    assert not Path("m.json").exists()


@pytest.mark.parametrize(
    "words",
    [
        ["market", "--spot", "70000", "--rate", "0.03", "--out", "m.json", "--cash-dividends"],
        ["price", "black-scholes", "trades.csv", "--cash-dividends"],
        ["price", "black-scholes", "trades.csv", "--inputs"],
    ],
)
def test_a_dividend_between_semicolons_may_be_in_the_thousands(words, capsys):
    Path("trades.csv").write_text("strike,expiry,spot,vol,rate\n70000,1,70000,0.2,0.03\n")

    def run(amount):
        Path("dividends.csv").write_text(f"Ex-date;Amount\n15.05.2024;{amount}\n")
        return main([*words, "dividends.csv", *DATED]), capsys.readouterr()

    code, printed = run("1.200")
    assert code == 2
    assert "may be 1.2 or 1200" in printed.err
    plain, grouped = run("1200"), run("1.200,00")
    assert plain[0] == grouped[0] == 0
    assert plain[1].out.split("Report")[0] == grouped[1].out.split("Report")[0]


@pytest.mark.parametrize(
    "curve", ["Days;Rate (%)\n365;3.125\n{};4.250\n", "Days;365;{}\nRate (%);3.125;4.250\n"]
)
def test_days_between_semicolons_may_be_in_the_thousands_and_rates_may_not(curve, capsys):
    words = ["--spot", "100", "--rate-curve", "curve.csv"]
    Path("curve.csv").write_text(curve.format("1.095"))
    assert main(["market", *words, "--out", "m.json"]) == 2
    assert "may be 1.095 or 1095" in capsys.readouterr().err
    Path("curve.csv").write_text(curve.format("1095"))
    assert made(*words).discount([1, 3]) == pytest.approx(np.exp([-0.03125, -0.1275]))


def test_a_rate_beside_a_tenor_in_days_keeps_its_decimal_point():
    Path("curve.csv").write_text("Tenor;Rate (%)\n7D;3.125\n1Y;4.250\n")
    market = made("--spot", "100", "--rate-curve", "curve.csv")
    assert market.discount([7 / 365, 1]) == pytest.approx(np.exp([-0.03125 * 7 / 365, -0.0425]))

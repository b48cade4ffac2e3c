import csv
import io
import json
import math
import os
import subprocess
import sys
from datetime import date
from pathlib import Path
from random import Random

import numpy as np
import openpyxl
import pytest

import minmc_xl
from minmc_xl.cli import main

HESTON = {"kappa": 2, "theta": 0.04, "sigma": 0.5, "rho": -0.7, "v0": 0.03}
SET = [word for name, value in HESTON.items() for word in ("--set", f"{name}={value}")]
CLEAN = """\
id,spot,strike,expiry,rate,type,valuation_date
A,4500.5,4250.25,2026-01-15,0.04,put,2025-01-15
B,4500.5,4750,2025-07-04,0.035,call,2025-01-15
"""


@pytest.fixture
def expected():
    trades = {"strike": [4250.25, 4750], "expiry": [1, 170 / 365], "rate": [0.04, 0.035]}
    model = minmc_xl.load("heston")
    return pytest.approx(model.price(**HESTON, **trades, spot=4500.5, option_type=["P", "C"]), 1e-5)


@pytest.fixture
def price(tmp_path, capsys):
    def run(content, *options, model="heston", encoding="utf-8"):
        path = tmp_path / "trades.csv" if isinstance(content, str) else content
        if isinstance(content, str):
            path.write_bytes(content.encode(encoding))
        status = main(["price", model, str(path), *map(str, options)])
        return status, *capsys.readouterr()

    return run


def prices(output):
    return [trade["price"] for trade in json.loads(output)["trades"]]


def save(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_the_trades_come_back_with_their_prices(price, expected):
    status, output, errors = price(CLEAN, *SET)
    rows = list(csv.DictReader(io.StringIO(output)))
    assert (status, errors) == (0, "")
    assert [row["id"] for row in rows] == ["A", "B"]
    assert [float(row["price"]) for row in rows] == expected


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace(",", ";").replace(".", ","), "cp1252"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.upper(), "utf-8-sig"),
        (
            "Open trades\nExported,2025-01-15 17:00\n\n" + CLEAN.replace("\nB", "\n,,,\nB") + "\n",
            "utf-8",
        ),
        ("".join(f",{line},\n" for line in CLEAN.splitlines()), "utf-8"),
        (CLEAN.replace("4250.25", '"$4,250.25"').replace("0.035", "3.5%"), "utf-8"),
        (
            "S;K;Maturity;r;Put/Call;Valuation Date\n4.500,5;4.250,25;15/01/2026;4%;P;15/01/2025\n"
            "4.500,5;4.750;04/07/2025;3,5%;C;15/01/2025\n",
            "utf-8",
        ),
        (
            "Spot,4500.5\nValuation date,01/15/2025\n\nK,T,r,type\n"
            "4250.25,01/15/2026,0.04,put\n4750,07/04/2025,0.035,call\n",
            "utf-8",
        ),
    ],
)
def test_files_as_people_save_them(price, expected, text, encoding):
    status, output, _ = price(text, *SET, "--json", encoding=encoding)
    assert (status, prices(output)) == (0, expected)


def test_a_workbook_with_its_inputs_on_other_sheets(price, expected, tmp_path):
    trades = [["K", "T", "r", "type"], [4250.25, date(2026, 1, 15), 0.04, "put"]]
    trades += [[4750, date(2025, 7, 4), 0.035, "call"]]
    market = [["spot", 4500.5], ["valuation date", date(2025, 1, 15)]]
    path = save(tmp_path / "book.xlsx", Notes=[["Hello"]], Market=market, Trades=trades)
    assert prices(price(path, *SET, "--json")[1]) == expected

    path = save(tmp_path / "two.xlsx", Market=market, Trades=trades, Old=trades)
    assert "pick one with --sheet" in price(path, *SET)[2]
    assert prices(price(path, *SET, "--json", "--sheet", "old", "--sheet", "Market")[1]) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("fit.json", json.dumps({"parameters": HESTON, "rmse": 0.01})),
        ("fit.csv", "".join(f"{name},{value}\n" for name, value in HESTON.items())),
    ],
)
def test_parameters_from_a_second_file(price, expected, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert prices(price(CLEAN, "--inputs", tmp_path / name, "--json")[1]) == expected


def test_a_refused_row_is_reported_by_its_line_and_the_others_are_priced(price, expected):
    status, output, errors = price(CLEAN + "\nC,4500,,1,0.04,put,2025-01-15\n", *SET, "--json")
    assert status == 2
    assert prices(output)[:2] == expected
    assert prices(output)[2] is None
    assert errors.startswith("minmc: 1 of 3 trades refused; line 5: strike is blank")


def test_a_mixed_book_with_greeks(price):
    text = "model,vol,rho,K\nblack-scholes,0.2,,100\nheston,,-0.7,100\n"
    others = ("kappa=2", "theta=0.04", "sigma=0.5", "v0=0.03", "spot=100", "T=1")
    options = [word for setting in others for word in ("--set", setting)]
    status, output, _ = price(text, *options, "--greeks", model="mixed")
    black, heston = csv.DictReader(io.StringIO(output))
    assert status == 0
    assert float(black["price"]) == pytest.approx(7.9656, abs=2e-3)
    assert (black["d_kappa"], heston["d_vol"], heston["rho"]) == ("", "", "-0.7")
    assert float(heston["minmc_rho"]) > 0


def test_text_stays_text_in_an_output_file(price, expected, tmp_path):
    text = CLEAN.replace("\nA,", "\n=1+1,").replace("\nB,", "\n{=2+2},")
    assert price(text, *SET, "--out", tmp_path / "out.xlsx")[0] == 0
    _, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()
    assert [(row[0].value, row[0].data_type) for row in rows] == [("=1+1", "s"), ("{=2+2}", "s")]
    assert [row[-1].value for row in rows] == expected

    assert price(text, *SET, "--out", tmp_path / "out.csv")[0] == 0
    assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith("'=1+1,")
    assert prices(price(tmp_path / "out.csv", *SET, "--json")[1]) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, [], "kappa, theta, sigma, rho, v0 are missing"),
        (CLEAN.replace("rate", "Interest"), SET, "'Interest' is unknown"),
        (CLEAN.splitlines()[0], SET, "no rows"),
        ("x,y\n1,2\n", SET, "no header row"),
        ("", SET, "empty"),
        ('spot,strike,expiry\n"4,500","4,250",1\n', SET, "spot: '4,500' may be"),
        ("S,K,T,today\n100,100,01/02/2026,2025-01-15\n", SET, "may be 2026-01-02 or 2026-02-01"),
        (CLEAN, [*SET, "--set", "divdend=0.01"], "no such input"),
        (CLEAN, [*SET, "--valuation-date", "2025-01-16"], "given twice"),
        (CLEAN, [*SET, "--out", "prices.pdf"], "must end in .csv or .xlsx"),
    ],
)
def test_bad_input_exits_2_with_one_line(price, text, options, message):
    status, _, errors = price(text, *options)
    assert (status, errors.count("\n")) == (2, 1)
    assert message in errors


def test_the_output_never_replaces_the_trades(price, tmp_path):
    assert "would overwrite" in price(CLEAN, *SET, "--out", tmp_path / "trades.csv")[2]
    assert (tmp_path / "trades.csv").read_text() == CLEAN


FILES = Path(__file__).with_name("trades")


@pytest.mark.parametrize(
    ("name", "model", "options", "right"),
    [
        ("cash_dividend.csv", "black-scholes", [], 6.666),
        ("rebate.csv", "heston-barrier", [], 7.039),
        ("flat_vol_barrier.csv", "heston-barrier", [], 6.787),
        ("forward_start_dispersed.csv", "heston-forward-start", [], 1.4314),
        ("rate_in_title.csv", "heston", SET, 9.138),
        ("two_trade_sheets.xlsx", "heston", [*SET, "--sheet", "London"], 9.138),
    ],
)
def test_terms_and_stated_rates_are_priced(price, name, model, options, right):
    status, output, _ = price(FILES / name, *options, "--json", model=model)
    assert (status, prices(output)[0]) == (0, pytest.approx(right, abs=3e-3))


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("two_inputs_in_title.csv", {"rate": 0.04, "dividend": 0.02}),
        ("hidden_market_sheet.xlsx", {"rate": 0.04, "dividend": 0.01}),
        ("comma_in_note.csv", {"spot": 1.085, "strike": 1.095}),
    ],
)
def test_inputs_are_found_wherever_the_file_states_them(price, name, inputs):
    right = minmc_xl.load("heston").price(
        **HESTON | {"spot": 100, "strike": 100} | inputs, expiry=1
    )
    assert prices(price(FILES / name, *SET, "--json")[1])[0] == pytest.approx(right, rel=1e-5)


@pytest.mark.parametrize(
    "title",
    [
        "Rate = 4%",
        "rate:,0.04",
        "Book,London,Interest rate,4%",
        "Open trades; Rate: 4.0%; Desk: EQ",
        "Book: EQ1 valued at a rate of 4%",
        "Rate (%),4",
        "Exported 2025-01-15 17:00\nPage,1\nr,0.04",
        "Dividend: 0 Rate: 4%",
        "Rate: 4,00%",
    ],
)
def test_a_rate_in_the_title_however_it_is_written(price, title):
    output = price(f"{title}\nspot,strike,expiry\n100,100,1\n", *SET, "--json")[1]
    assert prices(output) == [pytest.approx(9.138, abs=1e-3)]


@pytest.mark.parametrize("title", ["Interest: 4%", "Funding,0.04", "Marked at 4%", "American puts"])
def test_a_title_that_may_change_the_price_is_refused_until_it_is_ignored(price, title):
    text = f"{title}\nspot,strike,expiry\n100,100,1\n"
    status, _, errors = price(text, *SET)
    assert status == 2
    assert price(text, *SET, "--ignore", errors.split('"')[-2])[0] == 0


@pytest.mark.parametrize(
    ("name", "model", "options", "message"),
    [
        ("american_put.csv", "black-scholes", [], "exercise is 'American'"),
        ("american_put.csv", "black-scholes", ["--ignore", "exercise"], "exercise is 'American'"),
        ("geometric_asian.csv", "black-scholes-asian", [], "averaging is 'geometric'"),
        (
            "point_for_thousands.csv",
            "heston",
            [*SET, "--set", "spot=4500"],
            "settles the decimal mark",
        ),
        ("open_quote.csv", "heston", SET, "line 2"),
        ("two_trade_sheets.xlsx", "heston", SET, "pick one with --sheet"),
        ("codes.csv", "heston", SET, '--ignore "ISIN no,Desk code"'),
    ],
)
def test_what_cannot_be_priced_is_refused(price, name, model, options, message):
    status, _, errors = price(FILES / name, *options, model=model)
    assert (status, errors.count("\n")) == (2, 1)
    assert message in errors


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("codes.csv", "ascii"),
        ("windows_1252.csv", "cp1252"),
        ("formula_after_semicolon.csv", "ascii"),
    ],
)
def test_the_files_own_columns_come_out_as_they_went_in(price, tmp_path, name, encoding):
    options = (*SET, "--ignore", "ISIN no,Desk code", "--out")
    assert price(FILES / name, *options, tmp_path / "out.csv")[0] == 0
    given = list(csv.reader((FILES / name).read_text(encoding).splitlines()))
    written = (tmp_path / "out.csv").read_text("utf-8-sig").splitlines()
    assert [row[:-1] for row in csv.reader(written)] == given
    assert not any(
        cell.startswith("=") for row in csv.reader(written, delimiter=";") for cell in row
    )

    assert price(FILES / name, *options, tmp_path / "out.xlsx")[0] == 0
    _, first, *_ = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(values_only=True)
    assert first[0] == given[1][0]
    assert first[given[0].index("spot")] == 100


def test_no_later_column_runs_as_a_formula_where_lists_split_at_semicolons(price):
    output = price("spot,strike,expiry,notes\n100,100,1,x;=1+1;@A\n", *SET)[1]
    cells = [cell for row in csv.reader(output.splitlines(), delimiter=";") for cell in row]
    assert len(cells) > 2
    assert not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.parametrize("seed", range(10))
def test_any_bystanders_text_passes_through_and_changes_no_price(price, expected, seed):
    random = Random(seed)
    pieces = ["007", "12E3", "1,5", "1.000", "01/02/2025", "é", '"', " x", "%", "TRUE", "9" * 22]
    notes = [["".join(random.choices(pieces, k=2)).strip() for _ in range(2)] for _ in range(2)]
    header, *rows = csv.reader(CLEAN.splitlines())
    text = io.StringIO()
    extended = [[*row, *more] for row, more in zip(rows, notes, strict=True)]
    csv.writer(text).writerows([[*header, "Comment", "Own code"], *extended])
    _, *written = csv.reader(io.StringIO(price(text.getvalue(), *SET, "--ignore", "own code")[1]))
    assert [row[:-1] for row in written] == extended
    assert [float(row[-1]) for row in written] == expected


def test_a_booking_export_with_its_own_greeks_percentages_and_a_total(price):
    text = (
        "Trade ID,Underlying,Buy/Sell,Lots,Put/Call,Style,Status,Spot,Strike,DTE,Vol (%),Rate %,"
        "Delta,Theta\n"
        "1,ABC,Buy,10,Call,European,Live,100,105,365,22,4,0.5,-3.1\n"
        "2,ABC,Sell,5,Put,E,Confirmed,100,90%,73,25.5,0.1,-0.2,-4\n"
        "Total,,,15,,,,,,,,,0.3,-7.1\n"
    )
    right = minmc_xl.load("black-scholes").price(
        vol=[0.22, 0.255], spot=100, strike=[105, 90], expiry=[1, 0.2], rate=[0.04, 0.001],
        option_type=["call", "put"],
    )  # fmt: skip
    status, output, _ = price(text, "--json", model="black-scholes")
    assert (status, prices(output)) == (0, pytest.approx(right, rel=1e-5))


def test_json_names_each_trades_engine_and_error(price):
    output = price("spot,strike,expiry\n100,100,1\n100,100,12Y\n100,-1,1\n", *SET, "--json")[1]
    network, formula, refused = json.loads(output)["trades"]
    assert [t["engine"] for t in (network, formula, refused)] == ["network", "formula", None]
    assert 0 <= formula["error"] < 1e-6 < network["error"] < 0.05


def test_a_fit_that_did_not_converge_says_so(price, tmp_path):
    (tmp_path / "fit.json").write_text(json.dumps({"parameters": HESTON, "converged": False}))
    status, output, errors = price(CLEAN, "--inputs", tmp_path / "fit.json", "--json")
    assert status == 0
    assert "did NOT converge" in errors
    assert "did NOT converge" in json.loads(output)["warnings"][0]


def test_a_workbook_with_a_market_by_underlying_a_curve_and_dividends(price, tmp_path):
    path = save(
        tmp_path / "book.xlsx",
        Trades=[["Ticker", "Strike", "Expiry"], ["BBB", 50, 2], ["AAA", 100, 1]],
        Spots=[["Underlying", "Spot"], ["AAA", 100], ["BBB", 48]],
        Curve=[["Tenor", "Zero rate"], ["1Y", 0.04], ["2Y", 0.03]],
        Dividends=[["Underlying", "Ex date", "Amount"], ["AAA", 0.5, 2.0]],
    )
    forwards = [48 * math.exp(0.06), (100 - 2 * math.exp(-0.02)) * math.exp(0.04)]
    right = minmc_xl.load("heston").price(
        **HESTON, forward=forwards, discount=np.exp([-0.06, -0.04]), strike=[50, 100], expiry=[2, 1]
    )
    assert prices(price(path, *SET, "--json")[1]) == pytest.approx(right, rel=1e-5)


def test_a_sheet_of_unknown_numbers_is_not_passed_over(price, tmp_path):
    trades = [["spot", "strike", "expiry"], [100, 100, 1]]
    path = save(tmp_path / "book.xlsx", Trades=trades, Market=[["Funding", 0.04], ["Repo", 0.01]])
    assert '"Funding,Repo"' in price(path, *SET)[2]


def test_a_calibration_keeps_its_forwards_and_a_market_reprices_the_quote(
    price, shared_data, tmp_path, capsys
):
    """The put is quoted at 425 to 465. Heston's fit is 1.4 vol points above the market there."""
    path = shared_data / "raw" / "cboe_spx_2022-06-10.csv"
    assert main(["calibrate", str(path), "--json", "--no-report"]) == 0
    (tmp_path / "fit.json").write_text(fit := capsys.readouterr().out)
    quotes = minmc_xl.read_quotes(path)
    row = np.abs(quotes.expiry - 924 / 365).argmin()
    carry = {"forward": quotes.forward[row], "discount": quotes.discount[row]}
    right = minmc_xl.load("heston").price(
        **json.loads(fit)["parameters"], **carry, strike=3900, expiry=924 / 365, option_type="put"
    )
    trade, options = (
        "strike,expiry,type\n3900,2024-12-20,put\n",
        ("--valuation-date", "2022-06-10", "--json"),
    )
    for spot in ([], ["--set", "spot=3900.86"]):
        output = price(trade, "--inputs", tmp_path / "fit.json", *options, *spot)[1]
        assert prices(output) == [pytest.approx(right, abs=2e-4 * carry["forward"])]

    minmc_xl.Market.from_quotes(quotes).save(tmp_path / "spx.json")
    output = price(trade, "--market", tmp_path / "spx.json", *options, model="black-scholes")[1]
    assert 425 < prices(output)[0] < 465


def test_greek_letters_reach_a_stream_that_cannot_hold_them(tmp_path):
    (tmp_path / "a.csv").write_text("σ,spot,strike,expiry\n0.2,100,100,1\n", "utf-8")
    command = [sys.executable, "-m", "minmc_xl", "price", "black-scholes", tmp_path / "a.csv"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.startswith(rb"\u03c3,spot")

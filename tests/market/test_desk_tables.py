"""Curves and dividend schedules, in the ways that desks keep them."""

import math
from datetime import date

import numpy as np
import pytest

from minmc_xl import InputError
from minmc_xl.market.tables import read_cash_dividends, read_zero_curves
from minmc_xl.tables.cells import CellError
from minmc_xl.tables.dates import serial

TODAY = serial("2025-03-03")
YEARS, RATES = [1.0, 2.0, 3.0], [0.045, 0.04, 0.0375]
DATES = ["2026-03-03", "2027-03-03", "2028-03-02"]
TENORS = ["1Y", "24M", "3 years"]
PERCENT = [4.5, 4.0, 3.75]
FACTORS = [math.exp(-rate * time) for rate, time in zip(RATES, YEARS, strict=True)]


def down(*columns):
    return [list(row) for row in zip(*columns, strict=True)]


def headed(**columns):
    return [[name.replace("_", " ") for name in columns], *down(*columns.values())]


CURVES = {
    "years": headed(time=YEARS, rate=RATES),
    "tenors": headed(Tenor=TENORS, Zero_Rate=RATES),
    "dates": headed(Maturity=DATES, ZeroRate=RATES),
    "serials": headed(Date=[serial(day) for day in DATES], DF=FACTORS),
    "objects": headed(Date=[date.fromisoformat(day) for day in DATES], Discount=FACTORS),
    "days": headed(Days=[365.0, 730.0, 1095.0], Discount_Factor=FACTORS),
    "bare days": down([365.0, 730.0, 1095.0], RATES),
    "months": [["Term (months)", "Yield"], *down([12.0, 24.0, 36.0], RATES)],
    "percent": [["Tenor", "Zero rate (%)"], *down(TENORS, PERCENT)],
    "bare percent": headed(Tenor=TENORS, Rate=PERCENT),
    "percent signs": [["Tenor", "Rate %"], *down(TENORS, ["4.5%", "4%", "3,75 %"])],
    "basis points": [["Tenor", "Rate (bps)"], *down(TENORS, [450.0, 400.0, 375.0])],
    "decimal commas": headed(Date=["03.03.2026", "03.03.2027", "02.03.2028"], r=PERCENT)[:3]
    + down(["2028-03-02"], ["3,75"]),
    "no header": down(TENORS, RATES),
    "bare factors": down(YEARS, FACTORS),
    "factors from today": headed(Date=["2025-03-03", *DATES], DF=[1.0, *FACTORS]),
    "across": [TENORS, RATES],
    "across in years": [YEARS, RATES],
    "across, headed": [["Tenor", *TENORS], ["Rate", *RATES]],
    "across, blank corner": [[None, *TENORS], ["Zero rate", *RATES]],
    "a currency's column": headed(Tenor=TENORS, USD=RATES),
    "unsorted": headed(rate=RATES[::-1], tenor=TENORS[::-1]),
    "title and margins": [
        [None, "USD zero curve, 3 March 2025", None],
        [None, None, None],
        *([None, *row] for row in headed(Tenor=TENORS, Rate=RATES)),
        [None, None, None],
    ],
    "facts above": [["Market data", "USD"], ["As of", TODAY], *headed(Tenor=TENORS, Rate=RATES)],
    "a date above": [["Curve date", "2025-03-03"], *headed(Tenor=TENORS, Rate=RATES)],
    "a terminal's export": headed(
        Term=["1 YR", "2 YR", "3 YR"],
        Date=DATES,
        Market_Rate=[4.6, 4.1, 3.9],
        Zero_Rate=[4.6, 4.08, 3.82],
        Discount=FACTORS,
        Source=["SWAP"] * 3,
    ),
    "zeros beside par rates": headed(Tenor=TENORS, Par_rate=[0.05] * 3, Zero_rate=RATES),
}


@pytest.mark.parametrize("grid", CURVES.values(), ids=CURVES)
def test_every_layout_gives_the_same_curve(grid):
    ((name, curve),) = read_zero_curves(grid, TODAY).items()
    assert name is None
    assert curve.times == pytest.approx(YEARS)
    assert curve.rates == pytest.approx(RATES)


@pytest.mark.parametrize(
    "grid", [[[1.0, 0.04], [2.0, 0.05]], [[1.0, 2.0], [0.04, 0.05]], [["1Y", "2Y"], [4.0, 5.0]]]
)
def test_two_points_are_read_whichever_way_they_run(grid):
    curve = read_zero_curves(grid, None)[None]
    assert (curve.times, curve.rates) == ((1, 2), (0.04, 0.05))


def test_tenors_serve_where_dates_cannot():
    grid = headed(Date=DATES, Tenor=TENORS, Rate=RATES)
    assert read_zero_curves(grid, None)[None].times == (1, 2, 3)


def test_curves_are_told_apart_by_underlying_in_any_order():
    rows = [["SPX", "1Y", 0.04], [7203.0, "1Y", 0.01], ["spx ", "2Y", 0.05]]
    for seed in range(4):
        shuffled = [rows[at] for at in np.random.default_rng(seed).permutation(3)]
        curves = read_zero_curves([["Ticker", "Tenor", "Yield"], *shuffled], None)
        assert {name.upper(): curve.rates for name, curve in curves.items()} == {
            "SPX": (0.04, 0.05),
            "7203": (0.01,),
        }


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        (headed(Tenor=TENORS, Par_rate=RATES), "par rates"),
        (headed(Tenor=TENORS, Swap_rate=RATES), "swap rates"),
        (headed(Tenor=TENORS, Forward_rate=RATES), "forward rates"),
        ([["USD swap curve", None], *headed(Tenor=TENORS, Rate=RATES)], "swap rates"),
        (headed(Tenor=TENORS, Rate=RATES, Instrument=["Deposit", "Swap", "Swap"]), "not zero"),
        ([["Tenor", "Zero rate (semi-annual)"], *down(TENORS, RATES)], "continuously"),
        ([["Tenor", "Zero rate, ACT/360"], *down(TENORS, RATES)], "continuously"),
        (headed(Tenor=TENORS, Zero=RATES, Compounding=["Annual"] * 3), "continuously"),
        (headed(Tenor=TENORS, Rate=[0.5, 0.6, 0.7]), "decimals or percent"),
        ([["Tenor", "Rate (%)"], *down(TENORS, RATES)], "decimals or percent"),
        (headed(Tenor=TENORS, Rate=[4.5, 0.04, 3.75]), "mixes"),
        (down(TENORS, [1.001, 1.003, 1.004]), "discount factors or rates"),
        (headed(Tenor=TENORS, DF=[96.0, 92.0, 89.0]), "discount factor of 96"),
        (headed(Tenor=[3.0, 6.0, 12.0], Rate=RATES), "days, months or years"),
        (headed(Tenor=[30.0, 90.0, 180.0], Rate=RATES), "days, months or years"),
        (headed(Tenor=TENORS, USD=RATES, EUR=RATES), "USD and EUR"),
        (headed(Tenor=["1Y", "12M", "3Y"], Rate=RATES), "two values at 1 years"),
        (headed(Tenor=TENORS, Rate=[0.04, None, 0.04]), "a blank under Rate"),
        (headed(Tenor=TENORS, Rate=[0.04, CellError.NA, 0.04]), "#N/A"),
        (headed(Tenor=["1Y", None, "3Y"], Rate=RATES), "a blank where a date"),
        (headed(Date=["2025-01-01", *DATES[1:]], Rate=RATES), "before valuation_date"),
        (headed(Date=["01/02/2026", "01/02/2027", "01/02/2028"], Rate=RATES), "yyyy-mm-dd"),
        (headed(Underlying=["A", None, "B"], Tenor=TENORS, Rate=RATES), "no underlying"),
        (headed(Ccy=["USD", "EUR", "USD"], Tenor=TENORS, Rate=RATES), "2 values under Ccy"),
        ([["Tenor", "Rate"]], "no rows"),
        ([[0.04]], "times beside values"),
        ([[None, None]], "times beside values"),
    ],
)
def test_a_curve_that_may_mean_two_things_is_refused(grid, message):
    with pytest.raises(InputError, match=message):
        read_zero_curves(grid, TODAY)


EX, PAY = ["2025-05-15", "2025-07-27"], ["2025-06-01", "2025-08-15"]
SCHEDULES = {
    "years": down([0.2, 0.4], [0.8, 0.9]),
    "across": [[0.2, 0.4, 0.6], [0.8, 0.9, 0.0]],
    "serials across": [[serial(day) for day in EX], [0.8, 0.9]],
    "tenors": headed(time=["73d", "146d"], dividend=[0.8, 0.9]),
    "no header": down(EX, ["$0.80", "$0.90"]),
    "a website's": [
        ["Pay Date", "Record Date", "Ex/EFF Date", "Type", "Cash Amount", "Yield"],
        *down(PAY, PAY, EX, ["Cash"] * 2, ["$0.80", "$0.90"], ["1.2%", "1.3%"]),
    ],
    "past and today": headed(ExDate=["2024-12-02", "2025-03-03", *EX], Amount=[9, 9, 0.8, 0.9]),
    "a special": headed(Ex_dividend_date=[*EX, EX[0]], Dividend=[0.5, 0.9, 0.3]),
    "a title": [["ACME dividends", None], *headed(Date=EX, Amount=[0.8, 0.9])],
}


@pytest.mark.parametrize("grid", SCHEDULES.values(), ids=SCHEDULES)
def test_every_layout_gives_the_same_dividends(grid):
    schedules = read_cash_dividends(grid, TODAY)
    assert list(schedules) == [None]
    assert np.array(list(schedules[None].items())) == pytest.approx(
        np.array([[0.2, 0.8], [0.4, 0.9]])
    )


def test_dividends_by_underlying():
    grid = headed(Ticker=["A", "B", "C"], Ex_date=[*EX, "2020-01-02"], Amount=[0.8, 0.9, 1.0])
    expected = {"A": {0.2: 0.8}, "B": {0.4: 0.9}, "C": {}}
    assert read_cash_dividends(grid, TODAY) == read_cash_dividends(grid[1:], TODAY) == expected
    assert read_cash_dividends([["Ex-date", "Amount"], [None, None]], None) == {None: {}}


@pytest.mark.parametrize(
    ("grid", "today", "message"),
    [
        (headed(Ex_date=EX, Amount=[0.8, 0.9]), None, "valuation_date is needed"),
        (down([serial(day) for day in EX], [0.8, 0.9]), None, "valuation_date is needed"),
        (headed(Company=["Acme", "Apex"], Date=EX, Amount=[1, 1]), TODAY, "under Company"),
        (headed(Pay_date=PAY, Amount=[0.8, 0.9]), TODAY, "no ex-date"),
        (headed(Ex_date=EX, Dividend=["1%", "1%"]), TODAY, "no cash amounts"),
        (headed(Ex_date=EX, Gross=[1, 1], Net=[0.8, 0.9]), TODAY, "Gross and Net"),
        ([["Ex-date", "Amount (pence)"], *down(EX, [8, 9])], TODAY, "pence"),
        (headed(Ex_date=EX, Amount=[0.8, "TBA"]), TODAY, "TBA"),
        (headed(Ex_date=EX, Amount=[0.8, -0.9]), TODAY, "negative"),
    ],
)
def test_dividends_that_may_mean_two_things_are_refused(grid, today, message):
    with pytest.raises(InputError, match=message):
        read_cash_dividends(grid, today)

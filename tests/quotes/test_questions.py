"""What would change the answer is asked for, by the name of the setting that settles it."""

import numpy as np
import pytest

from minmc_xl import InputError
from minmc_xl.quotes import from_cells
from tests.quotes.market import CARRY, OPTIONS, POINTS, TODAY, assert_is_the_market, chain

DATED = {"valuation_date": TODAY}
VOLS = [["days", "strike", "iv"], *([p.days, p.strike, p.vol] for p in POINTS)]


def stacked(name, first, second):
    header, *rows = chain()
    doubled = ([*row[:3], 2 * row[3], 2 * row[4], second] for row in rows)
    return [[*header, name], *doubled, *([*row, first] for row in rows)]


def symbols(*roots):
    rows = ([p.symbol(kind, root), *p.bid_ask(kind)] for root in roots for p, kind in OPTIONS)
    return [["contract", "bid", "ask"], *rows]


CASES = {
    "no date": (chain(), {}, "set valuation_date", DATED),
    "no spot": (VOLS, {}, "set spot", CARRY),
    "two underlyings": (
        stacked("Ticker", "SPX", "NDX"),
        DATED,
        r"NDX, SPX.*set underlying",
        {"underlying": "spx"},
    ),
    "two roots": (symbols("SPX", "XSP"), DATED, r"SPX, XSP.*set underlying", {"underlying": "SPX"}),
    "two dates": (
        stacked("Date", "2024-03-14", "2024-03-13"),
        {},
        "2 dates.*set valuation_date",
        DATED,
    ),
    "rival vols": (
        [["days", "strike", "IV", "ImpVol"], *([*row, row[2] + 0.01] for row in VOLS[1:])],
        CARRY,
        "IV and ImpVol disagree; set columns",
        {"columns": {"iv": "IV"}},
    ),
    "unknown names": (
        [["days", "Basis", "iv"], *VOLS[1:]],
        CARRY,
        "names no strike.*set columns",
        {"columns": "strike=basis"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_named_setting_settles_it(name):
    rows, known, message, answer = CASES[name]
    with pytest.raises(InputError, match=message):
        from_cells(rows, **known)
    assert_is_the_market(from_cells(rows, **known, **answer))


def test_a_weekly_series_is_not_another_underlying():
    header, *rows = symbols("SPX", "SPXW")
    quotes = from_cells([header, *rows[:9], *rows[36:45], *rows[81:108], *rows[117:]], **DATED)
    assert_is_the_market(quotes)
    assert quotes.underlying == "SPX"


def test_a_date_that_is_not_among_the_files_is_refused():
    with pytest.raises(InputError, match="2024-03-13, 2024-03-14"):
        from_cells(stacked("Date", "2024-03-14", "2024-03-13"), valuation_date="2024-03-12")


def smile(expiry=0.5, strikes=(90, 100, 110), vol=0.2, **more):
    rows = ([expiry, strike, vol, *more.values()] for strike in strikes)
    return [["expiry", "strike", "iv", *more], *rows]


@pytest.mark.parametrize(
    ("rows", "message", "answer", "field", "value"),
    [
        (
            smile("05/07/2024"),
            "2024-05-07 or 2024-07-05.*date_order",
            {"date_order": "dmy"},
            "expiry",
            113 / 365,
        ),
        (
            smile(21),
            "days, months or years; set expiry_unit",
            {"expiry_unit": "months"},
            "expiry",
            1.75,
        ),
        (smile(vol=3.5), "3.5% or 350%; set vol_unit", {"vol_unit": "percent"}, "iv", 0.035),
        (smile(rate=0.5), "0.5% or 50%.*set rate", {"rate": "0.5%"}, "discount", np.exp(-0.0025)),
        ([row[1:] for row in smile()], "set expiry", {"expiry": "6M"}, "expiry", 0.5),
        (
            [["", 90, 100, 110], ["6M", 0.2, 0.2, 0.2]],
            "strikes or shares of the spot.*set strikes",
            {"strikes": "spot"},
            "strike",
            0.9 * 104,
        ),
    ],
)
def test_what_reads_both_ways(rows, message, answer, field, value):
    with pytest.raises(InputError, match=message):
        from_cells(rows, spot=104, **DATED)
    assert getattr(from_cells(rows, spot=104, **DATED, **answer), field)[0] == pytest.approx(value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rate": 5.25}, "For 5.25%, give 0.0525"),
        ({"spot": -1}, "spot is '-1'; it must be a positive number"),
        ({"spot": ""}, "spot is blank"),
        ({"divdend": 0.01}, "did you mean dividend"),
        ({"valuation_date": "yesterday"}, "write it as yyyy-mm-dd"),
        ({"dividend": 0.01, "foreign_rate": 0.02}, "given twice"),
        ({"use": "prices"}, "no column holds that"),
        ({"forward": 5000}, "several expiries"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        from_cells(VOLS, **CARRY | settings)


def test_a_second_grid_is_not_read_under_the_firsts_strikes():
    grid = [["", 90, 95, 105], ["1M", 0.2, 0.2, 0.2], ["", 80, 85, 120], ["2M", 0.2, 0.2, 0.2]]
    with pytest.raises(InputError, match=r"row 3 .* second grid"):
        from_cells(grid, spot=100)


def test_strikes_in_other_units_break_parity():
    header, *rows = chain()
    with pytest.raises(InputError, match="units of strikes"):
        from_cells([header, *([row[0], 100 * row[1], *row[2:]] for row in rows)], **DATED)


@pytest.mark.parametrize("rows", [[], [[]], [[None]], [["strike", "iv"]], [[1.0, 2.0], [3.0, 4.0]]])
def test_no_quotes(rows):
    with pytest.raises(InputError, match=r"no table|no rows"):
        from_cells(rows)

"""Numbers that cannot all be right are refused, by the name of the setting that settles it."""

import math

import numpy as np
import pytest

from minmc_xl import InputError
from minmc_xl.quotes import from_cells
from tests.quotes import test_fx
from tests.quotes.market import (
    CARRY,
    DIVIDEND,
    OPTIONS,
    POINTS,
    RATE,
    SPOT,
    TODAY,
    assert_is_the_market,
    chain,
)

DATED = {"valuation_date": TODAY}
CALLS = chain()[: len(POINTS) + 1]


def at_rate(rate):
    rows = [
        [p.days, p.strike, kind, p.price(kind) * math.exp((RATE - rate) * p.years)]
        for p, kind in OPTIONS
    ]
    return [["days", "strike", "type", "price"], *rows]


@pytest.mark.parametrize("rate", [-0.06, -0.03, 0.4])
def test_an_unusual_implied_rate_must_be_given(rate):
    with pytest.raises(InputError, match=rf"a rate of {rate:.1%}.*set rate"):
        from_cells(at_rate(rate))
    quotes = from_cells(at_rate(rate), rate=rate)
    np.testing.assert_allclose(quotes.iv, [point.vol for point in POINTS], atol=1e-7)


def test_a_mildly_negative_rate_is_implied():
    quotes = from_cells(at_rate(-0.0075))
    np.testing.assert_allclose(quotes.discount, np.exp(0.0075 * quotes.expiry))


def test_a_negative_forward():
    rows = [["T", "K", "call", "put"], *([1, k, 1, k + 6] for k in (90, 100, 110))]
    with pytest.raises(InputError, match="a forward of -5 "):
        from_cells(rows)
    with pytest.raises(InputError, match="the forward is -50 on row 3"):
        from_cells([["T", "K", "F", "iv"], [1, 50, 50, 0.2], [2, 50, -50, 0.2]])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"spot": 2 * SPOT}, "the spot is 10000.*set spot"),
        ({"spot": 0.8 * SPOT, "rate": RATE}, "the spot is 4000.*set spot"),
        (CARRY | {"spot": 1.05 * SPOT}, "vol points.*check the spot, rate and dividend"),
        (CARRY | {"dividend": 10 * DIVIDEND}, "vol points.*check the spot, rate and dividend"),
    ],
)
def test_a_market_that_the_prices_contradict(settings, message):
    with pytest.raises(InputError, match=message):
        from_cells(chain(), **DATED, **settings)


def test_a_forward_that_the_prices_contradict():
    header, *rows = chain()
    rows = [[*row, 1.06 * p.forward] for row, (p, _) in zip(rows, OPTIONS, strict=True)]
    with pytest.raises(InputError, match="ignore the forward"):
        from_cells([[*header, "forward"], *rows], **DATED)
    quotes = from_cells([[*header, "forward"], *rows], ignore="forward", **DATED)
    np.testing.assert_allclose(quotes.forward, [point.forward for point in POINTS])


def test_a_doubtful_spot_is_not_passed_on():
    assert from_cells(chain(), spot=0.92 * SPOT, **DATED).spot is None


def test_quoted_vols_of_calls_and_puts_that_disagree():
    rows = [[p.days, p.strike, kind, p.vol + 0.2 * (kind == "P")] for p, kind in OPTIONS]
    with pytest.raises(InputError, match=r"for puts to \d+% for calls"):
        from_cells([["days", "strike", "type", "iv"], *rows], **CARRY)


def test_long_dated_prices_need_a_rate():
    with pytest.raises(InputError, match=r"1\.02 years.*set rate"):
        from_cells(CALLS, spot=SPOT, **DATED)


def test_an_expiry_without_pairs_takes_no_dividend_of_zero():
    header, *rows = chain()
    rows = [
        row
        for row, (p, kind) in zip(rows, OPTIONS, strict=True)
        if kind == "C" or 50 < p.days < 300
    ]
    quotes = from_cells([header, *rows], spot=SPOT, **DATED)
    np.testing.assert_allclose(quotes.iv, [point.vol for point in POINTS[:27]], atol=1e-7)
    assert quotes.dropped_counts["no forward"] == 9


def test_a_market_strangle_is_not_a_smile_strangle():
    rows = test_fx.strategies("ATM", "25D RR", "25D Market Strangle", "10D RR", "10D Broker Fly")
    with pytest.raises(InputError, match="is a market strangle"):
        from_cells(rows, delta_convention="spot", **test_fx.MARKET)


def test_a_rate_in_percent_that_parity_contradicts():
    with pytest.raises(InputError, match="check rate, which is a decimal"):
        from_cells(chain(), rate=0.5, **DATED)


@pytest.mark.parametrize(("name", "value"), [("Borrow", 0.01), ("Cash dividend", 20)])
def test_carry_that_is_not_read_is_not_passed_over(name, value):
    header, *rows = chain()
    rows = [[*header, "spot", "rate", name], *([*row, SPOT, RATE, value] for row in rows)]
    with pytest.raises(InputError, match=f"{name} changes the forward.*set dividend"):
        from_cells(rows[: len(CALLS)], **DATED)
    assert_is_the_market(from_cells(rows[: len(CALLS)], dividend=DIVIDEND, **DATED))
    assert_is_the_market(from_cells(rows, **DATED))


def test_quotes_from_several_times_of_day_are_not_mixed():
    header, *rows = chain()

    def at(time, factor):
        return [[*row[:3], factor * row[3], factor * row[4], f"2024-03-14 {time}"] for row in rows]

    header = [*header, "timestamp"]
    quotes = from_cells([header, *at("15:00", 1), *at("10:00", 0.97)])
    assert_is_the_market(quotes)
    assert quotes.dropped_counts["other time"] == len(rows)
    day = [header, *at("15:00", 0.97), *at("10:00", 1)]
    assert_is_the_market(from_cells(day, valuation_date="2024-03-14 12:00"))

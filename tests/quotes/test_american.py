"""American chains: never read as European, and close to right once the rate is known."""

import numpy as np
import pytest
import QuantLib as ql

from minmc_xl import InputError
from minmc_xl.quotes import from_cells
from tests.quotes.market import RATE, TODAY, assert_is_the_market, chain
from tests.quotes.test_exports import cells, read


def american_chain(rate, dividend, vol, days):
    today, basis = ql.Settings.instance().evaluationDate, ql.Actual365Fixed()
    curves = (
        ql.YieldTermStructureHandle(ql.FlatForward(today, r, basis)) for r in (dividend, rate)
    )
    vols = ql.BlackVolTermStructureHandle(ql.BlackConstantVol(today, ql.NullCalendar(), vol, basis))
    process = ql.BlackScholesMertonProcess(ql.QuoteHandle(ql.SimpleQuote(100)), *curves, vols)

    def price(side, strike):
        exercise = ql.AmericanExercise(today, today + days)
        option = ql.VanillaOption(ql.PlainVanillaPayoff(side, strike), exercise)
        option.setPricingEngine(ql.QdFpAmericanEngine(process))
        return option.NPV()

    strikes = 100 * np.exp(np.linspace(-2, 2, 21) * vol * np.sqrt(days / 365))
    rows = ([days, strike, price(1, strike), price(-1, strike)] for strike in strikes.tolist())
    return [["days", "strike", "call", "put"], *rows]


def test_an_american_chain_asks_for_the_rate():
    with pytest.raises(InputError, match=r"American.*set rate"):
        read("american_chain")
    with pytest.raises(InputError, match=r"a rate of -\d.*set rate"):
        read("american_chain", exercise="european")


@pytest.mark.parametrize("more", [{}, {"spot": 200}, {"spot": 200, "dividend": 0.01}])
def test_with_its_rate_it_is_read(more):
    quotes = read("american_chain", rate=0.05, **more)
    np.testing.assert_allclose(np.unique(quotes.forward), [208.16, 216.66], rtol=5e-4)
    np.testing.assert_allclose(quotes.iv, 0.15, atol=0.001)
    assert len(quotes) + len(quotes.dropped) == 2 * (len(cells("american_chain")) - 1)


@pytest.mark.parametrize(
    ("rate", "dividend", "vol", "days"),
    [(0.05, 0, 0.2, 60), (0.05, 0.01, 0.3, 500), (0.01, 0.04, 0.2, 365), (0.04, 0.03, 0.3, 365)],
)
def test_the_premium_is_taken_from_puts_or_calls(rate, dividend, vol, days):
    quotes = from_cells(american_chain(rate, dividend, vol, days), rate=rate, exercise="american")
    np.testing.assert_allclose(quotes.forward, 100 * np.exp((rate - dividend) * days / 365), 3e-3)
    np.testing.assert_allclose(quotes.iv, vol, atol=0.002)


@pytest.mark.parametrize(
    ("name", "word"), [("Style", "A"), ("exercise", "American"), ("Kind", "AMERICAN")]
)
def test_a_column_may_say_that_the_options_are_american(name, word):
    header, *rows = chain()
    rows = [[*header, name], *([*row, word] for row in rows)]
    with pytest.raises(InputError, match=r"are American.*set rate"):
        from_cells(rows, valuation_date=TODAY)
    assert_is_the_market(from_cells(rows, valuation_date=TODAY, rate=RATE))
    assert_is_the_market(from_cells(rows, valuation_date=TODAY, exercise="european"))


def test_american_puts_alone_are_refused():
    rows = [[*row[:2], row[3]] for row in american_chain(0.05, 0, 0.2, 365)]
    with pytest.raises(InputError, match="puts are American"):
        from_cells(rows, spot=100, rate=0.05, dividend=0, exercise="american")

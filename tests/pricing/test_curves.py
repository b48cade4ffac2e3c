"""Prices, Greeks and solving on curves and cash dividends, and what a market supplies."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import minmc_xl
from minmc_xl import InputError, Market, Quotes
from minmc_xl.pricing import NETWORK, flat_equivalents
from minmc_xl.quotes.bundled import SPY_QUOTES

HESTON = {"kappa": 2, "theta": 0.04, "sigma": 0.5, "rho": -0.7, "v0": 0.03}
RATES, YIELDS, CASH = {0.25: 0.053, 2: 0.045, 5: 0.04}, {1: 0.002, 3: 0.006}, {0.2: 0.8, 0.45: 0.8}


def market(spot=100.0, shift=0.0, **changes):
    rates = {time: rate + shift for time, rate in RATES.items()}
    return Market(
        **{"spot": spot, "rate": rates, "dividend": YIELDS, "cash_dividends": CASH} | changes
    )


def integral(rates, time):
    times = np.array([0, *rates])
    return np.interp(time, times, times * [0, *rates.values()])


def forward(time, spot=100.0):
    def growth(t):
        return np.exp(integral(RATES, t) - integral(YIELDS, t))

    return growth(time) * (spot - sum(c / growth(t) * (t <= time) for t, c in CASH.items()))


def black(forward, strike, total_vol):
    d1 = np.log(forward / strike) / total_vol + total_vol / 2
    return forward * norm.cdf(d1) - strike * norm.cdf(d1 - total_vol)


@pytest.fixture
def heston():
    return minmc_xl.load("heston")


@pytest.fixture(scope="module")
def quoted():
    """A market from quotes, with a skew, as of 2025-01-02."""
    expiry, strike = np.meshgrid([0.25, 0.5, 1, 2], np.linspace(70, 130, 13))
    carry = {"forward": forward(expiry), "discount": np.exp(-integral(RATES, expiry))}
    vols = minmc_xl.load("heston").implied_vol(**HESTON, **carry, strike=strike, expiry=expiry)
    facts = {"spot": 100.0, "valuation_date": "2025-01-02", "underlying": "ABC"}
    return Quotes(expiry=expiry, strike=strike, iv=vols, **carry, **facts)


def test_a_european_is_exact_on_its_forward():
    expiry = np.array([0.1, 0.2, 0.3, 0.45, 1, 3])
    right = np.exp(-integral(RATES, expiry)) * black(forward(expiry), 101, 0.2 * expiry**0.5)
    found = minmc_xl.load("black-scholes").price(
        vol=0.2, market=market(), strike=101, expiry=expiry
    )
    assert found == pytest.approx(right, abs=1e-3)


def test_a_forward_start_is_exact_on_its_two_forwards():
    flat = {"kappa": 1, "theta": 0.04, "sigma": 0, "rho": 0, "v0": 0.04}
    trade = {"market": market(), "moneyness": 1.02, "start": 0.3, "expiry": 1.5}
    right = np.exp(-integral(RATES, 1.5)) * black(forward(1.5), 1.02 * forward(0.3), 0.2 * 1.2**0.5)
    model = minmc_xl.load("heston-forward-start")
    assert model.price(**flat, **trade) == pytest.approx(right, rel=1e-6)
    assert model.covers(**HESTON, **trade)


def test_a_forward_start_that_has_struck_is_a_european(heston):
    model, terms = (
        minmc_xl.load("heston-forward-start"),
        HESTON | {"market": market(), "expiry": 0.7},
    )
    found, right = model.greeks(**terms, start=-0.2, strike=97), heston.greeks(**terms, strike=97)
    for name in ("price", "delta", "gamma", "vega", "theta", "rho"):
        assert found[name] == pytest.approx(right[name], rel=5e-3), name
    with pytest.raises(InputError, match="give the strike that was set"):
        model.price(**terms, start=-0.2, moneyness=1)
    with pytest.raises(InputError, match="start has not passed"):
        model.price(**terms, start=0.2, moneyness=1, strike=97)


CONTRACTS = {
    "network": ("heston", HESTON | {"strike": 102}),
    "formula": ("heston", HESTON | {"strike": 102, "sigma": 0.01}),
    "digital": ("heston", HESTON | {"strike": 102, "payoff": "digital"}),
    "forward start": ("heston-forward-start", HESTON | {"moneyness": 1.0, "start": 0.3}),
    "asian": (
        "black-scholes-asian",
        {"vol": 0.2, "strike": 100, "fixings": 4, "first_fixing": 0.5},
    ),
    "grid": (
        "black-scholes-barrier",
        {"vol": 0.2, "strike": 100, "barrier": 88, "barrier_type": "down-out", "rebate": 1.0},
    ),
}


@pytest.mark.parametrize(("name", "terms"), CONTRACTS.values(), ids=CONTRACTS)
def test_greeks_on_curves_are_the_prices_derivatives(name, terms):
    model, terms = minmc_xl.load(name), terms | {"expiry": 1.2}
    greeks = model.greeks(**terms, market=market())

    def price(**changes):
        return model.price(**terms, market=market(**changes))

    def rolled(days):
        dated = {
            k: v - days / 365 for k, v in terms.items() if k in ("expiry", "start", "first_fixing")
        }
        today = {"spot": 100, "valuation_date": 45_000 + days}
        return model.price(**terms | dated, **today, market=market(valuation_date=45_000))

    low, middle, high = (price(spot=spot) for spot in (98, 100, 102))
    assert greeks["price"] == pytest.approx(middle, rel=1e-4)
    assert greeks["delta"] == pytest.approx((high - low) / 4, rel=0.01)
    assert greeks["gamma"] == pytest.approx((high - 2 * middle + low) / 4, rel=0.03, abs=2e-5)
    assert greeks["rho"] == pytest.approx(
        (price(shift=0.005) - price(shift=-0.005)) / 0.01, rel=0.01
    )
    assert greeks["theta"] == pytest.approx((rolled(5) - middle) * 73, rel=0.03)


class TestWhatAMarketSupplies:
    TRADE = HESTON | {"strike": 100, "expiry": 1.0}

    @pytest.fixture
    def price(self, heston, quoted):
        fitted = minmc_xl.calibrate(heston, quoted).market
        return lambda market=fitted, **given: heston.price(**self.TRADE | given, market=market)

    def test_only_what_is_left_out(self, price):
        ahead, discount = forward(1.0), np.exp(-integral(RATES, 1.0))
        flat = {"rate": 0.01, "dividend": 0.02}
        for given, right in [
            ({}, {"forward": ahead, "discount": discount}),
            ({"spot": 110}, {"forward": 1.1 * ahead, "discount": discount}),
            ({"rate": 0.01}, {"forward": ahead, "discount": np.exp(-0.01)}),
            ({"discount": 0.9}, {"forward": ahead, "discount": 0.9}),
            ({"forward": 95}, {"forward": 95, "discount": discount}),
            (flat, flat | {"spot": 100}),
            (flat | {"spot": 90}, flat | {"spot": 90}),
        ]:
            assert price(**given) == pytest.approx(price(None, **right), rel=1e-5), given

    def test_a_spot_keeps_the_cash_amounts_and_a_rate_moves_a_stated_forward(self, price):
        assert price(market(), spot=80) == pytest.approx(price(market(80.0)), rel=1e-6)
        assert price(market(), rate=0.01) == pytest.approx(price(market(rate=0.01)), rel=1e-6)
        assert price(market(), dividend=0.03) == pytest.approx(
            price(market(dividend=0.03)), rel=1e-6
        )
        with pytest.raises(InputError, match="worth more than the spot"):
            price(market(), spot=1.5)

    def test_a_spot_is_refused_where_the_quotes_had_none(self, price, heston):
        quotes = minmc_xl.read_quotes(SPY_QUOTES)
        spy = minmc_xl.calibrate(heston, quotes).market
        assert price(spy, strike=380) > 0
        with pytest.raises(InputError, match="none to compare it with"):
            price(spy, spot=385, rate=0.02)

    def test_yesterdays_market_does_not_pass_for_todays(self, price):
        with pytest.raises(InputError, match="valuation_date is needed"):
            price(expiry="2026-01-02")
        assert price(expiry="2026-01-02", valuation_date="2025-01-02") == pytest.approx(price())
        with pytest.raises(InputError, match="of 2025-01-02, and valuation_date is 2025-01-03"):
            price(valuation_date="2025-01-03")
        later = {"expiry": "2026-01-02", "valuation_date": "2025-07-03", "spot": 100}
        kept = {"forward": 100 * forward(1.0) / forward(0.5), "expiry": 0.5}
        kept["discount"] = np.exp(integral(RATES, 0.5) - integral(RATES, 1.0))
        assert price(**later) == pytest.approx(price(None, **kept), rel=3e-3)

    def test_a_stale_spot_does_not_distort_theta(self, heston):
        expiry, strike = np.meshgrid([7 / 365, 2], [95, 98, 100, 102, 105])
        ahead = 100.3 * np.exp(0.03 * expiry)  # 30 bp in a week would be a carry of 16%
        quotes = Quotes(expiry=expiry, strike=strike, forward=ahead, iv=0.2, spot=100)
        trade = self.TRADE | {"expiry": 2}
        found = heston.greeks(**trade, market=minmc_xl.calibrate("black-scholes", quotes).market)
        right = heston.greeks(**trade, spot=100, dividend=-np.log(ahead[0, 1] / 100) / 2)
        assert found["theta"] == pytest.approx(right["theta"], rel=1e-3)

    def test_each_trade_may_have_its_own(self, price):
        markets = [market(), market(90.0, 0.01), Market(spot=105)]
        assert price(markets) == pytest.approx([float(price(one)) for one in markets], rel=1e-5)


class TestASurface:
    def test_black_scholes_takes_its_vol_and_a_path_never_does(self, quoted):
        terms = {
            "market": Market.from_quotes(quoted),
            "strike": quoted.strike,
            "expiry": quoted.expiry,
        }
        assert minmc_xl.load("black-scholes").implied_vol(**terms) == pytest.approx(
            quoted.iv, abs=2e-3
        )
        with pytest.raises(InputError, match="vol is missing"):
            minmc_xl.load("black-scholes-asian").price(**terms, fixings=4)

    def test_a_digital_is_the_calls_slope_with_its_skew(self, quoted, heston):
        model, terms = (
            minmc_xl.load("black-scholes"),
            {"market": Market.from_quotes(quoted), "expiry": 1},
        )
        low, high = model.price(**terms, strike=[94.5, 95.5])
        call, put = model.price(**terms, strike=95, payoff="digital", option_type=["call", "put"])
        assert call == pytest.approx(low - high, abs=5e-4)
        assert call == pytest.approx(
            heston.price(**HESTON, **terms, strike=95, payoff="digital"), abs=4e-3
        )
        assert call + put == pytest.approx(terms["market"].discount(1))

    def test_solving_reads_the_vol_at_each_trial_strike(self, quoted):
        terms = {"market": Market.from_quotes(quoted), "expiry": 1}
        target = minmc_xl.load("black-scholes").price(**terms, strike=117)
        assert minmc_xl.solve("black-scholes", "strike", target, **terms) == pytest.approx(
            117, rel=1e-5
        )


@pytest.mark.parametrize("spot", [80.1, 80.0001])
def test_greeks_beside_a_barrier_never_step_across_it(spot):
    """On flat curves the closed form is the judge of the grid, which a cash dividend calls in."""
    model = minmc_xl.load("black-scholes-barrier")
    trade = {"vol": 0.25, "strike": 100, "expiry": 0.25, "barrier": 80, "barrier_type": "down-in"}
    trade |= {"option_type": "put", "spot": spot}
    found = model.greeks(**trade, market=Market(rate=0.04, cash_dividends={0.2: 1e-5}))
    right = model.greeks(**trade, rate=0.04)
    assert found["delta"] == pytest.approx(right["delta"], rel=2e-3)
    assert found["gamma"] == pytest.approx(right["gamma"], abs=2e-3)


def test_solving_across_engines():
    terms = {"market": market(), "vol": 0.2, "strike": 100, "expiry": 1, "barrier_type": "up-out"}
    target = minmc_xl.load("black-scholes-barrier").price(**terms, barrier=131)
    assert minmc_xl.solve("black-scholes-barrier", "barrier", target, **terms) == pytest.approx(
        131, abs=0.02
    )


@pytest.mark.parametrize("name", ["black-scholes-asian", "heston-barrier"])
def test_a_flat_equivalent_is_within_its_bound(name):
    """Finite differences on the curves themselves are the judge, under Black-Scholes dynamics."""
    random, count = np.random.default_rng(3), 12
    markets = [
        market(shift=0.0, cash_dividends={0.3: cash}, dividend={0.5: bend, 1.5: 0})
        for cash, bend in zip(
            random.uniform(0.01, 1, count), random.uniform(0, 0.02, count), strict=True
        )
    ]
    terms = {"market": markets, "strike": random.uniform(90, 110, count), "expiry": 1.0}
    if name == "heston-barrier":
        terms |= {"barrier": random.uniform(70, 92, count), "barrier_type": "down-out"}
        parameters = {"kappa": 5, "theta": 0.04, "sigma": 0.1, "rho": 0, "v0": 0.04}
    else:
        terms, parameters = terms | {"fixings": 12}, {"vol": 0.2}
    model = minmc_xl.load(name)
    book = model._evaluator.validity.complete(model.book(parameters | terms))
    flat = flat_equivalents.matrix_of(book, model.contract)
    bound = flat_equivalents.error(book, model.contract, flat, model.engines[NETWORK].price)

    judge = minmc_xl.load(name.replace("heston", "black-scholes"))
    true = judge.book({"vol": 0.2} | terms)
    equivalent = replace(true, curves=None, matrix=true.matrix.copy())
    for each in ("spot", "rate", "dividend"):
        equivalent.columns[each][:] = flat[book.names.index(each)]
    one, other = (judge.check(each).values for each in (true, equivalent))
    gap = np.abs(one["reference"] - other["reference"])
    assert gap.max() > 1e-4
    assert np.all(gap <= bound + one["reference_error"] + other["reference_error"])
    assert model.covers(**parameters | terms).tolist() == (bound <= 0.01).tolist()

import numpy as np
import pytest
import QuantLib as ql
from scipy.stats import norm, poisson

from minmc_xl.engines import catalogue
from minmc_xl.reference import find
from minmc_xl.reference.base import discount, take
from minmc_xl.reference.market import EXERCISE
from tests.engines.trades import VIX, lognormal, priced, trades
from tests.reference import second_routes
from tests.reference.rows import HESTON, MARKET, SPX
from tests.reference.test_european import JUMPS, wild_rows

ROUGH = MARKET | {"hurst": 0.1, "eta": 1.9, "rho": -0.9, "v0": 0.04, "theta": 0.05, "kappa": 1.0}
MODELS = {
    "black-scholes": lognormal(HESTON, 0.2),
    "heston": HESTON,
    "bates": HESTON | JUMPS,
    "rough-bergomi": ROUGH,
}


def test_unknown_names_have_no_engines():
    assert catalogue.engines_for(None) == catalogue.engines_for("sabr") == ()
    assert np.isnan(catalogue.check("sabr", trades(HESTON))).all()


@pytest.mark.parametrize("option_type", [0, 1])
def test_black_scholes_digital_matches_quantlib(option_type):
    row = trades(MARKET, vol=0.3, strike=110, payoff=1, option_type=option_type)
    option = ql.VanillaOption(ql.CashOrNothingPayoff(1 - 2 * option_type, 110, 1), EXERCISE)
    engine = ql.AnalyticEuropeanEngine(second_routes.lognormal_process(row.columns))
    assert priced("black-scholes", row)[0] == pytest.approx(second_routes.npv(option, engine))


@pytest.mark.parametrize("model", [SPX, VIX])
@pytest.mark.parametrize("expiry", [1 / 365, 10])
def test_heston_digital_is_quantlibs_call_spread(model, expiry):
    trade = HESTON | model | {"expiry": expiry}
    low, high = catalogue.check("heston", trades(trade, strike=[100.499, 100.501])).price
    rows = trades(trade, strike=100.5, payoff=1, option_type=[0, 1])
    (call, put), error, _ = priced("heston", rows)
    assert call == pytest.approx((low - high) / 0.002, abs=1e-6)
    assert call + put == pytest.approx(np.exp(-0.03 * expiry), abs=1e-12)
    assert (error < 1e-6).all()


@pytest.mark.parametrize("vol", [0.0, 0.2])
def test_bates_digital_with_a_constant_variance_is_mertons_series(vol):
    row = trades(HESTON | JUMPS, sigma=0, v0=vol**2, theta=vol**2, strike=97, payoff=1)
    jumps = np.arange(40)
    mean = 0.02 - vol**2 / 2 - 0.6 * np.expm1(-0.12 + 0.15**2 / 2) - 0.12 * jumps
    chances = norm.sf(np.log(0.97), mean, np.sqrt(vol**2 + jumps * 0.15**2) + 1e-12)
    expected = np.exp(-0.03) * poisson.pmf(jumps, 0.6) @ chances
    assert priced("bates", row)[0] == pytest.approx(expected, abs=1e-6)


def test_rough_bergomi_digital_is_the_call_spread_on_the_same_paths():
    rows = trades(ROUGH, strike=[94.9, 95.1, 95, 95], payoff=[0, 0, 1, 1], option_type=[0, 0, 0, 1])
    (low, high, call, put), error, names = priced("rough-bergomi", rows)
    assert names == ["simulation"] * 4
    assert error[0] < 0.02
    assert error[2] < 2e-3
    assert call == pytest.approx((low - high) / 0.2, abs=3 * error[2])
    assert call + put == pytest.approx(np.exp(-0.03))


def test_rough_bergomi_bumps_are_clean_across_the_forward():
    spots = 100 + np.array([0, -0.1, 0.1, -1, 1])
    price = priced("rough-bergomi", trades(ROUGH, origin=0, spot=spots, rate=0.01))[0]
    near, far = (price[1:].reshape(2, 2).sum(axis=1) - 2 * price[0]) / [0.01, 1]
    assert near == pytest.approx(far, rel=0.01)


def test_rough_bergomi_with_a_huge_variance_is_nearly_the_share():
    """A simulated call would miss the rare paths that hold all its value."""
    rows = trades(ROUGH, eta=1e-3, v0=9, theta=9, expiry=10, strike=200)
    price, error = find("rough-bergomi").check(rows.columns)
    exact = priced("black-scholes", trades(MARKET, vol=3, expiry=10, strike=200))[0]
    assert abs(price - exact) < 3 * error + 1e-3 < 0.02


@pytest.mark.parametrize("model", MODELS)
def test_digitals_at_expiry(model):
    rows = trades(
        MODELS[model], expiry=0, payoff=1, strike=[[99], [100], [101]], option_type=[0, 1]
    )
    assert priced(model, rows)[0].tolist() == [1, 0, 0, 0, 0, 1]
    assert catalogue.check(model, rows).price.tolist() == [1, 0, 0, 0, 0, 1]


@pytest.mark.parametrize("model", ["heston", "bates"])
def test_any_valid_european_is_within_its_stated_error_of_quantlib(model):
    columns = wild_rows(200, seed=3)
    rows = trades(columns, payoff=np.arange(200) % 2)
    price, error, _ = priced(model, rows)
    theirs, their_error = catalogue.check(model, rows)
    assert (np.abs(price - theirs) <= error + their_error + 1e-12 * columns["strike"]).all()
    assert (price[1::2] <= discount(take(columns, slice(1, None, 2)))).all()


def test_the_method_names_what_ran():
    """The sum answers an ordinary row, and leaves QuantLib one whose spot cannot rise far."""
    by_sum, by_quantlib, *_ = catalogue.engines_for("heston")
    rows = trades(HESTON, rho=[-0.7, -1], sigma=[0.5, 15], strike=[100, 102.5])
    assert np.isnan(by_sum.value(rows).price).tolist() == [False, True]
    assert np.isfinite(by_quantlib.value(rows).price).all()
    assert "QuantLib" not in by_sum.method
    assert "QuantLib" in by_quantlib.method


def test_a_dispersed_forward_start_has_a_formula():
    model = {"kappa": 1.2, "theta": 0.02, "sigma": 1.1, "rho": -0.5, "v0": 0.02}
    row = trades(MARKET | model, spot=80, moneyness=1, start=0.5, rate=0, dividend=0)
    price, _, names = priced("heston-forward-start", row)
    assert price == pytest.approx(1.4314, abs=1e-4)
    assert names == ["formula"]

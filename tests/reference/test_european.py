from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import QuantLib as ql

from minmc_xl.reference import find
from minmc_xl.reference.base import (
    Heston,
    discount,
    expected_variance,
    forward,
    rescaled,
    sign,
    take,
)
from minmc_xl.reference.fourier import plain_heston_time_value
from minmc_xl.reference.implied import implied_vol
from minmc_xl.reference.market import EXERCISE, flat_curve
from tests.reference.rows import HESTON, MARKET, columns, published

JUMPS = {"jump_intensity": 0.6, "jump_mean": -0.12, "jump_vol": 0.15}


def wild_rows(count, seed=0):
    """Valid inputs far beyond any trained domain, a tenth of each on a bound."""
    rng = np.random.default_rng(seed)

    def draw(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high), count)) * (rng.random(count) > 0.1)

    rows = columns(
        MARKET,
        kappa=draw(0.01, 200),
        theta=draw(1e-3, 4),
        sigma=draw(1e-3, 15),
        rho=np.clip(rng.uniform(-1.1, 1.1, count), -1, 1),
        v0=draw(1e-3, 4),
        expiry=draw(1e-5, 30),
        option_type=rng.integers(0, 2, count),
        jump_intensity=draw(0.01, 20),
        jump_mean=rng.uniform(-0.5, 0.3, count),
        jump_vol=draw(0.01, 0.6),
    )
    deviation = np.clip(np.sqrt(expected_variance(rows)), 0.001, 1)
    rows["strike"] = forward(rows) * np.exp(3 * deviation * rng.standard_normal(count))
    return rows


def test_hard_cases(shared_data):
    rows = published(shared_data / "reference/hard_cases.csv", lambda row: row["price"])
    for prices in (find("heston").exact(rows), find("heston").check(rows)[0]):
        assert (np.abs(prices - rows["price"]) <= rows["tol"]).all()


def test_published_heston_prices(shared_data):
    path = shared_data / "reference/heston_published.csv"
    rows = published(path, lambda row: row["status"] == "ok")
    for prices in (find("heston").exact(rows), find("heston").check(rows)[0]):
        assert (np.abs(prices - rows["price"]) <= rows["tol"]).all()


@pytest.mark.parametrize("name", ["heston", "bates"])
def test_any_valid_row_has_a_price_within_its_bounds(name):
    rows = wild_rows(400)
    price = find(name).exact(rows) / discount(rows)
    floor = np.maximum(sign(rows) * (forward(rows) - rows["strike"]), 0)
    cap = np.where(rows["option_type"], rows["strike"], forward(rows))
    assert ((price >= floor * (1 - 1e-14)) & (price <= cap * (1 + 1e-14))).all()


def test_quantlib_and_the_plain_integral_agree_on_wild_rows():
    rows = wild_rows(150, seed=1)
    strikes = rows["strike"] / forward(rows)
    rows["option_type"] = (strikes < 1).astype(float)
    plain = [
        plain_heston_time_value(Heston(*parameters), strike)
        for parameters, strike in zip(rescaled(rows).T, strikes, strict=True)
    ]
    gaps = np.abs(find("heston").check(rows)[0] / forward(rows) / discount(rows) - plain)
    assert np.isfinite(gaps).mean() > 0.8
    assert np.nanmax(gaps) < 1e-7


@pytest.mark.parametrize(
    "jumps", [JUMPS, {"jump_intensity": 40, "jump_mean": 0.01, "jump_vol": 0.02}]
)
def test_bates_matches_quantlibs_engine_where_that_converges(jumps):
    rows = columns(HESTON, **jumps, strike=[60, 90, 100, 115, 150])
    spot = ql.QuoteHandle(ql.SimpleQuote(100.0))
    process = ql.BatesProcess(
        flat_curve(0.03), flat_curve(0.01), spot, 0.03, 2.0, 0.04, 0.5, -0.7, *jumps.values()
    )
    engine = ql.BatesEngine(ql.BatesModel(process), 192)
    for strike, price in zip(rows["strike"], find("bates").exact(rows), strict=True):
        option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Call, strike), EXERCISE)
        option.setPricingEngine(engine)
        assert price == pytest.approx(option.NPV(), abs=1e-8)


@pytest.mark.parametrize("jump_vol", [0.0, 0.15])
@pytest.mark.parametrize("vol", [0.0, 0.2])
@pytest.mark.parametrize("expiry", [1 / 365, 2.0])
def test_bates_with_constant_variance_is_mertons_series(expiry, vol, jump_vol):
    rows = columns(HESTON, **JUMPS, sigma=0, v0=vol**2, theta=vol**2, expiry=expiry, strike=97)
    rows["jump_vol"][:] = jump_vol
    count, growth = 0.6 * expiry, np.exp(-0.12 + jump_vol**2 / 2)
    jumps = np.arange(40)
    weights = np.exp(-count) * np.cumprod(np.r_[1, count / jumps[1:]])
    terms = columns(
        MARKET,
        vol=np.sqrt(vol**2 + jumps * jump_vol**2 / expiry),
        spot=100 * growth**jumps * np.exp(count * (1 - growth)),
        expiry=expiry,
        strike=97,
    )
    series = weights @ find("black-scholes").exact(terms)
    assert find("bates").exact(rows)[0] == pytest.approx(series, abs=1e-8)


@pytest.mark.parametrize("name", ["heston", "bates"])
def test_a_batch_gets_quantlibs_prices(name):
    rows = wild_rows(500, seed=2)
    gaps = find(name).exact(rows) - find(name).check(rows)[0]
    assert np.abs(gaps / np.maximum(forward(rows), rows["strike"])).max() < 1e-10


def test_prices_are_smooth_enough_to_bump():
    def gamma(step):
        prices = find("heston").exact(columns(HESTON, spot=100 + step * np.arange(-2, 3)))
        return np.diff(prices, 2)[1] / step**2

    assert gamma(0.002) == pytest.approx(gamma(0.02), rel=1e-5)


def test_evaluation_date_is_neither_used_nor_changed():
    rows = columns(HESTON)
    before = find("heston").exact(rows)
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = ql.Date(3, 5, 2150)
        assert find("heston").exact(rows) == before
        assert ql.Settings.instance().evaluationDate == ql.Date(3, 5, 2150)


def test_rows_do_not_depend_on_neighbours_or_threads():
    rows = wild_rows(60)
    with ThreadPoolExecutor(4) as pool:
        apart = list(pool.map(lambda row: find("heston").exact(take(rows, [row])), range(60)))
    np.testing.assert_allclose(np.concatenate(apart), find("heston").exact(rows), atol=1e-9, rtol=0)


@pytest.mark.parametrize("name", ["heston", "bates", "black-scholes"])
def test_no_rows_give_no_prices(name):
    assert find(name).exact(take(columns(HESTON, **JUMPS, vol=0.2), slice(0))).shape == (0,)


def test_unknown_name_has_no_reference():
    assert find("sabr") is None


def test_implied_vol_inverts_black():
    rng = np.random.default_rng(0)
    vol, expiry = np.exp(rng.uniform(-4, 0.7, 2000)), np.exp(rng.uniform(-8, 2, 2000))
    distance = rng.uniform(-6, 6, 2000)
    strike = 100 * np.exp(distance * vol * np.sqrt(expiry))
    rows = columns(
        MARKET, vol=vol, expiry=expiry, strike=strike, rate=0, dividend=0, option_type=distance < 0
    )
    found = implied_vol(find("black-scholes").exact(rows), 100, strike, expiry, sign(rows))
    np.testing.assert_allclose(found, vol, rtol=1e-6)


def test_implied_vol_is_nan_where_none_exists():
    prices = [9.0, 10.0, 100.0, -1.0, np.nan, np.inf]
    assert np.isnan(implied_vol(prices, 100, 90, 1, 1)).all()
    assert np.isnan(implied_vol(12, 100, 90, 0, 1))

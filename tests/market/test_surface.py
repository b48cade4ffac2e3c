"""The vol surface: its fit, and that it has no arbitrage whatever it is fitted to."""

import itertools

import numpy as np
import pytest
from scipy.integrate import simpson

from minmc_xl import InputError, Market, Quotes, black, read_quotes
from minmc_xl.quotes.bundled import SPY_QUOTES
from tests.market.surfaces import (
    CHAINS,
    arbitrages,
    heston_quotes,
    inside,
    left_out_inside,
    misses,
    raw_quotes,
)
from tests.quotes.market import RAW_FILES


@pytest.fixture(scope="module")
def market():
    return Market.from_quotes(heston_quotes(spot=100))


@pytest.mark.parametrize("name", RAW_FILES)
def test_real_quotes_are_fitted_without_arbitrage(shared_data, name):
    quotes = raw_quotes(shared_data, name)
    market = Market.from_quotes(quotes)
    assert arbitrages(market) == (0, 0)
    if np.isfinite(quotes.bid_iv).any():
        assert inside(market, quotes) >= (0.97 if name in CHAINS else 0.9)
    else:
        assert np.median(np.abs(misses(market, quotes))) < 1e-3


@pytest.mark.parametrize("name", CHAINS)
def test_strikes_that_were_left_out_are_inside_too(shared_data, name):
    quotes = raw_quotes(shared_data, name)
    assert left_out_inside(quotes) >= 0.8
    unthinned = raw_quotes(shared_data, name, max_quotes=1e6)
    assert inside(Market.from_quotes(quotes), unthinned) >= 0.97
    assert inside(Market.from_quotes(unthinned), unthinned) >= 0.97


def test_the_spy_quotes_are_themselves_arbitrageable_and_are_fitted_through_their_middle():
    """Each butterfly that can be bought for a credit puts one of its strikes outside the spread."""
    quotes = read_quotes(SPY_QUOTES)
    unfit = 0
    for expiry in np.unique(quotes.expiry):
        rows = quotes.expiry == expiry
        strike, used = quotes.strike[rows], set()
        bid, ask = (
            black.price(quotes.forward[rows], strike, vols[rows] * expiry**0.5, 1.0)
            for vols in (quotes.bid_iv, quotes.ask_iv)
        )
        for body, down, up in itertools.product(range(3, len(strike) - 3), (1, 2, 3), (1, 2, 3)):
            legs = [body - down, body + up]
            wings = np.interp(strike[body], strike[legs], ask[legs])
            if wings < bid[body] and used.isdisjoint([body, *legs]):
                used |= {body, *legs}
                unfit += 1
    assert unfit > 0.15 * len(quotes)
    market = Market.from_quotes(quotes)
    assert arbitrages(market) == (0, 0)
    assert np.sqrt(np.mean(misses(market, quotes) ** 2)) < 0.0015


def test_exact_vols_are_reproduced_and_interpolated(market):
    assert np.abs(misses(market, heston_quotes())).max() < 5e-5
    other_strikes = heston_quotes(deviations=np.linspace(-2.4, 1.4, 30))
    assert np.abs(misses(market, other_strikes)).max() < 2e-4
    assert np.abs(misses(market, heston_quotes((0.17, 0.35, 0.7, 1.5)))).max() < 3e-3


@pytest.mark.parametrize("vol", [0.02, 0.2, 1.5])
@pytest.mark.parametrize("expiries", [[1.0], [0.02, 0.25, 3.0]])
def test_one_flat_vol_holds_everywhere(vol, expiries):
    market = Market.from_quotes(Quotes(expiry=expiries, strike=100, forward=100, iv=vol))
    times = np.geomspace(1e-4, 5, 40)[:, None]
    strikes = 100 * np.exp(np.linspace(-3, 3, 13) * vol * times**0.5)
    assert market.implied_vol(strikes, times) == pytest.approx(vol, rel=2e-3)


def test_at_the_money_variance_is_linear_between_expiries_and_its_vol_flat_beyond(market):
    times = np.array([0.01, 0.1, 0.5, 0.8, 1.0, 2.0, 7.0, 30.0])
    vols = market.implied_vol(market.forward(times), times)
    variances = vols**2 * times
    assert variances[3] == pytest.approx(0.4 * variances[2] + 0.6 * variances[4], rel=1e-3)
    assert vols[[0, 6, 7]] == pytest.approx(vols[[1, 5, 5]], rel=1e-3)


@pytest.mark.parametrize("expiry", [0.1, 0.37, 3.0])
def test_the_density_is_the_calls_curvature_and_has_one_smooth_peak(market, expiry):
    strikes = np.exp(np.linspace(-12, 5, 4001) * 0.2 * expiry**0.5)
    density = market.smiles.evaluate(strikes, expiry, "density")
    assert simpson([density, density * strikes], x=strikes) == pytest.approx(1, abs=2e-4)
    low, body, high = (
        black.price(1.0, near, market.smiles.evaluate(near, expiry) * expiry**0.5, -1.0)
        for near in (0.9999 * strikes, strikes, 1.0001 * strikes)
    )
    curvature = (low - 2 * body + high) / (1e-4 * strikes) ** 2
    assert curvature == pytest.approx(density, rel=1e-2, abs=1e-5)
    assert np.count_nonzero(np.diff(np.diff(density * strikes) > 0)) == 1


def test_the_skew_is_the_vols_slope(market):
    rng = np.random.default_rng(1)
    strikes, times = 100 * np.exp(rng.normal(0, 1, 500)), rng.uniform(0.01, 5, 500)
    up, down = (market.implied_vol(strikes * factor, times) for factor in (1.00001, 0.99999))
    assert strikes * market.surface.skew(strikes, times) == pytest.approx(
        (up - down) / 2e-5, abs=1e-5
    )


def test_a_bad_row_is_nan_and_no_row_affects_another(market):
    values = np.array([np.nan, -np.inf, -1, 0, 1e-300, 1e-9, 1, 100, 1e9, np.inf])
    strikes, times = np.meshgrid(values, values)
    good = (strikes >= 1e-9) & (strikes <= 1e9) & (times > 0) & (times <= 100)
    for function in (market.surface.implied_vol, market.surface.skew):
        found = function(strikes, times)
        assert (np.isfinite(found) == good).all()
        alone = [function(*pair) for pair in zip(strikes[good], times[good], strict=True)]
        assert found[good] == pytest.approx(np.array(alone), rel=1e-9)


def random_quotes(seed):
    """From one quote to hundreds; noisy, crossing, and with expiries hours apart."""
    rng = np.random.default_rng(seed)
    times = np.exp(rng.uniform(-6, 2, rng.integers(1, 9)))
    times = np.append(times, times[:1] + 6.5 / 8760)[: len(times) + seed % 2]
    expiry = np.repeat(times, rng.integers(1, rng.choice([2, 6, 40]), len(times)))
    level, deviations = np.exp(rng.uniform(-3.5, 0)), rng.normal(0, rng.choice([1, 3]), len(expiry))
    shape = rng.normal(0, 0.15) * deviations + rng.uniform(-0.02, 0.08) * deviations**2
    noise = rng.choice([0, 0.01, 0.2]) * (rng.normal(size=len(expiry)) + np.sin(1e3 * expiry))
    vols = level * np.exp(np.tanh(shape + noise) / 2)
    spread = vols * rng.choice([np.nan, 1e-4, 0.02])
    strike = np.exp(deviations * level * expiry**0.5)
    return Quotes(
        expiry=expiry, strike=strike, forward=1, iv=vols, bid_iv=vols - spread, ask_iv=vols + spread
    )


@pytest.mark.parametrize("seed", range(25))
def test_any_quotes_give_a_surface_without_arbitrage(seed):
    market = Market.from_quotes(random_quotes(seed))
    assert arbitrages(market) == (0, 0)
    assert Market.from_json(market.as_json()) == market


def test_a_stale_quote_and_one_of_no_weight_bend_nothing():
    clean = heston_quotes()
    vols = clean.iv + 0.03 * (np.arange(len(clean)) == 20)
    terms = {"expiry": clean.expiry, "strike": clean.strike, "forward": clean.forward, "iv": vols}
    stale = Market.from_quotes(Quotes(**terms, bid_iv=vols - 1e-3, ask_iv=vols + 1e-3))
    assert np.count_nonzero(np.abs(misses(stale, clean)) > 1.5e-3) <= 1
    weighted = Market.from_quotes(Quotes(**terms, weight=vols == clean.iv))
    assert np.abs(misses(weighted, clean)).max() < 1e-4


def test_the_order_of_the_quotes_changes_nothing():
    quotes = heston_quotes()
    rows = np.random.default_rng(0).permutation(len(quotes))
    names = ("expiry", "strike", "forward", "discount", "iv")
    shuffled = Quotes(**{name: getattr(quotes, name)[rows] for name in names})
    expected = misses(Market.from_quotes(quotes), quotes)
    assert misses(Market.from_quotes(shuffled), quotes) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"expiry": np.linspace(0.1, 1, 501)}, "501 expiries"),
        ({"iv": 9.0}, "no surface here reaches"),
        ({"weight": 0.0}, "not all zero"),
        ({"strike": []}, "no quotes"),
    ],
)
def test_what_no_surface_can_fit_is_refused(terms, message):
    with pytest.raises(InputError, match=message):
        Market.from_quotes(Quotes(**{"expiry": 1, "strike": 1, "forward": 1, "iv": 0.2} | terms))

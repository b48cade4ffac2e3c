import numpy as np
import pytest
from scipy.stats import norm

from minmc_training import recipes, sampling
from minmc_training.validation import figures, greeks
from minmc_training.validation.comparison import compare
from minmc_training.validation.truth import measure
from minmc_xl.reference import barrier, find
from minmc_xl.reference.barrier_formula import lognormal_barrier
from tests.reference.rows import columns
from tests.validation.stand_ins import altered, stand_in

MARKET = {"spot": 100, "rate": 0.04, "dividend": 0.015}
DOWN_IN_PUT = {"strike": 100, "option_type": 1, "barrier": 80, "barrier_type": 3, "knocked": 0}
ASIAN = {**MARKET, "vol": 0.3, "strike": 101, "option_type": 0, "past_average": 90}


def test_a_barriers_greeks_on_the_grid_are_those_of_its_formula():
    """With hardly any vol of vol, so that the grid runs and Black-Scholes holds."""
    still = {"kappa": 1, "theta": 0.09, "sigma": 1e-3, "rho": 0, "v0": 0.09, "monitoring": 0}
    points = columns(MARKET | DOWN_IN_PUT | still | {"spot": [81, 95], "expiry": [0.1, 1]})

    def price(spot=0.0, vol=0.0, days=0):
        moved = {"spot": points["spot"] + spot, "expiry": points["expiry"] - days / 365}
        rows = {**points, **moved, "vol": np.full(2, 0.3 + vol)}
        return lognormal_barrier(rows, barrier.side(rows))

    wanted = {
        "gamma": (price(0.01) - 2 * price() + price(-0.01)) / 1e-4,
        "vega": (price(vol=1e-5) - price(vol=-1e-5)) / 2e-5,
        "theta": price(days=1) - price(),
    }
    found = greeks.of_exotics("heston-barrier", points)
    for name, values in wanted.items():
        assert (abs(found.values[name] - values) < 0.005 * found.sizes[name]).all(), name
        assert (found.own[name] < 0.05 * found.sizes[name]).all(), name

    root = np.sqrt(points["expiry"])
    density = norm.pdf(0.3 * root / 2)
    sizes = {
        "gamma": density / (points["spot"] * 0.3 * root),
        "vega": points["spot"] * density * root,
        "theta": points["spot"] * density * 0.3 / (2 * root) / 365,
    }
    for name, size in sizes.items():
        np.testing.assert_allclose(found.sizes[name], size, rtol=0.01)


def test_a_daily_barrier_rolls_to_one_date_fewer():
    heston = {"kappa": 1.67, "theta": 0.123, "sigma": 0.864, "rho": -0.743, "v0": 0.0551}
    terms = {"spot": [80.5, 80.1], "expiry": [5 / 252, 0.25], "monitoring": 1}
    points = columns(MARKET | DOWN_IN_PUT | heston | terms)
    assert [barrier.monitoring_dates(t) for t in greeks.tomorrow(points)["expiry"]] == [4, 62]
    found = greeks.of_exotics("heston-barrier", points).values
    assert found["theta"][0] == pytest.approx(-0.714, abs=0.005)
    assert found["gamma"][1] < 0


@pytest.mark.parametrize(
    ("first", "expiry", "fixings", "made"),
    [(10, 40, 4, 0), (0.5, 30.5, 4, 1), (1, 31, 4, 1), (0.25, 2.25, 5, 2), (0.2, 0.8, 4, 4)],
)
def test_an_asian_fixes_at_todays_spot_on_the_way_to_tomorrow(first, expiry, fixings, made):
    dates = {"first_fixing": first / 365, "expiry": expiry / 365}
    later = greeks.tomorrow(columns(ASIAN | dates | {"fixings": fixings, "past_fixings": 3}))
    assert (later["fixings"], later["past_fixings"]) == (fixings - made, 3 + made)
    assert later["past_average"] == pytest.approx((3 * 90 + made * 100) / (3 + made))
    left = [*np.linspace(first, expiry, fixings)[made:] - 1, 0]
    assert 365 * later["first_fixing"] == pytest.approx(left[0])
    assert np.isfinite(find("black-scholes-asian").check(later)[0]).all()


def measured(model, count, bumped):
    recipe = recipes.from_table(model.card.recipe)
    truth = measure(recipe.reference, sampling.draw_points(recipe, count, 1), seed=1, effort=0.1)
    return compare(model, truth, bumped)


def test_errors_planted_in_an_exotics_greeks_are_measured():
    """A forward start has no gamma, so that can be planted whole; the others are shifted."""

    def planted(points, answers):
        if "gamma" not in answers:
            return answers
        sizes = greeks.of_exotics("heston-forward-start", points).sizes
        return answers | {
            "gamma": 0.1 * sizes["gamma"],
            "vega": answers["vega"] - 0.2 * sizes["vega"],
            "theta": answers["theta"] + 0.3 * sizes["theta"] / greeks.day(points),
        }

    comparison = measured(altered("heston-forward-start", planted), 30, 20)
    for name, size in {"gamma": 0.1, "vega": -0.2, "theta": 0.3, "roll": 0}.items():
        signed = comparison.errors[name].signed
        assert np.isnan(signed[20:]).all()
        assert np.nanmedian(signed) == pytest.approx(size, abs=0.005), name
    found = figures.figures(comparison, {}, {})
    assert found["gamma_p99"] == found["gamma_excess_p99"] == pytest.approx(0.1, abs=1e-3)
    figures.require_measurable(found, False)


def test_in_plus_out_is_set_against_the_european():
    def answer(points):
        european = find("heston").exact(points)
        price = np.where(barrier.knocks_in(points), 0.3 * european + 0.04, 0.7 * european)
        return {"price": price, "delta": 0 * price}

    found = figures.figures(measured(stand_in("heston-barrier", answer), 6, 0), {}, {})
    assert found["parity_max_bp"] == pytest.approx(4)
    figures.require_measurable(found, False)

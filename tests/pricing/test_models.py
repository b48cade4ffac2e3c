"""What must hold for every bundled model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import norm

import minmc_xl
from minmc_training import recipes, sampling
from minmc_xl.pricing import NETWORK
from minmc_xl.surrogate.store import bundled_files


@pytest.fixture(params=sorted(bundled_files()))
def model(request):
    return minmc_xl.load(request.param)


def covered_points(model, count, seed=7):
    """Fresh points that the network answers, as a caller would give them."""
    points = dict(sampling.fresh_points(model.card, 4 * count, seed))
    for item in model.card.inputs:
        if item.choices:
            points[item.name] = np.array(item.choices)[points[item.name].astype(int)]
    rows = np.flatnonzero(model.covers(**points))[:count]
    assert len(rows) == count
    return {name: values[rows] for name, values in points.items()}


def test_every_recipe_has_its_model():
    assert sorted(bundled_files()) == recipes.bundled()


def test_it_passed_the_limits_of_its_recipe(model):
    recipe = recipes.load(model.card.name)
    trained_from = recipes.from_table(model.card.recipe)
    assert model.card.passed
    assert model.card.limits == recipe.validation.limits
    assert (trained_from.ranges, trained_from.domain) == (recipe.ranges, recipe.domain)


def test_prices_keep_their_bounds(model):
    points = covered_points(model, 5000)
    price = model.price(**points)
    strike = points["strike"] if "strike" in points else points["moneyness"] * points["spot"]
    growth = np.exp((np.abs(points["rate"]) + np.abs(points["dividend"])) * points["expiry"])
    assert np.all(price >= 0)
    assert np.all(price <= np.maximum(points["spot"], strike) * growth)


def test_greeks_are_the_derivatives_of_the_price(model):
    points = covered_points(model, 300)
    greeks = model.greeks(**points)
    assert greeks["price"] == pytest.approx(model.price(**points), rel=1e-5, abs=1e-5)
    if "barrier" in points:  # theta holds the number of daily dates, and a bump would not
        points["monitoring"] = "continuous"
        greeks = model.greeks(**points)
    units = {item.name: item.unit for item in model.card.inputs}
    dates = [name for name, unit in units.items() if unit == "years"]
    spot_step = 2 * np.sqrt(points["expiry"] * np.minimum(_variance(points), 1))
    has_gamma = "strike" in points
    assert has_gamma or not greeks["gamma"].any()
    directions = {
        "delta": {"spot": spot_step},
        "theta": dict.fromkeys(dates, -0.003 * np.min([points[name] for name in dates], axis=0)),
        "rho": {"rate": 1e-3},
        "vega": {
            name: 1e-3 * (2 * np.sqrt(points[name]) if unit == "variance" else 1)
            for name, unit in units.items()
            if unit in ("variance", "volatility")
        },
    } | {f"d_{name}": {name: 0.003 * points[name]} for name in model.card.parameters}

    for greek, shifts in directions.items():
        up, down = (points | {k: points[k] + s * v for k, v in shifts.items()} for s in (1, -1))
        results = [model.evaluate(model.book(side), "greeks", "network") for side in (up, down)]
        kept = np.all([result.source == NETWORK for result in results], axis=0)
        step = 1e-3 if greek == "vega" else np.abs(next(iter(shifts.values())))
        step = step * (np.sign(points[greek[2:]]) if greek.startswith("d_") else 1)
        checks = {greek: "price"} | ({"gamma": "delta"} if greek == "delta" and has_gamma else {})
        for derivative, of in checks.items():
            change = (results[0].values[of] - results[1].values[of]) / 2
            predicted = greeks[derivative] * step
            close = np.abs(change - predicted) <= 0.01 * np.abs(predicted) + 2e-5
            assert kept.mean() > 0.8
            assert close[kept].mean() > 0.95, derivative
            assert np.abs(predicted).max() > 1e-3, derivative  # so the floor proves nothing alone


def _variance(points):
    return points["vol"] ** 2 if "vol" in points else points["v0"]


def test_a_row_depends_on_neither_its_neighbours_nor_the_thread(model, monkeypatch):
    monkeypatch.setenv("MINMC_THREADS", "2")
    points = covered_points(model, 40)
    together = model.price(**{name: np.tile(values, 500) for name, values in points.items()})
    with ThreadPoolExecutor(4) as pool:
        rows = [{name: values[row] for name, values in points.items()} for row in range(40)]
        alone = list(pool.map(lambda row: float(model.price(**row)), rows))
    assert together == pytest.approx(np.tile(alone, 500), rel=1e-5, abs=1e-4)


def test_whatever_is_invalid_lies_outside_the_domain(model):
    """The runtime checks only the rows that the graph does not cover."""
    book = model.book(covered_points(model, 1))
    matrix = book.matrix
    for index, item in enumerate(model.card.inputs):
        wrong = [np.nan, np.inf, item.low - 1 - abs(item.low), 2 * item.high + 1]
        wrong += [matrix[index, 0] + 0.5] if item.unit == "count" else []
        wrong += [book.columns[item.at_most][0] * 1.01] if item.at_most else []
        changed = matrix.repeat(len(wrong), axis=1)
        changed[index] = wrong
        assert not model.network.run(changed)[1].any(), item.name


@pytest.mark.parametrize("name", ["heston", "black-scholes", "bates"])
def test_the_step_to_quantlib_at_the_edge_is_within_the_cards_error(name):
    model = minmc_xl.load(name)
    points = covered_points(model, 200)
    inside, outside = points["strike"], np.where(np.arange(200) % 2, 1e-3, 1e7)
    for _ in range(40):
        middle = np.sqrt(inside * outside)
        covered = model.covers(**points | {"strike": middle})
        inside, outside = np.where(covered, middle, inside), np.where(covered, outside, middle)
    ours, theirs = (model.implied_vol(**points | {"strike": k}) for k in (inside, outside))
    assert np.quantile(1e4 * np.abs(ours - theirs), 0.99) <= model.card.errors["iv_max_bp"]


@pytest.mark.parametrize("name", ["heston", "bates"])
def test_no_far_strike_passes_for_a_near_one(name):
    """The domain uses the network's own vol, so too high a vol far out would let a strike in."""
    model = minmc_xl.load(name)
    points = covered_points(model, 1500, seed=8)
    vol = model.evaluate(model.book(points), "implied_vol").values["implied_vol"]
    spread = np.random.default_rng(0).uniform(-12, 12, 1500) * vol * np.sqrt(points["expiry"])
    points["strike"] = points["spot"] * np.exp(spread)
    rows = model.covers(**points)
    checked = model.check(model.book({name: values[rows] for name, values in points.items()}))
    assert rows.sum() > 200
    assert np.abs(checked.values["difference"]).max() < 0.1


def test_greeks_outside_the_domain_match_the_closed_form():
    trade = {"spot": 100, "strike": 110, "expiry": 2, "rate": 0.03, "dividend": 0.01}
    flat = {"kappa": 0, "theta": 0.04, "sigma": 0, "rho": 0, "v0": 0.09}
    greeks = minmc_xl.load("heston").greeks(**trade, **flat)
    d1 = (np.log(100 / 110) + 0.04 + 0.09) / (0.3 * 2**0.5)
    assert greeks["delta"] == pytest.approx(np.exp(-0.02) * norm.cdf(d1), rel=1e-6)
    assert greeks["gamma"] == pytest.approx(np.exp(-0.02) * norm.pdf(d1) / 30 / 2**0.5, rel=1e-4)
    assert greeks["vega"] == pytest.approx(100 * np.exp(-0.02) * norm.pdf(d1) * 2**0.5, rel=1e-6)
    network = minmc_xl.load("black-scholes").greeks(**trade, vol=0.3)
    for name in ("price", "delta", "gamma", "vega", "theta", "rho"):
        assert greeks[name] == pytest.approx(network[name], rel=2e-3)

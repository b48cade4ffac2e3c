import dataclasses
import json

import numpy as np
import pytest

import minmc_xl
from minmc_training import recipes, sampling, train
from minmc_training.validation import figures, render_report, strikes, truth_for, validate
from minmc_training.validation.comparison import book_of, from_network, price_errors
from minmc_training.validation.cube import Cube
from minmc_training.validation.pricers import ReferencePricers
from minmc_training.validation.truth import measure
from minmc_xl.cli import main
from minmc_xl.engines.interface import Prices
from minmc_xl.reference import base, find
from tests.training.pairs import recipe_for
from tests.validation.stand_ins import altered, black_scholes, stand_in

HESTON = ("kappa", "theta", "sigma", "rho", "v0")
FOUND_BY_HAND = {
    "heston": dict(zip(HESTON, (0.1, 2, 7.12, -0.948, 2), strict=True), strike=110, expiry=0.778),
    "bates": dict(zip(HESTON, (0.12, 1, 1.91, -0.95, 0.361), strict=True), strike=100, expiry=3.62)
    | {"jump_intensity": 4.62, "jump_mean": 0.193, "jump_vol": 0.457},
    "black-scholes": {"vol": 1, "strike": 1.3, "expiry": 2, "option_type": "put"},
}


def run(model, searched=3000, *, count=200, seed=3):
    return validate(model, truth_for(recipes.from_table(model.card.recipe), count, seed), searched)


def worst_point(result, figure):
    (found,) = (found for goal, found in result.search.worst.items() if goal.figure == figure)
    return {name: values[0] for name, values in found.points.items()}


def moneyness(columns):
    return np.log(columns["strike"] / base.forward(columns)) / strikes.deviation(columns)


def within_domain(error):
    """It answers further out than the 2.3 deviations to which test points go."""

    def refusing(columns):
        inside = (abs(moneyness(columns)) <= 3.1) & (base.expected_variance(columns) <= 2)
        return np.where(inside, error(columns), np.nan)

    return refusing


@within_domain
def in_a_corner(columns):
    """50 bp, at the highest vol, the most variance and the lowest strike."""
    depth = (-moneyness(columns) / 3.1).clip(0) * base.expected_variance(columns) / 2
    return 50e-4 * (depth * columns["vol"] / 2) ** 4


@within_domain
def on_a_peak(columns):
    """30 bp, at a vol of 30%, half a year and one deviation."""
    offsets = np.log(columns["vol"] / 0.3), np.log(columns["expiry"] / 0.5), moneyness(columns) - 1
    return -30e-4 / (1 + 100 * sum(offset**2 for offset in offsets))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_an_error_in_a_corner_that_no_test_point_reaches_is_found(seed):
    result = run(black_scholes(in_a_corner), seed=seed)
    assert result.errors["iv_max_bp"] < 5
    assert 49 < result.errors["iv_worst_bp"] <= 50
    point = worst_point(result, "iv_worst_bp")
    found = point["vol"], point["expiry"], moneyness(point)
    assert found == pytest.approx((2, 0.5, -3.1), rel=0.02)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_narrow_peak_inside_the_domain_is_found(seed):
    result = run(black_scholes(on_a_peak), seed=seed)
    assert result.errors["iv_max_bp"] < 15
    assert 29.5 < result.errors["iv_worst_bp"] <= 30
    point = worst_point(result, "iv_worst_bp")
    assert (point["vol"], point["expiry"]) == pytest.approx((0.3, 0.5), rel=0.02)


def test_an_exact_model_has_no_worst_error():
    found = run(black_scholes(within_domain(lambda columns: 0.0))).search.figures
    assert len(found) == 3
    assert max(found.values()) < 1e-3


def test_every_covered_rate_is_searched_and_the_usual_ones_are_shown_apart():
    """The error is 1 bp paid at expiry, which is at most 10 years off."""
    model = black_scholes(
        within_domain(lambda columns: 0.0),
        price_error=lambda columns: 0.01 * base.discount(columns),
    )
    errors = run(model).errors
    assert errors["price_worst_usual_rates_bp"] == pytest.approx(np.exp(0.1), rel=1e-3)
    assert errors["price_worst_bp"] == pytest.approx(np.exp(5), rel=1e-3)


def test_a_search_keeps_to_its_size_and_the_domain_and_repeats():
    model = black_scholes(in_a_corner)
    for size in (10, 37, 500):
        tried = run(model, size).search.tried
        assert len(tried) == size
        assert np.isfinite(in_a_corner(tried.points)).all()
    planted = 1e4 * in_a_corner(tried.points)
    np.testing.assert_allclose(tried.errors["iv"].signed, planted, atol=1e-3)
    again, other = (run(model, 500, seed=seed).search.tried.points["vol"] for seed in (3, 4))
    np.testing.assert_array_equal(again, tried.points["vol"])
    assert (other != again).any()


def test_the_worst_is_never_below_that_of_the_random_points():
    truth = truth_for(recipes.load("black-scholes"), 200, 3)
    needle = truth.points["vol"][7]
    model = black_scholes(within_domain(lambda columns: 9e-4 * (columns["vol"] == needle)))
    assert validate(model, truth, 100).errors["iv_worst_bp"] == pytest.approx(9, rel=1e-3)


def test_finalists_are_priced_again_and_count_beyond_twice_the_references_error(monkeypatch):
    quick, best = ReferencePricers.quick, ReferencePricers.best

    def shifted(pricer, by, error):
        return lambda *given: Prices(pricer(*given).price - by, pricer(*given).error + error)

    monkeypatch.setattr(ReferencePricers, "quick", shifted(quick, 5, 0))
    monkeypatch.setattr(ReferencePricers, "best", shifted(best, 1, 0.1))
    result = run(black_scholes(within_domain(lambda columns: 0.0)), 200)
    assert np.nanmax(result.search.tried.errors["price"].signed) == pytest.approx(500)
    assert result.errors["price_worst_bp"] == pytest.approx(100 - 2 * 10, rel=1e-3)


def test_a_point_that_is_refused_after_all_has_no_error():
    """Rounding can refuse a point on the domain's edge in one batch and not in another."""
    point = (
        minmc_xl.load("heston").book(FOUND_BY_HAND["heston"] | {"spot": 100, "sigma": 9}).columns
    )
    errors = price_errors(minmc_xl.load("heston"), point, *find("heston").check(point))
    assert np.isnan([errors["iv"].signed, errors["price"].signed]).all()


def test_a_planted_error_is_found_against_a_grid():
    def planted(columns, answers):
        """2,000 bp, far above the network's own errors."""
        late = columns["first_fixing"] / np.maximum(columns["expiry"], 1e-9)
        size = (columns["vol"] / 1.5 * np.log(columns["fixings"].clip(1)) / np.log(260)) ** 4
        return answers | {"price": answers["price"] + 20 * size * np.sin(np.pi * late)}

    recipe = recipes.load("black-scholes-asian")
    truth = measure(recipe.reference, sampling.draw_points(recipe, 30, 1), seed=1, effort=1)
    result = validate(altered(recipe.name, planted), truth, 400)
    assert result.errors["price_max_bp"] < 1000
    assert result.errors["price_worst_usual_rates_bp"] == pytest.approx(2000, rel=0.03)
    point = worst_point(result, "price_worst_usual_rates_bp")
    assert point["first_fixing"] / point["expiry"] == pytest.approx(0.5, abs=0.1)
    assert any("Vecer" in method for method in result.search.methods)


@pytest.mark.parametrize("name", FOUND_BY_HAND)
def test_the_search_beats_the_points_that_a_validator_found(name):
    model = minmc_xl.load(name)
    point = model.book(FOUND_BY_HAND[name] | {"spot": 100}).columns
    result = run(model, 4000, count=500)
    errors = result.errors
    for figure in result.search.figures:
        alone = {key: np.array([value]) for key, value in worst_point(result, figure).items()}
        assert np.isfinite(from_network(model, alone)["price"]).all()
    for kind, found in price_errors(model, point, *model.reference.check(point)).items():
        figure = "iv_worst_bp" if kind == "iv" else "price_worst_usual_rates_bp"
        if np.isfinite(from_network(model, point)["price"]) and (kind == "iv" or name == "bates"):
            assert errors[figure] >= abs(found.signed)


@pytest.mark.parametrize("name", recipes.bundled())
def test_the_cube_holds_every_test_point_and_reaches_every_limit(name):
    model = minmc_xl.load(name)
    cube, points = Cube(model.card), sampling.fresh_points(model.card, 300, 1)
    for key, values in cube.points(cube.locate(points)).items():
        np.testing.assert_allclose(values, points[key], rtol=2e-4, atol=1e-6, err_msg=key)

    shares = np.random.default_rng(0).uniform(-0.2, 1.2, (len(cube.names), 4000)).clip(0, 1)
    reached = model.network.measures(book_of(model, cube.points(shares)).matrix)
    money = {item.name for item in model.card.inputs if item.unit == "money"}
    for limit, values in zip(model.card.domain, reached, strict=True):
        if limit.name in cube.names and limit.name not in {*money, "start", "first_fixing"}:
            assert (values.min(), values.max()) == (limit.low, limit.high), limit.name
        elif limit.name in ("strike_ratio", "barrier_distance"):
            assert np.nanmax(values) >= 0.999 * limit.high


def test_a_limit_on_the_worst_error_fails_a_model_that_random_points_pass():
    limits = {"iv_max_bp": 10, "iv_worst_bp": 10}
    figures.require_measurable(limits, False)
    model = black_scholes(in_a_corner, limits=limits)
    assert [item.name for item in run(model).outcomes if not item.met] == ["iv_worst_bp"]
    assert not run(model, 0).passed
    figures.require_measurable({"price_worst_bp": 10}, True)


def test_the_report_leads_with_the_worst_error_and_says_that_it_has_no_limit():
    model = black_scholes(in_a_corner, limits={"iv_max_bp": 10})
    result = run(model)
    report = render_report(result, model)
    top = report[: report.index("What was tested")]
    assert f"<b>{result.errors['iv_worst_bp']:.3g}</b>worst error found by search" in top
    assert f"Passed: 2 figures meet their limits, and {len(result.errors) - 2} have none" in top
    assert "which have no limit: iv_worst_bp is" in top
    assert all(f"<td>{name}</td>" in top for name in result.errors)
    assert "set after its errors" not in top
    for name, value in worst_point(result, "iv_worst_bp").items():
        assert float(f"{value:.6g}") == value
        assert name == "option_type" or f">{value:.6g}<" in report
    assert "There was no search" in render_report(dataclasses.replace(result, search=None), model)


def test_the_report_names_what_priced_each_part_and_limits_that_were_loosened():
    model = minmc_xl.load("heston")
    report = render_report(run(model, 100, count=20), model)
    assert "Their reference prices</dt><dd>QuantLib&#39;s AnalyticHestonEngine" in report
    assert " points: Lewis&#39;s Fourier integral." in report
    assert "Central differences of Lewis&#39;s Fourier integral" in report

    bates = minmc_xl.load("bates")
    loosened = bates.card.limits["iv_rms_bp"] > 3
    assert ("set after its errors" in render_report(run(bates, 0, count=20), bates)) == loosened


OWN_PUT = """
name = "put"
dynamics = "black-scholes"
payoff = "put.py:payoff"
terms = { strike = { unit = "money", low = 0.8, high = 1.2 } }
validation = { limits = { price_worst_bp = 100 } }

[ranges]
vol = { low = 0.1, high = 0.4 }
expiry = { low = 0.25, high = 1 }
fixings = { low = 1, high = 4 }
rate = { low = 0, high = 0.05 }
dividend = { low = 0, high = 0.03 }
"""


@pytest.mark.parametrize("notional", [None, 1000])
def test_a_users_payoff_is_searched_by_simulation(tmp_path, notional):
    contract = f"[contract]\nnotional = {notional}" if notional else ""
    (tmp_path / "put.toml").write_text(OWN_PUT + contract)
    code = f"def payoff(spots, strike):\n    return {notional or 1} * (strike - spots[-1]).relu()"
    (tmp_path / "put.py").write_text(code)

    def answer(columns):
        """300 bp too high at the highest vol, strike and rate."""
        spot = columns["spot"]
        put = find("black-scholes").exact({**columns, "option_type": 1 + 0 * spot})
        corner = columns["vol"] / 0.4 * columns["strike"] / (1.2 * spot) * columns["rate"] / 0.05
        price = (put / spot + 0.03 * corner**4) * (notional or spot)
        return {"price": price, "delta": 0 * price}

    model = stand_in(tmp_path / "put.toml", answer, limits={"price_worst_bp": 200})
    result = validate(model, truth_for(recipes.load(tmp_path / "put.toml"), 10, 1), 150)
    assert result.errors["price_max_bp"] < 150
    assert result.errors["price_worst_bp"] == pytest.approx(300, abs=3)
    assert not result.passed
    tried = result.search.tried.points
    waits = tried["first_fixing"] / tried["expiry"] * tried["fixings"]
    assert (waits.min(), waits.max()) == pytest.approx(
        model.card.recipe["domain"]["wait"], rel=1e-4
    )
    assert "16 simulations of" in result.search.best_method


def test_a_pair_with_no_pricer_is_searched_by_the_command(tmp_path, capsys):
    model = train(recipe_for(tmp_path, "own", "european"), tmp_path, "cpu", progress=False).model
    words = ["--recipe", str(tmp_path / "pair.toml")]
    words += ["--points", "10", "--out", str(tmp_path / "again.html"), "--json"]
    capsys.readouterr()
    assert main(["validate", str(model.path), *words]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["search"]["points"] == 10
    assert summary["errors"]["price_worst_bp"] >= summary["errors"]["price_excess_max_bp"] > 0

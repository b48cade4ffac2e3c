"""Labels, reference values and small fits of users' payoffs, against independent prices."""

import numpy as np
import pytest
import torch
from msgspec.structs import replace

from minmc_training import recipes, sampling, train
from minmc_training.custom import trial
from minmc_training.fit import labels
from minmc_training.fit.checkpoint import Checkpoint
from minmc_training.fit.plan import Cut, Plan
from minmc_training.fit.run import Run
from minmc_training.problem import Problem
from minmc_training.validation import simulated, truth_for
from minmc_xl import solve
from minmc_xl.reference import base, find
from tests.custom import routes

CPU = torch.device("cpu")
DYNAMICS = ["black-scholes", "heston", "bates", "rough-bergomi"]
CLIQUET = "return (spots - moneyness * before).clamp(min=0)"
CALL = (".py", CLIQUET, "return (spots[-1] - moneyness * last_fixing).clamp(min=0)")


def settled(path):
    return trial.settled(Problem(recipes.load(path, "quick")), CPU)


def within_noise(found, noise, wanted, slack=0.0):
    return (np.abs(found - wanted) <= 5 * noise + slack).all()


@pytest.mark.parametrize("payoff", ["cliquet", "lookback"])
def test_reference_values_and_their_errors_agree_with_quantlib(payoff, example):
    truth = truth_for(recipes.load(example(payoff)), 200, 3)
    points, (price, error, delta, delta_error) = truth.points, truth.values
    exact = getattr(routes, payoff)
    assert error.max() < 0.05
    assert 0.6 < np.std((price - exact(points)) / np.maximum(error, 1e-5)) < 1.8

    up, down = (exact({**points, "spot": points["spot"] + step}) for step in (0.01, -0.01))
    rows = np.isfinite(delta)
    assert rows.sum() == 40
    assert within_noise(delta[rows], delta_error[rows], (up - down)[rows] / 0.02, 0.02)


def test_the_autocallable_agrees_with_an_independent_simulation(example):
    truth = truth_for(recipes.load(example("autocallable", "heston")), 15, 3)
    rows = [0, 4, 8]
    wanted, noise = np.transpose([routes.autocallable(truth.points, r, 100_000, 48) for r in rows])
    noise = np.hypot(noise, truth.values.error[rows])
    assert noise.max() < 1e-3
    assert within_noise(truth.values.price[rows], noise, wanted)


@pytest.mark.parametrize("control", [False, True])
@pytest.mark.parametrize("dynamics", DYNAMICS)
def test_a_call_has_its_price_under_each_dynamics(dynamics, control, example, device):
    edits = [CALL, (".toml", "[contract]", f"[contract]\ncontrol = {str(control).lower()}")]
    edits += [(".toml", "low = 1, high = 12", "low = 3, high = 3")]
    problem = Problem(recipes.load(example("cliquet", dynamics, *edits)))
    point = sampling.draw_points(problem.recipe, 1, 2)
    inputs = {name: torch.from_numpy(value)[None] for name, value in point.items()}
    noise = sampling.generator(1, device=device)
    prices = [float(labels.simulate_prices(problem, inputs, 8192, noise)) for _ in range(8)]
    strike = point["moneyness"] * point["last_fixing"]
    wanted, error = find(dynamics).check({**point, "strike": strike, "option_type": 0 * strike})
    noise = np.hypot(np.std(prices, ddof=1) / 8**0.5, error)
    assert noise < 0.06
    assert within_noise(np.mean(prices), noise, wanted, 0.01)


def test_own_dynamics_and_both_extremes_agree_with_quantlib(example):
    """SABR with next to no vol of vol is lognormal. Highs and lows must not disturb each other."""
    edits = [
        (".toml", "low = 0.1, high = 0.8", "low = 1e-6, high = 2e-6"),
        (".toml", "low = 1, high = 1 }", "low = 1, high = 3 }"),
        (".py", "highs: Tensor,", "highs: Tensor, lows: Tensor,"),
        (".py", "- spots[-1]", "- torch.maximum(spots, lows)[-1]"),
    ]
    truth = truth_for(recipes.load(example("lookback", "own", *edits)), 20, 3)
    assert truth.values.error.max() < 0.04
    assert within_noise(truth.values.price, truth.values.error, routes.lookback(truth.points), 1e-3)


def test_a_payoff_on_lows_has_the_barriers_price_under_heston(example):
    """To 3 bp of spot, at the time steps of training and at those of validation."""
    knock_out = "return (spots[-1] - 0.97 * past_high).clamp(min=0) * (lows[0] > 0.92 * past_high)"
    edits = [(".py", "highs: Tensor", "lows: Tensor"), (".py", "return ", f"{knock_out}  # ")]
    problem, noise = (
        Problem(recipes.load(example("lookback", "heston", *edits))),
        sampling.generator(1),
    )
    trade = {"kappa": 2, "theta": 0.06, "sigma": 0.9, "rho": -0.7, "v0": 0.04, "spot": 100}
    trade |= {"expiry": 1, "rate": 0.02, "dividend": 0, "past_high": 100}
    trade |= {"fixings": 1, "past_fixings": 0, "first_fixing": 1}
    inputs = {name: torch.tensor([[float(value)]]).double() for name, value in trade.items()}
    for resolution in (problem.recipe.simulation.resolution, simulated.FINER):
        runs = [
            labels.simulate_prices(problem, inputs, 2**15, noise, resolution) for _ in range(12)
        ]
        assert torch.cat(runs).std() / 12**0.5 < 0.01
        assert float(torch.cat(runs).mean()) == pytest.approx(7.053, abs=0.03)


def test_the_reference_takes_finer_steps_than_training_even_with_many_fixings(example, monkeypatch):
    edit = (".toml", "low = 1, high = 12", "low = 100, high = 100")
    recipe, steps, new = recipes.load(example("cliquet", "heston", edit)), [], Problem.paths

    def counted(*arguments):
        paths = new(*arguments)
        steps.append(sum(paths._simulator.substeps))
        return paths

    monkeypatch.setattr(Problem, "paths", counted)
    monkeypatch.setattr(simulated, "_PATHS", 16)
    monkeypatch.setattr(simulated, "_MOST_RUNS", 8)
    simulated.simulate(recipe, 5, 1)
    assert min(steps) >= simulated.FINER * 99


@pytest.mark.parametrize(
    ("payoff", "twins"), [("cliquet", True), ("lookback", True), ("autocallable", False)]
)
def test_twins_are_kept_only_where_the_payoff_has_no_jump(payoff, twins, example):
    assert settled(example(payoff)).contract.twins is twins


def test_a_control_variate_is_kept_only_where_it_helps(example, tmp_path):
    assert settled(
        example("cliquet", "heston", (".py", CLIQUET, "return spots[-1]"))
    ).contract.control
    (tmp_path / "mine.py").write_text(
        "def payoff(spots, last_fixing, moneyness):\n"
        "    return (spots.log() - last_fixing.log()).mul(30).cos() * last_fixing"
    )
    assert settled(tmp_path / "mine.toml").contract.control is False


@pytest.mark.parametrize("payoff", ["cliquet", "lookback", "autocallable"])
def test_the_examples_keep_the_usual_limits(payoff, example):
    assert settled(example(payoff)).full_limits["price_excess_p99_bp"] == 10


def test_default_limits_follow_the_payoffs_size_and_given_ones_stay(example):
    given = "[validation.limits]\ndelta_excess_p99 = 0.05\n[quick.validation.limits]\n"
    given += "price_reference_p99_bp = 7\n[ranges]"
    path, found = example("cliquet", "black-scholes", (".toml", "[ranges]", given)), []
    code = path.with_suffix(".py").read_text()
    for units in (1e-4, 1e-3, 100, 1000):
        path.with_suffix(".py").write_text(code.replace("return ", f"return {units} * "))
        recipe = settled(path)
        quick, full = recipe.validation.limits, recipe.full_limits
        assert (quick["delta_excess_p99"], full["delta_excess_p99"]) == (0.05, 0.05)
        assert (quick["price_reference_p99_bp"], quick["share_covered"]) == (7, 0.99)
        limit = full["price_excess_p99_bp"]
        assert quick["price_excess_p99_bp"] == pytest.approx(20 * limit, rel=0.1)
        assert full["price_reference_p99_bp"] == pytest.approx(limit / 2, rel=0.1)
        assert "unsized" not in recipes.as_table(recipe)
        found.append(limit / units)
    assert found[::2] == pytest.approx(found[1::2], rel=0.01)
    assert found[0] == pytest.approx(20 * found[-1], rel=0.1)  # the two ends of the usual sizes


def test_a_product_of_many_spots_is_no_mistake(example):
    edits = [(".py", CLIQUET, "return spots.prod(dim=0) ** (1 / len(spots))")]
    edits += [(".toml", "low = 1, high = 12", "low = 52, high = 52"), (".toml", "0.6", "0.2")]
    assert settled(example("cliquet", "black-scholes", *edits)).contract.twins


def test_twins_teach_delta(example, tmp_path, device):
    recipe = settled(example("lookback"))
    points = sampling.draw_points(recipe, 500, 5)
    up, down = (routes.lookback({**points, "spot": points["spot"] + x}) for x in (0.01, -0.01))

    def errors(twins):
        contract, fit = replace(recipe.contract, twins=twins), recipes.Fit(2400, 256, 0.01)
        problem = Problem(replace(recipe, contract=contract, fit=fit))
        space, _ = Run(problem, device, Checkpoint(tmp_path), progress=False).fitted()
        inputs = {name: torch.from_numpy(value)[None] for name, value in points.items()}
        inputs["spot"].requires_grad_()
        price, _ = space(problem.coordinates(inputs)[0])
        (delta,) = torch.autograd.grad(price.sum(), inputs["spot"])
        assert price.min() >= 0
        return price.detach().numpy() - (up + down) / 2, delta.numpy() - (up - down) / 0.02

    (_, without), (price, delta) = errors(False), errors(True)
    assert np.quantile(np.abs(price), 0.99) < 0.12
    assert delta.std() < 0.85 * without.std()


def test_no_tensor_of_the_control_or_the_twins_strays_from_the_device(example):
    """The meta device holds no values, so reading one fails, as mixing it with the CPU does."""
    edits = [(".toml", "[contract]", "[contract]\ncontrol = true\ntwins = true")]
    edits += [(".toml", "high = 3", "high = 0.3")]
    problem, meta = Problem(recipes.load(example("lookback", "own", *edits))), torch.device("meta")
    plan = Plan(recipes.Simulation(2, 16, 4, 0.1), sampling.TRAINING, meta, False, Cut(2, 2, 1))
    sample = labels.simulate_group(problem, plan, 0, ("features",))
    space = problem.new_space({"features": torch.randn(sample["features"].shape)}).to(meta)
    space.adapt(sample[labels.LABELS])
    assert space.residuals(sample, sample[labels.LABELS]).device == meta


SWAP = """
import torch

def payoff(spots, times, past_fixings, strike, barrier, side, units):
    flows = units * (spots / strike - barrier) * times
    return 1e6 * torch.where(side == 0, flows, -flows) / (len(spots) + past_fixings)
"""
SWAP_TERMS = """
[contract]
notional = 1e6
[terms]
strike = { unit = "money", low = 0.9, high = 1.1 }
barrier = { low = 0.8, high = 1.2, log = true }
side = { choices = ["long", "short"], default = 0 }
units = { unit = "count", low = 1, high = 2 }
[quick]
simulation = { sets = 6000, paths = 64 }
fit = { steps = 1500, batch = 256 }
validation = { points = 40, limits = { price_excess_p99_bp = 500 } }
[ranges]
past_fixings = { low = 0, high = 2 }
expiry = { low = 0.5, high = 1 }
fixings = { low = 2, high = 3 }
"""


def test_every_kind_of_term_trains_exports_and_solves_under_own_dynamics(example, tmp_path, device):
    path = example("cliquet", "own")
    head, rest = path.read_text().split("[contract]")
    path.write_text(head + SWAP_TERMS + rest[rest.index("rate = {") :])
    path.with_suffix(".py").write_text(SWAP)
    trained = train(recipes.load(path, "quick"), tmp_path, device.type, progress=False)
    assert trained.validation.passed

    trade = {"vol": 0.2, "nu": 0.4, "rho": -0.5, "spot": 50, "strike": 50, "units": 2}
    trade |= {"expiry": 0.8, "fixings": 2, "first_fixing": 0.3, "past_fixings": 1, "rate": 0.03}
    times = np.array([0.3, 0.8])
    annuity = (times * base.discount({"rate": 0.03, "expiry": times})).sum()
    value = 2e6 / 3 * (times.sum() - 0.85 * annuity)
    prices = trained.model.price(**trade, barrier=0.85, side=["long", "short"])
    assert prices == pytest.approx([value, -value], abs=1e4)
    fair = solve(trained.model, "barrier", 0, **trade)
    assert fair == pytest.approx(times.sum() / annuity, abs=0.015)

"""Every process with every product. A new one of either joins by its line in the registry."""

from functools import cache

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from scipy.special import ndtr

from minmc_training import recipes, sampling, train
from minmc_training.fit import labels
from minmc_training.fit.plan import Cut, Plan
from minmc_training.interfaces import Process, Step
from minmc_training.problem import Problem
from minmc_training.simulation.normals import Normals
from minmc_training.simulation.paths import Paths
from minmc_training.validation import simulated
from minmc_xl import reference
from minmc_xl.errors import InputError
from tests.custom import routes
from tests.training.pairs import ALL_PROCESSES, ALL_PRODUCTS, recipe_file, recipe_for

VOL = 0.25
CURVE = {"kappa": 2, "theta": VOL**2, "v0": VOL**2, "rho": -0.7}
JUMPS = {"jump_intensity": 1, "jump_mean": -0.1, "jump_vol": 0.1}
LOGNORMAL = {
    "black-scholes": {"vol": VOL},
    "heston": CURVE | {"sigma": 1e-4},
    "bates": CURVE | JUMPS | {"sigma": 1e-4, "jump_mean": 1e-5, "jump_vol": 1e-5},
    "rough-bergomi": CURVE | {"hurst": 0.3, "eta": 1e-4},
    "own": {"vol": VOL, "nu": 1e-4, "rho": -0.7},
}
SKEWED = {
    "black-scholes": {"vol": VOL},
    "heston": CURVE | {"sigma": 0.9, "v0": 0.04},
    "bates": CURVE | JUMPS | {"sigma": 0.9},
    "rough-bergomi": CURVE | {"hurst": 0.12, "eta": 1.8, "v0": 0.04},
    "own": {"vol": VOL, "nu": 0.8, "rho": -0.7},
}
MARKET = {"spot": 100, "expiry": 0.2, "rate": 0.04, "dividend": 0.01}
CALL = {"strike": 97, "option_type": 0}
FIXINGS = {"fixings": 3, "past_fixings": 0, "first_fixing": 0.013}
TERMS = {
    "european": CALL,
    "plain-european": CALL,
    "asian": CALL | FIXINGS | {"past_fixings": 2, "past_average": 104},
    "barrier": CALL | {"barrier": 93, "barrier_type": 3, "monitoring": 0, "knocked": 0},
    "forward-start": {"moneyness": 1.03, "start": 0.07, "option_type": 0},
    "autocallable": FIXINGS | {"initial": 104, "coupon": 0.02, "autocall": 1, "knock_in": 0.9},
    "cliquet": FIXINGS | {"last_fixing": 98, "moneyness": 1.01},
    "lookback": FIXINGS | {"past_high": 103},
}
AS_A_CALL = {
    "european": {},
    "plain-european": {},
    "asian": {"fixings": 1, "first_fixing": 0.2, "past_fixings": 0},
    "barrier": {"barrier": 1, "barrier_type": 2},
    "forward-start": {"moneyness": 0.97, "start": 0},
    "cliquet": {"fixings": 1, "first_fixing": 0.2, "last_fixing": 97, "moneyness": 1},
}
"""Terms under which a product is `CALL`."""


def columns(trade):
    return {name: np.array([float(value)]) for name, value in trade.items()}


def tensors(trade, device="cpu"):
    return {name: torch.from_numpy(x)[None].to(device) for name, x in columns(trade).items()}


def priced(problem, trade, device, paths=4096, runs=8):
    """The price and its standard error."""
    noise = sampling.generator(3, device=device)
    found = [labels.simulate_prices(problem, tensors(trade), paths, noise) for _ in range(runs)]
    return float(torch.cat(found).mean()), float(torch.cat(found).std()) / runs**0.5


@cache
def lognormal_price(product):
    """With its own error, by code that shares nothing with training."""
    trade = columns({"vol": VOL} | MARKET | TERMS[product])
    if product == "autocallable":
        flat = columns(CURVE | {"sigma": 1e-2, "rho": 0})
        return routes.autocallable(trade | flat, 0, 400_000, 3)
    if product in ("cliquet", "lookback"):
        return getattr(routes, product)(trade)[0], 0
    name, held = f"black-scholes-{product}", 1
    if product == "forward-start":
        trade |= {"strike": 100 * trade["moneyness"], "expiry": trade["expiry"] - trade["start"]}
        held = np.exp(-trade["dividend"] * trade["start"])
    price, error = (reference.find(name) or reference.find("black-scholes")).check(trade)
    return (held * price)[0], error[0]


@cache
def skewed_call(process):
    (price,), (error,) = reference.find(process).check(columns(SKEWED[process] | MARKET | CALL))
    return price, error


@pytest.mark.parametrize("product", ALL_PRODUCTS)
@pytest.mark.parametrize("process", ALL_PROCESSES)
def test_every_process_with_every_product(process, product, tmp_path, device):
    problem = Problem(recipe_for(tmp_path, process, product))
    unit = 1 if product == "autocallable" else MARKET["spot"]

    def assert_prices(trade, wanted, error):
        price, noise = priced(problem, trade, device)
        assert max(noise, error) < 3e-4 * unit
        assert price == pytest.approx(wanted, abs=4.5 * np.hypot(noise, error) + 5e-5 * unit)

    # With no vol of vol and no jumps, every process is Black-Scholes.
    assert_prices(LOGNORMAL[process] | MARKET | TERMS[product], *lognormal_price(product))
    # With them, a product that reduces to a call has that process's price for it.
    if product in AS_A_CALL and process != "own":
        trade = SKEWED[process] | MARKET | TERMS[product] | AS_A_CALL[product]
        assert_prices(trade, *skewed_call(process))

    # A batch of several blocks gives a sample that the space can be fitted to. The meta device
    # holds no values, so reading one fails, as mixing it with the CPU does.
    settings = recipes.Simulation(4, 16, 8, resolution=0.1)
    sets = sampling.draw_sets(problem, 8, sampling.generator(1), training=True)
    probe = sampling.add_contracts(problem, sets, 8, sampling.generator(1), True)
    space = problem.new_space(problem.coordinates(labels.as_rows(problem, probe))[0])
    for place in (device, torch.device("meta")):
        plan = Plan(settings, sampling.TRAINING, place, False, Cut(2, 2, 1))
        sample = labels.simulate_group(problem, plan, 0, space.to(place).needs)
        residuals = space.residuals(sample, sample[labels.LABELS])
        assert residuals.device.type == place.type
        assert place.type == "meta" or residuals.isfinite().all()


@pytest.mark.parametrize("process", ALL_PROCESSES)
def test_on_any_dates_the_spot_has_its_forward_and_a_call_its_price(process, tmp_path, device):
    """Two sets on different dates, of which one is today and two coincide."""
    dates = torch.tensor([[0, 0.031, 0.031, 0.2], [0.1, 0.15, 0.199, 0.2]]).double().T
    inputs = {name: x.expand(1, 2) for name, x in tensors(SKEWED[process] | MARKET, device).items()}
    normals = Normals(2**15, device, sampling.generator(5, device=device))
    process_itself = Problem(recipe_for(tmp_path, process, "european")).process
    fixings = list(Paths(process_itself, inputs, dates, 64, normals).fixings())
    spots = torch.cat([fixing.log_spot for fixing in fixings]).exp().cpu()
    assert spots.std(dim=-1).max() / 2**7.5 < 1e-3
    assert (spots.mean(dim=-1) - (0.03 * dates).exp()).abs().max() < 5e-4
    assert {len(fixing.state) for fixing in fixings} == {process_itself.states}
    if process != "own":
        calls = (100 * spots[-1] - 97).clamp(min=0).mean(dim=-1) * np.exp(-0.04 * 0.2)
        assert calls.numpy() == pytest.approx(skewed_call(process)[0], abs=0.03)


def test_a_payoff_sees_hestons_variance(tmp_path, device):
    path = recipe_file(tmp_path, "heston", "lookback")
    (tmp_path / "pair.py").write_text(
        "def payoff(spots, state, past_high):\n    return past_high * state[:, 0]"
    )
    trade = SKEWED["heston"] | MARKET | TERMS["lookback"]
    times = np.linspace(0.013, 0.2, 3)
    forward_variance = VOL**2 + (0.04 - VOL**2) * np.exp(-2 * times)
    wanted = 103 * (forward_variance * np.exp(-0.04 * times)).sum()
    assert priced(Problem(recipes.load(path)), trade, device)[0] == pytest.approx(wanted, rel=3e-3)


class TwoAssets(Process):
    """Lognormal, at vols of 20% and 30% with a correlation of 0.6, which comes from one factor."""

    assets = 2

    def summary(self, inputs, horizon):
        raise NotImplementedError

    def steps(self, simulator):
        common = simulator.normals.factor(len(simulator.periods))
        for period, normal in zip(simulator.periods.float(), common, strict=True):
            variance = torch.tensor([0.04, 0.09])[:, None, None] * period
            yield Step((0.6 * variance).sqrt() * normal - variance / 2, variance, 0.4)


def test_the_path_code_carries_several_assets():
    """Margrabe's option to exchange them, and each one's chance of never falling by a tenth."""
    inputs, dates = tensors({"expiry": 1, "rate": 0, "dividend": 0}), torch.ones(1, 1).double()
    normals = Normals(2**16, torch.device("cpu"), sampling.generator(2))
    (fixing,) = Paths(TwoAssets(), inputs, dates, 1, normals, extremes=["lows"]).fixings()
    first, second = fixing.log_spot.exp()
    margrabe = 2 * ndtr((0.04 + 0.09 - 2 * 0.6 * 0.06) ** 0.5 / 2) - 1
    assert float((first - second).clamp(min=0).mean()) == pytest.approx(margrabe, abs=2e-4)
    vols, level = np.array([0.2, 0.3]), np.log(0.9)
    survival = ndtr(-level / vols - vols / 2) - ndtr(level / vols - vols / 2) / 0.9
    assert (fixing.low > level).float().mean(dim=(1, 2)).numpy() == pytest.approx(
        survival, abs=3e-3
    )


@pytest.mark.parametrize("product", ["european", "asian", "barrier", "forward-start"])
def test_validation_by_simulation_agrees_with_a_pricer_where_there_is_one(product, tmp_path):
    process = "heston" if product in ("european", "forward-start") else "black-scholes"
    validation = recipes.Validation(30, {"price_p99_bp": 10})
    recipe = replace(recipe_for(tmp_path, process, product), validation=validation)
    truth = simulated.simulate(recipe, 30, 1)
    pricer = reference.find(process if product == "european" else f"{process}-{product}")
    points, (price, error, delta, delta_error) = truth.points, truth.values
    wanted, own = pricer.check(points)
    assert error.max() < 0.03
    assert (np.abs(price - wanted) < 6 * error + 2 * own + 0.003).all()
    up, down = (pricer.check({**points, "spot": points["spot"] + x})[0] for x in (0.1, -0.1))
    rows = np.isfinite(delta)
    assert rows.sum() >= 4
    assert (np.abs(delta - (up - down) / 0.2)[rows] < 6 * delta_error[rows] + 0.01).all()


@pytest.mark.parametrize(("process", "product"), [("bates", "asian"), ("own", "european")])
def test_a_pair_with_no_pricer_trains_and_is_validated_by_simulation(process, product, tmp_path):
    trained = train(recipe_for(tmp_path, process, product), tmp_path, "cpu", progress=False)
    assert trained.validation.passed
    assert trained.model.reference is None
    assert "plain simulation" in trained.report.read_text(encoding="utf-8")


def test_another_pairs_pricer_is_refused(tmp_path):
    path = recipe_file(tmp_path, "bates", "asian")
    path.write_text('reference = "heston-asian"\n' + path.read_text())
    with pytest.raises(InputError, match="does not price asian under bates; remove it"):
        train(recipes.load(path), tmp_path)

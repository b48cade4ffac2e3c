"""Each recipe's simulation against its independent reference, judged in standard errors."""

import numpy as np
import pytest
import torch

from minmc_training import recipes, sampling
from minmc_training.fit import labels
from minmc_training.fit.plan import Cut, Plan
from minmc_training.problem import Problem
from minmc_training.simulation.normals import Normals
from minmc_xl import reference

HESTON = {"kappa": 2.0, "theta": 0.06, "sigma": 0.9, "rho": -0.7, "v0": 0.04}  # Feller ratio 0.3
CONTRACT = {"spot": 100, "strike": 97, "expiry": 0.5, "rate": 0.04, "dividend": 0.01}
ASIAN = {"fixings": 6, "past_fixings": 3, "past_average": 104, "first_fixing": 0.03}
BARRIER = {"barrier": 88, "barrier_type": 2, "monitoring": 0, "knocked": 0}
CASES = {
    "black-scholes": {"vol": 0.3},
    "heston": HESTON,
    "heston:stiff": HESTON | {"kappa": 24, "sigma": 6, "rho": -0.9, "expiry": 2},
    "heston:right tail": HESTON | {"rho": 0.6, "strike": 125},
    "bates": HESTON | {"jump_intensity": 0.1, "jump_mean": -0.2, "jump_vol": 0.15},
    "bates:many jumps": HESTON | {"jump_intensity": 5, "jump_mean": 0.02, "jump_vol": 0.1},
    "rough-bergomi": HESTON | {"hurst": 0.12, "eta": 1.8},
    "black-scholes-asian": {"vol": 0.3} | ASIAN,
    "heston-asian": HESTON | ASIAN,
    "heston-forward-start": HESTON | {"moneyness": 1.03, "start": 0.3},
    "heston-barrier": HESTON | BARRIER,
    "heston-barrier:daily": HESTON | BARRIER | {"monitoring": 1, "expiry": 0.1, "barrier": 96},
    "heston-barrier:up": HESTON | BARRIER | {"barrier": 112, "barrier_type": 0},
}


def simulated(name, trade, device, *, paths=16_384, blocks=8, compiled=False, resolution=3):
    """A price and its standard error."""
    problem = Problem(recipes.load(name))
    inputs = {
        item.name: torch.tensor([[float(trade[item.name])]]).double() for item in problem.inputs
    }
    noise = sampling.generator(3, device=device)
    prices = [
        float(labels.simulate_prices(problem, inputs, paths, noise, resolution, compiled))
        for _ in range(blocks)
    ]
    return np.mean(prices), np.std(prices, ddof=1) / blocks**0.5


@pytest.mark.parametrize("case", CASES)
def test_labels_are_the_price(case, device):
    name, trade = case.partition(":")[0], CONTRACT | {"option_type": 0} | CASES[case]
    on_gpu = device.type == "cuda"
    price, noise = simulated(name, trade, device, paths=2**18 if on_gpu else 2**15)
    columns = {key: np.array([float(value)]) for key, value in trade.items()}
    (expected,), (error,) = reference.find(name).check(columns)

    assert max(noise, error) < 0.03
    assert price == pytest.approx(expected, abs=4 * noise + 2 * error + 0.003)


@pytest.mark.parametrize("steps", [1, 24, 70])
def test_normals_are_standard_and_independent(steps, device):
    normals = Normals(2**14, device, sampling.generator(1, device=device))
    draws = torch.cat([normals.factor(steps)[:, 0] for _ in range(6)])
    assert draws.mean(dim=1).abs().max() < 0.04
    assert (torch.cov(draws) - torch.eye(len(draws), device=device)).abs().max() < 0.055
    # The end of the path is what Sobol points are for: plain noise would leave 0.008.
    assert abs(draws[:steps].sum(dim=0).mean()) / steps**0.5 < 0.002


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("case", ["heston", "heston-asian", "heston-barrier", "rough-bergomi"])
def test_compiled_kernels_agree_with_eager_ones(case):
    trade = CONTRACT | {"option_type": 0} | CASES[case]
    eager, compiled = (
        simulated(case, trade, torch.device("cuda"), blocks=2, compiled=flag)[0]
        for flag in (False, True)
    )
    assert compiled == pytest.approx(eager, abs=2e-3)


@pytest.mark.parametrize("name", recipes.bundled())
def test_no_tensor_strays_from_the_device(name):
    """The meta device holds no values, so reading one fails, as mixing it with the CPU does."""
    problem, meta = Problem(recipes.load(name)), torch.device("meta")
    settings = recipes.Simulation(2, 16, problem.recipe.simulation.contracts, resolution=0.1)
    sets = sampling.draw_sets(problem, 8, sampling.generator(1), training=True)
    probe = sampling.add_contracts(problem, sets, settings.contracts, sampling.generator(1), True)
    space = problem.new_space(problem.coordinates(labels.as_rows(problem, probe))[0]).to(meta)
    plan = Plan(settings, sampling.TRAINING, meta, False, Cut(2, 2, 1))
    pilot = space if space.has_own_limits else None
    sample = labels.simulate_group(problem, plan, 0, space.needs, pilot)
    assert space.residuals(sample, sample[labels.LABELS]).device == meta

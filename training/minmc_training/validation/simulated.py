"""Reference values for a pair that has no pricer: a plain simulation, with finer steps."""

import math

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from tqdm import tqdm

from minmc_training import sampling
from minmc_training.fit import labels
from minmc_training.interfaces import Tensors
from minmc_training.problem import Problem
from minmc_training.recipes import Contract, Recipe
from minmc_training.simulation.normals import Normals
from minmc_training.validation.truth import Truth
from minmc_xl.reference import Estimate, base

FINER = 3
_CONTRACTS, _BLOCK_SETS = 5, 8
_PATHS, _FEWEST_RUNS, _MOST_RUNS = 8192, 8, 64
_SHARE_OF_LIMIT = 0.15
"""The standard error to aim for, against the limit on the 99th percentile of the price's error."""
_BUMP = 0.1
"""Of the spot, in standard deviations; for a user's payoff, in those up to its first fixing."""
_TAIL = 0.02
"""A European's strikes lie where the spot has at least this chance of ending on either side."""


def simulate(recipe: Recipe, count: int, seed: int) -> Truth:
    """`count` points, a few to each parameter set. The first of a set's also gets a delta.

    This runs on the CPU wherever the model was trained, and so it checks a GPU's labels too.
    """
    contract = replace(recipe.contract or Contract(), control=False)
    problem = Problem(replace(recipe, contract=contract) if recipe.is_own else recipe)
    random = sampling.generator(seed, sampling.TESTING)
    sets = sampling.draw_sets(problem, math.ceil(count / _CONTRACTS), random, training=False)
    drawn = sampling.add_contracts(problem, sets, _CONTRACTS, random, training=False)
    inputs = {name: value.expand(_CONTRACTS, -1).clone() for name, value in drawn.items()}
    limits = recipe.validation.limits
    limit = limits.get("price_p99_bp", limits.get("price_excess_p99_bp", 10.0))
    target = _SHARE_OF_LIMIT * limit * 1e-4 * (contract.notional or 1)

    noise = sampling.generator(seed, sampling.TESTING, 0)
    values = torch.full((4, *inputs["spot"].shape), torch.nan, dtype=torch.float64)
    paths = 0
    for block in tqdm(_blocks(problem, sets), desc="Reference", disable=None, leave=False):
        own = {name: value[:, block] for name, value in drawn.items()}
        if problem.product.european:
            inputs["strike"][:, block] = own["strike"] = _strikes(problem, own, noise)
        runs = _runs(problem, own, noise, target)
        found = _estimate(runs)
        values[:2, :, block], values[2:, 0, block] = found[:, :_CONTRACTS], found[:, -1]
        paths += int((~runs[:, 0].isnan()).sum()) * _PATHS

    spot = sampling.TEST_SPOT
    values[:2] *= 1 if contract.notional else spot
    values[2:] /= spot if contract.notional else 1
    points = {
        item.name: inputs[item.name].flatten()[:count].numpy()
        * (spot if item.unit == "money" else 1)
        for item in problem.inputs
    }
    stepped = problem.steps_needed(sets, 1).any()
    steps = f"{FINER} times as many time steps as training needs" if stepped else "exact time steps"
    method = (
        "This model has no reference pricer. The reference is a plain simulation of the same "
        f"code, with its own seed, {steps}, no control variate, and "
        f"{paths // sets['spot'].shape[1]:,} paths a point on average. Its "
        f"own error is the standard error among {_FEWEST_RUNS} to {_MOST_RUNS} independently "
        f"randomised Sobol runs. Delta, at one point in {_CONTRACTS}, is a central difference over "
        f"{_BUMP:g} standard deviations. This checks the fit and the time step; it cannot show a "
        "mistake in the payoff or the dynamics."
    )
    estimate = Estimate(*values.flatten(1)[:, :count].numpy())
    return Truth(points, estimate, seed, "simulated for this report", method, contract.notional)


def _blocks(problem: Problem, sets: Tensors) -> list[Tensor]:
    """Sets that can be simulated together, and that need about as many steps."""
    steps = problem.steps_needed(sets, FINER).numpy()
    size = max(min(_BLOCK_SETS, 2**23 // (_PATHS * problem.product.stored)), 1)
    blocks: list[Tensor] = []
    for rows in base.groups(*(sets[name][0].numpy() for name in ("spot", *problem.shared))):
        ordered = torch.from_numpy(rows[np.argsort(steps[rows], kind="stable")])
        blocks += ordered.split(size)
    return blocks


def _strikes(problem: Problem, inputs: Tensors, noise: torch.Generator) -> Tensor:
    """Uniform in the log, between two quantiles of a pilot simulation."""
    steps = int(problem.steps_needed(inputs, 1).max())
    (fixing,) = problem.paths(inputs, inputs, steps, Normals(_PATHS, noise.device, noise)).fixings()
    low, high = fixing.log_spot[0].quantile(torch.tensor([_TAIL, 1 - _TAIL]), dim=1).double()
    where = torch.rand(inputs["strike"].shape, generator=noise, dtype=torch.float64)
    return torch.lerp(low, high, where).exp()


def _runs(problem: Problem, inputs: Tensors, noise: torch.Generator, target: float) -> Tensor:
    """Independent prices and a delta (runs, contracts + 1, sets), for a spot of 1.

    The first runs show how many each set needs. It has NaN for the rest.
    """
    recipe = problem.recipe
    if recipe.is_own:
        deviation = problem.process.summary(inputs, inputs["first_fixing"]).deviation
    else:
        deviation = problem.coordinates(inputs)[0]["deviation"]
    bump = _BUMP * deviation.clamp(max=1)
    spots = torch.cat([torch.ones_like(bump).expand(_CONTRACTS, -1), 1 + bump, 1 - bump])
    rows = [*range(_CONTRACTS), 0, 0]
    bumped = {name: value[rows] if len(value) > 1 else value for name, value in inputs.items()}
    bumped["spot"] = spots
    # Training takes a step to every fixing, even where the dynamics ask for fewer.
    asked = problem.steps_needed(inputs, 1).max().clamp(min=1)
    dates = len(problem.product.dates(inputs))
    resolution = FINER * max(recipe.simulation.resolution, float(dates / asked))

    runs = torch.full((_MOST_RUNS, _CONTRACTS + 1, bump.shape[1]), torch.nan, dtype=torch.float64)
    needed = torch.full((bump.shape[1],), float(_FEWEST_RUNS))
    for index, run in enumerate(runs):
        if index == _FEWEST_RUNS:
            needed = runs[:index, :_CONTRACTS].var(dim=0).mean(dim=0) / target**2
        if not (wanting := needed > index).any():
            break
        some = {name: value[:, wanting] for name, value in bumped.items()}
        prices = labels.simulate_prices(problem, some, _PATHS, noise, resolution)
        delta = (prices[-2] - prices[-1]) / (2 * bump[:, wanting])
        run[:, wanting] = torch.cat([prices[:_CONTRACTS], delta]).nan_to_num(math.inf, math.inf)
    if (alive := problem.coordinates(bumped)[0].get("alive")) is not None:
        runs[:, -1, alive[-2] != alive[-1]] = torch.nan  # the bump crosses a barrier
    return runs


def _estimate(runs: Tensor) -> Tensor:
    """Means and their standard errors."""
    count, mean = (~runs.isnan()).sum(dim=0), runs.nanmean(dim=0)
    return torch.stack([mean, ((runs - mean).square().nansum(dim=0) / count / (count - 1)).sqrt()])

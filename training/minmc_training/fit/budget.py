"""Sizing a recipe's simulation and fit to a number of minutes on the machine at hand."""

import math
import time
from collections.abc import Iterator
from itertools import count

import torch
from msgspec.structs import replace

from minmc_training import sampling
from minmc_training.fit import labels
from minmc_training.fit.checkpoint import Checkpoint, joined
from minmc_training.fit.fitter import Fitter
from minmc_training.fit.plan import Plan
from minmc_training.interfaces import Space, Tensors
from minmc_training.problem import Problem
from minmc_training.recipes.schema import MOST_SETS, MOST_STEPS, Recipe

_TIMED_SHARE = 0.02
_LONGEST_TIMING = 10.0
_MOST_ROWS = 16_000_000
"""The sample is held in memory, so beyond this a longer run averages more paths into each row."""
_PILOT_SHARE = 0.06
_EXPORT_SECONDS = 20.0
_SIZES = ("sets", "paths", "steps")


def sized(
    problem: Problem,
    space: Space,
    minutes: float,
    began: float,
    store: Checkpoint,
    device: torch.device,
    compiled: bool,
    processes: int,
) -> Recipe:
    """The recipe with both stages scaled alike. A resumed run keeps the sizes that it began with.

    `minutes` count from the time `began`, and cover this measuring, compilation and the export.
    """
    recipe = problem.recipe
    key = Checkpoint.key("sizes", recipe, recipe.space, recipe.fit, minutes)
    for saved in store.load(key):
        return _resized(recipe, *(int(saved[name]) for name in _SIZES))

    deadline = began + 60 * minutes - _EXPORT_SECONDS
    timing = min(60 * minutes * _TIMED_SHARE, _LONGEST_TIMING)

    def affordable(trial: Recipe, compiled: bool) -> float:
        per_set, per_step = _costs(problem, trial, space, device, compiled, timing)
        seconds = trial.simulation.sets * per_set / processes + trial.fit.steps * per_step
        left = max(deadline - time.monotonic(), 6 * minutes)
        return left / seconds / (1 + _PILOT_SHARE * space.has_own_limits)

    # Paths come first, and without compiling, since kernels are compiled for one number of them.
    factor, simulation = affordable(recipe, False), recipe.simulation
    # A user's contracts each have features of their own.
    rows = simulation.sets * simulation.contracts * factor * (4 if recipe.is_own else 1)
    doublings = max(round(math.log2(factor) / 2), math.ceil(math.log2(rows / _MOST_ROWS)))
    paths = int(min(max(simulation.paths * 2.0**doublings, min(simulation.paths, 256)), 2**22))
    trial = _resized(recipe, simulation.sets * simulation.paths / paths, paths, recipe.fit.steps)
    if compiled or paths != simulation.paths:
        factor = affordable(trial, compiled)
    recipe = _resized(trial, trial.simulation.sets * factor, paths, trial.fit.steps * factor)
    sizes = (recipe.simulation.sets, paths, recipe.fit.steps)
    store.save(key, dict(zip(_SIZES, torch.tensor(sizes), strict=True)))
    return recipe


def _resized(recipe: Recipe, sets: float, paths: int, steps: float) -> Recipe:
    simulation = replace(recipe.simulation, sets=min(math.ceil(sets), MOST_SETS), paths=paths)
    fit = replace(recipe.fit, steps=min(math.ceil(steps), MOST_STEPS))
    return replace(recipe, simulation=simulation, fit=fit)


def _costs(
    problem: Problem,
    recipe: Recipe,
    space: Space,
    device: torch.device,
    compiled: bool,
    timing: float,
) -> tuple[float, float]:
    """Seconds for a set and for a step of the fit. Mutates `space`."""
    plan = Plan.for_device(problem, recipe.simulation, sampling.PROBE, device, compiled)
    groups: list[Tensors] = []

    def simulating() -> Iterator[int]:
        for index in count():
            groups.append(labels.simulate_group(problem, plan, index, space.needs))
            yield (index + 1) * plan.group_sets

    per_set = _pace(simulating(), device, timing)
    sample, settings = joined(groups), replace(recipe.fit, steps=MOST_STEPS)
    space.to(device).adapt(sample[labels.LABELS])
    fitter = Fitter(space, sample, settings, recipe.seed, compiled)
    fitter.state["done"] += 10_000  # past the first rounds, which are short
    return per_set, _pace(fitter.run(), device, timing / 2)


def _pace(work: Iterator[int], device: torch.device, seconds: float) -> float:
    """Seconds for a unit of `work`, which yields the units done. Its first piece only warms up."""

    def advance() -> tuple[int, float]:
        done = next(work)
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return done, time.monotonic()

    first, start = advance()
    done, now = advance()
    while now - start < seconds:
        done, now = advance()
    return (now - start) / (done - first)

"""A search's prices for a model that has no reference pricer: new simulations of its recipe."""

from collections import Counter

import numpy as np
import torch

from minmc_training import sampling
from minmc_training.fit import labels
from minmc_training.problem import Problem
from minmc_training.recipes import Recipe
from minmc_training.validation.simulated import FINER
from minmc_xl.arrays import Columns
from minmc_xl.engines.interface import Prices

_PATHS = 4096
_QUICK_RUNS, _FEWEST_BEST_RUNS, _RUNS_AN_EFFORT = 2, 16, 32


class Resimulation:
    """`Pricers`, from independently randomised Sobol runs and the standard error among them."""

    def __init__(self, recipe: Recipe, seed: int, effort: float) -> None:
        self._problem = Problem(recipe)
        self._noise = sampling.generator(seed, sampling.TESTING, 1)
        self._runs = max(round(_RUNS_AN_EFFORT * effort), _FEWEST_BEST_RUNS)
        self.quick_methods: Counter[str] = Counter()
        self.best_method = _method(self._runs)

    def quick(self, points: Columns) -> Prices:
        self.quick_methods[_method(_QUICK_RUNS)] += len(points["spot"])
        return self._prices(points, _QUICK_RUNS)

    def best(self, points: Columns) -> Prices:
        return self._prices(points, self._runs)

    def _prices(self, points: Columns, runs: int) -> Prices:
        problem, spots = self._problem, points["spot"]
        contract, resolution = problem.recipe.contract, FINER * problem.recipe.simulation.resolution
        unit = {
            item.name: torch.from_numpy(points[item.name] / (spots if item.unit == "money" else 1))
            for item in problem.inputs
        }
        found = np.empty((runs, len(spots)))
        for run, row in np.ndindex(found.shape):
            inputs = {name: values[row].reshape(1, 1) for name, values in unit.items()}
            price = labels.simulate_prices(problem, inputs, _PATHS, self._noise, resolution)
            found[run, row] = price.item()
        found *= 1 if contract and contract.notional else spots
        return Prices(found.mean(axis=0), found.std(axis=0, ddof=1) / np.sqrt(runs))


def _method(runs: int) -> str:
    return (
        f"{runs} simulations of {_PATHS:,} paths, with {FINER} times the time steps that the "
        "dynamics ask for in training"
    )

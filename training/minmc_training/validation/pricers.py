"""The reference's prices for a search, quickly or at its best, and a count of what really ran."""

from collections import Counter
from functools import partial
from typing import Protocol

import joblib
import numpy as np

from minmc_training.validation.truth import reference_named
from minmc_xl.arrays import Columns, Floats
from minmc_xl.engines.catalogue import engines_for
from minmc_xl.engines.formulas import Bound
from minmc_xl.engines.interface import Engine, Prices, Trades
from minmc_xl.reference import base

QUICK_EFFORT = 0.1


def formulas_for(name: str | None) -> list[Engine]:
    """The engines that are both quick and exact. Each has no answer where it does not apply."""
    return [item for item in engines_for(name) if not item.slow and not isinstance(item, Bound)]


def is_slow(name: str | None, points: Columns) -> bool:
    """Whether most of these points need a grid or a simulation."""
    some = Trades(base.take(points, slice(20)))
    with np.errstate(all="ignore"):
        answered = [np.isfinite(engine.value(some).price) for engine in formulas_for(name)]
    return bool(np.any(answered, axis=0).sum() < len(some) / 2)


class Pricers(Protocol):
    """What a search asks of a reference. A price is NaN where it has none."""

    quick_methods: Counter[str]
    """How many points `quick` has priced by each method."""
    best_method: str

    def quick(self, points: Columns) -> Prices:
        """For the many points of the search."""

    def best(self, points: Columns) -> Prices:
        """For its few finalists."""


class ReferencePricers:
    """Those of the reference `name`. Grids and simulations run in `jobs` processes."""

    def __init__(self, name: str, effort: float, jobs: int) -> None:
        self._name, self._effort, self._jobs = name, effort, jobs
        self._reference = reference = reference_named(name, "the recipe")
        self.quick_methods: Counter[str] = Counter()
        self.best_method = reference.description
        if reference.estimate:
            self.best_method += f", at an effort of {effort:g}"

    @np.errstate(all="ignore")
    def quick(self, points: Columns) -> Prices:
        """By a formula where there is one, and else at `QUICK_EFFORT`."""
        found = np.full((2, len(points["spot"])), np.nan)
        for engine in formulas_for(self._name):
            if (rest := np.isnan(found[0])).any():
                found[:, rest] = engine.value(Trades(base.take(points, rest)))
                self._count(engine.method, found[0, rest])
        if self._reference.estimate and (rest := np.isnan(found[0])).any():
            found[:, rest] = self._estimates(base.take(points, rest), QUICK_EFFORT)
            self._count(self._reference.description, found[0, rest])
        return Prices(*found)

    def best(self, points: Columns) -> Prices:
        """By the method that prices the test points."""
        if self._reference.estimate is None:
            return Prices(*self._reference.check(points))
        return Prices(*self._estimates(points, self._effort))

    def _count(self, method: str, prices: Floats) -> None:
        self.quick_methods += Counter({method: int(np.isfinite(prices).sum())})

    def _estimates(self, points: Columns, effort: float) -> Floats:
        work = joblib.delayed(partial(_estimate, self._name, effort))
        rows = (base.take(points, slice(row, row + 1)) for row in range(len(points["spot"])))
        return np.hstack([np.empty((2, 0)), *joblib.Parallel(self._jobs)(map(work, rows))])


def _estimate(name: str, effort: float, point: Columns) -> Floats:
    estimate = reference_named(name, "the recipe").estimate
    assert estimate is not None
    return np.array(estimate(point, effort=effort)[:2])

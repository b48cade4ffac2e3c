"""Test points with their reference values."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import joblib
import numpy as np
from tqdm import tqdm

from minmc_training.recipes import Recipe
from minmc_training.validation import strikes
from minmc_xl.arrays import Columns
from minmc_xl.errors import InputError
from minmc_xl.reference import Estimate, Reference, base, find

DEFAULT_EFFORT = 8.0
STRIKES_PER_SIMULATION = 6
_PILOT_EFFORT = 1.0

Priced = tuple[Columns, Estimate]


@dataclass(frozen=True)
class Truth:
    points: Columns
    values: Estimate
    """Deltas are NaN for a reference with a formula, whose Greeks are bumped on a subset later."""
    seed: int
    origin: str = "drawn for this report"
    method: str = ""
    """How the values were found."""
    notional: float | None = None
    """What errors are measured against, if not the spot."""
    stored: bool = False
    recipe: Recipe | None = None
    """Where the values were simulated: the recipe, with its code, by which a search gets more."""


def reference_named(name: str | None, model: str) -> Reference:
    if reference := find(name):
        return reference
    raise InputError(f"{model} names no reference pricer that this release has: {name!r}")


def measure(
    name: str,
    points: Columns,
    *,
    seed: int,
    effort: float = DEFAULT_EFFORT,
    jobs: int = 1,
    seconds: float | None = None,
    backend: Any = None,
) -> Truth:
    """The reference `name` at `points`, after redrawing a European's strikes.

    Slow references run in `jobs` processes, or on `backend` if they simulate. When `seconds` run
    out, the points done so far are kept, in their order, so the quick ones are not favoured.
    """
    reference = reference_named(name, "the recipe")
    if reference.estimate is None:
        return _by_formula(name, reference, points, seed)
    count = len(points["spot"])
    if reference.simulated:
        count = -(-count // STRIKES_PER_SIMULATION)
        work = partial(_smile, name, effort, seed, backend)
    else:
        work = partial(_single, name, effort)
    tasks = [(row, base.take(points, slice(row, row + 1))) for row in range(count)]
    results = _in_order(work, tasks, 1 if backend else jobs, seconds)
    done = list(tqdm(results, desc=f"{name} reference", total=count, disable=None, leave=False))
    if not done:
        raise InputError(f"no point of {name} was priced in {seconds:g} seconds")
    joined = {key: np.concatenate([part[key] for part, _ in done]) for key in points}
    return Truth(
        joined,
        Estimate(*np.hstack([values for _, values in done])),
        seed,
        method=reference.description,
    )


def _by_formula(name: str, reference: Reference, points: Columns, seed: int) -> Truth:
    random = np.random.default_rng(seed)
    if name == "black-scholes":
        points = strikes.lognormal(points, random)
    else:
        points = strikes.by_rejection(points, reference.exact, random)
    price, error = reference.check(points)
    return Truth(
        points,
        Estimate(price, error, price * np.nan, price * np.nan),
        seed,
        method=reference.description,
    )


def _estimator(name: str) -> Callable[..., Estimate]:
    estimate = reference_named(name, "the recipe").estimate
    assert estimate is not None
    return estimate


def _single(name: str, effort: float, task: tuple[int, Columns]) -> Priced:
    _, point = task
    return point, _estimator(name)(point, effort=effort)


def _smile(name: str, effort: float, seed: int, backend: Any, task: tuple[int, Columns]) -> Priced:
    from minmc_xl.reference.rough_bergomi import numpy_backend

    row, point = task
    random = np.random.default_rng([seed, row])
    backend = backend or numpy_backend(int(random.integers(2**63)))
    estimate = partial(_estimator(name), backend=backend)
    options = strikes.by_pilot(
        point,
        lambda grid: estimate(grid, effort=min(effort, _PILOT_EFFORT)).price,
        random,
        STRIKES_PER_SIMULATION,
    )
    return options, estimate(options, effort=effort)


def _in_order(
    work: Callable[[Any], Priced], tasks: list[Any], jobs: int, seconds: float | None
) -> Iterator[Priced]:
    deadline = time.monotonic() + (1e6 if seconds is None else seconds)
    # Unlike multiprocessing, joblib does not run the caller's script again in each worker.
    parallel = joblib.Parallel(jobs, return_as="generator", batch_size=1)
    return parallel(joblib.delayed(work)(task) for task in tasks if time.monotonic() < deadline)

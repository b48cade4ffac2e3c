"""What every reference offers, and the conventions that they share."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from minmc_xl.arrays import Columns, Flags, Floats, Rows
from minmc_xl.reference.carry import Carry, CurvesByRow, carry_of, take_curves

Pricer = Callable[[Columns], Floats]
Formula = Callable[[Columns, CurvesByRow], Floats]
"""Prices, with NaN where the formula does not hold."""

_DELTA_BUMP = 1e-5


@dataclass(frozen=True)
class Job:
    """Rows that one grid or one set of paths can price. They have the same curves."""

    columns: Columns
    curves: CurvesByRow = None

    def __getitem__(self, name: str) -> float:
        """An input of the first row."""
        return float(self.columns[name][0])

    def take(self, rows: Rows | Flags) -> "Job":
        return Job(take(self.columns, rows), take_curves(self.curves, rows))

    @cached_property
    def carry(self) -> Carry:
        return carry_of(self.columns, self.curves, 0)

    @cached_property
    def deviation(self) -> float:
        """Roughly the standard deviation of the first row's log return to expiry."""
        return math.sqrt(expected_variance(self.columns)[0])


@dataclass(frozen=True)
class Solution:
    """A job's prices and their errors, in money."""

    job: Job
    price: Floats
    error: Floats
    level: int = 0
    """How far the method was refined."""
    coarser: Floats | None = None
    """The prices at the level before, if they were worked out."""

    def mapped(self, change: Callable[[Floats], Floats]) -> "Solution":
        """With prices changed in a way that leaves their errors as they are."""
        coarser = None if self.coarser is None else change(self.coarser)
        return replace(self, price=change(self.price), coarser=coarser)


Solver = Callable[[Job, float, Solution | None], Solution]
"""Takes a job, an effort (1 aims at 0.1 bp of spot), and perhaps the solution of a job that is a
small bump away, whose discretisation it then keeps."""


class Estimate(NamedTuple):
    """A numerical method's prices and deltas, each with its own error."""

    price: Floats
    error: Floats
    delta: Floats
    delta_error: Floats


@dataclass(frozen=True)
class Reference:
    """An independent pricer of one contract under one model. Rows must hold valid inputs."""

    description: str
    exact: Pricer
    """The price where a formula or the contract's definition gives it; NaN elsewhere."""
    check: Callable[[Columns], tuple[Floats, Floats]]
    """The price and its own error, in money. May take a second a row; NaN where it cannot."""
    estimate: Callable[..., Estimate] | None = None
    """Where `exact` has gaps: takes columns, and `effort`, a multiple of the work of `check`."""
    simulated: bool = False
    """If so, `estimate` prices many strikes on the same paths, and takes a `backend`."""


def numerical(
    description: str, exact: Pricer, estimate: Callable[..., Estimate], *, simulated: bool = False
) -> Reference:
    """The reference for a contract that has no formula."""

    def check(columns: Columns) -> tuple[Floats, Floats]:
        found = estimate(columns, effort=1.0)
        return found.price, found.error

    return Reference(description, exact, check, estimate=estimate, simulated=simulated)


def first_answer(formulas: Sequence[Formula], columns: Columns, curves: CurvesByRow) -> Floats:
    """Each row's price from the first of the formulas that has one."""
    price = formulas[0](columns, curves)
    for formula in formulas[1:]:
        if (rest := np.isnan(price)).any():
            price[rest] = formula(take(columns, rest), take_curves(curves, rest))
    return price


def estimator(by_definition: Pricer, solve: Solver) -> Callable[..., Estimate]:
    """`Reference.estimate`, from a solver that reads several spots off one grid."""

    def estimate(columns: Columns, *, effort: float) -> Estimate:
        found = by_formula(by_definition, columns)
        for row in np.flatnonzero(np.isnan(found[0])):
            bumped = take(columns, np.full(3, row))
            bumped["spot"] = spots = bumped["spot"] * (1 + _DELTA_BUMP * np.array([0, -1, 1]))
            fine = solve(Job(bumped), effort, None)
            coarser = fine.price if fine.coarser is None else fine.coarser
            delta, rough = ((p[2] - p[1]) / (spots[2] - spots[1]) for p in (fine.price, coarser))
            found[:, row] = fine.price[0], fine.error[0], delta, abs(delta - rough)
        return Estimate(*found)

    return estimate


def by_formula(pricer: Pricer, columns: Columns) -> Floats:
    """The fields of `Estimate`, shape (4, rows), from a pricer that has no error of its own."""
    spot = columns["spot"]
    down, price, up = (pricer({**columns, "spot": spot * (1 + bump)}) for bump in (-1e-6, 0, 1e-6))
    above, below = (up - price) / (1e-6 * spot), (price - down) / (1e-6 * spot)
    delta = np.where(np.isnan(above), below, np.where(np.isnan(below), above, (above + below) / 2))
    return np.stack([price, 0 * price, delta, 0 * price])


def take(columns: Columns, rows: Rows | Flags | slice) -> dict[str, Floats]:
    """Some rows of every column."""
    return {name: values[rows] for name, values in columns.items()}


def groups(*keys: Floats) -> Iterator[Rows]:
    """The indices of the rows that agree in every key, one set at a time."""
    order = np.lexsort(keys)
    changes = np.diff(np.stack(keys)[:, order]).any(axis=0)
    if len(order):
        yield from np.split(order, np.flatnonzero(changes) + 1)


def forward(columns: Columns) -> Floats:
    """The forward to expiry."""
    return columns["spot"] * np.exp((columns["rate"] - columns["dividend"]) * columns["expiry"])


def discount(columns: Columns) -> Floats:
    """The discount factor to expiry."""
    return np.exp(-columns["rate"] * columns["expiry"])


def sign(columns: Columns) -> Floats:
    """+1 for a call, -1 for a put."""
    return 1.0 - 2.0 * columns["option_type"]


def expected_variance(columns: Columns) -> Floats:
    """The mean of the variance integrated to expiry, for a constant or a reverting variance."""
    expiry = columns["expiry"]
    if "vol" in columns:
        return columns["vol"] ** 2 * expiry
    decay = np.maximum(columns["kappa"] * expiry, 1e-300)
    share = -np.expm1(-decay) / decay
    return (share * columns["v0"] + (1 - share) * columns["theta"]) * expiry


def as_heston(columns: Columns) -> Columns:
    """With a Black-Scholes `vol` also written as a variance that stays still."""
    if "vol" not in columns:
        return columns
    variance = columns["vol"] ** 2
    still = dict.fromkeys(("kappa", "sigma", "rho"), np.zeros_like(variance))
    return {**columns, **still, "v0": variance, "theta": variance}


class Heston(NamedTuple):
    """Heston's parameters, in QuantLib's order, with the time to expiry as the unit of time."""

    v0: float
    kappa: float
    theta: float
    sigma: float
    rho: float


def rescaled(columns: Columns) -> Floats:
    """The fields of `Heston`, shape (5, rows), moved just inside the bounds that QuantLib excludes.

    The price is continuous there, and the move changes it by less than 1e-11 of the forward.
    """
    floors = {"v0": 1e-24, "kappa": 1e-12, "theta": 1e-24, "sigma": 1e-14}
    scaled = [np.maximum(columns[name] * columns["expiry"], low) for name, low in floors.items()]
    return np.stack([*scaled, np.clip(columns["rho"], -1 + 1e-12, 1 - 1e-12)])

"""What every reference offers, and the conventions that they share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Columns, Flags, Floats

Rows = NDArray[np.intp]
Pricer = Callable[[Columns], Floats]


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

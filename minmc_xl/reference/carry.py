"""Rates, yields and cash dividends, as the references see them. The spot is F(t) X(t)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Columns, Flags, Floats, Rows

CurvesByRow = NDArray[np.object_] | None
"""Each row's `Carry`, or None where its `rate` and `dividend` hold."""

SAME_TIME = 1e-9
"""Years. Times this close differ only by rounding."""


class Carry(Protocol):
    """The part of `minmc_xl.market.curves.Curves` that pricers use. It is hashable."""

    @property
    def knots(self) -> Floats: ...

    def discount(self, time: Floats | float) -> Floats: ...

    def growth(self, time: Floats | float) -> Floats: ...

    def escrow(self, time: Floats | float) -> Floats: ...


@dataclass(frozen=True)
class FlatCarry:
    rate: float
    dividend: float

    @property
    def knots(self) -> Floats:
        return np.empty(0)

    def discount(self, time: Floats | float) -> Floats:
        return np.exp(-self.rate * np.asarray(time))

    def growth(self, time: Floats | float) -> Floats:
        return np.exp((self.rate - self.dividend) * np.asarray(time))

    def escrow(self, time: Floats | float) -> Floats:
        return np.zeros(np.shape(time))


def carry_of(columns: Columns, curves: CurvesByRow, row: int) -> Carry:
    if curves is None or curves[row] is None:
        return FlatCarry(float(columns["rate"][row]), float(columns["dividend"][row]))
    carry: Carry = curves[row]
    return carry


def take_curves(curves: CurvesByRow, rows: Rows | Flags) -> CurvesByRow:
    return None if curves is None else curves[rows]


def by_curves(curves: CurvesByRow) -> Iterator[tuple[Carry, Rows]]:
    """Each set of curves, with its rows. Rows on flat rates are left out."""
    if curves is None:
        return
    rows = defaultdict(list)
    for row, carry in enumerate(curves):
        if carry is not None:
            rows[id(carry)].append(row)
    for shared in rows.values():
        yield curves[shared[0]], np.array(shared)


@np.errstate(all="ignore")
def flattened(columns: Columns, curves: CurvesByRow) -> dict[str, Floats]:
    """With the flat rate and dividend that give each row's discount and forward to expiry.

    The dividend is NaN where cash dividends take the whole spot.
    """
    rate, dividend = columns["rate"].copy(), columns["dividend"].copy()
    for carry, rows in by_curves(curves):
        expiry = columns["expiry"][rows]
        years = np.where(expiry > 0, expiry, 1.0)
        left = 1 - carry.escrow(expiry) / columns["spot"][rows]
        rate[rows] = -np.log(carry.discount(expiry)) / years
        growth = carry.growth(expiry) * np.where(left > 0, left, np.nan)
        dividend[rows] = rate[rows] - np.log(growth) / years
    return {**columns, "rate": rate, "dividend": dividend}


def forward_path(carry: Carry, spot: float, expiry: float) -> tuple[Floats, Floats]:
    """Times and forwards between which ln F is straight. An ex-date has both of its forwards."""
    ends = np.concatenate([[0.0], carry.knots[carry.knots < expiry], [expiry]])
    times, left = ends.repeat(2)[1:], (spot - carry.escrow(ends)).repeat(2)[:-1]
    return times, carry.growth(times) * left

"""The curves of many markets, read for all the rows of a book at once."""

from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Columns, Flags, Floats, Rows
from minmc_xl.market.curves import Curves
from minmc_xl.reference.carry import SAME_TIME

_INSTANT = 1e-5


class Carry(NamedTuple):
    """At some time t: -ln D(t), ln G(t), and the part of the spot that cash dividends take."""

    interest: Floats
    growth: Floats
    escrow: Floats

    def forward(self, spot: Floats) -> Floats:
        return np.exp(self.growth) * (spot - self.escrow)


class Stack:
    """Several markets' curves as one table of straight pieces."""

    def __init__(self, curves: tuple[Curves, ...]) -> None:
        self.curves = curves
        pieces = [_pieces(each) for each in curves]
        self._size = 1 << (max(each.shape[1] for each in pieces) - 1).bit_length()
        table = np.full((6, len(curves), self._size), np.inf)
        for at, each in enumerate(pieces):
            table[:, at, : each.shape[1]] = each
        self._starts, *self._pieces = table.reshape(6, -1)
        self.knots = _padded([each.knots for each in curves])
        """(most knots, markets), and likewise the next two; 0 where a market has fewer."""
        self.ex_dates = _padded([np.array(each.ex_dates) for each in curves])
        self.escrows = _padded(
            [each.cash / each.growth(np.array(each.ex_dates)) for each in curves]
        )

    def at(self, market: Rows, time: Floats) -> Carry:
        """A binary search on all rows at once, which is faster than numpy's row by row."""
        piece = np.broadcast_to(market * self._size, time.shape).copy()
        step, reached = self._size // 2, time + SAME_TIME
        while step:
            piece += (self._starts[step:].take(piece) < reached) * step
            step //= 2
        found = [column.take(piece) for column in self._pieces]
        for intercept, slope in (found[:2], found[2:4]):
            intercept += np.multiply(slope, time, out=slope)
        return Carry(found[0], found[2], found[4])


stack = lru_cache(maxsize=256)(Stack)


@lru_cache(maxsize=4096)
def _pieces(curves: Curves) -> Floats:
    """By piece: its start, the intercepts and slopes of interest and growth, and the escrow."""
    times = np.array([0.0, *curves.knots, curves.knots.max(initial=0) + 1])
    rows = [times[:-1]]
    interest = curves.rate.integral(times)
    for line in (interest, interest - curves.dividend.integral(times)):
        slope = np.diff(line) / np.diff(times)
        rows += [line[:-1] - slope * times[:-1], slope]
    return np.array([*rows, curves.escrow(times[:-1])])


def _padded(columns: list[Floats]) -> Floats:
    table = np.zeros((max(map(len, columns)), len(columns)))
    for at, column in enumerate(columns):
        table[: len(column), at] = column
    return table


@dataclass(frozen=True)
class RowCurves:
    """Each row's curves. The row's own `rate` and `dividend` are added to them, at every time."""

    stack: Stack
    market: Rows
    """Which of the stack's curves."""
    holds_forwards: Flags
    """By market: whether the row's own rate changes only the discounting."""
    quoted: Flags
    """By market: whether its forwards came from quotes."""
    age: Floats | None = None
    """Years since the curves' own date."""

    def take(self, rows: Rows | slice) -> "RowCurves":
        age = None if self.age is None else self.age[rows]
        return RowCurves(self.stack, self.market[rows], self.holds_forwards, self.quoted, age)

    def aged(self, years: Floats) -> "RowCurves":
        return replace(self, age=years if self.age is None else self.age + years)

    def at(self, columns: Columns, time: Floats) -> Carry:
        """`time` has one entry for each row, or several rows of such entries."""
        age = 0.0 if self.age is None else self.age
        interest, growth, escrow = self.stack.at(self.market, time + age)
        has_spread = columns["rate"].any() or columns["dividend"].any()
        spread = self._spread(columns) if has_spread else 0.0
        if has_spread and len(self.stack.ex_dates):
            escrow = np.zeros_like(interest)
            for ex_date, amount in zip(self.stack.ex_dates, self.stack.escrows, strict=True):
                wait = ex_date[self.market] - age
                due = (wait > SAME_TIME) & (wait < time + SAME_TIME)
                escrow += due * amount[self.market] * np.exp(-spread * wait)
            gone = 0.0
        else:
            gone = 1.0
        if self.age is not None:
            start = self.stack.at(self.market, self.age)
            interest, growth = interest - start.interest, growth - start.growth
            escrow = (escrow - gone * start.escrow) * np.exp(start.growth)
        if has_spread:
            interest, growth = interest + columns["rate"] * time, growth + spread * time
        return Carry(interest, growth, escrow)

    def basis_decay(self, columns: Columns) -> Floats:
        """How much faster quoted forwards grow today than on average to expiry; else zero.

        A spot that was taken minutes apart from the quotes shows as a steep first piece of curve.
        """
        times = np.array([np.minimum(columns["expiry"], _INSTANT), columns["expiry"]])
        today, average = self.at(columns, times).growth / np.maximum(times, 1e-300)
        return np.where(self.quoted[self.market], today - average, 0.0)

    def knots(self, expiry: Floats) -> Floats:
        """(times, rows): each side of every bend and drop up to expiry, with repeats."""
        times = self.stack.knots[:, self.market] - (0.0 if self.age is None else self.age)
        times = times[((times > 0) & (times < expiry + SAME_TIME)).any(axis=1)]
        return np.concatenate([times - 100 * SAME_TIME, times, expiry[None]]).clip(0, expiry)

    def each(self, columns: Columns) -> NDArray[np.object_]:
        """Each row's own `Curves`, as of today and with its rate and dividend added."""

        @cache
        def own(market: int, age: float, rate: float, spread: float) -> Curves:
            curves = self.stack.curves[market]
            curves = (curves.rolled(age) if age else curves).shifted(rate)
            return replace(curves, dividend=curves.dividend.shifted(rate - spread))

        age = np.zeros(len(self.market)) if self.age is None else self.age
        parts = (self.market, age, columns["rate"], self._spread(columns))
        return np.fromiter(map(own, *(part.tolist() for part in parts)), object, len(age))

    def _spread(self, columns: Columns) -> Floats:
        """What the row's own inputs add to the forward's rate of growth."""
        return columns["rate"] * ~self.holds_forwards[self.market] - columns["dividend"]

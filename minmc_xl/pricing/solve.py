"""The value of one input at which a contract has a given price.

A price need not be monotone in that input, and the model may refuse some of its values. So the
search steps outwards from a start until the price crosses the target, looks closer at the edges of
what is refused and at the nearest miss if it never does, and then narrows the crossing.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minmc_xl.arrays import Flags, Floats, Rows
from minmc_xl.engines import budget
from minmc_xl.errors import InputError
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.contracts import REBATE
from minmc_xl.pricing.evaluation import Reach
from minmc_xl.pricing.explanation import OUT_OF_TIME
from minmc_xl.pricing.loading import load
from minmc_xl.pricing.model import Model
from minmc_xl.pricing.pairing import paired
from minmc_xl.pricing.result import Result
from minmc_xl.pricing.supply import read_surfaces
from minmc_xl.surrogate.card import Card, Input
from minmc_xl.tables.arrays import require_aligned

TOLERANCE = 1e-5
"""The largest miss that counts as a solution, as a share of the spot. Only a jump leaves one.
A miss within twice the engine's own error counts too."""

BATCH_ROWS = 8192

_STEPS = (0.004 * 1.5 ** np.arange(21)).reshape(-1, 3)
"""Distances from the start, a row at a time. Near a lower bound they are logarithms."""
_CLOSER_LOOKS = {"fast": 8, "all": 2}
_NEAR = {"fast": 1e-11, "all": 1e-6}
"""The distance within which a root is found."""
_TYPICAL = {"variance": 0.04, "volatility": 0.2, "rate": 0.0, "years": 1.0, "money": 100.0}
_UNBOUNDED = 1e100

Miss = Callable[[Floats, Rows], Floats]


def solve(model: Model | str, input_name: str, target_price: ArrayLike, **inputs: Any) -> Floats:
    """The `input_name` that gives `target_price`. Raises `InputError` where there is none.

    If several do, it is the one nearest to that input's value in `inputs`, or to a typical value.
    """
    model = model if isinstance(model, Model) else load(model)
    require_aligned({"target_price": target_price, **inputs})
    book, target = paired(model.book({input_name: None, **inputs}), "target_price", target_price)
    result = find(model, book, target, input_name)
    if result.refused.any():
        raise InputError(result.explain(int(result.refused.argmax())))
    return result.values["solution"].reshape(book.shape)


def find(model: Model, book: Book, target: Floats, name: str) -> Result:
    """Each row's "solution". The book's own column for `name` is a start, where it is not NaN.

    Slow engines join the search only for the rows that the fast ones leave open.
    """
    item = _solvable(model, "spot" if name == "forward" else name)
    axis = _Axis(item, _start(model.card, item, book))
    contract = model.card.reference_contract
    copies = [other for other in book.assumed if contract.get(other) == item.name]

    def trial(distance: Floats, rows: Rows) -> Book:
        moved = book.take(rows)
        for column in (item.name, *copies):
            (moved.columns | moved.terms)[column][:] = axis.value(distance, rows)
        if moved.surfaces:
            read_surfaces(moved)
        return moved

    def miss(engines: Reach, distance: Floats, rows: Rows) -> Floats:
        return (
            model.evaluate(trial(distance, rows), "price", engines).values["price"] - target[rows]
        )

    def search(engines: Reach, rows: Rows) -> None:
        for start in range(0, len(rows), BATCH_ROWS):
            batch = rows[start : start + BATCH_ROWS]
            scan = _Scan(partial(miss, engines), batch, _CLOSER_LOOKS[engines])
            reach[:, batch] = scan.reach
            distance[batch] = _narrow(partial(miss, engines), batch, scan.brackets, _NEAR[engines])

    def outcome(engines: Reach) -> tuple[Result, Flags]:
        found = trial(distance, rows)
        priced = model.evaluate(found, "error", engines)
        is_option = model.card.output != "expectation"
        size = found.columns["spot"] if is_option else np.abs(reach).max(axis=0)
        allowed = np.fmax(TOLERANCE * size, 2 * priced.values["error"])
        return priced, np.abs(priced.values["price"] - target) <= allowed

    rows = np.arange(len(target))
    distance, reach = np.full(len(rows), np.nan), np.full((2, len(rows)), np.nan)
    has_slow = any(engine and engine.slow for engine in model.engines)
    starts_fast = ~np.isnan(miss("fast", np.zeros(len(rows)), rows)) if has_slow else rows >= 0
    search("fast", rows[starts_fast])
    priced, hit = outcome("fast")
    if has_slow and not hit.all():
        search("all", rows[~hit])
        priced, hit = outcome("all")
    late = budget.out_of_time()

    def explain(row: int) -> str:
        if hit[row]:
            return priced.explain(row)
        low, high = reach[:, row] + target[row]
        if late:
            return OUT_OF_TIME
        if math.isnan(low):
            return model.evaluate(trial(np.zeros(1), rows[[row]])).explain(0)
        if not low <= target[row] <= high:
            return (
                f"no {name} gives a price of {target[row]:.8g}; where {model.card.name} answers, "
                f"the price runs from {low:.8g} to {high:.8g}"
            )
        if target[row] in (low, high):
            return f"a whole range of {name} gives a price of {target[row]:.8g}"
        return (
            f"no {name} gives a price of {target[row]:.8g}: the price jumps past it, or passes it "
            f"where {model.card.name} does not answer"
        )

    solution = np.where(hit, axis.value(distance, rows), np.nan)
    return Result({"solution": solution}, priced.source * hit, explain, priced.engines)


def _solvable(model: Model, name: str) -> Input:
    card = model.card
    items = {item.name: item for item in card.inputs if item.unit not in ("choice", "count")}
    items |= {REBATE.name: REBATE} if REBATE in model.contract.optional_terms else {}
    if name not in items:
        raise InputError(f"cannot solve for {name[:60]!r}; {card.name} has {', '.join(items)}")
    return items[name]


def typical_value(card: Card, item: Input, usual: float = math.nan) -> float:
    """A valid value of a numeric input, in its trained range: `usual`, if that will do."""
    low, high = item.low, item.high
    for limit in card.domain:
        if limit.name == item.name:
            low, high = max(low, limit.low), min(high, limit.high)
    for value in (usual, _TYPICAL.get(item.unit, 1.0)):
        if low < value < high:
            return value
    if high >= _UNBOUNDED:
        return max(low, 0) + 1
    if low <= -_UNBOUNDED:
        return min(high, 0) - 1
    return math.sqrt(low * high) if low > 1e-9 else (low + high) / 2


def _start(card: Card, item: Input, book: Book) -> Floats:
    """The value given; failing that one that suits the row's other inputs, or a typical one."""
    columns = book.columns
    suited = [columns[other.name] + 1 for other in card.inputs if other.at_most == item.name]
    if item.at_most:
        suited.append(columns[item.at_most] / 2)
    if item.unit == "money":
        suited += [columns[other.name] for other in card.inputs[::-1] if other.unit == "money"]
    start = np.full(book.matrix.shape[1], typical_value(card, item))
    for better in (*suited, (columns | book.terms)[item.name]):
        start = np.where((item.low < better) & (better < item.high), better, start)
    return start


class _Axis:
    """Spreads an input's valid range over the whole real line, with each row's start at zero."""

    def __init__(self, item: Input, start: Floats) -> None:
        self._low, self._high = item.low, item.high
        self._start = start

    @np.errstate(all="ignore")
    def value(self, distance: Floats, rows: Rows) -> Floats:
        low, high, start = self._low, self._high, self._start[rows]
        if low <= -_UNBOUNDED:
            return start + np.maximum(np.abs(start), 1) * np.sinh(distance)
        odds = (start - low) / (high - start) * np.exp(distance)
        return low + (high - low) * (odds / (1 + odds))


class _Scan:
    """For each row, two distances between which the miss changes sign, and the misses seen."""

    def __init__(self, miss: Miss, rows: Rows, closer_looks: int) -> None:
        self.brackets = np.full((2, len(rows)), np.nan)
        self.reach = np.full((2, len(rows)), np.nan)
        self._miss, self._rows = miss, rows
        # The points tried for the rows that are still open, sorted by row and then by distance.
        self._row = np.empty(0, dtype=np.intp)
        self._at, self._by = np.empty((2, 0))

        open_rows = np.arange(len(rows))
        for stage, steps in enumerate(_STEPS):
            both = np.concatenate([-steps, steps, [] if stage else [0.0]])
            open_rows = self._try(np.repeat(open_rows, len(both)), np.tile(both, len(open_rows)))
            if not open_rows.size:
                return
        for look in range(closer_looks):
            left = self._worth_a_look(in_gaps=look < 2)
            if not left.size:
                return
            between = np.linspace(self._at[left], self._at[left + 1], 5)[1:-1]
            self._try(np.tile(self._row[left], len(between)), between.ravel())

    def _try(self, row: Rows, at: Floats) -> Rows:
        """Add points, close the rows that now have a bracket, and return the others."""
        by = self._miss(at, self._rows[row])
        np.fmin.at(self.reach[0], row, by)
        np.fmax.at(self.reach[1], row, by)
        row, at, by = np.append(self._row, row), np.append(self._at, at), np.append(self._by, by)
        order = np.lexsort((at, row))
        row, at, by = row[order], at[order], by[order]

        sign, together = np.sign(by), row[:-1] == row[1:]
        crossing = np.flatnonzero(together & (sign[:-1] * sign[1:] < 0))
        # A lone zero is a solution. A run of them is a price that the input does not move.
        touching = 1 + np.flatnonzero(
            together[:-1] & together[1:] & (sign[1:-1] == 0) & (abs(sign[:-2] * sign[2:]) == 1)
        )
        left, right = np.append(crossing, touching), np.append(crossing + 1, touching)
        nearest = np.argsort(np.abs(at[left] + at[right]), kind="stable")
        closed, first = np.unique(row[left[nearest]], return_index=True)
        self.brackets[:, closed] = at[left[nearest[first]]], at[right[nearest[first]]]

        still_open = ~np.isin(row, closed)
        self._row, self._at, self._by = row[still_open], at[still_open], by[still_open]
        return np.unique(self._row)

    def _worth_a_look(self, *, in_gaps: bool) -> Rows:
        """The left ends of the intervals at an edge of what is priced, or at the nearest miss.

        `in_gaps` adds those refused at both ends, between which a narrow domain may lie.
        """
        row, size = self._row, np.abs(self._by)
        least = np.full(len(self._rows), np.nan)
        np.fmin.at(least, row, size)
        nearest: Flags = size == least[row]
        refused = np.isnan(size)
        changes = (refused[:-1] != refused[1:]) | (nearest[:-1] != nearest[1:])
        return np.flatnonzero((changes | refused[1:] & in_gaps) & (row[:-1] == row[1:]))


def _narrow(miss: Miss, rows: Rows, brackets: Floats, near: float) -> Floats:
    """The root in each bracket, by Chandrupatla's method; NaN where there is no bracket."""
    from scipy.optimize.elementwise import find_root

    left, right = brackets
    root = np.where(left == right, left, np.nan)
    wide = left < right
    if wide.any():
        root[wide] = find_root(
            lambda at, which: miss(at, which.astype(np.intp)),
            (left[wide], right[wide]),
            args=(rows[wide],),
            tolerances={"xatol": near, "xrtol": 0},
            maxiter=80,
        ).x
    return root

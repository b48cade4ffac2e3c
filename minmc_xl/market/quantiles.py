"""Distributions of spot over forward, given by their quantiles, and the options on them.

A distribution is Q(Z) for a standard normal Z, whose value is called the score. It is tabulated on
an even grid of scores and is a cubic in each cell. Beyond the grid its tails are lognormal.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import erfcx, ndtr

from minmc_xl.arrays import Flags, Floats, Rows

CELLS, EDGE = 128, 8.0
STEP = 2 * EDGE / CELLS
SCORES = np.linspace(-EDGE, EDGE, CELLS + 1)
MIDDLE = CELLS // 2
SIDES = np.where(SCORES > 0, 1.0, -1.0)
MAX_SLOPE = 12.0
"""A cubic follows exp(slope * score) across a cell, and rises, up to about twice this."""

_HALF = np.array(
    [*np.arange(0.125, 1, 0.125), *np.arange(1, 2.6, 0.25), 2.875, 3.25, 3.75, 4.5, 5.5, EDGE]
)
KNOTS = np.concatenate([[-EDGE] * 2, -_HALF[::-1], [0.0], _HALF, [EDGE] * 2])
"""Of the quadratic B-splines in the slope of log Q. The market file's format fixes them."""
SIZE = len(KNOTS) - 3

_ROOT_2PI = math.sqrt(2 * math.pi)
NORMAL = np.exp(-0.5 * SCORES**2) / _ROOT_2PI
_POINTS, _WEIGHTS = 0.5 + np.array([-1, 0, 1]) * math.sqrt(0.15), np.array([5, 8, 5]) / 18


def _b_splines(scores: Floats) -> Floats:
    """Their values (scores, SIZE), by the Cox-de Boor recursion."""
    at = np.minimum(scores, EDGE - 1e-13)[:, None]
    values = ((KNOTS[:-1] <= at) & (at < KNOTS[1:])).astype(np.float64)
    for degree in (1, 2):
        widths = KNOTS[degree:] - KNOTS[:-degree]
        rising = (at - KNOTS[:-degree]) / np.where(widths > 0, widths, 1)
        values = (rising * values)[:, :-1] + ((1 - rising) * values)[:, 1:]
    return values


BASIS = _b_splines(SCORES)
_BY_CELL = STEP / 6 * (BASIS[:-1] + 4 * _b_splines(SCORES[:-1] + STEP / 2) + BASIS[1:])
_SUMS = np.vstack([np.zeros(SIZE), _BY_CELL.cumsum(axis=0)])
INTEGRALS = _SUMS - _SUMS[MIDDLE]
"""Each B-spline's integral from the score 0."""

_CELL_WEIGHTS = (
    STEP * _WEIGHTS * np.exp(-0.5 * (SCORES[:-1, None] + STEP * _POINTS) ** 2) / _ROOT_2PI
)
_MOMENTS = (_CELL_WEIGHTS @ _POINTS[:, None] ** np.arange(4)).T
"""(4, CELLS): the expectation of each power of the position in a cell, over that cell."""
_BELOW = ndtr(-EDGE) + np.append(0.0, _MOMENTS[0].cumsum())
TAIL = np.minimum(_BELOW, _BELOW[::-1])
"""The probability beyond each score, away from the middle."""
_TRAPEZIA = np.where(SIDES[:, None] < 0, np.tri(CELLS + 1), np.tri(CELLS + 1).T)
_TRAPEZIA[1:-1, 1:-1] -= np.eye(CELLS - 1) / 2


def mills(x: Floats | float) -> Floats:
    """Mills's ratio: the normal tail beyond x over the density there."""
    return math.sqrt(math.pi / 2) * erfcx(x * math.sqrt(0.5))


class Quantiles:
    """Tables for rows of spline coefficients (distributions, SIZE). Each has mean 1."""

    def __init__(self, slopes: Floats) -> None:
        logs = slopes @ INTEGRALS.T
        values = np.exp(logs)
        rises = STEP * values * (slopes @ BASIS.T)
        gain = np.diff(values)
        cubic = rises[:, :-1] + rises[:, 1:] - 2 * gain
        powers = np.stack([values[:, :-1], rises[:, :-1], gain - rises[:, :-1] - cubic, cubic])
        self.slopes, self.ends = slopes, slopes[:, [0, -1]]
        outer = values[:, [0, -1]] * NORMAL[0] * mills(EDGE + self.ends * [1, -1])
        parts = np.column_stack(
            [outer[:, 0], np.einsum("pdc,pc->dc", powers, _MOMENTS), outer[:, 1]]
        )
        mean = parts.sum(axis=1, keepdims=True)
        self.values, self.powers = values / mean, powers / mean
        self.below = parts[:, :-1].cumsum(axis=1) / mean
        self.above = parts[:, :0:-1].cumsum(axis=1)[:, ::-1] / mean
        self.tails = np.where(SCORES > 0, self.above, self.below)
        """At each score, the expectation of Q over the tail that leads away from the middle."""

    def at_the_money(self) -> Floats:
        """Each distribution's total vol at the forward."""
        return self.options(np.ones(len(self.ends)), np.arange(len(self.ends))).total_vol

    @cached_property
    def _cells(self) -> Floats:
        """(5, distributions x CELLS): a cell's cubic, and the expectation over the tail past it."""
        past = np.concatenate([self.below[:, :MIDDLE], self.above[:, MIDDLE + 1 :]], axis=1)
        return np.concatenate([self.powers, past[None]]).reshape(5, -1)

    def options(self, strike: Floats, which: Rows, share: Floats | None = None) -> "Options":
        """Options on the distributions `which`, with a `share` of the quantiles of the next."""

        def blend(table: Floats, at: Rows, stride: int = CELLS) -> Floats:
            first = table.take(at, axis=-1)
            if share is None:
                return first
            return first + share * (table.take(at + stride, axis=-1) - first)

        cells, at = self._cells, which * CELLS
        for halving in range(CELLS.bit_length() - 2, -1, -1):
            at += (blend(cells[0], at + (1 << halving)) <= strike) << halving
        cell = at & (CELLS - 1)
        start, c1, c2, c3, past = blend(cells, at)
        c0 = start - strike
        x = -c0 / (c1 + c2 + c3)
        inside = (x >= 0) & (x <= 1)
        for _ in range(3):
            rise = c1 + x * (2 * c2 + 3 * c3 * x)
            x = (x - (c0 + x * (c1 + x * (c2 + x * c3))) / rise).clip(0, 1)
        # The option that is out of the money against the median: Gauss-Legendre to the cell's end.
        is_call = cell >= MIDDLE
        sign, width, first = 2.0 * is_call - 1, is_call - x, SCORES[cell]
        part = np.zeros(len(strike))
        for point, weight in zip(_POINTS.tolist(), _WEIGHTS.tolist(), strict=True):
            y = x + point * width
            normal = np.exp(-0.5 * (first + STEP * y) ** 2)
            part += weight * (c0 + y * (c1 + y * (c2 + y * c3))) * normal
        value = sign * (past - strike * TAIL[cell + is_call]) + (STEP / _ROOT_2PI) * width * part
        log_value = np.log(value + np.minimum(sign * (strike - 1), 0))
        score, rise = first + STEP * x, rise / STEP
        if not inside.all():
            far = ~inside
            later = 0.0 if share is None else share[far]
            score[far], rise[far], log_value[far] = self._far(
                strike[far], which[far], later, sign[far]
            )
        return Options(strike, score, rise, log_value)

    @cached_property
    def _tail_sums(self) -> tuple[Floats, Floats, Floats]:
        """By the trapezium rule, so to about 1%: the expectations of Q, and of Q times each of
        `INTEGRALS`, over each score's tail; and of the latter over all scores.
        """
        mass = (STEP * self.values * NORMAL).T
        mass[[0, -1]] = mass[[0, -1]] / 2 + self.tails.T[[0, -1]]
        weighted = mass[:, :, None] * INTEGRALS[:, None]
        for half in (weighted[: MIDDLE + 1], weighted[:MIDDLE:-1]):
            total = half[0].copy()
            for row in half[1:]:
                total += row
                row *= -0.5
                row += total
        return _TRAPEZIA @ mass, weighted, mass.T @ INTEGRALS

    def tail_derivatives(self, which: Rows, node: Rows) -> Floats:
        """How `tails` moves outwards, over the normal density, by each coefficient's logarithm."""
        masses, sums, means = self._tail_sums
        moved = sums[node, which] - masses[node, which, None] * means[which]
        return moved * self.slopes[which] * (SIDES / NORMAL)[node, None]

    def vol_derivatives(self, options: "Options", which: Rows) -> Floats:
        """How the options' total vols move, by each coefficient's logarithm."""
        score = options.score
        place = ((score + EDGE) / STEP).clip(0, CELLS)
        cell = np.minimum(place.astype(np.intp), CELLS - 1)
        low, high = self.tail_derivatives(which, cell), self.tail_derivatives(which, cell + 1)
        values = (low + (place - cell)[:, None] * (high - low)) / options.strike[:, None]
        if (far := np.abs(score) > EDGE).any():
            edge, means = (score[far] > 0) * CELLS, self._tail_sums[2][which[far]]
            logs = INTEGRALS[edge] + BASIS[edge] * (score[far] - SCORES[edge])[:, None]
            values[far] = (logs - means) * self.slopes[which[far]] / score[far, None]
        return values * np.exp(0.5 * (options.d2**2 - score**2))[:, None]

    def _far(
        self, strike: Floats, which: Rows, share: Floats | float, sign: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """In a tail, each of the two quantile functions is an exponential."""
        pair = np.stack([which, np.minimum(which + 1, len(self.ends) - 1)])
        end = (sign > 0).astype(np.intp)
        slopes = self.ends[pair, end]
        shares = np.stack(np.broadcast_arrays(1 - share, share, strike)[:2])
        logs = np.log(shares * self.values[pair, end * CELLS] / strike)
        beyond = np.zeros(len(strike))
        for _ in range(12):  # Newton's method on a convex function
            excess = np.logaddexp(*(logs + slopes * beyond))
            parts = np.exp(logs + slopes * beyond - excess)
            beyond -= excess / (parts * slopes).sum(axis=0)
        depth = EDGE + sign * beyond
        over_normal = (parts * sign * (mills(depth - sign * slopes) - mills(depth))).sum(axis=0)
        log_value = np.log(strike * over_normal / _ROOT_2PI) - 0.5 * depth**2
        excess = np.minimum(sign * (strike - 1), 0)
        log_value = np.where(excess < 0, np.log(np.exp(log_value) + excess), log_value)
        return sign * depth, strike * (parts * slopes).sum(axis=0), log_value


@dataclass(frozen=True)
class Options:
    """Out-of-the-money options on a unit forward."""

    strike: Floats
    score: Floats
    """Where Q is the strike."""
    rise: Floats
    """dQ / dZ there."""
    log_value: Floats

    @cached_property
    def total_vol(self) -> Floats:
        """Black's formula inverted by Halley's method, in logarithms so that no wing underflows."""
        log_strike = np.log(self.strike)
        distance, target = np.abs(log_strike), self.log_value - 0.5 * log_strike
        vol = _first_guess(distance, np.minimum(target + distance / 2, 0))
        rows: slice | Rows = slice(None)
        for _ in range(30):
            size, away = vol[rows], distance[rows] / vol[rows]
            over_vega = mills(away - size / 2) - mills(away + size / 2)
            miss = np.log(over_vega / _ROOT_2PI) - 0.5 * away**2 - size**2 / 8 - target[rows]
            bend = over_vega * (away**2 / size - size / 4) - 1
            step = (miss * over_vega / np.maximum(1 - 0.5 * miss * bend, 0.5)).clip(-size, size / 2)
            unsettled = np.abs(step) > 3e-5 * size
            vol[rows] = size - step
            if not unsettled.any():
                break
            rows = np.flatnonzero(unsettled) if isinstance(rows, slice) else rows[unsettled]
        return vol

    @property
    def d2(self) -> Floats:
        return -np.log(self.strike) / self.total_vol - self.total_vol / 2

    @property
    def skew(self) -> Floats:
        """The total vol's derivative by the strike: Black's digital less ours, over the vega."""
        d2, side = self.d2, np.where(self.score < 0, -1.0, 1.0)
        ours = mills(side * self.score) * np.exp(0.5 * (d2 - self.score) * (d2 + self.score))
        return side * (mills(-side * d2) - ours) / self.strike

    @property
    def density(self) -> Floats:
        return np.exp(-0.5 * self.score**2) / (_ROOT_2PI * self.rise)


def _first_guess(distance: Floats, log_value: Floats) -> Floats:
    """The total vol of a call struck `distance` above a unit forward, in logarithms, roughly."""
    value = np.exp(log_value)
    near = _ROOT_2PI * value * (1 + 0.6 * value**2)
    depth = np.sqrt(2 * np.log1p(distance / (8 * value + 1e-300)) + 0.64)
    depth = np.where(log_value < -600, np.sqrt(-2 * log_value), depth)
    return near + distance / depth


def are_ordered(slopes: Floats, margin: float = 0.0) -> Flags:
    """Whether each distribution but the first lies above the one before it in convex order.

    That is so if, at every score, its tail's expectation lies further from the tail's probability.
    Between scores the gap has a minimum only where the quantiles cross, and there it must clear its
    tangents over half a cell. Beyond the grid, it is enough that the outer slopes do not fall.
    """
    table = Quantiles(slopes)
    gaps, rises = SIDES * np.diff(table.tails, axis=0), np.diff(table.values, axis=0)
    crossings = np.pad(np.diff(rises > 0), ((0, 0), (1, 1)))
    tangents = (crossings[:, :-1] | crossings[:, 1:]) * STEP / 2 * np.abs(rises) * NORMAL
    needed = tangents + margin * np.minimum(np.abs(table.tails - TAIL), table.tails)[:-1]
    return (gaps >= needed).all(axis=1) & (np.diff(table.ends, axis=0) >= 0).all(axis=1)

"""Fitting all the smiles of a surface at once, by Gauss-Newton on the logarithms of the slopes.

A miss is cheap inside the spread and dear outside it. Penalties prefer smooth densities whose shape
changes slowly with the expiry. Convex order is a penalty during the search, and is then made exact.
"""

from itertools import pairwise
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve, solveh_banded

from minmc_xl.arrays import Floats, Rows
from minmc_xl.errors import InputError
from minmc_xl.market import quantiles
from minmc_xl.market.quantiles import CELLS, KNOTS, NORMAL, SIDES, SIZE, TAIL, Options, Quantiles
from minmc_xl.market.surface import MAX_TOTAL_VOL, Smiles

if TYPE_CHECKING:
    from minmc_xl.quotes import Quotes

MAX_EXPIRIES = 500
MAX_QUOTES = 200_000

_MID_TOLERANCE = 3e-4
"""In vol. It stands for half the spread of a quote that has none."""
_TIGHTEST = 2e-5
_EDGE, _KNEE, _MID_KNEE = 0.8, 0.25, 10.0
"""In half spreads: where the steep cost starts, and how much further on it turns linear."""
_SPIKE = 6.0
_ROUGHNESS, _LEVELLING, _TIME_SMOOTHING = 0.4, 0.5, 1.0
_LEAST_GROWTH = 0.02
"""The forward variance is kept above about this share of the variance so far."""
_STEPS = 30


class _Stage(NamedTuple):
    """The weights of a miss beyond `_EDGE`, and of a calendar arbitrage. They rise by stages."""

    outside: float
    calendar: float
    tolerance: float
    """A stage ends when a full step gains less than this share of the cost."""


_STAGES = (_Stage(1, 3e3, 0.03), _Stage(6, 1e5, 0.03), _Stage(100, 4e6, 0.003))

_CENTRES = (KNOTS[1:-2] + KNOTS[2:-1]) / 2
"""The score at which each coefficient acts."""


def _penalties() -> tuple[Floats, Floats]:
    """Quadratic forms in log slopes: their curvature, with their trend in the tails, which levels
    off where no quote holds it; and their shape, whatever their level.
    """
    widths, middles = np.diff(_CENTRES), (_CENTRES[1:] + _CENTRES[:-1]) / 2
    first = np.diff(np.eye(SIZE), axis=0) / widths[:, None]
    second = np.diff(first, axis=0) / np.sqrt(np.diff(middles))[:, None]
    trend = first * (np.sqrt(widths) * (middles / 3) ** 4)[:, None]
    near = np.exp(-(_CENTRES**2))
    shape = (np.eye(SIZE) - near / near.sum()) * np.sqrt(np.gradient(_CENTRES))[:, None]
    return _ROUGHNESS * second.T @ second + _LEVELLING * trend.T @ trend, shape.T @ shape


_SMOOTH, _SHAPE = _penalties()


class _Point(NamedTuple):
    logs: Floats
    """(expiries, SIZE): the logarithms of the slopes."""
    table: Quantiles
    options: Options
    misses: Floats
    """In half spreads."""
    widths: Floats
    """At each score, how far the tail's mean lies from 1, in logarithms."""
    shortfalls: Floats
    """By how much the widths and the outer slopes fail to grow from one expiry to the next."""


class _Problem:
    """The quotes in order of expiry and strike, as total vols by strike over forward."""

    def __init__(self, quotes: "Quotes", forward: Floats) -> None:
        weight = np.ones(len(quotes)) if quotes.weight is None else quotes.weight
        if not ((weight >= 0) & np.isfinite(weight)).all() or not weight.any():
            raise InputError("weights must be finite, not negative, and not all zero")
        rows = np.lexsort((quotes.iv, quotes.strike, quotes.expiry))
        rows = rows[weight[rows] > 0]
        bid, ask, root = quotes.bid_iv[rows], quotes.ask_iv[rows], np.sqrt(quotes.expiry[rows])
        self.has_spread = has_spread = (ask > bid) & (bid >= 0) & np.isfinite(ask)
        half = np.maximum((ask - bid) / 2, _TIGHTEST)
        usual = 2 * np.median(half[has_spread]) if has_spread.any() else _MID_TOLERANCE
        self.half = root * np.where(has_spread, half, usual)
        self.target = root * np.where(has_spread, (ask + bid) / 2, quotes.iv[rows])
        self.strike = (quotes.strike / forward)[rows]
        self.weight = self.trust = weight[rows] / weight[rows].mean()

        self.expiries, self.which = np.unique(quotes.expiry[rows], return_inverse=True)
        self.starts = np.searchsorted(self.which, np.arange(len(self.expiries)))
        self.smiles = [slice(*ends) for ends in pairwise([*self.starts.tolist(), len(rows)])]
        self.may_be_stale = has_spread & (np.bincount(self.which)[self.which] > 6)
        gaps = np.diff(np.log(self.expiries))[:, None]
        self.margins = np.minimum(_LEAST_GROWTH * gaps / 2, 0.01) + 1e-4
        self.ties = _TIME_SMOOTHING / (gaps + 0.02)
        neighbours = np.append(self.ties, 0) + np.append(0, self.ties)
        self.penalties = _SMOOTH + neighbours[:, None, None] * _SHAPE

    def start(self) -> Floats:
        """The slope at a score is near the total vol of the strike that has that score."""
        logs = np.empty((len(self.expiries), SIZE))
        for at, smile in enumerate(self.smiles):
            vols = self.target[smile]
            scores = np.log(self.strike[smile]) / vols + vols / 2
            order = np.argsort(scores)
            logs[at] = np.interp(_CENTRES, scores[order], np.log(vols[order]))
        return solve(np.eye(SIZE) + _SMOOTH, logs.T).T

    def allow_for_noise(self, misses: Floats) -> None:
        """Trust a smile less if its misses jump from strike to strike by more than its spreads,
        and a quote with a spread less if it stands alone, far from its neighbours.
        """
        jumps = np.abs(np.diff(misses, 2)).tolist()
        own = [jumps[smile.start : max(smile.stop - 2, 0)] for smile in self.smiles]
        noise = np.array([max(median(each) / 2, 1) if len(each) > 4 else 1 for each in own])
        before, after = np.roll(misses, 1), np.roll(misses, -1)
        spikes = misses - misses.clip(np.minimum(before, after), np.maximum(before, after))
        spikes[self.starts] = spikes[self.starts - 1] = 0
        alone = self.may_be_stale * spikes / (_SPIKE * noise[self.which])
        self.trust = self.weight / noise[self.which] ** 1.5 / (1 + alone**4)

    def point(self, logs: Floats) -> _Point:
        table = Quantiles(np.exp(logs))
        options = table.options(self.strike, self.which)
        misses = (options.total_vol - self.target) / self.half
        widths = SIDES * np.log(table.tails / TAIL)
        sizes = np.column_stack([np.log(widths[:, ::2]), logs[:, [0, -1]]])
        shortfalls = np.maximum(self.margins - np.diff(sizes, axis=0), 0)
        return _Point(logs, table, options, misses, widths, shortfalls)

    def cost(self, point: _Point, stage: _Stage) -> float:
        logs, changes = point.logs, np.diff(point.logs, axis=0)
        penalty = (logs @ _SMOOTH * logs).sum() + (self.ties * (changes @ _SHAPE) * changes).sum()
        penalty += stage.calendar * (point.shortfalls**2).sum()
        return float(self._loss(point.misses, stage)[0].sum() + penalty / 2)

    def _loss(self, misses: Floats, stage: _Stage) -> Floats:
        """Each miss's cost, its derivative, and its weight in least squares.

        Both parts are pseudo-Huber, so that a stale quote cannot bend its neighbours far.
        """
        excess = np.maximum(np.abs(misses) - _EDGE * self.has_spread, 0)
        outside = np.where(self.has_spread, stage.outside, 1.0) * (excess > 0)
        knee = np.where(self.has_spread, _KNEE, _MID_KNEE)
        inner, outer = np.sqrt(1 + misses**2), np.sqrt(1 + (excess / knee) ** 2)
        cost = inner - 1 + outside * knee**2 * (outer - 1)
        pull = misses / inner + outside * np.sign(misses) * excess / outer
        return self.trust * np.array([cost, pull, 1 / inner + outside / outer])

    def _size_derivatives(self, point: _Point, which: Rows, size: Rows) -> Floats:
        """Of the logarithm of every other width, and then of the two outer slopes."""
        node = np.minimum(2 * size, CELLS)
        scale = NORMAL[node] / (point.table.tails[which, node] * point.widths[which, node])
        rows = point.table.tail_derivatives(which, node) * scale[:, None]
        is_slope = 2 * size > CELLS
        rows[is_slope] = np.eye(SIZE)[[0, -1]][size[is_slope] - CELLS // 2 - 1]
        return rows

    def step(self, point: _Point, stage: _Stage) -> Floats:
        """Only neighbouring expiries are coupled, so the normal equations are banded."""
        logs, count = point.logs, len(point.logs)
        rows = point.table.vol_derivatives(point.options, self.which)
        _, pull, weight = self._loss(point.misses, stage)
        gradient = np.add.reduceat(rows * (pull / self.half)[:, None], self.starts) + logs @ _SMOOTH
        rows *= (np.sqrt(weight) / self.half)[:, None]
        blocks = np.zeros((count, SIZE, 3 * SIZE))
        diagonal, right = blocks[:, :, :SIZE], blocks[:-1, :, SIZE : 2 * SIZE]
        for at, smile in enumerate(self.smiles):
            diagonal[at] = rows[smile].T @ rows[smile]
        diagonal += self.penalties
        right -= self.ties[:, None] * _SHAPE
        pulls = self.ties * (np.diff(logs, axis=0) @ _SHAPE)
        gradient[:-1] -= pulls
        gradient[1:] += pulls

        pair, size = np.nonzero(point.shortfalls)
        both = np.hstack(
            [
                self._size_derivatives(point, pair, size),
                -self._size_derivatives(point, pair + 1, size),
            ]
        )
        for at in np.unique(pair).tolist():
            own = both[pair == at]
            products = stage.calendar * own.T @ own
            blocks[at, :, : 2 * SIZE] += products[:SIZE]
            diagonal[at + 1] += products[SIZE:, SIZE:]
            pulls = stage.calendar * point.shortfalls[at, size[pair == at]] @ own
            gradient[at : at + 2] += pulls.reshape(2, SIZE)

        # Each row from its diagonal on, which is how LAPACK keeps a band.
        flat = sliding_window_view(blocks.reshape(count, -1), 2 * SIZE, axis=1)
        bands = flat[:, :: 3 * SIZE + 1].reshape(-1, 2 * SIZE)[:, : count * SIZE].copy()
        bands[:, 0] += 0.1 + 1e-11 * bands[:, 0].reshape(count, SIZE).sum(axis=1).repeat(SIZE)
        step = solveh_banded(bands.T, -gradient.ravel(), overwrite_ab=True, lower=True)
        step = step.reshape(count, SIZE)
        return step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)

    def descend(self, point: _Point, stage: _Stage) -> _Point:
        cost, highest = self.cost(point, stage), np.log(quantiles.MAX_SLOPE / 1.2)
        for _ in range(_STEPS):
            step = self.step(point, stage)
            for length in 0.3 ** np.arange(5):
                trial = self.point(np.minimum(point.logs + length * step, highest))
                if (gain := cost - self.cost(trial, stage)) > 0:
                    break
            else:
                break
            point, cost = trial, cost - gain
            if gain < stage.tolerance * length * cost + 1e-4:
                break
        return point


@np.errstate(all="ignore")
def fit_smiles(quotes: "Quotes", forward: Floats) -> Smiles:
    """`forward` is the market's own at each quote's expiry."""
    _require_within_limits(quotes, forward)
    problem = _Problem(quotes, forward)
    point = problem.point(problem.start())
    for stage in _STAGES:
        problem.allow_for_noise(point.misses)
        point = problem.descend(point, stage)
    slopes = _ordered(point.table.slopes.copy())
    return Smiles(tuple(problem.expiries.tolist()), tuple(map(tuple, slopes.tolist())))


def _require_within_limits(quotes: "Quotes", forward: Floats) -> None:
    for count, limit, what, remedy in (
        (len(quotes), MAX_QUOTES, "quotes", "set max_quotes"),
        (len(np.unique(quotes.expiry)), MAX_EXPIRIES, "expiries", "round them to the listed ones"),
    ):
        if count > limit:
            raise InputError(f"there are {count:,} {what}, and a surface takes {limit:,}; {remedy}")
    total = quotes.iv * np.sqrt(quotes.expiry)
    deviations = np.abs(np.log(quotes.strike / forward)) / total
    if (bad := ~((total > 1e-5) & (total < MAX_TOTAL_VOL) & (deviations < 1e3))).any():
        at = int(bad.argmax())
        raise InputError(
            f"row {quotes.row[at]} has a vol of {quotes.iv[at]:.3g} for {quotes.expiry[at]:.3g} "
            f"years at {quotes.strike[at] / forward[at]:.3g} times the forward, which no surface "
            "here reaches; check its units, or leave it out"
        )


def _ordered(slopes: Floats) -> Floats:
    """Move each expiry's slopes towards the greater of its own and the last expiry's, until it is
    in convex order. With all its slopes greater it is, since the quantiles then cross just once.
    """
    slopes[:, [0, -1]] = np.maximum.accumulate(slopes[:, [0, -1]], axis=0)
    in_order = quantiles.are_ordered(slopes, 1e-7)
    for late in range(1, len(slopes)):
        if in_order[late - 1]:
            continue
        own, pair = slopes[late].copy(), slopes[late - 1 : late + 1]
        above = np.maximum(own, 1.0001 * pair[0])
        for share in (0, *np.geomspace(1 / 256, 1, 9)):
            pair[1] = own + share * (above - own)
            if quantiles.are_ordered(pair, 1e-7)[0]:
                break
        else:
            raise InputError("the quotes contradict one another too much for a surface; check them")
        in_order[late : late + 1] &= not share
    return slopes

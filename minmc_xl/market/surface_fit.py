"""Fitting all the smiles of a surface at once, by Gauss-Newton on the logarithms of the slopes.

A miss is cheap inside the spread and dear outside it. Penalties prefer smooth densities whose shape
changes slowly with the expiry. Convex order is a penalty during the search, and is then made exact.
"""

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.linalg import solve, solveh_banded

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.market import quantiles
from minmc_xl.market.quantiles import KNOTS, NORMAL, SIDES, SIZE, TAIL, Options, Quantiles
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
_STEPS, _TOLERANCE = 30, 3e-3


class _Stage(NamedTuple):
    """The weights of a miss beyond `_EDGE`, and of a calendar arbitrage. They rise by stages."""

    outside: float
    calendar: float


_STAGES = (_Stage(1, 3e3), _Stage(6, 1e5), _Stage(100, 4e6))

_CENTRES = (KNOTS[1:-2] + KNOTS[2:-1]) / 2
"""The score at which each coefficient acts."""
_EVERY_OTHER = slice(0, None, 2)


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
    cost: float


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
        gaps = np.diff(np.log(self.expiries))[:, None]
        self.margins = np.minimum(_LEAST_GROWTH * gaps / 2, 0.01) + 1e-4
        self.ties = _TIME_SMOOTHING / (gaps + 0.02)

    def start(self) -> Floats:
        """The slope at a score is near the total vol of the strike that has that score."""
        logs = np.empty((len(self.expiries), SIZE))
        for at, smile in enumerate(self.smiles):
            vols = self.target[smile]
            scores = np.log(self.strike[smile]) / vols + vols / 2
            order = np.argsort(scores)
            logs[at] = np.interp(_CENTRES, scores[order], np.log(vols[order]))
        return solve(np.eye(SIZE) + _SMOOTH, logs.T).T

    def allow_for_noise(self, logs: Floats) -> None:
        """Trust a smile less if its misses jump from strike to strike by more than its spreads,
        and a quote with a spread less if it stands alone, far from its neighbours.
        """
        misses = self.point(logs, _STAGES[0]).misses
        noise, spikes = np.ones(len(misses)), np.zeros(len(misses))
        for smile in self.smiles:
            if len(own := misses[smile]) > 6:
                noise[smile] = max(np.median(np.abs(np.diff(own, 2))) / 2, 1)
                spikes[smile][1:-1] = own[1:-1] - np.median([own[:-2], own[1:-1], own[2:]], axis=0)
        alone = self.has_spread * spikes / (_SPIKE * noise)
        self.trust = self.weight / noise**1.5 / (1 + alone**4)

    def point(self, logs: Floats, stage: _Stage) -> _Point:
        table = Quantiles(np.exp(logs))
        options = table.options(self.strike, self.which)
        misses = (options.total_vol - self.target) / self.half
        widths = SIDES * np.log(table.tails / TAIL)
        sizes = np.column_stack([np.log(widths[:, _EVERY_OTHER]), logs[:, [0, -1]]])
        shortfalls = np.maximum(self.margins - np.diff(sizes, axis=0), 0)
        changes = np.diff(logs, axis=0)
        penalty = (logs @ _SMOOTH * logs).sum() + (self.ties * (changes @ _SHAPE) * changes).sum()
        penalty += stage.calendar * (shortfalls**2).sum()
        cost = float(self._loss(misses, stage)[0].sum() + penalty / 2)
        return _Point(logs, table, options, misses, widths, shortfalls, cost)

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

    def step(self, point: _Point, stage: _Stage) -> Floats:
        """Only neighbouring expiries are coupled, so the normal equations are banded."""
        logs, table, count = point.logs, point.table, len(point.logs)
        by_tail, by_vol = table.derivatives(point.options, self.which)
        _, pull, weight = self._loss(point.misses, stage)
        gradient = np.add.reduceat(by_vol * (pull / self.half)[:, None], self.starts)
        gradient += logs @ _SMOOTH
        rows = by_vol * (np.sqrt(weight) / self.half)[:, None]
        blocks = np.zeros((count, 3 * SIZE, SIZE))
        diagonal, below = blocks[:, :SIZE], blocks[:-1, SIZE : 2 * SIZE]
        for at, smile in enumerate(self.smiles):
            diagonal[at] = rows[smile].T @ rows[smile]
        damping = 0.1 + 1e-11 * np.trace(diagonal, axis1=1, axis2=2)
        diagonal += _SMOOTH + damping[:, None, None] * np.eye(SIZE)

        scale = (NORMAL / (table.tails * point.widths))[:, _EVERY_OTHER, None]
        ends = np.broadcast_to(np.eye(SIZE)[[0, -1]], (count, 2, SIZE))
        sizes = np.concatenate([by_tail[:, _EVERY_OTHER] * scale, ends], axis=1)
        active = stage.calendar**0.5 * (point.shortfalls > 0)[:, :, None]
        early, late = sizes[:-1] * active, sizes[1:] * active
        short = stage.calendar**0.5 * point.shortfalls[:, None]
        ties, pulls = self.ties[:, None] * _SHAPE, self.ties * (np.diff(logs, axis=0) @ _SHAPE)
        gradient[:-1] += (short @ early)[:, 0] - pulls
        gradient[1:] -= (short @ late)[:, 0] - pulls
        diagonal[:-1] += early.mT @ early + ties
        diagonal[1:] += late.mT @ late + ties
        below -= late.mT @ early + ties

        column = np.arange(SIZE)
        bands = blocks[:, np.arange(2 * SIZE)[:, None] + column, column]
        bands = bands.transpose(1, 0, 2).reshape(2 * SIZE, -1)[: count * SIZE]
        step = -solveh_banded(bands, gradient.ravel(), lower=True).reshape(count, SIZE)
        return step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)

    def descend(self, logs: Floats, stage: _Stage) -> Floats:
        point, highest = self.point(logs, stage), np.log(quantiles.MAX_SLOPE / 1.2)
        for _ in range(_STEPS):
            step = self.step(point, stage)
            for length in 0.4 ** np.arange(8):
                trial = self.point(np.minimum(point.logs + length * step, highest), stage)
                if trial.cost < point.cost:
                    break
            else:
                break
            gain, point = point.cost - trial.cost, trial
            if gain < _TOLERANCE * length * point.cost + 1e-4:
                break
        return point.logs


@np.errstate(all="ignore")
def fit_smiles(quotes: "Quotes", forward: Floats) -> Smiles:
    """`forward` is the market's own at each quote's expiry."""
    _require_within_limits(quotes, forward)
    problem = _Problem(quotes, forward)
    logs = problem.start()
    for stage in _STAGES:
        problem.allow_for_noise(logs)
        logs = problem.descend(logs, stage)
    slopes = _ordered(np.exp(logs))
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
    in convex order. Slopes that are all greater are so (Shaked and Shanthikumar, Theorem 4.B.4).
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

"""Fitting all the smiles of a surface at once, by Gauss-Newton on the logarithms of the slopes.

The objective is cheap inside a spread and steep outside it, and prefers smooth densities that
change slowly with the expiry. Convex order is a penalty during the search, and is then made exact.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.market import quantiles
from minmc_xl.market.quantiles import (
    CELLS,
    EDGE,
    INTEGRALS,
    KNOTS,
    MIDDLE,
    NORMAL,
    SCORES,
    SIZE,
    STEP,
    TAIL,
    Quantiles,
)
from minmc_xl.market.surface import Smiles

if TYPE_CHECKING:
    from minmc_xl.quotes import Quotes

MAX_EXPIRIES = 1_000
MAX_QUOTES = 200_000

P = dict(
    mid=3e-4,
    inner=0.3,
    edge=0.7,
    outer=30.0,
    huber=0.5,
    rough=1.0,
    flat=0.3,
    time=0.3,
    cal=1e3,
    tol=3e-3,
    its=40,
    fv=0.02,
    minhalf=2e-5,
)

_CENTRES = (KNOTS[1:-2] + KNOTS[2:-1]) / 2
_SIDES = np.where(SCORES > 0, 1.0, -1.0)
_CHECKED = slice(0, None, 2)


def _roughness() -> Floats:
    widths = np.diff(_CENTRES)
    first = np.diff(np.eye(SIZE), axis=0) / widths[:, None]
    spans = (widths[1:] + widths[:-1]) / 2
    second = np.diff(first, axis=0) / np.sqrt(spans)[:, None]
    middles = (_CENTRES[1:] + _CENTRES[:-1]) / 2
    levelling = first * (np.sqrt(widths) * (middles / 3) ** 2)[:, None]
    return P["rough"] * second.T @ second + P["flat"] * levelling.T @ levelling


class _Point(NamedTuple):
    logs: Floats
    table: Quantiles
    options: quantiles.Options
    misses: Floats
    spreads: Floats
    shortfalls: Floats
    costs: Floats


class _Problem:
    def __init__(self, quotes: "Quotes", forward: Floats) -> None:
        strike, root = quotes.strike / forward, np.sqrt(quotes.expiry)
        quoted = (quotes.ask_iv > quotes.bid_iv) & (quotes.bid_iv >= 0)
        middle = np.where(quoted, (quotes.ask_iv + quotes.bid_iv) / 2, quotes.iv)
        half = np.where(
            quoted, np.maximum((quotes.ask_iv - quotes.bid_iv) / 2, P["minhalf"]), P["mid"]
        )
        order = np.lexsort((strike, quotes.expiry))
        self.expiries, self.which = np.unique(quotes.expiry[order], return_inverse=True)
        self.strike, self.target, self.half = (
            strike[order],
            (middle * root)[order],
            (half * root)[order],
        )
        self.edge = np.where(quoted, P["edge"], 0.0)[order]
        self.outer = np.where(quoted, P["outer"], 1.0)[order]
        self.knee = np.where(quoted, P["huber"], 3.0)[order]
        self.starts = np.searchsorted(self.which, np.arange(len(self.expiries) + 1))
        self.roughness = _roughness()
        gaps = np.diff(np.log(self.expiries))
        self.margin = np.minimum(P["fv"] * gaps / 2, 0.01)[:, None] + 1e-4
        self.ties = P["time"] / (gaps + 0.02)
        weights = np.diag(np.gradient(_CENTRES))
        centring = np.eye(SIZE) - np.exp(-(_CENTRES**2)) / np.exp(-(_CENTRES**2)).sum()
        self.shape = centring.T @ weights @ centring

    def start(self) -> Floats:
        logs = np.empty((len(self.expiries), SIZE))
        for at, (first, end) in enumerate(zip(self.starts[:-1], self.starts[1:], strict=True)):
            vols = self.target[first:end]
            scores = np.log(self.strike[first:end]) / vols + vols / 2
            order = np.argsort(scores)
            logs[at] = np.interp(_CENTRES, scores[order], np.log(vols[order]))
        return np.linalg.solve(np.eye(SIZE) + self.roughness, logs.T).T

    def point(self, logs: Floats, stiffness: float, firmness: float) -> _Point:
        table = Quantiles(np.exp(logs))
        options = table.options(self.strike, self.which)
        misses = (options.total_vol - self.target) / self.half
        spreads = _SIDES * np.log(table.tails / TAIL)
        sizes = np.column_stack([np.log(spreads[:, _CHECKED]), logs[:, [0, -1]]])
        shortfalls = np.maximum(self.margin - np.diff(sizes, axis=0), 0)
        costs = np.add.reduceat(self.loss(misses, firmness)[0], self.starts[:-1])
        costs += 0.5 * ((logs @ self.roughness) * logs).sum(axis=1)
        changes = np.diff(logs, axis=0)
        costs[1:] += 0.5 * self.ties * ((changes @ self.shape) * changes).sum(axis=1)
        costs[1:] += 0.5 * stiffness**2 * (shortfalls**2).sum(axis=1)
        return _Point(logs, table, options, misses, spreads, shortfalls, costs)

    def loss(self, misses: Floats, firmness: float) -> tuple[Floats, Floats, Floats]:
        size = np.abs(misses)
        excess = np.maximum(size - self.edge, 0)
        outer = np.minimum(self.outer, firmness)
        soft = np.sqrt(1 + size**2)
        robust = np.sqrt(1 + (excess / self.knee) ** 2)
        cost = P["inner"] * (soft - 1) + outer * self.knee**2 * (robust - 1)
        slope = P["inner"] * misses / soft + outer * np.sign(misses) * excess / robust
        return cost, slope, P["inner"] / soft + outer * (excess > 0) / robust

    def step(self, point: _Point, stiffness: float, firmness: float, damping: float) -> Floats:
        logs, table, options = point.logs, point.table, point.options
        count = len(logs)
        slopes = np.exp(logs)
        # The derivative of each tail's expectation by each coefficient, by the trapezium rule.
        mass = STEP * table.values * NORMAL
        moved = mass[:, :, None] * (INTEGRALS - (mass @ INTEGRALS)[:, None]) * slopes[:, None]
        sums = np.empty_like(moved)
        np.cumsum(moved[:, : MIDDLE + 1], axis=1, out=sums[:, : MIDDLE + 1])
        np.cumsum(moved[:, :MIDDLE:-1], axis=1, out=sums[:, :MIDDLE:-1])
        sums -= moved / 2
        sums *= (_SIDES / NORMAL)[:, None]

        place = ((options.score + EDGE) / STEP).clip(0, CELLS - 1e-9)
        cell = place.astype(np.intp)
        share = (place - cell)[:, None]
        rows = (1 - share) * sums[self.which, cell] + share * sums[self.which, cell + 1]
        d2 = options.d2
        rows *= (np.exp(0.5 * (d2**2 - options.score**2)) / (self.strike * self.half))[:, None]
        _, pull, weight = self.loss(point.misses, firmness)
        gradient = np.add.reduceat(rows * pull[:, None], self.starts[:-1]) + logs @ self.roughness
        rows *= np.sqrt(weight)[:, None]
        blocks = np.zeros((count, 3 * SIZE, SIZE))
        diagonal, lower = blocks[:, :SIZE], blocks[:-1, SIZE : 2 * SIZE]
        for at, (first, end) in enumerate(zip(self.starts[:-1], self.starts[1:], strict=True)):
            diagonal[at] = rows[first:end].T @ rows[first:end]
        diagonal += self.roughness + damping * np.eye(SIZE)

        ties = self.ties[:, None, None] * self.shape
        pulls = self.ties[:, None] * (np.diff(logs, axis=0) @ self.shape)
        scale = (NORMAL / (table.tails * point.spreads))[:, _CHECKED, None]
        ends = np.broadcast_to(np.eye(SIZE)[[0, -1]], (count, 2, SIZE))
        sizes = stiffness * np.concatenate([sums[:, _CHECKED] * scale, ends], axis=1)
        active = (point.shortfalls > 0)[:, :, None]
        early, late = sizes[:-1] * active, sizes[1:] * active
        short = stiffness * point.shortfalls[:, None]
        gradient[:-1] += (short @ early)[:, 0] - pulls
        gradient[1:] -= (short @ late)[:, 0] - pulls
        diagonal[:-1] += early.mT @ early + ties
        diagonal[1:] += late.mT @ late + ties
        lower -= late.mT @ early + ties

        column = np.arange(SIZE)
        bands = blocks[:, np.arange(2 * SIZE)[:, None] + column, column]
        bands = bands.transpose(1, 0, 2).reshape(2 * SIZE, -1)[: count * SIZE]
        return -solveh_banded(bands, gradient.ravel(), lower=True, check_finite=False).reshape(
            -1, SIZE
        )


LOG = []


@np.errstate(all="ignore")
def fit_smiles(quotes: "Quotes", forward: Floats) -> Smiles:
    """`forward` is the market's own at each quote's expiry."""
    problem = _Problem(quotes, forward)
    logs = problem.start()
    LOG.clear()
    for stiffness, firmness in ((P["cal"] / 30, 1.0), (P["cal"] / 5, 6.0), (P["cal"], np.inf)):
        point, damping = problem.point(logs, stiffness, firmness), 0.1
        for it in range(P["its"]):
            step = problem.step(point, stiffness, firmness, damping)
            step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
            for n in range(8):
                trial = problem.point(
                    np.minimum(point.logs + step, np.log(quantiles.MAX_SLOPE)), stiffness, firmness
                )
                if trial.costs.sum() < point.costs.sum():
                    break
                step /= 2.5
            else:
                break
            gain, point = point.costs.sum() - trial.costs.sum(), trial
            LOG.append((it, n, round(point.costs.sum(), 2)))
            if gain < P["tol"] * point.costs.sum() * 0.4**n:
                break
        logs = point.logs
    slopes = _ordered(np.exp(logs))
    LOG.append(np.abs(np.log(slopes[:, SIZE // 2]) - logs[:, SIZE // 2]).max())
    return Smiles(tuple(problem.expiries.tolist()), tuple(map(tuple, slopes.tolist())))


def _ordered(slopes: Floats) -> Floats:
    """Move each expiry towards the greater of its own slopes and its forerunner's, until ordered."""
    slopes[:, [0, -1]] = np.maximum.accumulate(slopes[:, [0, -1]], axis=0)
    fine = quantiles.are_ordered(slopes, 1e-6)
    for late in range(1, len(slopes)):
        if fine[late - 1]:
            continue
        own = slopes[late].copy()
        above = np.maximum(own, 1.001 * slopes[late - 1])
        for share in (0, *np.geomspace(1 / 256, 1, 9)):
            slopes[late] = own + share * (above - own)
            if quantiles.are_ordered(slopes[late - 1 : late + 1], 1e-6)[0]:
                break
        fine[late : late + 1] &= not share
    return slopes

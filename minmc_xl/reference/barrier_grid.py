"""A knock-out on a grid in x = ln(spot / barrier), with rebates, curves and cash dividends.

The barrier is an element's edge. Rates and carry are constant between the curves' knots, and the
spot's drop on an ex-date is a shift in x.
"""

import math
from functools import lru_cache

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.reference import pde
from minmc_xl.reference.barrier import KnockOut, daily_dates, monitoring_dates
from minmc_xl.reference.base import Job
from minmc_xl.reference.carry import forward_path
from minmc_xl.reference.elements import Elements, Focus, graded
from minmc_xl.reference.refinement import Trial, dividend_anchors

_STEPS = 32
"""In time, over a whole life under continuous monitoring, at a density of 1."""
_FEWEST_STEPS = 4
_NEAR_DAYS = 4
"""The first days take several steps each, since no later step smooths what they leave."""
_DAILY_BIAS = 1e-3
"""One step a day acts like moving the barrier by up to this share of a day's move, as measured."""
_MOST_KNOTS = 60
"""At a density of 1. A curve with more is thinned, and the error's estimate sees that."""


def knock_out(job: Job, like: Job, density: float) -> Trial:
    """The value of the job's `KnockOut`, on `like`'s grid."""
    problem = _Problem(job, like, density)
    values = problem.daily() if job["monitoring"] else problem.continuous()
    x = np.log(job.columns["spot"] / job["barrier"])
    gaps = np.minimum(0.2 * like.deviation, np.abs(x) / 2)
    x = x + np.outer([0, -1, 1], gaps)
    found = (problem.grid.read(values, x) * problem.blend).sum(axis=2) * problem.terms.unit(x)
    slope = np.maximum(np.abs(found[2] - found[1]) / (2 * gaps), job.columns["spot"])
    move = job["monitoring"] * like.deviation / math.sqrt(monitoring_dates(like["expiry"]))
    return Trial(found, problem.grid.work, _DAILY_BIAS * move * slope)


class _Problem:
    def __init__(self, job: Job, like: Job, density: float) -> None:
        self.job, self.like, self.density = job, like, density
        self.terms = KnockOut.of(job)
        self.up, self.shares = self.terms.up, self.terms.in_shares
        self.anchors, self.blend = dividend_anchors(job)
        self.x = Elements(self._edges())
        # Where a continuous barrier meets v = 0 the price is singular, so that corner gains most.
        finest, closer = (0.03, 1.0) if job["monitoring"] else (0.01, density**2)
        v = pde.variance_nodes(
            like, share_measure=self.shares, finest=finest, step=0.7 / density, closer=closer
        )
        self.grid = pde.Grid(self.x, v, job, share_measure=self.shares)

    def _edges(self) -> Floats:
        like, up, deviation = self.like, self.up, self.like.deviation
        spots = np.log(like.columns["spot"] / like["barrier"])
        strike = math.log(like["strike"] / like["barrier"])
        times, forwards = forward_path(like.carry, like["spot"], like["expiry"])
        path = np.log(forwards / like["spot"])
        drop = -np.diff(path)[np.diff(times) == 0].min(initial=0.0)
        travel = np.ptp(path)
        peak = pde.peak_width(like, deviation)
        width = max(min(0.6 * peak, 1.0), travel / 25)
        beyond, nearest = 0.0, 0.01 * min(peak, deviation**2 / (travel + 1e-300))
        if like["monitoring"]:
            dates = monitoring_dates(like["expiry"])
            moves = np.diff(np.interp(np.linspace(0, like["expiry"], dates + 1), times, path))
            move = deviation / math.sqrt(dates)
            beyond, nearest = 8 * move + np.abs(moves).max(), min(0.4 * move, 0.1 * peak)
        foci = [
            Focus(0.0, 0.0, max(nearest, 1e-4 * width)),
            Focus(-path.max(), -path.min(), width),
            Focus(strike - max(path[-1], 0), strike - min(path[-1], 0), width),
            Focus(spots[0], spots[0], min(2 * max(deviation, width), 1.5)),
        ]
        if drop > 0 > up:
            foci.append(Focus(0.0, drop, max(drop / 2, nearest)))
        reach = min(8 * deviation * (1 + deviation), 30.0) + travel
        ends = -up * (np.abs(spots).max() + reach), up * beyond
        return graded(min(ends), max(ends), foci, 1.25 / self.density)

    def _payoff(self) -> Floats:
        kink = np.log([self.terms.strike / self.terms.barrier])
        payoff = self.x.project(lambda x: self.terms.payoff(x)[:, None], kink)
        return self.grid.spread(payoff, len(self.anchors))

    def _rebate(self, x: Floats) -> Floats:
        return self.terms.at_hit / self.terms.unit(x)

    def _drops(self, times: Floats) -> Floats:
        """The fall in ln F that cash dividends make between `times`, shape (spans, anchors)."""
        return np.diff(np.log(self.anchors - self.job.carry.escrow(times)[:, None]), axis=0)

    def _shifted(self, values: Floats, shifts: Floats) -> Floats:
        """The values before the log spot moves at once by `shifts`, one for each anchor."""

        def one(after: Floats, shift: float) -> Floats:
            def before(x: Floats) -> Floats:
                found: Floats = self.x.sampler(x + shift) @ after
                if not self.job["monitoring"]:
                    hit = self.up * (x + shift) >= 0
                    found[hit] = self._rebate(x[hit, None] + shift)
                return found * math.exp(self.shares * shift)

            return self.x.project(before, self.x.edges - shift)

        return np.stack([one(values[:, :, k], shift) for k, shift in enumerate(shifts)], axis=2)

    def continuous(self) -> Floats:
        """Today's values."""
        carry, expiry = self.job.carry, self.job["expiry"]
        times = np.concatenate([[0.0], carry.knots[carry.knots < expiry], [expiry]])
        kept = np.diff(carry.escrow(times), prepend=np.nan) != 0
        kept[np.linspace(0, len(times) - 1, round(_MOST_KNOTS * self.density)).astype(int)] = True
        times = times[kept]
        growths, discounts = (np.diff(np.log(f(times))) for f in (carry.growth, carry.discount))
        spans, drops = np.diff(times), self._drops(times)
        # A span near today needs as many steps as a whole life, if it starts from a jump.
        shares_of_life = spans / times[1:] if drops.any() else spans / expiry
        counts = np.ceil(self.density * np.hypot(_STEPS * shares_of_life, _FEWEST_STEPS))
        at_barrier = self.x.nodes == 0

        @lru_cache(maxsize=1)
        def stepper(span: float, growth: float, discount: float, count: float) -> pde.Step:
            rate = -(discount + self.shares * growth) / span * ~at_barrier
            generator = self.grid.generator(
                convexity=self.shares - 0.5, carry=growth / span, rate=rate
            )
            return self.grid.stepper(generator * (span / count), (1, 2))

        values = self._payoff()
        for piece in reversed(range(len(spans))):
            if drops[piece].any():
                values = self._shifted(values, drops[piece])
            values[at_barrier] = self._rebate(np.zeros(1))
            if spans[piece] > 1e-12 * expiry:
                step = stepper(spans[piece], growths[piece], discounts[piece], counts[piece])
                for _ in range(int(counts[piece])):
                    values = step(values)
        return values

    def daily(self) -> Floats:
        """Likewise. Between dates the forward's move commutes with the martingale's, so one
        operator serves the whole life, and each day's carry is a shift in x.
        """
        carry, expiry, nodes = self.job.carry, self.job["expiry"], self.x.nodes
        dates, counted = daily_dates(self.job, self.like)
        growths, discounts = (np.diff(np.log(f(dates))) for f in (carry.growth, carry.discount))
        days, drops = len(dates) - 1, self._drops(counted)
        count = math.ceil(2 * self.density)
        generator = self.grid.generator(convexity=self.shares - 0.5)
        whole, part = (
            self.grid.stepper(generator * (expiry / days / cuts), (2, 4)) for cuts in (1, count)
        )
        lengths = np.diff(self.x.edges)[np.searchsorted(self.x.edges, 0.0) - 1 :][:2]
        on_barrier = lengths[0 if self.up > 0 else 1] / lengths.sum()
        alive = np.heaviside(-self.up * nodes, on_barrier)[:, None, None]
        rebate = (1 - alive) * self._rebate(nodes)[:, None, None]
        sampler = lru_cache(maxsize=1)(lambda shift: self.x.sampler(nodes + shift))

        values = self._payoff()
        for day in reversed(range(days)):
            for step in [part] * count if day < _NEAR_DAYS else [whole]:
                values = step(values)
            if drops[day].any():
                values = self._shifted(values, growths[day] + drops[day])
                values *= math.exp(discounts[day])
            else:
                moved = sampler(round(growths[day], 14)) @ values.reshape(len(nodes), -1)
                factor = math.exp(discounts[day] + self.shares * growths[day])
                values = factor * moved.reshape(values.shape)
            if day:
                values = alive * values + rebate
        return values

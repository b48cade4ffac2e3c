"""Barrier options under Heston and Black-Scholes.

A spot at or beyond the barrier today hits it now. Daily monitoring has max(1, round(252 T))
equally spaced dates, the last at expiry. A knock-out's rebate is paid at the hit, so one that is
flagged as knocked is worth nothing. A knock-in's is paid at expiry, if there was no hit.
"""

from typing import NamedTuple

import numpy as np

from minmc_xl.arrays import Columns, Flags, Floats
from minmc_xl.reference import base
from minmc_xl.reference.barrier_formula import lognormal_barrier
from minmc_xl.reference.base import Job, Solution
from minmc_xl.reference.bounds import TIGHT, time_value_below
from minmc_xl.reference.carry import (
    SAME_TIME,
    CurvesByRow,
    by_curves,
    flattened,
    forward_path,
)
from minmc_xl.reference.european import vanilla

DATES_A_YEAR = 252
_FURTHEST = 40.0
"""Standard deviations. A barrier beyond this is bounded as if it stood there."""


def monitoring_dates(expiry: float) -> int:
    """How many a daily barrier has."""
    return max(1, round(DATES_A_YEAR * expiry))


def side(columns: Columns) -> Floats:
    """+1 for a barrier above the spot, -1 for one below."""
    return np.where(columns["barrier_type"] < 2, 1.0, -1.0)


def knocks_in(columns: Columns) -> Flags:
    return columns["barrier_type"] % 2 == 1


def rebates(columns: Columns) -> Floats:
    return columns.get("rebate", np.zeros_like(columns["spot"]))


class KnockOut(NamedTuple):
    """What a job's rows have in common, as a knock-out.

    A knock-in is the European less the knock-out whose payoff is lower by the rebate.
    """

    up: float
    sign: float
    barrier: float
    strike: float
    at_hit: float
    at_expiry: float

    @classmethod
    def of(cls, job: Job) -> "KnockOut":
        columns, rebate = job.columns, rebates(job.columns)[0]
        cash = (0.0, -rebate) if knocks_in(columns)[0] else (rebate, 0.0)
        return cls(side(columns)[0], base.sign(columns)[0], job["barrier"], job["strike"], *cash)

    @property
    def in_shares(self) -> bool:
        """Whether to take the share as numeraire. Either way, the payoff is then bounded."""
        return bool(self.up < 0 < self.sign)

    def unit(self, x: Floats) -> Floats:
        """The numeraire's price at x = ln(spot / barrier)."""
        return self.barrier * np.exp(x) if self.in_shares else np.ones_like(x)

    def payoff(self, x: Floats) -> Floats:
        """At expiry, in the numeraire, with no hit before."""
        unit = self.unit(x)
        gain = 1 - self.strike / unit if self.in_shares else self.barrier * np.exp(x) - self.strike
        alive = np.maximum(self.sign * gain, 0.0) + self.at_expiry / unit
        return np.where(self.up * x < 0, alive, self.at_hit / unit)


def daily_dates(job: Job, like: Job) -> tuple[Floats, Floats]:
    """Today and the monitoring dates, and the times up to which cash dividends count on each.

    After a small move in time from `like`, each ex-date stays between the same two dates.
    """
    expiry, count = job["expiry"], monitoring_dates(like["expiry"]) + 1
    counted = np.linspace(0, like["expiry"], count)[1:-1] - (like["expiry"] - expiry) + SAME_TIME
    return np.linspace(0, expiry, count), np.concatenate([[0.0], counted, [expiry]])


def _settled(columns: Columns, hit: Flags, missed: Flags, at_hit: Floats | float = 0.0) -> Floats:
    """The value of rows whose fate is known, on flat rates; NaN for the others.

    `at_hit` is the discount factor to the hit, or 0 if the rebate has been paid.
    """
    ins, missed = knocks_in(columns), missed & ~hit
    paid = np.where(ins, missed * base.discount(columns), hit * at_hit)
    price = np.where(hit | missed, rebates(columns) * paid, np.nan)
    alive = np.where(ins, hit, missed)
    price[alive] = vanilla(base.take(columns, alive))
    return price


@np.errstate(all="ignore")
def by_definition(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """At expiry, hit already, hit on every path that pays, or with no variance; else NaN."""
    flat, up, barrier = flattened(columns, curves), side(columns), columns["barrier"]
    knocked, hits_now = columns["knocked"] == 1, up * (columns["spot"] - barrier) >= 0
    pays_beyond = (base.sign(columns) == up) & (up * (columns["strike"] - barrier) >= 0)
    hit = knocked | hits_now | (pays_beyond & (rebates(columns) == 0))
    price = _settled(flat, hit, columns["expiry"] == 0, 1.0 * ~knocked)
    still = np.isnan(price) & (base.expected_variance(columns) == 0)
    for row in np.flatnonzero(still):
        price[row] = _along_the_forward(Job(columns, curves).take(np.array([row])), margin=0.0)
    return price


def _along_the_forward(job: Job, margin: float) -> float:
    """The value if the spot hits the barrier when the forward does, and only then.

    NaN if the forward's logarithm turns back within `margin` of the barrier's, on either side.
    """
    if job["monitoring"]:
        times, counted = daily_dates(job, job)
        forwards = job.carry.growth(times) * (job["spot"] - job.carry.escrow(counted))
    else:
        times, forwards = forward_path(job.carry, job["spot"], job["expiry"])
    beyond = side(job.columns) * np.log(forwards / job["barrier"])
    if not abs(beyond.max()) >= margin:
        return np.nan
    hit, first = beyond.max(keepdims=True) >= 0, int((beyond >= 0).argmax())
    last_two = slice(first if job["monitoring"] else max(first - 1, 0), first + 1)
    at_hit = job.carry.discount(np.interp(0.0, beyond[last_two], times[last_two]))
    return float(_settled(flattened(job.columns, job.curves), hit, ~hit, at_hit)[0])


@np.errstate(all="ignore")
def by_closed_form(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """For rows with no value by definition: continuous, on flat rates and a constant variance."""
    rows = columns["monitoring"] == 0
    if "vol" not in columns:
        still = (columns["kappa"] == 0) | (columns["v0"] == columns["theta"])
        rows &= (columns["sigma"] == 0) & still
        columns = {**columns, "vol": np.sqrt(columns["v0"])}
    for _, curved in by_curves(curves):
        rows[curved] = False
    price, rest = np.full(len(rows), np.nan), base.take(columns, rows)
    price[rows] = lognormal_barrier(rest, side(rest))
    return price


@np.errstate(all="ignore")
def by_bound(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """For rows with no value by definition: within `TIGHT` of the spot, or NaN."""
    flat = base.as_heston(flattened(columns, curves))
    forward = base.forward(flat)
    low, high = np.minimum(forward, flat["spot"]), np.maximum(forward, flat["spot"])
    for carry, rows in by_curves(curves):
        for row in rows:
            path = forward_path(carry, flat["spot"][row], flat["expiry"][row])[1]
            low[row], high[row] = path.min(), path.max()
    worthless = _worthless(flat)
    missed = np.zeros_like(worthless)
    rest = ~worthless
    missed[rest] = _out_of_reach(base.take(flat, rest), low[rest], high[rest])
    price = np.where(worthless, 0.0, _settled(flat, np.zeros_like(missed), missed))
    # By Doob's inequality, X strays by this much with a chance of about `TIGHT` at most.
    margins = np.sqrt(base.expected_variance(flat) / TIGHT)
    for row in np.flatnonzero(np.isnan(price) & (margins < 0.1)):
        price[row] = _along_the_forward(Job(columns, curves).take(np.array([row])), margins[row])
    return price


def _worthless(columns: Columns) -> Flags:
    """Whether there is no rebate, and the European itself is worth next to nothing."""
    forward = base.forward(columns)
    strikes = columns["strike"] / forward
    limits = TIGHT * columns["spot"] / (forward * base.discount(columns))
    rows = (base.sign(columns) * (strikes - 1) > 0) & (rebates(columns) == 0)
    rows[rows] = time_value_below(base.take(columns, rows), strikes[rows], limits[rows])
    return rows


def _out_of_reach(columns: Columns, low: Floats, high: Floats) -> Flags:
    """Whether the paths that touch the barrier are worth next to nothing.

    `low` and `high` bound the forward over the life. By Doob's inequality the martingale S / F
    reaches a level with a chance of at most the time value at any nearer strike, over the gap
    between the two.
    """
    up, discount = side(columns), base.discount(columns)
    deviation = np.sqrt(base.expected_variance(columns))
    gap = up * np.log(columns["barrier"] / np.where(up > 0, high, low))
    level = np.exp(up * np.minimum(gap, _FURTHEST * deviation * (1 + deviation) + 1))
    strikes = level**0.93
    most_as_call = columns["barrier"] * base.forward(columns) / low
    most = discount * np.where(base.sign(columns) > 0, most_as_call, columns["strike"])
    most += np.abs(rebates(columns)) * np.maximum(discount, 1.0)
    limits = TIGHT * columns["spot"] / most * up * (level - strikes)
    return time_value_below(columns, strikes, limits)


def completed(out: Solution) -> Solution:
    """A job's prices from those of its `KnockOut`, each kept within its bounds."""
    job = out.job
    flat = flattened(job.columns, job.curves)
    european, ins = vanilla(flat), knocks_in(flat)
    rebate = rebates(flat) * np.maximum(base.discount(flat), 1.0)

    def price(values: Floats) -> Floats:
        values = np.where(ins, european - values, values)
        return np.clip(values, np.minimum(rebate, 0.0), european + np.maximum(rebate, 0.0))

    return out.mapped(price)


def exact(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """The first answer that needs no grid; NaN where there is none."""
    return base.first_answer((by_definition, by_closed_form, by_bound), columns, curves)

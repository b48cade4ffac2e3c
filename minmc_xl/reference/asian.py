"""Arithmetic Asian options under Heston and Black-Scholes.

The strike applies to the mean of the past and future fixings. The future ones are equally spaced
from `first_fixing` to expiry; a single one is at expiry, and none means fully fixed.
"""

import numpy as np
from scipy.special import exprel

from minmc_xl.arrays import Columns, Floats
from minmc_xl.reference import base
from minmc_xl.reference.base import Solution
from minmc_xl.reference.bounds import TIGHT, time_value_below
from minmc_xl.reference.carry import SAME_TIME, Carry, CurvesByRow, by_curves, flattened
from minmc_xl.reference.european import vanilla


def fixing_dates(columns: Columns, row: int) -> Floats:
    """The times of a row's future fixings."""
    expiry, first = columns["expiry"][row], columns["first_fixing"][row]
    return np.linspace(expiry, first, int(columns["fixings"][row]))[::-1]


def fixing_forwards(carry: Carry, spot: float, dates: Floats) -> Floats:
    """A fixing on an ex-date is ex-dividend."""
    return carry.growth(dates) * (spot - carry.escrow(np.minimum(dates + SAME_TIME, dates[-1:])))


def legs(columns: Columns, curves: CurvesByRow = None) -> tuple[Floats, Floats]:
    """The forward of the future fixings' share of the mean, and what is left of the strike."""
    future, past = columns["fixings"], columns["past_fixings"]
    carry = columns["rate"] - columns["dividend"]
    gap = (columns["expiry"] - columns["first_fixing"]) / np.maximum(future - 1, 1)
    total = future * base.forward(columns) * exprel(-carry * gap * future) / exprel(-carry * gap)
    for shared, rows in by_curves(curves):
        for row in rows:
            dates = fixing_dates(columns, row)
            total[row] = fixing_forwards(shared, columns["spot"][row], dates).sum()
    fixed = np.where(past > 0, past * columns["past_average"], 0.0)
    return total / (future + past), columns["strike"] - fixed / (future + past)


def _intrinsic(flat: Columns, forward: Floats, strike: Floats) -> Floats:
    return base.discount(flat) * np.maximum(base.sign(flat) * (forward - strike), 0.0)


@np.errstate(all="ignore")
def by_definition(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """Fully fixed, sure to be exercised, with no variance, or with one date left; else NaN."""
    flat, (forward, strike) = flattened(columns, curves), legs(columns, curves)
    settled = (columns["fixings"] == 0) | (strike <= 0) | (base.expected_variance(columns) == 0)
    price = np.where(settled, _intrinsic(flat, forward, strike), np.nan)
    single = ~settled & ((columns["fixings"] == 1) | (columns["first_fixing"] == columns["expiry"]))
    spot = columns["spot"] * forward / base.forward(flat)
    price[single] = vanilla(base.take({**flat, "spot": spot, "strike": strike}, single))
    return price


@np.errstate(all="ignore")
def by_bound(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """For rows with no value by definition: within `TIGHT` of the spot, or NaN.

    A martingale's mean has no more time value than its last term, so the European bounds it.
    """
    flat, (forward, strike) = base.as_heston(flattened(columns, curves)), legs(columns, curves)
    limits = TIGHT * flat["spot"] / (forward * base.discount(flat))
    far = time_value_below(flat, strike / forward, limits)
    return np.where(far, _intrinsic(flat, forward, strike), np.nan)


def completed(calls: Solution) -> Solution:
    """A job's prices from its calls', by parity, each kept within its bounds."""
    job = calls.job
    discount = job.carry.discount(job["expiry"])
    forward, strike = (discount * leg for leg in legs(job.columns, job.curves))
    parity = job.columns["option_type"] * (strike - forward)
    floor = np.maximum(forward - strike, 0.0)
    return calls.mapped(lambda price: np.clip(price, floor, forward) + parity)


def exact(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """The first answer that needs no grid; NaN where there is none."""
    return base.first_answer((by_definition, by_bound), columns, curves)

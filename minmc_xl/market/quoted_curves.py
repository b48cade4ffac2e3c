"""Curves through the forwards and discount factors of quoted expiries."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.market.curves import Curves, ZeroCurve

if TYPE_CHECKING:
    from minmc_xl.quotes import Quotes

_SHORTEST_SPAN = 20 / 365
"""Over less time, an error of 10 bp in a forward is more than 2% a year of carry."""
_LARGEST_SHORT_CARRY = 0.15


class Pillars(NamedTuple):
    """Ascending expiries in years, with the forward and the discount factor of each."""

    expiries: Floats
    forwards: Floats
    discounts: Floats


def pillars(quotes: "Quotes") -> Pillars:
    """Each expiry's median, since forwards may drift from row to row."""
    expiries, counts = np.unique(quotes.expiry, return_counts=True)
    starts = counts.cumsum() - counts

    def medians(values: Floats) -> Floats:
        ordered = values[np.lexsort((values, quotes.expiry))]
        return (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2

    return Pillars(expiries, medians(quotes.forward), medians(quotes.discount))


def pillars_of(level: float, curves: Curves) -> Pillars:
    """The forwards and discount factors wherever either curve has a point."""
    times = np.unique([*curves.rate.times, *curves.dividend.times])
    return Pillars(times, curves.forward(level, times), curves.discount(times))


def through(
    given: Pillars,
    level: float | None,
    ex_dates: tuple[float, ...] = (),
    cash: tuple[float, ...] = (),
) -> tuple[float, Curves]:
    """The forward at time 0, and curves that have the pillars' values and these cash dividends.

    Without a `level`, the first expiries' yield is carried back to today.
    """
    times, prepaid = given.expiries, np.log(given.forwards * given.discounts)
    amounts, ex_times = np.array(cash), np.array(ex_dates)
    rate = _curve(times, -np.log(given.discounts))
    if level is None:
        level = float(np.exp(prepaid[0] - times[0] * _end_slope(-times[::-1], -prepaid[::-1])))
    # The yields set what the cash is worth, and the cash what is left for the yields to explain.
    left = np.full(len(times), level)
    for _ in range(200):
        curves = Curves(rate, _curve(times, np.log(left) - prepaid), ex_dates, cash)
        before, left = left, level - curves.escrow(times)
        if not (left > 0).all():
            break
        if np.abs(left / before - 1).max() < 1e-14:
            return level, curves
    raise InputError(
        f"cash dividends of {amounts[ex_times <= times[-1]].sum():g} by the last expiry do not "
        f"suit a spot of {level:g}; give them per share, in the spot's units"
    )


def _curve(times: Floats, integrals: Floats) -> ZeroCurve:
    """The last forward rate goes on for ever, so it must not come from two close expiries.

    Where it would, one more point continues the rate over a longer span.
    """
    if np.diff(times, prepend=0.0)[-1] < _SHORTEST_SPAN:
        slope = _end_slope(np.append(0.0, times), np.append(0.0, integrals))
        times, integrals = (
            np.append(times, times[-1] + 1),
            np.append(integrals, integrals[-1] + slope),
        )
    return ZeroCurve(tuple(times.tolist()), tuple((integrals / times + 0.0).tolist()))


def _end_slope(times: Floats, values: Floats) -> float:
    """Over the shortest span, up to the last time, that can be trusted; 0 if none can."""
    start = max(int(np.searchsorted(times, times[-1] - _SHORTEST_SPAN, side="right")) - 1, 0)
    span = times[-1] - times[start]
    slope = (values[-1] - values[start]) / span if span else 0.0
    return float(slope) if span >= _SHORTEST_SPAN or abs(slope) < _LARGEST_SHORT_CARRY else 0.0

"""QuantLib's objects for a market in which time is rescaled so that expiry is one year away.

QuantLib counts whole days, so a real expiry T is priced as (v0 T, kappa T, theta T, sigma T, rho)
over one year. That year is the last but one of QuantLib's calendar and the curves are anchored to
its start, so the global evaluation date, which other code in the process may use, is never set.
"""

from typing import Any

import QuantLib as ql

from minmc_xl.reference.base import Heston

_TODAY = ql.Date(1, 1, 2198)
EXERCISE = ql.EuropeanExercise(_TODAY + 365)


def flat_curve(rate: float) -> Any:
    """A curve with one continuous rate."""
    return ql.YieldTermStructureHandle(ql.FlatForward(_TODAY, rate, ql.Actual365Fixed()))


_NO_RATE = flat_curve(0.0)
_UNIT_SPOT = ql.QuoteHandle(ql.SimpleQuote(1.0))


def heston_model(parameters: Heston) -> Any:
    """QuantLib's Heston model on a unit forward."""
    return ql.HestonModel(ql.HestonProcess(_NO_RATE, _NO_RATE, _UNIT_SPOT, *parameters))

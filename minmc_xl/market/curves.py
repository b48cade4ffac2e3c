"""Discount and forward curves. Times are years from today, and rates are continuous."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.reference.carry import SAME_TIME


@dataclass(frozen=True)
class ZeroCurve:
    """Zero rates at ascending, positive times.

    Discount factors are log-linear between the times, and the last forward rate goes on.
    """

    times: tuple[float, ...]
    rates: tuple[float, ...]

    @classmethod
    def flat(cls, rate: float) -> "ZeroCurve":
        return cls((1.0,), (float(rate),))

    @cached_property
    def pieces(self) -> tuple[Floats, Floats, Floats]:
        """Where each straight piece of `integral` starts, its value there, and its slope."""
        starts = np.array((0.0, *self.times))
        integrals = starts * np.array((0.0, *self.rates))
        return starts[:-1], integrals[:-1], np.diff(integrals) / np.diff(starts)

    def integral(self, time: Floats | float) -> Floats:
        """The zero rate times the time: minus the logarithm of the discount factor."""
        starts, integrals, slopes = self.pieces
        piece = np.searchsorted(starts[1:], time)
        return integrals[piece] + slopes[piece] * (time - starts[piece])

    def shifted(self, by: float) -> "ZeroCurve":
        """With `by` added to every rate."""
        return ZeroCurve(self.times, tuple(rate + by for rate in self.rates))

    def rolled(self, years: float) -> "ZeroCurve":
        """The curve `years` later, if every forward rate stays with its date."""
        kept = np.array([time for time in self.times if time > years + SAME_TIME] or [years + 1])
        rates = (self.integral(kept) - self.integral(years)) / (kept - years)
        return ZeroCurve(tuple((kept - years).tolist()), tuple(rates.tolist()))


@dataclass(frozen=True)
class Curves:
    """What carries a spot forward. Under every model the spot is F(t) X(t), with X a martingale.

    With D the discount factor and G(t) = exp(-q(t) t) / D(t), the forward is
    F(t) = G(t) (spot - the sum of cash / G(ex-date) over the ex-dates up to and including t).
    """

    rate: ZeroCurve
    dividend: ZeroCurve
    ex_dates: tuple[float, ...] = ()
    """Ascending and positive."""
    cash: tuple[float, ...] = ()
    """The dividend that goes ex on each."""

    @classmethod
    def flat(cls, rate: float, dividend: float) -> "Curves":
        return cls(ZeroCurve.flat(rate), ZeroCurve.flat(dividend))

    @cached_property
    def knots(self) -> Floats:
        """The ascending times at which a curve bends or the forward drops."""
        return np.unique([*self.rate.times[:-1], *self.dividend.times[:-1], *self.ex_dates])

    def discount(self, time: Floats | float) -> Floats:
        return np.exp(-self.rate.integral(time))

    def growth(self, time: Floats | float) -> Floats:
        """G(t): the forward of a unit spot with no cash dividends."""
        return np.exp(self.rate.integral(time) - self.dividend.integral(time))

    def escrow(self, time: Floats | float) -> Floats:
        """The part of today's spot that the cash dividends up to `time` take."""
        taken = np.cumsum([0.0, *(self.cash / self.growth(np.array(self.ex_dates)))])
        return taken[np.searchsorted(self.ex_dates, time + SAME_TIME)]

    def forward(self, spot: Floats | float, time: Floats | float) -> Floats:
        return self.growth(time) * (spot - self.escrow(time))

    def shifted(self, rate: float) -> "Curves":
        """With `rate` added to every interest rate. Yields and cash amounts stay."""
        return replace(self, rate=self.rate.shifted(rate))

    def rolled(self, years: float) -> "Curves":
        """The curves `years` later. Dividends that have gone ex by then are left out."""
        gone = int(np.searchsorted(self.ex_dates, years + SAME_TIME))
        ex_dates = tuple(time - years for time in self.ex_dates[gone:])
        return Curves(
            self.rate.rolled(years), self.dividend.rolled(years), ex_dates, self.cash[gone:]
        )

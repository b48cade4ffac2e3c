"""The vol surface: a smile for each expiry, and the way between them.

An expiry's spot over its forward is Q(Z), for a standard normal Z. The slope of log Q is a positive
spline, so Q is a quantile function and no butterfly is negative. Expiries are in convex order,
which compares the integrals of Q over each tail and so is linear in Q. Averaging the quantiles of
two neighbours therefore leaves no calendar arbitrage between them.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.market import quantiles
from minmc_xl.market.checks import MAX_YEARS
from minmc_xl.market.curves import Curves
from minmc_xl.market.quantiles import Quantiles

_CHUNK = 8192
"""Rows at a time, so that the work stays in the processor's cache."""
MAX_TOTAL_VOL = 6.0
"""The surface ends where an at-the-money call is worth 99.7% of the forward, or at 100 years."""


@dataclass(frozen=True)
class Smiles:
    """Implied vols by strike over forward.

    Before the first expiry they stay as they are at it. After the last, the slope of log Q grows
    by a constant, at the pace that keeps the at-the-money vol.
    """

    expiries: tuple[float, ...]
    slopes: tuple[tuple[float, ...], ...]
    """For each expiry, the coefficients of the spline d log Q / dZ: total vols, by quantile."""

    def require_no_arbitrage(self) -> None:
        if any(len(row) != quantiles.SIZE or max(row) > quantiles.MAX_SLOPE for row in self.slopes):
            raise ValueError("its surface has the wrong shape")
        if not quantiles.are_ordered(np.array(self.slopes)).all():
            raise ValueError("its surface has a calendar arbitrage")

    @cached_property
    @np.errstate(all="ignore")
    def _stages(self) -> tuple[Floats, Floats, Quantiles]:
        """Times, at-the-money total vols and quantiles: of the expiries, and of steps between."""
        given = np.array(self.slopes)
        vols = Quantiles(given).at_the_money()
        slopes, times = [given[0]], [self.expiries[0]]
        for early, late in pairwise(range(len(given))):
            if len(sizes := _steps(vols[early], vols[late])) > 2:
                shares = (sizes - vols[early]) / (vols[late] - vols[early])
                steps = given[early] + shares * (given[late] - given[early])
                if quantiles.are_ordered(steps).all():
                    slopes += list(steps[1:-1])
                    times += [math.nan] * (len(sizes) - 2)
            slopes.append(given[late])
            times.append(self.expiries[late])
        pace = vols[-1] ** 2 / self.expiries[-1]
        longest = max(min(1.5 * math.sqrt(pace * MAX_YEARS), MAX_TOTAL_VOL), 1.1 * vols[-1])
        added = _steps(vols[-1], longest)[1:] - vols[-1]
        table = Quantiles(np.concatenate([slopes, given[-1] + added]))
        staged = table.at_the_money()
        when = np.append(times, staged[len(times) :] ** 2 / pace)
        between = np.isnan(when)
        when[between] = np.interp(staged[between] ** 2, vols**2, self.expiries)
        return when, staged, table

    @property
    def horizon(self) -> float:
        """The longest expiry that has a vol."""
        return min(float(self._stages[0][-1]), MAX_YEARS)

    @np.errstate(all="ignore")
    def evaluate(self, moneyness: Floats, expiry: Floats, what: str = "vol") -> Floats:
        """The `vol`, its `skew` by the moneyness, or the `density` of spot over forward.

        The density is that of the first expiry for any earlier one.
        """
        moneyness, expiry = np.broadcast_arrays(moneyness, expiry)
        good = (moneyness > 1e-100) & (moneyness < 1e100) & (expiry > 0) & (expiry <= self.horizon)
        strikes, years = moneyness[good], expiry[good]
        found = np.empty(len(strikes))
        for start in range(0, len(strikes), _CHUNK):
            rows = slice(start, start + _CHUNK)
            found[rows] = self._evaluate(strikes[rows], years[rows], what)
        result = np.full(moneyness.shape, np.nan)
        result[good] = found
        return result

    def _evaluate(self, strike: Floats, expiry: Floats, what: str) -> Floats:
        times, vols, table = self._stages
        expiry = np.maximum(expiry, times[0])
        early = np.searchsorted(times[1:-1], expiry, side="right")
        low, high = vols[early], vols[early + 1]
        elapsed = (expiry - times[early]) / (times[early + 1] - times[early])
        # The share of the later quantile that makes the at-the-money variance linear in time.
        share = elapsed * (high + low) / (np.sqrt(low**2 + elapsed * (high**2 - low**2)) + low)
        found = table.options(strike, early, share)
        if what == "density":
            return found.density
        return (found.total_vol if what == "vol" else found.skew) / np.sqrt(expiry)


def _steps(low: float, high: float) -> Floats:
    """A column of total vols at most 4% and 0.06 apart. An average of the quantiles of such close
    lognormals is all but lognormal, so a flat smile stays flat.
    """
    first, last = np.log(np.expm1(np.array([low, high]) / 1.5))
    even = np.linspace(first, last, max(math.ceil((last - first) / 0.04), 1) + 1)
    return 1.5 * np.log1p(np.exp(even))[:, None]


@dataclass(frozen=True)
class Surface:
    """Smiles on a market's forwards. Strikes are absolute, and a bad row is NaN."""

    smiles: Smiles
    level: float
    curves: Curves

    def implied_vol(self, strike: Floats, expiry: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.smiles.evaluate(strike / self.curves.forward(self.level, expiry), expiry)

    def skew(self, strike: Floats, expiry: Floats) -> Floats:
        """The implied vol's derivative by the strike."""
        with np.errstate(all="ignore"):
            forward = self.curves.forward(self.level, expiry)
            return self.smiles.evaluate(strike / forward, expiry, "skew") / forward

    def why_none(self, strike: float, expiry: float) -> str:
        """The reason for a NaN at a positive strike and expiry."""
        if expiry > self.smiles.horizon:
            return f"expiry is {expiry:g} years, and the surface ends at {self.smiles.horizon:.3g}"
        return f"strike is {strike:g}, too far from the forward to have a vol; check its units"

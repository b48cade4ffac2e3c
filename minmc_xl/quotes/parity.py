"""Put-call parity, C - P = D (F - K): the strikes at which it can be read, and its slope."""

import statistics
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Floats
from minmc_xl.quotes.batch import Batch

_FEWEST_PAIRS = 4
_STRADDLES = 1.5
"""Pairs count while call less put is within this many at-the-money straddles: 1.2 deviations."""
_WIDER = 1.5
"""...and while their spreads are within this factor of the tightest quarter's."""


class Pairs(NamedTuple):
    """The strikes of one expiry that have both prices."""

    expiry: float
    straddle: float
    """The call plus the put, at the money."""
    puts: NDArray[np.intp]
    """The puts' rows. Each call's is the next."""
    strikes: Floats
    gaps: Floats
    """The call less the put."""
    slack: Floats
    """Half of the two spreads' sum: how far a gap may be from its true value."""

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Pairs":
        columns = (self.puts[rows], self.strikes[rows], self.gaps[rows], self.slack[rows])
        return Pairs(self.expiry, self.straddle, *columns)

    def near_the_money(self) -> "Pairs":
        """The most tightly quoted of those near the money."""
        order = np.argsort(np.abs(self.gaps), kind="stable")
        count = max(_FEWEST_PAIRS, int((np.abs(self.gaps) <= _STRADDLES * self.straddle).sum()))
        widths = self.slack[order[:count]]
        tight = np.sort(widths)
        widest = max(_WIDER * tight[len(tight) // 4], tight[:_FEWEST_PAIRS][-1])
        return self.take(np.sort(order[:count][widths <= widest]))

    def discount(self) -> tuple[float, float]:
        """The discount factor and its standard error.

        It is the median slope between pairs half the strikes apart, which no stale quote can move.
        """
        strikes, gaps = self.strikes, self.gaps
        step = (len(strikes) + 1) // 2
        discount = median((gaps[:-step] - gaps[step:]) / (strikes[step:] - strikes[:-step]))
        levels = gaps + discount * strikes
        noise = 2 * median(np.abs(levels - median(levels)))
        if len(strikes) < _FEWEST_PAIRS:
            noise = max(noise, 0.005 * self.straddle)
        return discount, max(noise / float(strikes.std() * len(strikes) ** 0.5), 1e-9)


def find_pairs(batch: Batch) -> list[Pairs]:
    """Needs sorting by expiry, strike and side."""
    side, price = batch["side"], batch["price"]
    paired = np.zeros(batch.size, dtype=bool)
    paired[:-1] = batch.repeats("expiry", "strike")[1:] & (side[:-1] < 0) & (side[1:] > 0)
    paired[:-1] &= (price[:-1] > 0) & (price[1:] > 0)
    spread = np.where(price == batch["mid"], np.nan_to_num(batch["ask"] - batch["bid"]), 0)
    found = []
    for smile in batch.smiles() if paired.any() else ():
        puts = smile.start + np.flatnonzero(paired[smile])
        if len(puts):
            gaps = price[puts + 1] - price[puts]
            nearest = puts[np.argsort(np.abs(gaps), kind="stable")[:3]]
            straddle = median(price[nearest] + price[nearest + 1])
            slack = (spread[puts] + spread[puts + 1]) / 2
            expiry = float(batch["expiry"][smile.start])
            found.append(Pairs(expiry, straddle, puts, batch["strike"][puts], gaps, slack))
    return found


def median(values: Floats) -> float:
    """Ten times as fast as numpy's on the few values of one expiry."""
    return float(statistics.median(values.tolist()))

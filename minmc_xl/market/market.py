"""One underlying's market."""

from collections.abc import Mapping
from typing import Any

from minmc_xl.arrays import Floats
from minmc_xl.market.curves import Curves, ZeroCurve


class Market:
    """A spot with its curves. It never changes."""

    name: str | None
    currency: str | None
    valuation_date: float | None
    """A serial number."""
    spot: float | None
    """None where it is not known, as with quotes that give only forwards."""
    level: float | None
    """The forward at time 0: the spot, or what the forwards imply. None if there are none."""
    curves: Curves
    implied: bool
    """Whether the forwards came from quotes. Another rate then changes only the discounting."""
    surface: Any

    def __init__(
        self,
        *,
        spot: float | None = None,
        rate: float | Mapping[float, float] = 0.0,
        dividend: float | Mapping[float, float] = 0.0,
        cash_dividends: Mapping[float, float] | None = None,
        name: str | None = None,
    ) -> None:
        cash = dict(sorted((cash_dividends or {}).items()))
        self.name, self.currency, self.valuation_date = name, None, None
        self.spot = self.level = spot
        self.curves = Curves(_curve(rate), _curve(dividend), tuple(cash), tuple(cash.values()))
        self.implied, self.surface = False, None

    def forward(self, time: Floats | float) -> Floats:
        assert self.level is not None
        return self.curves.forward(self.level, time)

    def discount(self, time: Floats | float) -> Floats:
        return self.curves.discount(time)


def _curve(rates: float | Mapping[float, float]) -> ZeroCurve:
    if not isinstance(rates, Mapping):
        return ZeroCurve.flat(rates)
    times = tuple(sorted(rates))
    return ZeroCurve(times, tuple(rates[time] for time in times))

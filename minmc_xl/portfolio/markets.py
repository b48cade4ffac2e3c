"""Each trade's market, found by its underlying."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from minmc_xl.arrays import Flags, Floats, Rows
from minmc_xl.errors import InputError
from minmc_xl.market import Market, ZeroCurve
from minmc_xl.portfolio.joins import Underlyings, underlying_name
from minmc_xl.pricing.supply import Supplies, Supply

NOT_CONVERGED = "The fit that gave the parameters did NOT converge."

T = TypeVar("T")
Name = str | None


@dataclass
class MarketData:
    """What was given beside the trades, by underlying. None is the name of what has none."""

    markets: dict[Name, Market | str] = field(default_factory=dict)
    carried: dict[Name, Market | str] = field(default_factory=dict)
    """Those that came with a calibration's parameters. Text says why one cannot be used."""
    rate_curves: dict[Name, ZeroCurve] = field(default_factory=dict)
    dividend_curves: dict[Name, ZeroCurve] = field(default_factory=dict)
    cash_dividends: dict[Name, Mapping[float, float]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def add(self, kind: str, items: Iterable[tuple[Name, Any]]) -> None:
        """`kind` is one of the fields."""
        known = getattr(self, kind)
        for name, item in items:
            name = name and underlying_name(name)
            if known.setdefault(name, item) is not item and known[name] != item:
                whose = f"for {name}" if name else "with no name"
                twice = (
                    f"two {kind.replace('carried', 'markets').replace('_', ' ')} are given {whose}"
                )
                if kind != "carried":
                    raise InputError(f"{twice}; give one for each underlying, by name")
                known[name] = f"{twice}; give one"

    def supplies(self, trades: Underlyings) -> list[Supply]:
        """One for each of the trades' underlyings."""
        for what, given in (
            ("dividend curve", self.dividend_curves),
            ("cash dividends", self.cash_dividends),
        ):
            if None in given:
                trades.require_one(f"the table of {what}")
            elif given and not any(_pick(given, name, trades) is not None for name in trades.names):
                raise InputError(
                    f"the table of {what} is for {', '.join(map(str, list(given)[:3]))}, "
                    "and no trade names one of those as its underlying"
                )
        return [self._supply(name, trades) for name in trades.names]

    def is_named(self, trades: Underlyings) -> Flags:
        """Which trades have a market that was given for their underlying by name."""
        return np.array([bool(name) and name in self.markets for name in trades.names])[
            trades.which
        ]

    def _supply(self, name: Name, trades: Underlyings) -> Supply:
        cash = _pick(self.cash_dividends, name, trades)
        rate = _pick(self.rate_curves, name, trades) or self.rate_curves.get(None)
        market = _pick(self.markets, name, trades) or _pick(self.carried, name, trades)
        if market is None and (self.markets or self.carried or (self.rate_curves and not rate)):
            market = _no_market(name, trades, [*self.markets, *self.carried])
        return Supply(
            market,
            rate,
            _pick(self.dividend_curves, name, trades),
            None if cash is None else tuple(sorted(cash.items())),
        )


def _pick(given: Mapping[Name, T], name: Name, trades: Underlyings) -> T | None:
    """What has no name serves a book on one underlying. A book with none takes the only one."""
    if name and name in given:
        return given[name]
    if not trades.known and len(given) == 1:
        return next(iter(given.values()))
    return given.get(None) if len(trades.known) <= 1 else None


def _no_market(name: Name, trades: Underlyings, given: list[Name]) -> str:
    if None in given:
        return trades.several("the market")
    if name is None:
        return "the markets are given by name, and this trade names no underlying"
    return f"{name[:40]} has no market; give one, or the trade's own spot, rate and dividend"


def for_rows(
    supplies: list[Supply], which: Rows, markets: Any, cash: tuple[Floats, Floats] | None
) -> Supplies:
    """With a `market` column's own markets, and each row's own ex-date and cash dividend."""
    if markets is None and cash is None:
        return Supplies(supplies, which if len(supplies) > 1 else np.array(0))
    own = np.broadcast_to(np.asarray(markets, dtype=object), len(which)).tolist()
    dividends = [None] * len(which)
    if cash is not None:
        pairs = zip(*(np.broadcast_to(part, len(which)).tolist() for part in cash), strict=True)
        dividends = [((time, amount),) if time > 0 < amount else None for time, amount in pairs]  # type: ignore[misc]
    rows = list(zip(which.tolist(), own, dividends, strict=True))
    numbers = {row: at for at, row in enumerate(dict.fromkeys(rows))}
    distinct = [
        supplies[at]._replace(
            market=market or supplies[at].market,
            cash_dividends=dividend or supplies[at].cash_dividends,
        )
        for at, market, dividend in numbers
    ]
    return Supplies(distinct, np.array([numbers[row] for row in rows], dtype=np.intp))

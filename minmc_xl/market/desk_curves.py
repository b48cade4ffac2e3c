"""A market from a file of quotes together with a desk's own curves and dividends."""

from collections.abc import Callable, Mapping
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.market.amendments import amended
from minmc_xl.market.market import Market
from minmc_xl.quotes import Dropped, Quotes, read_quotes
from minmc_xl.quotes.quotes import Rejection

_COLUMNS = ("expiry", "strike", "forward", "discount", "iv", "bid_iv", "ask_iv", "row")
_TRIAL_RATE = 0.03


class QuoteFile:
    """A file of quotes, which can be read again: a price's vol depends on the curves."""

    def __init__(self, path: Path, settings: Mapping[str, Any], *, has_rate_curve: bool) -> None:
        self._path, self._settings = path, dict(settings)
        try:
            self.quotes = read_quotes(path, **settings)
            self._lacks_rate = not self.quotes.discount_is_known
        except InputError:
            if not has_rate_curve or "rate" in settings:
                raise
            # Any rate will do to find the date, the underlying and the expiries.
            self._settings["rate"], self._lacks_rate = _TRIAL_RATE, True
            self.quotes = self._read()

    def _read(self, **changes: Any) -> Quotes:
        settings = self._settings | changes
        return read_quotes(self._path, **{k: v for k, v in settings.items() if v is not None})

    def market(self, **tables: Any) -> Market:
        """The market, with its surface, `amended` by the tables. `quotes` then suits it.

        Quoted forwards stay. Quotes that have none take theirs from the spot and the tables.
        """
        market = Market.curves_from_quotes(self.quotes)
        if any(table is not None for table in tables.values()) and self._follows_the_spot(market):
            market = amended(market.replace(implied=False), **tables).replace(implied=True)
            self._read_by_expiry(
                lambda time: {
                    "forward": float(market.forward(time)),
                    "discount": float(market.discount(time)),
                    "rate": None,
                    "dividend": None,
                }
            )
            return market.with_surface(self.quotes)
        if (rate := tables.get("rate")) and self._lacks_rate:
            self._read_by_expiry(lambda time: {"rate": float(rate.integral(time)) / time})
        return amended(Market.curves_from_quotes(self.quotes), **tables).with_surface(self.quotes)

    def _follows_the_spot(self, market: Market) -> bool:
        """Whether the forwards were made from the spot, which shows when it is nudged."""
        if market.spot is None:
            return False
        moved = self._read(spot=market.spot * (1 + 1e-7))
        times = np.intersect1d(self.quotes.expiry, moved.expiry)
        ratios = Market.curves_from_quotes(moved).forward(times) / market.forward(times)
        return bool((ratios > 1 + 5e-8).all())

    def _read_by_expiry(self, settings: Callable[[float], dict[str, Any]]) -> None:
        """The reader takes one rate or forward, so each expiry is read with its own."""
        first = self.quotes
        times = np.unique(first.expiry).tolist()
        dropped = [one for one in first.dropped if one.expiry not in times]
        parts = []
        if "thinned" in first.dropped_counts:
            self._settings["max_quotes"] = int(np.unique(first.expiry, return_counts=True)[1].max())
        for time in times:
            parts.append(
                self._read(min_expiry=time - 1e-9, max_expiry=time + 1e-9, **settings(time))
            )
            dropped += [one for one in parts[-1].dropped if one.expiry == time]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*_COLUMNS, *["weight"] * (first.weight is not None))
        }
        kind = attrgetter("kind")
        shared = [note for note in parts[0].notes if note in parts[-1].notes]
        self.quotes = Quotes(
            **columns,
            spot=first.spot,
            valuation_date=first.valuation_date,
            underlying=first.underlying,
            notes=[*shared, "The quotes were read on the curves of the tables."],
            rejections=[_as_one([*same]) for _, same in groupby(sorted(dropped, key=kind), kind)],
        )


def _as_one(dropped: list[Dropped]) -> Rejection:
    row, expiry, strike, _, reasons = map(np.array, zip(*dropped, strict=True))
    return Rejection(dropped[0].kind, "{}", row, expiry, strike, [reasons])

"""A market from a file of quotes together with a desk's own curves and dividends."""

from collections.abc import Mapping
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from minmc_xl.market.amendments import amended
from minmc_xl.market.market import Market
from minmc_xl.quotes import Dropped, Quotes, read_quotes
from minmc_xl.quotes.quotes import Rejection

_COLUMNS = ("expiry", "strike", "forward", "discount", "iv", "bid_iv", "ask_iv", "row")


def on_desk_curves(
    market: Market, quotes: Quotes, path: Path, settings: Mapping[str, Any], **tables: Any
) -> tuple[Market, Quotes]:
    """The quotes' market `amended` by the tables, and the quotes that suit it.

    Quoted forwards stay. Quotes that have none take theirs from the spot and the tables, and are
    then read again, since a price's vol and a delta's strike depend on the curves.
    """
    if all(table is None for table in tables.values()):
        return market, quotes
    if _follow_the_spot(quotes, path, settings):
        market = amended(market.replace(implied=False), **tables).replace(implied=True)
    else:
        market = amended(market, **tables)
        if market.discount_is_known == quotes.discount_is_known:
            return market, quotes
    return market, _read_on(market, quotes, path, settings)


def _follow_the_spot(quotes: Quotes, path: Path, settings: Mapping[str, Any]) -> bool:
    """Whether the forwards were made from the spot, which shows when it is nudged."""
    if quotes.spot is None:
        return False
    moved = read_quotes(path, **{**settings, "spot": quotes.spot * (1 + 1e-7)})
    before, after = (Market.curves_from_quotes(each) for each in (quotes, moved))
    times = np.intersect1d(quotes.expiry, moved.expiry)
    return bool((after.forward(times) / before.forward(times) > 1 + 5e-8).all())


def _read_on(market: Market, quotes: Quotes, path: Path, settings: Mapping[str, Any]) -> Quotes:
    """An expiry at a time, since the reader takes one forward and one discount factor."""
    others = {name: value for name, value in settings.items() if name not in ("rate", "dividend")}
    times = np.unique(quotes.expiry).tolist()
    dropped = [one for one in quotes.dropped if one.expiry not in times]
    parts = []
    for time in times:
        curves = {"forward": float(market.forward(time)), "discount": float(market.discount(time))}
        window = {"min_expiry": time - 1e-9, "max_expiry": time + 1e-9}
        parts.append(read_quotes(path, **others | curves | window))
        dropped += [one for one in parts[-1].dropped if one.expiry == time]
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in (*_COLUMNS, *["weight"] * (quotes.weight is not None))
    }
    kind = attrgetter("kind")
    return Quotes(
        **columns,
        notes=[*parts[0].notes, "The quotes were read on the curves of the tables."],
        rejections=[_as_one([*group]) for _, group in groupby(sorted(dropped, key=kind), kind)],
    )


def _as_one(dropped: list[Dropped]) -> Rejection:
    row, expiry, strike, _, reasons = map(np.array, zip(*dropped, strict=True))
    return Rejection(dropped[0].kind, "{}", row, expiry, strike, [reasons])

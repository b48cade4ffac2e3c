"""A market by expiry, and how well its surface fits its quotes."""

from typing import TYPE_CHECKING

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.market.market import Market

if TYPE_CHECKING:
    from minmc_xl.quotes import Quotes

HEADER = ("expiry", "forward", "discount", "atm_vol", "quotes", "rmse", "inside_spread")


def inside_spread(bid: Floats, ask: Floats, vols: Floats) -> float | None:
    """Of the quotes with a bid and an ask, the share whose vol in `vols` lies between them."""
    quoted = np.count_nonzero(ask >= bid)
    return float(np.count_nonzero((bid <= vols) & (vols <= ask)) / quoted) if quoted else None


def rmse(misses: Floats) -> float:
    return float(np.sqrt(np.mean(misses**2)))


def expiries(market: Market) -> Floats:
    """The quoted expiries, or else the times at which the curves have a point."""
    curves = market.curves
    times = (
        market.smiles.expiries if market.smiles else (*curves.rate.times, *curves.dividend.times)
    )
    return np.unique(times)


def by_expiry(market: Market, quotes: "Quotes | None" = None) -> list[list[float | None]]:
    """Rows under `HEADER`, with None for what is unknown. At the money is at the forward."""
    times = expiries(market) if quotes is None else np.unique(quotes.expiry)
    forwards, unknown = market.forward(times), [None] * len(times)
    vols = market.implied_vol(forwards, times).tolist() if market.smiles else unknown
    fits: list[tuple[float | None, ...]] = [(None, None, None)] * len(times)
    if quotes is not None:
        fitted = market.implied_vol(quotes.strike, quotes.expiry)
        fits = [
            (
                int(rows.sum()),
                rmse(fitted[rows] - quotes.iv[rows]),
                inside_spread(quotes.bid_iv[rows], quotes.ask_iv[rows], fitted[rows]),
            )
            for rows in (quotes.expiry == time for time in times)
        ]
    columns = (times.tolist(), forwards.tolist(), market.discount(times).tolist(), vols)
    return [[*row, *fit] for *row, fit in zip(*columns, fits, strict=True)]

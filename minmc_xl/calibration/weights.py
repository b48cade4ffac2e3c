"""How much each quote's squared error counts."""

from typing import Any

import numpy as np

from minmc_xl import black
from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes import Quotes
from minmc_xl.quotes.quotes import as_numbers
from minmc_xl.quotes.settings import choice

SCHEMES = ("equal", "vega", "bid-ask", "given")
_TIGHTEST = 0.1
"""A spread counts as at least this share of the median, so one locked quote cannot rule a fit."""


def read_weights(weights: Any, quotes: Quotes) -> tuple[str, Floats]:
    """The scheme's name and the weights. By default, the quotes' own if they have any."""
    if weights is None:
        weights = "equal" if quotes.weight is None else "given"
    scheme = choice("weights", weights, SCHEMES) if isinstance(weights, str) else "given"
    if scheme == "equal":
        return scheme, np.ones(len(quotes))
    if scheme == "vega":
        root = np.sqrt(quotes.expiry)
        vega = root * black.partials(quotes.forward, quotes.strike, quotes.iv * root, 1.0).s
        return scheme, vega * quotes.discount
    if scheme == "bid-ask":
        return scheme, _from_spreads(quotes.ask_iv - quotes.bid_iv)
    quotes.require_in_order("weights", weights)
    return scheme, _given(quotes.weight if isinstance(weights, str) else weights, len(quotes))


def _from_spreads(spreads: Floats) -> Floats:
    known = spreads[spreads > 0]
    if not len(known):
        raise InputError("weights is bid-ask, but the quotes have no bid and ask")
    spreads = np.where(np.isnan(spreads), known.max(), spreads)
    return np.maximum(spreads, _TIGHTEST * np.median(known)) ** -2.0


def _given(weights: Any, count: int) -> Floats:
    if weights is None:
        raise InputError("weights is given, but the quotes have no weight column")
    values = as_numbers("weights", weights).ravel()
    if len(values) != count:
        raise InputError(f"there are {len(values):,} weights for {count:,} quotes")
    if not ((values >= 0) & np.isfinite(values)).all() or not values.any():
        raise InputError(
            "weights must be finite, with none missing, not negative, and not all zero"
        )
    return values / values.max()

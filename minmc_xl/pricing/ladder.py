"""A book's profit and loss under shocks to the spot and to volatility."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.model import Model
from minmc_xl.pricing.pairing import finite, paired

MAX_PRICES = 200_000_000
BATCH_ROWS = 65_536


class Ladder(NamedTuple):
    """Each array has a row for each spot shock and a column for each vol shock."""

    profit: Floats
    """NaN where a trade is refused."""
    culprit: NDArray[np.intp]
    """The first refused trade, or -1."""
    explain: Callable[[int, int], str]
    """Why that trade is refused in that cell."""


def ladder(
    model: Model,
    spot_shocks: ArrayLike,
    vol_shocks: ArrayLike,
    quantity: ArrayLike = 1.0,
    **inputs: Any,
) -> Floats:
    """Profit and loss, with a row for each spot shock and a column for each vol shock.

    A spot shock is relative: -0.1 is down 10%. A vol shock is added as for vega: to each
    volatility, and to the square root of each variance. Raises `InputError` for a refused trade.
    """
    spots, vols = finite("spot_shocks", spot_shocks), finite("vol_shocks", vol_shocks)
    book, quantities = paired(model.book(inputs), "quantity", quantity)
    result = revalue(model, book, quantities, spots.ravel(), vols.ravel())
    for down, across in np.argwhere(result.culprit >= 0)[:1].tolist():
        raise InputError(f"trade {result.culprit[down, across]}: {result.explain(down, across)}")
    return result.profit


def revalue(
    model: Model, book: Book, quantity: Floats, spot_shocks: Floats, vol_shocks: Floats
) -> Ladder:
    """The ladder of one model's book. A refused trade spoils its cells, and raises nothing."""
    model.card.require_option("ladder")
    trades, shape = len(quantity), (len(spot_shocks), len(vol_shocks))
    if (prices := max(trades, 1) * shape[0] * shape[1]) > MAX_PRICES:
        raise InputError(f"the ladder needs {prices:,} prices; the limit is {MAX_PRICES:,}")
    profit, culprit = np.zeros(shape), np.full(shape, -1, dtype=np.intp)
    today = model.evaluate(book)
    if today.refused.any():
        first = int(today.refused.argmax())
        return Ladder(
            profit + np.nan, np.full_like(culprit, first), lambda *_: today.explain(first)
        )

    moved = np.flatnonzero(np.logical_or.outer(spot_shocks, vol_shocks) & (trades > 0))
    step = max(BATCH_ROWS // max(trades, 1), 1)
    for start in range(0, len(moved), step):
        cells = np.unravel_index(moved[start : start + step], shape)
        shocked = _shocked(model, book, spot_shocks[cells[0]], vol_shocks[cells[1]])
        change = model.evaluate(shocked).values["price"].reshape(-1, trades) - today.values["price"]
        refused = np.isnan(change)
        profit[cells] = (change * quantity).sum(axis=1)
        culprit[cells] = np.where(refused.any(axis=1), refused.argmax(axis=1), -1)

    def explain(down: int, across: int) -> str:
        spot, vol = spot_shocks[[down]], vol_shocks[[across]]
        trade = _shocked(model, book.take(culprit[down, [across]]), spot, vol)
        negative = any(np.isnan(trade.columns[name][0]) for name in model.card.parameters)
        why = "its vol would be negative" if negative else model.evaluate(trade).explain(0)
        return f"with spot {spot[0]:+.2%} and vol {vol[0]:+.2%}, {why}"

    return Ladder(profit, culprit, explain)


def _shocked(model: Model, book: Book, spot_shocks: Floats, vol_shocks: Floats) -> Book:
    """The whole book once for each pair of shocks."""
    trades = book.matrix.shape[1]
    shocked = book.repeated(len(spot_shocks))
    columns = {name: column.reshape(-1, trades) for name, column in shocked.columns.items()}
    columns["spot"] *= 1 + spot_shocks[:, None]
    for item in model.card.inputs:
        if item.role == "parameter" and item.unit in ("variance", "volatility"):
            is_variance, level = item.unit == "variance", book.columns[item.name]
            vol = (np.sqrt(level) if is_variance else level) + vol_shocks[:, None]
            columns[item.name][:] = np.where(vol < 0, np.nan, vol * vol if is_variance else vol)
    return shocked

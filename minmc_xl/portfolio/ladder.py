"""A book's profit and loss under shocks to the spot and to volatility."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from minmc_xl.arrays import Floats, Rows
from minmc_xl.engines import budget
from minmc_xl.errors import InputError
from minmc_xl.portfolio import positions
from minmc_xl.portfolio.blotter import Blotter
from minmc_xl.portfolio.columns import Faults
from minmc_xl.portfolio.model_names import load_named
from minmc_xl.pricing import Book, Model
from minmc_xl.pricing.pairing import finite, paired
from minmc_xl.tables.arrays import as_array, require_aligned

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
    model: Model | str,
    spot_shocks: ArrayLike,
    vol_shocks: ArrayLike,
    quantity: ArrayLike = 1.0,
    **inputs: Any,
) -> Floats:
    """Profit and loss, with a row for each spot shock and a column for each vol shock.

    A spot shock is relative: -0.1 is down 10%. A vol shock is added as for vega: to each
    volatility, and to the square root of each variance. `side` and `multiplier` may stand among
    the inputs. Raises `InputError` for a refused trade.
    """
    model = load_named(model)
    spots, vols = finite("spot_shocks", spot_shocks), finite("vol_shocks", vol_shocks)
    require_aligned({"quantity": quantity, **inputs})
    names = [name for name in positions.ITEMS if name in inputs and name not in model.inputs]
    given = {"quantity": finite("quantity", quantity)}
    given |= {name: as_array(name, inputs.pop(name)) for name in names}
    try:
        columns = np.broadcast_arrays(*given.values())
    except ValueError:
        raise InputError(f"the sizes of {' and '.join(given)} do not match") from None
    flat, faults = {name: c.ravel() for name, c in zip(given, columns, strict=True)}, Faults()
    held = positions.positions(flat, np.arange(columns[0].size), faults)
    _require_none(faults, first=0)
    book, held = paired(model.book(inputs), "quantity", held.reshape(columns[0].shape))
    is_dated = inputs.get("valuation_date") is not None
    part = (model, np.arange(len(book)), book)
    return require_whole(_total([part], held, spots.ravel(), vols.ravel(), is_dated=is_dated))


def of_blotter(blotter: Blotter, spot_shocks: Floats, vol_shocks: Floats, *, first: int) -> Ladder:
    """The ladder of all the trades, which messages number from `first`."""
    held = blotter.positions
    _require_none(blotter.faults, first=first)
    found = _total(blotter.parts, held, spot_shocks, vol_shocks, is_dated=blotter.is_dated)
    return found._replace(culprit=np.where(found.culprit < 0, -1, found.culprit + first))


def require_whole(found: Ladder) -> Floats:
    for down, across in np.argwhere(found.culprit >= 0)[:1].tolist():
        raise InputError(f"trade {found.culprit[down, across]}: {found.explain(down, across)}")
    return found.profit


def _require_none(faults: Faults, *, first: int) -> None:
    for trade in sorted(faults)[:1]:
        raise InputError(f"trade {trade + first}: {faults[trade]}")


def _total(
    parts: Sequence[tuple[Model, Rows, Book]],
    held: Floats,
    spot_shocks: Floats,
    vol_shocks: Floats,
    *,
    is_dated: bool,
) -> Ladder:
    """A trade that expired before the valuation date neither gains nor loses."""
    shape = (len(spot_shocks), len(vol_shocks))
    if (prices := max(len(held), 1) * shape[0] * shape[1]) > MAX_PRICES:
        raise InputError(f"the ladder needs {prices:,} prices; the limit is {MAX_PRICES:,}")
    profit, culprit = np.zeros(shape), np.full(shape, -1, dtype=np.intp)
    ladders = []
    for model, rows, book in parts:
        model.card.require_option("ladder")
        if is_dated and (expired := book.columns["expiry"] < 0).any():
            live = np.flatnonzero(~expired)
            rows, book = rows[live], book.take(live)
        ladders.append(found := _revalue(model, book, held[rows], spot_shocks, vol_shocks))
        profit += found.profit
        new = (culprit < 0) & (found.culprit >= 0)
        culprit[new] = rows[found.culprit[new]]

    def explain(down: int, across: int) -> str:
        return next(e.explain(down, across) for e in ladders if e.culprit[down, across] >= 0)

    return Ladder(profit, culprit, explain)


def _revalue(
    model: Model, book: Book, quantity: Floats, spot_shocks: Floats, vol_shocks: Floats
) -> Ladder:
    """The ladder of one model's book. A refused trade spoils its cells, and raises nothing."""
    trades, shape = len(quantity), (len(spot_shocks), len(vol_shocks))
    profit, culprit = np.zeros(shape), np.full(shape, -1, dtype=np.intp)
    today = model.evaluate(book)
    if today.refused.any():
        first = int(today.refused.argmax())
        return Ladder(
            profit + np.nan, np.full_like(culprit, first), lambda *_: today.explain(first)
        )

    # Spot shocks run fastest, so that those which can share a grid are in one batch.
    moved = np.flatnonzero(np.logical_or.outer(vol_shocks, spot_shocks) & (trades > 0))
    step = max(BATCH_ROWS // max(trades, 1), 1)
    for start in range(0, len(moved), step):
        cells = np.unravel_index(moved[start : start + step], shape[::-1])[::-1]
        shocked = _shocked(model, book, spot_shocks[cells[0]], vol_shocks[cells[1]])
        change = model.evaluate(shocked).values["price"].reshape(-1, trades) - today.values["price"]
        refused = np.isnan(change)
        profit[cells] = (change * quantity).sum(axis=1)
        culprit[cells] = np.where(refused.any(axis=1), refused.argmax(axis=1), -1)

    late = budget.out_of_time()

    def explain(down: int, across: int) -> str:
        spot, vol = spot_shocks[[down]], vol_shocks[[across]]
        trade = _shocked(model, book.take(culprit[down, [across]]), spot, vol)
        negative = any(np.isnan(trade.columns[name][0]) for name in model.card.parameters)
        with budget.time_limit(0 if late else math.inf):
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

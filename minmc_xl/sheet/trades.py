"""The sheet functions that value trades."""

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.portfolio import Part, Valuation, positions, units
from minmc_xl.portfolio.columns import at_rows
from minmc_xl.portfolio.ladder import of_blotter
from minmc_xl.portfolio.valuation import refused
from minmc_xl.pricing import Result
from minmc_xl.pricing.solve import find
from minmc_xl.sheet.portfolio import Arguments
from minmc_xl.surrogate.card import Input
from minmc_xl.tables import layout
from minmc_xl.tables.broadcast import Frame
from minmc_xl.tables.cells import Answer, Cell, CellError, Grid, clip
from minmc_xl.tables.grids import is_blank

TARGET = Input("target_price", "The price to reach", "money")

MAX_SHOCKS = 1001


def _cells(valuation: Valuation, width: int) -> list[list[Cell]]:
    """All the values of one trade after all those of the last, in rows of `width`."""
    size = valuation.blotter.frame.size
    values = np.array([*valuation.values.values()] or [np.full(size, np.nan)]).T
    blank = np.isnan(values)
    if not (np.count_nonzero(blank) or valuation.blotter.faults):
        return values.reshape(-1, width).tolist()
    cells = np.where(blank, np.array(None), values)
    cells[valuation.refused] = CellError.NUM
    cells[valuation.unreadable] = CellError.VALUE
    return cells.reshape(-1, width).tolist()


def _reason(valuation: Valuation, trade: int) -> str:
    return valuation.words(trade) or "This row is blank."


def _surface(arguments: Arguments, valuation: Valuation) -> Answer:
    """One value for each trade, where its inputs are."""
    width = arguments.frame.width
    return Answer(
        _cells(valuation, width), lambda row, column: _reason(valuation, row * width + column)
    )


def _table(valuation: Valuation) -> Answer:
    """A header, and a row for each trade. A surface of trades is read row by row."""
    header: list[Cell] = [*valuation.values] or ["price"]
    return Answer(
        [header, *_cells(valuation, len(header))],
        lambda row, column: _reason(valuation, row - 1) if row else "This is the header.",
    )


def price(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    arguments = Arguments(model, inputs)
    return _surface(arguments, Valuation(arguments.blotter, "price"))


def implied_vol(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    arguments = Arguments(model, inputs)
    return _surface(arguments, Valuation(arguments.blotter, "implied_vol"))


def greeks(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    return _table(Valuation(Arguments(model, inputs).blotter, "greeks"))


def check(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    return _table(
        Valuation(Arguments(model, inputs).blotter, lambda part: part.model.check(part.book))
    )


def explain(model: Grid | None = None, *inputs: Grid | None) -> Answer:
    try:
        arguments = Arguments(model, inputs)
        valuation = Valuation(arguments.blotter, "error")
    except InputError as error:
        return Answer([[clip(refused(str(error)))]])
    frame = arguments.frame
    texts = [text and clip(text) for text in map(valuation.words, range(frame.size))]
    return Answer([texts[at : at + frame.width] for at in range(0, frame.size, frame.width)])


def solve(
    model: Grid | None = None,
    input_name: Grid | None = None,
    target_price: Grid | None = None,
    *inputs: Grid | None,
) -> Answer:
    names = [cell for row in input_name or () for cell in row]
    if len(names) != 1 or not isinstance(names[0], str) or is_blank(names[0]):
        raise InputError('input_name must be one name, such as "strike"')
    if target_price is None:
        raise InputError("target_price is missing")
    if len(target_price) > 1 and layout.has_labels(target_price, frozenset()):
        target_price = target_price[1:]  # a column of prices, taken with its header
    given = layout.entry(TARGET.name, target_price)
    arguments = Arguments(model, inputs, free=names[0], extra=given)
    blotter, frame = arguments.blotter, arguments.frame
    numbers = at_rows(units.numbers(frame.values(given)), frame.rows)
    target = np.full(frame.size, np.nan)
    target[frame.rows] = positions.finite(TARGET, numbers, frame.rows, blotter.faults)

    def run(part: Part) -> Result:
        return find(part.model, part.book, target[part.rows], str(blotter.free))

    return _surface(arguments, Valuation(blotter, run))


def ladder(
    model: Grid | None = None,
    spot_shocks: Grid | None = None,
    vol_shocks: Grid | None = None,
    *inputs: Grid | None,
) -> Answer:
    """Spot runs down and vol across, unless the shocks themselves lie the other way round."""
    spots, vols = _Shocks("spot_shocks", spot_shocks), _Shocks("vol_shocks", vol_shocks)
    found = of_blotter(Arguments(model, inputs).blotter, spots.sizes, vols.sizes, first=1)
    profit = found.profit
    cells = np.where(np.isfinite(profit), profit.astype(object), np.array(CellError.NUM))
    cells[spots.faulty], cells[:, vols.faulty] = CellError.VALUE, CellError.VALUE
    cells[spots.blank], cells[:, vols.blank] = None, None
    turned = not spots.run_down and not vols.run_across and (spots.run_across or vols.run_down)

    def reason(row: int, column: int) -> str:
        down, across = (column, row) if turned else (row, column)
        if spots.faulty[down] or vols.faulty[across]:
            return refused("this shock is not a number")
        if (culprit := found.culprit[down, across]) >= 0:
            return refused(f"trade {culprit}: {found.explain(down, across)}")
        return "Every trade was priced."

    return Answer((cells.T if turned else cells).tolist(), reason)


class _Shocks:
    """A row or a column of shocks. One that is blank or faulty has a size of zero."""

    def __init__(self, name: str, grid: Grid | None) -> None:
        if grid is None or all(map(layout.is_blank_row, grid)):
            raise InputError(f"{name} is missing; give 0 for none")
        entries = [layout.entry(name, grid)]
        frame = Frame(entries)
        if min(frame.height, frame.width) > 1 or frame.size > MAX_SHOCKS:
            raise InputError(f"{name} must be one row or column of at most {MAX_SHOCKS:,} cells")
        self.run_down, self.run_across = frame.height > 1, frame.width > 1
        cells = np.ravel(units.numbers(frame.values(entries[0]))).tolist()
        sizes: Floats = np.array([np.nan if isinstance(c, str) else c for c in cells], np.float64)
        self.blank = ~np.isin(np.arange(frame.size), frame.rows)
        self.faulty = ~np.isfinite(sizes) & ~self.blank
        self.sizes = np.where(np.isfinite(sizes), sizes, 0.0)

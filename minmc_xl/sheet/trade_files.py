"""A CSV file or workbook of trades, as the cells that the same ranges would hold in a sheet."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minmc_xl.errors import InputError
from minmc_xl.market import Market
from minmc_xl.market.columns import require_one_reading
from minmc_xl.market.tables import carried_rows
from minmc_xl.tables import dates, layout, titles, vocabulary
from minmc_xl.tables.grids import MAX_FILE_BYTES, Grids, is_blank, read_grids
from minmc_xl.tables.numbers import Numbers

_DATED = {"expiry", "valuation_date", "start", "first_fixing", "ex_date"}
_WORDS = {*vocabulary.TERMS, *vocabulary.SETTINGS, "underlying", "market", "currency"}
_LISTS_TRADES = {"strike", "moneyness", "barrier", "quantity", "option_type"}
_SCHEDULES = ("rate_curve", "dividend_curve", "cash_dividends")
_LONGEST_BLOCK = 100


@dataclass(frozen=True)
class Sheet:
    """A table or a name/value block, whose numbers and dates have been read."""

    name: str
    cells: list[Any]
    header: int | None = None
    """The row of a table's header, counted from zero. None for a block."""
    written: Sequence[Sequence[Any]] = ()
    """The same rows as the file has them."""
    label: str | None = None
    """For a curve or a table of dividends: the label that it goes under."""

    @property
    def arguments(self) -> list[Any]:
        return [[[self.label]], self.cells] if self.label else [self.cells]


def read_sheets(path: Path, own: frozenset[str], wanted: Sequence[str] = ()) -> list[Sheet]:
    """Every sheet that holds inputs, hidden or not, with the trades first.

    `wanted` picks among the sheets of trades and, if it names any other, among the others too.
    """
    if path.suffix.lower() == ".json":
        return [_calibration(path)]
    grids = read_grids(path, hidden=True)
    by_name = {name.casefold(): name for name in grids}
    for name in wanted:
        if name.casefold() not in by_name:
            raise InputError(f"{path.name} has no sheet {name!r}; it has {', '.join(grids)}")
    picked = {by_name[name.casefold()] for name in wanted}
    kinds = {name: kind for name, grid in grids.items() if (kind := _kind(name, grid, own))}
    trades = [name for name, kind in kinds.items() if kind == "trades"]
    others = [name for name in kinds if name not in trades]
    if not trades:  # beside no trades, expiries with rates are the trades
        kinds = {name: "inputs" if kind == "rate_curve" else kind for name, kind in kinds.items()}
    trades = [n for n in trades if n in picked] or [n for n in trades if n not in grids.hidden]
    others = [name for name in others if name in picked] or others
    if len(trades) > 1:
        raise InputError(f"{path.name} has trades on {' and '.join(trades)}; pick one with --sheet")
    if not any(kinds[name] != "unknown" for name in trades + others):
        raise InputError(f"{path.name} has no header row with inputs such as strike and expiry")
    sheets = [
        _schedule(name, grids[name], kinds[name], grids.separator)
        if kinds[name] in _SCHEDULES
        else _sheet(name, grids, own)
        for name in trades + others
    ]
    return sorted(
        sheets,
        key=lambda sheet: (sheet.name not in trades, bool(sheet.label), sheet.header is None),
    )


def read_schedule(path: Path, label: str) -> Sheet:
    """A file that holds one curve, or one table of dividends."""
    sheets = read_grids(path)
    grids = [grid for grid in sheets.values() if not all(map(layout.is_blank_row, grid))]
    if len(grids) > 1:
        raise InputError(
            f"{path.name} has several sheets; save the {label.replace('_', ' ')} alone"
        )
    return _schedule(path.stem, grids[0], label, sheets.separator)


def _schedule(name: str, grid: list[list[Any]], label: str, separator: str | None) -> Sheet:
    require_one_reading(grid, separator, is_cash=label == "cash_dividends")
    return Sheet(name, grid, label=label)


def _kind(name: str, grid: Sequence[Sequence[Any]], own: frozenset[str]) -> str | None:
    """One of `_SCHEDULES`, "trades", "inputs", or "unknown" for numbers beside unknown labels."""
    top = grid[: layout.TITLE_ROWS]
    if all(map(layout.is_blank_row, top)):
        return None
    top = layout.without_margins(top)
    header = layout.header_row(top, own)
    names = set() if header is None else {_name(cell, own) for cell in top[header]} - {None}
    if names & _LISTS_TRADES:
        return "trades"
    if (label := vocabulary.name_of(name)) in _SCHEDULES and "spot" not in names:
        return label
    if (
        vocabulary.key(name) == "dividends"
        and "spot" not in names
        and names != {"underlying", "dividend"}
        and header is not None
    ):
        return "cash_dividends"
    if (
        "expiry" in names
        and names & {"rate", "discount"}
        and names <= {"expiry", "rate", "discount", "underlying", "currency"}
    ):
        return "rate_curve"
    if any(_name(cell, own) for row in top for cell in row):
        return "inputs"
    stated = len(grid) <= _LONGEST_BLOCK and any(any(titles.statements(row, own)) for row in top)
    return "unknown" if stated else None


def _name(cell: Any, own: frozenset[str]) -> str | None:
    found = vocabulary.meaning(cell, own) if isinstance(cell, str) else None
    return found and found.name


def _calibration(path: Path) -> Sheet:
    try:
        with path.open("rb") as file:
            fit = json.loads(file.read(MAX_FILE_BYTES))
        rows: list[Any] = [[name, float(value)] for name, value in fit["parameters"].items()]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError):
        rows = []
    if not rows:
        raise InputError(
            f"{path.name} is not what `minmc calibrate --json` prints; give a market with --market"
        )
    rows.append(["converged", fit.get("converged", True)])
    rows += carried_rows(Market.load(path)) if fit.get("market") else []
    return Sheet(path.stem, rows)


def _sheet(name: str, grids: Grids, own: frozenset[str]) -> Sheet:
    written = list(layout.without_margins(grids[name]))
    header = layout.header_row(written, own)
    if header is None:
        above = [(row[0], row[1:]) for row in written]
        columns = []
    else:
        # A title keeps its line; what it states is read as a block's row is.
        above = [
            (label, [value])
            for row in written[:header]
            for label, value in titles.statements(row, own)
        ]
        columns = [(column[0], column[1:]) for column in zip(*written[header:], strict=True)]
    lines = above + columns
    names = [_name(label, own) for label, _ in lines]
    numeric = [(name not in _WORDS or name in own) and name is not None for name in names]
    numbers = Numbers(
        [cells for (_, cells), is_one in zip(lines, numeric, strict=True) if is_one],
        grids.separator,
    )
    dated = (cells for name, (_, cells) in zip(names, lines, strict=True) if name in _DATED)
    order = dates.date_order(set().union(*dated))
    read = [
        [
            label,
            *(
                _read(label, cells, numbers, order if name in _DATED else None)
                if is_one or header is None
                else cells
            ),
        ]
        for name, is_one, (label, cells) in zip(names, numeric, lines, strict=True)
    ]
    if header is None:
        return Sheet(
            name,
            [
                row if is_one else list(raw)
                for row, raw, is_one in zip(read, written, numeric, strict=True)
            ],
        )
    padding = [None] * (len(columns) - 2)
    stated = [[*line, *padding] for line in read[: len(above)]]
    table = list(zip(*read[len(above) :], strict=True))
    if stated and len(columns) < 2:
        table = [(*row, None) for row in table]
    return Sheet(name, [*stated, *table], header, written)


def _read(
    label: object, cells: Sequence[Any], numbers: Numbers, order: str | None
) -> Sequence[Any]:
    """The cells under one label, with the file's decimal mark and order of day and month."""
    try:
        values = numbers.column(cells).tolist()
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    read = [
        cell
        if math.isnan(value)
        else f"{100 * value:.15g} %"
        if type(cell) is str and "%" in cell
        else value
        for cell, value in zip(cells, values, strict=True)
    ]
    if order:
        days = {cell: _in_order(cell, order) for cell in set(read) if isinstance(cell, str)}
        return [days.get(cell, cell) for cell in read]
    return read


def _in_order(text: str, order: str) -> str:
    """A date that could be read both ways, written so that it cannot."""
    try:
        if not is_blank(text):
            dates.serial(text)
    except dates.AmbiguousDate:
        return dates.in_iso_form(text, order)
    except InputError:
        pass
    return text

"""A CSV file or workbook of trades, as the cells that the same ranges would hold in a sheet."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minmc_xl.errors import InputError
from minmc_xl.tables import dates, layout, vocabulary
from minmc_xl.tables.grids import MAX_FILE_BYTES, is_blank, read_grids
from minmc_xl.tables.numbers import Numbers

_DATED = {"expiry", "valuation_date", "start", "first_fixing"}


@dataclass(frozen=True)
class Sheet:
    """A table or a name/value block, whose numbers and dates have been read."""

    name: str
    cells: list[Any]
    header: int | None
    """The row of a table's header, counted from zero. None for a block."""

    @property
    def is_list(self) -> bool:
        """Whether it is a table of more than one row."""
        rows = () if self.header is None else self.cells[self.header + 1 :]
        return sum(not layout.is_blank_row(row) for row in rows[: layout.TITLE_ROWS]) > 1


def read_sheets(path: Path, own: frozenset[str], wanted: Sequence[str] = ()) -> list[Sheet]:
    """The sheets that are `wanted`, or else all that hold inputs. The trades come first."""
    if path.suffix.lower() == ".json":
        return [_calibration(path)]
    grids = read_grids(path)
    by_name = {name.casefold(): name for name in grids}
    for name in wanted:
        if name.casefold() not in by_name:
            raise InputError(f"{path.name} has no sheet {name!r}; it has {', '.join(grids)}")
    names = [by_name[name.casefold()] for name in wanted] or list(grids)
    sheets = [_sheet(name, grids[name], own) for name in names if _has_inputs(grids[name], own)]
    if not sheets:
        raise InputError(f"{path.name} has no header row with inputs such as strike and expiry")
    if len(lists := [sheet.name for sheet in sheets if sheet.is_list]) > 1:
        raise InputError(f"{path.name} has trades on {' and '.join(lists)}; pick one with --sheet")
    return sorted(sheets, key=lambda sheet: (not sheet.is_list, sheet.header is None))


def _has_inputs(grid: Sequence[Sequence[Any]], own: frozenset[str]) -> bool:
    cells = (cell for row in grid[: layout.TITLE_ROWS] for cell in row if isinstance(cell, str))
    return any(vocabulary.name_of(cell, own) for cell in cells)


def _calibration(path: Path) -> Sheet:
    try:
        with path.open("rb") as file:
            rows = [
                [name, float(v)]
                for name, v in json.loads(file.read(MAX_FILE_BYTES))["parameters"].items()
            ]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError):
        rows = []
    if not rows:
        raise InputError(f"{path.name} is not what `minmc calibrate --json` prints")
    return Sheet(path.stem, rows, None)


def _sheet(name: str, grid: list[Any], own: frozenset[str]) -> Sheet:
    grid = list(layout.without_margins(grid))
    numbers = Numbers(grid)
    header = layout.header_row(grid, own)
    above = grid if header is None else grid[:header]
    lines = [(row[0], row[1:]) for row in above]
    columns = [] if header is None else list(zip(*grid[header:], strict=True))
    lines += [(column[0], column[1:]) for column in columns]

    names = [
        vocabulary.name_of(label, own) if isinstance(label, str) else None for label, _ in lines
    ]
    dated = (cells for name, (_, cells) in zip(names, lines, strict=True) if name in _DATED)
    order = dates.date_order(set().union(*dated))
    read = [
        [label, *_read(label, name, cells, numbers, order)]
        for name, (label, cells) in zip(names, lines, strict=True)
    ]
    return Sheet(name, [*read[: len(above)], *zip(*read[len(above) :], strict=True)], header)


def _read(
    label: object, name: str | None, cells: Sequence[Any], numbers: Numbers, order: str | None
) -> Sequence[Any]:
    """The cells under one label, with the file's decimal mark and order of day and month."""
    if name == "model" or (name is None and vocabulary.is_bystander(str(label))):
        return cells
    try:
        values = numbers.column(cells).tolist()
    except InputError as error:
        if name is None:
            return cells
        raise InputError(f"{label}: {error}") from None
    read = [cell if math.isnan(value) else value for cell, value in zip(cells, values, strict=True)]
    if name in _DATED and order:
        days = {cell: _in_order(cell, order) for cell in set(read) if isinstance(cell, str)}
        return [days.get(cell, cell) for cell in read]
    return read


def _in_order(text: str, order: str) -> str:
    """A date that could be read both ways, written so that it cannot."""
    try:
        if not is_blank(text):
            dates.serial(text)
    except dates.AmbiguousDate:
        return dates.to_date(dates.serial(text, order)).isoformat()
    except InputError:
        pass
    return text

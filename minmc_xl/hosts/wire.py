"""Cells as they cross between a spreadsheet and the server.

They cross as COM hands them to Python: a number is a float, and an error is a negative integer
whose low word is the number that VBA's CVErr takes. So no number is ever turned into text.
"""

from datetime import datetime
from itertools import chain
from typing import Any

from minmc_xl.tables.cells import Cell, CellError, Grid
from minmc_xl.tables.date_system import to_serial

OMITTED = -2147352572
"""DISP_E_PARAMNOTFOUND: an argument that was left out, which a blank cell is not."""

ERROR_BASE = -2146828288
_ERRORS = {
    ERROR_BASE + number: error
    for number, error in {
        2000: CellError.NULL,
        2007: CellError.DIV0,
        2015: CellError.VALUE,
        2023: CellError.REF,
        2029: CellError.NAME,
        2036: CellError.NUM,
        2042: CellError.NA,
        2043: CellError.GETTING_DATA,
        2045: CellError.SPILL,
        2050: CellError.CALC,
    }.items()
}
CODES = {error: code for code, error in _ERRORS.items()}

_READY_TO_SEND = frozenset({float, str, bool})
_READY_TO_READ = _READY_TO_SEND | {type(None)}

Rows = list[list[Any]]
"""A rectangle on its way to the spreadsheet. COM would take a tuple for several results."""


def read(argument: Any) -> Grid | None:
    """One argument as a grid, or None if it was left out."""
    if type(argument) in _READY_TO_READ:
        return ((argument,),)
    if not isinstance(argument, tuple | list):
        return None if argument == OMITTED else ((_read_cell(argument),),)
    rows = argument if argument and isinstance(argument[0], tuple | list) else (argument,)
    if _READY_TO_READ.issuperset(map(type, chain.from_iterable(rows))):
        return rows
    return [[c if type(c) in _READY_TO_READ else _read_cell(c) for c in row] for row in rows]


def write(grid: Grid) -> Rows:
    """A result, with empty text for a blank cell, which a formula would otherwise show as 0."""
    if _READY_TO_SEND.issuperset(map(type, chain.from_iterable(grid))):
        return list(map(list, grid))
    return [[c if type(c) in _READY_TO_SEND else _write_cell(c) for c in row] for row in grid]


def _read_cell(value: Any) -> Cell:
    """What only an error cell or a caller in VBA sends: an integer, a date or a currency."""
    if isinstance(value, int) and 0 <= value - ERROR_BASE <= 0xFFFF:
        return _ERRORS.get(value, CellError.VALUE)  # Excel keeps adding kinds, such as #BUSY!
    if isinstance(value, datetime):
        return to_serial(value)
    try:
        return float(value)
    except (TypeError, ValueError):
        return CellError.VALUE


def _write_cell(cell: Cell) -> Any:
    if isinstance(cell, CellError):
        return CODES[cell]
    if cell is None:
        return ""
    return str(cell) if isinstance(cell, str) else float(cell)

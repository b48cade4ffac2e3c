"""What a spreadsheet hands over and takes back."""

import math
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from numbers import Real
from typing import NamedTuple

MAX_TEXT = 255
"""Excel turns a whole array into an error if one of its cells holds more characters."""


class CellError(Enum):
    """A spreadsheet error. Results hold only VALUE and NUM; arguments may hold any."""

    NULL = "#NULL!"
    DIV0 = "#DIV/0!"
    VALUE = "#VALUE!"
    REF = "#REF!"
    NAME = "#NAME?"
    NUM = "#NUM!"
    NA = "#N/A"
    GETTING_DATA = "#GETTING_DATA"
    SPILL = "#SPILL!"
    CALC = "#CALC!"


Cell = float | str | bool | CellError | None
"""None is a blank cell, and so is empty text. A date is its serial number."""

Grid = Sequence[Sequence[Cell]]
"""Rows of equal length. One value is a grid of one cell; an omitted argument is None."""


class Answer(NamedTuple):
    """A function's result, and the reason for its cell at (row, column), counted from zero."""

    cells: Grid
    reason: Callable[[int, int], str] = lambda row, column: "This cell holds no error."


def clip(text: str) -> str:
    """`text`, cut short if an array's cell cannot hold it."""
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + "…"


def rectangle(rows: Iterable[Sequence[object]]) -> list[list[Cell]]:
    """Rows of any lengths as a result: short rows padded, long text cut, and NaN left blank."""
    grid = [list(map(_cell, row)) for row in rows]
    width = max(map(len, grid))
    return [row + [None] * (width - len(row)) for row in grid]


def _cell(value: object) -> Cell:
    if value is None or isinstance(value, bool | CellError):
        return value
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    return clip(str(value))

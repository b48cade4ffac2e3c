"""Reading one input's values as numbers."""

import datetime
import numbers
import re
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Flags, Floats, Rows
from minmc_xl.surrogate.card import Input
from minmc_xl.tables import dates, vocabulary

LEVELS = ("strike", "barrier")
"""The inputs that may be written as a share of the spot."""

_PERCENT = re.compile(r"\s*(\d+\.?\d*(?:e[-+]?\d+)?|\.\d+)\s*%\s*", re.ASCII)


class Reading(NamedTuple):
    values: Floats
    """In the shape given, with NaN for a blank or unreadable one."""
    reasons: dict[int, str]
    """Why each is unreadable, by its flat index."""
    shares: Flags | None = None
    """Where a value is a share of the spot, if any is."""


def read(item: Input, array: NDArray[Any], valuation_date: Any = None) -> Reading:
    if item.choices:
        return _read_choices(item, array)
    if item.unit == "years" and (valuation_date is not None or array.dtype.kind not in "fiu"):
        values, reasons = dates.years(array, valuation_date)
        shape = np.broadcast_shapes(array.shape, np.shape(valuation_date))
        named = {index: f"{item.name}: {why}" for index, why in reasons.items()}
        return Reading(values.reshape(shape), named)
    return _read_numbers(item, array)


def _read_numbers(item: Input, array: NDArray[Any]) -> Reading:
    if array.dtype.kind in "fiu":
        return Reading(array.astype(np.float64, copy=False), {})
    cells = array.ravel().tolist()
    reasons, shares = {}, np.zeros(len(cells), dtype=bool)
    is_level = item.name in LEVELS and item.unit == "money"
    if not set(map(type, cells)) <= {float, type(None)} or array.dtype.kind != "O":
        for index, cell in enumerate(cells):
            if is_level and isinstance(cell, str) and (match := _PERCENT.fullmatch(cell)):
                cells[index], shares[index] = float(match[1]) / 100, True
            elif cell is not None and (array.dtype.kind != "O" or not _is_number(cell)):
                reasons[index] = f"{item.name} is {_shown(cell)}; it must be a number"
                cells[index] = None
    values = np.array(cells, dtype=np.float64).reshape(array.shape)
    return Reading(values, reasons, shares.reshape(array.shape) if shares.any() else None)


def _is_number(cell: object) -> bool:
    if isinstance(cell, int):
        return not isinstance(cell, bool) and cell.bit_length() < 1000
    return isinstance(cell, numbers.Real | Decimal)


def _shown(cell: object) -> str:
    return str(cell) if isinstance(cell, datetime.date) else repr(cell)[:60]


def choice_index(item: Input, cell: object) -> float:
    """NaN where `cell` is none of the choices."""
    choice = vocabulary.choice_of(cell, item.choices)
    return np.nan if choice is None else float(item.choices.index(choice))


def distinct(array: NDArray[Any]) -> tuple[list[str | None], Rows]:
    """The different texts in an array, with None for a blank, and which of them each entry is."""
    flat = array.ravel()
    found: list[Any] = []
    # A column mostly holds few spellings: number them from 1, with one comparison each.
    spelling = np.zeros(flat.shape, dtype=np.int8)
    while flat.dtype.kind in "Ub" and len(found) < 8 and not spelling.all():
        word = flat[spelling.argmin()]
        found.append(str(word))
        spelling += (flat == word).view(np.int8) * len(found)
    codes, rest = spelling.astype(np.intp) - 1, np.flatnonzero(spelling == 0)
    cells = flat[rest].tolist()
    if not set(map(type, cells)) <= {str, type(None)}:
        cells = [None if cell is None or cell != cell else str(cell) for cell in cells]
    numbered = {cell: at for at, cell in enumerate(dict.fromkeys(cells), start=len(found))}
    codes[rest] = np.fromiter(map(numbered.__getitem__, cells), np.intp, len(cells))
    return [*found, *numbered], codes.reshape(array.shape)


def _read_choices(item: Input, array: NDArray[Any]) -> Reading:
    words, codes = distinct(array)
    indices = np.array([np.nan if word is None else choice_index(item, word) for word in words])
    unread = (
        np.isnan(indices) & [word is not None for word in words] if words else np.empty(0, bool)
    )
    rows = np.flatnonzero(unread[codes]).tolist() if unread.any() else []
    allowed = ", ".join(item.choices)
    reasons = {
        row: f"{item.name} is {_shown(words[codes.flat[row]])}; it must be one of {allowed}"
        for row in rows
    }
    return Reading(np.asarray(indices[codes]), reasons)

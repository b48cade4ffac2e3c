"""Reading one input's values as numbers."""

import datetime
import numbers
import re
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Flags, Floats, Rows
from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Input
from minmc_xl.tables import dates, vocabulary
from minmc_xl.tables.arrays import distinct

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


def texts(array: NDArray[Any]) -> tuple[list[str | None], Rows]:
    """An array's different values as text, with None for a blank, and which each entry is."""
    try:
        cells, codes = distinct(array)
    except TypeError:
        raise InputError("a value must be a number, text or a date") from None
    return [None if cell is None or cell != cell else str(cell) for cell in cells], codes


def _read_choices(item: Input, array: NDArray[Any]) -> Reading:
    words, codes = texts(array)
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

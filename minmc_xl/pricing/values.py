"""Reading one input's values as numbers.

Each reader returns float64 values in the shape given, with NaN for a blank or unreadable one, and
the reason for each unreadable one by its flat index.
"""

import datetime
import numbers
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Input
from minmc_xl.tables import dates

Reading = tuple[Floats, dict[int, str]]

_OTHER_SPELLINGS = {
    "call": ("c", "calls"),
    "put": ("p", "puts"),
    "true": ("yes", "y", "1", "1.0"),
    "false": ("no", "n", "0", "0.0"),
    "up-out": ("up-and-out", "uo"),
    "up-in": ("up-and-in", "ui"),
    "down-out": ("down-and-out", "do"),
    "down-in": ("down-and-in", "di"),
}
_SEPARATORS = str.maketrans("", "", " -_&")


def as_array(name: str, value: Any) -> NDArray[Any]:
    """`value` as an array in which numbers have not become text, nor masked entries numbers."""
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), np.array(None), value.data)
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} has rows of unequal length") from None
    if array.dtype.kind == "U" and not isinstance(value, np.ndarray | str):
        return np.asarray(value, dtype=object)
    return array


def read(item: Input, array: NDArray[Any], valuation_date: Any = None) -> Reading:
    if item.choices:
        return _read_choices(item, array)
    if item.unit == "years" and (valuation_date is not None or array.dtype.kind not in "fiu"):
        values, reasons = dates.years(array, valuation_date)
        shape = np.broadcast_shapes(array.shape, np.shape(valuation_date))
        return values.reshape(shape), {i: f"{item.name}: {why}" for i, why in reasons.items()}
    return _read_numbers(item.name, array)


def _read_numbers(name: str, array: NDArray[Any]) -> Reading:
    if array.dtype.kind in "fiu":
        return array.astype(np.float64, copy=False), {}
    cells = array.ravel().tolist()
    reasons = {}
    if not set(map(type, cells)) <= {float, type(None)} or array.dtype.kind != "O":
        for index, cell in enumerate(cells):
            if cell is not None and (array.dtype.kind != "O" or not _is_number(cell)):
                reasons[index] = f"{name} is {_shown(cell)}; it must be a number"
                cells[index] = None
    return np.array(cells, dtype=np.float64).reshape(array.shape), reasons


def _is_number(cell: object) -> bool:
    if isinstance(cell, int):
        return not isinstance(cell, bool) and cell.bit_length() < 1000
    return isinstance(cell, numbers.Real | Decimal)


def _shown(cell: object) -> str:
    return str(cell) if isinstance(cell, datetime.date) else repr(cell)[:60]


@cache
def spellings(choices: tuple[str, ...]) -> dict[str, float]:
    """Each accepted spelling, in lower case and without separators, with its choice's index."""
    return {
        word.lower().translate(_SEPARATORS): float(index)
        for index, choice in enumerate(choices)
        for word in (choice, *_OTHER_SPELLINGS.get(choice, ()))
    }


def choice_index(item: Input, cell: object) -> float:
    """NaN where `cell` is none of the choices."""
    return spellings(item.choices).get(str(cell).lower().translate(_SEPARATORS), np.nan)


def _read_choices(item: Input, array: NDArray[Any]) -> Reading:
    flat = array.ravel()
    # A column holds few spellings: number them from 1, with one comparison each.
    spelling, indices = np.zeros(flat.shape, dtype=np.int8), [np.nan]
    while flat.dtype.kind in "Ub" and len(indices) <= 8 and not spelling.all():
        word = flat[spelling.argmin()]
        spelling += (flat == word).view(np.int8) * len(indices)
        indices.append(choice_index(item, word))
    codes, rest = np.take(indices, spelling), np.flatnonzero(spelling == 0)
    words = list(map(str, flat[rest].tolist()))
    known = {word: choice_index(item, word) for word in set(words)}
    codes[rest] = list(map(known.__getitem__, words))
    unread = np.flatnonzero(np.isnan(codes))
    allowed = ", ".join(item.choices)
    reasons = {
        index: f"{item.name} is {_shown(cell)}; it must be one of {allowed}"
        for index, cell in zip(unread.tolist(), flat[unread].tolist(), strict=True)
        if cell is not None
    }
    return codes.reshape(array.shape), reasons

"""What Python callers give, as arrays in which nothing has changed its meaning.

pandas is never imported: its objects are told by what they have.
"""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Rows
from minmc_xl.errors import InputError

_SLOT_BITS = 12
_SLOTS = 1 << _SLOT_BITS
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""Knuth's multiplicative hash: 2^64 over the golden ratio."""
_MISSING = ("NAType", "NaTType", "MaskedConstant")


def as_array(name: str, value: Any) -> NDArray[Any]:
    """`value` with None where it is masked or missing. numpy alone would make numbers of masked
    entries and of True, and text of the numbers in a list that also holds text.
    """
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), np.array(None), value.data)
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"{name} has rows of unequal length") from None
    if isinstance(value, list | tuple) and _has_merged_kinds(array, value):
        array = np.asarray(value, dtype=object)
    if array.dtype.kind == "O" and ("pandas" in sys.modules or not isinstance(value, np.ndarray)):
        cells = array.ravel().tolist()
        if missing := {kind for kind in set(map(type, cells)) if kind.__name__ in _MISSING}:
            blank = np.reshape([type(cell) in missing for cell in cells], array.shape)
            return np.where(blank, np.array(None), array)
    return array


def _has_merged_kinds(array: NDArray[Any], given: list[Any] | tuple[Any, ...]) -> bool:
    if array.dtype.kind in "fi" and ((array == 0) | (array == 1)).any():
        return not {bool, np.bool_}.isdisjoint(map(type, np.asarray(given, dtype=object).flat))
    return array.dtype.kind == "U"


def require_aligned(given: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose indexes differ: numpy would pair their values by position."""
    first: Any = None
    for name, value in given.items():
        index: Any = getattr(value, "index", None)
        if hasattr(index, "equals"):
            first = first or (name, index)
            if not first[1].equals(index):
                raise InputError(
                    f"{first[0]} and {name} have different indexes; align them, as with reindex, "
                    "or give their values with to_numpy()"
                )


def distinct(array: NDArray[Any]) -> tuple[list[Any], Rows]:
    """The different values in an array, and which of them each entry is. True is not 1."""
    flat = np.ascontiguousarray(array).reshape(-1)
    rows = stand_in = np.arange(len(flat))
    if len(flat) > _SLOTS:
        stand_in = _one_alike(flat)
        rows = np.flatnonzero(stand_in == rows)
    cells = flat[rows].tolist()
    if bool in set(map(type, cells)):
        cells = [str(cell) if type(cell) is bool else cell for cell in cells]
    numbers = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    codes = np.empty(len(flat), dtype=np.intp)
    codes[rows] = np.fromiter(map(numbers.__getitem__, cells), np.intp, len(cells))
    return list(numbers), codes.take(stand_in).reshape(array.shape)


def _one_alike(flat: NDArray[Any]) -> Rows:
    """For each entry, one with the same bytes, found by hashing; failing that, the entry itself.

    Most columns hold few values, and this leaves few of them to be looked at one by one.
    """
    size = next(size for size in (8, 4, 2, 1) if flat.itemsize % size == 0)
    words = np.frombuffer(flat.tobytes(), f"u{size}").reshape(len(flat), -1).T
    hashes = np.zeros(len(flat), dtype=np.uint64)
    for word in words:
        hashes += word
        hashes *= _GOLDEN
    slots = (hashes >> np.uint64(64 - _SLOT_BITS)).view(np.intp)
    rows, last = np.arange(len(flat)), np.empty(_SLOTS, dtype=np.intp)
    last[slots] = rows
    other = last.take(slots)
    for word in words:
        differs = np.flatnonzero(word.take(other) != word)
        other[differs] = differs
    return other

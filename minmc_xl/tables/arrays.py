"""What Python callers give, as arrays in which nothing has changed its meaning.

pandas is never imported: its objects are told by what they have.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minmc_xl.errors import InputError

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
    if array.dtype.kind == "O":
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

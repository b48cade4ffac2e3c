"""Labelled columns, as a sheet, a file or a data frame gives them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Flags, Rows

Values = Any
"""One value for all trades, or a flat array with one for each. A blank is None or NaN."""


class Column(Protocol):
    """What was given under one label."""

    @property
    def label(self) -> str | int:
        """As it was written, or a position counted from zero."""

    @property
    def cells(self) -> Sequence[Any]: ...

    @property
    def height(self) -> int: ...


class Frame(Protocol):
    """Columns broadcast against one another."""

    size: int
    rows: Rows
    """The places that hold a trade; the others are blank."""

    def values(self, column: Any) -> Values: ...

    def is_shared(self, column: Any) -> bool:
        """Whether the column holds one value for all trades."""


Framer = Callable[[Sequence[Any]], Frame]


class Named(NamedTuple):
    """A column whose label is understood."""

    name: str
    unit: str | None
    column: Column
    ignored: bool = False
    """Listed under `ignore`, though it can change the price: only unknown words are passed over."""


class Field(NamedTuple):
    """A named column's values for each of a frame's places."""

    name: str
    unit: str | None
    label: str
    values: Values
    shared: bool
    """One value for all trades, or for all on an underlying: it serves the models that take it."""
    unmatched: Flags | None = None
    """For a table that is joined by underlying: the trades that it has no row for."""
    ignored: bool = False


def as_array(values: Values) -> NDArray[Any]:
    """An array keeps its type; a single value stays the object that it is."""
    return np.asarray(values, getattr(values, "dtype", object))


def at_rows(values: Values, rows: Rows) -> Values:
    """The values of some of the trades."""
    return values[rows] if type(values) is np.ndarray and len(rows) < len(values) else values


def is_given(values: Values) -> Flags:
    """Where the values are not blank."""
    array = np.asarray(values)
    if array.dtype.kind == "O":
        return np.asarray((array != np.array(None)) & (array == array))
    return ~np.isnan(array) if array.dtype.kind == "f" else np.ones(array.shape, dtype=bool)


class Faults(dict[int, str]):
    """Why a trade cannot be valued, by its place. The first reason stays."""

    def add(self, rows: Rows, where: Any, reason: str | Callable[[int], str]) -> None:
        """`where` flags some of `rows`, or all. A reason may be a function of the place in them."""
        if where is not False and np.any(where):
            for at in np.flatnonzero(np.broadcast_to(where, len(rows))).tolist():
                self.setdefault(int(rows[at]), reason if isinstance(reason, str) else reason(at))

"""Broadcasting a formula's ranges against each other, and reading their cells as arrays."""

import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minmc_xl.errors import InputError
from minmc_xl.tables.cells import Cell, CellError, Grid
from minmc_xl.tables.layout import Entry, is_blank_row

MAX_TRADES = 2_000_000

_NUMBERS = frozenset({float, int})


class Frame:
    """The rectangle that the ranges span. Each of its cells is a trade, unless it is blank.

    A row is blank where every range that runs down the sheet is blank in it, and likewise a column.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        ranges = [entry for entry in entries if len(entry.cells) > 1]
        if not ranges:
            self.height = self.width = self.size = 1
            self.rows = np.zeros(1, dtype=np.intp)
            self._one_row: set[int] = set()
            self._arrays: dict[int, NDArray[Any]] = {}
            return
        tall = {id(entry.table): entry for entry in ranges if entry.height > 1}
        # A range with one filled row is one row for all, unless it is as tall as another range:
        # then the two describe the same trades, and its blanks are blank inputs.
        heights = Counter(entry.height for entry in tall.values())
        self._one_row = {
            key
            for key, entry in tall.items()
            if heights[entry.height] == 1 and len(entry.table) == 2 and is_blank_row(entry.table[1])
        }
        running = [entry for key, entry in tall.items() if key not in self._one_row]
        self._arrays = {}
        down = self._all_filled(running, ranges)
        if down is None:
            down = _filled(entry.table for entry in running)
        across = _filled(_columns(entry) for entry in ranges if entry.width > 1)
        self.height, self.width = len(down), len(across)
        self.size = self.height * self.width
        if self.size > MAX_TRADES:
            raise InputError(f"the ranges make {self.size:,} trades; the limit is {MAX_TRADES:,}")
        self.rows = np.flatnonzero(np.outer(down, across))
        """The flat positions of the trades."""

    def _all_filled(self, running: Sequence[Entry], ranges: Sequence[Entry]) -> Any:
        """Every row of the longest table, if one of its columns is all numbers: the usual case."""
        longest = max((entry.table for entry in running), key=len, default=None)
        for entry in ranges:
            if entry.table is longest and type(entry.cells[0]) is float:
                array = self._arrays[id(entry)] = _array(entry.cells)
                if array.dtype.kind == "f" and not np.isnan(array).any():
                    return np.ones(len(entry.table), dtype=bool)
                break
        return None

    def is_shared(self, entry: Entry) -> bool:
        """Whether an entry holds one value for all trades."""
        return len(entry.cells) == 1 or (entry.width == 1 and id(entry.table) in self._one_row)

    def values(self, entry: Entry) -> Any:
        """An entry's one value, or a flat array over the frame. A blank is None or NaN."""
        cells, width = entry.cells, entry.width
        if len(cells) == 1:
            return cells[0] if type(cells[0]) is float else _clean(cells[0])
        known = self._arrays.get(id(entry))
        array = (_array(cells) if known is None else known).reshape(-1, width)
        if id(entry.table) in self._one_row:
            array = array[:1]
        if 1 < len(array) < self.height or 1 < width < self.width:
            array = self._padded(entry, array)
        array, shape = array[: self.height, : self.width], (self.height, self.width)
        return (array if array.shape == shape else np.broadcast_to(array, shape)).ravel()

    def _padded(self, entry: Entry, array: NDArray[Any]) -> NDArray[Any]:
        """`array` with the blank rows that were trimmed from its end, if it had enough of them."""
        if 1 < entry.height < self.height or 1 < entry.width < self.width:
            name = f"input {entry.label + 1}" if isinstance(entry.label, int) else entry.label
            raise InputError(
                f"the ranges' sizes do not match: {name} is {entry.height} x {entry.width}, "
                f"and the others make {self.height} x {self.width}"
            )
        padding = np.full((self.height - len(array), entry.width), None, dtype=array.dtype)
        return np.concatenate([array, padding])


def _columns(entry: Entry) -> Grid:
    return [entry.cells[at :: entry.width] for at in range(entry.width)]


def _filled(grids: Iterable[Grid]) -> NDArray[np.bool_]:
    """The rows in which any grid holds something, up to the last of them.

    If none does, the first row counts all the same: its blank inputs are then an error.
    """
    longest, *others = sorted(grids, key=len, reverse=True) or [[[0.0]]]
    blank = [
        at for at, row in enumerate(longest) if type(row[0]) is not float and is_blank_row(row)
    ]
    for grid in others:
        blank = [at for at in blank if at >= len(grid) or is_blank_row(grid[at])]
    filled = np.ones(len(longest), dtype=bool)
    if len(blank) == len(longest):
        return filled[:1]
    filled[blank] = False
    return np.trim_zeros(filled, "b") if blank else filled


def _array(cells: Sequence[Cell]) -> NDArray[Any]:
    with suppress(struct.error, OverflowError):
        # Faster than numpy, and it refuses text. It would take TRUE for 1, though.
        numbers = np.frombuffer(struct.pack(f"{len(cells)}d", *cells))
        if not ((numbers == 0) | (numbers == 1)).any() or bool not in set(map(type, cells)):
            return numbers
    distinct = set(cells)
    others = {cell for cell in distinct if type(cell) not in _NUMBERS}
    if 0 in distinct or 1 in distinct:  # a set may hide TRUE behind a 1
        others |= {cell for cell in cells if type(cell) is bool}
    cleaned = {cell: _clean(cell) for cell in others}
    if any(cell != clean for cell, clean in cleaned.items()):
        cells = [cell if type(cell) in _NUMBERS else cleaned[cell] for cell in cells]
    if all(clean is None for clean in cleaned.values()):
        return np.array(cells, dtype=np.float64)
    return np.fromiter(cells, object, len(cells))


def _clean(cell: Cell) -> Cell:
    """None for any blank. Errors and booleans go on as text, which no numeric input accepts."""
    if isinstance(cell, str):
        return cell.strip() or None
    if isinstance(cell, CellError):
        return cell.value
    return str(cell).upper() if isinstance(cell, bool) else cell

"""A book: one model's trades, held as one matrix."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from minmc_xl.arrays import Floats, Rows
from minmc_xl.pricing.row_curves import RowCurves


@dataclass
class Book:
    """Rows of inputs. A value that was blank or unreadable is NaN, and its row will be refused."""

    names: tuple[str, ...]
    matrix: Floats
    """(inputs, rows), in the card's order."""
    shape: tuple[int, ...]
    """What the inputs broadcast to."""
    assumed: tuple[str, ...] = ()
    """The inputs that were left to their defaults."""
    unreadable: dict[int, str] = field(default_factory=dict)
    """The reason, by row."""
    discount: Floats | None = None
    """A factor that is applied last. The rates are then zero, and the spot grows to the forward."""
    terms: dict[str, Floats] = field(default_factory=dict)
    """The contract's optional terms that were given. With a surface, a digital's `skew` too."""
    curves: RowCurves | None = None
    supplied: tuple[str, ...] = ()
    """The inputs that were left to a market."""
    surfaces: tuple[Any, ...] = ()
    """Where the vol is among those: the surface of each of the markets in `curves`."""
    on_forward: bool = False
    """Whether the spot's column holds the forward that was given in its place."""
    origin: Rows | None = None
    """Rows with one number are one trade under several shocks."""

    def __len__(self) -> int:
        return self.matrix.shape[1]

    @cached_property
    def columns(self) -> dict[str, Floats]:
        return dict(zip(self.names, self.matrix, strict=True))

    def take(self, rows: Rows | slice) -> "Book":
        """Those rows, flat. Given by number they may repeat, and are copied."""
        unreadable = {}
        if self.unreadable:
            taken = np.arange(len(self))[rows]
            kept = np.flatnonzero(np.isin(taken, list(self.unreadable))).tolist()
            unreadable = {row: self.unreadable[int(taken[row])] for row in kept}
        matrix = self.matrix[:, rows] if isinstance(rows, slice) else self.matrix.take(rows, axis=1)
        return Book(
            self.names,
            matrix,
            matrix.shape[1:],
            self.assumed,
            unreadable,
            None if self.discount is None else self.discount[rows],
            {name: values[rows] for name, values in self.terms.items()},
            self.curves and self.curves.take(rows),
            self.supplied,
            self.surfaces,
            self.on_forward,
            None if self.origin is None else self.origin[rows],
        )

    def repeated(self, times: int) -> "Book":
        """The whole book `times` over, for shocks to be applied to."""
        rows = np.tile(np.arange(len(self)), times)
        book = self.take(rows)
        book.origin = rows
        return book

    def refuse(self, rows: Any, reason: str) -> None:
        """Give `reason` to the rows that are flagged, unless they have one."""
        for row in np.flatnonzero(np.broadcast_to(rows, len(self))).tolist():
            self.unreadable.setdefault(row, reason)

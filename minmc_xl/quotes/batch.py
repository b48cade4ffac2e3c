"""Quotes on their way from cells to implied vols: columns of numbers, and what was dropped."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Flags, Floats
from minmc_xl.quotes.quotes import Rejection


class Batch(dict[str, Floats]):
    """Equally long columns by name. "row", "expiry" and "strike" are always there."""

    def __init__(self, notes: list[str], **columns: Floats) -> None:
        super().__init__(columns)
        self.notes = notes
        self.discount_is_known = True
        self.rejections: list[Rejection] = []

    @property
    def size(self) -> int:
        return len(self["row"])

    def keep(self, rows: Flags | NDArray[np.intp]) -> None:
        """Keep or reorder rows, with no record."""
        self.update({name: values[rows] for name, values in self.items()})

    def drop(self, rows: Flags, kind: str, reason: str, *details: NDArray[Any]) -> None:
        """Remove rows, and record why. Each of `details` fills one {} of the reason."""
        if rows.any():
            where = (self[name][rows] for name in ("row", "expiry", "strike"))
            row, expiry, strike = where
            shown = [detail[rows] for detail in details]
            self.rejections.append(Rejection(kind, reason, row, expiry, strike, shown))
            self.keep(~rows)

    def sort(self, *keys: Floats) -> None:
        """By expiry, then strike, then `keys`."""
        self.keep(np.lexsort((*reversed(keys), self["strike"], self["expiry"])))

    def repeats(self, *names: str) -> Flags:
        """True where a row equals the one before it in all these columns."""
        same = np.ones(self.size, dtype=bool)
        same[:1] = False
        for name in names:
            same[1:] &= self[name][1:] == self[name][:-1]
        return same

    def smiles(self) -> Iterator[slice]:
        """The rows of each expiry, once sorted."""
        starts = np.flatnonzero(~self.repeats("expiry")).tolist()
        return map(slice, starts, [*starts[1:], self.size])

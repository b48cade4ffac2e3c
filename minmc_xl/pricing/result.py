"""What an evaluation returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Flags, Floats
from minmc_xl.engines.interface import Engine

REFUSED, NETWORK = 0, 1


@dataclass(slots=True)
class Result:
    """Flat arrays with one entry per row of a book. Values are NaN where the row is refused."""

    values: dict[str, Floats]
    source: NDArray[np.int8]
    """`REFUSED`, `NETWORK`, or the place in `engines` of another that answered."""
    explain: Callable[[int], str]
    """Who answered a row and what was assumed, or why it was refused."""
    engines: Sequence[Engine | None] = ()

    @property
    def refused(self) -> Flags:
        return self.source == REFUSED

    def engine_names(self) -> list[str | None]:
        """The kind of engine that answered each row."""
        names = [engine and engine.name for engine in self.engines]
        return [names[source] for source in self.source.tolist()]

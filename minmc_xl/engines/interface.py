"""What every engine takes and returns."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from minmc_xl.arrays import Columns, Flags, Floats, Rows


@dataclass(frozen=True)
class Trades:
    """Valid rows of one model, with their markets."""

    columns: Columns
    """The model's inputs. `payoff` (1 for a digital) and `rebate` are there only if given."""
    curves: NDArray[np.object_] | None = None
    """Each row's `Curves`, which replace its rate and dividend; None where those are flat.

    Only barriers and Asians have any. Other contracts arrive on their exact flat equivalents.
    """
    origin: Rows | None = None
    """Rows with one number are one trade under several shocks, the first of them the least shocked.

    An engine gives them the same grid or paths where it can, so their differences are smooth.
    """

    def __len__(self) -> int:
        return len(self.columns["spot"])

    def take(self, rows: Rows | Flags) -> "Trades":
        return Trades(
            {name: values[rows] for name, values in self.columns.items()},
            None if self.curves is None else self.curves[rows],
            None if self.origin is None else self.origin[rows],
        )


class Prices(NamedTuple):
    """Prices, NaN where the engine has no answer, and the error to expect in each, in money."""

    price: Floats
    error: Floats


class Derivatives(NamedTuple):
    """Prices, with their first derivative by each input and their second by the spot."""

    price: Floats
    gradient: Floats
    """As (inputs, rows)."""
    gamma: Floats


class Engine(Protocol):
    """One way to value one model's trades."""

    @property
    def name(self) -> str:
        """Its kind: "network", "formula", "finite differences" or "simulation"."""

    @property
    def method(self) -> str:
        """What really runs, for a sentence: "QuantLib's Black formula"."""

    @property
    def slow(self) -> bool:
        """Whether a row takes more than a millisecond or so."""

    def value(self, trades: Trades) -> Prices:
        """Never raises for a row."""

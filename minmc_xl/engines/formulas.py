"""Engines that price all their rows at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minmc_xl.arrays import Columns, Floats
from minmc_xl.engines.budget import out_of_time
from minmc_xl.engines.interface import Prices, Trades
from minmc_xl.reference import base, european
from minmc_xl.reference.bounds import TIGHT

_ROWS_BETWEEN_LOOKS = 256


@dataclass(frozen=True)
class EuropeanFormula:
    """A model's time values, for either its vanillas or its digitals."""

    method: str
    time_value: european.TimeValue
    digitals: bool = False
    name: str = "formula"
    slow: bool = False

    def value(self, trades: Trades) -> Prices:
        found = np.full((2, len(trades)), np.nan)
        rows = trades.columns.get("payoff", np.zeros(len(trades))) == self.digitals
        if rows.any():
            found[:, rows] = european.valued(self.time_value, base.take(trades.columns, rows))
        return where_finite(found)


@dataclass(frozen=True)
class Formula:
    """The first of `prices` that is not NaN. It is good to `accuracy`, a share of the spot."""

    method: str
    prices: tuple[base.Formula, ...]
    accuracy: float = 1e-10
    name: str = "formula"
    slow: bool = False

    def value(self, trades: Trades) -> Prices:
        price = base.first_answer(self.prices, trades.columns, trades.curves)
        return where_finite(np.stack([price, self.accuracy * trades.columns["spot"]]))


@dataclass(frozen=True)
class Bound(Formula):
    """It answers all of a trade's shocks or none, since its error would show in a difference."""

    accuracy: float = TIGHT

    def value(self, trades: Trades) -> Prices:
        found = np.stack(super().value(trades))
        if trades.origin is not None:
            found[:, np.isin(trades.origin, trades.origin[np.isnan(found[0])])] = np.nan
        return Prices(*found)


def in_time(check: Callable[[Columns], tuple[Floats, Floats]], columns: Columns) -> Prices:
    """A quick pricer's results, for as many rows as the time limit allows."""
    found = np.full((2, len(columns["spot"])), np.nan)
    for start in range(0, found.shape[1], _ROWS_BETWEEN_LOOKS):
        if not out_of_time():
            rows = slice(start, start + _ROWS_BETWEEN_LOOKS)
            found[:, rows] = check(base.take(columns, rows))
    return where_finite(found)


def where_finite(found: Floats) -> Prices:
    """A price counts only with its error."""
    return Prices(*np.where(np.isfinite(found).all(axis=0), found, np.nan))

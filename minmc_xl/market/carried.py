"""The rows in which a calibration's block carries its market."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.market import checks, quoted_curves
from minmc_xl.market.market import Market
from minmc_xl.tables.cells import Cell, CellError
from minmc_xl.tables.date_system import day_zero
from minmc_xl.tables.grids import is_blank
from minmc_xl.tables.vocabulary import CARRIED_MARKET

_PILLAR = ("expiry", "forward", "discount")


def carried_rows(market: Market) -> list[tuple[str, Cell]]:
    """A fit's market as names and values. The first row counts them all, so that a cut shows."""
    if not market.implied or market.level is None or market.curves.cash:
        raise InputError("a block carries only a calibration's market; save this one as a file")
    facts: dict[str, Cell] = {
        "underlying": market.name,
        "date": market.valuation_date,
        "forward_today" if market.spot is None else "spot": market.level,
    }
    columns = quoted_curves.pillars_of(market.level, market.curves)
    for number, values in enumerate(np.transpose(columns).tolist(), start=1):
        pillar = zip(_PILLAR[: 2 + market.discount_is_known], values, strict=False)
        facts |= {f"{name}_{number}": value for name, value in pillar}
    rows = [(CARRIED_MARKET + name, value) for name, value in facts.items() if value is not None]
    return [(f"{CARRIED_MARKET}rows", len(rows) + 1.0), *rows]


def from_carried(pairs: Mapping[str, Cell]) -> Market:
    """The market in the rows of `carried_rows`. Other labels are passed over."""
    return _read(tuple(pairs.items()), day_zero())


@lru_cache(maxsize=256)
def _read(pairs: tuple[tuple[str, Cell], ...], _day_zero: object) -> Market:
    """Kept, since every formula on a sheet may bring the same block."""
    cells = {
        label.removeprefix(CARRIED_MARKET): cell
        for label, cell in pairs
        if label.startswith(CARRIED_MARKET) and not is_blank(cell)
    }
    count = checks.number(cells.get("rows"))
    if count != len(cells):
        expected = f" of its {count:g}" if count > len(cells) else ""
        raise InputError(
            f"the calibration's market is cut short or changed: the block has {len(cells)}"
            f"{expected} rows that start with {CARRIED_MARKET}; give all of MINMC_CALIBRATE's "
            "result, enlarging its array formula if need be"
        )

    def take(name: str) -> float:
        cell = cells.pop(name, "missing")
        return checks.positive(CARRIED_MARKET + name, getattr(cell, "value", cell))

    spot = take("spot") if "spot" in cells else None
    level = spot or take("forward_today")
    discounted = "discount_1" in cells
    points = [
        (take(f"expiry_{n}"), take(f"forward_{n}"), take(f"discount_{n}") if discounted else 1.0)
        for n in range(1, max(sum(name.startswith("expiry_") for name in cells), 1) + 1)
    ]
    pillars = quoted_curves.Pillars(*np.transpose(points))
    if (np.diff(pillars.expiries) <= 0).any():
        raise InputError(f"the {CARRIED_MARKET}expiry rows do not ascend; calibrate again")
    if unknown := cells.keys() - {"rows", "date", "underlying"}:
        raise InputError(f"{CARRIED_MARKET}{min(unknown)} is no row of a calibration's market")
    name = cells.get("underlying")
    if isinstance(name, CellError):
        raise InputError(f"{CARRIED_MARKET}underlying is the error {name.value}")
    market = Market(
        spot,
        valuation_date=cells.get("date"),
        name=f"{name:.15g}" if isinstance(name, float) else None if name is None else str(name),
    )
    _, curves = quoted_curves.through(pillars, level)
    return market.replace(level=level, curves=curves, implied=True, discount_is_known=discounted)

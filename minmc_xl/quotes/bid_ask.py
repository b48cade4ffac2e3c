"""Choosing which of a table's prices and vols to fit, and reading them as bid, ask and mid."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from minmc_xl.arrays import Flags, Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes import measures
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.settings import Settings
from minmc_xl.quotes.symbols import Pillar
from minmc_xl.quotes.table import QuoteTable
from minmc_xl.tables.headings import PARTS
from minmc_xl.tables.numbers import Numbers

Parts = dict[str, str]
"""The table's key for each of bid, ask, mid, last and spread that it has."""


class Quoted(NamedTuple):
    measure: str
    """Either "price" or "vol"."""
    from_last: bool
    has_marks: bool
    """The vols are a grid, or have a column of mids."""
    in_percent: bool


class RemainingCells:
    """A table's cells, for the rows that are left in a batch and in their present order."""

    def __init__(self, table: QuoteTable, numbers: Numbers, batch: Batch) -> None:
        self.table, self._numbers, self.batch = table, numbers, batch
        batch["index"] = np.arange(float(len(table)))

    def cells(self, key: str) -> list[Any]:
        return list(map(self.table.cells[key].__getitem__, self._index.tolist()))

    def values(self, key: str) -> Floats:
        return self._numbers.column(self.table.cells[key])[self._index]

    def has_percent_sign(self, key: str) -> Flags:
        if not any(isinstance(cell, str) and "%" in cell for cell in set(self.table.cells[key])):
            return np.zeros(self.batch.size, dtype=bool)
        return np.array(["%" in str(cell) for cell in self.cells(key)], dtype=bool)

    def drop_unreadable(self, rows: Flags, what: str, key: str) -> None:
        if rows.any():
            shown = ["" if cell is None else str(cell)[:40] for cell in self.cells(key)]
            self.batch.drop(rows, "unreadable", f"its {what} is {{!r}}", np.array(shown, object))

    def note_loose_names(self, keys: Iterable[str]) -> None:
        """Say so where a column is used whose name holds a word that is not known."""
        for key in () if self.table.is_grid else keys:
            name = self.table.headings.get(key)
            if name is None or key in self.table.from_title:
                continue
            if not name.exact or (key == "option_type" and name.role != key):
                what = re.sub(r"^(price|vol|quote)_(?!mid)|_(mid|date|count)$", "", key).replace(
                    "_", " "
                )
                self.batch.notes.append(f"{name.text} was read as the {what}; set ignore if not.")

    @property
    def _index(self) -> np.ndarray:
        return self.batch["index"].astype(np.intp)


def read_quoted(source: RemainingCells, settings: Settings, *, by_delta: bool) -> Quoted:
    """Fill the batch's bid, ask, mid and price."""
    table, batch = source.table, source.batch
    found = _parts_by_measure(source, settings, by_delta=by_delta)
    measure = _choose(found["price"], found["vol"], table, settings, batch.notes)
    used = _used(found[measure], settings)
    for part, key in used.items():
        table.require_unrivalled(
            key, {"price": "price", "vol": "iv"}[measure] if part == "mid" else part
        )

    # Columns of the other measure may have made rows of their own, which hold no quote.
    sides = {side for key in used.values() for side in table.sides[key]}
    if len(sides) < len(set(table.cells["side"])):
        batch.keep(np.isin(source.cells("side"), list(sides)))

    values = {part: source.values(key) for part, key in used.items()}
    source.note_loose_names(used.values())
    in_percent = measure == "vol" and _scale_vols(source, used, values, settings, by_delta)
    batch["bid"], batch["ask"], batch["mid"] = _two_sided(values, measure, batch.size)
    if measure == "price":
        batch["price"] = batch["mid"]
        parts = ("bid", "ask") if "bid" in used else ("mid", "last")
        names = " and ".join(table.headings[used[part]].text for part in parts if part in used)
        batch.notes.append(
            f"Vols were implied from the prices{f' in {names}' * (not table.is_grid)}."
        )
    else:
        prices = {part: source.values(key) for part, key in _used(found["price"], settings).items()}
        batch["price"] = _two_sided(prices, "price", batch.size)[2]
    return Quoted(measure, "last" in used, table.is_grid or "mid" in used, in_percent)


def _parts_by_measure(
    source: RemainingCells, settings: Settings, *, by_delta: bool
) -> dict[str, Parts]:
    """Sort the quotes' columns into prices and vols, judging those whose names do not say."""
    table = source.table
    found: dict[str, Parts] = {
        measure: {key.partition("_")[2]: key for key in table.quote_keys(measure)}
        for measure in ("price", "vol", "quote")
    }
    unnamed = found.pop("quote")
    wanted = {"vols": "vol", "prices": "price", "last": "price"}.get(settings.use or "")
    is_typed = "option_type" in table.cells or settings.option_type is not None
    is_typed |= bool(source.batch["side"].any()) and not any(table.cells["side"])
    untyped = {p: key for p, key in unnamed.items() if 0 in table.sides[key] and not is_typed}
    for parts in (untyped, {part: key for part, key in unnamed.items() if part not in untyped}):
        levels = [parts[part] for part in PARTS if part in parts and part != "spread"]
        if (
            wanted
            and not found[wanted].keys() & parts.keys()
            and (wanted == "price" or not found["vol"])
        ):
            measure = wanted
        elif by_delta or (not levels and not _used(found["price"], settings)):
            measure = "vol"
        elif parts is not untyped or not levels:
            measure = "price"
        else:
            names = " and ".join(table.headings[key].text for key in levels)
            names = "The grid's values" if table.is_grid else f"The values in {names}"
            values = np.mean([source.values(key) for key in levels], axis=0)
            measure = measures.prices_or_vols(source.batch, values, names, is_grid=table.is_grid)
        found[measure] = parts | found[measure]
    return found


def _used(parts: Parts, settings: Settings) -> Parts:
    """A bid with an ask, or a mid, or failing those the last trade."""
    if settings.use != "last":
        if {"bid", "ask"} <= parts.keys():
            return {part: parts[part] for part in ("bid", "ask", "mid") if part in parts}
        if "mid" in parts:
            return {part: parts[part] for part in ("mid", "spread") if part in parts}
    return {"last": parts["last"]} if "last" in parts else {}


def _choose(
    prices: Parts, vols: Parts, table: QuoteTable, settings: Settings, notes: list[str]
) -> str:
    """Bid and ask prices come first, then vols, then any other price."""
    prices, vols = _used(prices, settings), _used(vols, settings)
    if settings.use:
        if not (vols if settings.use == "vols" else prices):
            raise InputError(f"use is {settings.use}, but no column holds that; set columns")
        return "vol" if settings.use == "vols" else "price"
    if not (prices or vols):
        raise InputError("the quotes need a bid and an ask, or a mid; one side is not enough")
    rivals = table.rivals.get(vols.get("mid", ""))
    if prices and rivals:
        notes.append(f"The vols in {' and '.join(rivals)} disagree, and were not used.")
    return "price" if "bid" in prices or (prices and (rivals or not vols)) else "vol"


def _scale_vols(
    source: RemainingCells,
    used: Parts,
    values: dict[str, Floats],
    settings: Settings,
    by_delta: bool,
) -> bool:
    """Turn percentages into decimals, and say whether they were."""
    table, outright = source.table, source.batch["pillar"] <= Pillar.PUT
    plain = {part: ~source.has_percent_sign(key) for part, key in used.items()}
    typical = [values[part][plain[part] & outright] for part in used if part != "spread"]
    marked = not table.is_grid and any("percent" in table.headings[k].ideas for k in used.values())
    if not measures.vols_in_percent(np.concatenate(typical), settings, likely=marked or by_delta):
        return False
    for part, column in values.items():
        column[plain[part]] /= 100
    source.batch.notes.append("Vols were read as percentages.")
    return True


def _two_sided(values: dict[str, Floats], measure: str, size: int) -> tuple[Floats, Floats, Floats]:
    """The bid, the ask and the mid. A price's mid lies half way; a vol's may be marked."""
    none = np.full(size, np.nan)
    mid = values.get("mid", values.get("last", none))
    if "bid" not in values:
        spread = values.get("spread", none)
        return mid - spread / 2, mid + spread / 2, mid
    between = (values["bid"] + values["ask"]) / 2
    first, second = (between, mid) if measure == "price" else (mid, between)
    return values["bid"], values["ask"], np.where(np.isnan(first), second, first)

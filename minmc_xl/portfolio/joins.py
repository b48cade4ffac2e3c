"""Joining tables to the trades by their underlying, never by the order of their rows."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from minmc_xl.arrays import Rows
from minmc_xl.errors import InputError
from minmc_xl.portfolio.columns import Column, Faults, Field, Framer, Named, Values, as_array
from minmc_xl.pricing import values as reading
from minmc_xl.tables import vocabulary

UNDERLYING = "underlying"
TRADE_TERMS = frozenset(
    {"strike", "expiry", "moneyness", "barrier", "option_type", "quantity", "side"}
)
"""A table with one of these lists trades."""

_MAY_NAME_IT = tuple(map(vocabulary.key, ("symbol", "name", "index")))
_TICKER = re.compile(r"[A-Z]{1,6}(?:[./][A-Z]{1,3})?")
_DECORATION = re.compile(r"^[\^.$]|(?: [A-Z]{2})? (?:INDEX|EQUITY|CURNCY|COMDTY)$|(?<=\d)\.0$")


@lru_cache(maxsize=4096)
def underlying_name(text: str) -> str:
    """One spelling for `spx`, `^SPX`, `SPX Index` and an option symbol on it."""
    name = " ".join(text.upper().split())
    if len(name) > 12 and any(map(str.isdigit, name)):
        from minmc_xl.quotes import symbols

        if symbols.contract(name):
            return symbols.roots([name])[0]
    return _DECORATION.sub("", name)


class Underlyings(NamedTuple):
    """The distinct names, with None for a blank, and which of them each place has."""

    names: list[str | None]
    which: Rows

    @classmethod
    def of(cls, values: Values, size: int) -> "Underlyings":
        texts, codes = reading.texts(as_array(values))
        spelt = [underlying_name(text) or None if text else None for text in texts]
        numbers = {name: at for at, name in enumerate(dict.fromkeys(spelt))}
        which = np.array([numbers[name] for name in spelt], dtype=np.intp)[codes]
        return cls(list(numbers), np.broadcast_to(which, size))

    @property
    def known(self) -> list[str]:
        return [name for name in self.names if name]

    def require_one(self, what: str) -> None:
        if len(self.known) > 1:
            raise InputError(self.several(what))

    def several(self, what: str) -> str:
        some = ", ".join(name[:20] for name in self.known[:3]) + ", ..." * (len(self.known) > 3)
        return (
            f"the trades are on several underlyings ({some}), and {what} names none; "
            "give it for each underlying, by name"
        )


def split(
    tables: Sequence[Sequence[Column]], named: list[list[Named]]
) -> tuple[list[Named], list[list[Named]]]:
    """The trades' own columns, and the tables that are to be joined to them.

    The first table holds the inputs that were given singly, which are always the trades' own.
    """
    columns = list(chain(*named))
    if _key(columns) is None and not any(map(_may_name_it, tables)):
        return columns, []
    lists_trades = [
        not at or any(each.name in TRADE_TERMS for each in table) for at, table in enumerate(named)
    ]
    named = [_with_one_key(table) for table in named]
    if not all(lists_trades):
        _find_keys(tables, named, lists_trades)
    for table, found in zip(tables, named, strict=True):
        symbols = [] if _key(found) else list(filter(_holds_tickers, _may_name_it(table)))
        found += [Named(UNDERLYING, None, column) for column in symbols[:1]]
    is_lookup = [
        not own and _key(table) is not None for table, own in zip(named, lists_trades, strict=True)
    ]
    own = [
        each for table, apart in zip(named, is_lookup, strict=True) if not apart for each in table
    ]
    lookups = [table for table, apart in zip(named, is_lookup, strict=True) if apart]
    if lookups and _key(own) is None:
        names = [cell for cell in _key(lookups[0]).column.cells if cell not in (None, "")]  # type: ignore[union-attr]
        if len(set(names)) == len(names) > 1 and any(each.column.height > 1 for each in own):
            raise InputError(
                "a table gives inputs by underlying, but the trades do not name theirs; "
                "give them an underlying column"
            )
        own += lookups.pop(0)
    return own, lookups


def _key(table: Sequence[Named]) -> Named | None:
    return next((each for each in table if each.name == UNDERLYING), None)


def _with_one_key(table: list[Named]) -> list[Named]:
    """Beside an `Underlying` column, a `Ticker` is the option's own."""
    keys = [each for each in table if each.name == UNDERLYING]
    if len(keys) < 2:
        return table
    labels = [vocabulary.key(str(each.column.label)) for each in keys]
    best = min(labels, key=lambda label: (not label.startswith("underl"), len(label), label))
    others = [id(each) for each, label in zip(keys, labels, strict=True) if label != best]
    return [each for each in table if id(each) not in others]


def _find_keys(
    tables: Sequence[Sequence[Column]], named: list[list[Named]], lists_trades: list[bool]
) -> None:
    """A column such as `Symbol` is the underlying if it shares a name with the other side's."""
    candidates = [
        [key.column] if (key := _key(found)) else _may_name_it(table)
        for table, found in zip(tables, named, strict=True)
    ]
    if sum(map(bool, candidates)) < 2:
        return
    names = {id(column): _names(column) for columns in candidates for column in columns}
    for found, columns, side in zip(named, candidates, lists_trades, strict=True):
        others = [
            c for cs, its in zip(candidates, lists_trades, strict=True) if its != side for c in cs
        ]
        for column in columns:
            if not _key(found) and any(names[id(column)] & names[id(other)] for other in others):
                found.append(Named(UNDERLYING, None, column))


def _may_name_it(table: Sequence[Column]) -> list[Column]:
    found = [c for c in table if type(c.label) is str and vocabulary.key(c.label) in _MAY_NAME_IT]
    return sorted(found, key=lambda column: _MAY_NAME_IT.index(vocabulary.key(str(column.label))))


def _holds_tickers(column: Column) -> bool:
    """A `Symbol` column may instead hold a code for each trade."""
    names = _names(column) if vocabulary.key(str(column.label)) == "symbol" else ()
    return bool(names) and all(map(_TICKER.fullmatch, names))


def _names(column: Column) -> set[str]:
    return {underlying_name(cell) for cell in set(column.cells) if isinstance(cell, str)} - {""}


def joined(
    lookup: Sequence[Named], framer: Framer, trades: Underlyings, faults: Faults
) -> Iterator[Field]:
    """The table's columns, with a value for each trade."""
    frame = framer([each.column for each in lookup])
    listed = Underlyings.of(frame.values(_key(lookup).column), frame.size)  # type: ignore[union-attr]
    rows_of: dict[str | None, list[int]] = {}
    for row in frame.rows.tolist():
        rows_of.setdefault(listed.names[listed.which[row]], []).append(row)
    found = [rows_of.get(name, []) if name else [] for name in trades.names]
    position = np.array([rows[0] if rows else frame.size for rows in found])[trades.which]
    places = np.arange(len(position))
    for each in lookup:
        if each.name == UNDERLYING:
            continue
        given: Any = frame.values(each.column)
        values = np.broadcast_to(as_array(given), frame.size)
        for code, rows in enumerate(found):
            if len(rows) > 1 and len(reading.texts(values[rows])[0]) > 1:
                twice = (
                    f"{trades.names[code]} is listed twice, with different values of {each.name}"
                )
                faults.add(places, trades.which == code, twice)
        blank = np.full(1, None, dtype=float if values.dtype.kind in "fiu" else object)
        values = np.concatenate([values.astype(blank.dtype), blank])[position]
        label, unmatched = str(each.column.label), position == frame.size
        yield Field(each.name, each.unit, label, values, True, unmatched, each.ignored)

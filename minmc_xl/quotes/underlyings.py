"""Narrowing a table to one underlying."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from minmc_xl.errors import InputError
from minmc_xl.quotes import symbols
from minmc_xl.quotes.settings import Settings
from minmc_xl.quotes.table import QuoteTable
from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import is_blank


def one_underlying(
    table: QuoteTable, settings: Settings, notes: list[str]
) -> tuple[QuoteTable, str | None]:
    """The rows of the only underlying, or of the one that the settings name; and its name."""
    if "underlying" not in table.cells and "series" in table.cells:
        table.cells["underlying"] = table.cells["series"]
        table.headings["underlying"] = table.headings["series"]
    names: list[str] = []
    real: set[str] = set()
    if "underlying" in table.cells:
        cells = table.cells["underlying"]
        names = symbols.roots(cells) if _are_series(cells) else symbols.each_distinct(_name, cells)
        strikes = table.cells.get("strike", cells)
        real = {name for name, strike in zip(names, strikes, strict=True) if not is_blank(strike)}
        real -= {"", _name(table.headings["underlying"].text), "TOTAL"}
    if "symbol" in table.cells:
        cells = table.cells["symbol"]
        roots = symbols.roots(cells)
        first = dict(zip(reversed(roots), reversed(cells), strict=True))
        last = dict(zip(roots, cells, strict=True))
        listed = {n for n in first if symbols.contract(first[n]) or symbols.contract(last[n])}
        if not (real and real < listed):  # else a stock's options are listed under several roots
            names, real = roots, listed
    elif len(real) > 1:
        table.require_unrivalled("underlying", "underlying")
    wanted = settings.underlying
    if wanted is None and len(real) > 1:
        raise InputError(
            f"the quotes are on several underlyings ({some_of(real)}); set underlying to pick one"
        )
    if wanted is None or not names:
        return table, wanted or next(iter(real), None)
    others = {name for name in real if vocabulary.key(name) != vocabulary.key(_name(wanted))}
    if others == real:
        raise InputError(f"underlying is {wanted[:60]!r}; it must be one of {some_of(real)}")
    if others:
        notes.append(f"Only {wanted} was read; the file also has {some_of(others)}.")
    keep = [name not in others for name in names]
    return table.only(keep, "other underlying", "it is on another underlying"), min(real - others)


def _name(cell: Any) -> str:
    text = "" if is_blank(cell) else unicodedata.normalize("NFKC", str(cell))
    return " ".join(text.split()).strip("^$.").upper()


def _are_series(cells: Sequence[Any]) -> bool:
    """Plain tickers, futures such as BTC-27JUN25, or a name for each option: they share a root."""
    names = {_name(cell) for cell in set(cells)} - {""}
    return len(names) > max(9, len(cells) / 3) or all(n.isalpha() or "-" in n for n in names)


def some_of(items: Iterable[Any]) -> str:
    shown = sorted(map(str, items))
    return ", ".join(item[:30] for item in shown[:6]) + (", ..." if len(shown) > 6 else "")

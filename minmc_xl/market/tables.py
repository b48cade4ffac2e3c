"""Markets from a sheet's cells: market files, quotes, desk tables and a calibration's block."""

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from minmc_xl.errors import InputError
from minmc_xl.market.carried import carried_rows, from_carried
from minmc_xl.market.columns import Column, underlying_name
from minmc_xl.market.desk_tables import read_cash_dividends, read_zero_curves
from minmc_xl.market.market import Market
from minmc_xl.surrogate.store import FOLDERS_VARIABLE, user_folders
from minmc_xl.tables import layout
from minmc_xl.tables.cells import CellError
from minmc_xl.tables.grids import Rows, is_blank

__all__ = [
    "carried_rows",
    "from_carried",
    "read_cash_dividends",
    "read_markets",
    "read_zero_curves",
]

SUMMARY = ("expiry", "forward", "discount", "atm_vol", "quotes", "rmse", "inside_spread")
"""The header of MINMC_MARKET's result."""
MAX_FILES = 2_000

_Cells = tuple[tuple[Any, ...], ...]


def read_markets(grid: Rows, settings: Mapping[str, Any] | None = None) -> list[Market]:
    """The markets in a range: paths of market files, perhaps beside their underlyings, or quotes.

    `settings` are the quote reader's. Nothing is read or fitted again while it stays unchanged.
    """
    layout.require_no_failure(grid)
    rows = layout.without_blank_end(grid)
    if (paths := _paths(rows)) is not None:
        if settings:
            raise InputError(
                f"{min(settings)} is a setting for quotes, and the market is a file; leave it out"
            )
        return [_named(_open(path), name) for name, path in paths]
    if tuple(rows[0][:4]) == SUMMARY[:4]:
        raise InputError(
            "market is MINMC_MARKET's summary, which lacks the surface; give its range of quotes"
        )
    return list(_fitted(*cache_key(rows, settings)))


def cache_key(rows: Rows, settings: Mapping[str, Any] | None) -> tuple[_Cells, _Cells]:
    """Cells and settings as tuples, with errors as their text."""
    cells = tuple(
        tuple(cell.value if type(cell) is CellError else cell for cell in row) for row in rows
    )
    return cells, tuple((settings or {}).items())


def _paths(grid: Rows) -> list[tuple[str | None, str]] | None:
    """Each file's path, with the underlying beside it. None if the range is too wide for that."""
    rows = [row for row in grid if not all(map(is_blank, row))]
    if not rows:
        raise InputError("market is blank; give a market file's path, or a range of quotes")
    filled = [[cell for cell in row if not is_blank(cell)] for row in rows[: MAX_FILES + 2]]
    if not (any(_is_path(cell) for row in filled[:3] for cell in row) or max(map(len, filled)) < 2):
        return None
    if len(filled) > 1 and not any(map(_is_path, filled[0])) and _is_header(filled[0]):
        del filled[0]
    if sum(map(len, filled)) > MAX_FILES * min(len(filled[0]), 2):
        raise InputError(f"market lists more than {MAX_FILES:,} files, which is the limit")
    if len(filled) == 2 and all(map(_is_path, filled[1][1:])) and not _is_path(filled[0][-1]):
        filled = list(map(list, zip(*filled, strict=False)))  # it runs across
    found: list[tuple[str | None, str]] = []
    for row in filled:
        paths = [cell for cell in row if _is_path(cell) or len(row) == 1]
        names = [cell for cell in row if cell not in paths]
        if not all(type(cell) is str for cell in paths) or (names and len(row) - len(paths) != 1):
            cell = getattr(row[-1], "value", row[-1])
            raise InputError(
                f"market has {str(cell)[:60]!r}; give market files' paths, each perhaps beside "
                "its underlying, or a range of quotes"
            )
        found += [(underlying_name(names[0]) if names else None, path.strip()) for path in paths]
    return found


def _is_path(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().strip('"').lower().endswith(".json")


def _is_header(row: list[Any]) -> bool:
    columns = [Column(str(cell), ()) for cell in row]
    return any(c.is_underlying or c.words & {"market", "markets", "file", "path"} for c in columns)


def _open(text: str) -> Market:
    text = text.strip('"')  # as Explorer copies a path
    path = Path(text)
    # Merely opening \\host\share sends the user's credentials there, and a workbook can name it.
    if text.replace("\\", "/").startswith(("//", "/??/")) and path.parent not in user_folders():
        raise InputError(
            f"{text[:80]!r} is on another machine; copy the file, or list its folder in "
            f"{FOLDERS_VARIABLE}"
        )
    if not os.path.isfile(text):  # noqa: PTH113  (Path.is_file raises on an over-long name)
        raise InputError(f"there is no market file {text[:200]!r}; give its whole path")
    status = path.stat()
    return _loaded(path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=MAX_FILES)
def _loaded(path: Path, *identity: int) -> Market:
    return Market.load(path)


def _named(market: Market, name: str | None) -> Market:
    return market if name in (None, market.name) else market.replace(name=name)


@lru_cache(maxsize=64)
def _fitted(cells: _Cells, settings: _Cells) -> tuple[Market, ...]:
    from minmc_xl.quotes import from_cells

    return (Market.from_quotes(from_cells(cells, **dict(settings))),)

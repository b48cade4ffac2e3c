"""Markets from a sheet's cells: market files, quotes, desk tables and a calibration's block."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from minmc_xl.errors import InputError
from minmc_xl.market import summary
from minmc_xl.market.carried import carried_rows, from_carried
from minmc_xl.market.columns import Column, ticker_text
from minmc_xl.market.desk_tables import read_cash_dividends, read_zero_curves
from minmc_xl.market.market import Market
from minmc_xl.surrogate.store import local_file
from minmc_xl.tables import layout
from minmc_xl.tables.cells import CellError
from minmc_xl.tables.date_system import day_zero
from minmc_xl.tables.grids import Rows, is_blank

if TYPE_CHECKING:
    from minmc_xl.quotes import Quotes

__all__ = [
    "Source",
    "carried_rows",
    "from_carried",
    "lists_files",
    "read_cash_dividends",
    "read_markets",
    "read_sources",
    "read_zero_curves",
    "ticker_text",
]

MAX_FILES = 2_000

_Cells = tuple[tuple[Any, ...], ...]


class Source(NamedTuple):
    """A market, with its quotes unless it came from a file."""

    market: Market
    quotes: "Quotes | None" = None


def read_markets(grid: Rows, settings: Mapping[str, Any] | None = None) -> list[Market]:
    """The markets in a range: paths of market files, perhaps beside their underlyings, or quotes.

    `settings` are the quote reader's, and do not touch a file. Nothing is read or fitted again
    while it stays unchanged.
    """
    return [source.market for source in read_sources(grid, settings)]


def read_sources(grid: Rows, settings: Mapping[str, Any] | None = None) -> list[Source]:
    layout.require_no_failure(grid)
    rows = layout.without_blank_end(grid)
    if (paths := _paths(rows)) is not None:
        return [Source(_named(_open(path), name)) for name, path in paths]
    if set(summary.HEADER[:4]) <= set(rows[0]):
        raise InputError(
            "market is MINMC_MARKET's summary, which lacks the surface; give its range of quotes"
        )
    reading = {
        label: tuple(value.items()) if isinstance(value, Mapping) else value
        for label, value in (settings or {}).items()
    }
    found = _fitted(tuple(map(tuple, rows)), tuple(reading.items()), day_zero())
    if isinstance(found, str):
        raise InputError(found)
    return list(found)


def lists_files(grid: Rows) -> bool:
    """Whether a range names market files, and not quotes."""
    return _paths(layout.without_blank_end(grid)) is not None


def _paths(grid: Rows) -> list[tuple[str | None, str]] | None:
    """Each file's path, with the underlying beside it. None if the range is too wide for that."""
    rows = (row for row in grid if not all(map(is_blank, row)))
    filled = [[cell for cell in row if not is_blank(cell)] for row in islice(rows, 8)]
    if not filled:
        raise InputError("market is blank; give a market file's path, or a range of quotes")
    if not (
        any(_is_path(row[-1]) or _is_path(row[0]) for row in filled[:3])
        or len(grid[0]) == 1
        or len(filled) == len(filled[0]) == 1
    ):
        return None
    filled += [[cell for cell in row if not is_blank(cell)] for row in islice(rows, MAX_FILES)]
    if len(filled) == 2 and sum(map(_is_path, filled[1])) > 1 and not _is_path(filled[0][-1]):
        if len(filled[0]) != len(filled[1]):
            raise InputError("market needs one path under each underlying")
        filled = list(map(list, zip(*filled, strict=True)))
    if len(filled) > 1 and not any(map(_is_path, filled[0])) and _is_header(filled[0]):
        del filled[0]
    if sum(map(len, filled)) > MAX_FILES * min(len(filled[0]), 2):
        raise InputError(f"market lists more than {MAX_FILES:,} files, which is the limit")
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
        found += [(ticker_text(names[0]) if names else None, path.strip()) for path in paths]
    return found


def _is_path(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().strip('"').lower().endswith(".json")


def _is_header(row: list[Any]) -> bool:
    columns = [Column(str(cell), ()) for cell in row]
    return any(c.is_underlying or c.words & {"market", "markets", "file", "path"} for c in columns)


def _open(text: str) -> Market:
    path = local_file(text.strip('"'), "market")  # Explorer copies a path with its quotes
    status = path.stat()
    return _loaded(path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size, day_zero())


@lru_cache(maxsize=MAX_FILES)
def _loaded(path: Path, *identity: object) -> Market:
    return Market.load(path)


def _named(market: Market, name: str | None) -> Market:
    return market if name in (None, market.name) else market.replace(name=name)


@lru_cache(maxsize=64)
def _fitted(cells: _Cells, settings: _Cells, _day_zero: object) -> tuple[Source, ...] | str:
    """Each underlying's market, or the reason that there is none: that too is worth keeping."""
    rows = [[cell.value if type(cell) is CellError else cell for cell in row] for row in cells]
    reading = {label: dict(value) if type(value) is tuple else value for label, value in settings}
    try:
        return tuple(Source(Market.from_quotes(one), one) for one in _quotes(rows, reading))
    except InputError as error:
        return str(error)


def _quotes(rows: Rows, settings: dict[str, Any]) -> Iterator["Quotes"]:
    from minmc_xl.quotes import from_cells

    try:
        yield from_cells(rows, **settings)
        return
    except InputError as error:
        if "several underlyings" not in str(error) or len(names := _underlyings(rows)) < 2:
            raise
    if own := settings.keys() & {"spot", "forward"}:
        raise InputError(
            f"the quotes are on several underlyings, and {min(own)} suits only one; give it as a "
            "column, or set underlying"
        )
    for name in names:
        try:
            yield from_cells(rows, **settings, underlying=name)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None


def _underlyings(rows: Rows) -> list[str]:
    """The roots of the contracts' symbols, or else the names in an underlying column."""
    from minmc_xl.quotes import symbols

    named: list[str] = []
    full = [row for row in rows if sum(not is_blank(cell) for cell in row) > 2]
    for column in zip(*full, strict=False):
        texts = [cell for cell in column if isinstance(cell, str)]
        if any(map(symbols.contract, texts[: layout.TITLE_ROWS])):
            return sorted(set(symbols.roots([cell for cell in texts if symbols.contract(cell)])))
        heading = next((c for c in texts[: layout.TITLE_ROWS] if Column(c, ()).is_underlying), None)
        if heading and not named:
            below = (cell for cell in column[column.index(heading) :] if cell != heading)
            named = [ticker_text(cell).upper() for cell in below if not is_blank(cell)]
    return sorted(set(named))

"""Finding the columns of a curve or a dividend schedule: times, values and underlyings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.market.checks import MAX_POINTS, MAX_YEARS, is_percentage, shown
from minmc_xl.tables import dates, layout, vocabulary
from minmc_xl.tables.cells import CellError
from minmc_xl.tables.grids import Rows, is_blank, rectangle
from minmc_xl.tables.numbers import Numbers

_PER_YEAR = {"days": dates.DAYS_A_YEAR, "weeks": dates.DAYS_A_YEAR / 7, "months": 12, "years": 1}
_SAME_WORDS = {
    **dict.fromkeys(("day", "d", "dte", "dtm"), "days"),
    **dict.fromkeys(("week", "wks"), "weeks"),
    **dict.fromkeys(("month", "mths", "m"), "months"),
    **dict.fromkeys(("year", "yrs", "yr", "y", "yearfrac"), "years"),
    **dict.fromkeys(("percent", "pct"), "%"),
    **dict.fromkeys(("exdate", "exdiv", "exdividend", "xd"), "ex"),
    **dict.fromkeys(("dates", "dt"), "date"),
    **{word + "s": word for word in ("tenor", "rate", "dividend", "amount", "yield", "bp", "term")},
    "maturities": "maturity",
}
_TIME_WORDS = frozenset(
    ("date", "ex", "tenor", "term", "maturity", "expiry", "time", "t", "pillar", "period", "ttm")
)
_VALUE_WORDS = frozenset(("rate", "yield", "zero", "amount", "df", "factor", "%"))
_IDENTITY_WORDS = frozenset(
    ("currency", "ccy", "curve", "name", "company", "issuer", "isin", "ric", "index", "equity")
)
_MAX_ROWS, _MAX_COLUMNS = 5 * MAX_POINTS, 200


class Column(NamedTuple):
    """`heading` is empty where the table has no header."""

    heading: str
    cells: Sequence[Any]

    @property
    def words(self) -> frozenset[str]:
        return words_of(self.heading)

    @property
    def is_time(self) -> bool:
        words = self.words
        return bool(words & (_TIME_WORDS | _PER_YEAR.keys())) and not words & _VALUE_WORDS

    @property
    def is_underlying(self) -> bool:
        spelt = vocabulary.key(self.heading)
        named = vocabulary.name_of(self.heading) == "underlying"
        return named or spelt in ("symbol", "stock", "security")


def words_of(text: str) -> frozenset[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:300]).casefold()
    return frozenset(_SAME_WORDS.get(word, word) for word in re.findall(r"[^\W\d_]+|%", spaced))


@dataclass(frozen=True)
class Table:
    """A table's columns, whichever way it ran. `label` is what messages call it."""

    label: str
    title: str
    times: list[Column]
    others: list[Column]
    underlyings: Column | None
    numbers: Numbers

    def groups(self) -> list[tuple[str | None, list[int]]]:
        """Each underlying, with its rows."""
        found: dict[str, tuple[str | None, list[int]]] = {}
        if self.underlyings is None:
            found[""] = (None, list(range(len(self.times[0].cells))))
        for at, cell in enumerate(self.underlyings.cells if self.underlyings else ()):
            if is_blank(cell):
                raise InputError(f"{self.label} has a row with no underlying; name it on every row")
            name = ticker_text(cell)
            found.setdefault(vocabulary.key(name), (name, []))[1].append(at)
        for column in (column for column in self.others if column.words & _IDENTITY_WORDS):
            for _, rows in found.values():
                cells = (column.cells[at] for at in rows if isinstance(column.cells[at], str))
                if len(names := {vocabulary.key(c) for c in cells if _heading(c)}) > 1:
                    raise InputError(
                        f"{self.label} has {len(names)} values under {column.heading}; give one "
                        "table for each, or tell them apart in an underlying column"
                    )
        return list(found.values())

    def values(self, column: Column) -> Floats:
        values = self.numbers.column(column.cells)
        if np.isnan(values).any():
            cell = column.cells[int(np.isnan(values).argmax())]
            raise InputError(
                f"{self.label} has {_shown(cell)} under {column.heading or 'its values'}, where a "
                "number belongs; correct that row, or leave it out"
            )
        return values

    def years(self, column: Column, today: float | None) -> Floats:
        """From years, days, tenors or dates. A date that has passed is negative."""
        texts = [c if isinstance(c, str) else "" for c in column.cells]
        years = np.array([dates.tenor_years(text) for text in texts], dtype=np.float64)
        counts = self.numbers.column([_unless_date(cell) for cell in column.cells])
        counted = counts <= (np.inf if "days" in column.words else dates.FIRST_SERIAL)
        if counted.any():
            years[counted] = counts[counted] / self._per_year(column, counts[counted])
        order = dates.date_order(texts)
        for at in np.flatnonzero(np.isnan(years)).tolist():
            cell = column.cells[at]
            try:
                day = dates.serial(cell if np.isnan(counts[at]) else counts[at], order)
            except dates.AmbiguousDate as error:
                raise InputError(f"in {self.label}, {error}") from None
            except InputError:
                raise InputError(
                    f"{self.label} has {_shown(cell)} where a date, a tenor or years belong; "
                    "correct that row, or leave it out"
                ) from None
            if today is None:
                raise InputError(f"{self.label} has dates, so valuation_date is needed")
            years[at] = (day - today) / dates.DAYS_A_YEAR
        if years.max(initial=0) > MAX_YEARS + 1:
            raise InputError(
                f"{self.label} runs for {years.max():g} years, and the limit is {MAX_YEARS:g}"
            )
        return years

    def _per_year(self, column: Column, counts: Floats) -> float:
        units = column.words & _PER_YEAR.keys()
        if len(units) == 1:
            return _PER_YEAR[min(units)]
        if (counts % 1 == 0).all() and counts.max() > 10:
            if counts.max() > 360:
                return dates.DAYS_A_YEAR
            if not {1, 2, 5} <= set(counts.tolist()) or {9, 12, 18} <= set(counts.tolist()):
                raise InputError(
                    f"the times in {self.label} run from {counts.min():g} to {counts.max():g}, "
                    "which may be days, months or years; head their column with the unit"
                )
        return 1


def ticker_text(cell: Any) -> str:
    """A sheet holds a ticker such as 7203 as a number."""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _shown(cell: Any) -> str:
    return "a blank" if is_blank(cell) else shown(cell)


def _unless_date(cell: Any) -> Any:
    return "" if isinstance(cell, str) and cell.count(".") > 1 else cell


def require_one_reading(grid: Rows, separator: str | None, *, is_cash: bool) -> None:
    """Refuses 1.200 between semicolons where it may be thousands: an amount or days, not a rate."""
    if separator == ";":
        numbers = Numbers(grid, separator)
        across = (row for row in grid if _says_days(row[:1]))
        down = (column for column in zip(*grid, strict=True) if is_cash or _says_days(column))
        for cells in (*across, *down):
            numbers.column(cells)


def _says_days(cells: Sequence[Any]) -> bool:
    headings = (text for text in map(str, cells[: layout.TITLE_ROWS]) if not re.search(r"\d", text))
    return any("days" in words_of(text) for text in headings)


def find_table(label: str, grid: Rows) -> Table:
    """The table in a range: under a title or not, with a header or not, running down or across."""
    if not len(grid) or not len(grid[0]):
        raise InputError(f"{label} is empty")
    layout.require_no_failure(grid)
    rows = [row for row in rectangle(grid) if not all(map(is_blank, row))]
    sizes = sorted((len(rows), len(rows[0]) if rows else 0))
    if sizes[1] > _MAX_ROWS or (sizes[0] > _MAX_COLUMNS and len(rows) * len(rows[0]) > 10**6):
        raise InputError(f"{label} has {sizes[1]:,} by {sizes[0]:,} cells; select the table alone")
    rows = [[c.value if isinstance(c, CellError) else c for c in row] for row in rows]
    numbers = Numbers(rows)
    titles: list[str] = []
    while rows and _is_title(rows[0]) and any(map(_has_two_cells, rows[1:])):
        titles += map(str, rows.pop(0))
    # A header may stand under lines such as "Currency, USD".
    for top in range(min(len(rows), layout.TITLE_ROWS)):
        for across in (False, True):
            lines = _lines(rows[top:], across) if _may_start(rows[top], across) else []
            columns = [Column(_heading(line[0]), line[1:]) for line in lines]
            if _are_headed(columns):
                title = " ".join([*titles, *(str(c) for row in rows[:top] for c in row if c)])
                return _table(label, title, columns, numbers)
        if not any(map(vocabulary.is_word, rows[top])):
            break
    for across in (False, True):
        lines = _lines(rows, across)
        if len(lines) in (2, 3) and (columns := _unheaded(lines, numbers)):
            *names, times, values = columns
            named = names[0] if names else None
            return Table(label, " ".join(titles), [times], [values], named, numbers)
    raise InputError(
        f"{label} needs times beside values; head them, as with tenor and zero rate, or ex-date "
        "and amount"
    )


def _has_two_cells(row: Sequence[Any]) -> bool:
    return sum(not is_blank(cell) for cell in row) > 1


def _is_title(row: Sequence[Any]) -> bool:
    """Alone on its row, and no time whose value is missing."""
    if _has_two_cells(row):
        return False
    cell = next(cell for cell in row if not is_blank(cell))
    return isinstance(cell, str) and bool(re.search(r"[^\W\d]{3}", cell)) and not _is_time(cell)


def _is_time(cell: Any) -> bool:
    """Whether a cell is a tenor or a date, other than a bare number of years."""
    if isinstance(cell, str) and dates.tenor_years(cell) is not None:
        return True
    try:
        return bool(dates.serial(cell))
    except InputError as error:
        return isinstance(error, dates.AmbiguousDate)


def _may_start(row: Sequence[Any], across: bool) -> bool:
    filled = [cell for cell in row if not is_blank(cell)]
    return bool(_heading(filled[0])) if across else all(map(_heading, filled))


def _lines(rows: Rows, across: bool) -> list[Sequence[Any]]:
    """The table's columns, less blank ones, and less blank cells before the first."""
    columns: list[Sequence[Any]] = [c for c in zip(*rows, strict=True) if not all(map(is_blank, c))]
    return list(zip(*columns, strict=True)) if across else columns


def _heading(cell: Any) -> str:
    is_text = isinstance(cell, str) and re.search(r"[^\W\d]|^\s*[%#]\s*$", cell)
    return cell.strip() if is_text and not _is_time(cell) and not _is_number(cell) else ""


def _is_number(cell: Any) -> bool:
    try:
        return not np.isnan(Numbers(()).cell(cell))
    except InputError:  # such as 1,234, whose decimal mark the table may settle
        return True


def _are_headed(columns: Sequence[Column]) -> bool:
    if len(columns) < 2 or not all(column.heading for column in columns[1:]):
        return False
    return any(
        column.is_time and not any(map(_heading, column.cells[:1]))
        for column in columns
        if not any(_heading(cell) and Column(cell, ()).is_time for cell in column.cells[:5])
    ) and any(not c.is_time and (not c.cells or any(map(_is_number, c.cells))) for c in columns)


def _table(label: str, title: str, columns: list[Column], numbers: Numbers) -> Table:
    named = [column for column in columns if column.is_underlying]
    times = [column for column in columns if column.is_time]
    others = [c for c in columns if c.heading and not c.is_time and not c.is_underlying]
    return Table(label, title, times, others, named[0] if named else None, numbers)


def _unheaded(lines: list[Sequence[Any]], numbers: Numbers) -> list[Column]:
    """Underlyings if there are three lines, then times, then values, which may have a heading."""
    heading = _heading(lines[-1][0]) if len(lines[-1]) > 1 else ""
    columns = [Column(_heading(line[0]) * bool(heading), line[bool(heading) :]) for line in lines]
    *names, times, values = columns
    if not _is_number(values.cells[0]) or is_percentage(times.cells[0]):
        return []
    if names and not all(map(_heading, names[0].cells)):
        return []
    if not all(map(_is_time, times.cells)):
        counts = numbers.column(list(map(_unless_date, times.cells)))
        if not names and (np.diff(counts) < 0).any():
            return []
    return [] if any(map(_is_time, values.cells)) else columns

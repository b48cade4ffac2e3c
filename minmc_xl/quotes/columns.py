"""Giving each column of a table its key, from its name and from what it holds.

A key is a field ("strike", "spot", "expiry_date"...) or a quote's measure and part, such as
"price_bid" or "vol_mid". The measure is "quote" where the name does not say which it is.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from minmc_xl.quotes import symbols
from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import is_blank
from minmc_xl.tables.headings import UNITS, Heading, heading
from minmc_xl.tables.numbers import Numbers

STRIKE_KEYS = ("strike", "moneyness", "delta")
EXPIRY_KEYS = ("expiry_date", "expiry_count", "expiry")
MEASURES = ("price", "vol", "quote")

_MAY_BE_LOOSELY_NAMED = ("strike", "expiry", "quote", "spot", "forward")
_NO_VALUE = {"-", "--", "na", "n/a", "nan", "null", "none", "#n/a"}


@dataclass(frozen=True)
class Column:
    index: int
    key: str
    heading: Heading
    side: int = 0
    label: Any = None
    """In a grid: the strike, pillar or expiry that the column stands under."""
    rank: int = 0
    """Among columns with one key, the lowest is used."""

    @property
    def is_quote(self) -> bool:
        return self.key.partition("_")[0] in MEASURES


def quote_key(name: Heading) -> str:
    part = {None: "mid", "mark": "mid"}.get(name.part, name.part)
    return f"{name.measure}_{'mid' if name.measure == 'vol' and part == 'last' else part}"


def read_column(
    index: int, title: str, sample: Sequence[Any], numbers: Numbers, renamed: Mapping[str, str]
) -> Column | None:
    """None for a column that a calibration has no use for."""
    chosen = vocabulary.key(title) in renamed
    name = heading(renamed[vocabulary.key(title)] if chosen else title)
    cells = [c for c in sample if not is_blank(c) and str(c).strip().lower() not in _NO_VALUE]
    key = _key(name, cells, numbers)
    if key is None:
        return None
    weak = name.ideas & {"mark", "currency"} or (key.endswith("mid") and name.part is None)
    rank = -1 if chosen else 2 * (not name.exact) + bool(weak)
    return Column(index, key, replace(name, text=title.strip()), name.side, rank=rank)


def mostly(test: Callable[[Any], object], cells: Sequence[Any]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _key(name: Heading, cells: Sequence[Any], numbers: Numbers) -> str | None:
    if mostly(lambda cell: not math.isnan(symbols.side(cell)), cells):
        return "option_type"
    if mostly(symbols.contract, cells):
        return "symbol"
    if mostly(symbols.pillar, cells):
        return "delta"
    role = name.role
    if "last" in name.ideas and mostly(_is_written_date, cells):
        return "traded"
    if role is None or not (name.exact or role in _MAY_BE_LOOSELY_NAMED):
        return None
    if role in ("expiry", "valuation_date", "traded"):
        cells = [symbols.as_date(cell, numbers) for cell in cells]
    if role == "expiry":
        return expiry_key(name, cells)
    if role in ("valuation_date", "traded") and mostly(symbols.is_date, cells):
        return role
    values = [value for value in numbers.column(cells).tolist() if not math.isnan(value)]
    is_text = 2 * len(values) < len(cells)
    if role == "valuation_date":
        return "expiry" if vocabulary.key(name.text) == "time" and not is_text else None
    if role == "underlying" or (role == "spot" and is_text and name.exact):
        return "underlying" if is_text else None
    if role == "traded" or (is_text and role not in STRIKE_KEYS):
        return None
    if role != "quote":
        return role
    counts = (
        values and all(map(float.is_integer, values)) and not 0 < min(values) <= max(values) < 300
    )
    return "volume" if counts and vocabulary.key(name.text) == "vol" else quote_key(name)


def _is_written_date(cell: Any) -> bool:
    return isinstance(cell, date) or (
        isinstance(cell, str) and re.search(r"\d[-/]\w", cell) is not None and symbols.is_date(cell)
    )


def expiry_key(name: Heading, cells: Sequence[Any]) -> str:
    """Dates, numbers in a unit that the name gives, or anything else, such as tenors."""
    if mostly(symbols.is_date, cells) and not name.ideas & set(UNITS):
        return "expiry_date"
    return "expiry_count" if name.ideas & set(UNITS) else "expiry"


def with_sides(columns: Sequence[Column], puts_first: bool) -> list[Column]:
    """Where names repeat, as in a chain with calls beside puts, give each of a pair its side."""

    def stem(column: Column) -> tuple[str, str]:
        return column.key, re.sub(r"(\W?\d|_[xy])$", "", column.heading.text.lower())

    counts = Counter(stem(column) for column in columns if not column.side)
    if not any(column.is_quote and counts[stem(column)] == 2 for column in columns):
        return list(columns)
    seen = set()
    sided = []
    for column in columns:
        if not column.side and counts[stem(column)] == 2:
            is_put = (stem(column) in seen) != puts_first
            seen.add(stem(column))
            column = replace(column, side=-1 if is_put else 1)
        sided.append(column)
    return sided

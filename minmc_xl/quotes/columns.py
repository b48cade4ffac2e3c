"""Giving each column of a table its key, from its name and from what it holds.

A key is a field ("strike", "spot", "expiry_date"...) or a quote's measure and part, such as
"price_bid" or "vol_mid". The measure is "quote" where the name does not say which it is.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from minmc_xl.quotes import symbols
from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import is_blank
from minmc_xl.tables.headings import UNITS, Heading
from minmc_xl.tables.numbers import Numbers

STRIKE_KEYS = ("strike", "moneyness", "delta")
EXPIRY_KEYS = ("expiry_date", "expiry_count", "expiry")
EXERCISE_STYLES = ("european", "american")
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
    """In a grid or a block: the strike, pillar or expiry that the column stands under."""
    block: int | None = None
    """Which repeat of its name it is, where blocks stand side by side."""
    lower_name: str = ""
    """Its name in the header's last row."""
    rank: int = 0
    """Among columns with one key, the lowest is used."""

    @property
    def is_quote(self) -> bool:
        return self.key.partition("_")[0] in MEASURES


def quote_key(name: Heading) -> str:
    part = {None: "mid", "mark": "mid"}.get(name.part, name.part)
    return f"{name.measure}_{'mid' if name.measure == 'vol' and part == 'last' else part}"


def read_column(
    index: int, name: Heading, sample: Sequence[Any], numbers: Numbers, *, chosen: bool
) -> Column | None:
    """None for a column that a calibration has no use for. The user named a `chosen` one."""
    cells = [c for c in sample if not is_blank(c) and str(c).strip().lower() not in _NO_VALUE]
    key = _key(replace(name, exact=name.exact or chosen), cells, numbers)
    if key is None:
        return None
    side = 0 if key == "option_type" and name.role != "quote" else name.side
    return Column(index, key, name, side, rank=-1 if chosen else _rank(key, name))


def _rank(key: str, name: Heading) -> int:
    if key == "option_type":
        return 0 if name.role == key else 2
    weak = name.ideas & {"mark", "currency"} or (key.endswith("mid") and name.part is None)
    if key in ("underlying", "valuation_date", "spot"):
        plain = vocabulary.name_of(name.text, frozenset({key})) == key
        if key == "spot":  # On coin exchanges, the underlying is each expiry's future.
            plain = "underlying" not in name.text.lower()
        return 3 * (not name.exact) + (not plain) + bool(weak)
    return 2 * (not name.exact) + bool(weak)


def mostly(test: Callable[[Any], object], cells: Sequence[Any]) -> bool:
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def _key(name: Heading, cells: Sequence[Any], numbers: Numbers) -> str | None:
    if key := _key_of_words(name, cells):
        return key
    if mostly(symbols.contract, cells):
        return "symbol"
    role = "strike" if vocabulary.key(name.text) == "exercise" else name.role
    if role != "strike" and mostly(symbols.pillar, cells):
        return "delta"
    if role in ("option_type", "exercise"):
        return None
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
        is_series = "root" in name.text.lower()
        return ("series" if is_series else "underlying") if is_text else None
    if role in ("spot", "forward", "discount") and not any(values):
        return None
    if role == "traded" or (is_text and role not in STRIKE_KEYS):
        return None
    if role != "quote":
        return role
    counts = (
        values and all(map(float.is_integer, values)) and not 0 < min(values) <= max(values) < 300
    )
    return "volume" if counts and vocabulary.key(name.text) == "vol" else quote_key(name)


def _key_of_words(name: Heading, cells: Sequence[Any]) -> str | None:
    """Option types, styles of exercise and times of settlement, known by their values."""
    words = [vocabulary.key(str(cell)) for cell in cells]
    sides = sum(not math.isnan(symbols.side(cell)) for cell in cells)
    if 2 * sides > len(cells) or (sides and name.role == "option_type"):
        return "option_type"
    if name.role == "exercise" or mostly(EXERCISE_STYLES.__contains__, words):
        is_style = any(vocabulary.choice_of(word, EXERCISE_STYLES) for word in words)
        return "exercise" if is_style else None
    if mostly(("am", "pm").__contains__, words) or vocabulary.key(name.text) == "amsettlement":
        return "settles"
    return "unknown_type" if name.role == "option_type" and cells else None


def _is_written_date(cell: Any) -> bool:
    return isinstance(cell, date) or (
        isinstance(cell, str) and re.search(r"\d[-/]\w", cell) is not None and symbols.is_date(cell)
    )


def expiry_key(name: Heading, cells: Sequence[Any]) -> str:
    """Dates, numbers in a unit that the name gives, or anything else, such as tenors."""
    if mostly(symbols.is_date, cells) and not name.ideas & set(UNITS):
        return "expiry_date"
    return "expiry_count" if name.ideas & set(UNITS) else "expiry"

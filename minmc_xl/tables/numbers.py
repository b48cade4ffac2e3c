"""Numbers as people write them: decimal marks, thousands, currency and percent signs."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cache, cached_property
from numbers import Real
from typing import Any

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.tables.grids import Rows
from minmc_xl.tables.vocabulary import DESCRIPTIONS, key, keys


def _spelling(mark: str, group: str) -> re.Pattern[str]:
    """Digits with this decimal mark, perhaps grouped in thousands or, as in India, in lakhs."""
    whole = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}}|\d*"
    return re.compile(rf"([-+]?(?:{whole}))(?:[{mark}](\d*))?([eE][-+]?\d+)?", re.ASCII)


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_UNMISTAKABLE = re.compile(r"-?\d{1,20}(\.(\d\d?|\d{4,30}))?", re.ASCII)
_DESCRIPTIONS = keys(DESCRIPTIONS) - {"no"}  # which is a value too
_HEADER_ROWS = 50
_DRESSING = str.maketrans("−–", "--", "$€£¥₹")


def _readings(text: str) -> dict[str, float]:
    """What the text is worth under each decimal mark that can read it."""
    if len(text) > 60:
        return {}
    text = unicodedata.normalize("NFKC", text).translate(_DRESSING).strip()
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    shift = -2 if text.endswith("%") else 0
    text = text.removesuffix("%").rstrip()
    readings = {}
    for mark, spelling in _SPELLINGS.items():
        match = spelling.fullmatch(text)
        grouped_mantissa = match and match[3] and re.search("[.,]", match[1])
        if match and (match[2] or match[1].strip("+-")) and not grouped_mantissa:
            whole = re.sub(r"[^-\d]", "", match[1])
            exponent = int(match[3][1:]) if match[3] else 0
            readings[mark] = float(f"{whole}.{match[2] or 0}e{exponent + shift}")
    return readings


def _shows_mark(cells: Iterable[object], mark: str) -> bool:
    """Whether some cell can be read with this decimal mark only."""
    return any(
        isinstance(cell, str) and mark in cell and list(_readings(cell)) == [mark] for cell in cells
    )


class Numbers:
    """Reads one table's numbers: either decimal mark, thousands, currency signs, and 5% as 0.05.

    A number such as 1,234 takes the decimal mark that its column shows, or else `rows`, less their
    columns of notes and ids. If none does, 1,234 is refused and 1.234 has a decimal point, unless
    the file's `separator` is a semicolon: that is how countries with a decimal comma save a table.
    """

    def __init__(self, rows: Rows, separator: str | None = None) -> None:
        self._rows = rows
        self._usual_mark = "" if separator == ";" else "."

    def _texts_with(self, mark: str) -> Iterator[str]:
        headers: dict[int, int] = {}
        for line, row in enumerate(self._rows[:_HEADER_ROWS]):
            for at, cell in enumerate(row):
                if type(cell) is str and key(cell) in _DESCRIPTIONS:
                    headers.setdefault(at, line)
        for line, row in enumerate(self._rows):
            for at, cell in enumerate(row):
                if type(cell) is str and mark in cell and line <= headers.get(at, line):
                    yield cell

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return _shows_mark(self._texts_with(","), ",")

    @cached_property
    def _has_decimal_points(self) -> bool:
        return _shows_mark(self._texts_with("."), ".")

    def column(self, cells: Sequence[Any]) -> Floats:
        """The cells' values, NaN where there is no finite number. Refuses an ambiguous one."""
        try:
            values = self._plain(cells)
        except (TypeError, ValueError):
            texts = {cell for cell in cells if isinstance(cell, str)}
            mark = cache(lambda: self._mark(texts))
            read = {text: _text_value(text, mark, self._usual_mark) for text in texts}
            values = np.array([read[c] if isinstance(c, str) else _value(c) for c in cells], float)
        values[np.isinf(values)] = np.nan
        return values

    def cell(self, cell: object) -> float:
        """One cell's value, or NaN."""
        return float(self.column([cell])[0])

    def _plain(self, cells: Sequence[Any]) -> Floats:
        """The usual case, quickly: text as a program writes numbers. Raises for anything else."""
        text = "".join(cells)
        values = np.fromiter(map(float, cells), np.float64, len(cells))
        if "_" in text:
            raise ValueError("only Python groups digits so")
        in_doubt = "." in text and not _shows_mark(cells, ".")
        if in_doubt and (not self._usual_mark or self._has_decimal_commas):
            raise ValueError("a point may separate thousands")
        return values

    def _mark(self, column: Iterable[str]) -> str:
        """The decimal marks that a column shows, or else its table: "", ".", "," or both."""
        if marks := "".join(mark for mark in ".," if _shows_mark(column, mark)):
            return marks
        return "." * self._has_decimal_points + "," * self._has_decimal_commas


def _text_value(text: str, mark: Callable[[], str], usual_mark: str) -> float:
    if match := _UNMISTAKABLE.fullmatch(text):
        return float(match[0])
    readings = _readings(text)
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), math.nan)
    if mark() in readings:
        return readings[mark()]
    if not mark() and usual_mark and usual_mark in unicodedata.normalize("NFKC", text):
        return readings[usual_mark]
    raise InputError(
        f"{text.strip()!r} may be {readings['.']:g} or {readings[',']:g}, and no other number "
        "settles the decimal mark; write it without a thousands separator, or with four decimals"
    )


def _value(cell: object) -> float:
    if type(cell) is bool or (type(cell) is int and cell.bit_length() > 1000):
        return math.nan
    return float(cell) if isinstance(cell, Real | Decimal) else math.nan

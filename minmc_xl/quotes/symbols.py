"""Cells that carry a meaning of their own: option types, contract symbols and delta pillars."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import date
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from minmc_xl.errors import InputError
from minmc_xl.tables import dates, vocabulary
from minmc_xl.tables.numbers import Numbers

T = TypeVar("T")

_SIDES = {"call": 1.0, "put": -1.0}

_OCC = re.compile(r"(?:O:|[.^])?([A-Z][A-Z.]{0,5}\d?) *(\d{6})([CP])(\d{8})", re.ASCII)
_DASHED = re.compile(
    r"([A-Z][A-Z_]+)(?:-USD[TC]?)?-(\d{6}|\d\d?[A-Z]{3}\d\d)-(\d+(?:[.D]\d+)?)-([CP])(?:-USD[TC])?",
    re.ASCII,
)
_SPACED = re.compile(
    r"[A-Z][A-Z\d/]* (?:[A-Z]{2} )?(\d\d?)/(\d\d?)/(\d\d) ([CP])(\d+(?:\.\d+)?)(?: [A-Z]+)?",
    re.ASCII,
)
_ROOT = re.compile(r"(?:O:|SYN\.|\W)?([A-Z][A-Z_]*)")
_SUFFIXED = re.compile(r"([\d.,' ]*\d) ?([A-Za-z]+)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?<!\d)(?:\d{{4}}[-/.年]\d\d?[-/.月]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}}"
    rf"|\d\d?[- ]?{_MONTH}[- ]?(?:\d\d){{1,2}}|{_MONTH} \d\d?,? \d{{4}})(?!\d)",
    re.IGNORECASE,
)
_NO_EXPIRY = re.compile(r"as (of|at|on)|export|creat|generat|print|download|updat", re.IGNORECASE)
_SERIES_SUFFIXES = ("W", "P", "PM", "Q")


class Pillar(IntEnum):
    """The points in which an FX smile is quoted. NONE marks an ordinary strike."""

    NONE = 0
    ATM = 1
    CALL = 2
    PUT = 3
    RISK_REVERSAL = 4
    BUTTERFLY = 5


_PILLARS = {
    word: pillar
    for pillar, words in {
        Pillar.ATM: "atm atmf atmvol atmiv dns",
        Pillar.RISK_REVERSAL: "rr r reversal riskreversal",
        Pillar.BUTTERFLY: "bf b fly butterfly str strangle",
        Pillar.CALL: "c call",
        Pillar.PUT: "p put",
    }.items()
    for word in words.split()
}


class Contract(NamedTuple):
    expiry: str
    strike: float
    option_type: str


def each_distinct(read: Callable[[Any], T], cells: Sequence[Any]) -> list[T]:
    """`read` of every cell, called once for each distinct one."""
    known = {cell: read(cell) for cell in dict.fromkeys(cells)}
    return list(map(known.__getitem__, cells))


def side(cell: object) -> float:
    """+1 for a call, -1 for a put, NaN for anything else."""
    word = isinstance(cell, str) and vocabulary.choice_of(cell, ("call", "put"))
    return _SIDES[word] if word else math.nan


def is_date(cell: object) -> bool:
    try:
        dates.serial(cell)
    except InputError as error:
        return isinstance(error, dates.AmbiguousDate)
    return True


def as_date(cell: Any, numbers: Numbers) -> Any:
    """The cell, or its number if a sheet has formatted a serial or yyyymmdd as one: 45.460,0."""
    number = numbers.cell(cell) if isinstance(cell, str) else math.nan
    return cell if math.isnan(number) else number


def expiry_in(cell: object) -> Any:
    """The one date in a heading such as `17-Apr-25 (45d)`; None if it has none, or a file's own."""
    if isinstance(cell, date):
        return cell
    if not isinstance(cell, str) or _NO_EXPIRY.search(cell[:200]):
        return None
    found = {re.sub("[年月]", "-", text) for text in _DATE.findall(cell[:200])}
    return found.pop() if len(found) == 1 and all(map(is_date, found)) else None


def strike_and_side(cell: object) -> tuple[str, float] | None:
    """The parts of a strike such as `44.00C`."""
    match = _SUFFIXED.fullmatch(cell.strip()[:40]) if isinstance(cell, str) else None
    return (match[1], side(match[2])) if match and not math.isnan(side(match[2])) else None


def is_tenor(cell: object) -> bool:
    return isinstance(cell, str) and dates.tenor_years(cell) is not None


def contract(cell: object) -> Contract | None:
    """The terms in `SPY240621C00450000`, `BTC-27JUN25-90000-C` or `SPX 6/21/24 C4500 Index`."""
    text = cell.strip().upper() if isinstance(cell, str) else ""
    if match := _OCC.fullmatch(text):
        return Contract(f"20{match[2]}", int(match[4]) / 1000, match[3])
    if match := _DASHED.fullmatch(text):
        day = f"20{match[2]}" if match[2].isdigit() else match[2]
        # The coin exchanges that write symbols this way all settle at 08:00 UTC.
        return Contract(f"{day} 08:00", float(match[3].replace("D", ".")), match[4])
    if match := _SPACED.fullmatch(text):
        return Contract(f"20{match[3]}-{match[1]:0>2}-{match[2]:0>2}", float(match[5]), match[4])
    return None


def series(symbols: Sequence[Any]) -> list[str]:
    """The letters that each symbol starts with."""

    def root(start: str) -> str:
        match = _ROOT.match(start.strip().upper())
        return match[1] if match else ""

    return each_distinct(root, [str(symbol)[:10] for symbol in symbols])


def roots(symbols: Sequence[Any]) -> list[str]:
    """Each symbol's underlying. A weekly series such as SPXW counts as its index, SPX."""
    found = series(symbols)
    names = {name for name in set(found) if len(name) > 2}
    parents = {name + suffix: name for name in names for suffix in _SERIES_SUFFIXES}
    return each_distinct(lambda name: parents.get(name, name), found)


def pillar(cell: object) -> tuple[Pillar, float] | None:
    """The pillar and its delta in a label such as `ATM`, `25D Call USD`, `10DP` or `RR25`."""
    if not isinstance(cell, str) or len(cell) > 40:
        return None
    text = cell.lower().replace("at the money", "atm").replace("at-the-money", "atm")
    words = re.findall(r"[a-z]+", text)
    words += [re.sub(r"^d(elta)?", "", word) for word in words]
    kind = next((_PILLARS[word] for word in words if word in _PILLARS), None)
    if kind is Pillar.ATM:
        return kind, 0.5
    numbers = re.findall(r"\d+(?:\.\d+)?", text, re.ASCII)
    if kind is None or len(numbers) != 1:
        return None
    points = float(numbers[0]) * (100 if float(numbers[0]) < 1 else 1)
    return (kind, round(points) / 100) if 2 < points < 98 else None

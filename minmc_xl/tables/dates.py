"""Dates and tenors as people write them, and the years between them (Act/365 Fixed).

A date is held as a spreadsheet holds it: as a serial number of days, with the time as a fraction.
`date_system` says from which day they count.
"""

import math
import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property, lru_cache
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.tables.date_system import day_zero, to_serial
from minmc_xl.tables.grids import is_blank

DAYS_A_YEAR = 365.0
FIRST_SERIAL = 10_000.0
"""A number above this is a date (May 1927 onwards); no contract runs for that many years."""
DATE_ORDERS = ("dmy", "mdy", "ymd")
MAX_TIMES = 20_000_000

_UNIX_EPOCH = datetime(1970, 1, 1)
_LAST_SERIAL = 146_099.0  # the year 2300
_LONGEST_TEXT = 80

_TENOR_PART = r"(\d+(?:[.,]\d+)?)[ -]?(d(?:ays?)?|w(?:ee)?k?s?|m(?:o|th|onth)?s?|y(?:ea)?r?s?) ?"
_TENOR = re.compile(f"(?:{_TENOR_PART})+", re.ASCII)
_NAMED_TENORS = {"on": "1d", "o/n": "1d", "overnight": "1d", "sw": "1w", "s/w": "1w"}
_TENOR_UNITS = {"d": (1, DAYS_A_YEAR), "w": (7, DAYS_A_YEAR), "m": (1, 12), "y": (1, 1)}
_ALL_DIGITS = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])(.*)", re.ASCII)
_CLOCK = re.compile(r"\d:\d|\dT\d|[ap]m\b", re.IGNORECASE)
_ZONES = {
    "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9,
    "EST": -5, "EDT": -4, "CDT": -5, "PST": -8, "PDT": -7, "AEST": 10, "AEDT": 11,
}  # fmt: skip
"""Hours ahead of UTC. CST and IST each name several zones, so they count as none."""
_REGIONS = {"ET": "America/New_York", "CT": "America/Chicago", "PT": "America/Los_Angeles"}


class AmbiguousDate(InputError):
    """A date such as 01/02/2024, whose day and month could be either way round."""


def tenor_years(text: str) -> float | None:
    """The years in a tenor such as `3M`, `1Y6M`, `10 days` or `ON`; None for other text.

    A month is a twelfth of a year and a day is 1/365, whatever the valuation date.
    """
    text = text.strip().lower()
    text = _NAMED_TENORS.get(text, text)
    if len(text) > _LONGEST_TEXT or not _TENOR.fullmatch(text):
        return None
    total = 0.0
    for count, unit in re.findall(_TENOR_PART, text):
        size, per_year = _TENOR_UNITS[unit[0]]
        total += float(count.replace(",", ".")) * size / per_year
    return total


def serial(value: object, order: str | None = None) -> float:
    """The serial number of a date given as an object, as text, or as a number.

    A number may be a serial, yyyymmdd, or Unix time in seconds or milliseconds. `order` settles
    a date written in digits alone. The time is the clock's in its own zone: see `utc_offset`.
    """
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if isinstance(value, datetime):
        day = to_serial(value)
        if not FIRST_SERIAL < day <= _LAST_SERIAL:
            raise InputError(f"{_shown(value)} is not a date from 1928 to 2299")
        return day
    if isinstance(value, date):
        return serial(datetime.combine(value, time()))
    if (number := _number(value)) is not None:
        return _number_serial(number)
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT:
        return serial(_text_moment(" ".join(value.split()), order))
    raise _not_a_date(value)


def utc_offset(value: object) -> float:
    """The days by which a time's zone is ahead of UTC; NaN if it has none. Unix time is in UTC."""
    number = _number(value)
    return _stated_offset(value) if number is None else 0.0 if number > 1e8 else math.nan


def in_iso_form(text: str, order: str) -> str:
    """A date in digits alone as yyyy-mm-dd, with its time and zone as they were."""
    return _readings(" ".join(text.split())).get(order, text)


def to_date(day: float) -> date:
    """The calendar date of a serial number."""
    return (day_zero() + timedelta(days=math.floor(day))).date()


def date_order(values: Iterable[object]) -> str | None:
    """The one order of day, month and year that reads all these dates, if exactly one does."""
    orders = set(DATE_ORDERS)
    for value in values:
        if isinstance(value, str) and (readings := _readings(" ".join(value.split()))):
            orders &= set(readings)
    return orders.pop() if len(orders) == 1 else None


def years(values: ArrayLike, valuation_date: ArrayLike | None) -> tuple[Floats, dict[int, str]]:
    """Flat years for the broadcast of both arguments, and why each unreadable value is NaN.

    Values are years, tenors, or dates. Without a valuation date a number passes unchanged, and
    a blank is NaN with no reason. Times with zones count the time that elapses. A plain date
    is no instant, so between it and a time with a zone count whole days, on that zone's calendar.
    """
    given = _as_array(values)
    today = _as_array(math.nan if valuation_date is None else valuation_date)
    shape = np.broadcast_shapes(given.shape, today.shape)
    if (size := math.prod(shape)) > MAX_TIMES:
        raise InputError(f"the inputs make {size:,} rows; the limit is {MAX_TIMES:,}")
    if given.dtype.kind in "fiu" and not (given > FIRST_SERIAL).any():
        return np.broadcast_to(given, shape).astype(np.float64).ravel(), {}
    ends = _Distinct(given, shape)
    reasons: dict[int, str] = {}
    if given.dtype.kind in "fiu" and not (given > _LAST_SERIAL).any():
        result = np.broadcast_to(given, shape).astype(np.float64).ravel()
    else:
        result, reasons = ends.read(_years_or_serial)
    dated = result > FIRST_SERIAL
    if not dated.any():
        return result, reasons

    starts = _Distinct(today, shape)
    start, start_reasons = starts.read(serial)
    undated = np.flatnonzero(dated & np.isnan(start))
    originals = np.broadcast_to(given, shape).flat
    for row in undated.tolist():
        if row in start_reasons:
            reasons[row] = f"it counts from valuation_date, and {start_reasons[row]}"
        elif _number(originals[row]) is None:
            reasons[row] = f"{_shown(originals[row])} is a date, so valuation_date is needed"
        else:
            dated[row] = False
            result[row] = _number(originals[row])
    days = result - start
    if ends.have_a_zone() or starts.have_a_zone():
        zoned_days = _days_across_zones(starts, start, ends, result)
        for row in np.flatnonzero(dated & np.isnan(zoned_days) & ~np.isnan(days)).tolist():
            reasons[row] = (
                f"only one of {_shown(originals[row])} and valuation_date has a time zone; "
                "give both one, such as -05:00, or neither"
            )
        days = zoned_days
    result[dated] = days[dated] / DAYS_A_YEAR
    return result, reasons


def _as_array(values: object) -> NDArray:
    array = np.asarray(values)
    # numpy turns a list of numbers and text into text, and a NaN in it into "nan".
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


class _Distinct:
    """An array's distinct values, so that each is read once and the results spread over `shape`."""

    def __init__(self, array: NDArray, shape: tuple[int, ...]) -> None:
        self._array, self._shape = array, shape

    @cached_property
    def _coded(self) -> tuple[list[object], NDArray[np.intp]]:
        if self._array.dtype.kind != "O":
            unique, codes = np.unique(self._array, return_inverse=True)
            return list(unique), codes
        seen: dict[object, int] = {}
        # True would pass for the 1 that it equals, and a time for the same instant in another zone.
        items = (
            str(item) if type(item) is bool or getattr(item, "tzinfo", None) else item
            for item in self._array.flat
        )
        try:
            codes = np.array([seen.setdefault(item, len(seen)) for item in items], np.intp)
        except TypeError:
            raise InputError("a date or a time in years must be a number, text or a date") from None
        return list(seen), codes

    def read(self, read: Callable[[object], float]) -> tuple[Floats, dict[int, str]]:
        """Flat numbers, NaN for a blank, and the reason for each value that `read` refuses."""
        distinct, codes = self._coded
        numbers = np.full(len(distinct), np.nan)
        refusals: dict[int, str] = {}
        for code, value in enumerate(distinct):
            if is_blank(value) or value != value:
                continue
            try:
                numbers[code] = read(value)
            except InputError as error:
                refusals[code] = str(error)
        codes = np.broadcast_to(codes.reshape(self._array.shape), self._shape).ravel()
        refused = np.flatnonzero(np.isin(codes, list(refusals))).tolist() if refusals else []
        return numbers[codes], {row: refusals[codes[row]] for row in refused}

    def have_a_zone(self) -> bool:
        values = self._coded[0] if self._array.dtype.kind == "O" else ()
        return not all(math.isnan(_stated_offset(value)) for value in values)


def _days_across_zones(starts: _Distinct, start: Floats, ends: _Distinct, end: Floats) -> Floats:
    """Days between clock times, some of which state a zone. NaN where one time of day lacks it."""
    stated = ~np.isnan(starts.read(_stated_offset)[0]) | ~np.isnan(ends.read(_stated_offset)[0])
    start_offset, end_offset = starts.read(utc_offset)[0], ends.read(utc_offset)[0]
    has_plain_date = (np.isnan(start_offset) & (start % 1 == 0)) | (
        np.isnan(end_offset) & (end % 1 == 0)
    )
    elapsed = (end - start) - (end_offset - start_offset)
    zoned = np.where(has_plain_date, np.floor(end) - np.floor(start), elapsed)
    return np.where(stated, zoned, end - start)


def _stated_offset(value: object) -> float:
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT and _CLOCK.search(value):
        text = " ".join(value.split())
        try:
            value = _parse(next(iter(_readings(text).values()), text))
        except InputError:
            return math.nan
    offset = value.utcoffset() if isinstance(value, datetime) and not is_blank(value) else None
    return math.nan if offset is None else offset / timedelta(days=1)


def _years_or_serial(value: object) -> float:
    if isinstance(value, str) and (tenor := tenor_years(value)) is not None:
        if tenor <= FIRST_SERIAL:
            return tenor
    elif (number := _number(value)) is not None:
        try:
            return number if number <= FIRST_SERIAL else _number_serial(number)
        except InputError:
            return number
    try:
        return serial(value)
    except AmbiguousDate:
        raise
    except InputError:
        raise InputError(
            f"{_shown(value)} is not a number of years, a tenor such as 3M, or a date"
        ) from None


def _number(value: object) -> float | None:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, Real | Decimal | str):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def _number_serial(number: float) -> float:
    if FIRST_SERIAL < number <= _LAST_SERIAL:
        return number
    if 19_270_101 <= number < 23_000_101 and number.is_integer():
        return serial(_text_moment(f"{number:.0f}", None))
    for per_day in (86_400, 86_400_000):
        if 1e4 < number / per_day < 5e4:
            return to_serial(_UNIX_EPOCH) + number / per_day
    raise _not_a_date(number)


def _readings(text: str) -> dict[str, str]:
    """For a date in digits alone whose year is not plainly first: each valid order's ISO form."""
    match = _ALL_DIGITS.fullmatch(text)
    if not match:
        return {}
    first, separator, second, third, rest = match.groups()
    may_start_with_year = separator == "-" and len(first) == len(third) == 2
    readings = {}
    for order in DATE_ORDERS if may_start_with_year else DATE_ORDERS[:2]:
        part = dict(zip(order, map(int, (first, second, third)), strict=True))
        if len(third) == 2:
            part["y"] += 2000 if part["y"] < 80 else 1900
        try:
            readings[order] = f"{date(part['y'], part['m'], part['d'])}{rest}"
        except ValueError:
            continue
    return readings


@lru_cache(maxsize=4096)
def _text_moment(text: str, order: str | None) -> datetime:
    if _ALL_DIGITS.fullmatch(text):
        readings = _readings(text)
        choices = sorted({readings[order]} if order in readings else set(readings.values()))
        if len(choices) > 1:
            raise AmbiguousDate(
                f"{_shown(text)} may be {' or '.join(item[:10] for item in choices)}; "
                "write it as yyyy-mm-dd"
            )
        if not choices:
            raise _not_a_date(text)
        text = choices[0]
    return _parse(text)


@lru_cache(maxsize=4096)
def _parse(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        from dateutil.parser import parse

    # dateutil reads UTC+2 as POSIX does: two hours behind.
    plain = re.sub(r"(?:UTC|GMT) ?(?=[-+]\d)", "", text)
    # Whatever the text leaves out comes from the default, so two defaults expose a gap.
    try:
        first, second = (
            parse(plain, default=default, tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except (ValueError, ArithmeticError):
        raise _not_a_date(text) from None
    if first != second:
        raise _not_a_date(text)
    return first


def _zone(name: str | None, seconds: int | None) -> tzinfo | None:
    from dateutil import tz

    if seconds is None and name in _ZONES:
        seconds = 3600 * _ZONES[name]
    if seconds is not None:
        return tz.tzoffset(name, seconds) if abs(seconds) < 86_400 else None
    return tz.gettz(_REGIONS[name]) if name in _REGIONS else None


def _not_a_date(value: object) -> InputError:
    return InputError(f"{_shown(value)} is not a date; write it as yyyy-mm-dd")


def _shown(value: object) -> str:
    return repr(str(value)[:_LONGEST_TEXT])

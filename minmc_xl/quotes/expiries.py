"""Narrowing a table to one date, and the years from that date to each expiry."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minmc_xl.arrays import Flags, Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes import symbols
from minmc_xl.quotes.columns import EXPIRY_KEYS, STRIKE_KEYS, expiry_key
from minmc_xl.quotes.settings import Settings
from minmc_xl.quotes.table import QuoteTable
from minmc_xl.quotes.underlyings import some_of
from minmc_xl.tables import dates, vocabulary
from minmc_xl.tables.headings import UNITS, Heading, heading
from minmc_xl.tables.numbers import Numbers

_PER_YEAR = {"days": dates.DAYS_A_YEAR, "weeks": dates.DAYS_A_YEAR / 7, "months": 12, "years": 1}
_FRIDAY = 4
_SNAPSHOT = 1 / 72
"""Times within 20 minutes of one another are one moment: an export takes a while."""
_SESSION = 6.5 / 24
"""From the opening prices that settle a morning series, such as SPX, to the close."""


class Calendar:
    """Reads a table's dates, all in the same order of day and month."""

    def __init__(self, table: QuoteTable, numbers: Numbers, settings: Settings, notes: list[str]):
        self._numbers, self._settings, self._notes = numbers, settings, notes
        keys = table.cells.keys() & {"valuation_date", "traded", *EXPIRY_KEYS}
        written = {cell for key in keys for cell in set(table.cells[key])}
        self._order = settings.date_order or dates.date_order(written)
        self._given = None
        self.valuation_date: float | None = None
        """What the expiries count from, once they are read."""
        if settings.valuation_date is not None:
            self._given = float(self._serials([settings.valuation_date], settings.date_order)[0])
            self.valuation_date = math.floor(self._given)

    def one_date(self, table: QuoteTable) -> QuoteTable:
        """The rows of the only valuation date, or of the one that the settings name."""
        cells = table.cells.get("valuation_date", ())
        if not any(map(symbols.is_date, set(cells))):
            return table
        name = table.headings["valuation_date"].text
        times = self._serials(cells, self._order)
        days = np.floor(times)
        found = np.unique(days[~np.isnan(days)])
        is_one = len(found) < 2 or bool(np.nanmax(times) - np.nanmin(times) < _SNAPSHOT)
        if _are_trade_times(table, is_one=is_one):
            self._notes.append(f"{name} was read as the time of each option's last trade.")
            table.cells["traded"] = table.cells.pop("valuation_date")
            return table
        if not is_one and self._are_expiries(table, days):
            self._notes.append(f"{name} was read as the expiry's date.")
            table.cells["expiry_date"] = table.cells.pop("valuation_date")
            table.headings["expiry_date"] = table.headings["valuation_date"]
            return table
        if self._given is None or not is_one:
            table.require_unrivalled("valuation_date", "valuation_date")
        if is_one:
            return self._latest(table)
        listed = some_of(map(dates.to_date, found))
        hint = "" if _repeats_options(table) else f", or columns to last_trade_date={name}"
        if self._given is None:
            raise InputError(
                f"the quotes are from {len(found)} dates ({listed}); "
                f"set valuation_date to pick one{hint}"
            )
        chosen = dates.to_date(self._given)
        if math.floor(self._given) not in found:
            raise InputError(
                f"valuation_date is {chosen}, and the quotes are from {listed}; "
                f"set it to one of those{hint}"
            )
        self._notes.append(f"Only the quotes of {chosen} were read, out of {len(found)} dates.")
        keep = (days == math.floor(self._given)).tolist()
        return self._latest(table.only(keep, "other date", f"it is not a quote of {chosen}"))

    def _latest(self, table: QuoteTable) -> QuoteTable:
        """Of an option quoted at several times of one day, the latest, up to a given time."""
        times = self._serials(table.cells["valuation_date"], self._order)
        if not np.nanmax(times) > np.nanmin(times) or not _repeats_options(table):
            return table
        given = self._given or 0.0
        if given % 1 and (times <= given).any():
            times[times > given] = -np.inf
        options, latest = _options(table, table.first_of(EXPIRY_KEYS)), {}
        for at in np.argsort(np.nan_to_num(times)).tolist():
            latest[options[at]] = max(times[at], 0.0)
        keep = [not time < latest[option] for option, time in zip(options, times, strict=True)]
        return table.only(keep, "other time", "it is not the option's latest quote")

    def _are_expiries(self, table: QuoteTable, days: Floats) -> bool:
        """Whether dates move in step with the times to expiry beside them."""
        key = table.first_of(EXPIRY_KEYS)
        if key in (None, "expiry_date"):
            return False
        starts = days - dates.DAYS_A_YEAR * self._spans(table, key, [])
        starts = starts[~np.isnan(starts)]
        return len(starts) > 1 and bool(np.ptp(starts) < 0.1 * (np.nanmax(days) - np.nanmin(days)))

    def expiries(self, table: QuoteTable) -> tuple[Floats, str]:
        """Years to expiry, NaN where unreadable; and the key of the cells that they come from."""
        keys = [key for key in EXPIRY_KEYS if key in table.cells]
        if not keys:
            if self._settings.expiry is None:
                raise InputError("the quotes have no expiry; set expiry, as a date or a tenor")
            keys = [expiry_key(heading(""), [self._settings.expiry])]
            table.cells[keys[0]] = [self._settings.expiry] * len(table)
            table.headings[keys[0]] = heading("expiry")
        elif self._settings.expiry is not None:
            raise InputError("expiry is set, but the quotes have expiries of their own")
        undated = self._given is None and "valuation_date" not in table.cells
        key = keys[1] if undated and keys[0] == "expiry_date" and keys[1:] else keys[0]
        if key == "expiry_date":
            table.require_unrivalled(key, "expiry")
        years = self._spans(table, key, self._notes)
        if np.isnan(years).any():
            days = self._serials(table.cells[key], self._order)
            dated = np.isnan(years) & ~np.isnan(days)
            if dated.any():
                years[dated] = self._years_until(days, table, key)[dated]
        if self.valuation_date is None and "valuation_date" in table.cells:
            latest = np.fmax.reduce(self._serials(table.cells["valuation_date"], self._order))
            self.valuation_date = math.floor(latest) if latest > 0 else None
        years = _merged(years)
        column = table.first_of(("settles", "series", "symbol", "underlying"))
        morning = _settle_in_the_morning(table, column)
        if column and np.isin(years[morning], years[~morning]).any():
            self._notes.append(
                f"Options that settle in the morning, by {table.headings[column].text}, expire "
                "6.5 hours before those of the same date that settle at the close."
            )
            years[morning] -= _SESSION / dates.DAYS_A_YEAR
        return years, key

    def _spans(self, table: QuoteTable, key: str, notes: list[str]) -> Floats:
        """The years in tenors and in plain numbers; NaN for dates."""
        cells = table.cells[key]
        years = np.array(symbols.each_distinct(_tenor, cells), dtype=np.float64)
        if key != "expiry_date":
            counts = self._numbers.column(cells)
            plain = counts <= (np.inf if key == "expiry_count" else dates.FIRST_SERIAL)
            if plain.any():
                unit = self._unit(table.headings[key], counts[plain], notes)
                years[plain] = counts[plain] / _PER_YEAR[unit]
        return years

    def ages(self, table: QuoteTable) -> Floats | None:
        """Whole days from each option's last trade to the latest trade of any."""
        if "traded" not in table.cells:
            return None
        days = np.floor(self._serials(table.cells["traded"], self._order))
        return np.fmax.reduce(days) - days

    def _years_until(self, expiry: Floats, table: QuoteTable, key: str) -> Floats:
        today, stamp = self._today(table)
        timed = (expiry % 1 > 0) & (today % 1 > 0)
        days = np.where(timed, expiry - today, np.floor(expiry) - math.floor(today))
        self.valuation_date = today if timed.any() else math.floor(today)
        if timed.any():
            offsets = np.array(symbols.each_distinct(dates.utc_offset, table.cells[key]))
            days += timed * np.nan_to_num(dates.utc_offset(stamp) - offsets)
        return days / dates.DAYS_A_YEAR

    def _today(self, table: QuoteTable) -> tuple[float, Any]:
        """The one moment that all expiries count from, and the cell or setting that gives it."""
        given, cells = self._given, table.cells.get("valuation_date")
        stamped = "valuation_date" in table.from_title
        if given is not None and (cells is None or stamped or given % 1):
            return given, self._settings.valuation_date
        if cells is None:
            raise InputError(
                "the expiries are dates, and the quotes do not say when they were taken; "
                "set valuation_date"
            )
        stamps = list(dict.fromkeys(cells))
        times = self._serials(stamps, self._order)
        if np.isnan(times).all():
            raise InputError("the quotes' own date cannot be read; set valuation_date")
        last = int(np.nanargmax(times))
        latest, day = float(times[last]), dates.to_date(times[last])
        if given is not None and math.floor(latest) != given:
            self._notes.append(f"valuation_date replaces the file's own date, {day}.")
            return given, None
        if stamped and day.weekday() > _FRIDAY and not self._trades_at_weekends(table):
            friday = math.floor(latest) - (day.weekday() - _FRIDAY)
            self._notes.append(
                f"The title's date, {day}, is a {day:%A}, so the quotes were taken to be from "
                f"Friday {dates.to_date(friday)}; set valuation_date if not."
            )
            return float(friday), None
        if given is None:
            self._notes.append(f"The valuation date, {day}, comes from the file.")
        return latest, stamps[last]

    @staticmethod
    def _trades_at_weekends(table: QuoteTable) -> bool:
        """Coins do, and only their symbols have dashes."""
        return "-" in str(table.cells.get("symbol", [""])[0])

    def _unit(self, name: Heading, counts: Floats, notes: list[str]) -> str:
        if unit := self._settings.expiry_unit or next((u for u in UNITS if u in name.ideas), None):
            return unit
        longest = counts.max()
        whole = bool((counts % 1 == 0).all())
        monthly = (
            whole and longest <= 120 and 12 in counts and ((counts % 3 == 0) | (counts < 6)).all()
        )
        if monthly or (whole and 10 < longest <= 30):
            raise InputError(
                f"the expiries run from {counts.min():g} to {longest:g}, which may be days, "
                "months or years; set expiry_unit"
            )
        unit = "days" if longest > 30 else "years"
        if whole or unit == "days":
            notes.append(f"Expiries, up to {longest:g}, were read as {unit}.")
        return unit

    def _serials(self, cells: Sequence[Any], order: str | None) -> Floats:
        def serial(cell: Any) -> float:
            try:
                return dates.serial(symbols.as_date(cell, self._numbers), order)
            except dates.AmbiguousDate as error:
                raise InputError(f"the date {error}, or set date_order to dmy or mdy") from None
            except InputError:
                return math.nan

        return np.array(symbols.each_distinct(serial, cells), dtype=np.float64)


def _options(table: QuoteTable, expiry_key: str | None) -> list[tuple[Any, ...]]:
    """What tells each row's option from the others."""
    keys = ("symbol", "series", "settles", expiry_key, "option_type", "side")
    found = [key for key in keys if key in table.cells] + [table.first_of(STRIKE_KEYS) or "side"]
    return list(zip(*(table.cells[key] for key in found), strict=True))


def _repeats_options(table: QuoteTable) -> bool:
    """Whether options are listed more than once, as in a history."""
    return len(set(_options(table, "expiry_date"))) < 0.9 * len(table)


def _are_trade_times(table: QuoteTable, *, is_one: bool) -> bool:
    """Whether a column named only Time says when each option last traded."""
    name = vocabulary.key(table.headings["valuation_date"].text)
    if "traded" in table.cells or "valuation_date" in table.from_title:
        return False
    if is_one:
        return name == "time" and {"expiry_date", "expiry_count"} <= table.cells.keys()
    return name in ("time", "timestamp", "datetime", "tradetime") and not _repeats_options(table)


def _merged(years: Floats) -> Floats:
    """Times to expiry that were worked out row by row, moments apart, are one expiry."""
    distinct, places = np.unique(years, return_inverse=True)
    starts = ~(np.diff(distinct, prepend=-np.inf) < _SNAPSHOT / dates.DAYS_A_YEAR)
    return distinct[starts][starts.cumsum() - 1][places]


def _settle_in_the_morning(table: QuoteTable, key: str | None) -> Flags:
    """As a column says; or else the options of an index's own root, beside its weekly series."""
    if key == "settles":
        words = (str(cell).strip().lower() for cell in table.cells["settles"])
        return np.array([word in ("am", "a.m.", "1", "1.0", "true") for word in words])
    if key:
        series = symbols.series(table.cells[key])
        names = list(set(series))
        parents = {root for n, root in zip(names, symbols.roots(names), strict=True) if n != root}
        return np.array([name in parents for name in series])
    return np.zeros(len(table), dtype=bool)


def _tenor(cell: Any) -> float | None:
    return dates.tenor_years(cell) if isinstance(cell, str) else None

"""Narrowing a table to one underlying and one date, and the years from that date to expiry."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes import symbols
from minmc_xl.quotes.columns import EXPIRY_KEYS, expiry_key
from minmc_xl.quotes.settings import Settings
from minmc_xl.quotes.table import QuoteTable
from minmc_xl.tables import dates, vocabulary
from minmc_xl.tables.grids import is_blank
from minmc_xl.tables.headings import UNITS, heading
from minmc_xl.tables.numbers import Numbers

_PER_YEAR = {"days": dates.DAYS_A_YEAR, "weeks": dates.DAYS_A_YEAR / 7, "months": 12, "years": 1}
_FRIDAY = 4


def one_underlying(
    table: QuoteTable, settings: Settings, notes: list[str]
) -> tuple[QuoteTable, str | None]:
    """The rows of the only underlying, or of the one that the settings name; and its name."""
    if "symbol" in table.cells:
        cells = table.cells["symbol"]
        names = symbols.roots(cells)
        examples = dict(zip(reversed(names), reversed(cells), strict=True))
        last = dict(zip(names, cells, strict=True))
        real = {n for n in examples if symbols.contract(examples[n]) or symbols.contract(last[n])}
    elif "underlying" in table.cells:
        cells = table.cells["underlying"]
        names = symbols.roots(cells) if _are_series(cells) else [_name(cell) for cell in cells]
        strikes = table.cells.get("strike", cells)
        real = {name for name, strike in zip(names, strikes, strict=True) if not is_blank(strike)}
        real -= {"", _name(table.headings["underlying"].text), "TOTAL"}
    else:
        return table, settings.underlying
    wanted = settings.underlying
    if wanted is None and len(real) > 1:
        raise InputError(
            f"the quotes are on several underlyings ({_some(real)}); set underlying to pick one"
        )
    if wanted is None:
        return table, next(iter(real), None)
    others = {name for name in real if vocabulary.key(name) != vocabulary.key(wanted)}
    if others == real:
        raise InputError(f"underlying is {wanted[:60]!r}; it must be one of {_some(real)}")
    if others:
        notes.append(f"Only {wanted} was read; the file also has {_some(others)}.")
    return table.take([name not in others for name in names]), min(real - others)


def _name(cell: Any) -> str:
    return "" if is_blank(cell) else str(cell).strip().upper()


def _are_series(cells: Sequence[Any]) -> bool:
    """Plain tickers, futures such as BTC-27JUN25, or a name for each option: they share a root."""
    names = {_name(cell) for cell in set(cells)} - {""}
    return len(names) > max(9, len(cells) / 3) or all(n.isalpha() or "-" in n for n in names)


def _some(items: Iterable[Any]) -> str:
    shown = sorted(map(str, items))
    return ", ".join(item[:30] for item in shown[:6]) + (", ..." if len(shown) > 6 else "")


class Calendar:
    """Reads a table's dates, all in the same order of day and month."""

    def __init__(self, table: QuoteTable, numbers: Numbers, settings: Settings, notes: list[str]):
        self._numbers, self._settings, self._notes = numbers, settings, notes
        keys = table.cells.keys() & {"valuation_date", "traded", *EXPIRY_KEYS}
        written = {cell for key in keys for cell in set(table.cells[key])}
        self._order = settings.date_order or dates.date_order(written)
        self._given = None
        self.valuation_date: float | None = None
        if settings.valuation_date is not None:
            self._given = float(self._serials([settings.valuation_date], settings.date_order)[0])
            self.valuation_date = math.floor(self._given)

    def one_date(self, table: QuoteTable) -> QuoteTable:
        """The rows of the only valuation date, or of the one that the settings name."""
        cells = table.cells.get("valuation_date", ())
        if sum(map(symbols.is_date, set(cells))) < 2:
            return table
        days = np.floor(self._serials(cells, self._order))
        found = np.unique(days[~np.isnan(days)])
        if len(found) < 2:
            return table
        listed = _some(map(dates.to_date, found))
        if self._given is None:
            raise InputError(
                f"the quotes are from {len(found)} dates ({listed}); set valuation_date to pick one"
            )
        chosen = dates.to_date(self._given)
        if math.floor(self._given) not in found:
            raise InputError(f"valuation_date is {chosen}, and the quotes are from {listed}")
        self._notes.append(f"Only the quotes of {chosen} were read, out of {len(found)} dates.")
        return table.take((days == math.floor(self._given)).tolist())

    def expiries(self, table: QuoteTable) -> tuple[Floats, str]:
        """Years to expiry, NaN where unreadable; and the key of the cells that they come from."""
        keys = [key for key in EXPIRY_KEYS if key in table.cells]
        if not keys:
            if self._settings.expiry is None:
                raise InputError("the quotes have no expiry; set expiry, as a date or a tenor")
            keys = [expiry_key(heading(""), [self._settings.expiry])]
            table.cells[keys[0]] = [self._settings.expiry] * len(table)
            table.headings[keys[0]] = heading("years")
        elif self._settings.expiry is not None:
            raise InputError("expiry is set, but the quotes have expiries of their own")
        undated = self._given is None and "valuation_date" not in table.cells
        key = keys[1] if undated and keys[0] == "expiry_date" and keys[1:] else keys[0]
        cells = table.cells[key]
        years = np.array(symbols.each_distinct(_tenor, cells), dtype=np.float64)
        if key != "expiry_date":
            counts = self._numbers.column(cells)
            plain = counts <= (np.inf if key == "expiry_count" else dates.FIRST_SERIAL)
            if plain.any():
                years[plain] = counts[plain] / _PER_YEAR[self._unit(table, key, counts[plain])]
        if np.isnan(years).any():
            days = self._serials(cells, self._order)
            dated = np.isnan(years) & ~np.isnan(days)
            if dated.any():
                years[dated] = self._years_until(days, table, key)[dated]
        if self.valuation_date is None and "valuation_date" in table.cells:
            latest = np.fmax.reduce(self._serials(table.cells["valuation_date"], self._order))
            self.valuation_date = math.floor(latest) if latest > 0 else None
        return years, key

    def ages(self, table: QuoteTable) -> Floats | None:
        """Whole days from each option's last trade to the latest trade of any."""
        if "traded" not in table.cells:
            return None
        days = np.floor(self._serials(table.cells["traded"], self._order))
        return np.fmax.reduce(days) - days

    def _years_until(self, expiry: Floats, table: QuoteTable, key: str) -> Floats:
        today = self._today(table)
        timed = (expiry % 1 > 0) & (today % 1 > 0)
        days = np.where(timed, expiry - today, np.floor(expiry) - np.floor(today))
        self.valuation_date = float((today if timed.any() else np.floor(today)).max())
        if timed.any():
            given = self._settings.valuation_date
            stamps = [given] if (self._given or 0) % 1 else table.cells["valuation_date"]
            start, end = (
                symbols.each_distinct(dates.utc_offset, c) for c in (stamps, table.cells[key])
            )
            days += timed * np.nan_to_num(np.subtract(start, end))
        return days / dates.DAYS_A_YEAR

    def _today(self, table: QuoteTable) -> Floats:
        given, cells = self._given, table.cells.get("valuation_date")
        stamped = "valuation_date" in table.from_title
        if given is not None and (cells is None or stamped or given % 1):
            return np.full(len(table), given)
        if cells is None:
            raise InputError(
                "the expiries are dates, and the quotes do not say when they were taken; "
                "set valuation_date"
            )
        today = self._serials(cells, self._order)
        latest = float(np.fmax.reduce(today))
        if math.isnan(latest):
            raise InputError("the quotes' own date cannot be read; set valuation_date")
        day = dates.to_date(latest)
        if given is not None and math.floor(latest) != given:
            self._notes.append(f"valuation_date replaces the file's own date, {day}.")
            return np.full(len(table), given)
        if stamped and day.weekday() > _FRIDAY and not self._trades_at_weekends(table):
            friday = math.floor(latest) - (day.weekday() - _FRIDAY)
            self._notes.append(
                f"The title's date, {day}, is a {day:%A}, so the quotes were taken to be from "
                f"Friday {dates.to_date(friday)}; set valuation_date if not."
            )
            return np.full(len(table), float(friday))
        if given is None:
            self._notes.append(f"The valuation date, {day}, comes from the file.")
        return np.where(np.isnan(today), latest, today)

    @staticmethod
    def _trades_at_weekends(table: QuoteTable) -> bool:
        """Coins do, and only their symbols have dashes."""
        return "-" in str(table.cells.get("symbol", [""])[0])

    def _unit(self, table: QuoteTable, key: str, counts: Floats) -> str:
        name = table.headings[key]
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
            self._notes.append(f"Expiries, up to {longest:g}, were read as {unit}.")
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


def _tenor(cell: Any) -> float | None:
    return dates.tenor_years(cell) if isinstance(cell, str) else None

"""The facts that a file of quotes may lack, and the choices in cleaning it."""

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from minmc_xl.errors import InputError
from minmc_xl.quotes import symbols
from minmc_xl.tables import dates, vocabulary
from minmc_xl.tables.grids import is_blank
from minmc_xl.tables.headings import UNITS, heading
from minmc_xl.tables.numbers import Numbers

_COLUMN_NAMES = (
    "expiry, days, strike, moneyness, delta, option_type, call, put, bid, ask, mid, last, spread, "
    "price, iv, bid_iv, ask_iv, atm, 25D RR, valuation_date, last_trade_date, underlying, spot, "
    "forward, discount, rate, dividend or weight"
)
DELTA_CONVENTIONS = ("spot", "forward", "premium-adjusted-spot", "premium-adjusted-forward")


def number(name: str, value: Any, low: float, high: float) -> float:
    """A setting's value as a number within its range. Text such as "5%" is read too."""
    found = Numbers([[value]]).cell(value)
    if not low <= found <= high:
        allowed = "a positive number" if high > 1e99 else f"a number from {low:g} to {high:g}"
        hint = f". For {found:g}%, give {found / 100:g}" if high <= 1 < abs(found) <= 100 else ""
        raise InputError(f"{name} is {str(value)[:60]!r}; it must be {allowed}{hint}")
    return found


def choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    """The one of `choices` that a setting's value spells."""
    if found := vocabulary.choice_of(value, choices):
        return found
    raise InputError(f"{name} is {str(value)[:60]!r}; it must be one of {', '.join(choices)}")


def _span(name: str, value: Any) -> float:
    return number(name, dates.tenor_years(value) if symbols.is_tenor(value) else value, 0, 100)


def _side(name: str, value: Any) -> float:
    if math.isnan(side := symbols.side(value)):
        raise InputError(f"{name} is {str(value)[:60]!r}; it must be call or put")
    return side


def _when(name: str, value: Any) -> Any:
    if not (symbols.is_date(value) or (name == "expiry" and _is_span(value))):
        raise InputError(f"{name} is {str(value)[:60]!r}; write it as yyyy-mm-dd")
    return value if isinstance(value, float) else str(value)


def _is_span(value: Any) -> bool:
    return symbols.is_tenor(value) or Numbers([[value]]).cell(value) > 0


def _items(text: Any) -> list[str]:
    items = re.split("[,;]", unicodedata.normalize("NFKC", str(text)))
    return [item.strip() for item in items if item.strip()]


def _columns(name: str, value: Any) -> dict[str, str]:
    """Each of the file's own words, by its key, with the heading or value that it stands for."""
    given = value.items() if isinstance(value, Mapping) else _pairs(str(value))
    renamed: dict[str, str] = {}
    for ours, theirs in given:
        ours = str(ours).strip()
        if not ((heading(ours).exact and heading(ours).role) or symbols.pillar(ours)):
            raise InputError(f"a key of {name} is {ours[:60]!r}; use one such as {_COLUMN_NAMES}")
        for word in theirs if isinstance(theirs, list | tuple) else [theirs]:
            if not (spelling := vocabulary.key(str(word))):
                raise InputError(f"{name} has no name for {ours}; write it as {ours}=NAME")
            if renamed.setdefault(spelling, ours) != ours:
                raise InputError(f"{name} gives {str(word)[:60]!r} two meanings; keep one")
    return renamed


def _pairs(text: str) -> list[tuple[str, str]]:
    return [item.partition("=")[::2] for item in _items(text)]


def _labels(name: str, value: Any) -> frozenset[str]:
    listed = value if isinstance(value, list | tuple | set | frozenset) else _items(value)
    return frozenset(vocabulary.key(str(label)) for label in listed)


def _setting(read: Callable[[str, Any], Any], meaning: str) -> Any:
    return field(default=None, metadata={"read": read, "help": meaning})


def _one_of(meaning: str, *choices: str) -> Any:
    return _setting(partial(choice, choices=choices), f"{meaning}: {', '.join(choices)}")


def _between(low: float, high: float, meaning: str) -> Any:
    return _setting(partial(number, low=low, high=high), meaning)


@dataclass(frozen=True)
class Settings:
    """None means: take it from the file, or work it out. A value given here beats the file's."""

    valuation_date: float | str | None = _setting(
        _when, "the quotes' date; picks one if the file has several"
    )
    spot: float | None = _between(1e-100, 1e100, "the underlying's price")
    rate: float | None = _between(-0.2, 1, "continuous interest rate; for FX, the domestic one")
    dividend: float | None = _between(-1, 1, "continuous dividend yield; for FX, the foreign rate")
    forward: float | None = _between(1e-100, 1e100, "the forward, for quotes of one expiry")
    discount: float | None = _between(1e-6, 2, "the discount factor, for quotes of one expiry")
    expiry: float | str | None = _setting(
        _when, "a date, tenor or years, where the file gives none"
    )
    option_type: float | None = _setting(_side, "call or put, where the file does not say")
    underlying: str | None = _setting(lambda _, value: str(value), "picks one of several")
    sheet: str | None = _setting(lambda _, value: str(value), "picks a workbook's sheet")
    columns: Mapping[str, str] | None = _setting(
        _columns, "names not recognised: strike=Basis,iv=Vola"
    )
    ignore: frozenset[str] | None = _setting(_labels, "columns or facts to pass over: Spot,IV")
    exercise: str | None = _one_of("the options' style", "european", "american")
    use: str | None = _one_of("which quotes to fit", "prices", "vols", "last")
    premium: str | None = _one_of("what prices are paid in", "cash", "coin")
    vol_unit: str | None = _one_of("how vols are written", "decimal", "percent")
    expiry_unit: str | None = _one_of("what a plain number counts", *UNITS)
    date_order: str | None = _one_of("how to read 01/02/2024", *dates.DATE_ORDERS)
    strikes: str | None = _one_of("absolute, or a share of what", "absolute", "spot", "forward")
    delta_convention: str | None = _one_of("for a surface by delta", *DELTA_CONVENTIONS)
    atm: str | None = _one_of("its at-the-money strike", "delta-neutral", "forward", "spot")
    min_expiry: float | None = _setting(_span, "drop shorter expiries (years or a tenor)")
    max_expiry: float | None = _setting(_span, "drop longer expiries (years or a tenor)")
    min_delta: float | None = _between(0, 0.5, "drop wings beyond this delta")
    max_quotes: float | None = _between(1, 1e6, "thin a chain's strikes to about this many quotes")
    max_age: float | None = _between(0, 1e5, "drop options not traded for this many days")


SETTINGS = {item.name: str(item.metadata["help"]) for item in fields(Settings)}
"""Each setting's name and meaning."""


def setting_name(label: object) -> str | None:
    """The setting that a label such as "Valuation date" or "div yield" stands for."""
    return _meaning(str(label))[0]


def _meaning(label: str) -> tuple[str | None, frozenset[str]]:
    """The setting, and the units that its label states."""
    name = heading(label)
    units = name.ideas & {"percent", *UNITS}
    found = vocabulary.meaning(label, frozenset(SETTINGS))
    if found and found.name in SETTINGS:
        return found.name, units
    role = "delta_convention" if name.role == "delta" else name.role
    return role if name.exact and role in SETTINGS else None, units


def ignored_labels(given: Mapping[Any, Any]) -> frozenset[str]:
    """The keys of the labels that a block's `ignore` lists."""
    lists = (value for label, value in given.items() if setting_name(label) == "ignore")
    return frozenset().union(*(_labels("ignore", v) for v in lists if not is_blank(v)))


def settings_from_labels(given: Mapping[Any, Any]) -> dict[str, Any]:
    """The same values under the settings' own names. An unknown label is refused."""
    settings: dict[str, Any] = {}
    ignored = ignored_labels(given)
    for label, value in given.items():
        name, units = _meaning(str(label))
        if name is None and vocabulary.key(str(label)) not in ignored:
            close = difflib.get_close_matches(str(label).lower(), SETTINGS, 1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(SETTINGS)}"
            raise InputError(f"there is no setting {str(label)[:60]!r}; {hint}")
        if name is None or value is None or (name == "ignore" and is_blank(value)):
            continue
        if name == "ignore":
            value = ignored
        elif units and "%" not in str(value) and not math.isnan(n := Numbers([]).cell(value)):
            value = n / 100 if "percent" in units else f"{n:f} {min(units)}"
        if name in settings and settings[name] != value:
            raise InputError(f"{name} is given twice, as {settings[name]!s:.60} and {value!s:.60}")
        settings[name] = value
    return settings


def read_settings(given: Mapping[str, Any]) -> Settings:
    """Check what a user gave."""
    readers = {item.name: item.metadata["read"] for item in fields(Settings)}
    values = {}
    for name, value in settings_from_labels(given).items():
        if is_blank(value):
            raise InputError(f"{name} is blank; give it a value, or leave it out")
        values[name] = readers[name](name, value)
    return Settings(**values)

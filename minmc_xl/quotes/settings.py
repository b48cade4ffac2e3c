"""The facts that a file of quotes may lack, and the choices in cleaning it."""

import difflib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from minmc_xl.errors import InputError
from minmc_xl.quotes import symbols
from minmc_xl.quotes.headings import UNITS, heading, squashed
from minmc_xl.tables import dates
from minmc_xl.tables.grids import is_blank
from minmc_xl.tables.numbers import Numbers

COLUMN_ROLES = (
    *("expiry", "strike", "moneyness", "delta", "valuation_date", "underlying", "spot"),
    *("forward", "discount", "rate", "dividend", "weight"),
    *("bid", "ask", "price", "iv", "bid_iv", "ask_iv"),
)
DELTA_CONVENTIONS = ("spot", "forward", "premium-adjusted-spot", "premium-adjusted-forward")

_OTHER_NAMES = {
    "domesticrate": "rate",
    "foreignrate": "dividend",
    "delta": "delta_convention",
    "deltatype": "delta_convention",
    "currency": "underlying",
    "type": "option_type",
    "putcall": "option_type",
}
_OTHER_CHOICES = {
    **dict.fromkeys(("premiumadjusted", "pa", "paspot", "spotpa"), "premium-adjusted-spot"),
    **dict.fromkeys(("pafwd", "paforward", "forwardpa"), "premium-adjusted-forward"),
    "fwd": "forward",
    "dns": "delta-neutral",
    "price": "prices",
    "vol": "vols",
    "dayfirst": "dmy",
    "monthfirst": "mdy",
}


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
    spelt = squashed(value)
    for option in choices:
        if spelt == squashed(option) or _OTHER_CHOICES.get(spelt) == option:
            return option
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


def _columns(name: str, value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        value = dict(pair.partition("=")[::2] for pair in str(value).split(","))
    return {
        squashed(title): choice(f"a key of {name}", role, COLUMN_ROLES)
        for role, title in value.items()
    }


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
    spelt = squashed(label)
    if name := {squashed(name): name for name in SETTINGS}.get(spelt) or _OTHER_NAMES.get(spelt):
        return name
    meaning = heading(str(label))
    return meaning.role if meaning.exact and meaning.role in SETTINGS else None


def settings_from_labels(given: Mapping[Any, Any]) -> dict[str, Any]:
    """The same values under the settings' own names. An unknown label is refused."""
    settings: dict[str, Any] = {}
    for label, value in given.items():
        name = setting_name(label)
        if name is None:
            close = difflib.get_close_matches(str(label).lower(), SETTINGS, 1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(SETTINGS)}"
            raise InputError(f"there is no setting {str(label)[:60]!r}; {hint}")
        if value is None:
            continue
        if name in settings and settings[name] != value:
            raise InputError(f"{name} is given twice, as {settings[name]} and {value}")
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

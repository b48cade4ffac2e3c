"""Checking what a Python caller gives to a `Market`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.market.curves import ZeroCurve
from minmc_xl.tables import dates
from minmc_xl.tables.arrays import as_array, require_aligned
from minmc_xl.tables.numbers import Numbers

MAX_YEARS = 100.0
MAX_POINTS = 40_000
"""A curve may have a point for every day of a hundred years."""
MAX_OPTIONS = 50_000_000
_LONGEST_NAME = 200
_NUMBERS = Numbers(())


def shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else repr(str(value)[:60])


def name(label: str, value: object) -> str | None:
    if value is None:
        return None
    if not (isinstance(value, str) and 0 < len(value.strip()) <= _LONGEST_NAME):
        raise InputError(
            f"{label} is {shown(value)}; it must be text of 1 to {_LONGEST_NAME} characters"
        )
    return value.strip()


def date(value: object) -> float | None:
    try:
        return None if value is None else dates.serial(value)
    except InputError as error:
        raise InputError(f"valuation_date: {error}") from None


def number(value: Any) -> float:
    """NaN unless `value` is one finite number, or text such as "5%"."""
    return _NUMBERS.cell(value[()] if isinstance(value, np.ndarray) and not value.ndim else value)


def is_percentage(value: object) -> bool:
    return isinstance(value, str) and value.rstrip().endswith("%")


def positive(label: str, value: object) -> float:
    if not 0 < (found := number(value)) < 1e100 or is_percentage(value):
        raise InputError(f"{label} is {shown(value)}; it must be one positive number")
    return found


def curve(label: str, rates: Any, today: float | None) -> ZeroCurve:
    if isinstance(rates, ZeroCurve):
        return rates
    if not hasattr(rates, "items"):
        return ZeroCurve.flat(_rate(label, rates))
    points: dict[float, float] = {}
    for time, key, value in _by_time(label, rates, today):
        rate = _rate(f"{label} at {shown(key)}", value)
        if time < 0:
            raise InputError(f"{label} has a point at {shown(key)}, in the past; leave it out")
        if points.setdefault(time, rate) != rate:
            raise InputError(f"{label} has two values at {shown(key)}; keep one")
    points.pop(0.0, None)  # every rate gives the same discount factor there
    if not points:
        raise InputError(f"{label} has no point after today; give one, or a number")
    return ZeroCurve(*zip(*sorted(points.items()), strict=True))


def _rate(label: str, value: object) -> float:
    if not abs(rate := number(value)) <= 1:
        hint = f". For {rate:g}%, give {rate / 100:g}" if 1 < abs(rate) <= 100 else ""
        raise InputError(
            f"{label} is {shown(value)}; it must be a decimal from -1 to 1, or a mapping from "
            f"times to such rates{hint}"
        )
    return rate


def cash_dividends(
    given: Mapping[Any, Any] | None, today: float | None
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Ex-dates and amounts. Those that have gone ex are left out, and those of one date added."""
    if given is None:
        return (), ()
    if not hasattr(given, "items"):
        raise InputError("cash_dividends must be a mapping from ex-dates to amounts")
    cash: dict[float, float] = {}
    for time, key, value in _by_time("cash_dividends", given, today):
        if not (amount := number(value)) >= 0 or is_percentage(value):
            raise InputError(
                f"the cash dividend at {shown(key)} is {shown(value)}; it must be an amount of "
                "0 or more"
            )
        if time > 0 and amount > 0:
            cash[time] = cash.get(time, 0.0) + amount
    ex_dates = tuple(sorted(cash))
    return ex_dates, tuple(cash[time] for time in ex_dates)


def _by_time(label: str, given: Any, today: float | None) -> list[tuple[float, Any, Any]]:
    if len(given) > MAX_POINTS:
        raise InputError(f"{label} has {len(given):,} points; the limit is {MAX_POINTS:,}")
    items = list(given.items())
    keys = np.fromiter((key for key, _ in items), object, len(items))
    years = times(f"a time in {label}", keys, today, earliest=-np.inf)
    return [(time, *item) for time, item in zip(years.tolist(), items, strict=True)]


def times(label: str, given: ArrayLike, today: float | None, earliest: float = 0.0) -> Floats:
    """Years, from years, tenors or dates."""
    array = as_array(label, given)
    years, reasons = dates.years(array, today)
    good = (years >= earliest) & (years <= MAX_YEARS) & np.isfinite(years)
    if not good.all():
        at = int(good.argmin())
        if at in reasons:
            raise InputError(f"{label}: {reasons[at]}")
        undated = today is None and years[at] > dates.FIRST_SERIAL
        raise InputError(
            f"{label} is {shown(array.flat[at])}; it must be years, a tenor or a date, from today "
            f"to {MAX_YEARS:g} years on{', and a date needs valuation_date' * bool(undated)}"
        )
    return years.reshape(array.shape)


def strike(value: object, spot: float | None) -> float:
    """An absolute strike. The text "90%" is a share of the spot."""
    if not 0 < (found := number(value)) < 1e100:
        raise InputError(f"strike is {shown(value)}; it must be a positive number")
    if not is_percentage(value):
        return found
    if spot is None:
        raise InputError(f"strike is {shown(value)} of a spot that the market lacks; set spot")
    return found * spot


def options(
    strikes: ArrayLike, expiries: ArrayLike, spot: float | None, today: float | None
) -> tuple[Floats, Floats]:
    """Strikes and years to expiry, broadcast."""
    require_aligned({"strike": strikes, "expiry": expiries})
    array, years = as_array("strike", strikes), times("expiry", expiries, today)
    if array.dtype.kind not in "fiu" or not ((array > 0) & (array < 1e100)).all():
        array = np.reshape([strike(value, spot) for value in array.ravel().tolist()], array.shape)
    if not years.all():
        raise InputError("expiry is today; a vol needs a later one")
    try:
        both = np.broadcast_arrays(array.astype(np.float64), years)
    except ValueError:
        raise InputError(
            f"the sizes do not match: strike has {array.shape}, and expiry {years.shape}"
        ) from None
    if both[0].size > MAX_OPTIONS:
        raise InputError(f"there are {both[0].size:,} options; the limit is {MAX_OPTIONS:,}")
    return both[0], both[1]

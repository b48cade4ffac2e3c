"""Numbers in the units that a label states, and those that are far more likely slips than meant."""

import math
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from minmc_xl.arrays import Flags, Floats, Rows
from minmc_xl.errors import InputError
from minmc_xl.portfolio.columns import Faults, Field, Values, at_rows
from minmc_xl.pricing import Book
from minmc_xl.pricing.values import LEVELS
from minmc_xl.surrogate.card import Input
from minmc_xl.tables import dates
from minmc_xl.tables.numbers import Numbers

_PER_YEAR = {"days": dates.DAYS_A_YEAR, "months": 12.0}
_SURELY_PERCENT = {"rate": 0.2, "dividend": 0.2, "borrow": 0.2, "vol": 2.0}
"""Under a label in percent, a smaller number may be a cell that is only formatted as one."""
_SURELY_PERCENT_LEVEL = 3.0
_MOST_USUAL = {"rate": 0.2, "dividend": 0.15, "borrow": 0.2, "vol": 3.0, "moneyness": 5.0}
LONGEST_WHOLE_YEARS, _LONGEST_YEARS = 10, 20
_USUAL = _MOST_USUAL | {"expiry": LONGEST_WHOLE_YEARS}
_FARTHEST, _FARTHEST_SHARE, _LARGEST_SHARE = 30.0, 10.0, 2.0
"""A level is a slip beyond the first factor of the spot, or the second if it could be a share."""

_TEXT_NUMBERS = Numbers(())


class Units:
    """Reads the fields of some trades. `typed` is for a sheet or a file, where slips occur."""

    def __init__(self, fields: Iterable[Field], faults: Faults, *, typed: bool) -> None:
        self._faults, self._typed = faults, typed
        self._percent_is_sure = any(
            np.any(np.abs(_plain(_numbers(field.values, False)[0])) >= _surely_percent(field.name))
            for field in fields
            if field.unit == "percent"
        )

    def read(self, field: Field, item: Input, rows: Rows, *, is_option: bool) -> Values:
        """The values at `rows`, in the input's own unit. A share of the spot stays text."""
        values = field.values
        if (
            type(values) is float
            and not field.unit
            and abs(values) <= _USUAL.get(item.name, math.inf)
        ):
            return values
        values = at_rows(values, rows)
        if item.choices or item.name == "market":
            return values
        is_level = item.name in LEVELS and item.unit == "money"
        values, signed = _numbers(values, keep_percent=is_level)
        if field.unit in ("percent", *_PER_YEAR):
            return self._converted(field, values, signed, rows, is_level=is_level)
        if self._typed and is_option and not field.unit:
            self._refuse_slips(field, item, values, signed, rows)
        return values

    def _converted(
        self, field: Field, values: Values, signed: Any, rows: Rows, *, is_level: bool
    ) -> Values:
        numbers = np.where(signed, np.nan, _plain(values))
        if field.unit in _PER_YEAR:
            numbers = np.where(numbers > dates.FIRST_SERIAL, np.nan, numbers)
            converted: Any = numbers / _PER_YEAR[field.unit]
        else:
            is_sure = self._percent_is_sure and field.name in ("rate", "dividend", "borrow")
            doubtful = (numbers != 0) & (np.abs(numbers) < _surely_percent(field.name))
            each = np.broadcast_to(numbers, len(rows))
            self._faults.add(
                rows,
                doubtful & (self._typed and not is_sure),
                lambda at: (
                    f"{field.label} is {each[at]:g}, which may be {each[at]:g}% or "
                    f"{100 * each[at]:g}%; write it with a % sign, or take % off the label"
                ),
            )
            converted = numbers / 100
            if is_level:
                converted = np.reshape(
                    np.array([f"{n!r}%" for n in numbers.ravel().tolist()], object), numbers.shape
                )
        result = np.where(np.isnan(numbers), np.asarray(values, _dtype(values)), converted)
        return result if result.ndim else result.item()

    def _refuse_slips(
        self, field: Field, item: Input, values: Values, signed: Any, rows: Rows
    ) -> None:
        name = item.name
        if name not in _USUAL or _states_a_yield(field.label):
            return
        numbers = _plain(values)
        if not (np.abs(numbers) > _USUAL[name]).any():
            return
        if name == "expiry":
            is_long = (numbers > _LONGEST_YEARS) | (numbers > LONGEST_WHOLE_YEARS) & (
                numbers % 1 == 0
            )
            slip = is_long & (numbers <= item.high)
        else:
            high = math.inf if name == "moneyness" else item.high
            slip = (
                (np.abs(numbers) > _MOST_USUAL[name]) & (numbers <= high) & np.logical_not(signed)
            )
            slip &= numbers >= item.low
        each = np.broadcast_to(numbers, len(rows))
        self._faults.add(rows, slip, lambda at: _slip(name, each[at]))

    def refuse_far_levels(self, book: Book, inputs: dict[str, Values], rows: Rows) -> None:
        for name in LEVELS if self._typed else ():
            if name not in inputs:
                continue
            level, spot = (book.columns | book.terms)[name], book.columns["spot"]
            if len(level) == 1 and spot[0] < _FARTHEST_SHARE * level[0] < 100 * spot[0]:
                continue
            far = is_far(level, spot)
            if far.any():
                far &= ~np.isnan(_plain(inputs[name]))
                self._faults.add(rows, far, partial(_far, name, level, spot))


def is_far(level: Any, spot: Any) -> Flags:
    """Where a bare strike or barrier is more likely a share of the spot, or in other units."""
    farthest = np.where(level <= _LARGEST_SHARE, _FARTHEST_SHARE, _FARTHEST)
    far = (level * farthest < spot) | (level > _FARTHEST * spot)
    return np.asarray(far & (level > 0) & (spot > 0) & np.isfinite(level + spot))


def _slip(name: str, value: float) -> str:
    if name == "expiry":
        return (
            f"expiry is {value:g}, which would be years; write {value:g}D for days, or {value:g}Y"
        )
    cash = "; for an amount of cash, use cash dividends" * (name == "dividend")
    return (
        f"{name} is {value:g}, which would be {100 * value:g}%; write the text {value:g}% or "
        f"{100 * value:g}% to say which{cash}"
    )


def _far(name: str, levels: Floats, spots: Floats, at: int) -> str:
    level, spot = float(levels[at]), float(spots[at])
    share = 100 * level if level <= _LARGEST_SHARE else level
    meant = f"for a share of the spot write the text {share:g}%, and " * (share <= 300)
    return (
        f"{name} is {level:g} at a spot of {spot:g}, so check its unit; {meant}"
        f"for that very level write the text {100 * level / spot:.10g}%"
    )


def _states_a_yield(label: str) -> bool:
    return "yield" in (label := label.casefold()) or "foreign" in label


def _surely_percent(name: str) -> float:
    return _SURELY_PERCENT.get(name, _SURELY_PERCENT_LEVEL)


def _dtype(values: Values) -> Any:
    return float if type(values) is float else getattr(values, "dtype", object)


def _plain(values: Values) -> Floats:
    """NaN for whatever is not a number."""
    array = np.asarray(values, _dtype(values))
    if array.dtype.kind in "fiu":
        return array.astype(np.float64, copy=False)
    cells = [cell if type(cell) in (float, int) else math.nan for cell in array.ravel().tolist()]
    return np.array(cells, dtype=np.float64).reshape(array.shape)


def numbers(values: Values) -> Values:
    """With text such as "5%" or "1 000" as the number that it spells."""
    return _numbers(values, keep_percent=False)[0]


def _numbers(values: Values, keep_percent: bool) -> tuple[Values, Flags | bool]:
    """Also where a number had a percent sign."""
    if isinstance(values, str):
        return _number(values, keep_percent), "%" in values
    if type(values) is not np.ndarray or values.dtype.kind not in "OU":
        return values, False
    cells = values.tolist()
    texts = {cell for cell in cells if type(cell) is str}
    read = {text: found for text in texts if (found := _number(text, keep_percent)) != text}
    if not read:
        return values, False
    signed = np.array([type(cell) is str and "%" in cell for cell in cells])
    cells = [read.get(cell, cell) if type(cell) is str else cell for cell in cells]
    is_numeric = set(map(type, cells)) <= {float, type(None)}
    return np.array(cells, np.float64) if is_numeric else np.fromiter(cells, object), signed


@lru_cache(maxsize=4096)
def _number(text: str, keep_percent: bool) -> float | str:
    try:
        number = _TEXT_NUMBERS.cell(text)
    except InputError:
        return text
    if math.isnan(number):
        return text
    return f"{100 * number:.15g}%" if keep_percent and "%" in text else number

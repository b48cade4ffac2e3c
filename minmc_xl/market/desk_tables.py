"""Zero curves and cash dividends, from tables as desks keep them."""

import re

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.market import checks
from minmc_xl.market.columns import Column, Table, find_table, words_of
from minmc_xl.market.curves import ZeroCurve
from minmc_xl.tables.grids import Rows, is_blank

_RATE_WORDS = frozenset(("rate", "yield", "zc", "r", "q", "dividend", "div", "borrow", "repo"))
_ZERO_WORDS = frozenset(("zero", "zc", "spot"))
_NOT_ZERO = frozenset(
    (
        *("par", "swap", "ois", "irs", "libor", "euribor", "deposit", "depo", "cmt", "treasury"),
        *("bill", "ytm", "forward", "fwd", "coupon", "futures"),
    )
)
_OTHER_COMPOUNDING = re.compile(
    r"semi|quarterly|monthly|simple|annual(?!i[sz]ed)|(?<!\d)360(?!\d)|money.market|bond.equiv"
)
_AMOUNT_WORDS = frozenset(("amount", "amt", "cash", "dividend", "div", "dps", "gross", "net"))
_NOT_EX = frozenset(
    ("pay", "payment", "payable", "paid", "record", "rec", "declared", "declaration", "announced")
)
_LARGEST_DECIMAL = 0.2
"""A curve whose largest bare rate lies between this and 1 may be in decimals or in percent."""


def read_zero_curves(
    grid: Rows, valuation_date: float | None, label: str = "the curve"
) -> dict[str | None, ZeroCurve]:
    """Each underlying's curve, or one under None, from zero rates or discount factors."""
    table = find_table(label, grid)
    years = table.years(_curve_times(table, valuation_date), valuation_date)
    if not len(years):
        raise InputError(f"{label} has a header but no rows")
    if years.min() < 0:
        raise InputError(f"{label} starts before valuation_date; give today's curve")
    rates = _zero_rates(table, years)
    curves = {}
    for name, rows in table.groups():
        points: dict[float, float] = {}
        for time, rate in zip(years[rows].tolist(), rates[rows].tolist(), strict=True):
            if points.setdefault(time, rate) != rate:
                raise InputError(
                    f"{label} has two values at {time:.4g} years; keep one, or tell the curves "
                    "apart in an underlying column"
                )
        curves[name] = checks.curve(label, points, None)
    return curves


def _curve_times(table: Table, today: float | None) -> Column:
    """Of several, the most exact that can be read: dates, then days or years, then tenors."""

    def rank(column: Column) -> tuple[bool, bool, bool, bool]:
        is_date = bool(column.words & {"date", "maturity", "end"})
        is_start = bool(column.words & {"start", "valuation", "value", "as", "curve", "trade"})
        is_tenor = bool(column.words & {"tenor", "term", "period", "pillar"})
        return is_start, is_date and today is None, not is_date, is_tenor

    return min(table.times, key=rank)


def _is_discount(words: frozenset[str]) -> bool:
    return bool(words & {"df", "factor", "factors"}) or (
        "discount" in words and not words & {"rate", "curve", "zero"}
    )


def _curve_values(table: Table) -> Column:
    """Discount factors if there are any, since they need no convention."""
    numeric = [c for c in table.others if not np.isnan(table.numbers.column(c.cells)).all()]
    for found in (
        [column for column in numeric if _is_discount(column.words)],
        [column for column in numeric if column.words & _ZERO_WORDS],
        [column for column in numeric if column.words & _RATE_WORDS],
        numeric,
    ):
        if len(found) > 1:
            raise InputError(
                f"{table.label} has {found[0].heading} and {found[1].heading}; give one column "
                "of values, with an underlying column if there are several curves"
            )
        if found:
            return found[0]
    raise InputError(f"{table.label} has no column of zero rates or discount factors")


def _zero_rates(table: Table, years: Floats) -> Floats:
    column = _curve_values(table)
    values, words, title = table.values(column), column.words, words_of(table.title)
    stated = _is_discount(words) or bool(words & (_RATE_WORDS | _ZERO_WORDS | {"%", "bp"}))
    with np.errstate(all="ignore"):
        from_discounts = np.where(years > 0, -np.log(values) / years, 0.0)
    in_range = (values > 0) & (np.abs(from_discounts) <= 1) & ((years > 0) | (values == 1))
    if _is_discount(words) or (not stated and _is_discount(title)):
        if not in_range.all():
            at = int(in_range.argmin())
            raise InputError(
                f"{table.label} has a discount factor of {values[at]:g} at {years[at]:.4g} years; "
                "they start from 1 today, and fall by less than 100% a year"
            )
        return from_discounts
    in_text = any(map(checks.is_percentage, column.cells))
    if not (stated or in_text) and in_range.all() and _look_like_discounts(years, from_discounts):
        if (values[years > 0] < 1).all() and len(values) > 1:
            return from_discounts
        raise InputError(
            f"{table.label} may hold discount factors or rates in percent; head the column "
            "discount factor, or zero rate (%)"
        )
    _require_continuous_zeros(table, column)
    return _decimals(table, column, values)


def _look_like_discounts(years: Floats, rates: Floats) -> bool:
    """Whether the rates that they would imply are ordinary, and lie close together."""
    rates = rates[years > 0]
    return bool(len(rates) and np.abs(rates).max() < 0.15 and np.ptp(rates) < 0.06)


def _require_continuous_zeros(table: Table, column: Column) -> None:
    said = f"{table.title} {column.heading}".casefold()
    words = words_of(said)
    remedy = "give discount factors, or continuous zero rates under that heading"
    instruments = (
        frozenset[str]() if words & _ZERO_WORDS else _NOT_ZERO | (column.words & {"market"})
    )
    instruments |= column.words & {"par", "forward", "fwd"}
    stated = [said]
    for other in table.others:
        if other.words & {"compounding", "basis", "convention", "frequency", "type", "instrument"}:
            stated += {str(cell).casefold() for cell in other.cells}
    for text in stated:
        found = _OTHER_COMPOUNDING.search(text)
        if found and not (found[0] == "annual" and "contin" in text):
            raise InputError(
                f"{table.label} says {found[0]!r}, and rates here compound continuously on "
                f"Act/365; {remedy}"
            )
        if others := words_of(text) & instruments:
            raise InputError(f"{table.label} holds {min(others)} rates, not zero rates; {remedy}")


def _decimals(table: Table, column: Column, values: Floats) -> Floats:
    """Text such as 4.5% is a decimal already. Bare numbers take the table's unit."""
    bare = ~np.array([checks.is_percentage(cell) for cell in column.cells]) & (values != 0)
    if not bare.any():
        return values
    words = column.words | (words_of(table.title) & {"%", "bp", "decimal", "decimals"})
    sizes = np.abs(values[bare])
    largest = sizes.max()
    if "bp" in words:
        scale = 1e4
    elif words & {"decimal", "decimals"} or ("%" not in words and largest <= _LARGEST_DECIMAL):
        scale = 1.0
    elif largest > (_LARGEST_DECIMAL if "%" in words else 1):
        scale = 100.0
    else:  # a cell that is only formatted as 4.5% holds 0.045, whatever its heading
        raise InputError(
            f"{table.label} has rates up to {largest:g}, which may be decimals or percent; give "
            "decimals under the heading zero rate (decimal), or text such as 0.5%"
        )
    for _, rows in table.groups():
        own = np.abs(values[rows][bare[rows]])
        low, high = np.minimum(own[1:], own[:-1]), np.maximum(own[1:], own[:-1])
        if scale == 100 and ((high > 1.5) & (low < high / 50)).any():
            raise InputError(
                f"{table.label} mixes rates such as {own.min():g} and {own.max():g}; write them "
                "all as decimals, or all with a percent sign"
            )
    return np.where(bare, values / scale, values)


def read_cash_dividends(
    grid: Rows, valuation_date: float | None, label: str = "the dividend table"
) -> dict[str | None, dict[float, float]]:
    """Each underlying's amounts by years to the ex-date, or one schedule under None.

    Dividends that have gone ex are left out, and those of one date are added.
    """
    table = find_table(label, grid)
    years = table.years(_ex_dates(table), valuation_date)
    column = _amounts(table)
    to_come = [cell if time > 0 else 0.0 for cell, time in zip(column.cells, years, strict=True)]
    amounts = table.values(column._replace(cells=to_come))
    if (amounts < 0).any():
        raise InputError(f"{label} has an amount of {amounts.min():g}; none may be negative")
    schedules: dict[str | None, dict[float, float]] = {}
    for name, rows in table.groups():
        cash = schedules[name] = {}
        for time, amount in sorted(zip(years[rows].tolist(), amounts[rows].tolist(), strict=True)):
            if amount:
                cash[time] = cash.get(time, 0.0) + amount
    return schedules


def _ex_dates(table: Table) -> Column:
    found = [column for column in table.times if "ex" in column.words]
    found = found or [column for column in table.times if not column.words & _NOT_EX]
    if not found:
        raise InputError(
            f"{table.label} has {table.times[0].heading} but no ex-date, which is when the spot "
            "drops; add a column headed ex-date"
        )
    if len(found) > 1 and "ex" not in found[0].words:
        dated = [column for column in found if "date" in column.words]
        if len(found := dated) != 1:
            raise InputError(f"{table.label} has several columns of times; head one ex-date")
    return found[0]


def _amounts(table: Table) -> Column:
    def is_yield(column: Column) -> bool:
        return bool(column.words & {"yield", "%"}) or any(map(checks.is_percentage, column.cells))

    def is_numeric(column: Column) -> bool:
        cells = [cell for cell in column.cells if not is_blank(cell)]
        return not cells or not np.isnan(table.numbers.column(cells)).all()

    numeric = [column for column in table.others if is_numeric(column) and not is_yield(column)]
    found = [column for column in numeric if column.words & _AMOUNT_WORDS] or numeric
    if len(found) != 1:
        listed = " and ".join(column.heading for column in found[:2]) or "no cash amounts"
        raise InputError(
            f"{table.label} has {listed}; give one column headed amount, in cash per share"
        )
    if minor := (found[0].words | words_of(table.title)) & {"cents", "pence", "gbx", "annual"}:
        raise InputError(
            f"{table.label} says {min(minor)!r}; give each ex-date's cash in the spot's own "
            "units, under the heading amount"
        )
    return found[0]

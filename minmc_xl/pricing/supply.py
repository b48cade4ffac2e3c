"""What a market supplies to a book: only the inputs that are left out."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from minmc_xl.arrays import Flags, Floats, Rows
from minmc_xl.errors import InputError
from minmc_xl.market import Curves, Market, ZeroCurve
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.row_curves import RowCurves, stack
from minmc_xl.tables import dates
from minmc_xl.tables.arrays import distinct

MAX_MARKETS = 100_000

_NONE = ZeroCurve.flat(0.0)


class Supply(NamedTuple):
    """A market, and curves or dividends that were given apart from it, and so come first."""

    market: Market | str | None = None
    """Text is why there is none to be had. It is shown only if the market is needed."""
    rate_curve: ZeroCurve | None = None
    dividend_curve: ZeroCurve | None = None
    cash_dividends: tuple[tuple[float, float], ...] | None = None
    """Years to each ex-date, ascending, with the amount."""


class Supplies(NamedTuple):
    """The distinct supplies of a book, and which of them each trade has."""

    distinct: Sequence[Supply]
    which: Rows

    @classmethod
    def of(cls, given: Any) -> "Supplies":
        """From one `Market`, or an array of them that broadcasts like any other input."""
        if isinstance(given, Supplies):
            return given
        try:
            markets, which = distinct(np.asarray(given, dtype=object))
        except TypeError:
            markets, which = [given], np.array(0)
        for market in markets:
            if not isinstance(market, Market):
                raise InputError(f"market is {market!r:.60}; give a Market, or one for each trade")
        return cls(list(map(Supply, markets)), which)


class _Resolved(NamedTuple):
    curves: Curves = Curves(_NONE, _NONE)
    holds_forwards: bool = False
    quoted: bool = False
    spot: float = math.nan
    day: float = math.nan
    """The market's date, if its curves are used."""
    surface: Any = None
    fault: str | None = None


def is_needed(supplies: Supplies, given: Collection[str], *, lacks_vol: bool) -> bool:
    """False where the inputs give everything, so that the book is priced as if there were none."""
    complete = {"spot", "rate", "dividend"} <= set(given) or {"forward", "discount"} <= set(given)
    return lacks_vol or not complete or any(any(each[1:]) for each in supplies.distinct)


def apply(
    book: Book,
    supplies: Sequence[Supply],
    index: Rows,
    given: frozenset[str],
    today: Floats | None,
) -> None:
    """Give `book` its curves, and its spots and surfaces if it lacks them. `today` is by row."""
    if len(supplies) > MAX_MARKETS:
        raise InputError(f"the trades have {len(supplies):,} markets; the limit is {MAX_MARKETS:,}")
    lacks_vol = "vol" in book.supplied
    curves, holds, quoted, spots, days, surfaces, faults = zip(
        *(_resolve(supply, given, lacks_vol) for supply in supplies), strict=True
    )
    if any(faults):
        for row in np.flatnonzero(np.array([bool(fault) for fault in faults])[index]).tolist():
            book.unreadable.setdefault(row, faults[index[row]])
    if "spot" in book.supplied:
        book.columns["spot"][:] = np.take(spots, index)
    age = None
    if today is not None and not np.isnan(days).all():
        is_mixed = np.array([any(supply[1:]) for supply in supplies])[index]
        age = _age(book, today, np.take(days, index), is_mixed | ("spot" in book.supplied))
    book.curves = RowCurves(stack(curves), index, np.array(holds), np.array(quoted), age)
    book.surfaces = surfaces if lacks_vol else ()
    markets = (supply.market for supply in supplies if not supply.rate_curve)
    is_unknown = any(isinstance(each, Market) and not each.discount_is_known for each in markets)
    book.assumed += ("discount",) * (is_unknown and not given & {"rate", "discount"})


def _age(book: Book, today: Floats, markets_day: Floats, needs_today: Flags) -> Floats | None:
    """The years by which each trade's date is after its market's. Hours within a day are none."""
    days = np.nan_to_num(np.floor(today) - np.floor(markets_day))
    if not days.any():
        return None
    for row in np.flatnonzero((days < 0) | ((days > 0) & needs_today)).tolist():
        spot = ", or that day's spot" * bool(days[row] > 0 and "spot" in book.supplied)
        book.unreadable.setdefault(
            row,
            f"the market is of {dates.to_date(markets_day[row])}, and valuation_date is "
            f"{dates.to_date(today[row])}; give a market of that day{spot}",
        )
    return days.clip(0) / dates.DAYS_A_YEAR


def read_surfaces(book: Book) -> None:
    """Fill in each vol at its strike and expiry. It stays with the strike when the spot moves."""
    assert book.curves
    columns, market = book.columns, book.curves.market
    expiry = columns["expiry"] + (0 if book.curves.age is None else book.curves.age)
    expiry = np.where(expiry == 0, 1 / dates.DAYS_A_YEAR, expiry)  # any vol gives the payoff
    skew = np.zeros(len(book))
    order = np.argsort(market, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(market[order])) + 1) if len(book) else ():
        if surface := book.surfaces[market[rows[0]]]:
            columns["vol"][rows] = surface.implied_vol(columns["strike"][rows], expiry[rows])
            if "payoff" in book.terms and len(rows := rows[book.terms["payoff"][rows] == 1]):
                skew[rows] = surface.skew(columns["strike"][rows], expiry[rows])
    if "payoff" in book.terms:
        book.terms["skew"] = skew


@lru_cache(maxsize=1024)
def _resolve(supply: Supply, given: frozenset[str], lacks_vol: bool) -> _Resolved:
    try:
        return _Resolver(supply, given).resolve(lacks_vol)
    except InputError as error:
        return _Resolved(fault=str(error))


class _Resolver:
    """Applies the rules for one supply, given the names of the inputs that the trades have."""

    def __init__(self, supply: Supply, given: frozenset[str]) -> None:
        self._supply, self._given = supply, given
        self._has_rate = bool(given & {"rate", "discount"} or supply.rate_curve)
        self._has_yield = bool("dividend" in given or supply.dividend_curve)
        self._used: Market | None = None
        self._quoted = False

    def resolve(self, lacks_vol: bool) -> _Resolved:
        self._require_no_rivals()
        curves, holds_forwards = self._curves()
        spot = math.nan if self._given & {"spot", "forward"} else self._spot()
        surface = self._market("vol").surface if lacks_vol else None
        if lacks_vol and surface is None:
            raise InputError(
                "vol is missing, and the market has no vol surface; make one from quotes"
            )
        day = self._used and self._used.valuation_date
        return _Resolved(curves, holds_forwards, self._quoted, spot, day or math.nan, surface)

    def _market(self, wanted: str) -> Market:
        market = self._supply.market
        if not isinstance(market, Market):
            raise InputError(market or f"{wanted} is missing")
        self._used = market
        return market

    def _require_no_rivals(self) -> None:
        rivals = {
            "rate_curve": ("rate", "discount"),
            "dividend_curve": ("dividend", "forward", "discount"),
            "cash_dividends": ("forward", "discount"),
        }
        for label, names in rivals.items():
            for name in names:
                if getattr(self._supply, label) and name in self._given:
                    raise InputError(f"{name} and {label} are both given; leave one out")

    def _curves(self) -> tuple[Curves, bool]:
        """The curves to which the trades' own rate and dividend are added."""
        supply, given = self._supply, self._given
        rate, dividend = supply.rate_curve or _NONE, supply.dividend_curve or _NONE
        if supply.market is not None and not self._has_rate:
            rate = self._market("rate").curves.rate
        if "forward" in given:
            return Curves(rate, rate), True
        cash = supply.cash_dividends
        if supply.market is not None and not (self._has_rate and self._has_yield):
            market = self._market("dividend")
            own = market.curves
            if not (market.implied and (self._has_yield or cash is not None)):
                self._require_comparable(market)
                self._quoted = market.implied
                dividend = dividend if self._has_yield else own.dividend
                cash = tuple(zip(own.ex_dates, own.cash, strict=True)) if cash is None else cash
                if "discount" in given or (market.implied and self._has_rate):
                    dividend = _sum((1, dividend), (-1, own.rate), (1, rate))
                    return _with_cash(Curves(rate, dividend), cash), True
        return _with_cash(Curves(rate, dividend), cash), False

    def _require_comparable(self, market: Market) -> None:
        """Before forwards that came from quotes are used."""
        if market.implied and "spot" in self._given and market.spot is None:
            raise InputError(
                "spot is given, but the quotes had none to compare it with; leave it out, set "
                "spot when reading the quotes, or give rate and dividend too"
            )
        if market.implied and "borrow" in self._given:
            raise InputError(
                "borrow is given, but the forwards from the quotes hold it already; leave it out, "
                "or give rate and dividend too"
            )

    def _spot(self) -> float:
        market = self._market("spot")
        replaced = self._has_yield or self._supply.cash_dividends is not None
        spot = market.spot if replaced else market.level
        if spot is None:
            raise InputError("spot is missing, and the market has none")
        return spot


def _with_cash(curves: Curves, cash: Sequence[tuple[float, float]] | None) -> Curves:
    ex_dates, amounts = zip(*cash, strict=True) if cash else ((), ())
    return replace(curves, ex_dates=ex_dates, cash=amounts)


def _sum(*signed: tuple[int, ZeroCurve]) -> ZeroCurve:
    times = np.unique([time for _, curve in signed for time in curve.times])
    rates = sum(sign * curve.integral(times) for sign, curve in signed) / times
    return ZeroCurve(tuple(times.tolist()), tuple(rates.tolist()))

"""The trade on flat rates that stands for a trade on curves, and how far off its price can be.

The spot is F(t) X(t), with X the model's martingale. A European or a forward start sees two points
of F at most, so it has an exact equivalent. An Asian or a barrier has one within a bound.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minmc_xl.arrays import Flags, Floats
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.contracts import Contract
from minmc_xl.pricing.row_curves import RowCurves

TOLERANCE = 1e-4
"""The share of the spot within which an equivalent must be, if the network is to price it."""
_STRAIGHT = 1e-9
_MOST_FIXINGS = 260
"""More are beyond any network, so their equivalent is never priced."""

NetworkPrice = Callable[[Floats], tuple[Floats, Flags]]


def matrix_of(book: Book, contract: Contract) -> Floats:
    """The equivalents' inputs. They keep the discount factor to expiry."""
    if book.curves is None:
        return book.matrix
    flat = through_expiry(book, contract)
    if contract is Contract.ASIAN:
        times, forwards, _ = _fixings(book, book.curves)
        spot, carry, _ = _exponential_through(times, forwards)
        flat.columns["spot"][:] = spot
        flat.columns["dividend"][:] = flat.columns["rate"] - carry
    return flat.matrix


def through_expiry(book: Book, contract: Contract) -> Book:
    """A flat book with the same forward at expiry. A contract on the path keeps its spot too."""
    if book.curves is None:
        return book
    flat = replace(book, matrix=book.matrix.copy(), curves=None)
    given, columns = book.columns, flat.columns
    spot, expiry = given["spot"], given["expiry"]
    at_expiry = book.curves.at(given, expiry)
    years = np.maximum(expiry, 1e-300)
    columns["rate"][:] = at_expiry.interest / years
    if contract.follows_the_path:
        carry = np.log(at_expiry.forward(spot) / spot) / years
        columns["dividend"][:] = columns["rate"] - carry
        return flat
    columns["dividend"][:] = 0
    columns["spot"][:] = np.exp(at_expiry.growth - at_expiry.interest) * (spot - at_expiry.escrow)
    if contract is Contract.FORWARD_START:
        drift = at_expiry.forward(spot) / book.curves.at(given, given["start"]).forward(spot)
        columns["moneyness"] *= np.exp(columns["rate"] * (expiry - given["start"])) / drift
    return flat


def is_straight(book: Book) -> Flags:
    """Whether both curves are flat, with no cash dividend, over each trade's life."""
    forward, discount = _bends(book)
    return np.maximum(np.abs(forward), np.abs(discount)).max(axis=0) <= _STRAIGHT


def error(book: Book, contract: Contract, flat: Floats, price_of: NetworkPrice) -> Floats:
    """How far the price of `flat` can be from the trade's own, in money. Infinite if unknown."""
    if book.curves is None or not contract.follows_the_path:
        return np.zeros(len(book))
    if contract is Contract.ASIAN:
        return _asian_error(book, book.curves, flat)
    if contract is Contract.BARRIER:
        return _barrier_error(book, flat, price_of)
    return np.where(is_straight(book), 0.0, np.inf)


def _bends(book: Book) -> tuple[Floats, Floats]:
    """How far ln F and -ln D lie from straight lines to expiry, at each knot: (knots, rows)."""
    assert book.curves
    columns = book.columns
    times = book.curves.knots(columns["expiry"])
    carry = book.curves.at(columns, times)
    share = times / np.maximum(columns["expiry"], 1e-300)
    growth = np.log(carry.forward(columns["spot"]) / columns["spot"])
    return growth - share * growth[-1], carry.interest - share * carry.interest[-1]


def _barrier_error(book: Book, flat: Floats, price_of: NetworkPrice) -> Floats:
    """A bend in the forward is a bend in the barrier the other way. The price is monotone in the
    barrier, so it lies between those for flat barriers at the highest and lowest points.
    """
    bends, _ = _bends(book)
    price, error = price_of(flat)[0], np.zeros(len(book))
    for bend in (bends.max(axis=0), bends.min(axis=0)):
        moved = flat.copy()
        moved[book.names.index("barrier")] *= np.exp(-bend)
        other, covered = price_of(moved)
        error = np.maximum(error, np.where(covered, np.abs(other - price), np.inf))
    return error


def _fixings(book: Book, curves: RowCurves) -> tuple[Floats, Floats, Floats]:
    """The future fixings' times and forwards as (fixings, rows), NaN past a row's last; the gap."""
    columns = book.columns
    count, expiry = columns["fixings"], columns["expiry"]
    gap = (expiry - columns["first_fixing"]) / np.maximum(count - 1, 1)
    back = np.arange(np.nan_to_num(count).clip(1, _MOST_FIXINGS).max(initial=1))[::-1, None]
    times = np.where(back < np.maximum(count, 1), expiry - back * gap, np.nan)
    return times, curves.at(columns, times).forward(columns["spot"]), gap


def _exponential_through(times: Floats, forwards: Floats) -> tuple[Floats, Floats, Floats]:
    """The spot and carry that match the forwards' sum and trend, and the forwards they give."""
    centred = times - np.nansum(times, axis=0) / np.isfinite(times).sum(axis=0)
    spread = np.nansum(centred**2, axis=0)
    carry = np.nansum(centred * np.log(forwards), axis=0) / np.maximum(spread, 1e-18)
    growth = np.exp(carry * times)
    spot = np.nansum(forwards, axis=0) / np.nansum(growth, axis=0)
    return spot, carry, spot * growth


def _asian_error(book: Book, curves: RowCurves, flat: Floats) -> Floats:
    """The two means differ by a sum of the martingale's steps between fixings, each weighted by
    the forwards' differences still to come. A payoff moves by no more than the mean does, so
    the deviation of that sum bounds the error. X is taken as lognormal, at the higher variance.
    """
    columns = book.columns
    times, forwards, gap = _fixings(book, curves)
    to_come = np.nancumsum((forwards - _exponential_through(times, forwards)[2])[::-1], axis=0)
    variance = (
        columns["vol"] ** 2 if "vol" in columns else np.maximum(columns["v0"], columns["theta"])
    )
    steps = np.expm1(variance * gap) * np.exp(variance * columns["expiry"])
    deviation = np.sqrt(steps * (to_come**2).sum(axis=0))
    discount = np.exp(-flat[book.names.index("rate")] * columns["expiry"])
    return discount * deviation / (columns["fixings"] + columns["past_fixings"])

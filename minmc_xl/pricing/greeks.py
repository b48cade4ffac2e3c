"""Greeks from a price's derivatives by its inputs, whether those are exact or bumped."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minmc_xl.arrays import Flags, Floats
from minmc_xl.engines.interface import Derivatives
from minmc_xl.pricing.book import Book
from minmc_xl.surrogate.card import Card

_BUMP, _SLOW_BUMP = 1e-4, 1e-3
"""Relative to the input, or to `_SMALLEST_SIZE` where that is more."""
_SMALLEST_SIZE = {"variance": 1e-3, "volatility": 1e-2, "money": 0.0, "years": 0.0}
_LONGEST_ROLL = 0.1 / 365
"""Years. No fixing, monitoring date or ex-date is passed in a bump of time."""
_MAPPING_BUMP = 1e-6


def greek_names(card: Card) -> list[str]:
    sensitivities = (f"d_{name}" for name in card.parameters)
    return ["price", "delta", "gamma", "vega", "theta", "rho", *sensitivities]


def assemble(card: Card, book: Book, derivatives: Derivatives) -> list[Floats]:
    """The values that `greek_names` lists.

    Theta holds the spot. On forwards from quotes it takes the mean carry to expiry as today's.
    """
    price, gradient, gamma = derivatives
    slope = {item.name: row for item, row in zip(card.inputs, gradient, strict=True)}
    vega, theta = np.zeros((2, len(price)))
    for item, value in zip(card.inputs, book.matrix, strict=True):
        if item.unit == "years":
            theta -= np.where(value > 0, slope[item.name], 0)
        elif item.role == "parameter" and item.unit == "variance":
            vega += 2 * np.sqrt(value) * slope[item.name]
        elif item.role == "parameter" and item.unit == "volatility":
            vega += slope[item.name]
    if book.curves and book.curves.quoted.any():
        theta += book.curves.basis_decay(book.columns) * book.columns["spot"] * slope["spot"]
    sensitivities = (slope[name] for name in card.parameters)
    return [price, slope["spot"], gamma, vega, theta, slope["rate"], *sensitivities]


def through_curves(
    card: Card, book: Book, flatten: Callable[[Book], Floats], flat: Floats, found: Derivatives
) -> Derivatives:
    """Derivatives by a book's own inputs, from those by its flat equivalent's: the chain rule."""
    gradient = found.gradient.copy()
    gradient[_dates(card)] = 0
    for name in ("spot", "rate", "expiry"):
        step = _step(card, book, name, _MAPPING_BUMP if name != "rate" else 10 * _MAPPING_BUMP)
        step = -step if name == "expiry" else step
        change = (flatten(_moved(card, book, name, step)) - flat) / step
        gradient[book.names.index(name)] = (found.gradient * change).sum(axis=0)
        if name == "spot":
            gamma = found.gamma * change[book.names.index("spot")] ** 2
    return Derivatives(found.price, gradient, gamma)


def bumped(
    card: Card,
    book: Book,
    price_of: Callable[[Book], Floats],
    is_valid: Callable[[Book], Flags],
    *,
    slow: bool,
) -> Derivatives:
    """Finite differences of `price_of`, which is called once, on the book and all its bumps.

    They are of second order: central, or one-sided where a bump would leave the valid range or
    cross a barrier. A `slow` engine gets one bump for each input but the spot. All dates age
    together, and their joint derivative is booked to the expiry. At expiry only delta is left.
    """
    names = ["spot", "expiry", "rate", *card.parameters]
    has_barrier = _has_barrier(book)
    alive, has_hit = book.columns["expiry"] > 0, _has_hit(book)
    shifts: list[tuple[str, Floats]] = [("spot", np.zeros(len(book)))]
    for name in names:
        step = _step(card, book, name, _SLOW_BUMP if slow else _BUMP) * (alive | (name == "spot"))
        if name == "spot" and has_barrier:  # a smaller central bump beats a one-sided one
            room = np.abs(book.columns["spot"] - book.columns["barrier"]) / 2.1
            step = np.where(room > step / 20, np.minimum(step, room), step)
        up, down = (
            is_valid(moved) & (_has_hit(moved) == has_hit)
            for moved in (_moved(card, book, name, side * 2 * step) for side in (1, -1))
        )
        up &= name != "expiry"  # time runs one way
        near = np.where(up, step, -step)
        shifts.append((name, near))
        if name == "spot" or not slow:
            shifts.append((name, np.where(up & down, -near, 2 * near)))

    every = book.repeated(len(shifts))
    for name in names:
        shift = np.concatenate([size * (name == moving) for moving, size in shifts])
        every = _moved(card, every, name, shift)
    price, *prices = price_of(every).reshape(len(shifts), -1)
    gradient, gamma = np.zeros_like(book.matrix), np.zeros_like(price)
    for name in names:
        (near, slope), *further = (
            (size, (value - price) / size)
            for (moving, size), value in zip(shifts[1:], prices, strict=True)
            if moving == name
        )
        for far, far_slope in further:
            half_curvature = (far_slope - slope) / (far - near)
            slope = slope - half_curvature * near
            gamma = np.where(alive, 2 * half_curvature, 0) if name == "spot" else gamma
        gradient[book.names.index(name)] = np.where(near != 0, slope, 0)
    return Derivatives(price, gradient, gamma)


def _dates(card: Card) -> list[int]:
    return [index for index, item in enumerate(card.inputs) if item.unit == "years"]


def _step(card: Card, book: Book, name: str, bump: float) -> Floats:
    if name == "expiry":
        dates = book.matrix[_dates(card)]
        soonest = np.where(dates > 0, dates, np.inf).min(axis=0)
        return np.minimum(bump * soonest, _LONGEST_ROLL / 2)
    unit = card.inputs[book.names.index(name)].unit
    return bump * np.maximum(np.abs(book.columns[name]), _SMALLEST_SIZE.get(unit, 0.1))


def _moved(card: Card, book: Book, name: str, shift: Floats) -> Book:
    """With the expiry move all dates to come, and the curves' forward rates stay with theirs."""
    moved = replace(book, matrix=book.matrix.copy())
    if name != "expiry":
        moved.columns[name] += shift
        return moved
    dates = _dates(card)
    moved.matrix[dates] += shift * (book.matrix[dates] > 0)
    moved.curves = book.curves and book.curves.aged(-shift)
    return moved


def _has_barrier(book: Book) -> bool:
    return "barrier_type" in book.names and "barrier" in book.names


def _has_hit(book: Book) -> Flags:
    columns = book.columns
    if not _has_barrier(book):
        return np.zeros(len(book), dtype=bool)
    beyond = columns["spot"] - columns["barrier"]
    return np.where(columns["barrier_type"] < 2, beyond >= 0, beyond <= 0)

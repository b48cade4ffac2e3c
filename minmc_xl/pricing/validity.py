"""Which rows make sense at all, whatever the network was trained on, and what is wrong if not."""

import math
from dataclasses import replace

import numpy as np

from minmc_xl.arrays import Flags, Floats
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.contracts import STRIKE_SET, Contract
from minmc_xl.surrogate.card import Card, Input

DISCOUNT = Input("discount", "Discount factor to expiry", low=1e-6, high=2.0)


class Validity:
    """The rules on a model's inputs."""

    def __init__(self, card: Card) -> None:
        self._inputs = card.inputs
        self._index = {item.name: index for index, item in enumerate(card.inputs)}
        self._low = np.array([[item.low] for item in card.inputs])
        self._high = np.array([[item.high] for item in card.inputs])
        self._whole = [index for index, item in enumerate(card.inputs) if item.unit == "count"]
        self._optional = [item for item in card.inputs if item.needed_with]
        self._terms = [item for item in Contract.of(card).optional_terms if item is not STRIKE_SET]

    def complete(self, book: Book) -> Book:
        """`book`, or a copy with stand-ins for the inputs that may be left out and were.

        A forward start that has struck gets a start of 0 and a moneyness of 1.
        """
        if not (self._optional or STRIKE_SET.name in book.terms):
            return book
        book = replace(book, matrix=book.matrix.copy())
        column = book.columns
        for item in self._optional:
            first, *divisor = (column[name] for name in item.stand_in)
            stand_in = first / np.maximum(divisor[0], 1) if divisor else first
            left_out = np.isnan(column[item.name]) & (column[str(item.needed_with)] == 0)
            np.copyto(column[item.name], stand_in, where=left_out)
        if STRIKE_SET.name in book.terms:
            rows = has_struck(book)
            column["start"][rows], column["moneyness"][rows] = 0.0, 1.0
        return book

    def valid(self, book: Book) -> Flags:
        """Of a complete book."""
        matrix = book.matrix
        good = (matrix >= self._low) & (matrix <= self._high)
        for index in self._whole:
            good[index] &= matrix[index] == np.round(matrix[index])
        for index, item in enumerate(self._inputs):
            if item.at_most:
                good[index] &= matrix[index] <= matrix[self._index[item.at_most]]
        valid = np.logical_and.reduce(good)
        for item, values in self._others(book):
            valid &= (values >= item.low) & (values <= item.high)
        if STRIKE_SET.name in book.terms:
            strike = book.terms[STRIKE_SET.name]
            valid &= np.isnan(strike) | (has_struck(book) & (strike > 0) & (strike < 1e100))
        if book.curves and len(book.curves.stack.ex_dates):
            columns = book.columns
            valid &= book.curves.at(columns, columns["expiry"]).escrow < columns["spot"]
        valid[list(book.unreadable)] = False
        return valid

    def _others(self, book: Book) -> list[tuple[Input, Floats]]:
        others = [(item, book.terms[item.name]) for item in self._terms if item.name in book.terms]
        return others + ([] if book.discount is None else [(DISCOUNT, book.discount)])

    def complaint(self, trade: Book) -> str | None:
        """What is wrong with a complete book of one row, if anything."""
        if trade.unreadable:
            return trade.unreadable[0]
        values = dict(zip(self._index, trade.matrix[:, 0].tolist(), strict=True))
        strike = float(trade.terms.get(STRIKE_SET.name, [math.nan])[0])
        if values.get("start", 0) < 0 and "moneyness" in values:
            return "start has passed, so give the strike that was set"
        if strike == strike and values["start"] > 0:
            return "strike is given, but start has not passed; give moneyness alone"
        # A vol from a surface is blank only because the strike or the expiry is wrong.
        for item in sorted(self._inputs, key=lambda item: item.name in trade.supplied):
            if why := complaint(item, values[item.name]):
                is_forward = item.name == "spot" and trade.on_forward
                return why.replace("spot", "forward", 1) if is_forward else why
        for item in self._inputs:
            if item.at_most and values[item.name] > values[item.at_most]:
                return (
                    f"{item.name} is {values[item.name]:.10g}; it must not be after "
                    f"{item.at_most}, {values[item.at_most]:.10g}"
                )
        others = self._others(trade) + [(STRIKE_SET, np.array([strike]))] * (strike == strike)
        for item, column in others:
            if why := complaint(item, float(column[0])):
                return why
        if not self.valid(trade)[0]:
            return f"the cash dividends to expiry are worth more than the spot, {values['spot']:g}"
        return None


def has_struck(book: Book) -> Flags:
    """The forward starts that are now Europeans."""
    if STRIKE_SET.name not in book.terms:
        return np.zeros(len(book), dtype=bool)
    return (book.columns["start"] <= 0) & ~np.isnan(book.terms[STRIKE_SET.name])


def complaint(item: Input, value: float) -> str | None:
    """What is wrong with one value, with its likely meaning if it looks like a usual slip."""
    if math.isnan(value):
        if item.needed_with:
            return f"{item.name} is missing; it is required unless {item.needed_with} is 0"
        return f"{item.name} is blank or NaN; it must be {_allowed(item)}"
    if item.low <= value <= item.high and (item.unit != "count" or value.is_integer()):
        return None
    return f"{item.name} is {value:.10g}; it must be {_allowed(item)}{_likely(item, value)}"


def _allowed(item: Input) -> str:
    if item.choices:
        return "one of " + ", ".join(item.choices)
    kind = "a whole number" if item.unit == "count" else "a number"
    if item.high >= 1e100:
        if item.low <= -1e100:
            return "a finite number"
        return "a positive number" if 0 < item.low < 1e-9 else f"{kind} of at least {item.low:g}"
    return f"{kind} from {item.low:g} to {item.high:g}"


def _likely(item: Input, value: float) -> str:
    if item.unit == "years" and 10_000 < value < 100_000:
        return ". That looks like a date: give valuation_date too"
    if item.unit == "years" and item.high < value <= 10_000:
        return f". If that is {value:g} days, give {value / 365:.6g} years or the tenor {value:g}D"
    if item.unit == "variance" and item.high < value <= 10_000:
        vol = value if value <= 100 else math.sqrt(value)
        return f". It is a variance: for a vol of {vol:.4g}%, give {(vol / 100) ** 2:.4g}"
    in_percent = item.unit in ("rate", "volatility") or (item.low, item.high) == (-1, 1)
    if in_percent and item.low <= value / 100 <= item.high:
        return f". For {value:g}%, give {value / 100:.10g}"
    return ""

"""A loaded model: the Python interface to prices, implied vols and Greeks."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from minmc_xl import reference
from minmc_xl.arrays import Flags, Floats
from minmc_xl.engines import budget
from minmc_xl.engines.interface import Engine
from minmc_xl.engines.network import NetworkEngine
from minmc_xl.errors import InputError
from minmc_xl.pricing import explanation
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.evaluation import Evaluator, Reach, What
from minmc_xl.pricing.reader import BookReader
from minmc_xl.pricing.result import NETWORK, REFUSED, Result
from minmc_xl.surrogate.card import Card
from minmc_xl.surrogate.network import Network


class Model:
    """One contract under one model. Inputs are given by name, and broadcast as in numpy.

    `market` supplies the inputs that are left out. `price`, `implied_vol`, `greeks` and `error`
    raise `InputError` if any row is refused. To get the other rows all the same, pass
    `book(inputs)` to `evaluate`. A model is safe to share among threads.
    """

    def __init__(self, source: Network | Card, path: Path) -> None:
        """A card alone makes a model that has no network, and no file at `path`."""
        self._network = network = source if isinstance(source, Network) else None
        self.card = card = source.card if isinstance(source, Network) else source
        self.path = path
        self.sha256 = network.sha256 if network else ""
        self._reader = BookReader(card)
        self.inputs = self._reader.items
        """Every number and choice that it takes, by name."""
        self.input_names = frozenset(self.inputs)
        self._evaluator = Evaluator(card, NetworkEngine(network) if network else None)
        self.contract = self._evaluator.contract
        self._explainer = explanation.Explainer(card, network, self._evaluator)

    def __repr__(self) -> str:
        return f"<Model {self.card.name} {self.sha256[:12] or 'with no network'}>"

    @property
    def network(self) -> Network:
        if self._network is None:
            raise InputError(f"{self.card.name} has no network: formulas and grids price it")
        return self._network

    @cached_property
    def reference(self) -> reference.Reference | None:
        """The independent pricer that its network was validated against."""
        return reference.find(self.card.reference)

    @property
    def engines(self) -> Sequence[Engine | None]:
        """Those that may answer, by a result's `source`."""
        return self._evaluator.engines

    def price(self, **inputs: Any) -> Floats:
        """Today's value, in the currency of the spot."""
        return self._answer(inputs, "price")["price"]

    def error(self, **inputs: Any) -> Floats:
        """The error to expect in each price, from the engine that gives it."""
        return self._answer(inputs, "error")["error"]

    def implied_vol(self, **inputs: Any) -> Floats:
        """A European's Black volatility, as a decimal."""
        return self._answer(inputs, "implied_vol")["implied_vol"]

    def greeks(self, **inputs: Any) -> dict[str, Floats]:
        """The price; delta, gamma, vega, theta and rho per unit; and `d_<name>` by parameter."""
        return self._answer(inputs, "greeks")

    def covers(self, **inputs: Any) -> Flags:
        """True where the network answers."""
        book = self.book(inputs)
        return (self.evaluate(book, "price", "network").source == NETWORK).reshape(book.shape)

    def book(self, inputs: Mapping[str, Any]) -> Book:
        """Read and broadcast inputs. A missing or unknown input raises; a bad value does not."""
        return self._reader.read(inputs)

    def evaluate(self, book: Book, what: What = "price", reach: Reach = "all") -> Result:
        """Every row's values, with NaN and a reason in place of an exception.

        "error" is the price and its error. "jacobian" is a European's implied vol and its
        derivative by each parameter, from the network alone.
        """
        columns, source = self._evaluator.evaluate(book, what, reach)
        values = dict(zip(self._evaluator.names[what], columns, strict=True))
        if book.discount is not None and "price" in values:
            _discount(values, book.discount, book.columns["expiry"])
        return self._result(book, what, values, source)

    def check(self, book: Book) -> Result:
        """Our price, the reference's, their difference and the reference's own error."""
        if self.card.reference is None:
            raise InputError(f"{self.card.name} has no reference pricer; see its validation report")
        ours = self.evaluate(book)
        rows = np.flatnonzero(~ours.refused)
        theirs = np.full((2, len(book)), np.nan)
        theirs[:, rows] = self._evaluator.check(book.take(rows))
        if book.discount is not None:
            theirs *= book.discount
        unchecked = ~np.isfinite(theirs).all(axis=0)
        ours.source[unchecked], theirs[:, unchecked] = REFUSED, np.nan
        price = np.where(unchecked, np.nan, ours.values["price"])
        values = {
            "price": price,
            "reference": theirs[0],
            "difference": price - theirs[0],
            "reference_error": theirs[1],
        }
        return self._result(book, "check", values, ours.source)

    def _result(self, book: Book, what: str, values: dict[str, Floats], source: Any) -> Result:
        explain = partial(self._explain, book, what, values, source, budget.out_of_time())
        return Result(values, source, explain, self._evaluator.engines)

    def _answer(self, inputs: Mapping[str, Any], what: What) -> dict[str, Floats]:
        book = self._reader.read(inputs)
        result = self.evaluate(book, what)
        refused = len(result.source) - np.count_nonzero(result.source)
        if refused:
            row = int(result.refused.argmax())
            index = ", ".join(map(str, np.unravel_index(row, book.shape)))
            where = f" (at index {index}; {refused} refused)" if len(result.source) > 1 else ""
            raise InputError(result.explain(row) + where)
        return {name: column.reshape(book.shape) for name, column in result.values.items()}

    @np.errstate(all="ignore")
    def _explain(
        self, book: Book, what: str, values: dict[str, Floats], source: Any, late: bool, row: int
    ) -> str:
        if row in book.unreadable:
            return book.unreadable[row]
        given = replace(book, unreadable={}).take(slice(row, row + 1))
        if engine := self._evaluator.engines[source[row]]:
            error = values["error"][row] if "error" in values else math.nan
            return self._explainer.answered(given, engine, error)
        trade = self._evaluator.validity.complete(given)
        if invalid := self._evaluator.validity.complaint(trade):
            return invalid
        if what == "implied_vol" and self._evaluator.uses_optional_terms(trade)[0]:
            return "a digital has no implied vol"
        if late:
            return explanation.OUT_OF_TIME
        if what in explanation.NO_VALUE and self.evaluate(given).source[0]:
            return explanation.NO_VALUE[what]
        return self._explainer.beyond_network(trade) or "no engine gave a finite value"


@np.errstate(all="ignore")
def _discount(values: dict[str, Floats], discount: Floats, expiry: Floats) -> None:
    """Discount values priced on a forward. Delta is then by the forward; theta and rho hold it."""
    for name in values:
        values[name] = values[name] * discount
    if "theta" in values:
        rate = np.where(expiry > 0, -np.log(discount) / expiry, 0)
        values["theta"] += rate * values["price"]
        values["rho"] = -expiry * values["price"]

"""Who answers each row: the network inside its domain, or else the first other engine that can."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from minmc_xl import black
from minmc_xl.arrays import Flags, Floats
from minmc_xl.engines import budget, catalogue
from minmc_xl.engines.european import European
from minmc_xl.engines.interface import Engine, Prices, Trades
from minmc_xl.engines.network import NetworkEngine
from minmc_xl.engines.threads import CHUNK_ROWS, for_each_chunk
from minmc_xl.errors import InputError
from minmc_xl.pricing import flat_equivalents, greeks
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.contracts import Contract
from minmc_xl.pricing.result import NETWORK
from minmc_xl.pricing.validity import Validity, has_struck
from minmc_xl.surrogate.card import Card

What = Literal["price", "error", "implied_vol", "greeks", "jacobian"]
Reach = Literal["network", "fast", "all"]
"""Which engines may answer."""

_BATCH_ROWS, _BUMPED_BATCH_ROWS = 65_536, 4096


class Evaluator:
    """Never raises for a row."""

    def __init__(self, card: Card, network: NetworkEngine | None) -> None:
        self._card, self._network = card, network
        self.contract = Contract.of(card)
        self.validity = Validity(card)
        self.names: dict[What, list[str]] = {
            "price": ["price"],
            "error": ["price", "error"],
            "implied_vol": ["implied_vol"],
            "greeks": greeks.greek_names(card),
            "jacobian": ["implied_vol", *(f"d_{name}" for name in card.parameters)],
        }

    @cached_property
    def engines(self) -> tuple[Engine | None, ...]:
        """By a result's `source`. The last of a forward start's are for one that has struck."""
        own, struck = self._fallbacks
        return (None, self._network, *own, *struck)

    @cached_property
    def _fallbacks(self) -> tuple[Sequence[Engine], Sequence[Engine]]:
        struck = self._european_reference if self.contract is Contract.FORWARD_START else None
        return catalogue.engines_for(self._card.reference), catalogue.engines_for(struck)

    @property
    def _european_reference(self) -> str:
        return str(self._card.reference).removesuffix(f"-{Contract.FORWARD_START.value}")

    def evaluate(
        self, book: Book, what: What, reach: Reach = "all"
    ) -> tuple[Sequence[Floats], NDArray[np.int8]]:
        """The values that `names[what]` lists, and the place in `engines` of who answered."""
        if what == "greeks":
            self._card.require_option("Greeks")
        elif what in ("implied_vol", "jacobian") and self.contract is not Contract.EUROPEAN:
            raise InputError(f"{self._card.name} is not a European option: it has no implied vol")
        with np.errstate(all="ignore"):
            book = self.validity.complete(book)
            values, covered = self._all_from_network(book, what)
            source = covered.view(np.int8)
            if np.count_nonzero(covered) < len(covered):
                rest = np.flatnonzero(~covered)
                for column in values:
                    column[rest] = np.nan
                rest = rest[:0] if reach == "network" or what == "jacobian" else rest
                size = _BUMPED_BATCH_ROWS if what == "greeks" else _BATCH_ROWS
                for start in range(0, len(rest), size):
                    rows = rest[start : start + size]
                    found, source[rows] = self._from_engines(book.take(rows), what, reach)
                    for column, part in zip(values, found, strict=True):
                        column[rows] = part
        return values, source

    def _all_from_network(self, book: Book, what: What) -> tuple[Sequence[Floats], Flags]:
        rows = book.matrix.shape[1]
        if self._network and 0 < rows <= CHUNK_ROWS:
            return self._from_network(self._network, book, what)
        values, covered = np.empty((len(self.names[what]), rows)), np.zeros(rows, dtype=bool)
        readable = replace(book, unreadable={})

        @np.errstate(all="ignore")
        def work(chunk: slice) -> None:
            assert self._network
            values[:, chunk], covered[chunk] = self._from_network(
                self._network, readable.take(chunk), what
            )

        for_each_chunk(rows if self._network else 0, work)
        covered[list(book.unreadable)] = False
        return list(values), covered

    def _from_network(
        self, network: NetworkEngine, book: Book, what: What
    ) -> tuple[Sequence[Floats], Flags]:
        """A graph's domain lies within what is valid, so a plain row needs no other check."""
        flat = flat_equivalents.matrix_of(book, self.contract)
        values: Sequence[Floats]
        if what == "price":
            price, covered = network.price(flat)
            values = [price]
        elif what == "error":
            values = list(network.value(Trades(dict(zip(book.names, flat, strict=True)))))
            covered = np.isfinite(values[0])
        elif what == "greeks":
            found, covered = network.derivatives(flat)
            if book.curves:
                flatten = partial(flat_equivalents.matrix_of, contract=self.contract)
                found = greeks.through_curves(self._card, book, flatten, flat, found)
            values = greeks.assemble(self._card, book, found)
        else:
            values, covered = network.implied_vol(flat, by_parameter=what == "jacobian")
        covered &= np.isfinite(values[0] if len(values) == 1 or what == "error" else sum(values))

        hides_inputs = book.curves and (
            book.columns["dividend"].any() or book.columns["rate"].any()
        )
        if book.terms or book.unreadable or book.discount is not None or hides_inputs:
            covered &= self.validity.valid(book) & ~self.uses_optional_terms(book)
        if self.contract is Contract.FORWARD_START:
            covered &= book.columns["start"] > 0  # today's is a European, with an exact price
        if book.curves and self.contract.follows_the_path:
            error = flat_equivalents.error(book, self.contract, flat, network.price)
            covered &= error <= flat_equivalents.TOLERANCE * book.columns["spot"]
            values = [values[0], values[1] + error] if what == "error" else values
        return values, covered

    def uses_optional_terms(self, book: Book) -> Flags:
        used = np.zeros(len(book), dtype=bool)
        for item in self.contract.optional_terms:
            if item.name in book.terms:
                used |= np.nan_to_num(book.terms[item.name]) != 0
        return used

    def _from_engines(
        self, book: Book, what: What, reach: Reach
    ) -> tuple[Floats, NDArray[np.int8]]:
        values = np.full((len(self.names[what]), len(book)), np.nan)
        source = np.zeros(len(book), dtype=np.int8)
        waiting, struck = self.validity.valid(book), has_struck(book)
        if what == "implied_vol":
            waiting &= ~self.uses_optional_terms(book)
        own, for_struck = self._fallbacks
        for place, engine in enumerate((*own, *for_struck), start=NETWORK + 1):
            rows = np.flatnonzero(waiting & (struck == (place > NETWORK + len(own))))
            if not len(rows) or (engine.slow and reach != "all"):
                continue
            with budget.progress():
                found = np.array(self._from_engine(engine, book.take(rows), what))
            done = np.isfinite(found).all(axis=0)
            values[:, rows[done]], source[rows[done]] = found[:, done], place
            waiting[rows[done]] = False
        return values, source

    def _from_engine(self, engine: Engine, book: Book, what: What) -> Sequence[Floats]:
        if what == "greeks":
            found = greeks.bumped(
                self._card,
                book,
                lambda bumps: self._value(engine, bumps).price,
                self.validity.valid,
                slow=engine.slow,
            )
            return greeks.assemble(self._card, book, found)
        if what == "implied_vol":
            european = European(self._card)
            matrix = european.out_of_the_money(flat_equivalents.matrix_of(book, self.contract))
            price = engine.value(Trades(dict(zip(book.names, matrix, strict=True)))).price
            return [european.implied_vol(matrix, price)]
        return self._value(engine, book)[: len(self.names[what])]

    def _value(self, engine: Engine, book: Book) -> Prices:
        trades = self._trades(book)
        return _with_skew(book, trades, engine.value(trades))

    def check(self, book: Book) -> Prices:
        """The most accurate independent prices of valid rows."""
        found = np.full((2, len(book)), np.nan)
        book = self.validity.complete(book)
        struck = has_struck(book)
        for name, rows in ((self._card.reference, ~struck), (self._european_reference, struck)):
            if rows.any():
                with np.errstate(all="ignore"), budget.progress():
                    trades = self._trades(part := book.take(np.flatnonzero(rows)))
                    found[:, rows] = _with_skew(part, trades, catalogue.check(name, trades))
        return Prices(*found)

    def _trades(self, book: Book) -> Trades:
        """Rows as engines take them. Those of a forward start have all struck, or none has."""
        columns = flat_equivalents.through_expiry(book, self.contract).columns | book.terms
        if self.contract is Contract.FORWARD_START and not has_struck(book).any():
            columns.pop("strike", None)
        curves = None
        if book.curves and self.contract.follows_the_path:
            straight = flat_equivalents.is_straight(book)
            curves = np.where(straight, np.array(None), book.curves.each(book.columns))
        return Trades(columns, curves, book.origin)


def _with_skew(book: Book, trades: Trades, found: Prices) -> Prices:
    """On a surface a digital is the call's slope in the strike, along which the vol changes too."""
    if "skew" not in book.terms:
        return found
    columns = trades.columns
    root = np.sqrt(columns["expiry"])
    strike = columns["strike"] * np.exp(-columns["rate"] * columns["expiry"])
    vega = root * black.partials(columns["spot"], strike, columns["vol"] * root, 1.0).s
    sign = 1 - 2 * columns["option_type"]
    return found._replace(price=found.price - sign * np.nan_to_num(vega) * book.terms["skew"])

"""From labelled tables to one book for each model, and a reason for each faulty trade."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from minmc_xl.arrays import Floats, Rows
from minmc_xl.errors import InputError
from minmc_xl.portfolio import joins, labels, markets, positions, units
from minmc_xl.portfolio.columns import (
    Column,
    Faults,
    Field,
    Framer,
    Named,
    Values,
    at_rows,
    is_given,
)
from minmc_xl.portfolio.inputs import InputReader
from minmc_xl.portfolio.joins import UNDERLYING, Underlyings
from minmc_xl.portfolio.markets import MarketData
from minmc_xl.portfolio.model_names import MAX_MODEL_NAMES, by_model, load_named
from minmc_xl.pricing import Book, Model
from minmc_xl.pricing import values as reading
from minmc_xl.pricing.supply import Supply
from minmc_xl.tables import vocabulary

_MAY_BE_SUPPLIED = ("spot", "rate", "dividend", "forward", "discount", "vol")


class Part(NamedTuple):
    """Trades of one model."""

    model: Model
    rows: Rows
    """Their places in the frame, ascending."""
    book: Book


class Blotter:
    """The trades that some tables describe. The first holds the inputs that were given singly.

    What is wrong with them all raises `InputError`. Where each trade names its own model, what is
    wrong for one model is a fault of its trades alone.

    `typed` is for a sheet or a file, where a number that is likely a slip is refused. `free` is
    the label of an input that may be left out, because it is to be solved for. `extra` is a
    further column, with no label that counts, that is broadcast with the trades.
    """

    def __init__(
        self,
        tables: Sequence[Sequence[Column]],
        framer: Framer,
        market_data: MarketData,
        *,
        typed: bool,
        free: str | None = None,
        extra: Column | None = None,
    ) -> None:
        self.faults = Faults()
        self.parts: list[Part] = []
        self.warnings: list[str] = []
        columns = list(chain(*tables))
        ignored = labels.ignored_labels(columns)
        self._own = own = _own_inputs(columns)
        trades, lookups = joins.split(tables, labels.name_columns(tables, own, ignored))
        apart = {id(c) for table in tables if _is_among(table, lookups) for c in table}
        framed = [c for c in columns if id(c) not in apart and not labels.is_ignore(c.label)]
        self.frame = frame = framer([*framed, *([extra] if extra else [])])
        self.underlyings = self._read_underlyings(trades)
        self._fields = [self._field(each) for each in trades if each.name != UNDERLYING]
        for lookup in lookups:
            self._fields += joins.joined(lookup, framer, self.underlyings, self.faults)
        for field in self._fields if len(self.underlyings.known) > 1 else ():
            if (
                field.name in ("spot", "forward", "market")
                and field.shared
                and field.unmatched is None
            ):
                self.underlyings.require_one(f"the {field.name}")

        self._market_data = market_data
        self._supplies = market_data.supplies(self.underlyings) if market_data else None
        self._units = units.Units(self._fields, self.faults, typed=typed)
        self.free = None if free is None else vocabulary.name_of(free, own) or free
        models = [field.values for field in self._fields if field.name == "model"]
        self._per_trade = any(type(names) is np.ndarray for names in models)
        by_position = [
            (c.label, frame.values(c), frame.is_shared(c)) for c in columns if type(c.label) is int
        ]
        groups = by_model(models, frame.rows, self.faults)
        reader = InputReader(
            self._fields, by_position, [m for m, _ in groups], self._units, self.faults
        )
        for model, rows in groups:
            try:
                self._add(model, rows, reader)
            except InputError as error:
                self.refuse_model(rows, error)

    def refuse_model(self, rows: Rows, error: InputError) -> None:
        """A fault that all the trades of one model share."""
        if not self._per_trade:
            raise error
        self.faults.add(rows, True, str(error))

    def _field(self, each: Named) -> Field:
        values, shared = self.frame.values(each.column), self.frame.is_shared(each.column)
        return Field(
            each.name, each.unit, str(each.column.label), values, shared, None, each.ignored
        )

    def _read_underlyings(self, trades: Sequence[Named]) -> Underlyings:
        frame = self.frame
        given = [frame.values(each.column) for each in trades if each.name == UNDERLYING]
        if not given:
            return Underlyings([None], np.zeros(frame.size, dtype=np.intp))
        first, *others = (Underlyings.of(values, frame.size) for values in given)
        for other in others:
            one, two = (
                np.array(each.names, object)[each.which[frame.rows]] for each in (first, other)
            )
            self.faults.add(
                frame.rows, one != two, "underlying is given twice, with different names"
            )
        return first

    def _add(self, model: Model, rows: Rows, reader: InputReader) -> None:
        inputs, unmatched = reader.read(model, rows)
        if self.free is not None:
            if self.free not in model.inputs:
                raise InputError(f"{model.card.name} has no input {self.free[:60]!r} to solve for")
            inputs.setdefault(self.free, None)
        needed = unmatched.keys() & model.input_names - {"borrow"}
        for some, given in self._by_what_is_left_out(rows, inputs):
            for name in filter(needed.__contains__, given):
                self.faults.add(rows[some], unmatched[name][some], self._no_row(name, rows[some]))
            self._add_book(model, rows[some], given, reader)

    def _no_row(self, name: str, rows: Rows) -> Any:
        def reason(at: int) -> str:
            underlying = self.underlyings.names[self.underlyings.which[rows[at]]]
            if underlying is None:
                return f"{name} is given by underlying, and this trade names none"
            return f"{underlying[:40]} has no market: no table gives its {name}"

        return reason

    def _by_what_is_left_out(
        self, rows: Rows, inputs: dict[str, Values]
    ) -> Iterator[tuple[Any, dict[str, Values]]]:
        """A blank is left to a market that was given for the trade's underlying by name."""
        names = [
            n for n in _MAY_BE_SUPPLIED if type(inputs.get(n)) is np.ndarray and n != self.free
        ]
        if not (names and self._market_data.markets):
            yield slice(None), inputs
            return
        has_market = self._market_data.is_named(self.underlyings)[rows]
        pattern = sum((has_market & ~is_given(inputs[name])) << at for at, name in enumerate(names))
        for bits in np.unique(pattern).tolist():
            some = np.flatnonzero(pattern == bits)
            blank = {name for at, name in enumerate(names) if bits >> at & 1}
            yield some, {name: at_rows(v, some) for name, v in inputs.items() if name not in blank}

    def _add_book(
        self, model: Model, rows: Rows, inputs: dict[str, Values], reader: InputReader
    ) -> None:
        if "market" not in model.inputs and model.card.output != "expectation":
            own, cash = inputs.pop("market", None), reader.cash_dividends(inputs, rows)
            if self._supplies or own is not None or cash:
                supplies = self._supplies or [Supply()] * len(self.underlyings.names)
                which = at_rows(self.underlyings.which, rows)
                inputs["market"] = markets.for_rows(supplies, which, own, cash)
        book = model.book(inputs)
        if len(book) < len(rows):
            book = book.take(np.zeros(len(rows), dtype=np.intp))
        if model.card.reference or model.card.european:
            self._units.refuse_far_levels(book, inputs, rows)
        if self.faults:
            sound = np.flatnonzero(~np.isin(rows, list(self.faults)))
            rows, book = rows[sound], book.take(sound)
        self.parts.append(Part(model, rows, book))

    @cached_property
    def positions(self) -> Floats:
        """Signed units of each trade, by its place. A trade that has none gets a fault."""
        fields = [field for field in self._fields if field.name not in self._own]
        names = {field.name for field in fields}
        if "quantity" not in names and (sizes := [f for f in fields if f.name == labels.SIZE]):
            raise InputError(
                f"{sizes[0].label} may be units or money, and there is no quantity; "
                "rename it quantity if it counts units"
            )
        rows, held = self.frame.rows, np.zeros(self.frame.size)
        written = (at_rows(f.values, rows) for f in fields if f.name == "currency")
        texts: Any = chain.from_iterable(
            reading.texts(np.asarray(each, object))[0] for each in written
        )
        texts = chain(
            texts, (getattr(each.market, "currency", None) for each in self._supplies or ())
        )
        if len(currencies := sorted({text.strip().upper() for text in texts if text})) > 1:
            raise InputError(
                f"the trades are in {' and '.join(currencies[:3])}, which cannot be added; "
                "sum each currency's trades apart"
            )
        given = InputReader(fields, (), (), self._units, self.faults).merged(positions.ITEMS, rows)
        held[rows] = positions.positions(given, rows, self.faults)
        return held

    @property
    def is_dated(self) -> bool:
        return any(field.name == "valuation_date" for field in self._fields)


def _is_among(table: Sequence[Column], lookups: Sequence[Sequence[Named]]) -> bool:
    return any(lookup[0].column is column for lookup in lookups for column in table)


def _own_inputs(columns: Sequence[Column]) -> frozenset[str]:
    """The names of the inputs of every model that the tables name."""
    own: frozenset[str] = frozenset()
    for column in columns:
        if type(label := column.label) is str and vocabulary.name_of(label) == "model":
            for name in list(dict.fromkeys(column.cells))[:MAX_MODEL_NAMES]:
                with suppress(InputError):
                    names = load_named(name).input_names
                    own = own | names if own else names  # one set object keeps its hash
    return own

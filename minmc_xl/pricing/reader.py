"""From the inputs that a caller gives by name to a `Book`."""

import difflib
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.pricing import supply, terms, values
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.contracts import Contract
from minmc_xl.pricing.supply import Supplies
from minmc_xl.pricing.validity import DISCOUNT
from minmc_xl.surrogate.card import Card, Input
from minmc_xl.tables import dates, vocabulary
from minmc_xl.tables.arrays import as_array, require_aligned

MAX_ROWS = 20_000_000

BORROW = Input("borrow", "Cost of borrowing the stock; it adds to the dividend yield", "rate")
FORWARD = Input("forward", "Forward price", "money")
VALUATION_DATE = Input("valuation_date", "The day that dates count from", "years")
_CARRY = frozenset({"spot", "rate", "dividend", "forward", "discount", "borrow"})


class _Plan(NamedTuple):
    """How to read one set of names."""

    sources: list[tuple[Input, Any]]
    """For each of the card's inputs and then each other number: its key, or its constant."""
    assumed: tuple[str, ...]
    supplied: tuple[str, ...]
    words: tuple[str, ...]
    """The keys that describe the contract in words."""


class BookReader:
    """Reads one model's inputs."""

    def __init__(self, card: Card) -> None:
        self._card = card
        self._contract = contract = Contract.of(card)
        self._names = tuple(item.name for item in card.inputs)
        self._is_option = card.output != "expectation"
        others = [item for item in contract.optional_terms if item.name not in vocabulary.TERMS]
        others += [VALUATION_DATE]
        others += [BORROW] * self._is_option + [FORWARD, DISCOUNT] * card.european
        self.items = {item.name: item for item in (*others, *card.inputs)}
        """All the numbers and choices that the model takes, by name."""
        self._plans: dict[tuple[str, ...], _Plan] = {}

    def read(self, given: Mapping[str, Any]) -> Book:
        supplies = None
        if "market" in given and "market" not in self._names:
            given = dict(given)
            supplies = self._supplies(given.pop("market"), given)
        keys = (*given, "") if supplies else tuple(given)
        plan = self._plans.get(keys) or self._plan(keys)
        valuation_date: Any = given.get("valuation_date")
        columns: list[Any] = []
        readings: dict[str, values.Reading] = {}
        for item, source in plan.sources:
            value = given[source] if type(source) is str else source
            kind = type(value)
            if item.choices:
                if value is source:
                    columns.append(value)
                    continue
                if kind is str and (index := values.choice_index(item, value)) >= 0:
                    columns.append(index)
                    continue
            elif (kind is float or (kind is int and abs(value) < 1e300)) and (
                valuation_date is None or item.unit != "years" or value is source
            ):
                columns.append(value)
                continue
            readings[item.name] = _read(item, value, valuation_date)
            columns.append(readings[item.name].values)

        if not (readings or plan.words or supplies or len(columns) > len(self._names)):
            return Book(self._names, np.array(columns, np.float64)[:, None], (), plan.assumed)
        require_aligned(given)
        return self._assemble(plan, columns, readings, given, supplies)

    def _supplies(self, market: Any, given: Mapping[str, Any]) -> Supplies | None:
        if market is None:
            return None
        self._card.require_option("market")
        supplies = Supplies.of(market)
        needed = supply.is_needed(supplies, given, lacks_vol=self._lacks_vol(given))
        return supplies if needed else None

    def _lacks_vol(self, names: Any) -> bool:
        return self._card.european and self._card.parameters == ("vol",) and "vol" not in names

    def _assemble(
        self,
        plan: _Plan,
        columns: list[Any],
        readings: Mapping[str, values.Reading],
        given: Mapping[str, Any],
        supplies: Supplies | None,
    ) -> Book:
        words = {name: values.texts(as_array(name, given[name])) for name in plan.words}
        shapes = {name: reading.values.shape for name, reading in readings.items()}
        shapes |= {name: codes.shape for name, (_, codes) in words.items()}
        shape = _common_shape(shapes | ({"market": supplies.which.shape} if supplies else {}))
        matrix = np.empty((len(columns), *shape))
        for position, column in enumerate(columns):
            matrix[position] = column
        matrix = matrix.reshape(len(columns), -1)
        count = len(self._names)
        book = Book(self._names, matrix[:count], shape, plan.assumed, _by_row(readings, shape))
        book.supplied, book.on_forward = plan.supplied, "forward" in given
        book.terms = {
            item.name: row
            for (item, _), row in zip(plan.sources[count:], matrix[count:], strict=True)
        }
        book.discount = book.terms.pop("discount", None)

        if words:
            flat = {name: (texts, _flat(codes, shape)) for name, (texts, codes) in words.items()}
            terms.apply(book, self._card, flat)
        carry = _CARRY.intersection(given)
        if (borrow := book.terms.pop("borrow", None)) is not None:
            book.columns["dividend"] += (borrow := np.nan_to_num(borrow))
            book.refuse(
                (borrow != 0) & ("forward" in given), "the forward holds the borrow already"
            )
            carry = carry if borrow.any() else carry - {"borrow"}
        has_spot = np.array("forward" not in given)
        if supplies:
            index = _flat(supplies.which, shape)
            today = _days(given.get("valuation_date"), shape)
            supply.apply(book, supplies.distinct, index, carry, today)
            if "spot" in plan.supplied and any(r.shares is not None for r in readings.values()):
                known = [getattr(each.market, "spot", None) for each in supplies.distinct]
                has_spot = np.array(known, dtype=bool)[index]
        for name, reading in readings.items():
            if reading.shares is not None:
                _apply_shares(book, name, _flat(reading.shares, shape), has_spot)
        if book.surfaces:
            supply.read_surfaces(book)
        return book

    def _plan(self, keys: tuple[str, ...]) -> _Plan:
        """An empty key stands for a market."""
        card, has_market = self._card, "" in keys
        words = tuple(key for key in keys if key in vocabulary.TERMS and key not in self._names)
        source: dict[str, Any] = {k: k for k in keys if k not in ("", "valuation_date", *words)}
        self._require_known(source)
        supplied: list[str] = []
        if "forward" in source:
            if clash := [name for name in ("spot", "rate", "dividend") if name in source]:
                raise InputError(
                    f"forward and {clash[0]} are both given; give forward and discount, "
                    "or spot, rate and dividend"
                )
            source |= {"spot": source.pop("forward"), "rate": 0.0, "dividend": 0.0}
            supplied += ["discount"] * (has_market and "discount" not in source)
        elif "discount" in source and (not has_market or source.keys() & {"rate", "dividend"}):
            raise InputError("discount needs forward; with spot, give rate and dividend")
        if has_market:
            supplied += [name for name in ("spot", "rate", "dividend") if name not in source]
            supplied += ["vol"] * self._lacks_vol(source)
        assumed = [name for name in self._names if name not in (*source, *supplied)]
        if "forward" in keys and "discount" not in (*source, *supplied):
            source["discount"] = 1.0
            assumed.append("discount")

        if not (has_market or source.keys() & card.reference_contract.keys()):
            source |= {
                name: source.get(value) if isinstance(value, str) else value
                for name, value in card.reference_contract.items()
            }
        if self._contract is Contract.FORWARD_START and "strike" in source:
            source.setdefault("moneyness", math.nan)
        for item in card.inputs:
            unknown = item.needed_with or (item.name in supplied and item.default is None)
            source.setdefault(item.name, math.nan if unknown else item.default)
        if missing := [name for name in self._names if source[name] is None]:
            verb = "is" if len(missing) == 1 else "are"
            raise InputError(f"{', '.join(missing)} {verb} missing for {card.name}")
        names = dict.fromkeys((*self._names, *source))
        sources = [(self.items[name], source[name]) for name in names]
        plan = _Plan(sources, tuple(assumed), tuple(supplied), words)
        if len(self._plans) < 1000:
            self._plans[keys] = plan
        return plan

    def _require_known(self, names: Mapping[str, Any]) -> None:
        for name in names.keys() - self.items.keys():
            close = difflib.get_close_matches(str(name), self._names, 1)
            hint = f"did you mean {close[0]}?" if close else f"it takes {', '.join(self._names)}"
            raise InputError(f"{self._card.name} has no input {name!r}; {hint}")


def _read(item: Input, value: Any, valuation_date: Any) -> values.Reading:
    array = as_array(item.name, value)
    if item.unit == "years" and valuation_date is not None:
        valuation_date = as_array("valuation_date", valuation_date)
        _common_shape({item.name: array.shape, "valuation_date": valuation_date.shape})
    return values.read(item, array, valuation_date)


def _apply_shares(book: Book, name: str, shares: Any, has_spot: Any) -> None:
    book.refuse(shares & ~has_spot, f"{name} is a share of the spot, and no spot is known")
    level = (book.columns | book.terms)[name]
    level[shares] *= book.columns["spot"][shares]
    if name in book.terms:  # a strike that was set in the past is no share of today's spot
        book.refuse(shares, f"{name} is a percentage; give the level that was set")


def _days(valuation_date: Any, shape: tuple[int, ...]) -> Floats | None:
    """Each row's valuation date as a serial number; NaN where it cannot be read."""
    if valuation_date is None:
        return None
    texts, codes = values.texts(as_array("valuation_date", valuation_date))
    days = np.full(len(texts), np.nan)
    for at, text in enumerate(texts):
        with suppress(InputError):
            days[at] = dates.serial(text)
    return _flat(days[codes], shape)


def _flat(array: Any, shape: tuple[int, ...]) -> Any:
    return np.broadcast_to(array, shape).ravel()


def _common_shape(shapes: Mapping[str, tuple[int, ...]]) -> tuple[int, ...]:
    distinct = set(shapes.values())
    try:
        shape = distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)
    except ValueError:
        sizes = (f"{name} has {' x '.join(map(str, s))}" for name, s in shapes.items() if s)
        raise InputError(f"the inputs' sizes do not match: {', '.join(sizes)}") from None
    if math.prod(shape) > MAX_ROWS:
        raise InputError(f"the inputs make {math.prod(shape):,} rows; the limit is {MAX_ROWS:,}")
    return shape


def _by_row(readings: Mapping[str, values.Reading], shape: tuple[int, ...]) -> dict[int, str]:
    """Spread each input's reasons over the rows that it broadcasts to. The first input wins."""
    by_row: dict[int, str] = {}
    for own, why, _ in reversed([*readings.values()]):
        if why:
            origin = _flat(np.arange(own.size).reshape(own.shape), shape)
            rows = np.flatnonzero(np.isin(origin, list(why)))
            by_row |= zip(rows.tolist(), map(why.__getitem__, origin[rows].tolist()), strict=True)
    return by_row

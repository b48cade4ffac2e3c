"""From a formula's arguments to one book for each model, and a reason for each faulty trade."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from minmc_xl.arrays import Flags, Floats
from minmc_xl.errors import InputError
from minmc_xl.pricing import Book, Model, load, values
from minmc_xl.surrogate.card import Input
from minmc_xl.surrogate.store import bundled_files, model_files
from minmc_xl.tables import dates, layout, vocabulary
from minmc_xl.tables.broadcast import Frame, Rows, Values, at_rows, is_given
from minmc_xl.tables.cells import Grid
from minmc_xl.tables.layout import Entry

MAX_MODEL_NAMES = 1000

VALUATION_DATE = Input("valuation_date", "The day that dates count from", "years")
_ON_A_FORWARD = (Input("forward", "Forward price", "money"), Input("discount", "Discount factor"))


class Part(NamedTuple):
    """The trades of one model."""

    model: Model
    rows: Rows
    """Their flat positions in the frame, ascending."""
    book: Book


class Portfolio:
    """The trades that a formula's arguments describe.

    What is wrong with a whole call raises `InputError`. Where each trade names its own model, what
    is wrong for one model is a fault of its trades alone.

    `extra` is a further number for each trade that no model takes, such as a ladder's quantity.
    `free` is the label of an input that may be left out, because it is to be solved for.
    """

    def __init__(
        self,
        model: Grid | None,
        grids: Sequence[Grid | None],
        *,
        extra: Input | None = None,
        extra_cells: Grid | None = None,
        free: str | None = None,
    ) -> None:
        named = one_model(model) if _is_one_cell(model) else None
        entries = _entries(model, grids, _all_items(named)[1] if named else frozenset())
        if extra and extra_cells is not None:
            entries.append(layout.entry(extra.name, extra_cells))
        self.frame = Frame(entries)
        self.parts: list[Part] = []
        self.faults: dict[int, str] = {}
        """Why a trade is in none of the parts, by its position."""
        self.passed_over: list[str] = []
        """The labels that are neither inputs nor known bystanders."""

        self._extra = extra
        self._per_trade = False
        groups = self._by_model(entries, named)
        self._items, self._own = _all_items(*(model for model, _ in groups))
        self._by_position: list[Entry] = []
        self._by_name: list[tuple[str, Entry]] = []
        self._sort(entries)
        self._read: dict[tuple[int, bool], Values] = {}
        self.free = None if free is None else vocabulary.name_of(free, self._own) or free
        self.extra = self._extra_values(extra) if extra else np.empty(0)

        for one, rows in groups:
            try:
                self._add(one, rows)
            except InputError as error:
                self.refuse_model(rows, error)

    def refuse_model(self, rows: Rows, error: InputError) -> None:
        """A fault that all the trades of one model share."""
        if not self._per_trade:
            raise error
        self._refuse(rows, str(error))

    def _refuse(self, rows: Rows, reason: str) -> None:
        for row in rows.tolist():
            self.faults.setdefault(row, reason)

    def _by_model(self, entries: Sequence[Entry], named: Model | None) -> list[tuple[Model, Rows]]:
        frame = self.frame
        naming = [
            e for e in entries if type(e.label) is str and vocabulary.name_of(e.label) == "model"
        ]
        if named and len(naming) == 1:
            return [(named, frame.rows)]
        given = [frame.values(entry, numeric=False) for entry in naming]
        if not given:
            raise InputError('no model is named; give one, such as "heston", or a model column')
        self._per_trade = any(type(names) is np.ndarray for names in given)

        rows_of: dict[tuple[object, ...], list[int]] = {}
        columns = (np.broadcast_to(names, frame.size)[frame.rows].tolist() for names in given)
        for row, names in zip(frame.rows.tolist(), zip(*columns, strict=True), strict=True):
            rows_of.setdefault(names, []).append(row)
        if len(rows_of) > MAX_MODEL_NAMES:
            raise InputError(f"{len(rows_of):,} models are named; the limit is {MAX_MODEL_NAMES:,}")
        groups: dict[Model, list[int]] = {}
        for names, rows in rows_of.items():
            try:
                first, *others = map(_load, names)
                if any(other is not first for other in others):
                    raise InputError(f"model is given twice, as {' and '.join(map(str, names))}")
            except InputError as error:
                self.refuse_model(np.array(rows), error)
            else:
                groups.setdefault(first, []).extend(rows)
        return [(model, np.sort(rows)) for model, rows in groups.items()]

    def _sort(self, entries: Iterable[Entry]) -> None:
        unknown = []
        for entry in entries:
            if isinstance(label := entry.label, int):
                self._by_position.append(entry)
            elif self._extra and label == self._extra.name:
                self._by_name.append((label, entry))
            elif name := vocabulary.name_of(label, self._own):
                if name in self._own or name in vocabulary.INPUTS or self._is_extra(name):
                    self._by_name.append((name, entry))
            elif not vocabulary.is_bystander(label) or (
                vocabulary.is_size(label) and self._is_extra("quantity")
            ):
                unknown.append(entry)
        if unknown:
            found = users_inputs([str(entry.label) for entry in unknown])
            self._by_name += [(found[e.label], e) for e in unknown if e.label in found]
            self.passed_over = [str(e.label) for e in unknown if e.label not in found]

    def _is_extra(self, name: str) -> bool:
        return self._extra is not None and self._extra.name == name

    def _values(self, entry: Entry, item: Input | None) -> Values:
        numeric = item is not None and not item.choices
        if (id(entry), numeric) not in self._read:
            self._read[id(entry), numeric] = self.frame.values(entry, numeric=numeric)
        return self._read[id(entry), numeric]

    def _extra_values(self, item: Input) -> Floats:
        size, rows = self.frame.size, self.frame.rows
        given = [self._values(entry, item) for name, entry in self._by_name if name == item.name]
        if not given:
            self._require_known_labels([item.name])
            return np.full(size, item.default)
        for other in given[1:]:
            self._compare(item, at_rows(given[0], rows), at_rows(other, rows), None, rows)
        numbers, reasons = values.read(item, np.broadcast_to(np.asarray(given[0]), size))[:2]
        for row in rows[~np.isfinite(numbers[rows])].tolist():
            self.faults.setdefault(row, reasons.get(row, f"{item.name} is blank"))
        return numbers

    def _add(self, model: Model, rows: Rows) -> None:
        items = _items(model)
        inputs: dict[str, Values] = {}
        again = []
        for name, entry in (*_named(model, self._by_position), *self._by_name):
            if name in items:
                given = entry.cells[0]
                if type(given) is not float or len(entry.cells) > 1:
                    given = at_rows(self._values(entry, items[name]), rows)
                if name in inputs:
                    again.append((items[name], given))
                else:
                    inputs[name] = given
            elif not self._is_extra(name):
                self._refuse_foreign(model, name, entry, rows)
        for item, given in again:
            self._compare(item, inputs[item.name], given, inputs.get("valuation_date"), rows)
        if self.free is not None:
            if self.free not in items:
                raise InputError(f"{model.card.name} has no input {self.free[:60]!r} to solve for")
            inputs.setdefault(self.free, None)
        if self.passed_over:
            self._require_known_labels(_left_out(model, inputs))
        if "valuation_date" in inputs:
            self._check_dates(inputs["valuation_date"], rows)

        book = model.book(inputs)
        if book.matrix.shape[1] < len(rows):
            book = book.take(np.zeros(len(rows), dtype=np.intp))
        if self.faults:
            sound = np.flatnonzero(~np.isin(rows, list(self.faults)))
            rows, book = rows[sound], book.take(sound)
        self.parts.append(Part(model, rows, book))

    def _refuse_foreign(self, model: Model, name: str, entry: Entry, rows: Rows) -> None:
        """Another model's input must be blank, unless it is one value for a book that has both."""
        shared = len(entry.cells) == 1 and name in self._own
        cells = at_rows(self._values(entry, self._items.get(name)), rows)
        given = np.broadcast_to(is_given(cells), len(rows))
        if not shared and given.any():
            whose = "see MINMC_INFO" if name.isdecimal() else "it is another model's"
            self._refuse(rows[given], f"{model.card.name} has no input {name}; {whose}")

    def _compare(
        self, item: Input, first: Values, second: Values, today: Values, rows: Rows
    ) -> None:
        one, other = (values.read(item, np.asarray(side), today)[0] for side in (first, second))
        same: Flags = np.isclose(one, other, rtol=1e-12, atol=0)
        same |= ~is_given(first) & ~is_given(second)
        differing = ~np.broadcast_to(same, len(rows))
        self._refuse(rows[differing], f"{item.name} is given twice, with different values")

    def _check_dates(self, given: Values, rows: Rows) -> None:
        """A valuation date that is an error spoils its trade, even one that needs no date."""
        for day in set(given.tolist()) if type(given) is np.ndarray else (given,):
            if isinstance(day, str):
                try:
                    dates.serial(day)
                except InputError as error:
                    at = np.broadcast_to(given == day, len(rows))
                    self._refuse(rows[at], f"valuation_date: {error}")

    def _require_known_labels(self, left_out: Sequence[str]) -> None:
        if not (self.passed_over and left_out):
            return
        for label in self.passed_over:
            if close := difflib.get_close_matches(vocabulary.key(label), left_out, 1):
                raise InputError(f"the label {label[:60]!r} is unknown; did you mean {close[0]}?")
        raise InputError(
            f"the label {self.passed_over[0][:60]!r} is unknown, and may be an input that is not "
            f"given: {', '.join(left_out)}. Rename it, leave it out, or give every input"
        )


def one_model(model: Grid | None) -> Model:
    """The model that one cell names."""
    if model is None or not _is_one_cell(model):
        raise InputError('model must be one name, such as "heston"')
    return _load(model[0][0])


def input_names(model: Grid | None) -> frozenset[str]:
    """All that the model takes, where one cell names it."""
    return _all_items(one_model(model))[1] if _is_one_cell(model) else frozenset()


def _entries(model: Grid | None, grids: Sequence[Grid | None], own: frozenset[str]) -> list[Entry]:
    if model is None:
        first = []
    elif _is_one_cell(model):
        first = [Entry("model", model[0])]
    elif layout.has_labels(model, own):
        first = layout.read_labelled(model, own)
    else:
        first = [layout.entry("model", model)]
    return first + layout.read_arguments(grids, own)


def _is_one_cell(grid: Grid | None) -> bool:
    return grid is not None and len(grid) == len(grid[0]) == 1


def _load(name: object) -> Model:
    if not isinstance(name, str) or not name.strip():
        shown = "blank" if name is None or isinstance(name, str) else getattr(name, "value", name)
        raise InputError(f'model is {shown}; give a name such as "heston"')
    return load(name)


@lru_cache(maxsize=64)
def _items(model: Model) -> dict[str, Input]:
    """All that the model takes, by name."""
    forward = _ON_A_FORWARD if model.card.european else ()
    return {item.name: item for item in (*model.card.inputs, *forward, VALUATION_DATE)}


@lru_cache(maxsize=64)
def _all_items(*models: Model) -> tuple[dict[str, Input], frozenset[str]]:
    items = {name: item for model in models for name, item in _items(model).items()}
    return items, frozenset(items)


def _named(model: Model, by_position: Sequence[Entry]) -> list[tuple[str, Entry]]:
    """A position that the model lacks is named by its number."""
    card = model.card
    if by_position and not card.positional:
        raise InputError(f"{card.name} takes its inputs by label only; see MINMC_INFO")
    return [
        (card.inputs[at].name if (at := int(e.label)) < len(card.inputs) else f"{at + 1}", e)
        for e in by_position
    ]


def _left_out(model: Model, inputs: Mapping[str, Values]) -> list[str]:
    names = [item.name for item in model.card.inputs]
    if "forward" in inputs:
        names = [name for name in names if name not in ("spot", "rate", "dividend")] + ["discount"]
    return [name for name in names if name not in inputs]


def users_inputs(labels: Collection[str]) -> dict[str, str]:
    """For each of `labels` that is an input of a model in the user's folders, that input."""
    own: set[str] = set()
    for name in model_files().keys() - bundled_files().keys():
        try:
            own.update(item.name for item in load(name).card.inputs)
        except InputError:
            continue
    return {
        label: found for label in labels if (found := vocabulary.name_of(label, frozenset(own)))
    }

"""One model's inputs for some of the trades, from every column that gives them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minmc_xl.arrays import Flags, Floats, Rows
from minmc_xl.errors import InputError
from minmc_xl.portfolio import labels, positions
from minmc_xl.portfolio.columns import Faults, Field, Values, as_array, at_rows, is_given
from minmc_xl.portfolio.units import Units
from minmc_xl.pricing import Model, terms, values
from minmc_xl.surrogate.card import Input
from minmc_xl.tables import dates, vocabulary

CASH_DIVIDEND = Input("cash_dividend", "One dividend in cash", "money")
EX_DATE = Input("ex_date", "When it goes ex", "years")
_MARKET = Input("market", "The trade's own market")
_BESIDE_AN_OPTION = {item.name: item for item in (CASH_DIVIDEND, EX_DATE, _MARKET)}
_NO_INPUTS = {*vocabulary.POSITION, labels.SIZE, "model"}


class InputReader:
    """A trade that gives an input twice, differently, or another model's input, gets a fault."""

    def __init__(
        self,
        fields: Sequence[Field],
        by_position: Sequence[tuple[Any, Values, bool]],
        models: Sequence[Model],
        units: Units,
        faults: Faults,
    ) -> None:
        self._fields, self._by_position = fields, by_position
        self._models, self._units, self._faults = models, units, faults

    def read(self, model: Model, rows: Rows) -> tuple[dict[str, Values], dict[str, Flags]]:
        """The inputs; and for those that are joined by underlying, the rows that nothing gives."""
        is_option = model.card.output != "expectation"
        items = _BESIDE_AN_OPTION | model.inputs if is_option else model.inputs
        fields: list[Field] = []
        words: dict[str, Values] = {}
        for field in (*self._positional(model), *self._fields):
            if field.name in items and not self._is_another_models_strike(model, field):
                fields.append(field)
            elif field.name in vocabulary.TERMS:
                self._add_words(words, model, field, rows)
            elif field.name not in _NO_INPUTS:
                self._refuse_foreign(model, field, rows)
        inputs, unmatched = self._merge(fields, items, rows, is_option=is_option)
        if "valuation_date" in inputs:
            self._check_dates(inputs["valuation_date"], rows)
        return inputs | words, unmatched

    def merged(self, items: Mapping[str, Input], rows: Rows) -> dict[str, Values]:
        """Those of `items` that are given."""
        fields = [field for field in self._fields if field.name in items]
        return self._merge(fields, items, rows, is_option=False)[0]

    def cash_dividends(self, inputs: dict[str, Values], rows: Rows) -> tuple[Floats, Floats] | None:
        """Takes each trade's own ex-date and amount out of `inputs`. A blank amount is none."""
        amount, when = inputs.pop(CASH_DIVIDEND.name, None), inputs.pop(EX_DATE.name, None)
        if amount is None and when is None:
            return None
        if amount is None and is_given(when).any():
            raise InputError(
                "an ex-date is given with no cash_dividend; name the amount's column so"
            )
        amount = np.where(_applies(amount), np.asarray(amount, object), 0.0)
        amounts = positions.finite(CASH_DIVIDEND, amount, rows, self._faults)
        self._faults.add(rows, amounts < 0, "cash_dividend must not be negative")
        when = np.broadcast_to(as_array(when), len(rows))
        times, reasons, _ = values.read(EX_DATE, when, inputs.get("valuation_date"))
        blank = "cash_dividend needs its ex_date"
        is_unknown = ~(np.abs(times) < dates.FIRST_SERIAL)
        self._faults.add(rows, (amounts > 0) & is_unknown, lambda at: reasons.get(at, blank))
        return np.where(is_unknown, 0, times), np.nan_to_num(amounts)

    def _positional(self, model: Model) -> list[Field]:
        """A position that the model lacks is named by its number."""
        card = model.card
        if self._by_position and not card.positional:
            raise InputError(f"{card.name} takes its inputs by label only; see MINMC_INFO")
        fields = []
        for at, given, shared in self._by_position:
            name = card.inputs[at].name if at < len(card.inputs) else f"{at + 1}"
            fields.append(Field(name, None, name, given, shared))
        return fields

    def _is_another_models_strike(self, model: Model, field: Field) -> bool:
        """One strike for a whole mixed book is not the strike that a forward start has set."""
        return (
            len(self._models) > 1
            and field.shared
            and field.name == "strike"
            and all(item.name != "strike" for item in model.card.inputs)
        )

    def _merge(
        self, fields: Sequence[Field], items: Mapping[str, Input], rows: Rows, *, is_option: bool
    ) -> tuple[dict[str, Values], dict[str, Flags]]:
        inputs: dict[str, Values] = {}
        unmatched: dict[str, Flags] = {}
        again = []
        for field in fields:
            name = field.name
            given = self._units.read(field, items[name], rows, is_option=is_option)
            if name in inputs:
                again.append((field, given))
            else:
                inputs[name] = given
            if field.unmatched is not None:
                unmatched[name] = unmatched.get(name, True) & field.unmatched[rows]
        for field, given in again:
            item, first = items[field.name], inputs[field.name]
            has_first, has_second = is_given(first), is_given(given)
            differs = ~_same(item, first, given, inputs.get("valuation_date"))
            if field.unmatched is None:
                differs &= has_first | has_second
            else:  # a table by underlying fills the blanks
                differs &= has_first & has_second
                inputs[item.name] = np.where(has_first, np.asarray(first, object), given)
            self._faults.add(rows, differs, f"{item.name} is given twice, with different values")
        return inputs, {name: flags & ~is_given(inputs[name]) for name, flags in unmatched.items()}

    def _add_words(self, words: dict[str, Values], model: Model, field: Field, rows: Rows) -> None:
        """A term that several columns give, such as the product, is read from them all."""
        given = at_rows(field.values, rows)
        texts, codes = values.texts(as_array(given))
        if field.ignored:
            texts = [
                None if terms.verdict(field.name, t, model.card).may_be_ignored else t
                for t in texts
            ]
        found = np.array([None if terms.is_nothing(text) else text for text in texts], object)[
            codes
        ]
        if field.name in words:
            found = np.frompyfunc(_both, 2, 1)(words[field.name], found)
        words[field.name] = found

    def _refuse_foreign(self, model: Model, field: Field, rows: Rows) -> None:
        """Another model's input must not apply, unless it is shared by a book that has both."""
        name = field.name
        if field.shared and any(name in other.inputs for other in self._models):
            return
        whose = "see MINMC_INFO" if name.isdecimal() else "it is another model's"
        given = at_rows(field.values, rows)
        applies = is_given(given) if name.isdecimal() else _applies(given)
        self._faults.add(rows, applies, f"{model.card.name} has no input {name}; {whose}")

    def _check_dates(self, given: Values, rows: Rows) -> None:
        """A valuation date that is an error spoils its trade, even one that needs no date."""
        for day in set(given.tolist()) if type(given) is np.ndarray else (given,):
            if isinstance(day, str):
                try:
                    dates.serial(day)
                except InputError as error:
                    self._faults.add(rows, given == day, f"valuation_date: {error}")


def _both(first: str | None, second: str | None) -> str | None:
    return f"{first} {second}" if first and second else first or second


def _applies(given: Values) -> Flags:
    """Where a value is neither blank nor a word for none."""
    array = as_array(given)
    if array.dtype.kind in "fiu":
        return np.nan_to_num(array) != 0
    texts, codes = values.texts(array)
    return np.array([text is not None and not terms.is_nothing(text) for text in texts])[codes]


def _same(item: Input, first: Values, second: Values, today: Values) -> Flags:
    if item is _MARKET:
        return np.asarray(np.asarray(first, object) == np.asarray(second, object))
    if item.name == "valuation_date":
        today = dates.FIRST_SERIAL + 1
    one, other = (values.read(item, np.asarray(side), today).values for side in (first, second))
    return np.asarray(np.isclose(one, other, rtol=1e-12, atol=0))

"""The words that describe a contract in a booking system: its exercise, product, status and so on.

Each value either agrees with the model, sets one of its inputs, or refuses its trade.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from minmc_xl.arrays import Rows
from minmc_xl.pricing.book import Book
from minmc_xl.pricing.contracts import PAYOFF, Contract
from minmc_xl.pricing.values import choice_index
from minmc_xl.surrogate.card import Card
from minmc_xl.tables import vocabulary

_NOTHING = vocabulary.keys("none, no, n, false, n/a, na, 0, 0.0") | {""}
_SEPARATORS = re.compile(r"[\W_]+")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LONGEST_PHRASE = 4

_SETS = {
    **{kind: ("option_type", kind) for kind in ("call", "put")},
    **{kind: ("payoff", kind) for kind in ("vanilla", "digital")},
    **{kind: ("barrier_type", kind) for kind in ("up-out", "up-in", "down-out", "down-in")},
}
_NEEDS = {
    "asian": Contract.ASIAN,
    "arithmetic": Contract.ASIAN,
    "barrier": Contract.BARRIER,
    "knock-out": Contract.BARRIER,
    "knock-in": Contract.BARRIER,
    "forward-start": Contract.FORWARD_START,
    **dict.fromkeys(("vanilla", "digital"), Contract.EUROPEAN),
    **dict.fromkeys(("up-out", "up-in", "down-out", "down-in"), Contract.BARRIER),
    **dict.fromkeys(("knocked-out", "knocked-in"), Contract.BARRIER),
}
_AGREEABLE = {
    "averaging": {"arithmetic", "asian"},
    "strike_type": {"fixed"},
    "status": {"live", "knocked-out", "knocked-in"},
    "quanto": set(),
}
"""Under any other term, such as a style or a product, the words of `_PRODUCTS` are."""
_PRODUCTS = {*_SETS, *_NEEDS, "european", "option", "fixed"} - {"knocked-out", "knocked-in"}


class Verdict(NamedTuple):
    """What one value says."""

    fault: str | None = None
    may_be_ignored: bool = False
    """Whether the fault is only that the value is not understood."""
    sets: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Inputs, each with the choices that agree with the value."""


def verdict(term: str, value: str | None, card: Card) -> Verdict:
    """`term` is one of `vocabulary.TERMS`."""
    if value is None or is_nothing(value):
        return Verdict()
    contract, shown = Contract.of(card), f"{term} is {value.strip()[:60]!r}"
    unknown = Verdict(
        f"{shown}, which {card.name} does not know; if it changes no price, list it under ignore",
        may_be_ignored=True,
    )
    words = list(_words(value))
    if contract is Contract.CUSTOM and term in ("product", "payoff"):
        described = vocabulary.key(card.name) + vocabulary.key(card.description)
        return Verdict() if len(value) > 3 and vocabulary.key(value) in described else unknown
    sets: list[tuple[str, tuple[str, ...]]] = []
    for word in words:
        if word is None and term != "quanto":
            continue
        if word is None or word not in _AGREEABLE.get(term, _PRODUCTS):
            return Verdict(f"{shown}, which {card.name} cannot price")
        if _NEEDS.get(word, contract) is not contract:
            if word == "vanilla" and term == "payoff":
                continue
            return Verdict(f"{shown}, which {card.name} does not price; name the model that does")
        if word in _SETS:
            sets.append((_SETS[word][0], (_SETS[word][1],)))
        if word.startswith("knock"):
            way = word.rpartition("-")[2]
            sets.append(("barrier_type", (f"up-{way}", f"down-{way}")))
        if word.startswith("knocked"):
            sets.append(("knocked", ("true",)))
    return unknown if None in words else Verdict(sets=tuple(sets))


def is_nothing(value: object) -> bool:
    """Whether a value says that its term does not apply: none, no, n/a, 0 or a dash."""
    return value == 0 or (isinstance(value, str) and vocabulary.key(value) in _NOTHING)


def apply(book: Book, card: Card, words: Mapping[str, tuple[list[str | None], Rows]]) -> None:
    """Set the inputs, and refuse the rows. Each term has its distinct values, and each row's."""
    items = {item.name: item for item in (PAYOFF, *card.inputs)}
    assumed = [name for name in book.assumed if name in book.names]
    stated = {name: column.copy() for name, column in book.columns.items() if items[name].choices}
    stated |= {name: np.full(len(book), np.nan) for name in (PAYOFF.name, *assumed)}
    for term, (texts, codes) in words.items():
        verdicts = [verdict(term, text, card) for text in texts]
        for row in np.flatnonzero(
            np.array([bool(each.fault) for each in verdicts])[codes]
        ).tolist():
            book.unreadable.setdefault(row, str(verdicts[codes[row]].fault))
        for code, (_, _, sets) in enumerate(verdicts):
            for name, choices in sets:
                rows, shown = codes == code, f"{term} is {texts[code]!r:.60}"
                if name not in items:
                    book.refuse(rows, f"{shown}, and {card.name} has no {name}")
                    continue
                agreeable = [choice_index(items[name], choice) for choice in choices]
                if len(choices) == 1:
                    np.copyto(stated[name], agreeable[0], where=rows & np.isnan(stated[name]))
                book.refuse(
                    rows & ~np.isin(stated[name], agreeable), f"{shown}, but {name} differs"
                )
    if np.nan_to_num(digital := stated.pop(PAYOFF.name)).any():
        book.terms[PAYOFF.name] = np.nan_to_num(digital)
    for name, column in stated.items():
        np.copyto(book.columns[name], column, where=~np.isnan(column))
    settled = {name for name in assumed if not np.isnan(stated[name]).any()}
    book.assumed = tuple(name for name in book.assumed if name not in settled)


def _words(text: str) -> Iterator[str | None]:
    """The vocabulary's name for each phrase, longest first; None for a word that it lacks."""
    words = _SEPARATORS.sub(" ", _CAMEL_CASE.sub(" ", text[:200])).split() or [text]
    while words:
        for length in range(min(len(words), _LONGEST_PHRASE), 0, -1):
            if found := vocabulary.choice_of("".join(words[:length]), vocabulary.TERM_WORDS):
                break
        yield found
        del words[:length]

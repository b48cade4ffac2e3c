"""The sheet functions that describe models."""

from collections.abc import Sequence

from minmc_xl import pricing
from minmc_xl.errors import InputError
from minmc_xl.pricing import open_model
from minmc_xl.pricing.contracts import conventions
from minmc_xl.sheet.portfolio import model_name
from minmc_xl.surrogate.card import Input
from minmc_xl.tables.cells import Answer, Cell, Grid, rectangle

_UNBOUNDED = 1e100


def models() -> Answer:
    if not (names := pricing.models()):
        raise InputError("no models are installed")
    return Answer([[name] for name in names])


def info(model: Grid | None = None) -> Answer:
    loaded = open_model(model_name(model))
    card = loaded.card
    rows: list[Sequence[Cell]] = [
        ["model", card.name],
        ["description", card.description],
        ["validation", "passed" if card.passed else "FAILED"],
        ["reference", loaded.reference.description if loaded.reference else "none"],
        ["sha256", loaded.sha256 or "none: it has no network"],
        ["file", str(loaded.path) if loaded.sha256 else "none"],
        *(["convention", text] for text in conventions(card)),
        [],
        ["input", "meaning", "valid from", "to", "default", "position"],
        *(
            [item.name, meaning(item), *_range(item.low, item.high), default(item), position]
            for at, item in enumerate(card.inputs, start=1)
            for position in [float(at) if card.positional else "by label"]
        ),
        *(
            [item.name, meaning(item), *_range(item.low, item.high), "optional", "by label"]
            for item in loaded.contract.optional_terms
        ),
        [],
        ["trained domain", "meaning", "from", "to"],
        *([limit.name, limit.description, *_range(limit.low, limit.high)] for limit in card.domain),
        [],
        ["error", "measured", "limit"],
        *([name, size, card.limits.get(name)] for name, size in card.errors.items()),
    ]
    return Answer(rectangle(rows))


def meaning(item: Input) -> str:
    unlisted = not all(choice in item.description.lower() for choice in item.choices)
    return item.description + (f": {', '.join(item.choices)}" if unlisted else "")


def default(item: Input) -> Cell:
    if item.needed_with:
        return f"optional while {item.needed_with} is 0"
    if item.default is None:
        return "required"
    return item.choices[int(item.default)] if item.choices else item.default


def _range(low: float, high: float) -> list[Cell]:
    return [bound if abs(bound) < _UNBOUNDED else None for bound in (low, high)]

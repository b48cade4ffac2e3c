"""The card: what a model file says about itself, stored as JSON in its ONNX metadata."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from minmc_xl.errors import InputError, ModelFileError

FORMAT = 1
METADATA_KEY = "minmc_card"

Name = Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_]{0,39}\Z")]
Unit = Literal["variance", "volatility", "rate", "years", "money", "count", "number", "choice"]


class Input(Struct, frozen=True, omit_defaults=True):
    """One input of a model. `low` and `high` bound what is valid, not what was trained.

    Vega moves every variance and volatility that is a parameter; theta ages every input in years.
    """

    name: Name
    description: str
    unit: Unit = "number"
    role: Literal["parameter", "market", "contract"] = "contract"
    low: float = -1e100
    high: float = 1e100
    default: float | None = None
    """For a choice, an index into `choices`."""
    choices: tuple[str, ...] = ()
    at_most: Name | None = None
    """Another input that this one may not exceed."""
    needed_with: Name | None = None
    """A count. While that is zero, this input may be left out, and `stand_in` takes its place."""
    stand_in: tuple[Name, ...] = ()
    """One input, or two to be divided."""


class Limit(Struct, frozen=True):
    """One condition of the trained domain: a quantity that the graph computes, and its range."""

    name: str
    low: float
    high: float
    description: str = ""


class Card(Struct, frozen=True, kw_only=True):
    """A model's inputs, domain, origin and measured errors."""

    format: int = FORMAT
    name: str
    description: str
    conventions: tuple[str, ...] = ()
    inputs: Annotated[tuple[Input, ...], Meta(min_length=1, max_length=64)]
    """In positional order."""
    positional: bool = True
    """False where inputs are taken by label only."""
    output: Literal["implied_vol", "price", "expectation"]
    """An expectation is any function of its inputs. It is asked for as a price, and has no spot."""
    european: bool
    """True for a plain call or put: it has an implied vol, and can be calibrated."""
    domain: Annotated[tuple[Limit, ...], Meta(min_length=1, max_length=256)]
    reference: str | None = None
    """The name under which `minmc_xl.reference` finds this contract's independent pricer."""
    reference_contract: dict[str, float | str] = {}
    """What parameters alone price. A text value names the input to copy, as v0 = "theta"."""
    recipe: dict[str, Any] = {}
    training: dict[str, str | int | float] = {}
    """Seed, device, versions, paths simulated and seconds taken."""
    errors: dict[str, float] = {}
    """What validation measured, under the names that `limits` uses."""
    limits: dict[str, float] = {}
    passed: bool = False
    quick: bool = False
    """True for a trial run, whose `limits` are its own."""
    full_limits: dict[str, float] = {}
    """For a trial run, the limits that the recipe sets for a model to use."""

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the inputs that a calibration fits."""
        return tuple(item.name for item in self.inputs if item.role == "parameter")

    def require_option(self, wanted: str) -> None:
        """Refuse what only an option has, such as Greeks."""
        if self.output == "expectation":
            raise InputError(f"{self.name} is not an option on a spot, so it has no {wanted}")


class _Header(Struct):
    format: int


def read_card(text: str) -> Card:
    """Parse a card, or say why this release cannot."""
    try:
        version = msgspec.json.decode(text, type=_Header).format
        if version > FORMAT:
            raise ModelFileError(
                f"it is in format {version}, and this release reads up to {FORMAT}; "
                "upgrade minmc-xl"
            )
        card = msgspec.json.decode(text, type=Card)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ModelFileError(f"its card is damaged: {error}") from None
    _check_references(card)
    return card


def _check_references(card: Card) -> None:
    names = {item.name for item in card.inputs}
    market = {"spot", "expiry", "rate", "dividend"}
    needed = set() if card.output == "expectation" else set(market)
    if card.european or card.output == "implied_vol":
        needed |= {*market, "strike", "option_type"}
    if card.output == "expectation" and card.reference:
        raise ModelFileError("its card is damaged: only an option has a reference")
    needed |= set(card.reference_contract)
    needed |= {value for value in card.reference_contract.values() if isinstance(value, str)}
    for item in card.inputs:
        needed |= {name for name in (item.at_most, item.needed_with, *item.stand_in) if name}
        if (item.unit == "choice") != bool(item.choices) or (
            item.needed_with and len(item.stand_in) not in (1, 2)
        ):
            raise ModelFileError(f"its card is damaged: the input {item.name} is ill-defined")
    if len(names) < len(card.inputs):
        raise ModelFileError("its card is damaged: an input is listed twice")
    if missing := needed - names:
        raise ModelFileError(f"its card is damaged: it lacks the input {min(missing)!r}")

"""What a recipe holds: its tables, and the checks on each."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct
from torch import Tensor

from minmc_xl.surrogate.card import Name

FORMAT = 1
MOST_SETS, MOST_STEPS = 50_000_000, 100_000_000
EDGE_SHARE = 0.02
"""The share of training draws that sits exactly on each end of a range, where a fit is weakest."""
LOWER_LIMITS = frozenset({"share_covered", "share_checked"})
"""The figures that must be at least their limits."""
QUICK_LOOSENING = 20
"""A quick run's default limits on errors, as a multiple of the full run's."""

Variant = Literal["quick", "gpu"]
Positive = Annotated[float, Meta(gt=0, le=1e6)]


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Range(_Table, frozen=True):
    """Where an input is drawn, and so where the network answers."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not -1e100 <= self.low <= self.high <= 1e100:
            raise ValueError(f"the range {self.low:g} to {self.high:g} is empty or not finite")
        if self.log and self.low <= 0:
            raise ValueError("a range drawn in logs must be positive")

    def at(self, uniform: Tensor, whole: bool = False, edges: bool = False) -> Tensor:
        """Values from uniform numbers. With `edges`, some lie exactly on each end."""
        if edges:
            uniform = ((uniform - EDGE_SHARE) / (1 - 2 * EDGE_SHARE)).clamp(0, 1)
        low, high = (self.low - 0.49, self.high + 0.49) if whole else (self.low, self.high)
        if self.log:
            value = (math.log(low) + uniform * math.log(high / low)).exp()
        else:
            value = low + uniform * (high - low)
        return (value.round() if whole else value).clamp(self.low, self.high)


class _OwnInput(_Table, frozen=True, omit_defaults=True):
    low: float | None = None
    high: float | None = None
    log: bool = False
    description: str = ""
    default: float | None = None

    @property
    def span(self) -> Range:
        if self.low is None or self.high is None:
            raise ValueError("low and high are both needed")
        return Range(self.low, self.high, self.log)

    def __post_init__(self) -> None:
        if self.span.low == self.span.high:
            raise ValueError("the range is a single value; write a constant into the code instead")
        if self.default is not None and not self.span.low <= self.default <= self.span.high:
            raise ValueError(f"the default {self.default:g} lies outside the range")


class Term(_OwnInput, frozen=True):
    """An argument of a user's payoff. A range of money is in multiples of the spot."""

    unit: Literal["number", "money", "count"] = "number"
    of: Name | None = None
    """The term in money of which this level is a share."""
    choices: Annotated[tuple[str, ...], Meta(max_length=16)] = ()

    @property
    def span(self) -> Range:
        return Range(0, len(self.choices) - 1) if self.choices else super().span

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.unit == "money" or self.of) and self.span.low <= 0:
            raise ValueError("the range of a level must be positive")
        if self.unit == "money" and (self.default is not None or self.of):
            raise ValueError("a term in money has no default, and is no share of another")
        if self.choices and (self.unit != "number" or (self.low, self.high) != (None, None)):
            raise ValueError("a term with choices has no unit or range")
        ends = (self.span.low, self.span.high, self.default or 0)
        if (self.unit == "count" or self.choices) and any(value % 1 for value in ends):
            raise ValueError("a count, or a choice's index, must be a whole number")


class Parameter(_OwnInput, frozen=True):
    """An argument of a user's dynamics. Vega moves the volatilities and variances."""

    unit: Literal["number", "volatility", "variance"] = "number"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unit != "number" and self.span.low <= 0:
            raise ValueError(f"the range of a {self.unit} must be positive")


class Contract(_Table, frozen=True):
    """What a user's payoff cannot say for itself."""

    notional: Annotated[float, Meta(gt=0, le=1e15)] | None = None
    """Given if the payoff does not scale with the spot. Errors then count in bp of it."""
    conventions: tuple[str, ...] = ()
    control: bool | None = None
    """Whether the last spot serves as a control variate. By default a pilot run decides."""
    twins: bool | None = None
    """Whether labels come in pairs that teach delta. By default a pilot run decides."""


class ProcessSettings(_Table, frozen=True):
    """What a user's dynamics need for a step."""

    factors: Annotated[int, Meta(ge=1, le=16)] = 1
    states: Annotated[int, Meta(ge=0, le=64)] = 0
    steps_per_year: Annotated[float, Meta(gt=0, le=2000)] = 32


class SpaceSettings(_Table, frozen=True):
    kind: str
    width: Annotated[int, Meta(ge=2, le=512)] = 64
    depth: Annotated[int, Meta(ge=2, le=12)] = 4
    components: Annotated[int, Meta(ge=1, le=32)] = 8


class Simulation(_Table, frozen=True):
    sets: Annotated[int, Meta(ge=1, le=MOST_SETS)]
    """Parameter sets drawn: the paper's N."""
    paths: Annotated[int, Meta(ge=1, le=2**22)]
    """Payoffs averaged into each label: the paper's pre-averaging M."""
    contracts: Annotated[int, Meta(ge=2, le=256)] = 8
    """Strikes and barriers that each set's paths label."""
    resolution: Annotated[float, Meta(gt=0, le=64)] = 1.0
    """Time steps, as a multiple of what the dynamics ask for."""
    emphasis: Annotated[float, Meta(ge=0, le=100)] = 0.0
    """How much more often the hardest sets are drawn than the easiest."""


class Fit(_Table, frozen=True):
    steps: Annotated[int, Meta(ge=1, le=MOST_STEPS)]
    batch: Annotated[int, Meta(ge=1, le=2**20)] = 512
    """Parameter sets per step, each with all its contracts."""
    rate: Positive = 3e-3
    ridge: Annotated[float, Meta(ge=0, le=1e6)] = 0.0
    """The weight of the mean squared network weight in the loss."""


class Validation(_Table, frozen=True):
    points: Annotated[int, Meta(ge=10, le=1_000_000)]
    limits: Annotated[dict[str, float], Meta(min_length=1)]


class Recipe(_Table, frozen=True, kw_only=True):
    format: int = FORMAT
    name: Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9_-]{0,59}\Z")]
    description: str
    dynamics: str
    payoff: str
    """Like `dynamics`, a bundled name, or FILE.py:FUNCTION beside the recipe."""
    reference: str | None = None
    """The pricer of this pair. Without one, the model is validated by simulation."""
    positional: bool = True
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 1
    ranges: dict[str, Range]
    domain: dict[str, tuple[float, float]] = {}
    """Limits on quantities that the parts derive from the inputs."""
    reference_contract: dict[str, float | str] = {}
    space: SpaceSettings
    simulation: Simulation
    fit: Fit
    validation: Validation
    terms: Annotated[dict[Name, Term], Meta(max_length=32)] = {}
    contract: Contract | None = None
    parameters: Annotated[dict[Name, Parameter], Meta(max_length=24)] = {}
    process: ProcessSettings | None = None
    sources: dict[str, str] = {}
    """The SHA-256 of each file of code."""
    full_limits: dict[str, float] = {}
    """Set by `load` for a quick run: the limits that it is not held to."""
    unsized: tuple[str, ...] = ()
    full_unsized: tuple[str, ...] = ()
    """The defaults among both sets of limits, until the trial scales them to a user's payoff."""
    folder: str | None = None
    """Where that code is. Only `load` sets this, so that a card can never have code run."""

    @property
    def is_own(self) -> bool:
        return is_code(self.payoff)

    @property
    def has_code(self) -> bool:
        return is_code(self.payoff) or is_code(self.dynamics)

    @property
    def is_quick(self) -> bool:
        return bool(self.full_limits)


def is_code(name: object) -> bool:
    """Whether a recipe's payoff or dynamics is a user's function."""
    return isinstance(name, str) and ".py:" in name

"""Recipes: everything that a training run depends on, in one TOML file."""

import hashlib
import math
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from torch import Tensor

from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Name

FORMAT = 1
BUNDLED = Path(__file__).parent
MAX_BYTES = 2**20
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


_OMITTED_IF_EMPTY = (
    "terms",
    "contract",
    "parameters",
    "process",
    "sources",
    "full_limits",
    "unsized",
    "full_unsized",
)


def is_code(name: object) -> bool:
    """Whether a recipe's payoff or dynamics is a user's function."""
    return isinstance(name, str) and ".py:" in name


def bundled() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def load(recipe: str | Path, variant: Variant | None = None) -> Recipe:
    """A bundled recipe or a file, with the `[quick]` or `[gpu]` table laid over it if asked.

    A recipe without a `[quick]` table gets a default one.
    """
    path = BUNDLED / f"{recipe}.toml" if str(recipe) in bundled() else Path(recipe)
    if not path.is_file():
        raise InputError(
            f"there is no recipe {str(recipe)!r}; give a file or {', '.join(bundled())}"
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is larger than {MAX_BYTES >> 20} MB, so it is no recipe")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        overlays = {name: table.pop(name, {}) for name in ("quick", "gpu")}
        if variant != "quick":
            return _completed(_overlaid(table, overlays[variant] if variant else {}), path)
        _check_format(overlays["quick"])
        full = _completed(table, path)
        overlay = overlays["quick"] or ({} if full.is_own else _default_quick(full))
        quick = _completed(_overlaid(table, overlay), path, quick=True)
        return msgspec.structs.replace(
            quick, full_limits=full.validation.limits, full_unsized=full.unsized
        )
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name}: {_plain(error)}") from None


def _completed(table: Any, path: Path, *, quick: bool = False) -> Recipe:
    """With a user's own code come defaults, and its digests."""
    _check_format(table)
    named = [table[part] for part in ("payoff", "dynamics") if is_code(table.get(part))]
    if not named:
        return from_table(table)
    from minmc_training.custom.defaults import defaults

    table = _overlaid(defaults(table, quick), table)
    files = [name.rpartition(":")[0] for name in named]
    sources = {file: _digest(path.parent / file) for file in files}
    return from_table(table | {"sources": sources}, str(path.resolve().parent))


def _default_quick(full: Recipe) -> dict[str, Any]:
    simulation = full.simulation
    return {
        "simulation": {
            "sets": min(simulation.sets, 12_000),
            "paths": min(simulation.paths, 1024),
            "contracts": min(simulation.contracts, 16),
            "resolution": min(simulation.resolution, 1),
        },
        "fit": {"steps": min(full.fit.steps, 2000), "batch": min(full.fit.batch, 128)},
        "validation": {
            "points": min(full.validation.points, 1000),
            "limits": {
                name: 0.95 * limit if name in LOWER_LIMITS else QUICK_LOOSENING * limit
                for name, limit in full.validation.limits.items()
            },
        },
    }


def _digest(path: Path) -> str:
    """The same whichever line ends the file has."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on an over-long name)
        raise InputError(f"there is no file {path.name[:80]!r} beside it")
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _plain(error: Exception) -> str:
    return " ".join(str(error).replace("$.", "").split())


def from_table(table: Any, folder: str | None = None) -> Recipe:
    """A recipe from plain data, as a card stores it. Its code, if any, is in `folder`."""
    _check_format(table)
    try:
        recipe = msgspec.convert(table, Recipe)
    except msgspec.ValidationError as error:
        raise InputError(_plain(error)) from None
    if not recipe.is_own and (recipe.terms or recipe.contract):
        raise InputError(
            "terms and a contract table go with your own payoff, which is "
            'named as payoff = "FILE.py:FUNCTION"'
        )
    if not is_code(recipe.dynamics) and (recipe.parameters or recipe.process):
        raise InputError("parameters and a process table go with your own dynamics")
    if recipe.has_code and recipe.reference:
        raise InputError("your own code has no pricer; remove reference to validate by simulation")
    for name, (low, high) in recipe.domain.items():
        if not -1e100 <= low <= high <= 1e100:
            raise InputError(f"the domain of {name[:60]!r}, {low:g} to {high:g}, is empty")
    return msgspec.structs.replace(recipe, folder=folder)


def with_code_of(wanted: Recipe, local: Recipe, whose: str) -> Recipe:
    """A recipe from elsewhere, allowed to run just the functions that a local one names."""
    for part in ("payoff", "dynamics"):
        if (name := getattr(wanted, part)) != (ours := getattr(local, part)):
            raise InputError(
                f"the {part} of {whose} is {name!r:.80}, and this recipe's is {ours!r}"
            )
    for file, digest in local.sources.items():
        if wanted.sources.get(file) != digest:
            raise InputError(f"{file} is not the code of {whose}: their SHA-256 differ")
    return msgspec.structs.replace(wanted, folder=local.folder)


def as_table(recipe: Recipe) -> dict[str, Any]:
    """Plain data for a card, with nothing in it about this machine."""
    table = msgspec.json.decode(msgspec.json.encode(recipe))
    del table["folder"]
    return {key: value for key, value in table.items() if value or key not in _OMITTED_IF_EMPTY}


def _check_format(table: Any) -> None:
    if not isinstance(table, dict):
        raise InputError("the recipe, or its quick or gpu entry, is not a table")
    version = table.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"the recipe is in format {version}, and this release reads up to {FORMAT}"
        )


def _overlaid(base: Any, overlay: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overlay, dict)):
        return overlay
    return base | {key: _overlaid(base.get(key), value) for key, value in overlay.items()}

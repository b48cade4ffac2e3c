"""What processes, products and hypothesis spaces know of one another: these types and no more.

Inputs and coordinates have the parameter sets on their last axis: (1, sets) for what a set's
contracts share, (contracts, sets) for what they do not. An exported graph has one contract a set.
Simulated tensors are (assets, sets, paths), or broadcast to that.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import torch
from torch import Tensor

from minmc_xl.surrogate.card import Input

if TYPE_CHECKING:
    from minmc_training.simulation.paths import Paths
    from minmc_training.simulation.simulator import Simulator

Tensors = Mapping[str, Tensor]


class Measure(NamedTuple):
    """A quantity that a recipe's `[domain]` table may limit."""

    value: Tensor
    description: str


@dataclass(frozen=True)
class Summary:
    """The law of the log spot up to some horizon, in a few numbers that do not depend on units."""

    variance: Tensor
    deviation: Tensor
    """The square root of `variance`."""
    spread: Tensor
    """How far from lognormal, from 0 (exactly so) to 1."""
    skew: Tensor
    """The correlation of the spot with its volatility."""
    features: list[Tensor]
    """With `deviation`, these settle the law."""
    measures: dict[str, Measure] = field(default_factory=dict)
    modes: list[tuple[Tensor, Tensor, Tensor]] = field(default_factory=list)
    """Where one `deviation` describes the law badly: roughly, each part's weight, centre, width."""

    @property
    def scaled_vol_of_vol(self) -> Tensor:
        """From 0 to 1, the top being reached at the edge of what markets show."""
        return (self.spread / 0.7).clamp(max=1) ** 2


class Law(NamedTuple):
    """A change in ln(spot / forward), which is normal once the rest of its path is known."""

    mean: Tensor
    variance: Tensor
    weight: Tensor | None = None
    """Each path's weight in an average, (sets, paths). Paths may then come several times over."""


class Step(NamedTuple):
    """One period's change in ln(spot / forward), given all that the process has drawn."""

    mean: Tensor
    diffusion: Tensor
    """The integrated variance, without jumps."""
    undrawn: Tensor | float = 1.0
    """The share of `diffusion` that is independent of those draws, and of the other assets."""
    jump_variance: Tensor | None = None
    spot_variance_slope: Tensor | None = None
    """The variance's rise with the log spot, times the period: rho sigma dt under Heston."""
    state: tuple[Tensor, ...] = ()
    """What else the future depends on, at the period's end: `Process.states` of (sets, paths)."""

    def law(self) -> Law:
        variance = self.undrawn * self.diffusion
        jumps = self.jump_variance
        return Law(self.mean, variance if jumps is None else variance + jumps)


class Process(ABC):
    """How the spot moves against its forward, over any dates."""

    inputs: tuple[Input, ...]
    """The parameters that come before the contract, in positional order."""
    later_inputs: tuple[Input, ...] = ()
    conventions: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()
    """Inputs that must be equal across the sets that are simulated together."""
    assets: int = 1
    states: int = 0
    has_law: bool = True
    """False if it draws each change whole, so that `Step.undrawn` is 0."""

    @abstractmethod
    def summary(self, inputs: Tensors, horizon: Tensor) -> Summary: ...

    def steps_needed(self, inputs: Tensors, horizon: Tensor) -> Tensor:
        """The time steps that each set needs up to `horizon`, at a resolution of 1."""
        return torch.zeros_like(horizon)

    @abstractmethod
    def steps(self, simulator: Simulator) -> Iterator[Step]:
        """One for each of the simulator's periods."""

    def terminal_law(self, simulator: Simulator) -> Law:
        """Over a single period, where weights on the paths may take out noise or bias."""
        (step,) = self.steps(simulator)
        return step.law()


Summarise = Callable[[Tensors, Tensor], Summary]


class Draws(NamedTuple):
    """What a product may use to draw its contracts."""

    uniform: Callable[[int], Tensor]
    """So many rows of (sets,) uniform numbers, stratified down each column."""
    contracts: int
    training: bool
    """False for test points, which keep to the stated domain but for a few far ones."""
    near: Callable[[Tensors], Tensor] | None = None
    """Whether a pilot fit puts these contracts in or close to its domain."""


class Product(ABC):
    """Its dates, what it observes and its cash flows; and the coordinates that suit its price."""

    inputs: tuple[Input, ...]
    conventions: tuple[str, ...] = ()
    european: bool = False
    shared: tuple[str, ...] = ()
    """Inputs that must be equal across the sets that are simulated together."""
    contracts_per_row: int | None = None
    """How many of a set's contracts share their features, if not all do."""
    within_row: tuple[str, ...] = ()
    """The terms in which those contracts differ."""
    extremes: tuple[str, ...] = ()
    """Which of "lows" and "highs" it observes between its dates."""
    refinement: float = 1.0
    """The time steps that it needs, as a multiple of what the process asks for."""
    stored: int = 1
    """How many values of each path are held at once."""
    widths: tuple[float, ...] = ()
    """For importance sampling, as in `Normals`. Only the `terminal_law` has its weights."""

    def hardness(self, law: Summary) -> Tensor:
        """From 0 to 1: how much a set needs samples. Errors count in spot, so wide laws do most."""
        return (0.3 + 0.7 * law.scaled_vol_of_vol) * (law.deviation / 0.6).clamp(max=1)

    def draw_terms(self, inputs: Tensors, draws: Draws) -> dict[str, Tensor]:
        """Terms that shape the dates and have no plain range, each (1, sets)."""
        return {}

    @abstractmethod
    def draw_contracts(self, inputs: Tensors, summarise: Summarise, draws: Draws) -> Tensors:
        """The remaining terms, each (contracts, sets), for a spot of 1."""

    def dates(self, inputs: Tensors) -> Tensor:
        """When it observes the spot: years, in order, as (dates, sets)."""
        return inputs["expiry"]

    @abstractmethod
    def mean_cash_flows(self, inputs: Tensors, paths: Paths) -> Tensor:
        """The labels (..., contracts, sets): present values, in units of the coordinate `scale`."""

    def price(self, labels: Tensor, at: Tensors) -> Tensor:
        """From labels and their coordinates to prices (contracts, sets)."""
        return labels * at["scale"]

    @abstractmethod
    def coordinates(
        self, inputs: Tensors, summarise: Summarise
    ) -> tuple[dict[str, Tensor], dict[str, Measure]]:
        """What a space takes, and what the domain may limit."""


class Space(torch.nn.Module, ABC):
    """A family of functions from coordinates to a value, built from a sample of coordinates."""

    output: Literal["implied_vol", "price", "expectation"] = "price"
    needs: tuple[str, ...]
    """The coordinates that `residuals` reads."""
    has_own_limits: bool = False
    """True if the domain depends on the fitted value, so that a pilot fit must find it."""

    def adapt(self, labels: Tensor) -> None:
        """Take any scales from the labels, before the fit."""

    @abstractmethod
    def forward(self, at: Tensors) -> tuple[Tensor, dict[str, Measure]]:
        """The model's output, in float64."""

    @abstractmethod
    def residuals(self, at: Tensors, labels: Tensor) -> Tensor:
        """Fitted minus simulated prices, each scaled by a weight that ignores its label."""


def stack(features: Sequence[Tensor]) -> Tensor:
    """Rows of shape (some, sets) as one float32 matrix."""
    return torch.cat(list(features)).float()

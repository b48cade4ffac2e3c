"""What dynamics, payoffs and hypothesis spaces know of one another: these types and no more.

Inputs and coordinates have the parameter sets on their last axis: (1, sets) for what a set's
contracts share, (contracts, sets) for what they do not. An exported graph has one contract a set.
Simulated tensors are (sets, paths).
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


class Move(NamedTuple):
    """One period's change in ln(spot / forward): normal, once the volatility's path is known."""

    mean: Tensor
    variance: Tensor
    own_share: Tensor | None = None
    """`variance` over the spot's whole variance in the period, if that is not 1."""
    lean: Tensor | None = None
    """How much the period's variance rises for each unit that the log spot rises."""
    weight: Tensor | None = None
    """Each path's weight in an average. Only a simulation with a single date may have one."""


class Process(ABC):
    """How the spot moves."""

    inputs: tuple[Input, ...]
    """The parameters that come before the contract, in positional order."""
    later_inputs: tuple[Input, ...] = ()
    conventions: tuple[str, ...] = ()
    shared: tuple[str, ...] = ()
    """Inputs that must be equal across the sets that are simulated together."""
    even_steps: bool = False
    """True if the dates must be equally spaced from today."""

    @abstractmethod
    def summary(self, inputs: Tensors, horizon: Tensor) -> Summary: ...

    def steps(self, inputs: Tensors, horizon: Tensor) -> Tensor:
        """The time steps that each set needs up to `horizon`, at a resolution of 1."""
        return torch.zeros_like(horizon)

    @abstractmethod
    def moves(self, simulator: Simulator) -> Iterator[Move]:
        """One move for each of the simulator's dates."""


Summarise = Callable[[Tensors, Tensor], Summary]


class Draws(NamedTuple):
    """What a payoff may use to draw its contracts."""

    uniform: Callable[[int], Tensor]
    """So many rows of (sets,) uniform numbers, stratified down each column."""
    contracts: int
    training: bool
    """False for test points, which keep to the stated domain but for a few far ones."""
    near: Callable[[Tensors], Tensor] | None = None
    """Whether a pilot fit puts these contracts in or close to its domain."""
    common: Tensor | None = None
    """One uniform number for all the sets, where they are to be simulated together."""


class Product(ABC):
    """What a contract pays, and the coordinates in which its price is simplest."""

    inputs: tuple[Input, ...]
    conventions: tuple[str, ...] = ()
    european: bool = False
    shared: tuple[str, ...] = ()
    """Inputs that must be equal across the sets that are simulated together."""
    contracts_per_row: int | None = None
    """How many of a set's contracts share their features, if not all do."""
    within_row: tuple[str, ...] = ()
    """The terms in which those contracts differ."""
    stored: int = 1
    """How many values of each path are held at once."""
    widths: tuple[float, ...] = ()
    """For importance sampling, as in `Normals`. `labels` must then use the paths' weights."""

    def hardness(self, law: Summary) -> Tensor:
        """From 0 to 1: how much a set needs samples. Errors count in spot, so wide laws do most."""
        return (0.3 + 0.7 * law.scaled_vol_of_vol) * (law.deviation / 0.6).clamp(max=1)

    def draw_terms(self, inputs: Tensors, draws: Draws) -> dict[str, Tensor]:
        """Terms that shape the dates and have no plain range, each (1, sets)."""
        return {}

    @abstractmethod
    def draw_contracts(self, inputs: Tensors, summarise: Summarise, draws: Draws) -> Tensors:
        """The remaining terms, each (contracts, sets), for a spot of 1."""

    def dates(self, inputs: Tensors, steps: int) -> Tensor:
        """When the spot is needed, as (dates, sets). The dynamics ask for `steps` in all."""
        return inputs["expiry"]

    def cuts(self, inputs: Tensors, steps: int) -> list[int]:
        """How many of those dates lie in each of the contract's periods, if `labels` must know."""
        return []

    @abstractmethod
    def labels(self, inputs: Tensors, simulator: Simulator) -> Tensor:
        """Mean payoffs (..., contracts, sets), in units of the coordinate `scale`."""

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

"""What every hypothesis space offers, and what its minimisers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from minmc_training.interfaces import Measure, Space, Tensors
from minmc_training.regression.samples import Sample
from minmc_xl.errors import InputError

POINTS = "points"
BLOCK_POINTS = 4096
RELATIVE_RIDGES = np.logspace(-14, 2, 49)
"""The ridges that an exact solver chooses from, as multiples of the kernel's size."""


class Function(Space):
    """A function of the parameters, in steps that export to ONNX."""

    output = "expectation"
    needs = (POINTS,)

    @abstractmethod
    def values(self, points: Tensor) -> Tensor:
        """From (parameters, rows) to (1, rows), in float64."""

    def forward(self, at: Tensors) -> tuple[Tensor, dict[str, Measure]]:
        return self.values(at[POINTS]), {}

    def residuals(self, at: Tensors, labels: Tensor) -> Tensor:
        return self.values(at[POINTS]) - labels

    @torch.no_grad()
    def evaluate(self, points: Tensor) -> Tensor:
        """(rows,), for any number of rows."""
        return torch.cat([self.values(block)[0] for block in points.split(BLOCK_POINTS, dim=1)])


class Minimiser(NamedTuple):
    function: Function
    ridge: float


class HypothesisSpace(ABC):
    """The paper's H: functions of the parameters, with a norm."""

    fewest_samples: ClassVar[int] = 1024
    """An M that is chosen from the data leaves at least this many."""

    @abstractmethod
    def minimisers(
        self, sample: Sample, ridges: Sequence[float | None], seed: int = 0
    ) -> list[Minimiser]:
        """For each ridge, the h that minimises mean (h(Θ) - X)² + ridge ‖h‖²: V_{N,λ}.

        A ridge of None is chosen from the data. Only networks use the seed.
        """


def look_up(column: Tensor, index: Tensor) -> Tensor:
    """`column[index, 0]`, in the one form whose shape a model file's loader can follow."""
    return torch.embedding(column, index).squeeze(-1)


def require_whole(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int, which may have been written as 1e5."""
    numeric = isinstance(value, int | float | np.number) and not isinstance(value, bool)
    number = float(value) if numeric else np.nan  # type: ignore[arg-type]
    if not (low <= number <= high and number.is_integer()):
        raise InputError(f"{name} is {value!r}; it must be a whole number from {low} to {high:,}")
    return int(number)

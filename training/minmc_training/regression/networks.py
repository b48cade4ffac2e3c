"""Neural hypothesis spaces: the paper's network, and the one inside the bundled models."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import ClassVar, Literal

import torch
from torch import Tensor

from minmc_training import devices, sampling
from minmc_training.fit.fitter import Fitter
from minmc_training.fit.labels import LABELS
from minmc_training.interfaces import Tensors
from minmc_training.recipes import Fit
from minmc_training.regression.base import (
    POINTS,
    Function,
    HypothesisSpace,
    Minimiser,
    require_whole,
)
from minmc_training.regression.samples import Sample
from minmc_training.spaces.perceptron import Perceptron, Size
from minmc_xl.errors import InputError

_RELATIVE_RIDGES = (0.0, 1e-4, 1e-2)
"""The candidates, as multiples of the labels' variance."""
_HELD_OUT = 8
_STRATA, _GAP = 4, 1e-3
"""At each step, Example 2.6's norm takes so many slopes, each over this share of the interval."""


class _Neural(HypothesisSpace):
    """A ridge that is not given is the candidate that does best on an eighth of the samples."""

    fewest_samples: ClassVar[int] = 4096

    @abstractmethod
    def train(
        self, samples: Sequence[Sample], ridges: Sequence[float], seed: int
    ) -> list[Function]:
        """One network for each pair of a sample and a ridge. The samples are of one size."""

    def minimisers(
        self, sample: Sample, ridges: Sequence[float | None], seed: int = 0
    ) -> list[Minimiser]:
        chosen = [self._best_ridge(sample, seed) if ridge is None else ridge for ridge in ridges]
        return list(map(Minimiser, self.train([sample] * len(chosen), chosen, seed), chosen))

    def _best_ridge(self, sample: Sample, seed: int) -> float:
        held = math.ceil(len(sample.labels) / _HELD_OUT)
        kept, test = sample.take(slice(-held)), sample.take(slice(-held, None))
        ridges = [ridge * float(sample.labels.var()) for ridge in _RELATIVE_RIDGES]
        trials = self.train([kept] * len(ridges), ridges, seed)
        misses = [(trial.evaluate(test.points) - test.labels).square().mean() for trial in trials]
        return ridges[int(torch.stack(misses).argmin())]


def _require_rate(rate: float) -> None:
    if not (isinstance(rate, Real) and 0 < rate <= 1):
        raise InputError(f"rate is {rate!r}; it must be above 0 and at most 1")


def _tanh_layers(hidden: Tensor, weights: Sequence[Tensor], biases: Sequence[Tensor]) -> Tensor:
    """From (..., parameters, rows) to (..., 1, rows)."""
    affine = torch.baddbmm if hidden.ndim == 3 else torch.addmm
    for index, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        hidden = affine(bias, weight, hidden.tanh() if index else hidden)
    return hidden


class _TanhNetwork(Function):
    def __init__(self, weights: list[Tensor], biases: list[Tensor]) -> None:
        super().__init__()
        self._weights, self._biases = weights, biases

    def values(self, points: Tensor) -> Tensor:
        return _tanh_layers(points.float(), self._weights, self._biases).double()


@dataclass(frozen=True)
class PaperNetwork(_Neural):
    """Section 4's network: two tanh layers, trained by Adam on unscaled inputs and labels.

    The paper states no penalty and no start. We start as `torch.nn.Linear` does.
    """

    penalty: Literal["weights", "h1"] = "weights"
    """The mean squared weight; or Example 2.6's norm of the output."""
    width: int = 200
    epochs: int = 50
    batch: int = 32
    rate: float = 1e-4
    device: str = "cpu"
    """Where to train. A GPU pays only when many networks are trained together."""

    def __post_init__(self) -> None:
        if self.penalty not in ("weights", "h1"):
            raise InputError(f"penalty is {self.penalty!r}; it must be 'weights' or 'h1'")
        for name, most in (("width", 2048), ("epochs", 100_000), ("batch", 2**20)):
            object.__setattr__(self, name, require_whole(name, getattr(self, name), 1, most))
        _require_rate(self.rate)

    def steps(self, samples: int) -> int:
        return self.epochs * math.ceil(samples / self.batch)

    def train(
        self, samples: Sequence[Sample], ridges: Sequence[float], seed: int
    ) -> list[Function]:
        """All the networks take their steps together, as one batch."""
        random, device = sampling.generator(seed, sampling.FITTING), devices.choose(self.device)
        data = torch.stack([torch.cat([s.points, s.labels[None]]).float() for s in samples])
        data = data.to(device)
        count, parameters = len(data), data.shape[1] - 1
        if self.penalty == "h1" and parameters > 1:
            raise InputError("the penalty 'h1' is for one parameter; use 'weights'")

        def start(inputs: int, *shape: int) -> Tensor:
            uniform = torch.rand((count, *shape), generator=random)
            return ((2 * uniform - 1) / math.sqrt(inputs)).to(device).requires_grad_()

        sizes = list(pairwise([parameters, self.width, self.width, 1]))
        weights = [start(inputs, outputs, inputs) for inputs, outputs in sizes]
        biases = [start(inputs, outputs, 1) for inputs, outputs in sizes]
        optimiser = torch.optim.Adam([*weights, *biases], lr=self.rate, fused=True)
        strength = torch.tensor(ridges, dtype=torch.float32, device=device)[:, None, None]
        pull = 2 * strength / sum(inputs * outputs for inputs, outputs in sizes)
        low, high = torch.stack([torch.cat(sample.hull(), dim=1) for sample in samples]).split(1, 2)
        low, width = low.float().to(device), (high - low).float().to(device)
        form = strength * _h1_form().to(device)

        for _ in range(self.epochs):
            order = torch.randperm(data.shape[2], generator=random).to(device)
            batches = data[..., order].split(self.batch, dim=2)
            for batch, knots in zip(
                batches, _h1_knots(len(batches), random).to(device), strict=True
            ):
                points, labels = batch[:, :-1], batch[:, -1:]
                if self.penalty == "h1":
                    points = torch.cat([points, low + width * knots], dim=2)
                values = _tanh_layers(points, weights, biases)
                # The loss and both penalties are quadratic, so their slopes are written out.
                fitted, rows = values.detach(), labels.shape[2]
                slope = (fitted[..., :rows] - labels) * (2 / rows)
                if self.penalty == "h1":
                    slope = torch.cat([slope, 2 * fitted[..., rows:] @ form], dim=2)
                optimiser.zero_grad()
                values.backward(slope)
                if self.penalty == "weights":
                    for weight in weights:
                        assert weight.grad is not None
                        weight.grad.addcmul_(weight.detach(), pull)
                optimiser.step()
        parts = [[tensor.detach().cpu() for tensor in part] for part in (weights, biases)]
        return [
            _TanhNetwork(*([tensor[index].clone() for tensor in part] for part in parts))
            for index in range(count)
        ]


def _h1_knots(steps: int, random: torch.Generator) -> Tensor:
    """For each step, the ends of [0, 1] and then close pairs at random places.

    With fixed knots, a network would learn to be steep between them for nothing.
    """
    places = (torch.arange(_STRATA) + torch.rand((steps, _STRATA), generator=random)) / _STRATA
    pairs = torch.stack([places - _GAP / 2, places + _GAP / 2], dim=2).flatten(1)
    return torch.cat([torch.tensor([0.0, 1.0]).expand(steps, 2), pairs], dim=1)


def _h1_form() -> Tensor:
    """The matrix that estimates Example 2.6's squared norm from the values at `_h1_knots`."""
    slope = torch.tensor([[1.0, -1.0], [-1.0, 1.0]]) / (_STRATA * _GAP**2)
    return torch.block_diag(torch.ones(2, 2), *[slope] * _STRATA) / 2


class _ScaledPerceptron(Function):
    def __init__(self, sample: Sample, size: Size) -> None:
        super().__init__()
        self._low, high = sample.hull()
        self._width = high - self._low
        self.network = Perceptron((sample.points - self._low) / self._width, 1, size)
        spread, self._mean = torch.std_mean(sample.labels[None], dim=1, correction=0, keepdim=True)
        self.scale = torch.where(spread > 0, spread, 1)

    def values(self, points: Tensor) -> Tensor:
        unit = ((points - self._low) / self._width).float()
        return self._mean + self.scale * self.network(unit).double()

    def residuals(self, at: Tensors, labels: Tensor) -> Tensor:
        return super().residuals(at, labels) / self.scale


@dataclass(frozen=True)
class Network(_Neural):
    """The bundled models' perceptron and optimiser. The penalty is the mean squared weight."""

    width: int = 32
    depth: int = 3
    steps: int = 2000
    batch: int = 512
    rate: float = 0.01

    def __post_init__(self) -> None:
        for name, most in (("width", 512), ("depth", 12), ("steps", 10**8), ("batch", 2**20)):
            object.__setattr__(self, name, require_whole(name, getattr(self, name), 1, most))
        _require_rate(self.rate)

    def train(
        self, samples: Sequence[Sample], ridges: Sequence[float], seed: int
    ) -> list[Function]:
        found: list[Function] = []
        for sample, ridge in zip(samples, ridges, strict=True):
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed)
                function = _ScaledPerceptron(sample, Size(self.width, self.depth))
            settings = Fit(self.steps, self.batch, self.rate, ridge / float(function.scale) ** 2)
            data = {POINTS: sample.points, LABELS: sample.labels}
            for _ in Fitter(function, data, settings, seed).run():
                pass
            found.append(function.requires_grad_(False))
        return found

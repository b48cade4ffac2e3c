"""Exact ridge regression on finitely many features, in O(N) time and O(1) memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from minmc_training.regression.base import (
    BLOCK_POINTS,
    RELATIVE_RIDGES,
    Function,
    HypothesisSpace,
    Minimiser,
    require_whole,
)
from minmc_training.regression.samples import Sample
from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError

Features = Callable[[Tensor], Tensor]
"""From (parameters, rows) to (features, rows), in float64."""
Kernel = Callable[[Tensor, Tensor], Tensor]
"""From (parameters, m) and (parameters, n) to (m, n)."""

MAX_FEATURES = 4096
_ROUND_OFF = 1e-15
"""Of the largest eigenvalue. Directions below it are lost in float64, and are left out."""
_WHITENED = 1e-12
_DEFAULT_CENTRES, _DEFAULT_WORK = (256, 1024), 40_000 * 1024**2


class Combination(Function):
    weights: Tensor
    offset: Tensor

    def __init__(self, features: Features, weights: Floats, offset: float = 0.0) -> None:
        super().__init__()
        self._features = features
        self.register_buffer("weights", torch.from_numpy(weights[None].copy()))
        self.register_buffer("offset", torch.tensor([[offset]], dtype=torch.float64))

    def values(self, points: Tensor) -> Tensor:
        return self.weights @ self._features(points) + self.offset


class Moments(NamedTuple):
    """All that least squares needs of a sample: the paper's Q_N and a_N, and the mean of X²."""

    gram: Floats
    cross: Floats
    square: float
    samples: int

    @classmethod
    def of(cls, features: Features, points: Tensor, labels: Tensor) -> "Moments":
        size = len(features(points[:, :1]))
        if size > MAX_FEATURES:
            raise InputError(f"there are {size:,} features; the limit is {MAX_FEATURES:,}")
        gram, cross = np.zeros((size, size)), np.zeros(size)
        for block, own in zip(
            points.split(BLOCK_POINTS, 1), labels.split(BLOCK_POINTS), strict=True
        ):
            design = features(block).double().numpy()
            gram += design @ design.T
            cross += design @ own.numpy()
        if not (np.isfinite(gram).all() and gram.any()):
            raise InputError("the features are all zero, or some are NaN or infinite")
        count = len(labels)
        return cls(gram / count, cross / count, float(labels.square().mean()), count)

    def scaled(self, sizes: Floats) -> "Moments":
        """Those of the features times `sizes`."""
        return self._replace(gram=self.gram * sizes * sizes[:, None], cross=self.cross * sizes)


class Spectrum:
    """One eigendecomposition, after which every ridge is nearly free (Lemma A.5)."""

    def __init__(self, moments: Moments) -> None:
        values, vectors = np.linalg.eigh(moments.gram)
        kept = values > _ROUND_OFF * values[-1]
        self._values, self._vectors = values[kept], vectors[:, kept]
        self._cross, self._moments = moments.cross @ self._vectors, moments

    def weights(self, ridge: float) -> Floats:
        return self._vectors @ (self._cross / (self._values + ridge))

    def freedom(self, ridge: float) -> float:
        """The effective number of features."""
        return float((self._values / (self._values + ridge)).sum())

    def likeliest(self) -> tuple[float, float]:
        """Twice the least negative log marginal likelihood, up to a constant; and its ridge."""
        ridges = self._values[-1] * RELATIVE_RIDGES[:, None]
        square, count = self._moments.square, self._moments.samples
        misfit = square - (self._cross**2 / (self._values + ridges)).sum(axis=1)
        neg2_log_marginal_likelihood = count * np.log(
            np.maximum(misfit, _ROUND_OFF * square + 1e-300)
        )
        neg2_log_marginal_likelihood += np.log1p(self._values / ridges).sum(axis=1)
        return float(neg2_log_marginal_likelihood.min()), float(
            ridges[neg2_log_marginal_likelihood.argmin(), 0]
        )


def _solutions(
    features: Features, sample: Sample, ridges: Sequence[float | None]
) -> list[tuple[Floats, float]]:
    spectrum = Spectrum(Moments.of(features, sample.points, sample.labels))
    chosen = [spectrum.likeliest()[1] if ridge is None else ridge for ridge in ridges]
    return [(spectrum.weights(ridge), ridge) for ridge in chosen]


def on_sections(
    kernel: Kernel, centres: int | None, sample: Sample, ridges: Sequence[float | None]
) -> list[Minimiser]:
    """The minimisers in the span of the kernel's sections at the first `centres` points.

    With no more samples than that, they are the minimisers in the whole space. By default
    there are 1,024 centres, falling to 256 as the samples grow from 40,000 to 600,000.
    """
    if centres is None:
        centres = int(np.clip(np.sqrt(_DEFAULT_WORK / len(sample.labels)), *_DEFAULT_CENTRES))
    at = sample.points[:, : require_whole("centres", centres, 1, MAX_FEATURES)].clone()
    values, vectors = torch.linalg.eigh(kernel(at, at))
    kept = values > _WHITENED * values[-1]
    basis = vectors[:, kept] / values[kept].sqrt()

    def sections(points: Tensor) -> Tensor:
        return kernel(at, points)

    return [
        Minimiser(Combination(sections, basis.numpy() @ weights), ridge)
        for weights, ridge in _solutions(lambda points: basis.T @ sections(points), sample, ridges)
    ]


def shifted_activation(activation: Features = torch.tanh, nodes: int = 40) -> Features:
    """Example 2.9's map x -> activation(x + R), by component, for a standard normal R.

    The mean over R is a Gauss-Hermite sum. With several parameters the space is additive.
    """
    shifts, weights = np.polynomial.hermite_e.hermegauss(require_whole("nodes", nodes, 1, 256))
    shift, size = torch.tensor(np.array([shifts, np.sqrt(weights / weights.sum())]))[..., None]
    return lambda points: torch.cat([size * activation(row + shift) for row in points.split(1)])


@dataclass(frozen=True)
class FeatureMap(HypothesisSpace):
    """Example 2.9: h = w . features, where ‖h‖ is the length of the shortest such w."""

    features: Features = shifted_activation()  # noqa: RUF009  (a function has no state to share)

    def kernel(self, left: Tensor, right: Tensor) -> Tensor:
        return self.features(left).T @ self.features(right)

    def minimisers(
        self, sample: Sample, ridges: Sequence[float | None], seed: int = 0
    ) -> list[Minimiser]:
        return [
            Minimiser(Combination(self.features, weights), ridge)
            for weights, ridge in _solutions(self.features, sample, ridges)
        ]

"""The default space: polynomials, as smooth as the data say.

An expectation is as a rule analytic in its parameters even where the payoff is not, so its
Chebyshev coefficients fall geometrically. The norm says so, and the marginal likelihood finds how
fast. The paper's spaces hold much rougher functions, and pay for that in noise.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from minmc_training.regression.base import BLOCK_POINTS, Function, HypothesisSpace, Minimiser
from minmc_training.regression.features import Combination, Moments, Spectrum
from minmc_training.regression.misfit import NOTICEABLE, missed_share
from minmc_training.regression.samples import Sample
from minmc_xl.arrays import Floats

MOST_TERMS = 1100
HIGHEST_DEGREE = 96
_DECAYS = (0.98, 0.9, 0.7, 0.5, 0.3, 0.15, 0.06, 0.02, 0.005)
_WORTH_IT = 4.0
"""The fall in twice the negative log likelihood for which the degree is doubled."""
_LONG_TAILS = 3.0
"""A parameter's range over its interquartile range. A uniform one has 2."""


@lru_cache(maxsize=16)
def _terms(parameters: int, degree: int) -> tuple[Tensor, Tensor]:
    """Each term's total degree, and for each parameter the matrix that picks its factor.

    A product with such a matrix has a derivative that exports, which indexing does not.
    """
    picks = torch.tensor(list(combinations_with_replacement(range(parameters + 1), degree)))
    powers = torch.nn.functional.one_hot(picks, parameters + 1).sum(dim=1)[:, 1:]
    return powers.sum(dim=1), torch.nn.functional.one_hot(powers.T, degree + 1).double()


class _Axis:
    """One parameter, mapped to [-1, 1]. Long tails are drawn in first, by an inverse sinh."""

    def __init__(self, row: Tensor, low: Tensor, high: Tensor) -> None:
        lower, middle, upper = np.quantile(row[:BLOCK_POINTS].numpy(), [0.25, 0.5, 0.75])
        self._bent = bool(0 < _LONG_TAILS * (upper - lower) < high - low)
        self._middle, self._unit = (low.new_tensor([[x]]) for x in (middle, upper - lower))
        low, high = self._bend(low), self._bend(high)
        self._centre, self._radius = (low + high) / 2, (high - low) / 2

    def _bend(self, row: Tensor) -> Tensor:
        if not self._bent:
            return row
        scaled = (row - self._middle) / self._unit
        sign = torch.where(scaled < 0, -1, 1)  # the left tail would cancel, and ONNX has no asinh
        return sign * (sign * scaled + (scaled * scaled + 1).sqrt()).log()

    def __call__(self, row: Tensor) -> Tensor:
        return (self._bend(row) - self._centre) / self._radius


class Chebyshev:
    """Products of Chebyshev polynomials, up to a total degree."""

    def __init__(self, axes: Sequence[_Axis], degree: int) -> None:
        self._axes, self._degree = axes, degree
        degrees, pickers = _terms(len(axes), degree)
        self._degrees, self._pickers = degrees.numpy(), [picker.clone() for picker in pickers]

    def sizes(self, decay: float) -> Floats:
        """How large each term is expected to be, beside a linear one."""
        return decay ** np.maximum(self._degrees - 1, 0)

    def __call__(self, points: Tensor) -> Tensor:
        factors = []
        for raw, axis, picker in zip(points.split(1), self._axes, self._pickers, strict=True):
            row = axis(raw)
            table, twice = [torch.ones_like(row), row], 2 * row
            while len(table) <= self._degree:
                table.append(twice * table[-1] - table[-2])
            factors.append(picker @ torch.cat(table))
        return math.prod(factors[1:], start=factors[0])


class _Choice(NamedTuple):
    neg2_log_marginal_likelihood: float
    ridge: float
    decay: float
    spectrum: Spectrum
    basis: Chebyshev
    offset: float

    def minimiser(self, ridge: float | None = None) -> Minimiser:
        ridge = self.ridge if ridge is None else ridge
        weights = self.spectrum.weights(ridge) * self.basis.sizes(self.decay)
        return Minimiser(Combination(self.basis, weights, self.offset), ridge)


@dataclass(frozen=True)
class Polynomials(HypothesisSpace):
    """h = the mean label + Σ c T, where ‖h‖² sums (c / decay^(degree - 1))², or c² at degree 0.

    The data choose the highest degree and the decay.
    """

    fewest_samples: ClassVar[int] = 64

    def minimisers(
        self, sample: Sample, ridges: Sequence[float | None], seed: int = 0
    ) -> list[Minimiser]:
        return list(map(_likeliest(sample).minimiser, ridges))


def pilot_fit(sample: Sample) -> tuple[Function, float]:
    """The default fit, and its effective number of terms."""
    best = _likeliest(sample)
    return best.minimiser().function, best.spectrum.freedom(best.ridge)


def _degrees(parameters: int, samples: int) -> Iterator[int]:
    """3, 6, 12 and so on, up to what the samples and `MOST_TERMS` allow."""
    most = min(MOST_TERMS, samples // 2)
    fitting = (n for n in range(HIGHEST_DEGREE + 1) if math.comb(n + parameters, n) <= most)
    highest, degree = max(1, *fitting, 1), 3
    while degree < highest:
        yield degree
        degree *= 2
    yield highest


def _likeliest(sample: Sample) -> _Choice:
    """Double the degree for as long as that helps, or the residuals show that more is to come."""
    offset = float(sample.labels.mean())
    low, high = sample.hull()
    axes = list(map(_Axis, sample.points, low.split(1), high.split(1)))
    best, before = None, np.inf
    for degree in _degrees(*sample.points.shape):
        basis = Chebyshev(axes, degree)
        moments = Moments.of(basis, sample.points, sample.labels - offset)
        for decay in _DECAYS:
            spectrum = Spectrum(moments.scaled(basis.sizes(decay)))
            choice = _Choice(*spectrum.likeliest(), decay, spectrum, basis, offset)
            if (
                best is None
                or choice.neg2_log_marginal_likelihood < best.neg2_log_marginal_likelihood
            ):
                best = choice
        assert best is not None
        stalled = best.neg2_log_marginal_likelihood > before - _WORTH_IT
        if stalled and missed_share(best.minimiser().function, sample) <= NOTICEABLE:
            break
        before = best.neg2_log_marginal_likelihood
    assert best is not None
    return best

"""Exact kernel ridge regression on a line, in O(N) after a sort.

For the kernels here, the differences d[i] = f[i] - carry[i] f[i-1] along sorted points are
uncorrelated, but for the first. With B the matrix of that map, the system (K + N ridge I) a = X
becomes B (K + N ridge I) B' g = B X with a = B' g: tridiagonal, but for one row and column. Unlike
the norm's own tridiagonal matrix, it stays well scaled as points come close together.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.linalg import lapack
from torch import Tensor

from minmc_training.regression.base import RELATIVE_RIDGES, Function, Minimiser, look_up
from minmc_training.regression.samples import Sample
from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError


class Links(NamedTuple):
    """A kernel along n sorted positions, as a covariance. Arrays are (n - 1,)."""

    first: float
    """The variance of the first value."""
    carry: Floats
    variance: Floats
    """Of each later difference."""
    border: Floats
    """The covariance of the first value with each later difference."""


class Chain(ABC):
    """A kernel whose minimiser, between two neighbouring points, depends on those two alone."""

    def position(self, points: Tensor) -> Tensor:
        """The coordinate in which the other methods work. It must not decrease."""
        return points

    @abstractmethod
    def links(self, knots: Floats) -> Links: ...

    @abstractmethod
    def ends(self, knots: Floats, values: Floats, total: float, at: Floats) -> tuple[float, float]:
        """The minimiser at two positions beyond the knots. `total` is the sum of the weights a."""

    def share(self, part: Tensor, gap: Tensor) -> Tensor:
        """The weight of a knot, at `part` from its neighbour, which is `gap` away."""
        return part / gap


class Interpolant(Function):
    knots: Tensor
    heights: Tensor

    def __init__(self, chain: Chain, knots: Floats, heights: Floats) -> None:
        super().__init__()
        self._chain = chain
        self.register_buffer("knots", torch.from_numpy(knots[:, None]))
        self.register_buffer("heights", torch.from_numpy(heights[:, None]))

    def values(self, points: Tensor) -> Tensor:
        at = self._chain.position(points)
        # A bisection, since ONNX has no search. The interval is among `count`, from `left` on.
        left, count = 0 * (at > 0).long(), len(self.knots) - 1
        while count > 1:
            middle = left + count // 2
            left = torch.where(look_up(self.knots, middle) <= at, middle, left)
            count -= count // 2
        low, high = (look_up(self.knots, index) for index in (left, left + 1))
        before, after = (look_up(self.heights, index) for index in (left, left + 1))
        share, gap = self._chain.share, high - low
        return before * share(high - at, gap) + after * share(at - low, gap)


class _Solution(NamedTuple):
    values: Floats
    total: float
    neg2_log_marginal_likelihood: float
    """Twice the negative log marginal likelihood, up to a constant."""


class _System:
    """A sample, sorted, with the labels at equal positions merged."""

    def __init__(self, chain: Chain, sample: Sample) -> None:
        positions = chain.position(sample.points)[0].numpy()
        order = positions.argsort()
        positions, labels = positions[order], sample.labels.numpy()[order]
        starts = np.flatnonzero(np.diff(positions, prepend=-np.inf))
        counts = np.diff(starts, append=len(labels))
        self.knots = positions[starts]
        if len(self.knots) < 3:
            raise InputError("this space needs samples at three or more different parameters")
        self._count, self._noise = len(labels), 1 / counts
        self._means = np.add.reduceat(labels, starts) * self._noise
        self._within = float(np.square(labels - self._means.repeat(counts)).sum())
        self._links = links = chain.links(self.knots)
        self._differences = self._means[1:] - links.carry * self._means[:-1]
        self._beside = -links.carry * self._noise[:-1]
        self._diagonal = self._noise[1:] - links.carry * self._beside

    def solve(self, ridge: float, scored: bool = False) -> _Solution:
        links, shift = self._links, self._count * ridge
        sides = np.array([self._differences, links.border])
        sides[1, 0] += shift * self._beside[0]
        pivots, _, solved, _ = lapack.dptsv(
            links.variance + shift * self._diagonal, shift * self._beside[1:], sides.T
        )
        # The first unknown is eliminated last, by its Schur complement.
        own, coupled = sides[1] @ solved
        corner = links.first + shift * self._noise[0] - coupled
        first = (self._means[0] - own) / corner
        rest = solved[:, 0] - first * solved[:, 1]
        weights = np.append(first, rest)
        weights[:-1] -= links.carry * rest
        neg2_log_marginal_likelihood = np.nan
        if scored:
            misfit = shift * (first * self._means[0] + rest @ self._differences) + self._within
            volume = np.log(pivots / shift).sum() + np.log(corner / shift)
            neg2_log_marginal_likelihood = self._count * np.log(max(misfit, 1e-300)) + volume
        return _Solution(
            self._means - shift * self._noise * weights, weights.sum(), neg2_log_marginal_likelihood
        )

    def likeliest_ridge(self) -> float:
        return float(
            min(
                RELATIVE_RIDGES,
                key=lambda ridge: self.solve(ridge, True).neg2_log_marginal_likelihood,
            )
        )


def minimisers(chain: Chain, sample: Sample, ridges: Sequence[float | None]) -> list[Minimiser]:
    """The representer theorem's solutions. At ridge 0 that is the interpolant of least norm."""
    system = _System(chain, sample)
    ends = chain.position(torch.cat(sample.hull(), dim=1))[0].numpy()
    knots = np.concatenate([ends[:1], system.knots, ends[1:]])
    distinct = slice(int(knots[0] == knots[1]), len(knots) - int(knots[-1] == knots[-2]))
    found = []
    for given in ridges:
        ridge = system.likeliest_ridge() if given is None else given
        values, total, _ = system.solve(ridge)
        left, right = chain.ends(system.knots, values, total, ends)
        heights = np.concatenate([[left], values, [right]])
        found.append(Minimiser(Interpolant(chain, knots[distinct], heights[distinct]), ridge))
    return found

"""Spectral elements on a line: continuous piecewise polynomials through Gauss-Lobatto nodes.

The derivatives are Galerkin's, with the nodes' own quadrature, so the mass matrix is diagonal. A
jump on an element's edge, as at a barrier, costs no order of accuracy.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse

from minmc_xl.arrays import Floats

DEGREE = 4
_TOP = legendre.Legendre.basis(DEGREE)
_NODES = np.concatenate([[-1.0], _TOP.deriv().roots(), [1.0]])
_WEIGHTS = 2 / (DEGREE * (DEGREE + 1) * _TOP(_NODES) ** 2)
_TO_POWERS = np.linalg.inv(np.vander(_NODES, increasing=True))
_SLOPES = (np.vander(_NODES, DEGREE, increasing=True) * np.arange(1, DEGREE + 1)) @ _TO_POWERS[1:]
_GAUSS_NODES, _GAUSS_WEIGHTS = legendre.leggauss(DEGREE + 1)
_MARCHES = 8


class Focus(NamedTuple):
    """A stretch that needs elements of about `width`. They grow with the distance from it."""

    start: float
    end: float
    width: float


def graded(low: float, high: float, foci: Sequence[Focus], step: float) -> Floats:
    """Edges that cover low to high, one of them at 0. `step` scales every element's length."""
    spans = [(min(start, end), max(start, end), width) for start, end, width in foci]

    def march(limit: float, direction: float) -> list[float]:
        edges, x = [], 0.0
        while direction * (limit - x) > 0:
            for _ in range(_MARCHES):
                size = min(width + max(start - x, x - end, 0.0) for start, end, width in spans)
                x += direction * size * step / _MARCHES
            edges.append(x)
        return edges

    return np.array([*march(low, -1.0)[::-1], 0.0, *march(high, 1.0)])


class Elements:
    """Functions on the line are held as their values at `nodes`, along an array's first axis."""

    def __init__(self, edges: Floats) -> None:
        self.edges = edges
        halves = np.diff(edges) / 2
        own = DEGREE * np.arange(len(halves))[:, None] + np.arange(DEGREE + 1)
        inner = edges[:-1, None] + halves[:, None] * (1 + _NODES[:-1])
        self.nodes = np.append(inner.ravel(), edges[-1])
        self.weights = np.bincount(own.ravel(), np.outer(halves, _WEIGHTS).ravel())
        pairs = own[:, :, None] * len(self.nodes) + own[:, None, :]
        entries, place = np.unique(pairs.ravel(), return_inverse=True)
        self.rows, self.columns = np.divmod(entries, len(self.nodes))
        convection = _WEIGHTS[:, None] * _SLOPES
        stiffness = _SLOPES.T @ convection

        def assembled(factors: Floats, block: Floats) -> Floats:
            return np.bincount(place, np.outer(factors, block).ravel()) / self.weights[self.rows]

        self.first = assembled(np.ones_like(halves), convection)
        """The first derivative's entries at `rows` and `columns`."""
        self.second = assembled(-1 / halves, stiffness)
        """Likewise. It is no derivative at the two end nodes."""

    def sampler(self, points: Floats) -> Any:
        """The sparse matrix from values at the nodes to those at `points`, level beyond an end."""
        points = np.clip(points, self.edges[0], self.edges[-1])
        element = np.searchsorted(self.edges[1:-1], points)
        start, end = self.edges[element], self.edges[element + 1]
        powers = np.vander(2 * (points - start) / (end - start) - 1, DEGREE + 1, increasing=True)
        columns = DEGREE * element[:, None] + np.arange(DEGREE + 1)
        starts = (DEGREE + 1) * np.arange(len(points) + 1)
        entries = (powers @ _TO_POWERS).ravel(), columns.ravel(), starts
        return sparse.csr_array(entries, shape=(len(points), len(self.nodes)))

    def project(self, function: Callable[[Floats], Floats], kinks: Floats) -> Floats:
        """Values, shape (nodes, n), with the same moments as a function that is smooth between
        `kinks`. Unlike sampling, this does not mind where the kinks fall among the nodes.
        """
        cuts = np.union1d(self.edges, np.clip(kinks, self.edges[0], self.edges[-1]))
        halves = np.diff(cuts)[:, None] / 2
        points = (cuts[:-1, None] + halves * (1 + _GAUSS_NODES)).ravel()
        weighted = function(points) * (halves * _GAUSS_WEIGHTS).reshape(-1, 1)
        moments: Floats = self.sampler(points).T @ weighted
        return moments / self.weights[:, None]

"""A pricing equation under Heston or Black-Scholes, on a grid.

The state is one price-like coordinate x, on spectral elements, and the variance v, by sixth-order
differences. Each step in time is a Padé approximant of the operator's exponential, solved without
splitting by SuperLU, which lets other threads run.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import make_interp_spline
from scipy.sparse.linalg import splu
from scipy.special import exprel

from minmc_xl.arrays import Floats
from minmc_xl.reference.base import Job
from minmc_xl.reference.deadline import checkpoint
from minmc_xl.reference.elements import Elements
from minmc_xl.reference.variance import Variance, starting_variances

Step = Callable[[Floats], Floats]

_SOLVE_SECONDS, _FACTOR_SECONDS, _PRODUCT_SECONDS = 1.7e-9, 2e-8, 2.5e-10
"""On a typical core: for each entry of the factors, twice, and for each product in making them."""


def peak_width(job: Job, deviation: float) -> float:
    """The width of the log return's peak, which is below its deviation when v stays near 0."""
    if "vol" in job.columns or job["sigma"] == 0:
        return deviation
    supply = job["v0"] + job["kappa"] * job["theta"] * job["expiry"]
    return max(min(deviation, supply / job["sigma"]), 0.05 * deviation)


def variance_nodes(
    job: Job, *, share_measure: bool, finest: float, step: float, closer: float = 1.0
) -> Floats | None:
    """Nodes that are `step` apart in asinh(v / width); None under Black-Scholes.

    `finest` is the smallest scale of v to resolve, over its typical size. `closer` divides the
    width, which gathers the nodes nearer to 0.
    """
    if "vol" in job.columns:
        return None
    pull, reversion, sigma, _ = Variance.of(job, share_measure=share_measure)
    decay = max(reversion * job["expiry"], -10.0)
    span = job["expiry"] * exprel(-decay)
    starts = job.columns["v0"]
    typical, highest = (
        max(v0, v0 * math.exp(-decay) + pull * span) for v0 in (starts[0], starts.max())
    )
    top = (math.sqrt(1.5 * highest) + sigma * math.sqrt(8 * span)) ** 2
    # The more freely v reaches zero, the sharper the price is there.
    mean = job.deviation**2 / job["expiry"]
    width = min(typical, 2 * mean) * (finest + 1 / (1 + 2 * sigma**2 * span / typical) ** 2)
    width /= closer
    reach = math.asinh(top / width)
    return width * np.sinh(np.linspace(0, reach, 1 + math.ceil(max(reach, 5.0) / step)))


def _derivatives(v: Floats) -> tuple[Floats, Floats]:
    """First and second: differences by index, narrower at the ends, and then the chain rule."""
    count = len(v)
    first, second = np.zeros((2, count, count))
    for node in range(count):
        width = {0: 5, 1: 6, count - 3: 6, count - 2: 5, count - 1: 4}.get(node, 7)
        start = min(max(node - width // 2, 0), count - width)
        weights = _stencil(start - node, width)
        first[node, start : start + width] = weights[1]
        second[node, start : start + width] = 2 * weights[2]
    slope = (first @ v)[:, None]
    first /= slope
    return first, (second - (second @ v)[:, None] * first) / slope**2


@cache
def _stencil(start: int, width: int) -> Floats:
    return np.linalg.inv(np.vander(np.arange(start, start + width, 1.0), increasing=True))


class Grid:
    """Nodes in x by nodes in v. Values have the shape (x, v, problems)."""

    def __init__(self, x: Elements, v: Floats | None, job: Job, *, share_measure: bool) -> None:
        self.x, self._starts = x, starting_variances(job)
        self.v = v = self._starts[:1] if v is None else v
        pull, reversion, sigma, rho = Variance.of(job, share_measure=share_measure)
        first, second = _derivatives(v) if len(v) > 1 else np.zeros((2, 1, 1))
        drift, spread = pull - reversion * v, v.copy()
        spread[-1], drift[-1] = 0.0, min(drift[-1], 0.0)
        along = drift[:, None] * first + sigma**2 / 2 * spread[:, None] * second
        across = rho * sigma * spread[:, None] * first
        parts = np.stack([np.diag(v), across, np.eye(len(v)), along])
        rows, columns = np.nonzero(parts.any(axis=0))
        self._parts = parts[:, rows, columns]
        self._on_diagonal = np.outer(x.rows == x.columns, rows == columns).ravel()
        self._rows = np.add.outer(x.rows * len(v), rows).ravel().astype(np.int32)
        self._columns = np.add.outer(x.columns * len(v), columns).ravel().astype(np.int32)
        self.work = 0.0
        """Nominal seconds spent so far. They are counted, not timed, so any machine agrees."""

    def spread(self, payoff: Floats, problems: int = 1) -> Floats:
        """Values that do not depend on v."""
        return np.tile(payoff.reshape(-1, 1, 1), (1, len(self.v), problems))

    def generator(
        self,
        *,
        loading: Floats | float = 1.0,
        square: Floats | float = 1.0,
        convexity: float = 0.0,
        carry: float = 0.0,
        rate: Floats | float = 0.0,
    ) -> Floats:
        """For dx = (carry + convexity v) dt + loading sqrt(v) dW, with x held at both of its ends.

        `square` is the mean of loading^2, and `rate` discounts. Arrays are by node of x.
        """
        x = self.x
        inside = (x.rows > 0) & (x.rows < len(x.nodes) - 1)
        identity, first, second = x.rows == x.columns, inside * x.first, inside * x.second
        loading, square, rate = (
            np.broadcast_to(term, x.nodes.shape)[x.rows] for term in (loading, square, rate)
        )
        factors = [
            square / 2 * second + convexity * first,
            loading * first,
            carry * first - rate * identity,
            inside * identity,
        ]
        return np.einsum("pi,pj->ij", factors, self._parts).ravel()

    def stepper(self, exponent: Floats, degrees: tuple[int, int]) -> Step:
        """Multiplies by exp(exponent), as its Padé approximant of these degrees, the second even.

        With the denominator's degree one or two higher, it is stable and damps jumps in the values.
        """
        fractions = [
            (residue, self._factor(exponent - pole * self._on_diagonal))
            for residue, pole in _partial_fractions(*degrees)
        ]

        entries = sum(factors.nnz for _, factors in fractions)
        per_row = fractions[0][1].nnz / fractions[0][1].shape[0]
        self.work += entries * (_FACTOR_SECONDS + _PRODUCT_SECONDS * per_row)

        def step(values: Floats) -> Floats:
            checkpoint()
            flat = values.reshape(-1, values.shape[2]).astype(complex, order="F")
            self.work += _SOLVE_SECONDS * entries * flat.shape[1]
            terms = [(residue * factors.solve(flat)).real for residue, factors in fractions]
            return sum(terms[1:], terms[0]).reshape(values.shape)

        return step

    def _factor(self, entries: Any) -> Any:
        checkpoint()
        kept = entries != 0
        matrix = sparse.csc_array((entries[kept], (self._rows[kept], self._columns[kept])))
        return splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, relax=1, panel_size=1)

    def read(self, values: Floats, x: Floats) -> Floats:
        """Values at each row's v0 and at `x`, shape (probes, rows), by quintic splines.

        The result has the shape (probes, rows, problems).
        """
        found = np.empty((*x.shape, values.shape[2]))
        in_v = make_interp_spline(self.v, values, k=5, axis=1) if len(self.v) > 1 else None
        for start in np.unique(self._starts):
            line = values[:, 0] if in_v is None else in_v(start)
            rows = self._starts == start
            found[:, rows] = make_interp_spline(self.x.nodes, line, k=5)(x[:, rows])
        return found


@cache
def _partial_fractions(above: int, below: int) -> list[tuple[complex, complex]]:
    """Twice the residue, and the pole, for each conjugate pair of a Padé approximant of exp."""
    top, bottom = (
        np.polynomial.Polynomial(
            [side**k * math.comb(own, k) / math.perm(above + below, k) for k in range(own + 1)]
        )
        for side, own in ((1, above), (-1, below))
    )
    poles = [pole for pole in bottom.roots().astype(complex) if pole.imag > 0]
    return [(2 * top(pole) / bottom.deriv()(pole), pole) for pole in poles]

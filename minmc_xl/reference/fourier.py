"""Fourier integrals in numpy: for many strikes at once, and for what QuantLib cannot reach.

`BatesEngine` uses a quadrature of fixed scale, which is hundreds of basis points of vol out at
short expiries with a high sigma, and the Heston engines now and then overflow.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.special import log1p

from minmc_xl import black
from minmc_xl.arrays import Floats
from minmc_xl.reference.base import Heston

Complexes = NDArray[np.complex128]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_PROBES = 2.0 ** np.arange(-1, 24, 0.5)
_RADIANS_PER_PANEL = 16.0
_MOST_PANELS = 20_000
_NEGLIGIBLE = 1e-14
_TOLERABLE = 1e-7
_CELLS_PER_BLOCK = 1 << 18

_TILT = 0.3
"""Radians by which the path of integration turns to the side where the strike's wave dies out."""
_RULES = 96, 192, 384
"""Numbers of nodes, tried in turn."""
_CONVERGED = 1e-8
"""Of the standard deviation, against the rule on half the nodes. The full rule is far closer."""
_ROWS_PER_BLOCK = 256


def heston_exponent(u: Floats | Complexes, parameters: Heston | Floats) -> Complexes:
    """ln E[(S/F)^(1/2 + iu)], in a form that neither crosses a branch cut nor divides by zero.

    Gatheral's form, with (b - d) / sigma^2 rewritten as -(u^2 + 1/4) / (b + d).

    Two more parameters, `scale` and `pulled`, make the starting variance random: `scale` times a
    noncentral chi-square, with `pulled / scale` degrees of freedom and a mean of `pulled + v0`.
    """
    v0, kappa, theta, sigma, rho, *law = parameters
    square = u * u + 0.25
    b = kappa - rho * sigma * (0.5 + 1j * u)
    d = np.sqrt(b * b + sigma * sigma * square)
    root = -square / (b + d)
    span = -np.expm1(-d) / d
    bend = 0.5 * sigma * sigma * root * span
    exponent: Complexes = kappa * theta * (root - 2 * log1p(bend) / (sigma * sigma))
    slope = -0.5 * square * span / (1 + bend)
    if not law:
        return exponent + v0 * slope
    scale, pulled = law
    used = 2 * scale * slope
    return exponent + v0 * slope / (1 - used) - pulled * log1p(-used) / (2 * scale)


def capped_mean(
    transform: Callable[[Floats], Complexes],
    envelope: Callable[[Floats], Floats],
    strikes: Floats,
    *,
    spread: float,
) -> Floats:
    """E[min(S, K)] by Lewis's formula; NaN if the integrand decays too slowly.

    `transform(u)` is E[S^(1/2 + iu)], and `envelope(u)` a bound on its size. `spread` bounds how
    fast it turns, in radians per unit of u.
    """
    logs = np.log(strikes)
    width = _RADIANS_PER_PANEL / (np.abs(logs).max() + spread)
    probes = _PROBES[: max(1, int(np.searchsorted(_PROBES, width * _MOST_PANELS)))]
    tails = envelope(probes) / probes
    if not tails[-1] < _TOLERABLE:
        return np.full(len(strikes), np.nan)
    end = probes[min(np.flatnonzero(tails > _NEGLIGIBLE).max(initial=0) + 1, len(probes) - 1)]
    doubling = 2.0 ** np.arange(-1, np.log2(min(width, end)))  # resolves the poles at +-i/2
    edges = np.concatenate([[0.0], doubling, np.arange(width, end, width), [end]])
    half = np.diff(edges)[:, None] / 2
    u = (edges[:-1, None] + half * (1 + _NODES)).ravel()
    terms = transform(u) * (half * _WEIGHTS).ravel() / (np.pi * (u * u + 0.25))
    size, phase = np.abs(terms), np.angle(terms)
    blocks = np.array_split(logs, 1 + len(logs) * len(u) // _CELLS_PER_BLOCK)
    sums = [np.cos(phase - block[:, None] * u) @ size for block in blocks]
    return np.sqrt(strikes) * np.concatenate(sums)


def heston_time_values(parameters: Floats, variances: Floats, strikes: Floats) -> Floats:
    """Time values on a unit forward, within 1e-10 of QuantLib's; NaN where the sum is unsure.

    `parameters` has those of `heston_exponent` by rows, and `variances` the expected integrals.
    This is Lewis's integral less Black's, on a tilted path with double-exponential nodes. Rows
    with the same parameters share the transform.
    """
    values = np.full(len(strikes), np.nan)
    table = np.vstack([np.where(strikes > 1, 1.0, -1.0), variances, parameters])
    rows = np.lexsort(table)
    for nodes in _RULES:
        for start in range(0, len(rows), _ROWS_PER_BLOCK):
            block = rows[start : start + _ROWS_PER_BLOCK]
            values[block] = _beyond_black(table[:, block], strikes[block], nodes)
        rows = rows[np.isnan(values[rows])]
    return values + black.price(np.ones_like(strikes), strikes, np.sqrt(variances), table[0])


def _beyond_black(table: Floats, strikes: Floats, nodes: int) -> Floats:
    first = np.concatenate([[True], np.diff(table).any(axis=0)])
    law = np.cumsum(first) - 1
    distinct = table[:, first, None]
    side, variance, v0, kappa, theta, sigma, rho, *random_start = distinct
    sure = kappa * theta + (0.0 if random_start else v0)
    near = 0.5 * np.minimum(variance**-0.5, (1 + kappa) / sigma)
    far = np.maximum(10 * variance**-0.5, 40 * sigma / (sure * np.sqrt(1 - rho**2)))
    step = (np.log(np.minimum(far / near, 1e7)) + 3.3) / nodes
    t = step * np.arange(nodes + 1) - 3.3
    u = near * np.exp(t - np.exp(-t)) * np.exp(-1j * _TILT * side)
    square = u * u + 0.25
    gap = np.exp(-variance * square / 2) - np.exp(heston_exponent(u, distinct[2:]))
    weighted = gap / square * u * (1 + np.exp(-t)) * step / np.pi

    logs = np.log(strikes)[:, None]
    size = np.abs(weighted)[law] * np.exp((u.imag[law] + 0.5) * logs)
    terms = size * np.cos(np.angle(weighted)[law] - u.real[law] * logs)
    sums = terms.sum(axis=1)
    doubt = np.abs(sums - 2 * terms[:, ::2].sum(axis=1)) + size[:, -1] / step[law, 0]
    return np.where(doubt < _CONVERGED * np.sqrt(np.minimum(table[1], 1.0)), sums, np.nan)


def plain_heston_time_value(parameters: Heston, strike: float) -> float:
    """On a straight path, with as many nodes as it takes."""

    def transform(u: Floats) -> Complexes:
        return np.exp(heston_exponent(u, parameters))

    capped = capped_mean(
        transform,
        lambda u: np.abs(transform(u)),
        np.array([strike]),
        spread=log_return_width(parameters),
    )
    return min(strike, 1.0) - float(capped[0])


def log_return_width(parameters: Heston) -> float:
    """A generous width of the log return, which is how fast its transform can turn."""
    v0, kappa, theta, _, _ = parameters
    return 5 * math.sqrt(v0 + min(kappa, 1.0) * theta)

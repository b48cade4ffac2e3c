"""A second pricer of barriers and Asians under Heston, that shares no numerics with the engines.

Three-point differences in the spot itself, with cash as numeraire and the carry in the operator;
ex-dates by interpolation; and Richardson's extrapolation over three grids. Each function takes one
row and its curves, and gives a price and its own error.
"""

import itertools
import math
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.interpolate import Akima1DInterpolator, make_interp_spline
from scipy.sparse.linalg import splu

from minmc_xl.market.curves import Curves
from minmc_xl.reference import find
from minmc_xl.reference.base import expected_variance

_TOP = np.polynomial.Polynomial([1, 1 / 3, 1 / 30])
_BOTTOM = np.polynomial.Polynomial([1, -2 / 3, 1 / 5, -1 / 30, 1 / 360])
"""The (2, 4) Padé approximant of exp."""


def _stretched(low, high, anchor, peaks, step, level):
    """Nodes `step / level` apart in the sum of asinh((x - place) / width), one at `anchor`."""

    def stretch(x):
        return sum(np.arcsinh((x - place) / width) for place, width in peaks)

    origin = stretch(anchor)
    first = math.floor((stretch(low) - origin) / step) * level
    last = math.ceil((stretch(high) - origin) / step) * level
    targets = origin + np.arange(first, last + 1) * step / level
    below, above = np.full((2, len(targets)), [[3 * low - 2 * high], [3 * high - 2 * low]])
    for _ in range(60):
        middle = (below + above) / 2
        short = stretch(middle) < targets
        below, above = np.where(short, middle, below), np.where(short, above, middle)
    middle[-first] = anchor
    return middle


def _differences(nodes, width=3, behind=1):
    stencils = np.clip(np.arange(len(nodes)) - behind, 0, len(nodes) - width)[:, None]
    stencils = stencils + np.arange(width)
    offsets = nodes[stencils] - nodes[:, None]
    scale = np.abs(offsets).max(axis=1, keepdims=True)
    weights = np.linalg.inv((offsets / scale)[:, :, None] ** np.arange(width))
    where = np.repeat(np.arange(len(nodes)), width), stencils.ravel()
    first, second = weights[:, 1] / scale, 2 * weights[:, 2] / scale**2
    return sparse.csr_array((first.ravel(), where)), sparse.csr_array((second.ravel(), where))


def _slope(nodes, width=3, behind=1):
    by_index, _ = _differences(np.arange(len(nodes), dtype=float), width, behind)
    return _rows(1 / (by_index @ nodes), by_index)


def _rows(factors, matrix):
    return sparse.diags_array(factors) @ matrix


def _ramp(distance):
    """max(distance, 0), averaged over each node's cell."""
    cell = np.abs(np.gradient(distance))
    rounded = (distance + cell / 2) ** 2 / (2 * cell)
    return np.where(np.abs(distance) < cell / 2, rounded, np.maximum(distance, 0.0))


class _Grid:
    def __init__(self, x, terms, reversion, step, level):
        v0, sigma, expiry = terms["v0"], terms["sigma"], terms["expiry"]
        pull, span = terms["kappa"] * terms["theta"], -math.expm1(-reversion * expiry) / reversion
        typical = max(v0, v0 * math.exp(-reversion * expiry) + pull * span)
        top = (math.sqrt(1.5 * typical) + sigma * math.sqrt(8 * span)) ** 2
        width = typical * (0.02 + 1 / (1 + 2 * sigma**2 * span / typical) ** 2)
        step *= min(1.0, math.asinh(top / width) / 5)
        self.x, self.v0 = x, v0
        self.v = v = _stretched(0.0, top, 0.0, [(0.0, width)], step, level)
        dv, dvv = _differences(v)
        drift, spread = pull - reversion * v, v * (v < v[-1])
        self.along = _rows(drift, dv) + _rows(sigma**2 * spread / 2, dvv)
        self.across = _rows(terms["rho"] * sigma * spread, dv)
        self.inside = np.pad(np.ones(len(x) - 2), 1)

    def stepper(self, span, loading, carry=0.0, rate=0.0):
        """For dx = carry x dt + loading sqrt(v) dW. `rate` is by node of x."""
        x, v, inside = self.x, self.v, self.inside
        upwind = _slope(x, 4, 1 if carry > 0 else 2)
        terms = (
            (_rows(inside * loading**2 / 2, _differences(x)[1]), sparse.diags_array(v)),
            (_rows(inside * loading, _slope(x)), self.across),
            (sparse.diags_array(inside), self.along),
            (_rows(inside * carry * x, upwind), sparse.diags_array(1.0 * (v == 0))),
            (_rows(inside * carry * x, _slope(x)), sparse.diags_array(1.0 * (v > 0))),
            (sparse.diags_array(-rate + 0 * x), sparse.eye_array(len(v))),
        )
        exponent = span * sum(sparse.kron(*pair, "csr") for pair in terms)
        exponent.eliminate_zeros()
        fractions = []
        for pole in (pole for pole in _BOTTOM.roots() if pole.imag > 0):
            matrix = (exponent - pole * sparse.eye_array(exponent.shape[0])).tocsc()
            factors = splu(matrix, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0)
            fractions.append((2 * _TOP(pole) / _BOTTOM.deriv()(pole), factors))

        def step(values):
            flat = values.ravel().astype(complex)
            return sum((w * factors.solve(flat)).real for w, factors in fractions).reshape(
                len(x), -1
            )

        return step

    def read(self, values, at):
        line = make_interp_spline(self.v, values, k=5, axis=1)(self.v0)
        return float(make_interp_spline(self.x, line)(at))


def _extrapolated(solve):
    coarse, middle, fine = (solve(level) for level in (1, 2, 4))
    rough, best = middle + (middle - coarse) / 3, fine + (fine - middle) / 3
    return best, abs(best - rough) + abs(fine - middle) / 30


def _unpacked(row, curves):
    terms = {name: values.item() for name, values in row.items()}
    curves = curves or Curves.flat(terms["rate"], terms["dividend"])
    return terms, curves, math.sqrt(expected_variance(row).item())


def barrier(row, curves=None, density=1.0):
    terms, curves, deviation = _unpacked(row, curves)
    spot, strike, expiry, daily = (terms[n] for n in ("spot", "strike", "expiry", "monitoring"))
    up, sign = (1 if terms["barrier_type"] < 2 else -1), 1 - 2 * terms["option_type"]
    knocks_in, rebate = terms["barrier_type"] % 2, terms.get("rebate", 0.0)
    at_hit, edge = rebate * (1 - knocks_in), math.log(terms["barrier"] / spot)
    days = max(1, round(252 * expiry)) if daily else 1
    dates = np.linspace(0, expiry, days + 1)
    times = np.union1d(dates, curves.knots[curves.knots < expiry])
    move = deviation / math.sqrt(days)
    far = -up * (min(9 * deviation * (1 + deviation), 25.0) + 0.1 * expiry + 0.1)
    low, high = sorted((far, edge + up * daily * (12 * move + 0.03)))
    peaks = [(edge, min(0.2 * move, 0.05 * deviation) if daily else 0.02 * deviation)]
    peaks += [(place, 0.5 * deviation) for place in (0.0, math.log(strike / spot))]

    def solve(level):
        logs = _stretched(low, high, edge, peaks, 0.6 / (1 + min(deviation, 1)) / density, level)
        x = spot * np.exp(logs)
        grid = _Grid(x, terms, terms["kappa"], 0.6 / density, level)
        alive = np.heaviside(up * (edge - logs), 0.5 * daily)[:, None]

        @lru_cache(maxsize=4)
        def stepper(span, carry, rate):
            return grid.stepper(span, x, carry, rate * (daily + (1 - daily) * (logs != edge)))

        values = np.tile(_ramp(sign * (x - strike))[:, None] - rebate * knocks_in, len(grid.v))
        for late, early in itertools.pairwise(times[::-1]):
            if not daily or late in dates:
                values = alive * values + (1 - alive) * at_hit
            if (kept := (spot - curves.escrow(late)) / (spot - curves.escrow(early))) != 1:
                moved = Akima1DInterpolator(x, values)(np.clip(x * kept, x[0], x[-1]))
                values = moved if daily else alive * moved + (1 - alive) * at_hit
            span = late - early
            carry = math.log(curves.growth(late) / curves.growth(early)) / span
            rate = math.log(curves.discount(early) / curves.discount(late)) / span
            count = math.ceil(8 * span / late)
            step = stepper(round(span / count, 12), round(carry, 9), round(rate, 9))
            for _ in range(count):
                values = step(values)
        return grid.read(values, spot)

    out, error = _extrapolated(solve)
    on_forward = {"spot": curves.forward(spot, row["expiry"]), "rate": np.zeros(1)}
    european = find("heston").check(row | on_forward | {"dividend": np.zeros(1)})[0].item()
    return (european * curves.discount(expiry) - out if knocks_in else out), error


def asian(row, curves=None, density=1.0):
    """By Vecer's reduction, with a step between each two fixings. None may have passed."""
    terms, curves, deviation = _unpacked(row, curves)
    dates = np.linspace(terms["first_fixing"], terms["expiry"], int(terms["fixings"]))
    forwards = curves.forward(terms["spot"], dates)
    to_come, ratio = np.cumsum(forwards[::-1]) / forwards.sum(), terms["strike"] / forwards.mean()
    reach = min(8 * deviation * (1 + deviation), 20.0)
    low, high = 1 - max(ratio, 1) * math.exp(reach), 1 - min(ratio, 1) * math.exp(-reach)
    peaks = [(0.0, 0.1 * min(deviation, 0.5)), (1 - ratio, 0.5 * min(deviation, 0.5))]

    def solve(level):
        z = _stretched(low, high, 0.0, peaks, 0.7 / density, level)
        grid = _Grid(z, terms, terms["kappa"] - terms["rho"] * terms["sigma"], 0.6 / density, level)
        values = np.tile(_ramp(z)[:, None], len(grid.v))
        for span, weight in zip(np.diff(dates, prepend=0.0)[::-1], to_come, strict=True):
            step = grid.stepper(span / 2, weight - z)
            values = step(step(values))
        return grid.read(values, 1 - ratio)

    call, error = _extrapolated(solve)
    scale = forwards.mean() * curves.discount(terms["expiry"])
    return scale * (call - terms["option_type"] * (1 - ratio)), scale * error

"""An Asian call on a grid, by Vecer's reduction to one price-like coordinate.

With the share as numeraire, the forward of mean less strike follows dz = (q - z) dX/X, where q is
the weight of the fixings still to come, and the call pays z+. Curves and cash dividends enter only
through the fixings' forwards, which are their weights.
"""

import itertools
import math

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.reference import pde
from minmc_xl.reference.asian import fixing_dates, fixing_forwards, legs
from minmc_xl.reference.base import Job
from minmc_xl.reference.elements import Elements, Focus, graded
from minmc_xl.reference.refinement import Trial, dividend_anchors

_PERIODS = 16
"""At a density of 1. More fixings than this share periods."""
_STEPS = 24
_FEWEST_STEPS = 2


def call(job: Job, like: Job, density: float) -> Trial:
    """The call's value, on `like`'s grid."""
    x = Elements(_edges(like, density))
    v = pde.variance_nodes(like, share_measure=True, finest=0.1, step=0.7 / density)
    grid = pde.Grid(x, v, job, share_measure=True)
    anchors, blend = dividend_anchors(job)
    forward, strike = legs(job.columns, job.curves)
    probes = np.exp(np.array([[0.0], [-0.2], [0.2]]) * min(like.deviation, 1.0))
    values = np.concatenate([_solve(grid, job, spot, density) for spot in anchors], axis=2)
    found = (grid.read(values, 1 - strike / forward * probes) * blend).sum(axis=2)
    scale = forward * job.carry.discount(job["expiry"])
    return Trial(found * scale, grid.work)


def _edges(like: Job, density: float) -> Floats:
    deviation, (forward, strike) = like.deviation, legs(like.columns, like.curves)
    ratios = strike / forward
    reach = min(7 * deviation * (1 + deviation), 12.0)
    low = 1 - max(ratios.max(), 1) * math.exp(reach)
    high = 1 - min(ratios.min(), 1) * math.exp(-reach)
    peak = min(pde.peak_width(like, deviation), 0.5)
    foci = [
        Focus(0.0, 0.0, 0.1 * peak),
        Focus(1 - ratios[0], 1 - ratios[0], min(deviation, 0.5) * ratios[0]),
        Focus(1.0, 1.0, max(math.exp(-2 * deviation), 0.01)),
    ]
    return graded(low, high, foci, 1.0 / density)


def _solve(grid: pde.Grid, job: Job, spot: float, density: float) -> Floats:
    """Today's values. Fixings that share a period act by their mean."""
    z, dates = grid.x.nodes, fixing_dates(job.columns, 0)
    forwards = fixing_forwards(job.carry, spot, dates)
    to_come = np.cumsum(forwards[::-1])[::-1] / forwards.sum()
    spans = np.diff(dates, prepend=0.0)
    cuts = np.linspace(1, len(dates), round(_PERIODS * density) + 1).round().astype(int)
    values = grid.spread(np.maximum(z, 0.0))
    for late, early in itertools.pairwise(np.union1d([0], cuts)[::-1]):
        weights, q = spans[early:late], to_come[early:late]
        if (span := weights.sum()) > 0:
            mean, square = weights @ q / span, weights @ q**2 / span
            count = math.ceil(density * math.hypot(_STEPS * span / dates[-1], _FEWEST_STEPS))
            generator = grid.generator(loading=mean - z, square=square - 2 * mean * z + z * z)
            step = grid.stepper(generator * (span / count), (1, 2))
            for _ in range(count):
                values = step(values)
    return values

"""How fine a grid to use, and what error is left on it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.reference.base import Job, Solution


class Trial(NamedTuple):
    """What one grid gave."""

    values: Floats
    """Shape (3, rows): the prices, and those at a spot on either side, to judge the error by."""
    work: float
    """Nominal seconds."""
    bias: Floats | float = 0.0
    """An allowance, in money, for an error that is the same at every density."""


Scheme = Callable[[Job, Job, float], Trial]
"""Takes a job, the job whose grid to use, and the density of the nodes and time steps."""

_DENSER = 2**0.5
_DEARER = 3.2
"""How much more work the next grid takes."""
_AIMS = (1e-5, 0.4), (1e-4, 4.0), (2e-4, 8.0)
"""An error, and the seconds that one grid may take to get below it. Errors here are shares of
the spot, or of the price where that is more."""
_MOST_SECONDS = 10.0
"""At any effort, so that a row always fits within a sheet's time limit."""
_SIMULATED = 2e-4, 2e-3
"""Roughly a simulation's error: the first, plus the second times the deviation."""
_LEAST_ERRORS = 4e-5, 4e-6, 2e-6
"""By level. Two grids that agree more closely may still share such an error."""
_LEAST_DEVIATION = 1e-10
_ANCHORS = 4


def refined(scheme: Scheme, job: Job, effort: float, like: Solution | None) -> Solution:
    """Prices on denser and denser grids, until they settle; NaN if a simulation would do better.

    The error is the largest change from the grid before, at the spot and on either side of it,
    since at one point the change can be small by chance. The limits are on work, not on the clock,
    so a price does not depend on the machine.
    """
    spots = job.columns["spot"]
    unsolved = Solution(job, spots * math.nan, spots * math.nan)
    if (like and np.isnan(like.price).all()) or not job.deviation > _LEAST_DEVIATION:
        return unsolved
    aims = [
        (max(aim / max(effort, 1.0), 1.5 * _LEAST_ERRORS[-1]), min(effort * most, _MOST_SECONDS))
        for aim, most in _AIMS
    ]
    try:
        if like:
            price = scheme(job, like.job, _DENSER**like.level).values[0]
            nearest = np.abs(np.subtract.outer(spots, like.job.columns["spot"])).argmin(axis=1)
            return Solution(job, price, like.error[nearest], like.level)
        level, coarse = 1, scheme(job, job, 1.0)
        while True:
            fine = scheme(job, job, _DENSER**level)
            sizes = np.maximum(spots, np.minimum(np.abs(fine.values[0]), np.abs(coarse.values[0])))
            least = _LEAST_ERRORS[:level][-1] * sizes
            error = np.maximum(np.abs(fine.values - coarse.values).max(axis=0), least)
            next_seconds = _DEARER * fine.work
            worst = (error / sizes).max()
            if not any(worst > aim and next_seconds < most for aim, most in aims):
                break
            level, coarse = level + 1, fine
    except (RuntimeError, ValueError, ArithmeticError):  # a singular matrix, or values too large
        return unsolved
    poor = (error / sizes).min() > _SIMULATED[0] + _SIMULATED[1] * min(job.deviation, 1.0)
    if poor and effort >= 1:
        return unsolved
    return Solution(job, fine.values[0], error + fine.bias, level, coarse.values[0])


def dividend_anchors(job: Job) -> tuple[Floats, Floats]:
    """The spots to solve for, and each row's weights on them, shape (rows, anchors).

    A move in the spot keeps the cash amounts, so each spot has its own drops in the forward. They
    vary so little that a ladder's are interpolated among a few Chebyshev points.
    """
    spots, taken = job.columns["spot"], float(job.carry.escrow(job["expiry"]))
    if taken == 0:
        return spots[:1], np.ones((len(spots), 1))
    distinct, drops = np.unique(spots), np.log1p(-taken / spots)
    if len(distinct) <= _ANCHORS or np.ptp(drops) > 0.5 * min(job.deviation, 1.0):
        return distinct, 1.0 * np.equal.outer(spots, distinct)
    middle, half = (drops.max() + drops.min()) / 2, np.ptp(drops) / 2
    nodes = np.polynomial.chebyshev.chebpts2(_ANCHORS)
    blend = np.vander((drops - middle) / half, _ANCHORS) @ np.linalg.inv(np.vander(nodes))
    return -taken / np.expm1(middle + half * nodes), blend

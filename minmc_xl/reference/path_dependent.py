"""Barriers and Asians on grids that are refined until they settle, and their references.

The grids are imported on first use, since scipy.sparse is slow to load.
"""

import numpy as np

from minmc_xl.reference import asian, barrier, base
from minmc_xl.reference.base import Job, Solution


@np.errstate(all="ignore")
def barrier_on_grid(job: Job, effort: float, like: Solution | None = None) -> Solution:
    """Rows may differ in the spot and v0."""
    from minmc_xl.reference import barrier_grid, refinement

    return barrier.completed(refinement.refined(barrier_grid.knock_out, job, effort, like))


@np.errstate(all="ignore")
def asian_on_grid(job: Job, effort: float, like: Solution | None = None) -> Solution:
    """Rows may differ in the spot and v0."""
    from minmc_xl.reference import asian_grid, refinement

    return asian.completed(refinement.refined(asian_grid.call, job, effort, like))


BARRIER = base.numerical(
    "Finite differences on denser grids until they settle; the European's formula for a knock-in",
    barrier.exact,
    base.estimator(barrier.by_definition, barrier_on_grid),
)
ASIAN = base.numerical(
    "Finite differences on Vecer's equation, on denser grids until they settle",
    asian.exact,
    base.estimator(asian.by_definition, asian_on_grid),
)

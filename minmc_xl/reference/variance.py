"""The variance's dynamics, as grids and simulations take them. Black-Scholes's stays still."""

from typing import NamedTuple

from minmc_xl.arrays import Floats
from minmc_xl.reference.base import Job


class Variance(NamedTuple):
    """dv = (pull - reversion v) dt + sigma sqrt(v) dW, under the measure in use."""

    pull: float
    reversion: float
    sigma: float
    rho: float

    @classmethod
    def of(cls, job: Job, *, share_measure: bool) -> "Variance":
        if "vol" in job.columns:
            return cls(0.0, 0.0, 0.0, 0.0)
        kappa, theta, sigma, rho = (job[name] for name in ("kappa", "theta", "sigma", "rho"))
        return cls(kappa * theta, kappa - share_measure * rho * sigma, sigma, rho)


def starting_variances(job: Job) -> Floats:
    return job.columns["vol"] ** 2 if "vol" in job.columns else job.columns["v0"]

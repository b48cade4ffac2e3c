"""Barriers and Asians by simulation: the last resort, for inputs that defeat a grid.

Each step draws the integrated variance from an inverse Gaussian law (Abi Jaber's integrated
variance implicit scheme), so the variance is never negative however fast it reverts. The seed is
fixed. A job's rows may differ in the spot, and share their paths.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import exprel

from minmc_xl.arrays import Floats
from minmc_xl.reference import asian, barrier
from minmc_xl.reference.base import Job, Solution
from minmc_xl.reference.deadline import checkpoint
from minmc_xl.reference.variance import Variance, starting_variances

_STEPS = 512
_PATH_STEPS = 1 << 24
"""At an effort of 1."""
_FEWEST_PATHS = 1024
_MOST_VARIANCE = 1e100


def log_martingale(
    job: Job, times: Floats, effort: float, *, share_measure: bool
) -> Iterator[tuple[Floats, Floats]]:
    """Yields ln X at each time after the first, and the variance integrated over the step."""
    pull, reversion, sigma, rho = Variance.of(job, share_measure=share_measure)
    paths = max(round(effort * _PATH_STEPS / max(len(times), _STEPS) / 1024) * 1024, _FEWEST_PATHS)
    random = np.random.default_rng(0)
    variance, logs = np.full(paths, starting_variances(job)[0]), np.zeros(paths)
    for span in np.diff(times):
        checkpoint()
        decay = reversion * span
        kept = span * exprel(-decay)
        pulled = span * (span - kept) / decay if abs(decay) > 1e-6 else span**2 / 2
        mean, slope = variance * kept + pull * pulled, sigma * kept
        # The variance's own noise is a root of noise^2 = normal^2 (mean + slope noise).
        normal, own = random.standard_normal((2, paths))
        middle = slope * normal**2 / 2
        above = middle + np.abs(normal) * np.sqrt(mean + slope * middle / 2)
        below = -(normal**2) * mean / (above + 1e-300)
        noise = np.where(random.random(paths) * (2 * mean + slope * below) <= mean, below, above)
        total = np.maximum(mean + slope * noise, 0.0)
        variance += pull * span - reversion * total + sigma * noise
        variance.clip(0.0, _MOST_VARIANCE, out=variance)
        logs = logs + (share_measure - 0.5) * total + rho * noise
        logs += np.sqrt((1 - rho**2) * total) * own
        yield logs, total


def _by_two_steps(job: Job, payoffs: Callable[[int], Floats]) -> Solution:
    """The error joins two standard errors and the gap to a run with a quarter of the steps."""
    fine, coarse = payoffs(_STEPS), payoffs(_STEPS // 4)
    price, noise = fine.mean(axis=1), fine.std(axis=1) / math.sqrt(fine.shape[1])
    unseen = np.abs(fine).max(axis=1) / fine.shape[1]
    return Solution(job, price, np.hypot(2 * noise + unseen, price - coarse.mean(axis=1)))


@np.errstate(all="ignore")
def barriers(job: Job, effort: float, like: Solution | None = None) -> Solution:
    """Between steps, a continuous barrier is met with a Brownian bridge's chance.

    Steps are shortest at first, when a near barrier is hit most often.
    """
    terms, carry, spots = barrier.KnockOut.of(job), job.carry, job.columns["spot"][:, None]

    def payoffs(steps: int) -> Floats:
        if job["monitoring"]:
            dates, counted = barrier.daily_dates(job, like.job if like else job)
            every = math.ceil(steps / min(len(dates) - 1, _STEPS // 2))
            times = np.linspace(0, job["expiry"], (len(dates) - 1) * every + 1)
            escrows = carry.escrow(counted).repeat(every)[: len(times)]
        else:
            knots = carry.knots[carry.knots < job["expiry"]]
            times = np.union1d(job["expiry"] * np.linspace(0, 1, steps + 1) ** 2, knots)
            escrows = carry.escrow(times)
        growths, discounts = carry.growth(times) / terms.barrier, carry.discount(times)
        x, alive, paid = np.log(spots / terms.barrier), np.ones_like(spots), 0.0 * spots
        paths = log_martingale(job, times, effort, share_measure=terms.in_shares)
        for step, (logs, total) in enumerate(paths, 1):
            start, x = x, np.log(growths[step] * (spots - escrows[step])) + logs
            survives = 1.0 * (terms.up * x < 0)
            if not job["monitoring"]:
                before = np.log(growths[step] * (spots - escrows[step - 1])) + logs
                survives *= -np.expm1(-2 * np.maximum(start * before, 0.0) / (total + 1e-300))
            elif step % every:
                continue
            if terms.at_hit:
                weight = np.exp(-np.maximum(logs, -50.0) * terms.in_shares)
                paid = paid + alive * (1 - survives) * terms.at_hit * discounts[step] * weight
            alive = alive * survives
        numeraire = terms.unit(np.log(growths[-1] * (spots - escrows[-1])))
        return paid + np.where(alive > 0, alive * terms.payoff(x), 0.0) * numeraire * discounts[-1]

    return barrier.completed(_by_two_steps(job, payoffs))


@np.errstate(all="ignore")
def asians(job: Job, effort: float, like: Solution | None = None) -> Solution:
    """Calls come from puts, whose payoff is bounded. Fixings within a step are interpolated."""
    dates = asian.fixing_dates(job.columns, 0)
    forward, strike = asian.legs(job.columns, job.curves)
    weights = np.array([asian.fixing_forwards(job.carry, s, dates) for s in job.columns["spot"]])
    weights *= (forward / weights.sum(axis=1))[:, None]

    def payoffs(steps: int) -> Floats:
        gaps = len(dates) - 1
        later = gaps * math.ceil(steps / 2 / gaps) if gaps < steps else steps
        early = np.linspace(0, dates[0], steps // 2, endpoint=False)
        times = np.concatenate([early, np.linspace(dates[0], dates[-1], later + 1)])
        place = len(early) - 1 + np.linspace(0, later, len(dates))
        mean = np.zeros((len(forward), 1))
        for step, (logs, _) in enumerate(log_martingale(job, times, effort, share_measure=False)):
            if (shares := np.maximum(1 - np.abs(place - step), 0.0)).any():
                mean = mean + np.outer(weights @ shares, np.exp(logs))
        calls = np.maximum(strike[:, None] - mean, 0.0) + (forward - strike)[:, None]
        return calls * job.carry.discount(job["expiry"])

    return asian.completed(_by_two_steps(job, payoffs))

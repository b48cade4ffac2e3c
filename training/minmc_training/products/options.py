"""What all calls and puts share: how their strikes are drawn, and their payoffs averaged."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from minmc_training.interfaces import Draws, Law, Measure, Summary, Tensors
from minmc_training.lognormal import black, erf_cdf
from minmc_training.simulation.paths import Paths

STATED_STRIKES = 2.0
"""Standard deviations within which test strikes lie, but for the far ones."""
FAR_SHARE = 0.1
"""The share of test points that is drawn as widely as for training."""
_FARTHEST = 40.0


def sign_of(inputs: Tensors) -> Tensor:
    """+1 for a call and -1 for a put."""
    return 1 - 2 * inputs["option_type"]


def carry_measure(inputs: Tensors) -> Measure:
    return Measure(inputs["rate"] - inputs["dividend"], "rate minus dividend")


def far_points(draws: Draws) -> Tensor:
    """(1, sets): where terms are drawn over all that a ladder can reach."""
    return draws.uniform(1) < (1.0 if draws.training else FAR_SHARE)


def draw_deviations(draws: Draws, count: int) -> Tensor:
    """Strikes in standard deviations: for training, dense at the money with very long tails."""
    centred = 2 * draws.uniform(count) - 1
    wide = 1.1 * torch.tan(centred * math.atan(_FARTHEST / 1.1))
    return torch.where(far_points(draws), wide, STATED_STRIKES * centred)


def draw_log_strikes(draws: Draws, deviation: Tensor, count: int) -> Tensor:
    return (draw_deviations(draws, count) * deviation).clamp(-6, 4)


def draw_option_types(draws: Draws, log_strike: Tensor, law: Summary | None = None) -> Tensor:
    """For training, the side with less noise: out of the money, unless `law` is wild for calls."""
    if not draws.training:
        return (draws.uniform(1) < 0.5).double()
    is_put = log_strike < 0
    return (is_put if law is None else is_put | has_wild_calls(law)).double()


def has_wild_calls(law: Summary) -> Tensor:
    """Where the law is so wide, or volatility rises so far with the spot, that calls are noisy."""
    return (law.skew * law.spread * law.deviation > 0.06 * (1 - law.spread)) | (law.deviation > 0.8)


def mean_payoffs(
    paths: Paths,
    payoff: Callable[..., Tensor],
    observed: tuple[Tensor, ...],
    terms: tuple[Tensor, ...],
) -> Tensor:
    """`payoff(*observed, *one contract's terms)` for each contract, as (..., contracts, sets)."""
    payoff = paths.fused(payoff)
    contracts = torch.stack(torch.broadcast_tensors(*terms), dim=1).float()[..., None]
    return torch.stack([payoff(*observed, *contract) for contract in contracts], dim=-2)


def conditional_payoffs(paths: Paths, law: Law, log_strike: Tensor, sign: Tensor) -> Tensor:
    """The weighted means of calls and puts on the exponential of one asset's change."""
    assert law.weight is not None
    (mean,), (variance,) = law.mean, law.variance
    observed = (*paths.fused(_forward_and_vol)(mean, variance), law.weight)
    return mean_payoffs(paths, _mean_black, observed, (log_strike, sign))


def _forward_and_vol(mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    return mean + 0.5 * variance, variance.clamp(min=1e-20).sqrt()


def _mean_black(
    log_forward: Tensor, total_vol: Tensor, weight: Tensor, log_strike: Tensor, sign: Tensor
) -> Tensor:
    return (weight * black(log_forward, log_strike, total_vol, sign, erf_cdf)).mean(dim=-1)


def plain_payoff(excess: Tensor, excess_strike: Tensor, sign: Tensor) -> Tensor:
    """The mean of a call or put. Both are given less 1, which keeps their digits in float32."""
    return (sign * (excess - excess_strike)).clamp(min=0).mean(dim=-1)

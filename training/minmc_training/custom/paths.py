"""What a user's payoff sees of a simulation: the spot on each fixing, and its extremes between."""

from collections.abc import Collection
from itertools import accumulate

import torch
from torch import Tensor

from minmc_training.interfaces import Move
from minmc_training.lognormal import normal_cdf
from minmc_training.simulation.simulator import Simulator, advance

EXTREMES = {"highs": 1.0, "lows": -1.0}


def observe(simulator: Simulator, wanted: Collection[str]) -> dict[str, Tensor]:
    """`spots` and the wanted extremes as (fixings, sets, paths), for a spot of 1; and `times`."""
    ends = [end - 1 for end in accumulate(simulator.cuts)]
    walk = simulator.walk()
    sides = {name: side for name, side in EXTREMES.items() if name in wanted}
    exponentials = {
        name: -normal_cdf(simulator.normals.factor(len(simulator.dates))).log() for name in sides
    }
    log_spot = simulator.full(0)
    seen = {name: log_spot.new_empty(len(ends), *log_spot.shape) for name in ("spots", *sides)}
    furthest: dict[str, Tensor] = {}
    fixing = 0
    for date, (move, normal, carry) in enumerate(walk):
        before, log_spot = log_spot, simulator.fused(advance)(log_spot, move, normal, carry)
        for name, side in sides.items():
            peak = _peak(side * before, side * log_spot, move, exponentials[name][date])
            furthest[name] = torch.maximum(furthest[name], peak) if name in furthest else peak
        if date == ends[fixing]:
            torch.exp(log_spot, out=seen["spots"][fixing])
            for name, side in sides.items():
                torch.exp(side * furthest.pop(name), out=seen[name][fixing])
            fixing += 1
    return seen | {"times": torch.stack([simulator.dates[end] for end in ends]).float()}


def _peak(start: Tensor, end: Tensor, move: Move, exponential: Tensor) -> Tensor:
    """A draw of the maximum of a Brownian bridge, which is exact at a constant volatility."""
    variance = move.variance if move.own_share is None else move.variance / move.own_share
    reach = torch.addcmul((end - start).square(), variance, 2 * exponential).sqrt()
    return (start + end + reach) / 2

"""Heston with lognormal jumps in the spot."""

from collections.abc import Iterator

import torch
from torch import Tensor

from minmc_training.interfaces import Law, Measure, Step, Summary, Tensors
from minmc_training.lognormal import normal_cdf
from minmc_training.processes.heston import Heston
from minmc_training.simulation.normals import for_sets
from minmc_training.simulation.simulator import Simulator
from minmc_xl.surrogate.card import Input

_MOST_JUMPS = 96
_SUMMED = 2
"""In the terminal law, counts of jumps below this are summed over rather than drawn."""


class Bates(Heston):
    later_inputs = (
        Input("jump_intensity", "Expected jumps per year", "number", "parameter", 0, 100),
        Input("jump_mean", "Mean of the log jump", "number", "parameter", -3, 3),
        Input("jump_vol", "Standard deviation of the log jump", "number", "parameter", 0, 3),
    )
    conventions = (
        *Heston.conventions,
        "The spot also jumps, jump_intensity times a year, by a factor whose log is normal. "
        "The drift is compensated. Vega leaves the jumps unchanged.",
    )

    def summary(self, inputs: Tensors, horizon: Tensor) -> Summary:
        diffusion = super().summary(inputs, horizon)
        mean, vol = inputs["jump_mean"], inputs["jump_vol"]
        jumps = inputs["jump_intensity"] * horizon
        square = mean * mean + vol * vol
        variance = diffusion.variance + jumps * square
        share = jumps * square / variance
        size = square.sqrt()
        features = [
            *diffusion.features,
            share,
            jumps.log(),
            mean / size,
            (size / diffusion.deviation).log(),
        ]
        modes = _modes(diffusion.variance, jumps, mean, vol * vol)
        measures = diffusion.measures | {
            "jump_share": Measure(share, "the jumps' share of the variance"),
            "expected_jumps": Measure(jumps, "jump_intensity times the time"),
        }
        spread = diffusion.spread + share * (1 - diffusion.spread)
        return Summary(variance, variance.sqrt(), spread, diffusion.skew, features, measures, modes)

    def steps(self, simulator: Simulator) -> Iterator[Step]:
        expected, drift, mean, variance = _jumps(simulator)
        uniforms = normal_cdf(simulator.normals.factor(len(expected)))
        for period, step in enumerate(super().steps(simulator)):
            count = _inverse(_chances(expected[period]), uniforms[period])
            jumped = step.mean + drift[period] + count * mean
            yield step._replace(mean=jumped, jump_variance=count * variance)

    def terminal_law(self, simulator: Simulator) -> Law:
        """Stratified by the count of jumps."""
        (expected,), (drift,), mean, variance = _jumps(simulator)
        (step,) = super().steps(simulator)
        law, (count, weight) = step.law(), _by_strata(expected, simulator)
        before, spread = (part.repeat(1, _SUMMED + 1) for part in (law.mean, law.variance))
        return Law(before + drift + count * mean, spread + count * variance, weight)


def _jumps(simulator: Simulator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each period's expected count and compensating drift; a log jump's mean and variance."""
    mean, vol = simulator.inputs["jump_mean"], simulator.inputs["jump_vol"]
    expected = simulator.inputs["jump_intensity"] * simulator.periods
    drift = -expected * torch.expm1(mean + vol**2 / 2)
    return expected, drift.float(), mean.float(), vol.float() ** 2


def _modes(
    diffusion: Tensor, jumps: Tensor, mean: Tensor, variance: Tensor
) -> list[tuple[Tensor, Tensor, Tensor]]:
    """The log spot after no jump, one, two, and more."""
    drift, none = jumps * (1 - (mean + 0.5 * variance).exp()), (-jumps).exp()
    chances = [none, none * jumps, none * jumps * jumps / 2]
    modes = [
        (chance, drift + count * mean, (diffusion + count * variance).sqrt())
        for count, chance in enumerate(chances)
    ]
    many, scatter = jumps + 9 / (3 + jumps + jumps * jumps / 4), jumps * jumps / (jumps + 3)
    width = (diffusion + many * variance + scatter * mean * mean).sqrt()
    return [*modes, (1 - chances[0] - chances[1] - chances[2], drift + many * mean, width)]


def _by_strata(expected: Tensor, simulator: Simulator) -> tuple[Tensor, Tensor]:
    """Counts and weights for the paths run once with each few jumps, and once with more."""
    chances = _chances(expected)
    few, many = chances[:, :_SUMMED], chances[:, _SUMMED:]
    rest = many.sum(dim=1, keepdim=True)
    uniform = normal_cdf(simulator.normals.factor(1)[0])
    counts = [*map(simulator.full, range(_SUMMED)), _SUMMED + _inverse(many / rest, uniform)]
    weight = (_SUMMED + 1) * torch.cat([few, rest], dim=1).float()
    return torch.cat(counts, dim=1), weight.repeat_interleave(simulator.shape[1], dim=1)


def _chances(mean: Tensor) -> Tensor:
    """Poisson's probabilities, (sets, counts)."""
    count = torch.arange(_MOST_JUMPS, device=mean.device, dtype=mean.dtype)
    return (torch.xlogy(count, mean) - mean - torch.lgamma(count + 1)).exp()


def _inverse(chances: Tensor, uniform: Tensor) -> Tensor:
    """Indices (sets, paths), by inverting each set's distribution function."""
    table = chances.cumsum(dim=1).float()
    uniform = for_sets(uniform, len(table)).expand(len(table), -1).contiguous()
    return torch.searchsorted(table, uniform, out_int32=True).float()

"""Options on a quantity whose law is fitted as a mixture of lognormals.

The network never sees the strike. Prices are therefore convex in it, keep parity, and fade to
the payoff however far from the money.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from minmc_training.interfaces import Measure, Space, Tensors
from minmc_training.lognormal import erf_cdf
from minmc_training.spaces.perceptron import Perceptron, Size


class Components(NamedTuple):
    """Each (components, sets), or (components, 1, sets) for many contracts. The mean is 1."""

    weight: Tensor
    log_forward: Tensor
    deviation: Tensor

    def mean(self, values: Tensor) -> Tensor:
        """Over the components, as (contracts, sets)."""
        return (self.weight * values).sum(dim=0, keepdim=values.ndim == 2)


def price_weight(deviation: Tensor) -> Tensor:
    """Errors count in spot for a long trade, and against the deviation, like delta, if short."""
    return 1 / deviation + 4


class Mixture(Space):
    """A small network fits the European's law; a large one adds what a gate lets through.

    The gate is zero where the contract is a European: one fixing, or a start today.
    """

    needs: tuple[str, ...] = (
        *("features", "more_features", "gate", "deviation", "spread", "strike", "sign"),
    )
    outputs_per_component = 3
    ladder: Tensor

    def __init__(self, sample: Tensors, size: Size) -> None:
        super().__init__()
        self.count = size.components
        small = Size(size.width // 2, size.depth - 1)
        self.european = Perceptron(sample["features"], 3 * self.count, small)
        both = torch.cat([sample["features"], sample["more_features"]])
        self.exotic = Perceptron(both, self.outputs_per_component * self.count, size)
        self.register_buffer("ladder", torch.linspace(-3.5, 2.0, self.count)[:, None])

    def _outputs(self, at: Tensors) -> tuple[Tensor, Tensor]:
        both = torch.cat([at["features"], at["more_features"]])
        outputs = self.european(at["features"]), self.exotic(both)
        return outputs if len(at["strike"]) == 1 else (outputs[0][:, None], outputs[1][:, None])

    def _components(self, outputs: Tensor, deviation: Tensor, spread: Tensor) -> Components:
        """They start as a ladder of widths, and all become one lognormal as `spread` goes to 0."""
        logit, shift, width = outputs.split(self.count)
        ladder = self.ladder if outputs.ndim == 2 else self.ladder[:, None]
        weight = (logit - 0.15 * (ladder + 0.5) ** 2).exp()
        weight = weight / weight.sum(dim=0, keepdim=True)
        widths = (spread * (width + ladder)).exp()
        deviations = deviation * 50 * widths / (49 + widths)
        log_forward = spread * shift * (deviation + deviations) / (1 + deviations)
        mean = (weight * log_forward.exp()).sum(dim=0, keepdim=True)
        return Components(weight, log_forward - mean.log(), deviations)

    @staticmethod
    def _option(law: Components, strike: Tensor, sign: Tensor) -> Tensor:
        """The out-of-the-money option in float32, plus parity in the precision of `strike`."""
        is_high = strike > 1
        side = 2 * is_high.float() - 1
        positive = strike.float().clamp(min=1e-12)
        signed = side * law.deviation
        d1 = (law.log_forward - positive.log()) / signed + 0.5 * signed
        legs = law.log_forward.exp() * erf_cdf(d1) - positive * erf_cdf(d1 - signed)
        time_value = (side * law.mean(legs)).clamp(min=0)
        in_the_money = (sign < 0) == is_high
        return time_value.to(strike.dtype) + in_the_money.to(strike.dtype) * sign * (1 - strike)

    def _unit_price(self, at: Tensors) -> Tensor:
        european, exotic = self._outputs(at)
        outputs = european + at["gate"].float() * exotic
        law = self._components(outputs, at["deviation"].float(), at["spread"].float())
        return self._option(law, at["strike"], at["sign"])

    def forward(self, at: Tensors) -> tuple[Tensor, dict[str, Measure]]:
        return at["scale"] * self._unit_price(at), {}

    def residuals(self, at: Tensors, labels: Tensor) -> Tensor:
        return (self._unit_price(at) - labels) * price_weight(at["deviation"] + 1e-3)

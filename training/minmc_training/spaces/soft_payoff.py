"""A European's price as a smoothed payoff, with no pricing formula in it."""

import torch
from torch import Tensor

from minmc_training.interfaces import Measure, Space, Tensors
from minmc_training.spaces.perceptron import Perceptron, Size, per_contract


class SoftPayoff(Space):
    """width ln(1 + exp(payoff / width)), where the network gives the width.

    Whatever the width, that is above the payoff, and a call less a put is the forward contract.
    """

    needs = ("features", "deviation", "moneyness", "sign")

    def __init__(self, sample: Tensors, size: Size) -> None:
        super().__init__()
        self.network = Perceptron(_features(sample), 1, size)

    def _unit_price(self, at: Tensors) -> Tensor:
        log_strike = at["moneyness"].double() * at["deviation"]
        fitted = self.network(_features(at)).reshape(log_strike.shape).double()
        width = 0.55 * at["deviation"] * (0.2 * fitted + 0.5 * log_strike).exp()
        payoff = at["sign"] * (1 - log_strike.exp())
        return width * (1 + (payoff / width).exp()).log()

    def forward(self, at: Tensors) -> tuple[Tensor, dict[str, Measure]]:
        return at["scale"] * self._unit_price(at), {}

    def residuals(self, at: Tensors, labels: Tensor) -> Tensor:
        wings = torch.cosh(at["moneyness"] * 0.8)  # their small vega magnifies an error in vol
        return (self._unit_price(at) - labels) * wings / at["deviation"]


def _features(at: Tensors) -> Tensor:
    return per_contract(at["features"], [at["moneyness"].float()])

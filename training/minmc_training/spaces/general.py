"""Any price, as a network of whatever features the payoff gives."""

import torch
from torch import Tensor

from minmc_training.interfaces import Measure, Space, Tensors
from minmc_training.spaces.perceptron import Perceptron, Size

_SLOPE_SCALE = 0.3
TWIN_WEIGHT = 4.0
"""Of the difference between two labels that share their paths, against their mean."""


class General(Space):
    """The network gives a level and a slope by each feature, since prices are full of products.

    The output is scaled to the labels, and stays above zero if none of them is below.
    """

    needs = ("features",)
    centre: Tensor
    spread: Tensor
    softness: Tensor
    positive: Tensor

    def __init__(self, sample: Tensors, size: Size) -> None:
        super().__init__()
        self.network = Perceptron(sample["features"], 1 + len(sample["features"]), size)
        for name in ("centre", "spread", "softness", "positive"):
            self.register_buffer(name, torch.ones((), dtype=torch.float64))

    def adapt(self, labels: Tensor) -> None:
        self.centre.copy_(labels.mean())
        self.spread.copy_(labels.std().nan_to_num().clamp(min=1e-6))
        # The second term keeps the exponential, and its square in gamma, within range.
        self.softness.copy_(torch.maximum(self.spread / 20, labels.abs().max() / 200))
        self.positive.copy_(labels.min() > -1e-3 * self.spread)

    def _unit_price(self, at: Tensors) -> Tensor:
        features, network = at["features"].flatten(1), self.network
        outputs = network(features)
        standard = (features - network.centre) * (_SLOPE_SCALE / network.width[:, None])
        value = outputs[:1] + (outputs[1:] * standard).sum(dim=0, keepdim=True)
        free = self.centre + self.spread * value.double()
        above_zero = self.softness * (1 + (free / self.softness).exp()).log()
        return free + self.positive * (above_zero - free)

    def forward(self, at: Tensors) -> tuple[Tensor, dict[str, Measure]]:
        return at["scale"] * self._unit_price(at), {}

    def residuals(self, at: Tensors, labels: Tensor) -> Tensor:
        residuals = (self._unit_price(at).view_as(labels) - labels) / self.spread
        if len(labels) == 1:
            return residuals
        first, second = residuals
        return torch.stack([(first + second) / 2, TWIN_WEIGHT * (first - second)])

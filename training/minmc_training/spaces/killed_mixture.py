"""Barrier options, from a mixture of Brownian motions that are killed at the barrier."""

import math

import numpy as np
import torch
from scipy.special import erfcx
from torch import Tensor

from minmc_training.interfaces import Measure, Tensors
from minmc_training.lognormal import erf_cdf
from minmc_training.spaces.mixture import Components, Mixture, price_weight
from minmc_training.spaces.noise import Noise
from minmc_training.spaces.perceptron import Size, per_contract


def _mills_coefficients() -> list[float]:
    """Phi(-t) exp(t^2 / 2) is q times a polynomial in q = 4 / (4 + t), to a few parts in 1e6."""
    q = (1 - np.cos(np.linspace(0.01, np.pi, 200))) / 2
    ratio = erfcx((4 / q - 4) / math.sqrt(2)) / 2 / q
    return list(np.polyfit(q, ratio, 7, w=1 / ratio))


_MILLS = _mills_coefficients()
_USUAL_NOISE = 3e-3


class KilledMixture(Mixture):
    """A path that ends y from the barrier has survived with probability 1 - exp(-a - b y).

    For one Brownian motion that is exact, with a = 0 and b = 2 distance / variance. The network
    adjusts a, b and the components. A knock-out is zero at a continuous barrier because b is, and
    a knock-in is the European less the knock-out.
    """

    needs = (*Mixture.needs, "base_spread", "drift", "side", "distance", "shift", "period")
    outputs_per_component = 5

    def __init__(self, sample: Tensors, size: Size) -> None:
        super().__init__(sample, size)
        self.noise = Noise(_contract_features(sample), _USUAL_NOISE, outputs=2)

    def _european_and_knock_out(self, at: Tensors) -> tuple[Tensor, Tensor]:
        single = {name: at[name].float() for name in self.needs}
        european, exotic = self._outputs(at)
        change, killing = exotic.split([3 * self.count, 2 * self.count])
        deviation, spread, growth = single["deviation"], single["base_spread"], at["drift"].exp()
        plain = self._components(european, deviation, spread)
        law = self._components(european + single["gate"] * change, deviation, spread)
        vanilla = growth * self._option(plain, at["strike"] / growth, at["sign"])
        rate, offset = (single["spread"] * killing).split(self.count)
        return vanilla, _knock_out(law, rate, offset, single)

    def forward(self, at: Tensors) -> tuple[Tensor, dict[str, Measure]]:
        vanilla, out = self._european_and_knock_out(at)
        out = out.double()
        out = torch.where(out < vanilla, out, vanilla) * (at["alive"] & (out > 0)).double()
        return at["scale"] * torch.where(at["knocks_in"], vanilla - out, out), {}

    def residuals(self, at: Tensors, labels: Tensor) -> Tensor:
        vanilla, out = self._european_and_knock_out(at)
        errors = (torch.stack([out, vanilla - out]) - labels) * price_weight(at["deviation"])
        return self.noise(_contract_features(at), errors)


def _contract_features(at: Tensors) -> Tensor:
    moneyness = (at["strike"].log() - at["drift"]) / at["deviation"]
    inward, towards = -at["sign"] * moneyness, at["sign"] * at["side"]
    own = [inward / (4 + inward * inward).sqrt(), towards.expand_as(inward)]
    shared = torch.cat([at["features"], at["more_features"]])
    return per_contract(shared, [feature.float() for feature in own])


def _knock_out(law: Components, rate: Tensor, offset: Tensor, at: Tensors) -> Tensor:
    """Undiscounted, for a spot of 1. The live side of the barrier is y > 0."""
    side, distance, strike, width = at["side"], at["distance"], at["strike"], law.deviation
    variance = width * width
    log_forward = law.log_forward + at["drift"]
    centre = distance + side * (log_forward - 0.5 * variance)
    shift = at["shift"] * (width / at["deviation"]) * offset.exp()
    b = 2 * (distance + shift) * rate.exp() / variance
    # With one monitoring date nothing is killed on the way.
    a = b * shift - (1 - at["period"]).clamp(min=1e-20).log()
    forward, signed_width, b_width = log_forward.exp(), side * width, b * width

    def beyond(y: Tensor) -> Tensor:
        """The integral of (spot - strike) over the surviving paths that end beyond y."""
        u = (y - centre) / width
        direct = forward * erf_cdf(signed_width - u) - strike * erf_cdf(-u)
        killed = -a - b * y - 0.5 * u * u
        at_y = side * (y - distance)
        images = _tail(killed + at_y, u + b_width - signed_width) - strike * _tail(
            killed, u + b_width
        )
        return law.mean(direct - images)

    from_strike = beyond((distance + side * strike.log()).clamp(min=0))
    pays_away = at["sign"] * side > 0
    return at["sign"] * torch.where(pays_away, from_strike, beyond(0 * distance) - from_strike)


def _tail(log_height: Tensor, t: Tensor) -> Tensor:
    """exp(log_height + t^2 / 2) Phi(-t), which is moderate even where its factors overflow."""
    is_right = t > 0
    flip = 2 * is_right.float() - 1
    q = 4 / (4 + flip * t)
    ratio = _MILLS[0] * q
    for coefficient in _MILLS[1:]:
        ratio = (ratio + coefficient) * q
    left = 0.5 * (1 - flip)
    whole = left * (log_height + 0.5 * left * t * t).clamp(-60, 20).exp()
    return whole + flip * ratio * log_height.clamp(min=-60).exp()

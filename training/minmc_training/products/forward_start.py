"""Calls and puts whose strike is set later, as a share of the spot."""

import torch
from torch import Tensor

from minmc_training import market
from minmc_training.interfaces import Draws, Measure, Product, Summarise, Tensors, stack
from minmc_training.products import options
from minmc_training.simulation.paths import Paths
from minmc_xl.surrogate.card import Input

MONEYNESS = Input(
    "moneyness", "The strike over the spot at start (1 is at the money)", low=1e-6, high=20
)
START = Input("start", "When the strike is set", "years", low=0, high=100, at_most="expiry")


class ForwardStart(Product):
    inputs = (*(MONEYNESS if item is market.STRIKE else item for item in market.VANILLA), START)
    conventions = (
        "The strike is moneyness times the spot at start, and the option pays at expiry. Both "
        "times count from today, and theta ages both.",
    )

    def draw_terms(self, inputs: Tensors, draws: Draws) -> dict[str, Tensor]:
        """Starts are even in time, but for some that are very early or very late."""
        kind, where = draws.uniform(1), draws.uniform(1)
        extreme = torch.where(kind < 0.1, where**4, 1 - 1e-6**where)
        share = torch.where(options.far_points(draws) & (kind < 0.25), extreme, where)
        return {"start": share.clamp(max=1 - 1e-6) * inputs["expiry"]}

    def draw_contracts(self, inputs: Tensors, summarise: Summarise, draws: Draws) -> Tensors:
        law = summarise(inputs, inputs["expiry"])
        deviation = _forward_variance(inputs, summarise, law.variance).sqrt()
        log_strike = options.draw_log_strikes(draws, deviation, draws.contracts).clamp(max=2.6)
        return {
            "moneyness": (log_strike + _carry(inputs)).exp(),
            "option_type": options.draw_option_types(draws, log_strike, law),
        }

    def dates(self, inputs: Tensors) -> Tensor:
        return torch.cat([inputs["start"], inputs["expiry"]])

    def mean_cash_flows(self, inputs: Tensors, paths: Paths) -> Tensor:
        before, after = paths.laws()
        (spot_at_start,) = (before.mean + before.variance / 2).exp()
        # Its mean is known to be 1. Imposing that removes most of its noise, for a bias of order
        # 1 / paths.
        spot_at_start = spot_at_start / spot_at_start.mean(dim=1, keepdim=True)
        terms = (inputs["moneyness"].log() - _carry(inputs), options.sign_of(inputs))
        return options.conditional_payoffs(paths, after._replace(weight=spot_at_start), *terms)

    def coordinates(
        self, inputs: Tensors, summarise: Summarise
    ) -> tuple[dict[str, Tensor], dict[str, Measure]]:
        expiry = inputs["expiry"]
        law = summarise(inputs, expiry)
        variance = _forward_variance(inputs, summarise, law.variance)
        waited = inputs["start"] / expiry
        life = 1 - waited
        more = [waited, life.sqrt(), (life + 1e-3).log(), (variance / (law.variance * life)).log()]
        coordinates = {
            "features": stack([*law.features, law.deviation]),
            "more_features": stack(more),
            "gate": 2 * waited / (waited + 0.25),
            "deviation": variance.sqrt(),
            "spread": law.spread,
            "strike": inputs["moneyness"] * (-_carry(inputs)).exp(),
            "sign": options.sign_of(inputs),
            "scale": inputs["spot"] * (-inputs["dividend"] * expiry).exp(),
        }
        return coordinates, law.measures | {
            "life": Measure(life, "the time from start to expiry, over the expiry")
        }


def _carry(inputs: Tensors) -> Tensor:
    return (inputs["rate"] - inputs["dividend"]) * (inputs["expiry"] - inputs["start"])


def _forward_variance(inputs: Tensors, summarise: Summarise, whole: Tensor) -> Tensor:
    return whole - summarise(inputs, inputs["start"]).variance

"""Calls and puts on the arithmetic average of equally spaced fixings."""

import torch
from torch import Tensor

from minmc_training import market
from minmc_training.interfaces import Draws, Measure, Product, Summarise, Tensors, stack
from minmc_training.market import FIRST_FIXING
from minmc_training.products import options
from minmc_training.simulation.paths import Paths
from minmc_xl.surrogate.card import Input

_SEASONED = "past_fixings"


class Asian(Product):
    """Past fixings only move the strike, so the network sees the future average alone."""

    inputs = (
        *market.VANILLA,
        Input("fixings", "Future fixings, the last at expiry", "count", low=0, high=100_000),
        Input(_SEASONED, "Fixings already made", "count", low=0, high=100_000, default=0),
        Input(
            "past_average",
            "Mean of the past fixings",
            "money",
            low=1e-100,
            needed_with=_SEASONED,
            stand_in=("spot",),
        ),
        FIRST_FIXING,
    )
    conventions = (
        "The strike applies to the arithmetic mean of all fixings, past and future; it pays at "
        "expiry. Future fixings are equally spaced from first_fixing to expiry.",
        "Theta ages first_fixing with the expiry.",
    )
    shared = ("fixings",)

    def draw_terms(self, inputs: Tensors, draws: Draws) -> dict[str, Tensor]:
        """New trades, seasoned ones, and averaging that begins later."""
        fixings, kind, where = inputs["fixings"], draws.uniform(1), draws.uniform(1)
        share = torch.where(
            kind < 0.3, 1 / fixings, torch.where(kind < 0.6, where / fixings, where)
        )
        past = torch.zeros_like(fixings)
        if not draws.training:
            past = ((kind >= 0.3) & (kind < 0.6)) * (2 * fixings * draws.uniform(1)).ceil()
        first = torch.where(fixings > 1, share, 1) * inputs["expiry"]
        return {"first_fixing": first, _SEASONED: past}

    def draw_contracts(self, inputs: Tensors, summarise: Summarise, draws: Draws) -> Tensors:
        law = summarise(inputs, _typical_time(inputs))
        deviation = law.deviation
        log_strike = options.draw_log_strikes(draws, deviation, draws.contracts)
        past_average = ((2 * draws.uniform(1) - 1) * deviation).exp()
        future, past = inputs["fixings"], inputs[_SEASONED]
        strike = future * _growth(inputs) * log_strike.exp() + past * past_average
        return {
            "strike": strike / (future + past),
            "past_average": past_average,
            "option_type": options.draw_option_types(draws, log_strike, law),
        }

    def dates(self, inputs: Tensors) -> Tensor:
        return market.fixing_dates(inputs)

    def mean_cash_flows(self, inputs: Tensors, paths: Paths) -> Tensor:
        total = paths.full(0)
        for fixing in paths.fixings():
            total = paths.fused(_add_excess)(total, fixing.log_spot)
        growth = _growth(inputs)
        excess = (total / len(paths.dates) - (growth - 1).T.float()) / growth.T.float()
        terms = (_unit_strike(inputs, growth) - 1, options.sign_of(inputs))
        return options.mean_payoffs(paths, options.plain_payoff, (excess,), terms)

    def coordinates(
        self, inputs: Tensors, summarise: Summarise
    ) -> tuple[dict[str, Tensor], dict[str, Measure]]:
        expiry, fixings = inputs["expiry"], inputs["fixings"]
        law = summarise(inputs, _typical_time(inputs))
        growth, carry = _growth(inputs), options.carry_measure(inputs)
        window = 1 - inputs["first_fixing"] / expiry
        coordinates = {
            "features": stack([*law.features, law.deviation]),
            "more_features": stack([window, 1 / fixings, carry.value * expiry * window]),
            "gate": window,
            "deviation": law.deviation,
            "spread": law.spread + 0.3 * window * law.deviation,
            "strike": _unit_strike(inputs, growth),
            "sign": options.sign_of(inputs),
            "scale": inputs["spot"]
            * growth
            * (-inputs["rate"] * expiry).exp()
            * (fixings / (fixings + inputs[_SEASONED])),
        }
        early = torch.where(fixings > 1, torch.zeros_like(window), window)
        return coordinates, summarise(inputs, expiry).measures | {
            "carry": carry,
            "strike_ratio": Measure(coordinates["strike"], "the strike left, over the forward"),
            "lone_fixing": Measure(early, "a single fixing is at expiry; this is its lead"),
        }


def _add_excess(total: Tensor, log_spots: Tensor) -> Tensor:
    (log_spot,) = log_spots
    return total + torch.expm1(log_spot)


def _typical_time(inputs: Tensors) -> Tensor:
    """When the log spot has the variance of the fixings' mean log, at a constant volatility."""
    first, fixings = inputs["first_fixing"], inputs["fixings"]
    return first + (inputs["expiry"] - first) * (2 - 1 / fixings) / 6


def _growth(inputs: Tensors) -> Tensor:
    """The mean of the fixings' forwards, over the spot."""
    first, expiry, fixings = inputs["first_fixing"], inputs["expiry"], inputs["fixings"]
    carry = inputs["rate"] - inputs["dividend"]
    half_step = carry * (expiry - first) / (2 * (fixings - 1).clamp(min=1))
    middle = (carry * (first + expiry) / 2).exp()
    return middle * _sinh_over_x(fixings * half_step) / _sinh_over_x(half_step)


def _sinh_over_x(x: Tensor) -> Tensor:
    """By its series, which is smooth at zero carry and good to 1e-9 for |x| up to 0.7."""
    y = x * x
    return 1 + y / 6 * (1 + y / 20 * (1 + y / 42 * (1 + y / 72)))


def _unit_strike(inputs: Tensors, growth: Tensor) -> Tensor:
    """What the future average must beat, over its forward. Below zero, a call is sure to pay."""
    strike = inputs["strike"]
    left = strike + (strike - inputs["past_average"]) * inputs[_SEASONED] / inputs["fixings"]
    return left / (inputs["spot"] * growth)

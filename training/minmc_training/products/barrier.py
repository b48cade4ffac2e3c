"""Calls and puts that a barrier knocks in or out."""

import math

import torch
from torch import Tensor

from minmc_training import market
from minmc_training.interfaces import Draws, Measure, Product, Summarise, Tensors, stack
from minmc_training.products import options
from minmc_training.simulation.paths import Paths
from minmc_xl.surrogate.card import Input

DAYS_A_YEAR = 252
STATED_BARRIERS = 2.5
"""Standard deviations within which test barriers lie, but for the far ones."""
_DISCRETE_SHIFT = 0.5826
"""A discrete barrier acts like a continuous one this many of a period's deviations further off
(Broadie, Glasserman and Kou, 1997)."""


def _choice(name: str, description: str, *choices: str, default: float | None = 0) -> Input:
    return Input(name, description, "choice", "contract", 0, len(choices) - 1, default, choices)


class Barrier(Product):
    """Each path keeps its extremes, and so labels any barrier under either monitoring."""

    inputs = (
        *market.VANILLA,
        Input("barrier", "Barrier level, in the currency of the spot", "money", low=1e-100),
        _choice(
            "barrier_type",
            "up-out, up-in, down-out or down-in",
            *("up-out", "up-in", "down-out", "down-in"),
            default=None,
        ),
        _choice("monitoring", "continuous or daily", "continuous", "daily"),
        _choice("knocked", "TRUE if the barrier was hit before today", "false", "true"),
    )
    conventions = (
        "No rebate. A spot at or beyond the barrier today has knocked, under either monitoring.",
        "Daily monitoring has max(1, round(252 expiry)) equally spaced dates, the last at expiry. "
        "Theta holds their number fixed.",
    )
    shared = ("expiry",)
    extremes = ("lows", "highs")
    contracts_per_row = 8
    within_row = ("strike", "option_type")

    def draw_contracts(self, inputs: Tensors, summarise: Summarise, draws: Draws) -> Tensors:
        """Runs of contracts that share a barrier and differ in their strikes."""
        deviation = summarise(inputs, inputs["expiry"]).deviation
        run = min(self.contracts_per_row, draws.contracts)
        barriers = draws.contracts // run

        def per_barrier(values: Tensor) -> Tensor:
            return values.repeat_interleave(run, dim=0)

        def coins(count: int) -> Tensor:
            return torch.cat([draws.uniform(1) < 0.5 for _ in range(count)]).double()

        where = draws.uniform(barriers)
        wide = 1.1 * torch.tan(where**1.2 * math.atan(20))
        distance = torch.where(options.far_points(draws), wide, STATED_BARRIERS * where)
        is_down = per_barrier(coins(barriers))
        log_barrier = (1 - 2 * is_down) * (per_barrier(distance) * deviation + 1e-7).clamp(max=4)
        drift = (inputs["rate"] - inputs["dividend"]) * inputs["expiry"] * coins(1)
        log_strike = torch.cat(
            [options.draw_log_strikes(draws, deviation, run) for _ in range(barriers)]
        )
        is_put = coins(draws.contracts)
        if draws.training:  # deep in the money, a contract is mostly noise
            is_put = torch.where(log_strike.abs() > 2.5 * deviation, log_strike < 0, is_put)
        return {
            "strike": (log_strike + drift).exp(),
            "option_type": is_put,
            "barrier": log_barrier.exp(),
            "barrier_type": 2 * is_down + per_barrier(coins(barriers)),
            "monitoring": per_barrier(coins(barriers)),
            "knocked": torch.zeros_like(deviation),
        }

    def dates(self, inputs: Tensors) -> Tensor:
        days = int(_days(inputs["expiry"])[0, 0])
        return torch.arange(1, days + 1, dtype=torch.float64)[:, None] / days * inputs["expiry"]

    def mean_cash_flows(self, inputs: Tensors, paths: Paths) -> Tensor:
        """Both the knock-out and the knock-in, whichever the contract is."""
        daily = (paths.full(0), paths.full(0))
        for fixing in paths.fixings(since_today=True):
            daily = paths.fused(_observe)(fixing.log_spot, *daily)
        assert fixing.low is not None
        assert fixing.high is not None
        observed = (torch.expm1(fixing.log_spot[0]), fixing.low[0], fixing.high[0], *daily)
        terms = (
            inputs["strike"] / inputs["spot"] - 1,
            options.sign_of(inputs),
            (inputs["barrier"] / inputs["spot"]).log(),
            inputs["monitoring"],
        )
        return options.mean_payoffs(paths, _out_and_in, observed, terms)

    def price(self, labels: Tensor, at: Tensors) -> Tensor:
        out = labels[0] * at["alive"]
        return at["scale"] * torch.where(at["knocks_in"], labels.sum(dim=0) - out, out)

    def coordinates(
        self, inputs: Tensors, summarise: Summarise
    ) -> tuple[dict[str, Tensor], dict[str, Measure]]:
        expiry, spot, kind = inputs["expiry"], inputs["spot"], inputs["barrier_type"]
        law, carry = summarise(inputs, expiry), options.carry_measure(inputs)
        is_down = (kind > 1.5).double()
        side = 2 * is_down - 1
        distance = side * (spot / inputs["barrier"]).log()
        alive = (distance > 0) & (inputs["knocked"] < 0.5)
        distance = torch.where(alive, distance, law.deviation)
        period = inputs["monitoring"] / _days(expiry.detach())
        shift = _DISCRETE_SHIFT * period.sqrt()
        drift, far = carry.value * expiry, distance / law.deviation
        # With carry, a variance that is uneven in time changes the price even if it is certain.
        early = summarise(inputs, expiry / 2).variance / law.variance
        uneven = side * drift / law.deviation * (early - 0.5)
        more = [
            side,
            side * law.skew,
            side * law.deviation,
            side * drift / law.deviation,
            1 / (1 + far),
            0.1 / (0.1 + far),
            shift,
            shift / (shift + far + 1e-9),
            uneven / (1 + uneven * uneven).sqrt(),
        ]
        fade = 1 / (1 + far * far / 16)
        coordinates = {
            "features": stack([*law.features, law.deviation]),
            "more_features": stack(more),
            "gate": fade * fade * (1 - period),
            "deviation": law.deviation,
            "spread": (law.spread**2 + 0.5 * uneven**2 / (1 + uneven**2)).sqrt() + 0.2 * shift,
            "base_spread": law.spread,
            "drift": drift,
            "side": side,
            "distance": distance,
            "shift": shift * law.deviation,
            "period": period,
            "strike": inputs["strike"] / spot,
            "sign": options.sign_of(inputs),
            "alive": alive,
            "knocks_in": kind - 2 * is_down > 0.5,
            "scale": spot * (-inputs["rate"] * expiry).exp(),
        }
        return coordinates, law.measures | {
            "carry": carry,
            "strike_ratio": Measure(coordinates["strike"], "the strike over the spot"),
            "barrier_distance": Measure(distance, "the log distance to a live barrier"),
        }


def _days(expiry: Tensor) -> Tensor:
    return (DAYS_A_YEAR * expiry).round().clamp(min=1)


def _observe(log_spots: Tensor, low: Tensor, high: Tensor) -> tuple[Tensor, Tensor]:
    (log_spot,) = log_spots
    return torch.minimum(low, log_spot), torch.maximum(high, log_spot)


def _out_and_in(
    excess: Tensor,
    low: Tensor,
    high: Tensor,
    daily_low: Tensor,
    daily_high: Tensor,
    excess_strike: Tensor,
    sign: Tensor,
    log_barrier: Tensor,
    daily: Tensor,
) -> Tensor:
    low, high = torch.where(daily > 0, daily_low, low), torch.where(daily > 0, daily_high, high)
    hit = (low <= log_barrier) & (log_barrier <= high)
    payoff = (sign * (excess - excess_strike)).clamp(min=0)
    return torch.stack([(payoff * ~hit).mean(dim=-1), (payoff * hit).mean(dim=-1)])

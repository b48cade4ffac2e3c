"""A contract's fixings: equally spaced, from the next one to expiry."""

import torch
from torch import Tensor

from minmc_training.interfaces import Draws, Measure, Tensors
from minmc_training.market import FIRST_FIXING
from minmc_training.recipes.schema import Range
from minmc_xl.surrogate.card import Input

_NEW_TRADES = 0.25
"""The share of draws whose next fixing is a whole period away."""


def schedule_inputs(fixings: Range) -> tuple[Input, ...]:
    only = fixings.low if fixings.low == fixings.high else None
    return (
        Input("fixings", "Future fixings, the last at expiry", "count", low=1, default=only),
        Input("past_fixings", "Fixings already made", "count", low=0, default=0),
        FIRST_FIXING,
    )


def draw_first(inputs: Tensors, draws: Draws, waits: tuple[float, float]) -> Tensor:
    """The next fixing."""
    fixings = inputs["fixings"]
    uniform = draws.uniform(1)
    low, high = waits
    seasoned = (uniform - _NEW_TRADES) / (1 - _NEW_TRADES)
    if draws.training:  # prices change fastest just before a fixing
        seasoned = (1.04 * seasoned - 0.02).clamp(0, 1) ** 1.5
    wait = torch.where(uniform < _NEW_TRADES, min(max(1, low), high), low + (high - low) * seasoned)
    return torch.where(fixings > 1, wait / fixings, 1) * inputs["expiry"]


def measures(inputs: Tensors) -> dict[str, Measure]:
    share = inputs["first_fixing"] / inputs["expiry"]
    lead = torch.where(inputs["fixings"] > 1, torch.zeros_like(share), 1 - share)
    return {
        "wait": Measure(share * inputs["fixings"], "first_fixing over expiry / fixings"),
        "lone_fixing": Measure(lead, "a single fixing is at expiry; this is its lead"),
    }

"""A contract's fixings: equally spaced, from the next one to expiry."""

import math

import torch
from torch import Tensor

from minmc_training.interfaces import Draws, Measure, Tensors
from minmc_training.recipes import Range
from minmc_xl.surrogate.card import Input

_NEW_TRADES = 0.25
"""The share of draws whose next fixing is a whole period away."""
_CELLS = 16
"""Steps to a period, for dynamics whose steps must all be equal."""
SOONEST_ON_CELLS = 2 / _CELLS


def schedule_inputs(fixings: Range) -> tuple[Input, ...]:
    only = fixings.low if fixings.low == fixings.high else None
    return (
        Input("fixings", "Future fixings, the last at expiry", "count", low=1, default=only),
        Input("past_fixings", "Fixings already made", "count", low=0, default=0),
        Input(
            "first_fixing",
            "Time of the next fixing; expiry / fixings for a new trade",
            "years",
            low=0,
            high=100,
            at_most="expiry",
            needed_with="past_fixings",
            stand_in=("expiry", "fixings"),
        ),
    )


def draw_first(inputs: Tensors, draws: Draws, waits: tuple[float, float], even: bool) -> Tensor:
    """The next fixing. With `even` steps it falls on one, the same in all sets of a block."""
    fixings = inputs["fixings"]
    uniform = draws.common if even and draws.common is not None else draws.uniform(1)
    low, high = waits
    seasoned = (uniform - _NEW_TRADES) / (1 - _NEW_TRADES)
    if draws.training:  # prices change fastest just before a fixing
        seasoned = (1.04 * seasoned - 0.02).clamp(0, 1) ** 1.5
    wait = torch.where(uniform < _NEW_TRADES, min(max(1, low), high), low + (high - low) * seasoned)
    share = wait / fixings
    if even:
        rest = _CELLS * (fixings - 1)
        cells = rest * share / (1 - share)
        cells = (
            cells.round().clamp(min=1) if draws.training else (cells + 1e-9).floor() + (wait < 0.5)
        )
        share = cells / (cells + rest)
    return torch.where(fixings > 1, share, 1) * inputs["expiry"]


def measures(inputs: Tensors) -> dict[str, Measure]:
    share = inputs["first_fixing"] / inputs["expiry"]
    lead = torch.where(inputs["fixings"] > 1, torch.zeros_like(share), 1 - share)
    return {
        "wait": Measure(share * inputs["fixings"], "first_fixing over expiry / fixings"),
        "lone_fixing": Measure(lead, "a single fixing is at expiry; this is its lead"),
    }


def cuts(inputs: Tensors, even: bool, fewest: int) -> list[int]:
    """Into how many equal parts each period is cut, to give at least `fewest` in all."""
    fixings = int(inputs["fixings"][0, 0])
    parts = [1] * fixings
    if even and fixings > 1:
        first, expiry = (float(inputs[name][0, 0]) for name in ("first_fixing", "expiry"))
        rest = [_CELLS] * (fixings - 1)
        parts = [round(sum(rest) * first / (expiry - first)), *rest]
    return [part * math.ceil(fewest / sum(parts)) for part in parts]


def dates(inputs: Tensors, parts: list[int]) -> Tensor:
    """The ends of all those parts, as (dates, sets)."""
    first, expiry = inputs["first_fixing"], inputs["expiry"]
    early = torch.arange(1, parts[0] + 1, dtype=torch.float64)[:, None] / parts[0]
    later = torch.linspace(0, 1, sum(parts[1:]) + 1, dtype=torch.float64)[1:, None]
    return torch.cat([early * first, torch.lerp(first, expiry, later)])

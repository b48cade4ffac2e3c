"""Numbers that make no sense together are refused before they are fitted."""

from collections.abc import Sequence

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.quotes.batch import Batch
from minmc_xl.quotes.parity import Pairs, median

_LOWEST_RATE, _HIGHEST_RATE = -0.015, 0.3
"""What parity may imply. The lowest policy rate so far, the Swiss franc's, was -0.75%."""
_MATERIAL = 1e-3
"""A rate that moves a discount factor by less is noise, and harmless."""
_LARGEST_SPOT_DRIFT = 1.5
_LARGEST_BASIS, _LARGEST_CARRY = 0.15, 0.25
"""The first forward's logarithm lies within the basis, plus the carry a year, of the spot's."""
_DISCOUNTS_APART = 0.15
_APART, _APART_THROUGHOUT = 0.1, 0.03
"""How far the vols of calls and puts may differ: at one expiry, and at most of them."""


def require_one_spot(batch: Batch) -> None:
    for name in ("spot", "forward"):
        for smile in batch.smiles() if name in batch else ():
            low, high = batch[name][smile].min(), batch[name][smile].max()
            if high > _LARGEST_SPOT_DRIFT * low > 0:
                raise InputError(
                    f"the {name} runs from {low:g} to {high:g} within one expiry, so the quotes "
                    "are on several underlyings; name them in a column, and set underlying"
                )


def require_usual_rates(rates: Floats, expiries: Floats) -> None:
    excess = np.abs(rates - rates.clip(_LOWEST_RATE, _HIGHEST_RATE))
    excess[np.abs(rates) * expiries < _MATERIAL] = 0
    if excess.any():
        at = excess.argmax()
        cause = "the options are American, or stale" if rates[at] < 0 else "prices are stale"
        raise InputError(
            f"put-call parity gives a rate of {rates[at]:.1%} at {_days(expiries[at])}, as it "
            f"may where {cause}; set rate"
        )


def require_given_rates(batch: Batch, pairs: list[Pairs]) -> None:
    """A discount factor that was given is not far from one that parity determines well."""
    for item in pairs:
        given = batch["discount"][item.puts[0]]
        if len(item.strikes) < 4 or given > 1 - _DISCOUNTS_APART:
            continue
        found, error = item.discount()
        if given + _DISCOUNTS_APART + 5 * error < found < 1.001:
            raise InputError(
                f"the discount factor is {given:.3f} at {_days(item.expiry)}, and put-call parity "
                f"gives {found:.3f}; check rate, which is a decimal, or leave it out"
            )


def require_usual_forwards(batch: Batch, expiries: Sequence[float], found: Sequence[float]) -> None:
    """Those that parity gives are positive, and start near the spot."""
    for expiry, forward in zip(expiries, found, strict=True):
        if not 0 < forward < np.inf:
            raise InputError(
                f"put-call parity gives a forward of {forward:.6g} at {_days(expiry)}; check the "
                "units of strikes and prices, or set premium"
            )
    spot = median(batch["spot"]) if "spot" in batch else found[0]
    if abs(np.log(found[0] / spot)) > _LARGEST_BASIS + _LARGEST_CARRY * expiries[0]:
        raise InputError(
            f"the spot is {spot:.6g}, and put-call parity gives a forward of {found[0]:.6g} at "
            f"{_days(expiries[0])}; set spot, or list the spot's label in ignore"
        )


def require_parity(batch: Batch, pairs: list[Pairs], source: str | None, *, in_coin: bool) -> None:
    """Calls and puts near the money agree on the vol, given the forward from this `source`."""
    scattered, shifted = [], []
    for item in pairs:
        forward, discount = batch["forward"][item.puts], batch["discount"][item.puts]
        scale = 1 if in_coin else forward * discount
        misses = item.gaps - scale * (1 - item.strikes / forward)
        vega = median(scale * np.ones(len(misses))) * np.sqrt(item.expiry / (2 * np.pi))
        scattered.append(median(np.abs(misses) - item.slack) / vega)
        shifted.append((abs(median(misses)) - median(item.slack)) / vega)
    if not pairs:
        return
    apart = max(shifted) > _APART or median(np.array(shifted)) > _APART_THROUGHOUT
    if source and apart:
        at = int(np.argmax(shifted))
        forward = batch["forward"][pairs[at].puts[0]]
        spare = "forward" if source == "forward" else "dividend"
        raise InputError(
            f"calls and puts differ by {100 * shifted[at]:.0f} vol points at "
            f"{_days(pairs[at].expiry)}, on a forward of {forward:.6g}; check the {source}, or "
            f"leave out or ignore the {spare}, and parity will give the forward"
        )
    if (typical := median(np.array(scattered))) > _APART:
        raise InputError(
            f"calls and puts at one strike differ by {100 * typical:.0f} vol points; check rate "
            "and the units of strikes and prices, or set premium or use"
        )


def require_joined_smiles(batch: Batch) -> None:
    """Where puts give way to calls, the vol takes no step far larger than those beside it."""
    same = batch.repeats("expiry")[1:]
    steps = np.abs(np.diff(batch["iv"]))
    widths = np.maximum(np.diff(batch["strike"]), 1e-300)
    joints = np.flatnonzero(same & (batch["side"][:-1] < 0) & (batch["side"][1:] > 0))
    joints = joints[(joints > 0) & (joints < len(same) - 1)]
    joints = joints[same[joints - 1] & same[joints + 1]]
    slopes = np.maximum(*(steps[at] / widths[at] for at in (joints - 1, joints + 1)))
    broken = joints[steps[joints] > _APART + 2 * slopes * widths[joints]]
    if 2 * len(broken) > len(joints):
        at = broken[0]
        raise InputError(
            f"the vol steps from {batch['iv'][at]:.0%} for puts to {batch['iv'][at + 1]:.0%} for "
            f"calls at {_days(batch['expiry'][at])}; check the spot or forward, or set use"
        )


def require_reachable_forward(batch: Batch) -> None:
    """Prices of one side alone still bound the forward, because they are convex in the strike.

    A chord of calls meets strike 0 below the discounted forward. Puts stay above their floor.
    """
    wrong = tested = 0
    for smile in batch.smiles():
        side, strike, price = (batch[name][smile] for name in ("side", "strike", "mid"))
        if len(side) >= 5 and np.ptp(side) == 0 and np.ptp(strike[: len(side) // 2 + 1]):
            worth, half = batch["forward"][smile] * batch["discount"][smile], len(side) // 2
            chord = price[0] + strike[0] * (price[0] - price[half]) / (strike[half] - strike[0])
            floor = side * (worth - strike * batch["discount"][smile])
            is_low = (price < floor - 0.1 * worth).mean() > 0.5
            tested, wrong = tested + 1, wrong + (is_low or (side[0] > 0 and chord > 1.2 * worth[0]))
    if 2 * wrong > tested:
        name = "spot" if "spot" in batch else "forward"
        raise InputError(
            f"the prices cannot be those of options on a {name} of {median(batch[name]):.6g}; "
            f"set {name}, or check the units of strikes and prices"
        )


def _days(expiry: float) -> str:
    return f"{365 * expiry:.4g} days"

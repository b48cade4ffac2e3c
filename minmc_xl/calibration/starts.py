"""Where a search begins."""

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.calibration.parameters import Space
from minmc_xl.quotes import Quotes

_TYPICAL = {"kappa": 3.0, "hurst": 0.15, "eta": 2.0}
_JUMPS = (
    {"jump_intensity": 0.04, "jump_mean": -0.5, "jump_vol": 0.5},
    {"jump_intensity": 2.0, "jump_mean": -0.04, "jump_vol": 0.04},
    {"jump_intensity": 0.5, "jump_mean": 0.05, "jump_vol": 0.15},
)
"""Rare crashes, frequent small falls and upward jumps each make a minimum of their own."""
_SPREAD_STARTS = 4


def default_starts(space: Space, quotes: Quotes) -> list[Floats]:
    """Levels and skew are read off the quotes. A parameter that is not known here starts in the
    middle of its trained range, and again from points spread across it.
    """
    guess = _TYPICAL | _read_off(quotes)
    jumps = _JUMPS if _JUMPS[0].keys() & space.free else ({},)
    starts = [space.point(guess | kind) for kind in jumps]
    unknown = np.isnan(starts[0])
    if unknown.any():
        ranks = np.tile(np.arange(_SPREAD_STARTS), (len(unknown), 1))
        shares = (np.random.default_rng(0).permuted(ranks, axis=1).T + 0.5) / _SPREAD_STARTS
        spread = space.usual_low + shares * (space.usual_high - space.usual_low)
        starts = [np.where(unknown, space.middle, x) for x in starts]
        starts += list(np.where(unknown, spread, starts[0]))
    return [x.clip(space.usual_low, space.usual_high) for x in starts]


def _read_off(quotes: Quotes) -> dict[str, float]:
    distance = np.log(quotes.strike / quotes.forward) / (quotes.iv * np.sqrt(quotes.expiry))
    central = np.exp(-np.minimum(distance * distance, 50))
    short, long = (
        float((weights @ quotes.iv) / weights.sum())
        for weights in (central / quotes.expiry, central * quotes.expiry)
    )
    level = (short + long) / 2
    skew = float(np.mean(np.tanh(distance) * (quotes.iv / level - 1)))
    rho = 0.7 * float(np.tanh(15 * skew))
    return {"v0": short**2, "theta": long**2, "vol": level, "sigma": 4 * level, "rho": rho}

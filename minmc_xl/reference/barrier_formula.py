"""Barriers with a closed form: continuous ones under Black-Scholes on flat rates."""

import numpy as np
from scipy.special import log_ndtr

from minmc_xl.arrays import Columns, Floats
from minmc_xl.reference import base


@np.errstate(all="ignore")
def lognormal_barrier(columns: Columns, up: Floats) -> Floats:
    """The price of a barrier that has not been hit, with its rebate; `up` is +1 or -1.

    Reiner and Rubinstein's formulas, as the payoff's two digitals less their mirror images in the
    barrier. Each image's weight is added to the logarithm of its probability, so that a tiny vol
    does not overflow.
    """
    spot, strike, expiry = columns["spot"], columns["strike"], columns["expiry"]
    sign, rebate = base.sign(columns), columns.get("rebate", 0.0)
    deviation = columns["vol"] * np.sqrt(expiry)
    # In standard deviations of the log spot, counted towards the barrier.
    gap = up * np.log(columns["barrier"] / spot) / deviation
    kink = up * np.log(strike / spot) / deviation
    drift = up * ((columns["rate"] - columns["dividend"]) * expiry / deviation - deviation / 2)

    def survives_below(level: Floats, mean: Floats) -> Floats:
        image = 2 * mean * gap + log_ndtr(level - 2 * gap - mean)
        return np.exp(log_ndtr(level - mean)) - np.exp(image)

    def chances(mean: Floats) -> tuple[Floats, Floats]:
        """Of ending in the money with no hit, and at all."""
        short = survives_below(np.minimum(kink, gap), mean)
        out = np.where(sign * up > 0, survives_below(gap, mean) - short, short)
        return out, np.exp(log_ndtr(sign * up * (mean - kink)))

    forward, discount = base.forward(columns), base.discount(columns)
    out, european = (
        np.maximum(sign * discount * (forward * shares - strike * cash), 0.0)
        for shares, cash in zip(chances(drift + up * deviation), chances(drift), strict=True)
    )
    interest = 2 * columns["rate"] * expiry
    root = np.copysign(1.0, drift) * np.sqrt(drift**2 + interest + 0j)  # may be imaginary
    large = drift + root
    small = np.where(large == 0, 0.0, -interest / large)  # drift - root, without cancelling
    at_hit = np.exp(gap * small + log_ndtr(root - gap)) + np.exp(
        gap * large + log_ndtr(-root - gap)
    )
    unhit = discount * survives_below(gap, drift)
    knock_in = np.maximum(european - out, 0.0) + rebate * unhit
    return np.where(columns["barrier_type"] % 2 == 1, knock_in, out + rebate * np.real(at_hit))

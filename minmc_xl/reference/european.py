"""European options under Black-Scholes, Heston and Bates.

Each model gives a time value on a unit forward, and parity does the rest, so calls and puts agree
to the last digit and every price lies within its no-arbitrage bounds.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr, xlogy

from minmc_xl.arrays import Columns, Floats
from minmc_xl.reference import fourier
from minmc_xl.reference.base import (
    Heston,
    Reference,
    discount,
    expected_variance,
    forward,
    groups,
    rescaled,
    sign,
    take,
)

TimeValue = Callable[[Columns, Floats], Floats]
"""The undiscounted price of the out-of-the-money option, given strikes over the forward."""

_ROUND_OFF = 2e-15
"""Of the larger of forward and strike: what is left of a zero price after the integration."""
_ACCURACY = 1e-10
"""Of the forward: a bound on the error of the adaptive integrals."""
_ROUGH = 1e-5
_BATCH = 4
_FIXED_JUMP = 1e-7
_STENCIL = np.array([-3, -2, -1, 1, 2, 3])
_SLOPES = np.array([[-1, 9, -45, 45, -9, 1], [0, 5, -40, 40, -5, 0]]) / 60
"""Central differences of the sixth and the fourth order."""


def black_by_quantlib(columns: Columns, strikes: Floats) -> Floats:
    from minmc_xl.reference import quantlib_europeans  # QuantLib is slow to import

    return quantlib_europeans.black(columns, strikes)


def heston_by_quantlib(columns: Columns, strikes: Floats) -> Floats:
    from minmc_xl.reference import quantlib_europeans

    return without_round_off(quantlib_europeans.heston(columns, strikes), strikes)


@np.errstate(all="ignore")
def heston_by_sum(columns: Columns, strikes: Floats) -> Floats:
    """By a vectorised Fourier sum; NaN where that has not converged."""
    values = fourier.heston_time_values(rescaled(columns), expected_variance(columns), strikes)
    return without_round_off(values, strikes)


@np.errstate(all="ignore")
def heston_time_value(columns: Columns, strikes: Floats) -> Floats:
    """By the sum or by QuantLib, whichever is quicker and has an answer."""
    if len(strikes) < _BATCH:
        return heston_by_quantlib(columns, strikes)
    values = heston_by_sum(columns, strikes)
    if (rest := np.isnan(values)).any():
        values[rest] = heston_by_quantlib(take(columns, rest), strikes[rest])
    return values


def bates_time_value(
    columns: Columns, strikes: Floats, *, heston: TimeValue = heston_time_value
) -> Floats:
    """The Heston price on the paths with no jump, plus an integral for the others.

    The first part holds the sharp peak that defeats a plain quadrature; jumps smooth the second.
    """
    count = columns["jump_intensity"] * columns["expiry"]
    mean, vol = columns["jump_mean"], columns["jump_vol"]
    drift = -count * np.expm1(mean + vol * vol / 2)
    values = np.minimum(strikes, 1.0)

    # Jumps of one fixed size smooth nothing, but then every number of them is a Heston price.
    fixed_size = vol < _FIXED_JUMP
    most = (count * np.exp(np.maximum(mean, 0)))[fixed_size].max(initial=0)
    for jumps in range(1 + int(most + 10 * most**0.5 + 20 * fixed_size.any())):
        chance = np.exp(xlogy(jumps, count) - count - math.lgamma(jumps + 1))
        growth = np.exp(drift + jumps * mean)
        matters = chance * np.minimum(growth, strikes) > 1e-17
        rows = np.flatnonzero(matters & (fixed_size | (jumps == 0)))
        shifted = strikes[rows] / growth[rows]
        time_value = heston(take(columns, rows), shifted)
        values[rows] -= (chance * growth)[rows] * (np.minimum(shifted, 1.0) - time_value)

    table = np.vstack([count, mean, vol, drift, rescaled(columns)])
    for rows in groups(*table):
        if count[rows[0]] > 0 and not fixed_size[rows[0]]:
            values[rows] -= _capped_mean_after_jumps(table[:, rows[0]].tolist(), strikes[rows])
    return without_round_off(values, strikes)


def _capped_mean_after_jumps(row: list[float], strikes: Floats) -> Floats:
    count, mean, vol, drift, *rest = row
    parameters = Heston(*rest)

    def parts(u: Floats) -> tuple[Any, Any]:
        power = 0.5 + 1j * u
        calm = fourier.heston_exponent(u, parameters) + power * drift - count
        return calm, count * np.exp(power * mean + (power * vol) ** 2 / 2)

    def transform(u: Floats) -> fourier.Complexes:
        calm, jumps = parts(u)
        return np.exp(calm + jumps) - np.exp(calm)

    def envelope(u: Floats) -> Floats:
        calm, jumps = parts(u)
        return np.exp(calm.real + np.abs(jumps)) * -np.expm1(-np.abs(jumps))

    most_jumps = count + 4 * math.sqrt(count) + 2
    spread = (
        fourier.log_return_width(parameters)
        + abs(drift)
        + most_jumps * abs(mean)
        + 3 * vol * most_jumps**0.5
    )
    return fourier.capped_mean(transform, envelope, strikes, spread=spread)


def without_round_off(values: Floats, strikes: Floats) -> Floats:
    return np.where(values < _ROUND_OFF * np.maximum(strikes, 1.0), 0.0, values)


def price(time_value: TimeValue, columns: Columns) -> Floats:
    """A vanilla's."""
    with np.errstate(all="ignore"):
        forwards = forward(columns)
        strikes = columns["strike"] / forwards
        alive = (columns["expiry"] > 0) & (strikes > 0) & np.isfinite(strikes)
        values = np.zeros(len(strikes))
        values[alive] = time_value(take(columns, alive), strikes[alive])
        bounded = np.clip(values * forwards, 0.0, np.minimum(forwards, columns["strike"]))
        intrinsic = np.maximum(sign(columns) * (forwards - columns["strike"]), 0.0)
        return discount(columns) * (intrinsic + bounded)


@np.errstate(all="ignore")
def _digitals(time_value: TimeValue, columns: Columns) -> tuple[Floats, Floats]:
    """A call's chance of exercise is the slope of E[min(S, K)] in K. One at its strike pays 0."""
    strikes, deviation = columns["strike"] / forward(columns), np.sqrt(expected_variance(columns))
    jumps = columns["jump_intensity"] * columns["expiry"] if "jump_intensity" in columns else 0.0
    rows = (deviation > 0) | (jumps > 0)
    chance, error = 1.0 * (sign(columns) * (1 - strikes) > 0), np.zeros(len(strikes))
    if "vol" in columns:
        lognormal = ndtr(-sign(columns) * (np.log(strikes) / deviation + deviation / 2))
        return discount(columns) * np.where(rows, lognormal, chance), error
    v0, kappa, theta, sigma, rho = rescaled(columns)
    peak = np.clip((v0 + kappa * theta) * np.sqrt(1 - rho**2) / sigma, deviation / 100, deviation)
    steps = (0.02 * strikes * np.where(deviation > 0, np.minimum(peak, 1.0), 5e-4))[rows]
    near = (strikes[rows, None] + np.outer(steps, _STENCIL)).ravel()
    values = time_value(take(columns, np.flatnonzero(rows).repeat(len(_STENCIL))), near)
    slope, rough = _SLOPES @ (np.minimum(near, 1.0) - values).reshape(-1, len(_STENCIL)).T / steps
    chance[rows] = np.clip(np.where(sign(columns)[rows] > 0, slope, 1 - slope), 0.0, 1.0)
    noise = _ACCURACY * np.minimum(deviation[rows], 1.0) + _ROUND_OFF
    error[rows] = np.abs(slope - rough) + noise / steps
    return discount(columns) * chance, discount(columns) * error


def valued(time_value: TimeValue, columns: Columns) -> tuple[Floats, Floats]:
    """Prices and their errors, of vanillas and of the digitals that `payoff` marks."""
    error = _ACCURACY * forward(columns) * discount(columns)
    if "payoff" not in columns or not (digital := columns["payoff"] == 1).any():
        return price(time_value, columns), error
    prices = np.empty(len(error))
    prices[~digital] = price(time_value, take(columns, ~digital))
    prices[digital], error[digital] = _digitals(time_value, take(columns, digital))
    return prices, error


def _reference(description: str, fast: TimeValue, by_quantlib: TimeValue) -> Reference:
    def exact(columns: Columns) -> Floats:
        return valued(fast, columns)[0] if "payoff" in columns else price(fast, columns)

    def check(columns: Columns) -> tuple[Floats, Floats]:
        """Where QuantLib's prices are too rough to give a digital's slope, the sum gives it."""
        prices, errors = valued(by_quantlib, columns)
        if "payoff" in columns and (rough := (columns["payoff"] == 1) & (errors > _ROUGH)).any():
            prices[rough], errors[rough] = valued(fast, take(columns, rough))
        return prices, errors

    return Reference(description, exact, check)


BLACK_SCHOLES = _reference("QuantLib's Black formula", black_by_quantlib, black_by_quantlib)
HESTON = _reference(
    "QuantLib's AnalyticHestonEngine (angled contour, adaptive exp-sinh quadrature)",
    heston_time_value,
    heston_by_quantlib,
)
BATES = _reference(
    "QuantLib's AnalyticHestonEngine for paths with no jump, plus a Fourier integral for the rest",
    bates_time_value,
    partial(bates_time_value, heston=heston_by_quantlib),
)


def vanilla(columns: Columns) -> Floats:
    """A European's price: under Black-Scholes if the rows have a `vol`, and else under Heston."""
    if not len(columns["spot"]):
        return np.empty(0)
    return price(black_by_quantlib if "vol" in columns else heston_time_value, columns)

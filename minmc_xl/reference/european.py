"""European options under Black-Scholes, Heston and Bates.

Each model gives a time value on a unit forward, and parity does the rest, so calls and puts agree
to the last digit and every price lies within its no-arbitrage bounds.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import QuantLib as ql
from scipy.special import xlogy

from minmc_xl.arrays import Columns, Floats
from minmc_xl.reference import fourier
from minmc_xl.reference.base import (
    Reference,
    discount,
    expected_variance,
    forward,
    groups,
    sign,
    take,
)
from minmc_xl.reference.market import EXERCISE, Heston, heston_model, rescaled

TimeValue = Callable[[Columns, Floats], Floats]
"""The undiscounted price of the out-of-the-money option, given strikes over the forward."""

_ROUND_OFF = 2e-15
"""Of the larger of forward and strike: what is left of a zero price after the integration."""
_ACCURACY = 1e-10
"""Of the forward: a bound on the error of the adaptive integrals."""
_SERIES_SIGMA = 1e-6
"""At or below this sigma T, QuantLib turns to a series that loses its digits at a small kappa T."""
_NO_SIGMA = 1e-13
_BATCH = 4
_FIXED_JUMP = 1e-7
_CONTOUR = ql.AnalyticHestonEngine.AngledContour
_ADAPTIVE = ql.FourierIntegration.expSinh(1e-8)


def _side(strike: float) -> int:
    return int(ql.Option.Call if strike > 1 else ql.Option.Put)


def _black(columns: Columns, strikes: Floats) -> Floats:
    pairs = zip(strikes.tolist(), np.sqrt(expected_variance(columns)).tolist(), strict=True)
    return np.array([ql.blackFormula(_side(strike), strike, 1.0, vol) for strike, vol in pairs])


@np.errstate(all="ignore")
def heston_time_value(columns: Columns, strikes: Floats) -> Floats:
    """QuantLib's value. A batch gets it from a vectorised sum, wherever that has converged."""
    if len(strikes) < _BATCH:
        return _heston_by_quantlib(columns, strikes)
    values = fourier.heston_time_values(rescaled(columns), expected_variance(columns), strikes)
    if (rest := np.isnan(values)).any():
        values[rest] = _heston_by_quantlib(take(columns, rest), strikes[rest])
    return _without_round_off(values, strikes)


def _heston_by_quantlib(columns: Columns, strikes: Floats) -> Floats:
    table = np.vstack([strikes, rescaled(columns)])
    order = np.lexsort(table)
    values = np.empty(len(strikes))
    shared: list[float] = []
    for row, (strike, *numbers) in zip(order.tolist(), table.T[order].tolist(), strict=True):
        if numbers != shared:
            shared, parameters = numbers, Heston(*numbers)
            engine = ql.AnalyticHestonEngine(heston_model(parameters), _CONTOUR, _ADAPTIVE)
        value = _by_engine(engine, strike) if parameters.sigma > _SERIES_SIGMA else math.nan
        values[row] = _heston_by_other_means(parameters, strike) if math.isnan(value) else value
    if (steady := np.isnan(values) & (columns["sigma"] * columns["expiry"] <= _SERIES_SIGMA)).any():
        values[steady] = _black(take(columns, steady), strikes[steady])
    return _without_round_off(values, strikes)


def _by_engine(engine: Any, strike: float) -> float:
    """NaN where the engine throws, or gives what cannot be a time value."""
    option = ql.VanillaOption(ql.PlainVanillaPayoff(_side(strike), strike), EXERCISE)
    option.setPricingEngine(engine)
    try:
        value: float = option.NPV()
    except RuntimeError:
        return math.nan
    return value if -_ACCURACY <= value <= min(strike, 1.0) + _ACCURACY else math.nan


def _heston_by_other_means(parameters: Heston, strike: float) -> float:
    """For a tiny sigma, or where the angled contour overflows, as it can when |rho| is near 1."""
    if parameters.sigma < _NO_SIGMA:
        return math.nan
    v0, kappa, theta, sigma, rho = parameters
    if rho < -1 + 1e-11 and sigma * math.log(strike) > v0 + kappa * theta:
        return 0.0  # with rho = -1 the spot cannot rise that far
    value = _heston_by_plain_integral(parameters, strike)
    if math.isnan(value) and parameters.sigma > _SERIES_SIGMA:
        straight = ql.AnalyticHestonEngine.AndersenPiterbarg
        engine = ql.AnalyticHestonEngine(heston_model(parameters), straight, _ADAPTIVE)
        return _by_engine(engine, strike)
    return value


def _heston_by_plain_integral(parameters: Heston, strike: float) -> float:
    def transform(u: Floats) -> fourier.Complexes:
        return np.exp(fourier.heston_exponent(u, parameters))

    capped = fourier.capped_mean(
        transform, lambda u: np.abs(transform(u)), np.array([strike]), spread=_spread(parameters)
    )
    return min(strike, 1.0) - float(capped[0])


def _spread(parameters: Heston) -> float:
    """A generous width of the log return, which is how fast its transform can turn."""
    v0, kappa, theta, _, _ = parameters
    return 5 * math.sqrt(v0 + min(kappa, 1.0) * theta)


def _bates(columns: Columns, strikes: Floats, *, heston: TimeValue = heston_time_value) -> Floats:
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
    return _without_round_off(values, strikes)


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
    spread = _spread(parameters) + abs(drift) + most_jumps * abs(mean) + 3 * vol * most_jumps**0.5
    return fourier.capped_mean(transform, envelope, strikes, spread=spread)


def _without_round_off(values: Floats, strikes: Floats) -> Floats:
    return np.where(values < _ROUND_OFF * np.maximum(strikes, 1.0), 0.0, values)


def _price(time_value: TimeValue, columns: Columns) -> Floats:
    with np.errstate(all="ignore"):
        forwards = forward(columns)
        strikes = columns["strike"] / forwards
        alive = (columns["expiry"] > 0) & (strikes > 0) & np.isfinite(strikes)
        values = np.zeros(len(strikes))
        values[alive] = time_value(take(columns, alive), strikes[alive])
        bounded = np.clip(values * forwards, 0.0, np.minimum(forwards, columns["strike"]))
        intrinsic = np.maximum(sign(columns) * (forwards - columns["strike"]), 0.0)
        return discount(columns) * (intrinsic + bounded)


def _reference(description: str, fast: TimeValue, by_quantlib: TimeValue) -> Reference:
    def check(columns: Columns) -> tuple[Floats, Floats]:
        return _price(by_quantlib, columns), _ACCURACY * forward(columns) * discount(columns)

    return Reference(description, partial(_price, fast), check)


BLACK_SCHOLES = _reference("QuantLib's Black formula", _black, _black)
HESTON = _reference(
    "QuantLib's AnalyticHestonEngine (angled contour, adaptive exp-sinh quadrature)",
    heston_time_value,
    _heston_by_quantlib,
)
BATES = _reference(
    "QuantLib's AnalyticHestonEngine for paths with no jump, plus a Fourier integral for the rest",
    _bates,
    partial(_bates, heston=_heston_by_quantlib),
)

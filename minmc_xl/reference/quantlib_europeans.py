"""QuantLib's time values on a unit forward, given strikes over the forward."""

import math
from typing import Any

import numpy as np
import QuantLib as ql

from minmc_xl.arrays import Columns, Floats
from minmc_xl.reference.base import Heston, expected_variance, rescaled, take
from minmc_xl.reference.fourier import plain_heston_time_value
from minmc_xl.reference.market import EXERCISE, heston_model

_SLACK = 1e-10
"""How far outside its bounds a good value may fall."""
_SERIES_SIGMA = 1e-6
"""At or below this sigma T, QuantLib turns to a series that loses its digits at a small kappa T."""
_NO_SIGMA = 1e-13
_CONTOUR = ql.AnalyticHestonEngine.AngledContour
_ADAPTIVE = ql.FourierIntegration.expSinh(1e-8)


def _side(strike: float) -> int:
    return int(ql.Option.Call if strike > 1 else ql.Option.Put)


def black(columns: Columns, strikes: Floats) -> Floats:
    pairs = zip(strikes.tolist(), np.sqrt(expected_variance(columns)).tolist(), strict=True)
    return np.array([ql.blackFormula(_side(strike), strike, 1.0, vol) for strike, vol in pairs])


def heston(columns: Columns, strikes: Floats) -> Floats:
    """By the angled contour and adaptive quadrature, unless those fail."""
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
        values[steady] = black(take(columns, steady), strikes[steady])
    return values


def _by_engine(engine: Any, strike: float) -> float:
    """NaN where the engine throws, or gives what cannot be a time value."""
    option = ql.VanillaOption(ql.PlainVanillaPayoff(_side(strike), strike), EXERCISE)
    option.setPricingEngine(engine)
    try:
        value: float = option.NPV()
    except RuntimeError:
        return math.nan
    return value if -_SLACK <= value <= min(strike, 1.0) + _SLACK else math.nan


def _heston_by_other_means(parameters: Heston, strike: float) -> float:
    """For a tiny sigma, or where the angled contour overflows, as it can when |rho| is near 1."""
    if parameters.sigma < _NO_SIGMA:
        return math.nan
    v0, kappa, theta, sigma, rho = parameters
    if rho < -1 + 1e-11 and sigma * math.log(strike) > v0 + kappa * theta:
        return 0.0  # with rho = -1 the spot cannot rise that far
    value = plain_heston_time_value(parameters, strike)
    if math.isnan(value) and parameters.sigma > _SERIES_SIGMA:
        straight = ql.AnalyticHestonEngine.AndersenPiterbarg
        engine = ql.AnalyticHestonEngine(heston_model(parameters), straight, _ADAPTIVE)
        return _by_engine(engine, strike)
    return value

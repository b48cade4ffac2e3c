"""Upper bounds on a time value under Heston, for contracts far in or out of the money."""

from collections.abc import Callable

import numpy as np

from minmc_xl.arrays import Columns, Flags, Floats
from minmc_xl.reference.base import expected_variance, rescaled, take
from minmc_xl.reference.european import heston_time_value

TIGHT = 1e-5
"""Of the spot. A contract whose bounds are this close is given the value of one of them."""

_SLACK = 50.0
"""How far above the time value its bound by moments is taken to lie, at most."""


def riccati(columns: Columns) -> Callable[[Floats], tuple[Floats, Floats]]:
    """Gives A and B in ln E[(S/F)^p] = A + B v0 T, for real p; NaN where that is infinite."""
    _, kappa, theta, sigma, rho = rescaled(columns)
    sigma = np.maximum(sigma, 1e-4 * np.sqrt(expected_variance(columns)))  # A divides by it

    def coefficients(power: Floats) -> tuple[Floats, Floats]:
        convexity = power * (power - 1)
        b = kappa - rho * sigma * power
        square = b * b - sigma * sigma * convexity
        half = np.sqrt(np.abs(square)) / 2
        odd = np.where(square > 0, np.sinh(half), np.sin(half)) / (2 * half)
        level = np.where(square > 0, np.cosh(half), np.cos(half)) + b * odd
        level[(level <= 0) | ((square < 0) & (half > np.pi))] = np.nan
        return kappa * theta * (b - 2 * np.log(level)) / sigma**2, convexity * odd / level

    return coefficients


@np.errstate(all="ignore")
def moment_bound(log_moment: Callable[[Floats], Floats], strikes: Floats, width: Floats) -> Floats:
    """Chernoff's bound on the time value, on a unit forward, given ln E[S^p] and a rough variance.

    For any q > 0 a call's payoff is at most S^(1+q) K^-q q^q / (1+q)^(1+q), and a put's likewise
    with S^-q K^(1+q). A short search finds a good q.
    """
    logs = np.log(strikes)

    def exponent(q: Floats) -> Floats:
        power = np.where(logs > 0, 1 + q, -q)
        value = log_moment(power) + (1 - power) * logs - q * np.log1p(1 / q) - np.log1p(q)
        return np.where(np.isnan(value), np.inf, value)

    q = np.maximum(np.abs(logs) / width, 1 / np.sqrt(width))
    best = exponent(q)
    for stride in (3.0, 2.0, 1.0, 0.5, 0.25, 0.12, 0.06):
        for factor in np.exp([-stride, stride]):
            tried = exponent(q * factor)
            moves = (tried < best) | (np.isinf(best) & (factor < 1))
            q, best = np.where(moves, q * factor, q), np.where(moves, tried, best)
    return np.where((width > 0) & (strikes > 0), np.exp(best), 0.0)


def time_value_below(columns: Columns, strikes: Floats, limits: Floats) -> Flags:
    """Whether the European's time value, on a unit forward, is sure to be below `limits`."""
    coefficients, start = riccati(columns), columns["v0"] * columns["expiry"]

    def log_moment(power: Floats) -> Floats:
        constant, slope = coefficients(power)
        return constant + slope * start

    bound = moment_bound(log_moment, strikes, expected_variance(columns))
    close = (bound >= limits) & (bound < _SLACK * limits)
    bound[close] = heston_time_value(take(columns, close), strikes[close])
    return bound < limits

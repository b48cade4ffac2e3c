"""A discrete rough Bergomi model that converges even at a tiny hurst, and how far off it is.

Sampling the Volterra process on a grid with its exact covariance adds exp(eta^2 T^2H) / steps to
the squared relative spread of the integrated variance, which is hopeless at hurst 0.03 and eta 3.5.
Here the variance on a step is instead its exact conditional mean given the Brownian increments so
far, and the spot's loading on those increments falls so that E[sqrt v] keeps its true value. The
spot stays a martingale.

Time to expiry is the unit of time throughout, so `eta` stands for eta T^hurst.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, hyp2f1, logsumexp

from minmc_xl.arrays import Floats


class Scheme(NamedTuple):
    """Given a standard normal a step, ln v is their convolution with `kernel`, less spread / 2."""

    kernel: Floats
    spread: Floats
    """The variance of ln v on each step."""
    loading: Floats
    """The share of the correlation that each step's normal carries."""
    shortfall: float
    """The share of Cov(log spot, final variance) that is lost. The bias is near linear in it."""


def scheme(hurst: float, eta: float, steps: int) -> Scheme:
    power = hurst + 0.5
    lags = np.arange(steps + 1.0)
    weights = eta * np.sqrt(2 * hurst) / power * np.diff(lags**power) / steps**hurst
    kernel = np.concatenate([[0.0], weights[:-1]])
    spread = np.cumsum(kernel**2)
    within = (lags[:-1, None] + (np.arange(16) + 0.5) / 16) / steps
    log_mean_root = logsumexp(-(eta**2) * within ** (2 * hurst) / 8, axis=1, b=1 / 16)

    with_last = np.append(np.correlate(weights, weights, "full")[steps:], 0.0)  # latest first
    kept = np.exp(with_last / 2 + log_mean_root[::-1]) @ weights / np.sqrt(steps)
    loading = np.exp(np.minimum(log_mean_root + spread / 8, 0.0))
    return Scheme(kernel, spread, loading, 1 - kept / _leverage(hurst, eta))


def volterra_covariance(hurst: float, early: Floats, late: Floats | float) -> Floats:
    """Of the Riemann-Liouville process whose variance is t^2H, for early <= late."""
    ratio = early / late
    series = hyp2f1(1, 0.5 - hurst, 1.5 + hurst, ratio)
    return 2 * hurst / (hurst + 0.5) * late ** (2 * hurst) * ratio ** (hurst + 0.5) * series


def _leverage(hurst: float, eta: float) -> float:
    """E[v(1) times the integral of sqrt(v) dW], on a flat unit variance curve."""
    logits, spacing = np.linspace(-30, 30, 301, retstep=True)  # both ends are singular
    time, lag = expit(logits), expit(-logits)
    exponent = eta**2 * (volterra_covariance(hurst, time, 1.0) / 2 - time ** (2 * hurst) / 8)
    terms = np.exp(exponent) * eta * np.sqrt(2 * hurst) * lag ** (hurst - 0.5)
    return float(terms @ (time * lag) * spacing)

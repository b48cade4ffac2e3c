"""Forward-start options under Heston: Europeans averaged over the law of the variance.

QuantLib's own engine for these is wrong when the Feller condition fails, as it mostly does.
They are exact on flat equivalents, so no function here uses its `curves`.
"""

import numpy as np
from scipy.special import exprel

from minmc_xl.arrays import Columns, Floats
from minmc_xl.reference import base, european
from minmc_xl.reference.carry import CurvesByRow
from minmc_xl.reference.deadline import checkpoint
from minmc_xl.reference.fourier import heston_time_values

_NODES = 65, 129, 257, 513
_GOOD_ENOUGH = 2e-6
_TAIL = 1e-11
_MOST_GROWTH = 200.0
"""A variance that has grown by e to this power is 0 or as good as infinite, and stays so."""
_MOST_VARIANCE = 20.0
"""Of the lognormal that the integral is taken from. Its nodes are spaced for that law."""


def once_started(columns: Columns) -> dict[str, Floats]:
    """The European that the contract becomes, scaled to today, if the variance were still v0."""
    spot = columns["spot"] * np.exp(-columns["dividend"] * columns["start"])
    return {
        **columns,
        "spot": spot,
        "strike": spot * columns["moneyness"],
        "expiry": columns["expiry"] - columns["start"],
    }


def variance_law(columns: Columns) -> tuple[Floats, Floats, Floats]:
    """The variance at the start, with the share as numeraire, is a scaled noncentral chi-square.

    Gives its scale, and the parts of its mean owed to the degrees of freedom and to v0.
    """
    reversion = columns["kappa"] - columns["rho"] * columns["sigma"]
    start = np.minimum(columns["start"], _MOST_GROWTH / np.maximum(-reversion, 1e-100))
    decay = reversion * start
    span = start * exprel(-decay)
    pulled = columns["kappa"] * columns["theta"] * span
    return columns["sigma"] ** 2 * span / 4, pulled, columns["v0"] * np.exp(-decay)


@np.errstate(all="ignore")
def by_definition(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """Where the variance at the start is known, or no longer matters."""
    scale, pulled, kept = variance_law(columns)
    known = (scale <= 1e-12 * (pulled + kept)) | (pulled + kept == 0)
    known |= columns["start"] == columns["expiry"]
    price = np.full(len(known), np.nan)
    price[known] = european.vanilla(
        base.take({**once_started(columns), "v0": pulled + kept}, known)
    )
    return price


@np.errstate(all="ignore")
def by_transform(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """By Lewis's integral of the forward return's transform; NaN where that has not converged."""
    scale, pulled, kept = variance_law(columns)
    started = {**once_started(columns), "v0": kept, "scale": scale, "pulled": pulled}

    def time_value(rows: Columns, strikes: Floats) -> Floats:
        law = np.maximum([rows["scale"] * rows["expiry"], rows["pulled"] * rows["expiry"]], 1e-30)
        mean = base.expected_variance({**rows, "v0": rows["v0"] + rows["pulled"]})
        variances = np.minimum(mean, _MOST_VARIANCE)
        values = heston_time_values(np.vstack([base.rescaled(rows), law]), variances, strikes)
        return european.without_round_off(values, strikes)

    return european.price(time_value, started)


def _exact(columns: Columns) -> Floats:
    return base.first_answer((by_definition, by_transform), columns, None)


@np.errstate(all="ignore")
def by_quadrature(job: base.Job, effort: float, like: base.Solution | None = None) -> base.Solution:
    """Rows may differ in the spot. The integral is as good as exact at any `effort`."""
    spots = job.columns["spot"]
    price, error = _integral(base.take(job.columns, slice(1)))
    return base.Solution(job, price * spots / spots[0], error * spots / spots[0])


def _integral(row: Columns) -> tuple[float, float]:
    """The trapezoid rule in ln v, and its distance from the rule on every second node.

    The price at v = 0 is taken out first, which tames a density that is infinite there.
    """
    from scipy.stats import ncx2  # slow to import

    scale, pulled, kept = (part.item() for part in variance_law(row))
    law = ncx2(max(pulled / scale, 1e-12), kept / scale, scale=scale)
    mean, deviation = law.mean(), law.std()
    low = max(mean - 7 * deviation, _TAIL * mean)
    if deviation < mean:
        low = max(low, law.ppf(_TAIL))
    depth = -np.log(_TAIL)  # a Chernoff bound, since scipy's quantile fails as theta goes to 0
    ends = np.log([low, mean + deviation * np.sqrt(2 * depth) + 2 * depth * scale])
    for nodes in _NODES:
        checkpoint()
        logs, step = np.linspace(ends[0], ends[1], nodes, retstep=True)
        variances = np.exp(logs)
        europeans = base.take(once_started(row), np.zeros(nodes + 1, dtype=np.intp))
        prices = european.vanilla({**europeans, "v0": np.concatenate([[0.0], variances])})
        terms = (prices[1:] - prices[0]) * law.pdf(variances) * variances * step
        error = abs(terms.sum() - 2 * terms[::2].sum())
        if not error > _GOOD_ENOUGH * row["spot"].item():
            break
    return prices[0] + terms.sum(), error


HESTON_FORWARD_START = base.numerical(
    "Europeans, integrated over the noncentral chi-square law of the variance",
    _exact,
    base.estimator(by_definition, by_quadrature),
)

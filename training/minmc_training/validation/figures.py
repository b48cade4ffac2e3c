"""The named figures that go on a model's card, and their verdicts against its limits."""

import difflib
import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from minmc_training.recipes import LOWER_LIMITS
from minmc_training.validation.arbitrage import Violations
from minmc_training.validation.comparison import GREEKS, Comparison
from minmc_training.validation.search import GOALS
from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Card

ALWAYS = {"share_checked": 0.99}
"""Limits that hold unless the recipe sets its own: errors mean little if points go unpriced."""

_SHARES = {
    "share_covered": "Share of the test points that the network answers",
    "share_checked": "Share of those that the reference priced",
}
_QUALIFIERS = {
    "median": "median error",
    "rms": "RMS error",
    "p99": "99th percentile of the error",
    "max": "largest error",
    "bias": "size of the mean error",
    "excess": "beyond twice the reference's own",
    "reference": "the reference's own",
    "near": "near the barrier",
    "worst": "worst error that the search found",
    "usual": "at usual rates",
}


def main_error(card: Card) -> str:
    """The error that a model is chiefly judged by."""
    return "iv" if card.output == "implied_vol" else "price"


def titles(unit: str) -> dict[str, str]:
    """Of each kind of error, where prices are measured against the spot or a notional."""
    return {
        "iv": "Implied vol, bp",
        "price": f"Price, bp of {unit}",
        "delta": "Delta" if unit == "spot" else f"Delta x spot / {unit}",
        "gamma": "Gamma, over its ATM size",
        "vega": "Vega, over its ATM size",
        "theta": "Theta, over its ATM size",
        "roll": "Roll to the next day, over its ATM size",
        "parity": "In plus out less the European, bp of spot",
    }


class Summary(NamedTuple):
    """Of the sizes of errors, but for the bias, which is their signed mean."""

    points: int
    median: float
    rms: float
    p99: float
    max: float
    bias: float


def summarise(errors: Floats) -> Summary:
    """NaN, which marks a point that was not measured, is left out. An infinite error counts."""
    errors = errors[~np.isnan(errors)]
    if not len(errors):
        return Summary(0, *[math.nan] * 5)
    median, p99, largest = np.quantile(np.abs(errors), [0.5, 0.99, 1], method="higher").tolist()
    rms = math.sqrt(np.mean(errors**2))
    return Summary(len(errors), median, rms, p99, largest, float(errors.mean()))


def figures(
    comparison: Comparison, arbitrage: Mapping[str, Violations], worst: Mapping[str, float]
) -> dict[str, float]:
    """Every figure that could be measured, to four digits. A bias is given by its size."""
    found = {
        **worst,
        "share_covered": comparison.covered / comparison.drawn,
        "share_checked": len(comparison.reference_price) / max(comparison.covered, 1),
    }
    near = comparison.near_barrier
    for name, errors in comparison.errors.items():
        if name in ("price", "iv"):
            raw, excess = summarise(errors.signed), summarise(errors.excess)
            found |= {f"{name}_{key}_bp": abs(getattr(raw, key)) for key in Summary._fields[1:]}
            for key in ("rms", "p99", "max"):
                found[f"{name}_excess_{key}_bp"] = getattr(excess, key)
            found[f"{name}_reference_p99_bp"] = summarise(errors.own).p99
        elif name == "parity":
            raw = summarise(errors.signed)
            found |= {"parity_p99_bp": raw.p99, "parity_max_bp": raw.max}
        else:
            found[f"{name}_p99"] = summarise(errors.signed[~near]).p99
            if name == "delta" or "theta" in comparison.errors:
                found[f"{name}_excess_p99"] = summarise(errors.excess[~near]).p99
            found[f"{name}_near_barrier_p99"] = summarise(errors.signed[near]).p99
    for kind, counted in arbitrage.items():
        if counted.tested:
            found[f"{kind}_violations"] = counted.found / counted.tested
    return {name: float(f"{value:.4g}") for name, value in found.items() if math.isfinite(value)}


def require_measurable(limits: Iterable[str], own: bool) -> None:
    """Refuse, before a run, a limit that no model could meet. `own` is for a user's payoff."""
    statistics = (*Summary._fields[1:], "excess_rms", "excess_p99", "excess_max", "reference_p99")
    known = [*_SHARES, *(f"price_{key}_bp" for key in statistics), "delta_p99", "delta_excess_p99"]
    known += ["price_worst_bp"]
    with_pricer = [f"iv_{key}_bp" for key in statistics]
    with_pricer += [f"{name}_{key}" for name in GREEKS[1:] for key in ("p99", "excess_p99")]
    with_pricer += [f"{name}_near_barrier_p99" for name in GREEKS]
    with_pricer += ["parity_p99_bp", "parity_max_bp", *(goal.figure for goal in GOALS)]
    with_pricer += [f"{kind}_violations" for kind in ("bound", "butterfly", "calendar")]
    for name in limits:
        if own and name in with_pricer and name not in known:
            raise InputError(f"validation.limits: {name} is not measured for your own payoff")
        if name not in (*known, *with_pricer):
            (nearest,) = difflib.get_close_matches(name, known + with_pricer, 1, cutoff=0)
            raise InputError(f"validation.limits: {name!r:.60} is unknown; did you mean {nearest}?")


def meaning(name: str, unit: str) -> str:
    """A figure's name in words."""
    subject, *qualifiers = name.replace("near_barrier", "near").split("_")
    if subject == "share":
        return _SHARES.get(name, "")
    if qualifiers == ["violations"]:
        return f"Share of {subject} tests that found an arbitrage"
    ordered = qualifiers if "worst" in qualifiers else reversed(qualifiers)
    words = [_QUALIFIERS[word] for word in ordered if word in _QUALIFIERS]
    title = titles(unit).get(subject)
    return ", ".join([title, *words]) if title else ""


class Outcome(NamedTuple):
    name: str
    measured: float | None
    limit: float
    met: bool


def outcomes(measured: Mapping[str, float], limits: Mapping[str, float]) -> list[Outcome]:
    """A limit on a figure that is unknown, or that could not be measured, is missed."""
    results = []
    for name, limit in {**limits, **ALWAYS, **limits}.items():
        value = measured.get(name)
        met = value is not None and (value >= limit if name in LOWER_LIMITS else value <= limit)
        results.append(Outcome(name, value, limit, met))
    return results

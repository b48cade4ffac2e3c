"""What to change in a recipe whose model has missed a limit."""

import math

import numpy as np

from minmc_training.recipes import Range, Recipe
from minmc_training.validation import Validation
from minmc_training.validation.comparison import Comparison
from minmc_xl.arrays import Floats

_LONGER = 4
"""Times the run, which about halves the labels' noise."""
_WORST_SHARE, _FEWEST_WORST = 0.05, 10
_END = 0.25
"""The share of the test points that counts as one end of a range."""
_CLUSTERED = 0.6
"""The share of the largest errors that must lie there, for it to be named."""
_BIASED = 0.5
"""A mean error of this share of the RMS points to the time step rather than to the fit."""


def advice(recipe: Recipe, validation: Validation, seconds: float) -> list[str]:
    """A sentence for each remedy. `seconds` is what the simulation and the fit took."""
    missed = {outcome.name for outcome in validation.outcomes if not outcome.met}
    unmeasured = {outcome.name for outcome in validation.outcomes if outcome.measured is None}
    of_reference = {name for name in missed if "_reference_" in name or name == "share_checked"}
    remedies = []
    if "share_covered" in missed:
        remedies.append(
            "The network refuses too many test points: widen [domain], or narrow [ranges] to it."
        )
    if of_reference:
        remedies.append(
            "The reference is too noisy, or fails, at some test points, and a longer run will not "
            "help: narrow [ranges] where the price is most volatile."
        )
    if unmeasured:
        remedies.append(
            f"{', '.join(sorted(unmeasured))} could not be measured: raise validation.points, or "
            "remove the limit if it does not apply to this payoff."
        )
    if missed - unmeasured - of_reference - {"share_covered"}:
        remedies += _for_errors(recipe, validation, seconds)
    return remedies


def _for_errors(recipe: Recipe, validation: Validation, seconds: float) -> list[str]:
    minutes = math.ceil(1 + _LONGER * seconds / 60)
    remedies = [
        "Train in full, without --quick."
        if recipe.is_quick
        else f"Train for longer, with --minutes {minutes}: {_LONGER} times this run's work."
    ]
    errors = validation.errors
    if errors.get("price_bias_bp", 0) > _BIASED * errors.get("price_rms_bp", math.inf):
        finer = 2 * recipe.simulation.resolution
        remedies.append(
            "The errors are mostly of one sign, as from too few time steps: set "
            f"simulation.resolution to {finer:g}."
        )
    if where := _where_largest(recipe, validation.comparison):
        remedies.append(where)
    return remedies


def _where_largest(recipe: Recipe, comparison: Comparison) -> str | None:
    """The end of a range at which the largest errors gather, if there is one."""
    sizes = np.nan_to_num(comparison.errors.get("iv", comparison.errors["price"]).excess)
    count = max(round(_WORST_SHARE * len(sizes)), _FEWEST_WORST)
    if count > _END * len(sizes):
        return None
    worst, points = np.argsort(sizes)[-count:], comparison.points
    spans: dict[str, Range] = recipe.ranges | {n: term.span for n, term in recipe.terms.items()}
    found = []
    for name, span in spans.items():
        term = recipe.terms.get(name)
        table = "terms" if term else "parameters" if name in recipe.parameters else "ranges"
        in_money = term is not None and term.unit == "money"
        values: Floats = points[name] / points["spot"] if in_money else points[name]
        low, high = np.quantile(values, [_END, 1 - _END], method="nearest")
        for rows, side, level, remedy in (
            (values < low, "below", low, f"raise {table}.{name}.low from {span.low:g}"),
            (values > high, "above", high, f"lower {table}.{name}.high from {span.high:g}"),
        ):
            place = f"{name} is {side} {level:.3g}{' times the spot' * in_money}"
            found.append((int(rows[worst].sum()), f"{place}; if you can spare that, {remedy}."))
    there, sentence = max(found)
    if there < _CLUSTERED * count:
        return None
    return f"{there} of the {count} largest errors are where {sentence}"

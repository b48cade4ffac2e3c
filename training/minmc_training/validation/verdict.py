"""The top of a report: what passed, what was never put to a limit, and the worst error found."""

from minmc_training.recipes import LOWER_LIMITS
from minmc_training.validation.figures import main_error, meaning, summarise
from minmc_training.validation.result import Validation
from minmc_xl.pricing import Model
from minmc_xl.reports import Facts, Notes, Section, Table, Verdict

_SET_AFTERWARDS = {
    "31b9f683af74040daac9fb6a2df8efc8156242ee6fc0665e8e047d5ed3a8843a": (
        "3 bp of vol for the RMS and 10 for the p99"
    ),
    "f2959677b38bf7e4298c18babe757f87f60f2713d5d5b94ab75fb0986d82b018": (
        "2 bp of spot for the p99 and 0.005 for delta"
    ),
}
"""By SHA-256, released files whose limits were loosened to fit them, and the aims they missed."""


def caveats(validation: Validation, model: Model) -> list[str]:
    """What a reader of the verdict alone would wrongly assume."""
    found = []
    if aims := _SET_AFTERWARDS.get(model.sha256):
        found.append(
            f"This file's limits were set after its errors were known. The aims were {aims}."
        )
    if validation.search is None:
        found.append(
            "There was no search for the worst error. In the domain's corners, errors may be many "
            "times the largest at random points."
        )
    elif free := [name for name in validation.search.figures if name in validation.unlimited]:
        listed = "; ".join(f"{name} is {_three(validation.errors[name])}" for name in free)
        found.append(f"The verdict ignores these worst errors, which have no limit: {listed}.")
    return found


def verdict_section(validation: Validation, model: Model) -> Section:
    card, unit = model.card, validation.comparison.unit
    rows = [
        (
            name,
            meaning(name, unit),
            "not measured" if measured is None else measured,
            "at least" if name in LOWER_LIMITS else "at most",
            limit,
            Verdict(met, "met" if met else "missed"),
            *([card.full_limits.get(name)] if card.quick else []),
        )
        for name, measured, limit, met in validation.outcomes
    ]
    header = ["Figure", "Meaning", "Measured", "Must be", "Limit", "Result"]
    if card.quick:
        header[4:] = ["Quick limit", "Result", "Full run's limit"]
    unlimited = [
        (name, meaning(name, unit), validation.errors[name]) for name in validation.unlimited
    ]
    caption = f"The {len(unlimited)} figures that have no limit"
    blocks = (
        Verdict(validation.passed, _sentence(validation, model)),
        _headline(validation, model),
        Notes(caveats(validation, model), warning=True),
        Table(header, rows, caption="The limits are those on the file's card, from its recipe."),
        Table(header[:3], unlimited, caption=caption, folded=True),
    )
    return Section("", blocks)


def _sentence(validation: Validation, model: Model) -> str:
    missed = [outcome.name for outcome in validation.outcomes if not outcome.met]
    if validation.passed:
        text = (
            f"Passed: {len(validation.outcomes)} figures meet their limits, and "
            f"{len(validation.unlimited)} have none"
        )
    else:
        text = (
            f"Failed: missed {', '.join(missed)}" if missed else "Failed: the card sets no limits"
        )
    if model.card.quick:
        return f"{text}. A quick trial, not for pricing: these limits are its own"
    return text


def _headline(validation: Validation, model: Model) -> Facts:
    error, errors = main_error(model.card), validation.errors
    unit = "bp of vol" if error == "iv" else f"bp of {validation.comparison.unit}"
    found = summarise(validation.comparison.errors[error].signed)
    worst = errors.get(f"{error}_worst_bp")
    facts = {
        f"worst error found by search, {unit}": "no search" if worst is None else _three(worst),
    }
    if (usual := errors.get(f"{error}_worst_usual_rates_bp")) is not None:
        facts["the same, at usual rates"] = _three(usual)
    facts |= {
        "largest at random points": _three(found.max),
        "p99 at random points": _three(found.p99),
        **({"RMS at random points": _three(found.rms)} if usual is None else {}),
        "answered by the network": f"{errors['share_covered']:.2%}",
    }
    return Facts(facts, headline=True)


def _three(value: float) -> str:
    """To three digits, and with no exponent for thousands."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

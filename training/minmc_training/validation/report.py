"""The validation report: one page that a model validator can read, file and sign."""

import datetime
import json
from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from minmc_training.recipes import LOWER_LIMITS
from minmc_training.validation import arbitrage, plots, strikes
from minmc_training.validation.comparison import NEAR_BARRIER, Comparison, Errors
from minmc_training.validation.figures import meaning, summarise, titles
from minmc_training.validation.regions import axes, regions
from minmc_xl.pricing import Model
from minmc_xl.reports import Facts, Notes, Section, Table, Verdict, render
from minmc_xl.surrogate.card import Card

if TYPE_CHECKING:
    from minmc_training.validation.result import Validation

_STATISTICS = ("Points", "Median", "RMS", "p99", "Maximum", "Bias")
_FORMATS = dict.fromkeys(_STATISTICS[1:], ".3g")
_WORST = 8
_POSITIONS = {
    "bound": "Price within its bounds",
    "butterfly": f"Butterfly, wings {arbitrage.WING:g} standard deviations wide",
    "calendar": f"Calendar spread, {arbitrage.LATER - 1:.0%} later at the same forward moneyness",
}


def render_report(validation: "Validation", model: Model) -> str:
    card, comparison = model.card, validation.comparison
    sections = [_verdict(validation, card), _identity(validation, model)]
    if len(comparison.reference_price):
        sections += [
            _errors(comparison, model),
            _by_region(comparison, model),
            _worst(comparison, card),
            _arbitrage(validation),
        ]
    sections += [_conventions(card), _domain(card), _origin(card), _signatures()]
    return render(f"Validation of {card.name}", card.description, sections)


def _main(card: Card) -> str:
    """The error that the model is chiefly judged by."""
    return "iv" if card.output == "implied_vol" else "price"


def _verdict(validation: "Validation", card: Card) -> Section:
    missed = [outcome.name for outcome in validation.outcomes if not outcome.met]
    reason = f"missed {', '.join(missed)}" if missed else "the card sets no limits"
    verdict = "Passed: every limit is met" if validation.passed else f"Failed: {reason}"
    if card.quick:
        verdict = f"{verdict}. A quick trial, not for pricing: these limits are its own"
    unit = "bp of vol" if _main(card) == "iv" else f"bp of {validation.comparison.unit}"
    found = summarise(validation.comparison.errors[_main(card)].signed)
    headline = {
        "answered by the network": f"{validation.errors['share_covered']:.2%}",
        f"RMS error, {unit}": f"{found.rms:.3g}",
        f"p99, {unit}": f"{found.p99:.3g}",
        f"maximum, {unit}": f"{found.max:.3g}",
    }
    rows = [
        (
            name,
            meaning(name, validation.comparison.unit),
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
    table = Table(header, rows, caption="The limits are the recipe's.")
    return Section("", [Verdict(validation.passed, verdict), Facts(headline, headline=True), table])


def _identity(validation: "Validation", model: Model) -> Section:
    truth, comparison = validation.truth, validation.comparison
    facts: dict[str, object] = {
        "File": model.path.name,
        "SHA-256": model.sha256,
        "Validated": datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "Software": ", ".join(f"{n} {version(n)}" for n in ("minmc-xl", "onnxruntime", "QuantLib")),
        "Reference": model.reference.description if model.reference else truth.method,
        "Test points": f"{comparison.drawn:,}, {truth.origin}",
        "Their seed": str(truth.seed),
        "Answered by the network": comparison.covered,
        "Of those, priced by the reference": len(comparison.reference_price),
    }
    for file, digest in model.card.recipe.get("sources", {}).items():
        facts[f"SHA-256 of {file}"] = digest
    if model.card.reference == "black-scholes":
        facts["Strikes"] = f"uniform in ln(K/F), within {strikes.LOGNORMAL_DEVIATIONS} deviations"
    elif model.card.european:
        facts["Strikes"] = f"uniform in ln(K/F), {strikes.RANGE}, by the reference's vols"
    outside = "gives the exact value or refuses" if model.reference else "refuses"
    method = (
        "The exported file was run through the same runtime that answers users, on points that "
        "training never saw. Errors are those of the network: outside its domain the runtime "
        f"{outside}, and never extrapolates."
    )
    return Section("What was tested", [method, Facts(facts)])


def _error_rows(title: str, errors: Errors, inexact: bool) -> Iterator[tuple[Any, ...]]:
    yield (title, *summarise(errors.signed))
    if inexact:
        yield ("… the reference's own error", *summarise(errors.own)[:-1], None)
        yield ("… beyond twice that", *summarise(errors.excess)[:-1], None)


def _errors(comparison: Comparison, model: Model) -> Section:
    inexact = model.reference is None or model.reference.estimate is not None
    named = titles(comparison.unit)
    errors = {name: comparison.errors[name] for name in named if name in comparison.errors}
    near, rows = comparison.near_barrier, list[tuple[Any, ...]]()
    for name, found in errors.items():
        if name == "delta" and near.any():
            rows += _error_rows("Delta, away from the barrier", found.at(~near), inexact)
        else:
            rows += _error_rows(named[name], found, inexact)
    caption = "Model less reference. Bias is the signed mean; the other columns are of sizes."
    if inexact:
        caption += " This reference gives delta and no other Greek, so no other was measured."
    blocks: list[Any] = [Table(("Error of", *_STATISTICS), rows, _FORMATS, caption)]
    if near.any():
        rows = [
            row
            for name, found in errors.items()
            for row in _error_rows(named[name], found.at(near), inexact)
        ]
        caption = (
            f"Within {NEAR_BARRIER} standard deviations of the barrier, where delta jumps. These "
            "points count towards the limits on price, and not towards those on delta."
        )
        blocks.append(Table(("Near the barrier", *_STATISTICS), rows, _FORMATS, caption))
    return Section("Errors", [*blocks, plots.distributions(errors, named)])


def _by_region(comparison: Comparison, model: Model) -> Section:
    errors, title = comparison.errors[_main(model.card)], titles(comparison.unit)[_main(model.card)]
    cuts = axes(model, comparison.points)
    rows = [
        ("" if index else axis.name, label, *summarise(errors.signed[where]))
        for axis in cuts
        for index, (label, where) in enumerate(regions(axis))
    ]
    table = Table((title, "Region", *_STATISTICS), rows, _FORMATS)
    return Section("By region", [plots.by_axis(errors, cuts, title), table] if cuts else [])


def _worst(comparison: Comparison, card: Card) -> Section:
    errors, title = comparison.errors[_main(card)], titles(comparison.unit)[_main(card)]
    worst = np.argsort(-np.abs(errors.signed))[:_WORST]

    def row(name: str, values: Any, choices: tuple[str, ...] = ()) -> list[object]:
        return [name, *(choices[int(value)] if choices else value for value in values[worst])]

    rows = [
        row("Error", errors.signed),
        row("Reference's own", np.round(errors.own, 3)),
        row("Reference price", comparison.reference_price),
        *(row(item.name, comparison.points[item.name], item.choices) for item in card.inputs),
    ]
    ranks = [str(rank + 1) for rank in range(len(worst))]
    caption = f"One point a column. Errors: {title.lower()}."
    return Section(
        "Worst points", [Table(("", *ranks), rows, dict.fromkeys(ranks, ".4g"), caption)]
    )


def _arbitrage(validation: "Validation") -> Section:
    if not validation.arbitrage:
        return Section("Arbitrage", ["Not tested: no bounds are known for a user's own payoff."])
    rows = [(_POSITIONS[kind], *found) for kind, found in validation.arbitrage.items()]
    header = ("Test", "Tested", "Violations", "Worst, bp of spot")
    caption = (
        "Among the network's own prices, round every test point at which it answers all the legs. "
        f"A loss below {arbitrage.ROUNDING:g} bp of spot is rounding."
    )
    return Section("Arbitrage", [Table(header, rows, {header[-1]: ".3g"}, caption)])


def _conventions(card: Card) -> Section:
    rows = [(item.name, item.unit, item.description) for item in card.inputs]
    return Section(
        "Conventions", [Notes(card.conventions), Table(("Input", "Unit", "Meaning"), rows)]
    )


def _domain(card: Card) -> Section:
    plain = {item.name for item in card.inputs if item.choices or item.unit == "money"}
    meanings = {item.name: item.description for item in card.inputs}
    rows = [
        (limit.name, limit.low, limit.high, limit.description or meanings.get(limit.name))
        for limit in card.domain
        if limit.name not in plain
    ]
    caption = "The network answers only where all of these hold."
    return Section("Domain", [Table(("Quantity", "From", "To", "Meaning"), rows, caption=caption)])


def _origin(card: Card) -> Section:
    settings = [(key, json.dumps(value)) for key, value in card.recipe.items()]
    recipe = Table(("Setting", "Value"), settings, caption="The whole recipe", folded=True)
    return Section("Training", [Facts(card.training), recipe])


def _signatures() -> Section:
    lines = ("Reviewed by", "Decision and conditions", "Date", "Signature")
    return Section("Sign-off", [Facts(dict.fromkeys(lines, "_" * 60))])

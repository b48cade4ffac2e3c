"""The validation report: one page that a model validator can read, file and sign."""

import datetime
import json
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from minmc_training.validation import arbitrage, plots, strikes
from minmc_training.validation.comparison import (
    GREEKS,
    NEAR_BARRIER,
    Comparison,
    Errors,
    from_network,
)
from minmc_training.validation.cube import DIGITS, USUAL_CARRY, USUAL_RATES
from minmc_training.validation.figures import main_error, meaning, summarise, titles
from minmc_training.validation.regions import axes, regions
from minmc_training.validation.result import Validation
from minmc_training.validation.search import FINALISTS, Sample, Search
from minmc_training.validation.verdict import verdict_section
from minmc_xl.pricing import Model
from minmc_xl.reports import Facts, Notes, Section, Table, render
from minmc_xl.surrogate.card import Card

_STATISTICS = ("Points", "Median", "RMS", "p99", "Maximum", "Bias")
_FORMATS = dict.fromkeys(_STATISTICS[1:], ".3g")
_WORST = 6
_POSITIONS = {
    "bound": "Price within its bounds",
    "butterfly": f"Butterfly, wings {arbitrage.WING:g} standard deviations wide",
    "calendar": f"Calendar spread, {arbitrage.LATER - 1:.0%} later at the same forward moneyness",
}


def render_report(validation: Validation, model: Model) -> str:
    card, comparison = model.card, validation.comparison
    sections = [verdict_section(validation, model), _identity(validation, model)]
    if validation.search:
        sections.append(_search(validation.search, model, comparison.unit))
    if len(comparison.reference_price):
        sections += [
            _errors(comparison, model),
            _by_region(comparison, model),
            _worst(comparison, model),
            _arbitrage(validation),
        ]
    sections += [_conventions(card), _domain(card), _origin(card), _signatures()]
    return render(f"Validation of {card.name}", card.description, sections)


def _identity(validation: Validation, model: Model) -> Section:
    truth, comparison = validation.truth, validation.comparison
    facts: dict[str, object] = {
        "File": model.path.name,
        "SHA-256": model.sha256,
        "Validated": datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "Software": ", ".join(f"{n} {version(n)}" for n in ("minmc-xl", "onnxruntime", "QuantLib")),
        "Test points": f"{comparison.drawn:,}, {truth.origin}",
        "Their seed": str(truth.seed),
        "Their reference prices": truth.method,
        "Answered by the network": comparison.covered,
        "Of those, priced by the reference": len(comparison.reference_price),
    }
    if comparison.greeks_method:
        facts["The reference's Greeks"] = comparison.greeks_method
    for file, digest in model.card.recipe.get("sources", {}).items():
        facts[f"SHA-256 of {file}"] = digest
    if model.card.reference == "black-scholes":
        facts["Strikes"] = f"uniform in ln(K/F), within {strikes.LOGNORMAL_DEVIATIONS} deviations"
    elif model.card.european:
        facts["Strikes"] = f"uniform in ln(K/F), {strikes.RANGE}, by the reference's vols"
    outside = "turns to a formula, a grid or a simulation" if model.reference else "refuses"
    method = (
        "The exported file was run through the same runtime that answers users, on points that "
        "training never saw. Errors are those of the network: outside its domain the runtime "
        f"{outside}, and never extrapolates."
    )
    return Section("What was tested", [method, Facts(facts)])


def _search(search: Search, model: Model, unit: str) -> Section:
    card = model.card
    carry = next(((row.low, row.high) for row in card.domain if row.name == "carry"), USUAL_CARRY)
    method = (
        "Differential evolution searched everything that the network answers, from the worst "
        "random points and the domain's corners. An error counts only beyond twice the "
        "reference's own. A search can miss a narrow peak, so a longer one may find more."
    )
    facts = {
        "Seed": str(search.seed),
        "Points searched": len(search.tried),
        "Priced by": " ".join(
            f"{count:,} points: {name}." for name, count in search.methods.items()
        ),
        "Left unpriced by the reference": int(np.isnan(search.tried.reference_price).sum()),
        f"The worst {FINALISTS}, priced again by": search.best_method,
    }
    if any(goal.usual_rates for goal in search.worst):
        facts["Usual rates"] = (
            f"A rate of {USUAL_RATES[0]:.0%} to {USUAL_RATES[1]:.0%}, and a carry of "
            f"{carry[0]:.0%} to {carry[1]:.0%}. Lower rates scale up prices and their errors."
        )
    tables = [
        _points(found, goal.error, model, f"{goal.figure}: {meaning(goal.figure, unit)}.")
        for goal, found in search.worst.items()
    ]
    return Section("The search for the worst error", [method, Facts(facts), *tables])


def _error_rows(title: str, errors: Errors, inexact: bool) -> Iterator[tuple[Any, ...]]:
    yield (title, *summarise(errors.signed))
    if inexact and np.nanmax(errors.own, initial=0) > 0:
        yield ("… the reference's own error", *summarise(errors.own)[:-1], None)
        yield ("… beyond twice that", *summarise(errors.excess)[:-1], None)


def _errors(comparison: Comparison, model: Model) -> Section:
    inexact = model.reference is None or model.reference.estimate is not None
    named = titles(comparison.unit)
    errors = {name: comparison.errors[name] for name in named if name in comparison.errors}
    near, rows = comparison.near_barrier, list[tuple[Any, ...]]()
    for name, found in errors.items():
        rows += _error_rows(named[name], found.at(~near) if name in GREEKS else found, inexact)
    caption = "Model less reference. Bias is the signed mean; the other columns are of sizes."
    if "gamma" not in errors:
        caption += " This reference gives delta and no other Greek, so no other was measured."
    if "theta" in errors:
        caption += (
            " Theta and the roll are both set against the reference's change in value to the next "
            "day, or to a daily barrier's next date. Theta is the runtime's Greek over that time; "
            "the roll is the change in the network's own price. An ATM size is that of the "
            "European at the money, with the same model and expiry."
        )
    if near.any():
        caption += " The Greeks leave out the points near the barrier."
    blocks: list[Any] = [Table(("Error of", *_STATISTICS), rows, _FORMATS, caption)]
    if near.any():
        rows = [
            row
            for name, found in errors.items()
            for row in _error_rows(named[name], found.at(near), inexact)
        ]
        caption = (
            f"Within {NEAR_BARRIER} standard deviations of the barrier, where delta jumps. These "
            "points count towards the limits on price, and not towards those on the Greeks."
        )
        blocks.append(Table(("Near the barrier", *_STATISTICS), rows, _FORMATS, caption))
    return Section("Errors at random points", [*blocks, plots.distributions(errors, named)])


def _by_region(comparison: Comparison, model: Model) -> Section:
    errors, title = (
        comparison.errors[main_error(model.card)],
        titles(comparison.unit)[main_error(model.card)],
    )
    cuts = axes(model, comparison.points)
    rows = [
        ("" if index else axis.name, label, *summarise(errors.signed[where]))
        for axis in cuts
        for index, (label, where) in enumerate(regions(axis))
    ]
    table = Table((title, "Region", *_STATISTICS), rows, _FORMATS)
    return Section("By region", [plots.by_axis(errors, cuts, title), table] if cuts else [])


def _worst(comparison: Comparison, model: Model) -> Section:
    error = main_error(model.card)
    worst = np.argsort(-np.abs(comparison.errors[error].signed))[:_WORST]
    sample = Sample(comparison.points, comparison.reference_price, comparison.errors).at(worst)
    table = _points(sample, error, model, f"{titles(comparison.unit)[error]}.")
    return Section("Worst random points", [table])


def _points(sample: Sample, error: str, model: Model, caption: str) -> Table:
    """With inputs as they can be typed in again."""
    errors = sample.errors[error]
    rows: list[list[object]] = [
        ["Error", *errors.signed.round(3)],
        ["Reference's own", *errors.own.round(3)],
        ["Network's price", *from_network(model, sample.points)["price"]],
        ["Reference's price", *sample.reference_price],
    ]
    for item in model.card.inputs:
        values = sample.points[item.name]
        rows.append([item.name, *(item.choices[int(x)] if item.choices else x for x in values)])
    ranks = [str(rank + 1) for rank in range(len(sample))]
    formats = dict.fromkeys(ranks, f".{DIGITS}g")
    return Table(("", *ranks), rows, formats, f"{caption} One point a column.")


def _arbitrage(validation: Validation) -> Section:
    if not validation.arbitrage:
        return Section("Arbitrage", ["Not tested: this model has no reference pricer."])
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

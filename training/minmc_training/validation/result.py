"""One validation: its figures, its verdict and its report."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import joblib

from minmc_training import recipes, sampling
from minmc_training.recipes import Recipe
from minmc_training.validation import arbitrage, figures, simulated, store
from minmc_training.validation.arbitrage import Violations
from minmc_training.validation.comparison import Comparison, compare
from minmc_training.validation.figures import Outcome
from minmc_training.validation.pricers import Pricers, ReferencePricers, is_slow
from minmc_training.validation.resimulation import Resimulation
from minmc_training.validation.search import Search, search
from minmc_training.validation.truth import DEFAULT_EFFORT, Truth, measure, reference_named
from minmc_xl.pricing import Model

_QUICK_SHARE = 0.05
_GRID_EFFORT = 1.0
_WORTH_PROCESSES = 200
"""Searched points. Fewer are done before the processes would have started."""


@dataclass(frozen=True)
class Validation:
    truth: Truth
    comparison: Comparison
    arbitrage: dict[str, Violations]
    search: Search | None
    errors: dict[str, float]
    """The named figures, for the card."""
    outcomes: list[Outcome]
    passed: bool

    @property
    def unlimited(self) -> list[str]:
        """The figures that were measured and held to no limit."""
        limited = {outcome.name for outcome in self.outcomes}
        return [name for name in self.errors if name not in limited]


def truth_for(recipe: Recipe, count: int, seed: int, *, fresh: bool = False) -> Truth:
    """`count` test points over the recipe's domain, with their reference values.

    Where values of a slow reference are stored for this domain, they and their points are used
    instead, unless `fresh`. Otherwise a slow reference runs on all cores. A recipe with no
    reference is simulated.
    """
    if recipe.reference is None:
        return replace(simulated.simulate(recipe, count, seed), recipe=recipe)
    reference_named(recipe.reference, recipe.name)
    if not fresh and (stored := store.stored_for(recipes.as_table(recipe))):
        return stored
    points = sampling.draw_points(recipe, count, seed)
    return measure(str(recipe.reference), points, seed=seed, jobs=joblib.cpu_count())


class _Sizes(NamedTuple):
    searched: int
    bumped: int
    effort: float
    """For the search's finalists."""
    jobs: int


def _sizes(model: Model, truth: Truth) -> _Sizes:
    """They follow the number of test points, so a small validation is quick throughout."""
    card, count = model.card, len(truth.values.price)
    if truth.stored:
        count = card.recipe["validation"]["points"]
    share = _QUICK_SHARE if card.quick else 1
    slow = is_slow(card.reference, truth.points)
    if not model.reference:
        searched, bumped = min(count // 2, 4000), 0
    elif not slow:
        searched, bumped = min(20 * count, 40_000), max(count // 5, min(count, 1000))
    else:
        searched, bumped = min(count, 4000), min(max(round(share * count / 5), 2), 1000)
    searched = max(round(share * searched), 10)
    most = DEFAULT_EFFORT if model.reference and model.reference.simulated else _GRID_EFFORT
    effort = min(max(searched / 250, 0.25), most)
    jobs = joblib.cpu_count() if slow and searched >= _WORTH_PROCESSES else 1
    return _Sizes(searched, bumped, effort, jobs)


def validate(model: Model, truth: Truth, searched: int | None = None) -> Validation:
    """Compare a model with reference values, search for worse, and judge it by its card's limits.

    The search has the test points' seed, and prices `searched` points; 0 means that there is none.
    """
    card, sizes = model.card, _sizes(model, truth)
    comparison = compare(model, truth, sizes.bumped, sizes.jobs)
    violations = arbitrage.violations(model, comparison.points) if model.reference else {}
    found, searched = None, sizes.searched if searched is None else searched
    pricers: Pricers | None = None
    if model.reference:
        pricers = ReferencePricers(str(card.reference), sizes.effort, sizes.jobs)
    elif truth.recipe:
        pricers = Resimulation(truth.recipe, truth.seed, sizes.effort)
    if pricers and searched and len(comparison.reference_price):
        found = search(model, comparison, pricers, searched, truth.seed)
    errors = figures.figures(comparison, violations, found.figures if found else {})
    outcomes = figures.outcomes(errors, card.limits)
    passed = bool(card.limits) and all(outcome.met for outcome in outcomes)
    return Validation(truth, comparison, violations, found, errors, outcomes, passed)

"""A search of all that a network covers for its largest errors against the reference.

Random points seldom reach a domain's corners, where a fit is worst. The search starts from the
worst of them and from corners, and climbs. What it finds is a lower bound on the largest error.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from minmc_training.validation import evolution
from minmc_training.validation.comparison import (
    Comparison,
    Errors,
    book_of,
    from_network,
    price_errors,
)
from minmc_training.validation.cube import USUAL_CARRY, USUAL_RATES, Cube
from minmc_training.validation.pricers import Pricers
from minmc_xl.arrays import Columns, Flags, Floats, Rows
from minmc_xl.engines.interface import Prices
from minmc_xl.pricing import Model
from minmc_xl.reference import base
from minmc_xl.surrogate.card import Card

FINALISTS = 4
"""For each figure, how many points are priced again by the reference at its best."""

_CORNER_SHARE, _ROUNDS = 0.5, 8
_CANDIDATES, _ENOUGH_CANDIDATES = 10, 1000
"""Corners are drawn in rounds, and one in so many is priced: those that promise the most."""
_ISLAND = 2500
"""Points that one population needs to settle. A larger search has several, which may part ways."""
_MARGIN = 2e-5
_APART = 0.25
"""How far finalists are from one another, in some coordinate of the cube."""


class Goal(NamedTuple):
    """A figure to search for: the largest `error`, and the part of the search that it gets."""

    figure: str
    error: str
    usual_rates: bool
    weight: float
    rescales: bool = False
    """An extreme rate only scales a price and its error, so such a goal starts from the last's."""


_IV = Goal("iv_worst_bp", "iv", False, 7)
_USUAL = Goal("price_worst_usual_rates_bp", "price", True, 6)
_PRICE = Goal("price_worst_bp", "price", False, 1, rescales=True)
GOALS = (_IV, _USUAL, _PRICE)


@dataclass(frozen=True)
class Sample:
    """Points that the network covers, with the reference's prices and the errors from them."""

    points: Columns
    reference_price: Floats
    errors: Mapping[str, Errors]
    """Of `price` and a European's `iv`, as in a `Comparison`. NaN with no reference."""

    def __len__(self) -> int:
        return len(self.reference_price)

    def at(self, rows: Flags | Rows) -> "Sample":
        errors = {name: found.at(rows) for name, found in self.errors.items()}
        return Sample(base.take(self.points, rows), self.reference_price[rows], errors)


def _joined(samples: list[Sample]) -> Sample:
    first = samples[0]
    return Sample(
        {name: np.concatenate([part.points[name] for part in samples]) for name in first.points},
        np.concatenate([part.reference_price for part in samples]),
        {
            name: Errors(
                np.concatenate([part.errors[name].signed for part in samples]),
                np.concatenate([part.errors[name].own for part in samples]),
            )
            for name in first.errors
        },
    )


@dataclass(frozen=True)
class Search:
    seed: int
    tried: Sample
    """Every point that it priced. They crowd where the fit is weak, and so can guide training."""
    worst: dict[Goal, Sample]
    """The finalists, worst first."""
    methods: Mapping[str, int]
    """How many of `tried` each method priced."""
    best_method: str
    """What priced the finalists."""

    @property
    def figures(self) -> dict[str, float]:
        """The largest errors, beyond twice the reference's own."""
        return {
            goal.figure: float(found.errors[goal.error].excess[0])
            for goal, found in self.worst.items()
        }


def search(model: Model, tested: Comparison, pricers: Pricers, size: int, seed: int) -> Search:
    """Price `size` points quickly, and then the finalists at the reference's best."""
    card = model.card
    goals: tuple[Goal, ...] = GOALS if card.european else GOALS[1:]
    if "rate" in card.recipe["ranges"]:  # trained on, so it does more than scale
        goals = (*goals[:-2], _PRICE._replace(rescales=False))
    errors = {goal.error: tested.errors[goal.error] for goal in goals}
    drawn = Sample(tested.points, tested.reference_price, errors)
    with tqdm(desc="Search", total=size, disable=None, leave=False) as bar:
        searcher = _Searcher(model, drawn, pricers, np.random.default_rng([seed, size]), bar)
        for place, goal in enumerate(goals):
            share = goal.weight / sum(later.weight for later in goals[place:])
            searcher.pursue(goal, round(share * (size - sum(map(len, searcher.tried)))))
    tried = _joined([drawn.at(np.arange(0)), *searcher.tried])
    firm = tried.at(_firmly_covered(model, tried.points))
    confirmed = [drawn, *(_confirmed(model, goal, firm, pricers) for goal in goals)]
    worst = {goal: _leaders(card, goal, _joined(confirmed), FINALISTS, 2) for goal in goals}
    found = {goal: leaders for goal, leaders in worst.items() if len(leaders)}
    return Search(seed, tried, found, pricers.quick_methods, pricers.best_method)


class _Searcher:
    def __init__(
        self, model: Model, drawn: Sample, pricers: Pricers, random: np.random.Generator, bar: tqdm
    ) -> None:
        self._model, self._drawn, self._pricers = model, drawn, pricers
        self._random, self._bar = random, bar
        self.tried: list[Sample] = []

    def pursue(self, goal: Goal, budget: int) -> None:
        """Price `budget` more points."""
        cube = Cube(self._model.card, usual_rates=not goal.rescales)

        def inside(shares: Floats) -> Flags:
            return np.isfinite(from_network(self._model, cube.points(shares))["price"])

        def score(shares: Floats) -> Floats:
            points = cube.points(shares)
            self.tried.append(_sample(self._model, points, self._pricers.quick(points)))
            self._bar.update(shares.shape[1])
            return _score(self.tried[-1].errors[goal.error], 1)

        if not goal.rescales:
            budget -= self._try_corners(cube, goal, round(_CORNER_SHARE * budget), inside, score)
        islands = max(budget // _ISLAND, 1)
        members = islands * round((budget / islands) ** 0.5)
        known = _joined([self._drawn, *self.tried])
        leaders = _leaders(self._model.card, goal, known, members, 1)
        starts, scores = cube.locate(leaders.points), _score(leaders.errors[goal.error], 1)
        starts, scores = starts[:, inside(starts)], scores[inside(starts)]
        if goal.rescales and len(scores):
            scaled = cube.locate(_at_lowest_rates(self._model.card, cube.points(starts)))
            starts = evolution.furthest(inside, starts, scaled)
            scores, budget = score(starts), budget - len(scores)
        for island in range(islands):
            own, part = slice(island, None, islands), (budget + island) // islands
            evolution.evolve(score, inside, starts[:, own], scores[own], part, self._random)

    def _try_corners(
        self, cube: Cube, goal: Goal, count: int, inside: evolution.Inside, score: evolution.Score
    ) -> int:
        """Returns how many were priced."""
        known = _joined([self._drawn, *self.tried])
        seen, scores = cube.locate(known.points), _score(known.errors[goal.error], 1)
        starts = cube.locate(self._drawn.points)
        starts = starts[:, inside(starts)]
        if not (starts.size and count):
            return 0
        for size in map(len, np.array_split(range(count), -(-count // max(count // _ROUNDS, 10)))):
            drawn = max(size, min(_CANDIDATES * size, _ENOUGH_CANDIDATES))
            found = self._random.choice(starts, drawn, axis=1)
            found = evolution.corners(inside, found, cube.bounded, self._random)
            found = found[:, np.argsort(-evolution.promise(seen, scores, found))[:size]]
            seen, scores = np.hstack([seen, found]), np.r_[scores, score(found)]
        return count


def _at_lowest_rates(card: Card, points: Columns) -> Columns:
    """With the same forwards, and so with prices and errors scaled up by the discount factor."""
    lows = {limit.name: limit.low for limit in card.domain if limit.name in ("rate", "dividend")}
    room = np.min([points[name] - low for name, low in lows.items()], axis=0)
    return {**points, **{name: points[name] - room for name in lows}}


def _sample(model: Model, points: Columns, wanted: Prices) -> Sample:
    return Sample(points, wanted.price, price_errors(model, points, *wanted))


def _score(errors: Errors, multiple: float) -> Floats:
    """The error's size, less a multiple of the reference's own.

    A climb takes off only one: with two, it would flee the corners, where the reference is rough.
    """
    return np.nan_to_num(np.abs(errors.signed) - multiple * errors.own, nan=-np.inf)


def _firmly_covered(model: Model, points: Columns) -> Flags:
    """Some limits are on the network's own vol, whose last digits depend on a batch's size.

    A point within rounding of those may be refused when it is typed in again.
    """
    firm = np.ones(len(points["spot"]), dtype=bool)
    measures = model.network.measures(book_of(model, points).matrix)
    for limit, values in zip(model.card.domain, measures, strict=False):
        if limit.name in ("d1", "implied_deviations"):
            firm &= (values > limit.low + _MARGIN) & (values < limit.high - _MARGIN)
    return firm


def _confirmed(model: Model, goal: Goal, tried: Sample, pricers: Pricers) -> Sample:
    """The finalists, priced again. One that the reference then gives up on keeps its price."""
    leaders = _leaders(model.card, goal, tried, FINALISTS, 1)
    again = _sample(model, leaders.points, pricers.best(leaders.points))
    failed = np.isnan(again.reference_price)
    return _joined([again.at(~failed), leaders.at(failed)])


def _leaders(card: Card, goal: Goal, sample: Sample, count: int, multiple: float) -> Sample:
    """The worst points, worst first. Each stands for all that lie near it."""
    scores = _score(sample.errors[goal.error], multiple)
    if goal.usual_rates:
        scores[~_at_usual_rates(card, sample.points)] = -np.inf
    ranked = sample.at(np.argsort(-scores, kind="stable")[: (scores > -np.inf).sum()])
    cube = Cube(card)
    places = cube.locate(ranked.points)[~np.isin(cube.names, ("rate", "dividend", "option_type"))]
    return ranked.at(np.fromiter(_spaced(places, count), np.intp))


def _spaced(places: Floats, count: int) -> Iterator[int]:
    left = np.arange(places.shape[1])
    for _ in range(count):
        if len(left):
            yield left[0]
            left = left[np.abs(places[:, left] - places[:, left[:1]]).max(axis=0) > _APART]


def _at_usual_rates(card: Card, points: Columns) -> Flags:
    def within(values: Floats, span: tuple[float, float]) -> Flags:
        return (values >= span[0] - 1e-6) & (values <= span[1] + 1e-6)

    limited = any(limit.name == "carry" for limit in card.domain)
    carry = within(points["rate"] - points["dividend"], USUAL_CARRY)
    return within(points["rate"], USUAL_RATES) & (limited | carry)

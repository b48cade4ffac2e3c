"""Differential evolution for the largest score in a region of the unit cube.

The mutation is current-to-pbest (Zhang and Sanderson, 2009), and the population shrinks linearly
(Tanabe and Fukunaga, 2014). A score is costly and the test of the region is not, so a trial that
leaves the region is brought back to its boundary, which is where a fit's largest errors mostly lie.
Points are columns, of shape (coordinates, points).
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from minmc_xl.arrays import Flags, Floats

Inside = Callable[[Floats], Flags]
Score = Callable[[Floats], Floats]

_HALVINGS = 9
_ANCHORS = 3
_FEWEST = 6
_ELITE = 0.15
_JUMPS = 0.5
"""How many of a trial's coordinates, on average, go to an end or anywhere between."""
_REMEMBERED = 200


def furthest(inside: Inside, start: Floats, end: Floats) -> Floats:
    """`end` where that is in the region, and else a point of the boundary on the way there."""
    found, rows = end.copy(), ~inside(end)
    if rows.any():
        near, far = start[:, rows], end[:, rows]
        for _ in range(_HALVINGS):
            middle = (near + far) / 2
            good = inside(middle)
            near, far = np.where(good, middle, near), np.where(good, far, middle)
        found[:, rows] = near
    return found


def corners(inside: Inside, starts: Floats, axes: Flags, random: np.random.Generator) -> Floats:
    """Each start, with most of `axes` in turn taken as far up or down as the region allows."""
    points, columns = starts, np.arange(starts.shape[1])
    order = random.permuted(np.tile(np.flatnonzero(axes)[:, None], len(columns)), axis=0)
    sides = random.integers(0, 2, order.shape)
    moves = random.random(order.shape) < random.uniform(0.6, 1, len(columns))
    # A coordinate that another held back may have room on the second pass.
    for axis, side, move in [*zip(order, sides, moves, strict=True)] * 2:
        ends = points.copy()
        ends[axis[move], columns[move]] = side[move]
        points = furthest(inside, points, ends)
    return points


def promise(seen: Floats, scores: Floats, candidates: Floats) -> Floats:
    """A guess at how the candidates' scores rank, from the best and the latest of those seen.

    It is a kernel ridge regression of the scores' logarithms.
    """
    known = np.flatnonzero(np.isfinite(scores))
    rows = np.union1d(known[np.argsort(-scores[known])[:_REMEMBERED]], known[-_REMEMBERED:])
    if not (scores[rows] > 0).any():
        return np.zeros(candidates.shape[1])
    logs = np.log(np.maximum(scores[rows], 0) + 0.03 * scores[rows].max())
    distances = cdist(seen.T[rows], seen.T[rows])
    length = np.median(distances) + 1e-9
    gram = np.exp(-distances / length) + 1e-3 * np.eye(len(rows))
    guess: Floats = np.exp(-cdist(candidates.T, seen.T[rows]) / length) @ np.linalg.solve(
        gram, logs - logs.mean()
    )
    return guess


def evolve(
    score: Score,
    inside: Inside,
    population: Floats,
    scores: Floats,
    budget: int,
    random: np.random.Generator,
) -> None:
    """Call `score` on `budget` more points of the region. The caller keeps what it sees."""
    first, left = len(scores), budget
    while left > 0 and first:
        size = max(round(first * left / budget), _FEWEST)
        best_first = np.argsort(-scores, kind="stable")[:size]
        population, scores = population[:, best_first], scores[best_first]
        trials = _trials(inside, population, random)[:, :left]
        found = score(trials)
        better = np.flatnonzero(found > scores[:left])
        population[:, better], scores[better] = trials[:, better], found[better]
        left -= len(found)


def _trials(inside: Inside, population: Floats, random: np.random.Generator) -> Floats:
    """One for each member of a population that is sorted, best first."""
    dimensions, size = population.shape

    def members(among: int) -> Floats:
        return population[:, random.integers(0, min(among, size), size)]

    step = members(max(round(_ELITE * size), 2)) - population + members(size) - members(size)
    crosses = random.random(population.shape) < random.uniform(0.2, 1, size)
    trials = population + crosses * random.uniform(0.3, 1.1, size) * step
    # Without these, a coordinate on which all members agree would never move again.
    trials += random.normal(size=trials.shape) * 10 ** random.uniform(-4, -1.5, size) * crosses
    jumps = random.random(trials.shape) < _JUMPS / dimensions
    trials = np.where(jumps, random.uniform(-0.5, 1.5, trials.shape), trials).clip(0, 1)

    # The nearest of several ways back lets a trial slide along the boundary.
    anchors = np.hstack([population, *(members(size) for _ in range(_ANCHORS - 1))])
    back = furthest(inside, anchors, np.tile(trials, _ANCHORS)).reshape(dimensions, _ANCHORS, size)
    nearest = np.square(back - trials[:, None]).sum(axis=0).argmin(axis=0)
    repaired: Floats = back[:, nearest, np.arange(size)]
    return repaired

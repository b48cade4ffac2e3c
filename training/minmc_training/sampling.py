"""Drawing parameter sets and contracts from a recipe's domain."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from minmc_training import recipes
from minmc_training.interfaces import Draws, Tensors
from minmc_training.problem import Problem
from minmc_training.recipes import Range, Recipe
from minmc_xl.arrays import Columns
from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Card

SLACK = 0.04
"""How far training draws go beyond the derived limits, where a fit would be weakest."""
TEST_SPOT = 100.0
_TEST_RATES = Range(-0.01, 0.08)
_MOST_ROUNDS = 200

TRAINING, PILOT, TESTING, FITTING, PROBE, TRIAL = range(6)
"""Streams of random numbers. No seed in one gives the numbers of a seed in another."""


def generator(*key: int, device: torch.device | str = "cpu") -> torch.Generator:
    """A generator that depends on all of `key`: the seed, the stream and any indices."""
    (seed,) = np.random.SeedSequence([len(key), *key]).generate_state(1, np.uint64)
    return torch.Generator(device).manual_seed(int(seed))


def _uniform(random: torch.Generator, sets: int, device: torch.device | str, rows: int) -> Tensor:
    jitter = torch.rand((rows, sets), generator=random, dtype=torch.float64)
    return ((torch.arange(rows)[:, None] + jitter) / rows).to(device, non_blocking=True)


def draw_sets(problem: Problem, count: int, random: torch.Generator, training: bool) -> Tensors:
    """All inputs but the contracts' own terms, each (1, count) on the CPU, for a spot of 1.

    For training, the inputs that the parts want shared have one value throughout.
    """
    recipe = problem.recipe
    whole = {item.name for item in problem.inputs if item.unit == "count"}
    batch = max(4 * count, 256)

    def draw(name: str) -> Tensor:
        return recipe.ranges[name].at(_uniform(random, batch, "cpu", 1), name in whole, training)

    shared: dict[str, Tensor] = {}
    kept: list[Tensors] = []
    found = 0
    for _ in range(_MOST_ROUNDS):
        inputs = {name: draw(name) for name in recipe.ranges} | shared
        uniform = partial(_uniform, random, batch, "cpu")
        inputs = _market(recipe, uniform, training) | inputs
        inputs |= problem.product.draw_terms(inputs, Draws(uniform, 1, training))
        law = problem.process.summary(inputs, inputs["expiry"])
        accept = problem.within(law.measures, SLACK if training else 0).expand(1, batch)
        if training and (emphasis := recipe.simulation.emphasis):
            hardness = problem.product.hardness(law)
            accept = accept & (uniform(1) * (1 + emphasis) < 1 + emphasis * hardness)
        accepted = {name: value[:, accept[0]] for name, value in inputs.items()}
        if training and problem.shared and not shared:
            # Taken from an accepted set, they follow the domain and the emphasis too.
            if accept.any():
                shared = {name: accepted[name][:, :1].expand(1, batch) for name in problem.shared}
            continue
        kept.append(accepted)
        found += int(accept.sum())
        if found >= count:
            return {name: torch.cat([part[name] for part in kept], 1)[:, :count] for name in inputs}
    raise InputError("almost nothing in the recipe's ranges lies within its domain table")


def _market(recipe: Recipe, uniform: Callable[[int], Tensor], training: bool) -> dict[str, Tensor]:
    """The rate only discounts, so training needs none. Carry matters if the recipe limits it."""
    rate = _TEST_RATES.at(uniform(1)) * (not training)
    low, high = recipe.domain.get("carry", (0.0, 0.0) if training else (-0.03, 0.06))
    carry = Range(low, high).at(1.04 * uniform(1) - 0.02 if training else uniform(1))
    return {"spot": torch.ones_like(rate), "rate": rate, "dividend": rate - carry}


def add_contracts(
    problem: Problem,
    sets: Tensors,
    count: int,
    random: torch.Generator,
    training: bool,
    near: Callable[[Tensors], Tensor] | None = None,
) -> Tensors:
    """`sets` with `count` contracts each, on the device that they are on."""
    expiry = sets["expiry"]
    draws = Draws(partial(_uniform, random, expiry.shape[1], expiry.device), count, training, near)
    return {**sets, **problem.product.draw_contracts(sets, problem.process.summary, draws)}


def draw_points(recipe: Recipe, count: int, seed: int) -> Columns:
    """Test points over the recipe's domain, from a stream that training never uses."""
    problem, random = Problem(recipe), generator(seed, TESTING)
    inputs = add_contracts(problem, draw_sets(problem, count, random, False), 1, random, False)
    return {
        item.name: inputs[item.name][0].numpy() * (TEST_SPOT if item.unit == "money" else 1)
        for item in problem.inputs
    }


def fresh_points(card: Card, count: int, seed: int) -> Columns:
    """`draw_points` for the recipe that a model was trained from."""
    return draw_points(recipes.from_table(card.recipe), count, seed)

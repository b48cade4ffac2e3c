"""A recipe's process, product and space, put together."""

from collections.abc import Mapping
from typing import TypeVar

import torch
from torch import Tensor

from minmc_training import market
from minmc_training.custom.process import CustomProcess
from minmc_training.custom.product import CustomProduct
from minmc_training.interfaces import Measure, Process, Product, Space, Tensors
from minmc_training.processes import PROCESSES
from minmc_training.products import PRODUCTS
from minmc_training.recipes import Recipe, is_code
from minmc_training.simulation.normals import Normals
from minmc_training.simulation.paths import Paths
from minmc_training.simulation.simulator import UNROLLED
from minmc_training.spaces import SPACES, Size
from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Limit

Part = TypeVar("Part")


def _find(kind: str, name: str, registry: Mapping[str, Part]) -> Part:
    if name not in registry:
        yours = "" if kind == "space" else ", or name your own as FILE.py:FUNCTION"
        raise InputError(f"there is no {kind} {name!r}; choose from {', '.join(registry)}{yours}")
    return registry[name]


class Problem:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.process: Process = (
            CustomProcess(recipe)
            if is_code(recipe.dynamics)
            else _find("dynamics", recipe.dynamics, PROCESSES)()
        )
        self.product: Product = (
            CustomProduct(recipe, self.process.states)
            if recipe.is_own
            else _find("payoff", recipe.payoff, PRODUCTS)()
        )
        self._space = _find("space", recipe.space.kind, SPACES)
        self.inputs = (*self.process.inputs, *self.product.inputs, *self.process.later_inputs)
        self.conventions = (
            *self.product.conventions,
            *self.process.conventions,
            *market.CONVENTIONS[bool(recipe.contract and recipe.contract.notional) :],
        )
        self.shared = (*self.process.shared, *self.product.shared)
        self._check_ranges()

    def _check_ranges(self) -> None:
        ranges, inputs = self.recipe.ranges, {item.name: item for item in self.inputs}
        if len(inputs) < len(self.inputs):
            twice = next(item.name for item in self.inputs if inputs[item.name] is not item)
            raise InputError(f"{twice} is the name of both a term and a parameter")
        for name, drawn in ranges.items():
            if name not in inputs:
                raise InputError(f"ranges.{name} is not an input; they are {', '.join(inputs)}")
            if drawn.low < inputs[name].low or drawn.high > inputs[name].high:
                valid = f"{inputs[name].low:g} to {inputs[name].high:g}"
                raise InputError(f"ranges.{name} goes beyond what is valid, {valid}")
        parameters = [item.name for item in self.inputs if item.role == "parameter"]
        for name in (*parameters, "expiry", *self.shared):
            if name not in ranges:
                raise InputError(f"ranges.{name} is missing")

    def coordinates(self, inputs: Tensors) -> tuple[dict[str, Tensor], dict[str, Measure]]:
        return self.product.coordinates(inputs, self.process.summary)

    def steps_needed(self, sets: Tensors, resolution: float) -> Tensor:
        """The time steps (sets,) up to expiry; none where the process's steps are exact."""
        steps = self.process.steps_needed(sets, sets["expiry"])[0] * resolution
        return UNROLLED * (self.product.refinement * steps / UNROLLED).ceil()

    def paths(
        self, sets: Tensors, inputs: Tensors, steps: int, normals: Normals, compiled: bool = False
    ) -> Paths:
        """`sets` are on the host, so that the dates need not wait for the device of `inputs`."""
        dates, extremes = self.product.dates(sets), self.product.extremes
        return Paths(
            self.process, inputs, dates, steps, normals, extremes=extremes, compiled=compiled
        )

    def new_space(self, sample: Tensors) -> Space:
        """An unfitted space, scaled to `sample`, whose weights depend only on the seed."""
        settings = self.recipe.space
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.recipe.seed)
            try:
                return self._space(
                    sample, Size(settings.width, settings.depth, settings.components)
                )
            except KeyError:
                raise InputError(
                    f"the space {settings.kind!r} does not suit the payoff {self.recipe.payoff!r}"
                ) from None

    def domain(self, measures: Mapping[str, Measure]) -> tuple[Limit, ...]:
        """Every input's range, trained or else valid, and then the recipe's derived limits."""
        limits = []
        for item in self.inputs:
            span = self.recipe.ranges.get(item.name, item)
            limits.append(Limit(item.name, span.low, span.high))
        for name, (low, high) in self.recipe.domain.items():
            if name not in measures:
                raise InputError(f"domain.{name} is unknown; choose from {', '.join(measures)}")
            limits.append(Limit(name, low, high, measures[name].description))
        return tuple(limits)

    def within(self, measures: Mapping[str, Measure], slack: float = 0.0) -> Tensor:
        """Where `measures` keep to the recipe's limits, each loosened by the share `slack`."""
        inside = torch.tensor(True)
        for name, (low, high) in self.recipe.domain.items():
            if name in measures:
                value = measures[name].value
                inside = (
                    inside & (value >= low - slack * abs(low)) & (value <= high + slack * abs(high))
                )
        return inside

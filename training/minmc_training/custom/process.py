"""A plain function that takes one time step, as `Process`."""

from collections.abc import Iterator

import torch
from torch import Tensor

from minmc_training.custom.code import UserFunction
from minmc_training.interfaces import Process, Step, Summary, Tensors
from minmc_training.recipes.schema import ProcessSettings, Recipe
from minmc_training.simulation.normals import for_sets
from minmc_training.simulation.simulator import Simulator
from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Input

ON_OFFER = ("normals", "dt", "state", "time")
_USUAL_VARIANCE = 0.04
_FEWEST_STEPS = 16
_USUAL_SPREAD = 0.4
"""How far from lognormal is unknown, so a space gets as much freedom as under a usual Heston."""


class CustomProcess(Process):
    """The function returns the change in ln(spot / forward), its variance, and the next state."""

    has_law = False

    def __init__(self, recipe: Recipe) -> None:
        self._parameters, self._settings = recipe.parameters, recipe.process or ProcessSettings()
        self.states = self._settings.states
        self.function = UserFunction(recipe, recipe.dynamics, tuple(recipe.parameters), ON_OFFER)
        self.inputs = tuple(
            Input(name, item.description or name, item.unit, "parameter", default=item.default)
            for name, item in recipe.parameters.items()
        )
        vols = [item.name for item in self.inputs if item.unit in ("volatility", "variance")]
        self.conventions = (
            f"The spot follows {recipe.dynamics}.",
            f"Vega moves {', '.join(vols)}, as vols." if vols else "No input is a vol: vega is 0.",
        )

    def summary(self, inputs: Tensors, horizon: Tensor) -> Summary:
        """The parameters themselves. The mean of the variances among them only sets a scale."""
        variances = [
            inputs[name] * inputs[name] if item.unit == "volatility" else inputs[name]
            for name, item in self._parameters.items()
            if item.unit != "number"
        ]
        variance = horizon * (sum(variances) / len(variances) if variances else _USUAL_VARIANCE)
        features = [
            inputs[name].log() if item.log else inputs[name]
            for name, item in self._parameters.items()
        ]
        zero = torch.zeros_like(variance)
        return Summary(
            variance, variance.sqrt(), zero + _USUAL_SPREAD, zero, [*features, horizon.sqrt()]
        )

    def steps_needed(self, inputs: Tensors, horizon: Tensor) -> Tensor:
        return (self._settings.steps_per_year * horizon).clamp(min=_FEWEST_STEPS)

    def steps(self, simulator: Simulator) -> Iterator[Step]:
        steps, (sets, _) = sum(simulator.substeps), simulator.shape
        factors = [simulator.normals.factor(steps) for _ in range(self._settings.factors)]
        normals, times = torch.stack(factors, dim=1), simulator.times().float()
        values = {name: simulator.inputs[name].float() for name in self._parameters}
        zero = simulator.full(0)
        state = zero.new_zeros(self.states, *zero.shape)
        for dt, span in zip(simulator.dt.float(), simulator.spans(), strict=True):
            change, variance = zero, zero
            for index in range(span.start, span.stop):
                now = {"normals": for_sets(normals[index], sets), "time": times[index]}
                result = self.function(values | now | {"dt": dt, "state": state})
                moved, spread, state = self._checked(result, state)
                change, variance = change + moved, variance + spread
            yield Step(change, variance, undrawn=0.0, state=state.unbind())

    def _checked(self, result: object, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        sets, paths = state.shape[1:]
        match result:
            case (Tensor() as change, Tensor() as variance, Tensor() as following) if (
                change.shape == (sets, paths)
                and variance.shape in ((sets, paths), (sets, 1))
                and following.shape == state.shape
            ):
                return change.float(), variance.float(), following.float()
        raise InputError(
            f"{self.function.name} must return three tensors: the change in the log spot and its "
            f"variance, both {(sets, paths)}, and the next state, {tuple(state.shape)}"
        )

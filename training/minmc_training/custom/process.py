"""A plain function that takes one time step, as `Process`."""

from collections.abc import Iterator

import torch
from torch import Tensor

from minmc_training.custom.code import Function
from minmc_training.interfaces import Move, Process, Summary, Tensors
from minmc_training.recipes import ProcessSettings, Recipe
from minmc_training.simulation.simulator import Simulator
from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Input

ON_OFFER = ("normals", "dt", "state", "time")
_USUAL_VARIANCE = 0.04
_FEWEST_STEPS = 16
_OWN_SHARE = 1e-12
"""The function draws the whole change, so a `Move` has next to no variance left to draw."""


class CustomProcess(Process):
    """The function returns the change in ln(spot / forward), its variance, and the next state."""

    def __init__(self, recipe: Recipe) -> None:
        self._parameters, self._process = recipe.parameters, recipe.process or ProcessSettings()
        self.function = Function(recipe, recipe.dynamics, tuple(recipe.parameters), ON_OFFER)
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
        return Summary(variance, variance.sqrt(), zero, zero, [*features, horizon.sqrt()])

    def steps(self, inputs: Tensors, horizon: Tensor) -> Tensor:
        return (self._process.steps_per_year * horizon).clamp(min=_FEWEST_STEPS)

    def moves(self, simulator: Simulator) -> Iterator[Move]:
        process, steps = self._process, sum(simulator.substeps)
        normals = torch.stack([simulator.normals.factor(steps) for _ in range(process.factors)], 1)
        values = {name: simulator.inputs[name].float() for name in self._parameters}
        zero = simulator.full(0)
        state = zero.new_zeros(process.states, *zero.shape)
        share = zero.new_full((), _OWN_SHARE)
        for end, period, span in zip(
            simulator.dates.float(), simulator.periods.float(), simulator.spans(), strict=True
        ):
            dt, change, variance = period / (span.stop - span.start), zero, zero
            for index in range(span.start, span.stop):
                now = {"normals": normals[index, :, None], "dt": dt, "state": state}
                now["time"] = end - (span.stop - index) * dt
                moved, spread, state = self._checked(self.function(values | now), state)
                change, variance = change + moved, variance + spread
            yield Move(change, variance * share, own_share=share)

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

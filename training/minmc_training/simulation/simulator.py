"""One block of parameter sets, simulated on shared normals."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from minmc_training.interfaces import Move, Process, Tensors
from minmc_training.simulation.normals import Normals

Function = TypeVar("Function", bound=Callable[..., Any])
State = tuple[Tensor, ...]
Step = Callable[[State, Tensor, Tensor], State]

UNROLLED = 4
"""Steps per compiled call, so that the state stays in registers in between."""


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False, fullgraph=True)


@cache
def _unrolled(step: Step) -> Step:
    def several(state: State, coefficients: Tensor, drivers: Tensor) -> State:
        for index in range(UNROLLED):
            state = step(state, coefficients[index], drivers[index])
        return state

    return several


class Simulator:
    """What dynamics and payoffs draw on while a block runs. Nothing here waits for the device."""

    def __init__(
        self,
        dynamics: Process,
        inputs: Tensors,
        dates: Tensor,
        steps: int,
        normals: Normals,
        compiled: bool = False,
        cuts: Sequence[int] = (),
    ) -> None:
        """`dates` is (dates, sets) on the CPU, and `steps` is the fewest to take up to the last."""
        self._dynamics = dynamics
        self._compiled = compiled
        self.normals = normals
        self.cuts = cuts
        """What `Product.cuts` gave."""
        self.inputs = {name: value.T for name, value in inputs.items()}
        """Each (sets, 1) or (sets, contracts), in float64."""
        device = inputs["expiry"].device
        periods = dates.diff(dim=0, prepend=torch.zeros_like(dates[:1]))
        longest = (periods / dates[-1]).amax(dim=1)
        self.substeps: list[int] = (longest * steps - 1e-6).ceil().clamp(min=1).int().tolist()
        """The time steps in each period."""
        self.dates = dates.to(device, non_blocking=True)[..., None]
        self.periods = periods.to(device, non_blocking=True)[..., None]
        """Like `dates`, (dates, sets, 1) in float64."""
        self.horizon = dates[-1]
        """Each set's last date, on the CPU."""
        self.shape = (dates.shape[1], normals.paths)

    def fused(self, function: Function) -> Function:
        """`function` as one kernel, where compilation is on."""
        return cast(Function, _compiled(function)) if self._compiled else function

    def full(self, value: Tensor | float) -> Tensor:
        """A float32 tensor (sets, paths)."""
        return torch.zeros(self.shape, device=self.dates.device).add_(value)

    def spans(self) -> Iterator[slice]:
        """Each period's steps, among all steps."""
        return (slice(*ends) for ends in pairwise(accumulate(self.substeps, initial=0)))

    def march(self, step: Step, state: State, coefficients: Tensor, drivers: Tensor) -> State:
        """Run `step` along coefficients (steps, n, sets, 1) and drivers (steps, m, paths)."""
        steps = len(drivers)
        whole = steps - steps % UNROLLED if self._compiled else 0
        for start in range(0, whole, UNROLLED):
            span = slice(start, start + UNROLLED)
            state = self.fused(_unrolled(step))(state, coefficients[span], drivers[span])
        for index in range(whole, steps):
            state = self.fused(step)(state, coefficients[index], drivers[index])
        return state

    def moves(self) -> Iterator[Move]:
        return self._dynamics.moves(self)

    def walk(self) -> Iterator[tuple[Move, Tensor, Tensor]]:
        """By date: the move, the normal (paths,) that completes it, and the carry (sets, 1)."""
        carry = ((self.inputs["rate"] - self.inputs["dividend"]) * self.periods).float()
        return zip(self.moves(), self.normals.factor(len(carry)), carry, strict=True)


def advance(log_spot: Tensor, move: Move, normal: Tensor, carry: Tensor) -> Tensor:
    """The log spot one date on, from what `Simulator.walk` yields."""
    return log_spot + (move.mean + carry + move.variance.sqrt() * normal)

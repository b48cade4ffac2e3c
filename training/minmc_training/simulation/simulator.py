"""What a process steps with: a time grid over a product's dates, normals, and fused kernels."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from minmc_training.interfaces import Tensors
from minmc_training.simulation.normals import Normals, for_sets

Function = TypeVar("Function", bound=Callable[..., Any])
State = tuple[Tensor, ...]
Scheme = Callable[[State, Tensor, State], State]
"""From the state, one time step's coefficients and its drivers, to the next state."""

UNROLLED = 4
"""Time steps per compiled call, so that the state stays in registers in between."""
_MOST_VARIANTS = 128
"""A kernel is compiled for each shape of block, in a few layouts. Past this it runs eagerly."""
_SHORTEST = 1e-12
"""Years. A date that is today, or the date before, is simulated as this much later."""


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(  # type: ignore[call-overload]  # its overloads lack these two
        function, dynamic=False, recompile_limit=_MOST_VARIANTS, isolate_recompiles=True
    )


@cache
def _repeated(scheme: Scheme, count: int) -> Scheme:
    def several(state: State, coefficients: Tensor, drivers: State) -> State:
        sets = state[0].shape[0]
        for index in range(count):
            now = tuple(for_sets(driver[index], sets) for driver in drivers)
            state = scheme(state, coefficients[index], now)
        return state

    return several


class Simulator:
    """Parameter sets that are simulated together. Nothing here waits for the device."""

    def __init__(
        self,
        inputs: Tensors,
        dates: Tensor,
        steps: int,
        normals: Normals,
        *,
        compiled: bool = False,
        every_step: bool = False,
    ) -> None:
        """`dates` is (dates, sets) on the CPU, and `steps` is the fewest to take up to the last.

        The process reports once a period. Periods end on the dates, and with `every_step` on each
        time step between them too.
        """
        self._compiled = compiled
        self.normals = normals
        self.inputs = {name: value.T for name, value in inputs.items()}
        """Each (sets, 1) or (sets, contracts), in float64."""
        self.device = inputs["expiry"].device
        self.shape = (dates.shape[1], normals.paths)

        periods = dates.diff(dim=0, prepend=torch.zeros_like(dates[:1])).clamp(min=_SHORTEST)
        shares = periods / periods.sum(dim=0)
        counts = (shares.amax(dim=1) * steps - 1e-6).ceil().clamp(min=1).long()
        lengths = shares / counts[:, None]
        self.is_even = bool(((lengths * counts.sum() - 1).abs() < 1e-9).all())
        """Whether each set's time steps are all of one length."""
        self.periods_by_date: list[int] = counts.tolist() if every_step else [1] * len(dates)
        if every_step:
            periods = (periods / counts[:, None]).repeat_interleave(counts, dim=0)
        self.substeps: list[int] = [1] * len(periods) if every_step else counts.tolist()
        """The equal time steps in each period."""
        self.periods = periods.to(self.device, non_blocking=True)[..., None]
        """Years, as (periods, sets, 1) in float64."""
        self.dates = dates.to(self.device, non_blocking=True)[..., None]

    @property
    def dt(self) -> Tensor:
        """The length of each period's time steps, like `periods`."""
        substeps = torch.tensor(self.substeps).to(self.device, non_blocking=True)
        return self.periods / substeps[:, None, None]

    def times(self) -> Tensor:
        """Today and the end of every time step: (steps + 1, sets, 1), in float64."""
        period = torch.repeat_interleave(torch.tensor(self.substeps))
        ends = self.dt[period.to(self.device, non_blocking=True)].cumsum(dim=0)
        return torch.cat([torch.zeros_like(ends[:1]), ends])

    def spans(self) -> Iterator[slice]:
        """Each period's time steps, among all of them."""
        return (slice(*ends) for ends in pairwise(accumulate(self.substeps, initial=0)))

    def fused(self, function: Function) -> Function:
        """`function` as one kernel, where compilation is on."""
        return cast(Function, _compiled(function)) if self._compiled else function

    def full(self, value: Tensor | float) -> Tensor:
        """A float32 tensor (sets, paths)."""
        return torch.zeros(self.shape, device=self.device).add_(value)

    def march(self, scheme: Scheme, state: State, coefficients: Tensor, *drivers: Tensor) -> State:
        """Run `scheme` on coefficients (steps, n, sets, 1) and drivers (steps, blocks, paths)."""
        start, steps = 0, len(coefficients)
        while start < steps:
            count = UNROLLED if self._compiled and steps - start >= UNROLLED else 1
            span = slice(start, start + count)
            now = tuple(driver[span] for driver in drivers)
            state = self.fused(_repeated(scheme, count))(state, coefficients[span], now)
            start += count
        return state

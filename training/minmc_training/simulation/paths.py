"""What a product sees of a simulation. Neither it nor the process knows the other.

As in Savine's CompFinance, a product declares its dates and observables, and a process fills
them. The market's carry is applied here, outside the process.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from minmc_training.interfaces import Law, Process, Step, Tensors
from minmc_training.lognormal import normal_cdf
from minmc_training.simulation.normals import LEADING, Normals, for_sets
from minmc_training.simulation.simulator import Simulator

EXTREMES = ("lows", "highs")
_JOINT_STEPS = 32
"""A time step's high and low are drawn apart, which is harmless once there are this many."""


class Fixing(NamedTuple):
    """The paths on one date. Levels are ln(level / today's spot), each (assets, sets, paths)."""

    log_spot: Tensor
    low: Tensor | None
    high: Tensor | None
    """The continuous extremes, where the product observes them."""
    state: tuple[Tensor, ...]


class Paths:
    """One simulation, read once: as `fixings`, as `laws` or as the `terminal_law`."""

    def __init__(
        self,
        process: Process,
        inputs: Tensors,
        dates: Tensor,
        steps: int,
        normals: Normals,
        *,
        extremes: Collection[str] = (),
        compiled: bool = False,
    ) -> None:
        """`dates` is (dates, sets) on the CPU, and `steps` is the fewest to take up to the last."""
        steps = max(steps, _JOINT_STEPS) if len(extremes) > 1 else steps
        self._process, self._extremes = process, extremes
        self._simulator = Simulator(
            inputs, dates, steps, normals, compiled=compiled, every_step=bool(extremes)
        )
        self.dates = self._simulator.dates
        """Years, as (dates, sets, 1) in float64."""
        self.fused, self.full = self._simulator.fused, self._simulator.full

    def fixings(self, *, since_today: bool = False) -> Iterator[Fixing]:
        """The paths date by date, so that a product stores only what it needs.

        Extremes are those since the date before, or else `since_today`.
        """
        simulator, process = self._simulator, self._process
        inputs, normals, periods = simulator.inputs, simulator.normals, len(simulator.periods)
        carry = ((inputs["rate"] - inputs["dividend"]) * simulator.periods).float()

        def drawn(draw: Callable[[int], Tensor], wanted: bool) -> Sequence[Tensor | None]:
            """For each period, (assets, blocks, paths)."""
            if not wanted:
                return [None] * periods
            draws = [draw(periods) for _ in range(process.assets)]
            return (torch.stack(draws, dim=1) if len(draws) > 1 else draws[0][:, None]).unbind()

        lows, highs = (side in self._extremes for side in EXTREMES)
        own = drawn(normals.factor, process.has_law)
        below = drawn(partial(_exponentials, normals), lows)
        # A whole path's high and low lie in different time steps, so one draw serves both.
        shared = since_today and lows and highs
        above = below if shared else drawn(partial(_exponentials, normals), highs)
        moves = zip(process.steps(simulator), carry, own, below, above, strict=True)
        log_spot = torch.zeros((process.assets, *simulator.shape), device=simulator.device)
        low = high = None
        for count in simulator.periods_by_date:
            if not since_today:
                low = high = None
            for move in islice(moves, count):
                log_spot, low, high = self.fused(_advance)(log_spot, low, high, *move)
            yield Fixing(log_spot, low, high, move[0].state)

    def laws(self) -> Iterator[Law]:
        """The conditional law of each period's change in ln(spot / forward)."""
        return (self._with_assets(step.law()) for step in self._process.steps(self._simulator))

    def terminal_law(self) -> Law:
        """That law up to a product's only date. Averages must be taken with its weights."""
        law = self._process.terminal_law(self._simulator)
        weight = for_sets(self._simulator.normals.weights(), self._simulator.shape[0])
        if law.weight is not None:
            weight = law.weight * weight.repeat(1, law.weight.shape[1] // weight.shape[1])
        return self._with_assets(law._replace(weight=weight))

    def _with_assets(self, law: Law) -> Law:
        shape = (self._process.assets, self._simulator.shape[0], -1)
        return Law(law.mean.expand(shape), law.variance.expand(shape), law.weight)


def _exponentials(normals: Normals, steps: int) -> Tensor:
    """Quasi-random for a few steps. Over many, that would cost time and gain nothing."""
    if steps > LEADING:
        return normals.exponentials(steps)
    return -normal_cdf(normals.factor(steps)).log()


def _advance(
    log_spot: Tensor,
    low: Tensor | None,
    high: Tensor | None,
    step: Step,
    carry: Tensor,
    normal: Tensor | None,
    below: Tensor | None,
    above: Tensor | None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """One period on. `below` and `above` are exponentials, for the extremes that are observed.

    The extremes are a Brownian bridge's, which is exact at a constant vol.
    """
    sets, change = log_spot.shape[1], step.mean + carry
    if normal is not None:
        change = change + step.law().variance.sqrt() * for_sets(normal, sets)
    following = log_spot + change
    if below is None and above is None:
        return following, None, None
    half = change / 2
    middle, square = log_spot + half, half * half
    if below is not None:
        excursion, tilt = _excursion(step, square, for_sets(below, sets))
        lowest = middle - (square + excursion / tilt).sqrt()
        low = lowest if low is None else torch.minimum(low, lowest)
    if above is not None:
        if above is not below:
            excursion, tilt = _excursion(step, square, for_sets(above, sets))
        highest = middle + (square + excursion * tilt).sqrt()
        high = highest if high is None else torch.maximum(high, highest)
    return following, low, high


def _excursion(step: Step, square: Tensor, exponential: Tensor) -> tuple[Tensor, Tensor | float]:
    """What a bridge adds to `square`, half the gap between its ends squared, to reach an extreme.

    And the variance on the way to a high, over what it is between the ends.
    """
    excursion = 0.5 * exponential * step.diffusion
    if step.spot_variance_slope is None:
        return excursion, 1.0
    rise = 0.5 * step.spot_variance_slope * (square + excursion).sqrt()
    return excursion, (rise / (step.diffusion + 1e-30)).clamp(-1, 1).exp()

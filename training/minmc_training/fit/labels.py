"""Simulating a training sample, one group of blocks at a time.

A group depends only on the seed and its index, so groups can be made in any order and anywhere.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from minmc_training import sampling
from minmc_training.interfaces import Space, Tensors
from minmc_training.problem import Problem
from minmc_training.recipes import Simulation
from minmc_training.simulation.normals import Normals
from minmc_training.simulation.simulator import UNROLLED, Simulator

LABELS = "labels"
_PILOT_SLACK = 0.06
_MOST_PATHS = 2**16
"""A set with more is simulated in several runs, so that memory does not grow with them."""


@dataclass(frozen=True)
class Plan:
    """How a sample is cut up for a device."""

    settings: Simulation
    stream: int
    device: torch.device
    compiled: bool
    block_sets: int
    group_blocks: int

    @classmethod
    def for_device(
        cls,
        problem: Problem,
        settings: Simulation,
        stream: int,
        device: torch.device,
        compiled: bool,
    ) -> "Plan":
        """Blocks fit a core's cache, or just fill a GPU. Shared inputs want many small groups.

        A block's sets share their normals, so a larger block leaves more noise in the fit.
        """
        if device.type == "cuda":
            memory = torch.cuda.get_device_properties(device).total_memory
            room = memory / max(512, 128 * problem.product.stored)
            paths = min(2**23, 2 ** int(math.log2(room)))
        else:
            # Going date by date takes more calls a step, which a larger block pays for.
            each = 2**16 if problem.product.european else 2**18
            paths = min(each * min(torch.get_num_threads(), 4), 2**23 // problem.product.stored)
        block_sets = min(max(paths // min(settings.paths, _MOST_PATHS), 1), 4096, settings.sets)
        blocks = min(max(settings.sets // (256 * block_sets), 2), 8) if problem.shared else 32
        blocks = min(blocks, math.ceil(settings.sets / block_sets))
        return cls(settings, stream, device, compiled, block_sets, blocks)

    @property
    def group_sets(self) -> int:
        return self.block_sets * self.group_blocks

    @property
    def groups(self) -> int:
        return math.ceil(self.settings.sets / self.group_sets)


def simulate_group(
    problem: Problem, plan: Plan, index: int, needs: tuple[str, ...], pilot: Space | None = None
) -> dict[str, Tensor]:
    """The coordinates in `needs` and the labels, in float32, with the rows on the last axis."""
    key = (problem.recipe.seed, plan.stream, index)
    random = sampling.generator(*key)
    sets = sampling.draw_sets(problem, plan.group_sets, random, training=True)
    # Sets that need the same number of steps go into the same block.
    steps, order = steps_needed(problem, sets, plan.settings.resolution).sort(stable=True)
    sets = {name: value[:, order] for name, value in sets.items()}
    on_device = {name: value.to(plan.device, non_blocking=True) for name, value in sets.items()}
    near = _near(problem, pilot) if pilot else None
    inputs = sampling.add_contracts(problem, on_device, plan.settings.contracts, random, True, near)

    noise = sampling.generator(*key, 0, device=plan.device) if plan.device.type != "meta" else None
    runs = math.ceil(plan.settings.paths / _MOST_PATHS)
    labels, paths = [], math.ceil(plan.settings.paths / runs)
    for start in range(0, plan.group_sets, plan.block_sets):
        block = slice(start, start + plan.block_sets)
        on_host, own, most = _columns(sets, block), _columns(inputs, block), int(steps[block][-1])
        means = []
        for _ in range(runs):
            normals = Normals(paths, plan.device, noise, problem.product.widths)
            simulator = new_simulator(problem, on_host, own, most, normals, plan.compiled)
            means.append(problem.product.labels(own, simulator))
        labels.append(torch.stack(means).mean(dim=0))

    coordinates, _ = problem.coordinates(as_rows(problem, inputs))
    sample = {name: coordinates[name].float() for name in needs if name in coordinates}
    return sample | {LABELS: _split_runs(problem, torch.cat(labels, dim=-1))}


def simulate_prices(
    problem: Problem,
    inputs: Tensors,
    paths: int,
    noise: torch.Generator,
    resolution: float = 1.0,
    compiled: bool = False,
) -> Tensor:
    """Plain Monte Carlo: the labels of one block of given inputs, in the currency of the spot."""
    steps = int(steps_needed(problem, inputs, resolution).max())
    own = {name: value.to(noise.device) for name, value in inputs.items()}
    normals = Normals(paths, noise.device, noise, problem.product.widths)
    simulator = new_simulator(problem, inputs, own, steps, normals, compiled)
    return problem.product.labels(own, simulator) * problem.coordinates(own)[0]["scale"]


def new_simulator(
    problem: Problem,
    on_host: Tensors,
    on_device: Tensors,
    steps: int,
    normals: Normals,
    compiled: bool = False,
) -> Simulator:
    """Dates are worked out from the inputs on the host, so that nothing waits for the device."""
    dates, cuts = problem.product.dates(on_host, steps), problem.product.cuts(on_host, steps)
    return Simulator(problem.process, on_device, dates, steps, normals, compiled, cuts)


def steps_needed(problem: Problem, sets: Tensors, resolution: float) -> Tensor:
    steps = problem.process.steps(sets, sets["expiry"])[0] * resolution
    return UNROLLED * (steps / UNROLLED).ceil()


def as_rows(problem: Problem, inputs: Tensors) -> Tensors:
    """One row for each run of contracts that share their features."""
    run = problem.product.contracts_per_row
    if run is None:
        return inputs
    contracts = max(len(value) for value in inputs.values())
    rows = {
        name: _split_runs(problem, value.expand(contracts, -1)) for name, value in inputs.items()
    }
    return {
        name: value if name in problem.product.within_row else value[:1]
        for name, value in rows.items()
    }


def _split_runs(problem: Problem, values: Tensor) -> Tensor:
    """From (..., runs x run, sets) to (..., run, runs x sets)."""
    run = problem.product.contracts_per_row
    return values if run is None else torch.cat(values.split(run, dim=-2), dim=-1)


def _columns(tensors: Tensors, span: slice) -> Tensors:
    return {name: value[:, span] for name, value in tensors.items()}


def _near(problem: Problem, pilot: Space) -> Callable[[Tensors], Tensor]:
    @torch.no_grad()
    def near(inputs: Tensors) -> Tensor:
        _, measures = pilot(problem.coordinates(inputs)[0])
        return problem.within(measures, _PILOT_SLACK)

    return near

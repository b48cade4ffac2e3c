"""Simulating a training sample, one group of blocks at a time.

A group depends only on the seed and its index, so groups can be made in any order and anywhere.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from minmc_training import sampling
from minmc_training.fit.plan import MOST_PATHS, Plan
from minmc_training.interfaces import Space, Tensors
from minmc_training.problem import Problem
from minmc_training.simulation.normals import Normals

LABELS = "labels"
_PILOT_SLACK = 0.06


def simulate_group(
    problem: Problem, plan: Plan, index: int, needs: tuple[str, ...], pilot: Space | None = None
) -> dict[str, Tensor]:
    """The coordinates in `needs` and the labels, in float32, with the rows on the last axis."""
    key = (problem.recipe.seed, plan.stream, index)
    random = sampling.generator(*key)
    sets = sampling.draw_sets(problem, plan.group_sets, random, training=True)
    # Sets that need the same number of steps go into the same batch.
    steps, order = problem.steps_needed(sets, plan.settings.resolution).sort(stable=True)
    sets = {name: value[:, order] for name, value in sets.items()}
    on_device = {name: value.to(plan.device, non_blocking=True) for name, value in sets.items()}
    near = _near(problem, pilot) if pilot else None
    inputs = sampling.add_contracts(problem, on_device, plan.settings.contracts, random, True, near)

    noise = sampling.generator(*key, 0, device=plan.device) if plan.device.type != "meta" else None
    runs = math.ceil(plan.settings.paths / MOST_PATHS)
    product, labels, each = problem.product, [], math.ceil(plan.settings.paths / runs)
    for start in range(0, plan.group_sets, plan.batch_sets):
        batch = slice(start, start + plan.batch_sets)
        on_host, own, most = _columns(sets, batch), _columns(inputs, batch), int(steps[batch][-1])
        means = []
        for _ in range(runs):
            normals = Normals(each, plan.device, noise, product.widths, plan.cut.batch_blocks)
            paths = problem.paths(on_host, own, most, normals, plan.compiled)
            means.append(product.mean_cash_flows(own, paths))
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
    """Plain Monte Carlo: the prices (contracts, sets) of one block of given inputs."""
    steps = int(problem.steps_needed(inputs, resolution).max())
    own = {name: value.to(noise.device) for name, value in inputs.items()}
    normals = Normals(paths, noise.device, noise, problem.product.widths)
    simulated = problem.paths(inputs, own, steps, normals, compiled)
    labels = problem.product.mean_cash_flows(own, simulated)
    return problem.product.price(labels, problem.coordinates(own)[0])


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

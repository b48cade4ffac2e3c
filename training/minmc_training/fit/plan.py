"""How a sample is cut up: into blocks for its statistics, and into batches for the device.

A block's parameter sets share their normals, and a group's share the inputs that shape the dates.
Larger ones would leave more noise in the fit, so a GPU has those of a single core. It is filled by
simulating many blocks in one batch, each on its own normals.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch

from minmc_training.problem import Problem
from minmc_training.recipes import Simulation

MOST_PATHS = 2**16
"""A set with more is simulated in several runs, so that memory does not grow with them."""
_FULL_BATCH = 2**23
"""Paths that keep a GPU busy."""
_BYTES_OF_NORMALS = 2**16
"""For one path of a block: a few factors and their temporaries, over 2,000 time steps."""
_BATCHES = 32
"""In a group. Its sets are sorted by their time steps, so that few take more than they need."""


class Cut(NamedTuple):
    block_sets: int
    batch_blocks: int
    group_batches: int

    @classmethod
    def for_cpu(cls, problem: Problem, settings: Simulation, threads: int) -> "Cut":
        """A batch is one block, which fits the cores' caches."""
        # Going date by date takes more calls a step, which a larger block pays for.
        each = 2**16 if problem.product.european else 2**18
        paths = min(each * min(threads, 4), 2**23 // problem.product.stored)
        sets = min(max(paths // min(settings.paths, MOST_PATHS), 1), 4096, settings.sets)
        blocks = min(max(settings.sets // (256 * sets), 2), 8) if problem.shared else _BATCHES
        return cls(sets, 1, min(blocks, math.ceil(settings.sets / sets)))

    @classmethod
    def for_gpu(cls, problem: Problem, settings: Simulation, memory: int) -> "Cut":
        """`memory` is the device's, in bytes."""
        sets, _, blocks = cls.for_cpu(problem, settings, threads=1)
        paths = min(settings.paths, MOST_PATHS)
        room = min(_FULL_BATCH, memory // max(512, 128 * problem.product.stored))
        most = max(min(room // (sets * paths), memory // (_BYTES_OF_NORMALS * paths)), 1)
        if problem.shared:
            batch = max(count for count in range(1, min(most, blocks) + 1) if blocks % count == 0)
            return cls(sets, batch, blocks // batch)
        needed = math.ceil(settings.sets / sets)
        batch = min(most, math.ceil(needed / _BATCHES))
        batches = math.ceil(needed / batch)
        return cls(sets, batch, math.ceil(batches / math.ceil(batches / _BATCHES)))


@dataclass(frozen=True)
class Plan:
    settings: Simulation
    stream: int
    device: torch.device
    compiled: bool
    cut: Cut

    @classmethod
    def for_device(
        cls,
        problem: Problem,
        settings: Simulation,
        stream: int,
        device: torch.device,
        compiled: bool,
    ) -> "Plan":
        if device.type == "cuda":
            memory = torch.cuda.get_device_properties(device).total_memory
            cut = Cut.for_gpu(problem, settings, memory)
        else:
            cut = Cut.for_cpu(problem, settings, torch.get_num_threads())
        return cls(settings, stream, device, compiled, cut)

    @property
    def batch_sets(self) -> int:
        return self.cut.block_sets * self.cut.batch_blocks

    @property
    def group_sets(self) -> int:
        return self.batch_sets * self.cut.group_batches

    @property
    def groups(self) -> int:
        return math.ceil(self.settings.sets / self.group_sets)

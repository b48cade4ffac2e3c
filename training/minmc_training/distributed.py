"""Training under torchrun. The first rank leads; the others only simulate.

A group of the sample depends only on the seed and its index, so the sample is the same however
many ranks there are.
"""

import contextlib
import datetime
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import torch
import torch.distributed as dist

from minmc_training.fit import labels
from minmc_training.fit.checkpoint import decoded, encoded, from_bytes, joined, to_bytes
from minmc_training.fit.plan import Cut, Plan
from minmc_training.interfaces import Space, Tensors
from minmc_training.problem import Problem
from minmc_training.recipes import Simulation
from minmc_xl.errors import InputError

_PATIENCE = datetime.timedelta(days=7)
"""The others wait while the leader fits. torchrun ends them all if one of them dies."""
_ROUND_SECONDS = 4.0
"""A round ends with its slowest process, so it should hold many groups."""
_ORDER = "order"


@dataclass(frozen=True)
class Team:
    """Messages are plain arrays, never pickles. A team of one opens no connection."""

    rank: int = 0
    size: int = 1
    device: str = "cpu"
    """Where messages must lie for the backend."""

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def share(self, message: Tensors | None = None) -> Tensors:
        """The leader's message, for everyone."""
        if self.size == 1:
            return message or {}
        content = self._content(message or {})
        length = torch.tensor([len(content)], device=self.device)
        dist.broadcast(length, 0)
        content = content if self.leads else content.new_empty(int(length))
        dist.broadcast(content, 0)
        return from_bytes(content.cpu().numpy().tobytes())

    def gather(self, message: Tensors) -> list[Tensors]:
        """For the leader, everyone's messages in order of rank."""
        if not self.leads:
            content = self._content(message)
            dist.send(torch.tensor([len(content)], device=self.device), 0)
            dist.send(content, 0)
            return []
        messages = [message]
        for rank in range(1, self.size):
            length = torch.zeros(1, dtype=torch.long, device=self.device)
            dist.recv(length, rank)
            content = torch.empty(int(length), dtype=torch.uint8, device=self.device)
            dist.recv(content, rank)
            messages.append(from_bytes(content.cpu().numpy().tobytes()))
        return messages

    def _content(self, message: Tensors) -> torch.Tensor:
        return torch.frombuffer(bytearray(to_bytes(message)), dtype=torch.uint8).to(self.device)


ALONE = Team()


@contextlib.contextmanager
def process_group(device: torch.device) -> Iterator[Team]:
    """The team that torchrun's variables describe. NCCL joins GPUs where torch has it.

    On Windows it has not. There, as among CPUs, gloo carries the messages in the host's memory.
    """
    if "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("WORLD_SIZE") == "1":
        yield ALONE
        return
    if not dist.is_available():
        raise InputError(f"torch {torch.__version__} was built without torch.distributed")
    nccl = device.type == "cuda" and dist.is_nccl_available()
    dist.init_process_group("nccl" if nccl else "gloo", timeout=_PATIENCE)
    yield Team(dist.get_rank(), dist.get_world_size(), str(device) if nccl else "cpu")
    dist.destroy_process_group()  # not after an error, when it could wait for the others


class SharedSimulation:
    """Deals a sample's groups out among the ranks."""

    def __init__(
        self, team: Team, problem: Problem, space: Space, device: torch.device, compiled: bool
    ) -> None:
        """`space` says which coordinates to keep, and receives the weights of a leader's pilot."""
        self._team, self._problem, self._space = team, problem, space
        self._device, self._compiled = device, compiled

    def rounds(
        self, plan: Plan, done: int, pilot: Space | None
    ) -> Iterator[tuple[int, list[Tensors]]]:
        """For the leader: the groups from `done` on, in order, with the number done so far."""
        team, each = self._team, 1
        while done < plan.groups:
            start, groups = time.monotonic(), range(done, min(done + each * team.size, plan.groups))
            cut = (plan.settings, plan.stream, plan.cut)
            if team.size > 1:
                order = encoded((*cut, groups.start, groups.stop))
                team.share({_ORDER: order, **(pilot.state_dict() if pilot else {})})
            parts = team.gather(self._share_of(plan, groups, pilot))
            if team.size > 1 and time.monotonic() - start < _ROUND_SECONDS:
                each *= 2
            done = groups.stop
            yield done, [_moved(part, self._device) for part in parts if part]

    def serve(self) -> None:
        """For the others: simulate as ordered, until an empty message comes."""
        while message := dict(self._team.share()):
            settings, stream, cut, *groups = decoded(message.pop(_ORDER))
            settings = msgspec.convert(settings, Simulation)
            plan = Plan(settings, stream, self._device, self._compiled, Cut(*cut))
            pilot = None
            if message:
                self._space.load_state_dict(message)
                pilot = self._space.to(self._device)
            self._team.gather(self._share_of(plan, range(*groups), pilot))

    def _share_of(self, plan: Plan, groups: range, pilot: Space | None) -> Tensors:
        rank, size = self._team.rank, self._team.size
        own = groups[len(groups) * rank // size : len(groups) * (rank + 1) // size]
        needs = self._space.needs
        parts = [labels.simulate_group(self._problem, plan, index, needs, pilot) for index in own]
        return joined(parts) if parts else {}


def _moved(tensors: Tensors, device: torch.device) -> Tensors:
    return {name: value.to(device) for name, value in tensors.items()}

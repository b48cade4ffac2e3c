"""What an interrupted run has done so far, as plain arrays in a folder."""

import hashlib
import io
import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from minmc_training.interfaces import Tensors
from minmc_training.recipes import Recipe
from minmc_xl.errors import InputError
from minmc_xl.files import write_atomically

SAVE_SECONDS = 30.0


class Checkpoint:
    """Each stage's files are named by the settings that it depends on.

    A changed recipe therefore never resumes from stale work, and one that changes only the fit or
    the validation keeps its simulation.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @staticmethod
    def key(stage: str, recipe: Recipe, *more: object) -> str:
        settings = (
            *(recipe.dynamics, recipe.payoff, recipe.seed, recipe.ranges, recipe.domain),
            *(recipe.space.kind, recipe.simulation, *more),
        )
        if recipe.has_code:
            own = (recipe.sources, recipe.terms, recipe.contract, recipe.parameters, recipe.process)
            settings = (*settings, *own)
        return f"{stage}-{hashlib.sha256(msgspec.json.encode(settings)).hexdigest()[:12]}"

    def save(self, name: str, tensors: Tensors) -> None:
        write_atomically(self.folder / f"{name}.npz", to_bytes(tensors))

    def load(self, pattern: str) -> list[dict[str, Tensor]]:
        """What was saved under names that match, in order of name."""
        found = []
        for path in sorted(self.folder.glob(f"{pattern}.npz")):
            try:
                found.append(from_bytes(path.read_bytes()))
            except (ValueError, EOFError, zipfile.BadZipFile):
                raise InputError(f"the checkpoint {path} is damaged; delete it") from None
        return found

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def to_bytes(tensors: Tensors) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **{key: value.numpy(force=True) for key, value in tensors.items()})  # type: ignore[arg-type]
    return buffer.getvalue()


def from_bytes(content: bytes) -> dict[str, Tensor]:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return {key: torch.from_numpy(arrays[key]) for key in arrays}


def encoded(data: object) -> Tensor:
    """Plain data as an array, so that it can go with the others."""
    return torch.frombuffer(bytearray(msgspec.json.encode(data)), dtype=torch.uint8)


def decoded(array: Tensor) -> Any:
    return msgspec.json.decode(array.numpy().tobytes())


def joined(parts: Iterable[Tensors]) -> dict[str, Tensor]:
    """Parts of a sample, one after another."""
    parts = list(parts)
    return {name: torch.cat([part[name] for part in parts], dim=-1) for name in parts[0]}

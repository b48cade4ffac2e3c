"""Models by name, kept open for as long as their files stay the same."""

import os
from functools import cache, lru_cache
from pathlib import Path

from minmc_xl.errors import InputError, ModelFileError
from minmc_xl.pricing.contracts import BLACK_SCHOLES_BARRIER, black_scholes_barrier
from minmc_xl.pricing.model import Model
from minmc_xl.surrogate.network import Network
from minmc_xl.surrogate.safety import MAX_BYTES
from minmc_xl.surrogate.store import bundled_files, locate, model_files


def load(model: str | os.PathLike[str]) -> Model:
    """A bundled model, one in the user's model folders, or an `.onnx` file."""
    loaded = open_model(model)
    if not loaded.card.passed:
        raise ModelFileError(
            f"cannot price with {loaded.path.name}: it failed validation; its report says how, "
            "so train it again with more paths or narrower ranges"
        )
    return loaded


def open_model(model: str | os.PathLike[str]) -> Model:
    """As `load`, but a model that failed validation opens too, to be described or validated."""
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"model is {model!r:.60}; give a name such as 'heston', or a path")
    if os.fspath(model).strip().lower() == BLACK_SCHOLES_BARRIER:
        return _without_a_network()
    path = locate(model)
    try:
        status = path.stat()
        return _open(path, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise ModelFileError(f"cannot read {path.name}: {error.strerror}") from None
    except ModelFileError as error:
        raise ModelFileError(f"cannot use {path.name}: {error}") from None


def models() -> list[str]:
    """The names that `load` accepts."""
    bundled = sorted([*bundled_files(), BLACK_SCHOLES_BARRIER])
    return list(dict.fromkeys([*bundled, *model_files()]))


@cache
def _without_a_network() -> Model:
    card = black_scholes_barrier(load("black-scholes").card, load("heston-barrier").card)
    return Model(card, Path(card.name))


@lru_cache(maxsize=64)
def _open(path: Path, size: int, *_version: int) -> Model:
    if size > MAX_BYTES:
        raise ModelFileError(f"it is {size / 2**20:.0f} MB; the limit is {MAX_BYTES >> 20} MB")
    return Model(Network(path.read_bytes()), path)

"""Recipes: everything that a training run depends on, in one TOML file."""

import hashlib
import os
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from minmc_training.recipes.schema import (
    EDGE_SHARE,
    FORMAT,
    LOWER_LIMITS,
    QUICK_LOOSENING,
    Contract,
    Fit,
    Parameter,
    Positive,
    ProcessSettings,
    Range,
    Recipe,
    Simulation,
    SpaceSettings,
    Term,
    Validation,
    Variant,
    is_code,
)
from minmc_xl.errors import InputError

__all__ = [
    "EDGE_SHARE",
    "FORMAT",
    "LOWER_LIMITS",
    "QUICK_LOOSENING",
    "Contract",
    "Fit",
    "Parameter",
    "Positive",
    "ProcessSettings",
    "Range",
    "Recipe",
    "Simulation",
    "SpaceSettings",
    "Term",
    "Validation",
    "Variant",
    "as_table",
    "bundled",
    "from_table",
    "is_code",
    "load",
    "with_code_of",
]

BUNDLED = Path(__file__).parent
MAX_BYTES = 2**20

_OMITTED_IF_EMPTY = (
    "terms",
    "contract",
    "parameters",
    "process",
    "sources",
    "full_limits",
    "unsized",
    "full_unsized",
)


def bundled() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def load(recipe: str | Path, variant: Variant | None = None) -> Recipe:
    """A bundled recipe or a file, with the `[quick]` or `[gpu]` table laid over it if asked.

    A recipe without a `[quick]` table gets a default one.
    """
    path = BUNDLED / f"{recipe}.toml" if str(recipe) in bundled() else Path(recipe)
    if not path.is_file():
        raise InputError(
            f"there is no recipe {str(recipe)!r}; give a file or {', '.join(bundled())}"
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is larger than {MAX_BYTES >> 20} MB, so it is no recipe")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        overlays = {name: table.pop(name, {}) for name in ("quick", "gpu")}
        if variant != "quick":
            return _completed(_overlaid(table, overlays[variant] if variant else {}), path)
        _check_format(overlays["quick"])
        full = _completed(table, path)
        overlay = overlays["quick"] or ({} if full.is_own else _default_quick(full))
        quick = _completed(_overlaid(table, overlay), path, quick=True)
        return msgspec.structs.replace(
            quick, full_limits=full.validation.limits, full_unsized=full.unsized
        )
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name}: {_plain(error)}") from None


def _completed(table: Any, path: Path, *, quick: bool = False) -> Recipe:
    """With a user's own code come defaults, and its digests."""
    _check_format(table)
    named = [table[part] for part in ("payoff", "dynamics") if is_code(table.get(part))]
    if not named:
        return from_table(table)
    from minmc_training.custom.defaults import defaults

    table = _overlaid(defaults(table, quick), table)
    files = [name.rpartition(":")[0] for name in named]
    sources = {file: _digest(path.parent / file) for file in files}
    return from_table(table | {"sources": sources}, str(path.resolve().parent))


def _default_quick(full: Recipe) -> dict[str, Any]:
    simulation = full.simulation
    return {
        "simulation": {
            "sets": min(simulation.sets, 12_000),
            "paths": min(simulation.paths, 1024),
            "contracts": min(simulation.contracts, 16),
            "resolution": min(simulation.resolution, 1),
        },
        "fit": {"steps": min(full.fit.steps, 2000), "batch": min(full.fit.batch, 128)},
        "validation": {
            "points": min(full.validation.points, 1000),
            "limits": {
                name: 0.95 * limit if name in LOWER_LIMITS else QUICK_LOOSENING * limit
                for name, limit in full.validation.limits.items()
            },
        },
    }


def _digest(path: Path) -> str:
    """The same whichever line ends the file has."""
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on an over-long name)
        raise InputError(f"there is no file {path.name[:80]!r} beside it")
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _plain(error: Exception) -> str:
    return " ".join(str(error).replace("$.", "").split())


def from_table(table: Any, folder: str | None = None) -> Recipe:
    """A recipe from plain data, as a card stores it. Its code, if any, is in `folder`."""
    _check_format(table)
    try:
        recipe = msgspec.convert(table, Recipe)
    except msgspec.ValidationError as error:
        raise InputError(_plain(error)) from None
    if not recipe.is_own and (recipe.terms or recipe.contract):
        raise InputError(
            "terms and a contract table go with your own payoff, which is "
            'named as payoff = "FILE.py:FUNCTION"'
        )
    if not is_code(recipe.dynamics) and (recipe.parameters or recipe.process):
        raise InputError("parameters and a process table go with your own dynamics")
    if recipe.has_code and recipe.reference:
        raise InputError("your own code has no pricer; remove reference to validate by simulation")
    for name, (low, high) in recipe.domain.items():
        if not -1e100 <= low <= high <= 1e100:
            raise InputError(f"the domain of {name[:60]!r}, {low:g} to {high:g}, is empty")
    return msgspec.structs.replace(recipe, folder=folder)


def with_code_of(wanted: Recipe, local: Recipe, whose: str) -> Recipe:
    """A recipe from elsewhere, allowed to run just the functions that a local one names."""
    for part in ("payoff", "dynamics"):
        if (name := getattr(wanted, part)) != (ours := getattr(local, part)):
            raise InputError(
                f"the {part} of {whose} is {name!r:.80}, and this recipe's is {ours!r}"
            )
    for file, digest in local.sources.items():
        if wanted.sources.get(file) != digest:
            raise InputError(f"{file} is not the code of {whose}: their SHA-256 differ")
    return msgspec.structs.replace(wanted, folder=local.folder)


def as_table(recipe: Recipe) -> dict[str, Any]:
    """Plain data for a card, with nothing in it about this machine."""
    table = msgspec.json.decode(msgspec.json.encode(recipe))
    del table["folder"]
    return {key: value for key, value in table.items() if value or key not in _OMITTED_IF_EMPTY}


def _check_format(table: Any) -> None:
    if not isinstance(table, dict):
        raise InputError("the recipe, or its quick or gpu entry, is not a table")
    version = table.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"the recipe is in format {version}, and this release reads up to {FORMAT}"
        )


def _overlaid(base: Any, overlay: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(overlay, dict)):
        return overlay
    return base | {key: _overlaid(base.get(key), value) for key, value in overlay.items()}

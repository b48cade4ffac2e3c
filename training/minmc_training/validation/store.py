"""Slow reference values, stored with the package. `__main__` makes them.

They depend on a recipe's domain and on no trained model. Training never sees them.
"""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from minmc_training.validation.truth import Truth
from minmc_xl.files import write_atomically
from minmc_xl.reference import Estimate

FOLDER = Path(__file__).parent / "stored"

_NOT_DRAWN_BY = {"moneyness", "d1", "implied_deviations", "strike_ratio", "barrier_distance"}
"""Limits on a contract's own terms. They do not change where test points lie."""


def _domain(recipe: Mapping[str, Any]) -> Any:
    """What decides where a recipe's test points lie, as plain data."""
    limits = {key: span for key, span in recipe["domain"].items() if key not in _NOT_DRAWN_BY}
    kept = {key: recipe[key] for key in ("dynamics", "payoff", "reference", "ranges")}
    return json.loads(json.dumps({**kept, "domain": limits}))


def save(path: Path, truth: Truth, recipe: Mapping[str, Any]) -> None:
    about = {
        "seed": truth.seed,
        "origin": truth.origin,
        "method": truth.method,
        "domain": _domain(recipe),
    }
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer,
        about=json.dumps(about),
        names=list(truth.points),
        points=list(truth.points.values()),
        values=truth.values,
    )
    write_atomically(path, buffer.getvalue())


def stored_for(recipe: Mapping[str, Any]) -> Truth | None:
    """The stored values that were drawn over exactly this recipe's domain, if there are any."""
    for path in sorted(FOLDER.glob("*.npz")):
        with np.load(path, allow_pickle=False) as arrays:
            about = json.loads(arrays["about"].item())
            if about["domain"] == _domain(recipe):
                points = dict(zip(arrays["names"].tolist(), arrays["points"], strict=True))
                told = about["seed"], about["origin"], about["method"]
                return Truth(points, Estimate(*arrays["values"]), *told, stored=True)
    return None

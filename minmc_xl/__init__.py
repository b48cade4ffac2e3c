"""Option prices, Greeks and calibration from networks trained by Monte Carlo on a single sample."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from minmc_xl.errors import InputError

# onnxruntime reads this once, as it is imported, and otherwise reports usage to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from minmc_xl.calibration import calibrate
    from minmc_xl.market import Market
    from minmc_xl.portfolio.frames import Portfolio
    from minmc_xl.portfolio.ladder import ladder
    from minmc_xl.pricing import Model, load, models
    from minmc_xl.pricing.solve import solve
    from minmc_xl.quotes import Quotes, read_quotes

__all__ = [
    "InputError",
    "Market",
    "Model",
    "Portfolio",
    "Quotes",
    "calibrate",
    "ladder",
    "load",
    "models",
    "read_quotes",
    "solve",
]

_HOMES = {
    "Market": "market",
    "Model": "pricing",
    "load": "pricing",
    "models": "pricing",
    "ladder": "portfolio.ladder",
    "Portfolio": "portfolio.frames",
    "solve": "pricing.solve",
    "Quotes": "quotes",
    "read_quotes": "quotes",
    "calibrate": "calibration",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts without numpy or QuantLib."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]

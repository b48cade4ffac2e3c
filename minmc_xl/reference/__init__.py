"""Independent pricers: what the engines are built on, and what a network is checked against.

Nothing here shares code with the simulators that label the training data.
"""

from importlib import import_module

from minmc_xl.reference.base import Estimate, Reference

__all__ = ["Estimate", "Reference", "find"]

_HOMES = {
    "black-scholes": ("european", "BLACK_SCHOLES"),
    "heston": ("european", "HESTON"),
    "bates": ("european", "BATES"),
    "black-scholes-asian": ("path_dependent", "ASIAN"),
    "heston-asian": ("path_dependent", "ASIAN"),
    "black-scholes-barrier": ("path_dependent", "BARRIER"),
    "heston-barrier": ("path_dependent", "BARRIER"),
    "heston-forward-start": ("forward_start", "HESTON_FORWARD_START"),
    "rough-bergomi": ("rough_bergomi", "ROUGH_BERGOMI"),
}


def find(name: str | None) -> Reference | None:
    """The reference that a card names, or None. QuantLib is imported on the first call."""
    if name not in _HOMES:
        return None
    module, attribute = _HOMES[name]
    reference: Reference = getattr(import_module(f"{__name__}.{module}"), attribute)
    return reference

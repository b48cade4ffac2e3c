"""The families of functions that a fit chooses from. A new one is one module and one line here."""

from collections.abc import Callable

from minmc_training.interfaces import Space, Tensors
from minmc_training.spaces.general import General
from minmc_training.spaces.implied_vol import ImpliedVol
from minmc_training.spaces.killed_mixture import KilledMixture
from minmc_training.spaces.mixture import Mixture
from minmc_training.spaces.perceptron import Size
from minmc_training.spaces.soft_payoff import SoftPayoff

SPACES: dict[str, Callable[[Tensors, Size], Space]] = {
    "implied-vol": ImpliedVol,
    "soft-payoff": SoftPayoff,
    "mixture": Mixture,
    "killed-mixture": KilledMixture,
    "general": General,
}

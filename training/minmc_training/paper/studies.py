"""Section 4's two case studies: a call with spot and strike 100, on the bundled dynamics.

The paper states no rate, no Black-Scholes maturity and no v0. We take no rate and two years, which
reproduce its plain Monte Carlo row, and v0 = theta.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from minmc_training.interfaces import Tensors
from minmc_training.processes import PROCESSES
from minmc_training.regression.measures import Law, as_law
from minmc_training.regression.samples import Noise
from minmc_training.simulation.paths import Paths
from minmc_xl import reference

SPOT = 100.0
BLACK_SCHOLES_EXPIRY = 2.0
_HESTON_STEPS = (2, 6)
"""A fixed number of time steps, and so many more a year."""


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    dynamics: str
    box: Mapping[str, tuple[float, float]]
    model_inputs: Callable[[Tensors], Mapping[str, Any]]
    """The dynamics' inputs, from the parameters that vary."""
    expiry: float
    side: int
    """Errors are measured on a grid with this many points along each parameter."""
    steps: int = 1

    @cached_property
    def law(self) -> Law:
        return as_law(self.box)

    def _inputs(self, parameters: Tensors) -> dict[str, Tensor]:
        given = {**self.model_inputs(parameters), "expiry": self.expiry, "rate": 0, "dividend": 0}
        return {name: torch.as_tensor(value, dtype=torch.float64) for name, value in given.items()}

    def payoffs(self, parameters: Tensors, noise: Noise) -> Tensor:
        """The sampler: raw payoffs, with no conditioning and no control variate."""
        sets = noise.shape[0]
        inputs = {name: x.expand(sets, 1).T for name, x in self._inputs(parameters).items()}
        paths = Paths(PROCESSES[self.dynamics](), inputs, inputs["expiry"], self.steps, noise)
        (fixing,) = paths.fixings()
        return SPOT * fixing.log_spot[0].expm1().clamp(min=0)

    @cached_property
    def grid(self) -> Tensor:
        """(parameters, points); the last parameter runs fastest."""
        axes = [torch.linspace(*ends, self.side, dtype=torch.float64) for ends in self.box.values()]
        return torch.stack(torch.meshgrid(*axes, indexing="ij")).flatten(1)

    @cached_property
    def truth(self) -> Tensor:
        """QuantLib's prices on the grid."""
        inputs = self._inputs(dict(zip(self.box, self.grid, strict=True)))
        terms: dict[str, Any] = {"spot": SPOT, "strike": SPOT, "option_type": 0.0, **inputs}
        columns = {name: np.zeros(self.grid.shape[1]) + np.asarray(x) for name, x in terms.items()}
        pricer = reference.find(self.dynamics)
        assert pricer is not None
        return torch.from_numpy(pricer.check(columns)[0])

    def error(self, values: Tensor) -> float:
        """The paper's measure: the mean squared error of values on the grid."""
        return float((values - self.truth).square().mean())


ON_UNIT_INTERVAL = Study(
    "Black-Scholes, vol = (1 + x) / 10",
    "black-scholes",
    {"x": (0.0, 1.0)},
    lambda parameters: {"vol": (1 + parameters["x"]) / 10},
    BLACK_SCHOLES_EXPIRY,
    side=100,
)
"""As in Example 2.6."""

ON_VOL = Study(
    "Black-Scholes", "black-scholes", {"vol": (0.1, 0.2)}, dict, BLACK_SCHOLES_EXPIRY, 100
)
"""As in the feature map setting."""


def heston(parameters: int, months: int) -> Study:
    """Over kappa and theta, and with three parameters over sigma too."""
    box = {"kappa": (1.0, 10.0), "theta": (0.2, 1.0), "sigma": (0.2, 0.5)}
    return Study(
        f"Heston, {parameters} parameters, {months}M",
        "heston",
        dict(list(box.items())[:parameters]),
        lambda varied: {"sigma": 0.2, "rho": -0.5, "v0": varied["theta"], **varied},
        months / 12,
        side={2: 100, 3: 35}[parameters],
        steps=math.ceil(_HESTON_STEPS[0] + _HESTON_STEPS[1] * months / 12),
    )

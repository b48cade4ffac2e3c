"""An expected variance that decays from v0 to theta at the rate kappa."""

from typing import NamedTuple

from torch import Tensor

from minmc_training.interfaces import Measure, Tensors
from minmc_xl.surrogate.card import Input

KAPPA = Input("kappa", "Speed of mean reversion, per year", "number", "parameter", 0, 1000)
THETA = Input("theta", "Long-run variance (0.04 is a vol of 20%)", "variance", "parameter", 0, 9)
V0 = Input("v0", "Variance today (0.04 is a vol of 20%)", "variance", "parameter", 0, 9)


class Curve(NamedTuple):
    decay: Tensor
    """exp(-kappa T)."""
    gone: Tensor
    """1 - `decay`."""
    memory: Tensor
    """`gone` / kappa: for how long v0 counts."""
    rest: Tensor
    """T - `memory`: for how long theta counts."""
    from_v0: Tensor
    from_theta: Tensor
    variance: Tensor
    """The curve's integral up to T: `from_v0` + `from_theta`."""
    features: list[Tensor]
    measures: dict[str, Measure]


def variance_curve(inputs: Tensors, horizon: Tensor) -> Curve:
    v0, kappa, theta = inputs["v0"], inputs["kappa"], inputs["theta"]
    reversion = kappa * horizon
    decay = (-reversion).exp()
    gone = 1 - decay
    memory = gone / kappa
    rest = horizon - memory
    from_v0, from_theta = v0 * memory, theta * rest
    variance = from_v0 + from_theta
    measures = {
        "variance_ratio": Measure(v0 / theta, "v0 over theta"),
        "reversion": Measure(reversion, "kappa times the time"),
        "total_variance": Measure(variance, "the expected integrated variance, w"),
    }
    features = [reversion / (reversion + 2), from_v0 / variance]
    return Curve(decay, gone, memory, rest, from_v0, from_theta, variance, features, measures)

"""A European's price as Black's formula of a fitted volatility."""

import math

from torch import Tensor

from minmc_training.interfaces import Measure, Space, Tensors
from minmc_training.lognormal import black
from minmc_training.spaces.noise import Noise
from minmc_training.spaces.perceptron import Perceptron, Size, per_contract

_FLOOR = 2.4
"""Beyond this many standard deviations, vega stops falling in the weights."""
_USUAL_NOISE = 1e-3


class ImpliedVol(Space):
    """vol = sqrt(w / T) exp(spread x network), so parity and the lognormal limit are exact."""

    output = "implied_vol"
    needs = ("features", "deviation", "spread", "skew", "moneyness", "modes", "sign")
    has_own_limits = True

    def __init__(self, sample: Tensors, size: Size) -> None:
        super().__init__()
        self.network = Perceptron(_features(sample), 1, size)
        self.noise = Noise(_features(sample), _USUAL_NOISE)

    def _ratio(self, at: Tensors) -> Tensor:
        """The implied vol over sqrt(w / T)."""
        fitted = self.network(_features(at)).reshape(at["moneyness"].shape)
        return (at["spread"].float() * fitted).exp().to(at["moneyness"].dtype)

    def forward(self, at: Tensors) -> tuple[Tensor, dict[str, Measure]]:
        ratio = self._ratio(at)
        deviations = at["moneyness"] / ratio
        return at["vol"] * ratio, {
            "implied_deviations": Measure(deviations, "ln(K/F) in implied standard deviations"),
            "d1": Measure(0.5 * at["deviation"] * ratio - deviations, "2.33 is a 1-delta option"),
        }

    def residuals(self, at: Tensors, labels: Tensor) -> Tensor:
        """The relative error in implied vol, counted more for a wide law, whose vols are high."""
        total_vol = at["deviation"] * self._ratio(at)
        log_strike = at["moneyness"] * at["deviation"]
        d1 = (total_vol / 2 - log_strike / total_vol).detach().clamp(-_FLOOR, _FLOOR)
        vega = (-d1 * d1 / 2).exp() / math.sqrt(2 * math.pi) * at["deviation"]
        error = (black(0.0, log_strike, total_vol, at["sign"]) - labels) / vega
        return self.noise(_features(at), error * at["deviation"] ** 0.2)


def _features(at: Tensors) -> Tensor:
    """The strike enters through the hyperbola that a smile follows, as in SVI."""
    moneyness, spread, skew = (at[name].float() for name in ("moneyness", "spread", "skew"))
    slope = moneyness * (0.3 + 3 * spread * spread)
    shifted = slope + skew
    hyperbola = (shifted * shifted + (1.05 - skew * skew)).sqrt()
    own = [shifted / hyperbola, (1 + skew * slope + hyperbola).log()]
    if "modes" in at:
        own += [mode / (4 + mode * mode).sqrt() for mode in at["modes"].float()]
    return per_contract(at["features"], own)

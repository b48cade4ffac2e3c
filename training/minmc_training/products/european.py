"""Calls and puts on the spot at expiry."""

import math

import torch
from torch import Tensor

from minmc_training import market
from minmc_training.interfaces import Draws, Measure, Product, Summarise, Summary, Tensors, stack
from minmc_training.lognormal import erf_cdf
from minmc_training.products import options
from minmc_training.simulation.paths import Paths

_WIDEST = 16.0
"""Strikes are drawn, and so the network is kept honest, out to this many deviations."""
_GRID = 48


class European(Product):
    """Labelled conditionally on the volatility's path, which leaves the spot lognormal."""

    inputs = market.VANILLA
    conventions = ("A European call or put.",)
    european = True
    widths: tuple[float, ...] = (1.8, 1.35, 1.2)

    def hardness(self, law: Summary) -> Tensor:
        """Errors count in implied vol. It is noisy where the law is wild, and high where wide."""
        return 0.25 * law.scaled_vol_of_vol + 0.75 * law.deviation.clamp(max=1) ** 1.5

    def draw_contracts(self, inputs: Tensors, summarise: Summarise, draws: Draws) -> Tensors:
        deviation = summarise(inputs, inputs["expiry"]).deviation

        def contracts(position: Tensor) -> dict[str, Tensor]:
            log_strike = self._deviations(position) * deviation
            return {
                "strike": (log_strike + _carry(inputs)).exp(),
                "option_type": options.draw_option_types(draws, log_strike),
            }

        position = 2 * draws.uniform(draws.contracts) - 1
        if draws.near:
            # All but one of the strikes go where the pilot fit says that the domain is.
            grid = torch.linspace(-1, 1, _GRID, device=position.device)[:, None].double()
            near = draws.near({**inputs, **contracts(grid)})
            low = torch.where(near, grid, 0).amin(dim=0) - 1 / _GRID
            high = torch.where(near, grid, 0).amax(dim=0) + 1 / _GRID
            inside = low + (high - low) * draws.uniform(draws.contracts - 1)
            position = torch.cat([inside, 2 * draws.uniform(1) - 1])
        return contracts(position)

    @staticmethod
    def _deviations(position: Tensor) -> Tensor:
        """From [-1, 1] to ln(K/F) in standard deviations."""
        return torch.sinh(position * math.asinh(_WIDEST))

    def mean_cash_flows(self, inputs: Tensors, paths: Paths) -> Tensor:
        terms = (_log_strike(inputs), options.sign_of(inputs))
        return options.conditional_payoffs(paths, paths.terminal_law(), *terms)

    def coordinates(
        self, inputs: Tensors, summarise: Summarise
    ) -> tuple[dict[str, Tensor], dict[str, Measure]]:
        expiry = inputs["expiry"]
        law = summarise(inputs, expiry)
        log_strike = _log_strike(inputs)
        moneyness = log_strike / law.deviation
        coordinates = {
            "features": stack([*law.features, law.deviation]),
            "deviation": law.deviation,
            "spread": law.spread,
            "skew": law.skew,
            "moneyness": moneyness,
            "sign": options.sign_of(inputs),
            "vol": (law.variance / expiry).sqrt(),
            "scale": inputs["spot"] * (-inputs["dividend"] * expiry).exp(),
        }
        if law.modes:
            coordinates["modes"] = _among_modes(law, log_strike)
        return coordinates, law.measures | {
            "moneyness": Measure(moneyness, "ln(K/F) in standard deviations")
        }


class PlainEuropean(European):
    """Labelled by the payoff itself, with no formula anywhere: the control for the method."""

    widths = ()

    @staticmethod
    def _deviations(position: Tensor) -> Tensor:
        return 3.25 * position

    def hardness(self, law: Summary) -> Tensor:
        return Product.hardness(self, law)

    def mean_cash_flows(self, inputs: Tensors, paths: Paths) -> Tensor:
        """Puts are simulated, since they are bounded; a call follows by parity."""
        (fixing,) = paths.fixings()
        (excess,) = torch.expm1(fixing.log_spot - _carry(inputs).T.float())
        excess_strike, sign = torch.expm1(_log_strike(inputs)), options.sign_of(inputs)
        terms = (excess_strike, -torch.ones_like(sign))
        puts = options.mean_payoffs(paths, options.plain_payoff, (excess,), terms)
        return puts - (sign > 0) * excess_strike.float()


def _among_modes(law: Summary, log_strike: Tensor) -> Tensor:
    """Where the strike lies among the first two modes, and about the vol that they all imply.

    A smile turns sharply where one mode takes over from another. A network is slow to learn that,
    and quick to correct a rough smile that turns in the same place.
    """
    offset = log_strike - sum(weight * centre for weight, centre, _ in law.modes)
    side = 2 * (offset < 0).double() - 1
    places = [(log_strike - centre) / width for _, centre, width in law.modes]
    time_value = 1e-5 * law.deviation
    for (weight, _, width), place in zip(law.modes, places, strict=True):
        x = (side * place).float()
        excess = (-0.5 * x * x).exp() / math.sqrt(2 * math.pi) + x * erf_cdf(x)
        time_value = time_value + weight * width * excess.double()
    other = time_value - side * offset
    straddle = time_value + other
    depth = (straddle * straddle / (4 * time_value * other)).log()
    log_vol = (1.25 * straddle / law.deviation / (1 + depth / 2.6).sqrt()).log()
    return torch.stack([*places[:2], log_vol, (1 + depth).log()])


def _carry(inputs: Tensors) -> Tensor:
    return (inputs["rate"] - inputs["dividend"]) * inputs["expiry"]


def _log_strike(inputs: Tensors) -> Tensor:
    return (inputs["strike"] / inputs["spot"]).log() - _carry(inputs)

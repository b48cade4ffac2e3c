"""Rough Bergomi (Bayer, Friz and Gatheral, 2016), on a mean-reverting forward variance curve."""

from collections.abc import Iterator

import torch
from torch import Tensor

from minmc_training.interfaces import Move, Process, Summary, Tensors
from minmc_training.processes.variance_curve import KAPPA, THETA, V0, variance_curve
from minmc_training.simulation.simulator import Simulator, State
from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Input

_COARSER = 4


class RoughBergomi(Process):
    inputs = (
        Input("hurst", "Hurst exponent of the log variance", "number", "parameter", 0.001, 0.5),
        Input("eta", "Volatility of the log variance", "number", "parameter", 0, 10),
        Input("rho", "Correlation of the spot with its variance", "number", "parameter", -1, 0),
        V0,
        THETA,
        KAPPA,
    )
    conventions = (
        "v(t) = xi(t) exp(eta Y(t) - eta^2 t^(2 hurst) / 2), where Y(t) is sqrt(2 hurst) times the "
        "integral of (t - s)^(hurst - 1/2) dZ(s), and corr(W, Z) = rho.",
        "The forward variance curve is xi(t) = theta + (v0 - theta) exp(-kappa t).",
        "Vega moves sqrt(v0) and sqrt(theta) together.",
    )
    shared = ("hurst",)
    even_steps = True

    def summary(self, inputs: Tensors, horizon: Tensor) -> Summary:
        hurst, rho = inputs["hurst"], inputs["rho"]
        curve = variance_curve(inputs, horizon)
        strength = inputs["eta"] * (hurst * horizon.log()).exp()
        root = hurst.sqrt()
        dispersion = strength * root / (hurst + 0.5)
        spread = dispersion / (1 + dispersion)
        features = [*curve.features, spread, rho, root, strength]
        deviation = curve.variance.sqrt()
        return Summary(curve.variance, deviation, spread, rho, features, curve.measures)

    def steps(self, inputs: Tensors, horizon: Tensor) -> Tensor:
        """The rougher, the slower the convergence."""
        return _COARSER * 8 * (2 / inputs["hurst"]).sqrt().round() * torch.ones_like(horizon)

    def moves(self, simulator: Simulator) -> Iterator[Move]:
        """A single date is extrapolated from two grids that share their paths."""
        if len(set(simulator.substeps)) > 1:
            raise InputError("rough-bergomi needs equally spaced dates")
        steps = sum(simulator.substeps)
        if len(simulator.substeps) > 1:
            coefficients, drivers = _grid(simulator, simulator.normals.factor(steps))
            for span in simulator.spans():
                yield _move(simulator, coefficients[span], drivers[span])
            return
        normals = simulator.normals.factor(steps + -steps % _COARSER)
        merged = normals.unflatten(0, (-1, _COARSER)).sum(dim=1) / _COARSER**0.5
        fine, coarse = (_move(simulator, *_grid(simulator, each)) for each in (normals, merged))
        # The bias is the leverage lost within a step, and this is the local power of its decay.
        hurst = simulator.inputs["hurst"]
        near = _strength(simulator) ** 2 * (len(normals) / 2) ** (-2 * hurst)
        excess = 1 / (_COARSER ** (0.5 + hurst * (3 - near)).clamp(0.25, 1) - 1)
        weight = 2 * torch.cat([1 + excess, -excess], dim=1).float()
        mean, variance = (torch.cat(pair, dim=1) for pair in zip(fine[:2], coarse[:2], strict=True))
        yield Move(mean, variance, weight=weight.repeat_interleave(simulator.shape[1], dim=1))


def _strength(simulator: Simulator) -> Tensor:
    """eta, once the last date is the unit of time."""
    return simulator.inputs["eta"] * simulator.dates[-1] ** simulator.inputs["hurst"]


def _grid(simulator: Simulator, normals: Tensor) -> tuple[Tensor, Tensor]:
    """What `_step` takes: the model projected on these increments of Z.

    Y is the mean of the Volterra process over a step, given the increments. The integrated
    variance and the integral of sqrt(v) dZ are replaced by their conditional means likewise, and
    the variance that this leaves out joins the spot's own noise. Sampling Y at points instead
    would hardly converge at a small hurst.
    """
    inputs, horizon, steps = simulator.inputs, simulator.dates[-1], len(normals)
    hurst, strength = inputs["hurst"][0, 0], _strength(simulator)
    index = torch.arange(steps + 1, device=normals.device)
    power = hurst + 1.5
    twice_integrated = (2 * hurst).sqrt() / steps**hurst * index**power / (power * (power - 1))
    kernel = twice_integrated.diff().diff(prepend=twice_integrated[:1])
    weights = kernel.float()[(index[:-1, None] - index[:-1]).clamp(min=0)].tril()
    drivers = torch.stack([weights @ normals, normals], dim=1)

    grid = (index.double() / steps)[:, None, None]
    memory = -torch.expm1(-inputs["kappa"] * horizon * grid) / inputs["kappa"]
    curve = (inputs["theta"] * horizon * grid + (inputs["v0"] - inputs["theta"]) * memory).diff(
        dim=0
    )
    explained = strength**2 * kernel.square().cumsum(dim=0)[:, None, None]
    whole = strength**2 * steps * (grid ** (2 * hurst + 1)).diff(dim=0) / (2 * hurst + 1)
    columns = (
        strength / 2,
        curve.log() / 2 - (explained + whole) / 8,
        ((whole - explained) / 4).exp(),
        strength * kernel[0] / 2,
    )
    return torch.stack(torch.broadcast_tensors(*columns), dim=1).float(), drivers


def _move(simulator: Simulator, coefficients: Tensor, drivers: Tensor) -> Move:
    zero, rho = simulator.full(0), simulator.inputs["rho"].float()
    martingale, explained, integrated = simulator.march(_step, (zero,) * 3, coefficients, drivers)
    own = integrated - rho**2 * (1 + coefficients[0, -1] ** 2) * explained
    own = own.clamp(min=1e-30)
    return Move(rho * martingale - integrated / 2, own, own_share=own / integrated)


def _step(state: State, coefficients: Tensor, drivers: Tensor) -> State:
    martingale, explained, integrated = state
    (slope, level, inflation, ito), (volterra, normal) = coefficients.unbind(), drivers.unbind()
    vol = torch.addcmul(level, slope, volterra).exp()
    square = vol * vol
    return (
        torch.addcmul(martingale, vol, normal - ito),
        explained + square,
        torch.addcmul(integrated, inflation, square),
    )

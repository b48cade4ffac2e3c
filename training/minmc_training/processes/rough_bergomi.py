"""Rough Bergomi (Bayer, Friz and Gatheral, 2016), on a mean-reverting forward variance curve."""

from collections.abc import Iterator

import torch
from torch import Tensor

from minmc_training.interfaces import Law, Process, Step, Summary, Tensors
from minmc_training.processes.variance_curve import KAPPA, THETA, V0, variance_curve
from minmc_training.simulation.simulator import Simulator, State
from minmc_xl.surrogate.card import Input

_COARSER = 4
_AT_ONCE_IF_EVEN, _AT_ONCE = 256, 32
"""Time steps for which Y is held at a time. On an uneven grid, each set has a Y of its own."""


class RoughBergomi(Process):
    """Its future depends on the whole path of Z, so it shows no state."""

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

    def steps_needed(self, inputs: Tensors, horizon: Tensor) -> Tensor:
        """The rougher, the slower the convergence."""
        return _COARSER * 8 * (2 / inputs["hurst"]).sqrt().round() * torch.ones_like(horizon)

    def steps(self, simulator: Simulator) -> Iterator[Step]:
        times = simulator.times() / simulator.periods.sum(dim=0)
        normals = simulator.normals.factor(sum(simulator.substeps))
        return _steps(simulator, times[:, :1] if simulator.is_even else times, normals)

    def terminal_law(self, simulator: Simulator) -> Law:
        """Extrapolated from two grids that share their paths."""
        (steps,) = simulator.substeps
        normals = simulator.normals.factor(steps + -steps % _COARSER)
        merged = normals.unflatten(0, (-1, _COARSER)).sum(dim=1) / _COARSER**0.5

        def law(normals: Tensor) -> Law:
            count = len(normals)
            times = torch.linspace(0, 1, count + 1, dtype=torch.float64, device=normals.device)
            return next(_steps(simulator, times[:, None, None], normals, [count])).law()

        fine, coarse = law(normals), law(merged)
        # The bias is the leverage lost within a step, and this is the local power of its decay.
        hurst = simulator.inputs["hurst"]
        near = _strength(simulator) ** 2 * (len(normals) / 2) ** (-2 * hurst)
        excess = 1 / (_COARSER ** (0.5 + hurst * (3 - near)).clamp(0.25, 1) - 1)
        weight = 2 * torch.cat([1 + excess, -excess], dim=1).float()
        return Law(
            torch.cat([fine.mean, coarse.mean], dim=1),
            torch.cat([fine.variance, coarse.variance], dim=1),
            weight.repeat_interleave(simulator.shape[1], dim=1),
        )


def _strength(simulator: Simulator) -> Tensor:
    """eta, once the last date is the unit of time."""
    return simulator.inputs["eta"] * simulator.dates[-1] ** simulator.inputs["hurst"]


def _steps(
    simulator: Simulator, times: Tensor, normals: Tensor, substeps: list[int] | None = None
) -> Iterator[Step]:
    """`times` run from 0 to 1, as (steps + 1, sets, 1), or with one column for all the sets."""
    zero = simulator.full(0)
    rho, hurst = (simulator.inputs[name].float() for name in ("rho", "hurst"))
    at_once = _AT_ONCE_IF_EVEN if times.shape[1] == 1 else _AT_ONCE
    done = 0
    for count in substeps or simulator.substeps:
        state: State = (zero, zero, zero)
        end = done + count
        while done < end:
            offset = done % at_once
            if not offset:
                stop = min(done + at_once, len(normals))
                coefficients, volterra = _projected(simulator, times[: stop + 1], normals, done)
            taken = min(end - done, at_once - offset)
            held, own = slice(offset, offset + taken), normals[done : done + taken]
            state = simulator.march(_scheme, state, coefficients[held], volterra[held], own)
            done += taken
        yield simulator.fused(_summed)(state, rho, hurst, coefficients[offset, -1])


def _projected(
    simulator: Simulator, times: Tensor, normals: Tensor, first: int
) -> tuple[Tensor, Tensor]:
    """What `_scheme` takes from the time step `first` on: the model projected on Z's increments.

    Y is the mean of the Volterra process over a step, given the increments. The integrated
    variance and the integral of sqrt(v) dZ are replaced by their conditional means likewise, and
    the variance that this leaves out joins the spot's own noise. Sampling Y at points instead
    would hardly converge at a small hurst.
    """
    inputs, horizon, strength = simulator.inputs, simulator.dates[-1], _strength(simulator)
    grids, (_, blocks, paths) = times.shape[1], normals.shape
    hurst, ends = inputs["hurst"][:grids], times[first:]
    power, dt = hurst + 1.5, ends.diff(dim=0)
    # The kernel's double integral over two steps, as (steps from `first`, grids, all steps).
    starts = times[..., 0].T
    twice_integrated = (ends - starts).clamp(min=0) ** power
    scale = (2 * hurst).sqrt() / (power * (1 - power) * dt)
    kernel = twice_integrated.diff(dim=0).diff(dim=2) * scale / starts.diff(dim=1).sqrt()
    past, weights = normals[: kernel.shape[2]], kernel.float()
    if grids == 1:
        volterra = (weights[:, 0] @ past.flatten(1)).unflatten(1, (blocks, paths))
    else:
        by_block = weights.transpose(0, 1).reshape(blocks, -1, len(past)) @ past.transpose(0, 1)
        volterra = by_block.view(grids, -1, paths).transpose(0, 1)

    # The integral of exp(-kappa t) over each step, in a form that keeps a short step's digits.
    reversion = inputs["kappa"] * horizon
    memory = -(-reversion * ends[:-1]).exp() * torch.expm1(-reversion * dt) / reversion
    curve = horizon * (inputs["theta"] * dt + (inputs["v0"] - inputs["theta"]) * memory)
    explained = strength**2 * kernel.square().sum(dim=2, keepdim=True)
    whole = strength**2 * (ends ** (2 * hurst + 1)).diff(dim=0) / ((2 * hurst + 1) * dt)
    columns = (
        strength / 2,
        curve.log() / 2 - (explained + whole) / 8,
        ((whole - explained) / 4).exp(),
        -strength * scale * dt ** (hurst + 1) / 2,
    )
    return torch.stack(torch.broadcast_tensors(*columns), dim=1).float(), volterra


def _summed(state: State, rho: Tensor, hurst: Tensor, ito: Tensor) -> Step:
    martingale, explained, integrated = state
    integrated = integrated.clamp(min=1e-30)
    undrawn = (1 - rho**2 * (1 + ito**2) * explained / integrated).clamp(min=0)
    # Y at a time step's end moves hurst + 3/2 times as much with Z as its mean over the step.
    slope = (2 * hurst + 3) * rho * ito * integrated.sqrt()
    return Step(rho * martingale - integrated / 2, integrated, undrawn, spot_variance_slope=slope)


def _scheme(state: State, coefficients: Tensor, drivers: State) -> State:
    martingale, explained, integrated = state
    (slope, level, inflation, ito), (volterra, normal) = coefficients.unbind(), drivers
    vol = torch.addcmul(level, slope, volterra).exp()
    square = vol * vol
    return (
        torch.addcmul(martingale, vol, normal - ito),
        explained + square,
        torch.addcmul(integrated, inflation, square),
    )

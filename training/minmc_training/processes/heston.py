"""Heston's stochastic variance."""

from collections.abc import Iterator

import torch
from torch import Tensor

from minmc_training.interfaces import Measure, Process, Step, Summary, Tensors
from minmc_training.lognormal import normal_cdf
from minmc_training.processes.variance_curve import KAPPA, THETA, V0, variance_curve
from minmc_training.simulation.simulator import Simulator, State
from minmc_xl.surrogate.card import Input

SIGMA = Input("sigma", "Volatility of the variance", "number", "parameter", 0, 20)
RHO = Input("rho", "Correlation of the spot with its variance", "number", "parameter", -1, 1)

_SWITCH = 1.5
"""The variance over the squared mean above which a step is drawn from the exponential law."""


class Heston(Process):
    inputs: tuple[Input, ...] = (KAPPA, THETA, SIGMA, RHO, V0)
    states = 1
    """The variance."""
    conventions: tuple[str, ...] = (
        "dS/S = (rate - dividend) dt + sqrt(v) dW; dv = kappa (theta - v) dt + sigma sqrt(v) dZ; "
        "corr(W, Z) = rho. No Feller condition is assumed.",
        "Vega moves sqrt(v0) and sqrt(theta) together.",
    )

    def summary(self, inputs: Tensors, horizon: Tensor) -> Summary:
        kappa, theta, v0, rho = inputs["kappa"], inputs["theta"], inputs["v0"], inputs["rho"]
        curve = variance_curve(inputs, horizon)
        # Var(I) = (sigma / kappa)^2 times the integral of E[v(s)] (1 - exp(-kappa (T - s)))^2.
        early = curve.gone * (curve.from_v0 - 1.5 * theta * curve.memory)
        integral = curve.from_theta + early - 2 * curve.decay * curve.rest * (v0 - theta)
        dispersion = inputs["sigma"] / kappa * integral.sqrt() / curve.variance
        deviation = curve.variance.sqrt()
        spread = dispersion / (1 + dispersion)
        measures = curve.measures | {
            "dispersion": Measure(dispersion, "the integrated variance's deviation over w, c"),
            "right_tail": Measure(rho * dispersion * deviation, "rho c sqrt(w)"),
        }
        features = [*curve.features, spread, rho]
        return Summary(curve.variance, deviation, spread, rho, features, measures)

    def steps_needed(self, inputs: Tensors, horizon: Tensor) -> Tensor:
        """The bias grows with the dispersion, and with kappa dt."""
        measures = Heston.summary(self, inputs, horizon).measures
        dispersion, reversion = measures["dispersion"].value, measures["reversion"].value
        return (8 + 2 * reversion) * (1 + dispersion)

    def steps(self, simulator: Simulator) -> Iterator[Step]:
        inputs, dt = simulator.inputs, simulator.dt
        normals = simulator.normals.factor(sum(simulator.substeps))
        exponentials = -normal_cdf(-normals).log()
        # The ends of a time step explain only tanh(x) / x of the variance's own Brownian motion.
        half = inputs["kappa"] * dt / 2
        shares = (1 - inputs["rho"] ** 2 * half.tanh() / half).float()
        slopes = (inputs["rho"] * inputs["sigma"] * simulator.periods).float()
        variance, zero = simulator.full(inputs["v0"]), simulator.full(0)
        periods = zip(_coefficients(inputs, dt), simulator.spans(), shares, slopes, strict=True)
        for coefficients, span, undrawn, slope in periods:
            each_step = coefficients.expand(span.stop - span.start, -1, -1, -1)
            variance, mean, diffusion = simulator.march(
                _scheme, (variance, zero, zero), each_step, normals[span], exponentials[span]
            )
            yield Step(mean, diffusion, undrawn, spot_variance_slope=slope, state=(variance,))


def _coefficients(inputs: Tensors, dt: Tensor) -> Tensor:
    """What `_scheme` unpacks, as (periods, 7, sets, 1)."""
    kappa, theta, sigma, rho = (inputs[name] for name in ("kappa", "theta", "sigma", "rho"))
    gone = -torch.expm1(-kappa * dt)
    half = kappa * dt / 2
    end_weight = half.tanh() / kappa
    columns = (
        1 - gone,
        theta * gone,
        sigma**2 * (1 - gone) * gone / kappa,
        sigma**2 * theta * gone**2 / (2 * kappa),
        end_weight,
        theta * (dt - 2 * end_weight).clamp(min=0),
        rho * (1 + half.tanh()) / sigma,
    )
    return torch.stack(columns, dim=1).float()


def _scheme(state: State, coefficients: Tensor, drivers: State) -> State:
    """Andersen's quadratic-exponential step (2008, section 3.2), written for the surprise in v.

    Unlike his trapezoid, the step's integrated variance has the exact conditional mean.
    """
    v, mean, diffusion = state
    decay, pull, noise_per_v, noise, end_weight, floor, leverage = coefficients.unbind()
    normal, exponential = drivers

    expected = torch.addcmul(pull, decay, v)
    half_psi = torch.addcmul(0.5 * noise, 0.5 * noise_per_v, v).div_(expected * expected)
    root = (1 - half_psi).clamp_(min=0.01).sqrt_()
    curve = half_psi / (1 + root)
    quadratic = root.mul_(curve).sqrt_().mul_(2 * normal).addcmul_(curve, normal * normal - 1)
    size = half_psi + 0.5
    sparse = (exponential - size.log()).clamp_(min=0).mul_(size).sub_(1)
    surprise = torch.where(half_psi <= _SWITCH / 2, quadratic, sparse).mul_(expected)

    following = expected.add_(surprise).clamp_(min=0)
    integrated = torch.addcmul(floor, end_weight, v + following)
    mean = torch.addcmul(mean, leverage, surprise).add_(integrated, alpha=-0.5)
    return following, mean, diffusion + integrated

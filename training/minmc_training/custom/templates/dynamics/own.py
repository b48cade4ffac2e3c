"""SABR with beta = 1: a lognormal spot whose volatility is lognormal too."""

from torch import Tensor


def step(
    state: Tensor, normals: Tensor, dt: Tensor, vol: Tensor, nu: Tensor, rho: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The change in ln(spot / forward), its variance, and the next state, ln(volatility / vol)."""
    variance = (vol * state[0].exp()) ** 2 * dt
    shock = rho * normals[0] + (1 - rho**2).sqrt() * normals[1]
    following = state + nu * dt.sqrt() * normals[0] - nu**2 * dt / 2
    return variance.sqrt() * shock - variance / 2, variance, following

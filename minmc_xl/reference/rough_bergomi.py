"""European options under rough Bergomi, by simulation on three grids and extrapolation.

Given the variance's own Brownian motion the spot is lognormal, so one path prices every strike.
The same paths drive all three grids, and the gains of a delta hedge are a control variate. By
default the seed is fixed, so a check can be repeated.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from minmc_xl.arrays import Columns, Floats
from minmc_xl.reference import base
from minmc_xl.reference.carry import CurvesByRow
from minmc_xl.reference.deadline import checkpoint
from minmc_xl.reference.european import BLACK_SCHOLES
from minmc_xl.reference.rough_scheme import Scheme, scheme

_SHARED = ("hurst", "eta", "rho", "v0", "theta", "kappa", "expiry")
"""Rows that agree in these are priced on the same paths."""
READ_OFF = ("spot", "strike", "rate", "dividend", "option_type", "payoff", "side")
"""The other inputs."""

_SPANS = 32
"""The Brownian motion's moves over this many equal spans come from Sobol points, and the hedge is
reset as often."""
_PATH_STEPS = 1 << 24
"""At an effort of 1."""
_FEWEST_BLOCKS = 16
_STRIKES_AT_ONCE = 64
_EASY_DEVIATION = 0.2
_MOST_WORKLOAD = 8
_MOST_CALL_VARIANCE = 2.0
_LEAST_ETA = 1e-12
"""An eta of 0 that stands among its bumps is simulated too, so that it shares their noise."""


class Backend(NamedTuple):
    """Where the paths live: numpy, or a library that spells these functions the same way."""

    xp: Any
    special: Any
    array: Callable[[Floats], Any]
    """To single precision, on the device."""
    normal: Callable[[tuple[int, int]], Any]
    fetch: Callable[[Any], Any]
    block: int
    """The most path-steps to hold at once, a power of two."""


def numpy_backend(seed: int = 0) -> Backend:
    normal = partial(np.random.default_rng(seed).standard_normal, dtype=np.float32)
    return Backend(np, special, partial(np.asarray, dtype=np.float32), normal, np.asarray, 1 << 20)


@np.errstate(all="ignore")
def by_definition(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """Where the variance is not random; else NaN."""
    variance = base.expected_variance(columns)
    vol = np.sqrt(variance / np.maximum(columns["expiry"], 1e-300))
    rows = (columns["eta"] == 0) | (variance == 0)
    price = np.full(len(rows), np.nan)
    price[rows] = BLACK_SCHOLES.exact(base.take({**columns, "vol": vol}, rows))
    return price


def without_variance(columns: Columns, curves: CurvesByRow = None) -> Floats:
    """Where there is nothing to simulate; else NaN."""
    return by_definition({**columns, "eta": np.ones_like(columns["eta"])})


@np.errstate(all="ignore")
def _estimate(columns: Columns, *, effort: float, backend: Backend | None = None) -> base.Estimate:
    found = base.by_formula(by_definition, columns)
    open_rows = np.flatnonzero(np.isnan(found[0]))
    for group in base.groups(*(columns[name][open_rows] for name in _SHARED)):
        for start in range(0, len(group), _STRIKES_AT_ONCE):
            rows = open_rows[group[start : start + _STRIKES_AT_ONCE]]
            found[:, rows] = _smile(base.take(columns, rows), effort, backend or numpy_backend())
    return base.Estimate(*found)


def settings(columns: Columns) -> Columns:
    """How to simulate each row. A change in either makes a step in the price.

    `workload` is the multiple of the paths that keeps the noise near 1 bp of spot. `side` is +1 to
    simulate the call, and -1 the put: the one out of the money, unless the call's tail is too long.
    """
    variance = base.expected_variance(columns)
    wanted = np.clip(variance / _EASY_DEVIATION**2, 1, _MOST_WORKLOAD)
    calls = (columns["strike"] > base.forward(columns)) & (columns["rho"] <= 0)
    side = np.where(calls & (variance <= _MOST_CALL_VARIANCE), 1.0, -1.0)
    return {"workload": np.exp2(np.round(np.log2(wanted))), "side": side}


def by_simulation(job: base.Job, effort: float, like: base.Solution | None = None) -> base.Solution:
    """Rows hold their `settings`, and may differ in `READ_OFF`."""
    columns = {**job.columns, "eta": np.maximum(job.columns["eta"], _LEAST_ETA)}
    found = _estimate(columns, effort=effort * job["workload"])
    return base.Solution(job, found.price, found.error)


def _smile(columns: Columns, effort: float, backend: Backend) -> Floats:
    """The fields of `Estimate` for rows that share their paths."""
    hurst, eta, expiry = (float(columns[name][0]) for name in ("hurst", "eta", "expiry"))
    forward = base.forward(columns)
    strikes = columns["strike"] / forward
    sides = (columns if "side" in columns else settings(columns))["side"]
    finest = 512 if effort < 20 else 2048
    schemes = [scheme(hurst, eta * expiry**hurst, finest // cut) for cut in (16, 4, 1)]
    first = base.take(columns, slice(1))
    grids = [_grid(item, first, backend) for item in schemes]
    digital = columns.get("payoff", np.zeros_like(strikes))
    xp, device = backend.xp, grids[0].offset.device
    terms = xp.asarray(np.stack([strikes, sides, digital]), dtype=xp.float64, device=device)
    contracts = _Contracts(terms[0], terms[1], terms[2], bool(digital.any()))
    work = effort * _PATH_STEPS
    block = min(backend.block, 1 << int(np.log2(work / _FEWEST_BLOCKS)))
    increments = _increments(block // finest, finest, backend)
    blocks = []
    for _ in range(round(work / block)):
        checkpoint()
        normals = increments()
        blocks.append(xp.stack([_means(g, normals, contracts, backend) for g in grids]))
    means = _hedged(np.asarray(backend.fetch(xp.stack(blocks)), dtype=np.float64))

    shortfalls = np.array([item.shortfall for item in schemes])
    (price, delta), (error, delta_error) = _extrapolated(means, shortfalls)
    parity = (base.sign(columns) - sides) / 2
    floor = np.maximum(base.sign(columns) * (1 - strikes), 0.0)
    chance = np.clip(np.where(parity == 0, price, 1 - price), 0.0, 1.0)
    price = np.where(digital, chance, np.maximum(price + parity * (1 - strikes), floor))
    error = np.minimum(error, np.where(digital, 1.0, np.minimum(strikes, 1.0)))  # the widest range
    found = np.stack([price, error, np.where(digital, np.nan, sides * delta + parity), delta_error])
    found *= np.where(digital, 1.0, forward) * base.discount(columns)
    found[2:] /= columns["spot"]
    return found


class _Contracts(NamedTuple):
    """On a unit forward, and in double precision, so that close strikes give a clean gamma."""

    strikes: Any
    sides: Any
    digital: Any
    any_digital: bool


class _Grid(NamedTuple):
    """A `Scheme` on the device, for the root of the variance over each step."""

    spectrum: Any
    offset: Any
    correlation: Any
    to_come: Any
    """The root of the expected variance from each span's start to expiry."""


def _grid(item: Scheme, row: Columns, backend: Backend) -> _Grid:
    steps = len(item.kernel)
    dates = np.linspace(0, row["expiry"].item(), steps + 1)
    variances = np.maximum(np.diff(base.expected_variance({**row, "expiry": dates})), 1e-30)
    return _Grid(
        backend.xp.fft.rfft(backend.array(item.kernel / 2), 2 * steps),
        backend.array(np.log(variances) / 2 - item.spread / 4),
        backend.array(row["rho"] * item.loading),
        backend.array(np.sqrt(variances[::-1].cumsum()[::-1][:: steps // _SPANS, None])),
    )


@lru_cache(maxsize=4)
def _sobol(paths: int) -> Floats:
    from scipy.stats import qmc  # slow to import, and not needed for `exact`

    return qmc.Sobol(_SPANS, seed=0).random(paths)


def _increments(paths: int, steps: int, backend: Backend) -> Callable[[], Any]:
    """Gives independent blocks (paths, steps) of normals whose slow components are even."""
    within = steps // _SPANS
    points = backend.array(_sobol(paths))
    halves = np.arange(_SPANS) + 0.5
    # Row k holds the increments of a random walk's k-th principal component.
    waves = np.cos(np.pi * np.outer(halves, halves) / (_SPANS + 0.5))
    components = backend.array(waves / np.linalg.norm(waves, axis=1, keepdims=True) / within**0.5)

    def draw() -> Any:
        shifted = (points + backend.special.ndtr(backend.normal((1, _SPANS)))) % 1
        slow = backend.special.ndtri(shifted.clip(1e-7, 1 - 1e-7)) @ components
        normals = backend.normal((paths, steps)).reshape(paths, _SPANS, within)
        normals += (slow - normals.mean(2))[:, :, None]
        return normals.reshape(paths, steps)

    return draw


def _means(grid: _Grid, normals: Any, contracts: _Contracts, backend: Backend) -> Any:
    """One block's mean price, size of delta and hedge's gain, shape (3, strikes)."""
    strikes, sides, digital, any_digital = contracts
    xp, ndtr, steps = backend.xp, backend.special.ndtr, len(grid.offset)
    merged = normals.shape[1] // steps
    if merged > 1:
        normals = normals.reshape(-1, steps, merged).sum(2) / merged**0.5
    spectrum = xp.fft.rfft(normals, 2 * steps) * grid.spectrum
    root = xp.exp(xp.fft.irfft(spectrum)[:, :steps] + grid.offset)
    loaded = root * grid.correlation
    moves = (loaded * (normals - loaded / 2)).reshape(len(root), _SPANS, -1).sum(2)
    moves = xp.asarray(moves, dtype=xp.float64)
    logs = moves.cumsum(1)
    deviation = xp.sqrt((root * root) @ (1 - grid.correlation**2) + 1e-20)[:, None]
    d1 = (logs[:, -1:] - xp.log(strikes)) / deviation + deviation / 2
    asset, cash = xp.exp(logs[:, -1:]) * ndtr(sides * d1), ndtr(sides * (d1 - deviation))
    price = sides * (asset - strikes * cash)
    before = logs - moves
    d1 = (before[:, :, None] - xp.log(strikes)) / grid.to_come + grid.to_come / 2
    held = ndtr(sides * d1)
    if any_digital:
        price = xp.where(digital > 0, cash, price)
        density = xp.exp(-d1 * d1 / 2) / ((2 * np.pi) ** 0.5 * strikes * grid.to_come)
        held = xp.where(digital > 0, density, held)
    gain = sides * ((xp.exp(logs) - xp.exp(before))[:, None, :] @ held)[:, 0]
    return xp.stack([price.mean(0), asset.mean(0), gain.mean(0)])


def _hedged(means: Floats) -> Floats:
    """Prices and deltas, shape (blocks, 3, 2, strikes), less the best multiple of the hedge's gain.

    That is near 1 at the money, and near 0 in a wing whose vol is far below the hedge's.
    """
    price, _, gain = (2 * means[:, 2] - means[:, 1]).swapaxes(0, 1)
    covariance = ((price - price.mean(axis=0)) * gain).mean(axis=0)
    multiple = np.clip(covariance / (gain.var(axis=0) + 1e-300), 0.0, 1.5)
    return np.stack([means[:, :, 0] - multiple * means[:, :, 2], means[:, :, 1]], axis=2)


def _extrapolated(means: Floats, shortfalls: Floats) -> tuple[Floats, Floats]:
    """Positive values at no shortfall and their errors, from means of shape (blocks, 3, ...).

    The error joins the standard error and the gap between the extrapolations from the two pairs of
    grids. Logarithms are extrapolated, since far from the money the bias is a factor.
    """
    # No bias falls faster than the step, which gives 1/3. A tiny eta leaves only rounding.
    reach = np.clip(np.nan_to_num(shortfalls[1:] / -np.diff(shortfalls)), 1 / 3, 3)
    coarse, middle, fine = np.maximum(means.mean(axis=0), 1e-30)
    rough = middle * np.clip(middle / coarse, 0.1, 10) ** reach[0]
    best = fine * np.clip(fine / middle, 0.1, 10) ** reach[1]
    relative = (1 + reach[1]) * means[:, 2] / fine - reach[1] * means[:, 1] / middle
    noise = best * relative.std(axis=0, ddof=1) / np.sqrt(len(means))
    return best, np.hypot(noise, best - rough)


ROUGH_BERGOMI = base.numerical(
    "A separate simulation on three grids, extrapolated; its error includes the step's bias",
    by_definition,
    _estimate,
    simulated=True,
)

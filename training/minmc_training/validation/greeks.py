"""The reference's Greeks, by bumps written apart from the runtime's, to check its conventions.

An exotic's theta is its roll: the change in value to the next day, with the market held.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import joblib
import numpy as np

from minmc_training.validation import strikes
from minmc_training.validation.pricers import formulas_for
from minmc_xl.arrays import Columns, Floats
from minmc_xl.engines.catalogue import engines_for
from minmc_xl.engines.interface import Trades
from minmc_xl.engines.runner import SlowEngine
from minmc_xl.reference import barrier, base, european
from minmc_xl.reference.base import Job, Pricer

DAY = 1 / 365
_SPOT_BUMP, _GRID_SPOT_BUMP = 2e-3, 2e-2
"""In standard deviations."""
_VOL_BUMP = 1e-4


class Greeks(NamedTuple):
    """Each by its name. Theta is for the step to the next day, and the others are per unit."""

    values: dict[str, Floats]
    own: dict[str, Floats]
    """The reference's own errors."""
    sizes: dict[str, Floats]
    """The usual sizes: those of the European at the money, with the same model and expiry."""
    method: str


def of_europeans(name: str, price: Pricer, points: Columns) -> Greeks:
    """Delta, gamma and vega."""

    def bumped(options: Columns) -> dict[str, Floats]:
        step = _SPOT_BUMP * options["spot"] * strikes.deviation(options)
        return _differences(np.array([price(case) for case in _bumps(options, step)]), step)

    values = bumped(points)
    sizes = bumped(strikes.struck(points, 0 * points["spot"])) | {"delta": 1 + 0 * points["spot"]}
    own = dict.fromkeys(values, 0 * points["spot"])
    return Greeks(values, own, sizes, f"Central differences of {formulas_for(name)[0].method}")


@np.errstate(all="ignore")
def of_exotics(name: str, points: Columns, jobs: int = 1) -> Greeks:
    """Gamma, vega and theta. Their own errors are the changes from the next coarser grid."""
    step = _GRID_SPOT_BUMP * points["spot"] * np.minimum(strikes.deviation(points), 1.0)
    if "barrier" in points:
        step = np.minimum(step, np.abs(points["barrier"] - points["spot"]) / 2)
    cases = [*_bumps(points, step), tomorrow(points)]
    work = joblib.delayed(partial(_prices, name))
    tasks = ([base.take(case, slice(row, row + 1)) for case in cases] for row in range(len(step)))
    prices = np.dstack([np.empty((2, len(cases), 0)), *joblib.Parallel(jobs)(map(work, tasks))])
    fine, coarse = (_differences(level, step) for level in prices)
    values = {greek: fine[greek] for greek in ("gamma", "vega", "theta")}
    own = {greek: np.abs(fine[greek] - coarse[greek]) for greek in values}
    used = [engine.method for engine in (*formulas_for(name), _solver(name))]
    method = f"Differences of prices from the first that applies of: {'; '.join(used)}"
    return Greeks(values, own, _usual_sizes(points), method)


def day(points: Columns) -> Floats:
    """Years to the next day: to the next monitoring date of a daily barrier, or to expiry."""
    expiry = points["expiry"]
    dates = np.array([barrier.monitoring_dates(years) for years in expiry])
    return np.where(points.get("monitoring", 0), expiry / dates, np.minimum(expiry, DAY))


def tomorrow(points: Columns) -> dict[str, Floats]:
    """The same trades on the next day. What is fixed on the way is fixed at today's spot."""
    step, expiry = day(points), points["expiry"]
    later = {**points, "expiry": expiry - step}
    if "start" in points:
        later["start"] = np.maximum(points["start"] - step, 0.0)
    if "first_fixing" in points:
        first, future, past = (points[key] for key in ("first_fixing", "fixings", "past_fixings"))
        gap = (expiry - first) / np.maximum(future - 1, 1)
        made = (np.floor((step - first) / np.maximum(gap, 1e-300) + 1e-9) + 1).clip(0, future)
        weight = made / np.maximum(past + made, 1)
        later |= {
            "first_fixing": (first + made * gap - step).clip(0, later["expiry"]),
            "fixings": future - made,
            "past_fixings": past + made,
            "past_average": (1 - weight) * points["past_average"] + weight * points["spot"],
        }
        later["first_fixing"] = np.where(future - made == 1, later["expiry"], later["first_fixing"])
    return later


def _bumps(points: Columns, step: Floats) -> list[Columns]:
    """The points; with the spot down and up; and with the vols down and up."""

    def vols_moved(bump: float) -> Columns:
        if "vol" in points:
            return {**points, "vol": points["vol"] + bump}
        return {**points, **{key: (np.sqrt(points[key]) + bump) ** 2 for key in ("v0", "theta")}}

    spots = ({**points, "spot": points["spot"] + side * step} for side in (0, -1, 1))
    return [*spots, vols_moved(-_VOL_BUMP), vols_moved(_VOL_BUMP)]


def _differences(prices: Floats, step: Floats) -> dict[str, Floats]:
    """From the prices of `_bumps`, which tomorrow's may follow."""
    middle, down, up, calmer, wilder, *later = prices
    return {
        "delta": (up - down) / (2 * step),
        "gamma": (up - 2 * middle + down) / step**2,
        "vega": (wilder - calmer) / (2 * _VOL_BUMP),
    } | ({"theta": later[0] - middle} if later else {})


def _usual_sizes(points: Columns) -> dict[str, Floats]:
    """With no rates, since carry could cancel theta."""
    zero = 0 * points["spot"]
    calls = {**points, "strike": points["spot"], "rate": zero, "dividend": zero}
    step = _SPOT_BUMP * points["spot"] * strikes.deviation(points)
    cases = [*_bumps(calls, step), {**calls, "expiry": points["expiry"] - day(points)}]
    sizes = _differences(np.array([european.vanilla(case) for case in cases]), step)
    return {greek: np.abs(size) for greek, size in sizes.items()}


def _solver(name: str) -> SlowEngine:
    return next(engine for engine in engines_for(name) if isinstance(engine, SlowEngine))


@np.errstate(all="ignore")
def _prices(name: str, cases: list[Columns]) -> Floats:
    """One trade's cases, shape (2, cases): on the grid where it settles, and on the one before."""
    rows = {key: np.concatenate([case[key] for case in cases]) for key in cases[0]}
    prices = np.full((2, len(cases)), np.nan)
    for engine in formulas_for(name):
        if (rest := np.isnan(prices[0])).any():
            prices[:, rest] = engine.value(Trades(base.take(rows, rest))).price
    if np.isfinite(prices).all():
        return prices
    solve, settled = _solver(name).solve, np.isfinite(prices[0, -1])
    found = solve(Job(base.take(rows, slice(3))), 1.0, None)
    prices[:, :3] = found.price, found.price if found.coarser is None else found.coarser
    for place in range(3, len(cases) - settled):
        job = Job(cases[place])
        # Tomorrow's trade has other dates, so it shares only the density of the grid.
        like = replace(found, job=job) if place == len(cases) - 1 else found
        for coarser in (0, 1):
            (prices[coarser, place],) = solve(
                job, 1.0, replace(like, level=like.level - coarser)
            ).price
    return prices

"""A model's answers beside the reference's, point by point."""

from dataclasses import dataclass

import numpy as np

from minmc_training.validation import strikes
from minmc_training.validation.truth import Truth
from minmc_xl.arrays import Columns, Flags, Floats
from minmc_xl.pricing import Book, Model
from minmc_xl.pricing.evaluation import What
from minmc_xl.reference import base
from minmc_xl.reference.base import Pricer
from minmc_xl.surrogate.card import Card

BP = 1e4
NEAR_BARRIER = 0.1
"""Standard deviations within which delta is shown apart: it jumps at the barrier."""

_SPOT_BUMP = 2e-3
"""In standard deviations."""
_VOL_BUMP = 1e-4


@dataclass(frozen=True)
class Errors:
    """The model less the reference, and the reference's own error, in one unit."""

    signed: Floats
    own: Floats

    @property
    def excess(self) -> Floats:
        """What is left of each error beyond twice the reference's own."""
        return np.maximum(np.abs(self.signed) - 2 * self.own, 0.0)

    def at(self, rows: Flags) -> "Errors":
        return Errors(self.signed[rows], self.own[rows])


@dataclass(frozen=True)
class Comparison:
    """On the points that the network answered and the reference priced."""

    points: Columns
    reference_price: Floats
    errors: dict[str, Errors]
    """Of `price` in bp of spot, `iv` in bp of vol, and `delta`, `gamma` and `vega`. A Greek is
    NaN off the subset on which it was measured."""
    near_barrier: Flags
    drawn: int
    covered: int
    unit: str = "spot"
    """Or "notional": prices are then in bp of that, and delta is for a relative move."""


def book_of(model: Model, points: Columns) -> Book:
    """A book of points, whose choices are indices already."""
    names = tuple(item.name for item in model.card.inputs)
    matrix = np.array([points[name] for name in names])
    return Book(names, matrix, matrix.shape[1:])


def from_network(model: Model, points: Columns, what: What = "price") -> dict[str, Floats]:
    """What the runtime answers; NaN wherever that did not come from the network."""
    return model.evaluate(book_of(model, points), what, "network").values


def compare(model: Model, truth: Truth) -> Comparison:
    price = from_network(model, truth.points)["price"]
    covered = np.isfinite(price)
    rows = covered & np.isfinite(truth.values.price)
    points, price = base.take(truth.points, rows), price[rows]
    wanted, own, delta, delta_own = (values[rows] for values in truth.values)

    size = truth.notional or points["spot"]
    errors = {"price": Errors(BP * (price - wanted) / size, BP * own / size)}
    if model.card.european:
        # A price with no implied vol is wrong by the whole of the true one.
        vol = np.nan_to_num(from_network(model, points, "implied_vol")["implied_vol"])
        wanted_vol = strikes.vols(points, wanted)
        own_vol = strikes.vols(points, wanted + own) - wanted_vol
        errors["iv"] = Errors(BP * (vol - wanted_vol), BP * np.abs(own_vol))
    greeks = from_network(model, points, "greeks")
    greeks = {name: np.nan_to_num(values, nan=np.inf) for name, values in greeks.items()}
    if model.reference and model.reference.estimate is None:
        errors |= _bumped_errors(model.card, model.reference.exact, points, greeks)
    else:
        relative = points["spot"] / size
        errors["delta"] = Errors(relative * (greeks["delta"] - delta), relative * delta_own)

    near = np.zeros(len(price), dtype=bool)
    if model.reference and "barrier" in points:
        near = np.abs(log_distance(points, "barrier")) < NEAR_BARRIER
    unit = "notional" if truth.notional else "spot"
    return Comparison(points, wanted, errors, near, len(covered), int(covered.sum()), unit)


def log_distance(points: Columns, level: str) -> Floats:
    """From the spot to the input `level`, in standard deviations."""
    return np.log(points[level] / points["spot"]) / strikes.deviation(points)


def _bumped_errors(
    card: Card, price: Pricer, points: Columns, greeks: dict[str, Floats]
) -> dict[str, Errors]:
    """Delta's error, and those of gamma and vega over their sizes at the money."""
    count = len(points["spot"])
    subset = slice(max(count // 5, 1000))
    sample = base.take(points, subset)
    wanted = _bumped(card, price, sample)
    sizes = _bumped(card, price, strikes.struck(sample, 0 * sample["spot"])) | {"delta": 1.0}
    errors = {}
    for name, values in wanted.items():
        signed = np.full(count, np.nan)
        signed[subset] = (greeks[name][subset] - values) / sizes[name]
        errors[name] = Errors(signed, np.zeros(count))
    return errors


def _bumped(card: Card, price: Pricer, points: Columns) -> dict[str, Floats]:
    """Central differences, written apart from the runtime's so that they check its conventions."""
    step = _SPOT_BUMP * points["spot"] * strikes.deviation(points)
    down, middle, up = (price({**points, "spot": points["spot"] + n * step}) for n in (-1, 0, 1))

    def with_vols_moved(bump: float) -> Floats:
        moved = dict(points)
        for item in card.inputs:
            if item.role == "parameter" and item.unit == "variance":
                moved[item.name] = (np.sqrt(points[item.name]) + bump) ** 2
            elif item.role == "parameter" and item.unit == "volatility":
                moved[item.name] = points[item.name] + bump
        return price(moved)

    return {
        "delta": (up - down) / (2 * step),
        "gamma": (up - 2 * middle + down) / step**2,
        "vega": (with_vols_moved(_VOL_BUMP) - with_vols_moved(-_VOL_BUMP)) / (2 * _VOL_BUMP),
    }

"""A model's answers beside the reference's, point by point."""

from dataclasses import dataclass

import numpy as np

from minmc_training.validation import greeks, strikes
from minmc_training.validation.truth import Truth
from minmc_xl.arrays import Columns, Flags, Floats, Rows
from minmc_xl.pricing import Book, Model
from minmc_xl.pricing.evaluation import What
from minmc_xl.reference import barrier, base, european

BP = 1e4
NEAR_BARRIER = 0.1
"""Standard deviations within which the Greeks are shown apart: delta jumps at the barrier."""
GREEKS = ("delta", "gamma", "vega", "theta", "roll")
"""`theta` is the runtime's, and `roll` the network's own price tomorrow less today's."""


@dataclass(frozen=True)
class Errors:
    """The model less the reference, and the reference's own error, in one unit."""

    signed: Floats
    own: Floats

    @property
    def excess(self) -> Floats:
        """What is left of each error beyond twice the reference's own."""
        return np.maximum(np.abs(self.signed) - 2 * self.own, 0.0)

    def at(self, rows: Flags | Rows) -> "Errors":
        return Errors(self.signed[rows], self.own[rows])


@dataclass(frozen=True)
class Comparison:
    """On the points that the network answered and the reference priced."""

    points: Columns
    reference_price: Floats
    errors: dict[str, Errors]
    """Of `price` and a barrier's `parity` in bp of spot, `iv` in bp of vol, and `GREEKS`. All of
    those but delta are shares of their usual sizes. Each is NaN where it was not measured."""
    near_barrier: Flags
    drawn: int
    covered: int
    unit: str = "spot"
    """Or "notional": prices are then in bp of that, and delta is for a relative move."""
    greeks_method: str = ""
    """How the reference's Greeks were found, apart from a delta that came with its prices."""


def book_of(model: Model, points: Columns) -> Book:
    """A book of points, whose choices are indices already."""
    names = tuple(item.name for item in model.card.inputs)
    matrix = np.array([points[name] for name in names])
    return Book(names, matrix, matrix.shape[1:])


def from_network(model: Model, points: Columns, what: What = "price") -> dict[str, Floats]:
    """What the runtime answers; NaN wherever that did not come from the network."""
    return model.evaluate(book_of(model, points), what, "network").values


def price_errors(model: Model, points: Columns, wanted: Floats, own: Floats) -> dict[str, Errors]:
    """Of `price`, and for a European of `iv`, against prices with errors of their own."""
    price = from_network(model, points)["price"]
    size = model.card.recipe.get("contract", {}).get("notional") or points["spot"]
    errors = {"price": Errors(BP * (price - wanted) / size, BP * own / size)}
    if model.card.european:
        # A price with no implied vol is wrong by the whole of the true one.
        vol = np.nan_to_num(from_network(model, points, "implied_vol")["implied_vol"])
        vol[np.isnan(price)] = np.nan
        wanted_vol = strikes.vols(points, wanted)
        own_vol = strikes.vols(points, wanted + own) - wanted_vol
        errors["iv"] = Errors(BP * (vol - wanted_vol), BP * np.abs(own_vol))
    return errors


def compare(model: Model, truth: Truth, bumped: int, jobs: int = 1) -> Comparison:
    """The first `bumped` points get the Greeks that the reference has only by bumping."""
    covered = np.isfinite(from_network(model, truth.points)["price"])
    rows = covered & np.isfinite(truth.values.price)
    points = base.take(truth.points, rows)
    wanted, own, delta, delta_own = (values[rows] for values in truth.values)

    errors = price_errors(model, points, wanted, own)
    ours = from_network(model, points, "greeks")
    ours = {name: np.nan_to_num(values, nan=np.inf) for name, values in ours.items()}
    relative = points["spot"] / (truth.notional or points["spot"])
    errors["delta"] = Errors(relative * (ours["delta"] - delta), relative * delta_own)
    method, near = "", np.zeros(len(wanted), dtype=bool)
    if model.reference and not model.reference.simulated and bumped:
        found, method = _bumped_errors(model, base.take(points, slice(bumped)), ours, jobs)
        errors |= found
    if model.reference and "barrier" in points:
        near = np.abs(log_distance(points, "barrier")) < NEAR_BARRIER
        errors["parity"] = _parity_errors(model, points)
    unit = "notional" if truth.notional else "spot"
    return Comparison(points, wanted, errors, near, len(covered), int(covered.sum()), unit, method)


def log_distance(points: Columns, level: str) -> Floats:
    """From the spot to the input `level`, in standard deviations."""
    return np.log(points[level] / points["spot"]) / strikes.deviation(points)


def _bumped_errors(
    model: Model, first: Columns, ours: Columns, jobs: int
) -> tuple[dict[str, Errors], str]:
    """`ours` is the runtime's Greeks at all the points, of which these are the first."""
    assert model.reference
    name, count = str(model.card.reference), len(first["spot"])
    unmeasured = np.full(len(ours["price"]) - count, np.nan)
    ours = base.take(ours, slice(count))
    if model.card.european:
        wanted = greeks.of_europeans(name, model.reference.exact, first)
        pairs = {greek: (greek, ours[greek]) for greek in wanted.values}
    else:
        wanted = greeks.of_exotics(name, first, jobs)
        pairs = {greek: (greek, ours[greek]) for greek in ("gamma", "vega")} | {
            "theta": ("theta", ours["theta"] * greeks.day(first)),
            "roll": ("theta", from_network(model, greeks.tomorrow(first))["price"] - ours["price"]),
        }
    errors = {}
    for label, (greek, values) in pairs.items():
        signed = values - wanted.values[greek]
        parts = signed, np.where(np.isnan(signed), np.nan, wanted.own[greek])
        errors[label] = Errors(*(np.r_[part / wanted.sizes[greek], unmeasured] for part in parts))
    return errors, wanted.method


def _parity_errors(model: Model, points: Columns) -> Errors:
    """The network's knock-in plus its knock-out, less the European's exact price."""
    out = points["barrier_type"] - barrier.knocks_in(points)
    both = sum(from_network(model, {**points, "barrier_type": out + n})["price"] for n in (0, 1))
    return Errors(BP * (both - european.vanilla(points)) / points["spot"], np.zeros(len(out)))

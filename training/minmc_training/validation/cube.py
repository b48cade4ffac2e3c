"""A model's inputs as points of the unit cube, which reaches all that the model may cover."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from minmc_training.recipes import is_code
from minmc_training.validation import strikes
from minmc_xl.arrays import Columns, Floats
from minmc_xl.surrogate.card import Card, Input

SPOT = 100.0
DIGITS = 6
"""Significant digits of every input, so that a point can be typed in as a report shows it."""
USUAL_RATES, USUAL_CARRY = (-0.01, 0.08), (-0.05, 0.1)

_NOMINAL_VOL = 0.25
_FARTHEST = 30.0
"""The log of a level over the spot."""


class _Scale(NamedTuple):
    """An input is `value(x)`, for an x from `low` to `high`. `position` is the inverse."""

    low: Floats | float
    high: Floats | float
    value: Callable[[Floats], Floats] = np.positive
    position: Callable[[Floats], Floats] = np.positive


class Cube:
    """One coordinate for each input but the spot, since prices scale with that.

    Strikes and barriers are in standard deviations, finely near the money and coarsely far out.
    With `usual_rates`, the rate keeps to `USUAL_RATES`, and the carry to the card's limit on it,
    or else to `USUAL_CARRY`, unless the recipe has its own range of rates.
    """

    def __init__(self, card: Card, *, usual_rates: bool = False) -> None:
        self._card = card
        self._limits = {limit.name: (limit.low, limit.high) for limit in card.domain}
        self._ranges = card.recipe.get("ranges", {})
        self._usual = usual_rates and "rate" not in self._ranges
        self._inputs = sorted(
            (item for item in card.inputs if item.name != "spot"),
            key=lambda item: (self._is_level(item), bool(item.at_most), item.name == "dividend"),
        )
        """Each one's scale depends only on those before it."""
        self.names = [item.name for item in self._inputs]
        self.bounded = np.array([self._has_corners(item) for item in self._inputs])
        """The coordinates whose two ends are extremes of the model, not trades with no value."""

    def _is_level(self, item: Input) -> bool:
        """Whether it is a strike or a barrier that has no range of its own."""
        has_range = item.name in self._ranges or f"{item.name}_over_spot" in self._limits
        return (item.unit == "money" or item.name == "moneyness") and not has_range

    def _has_corners(self, item: Input) -> bool:
        if self._is_level(item):
            return self._card.european
        return not item.choices and (item.unit != "count" or item.name in self._ranges)

    def points(self, cube: Floats) -> dict[str, Floats]:
        """The inputs, in the card's order, from coordinates of shape (names, rows)."""
        points = {"spot": np.full(cube.shape[1], SPOT)}
        for item, share in zip(self._inputs, cube, strict=True):
            scale = self._scale(item, points)
            value = scale.value(scale.low + share * (scale.high - scale.low))
            value = value.round() if item.choices or item.unit == "count" else _rounded(value)
            points[item.name] = value.clip(*self._limits[item.name])
        return {item.name: points[item.name] for item in self._card.inputs}

    @np.errstate(divide="ignore", invalid="ignore")
    def locate(self, points: Columns) -> Floats:
        """The nearest coordinates to points whose spot is `SPOT`."""
        shares = []
        for item in self._inputs:
            scale = self._scale(item, points)
            shares.append(
                (scale.position(points[item.name]) - scale.low) / (scale.high - scale.low)
            )
        return np.nan_to_num(shares).clip(0, 1)

    def _deviation(self, known: Columns) -> Floats:
        """A unit for levels. Any will do, so a user's dynamics get a nominal one."""
        if is_code(self._card.recipe["dynamics"]):
            return _NOMINAL_VOL * np.sqrt(known["expiry"])
        return strikes.deviation(known)

    def _scale(self, item: Input, known: Columns) -> _Scale:
        low, high = self._limits[item.name]
        if self._is_level(item):
            return _level(item.name, known, self._deviation(known))
        if item.unit == "money":
            low, high = self._limits[f"{item.name}_over_spot"]
            return _Scale(SPOT * low, SPOT * high)
        if item.at_most:
            fixings, waits = known.get("fixings", 0), self._limits.get("wait")
            shares = [np.minimum(wait / fixings, 1) for wait in waits] if waits else [0, 1]
            early, late = (known[item.at_most] * np.where(fixings == 1, 1, x) for x in shares)
            return _Scale(early, late)
        if item.name == "rate" and self._usual:
            return _Scale(*USUAL_RATES)
        if item.name == "dividend" and (self._usual or "carry" in self._limits):
            least, most = self._limits.get("carry", USUAL_CARRY)
            return _Scale(known["rate"] - most, known["rate"] - least)
        if item.choices:
            return _Scale(low - 0.49, high + 0.49)
        if self._ranges.get(item.name, {}).get("log"):
            return _Scale(np.log(low), np.log(high), np.exp, np.log)
        if item.unit == "count":  # one with no upper limit is not read by its payoff
            return _Scale(
                np.log1p(low), np.log1p(high if high < 1e100 else low), np.expm1, np.log1p
            )
        return _Scale(low, high)


def _level(name: str, known: Columns, deviation: Floats) -> _Scale:
    life = known["expiry"] - known.get("start", 0)
    unit = deviation * np.sqrt(np.maximum(life / known["expiry"], 1e-12))
    centre: Floats | float = 1.0 if name == "moneyness" else SPOT
    if name in ("strike", "moneyness"):
        centre = centre * np.exp((known["rate"] - known["dividend"]) * life)
    high = np.arcsinh(_FARTHEST / unit)
    low = -high
    if name == "barrier":  # beyond it, every level gives the same trade
        unit, low = np.where(known["barrier_type"] < 2, unit, -unit), -0.01 * high
    return _Scale(
        low,
        high,
        lambda x: centre * np.exp(unit * np.sinh(x)),
        lambda level: np.arcsinh(np.log(level / centre) / unit),
    )


def _rounded(values: Floats) -> Floats:
    places = DIGITS - 1 - np.floor(np.log10(np.maximum(np.abs(values), 1e-15)))
    power = 10.0 ** np.abs(places)
    return np.where(places > 0, (values * power).round() / power, (values / power).round() * power)

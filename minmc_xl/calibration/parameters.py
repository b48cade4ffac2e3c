"""The parameters being fitted: which are free, their bounds, and the coordinates of the search."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.pricing.validity import complaint
from minmc_xl.surrogate.card import Card, Input

_ABOVE_TRAINED, _BELOW_TRAINED = 4.0, 1e-3
"""How far the default bounds of a positive parameter lie outside its trained range."""
_SMALLEST = 1e-8
_INSIDE = 1e-9


class Space:
    """A point `x` holds the free parameters: a positive one's logarithm, or another's value.

    With no exact pricer to fall back on, `confined` keeps every bound within the trained range.
    """

    def __init__(
        self,
        card: Card,
        fixed: Mapping[str, Any] | None,
        bounds: Mapping[str, Any] | None,
        *,
        confined: bool,
    ) -> None:
        self._card = card
        self._inputs = {item.name: item for item in card.inputs if item.role == "parameter"}
        self._trained = {limit.name: (limit.low, limit.high) for limit in card.domain}
        self.fixed = self.read("fixed", fixed)
        self.bounds = {
            name: self._trained_range(item) if confined else self._default_bounds(item)
            for name, item in self._inputs.items()
        }
        for name, pair in self._named("bounds", bounds).items():
            self._set_bounds(self._inputs[name], pair, confined)
        for name, value in self.fixed.items():
            low, high = self.bounds[name]
            if (confined or name in (bounds or ())) and not low <= value <= high:
                limit = "its bounds are" if name in (bounds or ()) else f"{card.name} covers"
                raise InputError(f"{name} is fixed at {value:g}; {limit} {low:g} to {high:g}")
        self.fixed |= {name: low for name, (low, high) in self.bounds.items() if low == high}
        self.free = [name for name in self._inputs if name not in self.fixed]
        names = [item.name for item in card.inputs]
        self.rows = np.array([names.index(name) for name in self.free], dtype=np.intp)
        self._is_log = np.array([self._inputs[name].low >= 0 for name in self.free], dtype=bool)
        self.low, self.high = self._box(self.bounds)
        trained = self._box({n: self._trained_range(self._inputs[n]) for n in self.free})
        self.usual_low, self.usual_high = (side.clip(self.low, self.high) for side in trained)
        self.middle = (self.usual_low + self.usual_high) / 2

    def read(self, option: str, given: Mapping[str, Any] | None) -> dict[str, float]:
        """Check an option that gives some parameters a value each."""
        values = self._named(option, given)
        return {name: _valid(option, self._inputs[name], value) for name, value in values.items()}

    def point(self, parameters: Mapping[str, float]) -> Floats:
        """The coordinates of these values, NaN for a parameter that has none."""
        values = np.array([parameters.get(name, math.nan) for name in self.free])
        return np.where(self._is_log, np.log(np.maximum(values, _SMALLEST)), values)

    def values(self, x: Floats) -> Floats:
        """The free parameters at `x`."""
        return np.where(self._is_log, np.exp(x), x)

    def slopes(self, x: Floats) -> Floats:
        """The derivative of each value by its coordinate."""
        return np.where(self._is_log, np.exp(x), 1.0)

    def parameters(self, x: Floats) -> dict[str, float]:
        """All parameters at `x`, in the card's order. One that has met its bound is that bound."""
        values = dict(zip(self.free, self.values(x).tolist(), strict=True))
        values |= self.fixed | self.on_bounds(x)
        return {name: values[name] for name in self._inputs}

    def on_bounds(self, x: Floats) -> dict[str, float]:
        at_low, at_high = x <= self.low + _INSIDE, x >= self.high - _INSIDE
        return {
            name: self.bounds[name][bool(high)]
            for name, low, high in zip(self.free, at_low, at_high, strict=True)
            if low or high
        }

    def _box(self, bounds: Mapping[str, tuple[float, float]]) -> tuple[Floats, Floats]:
        """Just inside the bounds, so that rounding in a logarithm never crosses one."""
        low, high = (self.point({name: bounds[name][end] for name in self.free}) for end in (0, 1))
        return low + _INSIDE, np.maximum(high - _INSIDE, low + _INSIDE)

    def _named(self, option: str, given: Mapping[str, Any] | None) -> Mapping[str, Any]:
        if given is not None and not isinstance(given, Mapping):
            raise InputError(f"{option} must map parameters' names to values")
        for name in given or ():
            if name not in self._inputs:
                raise InputError(
                    f"{option} names {name!r}; the parameters of {self._card.name} are "
                    + ", ".join(self._inputs)
                )
        return given or {}

    def _trained_range(self, item: Input) -> tuple[float, float]:
        return self._trained.get(item.name, (max(item.low, -10.0), min(item.high, 10.0)))

    def _default_bounds(self, item: Input) -> tuple[float, float]:
        low, high = self._trained_range(item)
        if item.low >= 0:
            low, high = max(low * _BELOW_TRAINED, _SMALLEST), high * _ABOVE_TRAINED
        else:
            low, high = low - (high - low), high + (high - low)
        if (item.low, item.high) == (-1, 1):
            return -0.999, 0.999
        return max(low, item.low), min(high, item.high)

    def _set_bounds(self, item: Input, pair: Any, confined: bool) -> None:
        try:
            ends = [None if end in (None, math.inf, -math.inf) else end for end in pair]
            low, high = (None if end is None else _valid("bounds", item, end) for end in ends)
        except InputError:
            raise
        except (TypeError, ValueError):
            raise InputError(f"bounds: {item.name} needs a pair (low, high)") from None
        usual = self.bounds[item.name]
        if low is None:
            low = usual[0] if high is None or high > usual[0] else item.low
        if high is None:
            high = usual[1] if low < usual[1] else item.high
        if low > high:
            raise InputError(f"bounds: {item.name} runs from {low:g} down to {high:g}")
        if confined and (low > usual[1] or high < usual[0]):
            raise InputError(
                f"bounds: {self._card.name} covers {item.name} from {usual[0]:g} to {usual[1]:g}"
            )
        inside = (max(low, usual[0]), min(high, usual[1]))
        self.bounds[item.name] = inside if confined else (low, high)


def _valid(option: str, item: Input, value: Any) -> float:
    try:
        number = float(str(value) if isinstance(value, bool | np.bool_) else value)
    except (TypeError, ValueError):
        raise InputError(f"{option}: {item.name} is {value!r:.60}; it must be a number") from None
    if why := complaint(item, number):
        raise InputError(f"{option}: {why}")
    return number

"""A plain function of the spots on a contract's fixings, as a `Product`."""

from collections.abc import Iterator

import torch
from torch import Tensor

from minmc_training import market
from minmc_training.custom import schedule
from minmc_training.custom.code import UserFunction
from minmc_training.interfaces import Draws, Measure, Product, Summarise, Tensors, stack
from minmc_training.recipes.schema import Contract, Recipe, Term
from minmc_training.simulation.paths import EXTREMES, Paths
from minmc_xl.errors import InputError
from minmc_xl.surrogate.card import Input

ON_OFFER = ("spots", *EXTREMES, "state", "times", "spot", "past_fixings")
_TWIN_BUMP = 0.01
"""Twins are one contract with the spot moved by this share up and down, on the same paths.

Their difference teaches delta, as a pathwise derivative would (Huge and Savine, 2020). Unlike that
derivative, it is unbiased for a payoff that jumps, and needs no gradient of the user's code.
"""
_LEAST_STORED = 128
"""Leaves room for what the user's function holds, and keeps a block within a core's cache."""
_FOR_EXTREMES = 4.0
"""Extremes converge more slowly than fixings, and take this many times the time steps."""


class CustomProduct(Product):
    """Amounts of money are measured against the spot, so one network serves any level of it."""

    shared = ("fixings",)

    def __init__(self, recipe: Recipe, states: int) -> None:
        """`states` is how many numbers the process shows of each path."""
        self._recipe, self._terms = recipe, recipe.terms
        self._contract = recipe.contract or Contract()
        self.function = UserFunction(recipe, recipe.payoff, tuple(recipe.terms), ON_OFFER)
        arguments = self.function.arguments
        if not {"spots", *EXTREMES} & set(arguments):
            raise InputError(f"{recipe.payoff} must take spots, highs or lows")
        if "past_fixings" in arguments and "past_fixings" not in recipe.ranges:
            raise InputError(f"ranges.past_fixings is missing, and {recipe.payoff} takes it")
        self.within_row = tuple(name for name, term in self._terms.items() if term.unit == "money")
        self.contracts_per_row = 2 if self.within_row and self._contract.twins else 1
        if recipe.simulation.contracts % 2:
            raise InputError("simulation.contracts must be even, since they may come in twins")
        if "state" in arguments and not states:
            raise InputError(f"{recipe.payoff} takes state, and {recipe.dynamics} shows none")
        self.extremes = tuple(name for name in EXTREMES if name in arguments)
        self.refinement = _FOR_EXTREMES if self.extremes else 1.0
        self._states = states if "state" in arguments else 0
        each_fixing = 1 + len(self.extremes) + self._states
        self.stored = max(int(recipe.ranges["fixings"].high) * each_fixing, _LEAST_STORED)
        self.inputs = (
            market.SPOT,
            *(as_input(name, term) for name, term in recipe.terms.items()),
            *(market.EXPIRY, market.RATE, market.DIVIDEND),
            *schedule.schedule_inputs(recipe.ranges["fixings"]),
        )
        self.conventions = tuple(self._conventions())

    def _conventions(self) -> Iterator[str]:
        yield from self._contract.conventions
        if self._contract.notional:
            yield f"Prices and Greeks are for a notional of {self._contract.notional:g}."
        yield (
            "Future fixings are equally spaced from first_fixing to expiry. Theta ages both times."
        )
        if self.extremes:
            yield "Highs and lows are monitored continuously, from today."
        if self.within_row:
            yield f"Delta and gamma move the spot, and hold {', '.join(self.within_row)} fixed."
        else:
            yield "No term is in money, so delta and gamma move all the levels with the spot."

    def draw_terms(self, inputs: Tensors, draws: Draws) -> dict[str, Tensor]:
        first = schedule.draw_first(inputs, draws, self._recipe.domain["wait"])
        past = inputs.get("past_fixings", torch.zeros_like(first))
        return {"first_fixing": first, "past_fixings": past}

    def draw_contracts(self, inputs: Tensors, summarise: Summarise, draws: Draws) -> Tensors:
        twins = 2 if draws.training and self.contracts_per_row == 2 else 1
        drawn = {}
        for name, term in self._terms.items():
            uniform = torch.cat([draws.uniform(1) for _ in range(draws.contracts // twins)])
            whole = term.unit == "count" or bool(term.choices)
            value = term.span.at(uniform, whole, edges=draws.training)
            if twins == 2:
                bump = _TWIN_BUMP * (name in self.within_row)
                value = torch.stack([value * (1 - bump), value * (1 + bump)], dim=1).flatten(0, 1)
            drawn[name] = value
        return drawn

    def dates(self, inputs: Tensors) -> Tensor:
        return market.fixing_dates(inputs)

    def _observed(self, paths: Paths) -> dict[str, Tensor]:
        """All fixings at once, for a spot of 1."""
        count, like = len(paths.dates), paths.full(0)
        seen = {name: like.new_empty(count, *like.shape) for name in ("spots", *self.extremes)}
        if self._states:
            seen["state"] = like.new_empty(count, self._states, *like.shape)
        for date, fixing in enumerate(paths.fixings()):
            levels = {"spots": fixing.log_spot, "lows": fixing.low, "highs": fixing.high}
            for name, level in levels.items():
                if level is not None:
                    (only_asset,) = level
                    torch.exp(only_asset, out=seen[name][date])
            if self._states:
                torch.stack(fixing.state, out=seen["state"][date])
        return seen | {"times": paths.dates.float()}

    def arguments(self, inputs: Tensors, paths: Paths) -> Iterator[dict[str, Tensor]]:
        """For each contract, all that the function may take, with a spot of 1."""
        seen = self._observed(paths)
        spot = inputs["spot"]
        values = {"spot": torch.ones_like(spot), "past_fixings": inputs["past_fixings"]} | {
            name: inputs[name] / spot if term.unit == "money" else inputs[name]
            for name, term in self._terms.items()
        }
        contracts = torch.stack(torch.broadcast_tensors(*values.values()), dim=1).float()
        for contract in contracts[..., None]:
            yield seen | dict(zip(values, contract, strict=True))

    def flows(self, arguments: Tensors) -> Tensor:
        """What is paid on the last one, or on each, of the fixings: (some, sets, paths)."""
        paid, whole = self.function(arguments), arguments["spots"].shape
        if not isinstance(paid, Tensor) or paid.shape not in (whole, whole[1:]):
            found = f"shape {tuple(paid.shape)}" if isinstance(paid, Tensor) else repr(type(paid))
            raise InputError(
                f"{self.function.name} returned {found}; it must return a tensor shaped like "
                f"spots[-1], {tuple(whole[1:])}, paid at expiry, or like spots, {tuple(whole)}, "
                "paid on each fixing"
            )
        return paid.float().reshape(-1, *whole[1:])

    def mean_cash_flows(self, inputs: Tensors, paths: Paths) -> Tensor:
        labels, weights = [], None
        for arguments in self.arguments(inputs, paths):
            if self._contract.control and weights is None:
                weights = _control_weights(arguments["spots"][-1], inputs)
            flows = self.flows(arguments)
            means = flows.mean(dim=-1) if weights is None else torch.linalg.vecdot(flows, weights)
            labels.append((means * discounts(inputs, arguments, len(flows))[..., 0]).sum(dim=0))
        return torch.stack(labels) / (self._contract.notional or 1)

    def coordinates(
        self, inputs: Tensors, summarise: Summarise
    ) -> tuple[dict[str, Tensor], dict[str, Measure]]:
        spot, expiry, first = inputs["spot"], inputs["expiry"], inputs["first_fixing"]
        second = first + (expiry - first) / (inputs["fixings"] - 1).clamp(min=1)
        law, soon, after = (summarise(inputs, horizon) for horizon in (expiry, first, second))
        carry = (inputs["rate"] - inputs["dividend"]) * expiry
        measures = law.measures | schedule.measures(inputs)
        features = [
            *law.features,
            *(law.deviation, law.deviation.log(), soon.deviation / law.deviation),
            *(soon.deviation, soon.deviation.log(), soon.spread, after.deviation, after.spread),
            *(inputs["rate"] * expiry, carry, carry / law.deviation),
            *(measures["wait"].value, 1 / inputs["fixings"], inputs["fixings"].log()),
        ]
        features += [expiry] * ("times" in self.function.arguments)
        features += [inputs["past_fixings"]] * ("past_fixings" in self.function.arguments)
        for name, term in self._terms.items():
            value = level = inputs[name]
            if term.unit == "money":
                value = value / spot
                measures[f"{name}_over_spot"] = Measure(value, f"{name} over the spot")
            if term.choices:
                features += [(value == index).double() for index in range(1, len(term.choices))]
            else:
                features.append(value.log() if term.log else value)
            if term.unit == "money" or term.of:
                distance = (level * (inputs[term.of] if term.of else 1) / spot).log()
                features += _nearness(distance, soon.variance)
                features += _nearness(distance, after.variance)[:1]
                features += _nearness(distance - carry, law.variance)
        notional = self._contract.notional
        scale = torch.full_like(spot, notional) if notional else spot
        rows = torch.broadcast_tensors(*features)
        matrix = stack(rows) if len(rows[0]) == 1 else torch.stack(rows).float()
        return {"features": matrix, "scale": scale}, measures


def discounts(inputs: Tensors, arguments: Tensors, count: int) -> Tensor:
    """From the last `count` fixings to today, as (count, sets, 1)."""
    return (-inputs["rate"].T * arguments["times"][-count:]).exp().float()


def as_input(name: str, term: Term) -> Input:
    description = term.description or name.replace("_", " ").capitalize()
    if term.choices:
        last = len(term.choices) - 1
        return Input(name, description, "choice", "contract", 0, last, term.default, term.choices)
    low = 1e-100 if term.unit == "money" else -1e100
    return Input(name, description, term.unit, low=low, default=term.default)


def _nearness(distance: Tensor, variance: Tensor) -> list[Tensor]:
    """A jump and a kink at a level, each smoothed as the spot's spread smooths them."""
    hyperbola = (distance * distance + 2 * variance).sqrt()
    return [distance / hyperbola, hyperbola]


def _control_weights(last: Tensor, inputs: Tensors) -> Tensor:
    """Weights (sets, paths) that give the forward exactly: a regression on the last spot."""
    forward = ((inputs["rate"] - inputs["dividend"]) * inputs["expiry"]).exp().T.float()
    variance, mean = torch.var_mean(last, dim=-1, keepdim=True, correction=0)
    return (1 + (forward - mean) / (variance + 1e-12) * (last - mean)) / last.shape[-1]

"""Completing a user's recipe: its domain follows from its terms, and its sizes have defaults."""

import math
from typing import Any

import msgspec
from msgspec.structs import replace

from minmc_training.custom import process, product
from minmc_training.recipes.schema import (
    QUICK_LOOSENING,
    Contract,
    Parameter,
    Range,
    Recipe,
    Term,
    is_code,
)
from minmc_xl.surrogate.card import Name

MOST_FIXINGS = 1300
_RESERVED = {
    *(*product.ON_OFFER, *process.ON_OFFER),
    *("expiry", "rate", "dividend", "fixings", "first_fixing"),
    *("valuation_date", "forward", "discount", "quantity"),
}
_SOONEST = 0.01
_USUAL_SETS = 150_000
_LIMITS = {"price_excess_p99_bp": 10, "price_reference_p99_bp": 5, "delta_excess_p99": 0.05}
_USUAL_SIZES = (0.05, 1.0)
"""`_LIMITS` are for a payoff whose size is such a share of the spot or notional."""


class _Limits(msgspec.Struct, frozen=True):
    limits: dict[str, float] = {}


class _Declared(msgspec.Struct):
    dynamics: str
    payoff: str
    ranges: dict[str, Range]
    terms: dict[Name, Term] = {}
    parameters: dict[Name, Parameter] = {}
    contract: Contract = Contract()
    validation: _Limits = _Limits()


def defaults(table: dict[str, Any], quick: bool) -> dict[str, Any]:
    """What the recipe's own settings are laid over."""
    declared = msgspec.convert(table, _Declared)
    for name in (*declared.terms, *declared.parameters):
        if name in _RESERVED or name in declared.ranges:
            raise ValueError(f"the name {name!r} is taken by another input or argument")
    ranges: dict[str, Any] = {name: item.span for name, item in declared.parameters.items()}
    if not is_code(declared.payoff):
        return {"ranges": msgspec.to_builtins(ranges)}
    _check(declared)
    fixings = declared.ranges["fixings"].high
    rough = declared.dynamics == "rough-bergomi"
    domain = {"wait": (_SOONEST, 1.1)}
    if declared.ranges["fixings"].low == 1:
        domain["lone_fixing"] = (0, 1e-9)
    for name, term in declared.terms.items():
        if term.unit == "money":
            domain[f"{name}_over_spot"] = (term.span.low, term.span.high)
        else:
            ranges[name] = term.span
    # Paths times fixings, for a few minutes of one core. A lognormal path is cheap and needs no
    # steps, and its prices have fewer dimensions.
    lognormal = declared.dynamics == "black-scholes"
    total = (1.2e10 if lognormal else 1.2e9 if rough else 5e9) / max(fixings, 12)
    paths = max(2 ** round(math.log2(total / _USUAL_SETS)), 256)
    sets, batch = round(total / paths), 512 if lognormal else 1024
    limits = {name: limit * (QUICK_LOOSENING if quick else 1) for name, limit in _LIMITS.items()}
    return {
        "unsized": [name for name in limits if name not in declared.validation.limits],
        "description": table.get("name", ""),
        "contract": {},
        "ranges": msgspec.to_builtins(ranges),
        "domain": domain,
        "space": {"kind": "general", "width": 64 if lognormal or quick else 96, "depth": 4},
        "simulation": {
            "sets": sets // 16 if quick else sets,
            "paths": paths // 4 if quick else paths,
            "contracts": 4 if lognormal else 8,
        },
        "fit": {"steps": 2500 if quick else 36_000, "batch": 512 if quick else batch, "rate": 0.01},
        "validation": {
            "points": (200 if quick else 1000) // (4 if rough else 1),
            "limits": {"share_covered": 0.99} | limits,
        },
    }


def with_sized_limits(recipe: Recipe, size: float) -> Recipe:
    """The default limits, in proportion for a payoff that is unusually small or large.

    `size` is the standard deviation of its discounted cash flows, over the paths and the ranges.
    """
    low, high = _USUAL_SIZES
    factor = size / min(max(size, low), high) or 1

    def sized(limits: dict[str, float], names: tuple[str, ...]) -> dict[str, float]:
        return {
            name: float(f"{factor * limit:.2g}") if name in names else limit
            for name, limit in limits.items()
        }

    return replace(
        recipe,
        validation=replace(
            recipe.validation, limits=sized(recipe.validation.limits, recipe.unsized)
        ),
        full_limits=sized(recipe.full_limits, recipe.full_unsized),
        unsized=(),
        full_unsized=(),
    )


def _check(declared: _Declared) -> None:
    for name in ("expiry", "fixings", "rate", "dividend"):
        if name not in declared.ranges:
            raise ValueError(f"ranges.{name} is missing")
    fixings = declared.ranges["fixings"]
    if fixings.low % 1 or fixings.high % 1 or not 1 <= fixings.low <= fixings.high <= MOST_FIXINGS:
        raise ValueError(f"ranges.fixings must be whole numbers from 1 to {MOST_FIXINGS}")
    if declared.ranges["expiry"].low <= 0:
        raise ValueError("ranges.expiry must be positive")
    if "spot" in declared.ranges or "first_fixing" in declared.ranges:
        raise ValueError("spot and first_fixing take no range; domain.wait limits first_fixing")
    for name, span in declared.ranges.items():
        if span.low == span.high and name not in ("fixings", "past_fixings"):
            raise ValueError(f"ranges.{name} is a single value, which would leave no Greek by it")
    money = [name for name, term in declared.terms.items() if term.unit == "money"]
    for name, term in declared.terms.items():
        if term.of and term.of not in money:
            raise ValueError(f"terms.{name}.of is {term.of!r}, which is not a term in money")

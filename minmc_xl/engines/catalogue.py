"""The engines that stand behind each bundled model's network, in the order to try them."""

from dataclasses import replace

import numpy as np

from minmc_xl import reference
from minmc_xl.engines.formulas import Bound, EuropeanFormula, Formula, in_time
from minmc_xl.engines.interface import Engine, Prices, Trades
from minmc_xl.engines.runner import SlowEngine
from minmc_xl.reference import (
    asian,
    barrier,
    european,
    forward_start,
    path_dependent,
    rough_bergomi,
    simulation,
)

_CHECK_EFFORT = 2.0
_GRID = "finite differences"
_REFINED = "on grids that are refined until they agree"
_ON_GRID = ("spot", "v0")
_SLOPE = "the slope in the strike of "
_SUM = "Lewis's Fourier integral"
_QUANTLIB = "QuantLib's AnalyticHestonEngine, or a plain Fourier integral where that fails"
_BATES = "a Heston price for the paths with no jump, plus a Fourier integral for the rest"
_TERMS = "the contract's terms, which fix its value or leave a European"
_BOUND = "a bound within 0.1 bp of spot"
_PATHS = "simulation with two time steps, whose gap is part of the error"

_ASIAN: tuple[Engine, ...] = (
    Formula(_TERMS, (asian.by_definition,)),
    Bound(_BOUND, (asian.by_definition, asian.by_bound)),
    SlowEngine(
        _GRID,
        f"Vecer's equation {_REFINED}",
        asian.by_definition,
        path_dependent.asian_on_grid,
        _ON_GRID,
    ),
    SlowEngine("simulation", _PATHS, asian.by_definition, simulation.asians, ("spot",)),
)
_BARRIER: tuple[Engine, ...] = (
    Formula(_TERMS, (barrier.by_definition,)),
    Formula("Reiner and Rubinstein's formula", (barrier.by_definition, barrier.by_closed_form)),
    Bound(_BOUND, (barrier.by_definition, barrier.by_bound)),
    SlowEngine(
        _GRID,
        f"its equation {_REFINED}",
        barrier.by_definition,
        path_dependent.barrier_on_grid,
        _ON_GRID,
    ),
    SlowEngine("simulation", _PATHS, barrier.by_definition, simulation.barriers, ("spot",)),
)
_ENGINES: dict[str | None, tuple[Engine, ...]] = {
    "black-scholes": (
        EuropeanFormula("QuantLib's Black formula", european.black_by_quantlib),
        EuropeanFormula("Black's formula for a digital", european.black_by_quantlib, digitals=True),
    ),
    "heston": (
        EuropeanFormula(_SUM, european.heston_by_sum),
        EuropeanFormula(_QUANTLIB, european.heston_by_quantlib),
        EuropeanFormula(_SLOPE + _SUM, european.heston_by_sum, digitals=True),
        EuropeanFormula(_SLOPE + _QUANTLIB, european.heston_by_quantlib, digitals=True),
    ),
    "bates": (
        EuropeanFormula(_BATES, european.bates_time_value),
        EuropeanFormula(_SLOPE + _BATES, european.bates_time_value, digitals=True),
    ),
    "black-scholes-asian": _ASIAN,
    "heston-asian": _ASIAN,
    "black-scholes-barrier": _BARRIER,
    "heston-barrier": _BARRIER,
    "heston-forward-start": (
        Formula(_TERMS, (forward_start.by_definition,)),
        Formula(
            f"{_SUM} of the forward return",
            (forward_start.by_definition, forward_start.by_transform),
            accuracy=1e-8,
        ),
        SlowEngine(
            "formula",
            "Europeans, integrated over the law of the variance at the start",
            forward_start.by_definition,
            forward_start.by_quadrature,
            ("spot",),
        ),
    ),
    "rough-bergomi": (
        Formula(
            "Black's formula, since the variance is not random", (rough_bergomi.by_definition,)
        ),
        SlowEngine(
            "simulation",
            "simulation on three time grids, extrapolated",
            rough_bergomi.without_variance,
            rough_bergomi.by_simulation,
            rough_bergomi.READ_OFF,
            rows_are_independent=True,
            settings=rough_bergomi.settings,
        ),
    ),
}


def engines_for(name: str | None) -> tuple[Engine, ...]:
    """Formulas, then finite differences, then simulation, for the reference that a card names.

    All of them value a row that its terms settle, so such a row may stand among its own bumps.
    """
    return _ENGINES.get(name, ())


def check(name: str | None, trades: Trades) -> Prices:
    """The most accurate independent estimate. NaN where there is none, or time ran out.

    Europeans go to QuantLib. Slow engines work harder than for a price, and no bound answers.
    """
    pricer = reference.find(name)
    if pricer and not pricer.estimate:
        return in_time(pricer.check, trades.columns)
    found = np.full((2, len(trades)), np.nan)
    for engine in engines_for(name):
        rest = np.isnan(found[0])
        if isinstance(engine, SlowEngine):
            engine = replace(engine, effort=_CHECK_EFFORT)
        if rest.any() and not isinstance(engine, Bound):
            found[:, rest] = engine.value(trades.take(rest))
    return Prices(*found)

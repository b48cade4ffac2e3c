"""Trades and markets for the engines' tests, and a way to price them as the routing does."""

import csv

import numpy as np

from minmc_xl.engines import catalogue
from minmc_xl.engines.interface import Trades
from minmc_xl.market.curves import Curves, ZeroCurve
from tests.reference.rows import HESTON, columns

UP_OUT, UP_IN, DOWN_OUT, DOWN_IN = range(4)
BARRIER_TERMS = {"barrier": 115, "barrier_type": UP_OUT, "monitoring": 0, "knocked": 0}
ASIAN_TERMS = {"fixings": 5, "first_fixing": 0.2, "past_fixings": 0, "past_average": 100}
BARRIER, ASIAN = HESTON | BARRIER_TERMS, HESTON | ASIAN_TERMS
VIX = {"v0": 1.14, "kappa": 18.2, "theta": 0.346, "sigma": 6.3, "rho": 0.82}

SLOPED = Curves(ZeroCurve((0.1, 0.5, 2), (0.09, 0.06, 0.03)), ZeroCurve((0.3, 1), (-0.01, 0.03)))
PAYING = Curves(SLOPED.rate, SLOPED.dividend, (0.1, 0.35, 0.6, 0.85), (2.0, 1.5, 2.5, 1.0))


def calibrated_curves(seed=0):
    """Like a calibration's: 48 knots, some hours apart, with noise. Dividends are quarterly."""
    random = np.random.default_rng(seed)
    days = np.unique(np.geomspace(2, 1800, 38).round())
    times = np.sort(np.concatenate([days, days[8:-1:3] + 0.27])) / 365
    rates, yields = (
        level + slope * np.exp(-times) + random.normal(0, 2e-4, len(times)) / times**0.5
        for level, slope in ((0.035, 0.02), (0.005, -0.01))
    )
    ex_dates = tuple((0.06 + np.arange(40) / 4).tolist())
    curves = (ZeroCurve(tuple(times.tolist()), tuple(zero.tolist())) for zero in (rates, yields))
    return Curves(*curves, ex_dates, (0.6,) * 40)


def real_fits(shared_data):
    """Heston's parameters, by the name of the quotes that they were fitted to."""
    with (shared_data / "clean/fits.csv").open(encoding="utf-8") as file:
        return {row["name"]: {key: float(row[key]) for key in VIX} for row in csv.DictReader(file)}


def lognormal(trade, vol):
    return {name: value for name, value in trade.items() if name not in VIX} | {"vol": vol}


def trades(base, curves=None, origin=None, **changes):
    """`curves` and `origin` are one for all rows, or one for each."""
    found = columns(base, **changes)
    if isinstance(curves, list):
        found = columns(found, spot=found["spot"] * np.ones(len(curves)))
    count = len(found["spot"])
    return Trades(
        found,
        None if curves is None else np.broadcast_to(np.array(curves, dtype=object), count),
        None if origin is None else np.broadcast_to(origin, count),
    )


def priced(model, rows):
    """Prices, errors, and the kind of the first engine that answered each row."""
    found, names = np.full((2, len(rows)), np.nan), np.full(len(rows), "", dtype=object)
    for engine in catalogue.engines_for(model):
        if (rest := np.isnan(found[0])).any():
            found[:, rest], names[rest] = engine.value(rows.take(rest)), engine.name
    return found[0], found[1], np.where(np.isnan(found[0]), "", names).tolist()


def engine_named(model, name):
    return next(engine for engine in catalogue.engines_for(model) if engine.name == name)

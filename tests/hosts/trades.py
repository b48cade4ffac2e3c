"""Trades and quotes for the hosts' tests, with their values from the Python API."""

import numpy as np

import minmc_xl

PARAMETERS = {"kappa": 2.0, "theta": 0.04, "sigma": 0.5, "rho": -0.7, "v0": 0.03}
HESTON = ("heston", *PARAMETERS.values())


def price(**inputs):
    trade = PARAMETERS | {"spot": 100, "expiry": 1} | inputs
    return minmc_xl.load("heston").price(**trade).tolist()


def column(values):
    return tuple((value,) for value in np.asarray(values).tolist())


def random_book(rows, seed=0):
    """Heston trades that all differ, as a mapping from input to array, in positional order."""
    uniform = np.random.default_rng(seed).uniform
    ranges = {
        "kappa": (1, 4),
        "theta": (0.03, 0.09),
        "sigma": (0.2, 0.7),
        "rho": (-0.8, -0.2),
        "v0": (0.03, 0.09),
        "spot": (95, 105),
        "strike": (90, 110),
        "expiry": (0.25, 2),
        "rate": (0.01, 0.05),
        "dividend": (0.005, 0.02),
    }
    return {name: uniform(*bounds, rows) for name, bounds in ranges.items()}


def quotes():
    """A table of quotes at two expiries that `PARAMETERS` fit exactly."""
    expiry, strike = (grid.ravel() for grid in np.meshgrid([0.25, 1.0], np.linspace(85, 115, 7)))
    vols = minmc_xl.load("heston").implied_vol(**PARAMETERS, spot=100, strike=strike, expiry=expiry)
    rows = zip(expiry.tolist(), strike.tolist(), vols.tolist(), strict=True)
    header = ["expiry", "strike", "forward", "discount", "iv"]
    return [header, *([years, k, 100.0, 1.0, vol] for years, k, vol in rows)]


def parameters_in(block):
    """A fit's named block carries its market too."""
    return {name: value for name, value in block if name in PARAMETERS}

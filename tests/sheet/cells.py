"""Writing formulas in tests: a list is a column, a list of lists a range, and ... is omitted."""

import minmc_xl
from minmc_xl.sheet.functions import BY_NAME
from minmc_xl.tables.cells import CellError

HESTON = {"kappa": 2.0, "theta": 0.04, "sigma": 0.5, "rho": -0.7, "v0": 0.03}
MARKET = {"spot": 100.0, "rate": 0.04, "dividend": 0.01}
TRADE = {"strike": 105.0, "expiry": 1.0, "option_type": "put"}
P = tuple(HESTON.values())
VALUE, NUM, NA = CellError.VALUE, CellError.NUM, CellError.NA


def grid(argument):
    if argument is ...:
        return None
    if isinstance(argument, dict):
        return [list(item) for item in argument.items()]
    if isinstance(argument, list):
        return [row if isinstance(row, list) else [row] for row in argument]
    return [[argument]]


def table(**columns):
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def formula(name, *arguments):
    return BY_NAME[f"MINMC_{name}"].call(*map(grid, arguments))


def column(name, *arguments):
    return [cell for (cell,) in formula(name, *arguments)]


def why(name, *arguments, at=(0, 0)):
    return BY_NAME[f"MINMC_{name}"].answer(*map(grid, arguments)).reason(*at)


def heston(**changes):
    return minmc_xl.load("heston").price(**HESTON | MARKET | TRADE | changes).tolist()

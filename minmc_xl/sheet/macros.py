"""What the ribbon's buttons produce. Each raises InputError, with the message to show.

A host imports this as it starts, so the pages' own code is imported only when a button is pressed.
"""

from collections.abc import Sequence

from minmc_xl.errors import InputError
from minmc_xl.sheet.functions import BY_NAME
from minmc_xl.sheet.pages import Page
from minmc_xl.tables.cells import Grid


def calibration_page(model: str, quotes: Grid, settings: Grid | None = None) -> Page:
    """A fit to the selected quotes: parameters under a name, warnings, residuals and charts."""
    from minmc_xl.sheet import smiles

    return smiles.calibration_page(model, quotes, settings)


def market_page(quotes: Grid, settings: Grid | None = None) -> Page:
    """The market of the selected quotes: its curves by expiry, and the surface with its charts."""
    from minmc_xl.sheet import markets

    return markets.market_page(quotes, settings)


def template_page(model: str) -> Page:
    """A model's inputs as blocks to type over, with formulas that price them."""
    from minmc_xl.sheet import template

    return template.template_page(model)


def explain(function: str, grids: Sequence[Grid | None], row: int = 0, column: int = 0) -> str:
    """Why `function`, given `grids`, has what it has at (row, column) of its result."""
    if function.upper() not in BY_NAME:
        raise InputError(f"{function} is not one of the MINMC functions")
    answer = BY_NAME[function.upper()].answer(*grids)
    height, width = len(answer.cells), len(answer.cells[0])
    # An array formula repeats a single row or column, and pads anything else with #N/A.
    row, column = row if height > 1 else 0, column if width > 1 else 0
    if row >= height or column >= width:
        return f"The result has {height} rows and {width} columns, and this cell lies beyond it."
    return answer.reason(row, column)

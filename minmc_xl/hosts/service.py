"""What a host may ask of the server: the sheet functions, and what the buttons need.

Arguments and results are as `wire` describes. Nothing here raises: a function answers with
error cells, and a button with a message (text) in place of its table.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import minmc_xl
from minmc_xl.errors import InputError
from minmc_xl.hosts import wire
from minmc_xl.sheet.functions import BY_NAME, FUNCTIONS, Function
from minmc_xl.tables.cells import CellError, Grid
from minmc_xl.tables.date_system import starting_later

Procedure = Callable[..., wire.Rows | str]
PROCEDURES: dict[str, Procedure] = {}


def _sheet_function(function: Function) -> Procedure:
    def procedure(*arguments: Any) -> wire.Rows:
        return wire.write(function.call(*map(wire.read, arguments)))

    return procedure


def _button(action: Procedure) -> Procedure:
    @functools.wraps(action)
    def procedure(*arguments: Any) -> wire.Rows | str:
        try:
            return action(*arguments)
        except (InputError, OSError) as error:
            return str(error)
        except Exception as error:
            return f"{type(error).__name__}: {error}. Run `minmc addin doctor`."

    PROCEDURES[action.__name__] = procedure
    return procedure


PROCEDURES.update((function.name, _sheet_function(function)) for function in FUNCTIONS)


def dated(days: float, procedure: str, arguments: Sequence[Any]) -> wire.Rows | str:
    """Another procedure, for a workbook whose dates start `days` later than usual, as in 1904."""
    with starting_later(days):
        return PROCEDURES[procedure](*arguments)


PROCEDURES["dated"] = dated


@_button
def market(areas: Sequence[Any], taken: Sequence[str]) -> wire.Rows:
    """The steps that draw the market of the selected quotes."""
    from minmc_xl.hosts.draw_commands import steps
    from minmc_xl.sheet.macros import market_page

    return steps(market_page(*_quotes_and_settings(areas)), taken)


@_button
def calibrate(model: str, areas: Sequence[Any], taken: Sequence[str]) -> wire.Rows:
    """The steps that draw a fit to the selected quotes."""
    from minmc_xl.hosts.draw_commands import steps
    from minmc_xl.sheet.macros import calibration_page

    return steps(calibration_page(model, *_quotes_and_settings(areas)), taken)


def _quotes_and_settings(areas: Sequence[Any]) -> list[Grid]:
    """Of two selected areas, the smaller holds the settings."""
    grids = [grid for grid in map(wire.read, areas) if grid]
    if len(grids) not in (1, 2):
        raise InputError(
            "Select the quotes with their headers. "
            "To give settings too, hold Ctrl and select one name/value block."
        )
    return sorted(grids, key=lambda grid: len(grid) * len(grid[0]), reverse=True)


@_button
def template(model: str, taken: Sequence[str]) -> wire.Rows:
    """The steps that draw a model's trade template."""
    from minmc_xl.hosts.draw_commands import steps
    from minmc_xl.sheet.macros import template_page

    return steps(template_page(model), taken)


@_button
def explain(
    calls: Sequence[tuple[str, Sequence[Any]]], row: float, column: float, shown: Any = ""
) -> str:
    """Why a cell holds what it does, given the calls that its formula made, innermost first.

    The cell lies at (row, column) of the formula's result. The first call to fail is the cause.
    """
    from minmc_xl.sheet import macros

    if shown == wire.CODES[CellError.SPILL]:
        return "The result has no room. Clear the cells below it and to its right."
    if not calls:
        return (
            "This cell's formula reached no MINMC function. "
            "If its error comes from another cell, select that one."
        )
    for name, arguments in calls:
        grids = [wire.read(argument) for argument in arguments]
        cells = BY_NAME[name].call(*grids)
        if len(cells) == 1 and isinstance(cells[0][0], CellError) and BY_NAME[name].says_why:
            return f"{name}: {macros.explain(name, grids)}"
        here = cells[min(int(row), len(cells) - 1)]
        if isinstance(here[min(int(column), len(here) - 1)], CellError):
            break
    return f"{name}: {macros.explain(name, grids, int(row), int(column))}"


@_button
def example(name: str) -> wire.Rows:
    """A heading, then the path of an example workbook. A copy that the user has is kept."""
    from platformdirs import user_documents_path

    from minmc_xl.examples import write_example

    return [["workbook"], [str(write_example(user_documents_path() / "MinMC examples", name))]]


@_button
def choices(action: str) -> wire.Rows:
    """A heading, then what the menu of `action` offers, one a row."""
    if action == "example":
        from minmc_xl.examples import EXAMPLES

        return [["example"], *([name] for name in EXAMPLES)]
    names = minmc_xl.models()
    return [["model"], *([name] for name in names if action != "calibrate" or _fits(name))]


def _fits(model: str) -> bool:
    try:
        return minmc_xl.load(model).card.european
    except InputError:
        return False

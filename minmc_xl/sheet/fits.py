"""The sheet functions that read quotes and calibrate to them."""

from collections.abc import Collection, Iterator, Sequence
from textwrap import wrap
from typing import Any

from minmc_xl.calibration import Fit, calibrate_cells, model_vols
from minmc_xl.calibration.labelled import split_settings
from minmc_xl.errors import InputError
from minmc_xl.market.tables import carried_rows
from minmc_xl.pricing import Model
from minmc_xl.quotes import Quotes, from_cells, setting_name
from minmc_xl.sheet.portfolio import input_names, one_model
from minmc_xl.tables import layout, vocabulary
from minmc_xl.tables.cells import MAX_TEXT, Answer, CellError, Grid, rectangle
from minmc_xl.tables.grids import is_blank
from minmc_xl.tables.numbers import Numbers

RESIDUALS = ("expiry", "strike", "market_iv", "model_iv", "difference")


def quotes(grid: Grid | None = None, settings: Grid | None = None) -> Answer:
    """A dropped quote has no vol, so the result can itself be calibrated to."""
    read = _read_quotes(grid, named_values(settings))
    header, rows = read.table()
    gap = [None] * (len(header) - 3)
    dropped = ([one.row, one.expiry, one.strike, *gap, one.reason] for one in read.dropped)
    return Answer(rectangle([[*header, "dropped"], *rows, *dropped]))


def calibrate(
    model: Grid | None = None, grid: Grid | None = None, settings: Grid | None = None
) -> Answer:
    """The market comes last, since its height follows the number of expiries."""
    loaded = one_model(model)
    result = fit(loaded, grid, settings)
    errors = {
        vocabulary.STANDARD_ERROR + name: result.standard_errors.get(name)
        for name in result.parameters
    }
    rows: list[Sequence[object]] = [
        *result.parameters.items(),
        *result.summary().items(),
        *_paragraph("warnings", result.warnings),
        *errors.items(),
        ("fitted_model", loaded.card.name),
        *_paragraph("notes", result.notes),
        *carried_rows(result.market),
    ]
    return Answer(rectangle(rows))


def _paragraph(label: str, sentences: Sequence[str]) -> Iterator[tuple[str, str]]:
    for text in wrap(" ".join(sentences) or "none", MAX_TEXT):
        yield label, text


def fit(model: Model, grid: Grid | None, settings: Grid | None) -> Fit:
    return calibrate_cells(str(model.path), _quote_cells(grid), named_values(settings))


def residuals(
    model: Grid | None = None,
    grid: Grid | None = None,
    parameters: Grid | None = None,
    settings: Grid | None = None,
) -> Answer:
    """The parameters' block may hold the quotes' settings too."""
    loaded, own = one_model(model), input_names(model)
    values: dict[str, float] = {}
    others = {}
    for label, cell in named_values(parameters, settings).items():
        if (name := vocabulary.name_of(label, own)) in loaded.card.parameters:
            number = Numbers([[cell]]).cell(cell)
            if number != number:
                raise InputError(f"{name} is {cell!r}; it must be a number")
            if values.setdefault(str(name), number) != number:
                raise InputError(f"{name} is given twice, with different values")
        elif name and not setting_name(label):
            raise InputError(f"{name} is not a parameter of {loaded.card.name}")
        else:
            others[label] = cell
    read = _read_quotes(grid, others, loaded.card.parameters)
    vols = model_vols(loaded, read, values)
    columns = (read.expiry, read.strike, read.iv, vols, vols - read.iv)
    rows = [
        [value if value == value else CellError.NUM for value in row]
        for row in zip(*(column.tolist() for column in columns), strict=True)
    ]
    reason = f"Refused: {loaded.card.name} has no implied vol here; MINMC_EXPLAIN can say why."
    return Answer([list(RESIDUALS), *rows], lambda row, column: reason)


def _read_quotes(grid: Grid | None, settings: dict[str, Any], *model: Collection[str]) -> Quotes:
    """A calibration's own options, such as its weights, are passed over."""
    return from_cells(_quote_cells(grid), **split_settings(settings, *model)[1])


def _quote_cells(grid: Grid | None) -> list[list[Any]]:
    if grid is None:
        raise InputError("quotes is missing")
    layout.require_no_failure(grid)
    rows = layout.without_blank_end(grid)
    return [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]


def named_values(*grids: Grid | None) -> dict[str, Any]:
    """Name/value blocks, or tables of one row, less what a calibration returns beside them."""
    named: dict[str, Any] = {}
    for grid in grids:
        for label, value in _pairs(grid) if grid else ():
            if vocabulary.is_carried_market(label):
                continue
            if isinstance(value, CellError):
                raise InputError(f"{label} is the error {value.value}")
            cell = "" if value is None else value
            if not vocabulary.is_fit_result(label) and named.setdefault(label, cell) != cell:
                raise InputError(f"{label} is given twice, with different values")
    return named


def _pairs(grid: Grid) -> Iterator[tuple[str, Any]]:
    layout.require_no_failure(grid)
    rows: Grid = [row for row in layout.without_padding(grid) if not layout.is_blank_row(row)]
    if not rows:
        return
    rows = layout.without_margins(rows)
    if len(rows) == 2 and not vocabulary.is_word(rows[1][0]):
        rows = list(zip(*rows, strict=True))
    for at, (label, *cells) in enumerate(rows):
        if not cells or not vocabulary.is_word(label):
            raise InputError("settings and parameters need a name beside each value")
        known = setting_name(label) or vocabulary.name_of(str(label))
        is_heading = is_blank(cells[0]) or vocabulary.key(str(cells[0])) == "value"
        if at or known or not is_heading:
            yield str(label).strip(), cells[0]

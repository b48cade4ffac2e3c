"""A calibration as a page: parameters, fit, warnings, residuals, and a chart for each expiry."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import groupby

from minmc_xl.market.tables import carried_rows
from minmc_xl.sheet import fits, pages
from minmc_xl.sheet.page_builder import COLOURS, DATE, Draft
from minmc_xl.sheet.pages import Area, Chart, Page, Series
from minmc_xl.sheet.portfolio import one_model
from minmc_xl.tables.cells import Grid
from minmc_xl.tables.vocabulary import CARRIED_MARKET

MAX_CHARTS = 48
"""With more expiries than this, several share a chart."""

CHART_ROWS, CHART_COLUMNS = 15, 7
GREY = 0xA6A6A6
DIFFERENCE = "+0.00%;-0.00%;0.00%"


def calibration_page(model: str, quotes: Grid, settings: Grid | None = None) -> Page:
    """A fit to the selected quotes. It holds values, so it stays as it is when the quotes move."""
    loaded = one_model([[model]])
    fit, name = fits.fit(loaded, quotes, settings), loaded.card.name
    block_name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)[:200] + "_parameters"
    draft = Draft(
        f"{name} fit",
        f"Calibration of {name}",
        f"{fit.quotes.describe()}.\n"
        "The parameters, with the market below them, are a named range (see the Name Box) "
        "that the MINMC functions take.",
        [22, 12, 12, 3, 16, 12, 12, 15, 12, 3],
    )
    top = draft.top
    draft.header(top, 0, ["parameter", "value", "std error"])
    market = carried_rows(fit.market)
    draft.put(top + 1, 0, [*fit.parameters.items(), *market], name=block_name)
    _format_market(draft, top + 1 + len(fit.parameters), [label for label, _ in market])
    draft.format(Area(top + 1, 1, len(fit.parameters)), pages.RESULT, "0.0000")
    errors = [[fit.standard_errors.get(parameter)] for parameter in fit.parameters]
    draft.put(top + 1, 2, errors, pages.NUMBER, "0.0000")

    row, left = top, 4
    summary = {label: value for label, value in fit.summary().items() if value is not None}
    draft.block(row, left, "fit", summary, style=pages.NUMBER)
    row += len(summary) + 2
    warnings = [f"Warning: {text}" for text in fit.warnings]
    row = draft.lines(row, left, warnings, pages.WARNING, width=80)
    row = draft.lines(row, left, fit.notes, pages.NOTE, width=80) + 1

    used = fit.quotes
    columns = (used.expiry, used.strike, used.iv, fit.model_iv, fit.residuals)
    rows = sorted(zip(*(column.tolist() for column in columns), strict=True))
    draft.table(
        row,
        left,
        [fits.RESIDUALS, *rows],
        style=pages.NUMBER,
        formats={"difference": DIFFERENCE, "expiry": "0.0000"},
    )
    add_charts(draft, Area(top, left + 6), rows, Area(row + 1, left), {"model": left + 3})
    return draft.page()


def _format_market(draft: Draft, row: int, labels: Sequence[str]) -> None:
    draft.format(Area(row, 1, len(labels)), pages.NUMBER, "0.0000")
    for at, label in enumerate(labels[:3], start=row):
        if form := {"rows": "0", "date": DATE}.get(label.removeprefix(CARRIED_MARKET)):
            draft.format(Area(at, 1), pages.NUMBER, form)


def add_charts(
    draft: Draft,
    corner: Area,
    residuals: Sequence[Sequence[float]],
    first: Area,
    models: Mapping[str, int],
) -> None:
    """Market against model for each expiry, two charts abreast, from `corner` down.

    `residuals` are the rows written from `first`, sorted by expiry and strike. `models` gives the
    page's column for each model's vols.
    """
    smiles = [list(rows) for _, rows in groupby(range(len(residuals)), lambda at: residuals[at][0])]
    per_chart = math.ceil(len(smiles) / MAX_CHARTS)
    for number, start in enumerate(range(0, len(smiles), per_chart)):
        group = smiles[start : start + per_chart][:100]
        series = []
        for at, rows in enumerate(group):
            prefix = f"{_span(residuals[rows[0]][0])} " * (per_chart > 1)
            x = Area(first.row + rows[0], first.column + 1, len(rows))
            market = x._replace(column=first.column + 2)
            series.append(Series(f"{prefix}market", x, market, False, _colour(at) if at else GREY))
            series += [
                Series(prefix + name, x, x._replace(column=column), True, _colour(at or n))
                for n, (name, column) in enumerate(models.items())
            ]
        down, across = divmod(number, 2)
        area = Area(
            corner.row + down * CHART_ROWS,
            corner.column + across * CHART_COLUMNS,
            CHART_ROWS,
            CHART_COLUMNS,
        )
        ends = dict.fromkeys(_span(residuals[rows[0]][0]) for rows in (group[0], group[-1]))
        x_range, y_range = (
            _round_range([residuals[at][column] for rows in group for at in rows])
            for column in (1, 2)
        )
        title = f"Expiry {' to '.join(ends)}"
        draft.charts.append(
            Chart(area, title, "Strike", "Implied vol", (*series,), "0.0%", x_range, y_range)
        )


def _colour(number: int) -> int:
    return COLOURS[number % len(COLOURS)]


def _span(years: float) -> str:
    return f"{years * 365:.3g} days" if years < 1 else f"{years:.2f} years"


def _round_range(values: Sequence[float]) -> tuple[float, float]:
    """Round numbers a little beyond the least and the greatest of some positive values."""
    low, high = min(values), max(values)
    margin = max(high - low, high / 10) / 10
    step = 10 ** math.ceil(math.log10(margin / 2))
    return step * max(math.floor((low - margin) / step), 0), step * math.ceil(
        (high + margin) / step
    )

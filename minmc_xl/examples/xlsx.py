"""Pages as an xlsx file."""

import io
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from minmc_xl.examples.addin_link import through_link, with_link
from minmc_xl.sheet.pages import PLAIN, Area, Block, Chart, Page, Style
from minmc_xl.tables.cells import CellError

_ROW_PIXELS, _DEFAULT_WIDTH = 20, 8.43
_GRID = {"visible": True, "line": {"color": "#E5E5E5"}}
_LABEL = {"size": 9, "bold": False, "color": "#404040"}


def workbook(pages: Sequence[Page]) -> bytes:
    """The same pages always give the same bytes."""
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as book:
        book.set_properties({"created": datetime(2025, 1, 1)})
        # Excel recalculates a file that claims an older engine, which would turn every stored
        # result into #NAME? for a reader without the add-in.
        book.set_calc_mode("auto", calc_id=191029)
        book.calc_on_load = False
        for page in pages:
            _draw(book, page)
    formulas = (block.formula for page in pages for block in page.blocks if block.formula)
    return with_link(content.getvalue(), formulas)


def _draw(book: Any, page: Page) -> None:
    @cache
    def look(style: Style, number_format: str) -> Any:
        return book.add_format(_properties(style) | {"num_format": number_format})

    sheet = book.add_worksheet(page.title)
    looks = {
        (row, column): look(style, number_format)
        for area, style, number_format in page.formats
        for row in range(area.row, area.row + area.rows)
        for column in range(area.column, area.column + area.columns)
    }
    for block in page.blocks:
        _write(sheet, block, looks, look(PLAIN, "General"))
    for column, width in enumerate(page.widths):
        sheet.set_column(column, column, width)
    for name, area in page.names:
        book.define_name(name, f"='{page.title}'!{area.address}")
    for chart in page.charts:
        sheet.insert_chart(chart.area.row, chart.area.column, _chart(book, page, chart))
    if page.frozen_rows:
        sheet.freeze_panes(page.frozen_rows, 0)
    sheet.hide_gridlines(2)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)


def _colour(rgb: int) -> str:
    return f"#{rgb:06X}"


def _properties(style: Style) -> dict[str, Any]:
    properties = {"bold": style.bold, "italic": style.italic, "font_color": _colour(style.colour)}
    properties |= {"font_size": style.size} if style.size else {}
    properties |= {"align": "right"} if style.right else {}
    return properties | ({} if style.fill is None else {"bg_color": _colour(style.fill)})


def _write(sheet: Any, block: Block, looks: dict[tuple[int, int], Any], plain: Any) -> None:
    area = block.area
    for row, cells in enumerate(block.cells, start=area.row):
        for column, cell in enumerate(cells, start=area.column):
            look = looks.get((row, column), plain)
            if isinstance(cell, CellError):
                raise ValueError(f"{sheet.name}!{Area(row, column).address} is {cell.value}")
            if block.formula and (row, column) == (area.row, area.column):
                sheet.write_array_formula(*_corners(area), through_link(block.formula), look, cell)
            elif isinstance(cell, str):
                sheet.write_string(row, column, cell, look)
            else:
                sheet.write(row, column, cell, look)


def _corners(area: Area) -> list[int]:
    return [area.row, area.column, area.row + area.rows - 1, area.column + area.columns - 1]


def _chart(book: Any, page: Page, chart: Chart) -> Any:
    drawn = book.add_chart({"type": "scatter", "subtype": "straight_with_markers"})
    for series in chart.series:
        paint = {"color": _colour(series.colour)}
        dots = {"type": "circle", "size": 3, "fill": paint, "border": paint}
        drawn.add_series(
            {
                "name": series.name,
                "categories": [page.title, *_corners(series.x)],
                "values": [page.title, *_corners(series.y)],
                "line": paint | {"width": 1.5} if series.line else {"none": True},
                "marker": {"type": "none"} if series.line else dots,
            }
        )
    axis = {"name_font": _LABEL, "num_font": _LABEL, "major_gridlines": _GRID}
    x, y = (
        dict(zip(("min", "max"), span or (), strict=False))
        for span in (chart.x_range, chart.y_range)
    )
    drawn.set_x_axis(axis | x | {"name": chart.x_title, "num_format": "General"})
    drawn.set_y_axis(axis | y | {"name": chart.y_title, "num_format": chart.y_format})
    drawn.set_title({"name": chart.title, "name_font": {"size": 11, "color": "#1F3864"}})
    drawn.set_legend({"position": "bottom", "font": _LABEL})
    drawn.set_chartarea({"border": {"color": "#D9D9D9"}})
    area = chart.area
    widths = [*page.widths, *[_DEFAULT_WIDTH] * (area.column + area.columns)]
    pixels = sum(7 * width + 5 for width in widths[area.column : area.column + area.columns])
    drawn.set_size({"width": pixels, "height": area.rows * _ROW_PIXELS})
    return drawn

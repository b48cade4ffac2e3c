"""A page as a table of drawing steps, which VBA and LibreOffice can follow without deciding.

    sheet    title
    width    address, characters
    format   address, bold, italic, size (0 keeps the workbook's), colour, fill (-1 for none),
             right, number format
    cells    address, rows, columns; that many rows of values follow
    formula  address, one array formula
    chart    address, title, x title, y title, y format, then the ends of the x axis and of
             the y axis (blank for any)
    series   address of x, address of y, name, line, colour; it belongs to the latest chart
    name     address, name; it is selected, so that the Name Box shows it

Colours are 0xRRGGBB. Rows are padded to one width, since COM carries only rectangles.
"""

from collections.abc import Collection, Iterator
from itertools import chain, count

from minmc_xl.hosts import wire
from minmc_xl.sheet.pages import Area, Page
from minmc_xl.tables.cells import Cell

_LONGEST_TITLE = 31
_NOT_IN_TITLES = str.maketrans(dict.fromkeys("[]:*?/\\'", " "))


def steps(page: Page, taken: Collection[str]) -> wire.Rows:
    """The steps that draw `page` in a workbook whose sheets and names are `taken`."""
    rows = list(_steps(page, {name.rpartition("!")[2].casefold() for name in taken}))
    width = max(map(len, rows))
    return wire.write([[*row, *[None] * (width - len(row))] for row in rows])


def _steps(page: Page, taken: set[str]) -> Iterator[list[Cell]]:
    title = page.title.translate(_NOT_IN_TITLES).strip()
    yield ["sheet", _unused(title[: _LONGEST_TITLE - 4], " ", taken)]
    for column, width in enumerate(page.widths):
        yield ["width", Area(0, column).address, width]
    for area, style, number_format in page.formats:
        fill = -1 if style.fill is None else style.fill
        font = [style.bold, style.italic, style.size or 0, style.colour]
        yield ["format", area.address, *font, fill, style.right, number_format]
    for block in page.blocks:
        if not block.formula:
            yield ["cells", block.area.address, block.area.rows, block.area.columns]
            yield from map(list, block.cells)
    for block in page.blocks:
        if block.formula:
            yield ["formula", block.area.address, "=" + block.formula.removeprefix("=")]
    for chart in page.charts:
        titles = map(_caption, (chart.title, chart.x_title, chart.y_title))
        ends = (*(chart.x_range or (None, None)), *(chart.y_range or (None, None)))
        yield ["chart", chart.area.address, *titles, chart.y_format, *ends]
        for name, x, y, line, colour in chart.series:
            yield ["series", x.address, y.address, _caption(name), line, colour]
    for name, area in page.names:
        yield ["name", area.address, _unused(name, "_", taken)]


def _unused(name: str, separator: str, taken: set[str]) -> str:
    names = chain([name], (f"{name}{separator}{number}" for number in count(2)))
    return next(name for name in names if name.casefold() not in taken)


def _caption(text: str) -> str:
    """Excel takes a chart's caption for a formula if it starts with "="."""
    return " " + text if text.startswith("=") else text

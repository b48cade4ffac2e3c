"""Putting a page together, with formulas whose results are computed as they are written."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from minmc_xl.sheet import pages
from minmc_xl.sheet.functions import BY_NAME
from minmc_xl.sheet.pages import Area, Block, Chart, Format, Page, Style
from minmc_xl.tables.cells import Cell, Grid, rectangle

DATE = "yyyy-mm-dd"
COLOURS = (0x1F3864, 0xC55A11, 0x2E8B57, 0x7030A0, 0x2E9BD6, 0x7F7F7F)

_NOT_IN_A_TITLE = re.compile(r"[^\w -]")
_LONGEST_TITLE = 27  # of Excel's 31, leaving room for a host to add a number

_FORMATS = {
    "0.0000": "price, reference, delta, gamma, v0, theta, kappa, sigma, rho, eta, hurst, expiry",
    "#,##0.00": "spot, strike, barrier, forward, past_average",
    "0.000": "vega",
    "0.000%": "rmse",
    "0.00%": "rate, dividend, vol, moneyness, max_error, inside_spread, market_iv, model_iv",
    "#,##0": "quantity, quotes_used, quotes_dropped, fixings, past_fixings",
    DATE: "valuation_date",
}
NUMBER_FORMATS = {name: form for form, names in _FORMATS.items() for name in names.split(", ")}


class Term(NamedTuple):
    """A part of a formula, and the cells that it stands for."""

    text: str
    cells: Grid


def literal(value: str | float) -> Term:
    text = '"' + value.replace('"', '""') + '"' if isinstance(value, str) else f"{value:g}"
    return Term(text, [[value]])


def call(function: str, *arguments: Term | str | float) -> Term:
    """A call of one of the sheet functions."""
    terms = [term if isinstance(term, Term) else literal(term) for term in arguments]
    cells = BY_NAME[function].call(*(term.cells for term in terms))
    return Term(f"{function}({','.join(term.text for term in terms)})", cells)


class Draft:
    """A page in the making. Rows and columns count from zero."""

    def __init__(self, title: str, heading: str, guidance: str, widths: Sequence[float]) -> None:
        self._title = _NOT_IN_A_TITLE.sub(" ", title)[:_LONGEST_TITLE].strip()
        self._widths = tuple(widths)
        self._blocks: list[Block] = []
        self._formats: list[Format] = []
        self._names: list[tuple[str, Area]] = []
        self.charts: list[Chart] = []
        self.put(0, 0, [[heading]], pages.TITLE)
        self.top = self.lines(1, 0, guidance.splitlines(), pages.NOTE) + 1
        """The first free row."""

    def page(self, frozen_rows: int = 0) -> Page:
        blocks, formats, names = (*self._blocks,), (*self._formats,), (*self._names,)
        return Page(self._title, blocks, formats, self._widths, names, (*self.charts,), frozen_rows)

    def put(
        self,
        row: int,
        column: int,
        content: Grid | Term,
        style: Style | None = None,
        number_format: str = "General",
        name: str | None = None,
    ) -> Term:
        """Write cells, or a term as an array formula. Returns a reference to them."""
        if isinstance(content, Term):
            block = Block(row, column, content.cells, f"={content.text}")
        else:
            block = Block(row, column, rectangle(content))
        self._blocks.append(block)
        if style:
            self.format(block.area, style, number_format)
        return self.refer(block.area, block.cells, name)

    def refer(self, area: Area, cells: Grid, name: str | None = None) -> Term:
        """A reference to cells that are already written, by `name` if one is given."""
        if name:
            self._names.append((name, area))
        return Term(name or area.address, cells)

    def format(self, area: Area, style: Style, number_format: str = "General") -> None:
        self._formats.append(Format(area, style, number_format))

    def lines(
        self, row: int, column: int, texts: Iterable[str], style: Style, width: int = 250
    ) -> int:
        """Paragraphs, a line to a row. Returns the row below them."""
        lines = [
            [line] for text in texts for line in textwrap.wrap(text, width, subsequent_indent="  ")
        ]
        if lines:
            self.put(row, column, lines, style)
        return row + len(lines)

    def header(self, row: int, column: int, titles: Sequence[Cell]) -> None:
        """The bar above a block, whose first title stands over the names."""
        self.put(row, column, [titles], pages.HEADER)
        self.format(Area(row, column), replace(pages.HEADER, right=False))

    def block(
        self,
        row: int,
        column: int,
        title: str,
        content: Mapping[str, Cell] | Term,
        name: str | None = None,
        style: Style = pages.INPUT,
    ) -> Term:
        """Names and values under a title."""
        cells = content if isinstance(content, Term) else list(content.items())
        written = self.put(row + 1, column, cells, name=name)
        self.header(row, column, [title, *[None] * (len(written.cells[0]) - 1)])
        for at, (label, value, *_) in enumerate(written.cells, start=row + 1):
            is_sentence = isinstance(value, str) and len(value) > self._widths[column + 1] + 4
            usual = "0.0000" if isinstance(value, float) else "General"
            look = pages.NOTE if is_sentence else style
            self.format(Area(at, column + 1), look, NUMBER_FORMATS.get(str(label), usual))
        return written

    def table(
        self,
        row: int,
        column: int,
        content: Grid | Term,
        name: str | None = None,
        style: Style = pages.INPUT,
        formats: Mapping[str, str] | None = None,
    ) -> Term:
        """A header row and the rows under it."""
        written = self.put(row, column, content, name=name)
        header, height = written.cells[0], len(written.cells) - 1
        self.format(Area(row, column, 1, len(header)), pages.HEADER)
        known = NUMBER_FORMATS | dict(formats or {})
        for at, label in enumerate(header, start=column):
            usual = "0.0000" if isinstance(content, Term) else "General"
            self.format(Area(row + 1, at, height), style, known.get(str(label), usual))
        return written

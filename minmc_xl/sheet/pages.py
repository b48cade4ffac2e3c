"""A worksheet as plain data. Hosts and the example workbooks only draw it."""

from dataclasses import dataclass
from typing import NamedTuple

from minmc_xl.tables.cells import Grid


class Area(NamedTuple):
    """A rectangle of cells. Its top left cell is counted from zero."""

    row: int
    column: int
    rows: int = 1
    columns: int = 1

    @property
    def address(self) -> str:
        """As a formula has it, such as $B$2:$C$9."""
        first = f"${_letters(self.column)}${self.row + 1}"
        last = f"${_letters(self.column + self.columns - 1)}${self.row + self.rows}"
        return first if first == last else f"{first}:{last}"


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


@dataclass(frozen=True)
class Style:
    """How cells look. Colours are 0xRRGGBB."""

    bold: bool = False
    italic: bool = False
    size: float | None = None
    """In points; None keeps the workbook's."""
    colour: int = 0x000000
    fill: int | None = None
    right: bool = False
    """True to align text to the right, as numbers are."""


PLAIN = Style()
TITLE = Style(bold=True, size=15, colour=0x1F3864)
SECTION = Style(bold=True, colour=0x1F3864)
NOTE = Style(italic=True, colour=0x595959)
HEADER = Style(bold=True, colour=0xFFFFFF, fill=0x1F3864, right=True)
INPUT = Style(colour=0x0000FF, fill=0xFFF9E5, right=True)
NUMBER = Style(right=True)
RESULT = Style(bold=True, fill=0xE8EEF7, right=True)
WARNING = Style(colour=0x9C0006)


@dataclass(frozen=True)
class Block:
    """Cells to write at (row, column), counted from zero. Text stays text, even after "="."""

    row: int
    column: int
    cells: Grid
    formula: str | None = None
    """One array formula over the whole block, in English with commas. `cells` is its result."""

    @property
    def area(self) -> Area:
        return Area(self.row, self.column, len(self.cells), len(self.cells[0]))


class Format(NamedTuple):
    """The look of an area. Where two overlap, the later one holds."""

    area: Area
    style: Style = PLAIN
    number_format: str = "General"
    """In Excel's English notation."""


class Series(NamedTuple):
    """Points in a chart, from two columns of its page."""

    name: str
    x: Area
    y: Area
    line: bool
    """True for a line without markers, False for markers without a line."""
    colour: int


class Chart(NamedTuple):
    """A scatter chart that covers `area`."""

    area: Area
    title: str
    x_title: str
    y_title: str
    series: tuple[Series, ...]
    y_format: str = "0%"
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    """Left to itself, a spreadsheet may start an axis at zero."""


@dataclass(frozen=True)
class Page:
    """A new worksheet. Where its title or one of its names is taken, a host adds a number."""

    title: str
    blocks: tuple[Block, ...]
    formats: tuple[Format, ...]
    widths: tuple[float, ...]
    """Of the columns from A on, in characters."""
    names: tuple[tuple[str, Area], ...] = ()
    """Names for the whole workbook. A macro's page never uses them in its own formulas."""
    charts: tuple[Chart, ...] = ()
    frozen_rows: int = 0
    """How many rows stay in view as the rest scroll."""

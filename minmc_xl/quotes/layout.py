"""Finding the header in a grid of cells, and what kind of table stands under it."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.quotes import symbols
from minmc_xl.quotes.blocks import in_blocks
from minmc_xl.quotes.columns import (
    EXPIRY_KEYS,
    STRIKE_KEYS,
    Column,
    expiry_key,
    mostly,
    quote_key,
    read_column,
)
from minmc_xl.quotes.renaming import IGNORED, Renamed, written
from minmc_xl.quotes.settings import Settings
from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import Rows, is_blank
from minmc_xl.tables.headings import UNITS, Heading, heading
from minmc_xl.tables.numbers import Numbers

MAX_TITLE_ROWS = 60
MAX_COLUMNS = 2_000
_SAMPLE_ROWS = 25
_TOTALS = {"total", "totals", "grandtotal", "sum", "average", "mean"}
_AXIS_IDEAS = frozenset({*STRIKE_KEYS, "log", "forward", "percent"})
_EXPIRY_SPAN = 4.0
"""The longest expiry is more than this many times the shortest; strikes span less."""


class NoTable(InputError):
    """A grid holds nothing that looks like quotes."""


@dataclass(frozen=True)
class HeaderLayout:
    """`title` is the rows above the header, and `lines` the indices of the rows below it."""

    title: Rows
    lines: Sequence[int]
    columns: Sequence[Column]
    across: Column | None = None
    """In a grid: the key and the meaning of the labels along its top."""


def find_layout(rows: Rows, numbers: Numbers, settings: Settings) -> HeaderLayout:
    """A table with named columns if there is one, or else a grid."""
    lines = [i for i, row in enumerate(rows) if not all(map(is_blank, row))]
    if rows and len(rows[0]) > MAX_COLUMNS:
        raise InputError(f"the quotes have {len(rows[0]):,} columns; the limit is {MAX_COLUMNS:,}")
    lines[-3:] = [line for line in lines[-3:] if not _is_total(rows, line)]
    finder = _Finder(rows, lines, numbers, settings)
    tops = range(min(len(lines), MAX_TITLE_ROWS))
    fullest = sorted(filter(finder.names_in, tops), key=finder.names_in, reverse=True)
    for attempt, candidates in ((finder.named_table, fullest), (finder.grid, tops)):
        for top in candidates:
            for depth in finder.depths(top):
                if layout := attempt(top, depth):
                    return layout
    raise NoTable(finder.complaint)


def _is_total(rows: Rows, line: int) -> bool:
    """Whether a row starts with a word such as Total that no other row has there."""
    at, word = next((at, cell) for at, cell in enumerate(rows[line]) if not is_blank(cell))
    return vocabulary.key(str(word)) in _TOTALS and sum(row[at] == word for row in rows) == 1


class _Finder:
    """`top` counts rows that are not blank, and `depth` is the number of rows in the header."""

    def __init__(self, rows: Rows, lines: list[int], numbers: Numbers, settings: Settings) -> None:
        self._rows, self._lines, self._numbers, self._settings = rows, lines, numbers, settings
        self._closest = 1
        self.complaint = (
            "no table of quotes was found: it needs a header that names a strike and a price or "
            "vol, or a grid of expiries by strike, moneyness or delta; set columns for other names"
        )

    def names_in(self, top: int) -> int:
        """How much a row looks like a header. A title's "Bid: 3878" counts for nothing."""
        texts = [c for c in self._rows[self._lines[top]] if isinstance(c, str)]
        texts = [text for text in texts if not re.search(r":\s*\S|^[-+.,\d\s]*$", text)]
        names = list(map(heading, texts))
        return sum(
            1 + name.exact for name in names if name.role and not symbols.contract(name.text)
        )

    def depths(self, top: int) -> tuple[int, ...]:
        """Two rows make the header where the second names each column's bid, ask or mid."""
        below = self._rows[self._lines[top + 1]] if top + 1 < len(self._lines) else ()
        parts = [heading(cell) for cell in below if isinstance(cell, str)]
        names_parts = sum(name.exact and name.role == "quote" for name in parts) >= 2
        has_numbers = sum(not math.isnan(self._value(cell)) for cell in below) > 1
        if names_parts and not has_numbers and not any(name.role in STRIKE_KEYS for name in parts):
            return (2, 1)
        return (1,)

    def named_table(self, top: int, depth: int) -> HeaderLayout | None:
        header = self._header(top, depth)
        columns = self._named(header, top + depth, skip=())
        keys = {column.key for column in columns}
        has_strike = keys & {*STRIKE_KEYS, "symbol"}
        has_quote = any(column.is_quote and not self._is_pillar(column) for column in columns)
        if has_strike and has_quote:
            words = " ".join(_title(*cells) for cells in self._header(max(top - 1, 0), 1) + header)
            first_side = re.search("call|put", words.lower())
            above = self._rows[self._lines[top - 1]] if top else ()
            columns = in_blocks(columns, above, bool(first_side and first_side[0] == "put"))
            return self._layout(top, depth, columns)
        if len(keys) > self._closest:
            self._closest = len(keys)
            self.complaint = (
                f"the header on row {self._lines[top] + 1} names no "
                f"{'price or vol' if has_strike else 'strike'} with values under it; if a column "
                f"holds one, set columns, as in {'iv' if has_strike else 'strike'}=NAME"
            )
        return None

    def grid(self, top: int, depth: int) -> HeaderLayout | None:
        header = self._header(top, depth)
        across = {
            index: upper
            for index, (upper, lower) in enumerate(header)
            if self._is_label(upper) and (is_blank(lower) or heading(str(lower)).role == "quote")
        }
        if not self._is_axis(list(across.values())) or self._follows_names(top, across):
            return None
        cells = [cell for i in across for cell in self._sample(top + depth, i)]
        if not mostly(lambda cell: not math.isnan(self._value(cell)), _filled(cells)):
            return None
        columns = self._named(header, top + depth, skip=across)
        columns = [column for column in columns if not column.is_quote]
        lost = self._unlabelled(header, top + depth, across, columns)
        context = " ".join(str(c) for c in self._cells_above(top) if self._is_caption(c))
        axes = self._axes(header, top + depth, across, columns, context)
        if axes and axes[0].index in lost:
            axes = self._axes(header, top + depth, across, columns, context, skip=lost) or axes
        if axes is None:
            return None
        down, along = axes
        self._require_known_parts(top, depth, across)
        columns = [column for column in columns if column.index != down.index]
        said = {idea for word in context.split() for idea in heading(word).ideas}
        names = {index: heading(_title(*header[index])) for index in across}
        said = said.union(*(name.ideas for name in names.values()))
        for index, label in (across | lost).items():
            if index == down.index:
                continue
            name = names.get(index) or names[min(across)]
            if symbols.pillar(label):
                name = replace(name, ideas=name.ideas - {"call", "put"})
            if "vol" in said:
                name = replace(name, ideas=name.ideas | {"vol"})
            columns.append(Column(index, quote_key(name), name, name.side, label))
        return self._layout(top, depth, [down, *columns], along)

    def _unlabelled(
        self, header: list[tuple[Any, Any]], first: int, across: dict[int, Any], named: list[Column]
    ) -> dict[int, Any]:
        """Columns of a grid's values whose label is lost. They are dropped, but counted."""
        low, high = min(across), max(across)
        taken = {*across, *(column.index for column in named)}
        return {
            index: f"column {index + 1}"
            for index, (upper, lower) in list(enumerate(header))[max(low - 1, 1) : high + 2]
            if index not in taken and is_blank(lower) and upper != IGNORED
            if self._are_alike(self._sample(first, index), self._sample(first, low))
        }

    def _are_alike(self, cells: list[Any], others: list[Any]) -> bool:
        ratios = np.array(list(map(self._value, cells))) / np.array(list(map(self._value, others)))
        return bool(((ratios > 0.5) & (ratios < 2)).mean() > 0.5)

    def _require_known_parts(self, top: int, depth: int, across: dict[int, Any]) -> None:
        """Words that repeat under a grid's labels may be bid and ask, in any order."""
        below = self._rows[self._lines[min(top + 1, len(self._lines) - 1)]][min(across) :]
        words = [cell for cell in below if isinstance(cell, str) and cell.strip()[:1].isalpha()]
        unknown = [word for word in dict.fromkeys(words) if heading(word).role != "quote"]
        is_known = depth == 2 and {heading(w).part for w in {*words} - {*unknown}} - {"spread"}
        if len(words) > len(across) and len(set(words)) > 1 and unknown and not is_known:
            raise InputError(
                f"the grid's second row has the words {', '.join(unknown[:4])[:100]}; set columns "
                f"to say which is the mid, spread, bid or ask, as in mid={unknown[0][:30]}"
            )

    def _axes(
        self,
        header: list[tuple[Any, Any]],
        first: int,
        across: dict[int, Any],
        columns: list[Column],
        context: str,
        skip: Collection[int] = (),
    ) -> tuple[Column, Column] | None:
        """The column that runs down the grid's side, and what runs along its top."""
        named = [c for c in columns if c.key in (*EXPIRY_KEYS, *STRIKE_KEYS)]
        others = {*skip, *(column.index for column in columns)}
        beside = [
            i for i in range(min(across)) if i not in others and _filled(self._sample(first, i))
        ]
        dated = [column.index for column in columns if column.key == "valuation_date"]
        candidates = [column.index for column in named] + beside[::-1] + dated
        if not candidates:
            return None
        index = candidates[0]
        corner = heading(_title(*header[index]))
        down, along = _filled(self._sample(first, index)), list(across.values())
        ideas = corner.ideas.union(*(heading(word).ideas & _AXIS_IDEAS for word in context.split()))
        expiries = Heading(corner.text, ideas & set(UNITS), exact=True)
        strikes = Heading(corner.text, ideas & _AXIS_IDEAS, exact=True)
        strike_key = next((key for key in ("delta", "moneyness") if key in ideas), "strike")
        if self._expiries_run_down(corner, down, along):
            return (
                Column(index, expiry_key(expiries, down), expiries),
                Column(-1, strike_key, replace(strikes, text="the top row")),
            )
        return (
            Column(index, strike_key, strikes),
            Column(-1, expiry_key(expiries, along), replace(expiries, text="the top row")),
        )

    def _expiries_run_down(self, corner: Heading, down: list[Any], along: list[Any]) -> bool:
        def is_plainly_time(cell: Any) -> bool:
            return math.isnan(self._value(cell)) and (
                symbols.is_tenor(cell) or symbols.is_date(cell)
            )

        if mostly(is_plainly_time, down) != mostly(is_plainly_time, along):
            return mostly(is_plainly_time, down)
        says_expiry = bool(corner.ideas & {"expiry", "date", *UNITS})
        if says_expiry != bool(corner.ideas & set(STRIKE_KEYS)):
            return says_expiry
        if (wide := self._spans_expiries(down)) != self._spans_expiries(along):
            return wide
        if says_expiry:
            return heading(re.split(r"[/\\]", corner.text)[0]).role == "expiry"
        raise InputError(
            "the grid does not say which side holds the expiries; "
            "write Expiry or Strike above its first column"
        )

    def _spans_expiries(self, cells: list[Any]) -> bool:
        values = self._numbers.column(cells)
        values = values[values > 0]
        return len(values) > 0 and values.max() > _EXPIRY_SPAN * values.min()

    def _is_label(self, cell: Any) -> bool:
        if is_blank(cell):
            return False
        is_number = not math.isnan(self._value(cell))
        return (
            is_number
            or bool(symbols.pillar(cell))
            or symbols.is_tenor(cell)
            or symbols.is_date(cell)
        )

    def _is_axis(self, cells: list[Any]) -> bool:
        """Two or more labels, whose numbers rise or fall throughout."""
        values = [
            value for value in map(self._value, dict.fromkeys(cells)) if not math.isnan(value)
        ]
        steps = {np.sign(after - before) for before, after in pairwise(values)}
        distinct = len(set(cells))
        return len(steps) <= 1 and distinct >= (3 if len(values) == distinct else 2)

    def _follows_names(self, top: int, across: dict[int, Any]) -> bool:
        """Whether the row above fills the same columns, which makes this one a row of data."""
        above = self._rows[self._lines[top - 1]] if top else None
        if above is None or not mostly(
            lambda c: not math.isnan(self._value(c)), [*across.values()]
        ):
            return False
        return not any(is_blank(above[i]) for i in across) and len({above[i] for i in across}) > 1

    @staticmethod
    def _is_pillar(column: Column) -> bool:
        return symbols.pillar(column.heading.text) is not None

    @staticmethod
    def _is_caption(cell: Any) -> bool:
        """A title's words describe the grid, but a fact's label, such as Forward, does not."""
        return isinstance(cell, str) and heading(cell.partition(":")[0]).role != "forward"

    def _header(self, top: int, depth: int) -> list[tuple[Any, Any]]:
        """Each column's upper and lower cell. An upper cell spans the blanks to its right."""
        upper = self._rows[self._lines[top]]
        if depth == 1:
            return [(cell, None) for cell in upper]
        header, spanning = [], None
        for cell, lower in zip(upper, self._rows[self._lines[top + 1]], strict=True):
            spanning = spanning if is_blank(cell) and not is_blank(lower) else cell
            header.append((spanning, lower))
        return header

    def _named(self, header: list[tuple[Any, Any]], first: int, skip: Any) -> list[Column]:
        found = (self._column(i, cells, first) for i, cells in enumerate(header) if i not in skip)
        columns = [column for column in found if column]
        if any(column.heading.text.lower() == "rd" for column in columns):
            columns = [
                replace(c, key="dividend") if c.heading.text.lower() == "rf" else c for c in columns
            ]
        return columns

    def _column(self, index: int, cells: tuple[Any, Any], first: int) -> Column | None:
        text = _title(*map(written, cells))
        whole = (self._settings.columns or {}).get(vocabulary.key(text))
        if IGNORED in cells or vocabulary.key(text) in (self._settings.ignore or ()):
            return None
        name = heading(whole or _title(*cells))
        chosen = bool(whole) or any(isinstance(cell, Renamed) for cell in cells)
        column = read_column(index, name, self._sample(first, index), self._numbers, chosen=chosen)
        lower_name = text if is_blank(cells[1]) else str(written(cells[1])).strip()
        return column and replace(column, heading=replace(name, text=text), lower_name=lower_name)

    def _sample(self, first: int, index: int) -> list[Any]:
        """Cells from all down a column."""
        step = max(1, (len(self._lines) - first) // _SAMPLE_ROWS)
        return [self._rows[line][index] for line in self._lines[first::step]]

    def _cells_above(self, top: int) -> Iterator[Any]:
        return (cell for line in islice(self._lines, top) for cell in self._rows[line])

    def _value(self, cell: Any) -> float:
        try:
            return self._numbers.cell(cell)
        except InputError:  # a number all the same; it is refused if it is ever needed
            return 1.0

    def _layout(
        self, top: int, depth: int, columns: list[Column], across: Column | None = None
    ) -> HeaderLayout:
        title = [self._rows[line] for line in self._lines[:top]]
        return HeaderLayout(title, self._lines[top + depth :], columns, across)


def _title(upper: Any, lower: Any) -> str:
    return " ".join(str(cell).strip() for cell in (upper, lower) if not is_blank(cell))


def _filled(cells: Sequence[Any]) -> list[Any]:
    return [cell for cell in cells if not is_blank(cell)]

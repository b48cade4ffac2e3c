"""Any layout, on one sheet or several, as one long table with a quote to a row."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, combinations, compress
from operator import itemgetter
from typing import Any

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.quotes import blocks, symbols
from minmc_xl.quotes.columns import EXPIRY_KEYS, MEASURES, STRIKE_KEYS, Column
from minmc_xl.quotes.layout import HeaderLayout, NoTable, find_layout
from minmc_xl.quotes.quotes import MAX_QUOTES, Rejection
from minmc_xl.quotes.settings import Settings
from minmc_xl.quotes.titles import title_facts
from minmc_xl.tables import dates, vocabulary
from minmc_xl.tables.grids import Rows, is_blank
from minmc_xl.tables.headings import Heading, heading
from minmc_xl.tables.numbers import Numbers

Facts = Mapping[str, tuple[str, Any]]

_STATED_ONCE = ("valuation_date", "spot", "rate", "dividend", "underlying")


@dataclass
class QuoteTable:
    """Cells as they were written, by key. "row" is the source line, and "side" is +1, -1 or 0."""

    cells: dict[str, list[Any]]
    headings: dict[str, Heading]
    rivals: dict[str, list[str]] = field(default_factory=dict)
    """The names of columns that share a key and disagree."""
    sides: dict[str, set[int]] = field(default_factory=dict)
    """The sides for which each key has a column."""
    from_title: frozenset[str] = frozenset()
    is_grid: bool = False
    left_out: tuple[Rejection, ...] = ()

    def __len__(self) -> int:
        return len(self.cells["row"])

    def only(self, keep: Sequence[bool], kind: str, reason: str) -> "QuoteTable":
        """Some rows, with a record of the others."""
        rows = np.array(self.cells["row"])[~np.array(keep, dtype=bool)]
        if not len(rows):
            return self
        unread = np.full(len(rows), np.nan)
        left_out = (*self.left_out, Rejection(kind, reason, rows, unread, unread))
        cells = {key: list(compress(column, keep)) for key, column in self.cells.items()}
        return replace(self, cells=cells, left_out=left_out)

    def require_unrivalled(self, key: str, role: str) -> None:
        if names := self.rivals.get(key):
            raise InputError(
                f"the columns {' and '.join(names)} disagree; "
                f"set columns to pick one, as in {role}={names[0]}"
            )

    def first_of(self, keys: Sequence[str]) -> str | None:
        return next((key for key in keys if key in self.cells), None)

    def quote_keys(self, *measures: str) -> list[str]:
        return [key for key in self.cells if key.partition("_")[0] in measures]


def read_table(
    grids: Mapping[str, Rows], numbers: Numbers, settings: Settings, notes: list[str]
) -> QuoteTable:
    """The quotes of a workbook's sheets, or of a single grid."""
    if settings.sheet is not None:
        names = [name for name in grids if name.strip().lower() == settings.sheet.strip().lower()]
        if not names:
            raise InputError(
                f"sheet is {settings.sheet[:60]!r}; it must be one of {', '.join(grids)}"
            )
        grids = {names[0]: grids[names[0]]}
    tables, failures = {}, []
    for name, rows in grids.items():
        try:
            layout = find_layout(rows, numbers, settings)
            facts = title_facts(layout.title, numbers, settings.ignore or ())
            tables[name] = _unpivot(rows, layout, facts, numbers)
        except NoTable as error:
            failures.append((len(rows), str(error)))
    if not tables:
        raise InputError(max(failures)[1])
    table = next(iter(tables.values())) if len(tables) == 1 else _combine(tables, numbers, notes)
    if not len(table):
        raise InputError("the quotes have a header, and no rows under it")
    return table


def _unpivot(rows: Rows, layout: HeaderLayout, facts: Facts, numbers: Numbers) -> QuoteTable:
    """One part for each side of a chain, each block, or each label along a grid's top."""
    body = [rows[line] for line in layout.lines]
    places = list(dict.fromkeys((c.side, c.label, c.block) for c in layout.columns if c.is_quote))
    if len(places) * len(body) > MAX_QUOTES:
        raise InputError(
            f"there are {len(places) * len(body):,} quotes; the limit is {MAX_QUOTES:,}"
        )
    ranked = sorted(layout.columns, key=lambda c: (c.rank, not c.side, c.heading.text))
    lines = [line + 1 for line in layout.lines]
    read = cache(lambda column: list(map(itemgetter(column), body)))
    titled = next((facts[key][1] for key in EXPIRY_KEYS if key in facts), None)
    parts = []
    for side, label, block in places:
        cells: dict[str, list[Any]] = {"row": lines, "side": [side] * len(body)}
        part = QuoteTable(cells, {}, is_grid=bool(layout.across))
        chosen: dict[str, Column] = {}
        for c in ranked:
            shared = not c.is_quote and c.side in (0, side) and c.block in (None, block)
            if shared or (c.side, c.label, c.block) == (side, label, block):
                _add(part, chosen.setdefault(c.key, c), c, read)
        if layout.across:
            cells[layout.across.key] = [label] * len(body)
            part.headings[layout.across.key] = layout.across.heading
        elif not part.first_of((*EXPIRY_KEYS, "symbol")):
            quotes = [column for column in chosen.values() if column.is_quote]
            span = blocks.spans(layout.columns)[block or 0]
            expiries = blocks.headed_expiries(body, quotes, span, label or titled, numbers)
            if expiries or label:
                cells["expiry_date"] = expiries or [label] * len(body)
                part.headings["expiry_date"] = heading("expiry")
        parts.append(part)
    if layout.across:
        _require_one_grid(body, layout, numbers)
    else:
        _require_unlike([p for p, place in zip(parts, places, strict=True) if place[2] is not None])
    table = _concatenate(parts)
    _add_title(table, facts)
    return table


def _require_unlike(parts: Sequence[QuoteTable]) -> None:
    """Blocks side by side must differ in their side, or in a column that says what they are."""
    keys = ("side", "option_type", "symbol", "strike", "underlying", "valuation_date", *EXPIRY_KEYS)
    for first, second in combinations(parts[:50], 2):
        alike = [key for key in keys if first.cells.get(key) == second.cells.get(key)]
        if len(first) and set(keys) - set(alike) <= {"strike"}:
            name = first.headings[first.quote_keys(*MEASURES)[0]].text
            raise InputError(
                f"the columns named {name} stand in blocks that nothing tells apart; write each "
                "block's expiry above it, or rename one of each and set columns to pick it"
            )


def _add(part: QuoteTable, first: Column, column: Column, read: Callable[[int], list[Any]]) -> None:
    if column is first:
        part.cells[column.key] = _filled_down(column.key, read(column.index))
        part.headings[column.key] = column.heading
        part.sides[column.key] = {column.side}
    elif column.rank == first.rank and read(column.index) != read(first.index):
        meaning = _MEANINGS.get(column.key, lambda cell: cell)
        one, other = (symbols.each_distinct(meaning, read(c.index)) for c in (first, column))
        if any(a != b and None not in (a, b) for a, b in zip(one, other, strict=True)):
            part.rivals.setdefault(column.key, [first.heading.text]).append(column.heading.text)


def _day(cell: Any) -> int | None:
    try:
        return math.floor(dates.serial(cell))
    except InputError:
        return None


_MEANINGS: dict[str, Callable[[Any], Any]] = {
    "option_type": lambda cell: vocabulary.choice_of(cell, ("call", "put")),
    "expiry_date": _day,
    "valuation_date": _day,
}
"""What two columns must share to agree, where one thing has several spellings."""


def _filled_down(key: str, cells: list[Any]) -> list[Any]:
    """A date or a spot that is written once, or an expiry that heads its group, holds below."""
    if key not in (*_STATED_ONCE, *EXPIRY_KEYS) or {"", None}.isdisjoint(cells):
        return cells
    blanks = list(map(is_blank, cells))
    if 2 * sum(blanks) < len(cells):
        return cells
    for index in range(1, len(cells)):
        if blanks[index]:
            cells[index] = cells[index - 1]
    return cells


def _require_one_grid(body: Rows, layout: HeaderLayout, numbers: Numbers) -> None:
    """A row of other labels inside a grid starts another, whose quotes would be misplaced."""
    side = layout.columns[0].index
    across = {column.index: column.label for column in layout.columns if column.is_quote}
    placed = [
        not math.isnan(numbers.cell(cell))
        or symbols.is_tenor(cell)
        or symbols.is_date(cell)
        or symbols.pillar(cell) is not None
        for cell in (row[side] for row in body)
    ]
    inside = [index for index, is_placed in enumerate(placed) if is_placed] or [0]
    for index in range(inside[0], inside[-1]):
        if not placed[index] and sum(not is_blank(body[index][i]) for i in across) > 1:
            raise InputError(
                f"row {layout.lines[index] + 1} has no expiry or strike beside its values; if it "
                "starts a second grid, give each grid a sheet or a range of its own"
            )


def _add_title(table: QuoteTable, facts: Facts) -> None:
    for key, (label, value) in facts.items():
        rivals = (*EXPIRY_KEYS, "symbol") if key in EXPIRY_KEYS else (key,)
        if not table.first_of(rivals):
            table.cells[key] = [value] * len(table)
            table.headings[key] = heading(label)
            table.from_title |= {key}


def _concatenate(tables: Sequence[QuoteTable]) -> QuoteTable:
    """One under another. A key that some lack is None there."""
    keys = dict.fromkeys(key for table in tables for key in table.cells)
    cells = {
        key: list(chain.from_iterable(t.cells.get(key) or [None] * len(t) for t in tables))
        for key in keys
    }
    return replace(
        tables[0],
        cells=cells,
        headings={key: name for t in reversed(tables) for key, name in t.headings.items()},
        sides={key: {side for t in tables for side in t.sides.get(key, ())} for key in keys},
        rivals={key: names for table in tables for key, names in table.rivals.items()},
    )


def _combine(tables: dict[str, QuoteTable], numbers: Numbers, notes: list[str]) -> QuoteTable:
    """Sheets of bids, mids and asks; of calls and puts; one to an expiry; or copies of one."""
    parts = {heading(name).part: table for name, table in tables.items()}
    sides = [heading(name).side for name in tables]
    first = next(iter(tables.values()))
    if len(parts) == len(tables) and parts.keys() <= {"bid", "mid", "ask"}:
        combined = _merge_parts(parts)
    elif sorted(sides) == [-1, 1]:
        for table, side in zip(tables.values(), sides, strict=True):
            table.cells["side"] = [side] * len(table)
            table.sides = {key: {side} for key in table.sides}
        combined = _concatenate(list(tables.values()))
    elif all(symbols.is_date(name) and not t.first_of(EXPIRY_KEYS) for name, t in tables.items()):
        for name, table in tables.items():
            table.cells["expiry_date"] = [name] * len(table)
            table.headings["expiry_date"] = heading("the sheets' names")
        combined = _concatenate(list(tables.values()))
    elif all(_values(table, numbers) == _values(first, numbers) != {} for table in tables.values()):
        fullest = max(tables, key=lambda name: len(tables[name].cells))
        notes.append(f"The sheets {', '.join(tables)} hold the same quotes; {fullest} was read.")
        return tables[fullest]
    else:
        raise InputError(f"several sheets hold quotes ({', '.join(tables)}); set sheet to pick one")
    notes.append(f"The sheets {', '.join(tables)} were read together.")
    return combined


def _places(table: QuoteTable) -> list[tuple[Any, ...]]:
    keys = map(table.first_of, (EXPIRY_KEYS, STRIKE_KEYS, ["side"], ["option_type", "symbol"]))
    columns = [table.cells[key] for key in keys if key]
    return list(zip(*(symbols.each_distinct(_spelt, column) for column in columns), strict=True))


def _spelt(cell: Any) -> Any:
    return symbols.pillar(cell) or (
        cell if isinstance(cell, int | float) else vocabulary.key(str(cell))
    )


def _mid_key(table: QuoteTable) -> str | None:
    return table.first_of([f"{measure}_mid" for measure in MEASURES])


def _mids(table: QuoteTable) -> dict[tuple[Any, ...], Any]:
    key = _mid_key(table)
    return dict(zip(_places(table), table.cells[key], strict=True)) if key else {}


def _values(table: QuoteTable, numbers: Numbers) -> dict[tuple[Any, ...], float]:
    mids = _mids(table)
    values = numbers.column(list(mids.values())).tolist()
    return {place: value for place, value in zip(mids, values, strict=True) if value > 0}


def _merge_parts(parts: Mapping[Any, QuoteTable]) -> QuoteTable:
    base = parts.get("mid") or parts["bid"]
    key = _mid_key(base)
    if key is None:
        raise InputError("several sheets hold quotes; set sheet to pick one")
    places = _places(base)
    merged = replace(
        base, cells=dict(base.cells), headings=dict(base.headings), sides=dict(base.sides)
    )
    if "mid" not in parts:
        del merged.cells[key]
    for part in parts.keys() - {"mid"}:
        values = _mids(parts[part])
        merged.cells[key.replace("mid", part)] = [values.get(place) for place in places]
        merged.headings[key.replace("mid", part)] = base.headings[key]
        merged.sides[key.replace("mid", part)] = base.sides[key]
    return merged

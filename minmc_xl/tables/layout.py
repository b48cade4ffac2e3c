"""Telling a formula's arguments apart: values by position, name/value blocks, and tables."""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import iadd, itemgetter
from typing import NamedTuple

from minmc_xl.errors import InputError
from minmc_xl.tables.cells import Cell, CellError, Grid
from minmc_xl.tables.grids import is_blank
from minmc_xl.tables.titles import statements
from minmc_xl.tables.vocabulary import (
    INPUTS,
    is_bystander,
    is_word,
    key,
    keys,
    meaning,
    name_of,
    unit_of,
)

TITLE_ROWS = 50
"""How far down a range or a file its labels are looked for."""

MAX_LABELS = 5000
_HEADINGS = keys("value, values, unit, units, description, note, notes, comment, source")
_NEVER_SUMMED = ("strike", "expiry", "moneyness")
_TOTALS = keys("total, totals, subtotal, sum")
NO_LABEL = "(blank)"


class Entry(NamedTuple):
    """The cells given for one input."""

    label: str | int
    """As it was written, or a position counted from zero."""
    cells: Sequence[Cell]
    """Row after row."""
    width: int = 1
    table: Grid = ()
    """The rows that it is, or that it is a column of, less the blank ones at the end."""
    height: int = 1
    """How many rows there were with those blank ones."""


def read_arguments(grids: Sequence[Grid | None], own: frozenset[str]) -> list[list[Entry]]:
    """The values by position and the pairs, and then the entries of each block or table.

    `own` holds the model's names for its inputs.
    """
    split = 0
    for grid in grids:
        if grid is not None and has_labels(grid, own):
            break
        split += 1
    # Labels that are all unknown, such as {"Interest", 0.05}, are labels all the same.
    while split and ((grid := grids[split - 1]) is None or _has_words_along_an_edge(grid)):
        split -= 1
    entries = [entry(at, grid) for at, grid in enumerate(grids[:split]) if grid is not None]

    ranges = []
    rest = (grid for grid in grids[split:] if grid is not None)
    for grid in rest:
        if len(grid) > 1 or len(grid[0]) > 1:
            ranges.append(read_labelled(grid, own))
        elif not is_word(label := grid[0][0]):
            raise InputError(f"{_shown(label)} has no label; values by position must come first")
        elif (values := next(rest, None)) is None:
            raise InputError(f"the label {_shown(label)} has no value after it")
        else:
            entries.append(entry(str(label), values))
    return [entries, *ranges]


def entry(label: str | int, grid: Grid) -> Entry:
    """All of `grid` as one input."""
    if len(grid) == 1:
        return Entry(label, grid[0], len(grid[0]))
    rows = without_blank_end(grid)
    return Entry(label, _flat(rows), len(grid[0]), rows, len(grid))


def _flat(grid: Grid) -> tuple[Cell, ...]:
    """A tuple, because the garbage collector soon stops walking one that holds only values."""
    return tuple(reduce(iadd, grid, []) if len(grid[0]) > 1 else map(itemgetter(0), grid))


def without_blank_end(grid: Grid) -> Grid:
    """Two rows stay, so that a column with one filled cell is not taken for a value for all."""
    end = len(grid)
    while end > 2 and is_blank_row(grid[end - 1]):
        end -= 1
    return grid if end == len(grid) else grid[:end]


def without_padding(block: Grid) -> Grid:
    """An array formula that is taller than its result ends in rows of #N/A."""
    end = len(block)
    while end and (set(block[end - 1]) == {CellError.NA} or is_blank_row(block[end - 1])):
        end -= 1
    return block[:end]


def is_blank_row(row: Sequence[Cell]) -> bool:
    return is_blank(row[0]) and (row.count(None) == len(row) or all(map(is_blank, row)))


def has_labels(grid: Grid, own: frozenset[str]) -> bool:
    """Whether a known label stands where a block or a table would have one."""
    if len(grid) == 1:
        return _is_known(grid[0][0], own)
    top = grid[:TITLE_ROWS]
    if len(grid[0]) == 1:
        return _is_known(next((row[0] for row in top if not is_blank(row[0])), None), own)
    return any(_is_known(cell, own) for row in top for cell in row if type(cell) is str)


def _has_words_along_an_edge(grid: Grid) -> bool:
    if (
        len(grid[0]) == 2
        and len(grid) == 1
        and grid[0][0] is CellError.VALUE
        and type(grid[0][1]) is str
    ):
        return True  # a function that failed, and says why
    if len(grid[0]) == 2 and _are_words([row[0] for row in grid[:TITLE_ROWS]]):
        return True
    return len(grid) > 1 and len(grid[0]) > 1 and _are_words(grid[0])


def _are_words(cells: Sequence[Cell]) -> bool:
    return any(map(is_word, cells)) and all(is_word(cell) or is_blank(cell) for cell in cells)


def _is_input(cell: Cell, own: frozenset[str]) -> bool:
    return isinstance(cell, str) and meaning(cell, own) is not None


def _is_known(cell: Cell, own: frozenset[str]) -> bool:
    return isinstance(cell, str) and (_is_input(cell, own) or is_bystander(cell))


def read_labelled(grid: Grid, own: frozenset[str]) -> list[Entry]:
    """A name/value block, or a table under its header and perhaps a title."""
    require_no_failure(grid)
    grid = without_margins(grid)
    header = header_row(grid, own)
    if header is None:
        entries = _block(grid, own)
    else:
        entries = [*_titles(grid[:header], own), *_table(grid[header], grid[header + 1 :], own)]
    if len(entries) > MAX_LABELS:
        raise InputError(f"a range has {len(entries):,} labels; the limit is {MAX_LABELS:,}")
    return entries


def require_no_failure(grid: Grid) -> None:
    """Pass on the reason of a function that failed, where its result is an argument."""
    if isinstance(error := grid[0][0], CellError):
        why = "".join(f": {cell}" for cell in grid[0][1:2] if isinstance(cell, str))
        raise InputError(f"an argument is the error {error.value}{why}")


def without_margins(grid: Grid) -> Grid:
    """`grid` without the blank columns on its left."""
    for left in range(len(grid[0])):
        if not all(is_blank(row[left]) for row in grid):
            return [row[left:] for row in grid] if left else grid
    raise InputError("a range that should hold labels and values is blank")


def header_row(grid: Grid, own: frozenset[str]) -> int | None:
    """Where a table's header is, or None if the labels run down the first column."""
    top = grid[:TITLE_ROWS]
    for at, row in enumerate(top if len(top[0]) > 1 else ()):
        may_be_labels = type(row[1]) is not float and (is_word(row[1]) or is_blank(row[1]))
        if may_be_labels and _names_inputs(row, own) and not _is_in_a_block(top, at, own):
            return at
    first = next((at for at, row in enumerate(top) if not _is_title(row, own)), 0)
    if len(top[0]) == 1:
        return first
    if not is_word(beside := top[first][1]):
        return None
    below = [row[0] for row in top[first + 1 :] if not is_blank(row[0])]
    if any(_is_input(cell, own) for cell in below):
        return None
    if is_bystander(str(beside)) and key(str(beside)) != "value":
        return first
    return None if all(map(is_word, below)) else first


def _names_inputs(row: Sequence[Cell], own: frozenset[str]) -> bool:
    """Whether an input's label stands past the first cell, and none has its number beside it."""
    places = [at for at, cell in enumerate(row) if _is_input(cell, own)]
    beside = (row[at + 1] for at in places if at + 1 < len(row))
    return any(places) and not any(type(c) is float or str(c)[:1].isdigit() for c in beside)


def _is_in_a_block(rows: Grid, at: int, own: frozenset[str]) -> bool:
    """Whether a row such as "side, S" is a label with a value that only looks like another."""
    first = rows[at][0]
    name = name_of(first, own) if isinstance(first, str) else None
    if name is None or name in own or name == "ignore":
        return name == "ignore"
    labels = [row[0] for row in rows if isinstance(row[0], str) and len(row[0].strip()) > 1]
    is_pair = sum(not is_blank(cell) for cell in rows[at]) == 2
    return is_pair and (len(rows) == 1 or any(name_of(label, own) in INPUTS for label in labels))


def _is_title(row: Sequence[Cell], own: frozenset[str]) -> bool:
    """Or a heading inside a block: text with nothing beside it, or with "Value"."""
    if is_blank_row(row) or len(row) == 1 or not isinstance(row[0], str):
        return is_blank_row(row)
    names_nothing = name_of(row[0], own) == "market" or not _is_input(row[0], own)
    return names_nothing and all(is_blank(cell) or key(str(cell)) in _HEADINGS for cell in row[1:])


def _titles(rows: Grid, own: frozenset[str]) -> Iterator[Entry]:
    for row in rows:
        yield from (Entry(label, [value]) for label, value in statements(row, own))


def _table(header: Sequence[Cell], rows: Grid, own: frozenset[str]) -> Iterator[Entry]:
    height, rows = len(rows), without_blank_end(_without_totals(header, rows, own))
    if not rows or (len(rows) <= 2 and all(map(is_blank_row, rows))):
        raise InputError("the table has a header but no rows")
    flat = _flat(rows)
    for at, label in enumerate(header):
        cells = flat[at :: len(header)]
        if not is_blank(label):
            yield Entry(_label(label), cells, 1, rows, height)
        elif not all(map(is_blank, cells)):  # a first column without a header names the rows
            yield Entry(NO_LABEL if at else "index", cells, 1, rows, height)


def _without_totals(header: Sequence[Cell], rows: Grid, own: frozenset[str]) -> Grid:
    """With a blank row for each that says Total, and has no strike or expiry but their sums."""
    if len(rows) < 2:
        return rows
    meanings = (meaning(cell, own) if isinstance(cell, str) else None for cell in header)
    terms = [at for at, found in enumerate(meanings) if found and found.name in _NEVER_SUMMED]
    if not terms:
        return rows
    used = without_blank_end(rows)
    last = len(used) - 1 - is_blank_row(used[-1])
    suspects = [last]
    try:
        sum(map(itemgetter(terms[0]), used))
    except TypeError:  # some cell is no number
        suspects += [at for at, row in enumerate(used) if type(row[terms[0]]) is not float]

    def has_no_terms(at: int, *, or_sums: bool) -> bool:
        cells = ((rows[at][term], term) for term in terms)
        return all(
            is_blank(cell) or _says_total(cell) or (or_sums and _is_sum(rows, at, term))
            for cell, term in cells
        )

    totals = {
        at
        for at in suspects
        if (at == last > 1 or has_no_terms(at, or_sums=False))
        and any(map(_says_total, rows[at]))
        and has_no_terms(at, or_sums=True)
    }
    blank = [None] * len(header)
    return [blank if at in totals else row for at, row in enumerate(rows)] if totals else rows


def _says_total(cell: Cell) -> bool:
    return isinstance(cell, str) and not _TOTALS.isdisjoint(map(key, cell[:80].split()))


def _is_sum(rows: Grid, at: int, column: int) -> bool:
    cell = rows[at][column]
    above = (row[column] for row in rows[:at])
    return type(cell) is float and math.isclose(
        cell, sum(c for c in above if type(c) is float), rel_tol=1e-4
    )


def _block(grid: Grid, own: frozenset[str]) -> list[Entry]:
    titles, rows, ignored = [], [], []
    for row in without_padding(grid):
        if type(row[1]) is not float and _is_title(row, own):
            titles.append(row[:1])
        elif isinstance(row[0], str) and len(row) > 2 and name_of(row[0]) == "ignore":
            ignored.append(Entry(row[0], row[1:], len(row) - 1))
        else:
            rows.append(row)
    end = len(grid[0])
    while end > 2 and all(is_word(row[end - 1]) or is_blank(row[end - 1]) for row in rows):
        end -= 1  # a column of remarks
    beyond = (
        cell for row in rows if name_of(_label(row[0])) != "underlying" for cell in row[2:end]
    )
    if end > 2 and any(
        isinstance(cell, str) and name_of(cell, own) in (own or INPUTS) for cell in beyond
    ):
        raise InputError("two blocks stand side by side; give each as its own argument")
    entries = [Entry(_with_unit(row, end), row[1:end], end - 1) for row in rows]
    return [*_titles(titles, own), *entries, *ignored]


def _with_unit(row: Sequence[Cell], end: int) -> str:
    """A remark such as "months" beside a number is its label's unit."""
    label = _label(row[0])
    if end == len(row):
        return label
    units = [cell for cell in row[end : end + 1] if isinstance(cell, str) and unit_of(cell)]
    return f"{label} ({units[0]})" if units and name_of(label) and "(" not in label else label


def _label(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell.strip() or NO_LABEL
    return NO_LABEL if cell is None else str(cell.value if isinstance(cell, CellError) else cell)


def _shown(cell: Cell) -> str:
    return "a blank cell" if is_blank(cell) else repr(_label(cell)[:60])

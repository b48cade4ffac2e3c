"""Tables in blocks: columns repeated side by side, and rows under a heading for each expiry."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.quotes import symbols
from minmc_xl.quotes.columns import STRIKE_KEYS, Column
from minmc_xl.tables.grids import Rows
from minmc_xl.tables.numbers import Numbers


def in_blocks(columns: Sequence[Column], above: Sequence[Any], puts_first: bool) -> list[Column]:
    """Number the blocks in which names repeat, and give each its side and what heads it.

    A side comes from the block's own types or symbols, or from the row `above` the header. Two
    blocks that have none of these are a chain's calls and puts.
    """
    stems = _stems(columns)
    counts = Counter(stems)
    size = max(counts[stem] for stem, c in zip(stems, columns, strict=True) if c.is_quote)
    if size < 2:
        return list(columns)
    numbered = [
        replace(column, block=stems[:at].count(stem)) if counts[stem] == size else column
        for at, (stem, column) in enumerate(zip(stems, columns, strict=True))
    ]
    if any(c.key == "symbol" and c.block is not None for c in numbered):
        # A lone column of strikes may belong to one block only, and each symbol has its own.
        numbered = [c for c in numbered if c.key != "strike" or c.block is not None]
    headings = [above[span] for span in spans(numbered)]
    expiries = list(map(_expiry_in, headings))
    if None in expiries or len(set(expiries)) < 2:
        expiries = [None] * size
    sides = list(map(_side_in, headings))
    if any(c.block is not None and c.key in ("option_type", "symbol") for c in numbered):
        sides = [0] * size
    elif not all(sides):
        is_chain = size == 2 and expiries[0] is None
        sides = ([-1, 1] if puts_first else [1, -1]) if is_chain else [0] * size
    return [
        c if c.block is None else replace(c, side=c.side or sides[c.block], label=expiries[c.block])
        for c in numbered
    ]


def _stems(columns: Sequence[Column]) -> list[tuple[Any, ...]]:
    """Equal for the repeats of one name. Across the strike, what heads a name does not count."""

    def stem(column: Column, text: str) -> tuple[Any, ...]:
        return column.key, column.side, re.sub(r"(\W?\d|_[xy])$", "", text.lower())

    middle = next((c.index for c in columns if c.key in STRIKE_KEYS), -1)
    left = {stem(c, c.lower_name) for c in columns if c.index < middle}
    right = {stem(c, c.lower_name) for c in columns if c.index > middle}
    return [
        stem(c, c.lower_name if stem(c, c.lower_name) in left & right else c.heading.text)
        for c in columns
    ]


def spans(columns: Sequence[Column]) -> list[slice]:
    """Each block's columns, from the end of the one before."""
    ends = {c.block: c.index + 1 for c in columns if c.block is not None}
    cuts = [ends[block] for block in sorted(ends)][:-1]
    return list(map(slice, [0, *cuts], [*cuts, None]))


def _side_in(cells: Sequence[Any]) -> int:
    words = set(re.findall(r"\b(call|put)s?\b", " ".join(map(str, cells)).lower()))
    return ("call" in words) - ("put" in words)


def _expiry_in(cells: Sequence[Any]) -> Any:
    found = {cell if symbols.is_tenor(cell) else symbols.expiry_in(cell) for cell in cells} - {None}
    return found.pop() if len(found) == 1 else None


def headed_expiries(
    body: Rows, quotes: Sequence[Column], span: slice, first: Any, numbers: Numbers
) -> list[Any] | None:
    """Each row's expiry, where rows without quotes head the rows of one; else None.

    `first` is the expiry of any rows before the first such heading.
    """
    is_quoted = np.zeros(len(body), dtype=bool)
    for column in quotes:
        is_quoted |= ~np.isnan(numbers.column([row[column.index] for row in body]))
    quoted = np.flatnonzero(is_quoted).tolist() or [0]
    headings = {
        at: expiry
        for at in np.flatnonzero(~is_quoted[: quoted[-1]]).tolist()
        if (expiry := _expiry_in(body[at][span]) or _expiry_in(body[at]))
    }
    if not headings:
        return None
    if first is None and quoted[0] < min(headings):
        raise InputError(
            f"some quotes stand under the heading {headings[min(headings)]}, and the first ones "
            "under none; put their expiry in a row below the header, or add a column of expiries"
        )
    return [first := headings.get(at, first) for at in range(len(body))]

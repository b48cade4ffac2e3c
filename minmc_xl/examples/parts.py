"""What several of the workbooks have in common."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minmc_xl.quotes import read_quotes
from minmc_xl.quotes.bundled import SPY_CREDIT, SPY_QUOTES
from minmc_xl.sheet import pages
from minmc_xl.sheet.page_builder import Draft, Term, call
from minmc_xl.sheet.pages import Area, Page

MONEY = "#,##0;[Red]-#,##0;0"
SHADED = "Type over the shaded cells."


class QuoteRanges(NamedTuple):
    table: Term
    columns: dict[str, Term]


def spy_quotes() -> tuple[Page, QuoteRanges]:
    """A sheet of the bundled quotes, and references to them."""
    draft = Draft("Quotes", "SPY options, 15 July 2022", SPY_CREDIT, [11] * 7)
    header, rows = read_quotes(SPY_QUOTES).table()
    formats = dict.fromkeys(("iv", "bid_iv", "ask_iv"), "0.00%")
    formats |= {"expiry": "0.0000", "discount": "0.00000"}
    cells = [row[1:] for row in (header, *rows)]
    table = draft.table(draft.top, 0, cells, "Quotes", formats=formats)
    columns = {
        label: column_of(draft, table, Area(draft.top, 0), label, f"Quoted_{label}")
        for label in ("expiry", "strike", "iv")
    }
    return draft.page(frozen_rows=draft.top + 1), QuoteRanges(table, columns)


def lookup(label: str, block: Term) -> Term:
    """By its row: LibreOffice's VLOOKUP fails on an array formula that it has yet to calculate."""
    row = [cells[0] for cells in block.cells].index(label)
    return Term(f"INDEX({block.text},{row + 1},2)", [[block.cells[row][1]]])


def ladder(draft: Draft, row: int, column: int, model: Term | str, *inputs: Term) -> None:
    """Profit and loss for the spot 20% either way and the vol 5 points either way."""
    shocks = replace(pages.INPUT, bold=True)
    spots = [[step / 50] for step in range(-10, 11)]
    vols = [[step / 100 for step in range(-5, 6)]]
    draft.header(
        row,
        column,
        ["Profit and loss, by spot shock (rows) and vol shock (columns)", *[None] * len(vols[0])],
    )
    down = draft.put(row + 2, column, spots, shocks, "+0%;-0%;0%", "Spot_shocks")
    across = draft.put(row + 1, column + 1, vols, shocks, "+0%;-0%;0%", "Vol_shocks")
    profit = call("MINMC_LADDER", model, down, across, *inputs)
    draft.put(row + 2, column + 1, profit, pages.NUMBER, MONEY, "Ladder")
    draft.format(Area(row + 2 + len(spots) // 2, column + 1, 1, len(vols[0])), pages.RESULT, MONEY)


def column_of(draft: Draft, table: Term, at: Area, label: str, name: str | None = None) -> Term:
    """A reference to one column, without its header, of the table written from `at`."""
    index = list(table.cells[0]).index(label)
    area = Area(at.row + 1, at.column + index, len(table.cells) - 1)
    return draft.refer(area, [[row[index]] for row in table.cells[1:]], name)


def numbers(term: Term) -> Sequence[float]:
    return np.array(term.cells, dtype=np.float64).ravel().tolist()


def weighted_sum(weights: Term, values: Term) -> Term:
    total = float(np.dot(numbers(weights), numbers(values)))
    return Term(f"SUMPRODUCT({weights.text},{values.text})", [[total]])


def transposed(term: Term) -> Term:
    return Term(f"TRANSPOSE({term.text})", list(zip(*term.cells, strict=True)))

"""A page of trades for one model, ready to be typed over."""

import math
from dataclasses import replace

from minmc_xl.pricing import load
from minmc_xl.pricing.contracts import conventions
from minmc_xl.pricing.solve import typical_value
from minmc_xl.sheet import catalogue, pages
from minmc_xl.sheet.page_builder import Draft, Term, call
from minmc_xl.sheet.pages import Area, Page
from minmc_xl.surrogate.card import Card, Input
from minmc_xl.tables.cells import Cell

ROOM = 20
"""How many trades the page's formulas cover."""

_EXAMPLES: dict[str, tuple[Cell, ...]] = {
    "kappa": (2.0,),
    "sigma": (0.5,),
    "rho": (-0.7,),
    "v0": (0.03,),
    "hurst": (0.1,),
    "eta": (1.9,),
    "jump_intensity": (0.2,),
    "jump_mean": (-0.1,),
    "jump_vol": (0.15,),
    "rate": (0.04,),
    "dividend": (0.01,),
    "strike": (100.0, 95.0, 105.0),
    "moneyness": (1.0, 0.95, 1.05),
    "expiry": (1.0, 0.5, 1.5),
    "start": (0.25,),
    "option_type": ("call", "put", "call"),
    "fixings": (12.0, 6.0, 18.0),
    "barrier": (125.0, 85.0, 90.0),
    "barrier_type": ("up-out", "down-in", "down-out"),
}


def template_page(model: str) -> Page:
    """A model's inputs as blocks to type over, with formulas that price them."""
    card = load(model).card
    terms = [item for item in card.inputs if item.role == "contract"] or list(card.inputs)
    draft = Draft(
        f"{card.name} trades",
        f"Trades under {card.name}",
        f"{card.description}\nType over the shaded cells. There is room for {ROOM} trades.",
        [16, *[13] * (len(terms) + 5 + len(card.parameters)), 2, 60],
    )
    arguments = [draft.put(draft.top, 1, [[model]], pages.INPUT)]
    draft.put(draft.top, 0, [["model"]], pages.SECTION)
    row = draft.top + 2
    for title, role in (("Parameters", "parameter"), ("Market", "market")):
        if items := [item for item in card.inputs if item.role == role and item not in terms]:
            values = {item.name: _example(card, item, 0) for item in items}
            arguments.append(draft.block(row, 0, title, values))
            draft.put(row + 1, 2, [[f" {catalogue.meaning(item)}"] for item in items], pages.NOTE)
            row += len(items) + 2

    trades = [[_example(card, item, n) for item in terms] for n in range(3)]
    header = [item.name for item in terms]
    arguments.append(draft.table(row, 0, [header, *trades, *[[None]] * (ROOM - len(trades))]))
    trade_rows = Area(row + 1, 0, ROOM, len(terms))
    if card.output == "expectation":  # no option, so it has no Greeks
        draft.put(row, len(terms), [["value"]], pages.HEADER)
        results = _masked(trade_rows, call("MINMC_PRICE", *arguments))
        draft.put(row + 1, len(terms), results, pages.NUMBER)
    else:
        with_header = trade_rows._replace(row=row, rows=ROOM + 1)
        results = _masked(with_header, call("MINMC_GREEKS", *arguments))
        draft.table(row, len(terms), results, style=pages.NUMBER)
    column = len(terms) + len(results.cells[0]) + 1
    explained = _masked(trade_rows, call("MINMC_EXPLAIN", *arguments))
    draft.put(row + 1, column, explained, replace(pages.NOTE, italic=False))
    guide = (f"{item.name}: {catalogue.meaning(item)}" for item in terms)
    draft.lines(row + ROOM + 2, 0, [*guide, *conventions(card)], pages.NOTE, width=150)
    return draft.page()


def _masked(trades: Area, result: Term) -> Term:
    """An array formula shows #N/A below a short result, so rows with no trade show nothing."""
    first = (trades._replace(column=at, columns=1).address for at in range(min(trades.columns, 3)))
    blanks = [[None] * len(result.cells[0])] * (trades.rows - len(result.cells))
    return Term(f'IF({"&".join(first)}="","",{result.text})', [*result.cells, *blanks])


def _example(card: Card, item: Input, trade: int) -> Cell:
    examples = _EXAMPLES.get(item.name, (None,))
    example = examples[trade % len(examples)]
    if item.needed_with:
        return None
    if item.choices:
        return example if example in item.choices else item.choices[int(item.default or 0)]
    if not isinstance(example, float) and item.default is not None:
        return item.default
    value = typical_value(card, item, example if isinstance(example, float) else math.nan)
    return float(round(value) if item.unit == "count" else f"{value:.3g}")

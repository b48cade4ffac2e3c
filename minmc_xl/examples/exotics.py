"""A workbook that calibrates Heston, then prices, solves and shocks a book of exotics."""

from minmc_xl.examples import parts
from minmc_xl.examples.calibration import fitted
from minmc_xl.sheet import pages
from minmc_xl.sheet.page_builder import Draft, call
from minmc_xl.sheet.pages import Area, Page
from minmc_xl.tables.cells import Cell

_MARKET: dict[str, Cell] = {"spot": 385.0, "rate": 0.025, "dividend": 0.015}
_TERMS = {
    "heston": ("strike",),
    "heston-asian": ("strike", "fixings"),
    "heston-barrier": ("strike", "barrier", "barrier_type", "monitoring"),
    "heston-forward-start": ("moneyness", "start"),
}
_TRADES: tuple[tuple[Cell, ...], ...] = (
    ("heston", 500, "call", "6M", 400),
    ("heston", -800, "put", "3M", 350),
    ("heston", 300, "put", "1Y", 385),
    ("heston-asian", -1000, "call", "1Y", 390, 12),
    ("heston-asian", 600, "put", "6M", 380, 26),
    ("heston-asian", 400, "call", "3M", 385, 63),
    ("heston-barrier", 1500, "call", "6M", 385, 450, "up-out", "daily"),
    ("heston-barrier", -700, "put", "1Y", 385, 290, "down-in", "continuous"),
    ("heston-barrier", 900, "put", "9M", 380, 310, "down-out", "daily"),
    ("heston-barrier", -400, "call", "1Y", 400, 460, "up-in", "continuous"),
    ("heston-forward-start", 500, "call", "1Y", 1.0, "6M"),
    ("heston-forward-start", -300, "put", "9M", 0.95, "3M"),
)


def _table() -> list[list[Cell]]:
    common = ("model", "quantity", "option_type", "expiry")
    header = list(dict.fromkeys(name for terms in _TERMS.values() for name in (*common, *terms)))
    trades = (dict(zip((*common, *_TERMS[str(row[0])]), row, strict=True)) for row in _TRADES)
    return [list(header), *([trade.get(name) for name in header] for trade in trades)]


def desk() -> list[Page]:
    sheet, quotes = parts.spy_quotes()
    market = Draft(
        "Calibration",
        "Heston calibrated to SPY",
        f"{parts.SHADED} The other sheets take the blocks named Fit and Market as they are.",
        [18, 12],
    )
    today = market.block(market.top, 0, "Market", _MARKET, "Market")
    fit = fitted(market, market.top + len(_MARKET) + 2, 0, "heston", "Fit", quotes.table)

    book = Draft(
        "Book",
        "A mixed book on one calibration",
        f"{parts.SHADED} Each trade names its model, and leaves blank what that model lacks.",
        [20, *[11.5] * 10, 11.5, *[10] * 11],
    )
    top = book.top
    trades = book.table(top, 0, _table(), "Trades", formats={"moneyness": "0%"})
    width = len(trades.cells[0])
    book.put(top, width, [["price"]], pages.HEADER)
    prices = call("MINMC_PRICE", trades, fit, today)
    prices = book.put(top + 1, width, prices, pages.RESULT, "0.0000", "Prices")
    quantity = parts.column_of(book, trades, Area(top, 0), "quantity", "Quantity")
    row = top + len(trades.cells)
    book.put(row, width - 1, [["value"]], pages.NUMBER)
    book.put(row, width, parts.weighted_sum(quantity, prices), pages.RESULT, parts.MONEY)
    parts.ladder(book, row + 2, 0, trades, fit, today)

    solver = Draft(
        "Solve",
        "Which barrier fits the budget?",
        f"{parts.SHADED} MINMC_SOLVE finds the barrier, and MINMC_PRICE confirms it.",
        [14, 12, 3, 12, 12, 12],
    )
    top = solver.top
    terms: dict[str, Cell] = {"option_type": "call", "strike": 385.0, "expiry": "6M"}
    terms |= {"barrier_type": "up-out", "monitoring": "daily"}
    inputs = (fit, today, solver.block(top, 0, "Trade", terms, "Trade"))
    solver.put(top, 3, [["budget", "barrier", "price"]], pages.HEADER)
    budgets = solver.put(
        top + 1, 3, [[n] for n in (2, 4, 6, 8, 12)], pages.INPUT, "0.00", "Budgets"
    )
    found = call("MINMC_SOLVE", "heston-barrier", "barrier", budgets, *inputs)
    found = solver.put(top + 1, 4, found, pages.RESULT, "0.00", "Barriers")
    repriced = call("MINMC_PRICE", "heston-barrier", *inputs, "barrier", found)
    solver.put(top + 1, 5, repriced, pages.NUMBER, "0.0000")
    return [book.page(), solver.page(), market.page(), sheet]

"""Workbooks of European options under Heston: a pricer, a book, and a check."""

import math
import random

from minmc_xl.examples import parts
from minmc_xl.sheet import pages
from minmc_xl.sheet.page_builder import COLOURS, DATE, Draft, Term, call
from minmc_xl.sheet.pages import Area, Chart, Page, Series
from minmc_xl.tables.cells import Cell
from minmc_xl.tables.dates import serial

PARAMETERS: dict[str, Cell] = {"kappa": 2.0, "theta": 0.045, "sigma": 0.6, "rho": -0.7, "v0": 0.035}
SPOT = 4500.0
MARKET: dict[str, Cell] = {"spot": SPOT, "rate": 0.04, "dividend": 0.015}

_TODAY = serial("2025-01-15")
_EXPIRIES = ("2025-04-17", "2025-06-20", "2025-09-19", "2025-12-19", "2026-06-18", "2026-12-18")


def _model_and_market(draft: Draft, market: dict[str, Cell]) -> tuple[Term, Term]:
    return (
        draft.block(draft.top, 0, "Heston", PARAMETERS, "Parameters"),
        draft.block(draft.top + len(PARAMETERS) + 2, 0, "Market", market, "Market"),
    )


def pricer() -> list[Page]:
    draft = Draft(
        "Pricer",
        "Heston pricer",
        f"{parts.SHADED} theta and v0 are variances: 0.04 is a vol of 20%. "
        "An expiry is in years, or a tenor such as 6M.",
        [13, 11, 3, 13, 11, 3, 10, *[8.5] * 5, 3, *[9] * 7],
    )
    top = draft.top
    inputs = _model_and_market(draft, MARKET)
    terms: dict[str, Cell] = {"strike": 4600.0, "expiry": "6M", "option_type": "call"}
    trade = draft.block(top + 12, 0, "Trade", terms, "Trade")
    greeks = parts.transposed(call("MINMC_GREEKS", "heston", *inputs, trade))
    draft.block(top, 3, "Price and Greeks", greeks, "Greeks", pages.NUMBER)
    draft.format(Area(top + 1, 4, len(greeks.cells)), pages.NUMBER, "#,##0.0000")
    draft.format(Area(top + 1, 4), pages.RESULT, "#,##0.00")
    draft.format(Area(top + 3, 4), pages.NUMBER, "0.000000")
    draft.put(top + 13, 3, [["implied vol"]])
    draft.put(top + 13, 4, call("MINMC_IV", "heston", *inputs, trade), pages.RESULT, "0.00%")
    draft.put(top + 19, 0, call("MINMC_EXPLAIN", "heston", *inputs, trade), pages.NOTE)

    tenors = ["1M", "3M", "6M", "1Y", "2Y"]
    levels = [[3600.0 + 100 * step] for step in range(16)]
    draft.header(top, 6, ["Implied vol by strike and expiry", *[None] * len(tenors)])
    expiries = draft.put(top + 1, 7, [tenors], pages.INPUT, name="Expiries")
    strikes = draft.put(top + 2, 6, levels, pages.INPUT, "#,##0", "Strikes")
    smile = call("MINMC_IV", "heston", *inputs, "strike", strikes, "expiry", expiries)
    draft.put(top + 2, 7, smile, pages.NUMBER, "0.00%", "Smile")
    x = Area(top + 2, 6, len(levels))
    lines = (
        Series(tenor, x, x._replace(column=7 + at), True, COLOURS[at])
        for at, tenor in enumerate(tenors)
    )
    area = Area(top, 13, len(levels) + 2, 7)
    draft.charts.append(
        Chart(area, "Smile", "Strike", "Implied vol", (*lines,), x_range=(3500, 5250))
    )
    return [draft.page()]


def _trades(count: int) -> list[list[Cell]]:
    """Out-of-the-money options on listed dates. `random()` is the same in every Python release."""
    draw = random.Random(1).random
    rows: list[list[Cell]] = [["id", "option_type", "strike", "expiry", "quantity"]]
    for number in range(1, count + 1):
        expiry = serial(_EXPIRIES[int(draw() * len(_EXPIRIES))])
        away = (draw() + draw() - 1.1) * 0.2 * math.sqrt((expiry - _TODAY) / 365)
        strike = 25.0 * round(SPOT * math.exp(away) / 25)
        quantity = math.copysign(1 + int(draw() * 20), draw() - 0.47) * 5
        rows.append([f"T{number:04}", "put" if strike < SPOT else "call", strike, expiry, quantity])
    return rows


def book() -> list[Page]:
    risk = Draft(
        "Risk",
        "A book of 1,000 options",
        f"{parts.SHADED} The trades are on the next sheet.\n"
        "The ladder is one formula, which reprices every trade in every cell.",
        [15, 12, 3, 7, *[11] * 11],
    )
    inputs = _model_and_market(risk, {"valuation_date": _TODAY} | MARKET)

    sheet = Draft(
        "Trades",
        "Trades",
        "One formula gives every price and Greek, per unit. Its columns line up with the trades.",
        [8, 12, 10, 11, 9, 2, *[10] * 11],
    )
    at_trades, at_greeks = Area(sheet.top, 0), Area(sheet.top, 6)
    trades = sheet.table(sheet.top, 0, _trades(1000), "Trades", formats={"expiry": DATE})
    result = call("MINMC_GREEKS", "heston", *inputs, trades)
    formats = dict.fromkeys(map(str, result.cells[0]), "#,##0.00")
    formats |= {"delta": "0.0000", "gamma": "0.000000"}
    greeks = sheet.table(sheet.top, 6, result, "Greeks", pages.NUMBER, formats)

    quantity = parts.column_of(sheet, trades, at_trades, "quantity", "Quantity")
    row = risk.top + 13
    risk.header(row, 0, ["Book", None])
    for at, label in enumerate(("price", "delta", "gamma", "vega", "theta", "rho"), start=row + 1):
        unit = parts.column_of(sheet, greeks, at_greeks, label, f"Unit_{label}")
        form = "#,##0.00;[Red]-#,##0.00" if label in ("delta", "gamma") else parts.MONEY
        risk.put(at, 0, [["value" if label == "price" else label]])
        risk.put(at, 1, parts.weighted_sum(quantity, unit), pages.RESULT, form)
    parts.ladder(risk, risk.top, 3, "heston", *inputs, trades)
    return [risk.page(), sheet.page(frozen_rows=sheet.top + 1)]


def check() -> list[Page]:
    draft = Draft(
        "Check",
        "The network against QuantLib",
        f"{parts.SHADED} MINMC_CHECK prices each trade twice; MINMC_EXPLAIN says who answered.\n"
        "The last rows lie outside the trained domain, where QuantLib itself answers.",
        [22, 11, 3, 12, 10, 8, 2, 11, 11, 11, 15, 2, 120],
    )
    inputs = _model_and_market(draft, MARKET)
    rows: list[list[Cell]] = [["option_type", "strike", "expiry"]]
    for expiry, width in (("1W", 100), ("3M", 300), ("1Y", 600), ("5Y", 1500)):
        rows += [["put" if n < 0 else "call", SPOT + n * width / 2, expiry] for n in range(-2, 3)]
    rows += [["put", 2000.0, "3M"], ["call", 4500.0, "20Y"]]
    trades = draft.table(draft.top, 3, rows, "Trades")
    result = call("MINMC_CHECK", "heston", *inputs, trades)
    formats = {"reference_error": "0.0E+00"}
    checked = draft.table(draft.top, 7, result, "Checked", pages.NUMBER, formats)
    draft.header(draft.top, 12, ["who answered"])
    draft.put(draft.top + 1, 12, call("MINMC_EXPLAIN", "heston", *inputs, trades), pages.PLAIN)

    gaps = parts.column_of(draft, checked, Area(draft.top, 7), "difference", "Differences")
    worst = max(map(abs, parts.numbers(gaps)))
    spot = parts.lookup("spot", inputs[1]).text
    row = draft.top + 12
    draft.header(row, 0, ["Largest difference", None])
    draft.put(row + 1, 0, [["in price"], ["in basis points of spot"]])
    draft.put(row + 1, 1, Term("MAX(ABS(Differences))", [[worst]]), pages.RESULT, "0.0000")
    in_bp = Term(f"10000*MAX(ABS(Differences))/{spot}", [[1e4 * worst / SPOT]])
    draft.put(row + 2, 1, in_bp, pages.RESULT, "0.0000")
    return [draft.page()]

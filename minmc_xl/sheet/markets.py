"""The sheet functions on a market's curves and vol surface, and the ribbon's page."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from minmc_xl.arrays import Floats
from minmc_xl.calibration.labelled import split_settings
from minmc_xl.errors import InputError
from minmc_xl.market import Market, checks, summary, tables
from minmc_xl.portfolio import units
from minmc_xl.portfolio.columns import at_rows
from minmc_xl.sheet import fits, pages, smiles
from minmc_xl.sheet.page_builder import Draft
from minmc_xl.sheet.pages import Area, Page
from minmc_xl.tables import dates, layout, vocabulary
from minmc_xl.tables.broadcast import Frame
from minmc_xl.tables.cells import Answer, Cell, CellError, Grid, rectangle


def market(grid: Grid | None = None, settings: Grid | None = None) -> Answer:
    """With several underlyings, a first column names them."""
    found = _markets("quotes", grid, _reading(settings))
    rows = [[one.market.name, *row] for one in found for row in summary.by_expiry(*one)]
    table = rectangle([["underlying", *summary.HEADER], *rows])
    return Answer(table if len(found) > 1 else [row[1:] for row in table])


def vol(
    grid: Grid | None = None,
    strike: Grid | None = None,
    expiry: Grid | None = None,
    settings: Grid | None = None,
) -> Answer:
    """Strikes and expiries broadcast. A blank row stays blank, and a bad one is an error."""
    if strike is None or expiry is None:
        raise InputError(f"{'strike' if strike is None else 'expiry'} is missing")
    reading = _reading(settings)
    market = _only(_markets("market", grid, reading)).market
    if (surface := market.surface) is None:
        raise InputError("the market has no vol surface; make one from quotes with minmc market")
    today = market.valuation_date
    if grid and tables.lists_files(grid) and "valuation_date" in reading:
        today = checks.date(reading["valuation_date"])

    entries = [layout.entry("strike", strike), layout.entry("expiry", expiry)]
    frame = Frame(entries)
    given = [at_rows(frame.values(entry), frame.rows) for entry in entries]
    strike_cells, expiry_cells = (np.broadcast_to(cells, frame.rows.shape) for cells in given)
    longest = max(units.LONGEST_WHOLE_YEARS, surface.smiles.expiries[-1])
    level = market.level or np.nan
    strikes, bad_strikes = _read(strike_cells, lambda c: _strike(c, market), level / 10, level * 10)
    years, bad_expiries = _read(expiry_cells, lambda c: _years(c, today, longest), 0, longest)
    vols = surface.implied_vol(strikes, years)

    results = np.full(frame.size, None, dtype=object)
    results[frame.rows] = vols
    results[frame.rows[np.isnan(vols)]] = CellError.NUM
    results[frame.rows[np.isnan(strikes + years)]] = CellError.VALUE

    def reason(row: int, column: int) -> str:
        if not isinstance(results[place := row * frame.width + column], CellError):
            return "This cell holds no error."
        at = int(np.searchsorted(frame.rows, place))
        why = bad_strikes(at) or bad_expiries(at) or surface.why_none(strikes[at], years[at])
        return f"Refused: {why}."

    return Answer(results.reshape(frame.height, frame.width).tolist(), reason)


def _read(
    cells: Any, read: Callable[[Cell], float], low: float, high: float
) -> tuple[Floats, Callable[[int], str]]:
    """The cells' values, NaN where one is refused; and the reason for that, by position.

    A number between `low` and `high` is taken as it is.
    """

    @cache
    def attempt(cell: Cell) -> tuple[float, str]:
        try:
            return read(cell), ""
        except InputError as error:
            return np.nan, str(error)

    items = [cell if cell == cell else None for cell in cells.tolist()]
    values = [c if type(c) is float and low < c < high else attempt(c)[0] for c in items]
    return np.array(values), lambda at: attempt(items[at])[1]


def _strike(cell: Cell, market: Market) -> float:
    if cell is None:
        raise InputError("strike is blank")
    strike, level = checks.strike(cell, market.spot), market.level or np.nan
    if units.is_far(strike, level) and not checks.is_percentage(cell):
        raise InputError(
            f"strike is {strike:g}, and the market is near {level:g}; give the strike in those "
            'units, or a share of the spot as text such as "90%"'
        )
    return strike


def _years(cell: Cell, today: float | None, longest: float) -> float:
    if cell is None:
        raise InputError("expiry is blank")
    number = checks.number(cell)
    if 0 < number <= longest:
        return number
    if longest < number <= dates.FIRST_SERIAL:
        raise InputError(
            f'expiry is {number:g}; write "{number:g}d" for days, or "{number:g}y" for years'
        )
    if not (years := float(checks.times("expiry", np.array(cell, dtype=object), today))):
        raise InputError("expiry is today; a vol needs a later one")
    return years


def _reading(settings: Grid | None) -> dict[str, Any]:
    """The reader's settings. A calibration's own, such as its weights, are passed over."""
    return split_settings(fits.named_values(settings))[1]


def _markets(label: str, grid: Grid | None, reading: dict[str, Any]) -> list[tables.Source]:
    if grid is None:
        raise InputError(f"{label} is missing")
    found = tables.read_sources(grid, reading)
    if found[0].quotes is not None:
        return found
    if others := reading.keys() - {"underlying", "valuation_date"}:
        raise InputError(f"{min(others)} is a setting for quotes, not a market file; leave it out")
    if "underlying" not in reading or [one.market.name for one in found] == [None]:
        return found
    wanted = vocabulary.key(name := tables.ticker_text(reading["underlying"]))
    if not (chosen := [one for one in found if vocabulary.key(one.market.name or "") == wanted]):
        raise InputError(f"underlying is {name[:60]!r}, and the markets are {_names(found)}")
    return chosen


def _only(found: list[tables.Source]) -> tables.Source:
    if len(found) > 1:
        raise InputError(f"there are several markets ({_names(found)}); set underlying to pick one")
    return found[0]


def _names(found: list[tables.Source]) -> str:
    return ", ".join(one.market.name or "unnamed" for one in found[:6]) + ", ..." * (len(found) > 6)


def market_page(grid: Grid, settings: Grid | None = None) -> Page:
    """The market of the selected quotes. It holds values, so it stays as it is when they move."""
    market, quotes = _only(_markets("quotes", grid, _reading(settings)))
    if quotes is None:
        raise InputError("select a range of quotes; MINMC_MARKET shows a market file")
    draft = Draft(
        f"{market.name or 'Vol'} surface",
        f"Market of {market.name}" if market.name else "Market",
        f"{quotes.describe()}.\n"
        "MINMC_VOL, and the label market in any pricing formula, take the same range of quotes.",
        [10, 12, 12, 12, 12, 12, 14, 3],
    )
    top, rows = draft.top, summary.by_expiry(market, quotes)
    formats = {"discount": "0.00000", "atm_vol": "0.00%", "quotes": "#,##0"}
    draft.table(top, 0, [summary.HEADER, *rows], style=pages.NUMBER, formats=formats)
    row = draft.lines(top + len(rows) + 2, 0, quotes.notes, pages.NOTE, width=90) + 1

    vols = market.implied_vol(quotes.strike, quotes.expiry)
    columns = (quotes.expiry, quotes.strike, quotes.iv, vols, vols - quotes.iv)
    spreads = {"bid_iv": quotes.bid_iv, "ask_iv": quotes.ask_iv}
    spreads = spreads if (quotes.ask_iv >= quotes.bid_iv).any() else {}
    residuals = sorted(np.column_stack([*columns, *spreads.values()]).tolist())
    header = ["expiry", "strike", "market_iv", "surface_iv", "difference", *spreads]
    formats = dict.fromkeys(("surface_iv", *spreads), "0.00%") | {"difference": smiles.DIFFERENCE}
    draft.table(row, 0, [header, *residuals], style=pages.NUMBER, formats=formats)
    smiles.add_charts(draft, Area(top, 8), residuals, Area(row + 1, 0), {"surface": 3})
    return draft.page()

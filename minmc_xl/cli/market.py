"""`minmc market`."""

import argparse
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from minmc_xl.calibration import Fit, calibrate, market_report
from minmc_xl.cli.calibrate import add_fit_arguments, fit_options, require_report_path
from minmc_xl.errors import InputError
from minmc_xl.files import require_writable
from minmc_xl.market import Market, file, tables
from minmc_xl.market.amendments import amended
from minmc_xl.market.columns import require_one_reading
from minmc_xl.market.desk_curves import QuoteFile
from minmc_xl.pricing import load
from minmc_xl.quotes import SETTINGS, Quotes
from minmc_xl.reports.page import render, save_report
from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import read_grids

_Table = TypeVar("_Table")
_WITHOUT_QUOTES = ("spot", "rate", "dividend", "valuation_date", "underlying")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "quotes",
        type=Path,
        nargs="?",
        help="a CSV file or a workbook; or a market file to amend; or nothing, with --spot",
    )
    add("--out", type=Path, metavar="FILE", required=True, help="the market file, NAME.json")
    add("--name", help="the underlying, as trades name it; by default, as the quotes do")
    add("--currency", help="its currency")
    add("--report", type=Path, metavar="FILE", help="by default beside the market file, NAME.html")
    add("--no-report", action="store_true", help="write no report")
    add("--json", action="store_true", help="print the surface's fit as JSON")
    add("--model", default="heston", help="the model that the report sets beside the surface")

    add = parser.add_argument_group("tables, as CSV files or workbooks").add_argument
    add("--rate-curve", type=Path, metavar="FILE", help="zero rates or discount factors")
    add("--dividend-curve", type=Path, metavar="FILE", help="yields, or foreign rates")
    add("--cash-dividends", type=Path, metavar="FILE", help="ex-dates and amounts")
    add_fit_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    out: Path = arguments.out
    source: Path | None = arguments.quotes
    _require_market_path(out)
    require_report_path("--report", arguments.report, ".html", source)
    model, options = load(arguments.model), fit_options(arguments)
    settings = {name: value for name in SETTINGS if (value := getattr(arguments, name)) is not None}
    market, quotes = _market(arguments, settings)

    fit: Fit | None = None
    notes = list(quotes.notes) if quotes else []
    if quotes and not arguments.no_report:
        try:
            fit = calibrate(model, quotes, **options)
        except InputError as error:
            notes.append(f"{model.card.name} was not fitted: {error}.")
    made = "Curves from tables" if source is None else source.name
    made += f": {quotes.describe()}" if quotes else ""
    market.save(out)
    written = {"market": str(out)}
    if not arguments.no_report:
        title = f"Market of {market.name}" if market.name else "Market"
        page = render(title, f"{made}.", market_report.sections(market, quotes, fit, notes))
        default = str(out.with_suffix(".html"))
        written["report"] = str(save_report(page, arguments.report, default=default, source=out))
    if arguments.json:
        figures = market_report.figures(market, quotes) if quotes else {}
        print(json.dumps({"name": market.name, **figures, "notes": notes, **written}, indent=2))
        return 0
    shown = market_report.facts(market) | market_report.headline(market, quotes, fit)
    print(made, *(f"  {label}: {figure}" for label, figure in shown.items()), sep="\n")
    for label, text in (*(("note", note) for note in notes), *written.items()):
        print(f"{label.title()}: {text}")
    return 0


def _require_market_path(out: Path) -> None:
    require_writable(out)
    if out.is_file() and out.stat().st_size and not file.is_market_file(out):
        raise InputError(
            f"--out names {out}, which is not a market file and would be lost; name another"
        )
    if out.suffix.lower() != ".json":
        raise InputError(f"--out is {out}; it must name a .json file")


def _market(
    arguments: argparse.Namespace, settings: dict[str, Any]
) -> tuple[Market, Quotes | None]:
    source, quoted = arguments.quotes, None
    if source is None:
        market = _from_settings(arguments, settings)
    elif source.suffix.lower() == ".json":
        if settings:
            raise InputError(f"{_flag(min(settings))} is for quotes, and {source} is a market file")
        market = Market.load(source)
    else:
        quoted = QuoteFile(source, settings, has_rate_curve=bool(arguments.rate_curve))
        market = Market.curves_from_quotes(quoted.quotes)
    names = {name: getattr(arguments, name) for name in ("name", "currency")}
    market = market.replace(**{name: text for name, text in names.items() if text is not None})
    changes: dict[str, Any] = {
        "rate": _table(arguments.rate_curve, tables.read_zero_curves, market),
        "dividend": _table(arguments.dividend_curve, tables.read_zero_curves, market),
        "cash_dividends": _table(arguments.cash_dividends, tables.read_cash_dividends, market),
    }
    if quoted is None:
        return amended(market, **changes), None
    return quoted.market(**changes).replace(
        name=market.name, currency=market.currency
    ), quoted.quotes


def _flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _from_settings(arguments: argparse.Namespace, settings: dict[str, Any]) -> Market:
    if others := settings.keys() - _WITHOUT_QUOTES:
        raise InputError(f"{_flag(min(others))} is for quotes; name their file")
    if "spot" not in settings:
        raise InputError("name a file of quotes, or give --spot for a market of curves alone")
    for name in ("rate", "dividend"):
        if name in settings and getattr(arguments, f"{name}_curve"):
            raise InputError(f"both --{name} and --{name}-curve are given; keep one")
    return Market(name=settings.pop("underlying", None), **settings)


def _table(
    path: Path | None, read: Callable[..., Mapping[str | None, _Table]], market: Market
) -> _Table | None:
    """The market's own part of the one table in a file."""
    if path is None:
        return None
    sheets = read_grids(path)
    grids = [grid for grid in sheets.values() if grid]
    if len(grids) > 1:
        raise InputError(f"{path} has {len(grids)} sheets; save the table as a file of its own")
    require_one_reading(grids[0], sheets.separator, is_cash=read is tables.read_cash_dividends)
    found = read(grids[0], market.valuation_date, str(path))
    if None in found or (market.name is None and len(found) == 1):
        return next(iter(found.values()))
    for name, table in found.items():
        if vocabulary.key(str(name)) == vocabulary.key(market.name or ""):
            return table
    listed = ", ".join(str(name)[:30] for name in list(found)[:6]) or "no underlying"
    raise InputError(f"{path} is for {listed}; give one of them as --name, or leave the file out")

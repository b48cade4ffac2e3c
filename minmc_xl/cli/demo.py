"""`minmc demo`: real quotes in, a calibrated and checked book out."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from minmc_xl.calibration import Fit, calibrate, report
from minmc_xl.errors import InputError
from minmc_xl.pricing import Book, Model, load
from minmc_xl.quotes import read_quotes
from minmc_xl.quotes.bundled import SPY_CREDIT, SPY_QUOTES
from minmc_xl.reports import Section, Table, Verdict, render, save_report

_TRADES = (
    (0, 370.0, "put"),
    (0, 395.0, "call"),
    (1, 350.0, "put"),
    (1, 385.0, "call"),
    (2, 380.0, "put"),
    (2, 420.0, "call"),
    (3, 320.0, "put"),
    (3, 400.0, "call"),
)
"""Which of the quoted expiries, the strike and the type."""
_TOLERANCE_BP = 1.0
_TIMED_ROWS = 100_000
_FORMATS = {
    "expiry": ".3f",
    "strike": ".0f",
    "price": ".4f",
    "quantlib": ".4f",
    "difference_bp": ".3f",
    "delta": ".3f",
    "vega": ".2f",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, help="the report; by default minmc-demo.html")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    if arguments.out and arguments.out.suffix.lower() != ".html":
        raise InputError(f"--out is {arguments.out}; it must name an .html file")
    model, quotes = load("heston"), read_quotes(SPY_QUOTES)
    fit = calibrate(model, quotes)
    book = _book(model, fit)
    trades = _priced(model, book)
    worst = max(abs(trade["difference_bp"]) for trade in trades)
    verdict = Verdict(
        worst <= _TOLERANCE_BP,
        f"The largest difference from QuantLib is {worst:.2g} bp of the forward, "
        f"{'within' if worst <= _TOLERANCE_BP else 'BEYOND'} the limit of {_TOLERANCE_BP:g}.",
    )
    many = book.take(np.arange(_TIMED_ROWS) % len(trades))
    seconds = {
        "calibration": _timed(lambda: calibrate(model, quotes)),
        "pricing": _timed(lambda: model.evaluate(many)),
    }
    speed = (
        f"On this machine the calibration took {1e3 * seconds['calibration']:.0f} ms, and "
        f"{_TIMED_ROWS:,} such prices took {1e3 * seconds['pricing']:.0f} ms."
    )
    caption = "Differences are in basis points of the forward; delta is by the forward."
    table = Table(list(trades[0]), [list(trade.values()) for trade in trades], _FORMATS, caption)
    body = report.sections(fit)
    body.insert(-1, Section("A small book", [verdict, table, speed]))
    subtitle = f"{fit.quotes.describe()}, on 15 July 2022. {SPY_CREDIT}"
    page = render("Heston on SPY", subtitle, body)
    path = save_report(page, arguments.out, default="minmc-demo.html", source=SPY_QUOTES)

    if arguments.json:
        check = {"trades": trades, "max_difference_bp": worst, "passed": verdict.passed}
        extra = {"seconds": seconds, "credit": SPY_CREDIT, "report": str(path)}
        print(json.dumps(report.as_json(fit) | check | extra, indent=2))
    else:
        print(f"SPY options, 15 July 2022. {SPY_CREDIT}\n\n{report.as_text(fit)}\n")
        print(*(f"{name:>13}" for name in table.header))
        for trade in trades:
            print(*(f"{value:>13{_FORMATS.get(name, '')}}" for name, value in trade.items()))
        print(f"\n{verdict.text}\n{speed}\nReport: {path}")
    return 0 if verdict.passed else 1


def _book(model: Model, fit: Fit) -> Book:
    quotes = fit.quotes
    which, strikes, types = zip(*_TRADES, strict=True)
    rows = np.unique(quotes.expiry, return_index=True)[1][list(which)]
    market = {name: getattr(quotes, name)[rows] for name in ("expiry", "forward", "discount")}
    return model.book(fit.parameters | market | {"strike": strikes, "option_type": types})


def _priced(model: Model, book: Book) -> list[dict[str, Any]]:
    check, greeks = model.check(book), model.evaluate(book, "greeks").values
    columns = {
        "type": [kind for _, _, kind in _TRADES],
        "expiry": book.columns["expiry"].tolist(),
        "strike": book.columns["strike"].tolist(),
        "price": check.values["price"].tolist(),
        "quantlib": check.values["reference"].tolist(),
        "difference_bp": (1e4 * check.values["difference"] / book.columns["spot"]).tolist(),
        "delta": greeks["delta"].tolist(),
        "vega": greeks["vega"].tolist(),
        "priced_by": check.engine_names(),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started

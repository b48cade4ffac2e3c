"""`minmc price`."""

import argparse
import csv
import io
import json
import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from minmc_xl.errors import InputError
from minmc_xl.files import write_atomically
from minmc_xl.reports.workbook import workbook
from minmc_xl.sheet.portfolio import Portfolio, input_names, users_inputs
from minmc_xl.sheet.trade_files import Sheet, read_sheets
from minmc_xl.sheet.trades import Valuation, evaluate
from minmc_xl.tables import vocabulary
from minmc_xl.tables.cells import CellError

MIXED = "mixed"

_RUNS_AS_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.,]*%?\Z))")


class Trade(NamedTuple):
    line: int
    """Its line in the file, counted from one; or its place in a block."""
    cells: Sequence[Any]
    values: Sequence[float | None]
    refused: str | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help=f"a name from `minmc models`, a model file, or {MIXED} for a model column")
    add("trades", type=Path, help="a CSV or xlsx file with a header row")
    add(
        "--inputs",
        metavar="FILE",
        type=Path,
        action="append",
        default=[],
        help="inputs for all trades: a file of names and values, or a calibration's JSON",
    )
    add(
        "--set",
        metavar="NAME=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="one input for all trades, such as spot=4500",
    )
    add("--valuation-date", metavar="DATE", help="the day that dates count from, as yyyy-mm-dd")
    add("--sheet", action="append", default=[], help="read this sheet of a workbook; may repeat")
    add("--greeks", action="store_true", help="add Greeks and parameter sensitivities")
    add("--out", metavar="FILE", type=Path, help="write the trades and results to a .csv or .xlsx")
    add("--json", action="store_true", help="print the results as JSON")


def _setting(text: str) -> list[str]:
    if "=" not in text:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return text.split("=", 1)


def run(arguments: argparse.Namespace) -> int:
    out: Path | None = arguments.out
    if out and out.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"--out is {out.name}; it must end in .csv or .xlsx")
    if out and out.exists() and any(map(out.samefile, [arguments.trades, *arguments.inputs])):
        raise InputError(f"--out would overwrite {out.name}, which is an input")

    sheet, valuation = _value(arguments)
    header = [] if sheet.header is None else [str(cell) for cell in sheet.cells[sheet.header]]
    trades = _trades(sheet, valuation)
    refused = [trade for trade in trades if trade.refused]
    if out or not arguments.json:
        rows = _table(header, valuation.names, trades, with_reasons=bool(refused))
    if out:
        write_atomically(
            out,
            workbook({"Prices": rows})
            if out.suffix.lower() == ".xlsx"
            else _csv(rows).encode("utf-8-sig"),
        )
    if arguments.json:
        print(_json(arguments.model, header, valuation.names, trades))
    elif out:
        print(f"Priced {len(trades) - len(refused):,} of {len(trades):,} trades; wrote {out}")
    else:
        print(_aligned(rows) if sys.stdout.isatty() else _csv(rows), end="")
    if refused:
        raise InputError(
            f"{len(refused):,} of {len(trades):,} trades refused; "
            f"line {refused[0].line}: {refused[0].refused}"
        )
    return 0


def _value(arguments: argparse.Namespace) -> tuple[Sheet, Valuation]:
    model = None if arguments.model.lower() == MIXED else [[arguments.model]]
    own = input_names(model)
    sheets = read_sheets(arguments.trades, own, arguments.sheet)
    for path in arguments.inputs:
        sheets += read_sheets(path, own)
    grids = [sheet.cells for sheet in sheets]
    dated = [["valuation_date", arguments.valuation_date]] if arguments.valuation_date else []
    for label, value in arguments.set + dated:
        if not vocabulary.name_of(label, own) and not users_inputs([label]):
            raise InputError(f"--set {label}: there is no such input")
        grids += [[[label]], [[value]]]
    portfolio = Portfolio(model, grids)
    if len(portfolio.frame.rows) > 1 and not _lines_up(sheets[0], portfolio):
        raise InputError("only the trades may have more than one value for an input")
    run = partial(evaluate, "greeks" if arguments.greeks else "price")
    return sheets[0], Valuation(portfolio, run)


def _lines_up(sheet: Sheet, portfolio: Portfolio) -> bool:
    frame = portfolio.frame
    if sheet.header is None:
        return frame.height == 1
    return frame.width == 1 and frame.height < len(sheet.cells) - sheet.header


def _trades(sheet: Sheet, valuation: Valuation) -> list[Trade]:
    results: list[Any] = valuation.cells(max(len(valuation.names), 1))
    first = 0 if sheet.header is None else sheet.header + 1
    trades = []
    for row in valuation.portfolio.frame.rows.tolist():
        cells = () if sheet.header is None else sheet.cells[first + row]
        if isinstance(results[row][0], CellError):
            blanks = [None] * len(valuation.names)
            trades.append(Trade(first + row + 1, cells, blanks, valuation.refusal(row)))
        else:
            trades.append(Trade(first + row + 1, cells, results[row], None))
    return trades


def _table(
    header: list[str], names: list[str], trades: list[Trade], *, with_reasons: bool
) -> list[list[Any]]:
    """The file's columns, then ours. A name that the file uses too, such as rho, gets a prefix."""
    taken = set(map(vocabulary.key, header))
    ours = [
        vocabulary.OUR_RESULT + name if vocabulary.key(name) in taken else name
        for name in names + ["refused"] * with_reasons
    ]
    rows = ([*t.cells, *t.values, *[t.refused] * with_reasons] for t in trades)
    return [header + ours, *rows]


def _json(model: str, header: list[str], names: list[str], trades: list[Trade]) -> str:
    entries = [
        {
            "line": trade.line,
            "trade": dict(zip(header, trade.cells, strict=True)),
            **dict(zip(names, trade.values, strict=True)),
            "refused": trade.refused,
        }
        for trade in trades
    ]
    refused = sum(trade.refused is not None for trade in trades)
    summary = {"model": model, "priced": len(trades) - refused, "refused": refused}
    return json.dumps(summary | {"trades": entries}, default=str)


def _csv(rows: list[list[Any]]) -> str:
    """A spreadsheet would run text that starts as a formula does, so that gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{c}" if type(c) is str and _RUNS_AS_FORMULA.match(c) else c for c in row]
        for row in rows
    )
    return text.getvalue()


def _aligned(rows: list[list[Any]]) -> str:
    texts = [[_shown(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in texts)


def _shown(cell: object) -> str:
    text = f"{cell:.8g}" if isinstance(cell, float) else "" if cell is None else str(cell)
    return text if text.isprintable() else repr(text)

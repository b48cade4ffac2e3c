"""`minmc price`."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.files import require_writable, write_atomically
from minmc_xl.portfolio import Valuation
from minmc_xl.portfolio.labels import users_inputs
from minmc_xl.reports.text import aligned, comma_separated
from minmc_xl.reports.workbook import workbook
from minmc_xl.sheet.portfolio import Arguments, input_names
from minmc_xl.sheet.trade_files import Sheet, read_schedule, read_sheets
from minmc_xl.tables import vocabulary
from minmc_xl.tables.broadcast import Frame

MIXED = "mixed"

_SCHEDULES = {
    "rate_curve": "zero rates or discount factors, by tenor or date",
    "dividend_curve": "dividend yields or foreign rates, by tenor or date",
    "cash_dividends": "ex-dates and amounts",
}


class Trade(NamedTuple):
    line: int
    """Its line in the file, counted from one; or its place in a block."""
    written: Sequence[Any]
    """As the file has it."""
    cells: Sequence[Any]
    """With its inputs read as numbers."""
    values: Sequence[float | None]
    refused: str | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", help=f"a name from `minmc models`, a model file, or {MIXED} for a model column")
    add("trades", type=Path, help="a CSV or xlsx file with a header row")
    files: dict[str, Any] = {"metavar": "FILE", "type": Path, "action": "append", "default": []}
    add(
        "--inputs",
        **files,
        help="inputs for all trades: names and values, a table by underlying, or a fit's JSON",
    )
    add("--market", **files, help="a file from `minmc market`; may repeat")
    for label, meaning in _SCHEDULES.items():
        add(f"--{label.replace('_', '-')}", **files, help=meaning)
    add(
        "--set",
        metavar="NAME=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="one input for all trades, such as spot=4500",
    )
    add("--valuation-date", metavar="DATE", help="the day that dates count from, as yyyy-mm-dd")
    add("--ignore", metavar="A,B", action="append", default=[], help="labels that change no price")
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
    if out:
        _require_usable(out, arguments)
    sheet, read = _read(arguments)
    valuation = Valuation(read.blotter, "greeks" if arguments.greeks else "price")
    names = list(valuation.values) or ["price"]
    header = [] if sheet.header is None else [str(cell) for cell in sheet.written[sheet.header]]
    trades = _trades(sheet, valuation)
    refused = [trade for trade in trades if trade.refused]
    is_workbook = out is not None and out.suffix.lower() == ".xlsx"
    if out or not arguments.json:
        rows = _table(header, names, trades, with_reasons=bool(refused), as_written=not is_workbook)
    if out:
        content = (
            workbook({"Prices": rows}) if is_workbook else comma_separated(rows).encode("utf-8-sig")
        )
        write_atomically(out, content)
    if arguments.json:
        print(_json(arguments.model, header, valuation, trades))
    elif out:
        print(f"Priced {len(trades) - len(refused):,} of {len(trades):,} trades; wrote {out}")
    else:
        print(aligned(rows) if sys.stdout.isatty() else comma_separated(rows), end="")
    for warning in read.blotter.warnings:
        print(f"minmc: warning: {warning}", file=sys.stderr)
    if refused:
        raise InputError(
            f"{len(refused):,} of {len(trades):,} trades refused; "
            f"line {refused[0].line}: {refused[0].refused}"
        )
    return 0


def _require_usable(out: Path, arguments: argparse.Namespace) -> None:
    if out.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"--out is {out.name}; it must end in .csv or .xlsx")
    read = [path for flag in ("inputs", "market", *_SCHEDULES) for path in getattr(arguments, flag)]
    if out.exists() and any(map(out.samefile, [arguments.trades, *read])):
        raise InputError(f"--out would overwrite {out.name}, which is an input")
    require_writable(out)


def _read(arguments: argparse.Namespace) -> tuple[Sheet, Arguments]:
    model = None if arguments.model.lower() == MIXED else [[arguments.model]]
    own = input_names(model)
    sheets = read_sheets(arguments.trades, own, arguments.sheet)
    for path in arguments.inputs:
        sheets += read_sheets(path, own)
    for label in _SCHEDULES:
        sheets += [read_schedule(path, label) for path in getattr(arguments, label)]
    pairs = [["valuation_date", arguments.valuation_date]] if arguments.valuation_date else []
    pairs += [["ignore", labels] for labels in arguments.ignore]
    pairs += [["market", str(path)] for path in arguments.market]
    for label, _ in arguments.set:
        if not vocabulary.meaning(label, own) and not users_inputs([label]):
            raise InputError(f"--set {label}: there is no such input")
    grids = [grid for sheet in sheets for grid in sheet.arguments]
    grids += [[[cell]] for pair in arguments.set + pairs for cell in pair]
    try:
        read = Arguments(model, grids)
    except InputError as error:
        flagged = str(error).replace('ignore it: "', '--ignore "')
        raise InputError(
            flagged.replace('ignore the rest: "', 'for the rest add --ignore "')
        ) from None
    if len(read.frame.rows) > 1 and not _lines_up(sheets[0], read.frame):
        raise InputError("only the trades may have more than one value for an input")
    return sheets[0], read


def _lines_up(sheet: Sheet, frame: Frame) -> bool:
    if sheet.header is None:
        return frame.height == 1
    return frame.width == 1 and frame.height < len(sheet.written) - sheet.header


def _trades(sheet: Sheet, valuation: Valuation) -> list[Trade]:
    frame = valuation.blotter.frame
    values = np.array([*valuation.values.values()] or [np.full(frame.size, np.nan)]).T
    blank = np.isnan(values) | valuation.refused[:, None]
    results = (np.where(blank, np.array(None), values) if blank.any() else values).tolist()
    first = 0 if sheet.header is None else sheet.header + 1
    written: Sequence[Any] = [()] * frame.size if sheet.header is None else sheet.written[first:]
    cells = written if sheet.header is None else sheet.cells[len(sheet.cells) - len(written) :]
    refused = valuation.refused.tolist()
    return [
        Trade(
            first + row + 1,
            written[row],
            cells[row][: len(written[row])],
            results[row],
            valuation.refusal(row) if refused[row] else None,
        )
        for row in frame.rows.tolist()
    ]


def _table(
    header: list[str],
    names: list[str],
    trades: list[Trade],
    *,
    with_reasons: bool,
    as_written: bool,
) -> list[list[Any]]:
    """The file's columns, then ours. A name that the file uses too, such as rho, gets a prefix."""
    taken = set(map(vocabulary.key, header))
    ours = [
        vocabulary.OUR_RESULT + name if vocabulary.key(name) in taken else name
        for name in names + ["refused"] * with_reasons
    ]
    rows = (
        [*(t.written if as_written else _numbers_read(t)), *t.values, *[t.refused] * with_reasons]
        for t in trades
    )
    return [header + ours, *rows]


def _numbers_read(trade: Trade) -> list[Any]:
    """A trade as it was written, but for the inputs that are plain numbers."""
    pairs = zip(trade.cells, trade.written, strict=True)
    return [cell if type(cell) is float else written for cell, written in pairs]


def _json(model: str, header: list[str], valuation: Valuation, trades: list[Trade]) -> str:
    blotter = valuation.blotter
    rows, names = blotter.frame.rows, list(valuation.values) or ["price"]
    errors = Valuation(blotter, "error").values.get("error", np.full(blotter.frame.size, np.nan))
    engines = valuation.engines
    entries = [
        {
            "line": trade.line,
            "trade": dict(zip(header, _numbers_read(trade), strict=True)),
            **dict(zip(names, trade.values, strict=True)),
            "engine": None if trade.refused else engines[row],
            "error": None if trade.refused or error != error else error,
            "refused": trade.refused,
        }
        for trade, row, error in zip(trades, rows.tolist(), errors[rows].tolist(), strict=True)
    ]
    refused = sum(trade.refused is not None for trade in trades)
    summary = {"model": model, "priced": len(trades) - refused, "refused": refused}
    return json.dumps(summary | {"warnings": blotter.warnings, "trades": entries}, default=str)

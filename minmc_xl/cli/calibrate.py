"""`minmc calibrate`."""

import argparse
import json
from pathlib import Path
from typing import Any

import msgspec

from minmc_xl.calibration import calibrate, report
from minmc_xl.calibration.search import PRIOR_WEIGHT
from minmc_xl.calibration.weights import SCHEMES
from minmc_xl.errors import InputError
from minmc_xl.files import require_writable, write_atomically
from minmc_xl.pricing import load
from minmc_xl.quotes import SETTINGS, read_quotes
from minmc_xl.reports.page import render, save_report

_OTHER_FLAGS = {"rate": ["--domestic-rate"], "dividend": ["--foreign-rate"]}
_LARGEST_RESULT = 2**20


class _Earlier(msgspec.Struct):
    parameters: dict[str, float]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("quotes", type=Path, help="a CSV file or a workbook")
    add("--model", default="heston", help="a model of European options; by default heston")
    add("--out", type=Path, metavar="FILE", help="the report; by default QUOTES-MODEL.html, here")
    add("--no-report", action="store_true", help="write no report")
    add("--xlsx", type=Path, metavar="FILE", help="write the fit and every quote to a workbook")
    add("--json", action="store_true", help="print the fit as JSON")
    add_fit_arguments(parser)


def add_fit_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model's fit").add_argument
    add("--weights", help=", ".join(SCHEMES))
    values: dict[str, Any] = {"action": "append", "metavar": "NAME=VALUE", "default": []}
    add("--fix", "--fixed", **values, help="hold a parameter; may repeat, or list with commas")
    add("--bounds", **values, help="as in kappa=0.5:10; either end may be left out")
    add("--start", **values, help="also search from here; or an earlier fit's JSON file")
    add("--prior", **values, help="pull towards this; or an earlier fit's JSON file")
    add("--prior-weight", default=PRIOR_WEIGHT, metavar="W", help=f"by default {PRIOR_WEIGHT}")

    add = parser.add_argument_group("settings, for what the quotes do not say").add_argument
    for name, meaning in SETTINGS.items():
        flags = [f"--{name.replace('_', '-')}", *_OTHER_FLAGS.get(name, ())]
        add(*flags, metavar="VALUE", help=meaning)
        if "_" in name:  # as messages spell it
            add(f"--{name}", dest=name, help=argparse.SUPPRESS)


def run(arguments: argparse.Namespace) -> int:
    model = load(arguments.model)
    source: Path = arguments.quotes
    require_report_path("--out", None if arguments.no_report else arguments.out, ".html", source)
    require_report_path("--xlsx", arguments.xlsx, ".xlsx", source)

    quotes = read_quotes(source, **{name: getattr(arguments, name) for name in SETTINGS})
    fit = calibrate(model, quotes, **fit_options(arguments))
    written = {}
    if not arguments.no_report:
        subtitle = f"{source.name}: {fit.quotes.describe()}. Model file {model.sha256[:12]}."
        page = render(f"Calibration of {fit.model}", subtitle, report.sections(fit))
        default = f"{source.stem}-{model.path.stem}.html"
        written["report"] = str(save_report(page, arguments.out, default=default, source=source))
    if arguments.xlsx:
        write_atomically(arguments.xlsx, report.as_workbook(fit))
        written["workbook"] = str(arguments.xlsx)
    if arguments.json:
        print(json.dumps(report.as_json(fit) | written, indent=2))
    else:
        print(
            report.as_text(fit), *(f"{k.title()}: {path}" for k, path in written.items()), sep="\n"
        )
    return 0


def require_report_path(flag: str, path: Path | None, suffix: str, source: Path | None) -> None:
    if path is None:
        return
    if path.suffix.lower() != suffix:
        raise InputError(f"{flag} is {path}; it must name an {suffix} file")
    if source and path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"{flag} names the file of quotes, which would be overwritten")
    require_writable(path)


def fit_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `calibrate`."""
    bounds = _values("--bounds", arguments.bounds)
    return {
        "weights": arguments.weights,
        "fixed": _values("--fix", arguments.fix),
        "bounds": {name: _ends(name, text) for name, text in bounds.items()},
        "start": _values("--start", arguments.start),
        "prior": _values("--prior", arguments.prior),
        "prior_weight": arguments.prior_weight,
    }


def _values(flag: str, words: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for word in words:
        if "=" not in word or word.lower().endswith(".json"):
            values |= _earlier_fit(flag, Path(word))
            continue
        for pair in word.split(","):
            name, equals, value = pair.partition("=")
            if not equals:
                raise InputError(f"{flag} is {word!r}; write NAME=VALUE, with a decimal point")
            values[name.strip().lower()] = value
    return values


def _earlier_fit(flag: str, path: Path) -> dict[str, float]:
    try:
        with path.open("rb") as file:
            # Windows PowerShell redirects output as UTF-16, which json tells from the bytes.
            return msgspec.convert(json.loads(file.read(_LARGEST_RESULT)), _Earlier).parameters
    except (OSError, ValueError, RecursionError):
        raise InputError(
            f"{flag} is {str(path)!r}; give NAME=VALUE, or a file saved from calibrate --json"
        ) from None


def _ends(name: str, text: object) -> tuple[Any, Any]:
    low, colon, high = str(text).partition(":")
    if not colon:
        raise InputError(f"--bounds is {name}={text}; write {name}=LOW:HIGH")
    return low.strip() or None, high.strip() or None

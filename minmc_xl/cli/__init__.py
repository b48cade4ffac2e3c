"""The `minmc` command.

Each command is a module with `add_arguments(parser)` and `run(arguments) -> int`. Only the one
that is asked for is imported, which keeps `minmc --help` instant.
"""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from minmc_xl.errors import InputError

COMMANDS = {
    "demo": "calibrate to the bundled quotes, price a book and check it against QuantLib",
    "price": "price a CSV or xlsx file of trades",
    "calibrate": "fit a model to a file of quotes",
    "market": "make a market file from a file of quotes: forwards, discounting and a vol surface",
    "models": "list the models",
    "addin": "install, build, check or remove the spreadsheet add-in",
    "new": "write a recipe and a payoff of your own to start from",
    "train": "simulate, fit, export and validate a model",
    "validate": "check a model against its reference on fresh points",
    "paper": "reproduce the tables and figures of the paper behind the method",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Bad input exits 2 with one line; a missed limit exits 1."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(prog="minmc", description="Option pricing by Monte Carlo on a single sample.")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words)
    for stream in (sys.stdout, sys.stderr):  # a Windows pipe's code page has no Greek letters
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return int(arguments.run(arguments))
    except (InputError, OSError) as error:
        print(f"minmc: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("minmc: interrupted", file=sys.stderr)
        return 130

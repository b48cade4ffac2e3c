"""`minmc paper`."""

import argparse
import json
from pathlib import Path
from typing import Any

from minmc_xl.cli.extras import require_training
from minmc_xl.errors import InputError

_MINUTES, _QUICK_MINUTES = 10.0, 0.25
_RANGES = {
    "repeats": (1, 100_000),
    "network_repeats": (0, 100_000),
    "minutes": (0, 100_000),
    "seed": (0, 2**32 - 1),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--only",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="table-1, table-2, or figure-1 to figure-8; by default all, which takes hours",
    )
    parser.add_argument("--quick", action="store_true", help="fewer repeats: under a minute each")
    parser.add_argument("--repeats", type=int, help="by default the paper's 500")
    networks = parser.add_mutually_exclusive_group()
    networks.add_argument(
        "--minutes",
        type=float,
        help=f"about how long each table's or figure's networks may take; by default {_MINUTES:g}",
    )
    networks.add_argument("--network-repeats", type=int, help="however long they take")
    parser.add_argument("--device", default="cpu", help="for the networks: cpu, cuda or cuda:N")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="the report; by default minmc-paper*.html")
    parser.add_argument("--json", action="store_true", help="print the rows as JSON, by name")


def run(arguments: argparse.Namespace) -> int:
    for name, (low, high) in _RANGES.items():
        value = getattr(arguments, name)
        if value is not None and not low <= value <= high:
            option = name.replace("_", "-")
            raise InputError(f"--{option} is {value}; it must be from {low} to {high:,}")
    # A short run does not take the place of a long one's report.
    words = ["minmc-paper", *arguments.only, *["quick"] * arguments.quick]
    path = arguments.out or Path(f"{'-'.join(words)}.html")
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"--out is {path}; it must name an .html file")
    require_training()
    from minmc_training import paper

    minutes = _QUICK_MINUTES if arguments.quick else _MINUTES
    effort = paper.Effort(
        repeats=arguments.repeats,
        minutes=minutes if arguments.minutes is None else arguments.minutes,
        network_repeats=arguments.network_repeats,
        quick=arguments.quick,
        device=arguments.device,
        seed=arguments.seed,
    )
    found: dict[str, object] = {}
    for name, rows in paper.reproduce(path, effort, arguments.only):
        found[name] = rows
        if not arguments.json:
            print(f"{name}: {paper.EXHIBITS[name].title}", flush=True)
            if paper.EXHIBITS[name].plot is None:
                _print_table(rows)
    print(
        json.dumps(found | {"report": str(path)}, indent=2) if arguments.json else f"Report: {path}"
    )
    return 0


def _print_table(rows: list[dict[str, Any]]) -> None:
    titles = ("repeats", "median", "q25", "q75")
    print(f"  {'method':<16}", *(f"{title:>10}" for title in (*titles, "paper")))
    for row in rows:
        cells = [row["repeats"], *(f"{row[title]:.3g}" for title in titles[1:])]
        cells += [row["paper"]["median"]] if row["paper"] else []
        print(f"  {row['method']:<16}", *(f"{cell:>10}" for cell in cells), flush=True)

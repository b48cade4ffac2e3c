"""`minmc models`."""

import argparse
import json

import minmc_xl
from minmc_xl.errors import ModelFileError
from minmc_xl.pricing import open_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print inputs and errors, as JSON")


def run(arguments: argparse.Namespace) -> int:
    entries = [_entry(name) for name in minmc_xl.models()]
    if arguments.json:
        print(json.dumps(entries, indent=2))
    else:
        width = max((len(str(entry["name"])) for entry in entries), default=0)
        for entry in entries:
            print(f"{entry['name']:<{width}}  {entry['description']}")
    return 0


def _entry(name: str) -> dict[str, object]:
    try:
        model = open_model(name)
    except ModelFileError as error:
        return {"name": name, "description": str(error), "passed": False}
    card = model.card
    return {
        "name": name,
        "description": card.description + ("" if card.passed else " (FAILED validation)"),
        "passed": card.passed,
        "inputs": [item.name for item in card.inputs],
        "errors": card.errors,
        "sha256": model.sha256,
        "path": str(model.path),
    }

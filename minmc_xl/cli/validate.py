"""`minmc validate`."""

import argparse
import json
import secrets
from pathlib import Path
from typing import TYPE_CHECKING

import minmc_xl
from minmc_xl.cli.extras import require_training
from minmc_xl.errors import InputError
from minmc_xl.pricing import open_model
from minmc_xl.reports import save_report
from minmc_xl.surrogate.card import Card

if TYPE_CHECKING:
    from minmc_training.recipes import Recipe
    from minmc_training.validation import Validation
    from minmc_training.validation.search import Search

_FEWEST_POINTS, _MOST_POINTS = 10, 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a model's name, or an .onnx file")
    parser.add_argument(
        "--recipe", type=Path, help="for your own code: the recipe file, with its code beside it"
    )
    parser.add_argument("--points", type=int, help="how many to draw; by default the recipe's")
    parser.add_argument("--seed", type=int, help="repeats a validation; by default a new one")
    parser.add_argument(
        "--fresh",
        action="store_true",
        help="draw new points even where a slow reference's values are stored; "
        "--points and --seed imply it",
    )
    parser.add_argument(
        "--search",
        type=int,
        metavar="POINTS",
        help="how many points the search for the worst error prices; 0 for no search",
    )
    parser.add_argument("--out", type=Path, help="the report; by default MODEL-validation.html")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    model = open_model(arguments.model)
    card = model.card
    if arguments.points is not None and not _FEWEST_POINTS <= arguments.points <= _MOST_POINTS:
        allowed = f"{_FEWEST_POINTS} to {_MOST_POINTS:,}"
        raise InputError(f"--points is {arguments.points}; it must be from {allowed}")
    if arguments.search and not _FEWEST_POINTS <= arguments.search <= _MOST_POINTS:
        allowed = f"0, or from {_FEWEST_POINTS} to {_MOST_POINTS:,}"
        raise InputError(f"--search is {arguments.search}; it must be {allowed}")
    if arguments.seed is not None and not 0 <= arguments.seed < 2**32:
        raise InputError(f"--seed is {arguments.seed}; it must be from 0 to {2**32 - 1}")
    if arguments.out and arguments.out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out is {arguments.out}; it must name an .html file")
    require_training()

    from minmc_training.validation import render_report, truth_for, validate

    recipe = _recipe_of(card, arguments.recipe)
    count = arguments.points or recipe.validation.points
    seed = secrets.randbits(32) if arguments.seed is None else arguments.seed
    fresh = arguments.fresh or arguments.points is not None or arguments.seed is not None
    result = validate(model, truth_for(recipe, count, seed, fresh=fresh), arguments.search)
    default = f"{model.path.stem}-validation.html"
    path = save_report(
        render_report(result, model), arguments.out, default=default, source=model.path
    )
    return print_outcome(model, result, path, arguments.json)


def _recipe_of(card: Card, file: Path | None) -> "Recipe":
    """The card's recipe. Any code comes from beside `file`, and must be what was trained on."""
    from minmc_training import recipes

    if not card.recipe:
        raise InputError(f"{card.name} was not trained from a recipe, so it has no reference")
    recipe = recipes.from_table(card.recipe)
    if not recipe.has_code:
        if file:
            raise InputError(f"{card.name} runs no code of your own, so it takes no --recipe")
        return recipe
    if file is None:
        raise InputError(
            f"{card.name} is validated by simulating its own code, which a model file does not "
            "hold; give --recipe FILE.toml"
        )
    return recipes.with_code_of(recipe, recipes.load(file), card.name)


def print_outcome(model: "minmc_xl.Model", result: "Validation", path: Path, as_json: bool) -> int:
    """Print a validation's figures, and return the exit status."""
    from minmc_training.validation.verdict import caveats

    card, search = model.card, result.search
    if as_json:
        summary = {
            "model": card.name,
            "file": str(model.path),
            "sha256": model.sha256,
            "passed": result.passed,
            "points": result.comparison.drawn,
            "seed": result.truth.seed,
            "origin": result.truth.origin,
            "errors": result.errors,
            "limits": card.limits,
            "unlimited": result.unlimited,
            "search": _search_summary(search, card) if search else None,
            "caveats": caveats(result, model),
            "report": str(path),
        }
        print(json.dumps(summary, indent=2))
    else:
        print(f"{card.name}: {result.comparison.drawn:,} points, seed {result.truth.seed}")
        print(f"  {result.truth.origin}")
        if search:
            print(f"  {len(search.tried):,} more searched for the worst error")
        for name, measured, limit, met in result.outcomes:
            shown = "not measured" if measured is None else f"{measured:g}"
            print(f"  {name:<28}{shown:>12}  limit {limit:<8g}{'met' if met else 'MISSED'}")
        for caveat in caveats(result, model):
            print(caveat)
        print(f"{'Passed' if result.passed else 'FAILED'}.\nModel: {model.path}\nReport: {path}")
    return 0 if result.passed else 1


def _search_summary(search: "Search", card: Card) -> dict[str, object]:
    """With each figure's worst point, as inputs that `Model.price` takes."""
    worst = {}
    for goal, found in search.worst.items():
        values = ((item, float(found.points[item.name][0])) for item in card.inputs)
        worst[goal.figure] = {
            "inputs": {
                item.name: item.choices[int(x)] if item.choices else x for item, x in values
            },
            "reference": float(found.reference_price[0]),
        }
    return {"seed": search.seed, "points": len(search.tried), "worst": worst}

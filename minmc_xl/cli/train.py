"""`minmc train`."""

import argparse
import sys
from pathlib import Path

from minmc_xl.cli.extras import require_training
from minmc_xl.surrogate import store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", help="a bundled model's name, or a TOML file")
    parser.add_argument("--out", type=Path, help="the folder; by default your model folder")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    parser.add_argument("--quick", action="store_true", help="a short run, with looser limits")
    parser.add_argument("--minutes", type=float, help="size the simulation and fit to this time")
    parser.add_argument("--seed", type=int, help="in place of the recipe's")
    parser.add_argument("--eager", action="store_true", help="do not compile the simulation")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def run(arguments: argparse.Namespace) -> int:
    require_training()
    from minmc_training import devices, recipes, train
    from minmc_training.pipeline import quick_name
    from minmc_xl.cli.validate import print_outcome

    on_gpu = devices.choose(arguments.device).type == "cuda"
    recipe = recipes.load(
        arguments.recipe, "quick" if arguments.quick else "gpu" if on_gpu else None
    )
    changes: dict[str, object] = {} if arguments.seed is None else {"seed": arguments.seed}
    # In the model folder, a trial never replaces the model in use, nor hides behind a bundled one.
    if arguments.out is None and arguments.quick:
        changes["name"] = quick_name(recipe.name)
    elif arguments.out is None and recipe.name in store.bundled_files():
        changes["name"] = f"{recipe.name}-retrained"
    recipe = recipes.from_table(recipes.as_table(recipe) | changes, recipe.folder)

    folder = arguments.out or store.user_folders()[0]
    trained = train(
        recipe, folder, arguments.device, minutes=arguments.minutes, eager=arguments.eager
    )
    if trained is None:  # under torchrun, only the first process reports
        return 0
    status = print_outcome(trained.model, trained.validation, trained.report, arguments.json)
    if trained.advice:
        file = sys.stderr if arguments.json else sys.stdout
        print("What to change:", *trained.advice, sep="\n  ", file=file)
    return status

"""A recipe for any process with any product, made as a user would make it."""

import re

from minmc_training import recipes
from minmc_training.processes import PROCESSES
from minmc_training.products import PRODUCTS
from minmc_xl.cli import main

ALL_PROCESSES = [*PROCESSES, "own"]
TEMPLATES = ["autocallable", "cliquet", "lookback"]
ALL_PRODUCTS = [*PRODUCTS, *TEMPLATES]

_SPACES = {"european": "implied-vol", "plain-european": "soft-payoff", "barrier": "killed-mixture"}
_REST = """
[space]
kind = "{space}"
width = 24
depth = 3
components = 4
[simulation]
sets = 3072
paths = 512
[fit]
steps = 500
batch = 128
rate = 0.015
[validation]
points = 40
limits = {{ share_covered = 0.95, price_excess_p99_bp = 40, delta_excess_p99 = 0.1 }}
"""


def recipe_file(folder, process, product):
    """`minmc new`'s recipe. For a bundled product, its terms give way to a small run's sizes."""
    template = product if product in TEMPLATES else "cliquet"
    assert (
        main(["new", "pair", "--payoff", template, "--dynamics", process, f"--out={folder}"]) == 0
    )
    path = folder / "pair.toml"
    if product not in TEMPLATES:
        text = re.sub(r"\[contract\].*(?=\[ranges\])", "", path.read_text(), flags=re.DOTALL)
        unused = "rate|dividend" if product == "asian" else "rate|dividend|fixings"
        text = re.sub(rf"^({unused}) = .*\n", "", text, flags=re.MULTILINE)
        text = text.replace("pair.py:payoff", product).replace("0.25, high = 3", "0.1, high = 0.3")
        path.write_text(text + _REST.format(space=_SPACES.get(product, "mixture")))
    return path


def recipe_for(folder, process, product):
    return recipes.load(recipe_file(folder, process, product))

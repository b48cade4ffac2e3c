"""Models with errors planted in them, so that the figures have known right answers."""

from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np

from minmc_training import recipes
from minmc_training.problem import Problem
from minmc_xl import black
from minmc_xl.pricing import Result
from minmc_xl.reference import base, find
from minmc_xl.surrogate.card import Card, Limit


def stand_in(name, answer, **card):
    """A bundled recipe's model that answers `answer(columns)`, and refuses where that is NaN."""
    recipe = recipes.load(name)
    problem = Problem(recipe)
    fields = {
        "name": name,
        "description": recipe.description,
        "inputs": problem.inputs,
        "output": "implied_vol" if problem.product.european else "price",
        "european": problem.product.european,
        "domain": tuple(Limit(item.name, item.low, item.high) for item in problem.inputs),
        "reference": recipe.reference,
        "recipe": msgspec.to_builtins(recipe),
    }

    def evaluate(book, what, reach):
        values = answer(book.columns)
        covered = np.isfinite(values["price"])
        values = {name: np.where(covered, column, np.nan) for name, column in values.items()}
        return Result(values, covered.astype(np.int8), None)

    return SimpleNamespace(
        card=Card(**fields | card),
        reference=find(recipe.reference),
        path=Path(f"{name}.onnx"),
        sha256="ab" * 32,
        network=SimpleNamespace(measures=lambda matrix: matrix),
        evaluate=evaluate,
    )


def black_scholes(vol_error=lambda columns: 0.0, *, gamma_factor=1.0, **card):
    def answer(columns):
        vol, root = columns["vol"] + vol_error(columns), np.sqrt(columns["expiry"])
        asset, cash = (
            x * base.discount(columns) for x in (base.forward(columns), columns["strike"])
        )
        terms = asset, cash, vol * root, base.sign(columns)
        by, growth = black.partials(*terms), asset / columns["spot"]
        return {
            "price": black.price(*terms),
            "implied_vol": vol,
            "delta": by.f * growth,
            "gamma": by.ff * growth**2 * gamma_factor,
            "vega": by.s * root,
        }

    return stand_in("black-scholes", answer, **card)

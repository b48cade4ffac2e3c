"""Models with errors planted in them, so that the figures have known right answers."""

from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np

import minmc_xl
from minmc_training import recipes
from minmc_training.problem import Problem
from minmc_xl import black
from minmc_xl.pricing import Result
from minmc_xl.reference import base, find
from minmc_xl.surrogate.card import Card, Limit


def stand_in(name, answer, **card):
    """A recipe's model that answers `answer(columns)`, and refuses where that is NaN."""
    recipe = recipes.load(name)
    problem = Problem(recipe)
    spans = {item.name: recipe.ranges.get(item.name, item) for item in problem.inputs}
    derived = (Limit(name, *span) for name, span in recipe.domain.items() if recipe.is_own)
    fields = {
        "name": recipe.name,
        "description": recipe.description,
        "inputs": problem.inputs,
        "output": "implied_vol" if problem.product.european else "price",
        "european": problem.product.european,
        "domain": (*(Limit(name, span.low, span.high) for name, span in spans.items()), *derived),
        "reference": recipe.reference,
        "recipe": recipes.as_table(recipe),
    }

    def evaluate(book, what, reach):
        values = answer(book.columns)
        covered = np.isfinite(values["price"])
        values = {name: np.where(covered, column, np.nan) for name, column in values.items()}
        return Result(values, covered.astype(np.int8), None)

    return SimpleNamespace(
        card=Card(**fields | card),
        reference=find(recipe.reference),
        path=Path(f"{recipe.name}.onnx"),
        sha256="ab" * 32,
        network=SimpleNamespace(measures=lambda matrix: matrix),
        evaluate=evaluate,
    )


def altered(name, change, **card):
    """A bundled model, whose answers are `change(columns, answers)`."""
    model = minmc_xl.load(name)

    def evaluate(book, what, reach):
        result = model.evaluate(book, what, reach)
        return Result(change(book.columns, dict(result.values)), result.source, None)

    same = {key: getattr(model, key) for key in ("reference", "path", "sha256", "network")}
    card = msgspec.structs.replace(model.card, **card)
    return SimpleNamespace(card=card, evaluate=evaluate, **same)


def black_scholes(
    vol_error=lambda columns: 0.0, *, gamma_factor=1.0, price_error=lambda columns: 0.0, **card
):
    def answer(columns):
        vol, root = columns["vol"] + vol_error(columns), np.sqrt(columns["expiry"])
        asset, cash = (
            x * base.discount(columns) for x in (base.forward(columns), columns["strike"])
        )
        terms = asset, cash, vol * root, base.sign(columns)
        by, growth = black.partials(*terms), asset / columns["spot"]
        return {
            "price": black.price(*terms) + price_error(columns),
            "implied_vol": vol,
            "delta": by.f * growth,
            "gamma": by.ff * growth**2 * gamma_factor,
            "vega": by.s * root,
        }

    return stand_in("black-scholes", answer, **card)

"""A missed limit gets the remedy that suits its cause. The errors here are planted."""

from types import SimpleNamespace

import numpy as np
import pytest

from minmc_training import recipes, sampling
from minmc_training.advice import advice
from minmc_training.validation.comparison import Errors
from minmc_training.validation.figures import outcomes
from tests.training.pairs import recipe_for


def advised(recipe, size=lambda points: 1, bias=0.0, **figures):
    points = sampling.draw_points(recipe, 400, 1)
    signed = np.random.default_rng(1).normal(bias, 1, 400) * size(points)
    measured = {name: 1 if "share" in name else 0 for name in recipe.validation.limits}
    measured |= {"price_bias_bp": abs(signed.mean()), "price_rms_bp": np.mean(signed**2) ** 0.5}
    measured |= {"share_checked": 1} | figures
    validation = SimpleNamespace(
        errors=measured,
        outcomes=outcomes(measured, recipe.validation.limits),
        comparison=SimpleNamespace(points=points, errors={"price": Errors(signed, 0 * signed)}),
    )
    return advice(recipe, validation, seconds=300)


@pytest.fixture
def note(tmp_path):
    return recipe_for(tmp_path, "heston", "autocallable")


def test_a_model_that_passes_gets_none(note):
    assert advised(note) == []


def test_noise_asks_for_a_longer_run_and_bias_for_finer_steps(note):
    (longer,) = advised(note, price_excess_p99_bp=30)
    assert "--minutes 21" in longer
    _, finer = advised(note, bias=2, price_excess_p99_bp=30)
    assert "simulation.resolution to 2" in finer


@pytest.mark.parametrize(
    ("size", "remedy"),
    [
        (lambda points: 1 / points["expiry"] ** 2, "raise ranges.expiry.low from 0.25"),
        (lambda points: (points["initial"] / 100) ** 9, "lower terms.initial.high from 1.5"),
    ],
)
def test_the_range_that_holds_the_largest_errors_is_named(size, remedy, note):
    assert remedy in advised(note, size, price_excess_p99_bp=30)[-1]


@pytest.mark.parametrize(
    ("figures", "remedy"),
    [
        ({"share_covered": 0.5}, "widen [domain]"),
        ({"share_checked": 0.5}, "a longer run will not help"),
        ({"delta_excess_p99": None}, "delta_excess_p99 could not be measured"),
    ],
)
def test_what_a_longer_run_would_not_mend(figures, remedy):
    (only,) = advised(recipes.load("heston-asian"), **figures)
    assert remedy in only

"""Valid inputs far beyond any trained domain all get a price, and never raise or warn."""

import numpy as np
import pytest

from minmc_xl.engines import catalogue
from tests.engines.trades import ASIAN, BARRIER, PAYING, engine_named, lognormal, priced, trades
from tests.reference.test_any_input import wild_contracts

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("model", "count"),
    [
        ("black-scholes-asian", 40),
        ("black-scholes-barrier", 60),
        ("heston-asian", 16),
        ("heston-barrier", 24),
        ("heston-forward-start", 100),
    ],
)
def test_every_row_is_answered(model, count):
    terms = wild_contracts(model, count, seed=4)
    if model.startswith("black-scholes"):
        terms = lognormal(terms, np.sqrt(terms["v0"]))
    curves = None if "start" in model else [None, PAYING] * (count // 2)
    price, error, _ = priced(model, trades(terms, curves, rebate=np.arange(count) % 3))
    assert (price >= 0).all()
    assert (error < 0.02 + 1e-6 * price).all()


@pytest.mark.parametrize("model", ["heston", "heston-asian", "heston-barrier", "rough-bergomi"])
def test_no_rows_give_no_prices(model):
    rows = trades(wild_contracts(model, 1), PAYING, 0).take(np.arange(0))
    for engine in catalogue.engines_for(model):
        assert engine.value(rows).price.shape == (0,)
    assert catalogue.check(model, rows).price.shape == (0,)


def test_a_variance_that_dies_stays_dead_in_the_simulation():
    row = trades(ASIAN, kappa=0, sigma=5.5, v0=0.0127, expiry=4, first_fixing=3.9, strike=140)
    price, error = engine_named("heston-asian", "simulation").value(row)
    assert abs(price - priced("heston-asian", row)[0]) < 1.5 * error < 0.2


def test_dividends_that_take_the_whole_spot_leave_no_price():
    row = trades(BARRIER, PAYING, spot=5, strike=5, barrier=6)
    assert np.isnan(priced("heston-barrier", row)[0])
    assert np.isnan(engine_named("heston-barrier", "simulation").value(row).price)

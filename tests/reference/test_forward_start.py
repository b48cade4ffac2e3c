import numpy as np
import pytest

from minmc_xl.reference import find
from minmc_xl.reference.forward_start import by_definition, by_transform
from tests.reference import second_routes
from tests.reference.rows import DAX, HESTON, SPX, columns, published_exotics

TRADE = {**HESTON, "moneyness": 1.05, "start": 0.5}
FORWARD_START = find("heston-forward-start")


def test_published_prices(shared_data):
    rows = published_exotics(shared_data, lambda row: row["product"] == "forward_start")
    assert (np.abs(FORWARD_START.check(rows)[0] - rows["price"]) <= rows["tol"]).all()


@pytest.mark.parametrize("model", [DAX, SPX])
def test_matches_a_plain_simulation_where_feller_fails(model):
    row = columns(TRADE, **model, expiry=0.5, start=0.3, moneyness=1.02)
    theirs, noise = second_routes.simulated_forward_start(row, paths=200_000)
    price, error = FORWARD_START.check(row)
    assert noise < 0.02
    assert error < 1e-4
    assert price == pytest.approx(theirs, abs=3 * noise)


@pytest.mark.parametrize("change", [{"start": 0}, {"sigma": 0}])
def test_the_integral_tends_to_the_value_by_definition(change):
    near = columns(TRADE, **dict.fromkeys(change, 1e-05))
    assert np.isnan(by_definition(near))
    exact = FORWARD_START.exact(columns(TRADE, **change))
    assert FORWARD_START.check(near)[0] == pytest.approx(exact, abs=1e-4)


def test_values_by_definition():
    european = find("heston").exact(columns(TRADE, strike=105))
    assert FORWARD_START.exact(columns(TRADE, start=0)) == pytest.approx(european, abs=1e-12)
    at_expiry = FORWARD_START.exact(columns(TRADE, start=1, option_type=[0, 1]))
    assert at_expiry == pytest.approx([0, 5 * np.exp(-0.01)])


@pytest.mark.parametrize("model", [DAX, SPX, {"kappa": 0.5, "sigma": 6.3, "rho": 0.8}])
def test_the_transform_agrees_with_the_quadrature(model):
    rows = columns(TRADE, **model, moneyness=[[0.8], [1.0], [1.3]], start=[0.01, 0.5, 0.99])
    price, error = FORWARD_START.check(rows)
    gaps = np.abs(by_transform(rows) - price)
    assert np.isfinite(gaps).mean() > 0.7
    assert not (gaps > error + 1e-6).any()


def test_a_variance_that_dies_or_explodes_leaves_its_chance_of_exploding():
    """With theta 0 and kappa below rho sigma, the chance that v dies under the share's measure is
    exp(-2 v0 (rho sigma - kappa) / sigma^2). Otherwise the call is worth the share.
    """
    model = {"kappa": 1.5, "theta": 0, "v0": 1.2, "sigma": 14, "rho": 0.85}
    rows = columns(TRADE, **model, moneyness=2, start=[27, 95], expiry=[34, 100])
    explodes = -np.expm1(-2 * 1.2 * (0.85 * 14 - 1.5) / 14**2)
    expected = explodes * 100 * np.exp(-0.01 * rows["expiry"])
    assert FORWARD_START.check(rows)[0] == pytest.approx(expected, rel=1e-5)
    assert not (np.abs(FORWARD_START.exact(rows) - expected) > 1e-5).any()

import numpy as np
import pytest

from minmc_xl.market.curves import Curves
from tests.engines import plain_grid
from tests.engines.trades import ASIAN, PAYING, SLOPED, VIX, engine_named, lognormal, priced, trades
from tests.reference import second_routes
from tests.reference.rows import SPX


@pytest.mark.parametrize("curves", [SLOPED, PAYING])
@pytest.mark.parametrize("terms", [{}, {"option_type": 1, "past_fixings": 3, "past_average": 104}])
def test_black_scholes_on_curves_matches_chois_method(curves, terms):
    row = trades(lognormal(ASIAN, 0.3), curves, first_fixing=5 / 365, **terms)
    price, error, names = priced("black-scholes-asian", row)
    assert names == ["finite differences"]
    assert error < 1e-3
    assert price == pytest.approx(
        second_routes.quantlib_asian(row.columns, curves=curves)[0], abs=3e-4
    )


def test_heston_on_curves_matches_quantlibs_monte_carlo():
    row = trades(ASIAN | SPX, PAYING, first_fixing=5 / 365)
    theirs, noise = second_routes.quantlib_asian(row.columns, 16_383, PAYING)
    assert noise < 0.02
    assert priced("heston-asian", row)[0] == pytest.approx(theirs, abs=3 * noise)


def test_a_wild_fit_over_ten_years_matches_a_second_grid():
    row = trades(ASIAN | VIX, PAYING, expiry=10, fixings=3, first_fixing=0.5)
    price, error, _ = priced("heston-asian", row)
    theirs, their_error = plain_grid.asian(row.columns, PAYING)
    assert max(error, their_error) < 0.02
    assert price == pytest.approx(theirs, abs=(error + 2 * their_error).item())


@pytest.mark.parametrize("fixings", [5, 2000])
def test_the_simulation_is_within_its_error_of_the_grid(fixings):
    row = trades(ASIAN, PAYING, fixings=fixings)
    price, error = engine_named("heston-asian", "simulation").value(row)
    assert abs(price - priced("heston-asian", row)[0]) < 1.5 * error < 0.3


def test_a_fixing_on_an_ex_date_is_ex_dividend():
    """In floating point, the second date is a hair before 0.3."""
    free = Curves.flat(0, 0)
    curves = Curves(free.rate, free.dividend, (0.1 + 0.2,), (10.0,))
    row = trades(lognormal(ASIAN, 0), curves, fixings=3, first_fixing=0.1, expiry=0.5, strike=90)
    assert priced("black-scholes-asian", row)[0] == pytest.approx(10 / 3)


def test_one_fixing_is_the_european_on_its_forward():
    forward, discount = PAYING.forward(100, 1.0), PAYING.discount(1.0)
    european = priced("heston", trades(ASIAN, spot=forward, rate=0, dividend=0))[0]
    price, _, names = priced("heston-asian", trades(ASIAN, PAYING, fixings=1))
    assert price == pytest.approx(discount * european)
    assert names == ["formula"]


def test_a_sure_exercise_pays_the_forwards():
    row = trades(ASIAN, PAYING, past_fixings=5, past_average=210)
    forwards = PAYING.forward(100, np.linspace(0.2, 1, 5) + 1e-12)
    expected = (5 + forwards.sum() / 10) * PAYING.discount(1.0)
    assert priced("heston-asian", row)[0] == pytest.approx(expected)

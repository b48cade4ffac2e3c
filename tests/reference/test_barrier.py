import numpy as np
import pytest

from minmc_xl.reference import find
from minmc_xl.reference.base import take
from tests.reference import second_routes
from tests.reference.rows import HESTON, SPX, columns, published_exotics

UP_OUT, UP_IN, DOWN_OUT, DOWN_IN = range(4)
TRADE = {**HESTON, "barrier": 115, "barrier_type": UP_OUT, "monitoring": 0, "knocked": 0}
BARRIER = find("heston-barrier")


@pytest.mark.parametrize(
    ("product", "kind"),
    [("up_out", UP_OUT), ("up_in", UP_IN), ("down_out", DOWN_OUT), ("down_in", DOWN_IN)],
)
def test_published_prices(shared_data, product, kind):
    rows = published_exotics(shared_data, lambda row: row["product"] == f"barrier_{product}")
    rows = columns(rows, barrier_type=kind, monitoring=0, knocked=0)
    price, error, *_ = BARRIER.estimate(rows, effort=2)
    assert (np.abs(price - rows["price"]) <= rows["tol"] + 2 * error).all()
    assert (error < 5e-5 * rows["spot"]).all()
    closed_form = BARRIER.exact(rows)
    assert np.isfinite(closed_form[rows["sigma"] == 0]).all()
    assert not (np.abs(closed_form - rows["price"]) > rows["tol"]).any()


@pytest.mark.parametrize("terms", [{}, {"barrier": 85, "barrier_type": DOWN_OUT, "option_type": 1}])
def test_continuous_monitoring_matches_quantlibs_finite_differences(terms):
    row = columns(TRADE, **terms)
    theirs, their_error = second_routes.quantlib_barrier(row)
    assert their_error < 0.05
    assert BARRIER.check(row)[0] == pytest.approx(theirs, abs=their_error)


@pytest.mark.parametrize(
    "terms", [{"barrier": 104}, {"barrier": 95, "barrier_type": DOWN_IN, "option_type": 1}]
)
def test_daily_monitoring_matches_a_plain_simulation(terms):
    row = columns(TRADE, **SPX, **terms, expiry=0.125, monitoring=1)
    theirs, noise = second_routes.simulated_daily_barrier(row, paths=300_000)
    assert BARRIER.check(row)[0] == pytest.approx(theirs, abs=3 * noise)
    assert BARRIER.check(columns(row, monitoring=0))[0] != pytest.approx(theirs, abs=3 * noise)


def test_one_monitoring_date_is_a_spread_less_a_digital():
    row = columns(TRADE, barrier=101, expiry=1 / 252, monitoring=1)
    low, below, above = find("heston").exact(columns(row, strike=[100, 100.999, 101.001]))
    expected = low - (below + above) / 2 - (below - above) / 0.002
    assert BARRIER.check(row)[0] == pytest.approx(expected, abs=2e-4)


def test_delta_is_the_slope_of_the_price():
    rows = columns(TRADE, barrier_type=[[UP_OUT], [UP_IN]], spot=[99.5, 100, 100.5])
    found = BARRIER.estimate(rows, effort=0)
    prices, deltas = found.price.reshape(2, 3), found.delta.reshape(2, 3)
    np.testing.assert_allclose(deltas[:, 1], prices[:, 2] - prices[:, 0], atol=2e-3)


def test_stated_error_covers_the_distance_to_a_finer_grid():
    row = columns(TRADE, **SPX, barrier=130)
    rough, fine = BARRIER.estimate(row, effort=0), BARRIER.estimate(row, effort=2)
    assert 0 < abs(rough.price - fine.price) < rough.error < 0.03


@pytest.mark.parametrize(
    ("terms", "hit"),
    [
        ({"knocked": 1}, True),
        ({"spot": 115}, True),
        ({"spot": 120, "monitoring": 1}, True),
        ({"strike": 115}, True),
        ({"expiry": 0, "spot": 110}, False),
        ({"expiry": 0, "spot": 116}, True),
        ({"expiry": 0.02, "barrier": 130}, False),
    ],
)
def test_values_by_definition(terms, hit):
    rows = columns(TRADE, **terms, barrier_type=[UP_OUT, UP_IN])
    european = find("heston").exact(rows)[0]
    assert european > 0.1
    assert BARRIER.exact(rows).tolist() == ([0, european] if hit else [european, 0])


def test_bounds_are_right_where_they_begin_to_answer():
    distances = np.geomspace(0.02, 1, 60)
    for terms in (
        {"barrier": 100 * np.exp(distances), "barrier_type": UP_IN, "strike": 90},
        {"barrier": 100 / np.exp(distances), "barrier_type": DOWN_IN, "option_type": 1},
        {"barrier": 99, "barrier_type": DOWN_OUT, "strike": 100 * np.exp(distances)},
    ):
        rows = columns(TRADE, **terms, expiry=0.05)
        exact = BARRIER.exact(rows)
        first = np.isfinite(exact).argmax()
        assert first > 0
        assert (exact[first:] == 0).all()
        price, error = BARRIER.check(take(rows, [first]))
        assert price < 1e-3 + error
        assert error < 1e-3

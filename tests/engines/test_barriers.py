import numpy as np
import pytest
import QuantLib as ql

from minmc_xl.engines import catalogue
from minmc_xl.market.curves import Curves, ZeroCurve
from minmc_xl.reference.base import take
from tests.engines import plain_grid
from tests.engines.trades import (
    BARRIER,
    DOWN_IN,
    DOWN_OUT,
    PAYING,
    SLOPED,
    UP_IN,
    UP_OUT,
    VIX,
    calibrated_curves,
    engine_named,
    lognormal,
    priced,
    real_fits,
    trades,
)
from tests.reference import second_routes
from tests.reference.rows import HESTON, SPX

KINDS = {"barrier": [[115], [115], [88], [88]], "barrier_type": [[0], [1], [2], [3]]}
EVERY_KIND = KINDS | {"option_type": [0, 1], "rebate": 3}
HESTON_GRID = engine_named("heston-barrier", "finite differences")


def test_reported_values():
    """On the second, QuantLib's grids of 100, 200 and 400 nodes give 7.0342, 7.0370 and 7.0386."""
    trade = BARRIER | {"spot": 80, "strike": 80, "dividend": 0, "barrier_type": DOWN_OUT}
    flat_vol = trades(trade, kappa=1, theta=0.04, sigma=0, rho=0, v0=0.04, barrier=70)
    rebate = trades(trade, kappa=1.5, theta=0.05, rho=-0.6, v0=0.05, barrier=72, rebate=2)
    for row, expected, name in ((flat_vol, 6.787, "formula"), (rebate, 7.040, HESTON_GRID.name)):
        price, _, names = priced("heston-barrier", row)
        assert price == pytest.approx(expected, abs=1e-3)
        assert names == [name]


@pytest.mark.parametrize("strike", [80, 100, 120])
def test_closed_form_matches_quantlib(strike):
    rows = trades(lognormal(BARRIER, 0.25), **EVERY_KIND, strike=strike)
    price, _, names = priced("black-scholes-barrier", rows)
    assert set(names) == {"formula"}
    for index, ours in enumerate(price):
        row = take(rows.columns, [index])
        engine = ql.AnalyticBarrierEngine(second_routes.lognormal_process(row))
        assert ours == pytest.approx(second_routes.npv(second_routes.barrier_option(row), engine))


@pytest.mark.parametrize(
    "market",
    [{"vol": 0.25}, {"vol": 0.1, "rate": -0.04, "dividend": -0.04}, {"vol": 0.02, "rate": 0.15}],
)
def test_the_grid_is_within_its_error_of_the_closed_form(market):
    """QuantLib's formula fails at the second market's negative rate."""
    rows = trades(lognormal(BARRIER, 0) | market, **EVERY_KIND)
    price, error = HESTON_GRID.value(rows)
    assert (np.abs(price - priced("black-scholes-barrier", rows)[0]) <= error + 1e-7).all()
    assert (error < 2e-3).all()


def test_uncorrelated_barriers_are_reflected_europeans_under_every_fit(shared_data):
    """With no carry and rho = 0, a down-and-in call is K / B puts struck at B^2 / K."""
    for number, fit in enumerate(real_fits(shared_data).values()):
        expiry = (1 / 365, 0.25, 10)[number % 3]
        level = 100 * np.exp(-0.15 * expiry**0.5)
        trade = BARRIER | fit | {"rho": 0, "dividend": 0.03, "expiry": expiry}
        price, error, _ = priced(
            "heston-barrier", trades(trade, barrier=level, barrier_type=DOWN_IN)
        )
        put = priced("heston", trades(trade, strike=level**2 / 100, option_type=1))[0]
        assert abs(price - 100 / level * put) <= error + 1e-4 < 3e-3


@pytest.mark.parametrize(
    ("terms", "curves"),
    [
        ({"barrier": 112}, PAYING),
        ({"barrier": 88, "barrier_type": DOWN_OUT, **VIX}, PAYING),
        ({"barrier": 90, "barrier_type": DOWN_IN, "option_type": 1, "monitoring": 1}, PAYING),
        ({"barrier": 104, "expiry": 0.07, "option_type": 1}, calibrated_curves()),
    ],
)
def test_curves_match_a_second_grid(terms, curves):
    row = trades(BARRIER | {"expiry": 0.4} | terms, curves, rebate=2)
    price, error, _ = priced("heston-barrier", row)
    theirs, their_error = plain_grid.barrier(row.columns, curves, density=0.7)
    assert max(error, their_error) < 0.02
    assert price == pytest.approx(theirs, abs=(error + 2 * their_error).item())


@pytest.mark.parametrize("curves", [SLOPED, PAYING])
@pytest.mark.parametrize("terms", [{}, {"barrier": 88, "barrier_type": DOWN_OUT}])
def test_curves_match_quantlibs_grid_on_a_dividend_curve(curves, terms):
    """QuantLib spreads each cash dividend over the day before it."""
    row = trades(lognormal(BARRIER, 0.2), curves, **terms)
    process = second_routes.lognormal_process(row.columns, curves)
    option, scheme = second_routes.barrier_option(row.columns), ql.FdmSchemeDesc.ImplicitEuler()
    coarse, fine = (
        second_routes.npv(option, ql.FdBlackScholesBarrierEngine(process, steps, 1000, 0, scheme))
        for steps in (1460, 2920)
    )
    assert priced("black-scholes-barrier", row)[0] == pytest.approx(2 * fine - coarse, abs=2e-3)


@pytest.mark.parametrize("terms", [{"barrier": 104}, {"barrier": 94, "barrier_type": DOWN_IN}])
def test_daily_rebates_and_cash_dividends_match_a_plain_simulation(terms):
    row = trades(BARRIER | SPX | terms, PAYING, expiry=0.125, monitoring=1, rebate=1, strike=97)
    theirs, noise = second_routes.simulated_daily_barrier(row.columns, 100_000, curves=PAYING)
    assert noise < 0.01
    assert priced("heston-barrier", row)[0] == pytest.approx(theirs, abs=3 * noise)


def test_a_variance_that_reverts_at_once_is_black_scholes():
    """The drift of v then swamps its diffusion, which tries the differences at the grid's top."""
    trade = BARRIER | {"strike": 600, "option_type": 1, "barrier": 70, "barrier_type": DOWN_OUT}
    price, error = HESTON_GRID.value(trades(trade, kappa=114, theta=2, v0=2, sigma=1e-5))
    exact = priced("black-scholes-barrier", trades(lognormal(trade, 2**0.5)))[0]
    assert abs(price - exact) < error < 2e-3


def test_flat_curves_change_nothing():
    bent = Curves(ZeroCurve((0.2, 0.5, 3), (0.03,) * 3), ZeroCurve.flat(0.01))
    rows = trades(BARRIER, [None, bent, None, bent], monitoring=[0, 0, 1, 1], rebate=2)
    price, error, _ = priced("heston-barrier", rows)
    assert (np.abs(price[::2] - price[1::2]) < error[::2]).all()


@pytest.mark.parametrize(
    ("terms", "out", "knock_in"),
    [
        ({"knocked": 1}, 0, "european"),
        ({"knocked": 1, "spot": 120}, 0, "european"),
        ({"spot": 115}, 3, "european"),
        ({"spot": 120, "monitoring": 1}, 3, "european"),
        ({"expiry": 0, "spot": 110}, 10, 3),
        ({"expiry": 0, "spot": 116}, 3, 16),
        ({"expiry": 0.02, "barrier": 140}, "european", 3 * np.exp(-0.0006)),
    ],
)
def test_rebates_of_settled_trades(terms, out, knock_in):
    rows = trades(BARRIER | terms, barrier_type=[UP_OUT, UP_IN], rebate=3)
    european = priced("heston", rows)[0][0]
    price, _, names = priced("heston-barrier", rows)
    assert price == pytest.approx([european if v == "european" else v for v in (out, knock_in)])
    assert names == ["formula"] * 2


def test_a_rebate_keeps_a_barrier_alive_whose_strike_is_beyond_it():
    rows = trades(BARRIER, strike=[120, 200], rebate=3)
    first, second = priced("heston-barrier", rows)[0]
    assert 0.5 < first < 3
    assert first == pytest.approx(second, abs=1e-3)


@pytest.mark.parametrize("vol", [0, 1e-6])
def test_with_no_vol_the_spot_is_its_forward(vol):
    trade = lognormal(BARRIER, vol) | {"rebate": 3, "strike": 90, "rate": 0.1, "dividend": 0}
    rising = trades(trade, barrier=[105, 105, 115], monitoring=[0, 1, 0])
    expected = [3 / 1.05, 3 * np.exp(-0.1 * 123 / 252), 100 - 90 * np.exp(-0.1)]
    assert priced("black-scholes-barrier", rising)[0] == pytest.approx(expected)
    dropping = trades(trade, PAYING, barrier=99.5, barrier_type=DOWN_OUT)
    assert priced("black-scholes-barrier", dropping)[0] == pytest.approx(3 * np.exp(-0.009))


def test_a_bound_looks_at_the_whole_forward_curve():
    """The forward rises to the barrier and falls back."""
    humped = Curves(ZeroCurve.flat(0), ZeroCurve((0.5, 1.0), (-0.2, 0.0)))
    rows = trades(
        lognormal(BARRIER, 0.01), [None, humped], barrier=110, strike=90, rate=0, dividend=0
    )
    flat, curved = priced("black-scholes-barrier", rows)[0]
    assert flat == pytest.approx(10)
    assert 1 < curved < 3


@pytest.mark.parametrize("monitoring", [0, 1])
@pytest.mark.parametrize("terms", [{}, {"barrier": 88, "barrier_type": DOWN_OUT}])
def test_the_simulation_is_within_its_error_of_the_grid(terms, monitoring):
    row = trades(BARRIER | terms, PAYING, expiry=0.4, monitoring=monitoring, rebate=2)
    price, error = engine_named("heston-barrier", "simulation").value(row)
    assert abs(price - HESTON_GRID.value(row).price) < 1.5 * error < 0.3


def test_check_honours_curves_and_rebates_and_uses_no_bound():
    rows = trades(BARRIER, [PAYING, None], barrier=[112, 128], expiry=[0.4, 0.02], rebate=2)
    price, error, names = priced("heston-barrier", rows)
    theirs, their_error = catalogue.check("heston-barrier", rows)
    assert names == ["finite differences", "formula"]
    assert (np.abs(price - theirs) <= error + their_error).all()
    assert their_error[1] < error[1]
    assert HESTON["spot"] * 1e-5 > their_error[0] > 0

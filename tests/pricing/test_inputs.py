"""How inputs are read, and what a refusal says."""

import datetime

import numpy as np
import pytest

import minmc_xl
from minmc_xl import InputError

PARAMETERS = {"kappa": 2, "theta": 0.04, "sigma": 0.5, "rho": -0.7}
TRADE = PARAMETERS | {"v0": 0.03, "spot": 100, "strike": 95, "expiry": 1}


@pytest.fixture
def heston():
    return minmc_xl.load("heston")


def test_parameters_alone_price_the_reference_contract(heston):
    spelled_out = heston.price(**PARAMETERS, v0=0.04, spot=100, strike=100, expiry=1 / 12)
    assert heston.price(**PARAMETERS) == spelled_out


@pytest.mark.parametrize("forgotten", ["v0", "spot", "strike", "expiry", "kappa"])
def test_a_forgotten_input_is_never_filled_in(heston, forgotten):
    with pytest.raises(InputError, match=f"{forgotten} is missing"):
        heston.price(**{name: value for name, value in TRADE.items() if name != forgotten})


def test_inputs_broadcast_as_in_numpy(heston):
    surface = heston.price(**TRADE | {"strike": [90, 100, 110], "expiry": [[0.5], [1]]})
    assert (surface.shape, surface.dtype) == ((2, 3), np.float64)
    assert surface[1, 0] == pytest.approx(heston.price(**TRADE | {"strike": 90}), rel=1e-6)
    assert heston.price(**TRADE).shape == ()
    assert heston.greeks(**TRADE | {"strike": []})["delta"].shape == (0,)


def test_inputs_are_left_unchanged(heston):
    strikes, kinds = np.array([90.0, 500.0]), np.array(["put", "call"])
    heston.implied_vol(**TRADE | {"strike": strikes[:1], "option_type": kinds[:1]})
    heston.greeks(**TRADE | {"strike": strikes, "option_type": kinds})
    assert (strikes.tolist(), kinds.tolist()) == ([90, 500], ["put", "call"])


@pytest.mark.parametrize("container", [list, np.array])
def test_option_types_in_any_spelling(heston, container):
    calls, puts = ["call", "C", "c", "CALL", " Call "], ["put", "P", "p", "PUT", "Put"]
    prices = heston.price(**TRADE, option_type=container(calls + puts))
    assert prices[:5] - prices[5:] == pytest.approx([5] * 5, abs=1e-9)


def test_dates_and_tenors_are_act_365(heston):
    today = datetime.date(2026, 1, 2)
    expiries = [datetime.date(2027, 1, 2), "2027-01-02", 46389, 1.0]
    dated = heston.price(**TRADE | {"expiry": expiries}, valuation_date=today)
    assert dated == pytest.approx(float(heston.price(**TRADE)), rel=1e-6)
    assert heston.price(**TRADE | {"expiry": "1Y"}) == heston.price(**TRADE)


def test_forward_and_discount_stand_for_spot_and_rates(heston):
    by_spot = heston.greeks(**TRADE, rate=0.05, dividend=0.05)
    terms = {name: value for name, value in TRADE.items() if name != "spot"}
    by_forward = heston.greeks(**terms, forward=100, discount=np.exp(-0.05))
    for name in ("price", "delta", "gamma", "vega", "theta", "d_kappa"):
        assert by_forward[name] == pytest.approx(by_spot[name], rel=1e-5)
    assert by_forward["rho"] == pytest.approx(-by_forward["price"])
    with pytest.raises(InputError, match="discount is 95"):
        heston.price(**terms, forward=100, discount=95)
    with pytest.raises(InputError, match="forward and spot are both given"):
        heston.price(**TRADE, forward=100)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"v0": -0.04}, r"v0 is -0.04; it must be a number from 0 to"),
        ({"rho": -1.01}, r"rho is -1.01; it must be a number from -1 to 1"),
        ({"rho": -70}, r"give -0.7"),
        ({"rate": 5.25}, r"rate is 5.25.*give 0.0525"),
        ({"theta": 20}, r"for a vol of 20%, give 0.04"),
        ({"expiry": 46389}, r"looks like a date"),
        ({"expiry": -0.1}, r"expiry is -0.1"),
        ({"expiry": "soon"}, r"expiry.*soon"),
        ({"spot": np.nan}, r"spot is blank or NaN"),
        ({"spot": None}, r"spot is blank"),
        ({"spot": np.inf}, r"spot is inf"),
        ({"spot": -100, "strike": -95}, r"spot is -100; it must be a positive number"),
        ({"spot": "100"}, r"spot is '100'; it must be a number"),
        ({"spot": True}, r"spot is True"),
        ({"spot": 1 + 2j}, r"must be a number"),
        ({"spot": 10**400}, r"must be a number"),
        ({"spot": np.ma.array([100.0, 100.0], mask=[False, True])}, r"spot is blank.*index 1"),
        ({"strike": [90, "x", 100]}, r"strike is 'x'.*index 1; 1 refused"),
        ({"strike": [[1, 2], [3]]}, r"unequal length"),
        ({"option_type": "straddle"}, r"'straddle'; it must be one of call, put"),
        ({"option_type": 1}, r"must be one of call, put"),
        ({"divdend": 0.02}, r"did you mean dividend"),
        ({"strike": [1, 2], "expiry": [1, 2, 3]}, r"strike has 2, expiry has 3"),
        ({"strike": np.ones(10**5), "spot": np.ones((10**5, 1))}, r"the limit is 20,000,000"),
    ],
)
def test_a_refusal_names_its_cause(heston, change, words):
    with pytest.raises(InputError, match=words):
        heston.price(**TRADE | change)


def test_one_bad_row_spoils_no_other(heston):
    result = heston.evaluate(heston.book(TRADE | {"sigma": [0.5, -1, 0]}))
    assert result.engine_names() == ["network", None, "formula"]
    assert np.isnan(result.values["price"]).tolist() == [False, True, False]
    assert "network answered" in result.explain(0)
    assert "v0 0.03 is a vol of 17.3%" in result.explain(0)
    assert "sigma is -1" in result.explain(1)
    assert result.explain(2).startswith("Priced by formula")
    assert "since sigma is 0" in result.explain(2)


def test_at_expiry_an_option_is_its_payoff(heston):
    greeks = heston.greeks(**TRADE | {"expiry": 0}, option_type=["call", "put"])
    assert greeks["price"].tolist() == [5, 0]
    assert greeks["delta"] == pytest.approx([1, 0])
    assert not greeks["gamma"].any()
    with pytest.raises(InputError, match="too little time value"):
        heston.implied_vol(**TRADE | {"expiry": 0})

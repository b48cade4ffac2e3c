"""A market's curves, as given and from quotes, and its file."""

import json
import math
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import QuantLib as ql

from minmc_xl import InputError, Market, Quotes, calibrate
from minmc_xl.calibration import report
from minmc_xl.market import ZeroCurve, file
from minmc_xl.market.amendments import amended
from minmc_xl.market.tables import carried_rows, from_carried, read_markets
from minmc_xl.tables.vocabulary import is_carried_market
from tests.market.surfaces import heston_quotes

FORMATS = Path(__file__).resolve().parents[1] / "formats"
TIMES = np.array([0.01, 0.1, 0.3, 1.0, 1.7, 2.0, 9.0])
HOUR = 1 / 8760


@pytest.fixture(scope="module")
def quoted():
    quotes = heston_quotes(spot=100, valuation_date="2025-03-03", underlying="ACME")
    return Market.from_quotes(quotes, currency="USD")


def test_discount_factors_are_quantlibs_log_linear_ones():
    today, days, rates = ql.Date(3, 3, 2025), [73, 365, 730], [0.053, 0.05, 0.045]
    factors = [1, *np.exp(-np.multiply(rates, days) / 365)]
    curve = ql.DiscountCurve([today + n for n in (0, *days)], factors, ql.Actual365Fixed())
    curve.enableExtrapolation()
    given = {2: 0.045, "73d": "5.3%", date(2026, 3, 3): 0.05}
    market = Market(rate=given, valuation_date="2025-03-03")
    assert market.discount(TIMES) == pytest.approx([curve.discount(time) for time in TIMES])
    assert market.discount(["1Y", "2026-03-03", 1]) == pytest.approx(math.exp(-0.05))


def test_the_forward_drops_on_each_ex_date():
    cash = {0.2: 0.8, "73d": 0.2, 0.45: 0.8, -0.1: 5, 0: 5}
    market = Market(spot=100, rate=0.05, dividend=0.01, cash_dividends=cash)
    expected = 100 * math.exp(0.04) - math.exp(0.04 * 0.8) - 0.8 * math.exp(0.04 * 0.55)
    assert market.forward(1) == pytest.approx(expected)
    assert market.forward(0.2 - 1e-8) - market.forward(0.2) == pytest.approx(1)
    assert market.forward([[0], [0.1]]).shape == (2, 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"spot": -1}, "spot is"),
        ({"spot": [1, 2]}, "one positive number"),
        ({"spot": True}, "one positive number"),
        ({"rate": 5}, "give 0.05"),
        ({"rate": math.nan}, "rate is nan"),
        ({"rate": [0.01, 0.02]}, "mapping"),
        ({"rate": {}}, "no point"),
        ({"rate": {-1: 0.01, 1: 0.01}}, "in the past"),
        ({"rate": {"12M": 0.01, 1: 0.02}}, "two values"),
        ({"dividend": {"soon": 0.01}}, "a time in dividend"),
        ({"rate": {"2026-01-02": 0.01}}, "valuation_date"),
        ({"cash_dividends": {46_000: 1}}, "valuation_date"),
        ({"cash_dividends": {0.5: -1}}, "0 or more"),
        ({"cash_dividends": {0.5: "2%"}}, "an amount"),
        ({"cash_dividends": 0.8}, "mapping"),
        ({"cash_dividends": {0.5: 60, 1: 40}}, "leaves nothing"),
        ({"valuation_date": "yesterday"}, "valuation_date"),
        ({"name": " "}, "name is"),
    ],
)
def test_bad_input_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Market(**{"spot": 100} | given)


@pytest.mark.parametrize("time", [-1, math.nan, None, True, 1e3, "soon", [[1], [1, 2]], 1j])
def test_a_bad_time_is_refused(quoted, time):
    for function in (quoted.forward, quoted.discount, lambda at: quoted.implied_vol(100, at)):
        with pytest.raises(InputError):
            function(time)


def test_vols_broadcast_and_take_shares_tenors_and_dates(quoted):
    vols = quoted.implied_vol(strike=[90, "90%", 100], expiry=[[1], ["1Y"], ["2026-03-03"]])
    assert vols.shape == (3, 3)
    assert vols[:, :2] == pytest.approx(float(quoted.implied_vol(90, 1)))
    for strike, expiry in ((0, 1), (math.nan, 1), (True, 1), (100, 0), ([1, 2], [1, 2, 3])):
        with pytest.raises(InputError):
            quoted.implied_vol(strike, expiry)
    with pytest.raises(InputError, match="no vol surface"):
        Market(spot=100).implied_vol(100, 1)
    with pytest.raises(InputError, match="no spot"):
        Market(rate=0.01).forward(1)


def test_a_market_is_a_value(quoted):
    with pytest.raises(FrozenInstanceError):
        quoted.spot = 1
    assert {pickle.loads(pickle.dumps(quoted))} == {quoted}


def test_importing_it_loads_no_reader_solver_or_plots():
    heavy = "minmc_xl.quotes", "scipy.optimize", "scipy.linalg", "matplotlib", "QuantLib"
    code = f"import sys, minmc_xl.market.tables; sys.exit(any(m in sys.modules for m in {heavy}))"
    assert subprocess.call([sys.executable, "-c", code]) == 0


def curves(expiry, forward, discount=1.0, spot=None):
    quotes = Quotes(
        expiry=expiry, strike=100, forward=forward, discount=discount, iv=0.2, spot=spot
    )
    return Market.curves_from_quotes(quotes)


@pytest.mark.parametrize("spot", [100, None])
def test_a_fit_returns_its_curves(spot):
    market = calibrate("heston", heston_quotes(spot=spot)).market
    assert (market.spot, market.implied, market.surface) == (spot, True, None)
    assert market.level == pytest.approx(100)
    assert market.forward(TIMES) == pytest.approx(100 * np.exp(0.03 * TIMES), rel=1e-12)
    assert market.discount(TIMES) == pytest.approx(np.exp(-0.04 * TIMES), rel=1e-12)


def test_drifting_forwards_give_their_median():
    market = curves([1, 1, 1, 2, 2], [101, 100, 140, 102, 104], [0.9, 0.96, 0.95, 0.9, 0.9])
    assert market.forward([1, 2]) == pytest.approx([101, 103])
    assert market.discount(1) == pytest.approx(0.95)


def test_noise_over_hours_or_days_is_not_carried_on_for_years():
    expiry = np.array([0.5, 1, 1 + 6.5 * HOUR])
    forward, discount = 100 * np.exp(0.03 * expiry) + [0, 0, 0.05], np.exp(-0.04 * expiry)
    discount[-1] -= 2e-4
    close = curves(expiry, forward, discount, spot=100)
    assert close.forward(expiry) == pytest.approx(forward, rel=1e-13)
    assert close.discount(expiry) == pytest.approx(discount, rel=1e-13)
    assert close.forward(3) == pytest.approx(100 * math.exp(0.09), rel=5e-3)
    assert close.discount(3) == pytest.approx(math.exp(-0.12), rel=5e-3)
    assert curves(2 / 365, 101, spot=100).forward([2 / 365, 1]) == pytest.approx(101)
    no_spot = curves([0.5, 0.5 + 6.5 * HOUR, 1], 100 * np.exp([0.015, 0.016, 0.03]))
    assert no_spot.level == pytest.approx(100)


def test_desk_tables_keep_the_quoted_forwards(quoted):
    expiries, rate = np.array(quoted.smiles.expiries), ZeroCurve((0.3, 5.0), (0.02, 0.03))
    market = amended(quoted, rate=rate, cash_dividends={0.15: 1.0, 0.4: 1.5, 3.0: 2.0})
    assert market.forward(expiries) == pytest.approx(quoted.forward(expiries), rel=1e-12)
    assert market.discount(TIMES) == pytest.approx(np.exp(-rate.integral(TIMES)))
    ex_dates = np.array([0.15, 0.4, 3.0])
    drops = market.forward(ex_dates - 1e-8) - market.forward(ex_dates)
    assert drops == pytest.approx([1, 1.5, 2])
    assert market.implied_vol(90, expiries) == pytest.approx(quoted.implied_vol(90, expiries))
    with pytest.raises(InputError, match="per share"):
        amended(quoted, cash_dividends={0.15: 500.0})


def test_a_file_gives_back_the_same_market(quoted, tmp_path):
    given = Market(1 / 3, rate={"3M": 0.053}, cash_dividends={0.2: 0.01}, valuation_date=45e3 + 0.1)
    for market in (quoted, given, Market(name="Müller")):
        market.save(tmp_path / "market.json")
        assert Market.load(str(tmp_path / "market.json")) == market


def test_todays_format_is_kept_and_saved_files_open_whole():
    assert (FORMATS / f"market-{file.FORMAT}.json").is_file()
    market = Market.load(FORMATS / "market-1.json")
    assert market.as_json() == json.loads((FORMATS / "market-1.json").read_text())
    quotes = heston_quotes((0.25, 1))
    assert market.implied_vol(quotes.strike, quotes.expiry) == pytest.approx(quotes.iv, abs=1e-4)
    assert market.forward(0.5 - 1e-8) - market.forward(0.5) == pytest.approx(0.8)
    assert Market.load(FORMATS / "fit-2.json").forward(1) == pytest.approx(100 * math.exp(0.03))
    with pytest.raises(InputError, match="carries no market"):
        Market.load(FORMATS / "fit-1.json")


def reversed_smiles(saved):
    saved["surface"]["slopes"].reverse()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: saved.update(format=2), "later release"),
        (lambda saved: saved.update(kind="other"), "not a market file"),
        (lambda saved: saved.pop("rate"), "damaged"),
        (lambda saved: saved.update(borrow=0.1), "damaged"),
        (lambda saved: saved.update(spot=99), "damaged"),
        (lambda saved: saved.update(name=" "), "damaged"),
        (lambda saved: saved.update(spot=None, level=None), "damaged"),
        (lambda saved: saved["rate"]["rates"].pop(), "damaged"),
        (lambda saved: saved["rate"]["times"].reverse(), "damaged"),
        (lambda saved: saved["rate"].update(times=[1], rates=[math.nan]), "damaged"),
        (lambda saved: saved["rate"].update(times=[1], rates=[1e6]), "damaged"),
        (lambda saved: saved["surface"]["slopes"][0].pop(), "damaged"),
        (reversed_smiles, "calendar arbitrage"),
    ],
)
def test_a_newer_or_damaged_file_is_refused_by_name(quoted, tmp_path, damage, message):
    damage(saved := quoted.as_json())
    (tmp_path / "acme.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match=f"acme.json.*{message}"):
        Market.load(tmp_path / "acme.json")


@pytest.mark.parametrize("content", [b"", b'{"kind": "minmc mar', b"[" * 10**5, b"\xff\x00\x01"])
def test_what_is_no_json_is_refused(tmp_path, content):
    (tmp_path / "acme.json").write_bytes(content)
    with pytest.raises(InputError, match=r"acme\.json is not a market file"):
        Market.load(tmp_path / "acme.json")


def test_a_fits_json_carries_its_market(tmp_path):
    fit = calibrate("heston", heston_quotes())
    (tmp_path / "fit.json").write_text(json.dumps(report.as_json(fit)), encoding="utf-16")
    assert read_markets([[str(tmp_path / "fit.json")]]) == [fit.market]


@pytest.mark.parametrize(
    "market",
    [
        Market.curves_from_quotes(heston_quotes(spot=100, valuation_date=45e3, underlying="0700")),
        Market.curves_from_quotes(Quotes(expiry=[1, 1 + HOUR], strike=1, forward=[1, 2], iv=0.2)),
    ],
)
def test_a_block_carries_the_curves_and_shows_any_cut(market):
    rows = carried_rows(market)
    assert all(is_carried_market(label) for label, _ in rows)
    carried = from_carried(dict(reversed(rows)) | {"kappa": 2.0})
    assert carried.replace(curves=market.curves) == market
    for curve in ("forward", "discount"):
        assert getattr(carried, curve)(TIMES) == pytest.approx(getattr(market, curve)(TIMES), 1e-12)
    for cut in range(1, len(rows)):
        for part in (rows[:cut], rows[cut:], rows[:cut] + rows[cut + 1 :]):
            with pytest.raises(InputError, match="cut short"):
                from_carried(dict(part))
    with pytest.raises(InputError, match="market_forward_1 is"):
        from_carried(dict(rows) | {"market_forward_1": "x"})

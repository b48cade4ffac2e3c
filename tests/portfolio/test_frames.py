"""A mixed book in Python, from mappings and data frames."""

import numpy as np
import pandas as pd
import pytest

import minmc_xl
from minmc_xl import InputError, Market, Portfolio
from minmc_xl.quotes.bundled import SPY_QUOTES

HESTON = {"kappa": 2, "theta": 0.04, "sigma": 0.5, "rho": -0.7, "v0": 0.03}
MARKETS = [
    Market(name="AAA", spot=100, rate={1: 0.04, 2: 0.03}, cash_dividends={0.5: 2}),
    Market(name="BBB", spot=50, rate=0.02),
]
ROWS = [
    {"model": "heston", "Ticker": "BBB", "K": "90%", "T": 1, "Qty": 2, "Side": "Sell"},
    {
        "model": "black-scholes",
        "Ticker": "AAA",
        "K": 100,
        "T": "18M",
        "vol": 0.2,
        "Qty": 3,
        "Side": "Buy",
    },
    {
        "model": "heston-asian",
        "Ticker": "BBB",
        "K": 50,
        "T": 1,
        "fixings": 12,
        "Qty": 1,
        "Side": "Buy",
    },
]


def one_by_one(spot_shock=0.0):
    aaa, bbb = ({"market": each, "spot": each.spot * (1 + spot_shock)} for each in MARKETS)
    return np.array(
        [
            minmc_xl.load("heston").price(**HESTON, **bbb, strike=45, expiry=1),
            minmc_xl.load("black-scholes").price(vol=0.2, **aaa, strike=100, expiry=1.5),
            minmc_xl.load("heston-asian").price(**HESTON, **bbb, strike=50, expiry=1, fixings=12),
        ]
    )


@pytest.mark.parametrize(
    "table", [list, pd.DataFrame, lambda rows: pd.DataFrame(rows).convert_dtypes()]
)
def test_a_mixed_book_on_several_markets(table):
    book = Portfolio(table(ROWS), HESTON, market=MARKETS)
    assert book.price() == pytest.approx(one_by_one(), rel=1e-5)
    assert np.isnan(book.greeks()["d_vol"]).tolist() == [True, False, True]
    profit = (one_by_one(0.1) - one_by_one()) @ [-2, 3, 1]
    assert book.ladder([0.1], [0]).item() == pytest.approx(profit, rel=1e-4)


def test_a_frame_indexed_by_underlying_is_joined():
    spots = pd.DataFrame({"spot": [100.0, 50.0]}, index=["AAA", "BBB"])
    trades = {"underlying": ["BBB", "AAA"], "strike": [50, 100], "expiry": 1}
    small, large = Portfolio(trades, spots, model="heston", **HESTON).price()
    assert large == pytest.approx(2 * small, rel=1e-5)


def test_a_trade_with_no_market_spoils_no_other():
    book = Portfolio([*ROWS, ROWS[0] | {"Ticker": "CCC"}], HESTON, market=MARKETS)
    results = pd.DataFrame(book.results())
    assert results["price"][:3].tolist() == pytest.approx(one_by_one(), rel=1e-5)
    assert results["engine"][:3].tolist() == ["network"] * 3
    assert results["refused"][3].startswith("CCC has no market")
    with pytest.raises(InputError, match=r"CCC has no market.*index 3"):
        book.price()


def test_a_market_with_no_name_serves_one_underlying_only():
    with pytest.raises(InputError, match="several underlyings"):
        Portfolio(ROWS, HESTON, market=Market(spot=100)).price()


def test_markets_in_different_currencies_are_never_added():
    markets = [
        each.replace(currency=name) for each, name in zip(MARKETS, ("USD", "EUR"), strict=True)
    ]
    with pytest.raises(InputError, match="EUR and USD, which cannot be added"):
        Portfolio(ROWS, HESTON, market=markets).ladder([0.1], [0])


def test_a_fit_is_a_table_that_carries_its_market():
    fit = minmc_xl.calibrate("heston", minmc_xl.read_quotes(SPY_QUOTES))
    quotes = fit.quotes
    trades = {"strike": quotes.strike, "expiry": quotes.expiry}
    right = minmc_xl.load("black-scholes").price(
        **trades, vol=fit.model_iv, forward=quotes.forward, discount=quotes.discount
    )
    assert Portfolio(trades, fit, model="heston").price() == pytest.approx(right, abs=2e-4 * 380)


def test_unknown_labels_are_refused_here_too():
    trades = pd.DataFrame(ROWS).assign(Colour="red")
    with pytest.raises(InputError, match="'Colour' is unknown"):
        Portfolio(trades, HESTON, market=MARKETS)
    assert len(Portfolio(trades, HESTON, market=MARKETS, ignore=["Colour"]).price()) == 3


def test_dates_in_a_frame():
    trades = pd.DataFrame({"strike": 100, "expiry": pd.to_datetime(["2026-01-02", None])})
    today = {"valuation_date": pd.Timestamp("2025-01-02")}
    results = Portfolio(trades, today, model="heston", spot=100, **HESTON).results()
    right = minmc_xl.load("heston").price(**HESTON, spot=100, strike=100, expiry=1)
    assert results["price"][0] == pytest.approx(right, rel=1e-5)
    assert "expiry is blank" in results["refused"][1]


class TestPythonsOwnValues:
    TRADE = HESTON | {"spot": 100, "strike": 100, "expiry": 1}

    def test_series_are_never_paired_by_position(self):
        first, second = pd.Series([90.0, 110], ["a", "b"]), pd.Series([2.0, 1], ["b", "a"])
        for call in (
            lambda: minmc_xl.load("heston").price(
                **self.TRADE | {"strike": first, "expiry": second}
            ),
            lambda: minmc_xl.ladder("heston", 0.1, 0, second, **self.TRADE | {"strike": first}),
            lambda: minmc_xl.solve("heston", "v0", second, **self.TRADE | {"strike": first}),
            lambda: Portfolio(self.TRADE | {"strike": first, "expiry": second}, model="heston"),
        ):
            with pytest.raises(InputError, match="different indexes"):
                call()

    @pytest.mark.parametrize(
        "bad",
        [np.ma.array([5.0, 6], mask=[0, 1]), [5, True], [5.0, pd.NA], pd.array([5, None], "Int64")],
    )
    def test_what_is_masked_missing_or_true_is_no_number(self, bad):
        for call in (
            lambda: minmc_xl.load("heston").price(**self.TRADE | {"strike": bad}),
            lambda: minmc_xl.load("heston").price(**self.TRADE | {"expiry": bad}),
            lambda: minmc_xl.ladder("heston", 0.1, 0, bad, **self.TRADE),
            lambda: minmc_xl.solve("heston", "strike", bad, **self.TRADE),
        ):
            with pytest.raises(InputError):
                call()

    def test_a_ladder_takes_a_side_and_a_multiplier(self):
        one = minmc_xl.ladder("heston", 0.1, 0, **self.TRADE)
        held = {"side": ["buy", "sell"], "multiplier": 100}
        assert minmc_xl.ladder("heston", 0.1, 0, [10, 4], **held, **self.TRADE) == pytest.approx(
            600 * one
        )

    def test_terms_are_checked(self):
        model = minmc_xl.load("heston")
        assert model.price(**self.TRADE, exercise="European") == model.price(**self.TRADE)
        with pytest.raises(InputError, match="exercise is 'american'"):
            model.price(**self.TRADE, exercise="american")

    def test_a_row_of_dates_against_a_column_of_them_is_refused_by_its_size(self):
        days = 45_000.0 + np.arange(30_000)
        with pytest.raises(InputError, match="the limit is"):
            minmc_xl.load("heston").price(
                **self.TRADE | {"expiry": days}, valuation_date=days[:, None]
            )

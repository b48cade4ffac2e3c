"""Labels, terms, positions, underlyings and units: no trade is priced as what it is not."""

from random import Random

import numpy as np
import onnx
import pytest

import minmc_xl
from minmc_xl.tables.cells import CellError
from tests.sheet.cells import (
    HESTON,
    MARKET,
    NA,
    NUM,
    TRADE,
    VALUE,
    column,
    formula,
    heston,
    table,
    why,
)

BARRIER = {"barrier": 80.0, "barrier_type": "down-out"}


def close(expected):
    return pytest.approx(expected, rel=2e-5)


def price(*inputs, model="heston"):
    return column("PRICE", model, HESTON, *inputs)


def reason(*inputs, model="heston", row=0):
    return why("PRICE", model, HESTON, *inputs, at=(row, 0))


def profit(*inputs):
    return formula("LADDER", "heston", 0.1, 0.0, HESTON, *inputs)[0][0]


class TestUnknownLabels:
    EXTRA = {"Desk code": "x", "Limit, USD": 5.0, "Colour": "red"}  # noqa: RUF012

    def test_the_message_lists_them_ready_for_ignore(self):
        listed = reason(MARKET, TRADE | self.EXTRA).split('"')[-2]
        assert listed == "Desk code,Limit USD,Colour"
        assert price(MARKET, TRADE | self.EXTRA, "ignore", listed) == [close(heston())]
        assert price(MARKET | {"ignore": listed}, TRADE | self.EXTRA) == [close(heston())]

    def test_ignore_takes_a_range_of_any_length(self):
        trades = table(K=[105.0] * 2, T=[1.0] * 2, type=["P"] * 2, A1=[1.0] * 2, Rho=[9.0] * 2)
        assert price(MARKET, trades, "ignore", ["a1", "other", "more"]) == [close(heston())] * 2

    @pytest.mark.parametrize("seed", range(30))
    def test_one_more_column_never_changes_a_price_silently(self, seed):
        random = Random(seed)
        words = ["cash", "div", "type", "fx", "rate", "style", "level", "pay", "x", "adj", "2"]
        label = random.choice(" _-").join(random.sample(words, random.randint(2, 3)))
        cells = random.choices([0.5, 3.0, "American", "yes", "abc", 0.04], k=2)
        trades = table(K=[105.0] * 2, T=[1.0] * 2, type=["P"] * 2, **{label: cells})
        assert all(isinstance(cell, CellError) for cell in price(MARKET, trades))


class TestTerms:
    @pytest.mark.parametrize(
        "terms",
        [
            {"exercise": "European"},
            {"Style": "E", "Quanto": "No", "Status": "Live"},
            {"Product Type": "Equity Option", "Payoff": "Vanilla", "Rebate": 0.0},
            {"product": "European Put", "strike_type": "Fixed", "averaging": "None"},
            {"Barrier Type": "N/A", "borrow": 0.0, "Cash dividend": None},
        ],
    )
    def test_a_value_that_agrees_passes(self, terms):
        assert price(MARKET, TRADE | terms) == [close(heston())]
        assert price(MARKET, [list(TRADE | terms), [*(TRADE | terms).values()]]) == [
            close(heston())
        ]

    @pytest.mark.parametrize(
        ("label", "value"),
        [
            *(("Exercise Style", value) for value in ("American", "A", "Bermudan")),
            *(("product", v) for v in ("Variance Swap", "Autocall", "Barrier", "Call", "Future")),
            ("strike_type", "floating"),
            *(("status", value) for value in ("Knocked Out", "Cancelled", "Exercised")),
            *(("quanto", value) for value in (True, "USD")),
            ("averaging", "arithmetic"),
            ("rebate", 2.0),
        ],
    )
    def test_any_other_is_refused_even_if_it_is_ignored(self, label, value):
        assert price(MARKET, TRADE | {label: value}) == [VALUE]
        assert price(MARKET, TRADE | {label: value}, "ignore", label) == [VALUE]

    def test_an_unknown_word_passes_only_when_its_label_is_ignored(self):
        terms = TRADE | {"Status": "Four eyes"}
        assert "list it under ignore" in reason(MARKET, terms)
        assert price(MARKET, terms, "ignore", "status") == [close(heston())]

    def test_words_set_the_inputs_that_they_name(self):
        contract = {"K": [105.0] * 3, "T": [1.0] * 3}
        products = table(**contract, Product=["Put", "European Call", "Digital Put"])
        digital = heston(payoff="digital")
        assert price(MARKET, products) == close([heston(), heston(option_type="call"), digital])
        assert price(MARKET, table(**contract, Side=["P"] * 3)) == [close(heston())] * 3
        both = table(**contract, Type=["European"] * 3, **{"Put/Call": ["P"] * 3})
        assert price(MARKET, both) == [close(heston())] * 3

    def test_a_barriers_status_says_that_it_has_knocked(self):
        inputs = (MARKET, TRADE | BARRIER)
        assert price(*inputs, {"status": "Knocked Out"}, model="heston-barrier") == [0]
        assert price(*inputs, {"status": "Knocked In"}, model="heston-barrier") == [VALUE]
        daily = price(*inputs, {"monitoring": "daily"}, model="heston-barrier")
        assert price(*inputs, {"monitoring": "Close"}, model="heston-barrier") == daily

    def test_borrow_adds_to_the_dividend(self):
        assert price(MARKET, TRADE, {"Borrow cost": 0.02}) == [close(heston(dividend=0.03))]


class TestPositions:
    ONE = property(lambda self: heston(spot=110) - heston())

    @pytest.mark.parametrize(
        ("columns", "units"),
        [
            ({"quantity": [10.0, 10.0], "side": ["Buy", "Sell"]}, 0),
            ({"Lots": [3.0, -2.0], "B/S": ["B", "S"], "Multiplier": [100.0, 10.0]}, 280),
            ({"contracts": [1.0, 2.0], "Position": ["Long", "Short"], "notional": [9.0] * 2}, -1),
            ({"Direction": [-1.0, -1.0]}, -2),
        ],
    )
    def test_a_position_is_quantity_times_side_times_multiplier(self, columns, units):
        found = profit(MARKET, TRADE, table(**columns))
        assert found == pytest.approx(units * self.ONE, rel=1e-4, abs=1e-9)
        assert price(MARKET, TRADE, table(**columns)) == [close(heston())] * 2

    @pytest.mark.parametrize(
        "columns",
        [
            {"quantity": [1.0, -1.0], "side": ["Buy", "Buy"]},
            {"side": ["Buy", "Pay"]},
            {"side": ["Buy", None], "id": ["a", "b"]},
            {"multiplier": [100.0, 0.0]},
            {"quantity": [1.0, 2.0], "lots": [1.0, 3.0]},
            {"Ccy": ["USD", "EUR"]},
        ],
    )
    def test_a_sum_that_is_in_doubt_is_refused(self, columns):
        assert profit(MARKET, TRADE, table(**columns)) is VALUE

    def test_a_total_is_no_trade_and_yesterdays_expiry_gains_nothing(self):
        trades = table(
            id=["a", "b", "Grand Total"],
            K=[105.0, 105.0, None],
            T=["2026-01-15", "2025-01-14", None],
            type=["put", "put", None],
            qty=[2.0, 7.0, 9.0],
        )
        found = profit(MARKET, {"as of": "2025-01-15"}, trades)
        assert found == pytest.approx(2 * self.ONE, rel=1e-4)

    def test_a_company_called_total_is_a_trade(self):
        trades = table(underlying=["TOTAL"] * 2, K=[105.0, None], T=[1.0] * 2, type=["put"] * 2)
        assert isinstance(price(MARKET, trades)[1], CellError)


class TestUnderlyings:
    SPOTS = {"AAA": 100.0, "BBB": 120.0, "CCC": 90.0}  # noqa: RUF012
    TRADES = table(Underlying=list(SPOTS), K=[105.0] * 3, T=[1.0] * 3, type=["put"] * 3)
    RATES = {"rate": 0.04, "dividend": 0.01}  # noqa: RUF012

    def expected(self):
        return close(heston(spot=list(self.SPOTS.values())))

    @pytest.mark.parametrize("key", ["underlying", "Ticker", "Symbol", "Name", None])
    def test_a_market_table_is_joined_by_name(self, key):
        market = [
            [key, "spot"],
            ["ccc", 90.0],
            ["ZZZ", 5.0],
            ["AAA US Equity", 100.0],
            ["BBB", 120.0],
        ]
        assert price(self.RATES, market, self.TRADES) == self.expected()

    def test_blocks_serve_the_underlyings_that_they_name(self):
        blocks = [{"underlying": name, "spot": spot} for name, spot in self.SPOTS.items()]
        assert price(self.RATES, *blocks[::-1], self.TRADES) == self.expected()
        wide = [["underlying", "CCC", "BBB", "AAA"], ["spot", 90.0, 120.0, 100.0]]
        assert price(self.RATES, wide, self.TRADES) == self.expected()
        assert price(self.RATES, blocks[0], self.TRADES) == [close(heston()), VALUE, VALUE]
        assert "BBB has no market" in reason(self.RATES, blocks[0], self.TRADES, row=1)

    def test_a_spot_with_no_name_serves_one_underlying_only(self):
        assert "several underlyings (AAA, BBB, CCC)" in reason(MARKET, self.TRADES)
        by_symbol = [["Symbol", *self.TRADES[0][1:]], *self.TRADES[1:]]
        assert "several underlyings" in reason(MARKET, by_symbol)
        assert price(MARKET, self.TRADES[:2]) == [close(heston())]

    def test_a_rows_own_inputs_are_its_market(self):
        trades = [
            [*row, spot] for row, spot in zip(self.TRADES, ["spot", None, 120.0, 90.0], strict=True)
        ]
        assert price(self.RATES, {"underlying": "AAA", "spot": 100.0}, trades) == self.expected()

    def test_rows_are_never_matched_by_their_order(self):
        market = table(underlying=list(self.SPOTS), spot=list(self.SPOTS.values()))
        unnamed = [row[1:] for row in self.TRADES]
        assert "do not name theirs" in reason(self.RATES, market, unnamed)
        assert "listed twice" in reason(self.RATES, [*market, ["AAA", 101.0]], self.TRADES)

    @pytest.mark.parametrize("seed", range(20))
    def test_no_order_of_rows_or_columns_changes_a_result(self, seed):
        random = Random(seed)
        names = random.choices([*self.SPOTS, "DDD"], k=8)
        trades = table(
            id=list(map(str, range(8))),
            ticker=names,
            K=random.choices([95.0, "90%", 110.0] * 3 + [0.9, None], k=8),
            T=random.choices([0.5, "3M", 2.0] * 3 + [30.0], k=8),
            Style=random.choices(["European"] * 4 + ["American"], k=8),
            Delta=[0.5] * 8,
            Theta=[-2.0] * 8,
        )
        trades.append(["sound", "AAA", 100.0, 1.0, "E", 0.5, -2.0])
        market = table(
            underlying=list(self.SPOTS), spot=[*self.SPOTS.values()], r=[0.01, 0.02, 0.03]
        )

        def shuffled(grid):
            order = random.sample(range(len(grid[0])), len(grid[0]))
            rows = [grid[0], *random.sample(grid[1:], len(grid) - 1)]
            return [[row[at] for at in order] for row in rows]

        def results(*grids):
            (book,) = (grid for grid in grids if "id" in grid[0])
            ids = [row[book[0].index("id")] for row in book[1:]]
            cells = [cell if type(cell) is float else -1 for cell in price(*grids)]
            assert cells.count(-1) < len(ids)
            return dict(zip(ids, cells, strict=True))

        assert results(shuffled(trades), shuffled(market)) == close(results(market, trades))


class TestUnits:
    def test_a_percentage_is_a_share_of_todays_spot_under_any_shock(self):
        inputs = ({"spot": 4500.0}, {"T": 1.0})
        assert price(*inputs, "strike", "90%") == price(*inputs, "strike", 4050.0)
        assert profit(*inputs, "strike", "90 %") == profit(*inputs, "strike", 4050.0)
        assert price(*inputs, {"Strike (%)": 90.0}) == price(*inputs, "strike", 4050.0)
        assert heston(strike="105%") == close(heston())

    @pytest.mark.parametrize(
        ("slip", "either", "other"),
        [
            ({"strike": 0.9}, "90%", "0.02%"),
            ({"strike": 90.0}, "90%", "2%"),
            ({"expiry": 30.0}, "30D", "30Y"),
            ({"dividend": 0.26}, "26%", "0.26%"),
            ({"rate": 0.5}, "0.5%", "50%"),
            ({"barrier": 0.7}, "70%", "0.01555555556%"),
        ],
    )
    def test_a_likely_slip_is_refused_with_the_way_to_say_either_thing(self, slip, either, other):
        trade = {"spot": 4500.0, "strike": 4500.0, "expiry": 1.0}
        model = "heston-barrier" if "barrier" in slip else "heston"
        trade |= {"barrier_type": "down-out"} if "barrier" in slip else {}
        assert price(trade | slip, model=model) == [VALUE]
        for text in (either, other):
            assert f" {text}" in reason(trade | slip, model=model)
            assert type(price(trade | dict.fromkeys(slip, text), model=model)[0]) is float

    def test_python_takes_numbers_as_they_are(self):
        assert np.isfinite(heston(strike=0.9, expiry=30, dividend=0.26))

    def test_a_label_or_a_remark_may_state_the_unit(self):
        contract = {"strike": 105.0, "type": "put"}
        assert price(MARKET, contract | {"Expiry (days)": 365.0}) == [close(heston())]
        block = [["expiry", 12.0, "months"], ["rate", 4.0, "%"], ["dividend", 1.0, "%"]]
        assert price({"spot": 100.0}, contract, block) == [close(heston())]

    def test_a_percent_label_over_cells_that_may_be_formatted_is_refused(self):
        assert "may be 0.04% or 4%" in reason({"spot": 100.0, "Rate %": 0.04}, TRADE)
        settled = {"spot": 100.0, "Rate %": 4.0, "Div (%)": 0.1}
        assert price(settled, TRADE) == [close(heston(dividend=0.001))]


def test_a_model_that_failed_validation_is_described_but_never_priced(model_folder):
    proto = onnx.load(minmc_xl.load("heston").path)
    (entry,) = (entry for entry in proto.metadata_props if entry.key == "minmc_card")
    entry.value = entry.value.replace('"passed":true', '"passed":false')
    model_folder.mkdir()
    onnx.save(proto, model_folder / "poor.onnx")
    assert "failed validation" in reason(MARKET, TRADE, model="poor")
    assert ["validation", "FAILED"] in [row[:2] for row in formula("INFO", "poor")]


def test_a_fits_block_may_be_padded_by_an_array_formula():
    padded = [*map(list, HESTON.items()), [NA, NA], [NA, NA]]
    assert column("PRICE", "heston", padded, MARKET, TRADE) == [close(heston())]


@pytest.mark.parametrize("function", ["PRICE", "CHECK"])
def test_rows_beyond_a_formulas_time_say_so_and_are_priced_next_time(function, monkeypatch):
    terms = table(T=[1.0, 6.0 + len(function) / 7 + (function == "CHECK")], K=[100.0] * 2)
    inputs = ("heston-barrier", HESTON, MARKET, BARRIER, terms)
    with monkeypatch.context() as patch:
        patch.setattr("minmc_xl.sheet.functions.SLOW_SECONDS", 0.0)
        cells = formula(function, *inputs)
        assert cells[-1][0] is NUM
        assert "time for those ran out" in why(function, *inputs, at=(len(cells) - 1, 0))
        assert type(formula("PRICE", *inputs)[0][0]) is float
    assert formula(function, *inputs)[-1][0] > 0

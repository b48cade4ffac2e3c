"""Each function's own result, beyond the reading of inputs that they share."""

import json

import numpy as np
import onnx
import pytest

import minmc_xl
from minmc_xl.portfolio.ladder import ladder
from minmc_xl.sheet.functions import FUNCTIONS
from minmc_xl.tables.cells import MAX_TEXT, CellError
from tests.sheet.cells import (
    HESTON,
    MARKET,
    NA,
    NUM,
    TRADE,
    VALUE,
    P,
    column,
    formula,
    heston,
    table,
    why,
)

BOOK = table(strike=[90.0, None, 105.0], expiry=[0.5, None, 1.0], qty=[2.0, None, -3.0])


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_the_function_wizard_can_show_it(function):
    names = [argument.name for argument in function.arguments]
    assert len(set(names)) == len(names)
    assert len(names) + sum(map(len, names)) <= 254
    for described in (function, *function.arguments):
        assert 0 < len(described.description) <= MAX_TEXT


def test_the_wizard_shows_hestons_inputs_in_their_order():
    names = [item.name for item in minmc_xl.load("heston").card.inputs]
    assert [argument.name for argument in FUNCTIONS[0].arguments[1:12]] == names


def test_the_implied_vol_gives_the_same_price_under_black_scholes():
    (vol,) = column("IV", "heston", HESTON, MARKET, TRADE)
    black = formula("CHECK", "black-scholes", vol, MARKET, TRADE)[1][1]
    assert black == pytest.approx(heston(), rel=1e-6)


def test_greeks_have_a_header_and_line_up_with_the_trades():
    header, first, blank, refused = formula("GREEKS", "heston", *P, 100.0, [90.0, None, -1.0], 1.0)
    expected = minmc_xl.load("heston").greeks(**HESTON, spot=100, strike=90, expiry=1)
    assert header == list(expected)
    assert first == pytest.approx([float(value) for value in expected.values()], rel=1e-4)
    assert (blank, refused) == ([None] * 11, [NUM] * 11)
    assert "strike is -1" in why("GREEKS", "heston", *P, 100.0, [90.0, None, -1.0], 1.0, at=(3, 5))


def test_check_agrees_with_a_published_price():
    """Fang and Oosterlee (2008), whose one-year call is worth 5.785155450."""
    inputs = (1.5768, 0.0398, 0.5751, -0.5711, 0.0175, 100.0, 100.0, 1.0)
    header, (ours, reference, difference, error) = formula("CHECK", "heston", *inputs)
    assert header == ["price", "reference", "difference", "reference_error"]
    assert reference == pytest.approx(5.785155450, abs=1e-7)
    assert difference == ours - reference
    assert 0 <= error < 1e-6


def test_explain_says_who_answered_or_why_not():
    network, blank, formula_, refused = column(
        "EXPLAIN", "heston", *P, 100.0, 100.0, [1.0, None, "30Y", 1.0], [0.0, None, 0.0, 5.25]
    )
    assert "network answered" in network
    assert blank is None
    assert formula_.startswith("Priced by formula")
    assert refused.startswith("Refused: rate is 5.25")


class TestLadder:
    SPOTS, VOLS = (-0.1, 0.0, 0.1), (0.0, 0.02)

    def expected(self):
        book = {"strike": [90, 105], "expiry": [0.5, 1]}
        model = minmc_xl.load("heston")
        return ladder(model, self.SPOTS, self.VOLS, [2, -3], **HESTON, **MARKET, **book)

    def cells(self, spots, vols, book=BOOK):
        return formula("LADDER", "heston", spots, vols, HESTON, MARKET, book)

    def test_spot_runs_down_unless_the_shocks_lie_the_other_way(self):
        spots, vols = list(self.SPOTS), list(self.VOLS)
        for shocks in ((spots, [vols]), (spots, vols), ([spots], [vols])):
            assert np.array(self.cells(*shocks)) == pytest.approx(self.expected())
        assert np.array(self.cells([spots], vols)) == pytest.approx(self.expected().T)
        assert self.cells([spots], 0.0) == [pytest.approx(self.expected()[:, 0], abs=1e-4)]

    def test_a_blank_shock_stays_blank_and_a_faulty_one_is_an_error(self):
        cells = self.cells([0.0, None, NA, None], [[0.0, "x"]])
        assert cells == [[0.0, VALUE], [None, None], [VALUE, VALUE]]

    def test_a_cell_with_a_refused_trade_is_an_error_and_says_which(self):
        book = table(strike=[90.0, 105.0], expiry=[0.5, 1.0], v0=[0.09, 0.01])
        inputs = ("heston", 0.05, [[0.0, -0.15]], *P[:4], MARKET, book)
        ((fine, refused),) = formula("LADDER", *inputs)
        assert fine > 0
        assert refused is NUM
        assert "trade 2: with spot +5.00% and vol -15.00%" in why("LADDER", *inputs, at=(0, 1))

    @pytest.mark.parametrize("row", [[95.0, 1.0, None], [95.0, 1.0, NA], [None, 1.0, 0.0]])
    def test_a_faulty_trade_never_leaves_a_partial_sum(self, row):
        cells = self.cells(list(self.SPOTS), 0.0, [*BOOK, row])
        assert all(isinstance(cell, CellError) for (cell,) in cells)

    @pytest.mark.parametrize("label", ["Quantty", "notional"])
    def test_a_label_that_may_be_the_quantity_is_refused(self, label):
        assert self.cells(0.1, 0.0, TRADE | {label: 5.0}) == [[VALUE]]

    def test_one_trade_held_in_several_lots(self):
        lots = formula("LADDER", "heston", 0.1, 0.0, HESTON, MARKET, TRADE, table(qty=[1.0, 2.0]))
        assert lots == [[pytest.approx(3 * (heston(spot=110) - heston()), rel=1e-4)]]

    def test_a_mixed_book_is_the_sum_of_its_models(self):
        def profit(model, *parameters):
            return formula("LADDER", model, 0.1, 0.01, *parameters, MARKET, TRADE)[0][0]

        apart = profit("heston", HESTON) + profit("black-scholes", {"vol": 0.2})
        assert profit(["heston", "black-scholes"], HESTON, {"vol": 0.2}) == pytest.approx(apart)


class TestSolve:
    def test_the_solved_input_is_left_out_or_blank(self):
        for strike in (..., None, 90.0):
            inputs = (*P, 100.0, strike, 1.0, 0.04, 0.01, "put")
            assert column("SOLVE", "heston", "K", heston(), *inputs) == [pytest.approx(105, 1e-5)]

    def test_each_row_has_its_own_target_and_its_own_error(self):
        targets = [heston(), None, -1.0, NA]
        inputs = ("heston", "strike", targets, HESTON, MARKET, {"T": 1.0, "type": "put"})
        assert column("SOLVE", *inputs) == [pytest.approx(105, 1e-5), None, NUM, VALUE]
        assert "no strike gives a price of -1" in why("SOLVE", *inputs, at=(2, 0))

    @pytest.mark.parametrize("name", ["barrier", "option_type", "colour", 3.0, None, ...])
    def test_what_cannot_be_solved_for(self, name):
        assert formula("SOLVE", "heston", name, 5.0, HESTON, MARKET, TRADE) == [[VALUE]]


def test_info_gives_the_inputs_domain_errors_and_hash():
    model = minmc_xl.load("heston")
    rows = formula("INFO", "heston")
    firsts = [row[0] for row in rows]
    assert rows[firsts.index("sha256")][1] == model.sha256
    assert rows[firsts.index("option_type")][4:] == ["call", 11]
    assert {limit.name for limit in model.card.domain} | set(model.card.errors) <= set(firsts)


@pytest.fixture
def users_model(model_folder):
    """Black-Scholes under another name, whose vol is called wobble."""
    proto = onnx.load(minmc_xl.load("black-scholes").path)
    (entry,) = (entry for entry in proto.metadata_props if entry.key == "minmc_card")
    card = json.loads(entry.value.replace('"vol"', '"wobble"'))
    entry.value = json.dumps(card | {"name": "=mine", "reference": None})
    model_folder.mkdir()
    onnx.save(proto, model_folder / "mine.onnx")
    return "mine"


def test_a_users_model_brings_its_own_inputs(users_model):
    expected = formula("PRICE", "black-scholes", 0.2, MARKET, TRADE)
    assert users_model in column("MODELS")
    assert formula("PRICE", users_model, {"Wobble": 0.2}, MARKET, TRADE) == expected
    assert formula("PRICE", users_model, table(wobble=[0.2]), MARKET, TRADE) == expected
    assert formula("PRICE", [users_model, None], {"Wobble": 0.2}, MARKET, TRADE) == expected
    assert "another model's" in why("PRICE", "heston", HESTON, MARKET, TRADE, {"wobble": 0.2})
    assert formula("CHECK", users_model, 0.2, MARKET, TRADE) == [[VALUE]]

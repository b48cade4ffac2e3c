"""Inputs by position and by label, blanks, errors and broadcasting."""

from datetime import date

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

import minmc_xl
from minmc_xl.surrogate.store import bundled_files
from minmc_xl.tables import vocabulary
from minmc_xl.tables.cells import CellError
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

POSITIONAL = [*P, 100.0, 105.0, 1.0, 0.04, 0.01, "put"]


def close(expected):
    """A row's rounding in float32 depends on the size of its batch."""
    return approx(expected, rel=2e-5)


def price(*inputs):
    return column("PRICE", "heston", *inputs)


def test_every_input_by_position():
    assert price(*POSITIONAL) == [close(heston())]


def test_parameters_alone_price_the_papers_call():
    paper = heston(v0=0.04, strike=100, expiry=1 / 12, rate=0, dividend=0, option_type="call")
    assert price(*P[:4]) == price(dict(list(HESTON.items())[:4])) == [close(paper)]
    assert "spot 100" in column("EXPLAIN", "heston", *P[:4])[0]


@pytest.mark.parametrize("spot", [..., None, "", " "])
def test_a_forgotten_or_blank_spot_is_never_100(spot):
    assert isinstance(price(*P, spot, 105.0, 1.0)[0], CellError)
    assert "spot" in why("PRICE", "heston", *P, spot, 105.0, 1.0)


def test_an_omitted_argument_takes_its_default():
    assert price(*P, 100.0, 105.0, 1.0, ..., 0.01, "P") == [close(heston(rate=0))]


@pytest.mark.parametrize("cell", [None, "", True, "abc", *CellError])
@pytest.mark.parametrize("position", range(len(POSITIONAL)))
def test_a_blank_an_error_or_a_boolean_is_never_a_number_or_the_default(position, cell):
    inputs = [*POSITIONAL[:position], cell, *POSITIONAL[position + 1 :]]
    assert isinstance(price(*inputs)[0], CellError)
    labelled = dict(zip([*HESTON, "spot", "K", "T", "r", "q", "type"], inputs, strict=True))
    assert isinstance(price(labelled)[0], CellError)


def test_a_row_against_a_column_is_a_surface():
    strikes, expiries = [90.0, 100.0, 110.0], [0.5, 1.0]
    expected = close(np.array(heston(strike=np.c_[strikes], expiry=expiries)))
    by_position = formula("PRICE", "heston", *P, 100.0, strikes, [expiries], 0.04, 0.01, "put")
    by_label = formula(
        "PRICE", "heston", HESTON, MARKET, "K", strikes, [["T", *expiries]], "type", "put"
    )
    assert np.array(by_position) == expected
    assert np.array(by_label) == expected


def test_blanks_on_the_edges_of_a_surface():
    cells = formula("PRICE", "heston", *P, 100.0, [90.0, None, 99.0, None], [[1.0, "", 2.0, None]])
    assert [[cell is None for cell in row] for row in cells] == [
        [False, True, False],
        [True, True, True],
        [False, True, False],
    ]


def test_blank_rows_are_trimmed_at_the_end_and_kept_inside():
    trades = table(strike=[None, 95.0, "", 105.0, None, ""], expiry=[None, 1.0, None, 1.0, "", " "])
    low, high = heston(strike=[95, 105], option_type="call")
    assert price(HESTON, MARKET, trades) == [None, close(low), None, close(high)]


def test_a_row_with_only_an_id_is_a_trade_with_blank_inputs():
    trades = table(id=["a", "b"], strike=[95.0, None], expiry=[1.0, None])
    assert price(HESTON, MARKET, trades)[1] is NUM


def test_a_column_with_one_filled_cell_is_not_a_value_for_all():
    cells = price(*P, [100.0, None, None, None], [90.0, 95.0, 100.0, 105.0], 1.0)
    assert isinstance(cells[0], float)
    assert cells[1:] == [NUM] * 3


def test_a_one_row_table_with_room_below_it_is_for_all_trades():
    for room in (1, 10):
        market = [list(MARKET), list(MARKET.values()), *[[None] * 3] * room]
        trades = table(K=[105.0] * 4, T=[1.0] * 4, type=["put"] * 4)
        assert price(HESTON, market, trades) == [close(heston())] * 4


def test_ranges_of_different_lengths_are_refused():
    inputs = (*P, 100.0, [90.0, 95.0, 100.0], [1.0, 2.0])
    assert price(*inputs) == [VALUE]
    assert "input 8 is 2 x 1" in why("PRICE", "heston", *inputs)


@pytest.mark.parametrize("bad", [NA, "n/a", True, -5.0, "1,234"])
@pytest.mark.parametrize("row", range(3))
def test_one_bad_row_spoils_no_other(bad, row):
    strikes = [105.0] * 3
    strikes[row] = bad
    cells = price(*P, 100.0, strikes, 1.0, 0.04, 0.01, "put")
    assert isinstance(cells.pop(row), CellError)
    assert cells == [close(heston())] * 2
    assert "strike" in why("PRICE", "heston", *P, 100.0, strikes, 1.0, at=(row, 0))


def test_true_is_not_one_year():
    assert price(*P, 100.0, 105.0, [1.0, True, "1Y"])[1] is VALUE


def test_a_column_of_70000_rows_and_a_whole_column():
    strikes = np.linspace(80, 120, 70_000)
    cells = price(*P, 100.0, [*strikes.tolist(), *[None] * 200_000], 1.0, 0.04, 0.01, "put")
    assert np.array(cells) == close(np.array(heston(strike=strikes)))


def test_every_digit_counts():
    inputs = (*P, 0.9407596, 0.95, 1.0, 0.04, 0.01, "put")
    assert price(*inputs) == [close(heston(spot=0.9407596, strike=0.95))]
    assert price(*inputs) != [close(heston(spot=0.9408, strike=0.95))]


def test_a_date_its_serial_its_text_and_a_tenor_agree():
    expiries = [46_037.0, date(2026, 1, 15), "2026-01-15", "15 Jan 2026", "12M", "365D", 1.0]
    trades = table(expiry=expiries, strike=[105.0] * 7, option_type=["put"] * 7)
    assert price(HESTON, MARKET, {"Valuation Date": 45_672.0}, trades) == [close(heston())] * 7


def test_a_date_needs_a_valuation_date_and_a_sound_one():
    assert "valuation_date" in why("PRICE", "heston", *P, 100.0, 105.0, 46_037.0)
    assert price(*POSITIONAL, {"valuation_date": NA}) == [VALUE]


def test_numbers_kept_as_text():
    assert price(*P, " 100 ", "105.0", "1", "4%", "0,01", "PUT") == [close(heston())]


@pytest.mark.parametrize(
    "names",
    [
        ["κ", "θ", "σ", "ρ", "v₀", "S", "r", "q", "K", "T", "put/call"],
        [
            *("KAPPA ", "Long-run variance", "Vol of vol", "Correlation", "V 0", "Spot (S):"),
            *("Interest rate", "Div Yield", "Strike Price", "Maturity (years)", "Option Type"),
        ],
    ],
)
def test_a_desks_own_names(names):
    values = list((HESTON | MARKET | TRADE).values())
    assert price(dict(zip(names, values, strict=True))) == [close(heston())]
    assert price([names, values]) == [close(heston())]


def test_sigma_is_the_vol_under_black_scholes():
    assert formula("PRICE", "black-scholes", {"σ": 0.2}, MARKET, TRADE) == formula(
        "PRICE", "black-scholes", 0.2, 100.0, 105.0, 1.0, 0.04, 0.01, "put"
    )


@pytest.mark.parametrize(
    "market",
    [
        [["Market data", None], ["spot", 100.0], [None, None], ["r", 0.04], ["q", 0.01]],
        [["Name", "Value"], ["spot", 100.0], ["r", 0.04], ["q", 0.01], [None, None]],
        [["spot", 100.0, "underlying price"], ["r", 0.04, "from Treasury"], ["q", 0.01, None]],
        [[None, "spot", 100.0, None], [None, "r", 0.04, None], [None, "q", 0.01, None]],
        [["Today's market", None, None], ["spot", "r", "q"], [100.0, 0.04, 0.01]],
        [["ticker", "spot", "r", "q"], ["K", 100.0, 0.04, 0.01]],
        [[None, "spot", "r", "q"], [0.0, 100.0, 0.04, 0.01], [None] * 4],
        [["spot", 100.0, None], [None] * 3, ["rate", "notes", "q"], [0.04, NA, 0.01]],
    ],
)
def test_blocks_and_tables_as_people_lay_them_out(market):
    assert price(HESTON, market, TRADE) == [close(heston())]


def test_two_blocks_side_by_side_are_refused_and_not_half_read():
    assert "side by side" in why("PRICE", "heston", HESTON, TRADE, [["S", 100.0, "r", 0.04]])


def test_labels_may_follow_positions_but_not_lead_them():
    assert price(*P, MARKET, TRADE) == [close(heston())]
    assert "must come first" in why("PRICE", "heston", HESTON, 100.0, 105.0, 1.0)


@pytest.mark.parametrize("label", ["Interest", "divdend", "Rate (bp)", None, NA])
def test_an_unknown_label_is_refused_whatever_else_is_given(label):
    assert price(HESTON, {"spot": 100.0, label: 0.05}, TRADE) == [VALUE]
    assert price(HESTON, MARKET | {label: 0.05}, TRADE) == [VALUE]


def test_an_unknown_label_straight_after_positions_is_no_rate():
    inputs = (*P, 100.0, 105.0, 1.0, {"divdend": 0.02})
    assert price(*inputs) == [VALUE]
    assert "did you mean dividend?" in why("PRICE", "heston", *inputs)


def test_explain_names_what_was_assumed():
    assert "rate 0" in column("EXPLAIN", "heston", *P, 100.0, 105.0, 1.0)[0]


def test_bystanders_are_passed_over():
    trades = table(ID=["a"], Book=["b"], Notes=["=1+1"], quantity=[5.0], K=[105.0], T=[1.0])
    assert price(*P, 100.0, trades) == [close(heston(rate=0, dividend=0, option_type="call"))]


@pytest.mark.parametrize("label", ["barrier", "vol", "Jump Intensity", "fixings", "hurst"])
def test_another_models_input_is_refused_even_with_every_input_given(label):
    assert price(*POSITIONAL, {label: 1.0}) == [VALUE]
    assert "another model's" in why("PRICE", "heston", *POSITIONAL, {label: 1.0})


def test_more_positions_than_the_model_has_are_refused():
    assert price(*POSITIONAL, 120.0) == [VALUE]


@pytest.mark.parametrize("name", bundled_files())
def test_every_bundled_input_is_known_without_opening_its_model(name):
    for item in minmc_xl.load(name).card.inputs:
        assert vocabulary.name_of(item.name) == item.name
        assert not any(map(vocabulary.is_word, item.choices))


def test_an_input_given_twice_must_agree():
    same = {"S": "100", "type": "P", "T": "12M"}
    assert price(*POSITIONAL, same) == [close(heston())]
    assert price(*POSITIONAL, table(spot=[100.0, 101.0, NA])) == [close(heston()), VALUE, VALUE]
    assert "given twice" in why("PRICE", "heston", *POSITIONAL, {"type": "call"})


def test_a_forward_and_a_discount_factor():
    market = {"F": 100 * np.exp(0.03).item(), "DF": np.exp(-0.04).item()}
    assert price(HESTON, market, TRADE) == [close(heston())]


def test_a_failed_function_as_an_argument_passes_its_reason_on():
    failed = [[VALUE, "the quotes have no strikes"]]
    assert "have no strikes" in why("PRICE", "heston", failed, MARKET, TRADE)
    assert price(*POSITIONAL, MARKET, failed) == [VALUE]


@pytest.mark.parametrize("model", ["hestn", "=1+1", None, NA, 3.0, ...])
def test_a_model_that_is_none(model):
    assert formula("PRICE", model, *POSITIONAL) == [[VALUE]]
    assert "model" in column("EXPLAIN", model, *POSITIONAL)[0]


def test_too_many_trades_are_refused_before_any_work():
    assert "the limit is" in why("PRICE", "heston", *P, 100.0, [100.0] * 3000, [[1.0] * 3000])


class TestMixedBooks:
    MODELS = ("heston", "Black-Scholes", "heston")

    def expected(self):
        black = minmc_xl.load("black-scholes").price(vol=0.2, **MARKET, **TRADE)
        return [close(heston()), close(float(black)), close(heston())]

    def test_a_model_column_with_blanks_for_what_a_model_lacks(self):
        parameters = {name: [value, None, value] for name, value in HESTON.items()}
        trades = table(model=self.MODELS, vol=["", 0.2, None], **parameters)
        assert column("PRICE", ..., trades, MARKET, TRADE) == self.expected()
        assert column("PRICE", trades, MARKET, TRADE) == self.expected()

    def test_a_range_of_names_with_one_block_of_parameters_for_all(self):
        cells = column("PRICE", [*self.MODELS, None], HESTON, {"vol": 0.2}, MARKET, TRADE)
        assert cells == self.expected()

    def test_a_filled_cell_that_the_rows_model_lacks_is_refused(self):
        cells = column(
            "PRICE", list(self.MODELS), HESTON, table(vol=[0.2, 0.2, None]), MARKET, TRADE
        )
        assert cells == [VALUE, *self.expected()[1:]]

    def test_an_unknown_or_incomplete_model_spoils_its_own_rows_only(self):
        inputs = (["heston", "sabr", "black-scholes"], HESTON, MARKET, TRADE)
        assert column("PRICE", *inputs) == [close(heston()), VALUE, VALUE]
        words = column("EXPLAIN", *inputs)
        assert "no model 'sabr'" in words[1]
        assert "vol is missing" in words[2]

    def test_a_model_given_twice_must_agree(self):
        assert price(HESTON, MARKET, TRADE, table(model=self.MODELS))[:2] == [
            close(heston()),
            VALUE,
        ]

    def test_greeks_leave_blank_the_parameters_that_a_model_lacks(self):
        header, *rows = formula("GREEKS", list(self.MODELS), HESTON, {"vol": 0.2}, MARKET, TRADE)
        first, second = (dict(zip(header, row, strict=True)) for row in rows[:2])
        assert (first["d_vol"], second["d_kappa"]) == (None, None)
        assert second["d_vol"] == close(second["vega"])

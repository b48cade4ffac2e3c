"""The contracts and models with inputs of their own, through the sheet."""

import pytest

import minmc_xl
from minmc_xl.tables.cells import CellError
from tests.benchmarks.sheet import mixed_book
from tests.sheet.cells import HESTON, MARKET, NA, NUM, VALUE, P, column, formula, heston, table, why

VANILLA = (*P, 100.0, 105.0, 1.0, 0.04, 0.01, "put")
UP_OUT = {"K": 100.0, "T": 1.0, "barrier_type": "Up-and-Out"}


def test_further_inputs_follow_hestons_by_position():
    (pair,) = formula("PRICE", "heston-barrier", *VANILLA, 85.0, [["down-out", "down-in"]])
    assert sum(pair) == pytest.approx(heston(), abs=0.05)
    assert column("PRICE", "heston-barrier", *VANILLA, 85.0, "down-out", "daily", True) == [0]
    assert column("PRICE", "heston-asian", *VANILLA, 1.0) == [pytest.approx(heston(), abs=0.05)]


def test_a_new_asian_may_leave_its_past_blank_but_never_an_error():
    past = table(
        past_fixings=[0.0, 0.0, 3.0, 3.0],
        past_average=[None, NA, None, 98.0],
        first_fixing=[None, None, "1M", "1M"],
    )
    new, faulty, unknown, seasoned = column("PRICE", "heston-asian", *VANILLA, 12.0, past)
    assert (faulty, unknown) == (VALUE, NUM)
    assert new == pytest.approx(column("PRICE", "heston-asian", *VANILLA, 12.0)[0], rel=1e-5)
    assert seasoned != pytest.approx(new, rel=1e-3)


def test_rough_bergomi_takes_labels_only():
    parameters = {"H": 0.1, "η": 1.9, "ρ": -0.7, "v0": 0.04, "θ": 0.04, "κ": 1.0}
    assert 0.1 < column("IV", "rough-bergomi", parameters, MARKET, {"K": 100.0, "T": 1.0})[0] < 0.2
    assert "by label only" in why("PRICE", "rough-bergomi", *parameters.values())


def test_an_exotic_has_no_implied_vol_and_spoils_no_european():
    terms = table(fixings=[None, 12.0])
    european, asian = column("IV", ["heston", "heston-asian"], *VANILLA, terms)
    assert (0 < european < 1, asian) == (True, VALUE)


@pytest.mark.parametrize(
    ("kind", "level"), [("up-out", 118.0), ("up-in", 125.0), ("down-out", 96.0)]
)
def test_solving_for_a_barrier(kind, level):
    inputs = (HESTON, MARKET, UP_OUT | {"barrier_type": kind})
    (target,) = column("PRICE", "heston-barrier", *inputs, "barrier", level)
    found = column("SOLVE", "heston-barrier", "barrier", target, *inputs)
    assert found == [pytest.approx(level, rel=1e-4)]


def test_no_barrier_is_worth_more_than_the_vanilla():
    inputs = ("heston-barrier", "barrier", 20.0, HESTON, MARKET, UP_OUT)
    assert "the price runs from 0 to" in why("SOLVE", *inputs)


def test_solving_a_forward_start_for_its_moneyness_and_its_start():
    trade = {"moneyness": 1.03, "start": 0.4, "expiry": 1.0}
    target = minmc_xl.load("heston-forward-start").price(**HESTON, **MARKET, **trade).item()
    for name in ("moneyness", "start"):
        others = {label: value for label, value in trade.items() if label != name}
        found = column("SOLVE", "heston-forward-start", name, target, HESTON, MARKET, others)
        assert found == [pytest.approx(trade[name], rel=1e-3)]


def test_a_shock_through_a_knock_out_barrier_loses_the_whole_price():
    inputs = (HESTON, MARKET, UP_OUT, {"barrier": 115.0})
    (price,) = column("PRICE", "heston-barrier", *inputs)
    assert column("LADDER", "heston-barrier", 0.2, 0.0, *inputs) == [pytest.approx(-price)]


def test_a_mixed_books_ladder_has_no_hole():
    book = table(**{name: values.tolist() for name, values in mixed_book(60).items()})
    spots, vols = [-0.2, -0.1, 0.1, 0.2], [[-0.05, 0.0, 0.05]]
    cells = formula("LADDER", ..., spots, vols, HESTON, MARKET, book)
    assert (len(cells), len(cells[0])) == (4, 3)
    assert not [cell for row in cells for cell in row if isinstance(cell, CellError)]

import numpy as np
import pytest

import minmc_xl
from minmc_xl.portfolio import ladder as module
from minmc_xl.portfolio.ladder import ladder

HESTON = {"kappa": 2, "theta": 0.04, "sigma": 0.5, "rho": -0.7, "v0": 0.03}
BOOK = {"spot": 100, "strike": [90, 100, 115], "expiry": [0.5, 1, 2], "rate": 0.03}


@pytest.fixture
def heston():
    return minmc_xl.load("heston")


def test_each_cell_is_the_book_repriced_by_the_reference(heston, monkeypatch):
    monkeypatch.setattr(module, "BATCH_ROWS", 7)
    quantity, spots, vols = np.array([2, -1, 3]), [-0.2, 0, 0.1], [-0.05, 0, 0.02, 0.1]

    def value(spot, vol):
        moved = {name: (HESTON[name] ** 0.5 + vol) ** 2 for name in ("v0", "theta")}
        book = heston.book(HESTON | BOOK | moved | {"spot": 100 * (1 + spot)})
        return heston.check(book).values["reference"] @ quantity

    profit = ladder(heston, spots, vols, quantity, **HESTON, **BOOK)
    expected = [[value(spot, vol) - value(0, 0) for vol in vols] for spot in spots]
    assert profit == pytest.approx(np.array(expected), abs=0.1)
    assert profit[1, 1] == 0


@pytest.mark.parametrize(
    ("name", "parameters"), [("heston", HESTON), ("black-scholes", {"vol": 0.2})]
)
def test_small_shocks_give_delta_and_vega(name, parameters):
    model = minmc_xl.load(name)
    greeks = model.greeks(**parameters, **BOOK)
    profit = ladder(model, [-0.01, 0, 0.01], [-0.005, 0, 0.005], **parameters, **BOOK)
    assert (profit[2, 1] - profit[0, 1]) / 2 == pytest.approx(greeks["delta"].sum(), rel=2e-3)
    assert (profit[1, 2] - profit[1, 0]) / 0.01 == pytest.approx(greeks["vega"].sum(), rel=2e-3)


def test_a_call_less_a_put_moves_as_the_spot_does(heston):
    pair = {"spot": 100, "strike": 100, "expiry": 1, "option_type": ["call", "put"]}
    profit = ladder(heston, [-0.2, 0.3], [0, 0.05], [1, -1], **HESTON, **pair)
    assert profit == pytest.approx(np.array([[-20, -20], [30, 30]]), abs=1e-4)


@pytest.mark.parametrize(
    ("spots", "vols", "changes", "message"),
    [
        (0, -0.18, {}, "trade 0: .* vol -18.00%, its vol would be negative"),
        (-1.5, 0, {}, "spot is -50"),
        (0, 0, {"strike": [90, -1, 100]}, "trade 1: strike is -1"),
        (np.nan, 0, {}, "spot_shocks must hold finite numbers"),
        (0, 0, {"quantity": [1, 2]}, "quantity has shape"),
        (np.zeros(10_000), np.zeros(10_000), {}, "the limit is"),
    ],
)
def test_refusals(heston, spots, vols, changes, message):
    with pytest.raises(minmc_xl.InputError, match=message):
        ladder(heston, spots, vols, **HESTON | BOOK | changes)

"""What holds for any cells at all."""

import math

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from minmc_xl.sheet.functions import FUNCTIONS
from minmc_xl.tables import vocabulary
from minmc_xl.tables.cells import MAX_TEXT, CellError
from tests.sheet.cells import HESTON, MARKET, TRADE, column, grid, table

seeded = settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))

LABELS = [*vocabulary.NAMES, "K", "T", "σ", "id", "notes", "value", "Interest", "iv", "side"]
TEXTS = ["heston", "black-scholes", "call", "P", "3M", "2026-01-15", "5%", "1,234", "", " ", "=A1"]
plausible = st.sampled_from([0.0, 0.04, 0.2, -0.7, 1.0, 2.0, 90.0, 100.0, 45_672.0, 46_037.0])
cells = st.one_of(
    plausible,
    st.none(),
    st.sampled_from(LABELS),
    st.sampled_from(TEXTS),
    st.floats(),
    st.booleans(),
    st.sampled_from(CellError),
    st.text(max_size=6),
    st.just("x" * 300),
)
any_grid = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1, max_size=4)
)

_QUOTES = table(
    expiry=[0.5] * 3 + [1.0] * 3,
    strike=[90.0, 100.0, 110.0] * 2,
    forward=[100.0] * 6,
    iv=[0.22, 0.2, 0.19, 0.215, 0.2, 0.192],
)
_TRADES = table(model=["heston", "black-scholes"], K=[95.0, 105.0], T=["6M", 1.0], qty=[1.0, -2.0])
_SOUND = {
    "model": "heston",
    "spot_shocks": [-0.1, 0.1],
    "vol_shocks": [[0.0, 0.01]],
    "input_name": "strike",
    "target_price": 5.0,
    "quotes": _QUOTES,
    "settings": {"weights": "equal"},
    "parameters": HESTON,
}
_SOUND_INPUTS = [
    ("heston", [*HESTON.values(), 100.0, [95.0, 105.0], [[0.5, 1.0]], 0.04, 0.01, "put"]),
    ("heston", [HESTON, MARKET, TRADE]),
    (..., [HESTON, {"vol": 0.2}, MARKET, _TRADES]),
]


@st.composite
def arguments(draw, function):
    """A call that works, with a few of its cells or whole arguments replaced by anything."""
    names = [argument.name for argument in function.arguments]
    given = [_SOUND[name] for name in names if name in _SOUND]
    if "kappa" in names:
        model, inputs = draw(st.sampled_from(_SOUND_INPUTS))
        given = [model, *given[1:], *inputs, ...]
    grids = [one and [list(row) for row in one] for one in map(grid, given)]
    for _ in range(draw(st.integers(0, 4)) if grids else 0):
        at = draw(st.integers(0, len(grids) - 1))
        if grids[at] is None or draw(st.booleans()):
            grids[at] = draw(st.none() | any_grid)
        else:
            row = grids[at][draw(st.integers(0, len(grids[at]) - 1))]
            row[draw(st.integers(0, len(row) - 1))] = draw(cells)
    return grids


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_any_cells_give_a_rectangle_of_values_and_explained_errors(function, caplog):
    @settings(seeded, max_examples=60 if function.slow else 200)
    @given(arguments(function))
    def check(grids):
        answer = function.answer(*grids)
        assert not caplog.records, "an exception other than InputError was raised"
        assert len({len(row) for row in answer.cells}) == 1
        assert answer.cells[0]
        for down, row in enumerate(answer.cells):
            for across, cell in enumerate(row):
                assert cell is None or type(cell) in (float, str, bool, CellError)
                assert not isinstance(cell, float) or math.isfinite(cell)
                assert not isinstance(cell, str) or len(cell) <= MAX_TEXT
                if isinstance(cell, CellError):
                    assert answer.reason(down, across).strip()

    check()


rows = st.tuples(
    st.floats(1, 400) | cells,
    st.floats(0, 30) | cells,
    st.sampled_from(["call", "put"]) | cells,
)


@settings(seeded, max_examples=100)
@given(st.lists(rows, min_size=1, max_size=6))
@example([(100.0, 1.0, "call"), (100.0, True, "call"), (100.0, 1.0, 1.0)])
def test_a_price_is_within_its_bounds_and_does_not_depend_on_its_neighbours(trades):
    def price(rows):
        return column("PRICE", "heston", HESTON, MARKET, [["K", "T", "type"], *map(list, rows)])

    together = price([*trades, (100.0, 1.0, "call")])
    for trade, cell in zip(trades, together, strict=False):
        alone = price([trade])[0]
        if isinstance(cell, float):
            assert cell == pytest.approx(alone, rel=1e-4, abs=1e-6)
            assert cell >= 0
            assert cell <= 100 or cell <= float(trade[0])
        else:
            assert isinstance(alone, CellError)


@settings(seeded, max_examples=300)
@given(st.text(max_size=100) | st.text("κσ()[]%_ /-KT0v₀", max_size=8))
def test_any_label_has_one_meaning_whatever_its_case_and_spaces(label):
    name = vocabulary.name_of(label)
    assert name is None or name in vocabulary.NAMES
    if label.isascii():
        assert vocabulary.name_of(f" {label.swapcase()} ") == name


def test_an_unforeseen_failure_is_an_error_cell_and_is_logged(monkeypatch, caplog):
    def fail(name):
        raise MemoryError

    monkeypatch.setattr("minmc_xl.portfolio.model_names.load", fail)
    assert column("PRICE", "heston", HESTON, MARKET, TRADE) == [CellError.VALUE]
    assert caplog.records[0].exc_info[0] is MemoryError

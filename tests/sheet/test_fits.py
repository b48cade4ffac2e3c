"""Quotes and calibration in cells, and the ribbon's pages."""

import numpy as np
import pytest

import minmc_xl
from minmc_xl.calibration import model_vols
from minmc_xl.sheet import macros
from minmc_xl.sheet.pages import Area
from minmc_xl.surrogate.store import bundled_files
from minmc_xl.tables.cells import CellError
from tests.sheet.cells import HESTON, MARKET, NA, TRADE, VALUE, column, formula, grid, heston, table


def surface(expiries):
    """Quotes that QuantLib's Heston prices fit exactly."""
    expiry = np.repeat(expiries, 5)
    strike = 100 * np.exp(np.tile([-0.25, -0.12, 0, 0.08, 0.15], len(expiries)) * expiry**0.5)
    flat = minmc_xl.Quotes(expiry=expiry, strike=strike, forward=100, iv=0.2)
    vols = model_vols("heston", flat, HESTON)
    columns = {"expiry": expiry, "strike": strike, "forward": flat.forward, "iv": vols}
    return table(**{name: values.tolist() for name, values in columns.items()})


@pytest.fixture(scope="module")
def quotes():
    return surface([0.25, 1, 2])


def test_a_calibration_goes_straight_into_a_price(quotes):
    fit = formula("CALIBRATE", "heston", [*quotes, [None] * 4])
    values = dict(fit)
    assert {name: values[name] for name in HESTON} == pytest.approx(HESTON, rel=1e-2)
    assert (values["quotes_used"], values["converged"], values["warnings"]) == (15, True, "none")
    call = column("PRICE", "heston", fit, MARKET, {"K": 105.0, "T": 1.0})
    assert call == [pytest.approx(heston(option_type="call"), rel=1e-3)]


def test_a_calibrations_blocks_carry_its_forwards(quotes):
    page = macros.calibration_page("heston", quotes)
    for block in (formula("CALIBRATE", "heston", quotes), read(drawn(page), page.names[0][1])):
        assert column("PRICE", "heston", block, TRADE) == [
            pytest.approx(heston(rate=0, dividend=0), abs=0.02)
        ]
        assert column("PRICE", "heston", block[:-1], TRADE) == [VALUE]


@pytest.mark.parametrize(
    "settings",
    [
        {"Fix kappa": 1.0, "weights": "vega"},
        [["Settings", None], ["fix kappa", 1.0], [None, None]],
        [["Name", "Value"], ["fix kappa", 1.0]],
        [["fix kappa", "weights"], [1.0, "vega"]],
    ],
)
def test_settings_as_a_block_or_a_table(quotes, settings):
    assert dict(formula("CALIBRATE", "heston", quotes, settings))["kappa"] == 1
    assert len(formula("QUOTES", quotes, settings)) == len(quotes)


def test_an_earlier_result_is_a_start(quotes):
    fit = formula("CALIBRATE", "heston", quotes)
    for block in (fit, fit[:-2], [*fit, [NA, NA]]):  # as array formulas of any height give it
        assert dict(formula("CALIBRATE", "heston", quotes, block))["rmse"] < 1e-5


def test_a_warning_moves_no_row_and_the_market_comes_last(quotes):
    warned = formula("CALIBRATE", "heston", quotes[:6], {"fix kappa": 2.0})
    assert "One expiry" in dict(warned)["warnings"]
    for fit in (warned, formula("CALIBRATE", "heston", quotes)):
        labels = [label for label, _ in fit]
        assert labels[17:20] == ["fitted_model", "notes", "market_rows"]
        assert all(label.startswith("market_") for label in labels[19:])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"spot": NA}, "spot is the error #N/A"),
        ({"spot": None}, "spot is blank"),
        ({"min expiri": 0.1}, "did you mean min_expiry"),
        (0.05, "a name beside each value"),
    ],
)
def test_a_failure_is_an_error_with_its_reason_beside_it(quotes, settings, message):
    for call in (("CALIBRATE", "heston"), ("QUOTES",)):
        ((error, reason),) = formula(*call, quotes, settings)
        assert error is VALUE
        assert message in reason


def test_quotes_lists_what_was_dropped_and_can_be_calibrated_to(quotes):
    header, *rows = cleaned = formula("QUOTES", [*quotes, [1.0, 100.5, 100.0, NA]])
    assert header[-1] == "dropped"
    assert [row[-1] for row in rows[:-1]] == [None] * 15
    assert rows[-1][0] == 17
    assert rows[-1][-1]
    assert dict(formula("CALIBRATE", "heston", cleaned))["quotes_used"] == 15


def test_residuals_are_model_less_market(quotes):
    header, *rows = formula("RESIDUALS", "heston", quotes, HESTON | {"v0": 0.04})
    assert header == ["expiry", "strike", "market_iv", "model_iv", "difference"]
    assert [row[2] for row in rows] == [row[3] for row in quotes[1:]]
    assert all(0 < row[4] == row[3] - row[2] for row in rows)
    fit = formula("CALIBRATE", "heston", quotes)
    differences = [row[4] for row in formula("RESIDUALS", "heston", quotes, fit)[1:]]
    assert np.sqrt(np.mean(np.square(differences))) == pytest.approx(dict(fit)["rmse"], abs=1e-8)


@pytest.mark.parametrize("changes", [{"rho": None}, {"rho": NA}, {"ρ": 0.1}, {"barrier": 1.0}])
def test_residuals_need_sound_parameters(quotes, changes):
    assert formula("RESIDUALS", "heston", quotes, HESTON | changes)[0][0] is VALUE


def drawn(page):
    cells = {}
    for block in page.blocks:
        for row, line in enumerate(block.cells, start=block.row):
            for at, cell in enumerate(line, start=block.column):
                assert (row, at) not in cells, "two blocks overlap"
                cells[row, at] = cell
    return cells


def read(cells, area):
    rows, columns = (range(start, start + size) for start, size in (area[::2], area[1::2]))
    return [[cells[row, at] for at in columns] for row in rows]


def test_the_calibration_page_names_its_parameters_and_charts_each_expiry(quotes):
    page = macros.calibration_page("heston", quotes)
    cells = drawn(page)
    ((name, area),) = page.names
    assert name == "heston_parameters"
    assert column("PRICE", "heston", read(cells, area), MARKET, TRADE) == [
        pytest.approx(heston(), rel=1e-3)
    ]
    assert len(page.charts) == 3
    market, model = page.charts[1].series
    assert read(cells, market.x) == [[row[1]] for row in quotes[6:11]]
    assert read(cells, market.y) == [[row[3]] for row in quotes[6:11]]
    assert np.array(read(cells, model.y)) == pytest.approx(np.array(read(cells, market.y)), 1e-4)


def test_the_calibration_page_shows_warnings_and_refuses_what_is_no_quotes(quotes):
    texts = drawn(macros.calibration_page("heston", quotes[:6])).values()
    assert any(str(text).startswith("Warning: One expiry") for text in texts)
    with pytest.raises(minmc_xl.InputError):
        macros.calibration_page("heston", [[1.0]])


def test_very_many_expiries_share_charts():
    page = macros.calibration_page("heston", surface(np.linspace(0.1, 3, 50)))
    assert [len(chart.series) for chart in page.charts] == [4] * 25


@pytest.mark.parametrize("model", bundled_files())
def test_a_template_prices_its_example_trades(model):
    page = macros.template_page(model)
    cells = drawn(page)
    assert not [cell for cell in cells.values() if isinstance(cell, CellError)]
    assert sum("network answered" in str(cell) for cell in cells.values()) == 3
    assert {item.name for item in minmc_xl.load(model).card.inputs} <= set(cells.values())
    assert all(len(block.formula or "") <= 255 for block in page.blocks)


def test_explaining_a_cell_of_a_result():
    grids = [grid(one) for one in ("heston", HESTON, MARKET, table(K=[100.0, -1.0], T=[1.0, 1.0]))]
    assert "network answered" in macros.explain("MINMC_PRICE", grids)
    assert "strike is -1" in macros.explain("minmc_price", grids, 1, 0)
    assert "beyond it" in macros.explain("MINMC_PRICE", grids, 2, 0)
    with pytest.raises(minmc_xl.InputError):
        macros.explain("SUM", grids)


def test_addresses():
    assert Area(0, 0).address == "$A$1"
    assert Area(9, 25, 2, 678).address == "$Z$10:$AAA$11"

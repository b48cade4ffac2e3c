"""The ribbon's buttons, run by a VBA interpreter."""

import shutil
from xml.etree import ElementTree

import pytest
from pyopenvba.apps.excel import Workbook, Worksheet
from pyopenvba.apps.excel._model import Workbooks
from pyopenvba.interpreter._values import error

import minmc_xl
from minmc_xl.sheet.macros import template_page
from tests.hosts.excel import members, plain, to_vba
from tests.hosts.trades import HESTON, PARAMETERS, column, parameters_in, quotes


def sheets(excel):
    return [sheet.name for sheet in excel.book.sheets_]


def named(excel, name):
    return excel.book.vba_get("Names", [name]).vba_get("RefersToRange")


def select_quotes(excel, address=None):
    table = excel.put("B2", quotes())
    (excel.range(address) if address else table).vba_get("Select")


@pytest.mark.parametrize("selection", [None, "C5", "B:F"])
def test_calibrate_draws_a_named_fit_that_formulas_can_use(excel, selection):
    select_quotes(excel, selection)
    assert excel.press("calibrate.heston", "heston") == ""
    assert sheets(excel) == ["Sheet1", "heston fit"]
    assert excel.values(excel.range("B2:F16")) == quotes()

    block = named(excel, "heston_parameters")
    assert parameters_in(excel.values(block)) == pytest.approx(PARAMETERS, rel=0.2)
    market = excel.put("H1", [["strike", quotes()[2][1]], ["expiry", 1.0]])
    assert excel.call("MINMC_IV", "heston", block, market) == pytest.approx(
        quotes()[2][4], abs=2e-3
    )


def test_each_expiry_gets_a_chart_of_market_against_model(excel):
    select_quotes(excel)
    excel.press("calibrate.heston", "heston")
    charts = [frame.parts["Chart"] for frame in excel.charts["heston fit"].added]
    assert len(charts) == 2
    for chart, expiry in zip(charts, (0.25, 1.0), strict=True):
        market, model = (series.values for series in chart.parts["SeriesCollection"].added)
        quoted = [row for row in quotes() if row[0] == expiry]
        assert plain(market["XValues"]) == [[row[1]] for row in quoted]
        assert plain(market["Values"]) == [[pytest.approx(row[4])] for row in quoted]
        assert plain(model["Values"]) == [[pytest.approx(r[4], abs=2e-3)] for r in quoted]
        assert "Expiry" in chart.parts["ChartTitle"].values["Text"]
        assert 0 < chart.parts["Axes", 1].values["MinimumScale"] < 85


def test_market_draws_the_quotes_forwards_and_surface(excel):
    select_quotes(excel, "C5")
    assert excel.press("market.quotes") == ""
    assert sheets(excel) == ["Sheet1", "Vol surface"]
    charts = [frame.parts["Chart"] for frame in excel.charts["Vol surface"].added]
    for chart, expiry in zip(charts, (0.25, 1.0), strict=True):
        _, surface = (series.values for series in chart.parts["SeriesCollection"].added)
        quoted = [[pytest.approx(row[4], abs=1e-3)] for row in quotes() if row[0] == expiry]
        assert plain(surface["Values"]) == quoted


def test_a_second_selected_block_holds_the_settings(excel):
    excel.put("H1", [["fix kappa", 3.0]])
    select_quotes(excel, "H1:I1,B2:F16")
    assert excel.press("calibrate.heston", "heston") == ""
    assert dict(excel.values(named(excel, "heston_parameters")))["kappa"] == 3


def test_a_second_fit_leaves_the_first_and_its_name_alone(excel):
    for _ in range(2):
        excel.sheet.vba_get("Activate")
        select_quotes(excel)
        excel.press("calibrate.heston", "heston")
    assert sheets(excel) == ["Sheet1", "heston fit 2", "heston fit"]
    assert named(excel, "heston_parameters").sheet.name == "heston fit"
    assert named(excel, "heston_parameters_2").sheet.name == "heston fit 2"


def test_a_refusal_shows_its_reason_and_changes_nothing(excel):
    excel.put("A1", [["apples", "pears"], [1.0, 2.0]]).vba_get("Select")
    before = excel.book.describe()
    assert "strike" in excel.press("calibrate.heston", "heston")
    assert excel.book.describe() == before


def test_a_failure_while_drawing_leaves_the_workbook_as_it_was(excel):
    def no_charts(sheet):
        raise error(1004, "charts are unavailable")

    select_quotes(excel)
    excel.book.vba_set("Saved", True)
    before = excel.book.describe()
    with members(Worksheet, ChartObjects=no_charts):
        assert "charts are unavailable" in excel.press("calibrate.heston", "heston")
    assert excel.book.describe() == before
    assert excel.app.evaluate("ActiveWorkbook.Saved And Application.ScreenUpdating")
    assert excel.app.evaluate("Application.DisplayAlerts")


def test_a_protected_workbook_gets_a_message(excel):
    with members(Workbook, ProtectStructure=lambda _: True):
        assert "protected" in excel.press("template.1", "heston")
    assert sheets(excel) == ["Sheet1"]


def test_the_template_holds_its_inputs_and_array_formulas(excel):
    assert excel.press("template.1", "heston") == ""
    sheet = excel.book.sheets_[1]
    for block in template_page("heston").blocks:
        area = excel.range(block.area.address, sheet)
        if block.formula:
            assert area.vba_get("FormulaArray") == "=" + block.formula.removeprefix("=")
        elif block.cells[0][0] is not None:
            assert area.vba_get("Cells", [to_vba(1), to_vba(1)]).vba_value() == block.cells[0][0]


def test_a_models_name_stays_text_in_the_menu_and_the_sheet(excel, link_home):
    name = '=1+1 & "<x>'
    copy = shutil.copy(minmc_xl.load("heston").path, link_home / f"{name}.onnx")
    try:
        buttons = ElementTree.fromstring(excel.menu("template.menu"))
        (button,) = (button for button in buttons if button.get("label") == name)
        assert excel.press(button.get("id"), button.get("tag")) == ""
    finally:
        copy.unlink()
    used = excel.book.sheets_[1].vba_get("Range", ["A1:B8"])
    assert name in [cell for row in excel.values(used) for cell in row]
    assert used.vba_get("HasFormula") is False


def test_explain_gives_the_reason_for_the_selected_row(excel):
    strikes = excel.put("A1", column([90.0, -5.0, 110.0]))
    excel.enter(excel.range("C1:C3"), lambda: excel.call("MINMC_PRICE", *HESTON, 100, strikes, 1))
    excel.range("C2").vba_get("Select")
    assert "strike is -5" in excel.press("explain.cell")
    excel.range("C3").vba_get("Select")
    assert "strike is" not in excel.press("explain.cell")
    excel.range("A1").vba_get("Select")
    assert "no MINMC function" in excel.press("explain.cell")


def test_explain_finds_the_inner_call_that_failed(excel):
    def nested():
        fit = excel.call("MINMC_CALIBRATE", "hestn", excel.put("A1", quotes()))
        excel.call("MINMC_PRICE", "heston", to_vba(fit))

    excel.enter(excel.range("H1"), nested)
    excel.range("H1").vba_get("Select")
    message = excel.press("explain.cell")
    assert message.startswith("MINMC_CALIBRATE")
    assert "hestn" in message


def test_an_example_is_written_once_and_opened(excel, link_home):
    opened = []
    assert 'tag="pricer"' in excel.menu("example.menu")
    path = link_home / "Documents" / "MinMC examples" / "pricer.xlsx"
    with members(Workbooks, Open=lambda _, name: opened.append(name)):
        assert excel.press("example.1", "pricer") == ""
        assert path.read_bytes().startswith(b"PK")
        path.write_bytes(b"the user's work")
        excel.press("example.1", "pricer")
    assert opened == [str(path)] * 2
    assert path.read_bytes() == b"the user's work"

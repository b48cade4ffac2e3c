"""The extension in a real LibreOffice Calc."""

import io
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import minmc_xl
from minmc_xl.examples.addin_link import through_link, with_link
from minmc_xl.hosts.libreoffice.extension.notation import calls_in
from minmc_xl.sheet.functions import FUNCTIONS
from minmc_xl.sheet.macros import template_page
from tests.hosts.calc import enter, put, running_calc, shown, used_range
from tests.hosts.processes import cpu_seconds, processes_with, wait_until
from tests.hosts.trades import PARAMETERS, column, parameters_in, price, quotes

FILES = Path(__file__).parent / "files"
HESTON = '"heston";2;0.04;0.5;-0.7;0.03'


@pytest.fixture
def document(calc):
    with calc.document() as opened:
        yield opened


@pytest.fixture
def sheet(document):
    return document.Sheets[0]


def servers(calc_profile):
    return processes_with(b"-m\0minmc_xl.hosts.libreoffice", calc_profile["UserInstallation"])


def select(document, address):
    document.CurrentController.select(document.Sheets[0].getCellRangeByName(address))


def named(document, name):
    return document.NamedRanges.getByName(name).ReferredCells


def test_the_wizard_lists_every_function_and_its_arguments(calc):
    listed = calc.create("com.sun.star.sheet.FunctionDescriptions")
    entries = [{field.Name: field.Value for field in entry} for entry in listed]
    for function in FUNCTIONS:
        (entry,) = (entry for entry in entries if entry["Name"] == function.name)
        assert entry["Description"] == function.description
        assert [(a.Name, a.Description) for a in entry["Arguments"] or ()] == [
            (argument.name, argument.description) for argument in function.arguments
        ]


def test_errors_are_real_and_an_omitted_argument_takes_its_default(sheet):
    assert enter(sheet, "A1", f"=MINMC_PRICE({HESTON};100;100;1;;0.02)") == pytest.approx(
        price(strike=100, dividend=0.02)
    )
    assert enter(sheet, "A2", f"=MINMC_PRICE({HESTON};100;-1;1)") == "#NUM!"
    assert enter(sheet, "A3", '=MINMC_PRICE("no such model";1)') == "#VALUE!"
    assert enter(sheet, "A4", f'=IFERROR(MINMC_PRICE({HESTON};100;-1;1);"caught")') == "caught"


def test_a_calibration_feeds_a_price_and_its_failure_does_too(sheet):
    put(sheet, "A1", quotes())
    put(sheet, "G1", [["strike", 100.0], ["expiry", 1.0]])
    formula = '=MINMC_PRICE("heston";MINMC_CALIBRATE("heston";{});G1:H2)'
    assert enter(sheet, "J1", formula.format("A1:E15"), 1) == [
        [pytest.approx(price(strike=100), abs=0.05)]
    ]
    assert enter(sheet, "J2", formula.format("A1:B15"), 1) == [["#VALUE!"]]


def test_a_filled_down_formula_tells_blank_rows_from_zero_rows(document, sheet):
    rates = [0.0, None, 0.03, None, 0.0, 0.0, None]
    put(sheet, "A1", column(rates))
    formulas = sheet.getCellRangeByName("B1:B7")
    formulas.setFormulaArray([[f"=MINMC_PRICE({HESTON};100;100;1;A{n})"] for n in range(1, 8)])

    def expected():
        return [
            ["#NUM!" if rate is None else pytest.approx(price(strike=100, rate=rate))]
            for rate in rates
        ]

    assert shown(formulas) == expected()
    document.calculateAll()
    assert shown(formulas) == expected()
    rates[:2] = None, 0.0
    put(sheet, "A1", column(rates))
    assert shown(formulas) == expected()


def test_a_blank_is_found_behind_a_name_and_on_another_sheet(document, sheet):
    document.Sheets.insertNewByName("Ann's (EUR); 2", 1)
    cell = document.Sheets[1].getCellRangeByName("AB5")
    document.NamedRanges.addNewByName("Carry", cell.AbsoluteName, cell.CellAddress, 0)
    references = {"A1": "Carry", "A2": cell.AbsoluteName}
    for address, reference in references.items():
        assert enter(sheet, address, f"=1*MINMC_PRICE({HESTON};100;100;1;{reference})") == "#NUM!"
    cell.Value = 0
    assert shown(sheet.getCellRangeByName("A1:A2")) == [[pytest.approx(price(strike=100))]] * 2


def test_a_blank_through_a_lookup_is_refused(calc):
    with calc.document(FILES / "blank_through_lookup.fods") as document:
        document.calculateAll()
        prices = shown(document.Sheets[0].getCellRangeByName("B2:B5"))
    assert prices == [[pytest.approx(price(strike=120))], *[["#NUM!"]] * 3]


@pytest.mark.parametrize(
    "lookup",
    [
        "VLOOKUP(D{n};$A$1:$B$3;2;0)",
        'IFERROR(INDEX(Rates;MATCH(UPPER(D{n}&"");$A$1:$A$3;0));0.5)',
        "XLOOKUP(D{n};$A$1:$A$3;Rates)",
        "OFFSET($B$1;ROW()-1;0)",
        'INDIRECT("B"&ROW())',
        "IF(D{n}<>1;B{n};1)",
        "(B{n})",
        "Beside",
    ],
)
def test_a_lookup_tells_a_blank_from_a_zero(document, sheet, lookup):
    put(sheet, "A1", [["EUR", None], ["JPY", 0.0], ["USD", 0.04]])
    sheet.getCellRangeByName("D1:D3").setFormulaArray([[f"=A{n}"] for n in (1, 2, 3)])
    formulas = sheet.getCellRangeByName("E1:E3")
    corner = formulas.getCellByPosition(0, 0).CellAddress
    document.NamedRanges.addNewByName("Rates", "$Sheet1.$B$1:$B$3", corner, 0)
    document.NamedRanges.addNewByName("Beside", "$Sheet1.B1", corner, 0)
    formula = f"=MINMC_PRICE({HESTON};100;100;1;{lookup};0)"
    formulas.setFormulaArray([[formula.format(n=n)] for n in (1, 2, 3)])
    zero, four = ([pytest.approx(price(strike=100, rate=rate))] for rate in (0, 0.04))
    assert shown(formulas) == [["#NUM!"], zero, four]
    put(sheet, "B1", column([0.0, None]))
    assert shown(formulas) == [zero, ["#NUM!"], four]


def test_a_formula_may_turn_a_blank_into_zero(sheet):
    for row, rate in enumerate(["IF(ISBLANK(Z1);0;Z1)", "INDEX(Z1:Z2;1)+0", "N(Z1)"], start=1):
        result = enter(sheet, f"A{row}", f"=MINMC_PRICE({HESTON};100;100;1;{rate})")
        assert result == pytest.approx(price(strike=100))


def test_a_zero_from_a_lookup_that_cannot_be_followed_is_refused(sheet):
    enter(sheet, "A1", '={"EUR"|"USD"}', 2)
    put(sheet, "B1", column([None, 0.04]))
    formula = f'=MINMC_PRICE({HESTON};100;100;1;VLOOKUP("{{}}";A1:B2;2;0);0)'
    assert enter(sheet, "C1", formula.format("EUR")) == "#NUM!"
    assert enter(sheet, "C2", formula.format("USD")) == pytest.approx(price(strike=100, rate=0.04))


def test_a_document_that_counts_from_1904(calc):
    with calc.document(FILES / "dates_from_1904.fods") as document:
        document.calculateAll()
        assert shown(document.Sheets[0].getCellRangeByName("B2")) == [
            [pytest.approx(16.958, abs=2e-3)]
        ]


@pytest.mark.parametrize("options", [{}, {"Hidden": True}, {"ReadOnly": True}], ids=str)
def test_calls_as_excel_stores_them_are_resolved(calc, tmp_path, options):
    call = f"MINMC_PRICE({HESTON},100,Strike,1)".replace(";", ",")
    formulas = [f"={call}", f'=LEN("[1]!MINMC_IV(")*{call}']
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", [*map(through_link, formulas), 100])
        book.define_name("Strike", "=Sheet1!$C$1")
    (tmp_path / "in.xlsx").write_bytes(with_link(content.getvalue(), formulas))
    with calc.document(tmp_path / "in.xlsx", **options) as document:
        assert not document.isModified()
        document.calculateAll()
        value = price(strike=100)
        assert shown(used_range(document.Sheets[0]))[0] == pytest.approx([value, 13 * value, 100])


@given(st.lists(st.text("\"';(){}a ", max_size=6), min_size=1, max_size=4), st.text("\"';(){}F."))
@settings(derandomize=True, deadline=None)
def test_arguments_are_split_whatever_text_they_hold(texts, noise):
    arguments = ['"' + text.replace('"', '""') + '"' for text in texts] + ["G({1;2};(3))"]
    assert list(calls_in(f"=1+F.A({';'.join(arguments)})", "F.")) == [("A", arguments)]
    assert all(isinstance(name, str) for name, _ in calls_in(noise, "F."))


def test_an_xlsx_formula_is_resolved_and_saved_under_excels_name(calc, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        formula = f"=MINMC_PRICE({HESTON},100,100,1)".replace(";", ",")
        formulas = [formula, formula.replace("1)", "1,Z9)"), formula.replace("1)", "1,0)")]
        book.add_worksheet().write_row("A1", formulas)
    with calc.document(tmp_path / "in.xlsx") as document:
        document.calculateAll()
        value = pytest.approx(price(strike=100))
        assert shown(used_range(document.Sheets[0])) == [[value, "#NUM!", value]]
        calc.save(document, tmp_path / "out.xlsx", "Calc MS Excel 2007 XML")
    shutil.unpack_archive(tmp_path / "out.xlsx", tmp_path, "zip")
    assert ">MINMC_PRICE(" in (tmp_path / "xl" / "worksheets" / "sheet1.xml").read_text()


@pytest.mark.parametrize("selection", ["B2:F16", "C5", "B1:F1048576"])
def test_calibrate_draws_a_named_fit_with_a_chart_for_each_expiry(calc, document, sheet, selection):
    table = put(sheet, "B2", quotes())
    select(document, selection)
    assert calc.menu("calibrate:heston", document) == ""
    assert document.Sheets.ElementNames == ("Sheet1", "heston fit")
    assert shown(table) == quotes()
    assert parameters_in(shown(named(document, "heston_parameters"))) == pytest.approx(
        PARAMETERS, rel=0.2
    )
    formula = '=MINMC_PRICE("heston";heston_parameters;{"strike";100|"expiry";1})'
    assert enter(sheet, "H1", formula) == pytest.approx(price(strike=100), abs=0.05)

    for chart, expiry in zip(document.Sheets[1].Charts, (0.25, 1.0), strict=True):
        plot = chart.EmbeddedObject.FirstDiagram.CoordinateSystems[0].ChartTypes[0]
        market, model = (
            [s.Values.Data for s in series.DataSequences] for series in plot.DataSeries
        )
        quoted = np.transpose([(row[1], row[4]) for row in quotes() if row[0] == expiry])
        np.testing.assert_allclose(market, quoted)
        np.testing.assert_allclose(model, quoted, atol=2e-3)


def test_market_draws_a_surface_that_formulas_agree_with(calc, document, sheet):
    put(sheet, "A1", quotes())
    select(document, "A1:B15")
    assert calc.menu("market", document) != ""
    select(document, "B2")
    assert calc.menu("market", document) == ""
    assert document.Sheets.ElementNames == ("Sheet1", "Vol surface")
    assert document.Sheets[1].Charts.Count == 2
    expiry, strike, *_, quoted = quotes()[3]
    vol = enter(sheet, "H1", f"=MINMC_VOL(A1:E15;{strike};{expiry})")
    assert vol == pytest.approx(quoted, abs=1e-3)
    drawn = [row[:4] for row in shown(used_range(document.Sheets[1]))]
    assert pytest.approx([expiry, strike, quoted, vol]) in drawn


def test_a_second_fit_takes_new_names_and_a_refusal_changes_nothing(calc, document, sheet):
    put(sheet, "A1", quotes())
    select(document, "A1:B15")
    document.setModified(False)
    assert calc.menu("calibrate:heston", document) != ""
    assert not document.isModified()
    for _ in range(2):
        select(document, "A1:E15")
        assert calc.menu("calibrate:heston", document) == ""
    assert document.Sheets.ElementNames == ("Sheet1", "heston fit 2", "heston fit")
    assert document.NamedRanges.ElementNames == ("heston_parameters", "heston_parameters_2")


@pytest.mark.parametrize("model", minmc_xl.models())
def test_each_models_template_calculates(calc, document, model):
    assert calc.menu(f"template:{model}", document) == ""
    formulas = [block for block in template_page(model).blocks if block.formula]
    assert formulas
    for block in formulas:
        area = document.Sheets[1].getCellRangeByName(block.area.address)
        expected = ["" if cell is None else cell for row in block.cells for cell in row]
        assert area.ArrayFormula
        assert [cell for row in shown(area) for cell in row] == pytest.approx(expected)


def test_a_models_name_stays_text(calc, calc_profile, document):
    folder = Path(calc_profile["MINMC_MODELS"])
    folder.mkdir(exist_ok=True)
    shutil.copy(minmc_xl.load("heston").path, folder / "=1+1.onnx")
    try:
        assert calc.menu("template:=1+1", document) == ""
        assert "=1+1" in [cell for row in shown(used_range(document.Sheets[1])) for cell in row]
    finally:
        shutil.rmtree(folder)


def test_explain_gives_the_selected_cells_reason_and_changes_nothing(calc, document, sheet):
    put(sheet, "A1", column([90.0, -5.0, 110.0]))
    before = enter(sheet, "B1", f"=MINMC_PRICE({HESTON};100;A1:A3;1)", 3)
    enter(sheet, "C1", f"=2*MINMC_PRICE({HESTON};Z9;100;1)")
    enter(sheet, "D1", f"=MINMC_PRICE({HESTON};100;B1:B3;1)", 3)
    document.setModified(False)
    for address, reason in {
        "B2": "strike is -5",
        "C1": "spot",
        "D2": "holds an error",
        "A1": "no MINMC function",
    }.items():
        select(document, address)
        assert reason in calc.menu("explain", document)
    assert shown(sheet.getCellRangeByName("B1:B3")) == before
    assert not document.isModified()


def test_an_example_opens(calc, calc_profile, document):
    assert calc.menu("example:pricer", document) == ""
    (example,) = (other for other in calc.desktop.Components if other.URL)
    assert example.URL.startswith(Path(calc_profile["HOME"]).as_uri())
    assert example.URL.endswith("/pricer.xlsx")
    example.close(True)


def test_an_idle_server_uses_no_cpu_and_a_dead_one_is_restarted(calc_profile, sheet):
    formula = f"=MINMC_PRICE({HESTON};100;100;1)"
    before = enter(sheet, "A1", formula)
    (server,) = servers(calc_profile)
    time.sleep(1)
    used = cpu_seconds([server])
    time.sleep(2)
    assert cpu_seconds([server]) - used <= 0.01
    os.kill(server, signal.SIGKILL)
    assert enter(sheet, "A2", formula) == before == pytest.approx(price(strike=100))


def test_a_german_locale_gives_the_same_numbers(calc_profile, tmp_path):
    german = {"UserInstallation": (tmp_path / "user").as_uri()}
    with running_calc(calc_profile | german) as calc:
        calc.configure("/org.openoffice.Setup/L10N", ooSetupSystemLocale="de-DE")
        with calc.document() as document:
            sheet = document.Sheets[0]
            sheet.getCellRangeByName("A1").FormulaLocal = "100,5"
            result = enter(sheet, "B1", f"=MINMC_PRICE({HESTON};100;A1;1)")
            assert result == pytest.approx(price(strike=100.5))
            assert "," in sheet.getCellRangeByName("B1").String

            put(sheet, "D1", quotes())
            select(document, "D1:H15")
            assert calc.menu("calibrate:heston", document) == ""
            assert named(document, "heston_parameters").getCellByPosition(1, 3).String[:3] == "-0,"
            assert calc.menu("template:heston", document) == ""
            cells = shown(used_range(document.CurrentController.ActiveSheet))
            assert "gamma" in [cell for row in cells for cell in row]
    wait_until(lambda: not servers(german), "the server outlived LibreOffice")

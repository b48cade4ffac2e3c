"""The built add-in's functions, run by a VBA interpreter against xlwings' server object."""

from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyopenvba.apps.excel import ExcelApplication, Workbook

from minmc_xl.hosts import wire
from minmc_xl.hosts.excel.build import build
from minmc_xl.hosts.excel.target import choose_target
from minmc_xl.hosts.templates import vba_text
from minmc_xl.sheet.functions import FUNCTIONS
from tests.hosts.excel import NA, NUM, VALUE, Excel, members, to_vba
from tests.hosts.links import LinkError
from tests.hosts.trades import HESTON, column, price, quotes

COMMAND = '"C:\\Program Files\\Python\\pythonw.exe" -E -P -m minmc_xl.hosts.excel $(CLSID) 1'


def test_formulas_share_one_server_and_send_only_what_was_given(excel):
    put = excel.call("MINMC_PRICE", *HESTON, 100, 105, 1, ..., 0.02, "put")
    assert put == pytest.approx(price(strike=105, dividend=0.02, option_type="put"))
    assert ["heston"] in excel.call("MINMC_MODELS")
    assert excel.commands == [COMMAND]
    assert excel.calls == [
        ("MINMC_PRICE", (*HESTON, 100.0, 105.0, 1.0, wire.OMITTED, 0.02, "put")),
        ("MINMC_MODELS", ()),
    ]


def test_numbers_and_booleans_never_cross_as_text(excel):
    """So a German locale's 0,5 and WAHR cannot arise."""
    cells = excel.put("A1", [[0.5, True, 44757.0]])
    cells.vba_set("NumberFormat", "dd.mm.yyyy")
    excel.call("MINMC_PRICE", "heston", 0.5, False, cells)
    assert repr(excel.calls[0][1]) == "('heston', 0.5, False, ((0.5, True, 44757.0),))"


def test_a_whole_column_sends_only_its_used_rows_and_keeps_its_top(excel):
    excel.put("B3", column([90.0, 110.0]))
    for address, sent in [
        ("B:B", column([None, None, 90.0, 110.0])),
        ("B4:B9000", column([110.0, None])),
        ("D:D", column([None] * 4)),
        ("4:4", ((None, 110.0),)),
    ]:
        excel.call("MINMC_PRICE", *HESTON, 100, excel.range(address), 1)
        assert excel.calls[-1][1][7] == sent


def test_a_union_of_ranges_is_an_error_and_not_its_first_part(excel):
    excel.put("A1", column([90.0, 100.0, 110.0]))
    assert excel.call("MINMC_PRICE", *HESTON, 100, excel.range("A1,A3"), 1) in (VALUE, NUM)


def test_no_calibration_runs_while_the_wizard_is_open(excel):
    table = excel.put("A1", quotes())
    excel.wizard_open = True
    assert excel.call("MINMC_CALIBRATE", "heston", table) == NA
    assert excel.calls == []
    assert excel.call("MINMC_PRICE", *HESTON, 100, 100, 1) == pytest.approx(price(strike=100))
    excel.wizard_open = False
    fit = {row[0]: row[1] for row in excel.call("MINMC_CALIBRATE", "heston", table)}
    assert fit["rho"] == pytest.approx(-0.7, abs=0.05)


def test_slow_functions_answer_while_a_workbook_opens(excel):
    excel.workbook_opening = True
    fit = excel.call("MINMC_CALIBRATE", "heston", excel.put("A1", quotes()))
    assert {row[0]: row[1] for row in fit}["rho"] == pytest.approx(-0.7, abs=0.05)


def test_opening_describes_every_function_and_starts_no_server(excel):
    excel.app.interpreter.run("Workbook_Open", module="ThisWorkbook")
    assert excel.descriptions == {
        function.name: (function.description, [a.description for a in function.arguments])
        for function in FUNCTIONS
    }
    assert excel.commands == []


def test_a_colleagues_workbook_is_linked_to_this_copy_of_the_addin(excel):
    name, changed = excel.book.name, []
    links = to_vba([rf"C:\Users\ann\XLSTART\{name}", rf"C:\data\not {name}", r"C:\data\rates.xlsx"])
    with members(
        Workbook, LinkSources=lambda *_: links, ChangeLink=lambda _, *link: changed.append(link[:2])
    ):
        excel.app.interpreter.run("Workbook_Open", module="ThisWorkbook")
    assert changed == [(rf"C:\Users\ann\XLSTART\{name}", excel.book.vba_get("FullName"))]


def test_a_workbook_cannot_choose_the_interpreter_or_the_path(excel):
    excel.put("A1", [["Interpreter_Win", r"C:\other.exe"], ["PYTHONPATH", r"C:\other"]])
    for name in ("xlwings.conf", "minmc.conf", "minmc_xl.py"):
        excel.sheet.vba_set("Name", name)
        excel.call("MINMC_MODELS")
    assert excel.commands == [COMMAND]


def test_a_failed_start_is_not_repeated_for_every_cell(excel, monkeypatch):
    def refuse(method, *arguments):
        if method == "activate":
            raise LinkError("Python process exited")
        return True

    start = datetime(2026, 1, 5)
    excel.app.freeze_clock(start)
    with monkeypatch.context() as broken:
        broken.setattr(excel.link, "request", refuse)
        assert [excel.call("MINMC_PRICE", *HESTON[:5]) for _ in range(3)] == [NA] * 3
        assert len(excel.commands) == 1
        assert "minmc addin doctor" in excel.press("explain.cell")
        assert 'id="why.template"' in excel.menu("template.menu")
        assert "Python process exited" in excel.press("why.template")
    excel.app.freeze_clock(start + timedelta(minutes=1))
    assert excel.call("MINMC_PRICE", *HESTON[:5]) > 0


def test_a_signed_addin_can_start_each_users_own_python(tmp_path, link, monkeypatch):
    path = tmp_path / "minmc.xlam"
    path.write_bytes(build(choose_target(r"%LOCALAPPDATA%\Zürich\Scripts\pythonw.exe")))
    monkeypatch.setenv("LOCALAPPDATA", r"C:\Users\ann")
    with Excel(path, link).running() as excel:
        excel.call("MINMC_MODELS")
    assert excel.commands[0].startswith(r'"C:\Users\ann\Zürich\Scripts\pythonw.exe" ')


@given(st.text(st.characters(max_codepoint=0xD7FF), max_size=20) | st.text("\"&'\n _:", max_size=8))
@settings(max_examples=100, derandomize=True, deadline=None)
def test_any_text_stays_text_in_vba(text):
    assert ExcelApplication().evaluate(vba_text(text)) == text

"""Each example workbook, recalculated by LibreOffice through the extension."""

import re
from datetime import date

import openpyxl
import pytest
from python_calamine import CalamineWorkbook

from minmc_xl.examples import EXAMPLES, write_example
from minmc_xl.tables.dates import serial
from tests.hosts.calc import shown, used_range
from tests.hosts.wine import CHECKOUT

FOLDER = CHECKOUT / "workbooks"
ERROR_RESULTS = 4  # com.sun.star.sheet.FormulaResult.ERROR


@pytest.mark.parametrize("name", sorted({*EXAMPLES, *(p.stem for p in FOLDER.glob("*.xlsx"))}))
def test_it_recalculates_to_the_values_that_python_stores(calc, name, tmp_path):
    """Python's are made here, since single precision rounds differently on each processor."""
    path = FOLDER / f"{name}.xlsx"
    stored = CalamineWorkbook.from_path(write_example(tmp_path, name))
    with calc.document(path) as document:
        document.calculateAll()
        formulas = ""
        for sheet in document.Sheets:
            formulas += str(used_range(sheet).getFormulaArray())
            assert sheet.queryFormulaCells(ERROR_RESULTS).RangeAddressesAsString == "", sheet.Name
            cells = shown(used_range(sheet))
            rows = stored.get_sheet_by_name(sheet.Name, load_merged_cells=False)
            rows = rows.to_python(skip_empty_area=False)
            for number, (now, before) in enumerate(zip(cells, rows, strict=False), start=1):
                where = f"{sheet.Name}, row {number}"
                assert list(map(_close_to, before)) == now[: len(before)], where
            assert len(cells) >= len(rows)
        assert "ORG.MINMC.FUNCTIONS.MINMC_" in formulas.upper()


def _close_to(cell):
    if isinstance(cell, date):
        cell = serial(cell)
    return cell if isinstance(cell, str) else pytest.approx(float(cell), rel=1e-3, abs=1e-4)


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_call_goes_through_a_link_to_the_addin(name):
    book = openpyxl.load_workbook(FOLDER / f"{name}.xlsx")
    (link,) = book._external_links
    assert link.file_link.Target == "minmc.xlam"
    assert link.file_link.Type.endswith("/xlStartup")
    cells = (cell.value for sheet in book for row in sheet.iter_rows() for cell in row)
    formulas = " ".join(value.text for value in cells if hasattr(value, "ref"))
    listed = {f"[1]!{item.name}" for item in link.externalBook.definedNames}
    assert set(re.findall(r"(?:\[1\]!)?MINMC_\w+", formulas)) == listed

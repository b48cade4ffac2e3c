"""Opening a workbook whose formulas call Excel's add-in, which Excel stores as [1]!MINMC_PRICE."""

from __future__ import annotations

from typing import Any

import unohelper
from com.sun.star.task import XJob

from .notation import without_links


class Relinker(unohelper.Base, XJob):
    """Calc runs this as each spreadsheet opens. It points such calls at the extension."""

    def execute(self, arguments: Any) -> None:
        environment = next(item.Value for item in arguments if item.Name == "Environment")
        document: Any = {item.Name: item.Value for item in environment}.get("Model")
        if not hasattr(document, "Sheets"):
            return
        was_modified = document.isModified()
        document.UndoManager.lock()
        try:
            for sheet in document.Sheets:
                _relink(sheet)
        finally:
            document.UndoManager.unlock()
            if document.isModified() and not was_modified:
                document.setModified(False)


def _relink(sheet: Any) -> None:
    search = sheet.createSearchDescriptor()
    search.SearchString = "]!MINMC_"
    for area in sheet.findAll(search) or ():
        for row, formulas in enumerate(area.getFormulaArray()):
            for column, formula in enumerate(formulas):
                cell = area.getCellByPosition(column, row)
                if formula.startswith("="):
                    cell.setFormula(without_links(formula))
                elif formula.startswith("{=") and cell.getFormula() == formula:  # not yet done
                    whole = sheet.createCursorByRange(cell)
                    whole.collapseToCurrentArray()
                    corner = whole.getCellByPosition(0, 0).getFormula()
                    whole.setArrayFormula(without_links(corner[1:-1]))

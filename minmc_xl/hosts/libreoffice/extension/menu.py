"""What the MinMC menu does. The server answers each item with a table, or with a message."""

from __future__ import annotations

from typing import Any

import uno
import unohelper
from com.sun.star.task import XJob, XJobExecutor
from minmc_calc.settings import ERRORS

from .drawing import draw
from .formulas import Functions, ask

_ERROR_IN_RANGE = 504


class Menu(unohelper.Base, XJobExecutor, XJob):
    """A command is an action, such as "template", or an action and a choice: "template:heston"."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._desktop = self._create("com.sun.star.frame.Desktop")

    def trigger(self, command: str) -> None:
        """Run a command of the menu on the current document, and show its message if any."""
        document = self._desktop.CurrentComponent
        if message := self._run(command, document):
            window = document.CurrentController.Frame.ContainerWindow
            kind = uno.Enum("com.sun.star.awt.MessageBoxType", "INFOBOX")
            window.Toolkit.createMessageBox(window, kind, 1, "MinMC", message).execute()

    def execute(self, arguments: Any) -> str:
        """For scripts: run "command" on "document", and return its message."""
        return self._run(**{argument.Name: argument.Value for argument in arguments})

    def _run(self, command: str, document: Any) -> str:
        action, _, choice = command.partition(":")
        try:
            if action == "explain":
                return _explain(document)
            if action == "market":
                steps = _table(document, action, _selected_values(document), _taken(document))
                draw(self._context, document, steps)
                return ""
            choice = choice or self._choose(action)
            if choice and action == "example":
                url = uno.systemPathToFileUrl(_table(None, action, choice)[1][0])
                self._desktop.loadComponentFromURL(url, "_default", 0, ())
            elif choice:
                areas = [_selected_values(document)] if action == "calibrate" else []
                steps = _table(document, action, choice, *areas, _taken(document))
                draw(self._context, document, steps)
        except OSError as error:
            return str(error)
        return ""

    def _choose(self, action: str) -> str:
        """The model or example that the user picks from a list, or empty text if they cancel."""
        kind, *choices = (name for (name,) in _table(None, "choices", action))
        layout = self._create("com.sun.star.awt.UnoControlDialogModel")
        layout.Title, layout.Width, layout.Height = f"MinMC: which {kind}?", 140, 130
        _place(layout, "ListBox", "choices", (6, 6, 128, 98), StringItemList=tuple(choices))
        _place(layout, "Button", "ok", (28, 110, 50, 14), PushButtonType=1, DefaultButton=True)
        _place(layout, "Button", "cancel", (84, 110, 50, 14), PushButtonType=2)
        dialog = self._create("com.sun.star.awt.UnoControlDialog")
        dialog.setModel(layout)
        dialog.createPeer(self._create("com.sun.star.awt.Toolkit"), None)
        try:
            dialog.getControl("choices").selectItemPos(0, True)
            return dialog.getControl("choices").SelectedItem if dialog.execute() else ""
        finally:
            dialog.dispose()

    def _create(self, service: str) -> Any:
        return self._context.ServiceManager.createInstanceWithContext(service, self._context)


def _place(layout: Any, kind: str, name: str, box: tuple[int, ...], **properties: Any) -> None:
    control = layout.createInstance(f"com.sun.star.awt.UnoControl{kind}Model")
    control.PositionX, control.PositionY, control.Width, control.Height = box
    for key, value in properties.items():
        setattr(control, key, value)
    layout.insertByName(name, control)


def _taken(document: Any) -> list[str]:
    owners = (document.Sheets, document.NamedRanges, document.DatabaseRanges)
    return [name for owner in owners for name in owner.ElementNames]


def _table(document: Any, procedure: str, *arguments: Any) -> Any:
    answer = ask(document, procedure, *arguments)
    if isinstance(answer, str):
        raise OSError(answer)
    return answer


def _selected_areas(document: Any) -> list[Any]:
    selection = document.CurrentSelection
    if selection.supportsService("com.sun.star.sheet.SheetCellRanges"):
        return list(selection)
    if selection.supportsService("com.sun.star.sheet.SheetCellRange"):
        return [selection]
    raise OSError("Select cells first.")


def _selected_values(document: Any) -> list[Any]:
    """The values of each selected area. One cell stands for the block around it."""
    values = []
    for area in _selected_areas(document):
        sheet = area.Spreadsheet
        cursor, used = sheet.createCursorByRange(area), sheet.createCursor()
        if area.supportsService("com.sun.star.sheet.SheetCell"):
            cursor.collapseToCurrentRegion()
        used.gotoEndOfUsedArea(False)
        chosen, end = cursor.RangeAddress, used.RangeAddress
        cursor.collapseToSize(
            max(1, min(chosen.EndColumn, end.EndColumn) - chosen.StartColumn + 1),
            max(1, min(chosen.EndRow, end.EndRow) - chosen.StartRow + 1),
        )
        # Calc gives None for an error cell, which is not a blank.
        rows = cursor.getDataArray()
        values.append([[ERRORS["NA"] if c is None else c for c in row] for row in rows])
    return values


def _explain(document: Any) -> str:
    """Recalculate the selected cell's formula, and have the server explain the calls it makes."""
    cell = _selected_areas(document)[0].getCellByPosition(0, 0)
    whole = cell.Spreadsheet.createCursorByRange(cell)
    whole.collapseToCurrentArray()
    corner = whole.getCellByPosition(0, 0)
    if cell.getError() == _ERROR_IN_RANGE:
        return "A range in this formula holds an error, which Calc does not pass to an add-in."
    calls = _calls_of(document, whole, corner)
    row = cell.CellAddress.Row - corner.CellAddress.Row
    column = cell.CellAddress.Column - corner.CellAddress.Column
    return ask(document, "explain", calls, row, column)


def _calls_of(document: Any, whole: Any, corner: Any) -> list[Any]:
    calls: list[Any] = []
    was_modified = document.isModified()
    document.UndoManager.lock()
    Functions.calls = calls
    try:
        if whole.getArrayFormula():
            whole.setArrayTokens(whole.getArrayTokens())
        elif corner.getFormula().startswith("="):
            corner.setTokens(corner.getTokens())
        corner.getValue()
    finally:
        Functions.calls = None
        document.UndoManager.unlock()
        document.setModified(was_modified)
    return calls

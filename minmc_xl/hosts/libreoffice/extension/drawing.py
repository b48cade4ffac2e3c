"""Drawing a new sheet from the steps that minmc_xl.hosts.draw_commands describes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

import uno
from com.sun.star.awt import Rectangle, Size
from com.sun.star.chart2 import Symbol
from com.sun.star.lang import Locale

from .formulas import to_calc
from .notation import with_semicolons

_CHARACTER_WIDTH = 200  # in hundredths of a millimetre
_ENGLISH = Locale("en", "US", "")
_NO_LINE = uno.Enum("com.sun.star.drawing.LineStyle", "NONE")


def draw(context: Any, document: Any, steps: list[list[Any]]) -> None:
    """Draw all of the page or, if a step fails, leave the document as it was and raise."""
    if document.isProtected():
        raise OSError("The workbook is protected, so no sheet can be added.")
    painter = _Painter(context, document, iter(steps))
    was_modified = document.isModified()
    document.UndoManager.lock()
    document.lockControllers()
    try:
        painter.paint()
    except Exception as error:
        painter.take_back()
        document.setModified(was_modified)
        raise OSError(f"The sheet could not be drawn: {type(error).__name__} {error}") from error
    finally:
        document.unlockControllers()
        document.UndoManager.unlock()
    # Charts cannot be undone with the rest, and earlier steps count sheets that have now moved.
    document.UndoManager.clear()
    document.CurrentController.select(painter.selection)


class _Painter:
    def __init__(self, context: Any, document: Any, steps: Iterator[list[Any]]) -> None:
        self.sheet: Any = None
        self.selection: Any = None
        self._context = context
        self._document = document
        self._steps = steps
        self._chart: Any = None
        self._names: list[str] = []

    def paint(self) -> None:
        for kind, *fields in self._steps:
            getattr(self, f"_add_{kind}")(*fields)

    def take_back(self) -> None:
        for name in self._names:
            self._document.NamedRanges.removeByName(name)
        if self.sheet:
            self._document.Sheets.removeByName(self.sheet.Name)

    def _add_sheet(self, title: str, *_: Any) -> None:
        position = self._document.CurrentController.ActiveSheet.RangeAddress.Sheet + 1
        self._document.Sheets.insertNewByName(title, position)
        self.sheet = self._document.Sheets.getByIndex(position)
        self.selection = self._range("A1")

    def _add_width(self, address: str, characters: float, *_: Any) -> None:
        self._range(address).Columns.Width = round(characters * _CHARACTER_WIDTH)

    def _add_format(self, address: str, *fields: Any) -> None:
        bold, italic, size, colour, fill, right, number_format = fields[:7]
        area = self._range(address)
        area.CharWeight = 150.0 if bold else 100.0
        area.CharPosture = uno.Enum("com.sun.star.awt.FontSlant", "ITALIC" if italic else "NONE")
        if size:
            area.CharHeight = size
        area.CharColor = int(colour)
        area.CellBackColor = int(fill)
        justify = "RIGHT" if right else "STANDARD"
        area.HoriJustify = uno.Enum("com.sun.star.table.CellHoriJustify", justify)
        area.NumberFormat = _format_key(self._document, number_format)

    def _add_cells(self, address: str, rows: float, columns: float, *_: Any) -> None:
        area = self._range(address)
        values = [row[: int(columns)] for row in islice(self._steps, int(rows))]
        area.setDataArray(to_calc(values))  # which never reads text as a formula
        for row, cells in enumerate(values):
            for column, cell in enumerate(cells):
                if isinstance(cell, bool):
                    key = _format_key(self._document, "BOOLEAN")
                    area.getCellByPosition(column, row).NumberFormat = key

    def _add_formula(self, address: str, formula: str, *_: Any) -> None:
        self._range(address).setArrayFormula(with_semicolons(formula))

    def _add_chart(self, address: str, *fields: Any) -> None:
        title, x_title, y_title, y_format = fields[:4]
        area, charts = self._range(address), self.sheet.Charts
        name = f"{self.sheet.Name} {charts.Count + 1}"
        frame = Rectangle(area.Position.X, area.Position.Y, area.Size.Width, area.Size.Height)
        # A chart can read the sheet only if it is created with a range, whose series then go.
        charts.addNewByName(name, frame, (self._range("A1").RangeAddress,), False, False)
        self._chart = chart = charts.getByName(name).EmbeddedObject
        chart.setDiagram(chart.createInstance("com.sun.star.chart.XYDiagram"))
        chart.HasMainTitle = chart.HasLegend = True
        chart.Title.String, chart.Title.CharHeight = title, 11.0
        chart.Legend.Alignment = uno.Enum("com.sun.star.chart.ChartLegendPosition", "RIGHT")
        chart.Legend.FillStyle = uno.Enum("com.sun.star.drawing.FillStyle", "NONE")
        chart.Legend.LineStyle = _NO_LINE
        diagram = chart.Diagram
        diagram.HasXAxisTitle = diagram.HasYAxisTitle = True
        diagram.XAxisTitle.String, diagram.YAxisTitle.String = x_title, y_title
        for axis, ends in ((diagram.XAxis, fields[4:6]), (diagram.YAxis, fields[6:8])):
            axis.CharHeight, axis.LinkNumberFormatToSource = 8.0, False
            if "" not in ends:
                axis.Min, axis.Max = ends
        diagram.XAxis.NumberFormat = _format_key(chart, "General")
        diagram.YAxis.NumberFormat = _format_key(chart, y_format)
        diagram.Wall.FillColor = 0xFFFFFF
        diagram.YMainGrid.LineColor = 0xE1E1E1
        self._plot().setDataSeries(())

    def _add_series(self, x: str, y: str, name: str, line: bool, colour: float, *_: Any) -> None:
        series = self._create("com.sun.star.chart2.DataSeries")
        series.setData((self._values(x, "values-x"), self._values(y, "values-y", name)))
        series.Color = int(colour)
        symbol = Symbol()
        if line:
            series.LineWidth = 50
        else:
            series.LineStyle = _NO_LINE
            symbol.Style = uno.Enum("com.sun.star.chart2.SymbolStyle", "STANDARD")
            symbol.StandardSymbol, symbol.Size = 8, Size(110, 110)  # a circle
        series.Symbol = symbol
        self._plot().addDataSeries(series)

    def _add_name(self, address: str, name: str, *_: Any) -> None:
        corner = self.sheet.getCellByPosition(0, 0).CellAddress
        self._document.NamedRanges.addNewByName(name, self._range(address).AbsoluteName, corner, 0)
        self._names.append(name)
        self.selection = self._range(address)

    def _range(self, address: str) -> Any:
        return self.sheet.getCellRangeByName(address)

    def _plot(self) -> Any:
        return self._chart.FirstDiagram.CoordinateSystems[0].ChartTypes[0]

    def _values(self, address: str, role: str, label: str | None = None) -> Any:
        read = self._chart.getDataProvider().createDataSequenceByRangeRepresentation
        values = read(self._range(address).AbsoluteName)
        values.Role = role
        labelled = self._create("com.sun.star.chart2.data.LabeledDataSequence")
        labelled.setValues(values)
        if label:
            labelled.setLabel(read('"' + label.replace('"', '""') + '"'))
        return labelled

    def _create(self, service: str) -> Any:
        return self._context.ServiceManager.createInstanceWithContext(service, self._context)


def _format_key(supplier: Any, number_format: str) -> int:
    """The key of an English format, translated so that it shows the user's own separators."""
    if number_format == "General":
        return 0
    return supplier.getNumberFormats().addNewConverted(number_format, _ENGLISH, Locale())

"""The built add-in, running in pyopenvba's VBA interpreter and its model of Excel.

Added here is what that model lacks: the DLL calls, Environ, formulas that call the add-in, the
wizard's state, the date system, MacroOptions and charts, which are only recorded, member by member.
"""

import os
import re
from contextlib import contextmanager
from unittest.mock import patch

from pyopenvba import ExcelFile, VBAModuleKind
from pyopenvba.apps.excel import Application, ExcelApplication, Range, Workbook, Worksheet
from pyopenvba.interpreter._inventory import member_exists, type_known
from pyopenvba.interpreter._objects import MemberSpec, VBAObject
from pyopenvba.interpreter._values import (
    EMPTY,
    MISSING,
    VBAArray,
    VBAErrorValue,
    VBAInt,
    error,
)

from minmc_xl.hosts import wire
from tests.hosts.links import LinkError

VALUE, REF, NUM, NA = map(VBAErrorValue, (2015, 2023, 2036, 2042))

DLL_STAND_INS = """
Public Outside As Object

Public Function LoadLibraryA(ByVal fileName As String) As Long
    LoadLibraryA = Outside.LoadDll(fileName)
End Function

Public Function GetActiveWindow() As Long
    GetActiveWindow = Outside.ActiveWindow()
End Function

Public Function FindWindowA(ByVal className As String, ByVal caption As String) As Long
    FindWindowA = Outside.Window(className)
End Function

Public Function Environ(ByVal name As String) As String
    Environ = Outside.Variable(name)
End Function

Public Function XLPyDLLActivateAuto(ByRef result, ByVal commandLine As String, ByVal action As Long)
    result = Outside.Activate(commandLine, action)
    XLPyDLLActivateAuto = IIf(result = "", 0, &H80004005)
    If result = "" And action = 1 Then Set result = Outside
End Function
"""


def to_com(value):
    """A VBA value as pywin32 hands it to Python."""
    if isinstance(value, VBAArray):
        items = [to_com(item) for item in value.items]
        if value.dimensions == 1:
            return tuple(items)
        height = value.bounds[0][1] - value.bounds[0][0] + 1
        return tuple(tuple(items[row::height]) for row in range(height))
    if isinstance(value, VBAErrorValue):
        return wire.ERROR_BASE + value.number
    if value is MISSING:
        return wire.OMITTED
    if isinstance(value, VBAInt):
        return int(value)
    assert value is EMPTY or type(value) in (float, str, bool), f"{value!r} cannot cross"
    return None if value is EMPTY else value


def to_vba(value):
    """A Python value as pywin32 hands it to VBA."""
    if not isinstance(value, list | tuple):
        return VBAInt(value, "Long") if type(value) is int else EMPTY if value is None else value
    if not isinstance(value[0], list | tuple):
        return VBAArray([(0, len(value) - 1)], items=[to_vba(item) for item in value])
    items = [to_vba(item) for column in zip(*value, strict=True) for item in column]
    return VBAArray([(0, len(value) - 1), (0, len(value[0]) - 1)], items=items)


def plain(value):
    """A VBA result as a number, text, error, list or list of rows."""
    if not isinstance(value, VBAArray):
        return value
    if value.dimensions == 1:
        return list(value.items)
    height = value.bounds[0][1] - value.bounds[0][0] + 1
    return [value.items[row::height] for row in range(height)]


class Fake(VBAObject):
    """An object whose members are the keyword arguments."""

    def __init__(self, **members):
        self.members = {name.lower(): member for name, member in members.items()}

    def vba_get(self, name, args=(), named=None):
        member = self.members[name.lower()]
        return member(*args) if callable(member) else member


class ChartPart(VBAObject):
    """Records what is set, and refuses any member that Excel's type library does not list."""

    TYPES = {  # noqa: RUF012
        "Add": "ChartObject",
        "Axes": "Axis",
        "NewSeries": "Series",
        "MajorGridlines": "Gridlines",
        "Format": "ChartFormat",
        "Line": "LineFormat",
        "ForeColor": "ColorFormat",
    }

    def __init__(self, kind):
        self.kind, self.values, self.parts, self.added = kind, {}, {}, []

    def vba_get(self, name, args=(), named=None):
        self._check(name)
        if name == "Count":
            return VBAInt(len(self.added), "Long")
        part = ChartPart(self.TYPES.get(name, name))
        if name in ("Add", "NewSeries"):
            self.added.append(part)
            return part
        return self.parts.setdefault((name, *args) if args else name, part)

    def vba_set(self, name, value, args=(), named=None, *, by_ref=False):
        self._check(name)
        self.values[name] = value

    def _check(self, name):
        if type_known(self.kind, "excel") and not member_exists(self.kind, name, "excel"):
            raise error(438, f"{self.kind} has no member {name}")


class Excel:
    """One empty workbook, with the add-in at `path` loaded and its server behind `link`."""

    def __init__(self, path, link):
        self.app = ExcelApplication()
        self.book = self.app.add_workbook()
        self.sheet = self.book.sheets_[0]
        self.link = link
        self.wizard_open = self.workbook_opening = self.from_1904 = False
        self.commands, self.calls = [], []
        self.descriptions, self.charts, self.formulas = {}, {}, {}
        self._caller = None
        with ExcelFile(path) as addin:
            for module in addin.vba_project().modules:
                kind = "standard" if module.kind is VBAModuleKind.standard else "class"
                if module.name in ("ThisWorkbook", "Sheet1"):
                    kind = "document"
                # The interpreter has no events, so tests call the handlers themselves.
                source = module.source.replace("Private WithEvents", "Private")
                self.app.add_module(source, name=module.name, kind=kind)
        for name in ("PythonServer", "FormulaCaller"):
            self.app.interpreter.module(name).parsed.declares.clear()
        stand_ins = self.app.add_module(DLL_STAND_INS, name="StandIns")
        self.app.interpreter.initialise()
        stand_ins.variables["outside"].set(
            Fake(
                LoadDll=self._load,
                Activate=self._activate,
                CallUDF=self._call_udf,
                Variable=os.getenv,
                ActiveWindow=lambda: to_vba(2 if self.wizard_open else 1),
                Window=lambda kind: to_vba(2 * (self.wizard_open and kind == "bosa_sdm_XL9")),
            )
        )

    def range(self, address, sheet=None):
        return (sheet or self.sheet).vba_get("Range", [address])

    def put(self, corner, rows):
        """Write `rows` from `corner` on, and return their range."""
        area = self.range(corner).vba_get("Resize", [to_vba(len(rows)), to_vba(len(rows[0]))])
        area.vba_set("Value2", to_vba(rows))
        return area

    def values(self, area):
        return plain(area.vba_get("Value2"))

    def call(self, function, *arguments):
        """What a formula would show. Give ranges as such; `...` leaves an argument out."""
        given = [MISSING if a is ... else float(a) if type(a) is int else a for a in arguments]
        return plain(self.app.interpreter.run(function, given))

    def enter(self, area, calls):
        """Give `area` an array formula. Calculating it runs `calls`, which calls the add-in."""
        area.vba_set("FormulaArray", "=1")
        self.formulas[area.vba_get("Address")] = calls

    def press(self, control, tag=""):
        """Press a button of the ribbon, and return the message that it shows, if any."""
        self.app.dialogs.clear()
        self.app.interpreter.run("MinMCButton", [Fake(ID=control, Tag=tag)])
        return "\n".join(prompt for _, prompt, *_ in self.app.dialogs)

    def menu(self, control):
        self.app.add_module("Function Menu(c)\nMinMCMenu c, Menu\nEnd Function", name="Menus")
        return self.app.interpreter.run("Menu", [Fake(ID=control)])

    def _load(self, dll):
        return to_vba(int(self.link.request("load", dll)))

    def _activate(self, command_line, action):
        self.commands += [command_line] * (action == 1)
        try:
            self.link.request("activate", command_line, int(action))
        except LinkError as failure:
            return str(failure)
        return ""

    def _call_udf(self, module, procedure, arguments):
        self.calls.append((procedure, to_com(arguments)))
        try:
            return to_vba(self.link.request("call", module, *self.calls[-1]))
        except LinkError as failure:
            raise error(440, str(failure)) from None

    def _calculate(self, area):
        self._caller = area
        self.formulas.get(area.vba_get("Address"), lambda: None)()

    def _describe(self, _, macro, category, description, arguments):
        name = re.fullmatch(r"'[^']+'!(\w+)", macro)[1]
        self.descriptions[name] = (description, [] if arguments is MISSING else plain(arguments))

    @contextmanager
    def running(self):
        def new_button(*_):
            enabled = not (self.wizard_open or self.workbook_opening)
            return Fake(Controls=lambda index: Fake(Enabled=enabled))

        def charts(sheet):
            return self.charts.setdefault(sheet.name, ChartPart("ChartObjects"))

        options = ("Macro", "Category", "Description", "ArgumentDescriptions")
        with (
            # The model would cut every range to the used cells, which Excel does not.
            patch.object(Range, "bounded", lambda area: area.first),
            members(Application, Caller=lambda _: self._caller or REF, CommandBars=new_button),
            members(Application, options, MacroOptions=self._describe),
            members(Range, Calculate=self._calculate),
            members(Worksheet, ChartObjects=charts),
            members(Workbook, LinkSources=lambda *_: EMPTY, Date1904=lambda _: self.from_1904),
        ):
            yield self


def members(owner, parameters=(), **functions):
    """Give one of the model's classes more members, within a `with` block."""
    specs = {
        name.lower(): MemberSpec(
            name, "method", call, parameters=parameters, varargs=not parameters
        )
        for name, call in functions.items()
    }
    return patch.dict(owner._vba_members, specs)

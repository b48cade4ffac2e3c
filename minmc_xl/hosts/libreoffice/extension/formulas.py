"""The sheet functions, as a Calc add-in."""

from __future__ import annotations

import struct
from datetime import date
from itertools import chain, takewhile
from typing import Any

import unohelper
from com.sun.star.lang import Locale, XServiceInfo, XServiceName
from com.sun.star.sheet import XAddIn, XCompatibilityNames
from minmc_calc.settings import ERRORS, FUNCTIONS, OMITTED, SERVER_COMMAND
from org.minmc import XFunctions

from .blanks import BlankFinder
from .pipe import Server

SERVICE = "org.minmc.Functions"
SERVER = Server(SERVER_COMMAND)
_LONG_RANGE = 1000  # rows; Calc hands over every cell of a whole column


def _calc_error(number: int) -> float:
    """Calc shows a NaN as the error whose number it carries."""
    return struct.unpack("<d", struct.pack("<Q", 0x7FF8 << 48 | number))[0]


_NUM, _VALUE, _NOT_AVAILABLE = _calc_error(503), _calc_error(519), _calc_error(32767)


def ask(document: Any, procedure: str, *arguments: Any) -> Any:
    """The server's answer, with dates counted as `document` counts them."""
    zero = getattr(document, "NullDate", None)
    days = (date(zero.Year, zero.Month, zero.Day) - date(1899, 12, 30)).days if zero else 0
    if days:
        return SERVER.ask("dated", days, procedure, arguments)
    return SERVER.ask(procedure, *arguments)


def to_calc(rows: Any) -> Any:
    """A result, with the server's error codes as Calc's errors and booleans as numbers."""
    if {float, str}.issuperset(map(type, chain.from_iterable(rows))):
        return tuple(map(tuple, rows))
    return tuple(tuple(map(_to_calc, row)) for row in rows)


def _to_calc(cell: Any) -> Any:
    if type(cell) is int:
        return _NUM if cell == ERRORS["NUM"] else _VALUE
    return cell if isinstance(cell, str) else float(cell)


def _from_calc(argument: Any) -> Any:
    if argument is None:
        return OMITTED
    if not isinstance(argument, tuple):
        return argument
    rows = _without_empty_end(argument) if len(argument) > _LONG_RANGE else argument
    # Another function's result may hold errors, which arrive as NaN.
    if any(c != c for row in rows for c in row):
        return [[c if c == c else ERRORS["VALUE"] for c in row] for row in rows]
    return rows


def _without_empty_end(rows: tuple[Any, ...]) -> tuple[Any, ...]:
    """Two rows are kept, so that a column never shrinks to one value that serves every row."""
    empty = sum(1 for _ in takewhile((("",) * len(rows[0])).__eq__, reversed(rows)))
    return rows[: max(2, len(rows) - empty)]


class Functions(
    unohelper.Base, XFunctions, XAddIn, XCompatibilityNames, XServiceInfo, XServiceName
):
    """Each function is a method, whose first argument Calc fills with the calling document."""

    calls: list[Any] | None = None
    """While this is a list, each call is noted in it as (name, arguments)."""

    def __init__(self, context: Any) -> None:
        self._blanks = BlankFinder(context, SERVICE)
        self._locale = Locale("en", "US", "")

    def __getattr__(self, name: str) -> Any:
        if name not in FUNCTIONS:
            raise AttributeError(name)
        return lambda document, *arguments: self._call(name, document, list(arguments))

    def _call(self, name: str, document: Any, arguments: list[Any]) -> Any:
        while arguments and arguments[-1] is None:
            arguments.pop()
        with self._blanks.during_call():
            for position in self._blanks.find(document, name, arguments):
                arguments[position] = ""
            sent = list(map(_from_calc, arguments))
            if Functions.calls is not None:
                Functions.calls.append((name, sent))
            try:
                return to_calc(ask(document, name, *sent))
            except OSError:
                return ((_NOT_AVAILABLE,),)

    def getProgrammaticFuntionName(self, display_name: str) -> str:  # UNO's spelling
        return display_name

    def getDisplayFunctionName(self, name: str) -> str:
        return name

    def getFunctionDescription(self, name: str) -> str:
        return FUNCTIONS[name]["description"]

    def getDisplayArgumentName(self, name: str, index: int) -> str:
        return FUNCTIONS[name]["arguments"][index - 1]["name"] if index else ""

    def getArgumentDescription(self, name: str, index: int) -> str:
        return FUNCTIONS[name]["arguments"][index - 1]["description"] if index else ""

    def getProgrammaticCategoryName(self, name: str) -> str:
        return "Add-In"

    getDisplayCategoryName = getProgrammaticCategoryName

    def getCompatibilityNames(self, name: str) -> Any:
        """The name in an xlsx file, which Excel's add-in answers to as well."""
        from com.sun.star.sheet import LocalizedName

        return (LocalizedName(Locale("en", "US", ""), name),)

    def setLocale(self, locale: Any) -> None:
        self._locale = locale

    def getLocale(self) -> Any:
        return self._locale

    def getServiceName(self) -> str:
        return SERVICE

    getImplementationName = getServiceName

    def getSupportedServiceNames(self) -> tuple[str, ...]:
        return (SERVICE, "com.sun.star.sheet.AddIn")

    def supportsService(self, name: str) -> bool:
        return name in self.getSupportedServiceNames()

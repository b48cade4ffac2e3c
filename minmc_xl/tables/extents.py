"""How far a workbook's sheets reach, found without laying out their cells."""

import re
from dataclasses import dataclass
from functools import reduce
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')


@dataclass
class Extent:
    """The rectangle from A1 to a sheet's last filled row and column."""

    height: int = 0
    width: int = 0
    filled: int = 0


def extents(archive: ZipFile) -> list[Extent]:
    """One for each sheet of an xlsx or an ods file."""
    names = archive.namelist()
    if "content.xml" in names:
        with archive.open("content.xml") as content:
            return _OpenDocument(content).sheets
    return [_xlsx_sheet(archive.read(name)) for name in names if "worksheets/" in name]


def _xlsx_sheet(xml: bytes) -> Extent:
    columns, height, filled = set(), 0, 0
    for match in _FILLED_CELL.finditer(xml):
        columns.add(match[1])
        height = max(height, int(match[2][:12]))
        filled += 1
    return Extent(height, max(map(_column_number, columns), default=0), filled)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


class _OpenDocument:
    """Its cells have no addresses: each row and cell says how often it repeats."""

    def __init__(self, content: IO[bytes]) -> None:
        self.sheets: list[Extent] = []
        self._row = self._column = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.ParseFile(content)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag in ("table:table-cell", "table:covered-table-cell") and self.sheets:
            self._column += _count(attributes.get("table:number-columns-repeated", "1"))
            if not attributes.keys().isdisjoint(
                ("office:value-type", "office:value", "table:formula")
            ):
                sheet = self.sheets[-1]
                sheet.height, sheet.width = self._row, max(sheet.width, self._column)
                sheet.filled += 1
        elif tag == "table:table-row":
            self._row += _count(attributes.get("table:number-rows-repeated", "1"))
            self._column = 0
        elif tag == "table:table":
            self.sheets.append(Extent())
            self._row = 0


def _count(text: str) -> int:
    return int(text[:12]) if text.isdecimal() else 1

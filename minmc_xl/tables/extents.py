"""How far a workbook's sheets reach, found without laying out their cells."""

import re
from dataclasses import dataclass
from functools import reduce
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

_SHEET = re.compile(r".*worksheets/(?!binaryIndex)[^/]*?(\.bin)?")
_ROW_RECORD, _FILLED_RECORDS = 0, range(2, 12)
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')


@dataclass
class Extent:
    """The rectangle from A1 to a sheet's last filled row and column."""

    height: int = 0
    width: int = 0
    filled: int = 0


def extents(archive: ZipFile) -> list[Extent]:
    """One for each sheet of an xlsx, xlsb or ods file."""
    names = archive.namelist()
    if "content.xml" in names:
        with archive.open("content.xml") as content:
            return _OpenDocument(content).sheets
    sheets = [found for found in map(_SHEET.fullmatch, names) if found]
    return [(_xlsb_sheet if found[1] else _xlsx_sheet)(archive.read(found[0])) for found in sheets]


def _xlsx_sheet(xml: bytes) -> Extent:
    columns, height, filled = set(), 0, 0
    for match in _FILLED_CELL.finditer(xml):
        columns.add(match[1])
        height = max(height, int(match[2][:12]))
        filled += 1
    return Extent(height, max(map(_column_number, columns), default=0), filled)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)


def _xlsb_sheet(records: bytes) -> Extent:
    """Each record is a type, a size and data. A row's data, and a cell's, start with its index."""
    sheet, row, at = Extent(), 0, 0
    while at < len(records):
        kind, at = _variable_integer(records, at)
        size, at = _variable_integer(records, at)
        number = int.from_bytes(records[at : at + 4], "little") + 1
        if kind == _ROW_RECORD:
            row = number
        elif kind in _FILLED_RECORDS:
            sheet.height, sheet.width = max(sheet.height, row), max(sheet.width, number)
            sheet.filled += 1
        at += size
    return sheet


def _variable_integer(data: bytes, at: int) -> tuple[int, int]:
    """Seven bits to a byte, the lowest first; and where the next field starts."""
    value = 0
    for index, byte in enumerate(data[at : at + 4]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return value, len(data)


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

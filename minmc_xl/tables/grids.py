"""A CSV file or a workbook as grids of cells."""

import csv
import io
import math
import re
import statistics
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from minmc_xl.errors import InputError
from minmc_xl.tables.extents import extents

Rows = Sequence[Sequence[Any]]

MAX_FILE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 1024 * 2**20
MAX_ROWS = 2_000_000
MAX_CELLS = 40_000_000
MAX_BLANK_CELLS = 4_000_000
"""In a workbook's sheets, beyond `_BLANKS_TO_A_CELL` for each filled cell."""

_BLANKS_TO_A_CELL = 20
_CELLS_TO_A_ROW = 8  # what an empty row costs to read

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ExpatError)
_SEPARATORS = "\t;|,"  # a comma loses a tie: it may be the decimal mark
_NUMERIC = re.compile(r'[\s"(+\-$€£]*\d[\d.,:/\-]*[\s")%]*')
_MISSING = frozenset({"NoneType", "NAType", "NaTType"})  # None, and pandas' NA and NaT
# A table has too few words to tell other code pages from Windows' Western one.
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "gb2312"),
]


class Grids(dict[str, list[list[Any]]]):
    """A file's tables, by the names of their sheets."""

    def __init__(
        self,
        grids: Mapping[str, list[list[Any]]],
        *,
        separator: str | None = None,
        hidden: frozenset[str] = frozenset(),
    ) -> None:
        super().__init__(grids)
        self.separator = separator
        """What stands between a text file's cells, for `Numbers`. None for a workbook."""
        self.hidden = hidden
        """The names of a workbook's hidden sheets, whether or not they were read."""


def read_grids(path: str | PathLike[str], *, hidden: bool = False) -> Grids:
    """A workbook's sheets, or a text file's one table, as equally long rows.

    Hidden sheets are left out unless `hidden`.
    Row i is line i + 1 of the sheet. A blank cell is "" and an error is its text, such as "#N/A".
    A text file's cells are all text, untrimmed; `Numbers` reads them.
    """
    path = Path(path)
    try:
        with path.open("rb") as file:
            _require_at_most(size := path.stat().st_size, MAX_FILE_BYTES, "bytes")
            content = file.read(size or MAX_FILE_BYTES + 1)  # a pipe has no size
        _require_at_most(len(content), MAX_FILE_BYTES, "bytes")
        if content.startswith((_ZIP, _OLD_EXCEL)):
            grids = _read_workbook(content, hidden)
        else:
            grids = _read_text(path.stem, content)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not any(not is_blank(cell) for grid in grids.values() for row in grid for cell in row):
        raise InputError(f"cannot read {path}: it is empty")
    return grids


def is_blank(cell: object) -> bool:
    """Whether a cell shows nothing."""
    if isinstance(cell, str):
        return not cell.strip()
    return type(cell) is not float and type(cell).__name__ in _MISSING


def rectangle(rows: Rows) -> list[Any]:
    """The rows, with short ones padded by blanks."""
    width = max(map(len, rows), default=0)
    _require_size(len(rows), len(rows) * width)
    return [row if len(row) == width else [*row, *[""] * (width - len(row))] for row in rows]


def _require_at_most(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(f"it has {size:,} {unit}, and the limit is {limit:,}")


def _require_size(rows: int, cells: int) -> None:
    _require_at_most(rows, MAX_ROWS, "rows")
    _require_at_most(cells, MAX_CELLS, "cells")


def _read_text(name: str, content: bytes) -> Grids:
    from charset_normalizer import from_bytes

    # A table is messy as prose, so no reading is dropped for that, and valid UTF-8 comes first.
    options: dict[str, Any] = {"threshold": math.inf, "preemptive_behaviour": False}
    readings = from_bytes(content, cp_isolation=_ENCODINGS, **options)
    decoded = min(readings, key=_rank, default=None)
    if decoded is None:
        raise InputError("it is neither text nor a workbook; save it as CSV UTF-8")
    text = str(decoded)
    separator = _separator(text[:100_000])
    _require_size(max(text.count("\n"), text.count("\r")), text.count(separator))
    return Grids({name: rectangle(_records(text, separator))}, separator=separator)


def _rank(reading: Any) -> tuple[bool, bool]:
    """UTF-16 is valid UTF-8 too, but with many zeros in it."""
    start = str(reading)[:1000]
    return 10 * start.count("\0") > len(start), "utf_8" not in reading.could_be_from_charset


def _records(text: str, separator: str) -> list[list[str]]:
    """The rows of a CSV file. A quoted cell may hold line breaks, but not other rows."""
    lines = [*io.StringIO(text, newline=""), "\n"]  # only an open quote swallows the last of these
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, spanning, start = [], [], 0
    try:
        for row in reader:
            rows.append(row)
            if reader.line_num > start + 1:
                spanning.append((start, reader.line_num, len(row)))
            start = reader.line_num
    except csv.Error as error:
        if reader.line_num == start + 1:
            raise InputError(f"line {reader.line_num} is damaged ({error})") from None
        raise _open_quote(start) from None
    if spanning:
        usual = statistics.mode([len(row) for row in rows if len(row) > 1] or [1])
        for first, end, width in spanning:
            whole = sum(_is_row(line, separator, min(width, usual)) for line in lines[first:end])
            if whole > 1 or end == len(lines):
                raise _open_quote(first)
    return rows[:-1]


def _is_row(line: str, separator: str, width: int) -> bool:
    """Whether a line has a row's cells, a number among them, as a line of prose seldom has."""
    cells = line.split(separator)
    return len(cells) >= width and any(map(_NUMERIC.fullmatch, cells))


def _open_quote(index: int) -> InputError:
    return InputError(
        f'line {index + 1} opens a quote (") and does not close it; close or delete it'
    )


def _separator(sample: str) -> str:
    """The separator that splits the most lines into the same number of fields."""
    lines = re.sub(r'"[^"\n]*"', "", sample).splitlines()[:200]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    return max(_SEPARATORS, key=agreement)


def _read_workbook(content: bytes, hidden: bool) -> Grids:
    import python_calamine as calamine

    try:
        if content.startswith(_ZIP):
            _require_unpacked_size(content)
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        is_shown = {
            sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible
            for sheet in workbook.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        }
        grids = {
            name: [
                [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
                for row in workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
            ]
            for name, shown in is_shown.items()
            if shown or hidden
        }
        return Grids(grids, hidden=frozenset(name for name in is_shown if not is_shown[name]))
    except calamine.PasswordError:
        raise InputError("it is protected by a password") from None
    except (calamine.CalamineError, *_DAMAGE):
        raise InputError("it is not a workbook, or it is damaged") from None


def _require_unpacked_size(content: bytes) -> None:
    """A sheet is read into a full rectangle, so one far cell can cost as much as a full sheet."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
        _require_at_most(unpacked, MAX_UNPACKED_BYTES, "bytes unpacked")
        sheets = extents(archive)
    cost = sum(sheet.height * (sheet.width + _CELLS_TO_A_ROW) for sheet in sheets)
    if cost > MAX_BLANK_CELLS + _BLANKS_TO_A_CELL * sum(sheet.filled for sheet in sheets):
        far = max(sheets, key=lambda sheet: sheet.height * sheet.width / max(sheet.filled, 1))
        raise InputError(
            f"a sheet reaches to row {far.height:,} and column {far.width:,} with only "
            f"{far.filled:,} cells filled; delete the cells that lie far from its table"
        )
    height = max((sheet.height for sheet in sheets), default=0)
    _require_size(height, sum(sheet.height * sheet.width for sheet in sheets))

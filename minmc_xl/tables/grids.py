"""A CSV file or a workbook as grids of cells."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any

from minmc_xl.errors import InputError

Rows = Sequence[Sequence[Any]]

MAX_FILE_BYTES = 256 * 2**20
MAX_UNPACKED_BYTES = 1024 * 2**20
MAX_ROWS = 2_000_000
MAX_CELLS = 40_000_000

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SEPARATORS = "\t;|,"  # a comma loses a tie: it may be the decimal mark
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')


def read_grids(path: str | PathLike[str]) -> dict[str, list[list[Any]]]:
    """Each visible sheet of a workbook, or a text file's one table, as equally long rows.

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
            grids = _read_workbook(content)
        else:
            grids = {path.stem: _read_text(content)}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not any(not is_blank(cell) for grid in grids.values() for row in grid for cell in row):
        raise InputError(f"cannot read {path}: it is empty")
    return grids


def is_blank(cell: object) -> bool:
    """Whether a cell shows nothing."""
    return cell is None or (isinstance(cell, str) and not cell.strip())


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


def _read_text(content: bytes) -> list[list[str]]:
    from charset_normalizer import from_bytes

    decoded = from_bytes(content).best()
    if decoded is None:
        raise InputError("it is neither text nor a workbook")
    text = str(decoded)
    separator = _separator(text[:100_000])
    _require_size(max(text.count("\n"), text.count("\r")), text.count(separator))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        return rectangle(list(reader))
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is damaged ({error})") from None


def _separator(sample: str) -> str:
    """The separator that splits the most lines into the same number of fields."""
    lines = re.sub(r'"[^"\n]*"', "", sample).splitlines()[:200]

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    return max(_SEPARATORS, key=agreement)


def _read_workbook(content: bytes) -> dict[str, list[list[Any]]]:
    import python_calamine as calamine

    try:
        if content.startswith(_ZIP):
            _require_unpacked_size(content)
        workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {
            sheet.name: [
                [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
                for row in workbook.get_sheet_by_name(
                    sheet.name, load_merged_cells=False
                ).to_python(skip_empty_area=False, preserve_errors=True)
            ]
            for sheet in workbook.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
            and sheet.visible == calamine.SheetVisibleEnum.Visible
        }
    except calamine.PasswordError:
        raise InputError("it is protected by a password") from None
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError("it is not a workbook, or it is damaged") from None


def _require_unpacked_size(content: bytes) -> None:
    """A sheet is read into a full rectangle, so one far cell can cost as much as a full sheet."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = archive.infolist()
        _require_at_most(sum(p.file_size for p in parts), MAX_UNPACKED_BYTES, "bytes unpacked")
        cells = 0
        for part in parts:
            if "worksheets/" in part.filename:
                columns, height = set(), 0
                for match in _FILLED_CELL.finditer(archive.read(part)):
                    columns.add(match[1])
                    height = max(height, int(match[2][:12]))
                width = max(map(_column_number, columns), default=0)
                cells += height * width
                _require_size(height, cells)


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)

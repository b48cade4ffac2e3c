"""Plain tables as text: for a file, in which text never runs as a formula, or for a terminal."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

_FORMULA = r"\s*(?:[=@]|[-+](?![\d.,]*(?:[eE][-+]?\d+)? ?%?\s*(?:\Z|;)))"
_RUNS_AS_FORMULA = re.compile(_FORMULA)
_RUNS_AFTER_A_SEPARATOR = re.compile(rf'(?<=[;\t\r\n])(?="*{_FORMULA})')
_NEEDS_CARE = re.compile(r'[,;"\t\r\n]|\A\s*[-+=@]')


def comma_separated(rows: Iterable[Sequence[Any]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    return "".join(f"{','.join(map(_field, row, range(len(row))))}\n" for row in rows)


def _field(cell: Any, column: int) -> str:
    if type(cell) is not str:
        return "" if cell is None else str(cell).removesuffix(".0")
    if not _NEEDS_CARE.search(cell):
        return cell
    text = f"'{cell}" if _RUNS_AS_FORMULA.match(cell) else cell
    if column:  # where lists split at semicolons, only a line's first quote opens a field
        text = _RUNS_AFTER_A_SEPARATOR.sub("'", text)
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,;"\t\r\n]', text) else text


def aligned(rows: Iterable[Sequence[Any]]) -> str:
    texts = [[_shown(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in texts)


def _shown(cell: object) -> str:
    text = f"{cell:.8g}" if isinstance(cell, float) else "" if cell is None else str(cell)
    return text if text.isprintable() else repr(text)

"""Whether a lookup, such as INDEX(A1:A9; 3), ends at an empty cell.

Only Calc can tell, and a document must not be changed while it calculates. So the question is
put, with ISBLANK, to an unseen copy of the document's cells in which no MINMC function runs.
"""

from __future__ import annotations

import re
from typing import Any

from .notation import Place

_SETTINGS = ("IgnoreCase", "MatchWholeCell", "NullDate", "RegularExpressions", "Wildcards")
# Our own functions, and whatever would reach beyond the document.
_NOT_COPIED = re.compile(r"MINMC_|WEBSERVICE\(|DDE\(|'#\$", re.IGNORECASE)
_UNKNOWN = "=NA()"

BLANK, UNKNOWN = "b", "?"


class Copy:
    """Kept between recalculations, so that only the rows that changed are copied again."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._book: Any = None
        self._outline: Any = None
        self._rows: dict[str, list[tuple[str, ...]]] = {}

    def ends(
        self,
        document: Any,
        cells: dict[str, Any],
        names: dict[Any, Any],
        lookups: dict[Place, list[str]],
    ) -> dict[Place, str]:
        """For the lookups in each place, a letter each: BLANK, UNKNOWN, or else "-"."""
        tables = [(table.Name, table.DataArea) for table in document.DatabaseRanges]
        outline = (list(cells), names, tables, [getattr(document, name) for name in _SETTINGS])
        if outline != self._outline:
            self._start(*outline)
            self._outline = outline
        wanted = {name: [list(map(_harmless, row)) for row in rows] for name, rows in cells.items()}
        for (sheet, row, column), texts in lookups.items():
            wanted[sheet][row][column] = "=" + "&".join(
                f'IF(ISERROR({text});"{UNKNOWN}";IF(ISBLANK({text});"{BLANK}";"-"))'
                for text in texts
            )
        for name, rows in wanted.items():
            self._update(name, list(map(tuple, rows)))
        sheets = {name: self._book.Sheets.getByName(name) for name in cells}
        found = {}
        for place, texts in lookups.items():
            cell = sheets[place.sheet].getCellByPosition(place.column, place.row)
            found[place] = UNKNOWN * len(texts) if cell.getError() else cell.getString()
        return found

    def close(self) -> None:
        book, self._book, self._outline = self._book, None, None
        if book:
            book.close(True)

    def _start(self, titles: list[str], names: dict[Any, Any], tables: Any, settings: Any) -> None:
        self.close()
        create = self._context.ServiceManager.createInstanceWithContext
        self._book = book = create("com.sun.star.sheet.SpreadsheetDocument", self._context)
        book.initNew()
        book.UndoManager.lock()
        for name, value in zip(_SETTINGS, settings):  # noqa: B905 (Python 3.9)
            setattr(book, name, value)
        while book.Sheets.Count > 1:
            book.Sheets.removeByName(book.Sheets[1].Name)
        book.Sheets[0].Name = titles[0]
        for position, title in enumerate(titles[1:], start=1):
            book.Sheets.insertNewByName(title, position)
        self._rows = {title: [] for title in titles}
        for name, area in tables:
            book.DatabaseRanges.addNewByName(name, area)
        scopes = {None: book, **{sheet.Name: sheet for sheet in book.Sheets}}
        for (scope, name), (_, base) in names.items():
            scopes[scope].NamedRanges.addNewByName(name, "0", base, 0)
        for (scope, name), (content, _) in names.items():  # now that each can refer to the others
            scopes[scope].NamedRanges.getByName(name).setContent(_harmless(f"={content}")[1:])

    def _update(self, title: str, rows: list[tuple[str, ...]]) -> None:
        sheet, old = self._book.Sheets.getByName(title), self._rows[title]
        if len(old) == len(rows) and len(old[0]) == len(rows[0]):
            spans = [(at, at + 1) for at, row in enumerate(rows) if row != old[at]]
        else:
            sheet.clearContents(0xFF)
            spans = [(0, len(rows))]
        for top, end in spans:
            area = sheet.getCellRangeByPosition(0, top, len(rows[0]) - 1, end - 1)
            area.setFormulaArray(tuple(rows[top:end]))
        self._rows[title] = rows


def _harmless(typed: str) -> str:
    """A cell of an array formula is not empty, and what it holds is unknown."""
    if typed.startswith("{=") or (typed.startswith("=") and _NOT_COPIED.search(typed)):
        return _UNKNOWN
    return typed

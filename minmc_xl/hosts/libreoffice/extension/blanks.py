"""Telling a blank cell from a zero.

Calc hands an add-in 0.0 for a reference to one empty cell, and does not say which cell is
calling. A blank rho or rate must not be priced as zero, so where an argument is exactly zero the
document's formulas are read, to find those that could have made this call. If some refer to an
empty cell there and others do not, the caller is the one that Calc is in the middle of.
An empty cell that a lookup passes on arrives as 0.0 too: see `lookups`.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import unohelper
from com.sun.star.util import XModifyListener

from .lookups import BLANK, UNKNOWN, Copy
from .notation import Place, calls_in, may_pass_on_a_cell, one_cell

_CIRCULAR = 522  # what a cell reports while it is being calculated
_PAUSE_SECONDS = 0.05  # calls that follow one another more closely are of one recalculation


class _Pattern(NamedTuple):
    """What a call's formula shows of its arguments, by position."""

    function: str
    length: int
    blank: frozenset[int]
    not_zero: frozenset[int]
    doubtful: frozenset[int] = frozenset()
    """Lookups that could not be followed. A zero from one of them counts as blank."""

    def blanks(self, zeros: set[int]) -> frozenset[int]:
        return self.blank | (self.doubtful & zeros)


class BlankFinder(unohelper.Base, XModifyListener):
    """Reads a document's formulas at most once in each recalculation."""

    def __init__(self, context: Any, service: str) -> None:
        self._copy = Copy(context)
        self._prefix = f"{service}.".upper()
        self._document: Any = None
        self._calls: dict[_Pattern, list[Place]] | None = None
        self._reused = False
        self._last_call = 0.0
        self._probed: _Pattern | None = None

    @contextmanager
    def during_call(self) -> Iterator[None]:
        if self._paused():
            self._calls = None
        try:
            yield
        finally:
            self._last_call = time.monotonic()

    def find(self, document: Any, function: str, arguments: list[Any]) -> frozenset[int]:
        """The positions of the arguments that are zero only because their cell is empty."""
        zeros = {position for position, argument in enumerate(arguments) if argument == 0.0}
        if not zeros or not hasattr(document, "Sheets"):
            return frozenset()
        calls = self._calls_in(document)
        patterns = [
            pattern
            for pattern in calls
            if (pattern.function, pattern.length) == (function, len(arguments))
            and pattern.blank <= zeros
            and not pattern.not_zero & zeros
        ]
        if self._probed in patterns:
            return self._probed.blanks(zeros)
        choices = {pattern.blanks(zeros) for pattern in patterns}
        if len(choices) == 1 or document.IsIterationEnabled:
            return frozenset().union(*choices)
        for pattern in patterns:
            if pattern.blanks(zeros) and self._is_calling(document, pattern, calls[pattern]):
                return pattern.blanks(zeros)
        return frozenset()

    def _is_calling(self, document: Any, pattern: _Pattern, places: list[Place]) -> bool:
        """Whether one of `places` is being calculated. Asking calculates those that are due."""
        outer, self._probed = self._probed, pattern
        self._last_call = time.monotonic()
        try:
            sheets = {name: document.Sheets.getByName(name) for name in {p.sheet for p in places}}
            return any(
                sheets[sheet].getCellByPosition(column, row).getError() == _CIRCULAR
                for sheet, row, column in places
            )
        finally:
            self._probed = outer

    def _calls_in(self, document: Any) -> dict[_Pattern, list[Place]]:
        if document != self._document:
            if self._document is not None:
                self._document.removeModifyListener(self)
            document.addModifyListener(self)
            self._document, self._calls = document, None
        self._reused = self._calls is not None
        if self._calls is None:
            self._calls = _Formulas(document).calls(self._prefix, self._copy)
        return self._calls

    def _paused(self) -> bool:
        return time.monotonic() - self._last_call > _PAUSE_SECONDS

    def modified(self, event: Any) -> None:
        """Calc reports an edit only after it has calculated it. A script leaves no pause before
        its edit, so the calls just answered may have been judged on cells as they were."""
        used, self._calls = self._calls, None
        if used is None or not self._reused or self._paused():
            return
        if used != _Formulas(self._document).calls(self._prefix, self._copy):
            self._document.calculateAll()
            self._calls = None

    def disposing(self, event: Any) -> None:
        self._document = self._calls = None
        self._copy.close()


class _Formulas:
    """A document's cells as they were typed. Reading them calculates nothing."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._cells = {sheet.Name: _typed_cells(sheet) for sheet in document.Sheets}
        self._names = {
            (scope, name.Name.upper()): (name.getContent(), name.getReferencePosition())
            for scope, owner in [(None, document), *((s.Name, s) for s in document.Sheets)]
            for name in owner.NamedRanges
        }

    def calls(self, prefix: str, copy: Copy) -> dict[_Pattern, list[Place]]:
        """Where each pattern of call is made, of the functions whose names start with `prefix`."""
        made = list(self._made(prefix))
        lookups: dict[Place, list[str]] = {}
        for place, _, passed_on in made:
            if passed_on:
                lookups.setdefault(place, []).extend(passed_on.values())
        ends = copy.ends(self._document, self._cells, self._names, lookups) if lookups else {}
        found: dict[_Pattern, list[Place]] = {}
        for place, pattern, passed_on in made:
            if passed_on:
                end = dict(zip(passed_on, ends[place]))  # noqa: B905 (Python 3.9)
                ends[place] = ends[place][len(end) :]
                pattern = pattern._replace(
                    blank=pattern.blank | {n for n in end if end[n] == BLANK},
                    doubtful=frozenset(n for n in end if end[n] == UNKNOWN),
                )
            found.setdefault(pattern, []).append(place)
        return found

    def _made(self, prefix: str) -> Iterator[tuple[Place, _Pattern, dict[int, str]]]:
        """Each call, with those of its arguments that may pass on an empty cell."""
        for sheet, rows in self._cells.items():
            for row, cells in enumerate(rows):
                for column, text in enumerate(cells):
                    if "MINMC_" in text and text.startswith(("=", "{=")):
                        for function, arguments in calls_in(text, prefix):
                            pattern = self._pattern(sheet, function, arguments)
                            yield (
                                Place(sheet, row, column),
                                pattern,
                                self._lookups(sheet, arguments),
                            )

    def _lookups(self, sheet: str, arguments: list[str]) -> dict[int, str]:
        def is_lookup(argument: str) -> bool:
            target = self._target(sheet, argument)
            moves = target and one_cell(target, sheet) and target.count("$") < 2
            return bool(moves) or may_pass_on_a_cell(target or argument)

        return {n: a for n, a in enumerate(arguments) if "MINMC_" not in a and is_lookup(a)}

    def _target(self, sheet: str, argument: str) -> str | None:
        """What `argument` stands for, if it is a name."""
        name = argument.upper()
        found = self._names.get((sheet, name)) or self._names.get((None, name))
        return found[0] if found else None

    def _pattern(self, sheet: str, function: str, arguments: list[str]) -> _Pattern:
        typed = {n: self._typed(sheet, text) for n, text in enumerate(arguments) if text}
        return _Pattern(
            function,
            max(typed, default=-1) + 1,
            frozenset(n for n, text in typed.items() if not text),
            frozenset(n for n, text in typed.items() if _is_nonzero_number(text)),
        )

    def _typed(self, sheet: str, argument: str) -> str:
        """What was typed into the one cell that `argument` names; else the argument itself."""
        target = self._target(sheet, argument)
        cell = one_cell(target or argument, sheet)
        moves = target and target.count("$") < 2  # a name that is relative to its formula
        if not cell or moves or cell.sheet not in self._cells:
            return argument
        rows, (_, row, column) = self._cells[cell.sheet], cell
        return rows[row][column] if row < len(rows) and column < len(rows[row]) else ""


def _typed_cells(sheet: Any) -> Any:
    used = sheet.createCursor()
    used.gotoEndOfUsedArea(False)
    end = used.RangeAddress
    return sheet.getCellRangeByPosition(0, 0, end.EndColumn, end.EndRow).getFormulaArray()


def _is_nonzero_number(text: str) -> bool:
    try:
        return float(text) != 0
    except ValueError:
        return False

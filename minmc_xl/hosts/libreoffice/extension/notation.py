"""Formulas as Calc's programming interface spells them, whatever the user's language."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKENS = re.compile(r""""(?:[^"]|"")*"|'(?:[^']|'')*'|[\w.]+\(|[(){};]""")
_CELL = re.compile(
    r"(?:\$?(?:'(?P<quoted>(?:[^']|'')+)'|(?P<sheet>\w+))\.)?"
    r"\$?(?P<letters>[A-Z]{1,3})\$?(?P<row>\d+)"
)
_LINKED_CALL = re.compile(r'"[^"]*"|\[\d+\]!(MINMC_\w+)', re.IGNORECASE)
_LOOKUP = re.compile(
    r"[+( ]*(INDEX|[VHX]?LOOKUP|OFFSET|INDIRECT|CHOOSE|IFS?|IFERROR|IFNA|SWITCH|LET|DGET)\(.*\)"
    r"|[+( ]+[^()]+[) ]*",
    re.IGNORECASE | re.DOTALL,
)


class Place(NamedTuple):
    """A cell, counted from zero."""

    sheet: str
    row: int
    column: int


def one_cell(reference: str, sheet: str) -> Place | None:
    """The cell that `reference` names in a formula on `sheet`, if it names just one."""
    cell = _CELL.fullmatch(reference)
    if not cell:
        return None
    column = 0
    for letter in cell["letters"]:
        column = column * 26 + ord(letter) - ord("A") + 1
    named = cell["sheet"] or (cell["quoted"] or "").replace("''", "'")
    return Place(named or sheet, int(cell["row"]) - 1, column - 1)


def may_pass_on_a_cell(argument: str) -> bool:
    """Whether an argument is a lookup, a choice or a reference in brackets, and not arithmetic."""
    return bool(_LOOKUP.fullmatch(argument.replace("COM.MICROSOFT.", "")))


def without_links(formula: str) -> str:
    """`formula` with [1]!MINMC_PRICE as MINMC_PRICE."""
    return _LINKED_CALL.sub(lambda found: found[1].upper() if found[1] else found[0], formula)


def calls_in(formula: str, prefix: str) -> Iterator[tuple[str, list[str]]]:
    """Each call in `formula` of a function that starts with `prefix`: its name and arguments."""
    opened: list[tuple[str, list[int]]] = []  # each bracket's function, and its arguments' starts
    for token in _TOKENS.finditer(formula):
        text = token.group()
        if text[0] in "\"'":
            continue
        if text[-1] in "({":
            opened.append((text[:-1].upper(), [token.end()]))
        elif opened:
            name, starts = opened[-1]
            starts.append(token.end())
            if text != ";":
                opened.pop()
                if name.startswith(prefix):
                    ends = zip(starts, starts[1:])  # noqa: B905, RUF007 (Python 3.9)
                    yield name[len(prefix) :], [formula[a : b - 1].strip() for a, b in ends]


def with_semicolons(formula: str) -> str:
    """`formula` with semicolons between its arguments."""
    parts = formula.split('"')
    parts[::2] = [part.replace(",", ";") for part in parts[::2]]
    return '"'.join(parts)

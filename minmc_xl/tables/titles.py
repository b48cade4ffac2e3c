"""What the lines above a table state: `Rate: 4%`, or a label beside its value."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import is_blank

_STATEMENT = re.compile(r"([^\W\d][^:=,;|]*?)\s*[:=]\s*((?:[^,;|]|,(?=\d))*)")
_NUMBER = r"[-+−]?[$€£]?\d[\d.,]*\d(?: ?%)?|[-+−]?\d(?: ?%)?"
_NAME_AND_NUMBER = re.compile(
    rf"((?:[^\W\d]\w* ){{1,3}})(?:(?:of|at|is|@) )?({_NUMBER})(?![\w/:-])"
)
_ABOUT_THE_FILE = re.compile(r"date|time|export|creat|generat|print|updat|page|rows|count|version")
_WARNING_WORDS = ("american", "quanto")


def statements(row: Sequence[Any], own: frozenset[str]) -> Iterator[tuple[str, Any]]:
    """Labels with their values. A title that may bear on a price, and is not understood, is
    itself a label, so that it is refused unless it is ignored.
    """
    cells = [cell for cell in row if not is_blank(cell)]
    while cells:
        cell = cells.pop(0)
        if not isinstance(cell, str):
            continue
        if cells and _is_stated(cell, cells[0], own):
            yield cell.strip(" :="), cells.pop(0)
            continue
        if cells and re.search(r"[:=]\s*[-+]?\d+$", cell) and re.match(r"\d", str(cells[0])):
            cell = f"{cell},{cells.pop(0)}"  # the number's own comma split it into two cells
        yield from _within(" ".join(cell[:500].split()), own)


def _is_stated(label: str, value: Any, own: frozenset[str]) -> bool:
    if not vocabulary.is_word(label) or re.search(r"[:=]\s*\S", label):
        return False
    if vocabulary.meaning(label.strip(" :="), own):
        return True
    is_number = type(value) is float or (
        type(value) is str and re.fullmatch(_NUMBER, value.strip())
    )
    return bool(is_number) and not _ABOUT_THE_FILE.search(label.casefold())


def _within(text: str, own: frozenset[str]) -> Iterator[tuple[str, Any]]:
    rest = text
    for pattern in (_STATEMENT, _NAME_AND_NUMBER):
        for match in pattern.finditer(rest):
            value = match[2].strip()
            number = re.match(rf"(?:{_NUMBER})(?= |$)", value)
            label = _known_ending(match[1], own, is_prose=pattern is _NAME_AND_NUMBER)
            if label and value and number and re.search("[:=]", value):  # Spot: 100 Rate: 4%
                yield label, number[0]
                yield from _within(value[number.end() :], own)
            elif label and value:
                yield label, value
            elif pattern is _STATEMENT and _is_stated(match[1], value, own) and value:
                yield match[1].strip(), value
            else:
                continue
            rest = rest.replace(match[0], ";", 1)
    words = (word for word in re.findall(r"[^\W\d_]{6,}", rest))
    if re.search(r"\d ?%", rest) or any(vocabulary.choice_of(w, _WARNING_WORDS) for w in words):
        yield text, text


def _known_ending(text: str, own: frozenset[str], *, is_prose: bool) -> str | None:
    """The longest run of last words that is a label. In prose, only a market's input is one."""
    words = re.sub(r" (?:of|at|is)\s*$", "", text).split() if is_prose else text.split()
    for start in range(len(words) if is_prose else 1):
        label = " ".join(words[start:])
        meaning = vocabulary.meaning(label, own)
        stated = ("spot", "forward", "rate", "dividend", "borrow", "vol", "multiplier")
        if meaning and not (is_prose and (meaning.name not in stated or len(label) < 2)):
            return label
    return None

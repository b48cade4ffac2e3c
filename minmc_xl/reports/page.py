"""The blocks that a report is made of, and their rendering. All text is escaped."""

import hashlib
import itertools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path

from minmc_xl.files import write_atomically
from minmc_xl.reports.figures import Picture


@dataclass(frozen=True)
class Verdict:
    """A green or red label: a block of its own, or a cell of a table."""

    passed: bool
    text: str


@dataclass(frozen=True)
class Table:
    """Rows under a header. `formats` maps a column's title to a format such as ".2%"."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    formats: Mapping[str, str] = field(default_factory=dict)
    caption: str = ""
    folded: bool = False
    """Show the caption only, until it is clicked."""


@dataclass(frozen=True)
class Facts:
    """Names beside values. With `headline`, a row of large figures."""

    values: Mapping[str, object]
    headline: bool = False


@dataclass(frozen=True)
class Notes:
    """A bulleted list, left out if it is empty."""

    items: Sequence[str]
    warning: bool = False


@dataclass(frozen=True)
class Section:
    """A heading, which may be empty, over blocks. A plain string is a paragraph."""

    title: str
    blocks: Sequence[str | Verdict | Table | Facts | Notes | Picture]


def render(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    """The whole page."""
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(shown=_shown, kind=lambda block: type(block).__name__)
    environment.tests["numeric"] = _is_number
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=title, subtitle=subtitle, sections=sections
    )


def write_report(path: Path, title: str, subtitle: str, sections: Sequence[Section]) -> None:
    """Render the page and save it."""
    write_atomically(path, render(title, subtitle, sections).encode("utf-8", "replace"))


def save_report(page: str, out: Path | None, *, default: str, source: Path) -> Path:
    """Save a rendered page about the file `source` as `out`, or else under a default name.

    A default name replaces only an earlier report on that same file. Where anything else has the
    name, the page is numbered: `chain-heston-2.html`.
    """
    digest = hashlib.sha256(os.fsencode(os.path.realpath(source))).hexdigest()
    mark = f"\n<!-- source {digest[:16]} -->\n".encode()
    if out is None:
        first = Path(default)
        numbered = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
        out = next(path for path in itertools.chain([first], numbered) if _is_free(path, mark))
    write_atomically(out, page.encode("utf-8", "replace") + mark)
    return out


def _is_free(path: Path, mark: bytes) -> bool:
    return not os.path.lexists(path) or (path.is_file() and path.read_bytes().endswith(mark))


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _shown(value: object, spec: str = "") -> str:
    if not isinstance(value, Real) or isinstance(value, bool):
        return "" if value is None else str(value)
    if math.isnan(value):
        return "–"
    return format(value, spec or ("," if isinstance(value, Integral) else ".6g"))

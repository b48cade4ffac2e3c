"""The settings `columns` and `ignore`: a file's own words, in any language, put into ours."""

from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import Any

from minmc_xl.errors import InputError
from minmc_xl.quotes.settings import Settings
from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import Rows

IGNORED = "(ignored)"
_HEADER_ROWS = 200


class Renamed(str):
    """A cell's meaning as the user gave it. `written` is the file's own text."""

    written: str


def written(cell: Any) -> Any:
    return cell.written if isinstance(cell, Renamed) else cell


def renamed(grids: Mapping[str, Rows], settings: Settings) -> Mapping[str, Rows]:
    """The grids, with our words in place of those that the settings explain or ignore."""
    meanings = dict.fromkeys(settings.ignore or (), IGNORED) | dict(settings.columns or {})
    if not meanings:
        return grids
    unmet = set(settings.columns or ())

    @cache
    def rename(text: str) -> str:
        if not any(map(str.isalpha, text)):
            return text
        whole = vocabulary.key(text)
        for spelling in (whole, whole.strip("[]()%")):
            if spelling in meanings:
                unmet.discard(spelling)
                cell = Renamed(meanings[spelling])
                cell.written = text
                return cell
        return text

    result = {
        name: [[rename(cell) if type(cell) is str else cell for cell in row] for row in rows]
        for name, rows in grids.items()
    }
    tops = (row for rows in grids.values() for row in islice(rows, _HEADER_ROWS))
    words = {vocabulary.key(cell) for row in tops for cell in row if isinstance(cell, str)}
    for name in sorted(unmet):
        if not any(name[:cut] in words and name[cut:] in words for cut in range(1, len(name))):
            raise InputError(
                f"columns names {name!r}, which is not in the quotes; check its spelling"
            )
    return result

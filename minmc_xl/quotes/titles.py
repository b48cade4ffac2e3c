"""Facts written above a table: "Spot: 4500", a label beside its value, or a date on its own."""

import math
import re
from collections.abc import Collection
from typing import Any

from minmc_xl.quotes import symbols
from minmc_xl.quotes.renaming import written
from minmc_xl.tables import vocabulary
from minmc_xl.tables.grids import Rows, is_blank
from minmc_xl.tables.headings import heading
from minmc_xl.tables.numbers import Numbers

_NUMBERS = ("spot", "rate", "dividend", "forward", "discount", "carry")
_AS_OF = re.compile(r"\bas (?:of|at|on)\b:? *(.+)", re.IGNORECASE)


def title_facts(
    title: Rows, numbers: Numbers, ignored: Collection[str]
) -> dict[str, tuple[str, Any]]:
    """Each fact's label and cell, by key. A fact stated twice, differently, is left out."""
    found: dict[str, dict[Any, str]] = {}
    loose_dates: dict[Any, str] = {}
    for row in title:
        cells = [c.replace("@", "") if type(c) is str else c for c in row if not is_blank(c)]
        for before, cell in zip([None, *cells], cells, strict=False):
            label, value = before, cell
            if isinstance(cell, str) and not symbols.is_date(cell):
                if match := _AS_OF.search(cell):
                    label, value = "as of date", match[1]
                elif match := re.fullmatch(r"([^:=]+)[:=](.+)", cell):
                    label, value = match[1], match[2].strip()
            if vocabulary.key(str(written(label))) in ignored:
                continue
            if key := _key(label, value, numbers):
                found.setdefault(key, {})[value] = str(label).strip(" :")
            elif _is_loose_date(label, value, numbers):
                loose_dates[value] = "the title"
    found.setdefault("valuation_date", loose_dates)
    return {
        key: (label, value)
        for key, values in found.items()
        for value, label in values.items()
        if len(values) == 1
    }


def _key(label: Any, value: Any, numbers: Numbers) -> str | None:
    if not isinstance(label, str):
        return None
    name = heading(label)
    role = "spot" if vocabulary.key(label) in ("last", "lastprice") else name.role
    if role == "expiry" and (symbols.is_date(value) or symbols.is_tenor(value)) and name.exact:
        return "expiry_date" if symbols.is_date(value) else "expiry"
    if role == "valuation_date" and name.exact and symbols.is_date(value):
        return role
    if role in _NUMBERS and (name.exact or role == "spot") and not math.isnan(numbers.cell(value)):
        return role
    return None


def _is_loose_date(label: Any, value: Any, numbers: Numbers) -> bool:
    """A date that no label claims, as "Exported:" or "Expiry" would."""
    claims = re.compile(r":\s*$|date|time|export|creat|generat|print|download|updat|expir|matur")
    claimed = isinstance(label, str) and claims.search(label.lower())
    return not claimed and symbols.is_date(value) and math.isnan(numbers.cell(value))

"""Filling in the source files of an add-in, and packing them."""

import json
import re
from typing import Any

import jinja2

from minmc_xl.hosts import wire
from minmc_xl.sheet.functions import FUNCTIONS

SERVER_FLAGS = ("-E", "-P")
"""With these, neither PYTHONPATH nor the folder of an open workbook can supply a module."""

BUTTONS = {
    "market": "Make forwards, discount factors and a vol surface from the selected quotes, on a "
    "new sheet. To give a valuation date, spot or rate, hold Ctrl and select a name/value block.",
    "calibrate": "Fit a model to the selected quotes, on a new sheet. "
    "To give a valuation date, spot or rate, hold Ctrl and select a name/value block too.",
    "template": "Insert a sheet with a model's inputs and the formulas that price them.",
    "explain": "Say why the selected cell holds an error.",
    "example": "Open an example workbook. It is kept in your Documents folder.",
}


def render(name: str, **values: Any) -> str:
    """The template `name` in this package. Text is escaped in XML; VBA takes the `vba` filter."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=jinja2.select_autoescape(["xml", "xcu"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"vba": vba_text, "json": json.dumps}
    return environment.get_template(name).render(
        functions=FUNCTIONS, buttons=BUTTONS, wire=wire, **values
    )


def vba_text(text: str) -> str:
    """A VBA expression for `text`, in ASCII, which reads the same under every code page."""
    parts = []
    for index, part in enumerate(re.split(r"([^ -~]+)", text)):
        if index % 2:
            parts += [f"ChrW$({unit})" for unit in memoryview(part.encode("utf-16-le")).cast("H")]
        elif part:
            parts.append('"' + part.replace('"', '""') + '"')
    return " & ".join(parts) or '""'

"""Writes docs/functions.md from the table: `python -m tests.sheet.function_reference`."""

from pathlib import Path

from minmc_xl.sheet.functions import FUNCTIONS, INPUTS
from minmc_xl.tables import vocabulary

PAGE = Path(__file__).resolve().parents[2] / "docs" / "functions.md"

_INTRODUCTION = """\
# Function reference

<!-- Generated from minmc_xl/sheet/functions.py by `python -m tests.sheet.function_reference`. -->

`inputs...` stands for up to {count} arguments, by position and then by label. The
[trader's guide](traders.md) gives the rules. No function is volatile.
"""


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _function(function):
    own = [argument for argument in function.arguments if argument not in INPUTS]
    names = [f"[{a.name}]" if a.optional and a.name != "model" else a.name for a in own]
    names += ["inputs..."] * (len(own) < len(function.arguments))
    yield f"## {function.name}\n"
    yield f"`={function.name}({', '.join(names)})`\n"
    yield f"{function.description}.\n"
    if own:
        yield _table(["Argument", "Meaning"], [[f"`{a.name}`", a.description] for a in own])


def _spellings(first, table):
    rows = [[f"`{name}`", others] for name, others in table.items() if others]
    return _table([first, "Also known as"], rows)


def text():
    passed_over = [
        ["Descriptions", vocabulary.DESCRIPTIONS],
        ["Results", f"{vocabulary.RESULTS}, d_kappa and the like, {vocabulary.OUR_RESULT}..."],
        ["An export's Greeks", "theta and rho, where they cannot be the model's parameters"],
        ["A calibration's results", f"{vocabulary.FIT_RESULTS}, {vocabulary.STANDARD_ERROR}..."],
        ["A calibration's settings", ", ".join(list(vocabulary.SETTINGS)[2:])],
        ["Sizes, except in a ladder with no `quantity`", vocabulary.SIZES],
    ]
    parts = [
        _INTRODUCTION.format(count=len(INPUTS)),
        *(part for function in FUNCTIONS for part in _function(function)),
        "## Other names for inputs\n",
        "Case, spaces and punctuation are ignored. A name that two inputs share means the one that "
        "the model has.\n",
        _spellings("Label", vocabulary.NAMES),
        "## Labels that are passed over\n",
        _table(["Kind", "Labels"], passed_over),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")

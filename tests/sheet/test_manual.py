import re

from minmc_xl.examples.parts import spy_quotes
from minmc_xl.sheet.functions import BY_NAME
from minmc_xl.tables.cells import CellError
from tests.sheet import function_reference
from tests.sheet.cells import HESTON, MARKET, formula, table

GUIDE = function_reference.PAGE.with_name("traders.md")


def test_the_function_reference_is_current():
    current = function_reference.PAGE.read_text(encoding="utf-8")
    assert current == function_reference.text(), "run python -m tests.sheet.function_reference"


def test_every_formula_in_the_traders_guide_gives_values():
    ranges = {
        "Parameters": HESTON,
        "Market": MARKET | {"spot": 385.0},
        "Trades": table(K=[380.0, 400.0], T=["6M", "1Y"], quantity=[1.0, -2.0]),
        "Quotes": spy_quotes()[1].table.cells,
        "Curve": [["Tenor", "Zero rate"], ["3M", 0.053], ["2Y", 0.045]],
        "Dividends": [["Ex-date", "Amount"], ["2M", 1.6], ["5M", 1.6]],
        "Spots": table(underlying=["AAA", "BBB"], spot=[100.0, 50.0]),
        "Positions": table(underlying=["BBB", "AAA"], K=["90%", 100.0], T=[1.0] * 2),
        "Strikes": [4400.0, 4600.0],
        "Expiries": [[0.5, 1.0]],
        "Spot_shocks": [-0.1, 0.1],
        "Vol_shocks": [[0.0, 0.01]],
        "Book": table(
            model=["heston", "heston-asian"], K=[380.0] * 2, T=[1.0] * 2, fixings=[None, 12.0]
        ),
    }
    functions = {name: lambda *args, name=name: formula(name[6:], *args) for name in BY_NAME}
    formulas = re.findall(r"^=(MINMC_.*)$", GUIDE.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(formulas) > 8
    for text in formulas:
        cells = eval(text, functions | ranges)  # these formulas happen to be Python too
        assert not any(isinstance(cell, CellError) for row in cells for cell in row), text

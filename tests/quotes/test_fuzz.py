"""Whatever the cells, the reader gives valid quotes or one line that says why not."""

import math
import random
from datetime import date, datetime, time, timedelta

import pytest

from minmc_xl import InputError, calibrate
from minmc_xl.quotes import SETTINGS, from_cells
from tests.quotes import test_fx, test_layouts

JUNK = [
    *(None, "", " ", "-", "#N/A", True, 0, 0.0, -1.0, 1e-300, 1e300, 10**400, math.nan, math.inf),
    *(
        45365.0,
        20240419,
        0.5,
        100,
        "1,234",
        "1.234",
        "1,5",
        "50%",
        "1e999",
        "٣",
        "\0",
        "{}",
        "x" * 300,
    ),
    *("ATM", "25D RR", "25C", "3M", "0D", "C", "put", "01/02/2024", "31/31/2024", "Spot: 1"),
    *("strike", "bid", "ask", "iv", "expiry", "delta", "forward", "rate", "weight", "date", "last"),
    *("44.00C", "American", "AM", "Expiry 2024-04-19", "call=x", "Time", "root", "style"),
    *("SPX249999C00000000", date(2024, 1, 1), datetime.max, time(9), timedelta(1)),
]
FX = test_fx.MARKET | {"delta_convention": "premium-adjusted-spot"}
SEEDS = [*test_layouts.LAYOUTS.values(), *((rows, FX) for rows in test_fx.LAYOUTS.values())]


def damaged(chance):
    rows, settings = chance.choice(SEEDS)
    rows, settings = [list(row) or [None] for row in rows], dict(settings)
    for _ in range(chance.randint(1, 4)):
        row = chance.choice(rows[: chance.choice([2, len(rows)])])
        column, junk = chance.randrange(len(row)), chance.choice(JUNK)
        match chance.randrange(7):
            case 0:
                rows = rows[: chance.randint(1, 4)]
            case 1:
                rows[1:] = [[*r[:column], junk, *r[column + 1 :]] for r in rows[1:]]
            case 2:
                rows = [[*r[:column], *r[column + 1 :]] or [None] for r in rows]
            case 3:
                settings[chance.choice([*SETTINGS, *settings])] = junk
            case _:
                row[column] = junk
    return rows, settings


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(8))
def test_damaged_tables(seed):
    chance = random.Random(seed)
    messages, read = [], 0
    for trial in range(150):
        rows, settings = damaged(chance)
        try:
            quotes = from_cells(rows, **settings)
            assert all(item.reason for item in quotes.dropped)
            read += 1
            if trial % 10 == 0:
                assert math.isfinite(calibrate("heston", quotes).rmse)
        except InputError as error:
            messages.append(str(error))
    assert not [text for text in messages if "\n" in text or len(text) > 400]
    assert read > 20

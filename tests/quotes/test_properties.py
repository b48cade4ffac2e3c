"""What holds for any table: nothing vanishes, order is nothing, and strangers change nothing."""

import random

import numpy as np
import pytest

from minmc_xl import InputError
from minmc_xl.quotes import from_cells
from tests.quotes.market import TODAY, chain
from tests.quotes.test_layouts import LAYOUTS

LONG = (
    *("long", "yfinance", "yfinance renamed", "vendor's long names", "academic", "sided names"),
    *("settlement prices", "terminal tickers", "call and put mids", "untyped calls", "K/F"),
    *("coin, with times", "vols in percent", "vols with signs", "bid and ask vols", "day first"),
)
STRANGERS = (
    *("Desk", "Score", "Hedge spot", "Broker vol", "My strike", "Forward view", "Old price"),
    *("Borrow rate", "Fixing date", "Flag", "Rating", "Barrier", "Review expiry", "Cap bid"),
)


def result(quotes):
    return np.array([quotes.expiry, quotes.strike, quotes.forward, quotes.discount, quotes.iv])


@pytest.mark.parametrize("seed", range(20))
def test_used_and_dropped_quotes_are_all_the_quotes(seed):
    chance = random.Random(seed)
    header, *body = chain()
    rows = [
        [*row, name, day]
        for row in body
        for name in ("SPX", "NDX")
        for day in ("2024-03-13", "2024-03-14")
    ]
    rows += map(list, chance.sample(rows, 8))
    for row in chance.sample(rows, 25):
        row[chance.randrange(5)] = chance.choice([None, 0, "#N/A", "-"])
    chance.shuffle(rows)
    settings = {"underlying": "SPX", "valuation_date": TODAY, "max_quotes": chance.randint(20, 40)}
    quotes = from_cells([[*header, "ticker", "date"], *rows], **settings)
    lines = [*quotes.row.tolist(), *(item.row for item in quotes.dropped)]
    assert sorted(lines) == list(range(2, len(rows) + 2))
    assert {"other underlying", "other date"} <= quotes.dropped_counts.keys()


@pytest.mark.parametrize("name", LONG)
def test_the_order_of_rows_and_columns_changes_nothing(name):
    chance = random.Random(name)
    (header, *body), settings = LAYOUTS[name]
    expected = result(from_cells([header, *body], **settings))
    for _ in range(4):
        order = chance.sample(range(len(header)), len(header))
        rows = [[row[i] for i in order] for row in (header, *chance.sample(body, len(body)))]
        np.testing.assert_array_equal(result(from_cells(rows, **settings)), expected)


@pytest.mark.parametrize("name", LONG)
def test_an_unknown_column_changes_nothing_silently(name):
    chance = random.Random(name)
    (header, *body), settings = LAYOUTS[name]
    expected = result(from_cells([header, *body], **settings))
    values = (
        lambda: chance.uniform(0.1, 0.3),
        lambda: 5100,
        lambda: chance.choice("CP"),
        lambda: chance.choice(["2024-03-01", "2024-05-17"]),
        lambda: chance.choice(["Average", "Total", "AM", "B10"]),
    )
    for label in STRANGERS:
        for value in chance.sample(values, 3):
            at = chance.randint(0, len(header))
            column = [label, *(value() for _ in body)]
            rows = zip([header, *body], column, strict=True)
            rows = [[*row[:at], cell, *row[at:]] for row, cell in rows]
            try:
                quotes = from_cells(rows, **settings)
            except InputError:
                quotes = from_cells(rows, ignore=label, **settings)
            if not np.array_equal(result(quotes), expected):
                assert label in " ".join(quotes.notes), column[:4]


@pytest.mark.parametrize("name", ["forward", "spot", "rate", "expiry", "date", "type"])
def test_of_two_columns_that_disagree_neither_wins_by_its_place(name):
    values = {"T": 0.5, "K": 100, "price": 5, "type": "C", "spot": 100, "rate": 0.01}
    names, pair = {
        "forward": (("Fwd", "Forward"), (100, 101)),
        "spot": (("Spot", "S"), (100, 101)),
        "rate": (("Rate", "r"), (0.01, 0.02)),
        "expiry": (("Maturity", "Expiration"), ("2024-06-21", "2024-09-20")),
        "date": (("As of", "Quote date"), ("2024-03-13", "2024-03-14")),
        "type": (("Right", "Put/Call"), ("C", "P")),
    }[name]
    values.pop(name, None)
    values |= dict(zip(names, pair, strict=True))
    with pytest.raises(InputError, match="disagree; set columns"):
        from_cells(
            [list(values), list(values.values())],
            valuation_date=TODAY if name == "expiry" else None,
        )

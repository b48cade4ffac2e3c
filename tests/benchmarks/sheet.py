"""What the sheet layer adds to the Python interface, and a ladder beside QuantLib.

Cells go in as Excel's Value2 gives them, and the host's conversion in both directions is included.
Each figure is the least processor time of several runs, on one thread.
"""

import gc
import os
import time
import timeit
from functools import partial

import numpy as np

import minmc_xl
from minmc_xl.hosts import wire
from minmc_xl.sheet.functions import BY_NAME
from minmc_xl.tables.cells import CellError
from tests.benchmarks.books import desk_book, table

HESTON = {"kappa": 2.0, "theta": 0.045, "sigma": 0.6, "rho": -0.7, "v0": 0.035}
MARKET = {"spot": 100.0, "rate": 0.04, "dividend": 0.01}
MIXED = ("heston", "heston-asian", "heston-barrier", "heston-forward-start")


def seconds(work, calls=1, repeats=7):
    work()
    return min(timeit.repeat(work, gc.enable, time.process_time, repeats, calls)) / calls


def through_the_wire(function, *arguments):
    return wire.write(function.call(*map(wire.read, arguments)))


def block(values):
    return tuple(values.items())


def mixed_book(rows):
    """Equal numbers of four contracts, from a week to two years, with blanks where not needed."""
    rng = np.random.default_rng(2)
    model = np.resize(MIXED, rows)
    expiry = np.exp(rng.uniform(np.log(7 / 365), np.log(2), rows))
    deviation = 0.2 * np.sqrt(expiry)
    level = np.exp(rng.uniform(-1, 1, rows) * deviation)
    kind = rng.choice(["up-out", "up-in", "down-out", "down-in"], rows)
    away = np.where(np.char.startswith(kind, "up"), 1, -1) * rng.uniform(0.3, 2, rows)
    starts_later = model == "heston-forward-start"
    expiry = np.where(starts_later, np.maximum(expiry, 0.25), expiry)

    def only(name, values):
        return np.where(model == name, values, None)

    return {
        "model": model,
        "option_type": rng.choice(["call", "put"], rows),
        "strike": np.where(starts_later, None, 100 * level),
        "expiry": expiry,
        "fixings": only("heston-asian", np.ceil(expiry * 52)),
        "barrier": only("heston-barrier", 100 * np.exp(away * deviation)),
        "barrier_type": only("heston-barrier", kind),
        "moneyness": only("heston-forward-start", level),
        "start": only("heston-forward-start", expiry * rng.uniform(0.2, 0.7, rows)),
        "quantity": rng.integers(-50, 50, rows).astype(float),
    }


def overhead():
    heston, name = minmc_xl.load("heston"), (("heston",),)
    print(f"{'us a row':<42}{'sheet':>9}{'Python':>9}{'added':>9}")
    for rows, calls, repeats in ((1, 200, 15), (200, 20, 7), (10_000, 1, 9)):
        columns = desk_book("heston", rows)
        inputs = {key: value.item() for key, value in columns.items()} if rows == 1 else columns
        by_position = [tuple(zip(column.tolist())) for column in columns.values()]
        by_label = [block(inputs) if rows == 1 else table(columns)]
        cases = [("PRICE", "by position", by_position), ("PRICE", "by label", by_label)]
        cases += [("GREEKS", "by label", by_label)]
        for function, style, grids in cases:
            formula = partial(through_the_wire, BY_NAME[f"MINMC_{function}"], name, *grids)
            python = partial(getattr(heston, function.lower()), **inputs)
            ours, bare = (1e6 * seconds(work, calls, repeats) / rows for work in (formula, python))
            label = f"MINMC_{function}, {rows:,} {style}"
            print(f"{label:<42}{ours:>9.2f}{bare:>9.2f}{ours - bare:>9.2f}")


def ladder():
    book = mixed_book(1000)
    spots = tuple((step / 50,) for step in range(-10, 11))
    vols = (tuple(step / 100 for step in range(-5, 6)),)
    inputs = (block(HESTON), block(MARKET), table(book))
    formula = partial(BY_NAME["MINMC_LADDER"].call, None, spots, vols, *inputs)
    holes = sum(isinstance(cell, CellError) for row in formula() for cell in row)
    print(
        f"\n21 x 11 ladder, 1,000 mixed trades: {seconds(formula, repeats=3):.3f} s, {holes} holes"
    )
    sample = table({name: column[:8] for name, column in book.items()})
    check = partial(BY_NAME["MINMC_CHECK"].call, None, *inputs[:2], sample)
    hours = timeit.timeit(check, timer=time.process_time, number=1) / 8 * 231_000 / 3600
    print(f"the same on the reference pricers, scaled up from 8 trades: {hours:,.1f} hours")


def solving():
    columns = desk_book("heston", 1000)
    targets = tuple(zip(minmc_xl.load("heston").price(**columns).tolist()))
    del columns["strike"]
    grids = ((("heston",),), (("strike",),), targets, table(columns))
    print(f"solving 1,000 strikes: {seconds(partial(BY_NAME['MINMC_SOLVE'].call, *grids)):.3f} s")


def main():
    os.environ["MINMC_THREADS"] = "1"
    overhead()
    ladder()
    solving()


if __name__ == "__main__":
    main()

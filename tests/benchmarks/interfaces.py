"""Every model and function through Python, the sheet layer and the command line, by size of book.

Python and the sheet are timed in processor time on one thread. A command is timed by the clock,
start-up and files included, with its peak memory.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import minmc_xl
from minmc_xl.sheet.functions import BY_NAME
from minmc_xl.surrogate.store import bundled_files
from tests.benchmarks.books import desk_book, table
from tests.benchmarks.sheet import seconds, through_the_wire

SIZES = (1, 200, 10_000, 1_000_000)
FUNCTIONS = {"PRICE": "price", "IV": "implied_vol", "GREEKS": "greeks"}
_MEASURED = """
import re, sys
from minmc_xl.cli import main
try:
    sys.exit(main())
finally:
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr)
"""


def per_row(work, rows):
    if rows > 10_000:
        start = time.process_time()
        work()
        return 1e6 * (time.process_time() - start) / rows
    return 1e6 * seconds(work, max(200 // rows, 1), 5) / rows


def show(title, cells, spec=".2f"):
    print(f"{title:<40}", *(f"{cell:>14{spec}}" for cell in cells), flush=True)


def in_process(name):
    model, figures = minmc_xl.load(name), {}
    for rows in SIZES:
        book = desk_book(name, rows)
        cells = table(book)
        book = {key: values.item() for key, values in book.items()} if rows == 1 else book
        for function, method in FUNCTIONS.items():
            if function == "IV" and not model.card.european:
                continue
            works = {"Python": partial(getattr(model, method), **book)}
            if rows <= 10_000 or function == "PRICE" or name == "heston":
                formula = BY_NAME[f"MINMC_{function}"]
                works["sheet"] = partial(through_the_wire, formula, ((name,),), cells)
            for interface, work in works.items():
                figures.setdefault(f"{method}, {interface}", []).append(per_row(work, rows))
    for title, cells in figures.items():
        show(f"{name} {title}", cells)


def other_functions():
    """These take a row at a time, or many prices for each."""
    for function in ("EXPLAIN", "CHECK"):
        formula = partial(through_the_wire, BY_NAME[f"MINMC_{function}"], (("heston",),))
        books = {rows: table(desk_book("heston", rows)) for rows in SIZES[:3]}
        figures = [per_row(partial(formula, cells), rows) for rows, cells in books.items()]
        show(f"heston {function.lower()}, sheet", figures)


def both_cores():
    work = partial(minmc_xl.load("heston").price, **desk_book("heston", SIZES[-1]))
    for threads in (1, os.cpu_count()):
        os.environ["MINMC_THREADS"] = str(threads)
        times = []
        for _ in range(5):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        print(f"A million Heston prices on {threads} threads: {min(times):.3f} s by the clock")
    os.environ["MINMC_THREADS"] = "1"


def leak():
    def resident_megabytes():
        return (
            int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
        )

    books = [table(desk_book("heston", rows)) for rows in range(1, 21)]
    sizes = []
    for calls in (5000, 100_000):
        for call in range(calls):
            through_the_wire(BY_NAME["MINMC_PRICE"], (("heston",),), books[call % len(books)])
        sizes.append(resident_megabytes())
    print(f"Memory gained over 100,000 formulas: {sizes[1] - sizes[0]:.1f} MB")


def command(*arguments):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _MEASURED, *map(str, arguments)], capture_output=True, check=True
    )
    return f"{time.perf_counter() - start:.2f} / {int(done.stderr.split()[-1]) / 1000:.0f}"


def command_line(folder):
    show("\nCommand line, s / MB", SIZES, ",")
    trades, priced = folder / "trades.csv", folder / "priced.csv"
    for name in bundled_files():
        figures = []
        for rows in SIZES if name == "heston" else SIZES[:3]:
            with trades.open("w", newline="") as file:
                csv.writer(file).writerows(table(desk_book(name, rows)))
            figures.append(command("price", name, trades, "--out", priced))
        show(f"minmc price {name}", figures, "")
    for arguments in (["--help"], ["models"], ["demo", "--out", folder / "demo.html"]):
        show(f"minmc {arguments[0]}", [command(*arguments)], "")


def main():
    os.environ["MINMC_THREADS"] = "1"
    leak()
    both_cores()
    show("us a row", SIZES, ",")
    for name in bundled_files():
        in_process(name)
    other_functions()
    with tempfile.TemporaryDirectory() as folder:
        command_line(Path(folder))


if __name__ == "__main__":
    main()

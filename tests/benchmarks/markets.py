"""A book on many underlyings' curves beside a flat one, and how much of it the networks answer."""

import numpy as np

import minmc_xl
from tests.benchmarks.books import desk_book
from tests.benchmarks.pricing import least_seconds

ROWS, UNDERLYINGS, CHECKED = 100_000, 50, 100
FLAT = ("spot", "rate", "dividend")


def markets(random):
    """Eight rates, four yields and twelve quarterly dividends each."""
    return [
        minmc_xl.Market(
            name=f"STOCK{number}",
            spot=100,
            rate={time: random.uniform(0.035, 0.045) for time in (0.1, 0.25, 0.5, 1, 2, 3, 5, 10)},
            dividend={time: random.uniform(0, 0.005) for time in (0.5, 1, 2, 3)},
            cash_dividends=dict.fromkeys(random.uniform(0, 0.25) + np.arange(12) / 4, 0.5),
        )
        for number in range(UNDERLYINGS)
    ]


def main():
    random = np.random.default_rng()
    every, which = markets(random), random.integers(UNDERLYINGS, size=ROWS)
    names, own = np.array([each.name for each in every])[which], np.array(every)[which]
    model, flat = minmc_xl.load("heston"), desk_book("heston", ROWS)
    trades = {name: values for name, values in flat.items() if name not in FLAT}
    works = {
        "Model.price, flat": lambda: model.price(**flat),
        "Model.price, on curves": lambda: model.price(**trades, market=own),
        "Portfolio, joined by name": lambda: minmc_xl.Portfolio(
            trades, underlying=names, model="heston", market=every
        ).price(),
    }
    seconds = least_seconds(*works.values())
    for name, taken in zip(works, seconds, strict=True):
        print(f"{name:28}{1e3 * taken:6.1f} ms, {taken / seconds[0]:.2f} x flat")
    for name in ("heston-asian", "heston-barrier", "heston-forward-start"):
        book = {key: values for key, values in desk_book(name, 2000).items() if key not in FLAT}
        model = minmc_xl.load(name)
        covered = model.covers(**book, market=own[:2000])
        some = model.book(book | {"market": own[:2000]}).take(np.flatnonzero(covered)[:CHECKED])
        errors = 1e4 * np.abs(model.check(some).values["difference"]) / 100
        print(
            f"{name}: the network answers {covered.mean():.0%} on these curves. On {len(errors)} "
            f"of those, in bp of spot from the reference on the whole curves: median "
            f"{np.median(errors):.2f}, p99 {np.quantile(errors, 0.99):.2f}, max {errors.max():.2f}"
        )


if __name__ == "__main__":
    main()

"""The engines behind the networks, under ten fits to real quotes, from a day to ten years.

The share answered, seconds a row on one thread, errors against independent pricers in bp of spot,
the cost of a ladder, and the gain from threads. It needs ../shared/data.
"""

import argparse
import itertools
import os
import time

import numpy as np

from minmc_xl.engines import catalogue
from minmc_xl.engines.runner import CACHE
from minmc_xl.reference import find
from minmc_xl.reference.base import expected_variance
from minmc_xl.reference.rough_bergomi import numpy_backend
from tests.conftest import SHARED_DATA
from tests.engines import plain_grid
from tests.engines.trades import calibrated_curves, priced, real_fits, trades
from tests.reference.rows import MARKET, columns

EXPIRIES = (1 / 365, 7 / 365, 1 / 12, 0.5, 1.0, 3.0, 10.0)
CURVES = calibrated_curves()
CONTRACTS = {
    "continuous barrier": ("heston-barrier", plain_grid.barrier),
    "daily barrier": ("heston-barrier", plain_grid.barrier),
    "Asian": ("heston-asian", plain_grid.asian),
    "forward start": (
        "heston-forward-start",
        lambda row, curves, density: [x.item() for x in find("heston-forward-start").check(row)],
    ),
}
MARKETS = {"flat": None, "curves": CURVES}


def ordinary_trades(contract):
    """One for each fit and expiry, with terms drawn in standard deviations."""
    random = np.random.default_rng(0)
    for fit, expiry in itertools.product(real_fits(SHARED_DATA).values(), EXPIRIES):
        trade = MARKET | fit | {"expiry": expiry, "option_type": random.integers(2)}
        deviation = expected_variance(columns(trade)).item() ** 0.5
        trade["strike"] = 100 * np.exp(deviation * random.uniform(-0.5, 0.5))
        if contract == "Asian":
            fixings = random.choice([4, 12, 52])
            trade |= {"fixings": fixings, "first_fixing": expiry / fixings}
            trade |= {"past_fixings": 0, "past_average": 100}
        elif contract == "forward start":
            trade |= {"moneyness": trade.pop("strike") / 100, "start": expiry * random.random()}
        else:
            kind = random.integers(4)
            gap = deviation * random.uniform(0.1, 1.5) * (1 if kind < 2 else -1)
            trade |= {"barrier": 100 * np.exp(gap), "barrier_type": kind, "knocked": 0}
            trade |= {"monitoring": "daily" in contract, "rebate": 2 * random.integers(2)}
        yield trade


def cases():
    for (contract, (model, peer)), (market, curves) in itertools.product(
        CONTRACTS.items(), MARKETS.items()
    ):
        if curves is None or contract != "forward start":
            yield f"{contract}, {market}", model, peer, curves, list(ordinary_trades(contract))


def timed(model, rows, clock=time.process_time):
    CACHE.clear()
    start = clock()
    price, error, names = priced(model, rows)
    return price, error, names, clock() - start


def settled(peer, trade, curves):
    """The peer's price and error, from denser grids if its usual ones leave over 1 bp."""
    found = peer(columns(trade), curves, 1.0)
    return found if found[1] < 0.01 else peer(columns(trade), curves, 1.7)


def spread(values):
    return f"{np.nanmedian(values):.3f} / {np.nanmax(values):.3f}"


def line(*cells):
    print(f"{cells[0]:<28}", *(f"{cell:>17}" for cell in cells[1:]), flush=True)


def prices(every):
    """Every trade is priced, and one in `every` is set beside the independent pricer."""
    line("median / largest", "answered", "seconds", "stated, bp", "peer's, bp", "gap, bp", "honest")
    for title, model, peer, curves, book in cases():
        found = [timed(model, trades(trade, curves)) for trade in book]
        price, error, seconds = (np.array([f[k] for f in found]).ravel() for k in (0, 1, 3))
        theirs = np.array([settled(peer, trade, curves) for trade in book[::every]]).T
        gaps = np.abs(price[::every] - theirs[0])
        honest = (gaps <= error[::every] + 2 * theirs[1]).sum()
        figures = (spread(values) for values in (seconds, 100 * error, 100 * theirs[1], 100 * gaps))
        answered = f"{np.isfinite(price).sum()} of {len(book)}"
        line(title, answered, *figures, f"{honest} of {len(gaps)}")


def ladders(every):
    """21 spots by 11 vols. A cell whose vol is not positive is left out."""
    line("ladders", "answered", "simulated", "seconds", "stated, bp")
    for title, model, _, curves, book in cases():
        found = []
        for trade in book[::every]:
            shifts = np.linspace(-0.1, 0.1, 11)
            shifts = shifts[min(trade["v0"], trade["theta"]) ** 0.5 + shifts > 0, None]
            shocked = {name: (trade[name] ** 0.5 + shifts) ** 2 for name in ("v0", "theta")}
            spots = np.array(sorted(range(80, 121, 2), key=lambda spot: abs(spot - 100)))
            found.append(timed(model, trades(trade, curves, 0, spot=spots, **shocked)))
        price, error, names = (np.concatenate([f[k] for f in found]) for k in range(3))
        answered, simulated = np.isfinite(price).sum(), (names == "simulation").sum()
        seconds = spread([f[3] for f in found])
        line(title, f"{answered} of {len(price)}", simulated, seconds, spread(100 * error))


def rough_bergomi(every):
    """Beside the same scheme on other paths, with 2,048 steps and 40 times the base effort."""
    line("rough Bergomi", "seconds", "stated, bp", "peer's, bp", "gap, bp", "honest")
    for hurst, eta, rho in ((0.3, 1.2, -0.7), (0.1, 1.9, -0.9), (0.05, 3.0, -0.7)):
        model = {"hurst": hurst, "eta": eta, "rho": rho, "v0": 0.04, "theta": 0.05, "kappa": 1.0}
        seconds, found = [], []
        for expiry in (1 / 365, 1 / 12, 1.0, 10.0):
            strikes = 100 * np.exp(np.array([-0.2, 0, 0.1]) * expiry**0.5)
            rows = trades(MARKET | model, expiry=expiry, strike=strikes)
            price, error, _, took = timed("rough-bergomi", rows)
            peer = find("rough-bergomi").estimate(rows.columns, effort=40, backend=numpy_backend(1))
            seconds.append(took)
            found.append([error, peer.error, np.abs(price - peer.price)])
        error, theirs, gaps = 100 * np.hstack(found)
        honest = f"{(gaps <= 2 * np.hypot(error, theirs)).sum()} of {len(gaps)}"
        figures = map(spread, (seconds, error, theirs, gaps))
        line(f"hurst {hurst}, eta {eta}", *figures, honest)


def threads(every):
    line("wall seconds", "1 thread", f"{os.cpu_count()} threads")
    for title, model, _, curves, book in cases():
        rows = trades({name: [trade[name] for trade in book[::every]] for name in book[0]}, curves)
        seconds = []
        for count in (1, os.cpu_count()):
            os.environ["MINMC_THREADS"] = str(count)
            seconds.append(f"{timed(model, rows, time.perf_counter)[3]:.2f}")
        line(title, *seconds)


def main():
    parts = {part.__name__: part for part in (prices, ladders, rough_bergomi, threads)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default, all of: {', '.join(parts)}")
    parser.add_argument("--every", type=int, default=5, help="take one trade in this many")
    arguments = parser.parse_args()
    catalogue.check("heston-asian", trades(next(ordinary_trades("Asian"))))  # imports
    for name in arguments.parts or parts:
        os.environ["MINMC_THREADS"] = "1"
        parts[name](arguments.every)


if __name__ == "__main__":
    main()

"""The vol surface: its fit beside QuantLib's Andreasen-Huge, and the cost of reading it."""

from contextlib import suppress

import numpy as np
import QuantLib as ql

from minmc_xl import Market, read_quotes
from minmc_xl.market.summary import inside_spread, rmse
from minmc_xl.quotes.bundled import SPY_QUOTES
from tests.benchmarks.calibration import fastest
from tests.conftest import SHARED_DATA
from tests.market.surfaces import CHAINS, inside, left_out_inside, misses, raw_quotes
from tests.quotes.market import RAW_FILES

TODAY = ql.Date(1, 1, 2025)


def andreasen_huge(quotes):
    """With its defaults, on a unit forward. Expiries are whole days, at the same total variance.

    Of two expiries on one day it takes the later. Returns the time, the rows taken and their vols.
    """
    ql.Settings.instance().evaluationDate = TODAY
    curve = ql.YieldTermStructureHandle(ql.FlatForward(TODAY, 0.0, ql.Actual365Fixed()))
    days = np.ceil(365 * quotes.expiry - 1e-6).astype(int)
    last = {day: quotes.expiry[days == day].max() for day in set(days.tolist())}
    rows = np.flatnonzero(quotes.expiry == [last[day] for day in days.tolist()])
    strikes, scale = quotes.strike / quotes.forward, np.sqrt(365 * quotes.expiry / days)
    options = ql.CalibrationSet()
    for row in rows:
        payoff = ql.PlainVanillaPayoff(ql.Option.Call, strikes[row])
        option = ql.VanillaOption(payoff, ql.EuropeanExercise(TODAY + int(days[row])))
        options.push_back(ql.CalibrationPair(option, ql.SimpleQuote(quotes.iv[row] * scale[row])))
    fitted = ql.AndreasenHugeVolatilityInterpl(
        options, ql.QuoteHandle(ql.SimpleQuote(1.0)), curve, curve
    )
    seconds, _ = fastest(fitted.calibrationError, 1)
    surface = ql.AndreasenHugeVolatilityAdapter(fitted)
    vols = np.full(len(rows), np.nan)
    for at, row in enumerate(rows):
        with suppress(RuntimeError):
            vols[at] = surface.blackVol(days[row] / 365, strikes[row], True) / scale[row]
    return seconds, rows, vols


def percent(share):
    return f"{'':>8}" if share is None else f"{share:>8.1%}"


def row(name, quotes, *, peer):
    seconds, market = fastest(lambda: Market.from_quotes(quotes), 3)
    errors = misses(market, quotes)
    share = inside_spread(quotes.bid_iv, quotes.ask_iv, quotes.iv + errors)
    line = f"{name:<42}{len(quotes):>7}{seconds:>7.3f}{1e4 * rmse(errors):>7.1f}{percent(share)}"
    line += percent(share and left_out_inside(quotes))
    if peer:
        theirs, rows, vols = min((andreasen_huge(quotes) for _ in range(2)), key=lambda x: x[0])
        share = inside_spread(quotes.bid_iv[rows], quotes.ask_iv[rows], vols)
        line += f"{theirs:>8.3f}{theirs / seconds:>7.1f}{percent(share)}"
    print(line)


def main():
    print(f"{'':<42} quotes      s     bp  inside left out  A-H, s  ratio  inside")
    for name in RAW_FILES:
        row(name, raw_quotes(SHARED_DATA, name), peer=True)
    row("SPY, bundled", read_quotes(SPY_QUOTES), peer=False)
    for name in CHAINS[:2]:
        unthinned = raw_quotes(SHARED_DATA, name, max_quotes=1e6)
        row(f"{name}, unthinned", unthinned, peer=False)
        thinned = Market.from_quotes(raw_quotes(SHARED_DATA, name))
        print(f"{'  under the surface of the thinned':<63}{percent(inside(thinned, unthinned))}")

    market = Market.from_quotes(raw_quotes(SHARED_DATA, CHAINS[0]))
    rng = np.random.default_rng(0)
    expiry = rng.uniform(0.02, 3, 100_000)
    strike = market.forward(expiry) * np.exp(0.3 * expiry**0.5 * rng.normal(size=len(expiry)))
    for function in (market.surface.implied_vol, market.surface.skew):
        seconds, _ = fastest(lambda f=function: f(strike, expiry), 5)
        print(f"{function.__name__}: {1e9 * seconds / len(expiry):.0f} ns a row")
    print(f"one vol: {1e6 * fastest(lambda: market.implied_vol(3900, 1), 50)[0]:.0f} us")


if __name__ == "__main__":
    main()

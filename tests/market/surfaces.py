"""Quotes with known smiles, and the measures by which a surface is judged."""

import numpy as np

import minmc_xl
from minmc_xl import black
from minmc_xl.calibration import model_vols
from tests.quotes.market import RAW_FILES
from tests.sheet.cells import HESTON

CHAINS = (
    "cboe_spx_2022-06-10.csv",
    "gatheral_spx_2023-02-15.csv",
    "deribit_btc_eth_2026-01-02.csv",
)


def raw_quotes(shared_data, name, **settings):
    return minmc_xl.read_quotes(shared_data / "raw" / name, **RAW_FILES[name][0] | settings)


def heston_quotes(expiries=(0.1, 0.25, 0.5, 1, 2), deviations=None, parameters=HESTON, **facts):
    """At a spot of 100, a rate of 4% and a yield of 1%."""
    deviations = np.linspace(-2.5, 1.5, 13) if deviations is None else deviations
    expiry = np.repeat(expiries, len(deviations))
    forward = 100 * np.exp(0.03 * expiry)
    strike = forward * np.exp(0.2 * expiry**0.5 * np.tile(deviations, len(expiries)))
    terms = {"expiry": expiry, "strike": strike, "forward": forward}
    terms["discount"] = np.exp(-0.04 * expiry)
    vols = model_vols("heston", minmc_xl.Quotes(**terms, iv=0.2), parameters)
    return minmc_xl.Quotes(**terms, iv=vols, **facts)


def misses(market, quotes):
    return market.implied_vol(quotes.strike, quotes.expiry) - quotes.iv


def inside(market, quotes):
    vols, quoted = market.implied_vol(quotes.strike, quotes.expiry), quotes.ask_iv >= quotes.bid_iv
    return np.mean(((quotes.bid_iv <= vols) & (vols <= quotes.ask_iv))[quoted])


def left_out_inside(quotes):
    """Of every other strike, under a surface fitted to the rest."""
    odd = np.zeros(len(quotes), dtype=bool)
    for expiry in np.unique(quotes.expiry):
        rows = np.flatnonzero(quotes.expiry == expiry)
        odd[rows[np.argsort(quotes.strike[rows])][1::2]] = True
    fitted, left_out = (quotes.without(rows, "left out", "") for rows in (odd, ~odd))
    return inside(minmc_xl.Market.from_quotes(fitted), left_out)


def arbitrages(market):
    """Counts of falling total vols and of negative butterflies, on dense grids near and far.

    A butterfly is judged against its own options' size, so that the far wings count too.
    """
    quoted = np.array(market.smiles.expiries)
    spread = np.geomspace(quoted[0] / 50, min(5 * quoted[-1], market.smiles.horizon), 80)
    times = np.unique([*spread, *quoted, *quoted * 0.9999, *quoted * 1.0001])[:, None]
    calendars = butterflies = 0
    for width in (0.1, 1.0, 4.0):
        strikes = np.exp(np.linspace(-width, width, 301))
        total = market.implied_vol(strikes * market.forward(times), times) * np.sqrt(times)
        calendars += np.count_nonzero(~(np.diff(total, axis=0) > -1e-12 * total[1:]))
        sign = np.where(strikes[1:-1] < 1, -1.0, 1.0)
        low, body, high = (
            black.price(1.0, strikes[rows], total[:, rows], sign)
            for rows in (slice(None, -2), slice(1, -1), slice(2, None))
        )
        share = np.diff(strikes)[1:] / (strikes[2:] - strikes[:-2])
        wings = share * low + (1 - share) * high
        butterflies += np.count_nonzero(~(wings >= body * (1 - 1e-9) - 1e-290))
    return calendars, butterflies

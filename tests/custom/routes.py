"""Prices of the examples that `minmc new` writes, by routes that share no code with training."""

import numpy as np
import QuantLib as ql

from minmc_xl.reference.base import take
from minmc_xl.reference.market import flat_curve
from tests.reference.second_routes import heston_spots

_TODAY = flat_curve(0.0).referenceDate() - 365 * 200
_DAYS = 60_000
"""QuantLib counts whole days, so time is stretched until expiry is this many away."""


def _by_row(price):
    def priced(points):
        rows = zip(*np.broadcast_arrays(*points.values()), strict=True)
        with ql.SavedSettings():
            ql.Settings.instance().evaluationDate = _TODAY
            return np.array([price(**dict(zip(points, map(float, row)))) for row in rows])  # noqa: B905

    return priced


def _process(vol, spot, expiry, rate, dividend):
    stretch, count = expiry * 365 / _DAYS, ql.Actual365Fixed()
    curves = (
        ql.YieldTermStructureHandle(ql.FlatForward(_TODAY, level * stretch, count))
        for level in (dividend, rate)
    )
    vols = ql.BlackConstantVol(_TODAY, ql.NullCalendar(), vol * stretch**0.5, count)
    return ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(spot)), *curves, ql.BlackVolTermStructureHandle(vols)
    )


def _npv(option, engine):
    option.setPricingEngine(engine)
    return option.NPV()


@_by_row
def lookback(vol, spot, past_high, expiry, rate, dividend, **_):
    """QuantLib monitors continuously, and takes today's spot to be within its running maximum."""
    option = ql.ContinuousFloatingLookbackOption(
        max(past_high, spot),
        ql.FloatingTypePayoff(ql.Option.Put),
        ql.EuropeanExercise(_TODAY + _DAYS),
    )
    process = _process(vol, spot, expiry, rate, dividend)
    return _npv(option, ql.AnalyticContinuousFloatingLookbackEngine(process))


@_by_row
def cliquet(vol, spot, last_fixing, moneyness, expiry, rate, dividend, fixings, first_fixing, **_):
    """QuantLib's cliquet starts at its first reset, so the running period is a European."""
    *resets, last = np.linspace(first_fixing / expiry * _DAYS, _DAYS, int(fixings)).round()
    days = [_TODAY + int(day) for day in (*resets, last)]
    running = ql.VanillaOption(
        ql.PlainVanillaPayoff(ql.Option.Call, moneyness * last_fixing),
        ql.EuropeanExercise(_TODAY + _DAYS),
    )
    value = _npv(
        running, ql.AnalyticEuropeanEngine(_process(vol, spot, first_fixing, rate, dividend))
    )
    if not resets:
        return value
    payoff = ql.PercentageStrikePayoff(ql.Option.Call, moneyness)
    later = ql.CliquetOption(payoff, ql.EuropeanExercise(days[-1]), days[:-1])
    engine = ql.AnalyticCliquetEngine(_process(vol, spot, expiry, rate, dividend))
    return value + _npv(later, engine)


def autocallable(points, row, paths, steps=128):
    """One row's price and standard error, with the variance drawn from its exact law."""
    terms = take(points, [row])
    times = np.linspace(terms["first_fixing"], terms["expiry"], int(terms["fixings"][0]))[:, 0]
    value, alive = np.zeros(paths), np.ones(paths, dtype=bool)
    for index, spots in enumerate(heston_spots(terms, times / terms["expiry"], paths, steps)):
        level = spots / terms["initial"]
        if index < len(times) - 1:
            repaid = level >= terms["autocall"]
        else:
            repaid = np.where(level < terms["knock_in"], level, 1)
        value += alive * (terms["coupon"] + repaid) * np.exp(-terms["rate"] * times[index])
        alive &= level < terms["autocall"]
    return value.mean(), value.std() / paths**0.5

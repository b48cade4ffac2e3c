"""Putting a desk's own curves and dividends into a market."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from minmc_xl.errors import InputError
from minmc_xl.market import checks, quoted_curves, summary
from minmc_xl.market.curves import ZeroCurve
from minmc_xl.market.market import Market


def amended(
    market: Market,
    *,
    rate: ZeroCurve | None = None,
    dividend: ZeroCurve | None = None,
    cash_dividends: Mapping[float, float] | None = None,
) -> Market:
    """`market` with these in place of its own. Forwards that came from quotes stay.

    There a rate changes only the discounting, and cash dividends put the drops on their ex-dates,
    with the yield between two expiries making up the rest.
    """
    curves = market.curves
    if dividend is not None:
        if market.implied:
            raise InputError(
                "the market's forwards come from its quotes, so a dividend curve has no part in "
                "them; leave it out"
            )
        curves = replace(curves, dividend=dividend)
    if cash_dividends is not None:
        ex_dates, cash = checks.cash_dividends(cash_dividends, None)
        if market.implied:
            times = summary.expiries(market)
            pillars = quoted_curves.Pillars(times, market.forward(times), market.discount(times))
            curves = quoted_curves.through(pillars, market.level, ex_dates, cash)[1]
            curves = replace(curves, rate=market.curves.rate)
        else:
            curves = replace(curves, ex_dates=ex_dates, cash=cash)
    if rate is None:
        return market.replace(curves=curves)
    if market.implied:
        times = np.unique([*rate.times, *curves.rate.times, *curves.dividend.times])
        yields = (rate.integral(times) - np.log(curves.growth(times))) / times
        curves = replace(curves, dividend=ZeroCurve(tuple(times.tolist()), tuple(yields.tolist())))
    return market.replace(curves=replace(curves, rate=rate), discount_is_known=True)

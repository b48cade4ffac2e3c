"""Other ways to the references' prices: QuantLib's engines and plain simulations, for one row.

Each gives a price and its own error.
"""

import numpy as np
import QuantLib as ql

from minmc_xl import black
from minmc_xl.market.curves import Curves
from minmc_xl.reference.base import (
    Heston,
    discount,
    expected_variance,
    forward,
    rescaled,
    sign,
)
from minmc_xl.reference.market import EXERCISE, flat_curve
from minmc_xl.reference.rough_scheme import volterra_covariance

_BARRIERS = (ql.Barrier.UpOut, ql.Barrier.UpIn, ql.Barrier.DownOut, ql.Barrier.DownIn)


def _scalars(row):
    return {name: values.item() for name, values in row.items()}


def _mean(samples):
    return samples.mean(), samples.std() / len(samples) ** 0.5


def _market(row, curves=None):
    """Curves become daily discount factors, with cash dividends in the yield's."""
    terms = _scalars(row)
    handles = [flat_curve(terms[name] * terms["expiry"]) for name in ("rate", "dividend")]
    if curves:
        dates = [handles[0].referenceDate() + day for day in range(367)]
        times = np.arange(367) / 365 * terms["expiry"]
        discounts = curves.discount(times)
        held = discounts * curves.forward(terms["spot"], times) / terms["spot"]
        handles = [
            ql.YieldTermStructureHandle(ql.DiscountCurve(dates, list(each), ql.Actual365Fixed()))
            for each in (discounts, held)
        ]
    return *handles, ql.QuoteHandle(ql.SimpleQuote(terms["spot"]))


def lognormal_process(row, curves=None):
    rate, dividend, spot = _market(row, curves)
    total_vol = expected_variance(row).item() ** 0.5
    vol = ql.BlackConstantVol(rate.referenceDate(), ql.NullCalendar(), total_vol, rate.dayCounter())
    return ql.BlackScholesMertonProcess(spot, dividend, rate, ql.BlackVolTermStructureHandle(vol))


def payoff(row):
    return ql.PlainVanillaPayoff(int(sign(row).item()), row["strike"].item())


def npv(option, engine):
    """QuantLib's finite differences and Asian engines count from the global evaluation date."""
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = flat_curve(0.0).referenceDate()
        option.setPricingEngine(engine)
        return option.NPV()


def heston_process(row, curves=None):
    return ql.HestonProcess(*_market(row, curves), *rescaled(row)[:, 0])


def barrier_option(row):
    kind, rebate = _BARRIERS[int(row["barrier_type"].item())], _scalars(row).get("rebate", 0.0)
    return ql.BarrierOption(kind, row["barrier"].item(), rebate, payoff(row), EXERCISE)


def barrier_on_grid(row, size, curves=None):
    model = ql.HestonModel(heston_process(row, curves))
    return npv(barrier_option(row), ql.FdHestonBarrierEngine(model, size // 2, size, size // 4, 2))


def quantlib_barrier(row, size=100, curves=None):
    """FdHestonBarrierEngine on two grids, extrapolated as first order, which is what it shows."""
    coarse, fine = barrier_on_grid(row, size, curves), barrier_on_grid(row, 2 * size, curves)
    return 2 * fine - coarse, abs(fine - coarse)


def asian_option(row):
    """The fixings must fall on whole 365ths of the expiry."""
    terms, today = _scalars(row), flat_curve(0.0).referenceDate()
    days = np.linspace(365 * terms["first_fixing"] / terms["expiry"], 365, int(terms["fixings"]))
    assert np.allclose(days, days.round())
    past = int(terms["past_fixings"])
    return ql.DiscreteAveragingAsianOption(
        ql.Average.Arithmetic,
        past * terms["past_average"],
        past,
        [today + round(day) for day in days],
        payoff(row),
        EXERCISE,
    )


def quantlib_asian(row, paths=32_767, curves=None):
    """Choi's engine, or Monte Carlo under Heston."""
    option = asian_option(row)
    if "vol" in row:
        return npv(option, ql.ChoiAsianEngine(lognormal_process(row, curves), 20)), 0.0
    engine = ql.MCDiscreteArithmeticAPHestonEngine(
        heston_process(row, curves),
        "pr",
        timeSteps=50,
        requiredSamples=paths,
        antitheticVariate=True,
        seed=1,
    )
    return npv(option, engine), option.errorEstimate()


def heston_spots(row, shares, paths, steps, curves=None):
    """Yields the spots at these shares of the expiry. The variance follows its exact law."""
    v0, kappa, theta, sigma, rho = Heston(*rescaled(row)[:, 0])
    curves = curves or Curves.flat(row["rate"].item(), row["dividend"].item())
    random = np.random.default_rng(0)
    variance, log_spot = np.full(paths, v0), np.zeros(paths)
    for share, span in zip(shares, np.diff(shares, prepend=0.0), strict=True):
        count = int(np.ceil(span * steps - 1e-9))
        for _ in range(count):
            dt = span / count
            scale = sigma**2 * -np.expm1(-kappa * dt) / (4 * kappa)
            later = scale * random.noncentral_chisquare(
                4 * kappa * theta / sigma**2, variance * np.exp(-kappa * dt) / scale
            )
            total = (variance + later) / 2 * dt
            log_spot += rho / sigma * (later - variance - kappa * (theta * dt - total))
            log_spot += np.sqrt((1 - rho**2) * total) * random.standard_normal(paths)
            log_spot -= total / 2
            variance = later
        yield curves.forward(row["spot"], share * row["expiry"]) * np.exp(log_spot)


def _paid(row, underlying, strike):
    return discount(row) * np.maximum(sign(row) * (underlying - strike), 0)


def simulated_daily_barrier(row, paths, steps=64, curves=None):
    terms, days = _scalars(row), max(1, round(252 * row["expiry"].item()))
    curves = curves or Curves.flat(terms["rate"], terms["dividend"])
    shares, rebate = np.arange(1, days + 1) / days, terms.get("rebate", 0.0)
    side, at_hit = (1 if terms["barrier_type"] < 2 else -1), np.zeros(paths)
    for share, spots in zip(shares, heston_spots(row, shares, paths, steps, curves), strict=True):
        hits = (at_hit == 0) & (side * (spots - terms["barrier"]) >= 0)
        at_hit[hits] = curves.discount(share * terms["expiry"])
    option, to_expiry = (
        np.maximum(sign(row) * (spots - row["strike"]), 0),
        curves.discount(terms["expiry"]),
    )
    if terms["barrier_type"] % 2:
        return _mean(to_expiry * np.where(at_hit, option, rebate))
    return _mean(np.where(at_hit, at_hit * rebate, to_expiry * option))


def simulated_asian(row, paths, steps=64):
    future, past = int(row["fixings"].item()), row["past_fixings"]
    shares = np.linspace((row["first_fixing"] / row["expiry"]).item(), 1, future)
    total = past * row["past_average"] + sum(heston_spots(row, shares, paths, steps))
    return _mean(_paid(row, total / (future + past), row["strike"]))


def simulated_forward_start(row, paths, steps=64):
    at_start, at_expiry = heston_spots(
        row, [(row["start"] / row["expiry"]).item(), 1], paths, steps
    )
    return _mean(_paid(row, at_expiry, row["moneyness"] * at_start))


def exact_covariance_rough_bergomi(row, paths, steps):
    """The Volterra process and its Brownian motion drawn jointly on a grid, by Cholesky."""
    terms = _scalars(row)
    hurst, eta, rho = terms["hurst"], terms["eta"], terms["rho"]
    dates = np.linspace(0, terms["expiry"], steps + 1)
    inner, dt = dates[1:-1], dates[1]
    own = volterra_covariance(hurst, np.minimum.outer(inner, inner), np.maximum.outer(inner, inner))
    lags = np.maximum(inner[:, None] - dates, 0) ** (hurst + 0.5)
    cross = -np.diff(lags) * np.sqrt(2 * hurst) / (hurst + 0.5)
    factor = np.linalg.cholesky(np.block([[dt * np.eye(steps), cross.T], [cross, own]]))
    draws = np.random.default_rng(0).standard_normal((paths // 2, 2 * steps - 1)) @ factor.T
    means = np.diff(expected_variance({**row, "expiry": dates})) / dt

    def conditional_prices(normals):
        volterra = np.pad(normals[:, steps:], ((0, 0), (1, 0)))
        variance = means * np.exp(eta * volterra - eta**2 * dates[:-1] ** (2 * hurst) / 2)
        total = variance.sum(axis=1) * dt
        moved = rho * (np.sqrt(variance) * normals[:, :steps]).sum(axis=1) - rho**2 * total / 2
        total_vol = np.sqrt((1 - rho**2) * total)
        return black.price(forward(row) * np.exp(moved), row["strike"], total_vol, sign(row))

    return _mean(discount(row) * (conditional_prices(draws) + conditional_prices(-draws)) / 2)

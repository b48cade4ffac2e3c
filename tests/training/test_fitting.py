"""The fit and the spaces' built-in limits, on problems with known answers."""

import numpy as np
import pytest
import QuantLib as ql
import torch

from minmc_training import recipes, sampling
from minmc_training.fit import labels
from minmc_training.fit.fitter import Fitter
from minmc_training.fit.labels import LABELS
from minmc_training.interfaces import Space
from minmc_training.problem import Problem
from minmc_training.recipes import Fit
from minmc_training.spaces.perceptron import Perceptron, Size


class Curve(Space):
    needs = ("x",)

    def __init__(self, x):
        super().__init__()
        torch.manual_seed(0)
        self.network = Perceptron(x, 1, Size(16, 2))

    def forward(self, at):
        return self.network(at["x"]), {}

    def residuals(self, at, labels):
        return self(at)[0] - labels


def fitted(device, settings, stop_at=None):
    random = sampling.generator(2)
    x = 6 * torch.rand((1, 50_000), generator=random)
    sample = {"x": x, LABELS: x.sin() + 0.2 * torch.randn(x.shape, generator=random)}
    sample = {name: value.to(device) for name, value in sample.items()}
    space = Curve(x).to(device)
    fitter = Fitter(space, sample, settings, seed=1)
    if stop_at:
        earlier = Fitter(Curve(x).to(device), sample, settings, seed=1)
        next(done for done in earlier.run() if done >= stop_at)
        for name, value in fitter.state.items():
            value.copy_(earlier.state[name])
    list(fitter.run())
    grid = torch.linspace(0, 6, 100, device=device)[None]
    return (space({"x": grid})[0] - grid.sin()).detach().cpu()


def test_the_fit_finds_the_conditional_mean_under_the_noise(device):
    assert fitted(device, Fit(steps=600, batch=1024, rate=0.02)).abs().max() < 0.02


def test_a_ridge_pulls_the_fit_towards_a_constant(device):
    error = fitted(device, Fit(steps=300, batch=256, rate=0.02, ridge=1000))
    assert (error + torch.linspace(0, 6, 100).sin()).std() < 0.02


def test_a_resumed_fit_ends_where_an_unbroken_one_does(device):
    settings = Fit(steps=120, batch=64, rate=0.02)
    assert torch.equal(fitted(device, settings), fitted(device, settings, stop_at=50))


def unfitted_price(name, **trade):
    """The value of a space with random weights: what holds here holds by construction."""
    problem, random = Problem(recipes.load(name)), sampling.generator(1)
    sets = sampling.draw_sets(problem, 64, random, training=False)
    probe = sampling.add_contracts(problem, sets, 8, random, training=True)
    space = problem.new_space(problem.coordinates(labels.as_rows(problem, probe))[0])
    trade = {"spot": 100, "expiry": 1, "rate": 0.05, "dividend": 0.02, "option_type": 0} | trade
    columns = torch.tensor(np.array(np.broadcast_arrays(*trade.values()), dtype=float))
    inputs = dict(zip(trade, columns.reshape(len(trade), 1, -1), strict=True))
    with torch.no_grad():
        return space(problem.coordinates(inputs)[0])[0][0].numpy()


def quantlib_process(vol):
    today = ql.Settings.instance().evaluationDate
    rate, dividend = (
        ql.YieldTermStructureHandle(ql.FlatForward(today, level, ql.Actual365Fixed()))
        for level in (0.05, 0.02)
    )
    surface = ql.BlackConstantVol(today, ql.NullCalendar(), vol, ql.Actual365Fixed())
    return ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(100)), dividend, rate, ql.BlackVolTermStructureHandle(surface)
    ), ql.EuropeanExercise(today + 365)


FLAT = {"kappa": 1, "theta": 0.04, "v0": 0.04, "rho": -0.5, "sigma": 1e-7}


def test_heston_without_vol_of_vol_is_black_scholes():
    assert unfitted_price("heston", **FLAT, strike=[80, 130]) == pytest.approx(0.2, abs=1e-7)


@pytest.mark.parametrize("kind", range(4))
@pytest.mark.parametrize("is_put", [0, 1])
@pytest.mark.parametrize("strike", [80, 100, 125])
def test_a_barrier_without_vol_of_vol_is_the_closed_form(kind, is_put, strike):
    barrier = 118 if kind < 2 else 87
    process, exercise = quantlib_process(0.2)
    kinds = (ql.Barrier.UpOut, ql.Barrier.UpIn, ql.Barrier.DownOut, ql.Barrier.DownIn)
    payoff = ql.PlainVanillaPayoff(ql.Option.Put if is_put else ql.Option.Call, strike)
    option = ql.BarrierOption(kinds[kind], barrier, 0, payoff, exercise)
    option.setPricingEngine(ql.AnalyticBarrierEngine(process))
    terms = {"barrier": barrier, "barrier_type": kind, "monitoring": 0, "knocked": 0}
    price = unfitted_price("heston-barrier", **FLAT, **terms, strike=strike, option_type=is_put)
    assert price == pytest.approx(option.NPV(), abs=3e-4)


def test_one_fixing_is_the_european():
    process, exercise = quantlib_process(0.3)
    option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Call, 110), exercise)
    option.setPricingEngine(ql.AnalyticEuropeanEngine(process))
    terms = {"fixings": 1, "past_fixings": 0, "past_average": 100, "first_fixing": 1}
    price = unfitted_price("black-scholes-asian", vol=0.3, strike=110, **terms)
    assert price == pytest.approx(option.NPV(), abs=1e-4)

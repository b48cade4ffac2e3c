"""Published exotic prices: through the network inside its domain, and the simulator elsewhere."""

import numpy as np
import pytest
import torch
from msgspec.structs import replace

import minmc_xl
from minmc_training import recipes, sampling
from minmc_training.fit import labels
from minmc_training.problem import Problem
from minmc_training.simulation.normals import Normals
from tests.pricing.test_published import rows_of

BARRIER_TYPES = ("up-out", "up-in", "down-out", "down-in")
NUMBERS = ("spot", "strike", "expiry", "rate", "dividend", "barrier", "start", "moneyness")
PARAMETERS = ("vol", "v0", "kappa", "theta", "sigma", "rho")
RUNS, PATHS = 16, 2**13


@pytest.fixture(scope="module")
def table(shared_data):
    rows = rows_of(shared_data / "reference" / "exotics_published.csv")
    return [row for row in rows if row["status"] == "ok"]


def trade_of(row):
    trade = {name: float(row[name]) for name in (*NUMBERS, *PARAMETERS) if row[name]}
    trade["option_type"] = row["type"]
    if row["n_fixings"]:
        trade["fixings"] = float(row["n_fixings"])
    if row["barrier"]:
        trade["barrier_type"] = row["product"].removeprefix("barrier_").replace("_", "-")
    return trade


def as_tensors(trade):
    trade = trade | {"option_type": trade["option_type"] == "put"}
    if "fixings" in trade:
        first = trade["expiry"] / trade["fixings"]
        trade |= {"first_fixing": first, "past_fixings": 0, "past_average": 1}
    if "barrier" in trade:
        kind = BARRIER_TYPES.index(trade["barrier_type"])
        trade |= {"barrier_type": kind, "monitoring": 0, "knocked": 0}
    return {name: torch.tensor([[float(value)]]).double() for name, value in trade.items()}


def problem_of(row, payoff):
    recipe = recipes.load(f"heston-{payoff}")
    if row["model"] == "bs":
        ranges = recipes.load("black-scholes-asian").ranges
        ranges = {
            name: span for name, span in ranges.items() if name == "vol" or name in recipe.ranges
        }
        recipe = replace(recipe, dynamics="black-scholes", ranges=ranges)
    return Problem(recipe)


def assert_agrees(runs, row):
    noise = np.std(runs, ddof=1) / len(runs) ** 0.5
    assert noise < 3e-4 * float(row["spot"])
    allowed = float(row["tol"]) + 4.5 * noise + 1e-5 * float(row["spot"])
    assert np.mean(runs) == pytest.approx(float(row["price"]), abs=allowed), row


@pytest.mark.parametrize(
    ("payoff", "matches", "rows", "by_network"),
    [
        ("asian", lambda row: row["product"] == "asian_arithmetic" and row["n_fixings"], 7, 2),
        ("barrier", lambda row: row["rebate"] == "0", 11, 1),
        ("forward-start", lambda row: row["product"] == "forward_start", 2, 0),
    ],
)
def test_published_prices(table, payoff, matches, rows, by_network):
    matching, answered = list(filter(matches, table)), 0
    for row in matching:
        trade = trade_of(row)
        name = f"{'black-scholes' if row['model'] == 'bs' else 'heston'}-{payoff}"
        if name in recipes.bundled() and (model := minmc_xl.load(name)).covers(**trade):
            allowed = float(row["tol"]) + 2e-4 * trade["spot"]
            assert model.price(**trade) == pytest.approx(float(row["price"]), abs=allowed), row
            answered += 1
            continue
        problem, noise = problem_of(row, payoff), sampling.generator(4)
        runs = [
            labels.simulate_prices(problem, as_tensors(trade), PATHS, noise, 4).item()
            for _ in range(RUNS)
        ]
        assert_agrees(np.array(runs), row)
    assert len(matching) == rows
    assert answered >= by_network


def test_the_simulated_geometric_average_has_its_closed_form(table):
    rows = [row for row in table if row["product"] == "asian_geometric" and row["n_fixings"]]
    assert len(rows) == 19
    for row in rows:
        trade, problem, noise = trade_of(row), problem_of(row, "asian"), sampling.generator(6)
        inputs = as_tensors(trade)
        runs = []
        for _ in range(RUNS):
            normals = Normals(PATHS // 4, torch.device("cpu"), noise)
            fixings = problem.paths(inputs, inputs, 32, normals).fixings()
            mean = torch.stack([fixing.log_spot for fixing in fixings]).mean(dim=0)
            gain = trade["spot"] * mean.exp() - trade["strike"]
            payoff = (gain if row["type"] == "call" else -gain).clamp(min=0)
            runs.append(float(payoff.mean()) * np.exp(-trade["rate"] * trade["expiry"]))
        assert_agrees(runs, row)


@pytest.mark.parametrize(
    ("hurst", "eta", "rho", "variance", "strike", "published"),
    [
        (0.07, 1.9, -0.9, 0.235**2, 1.0, 0.0791),
        (0.02, 0.4, -0.7, 0.1, 1.0, 0.1246),
        (0.02, 0.4, -0.7, 0.1, 0.8, 0.2412),
        (0.02, 0.4, -0.7, 0.1, 1.2, 0.0570),
    ],
)
def test_published_rough_bergomi_calls(hurst, eta, rho, variance, strike, published):
    """Bayer, Ben Hammouda and Tempone, "Hierarchical adaptive sparse grids and quasi-Monte Carlo
    for option pricing under the rough Bergomi model": 500 steps, with errors of up to 9e-5.
    """
    trade = {"hurst": hurst, "eta": eta, "rho": rho, "v0": variance, "theta": variance, "kappa": 1}
    trade |= {"spot": 1, "strike": strike, "expiry": 1, "rate": 0, "dividend": 0}
    trade["option_type"] = "call"
    problem, noise = Problem(recipes.load("rough-bergomi")), sampling.generator(7)
    runs = [labels.simulate_prices(problem, as_tensors(trade), PATHS, noise) for _ in range(48)]
    error = np.std(runs, ddof=1) / len(runs) ** 0.5
    assert error < 1.5e-4
    assert np.mean(runs) == pytest.approx(published, abs=3e-4 + 2 * error)
    if hurst >= 0.03:
        assert minmc_xl.load("rough-bergomi").price(**trade) == pytest.approx(published, abs=3e-4)

"""Trains the examples of `minmc new` with their defaults, and checks them by independent routes.

This takes about a quarter of an hour. Errors are in bp of spot, or of the autocallable's notional.
"""

import argparse
import contextlib
import io
import tempfile
import time
from pathlib import Path

import numpy as np

import minmc_xl
from minmc_training import recipes, sampling, train
from minmc_training.validation import truth_for
from minmc_xl.cli import main as minmc
from tests.custom import routes

DYNAMICS = {"cliquet": "black-scholes", "lookback": "black-scholes", "autocallable": "heston"}
SEED, POINTS, PLAIN_POINTS = 2024, 5000, 20


def show(title, errors):
    median, p99, largest = np.quantile(np.abs(errors), [0.5, 0.99, 1])
    print(f"  {title:<44}median {median:<9.2g}p99 {p99:<9.2g}maximum {largest:.2g}")


def against_quantlib(model, recipe, exact):
    points = sampling.draw_points(recipe, POINTS, SEED)
    ours, price = model.greeks(**points), exact(points)

    def moved(name, step):
        return [exact({**points, name: points[name] + side * step}) for side in (1, -1)]

    (up, down), (higher, lower) = moved("spot", 0.01), moved("vol", 1e-4)
    gamma, vega = (up - 2 * price + down) / 0.01**2, (higher - lower) / 2e-4
    show("price against QuantLib, bp", 1e4 * (ours["price"] - price) / points["spot"])
    show("delta", ours["delta"] - (up - down) / 0.02)
    show("gamma, over its mean size", (ours["gamma"] - gamma) / np.abs(gamma).mean())
    show("vega, over its mean size", (ours["vega"] - vega) / np.abs(vega).mean())


def against_simulation(model, recipe):
    truth = truth_for(recipe, 1500, SEED)
    ours = model.greeks(**truth.points)
    show("price against a finer simulation, bp", 1e4 * (ours["price"] - truth.values.price))
    show("that simulation's standard error, bp", 1e4 * truth.values.error)
    errors = (ours["delta"] - truth.values.delta) * truth.points["spot"]
    show("delta x spot", errors[np.isfinite(truth.values.delta)])
    plain, noise = np.transpose(
        [routes.autocallable(truth.points, row, 400_000, 64) for row in range(PLAIN_POINTS)]
    )
    show(
        f"price against numpy at {PLAIN_POINTS} points, bp",
        1e4 * (ours["price"][:PLAIN_POINTS] - plain),
    )
    show("numpy's standard error, bp", 1e4 * noise)


def measure(name, folder):
    file = folder / f"{name}.toml"
    if not file.exists():
        with contextlib.redirect_stdout(io.StringIO()):
            minmc(
                ["new", name, "--payoff", name, "--dynamics", DYNAMICS[name], "--out", str(folder)]
            )
    recipe = recipes.load(file)
    print(f"{name} under {recipe.dynamics}", flush=True)
    if not (path := file.with_suffix(".onnx")).exists():
        clock, work = time.monotonic(), time.process_time()
        path = train(recipe, folder, "cpu", progress=False).model.path
        clock, work = time.monotonic() - clock, time.process_time() - work
        print(f"  trained and validated in {clock:.0f} s, {work:.0f} s of CPU")
    model = minmc_xl.load(path)
    if name == "autocallable":
        against_simulation(model, recipe)
    else:
        against_quantlib(model, recipe, getattr(routes, name))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=DYNAMICS)
    parser.add_argument("--out", type=Path, help="keep the models here, and use any that are there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in [arguments.only] if arguments.only else DYNAMICS:
            measure(name, arguments.out or Path(folder))


if __name__ == "__main__":
    main()

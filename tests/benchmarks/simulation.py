"""Heston simulation beside QuantLib's, its memory as paths are added, and its speed in a team.

Steps a second are by CPU time on one thread, normals included. The team's times are by the clock,
so they need idle cores. Last, the GPU's plan is run on the CPU.
"""

import argparse
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import QuantLib as ql
import torch
from msgspec.structs import replace

from minmc_training import devices, distributed, recipes, sampling, train
from minmc_training.fit.checkpoint import Checkpoint
from minmc_training.fit.plan import Cut, Plan
from minmc_training.fit.run import Run
from minmc_training.problem import Problem
from minmc_training.simulation.normals import Normals
from minmc_xl.reference.base import Heston
from minmc_xl.reference.market import EXERCISE, flat_curve, heston_model

STEPS, ROUNDS = 64, 5
MEMORY_CASES = [(64, 2**11), (4096, 2**11), (1, 2**20)]
TEAM_SETS = 24_576
THIS = ["-m", "tests.benchmarks.simulation"]


def quantlib(paths=8000):
    process = heston_model(Heston(0.04, 2, 0.06, 0.9, -0.7)).process()
    option = ql.VanillaOption(ql.PlainVanillaPayoff(ql.Option.Call, 1), EXERCISE)
    with ql.SavedSettings():
        ql.Settings.instance().evaluationDate = flat_curve(0.0).referenceDate()
        option.setPricingEngine(
            ql.MCEuropeanHestonEngine(process, "pr", STEPS, requiredSamples=paths, seed=1)
        )
        option.NPV()
    return paths * STEPS


def ours(device, compiled, alone):
    """A training block, whose sets share their normals; or one set that has as many paths."""
    problem = Problem(recipes.load("heston"))
    settings = replace(problem.recipe.simulation, paths=2048)
    sets = Plan.for_device(problem, settings, 0, device, compiled).batch_sets
    sets, paths = (1, sets * settings.paths) if alone else (sets, settings.paths)
    noise = sampling.generator(1)
    inputs = sampling.draw_sets(problem, sets, noise, training=True)

    def work(blocks=8):
        for _ in range(blocks):
            normals = Normals(paths, device, noise)
            problem.paths(inputs, inputs, STEPS, normals, compiled).terminal_law()
        return blocks * sets * paths * STEPS

    work(1)
    return work


def speed():
    device = devices.choose("cpu")
    cases = {"QuantLib's MCEuropeanHestonEngine": quantlib}
    for compiled in (False, True)[: 1 + devices.can_compile(device)]:
        for alone in (False, True):
            what = "one parameter set" if alone else "a training block"
            cases[f"{'compiled' if compiled else 'eager'}, {what}"] = ours(device, compiled, alone)
    rates = np.empty((ROUNDS, len(cases)))
    for row in rates:
        for index, work in enumerate(cases.values()):
            start = time.process_time()
            row[index] = work() / (time.process_time() - start)
    medians = np.median(rates, axis=0)
    for name, rate in zip(cases, medians, strict=True):
        print(f"{name:<36}{rate / 1e6:7.1f} million steps a second{rate / medians[0]:7.1f} x")


def sample(sets, paths):
    """Simulate `heston`'s sample alone or under torchrun, and print its costs."""
    recipe, device = recipes.load("heston"), devices.choose("cpu")
    ranges = recipe.ranges | {"kappa": recipes.Range(1, 2), "expiry": recipes.Range(0.5, 1)}
    simulation = replace(recipe.simulation, sets=sets, paths=paths, resolution=1)
    problem = Problem(replace(recipe, ranges=ranges, simulation=simulation))
    with distributed.process_group(device) as members, tempfile.TemporaryDirectory() as folder:
        run = Run(problem, device, Checkpoint(Path(folder)), False, False, members)
        if not members.leads:
            run.assist()
            return
        clock, work = time.monotonic(), time.process_time()
        run._simulate(simulation, sampling.TRAINING, None, "")
        clock, work = time.monotonic() - clock, time.process_time() - work
        members.share()
    print(clock, work, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def torchrun(processes):
    """The command's first words and its environment, for processes that meet on loopback."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    words = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    words += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"]
    loopback = socket.if_nameindex()[0][1]
    return words, os.environ | {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}


def sampled(sets, paths, processes=1):
    words, environment = torchrun(processes)
    words = words if processes > 1 else [sys.executable]
    words += [*THIS, "--sample", str(sets), str(paths)]
    return map(float, subprocess.check_output(words, env=environment).split())


def memory():
    for sets, paths in MEMORY_CASES:
        *_, megabytes = sampled(sets, paths)
        print(f"{sets:>6,} sets of {paths:>9,} paths: peak {megabytes:5.0f} MB")


def two_processes():
    alone, together = (sampled(TEAM_SETS, 2048, processes) for processes in (1, 2))
    for what, one, two in zip(("clock", "first process's CPU"), alone, together, strict=False):
        print(f"by the {what}: one process {one:.1f} s, two {two:.1f} s: {one / two:.2f} x")


def plans():
    """`heston --quick` on the CPU, cut up as for one core and as for a GPU of 24 GB."""

    def as_on_a_gpu(problem, settings, *more):
        return Plan(settings, *more, Cut.for_gpu(problem, settings, 24 << 30))

    for seed in (1, 2):
        recipe = replace(recipes.load("heston", "quick"), seed=seed)
        for name, planned in (("a core's", Plan.for_device), ("a GPU's", as_on_a_gpu)):
            with patch.object(Plan, "for_device", planned), tempfile.TemporaryDirectory() as folder:
                errors = train(recipe, Path(folder), "cpu", progress=False).validation.errors
            print(f"seed {seed}, {name} plan: RMS {errors['iv_rms_bp']:.1f} bp of vol", flush=True)


def main():
    parts = {"speed": speed, "memory": memory, "team": two_processes, "plans": plans}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--sample", type=int, nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    if arguments.sample:
        sample(*arguments.sample)
        return
    for name in [arguments.only] if arguments.only else parts:
        parts[name]()


if __name__ == "__main__":
    main()

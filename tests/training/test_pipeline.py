"""A run is reproducible, survives a kill or a full disk, and never spoils the model in use."""

import errno
import itertools
import json
import os
import signal
import subprocess
import sys
import threading

import onnx
import pytest
import torch
from msgspec.structs import replace

import minmc_xl
from minmc_training import devices, export, recipes, sampling, train
from minmc_training.fit import budget, checkpoint, labels
from minmc_training.fit.checkpoint import Checkpoint
from minmc_training.fit.fitter import Fitter
from minmc_training.fit.plan import Cut, Plan
from minmc_training.fit.run import Run
from minmc_training.problem import Problem
from minmc_xl.cli import main
from minmc_xl.errors import InputError
from minmc_xl.files import write_atomically
from minmc_xl.pricing.loading import open_model
from tests.benchmarks.simulation import torchrun

CPU = torch.device("cpu")
SMALL = {
    "simulation": {"sets": 8192, "paths": 256, "contracts": 4, "resolution": 0.5},
    "fit": {"steps": 120, "batch": 64},
}


def recipe_file(folder, name="black-scholes", limit=1000, sets=64, paths=64, steps=10):
    """A bundled recipe under the name "mine", whose quick variant is tiny."""
    text = (recipes.BUNDLED / f"{name}.toml").read_text()
    path = folder / "mine.toml"
    head = text.partition("[validation]")[0]
    path.write_text(
        head.replace(f'name = "{name}"', 'name = "mine"')
        + f"[validation]\npoints = 30\nlimits = {{ price_max_bp = {limit} }}\n"
        + f"[quick]\nsimulation = {{ sets = {sets}, paths = {paths} }}\n"
        + f"fit = {{ steps = {steps}, batch = 64 }}\n"
    )
    return path


def small(name="heston", **changes):
    return recipes.from_table(recipes.as_table(recipes.load(name)) | SMALL | changes)


def weights(recipe, folder, device=CPU):
    space, _ = Run(Problem(recipe), device, Checkpoint(folder), progress=False).fitted()
    return torch.cat([value.flatten() for value in space.parameters()])


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def groups(monkeypatch):
    """The indices of the groups that are simulated."""
    seen, simulate = [], labels.simulate_group

    def counted(problem, plan, index, *more):
        seen.append(index)
        return simulate(problem, plan, index, *more)

    monkeypatch.setattr(labels, "simulate_group", counted)
    return seen


@pytest.fixture
def trains(monkeypatch, tmp_path, model_folder):
    """`minmc train` into the model folder. The bundled graph stands in for the slow export."""
    graph = minmc_xl.load("black-scholes").path
    monkeypatch.setattr(export, "export", lambda *_: onnx.load(graph))

    def run(*words, **settings):
        path = recipe_file(tmp_path, **settings)
        return main(["train", str(path), "--quick", "--out", str(model_folder), *words])

    return run


def test_a_seed_reproduces_a_run(tmp_path, device):
    recipe = small("black-scholes")
    first, again = (weights(recipe, tmp_path / name, device) for name in "ab")
    assert torch.equal(first, again)
    assert not torch.allclose(first, weights(replace(recipe, seed=2), tmp_path / "a", device))


KILLED = """
import json, os, signal, sys
from pathlib import Path
import torch
from minmc_training import recipes
from minmc_training.fit import checkpoint
from minmc_training.problem import Problem
from minmc_training.fit.run import Run

table, folder, threads, stage, left = json.loads(sys.argv[1])
torch.set_num_threads(threads)
checkpoint.SAVE_SECONDS = 0

class Fatal(checkpoint.Checkpoint):
    def save(self, name, tensors):
        global left
        super().save(name, tensors)
        left -= name.startswith(stage)
        if not left:
            os.kill(os.getpid(), signal.SIGTERM)

problem = Problem(recipes.from_table(table))
Run(problem, torch.device("cpu"), Fatal(Path(folder)), progress=False).fitted()
"""


def test_a_run_that_is_killed_twice_resumes_to_the_same_weights(tmp_path, groups, monkeypatch):
    recipe = small("black-scholes", simulation={"sets": 16_384, "paths": 2048})
    whole = weights(recipe, tmp_path / "whole")
    assert len(groups) > 2
    for stage, saves in (("sample-", 2), ("fit-", 8)):
        given = [recipes.as_table(recipe), str(tmp_path), torch.get_num_threads(), stage, saves]
        status = subprocess.call([sys.executable, "-c", KILLED, json.dumps(given)])
        assert abs(status) == signal.SIGTERM
        assert list(tmp_path.glob(f"{stage}*"))
    groups.clear()
    steps, step = [], Fitter._step
    monkeypatch.setattr(Fitter, "_step", lambda self: steps.append(step(self)))
    assert torch.equal(weights(recipe, tmp_path), whole)
    assert not groups
    assert 0 < len(steps) < recipe.fit.steps


def test_a_resumed_run_simulates_only_what_is_left_pilot_included(tmp_path, groups, monkeypatch):
    recipe = small(simulation={"sets": 6000, "paths": 1024, "resolution": 0.25})
    whole, total = weights(recipe, tmp_path / "whole"), len(groups)
    monkeypatch.setattr(checkpoint, "SAVE_SECONDS", 0)
    Run(Problem(recipe), CPU, Checkpoint(tmp_path), progress=False).sample()
    max(tmp_path.glob("sample-*"), key=lambda path: path.stem[-9:]).unlink()
    groups.clear()
    assert torch.equal(weights(recipe, tmp_path), whole)
    assert len(groups) == 1 < total


def test_a_changed_fit_keeps_the_simulation_and_a_changed_range_does_not(tmp_path, groups):
    recipe = small("black-scholes")
    first = weights(recipe, tmp_path)
    groups.clear()
    assert not torch.equal(first, weights(replace(recipe, fit=recipes.Fit(5)), tmp_path))
    assert not groups
    weights(replace(recipe, ranges=recipe.ranges | {"vol": recipes.Range(0.1, 0.2)}), tmp_path)
    assert groups


def test_a_damaged_checkpoint_is_named(tmp_path):
    weights(small("black-scholes"), tmp_path)
    (path,) = tmp_path.glob("fitted-*")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        weights(small("black-scholes"), tmp_path)


def test_a_failing_model_never_replaces_one_that_passed(trains, model_folder, capsys):
    assert trains() == 0
    assert "What to change" not in capsys.readouterr().out
    passed, before = minmc_xl.load("mine"), files(model_folder)
    assert set(before) == {"mine.onnx", "mine.html"}

    assert trains(limit=1e-9) == 1
    assert "What to change:\n  Train in full, without --quick." in capsys.readouterr().out
    after = files(model_folder)
    assert after.items() > before.items()
    assert not open_model(model_folder / "mine.failed.onnx").card.passed
    assert b"Failed" in after["mine.failed.html"]
    assert [name for name in minmc_xl.models() if "mine" in name] == ["mine"]

    assert trains("--seed", "2") == 0
    assert {path.name for path in model_folder.iterdir()} == set(before)
    assert minmc_xl.load("mine").card.training["seed"] == 2 != passed.card.training["seed"]


def test_a_full_disk_at_any_write_leaves_the_earlier_model(
    trains, model_folder, monkeypatch, capsys
):
    assert trains() == 0
    before, writes = files(model_folder), itertools.count(1)

    def fsync(_):
        if next(writes) == full_at:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    for full_at in itertools.count(1):
        writes = itertools.count(1)
        capsys.readouterr()
        if (status := trains("--seed", str(1 + full_at))) == 0:
            break
        assert status == 2
        assert "No space left" in capsys.readouterr().err.splitlines()[-1]
        assert files(model_folder) == before
    assert full_at > 5
    assert files(model_folder) != before


def test_readers_never_see_half_a_model_while_two_writers_replace_it(trains, model_folder):
    versions = {}
    for seed in "12":
        assert trains("--seed", seed) == 0
        versions[minmc_xl.load("mine").sha256] = (model_folder / "mine.onnx").read_bytes()

    def write(content):
        for _ in range(40):
            write_atomically(model_folder / "mine.onnx", content)

    writers = [threading.Thread(target=write, args=[content]) for content in versions.values()]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert minmc_xl.load("mine").sha256 in versions
    assert len(versions) == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--device cuda", "use --device cpu"),
        ("--device tpu", "must be auto, cpu, cuda"),
        ("--minutes 0", "must be above 0"),
        ("--minutes nan", "must be above 0"),
        ("--seed -1", "seed"),
    ],
)
def test_bad_options_are_one_line(words, message, monkeypatch, capsys, model_folder):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert main(["train", "heston", *words.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not model_folder.exists()


def test_a_machine_that_cannot_compile_is_found_out(monkeypatch):
    def compile_without_a_compiler(function):
        raise RuntimeError("no working C++ compiler")

    monkeypatch.setattr(torch, "compile", compile_without_a_compiler)
    assert not devices.can_compile(CPU)


@pytest.mark.parametrize("name", recipes.bundled())
def test_no_tensor_of_a_fit_strays_from_the_device(name, tmp_path, monkeypatch):
    """The meta device holds no values, so reading one fails, as mixing it with the CPU does."""
    problem, meta = Problem(recipes.load(name)), torch.device("meta")
    settings = recipes.Simulation(4, 8, problem.recipe.simulation.contracts, resolution=0.1)
    plan = Plan(settings, sampling.TRAINING, CPU, False, Cut(4, 1, 1))
    sets = sampling.draw_sets(problem, 8, sampling.generator(1), training=True)
    probe = sampling.add_contracts(problem, sets, settings.contracts, sampling.generator(1), True)
    space = problem.new_space(problem.coordinates(labels.as_rows(problem, probe))[0]).to(meta)
    sample = labels.simulate_group(problem, plan, 0, space.needs)
    sample = {key: value.to(meta) for key, value in sample.items()}
    space.adapt(sample[labels.LABELS])
    fitter = Fitter(space, sample, recipes.Fit(1, 4, ridge=0.1), 1)
    fitter._step()
    assert {value.device for key, value in fitter.state.items() if key != "done"} == {meta}


@pytest.mark.parametrize("processes", [1, 4])
@pytest.mark.parametrize("minutes", [1, 15, 600])
def test_minutes_size_the_run_and_a_resumed_one_keeps_its_sizes(
    minutes, processes, tmp_path, monkeypatch
):
    per_path, per_step = 3e-7, 4e-3

    def sized():
        costs = lambda _, recipe, *more: (per_path * recipe.simulation.paths, per_step)  # noqa: E731
        monkeypatch.setattr(budget, "_costs", costs)
        arguments = (minutes, budget.time.monotonic(), Checkpoint(tmp_path), CPU, False, processes)
        return budget.sized(problem, space, *arguments)

    problem = Problem(recipes.load("black-scholes"))
    space = Run(problem, CPU, Checkpoint(tmp_path)).new_space()
    recipe = sized()
    paths = recipe.simulation.sets * recipe.simulation.paths
    seconds = paths * per_path / processes + recipe.fit.steps * per_step
    assert 60 * minutes - 30 < seconds < 60 * minutes
    per_path *= 2
    assert sized() == recipe


def test_a_run_with_minutes_measures_the_machine(trains, tmp_path, model_folder):
    recipe = recipes.load(recipe_file(tmp_path), "quick")
    card = train(recipe, model_folder, minutes=0.1, progress=False).model.card
    assert card.recipe["fit"]["steps"] > recipe.fit.steps
    assert card.training["paths"] > recipe.simulation.sets * recipe.simulation.paths


def test_two_processes_give_the_model_that_one_does(tmp_path):
    path = recipe_file(tmp_path, sets=20_000, paths=2048, steps=300)
    words, environment = torchrun(2)
    words += ["--no-python", sys.executable, "-m", "minmc_xl", "train", str(path), "--quick"]
    words += ["--device", "cpu", "--out", str(tmp_path / "two"), "--json"]
    summary = json.loads(subprocess.check_output(words, env=environment, timeout=300))
    model = minmc_xl.load(summary["file"])
    assert model.card.training["processes"] == 2
    assert set(files(tmp_path / "two")) == {"mine.onnx", "mine.html"}

    problem, threads = Problem(recipes.load(path, "quick")), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        space, _ = Run(problem, CPU, Checkpoint(tmp_path), progress=False).fitted()
    finally:
        torch.set_num_threads(threads)
    points = sampling.draw_points(problem.recipe, 200, 9)
    inputs = {name: torch.from_numpy(value)[None] for name, value in points.items()}
    alone = space(problem.coordinates(inputs)[0])[0].detach().numpy()[0]
    together, _ = model.network.run(torch.cat(list(inputs.values())).numpy())
    assert together == pytest.approx(alone, abs=1e-4)


def test_a_quick_run_says_so_and_loses_nothing_of_a_full_one(trains, tmp_path, model_folder):
    full = recipe_file(tmp_path).read_text().partition("[simulation]")[0] + (
        "[simulation]\nsets = 64\npaths = 64\n[fit]\nsteps = 10\n"
        "[validation]\npoints = 30\nlimits = { price_max_bp = 1000 }\n"
    )
    (tmp_path / "full.toml").write_text(full)
    command = ["train", str(tmp_path / "full.toml"), "--out", str(model_folder)]
    assert main(command) == 0
    (unfinished := model_folder / "mine.checkpoint").mkdir()
    before = files(model_folder)

    assert main([*command, "--quick"]) == 0
    assert trains(limit=1e-9) == 1
    assert files(model_folder).items() > before.items()
    assert unfinished.exists()
    card = minmc_xl.load("mine-quick").card
    assert (card.quick, minmc_xl.load("mine").card.quick) == (True, False)
    assert (card.limits, card.full_limits) == ({"price_max_bp": 20_000}, {"price_max_bp": 1000})
    assert card.description.startswith("A quick trial")
    report = (model_folder / "mine-quick.html").read_text(encoding="utf-8")
    assert "A quick trial, not for pricing" in report
    assert "Full run&#39;s limit" in report


def test_a_read_only_model_is_refused_before_the_run(trains, model_folder, groups):
    assert trains() == 0
    (model_folder / "mine.onnx").chmod(0o444)
    groups.clear()
    assert trains("--seed", "2") == 2
    assert not groups

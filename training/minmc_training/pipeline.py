"""From a recipe to a validated model file and its report."""

import time
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch

from minmc_training import devices, distributed, export, recipes, sampling
from minmc_training.advice import advice
from minmc_training.custom import trial
from minmc_training.fit import budget
from minmc_training.fit.checkpoint import Checkpoint, decoded, encoded
from minmc_training.fit.run import Origin, Run
from minmc_training.interfaces import Space
from minmc_training.problem import Problem
from minmc_training.recipes import Recipe
from minmc_training.validation import Validation, figures, render_report, truth_for, validate
from minmc_training.validation.truth import Truth
from minmc_xl.errors import InputError, ModelFileError
from minmc_xl.files import require_writable, write_together
from minmc_xl.pricing import Model
from minmc_xl.reference import find
from minmc_xl.surrogate.card import Card
from minmc_xl.surrogate.network import Network
from minmc_xl.surrogate.safety import open_model

_EXAMPLE_ROWS = 257
_WORTH_COMPILING = 3e8
"""Paths. A smaller run would spend longer compiling than it saves."""
_MINUTES_WORTH_COMPILING = 5
_MOST_MINUTES = 10_080
_QUICK_TRIAL = "A quick trial, held to looser limits: "


@dataclass(frozen=True)
class Trained:
    model: Model
    report: Path
    validation: Validation
    advice: list[str]
    """What to change, if a limit was missed."""


def train(
    recipe: Recipe,
    folder: Path,
    device: str = "auto",
    *,
    minutes: float | None = None,
    eager: bool = False,
    progress: bool = True,
) -> Trained | None:
    """Write NAME.onnx and NAME.html into `folder`, resuming from a checkpoint there if any.

    A model that misses a limit goes to NAME.failed.onnx instead, and its checkpoint is kept.
    A quick run is named NAME-quick where it would otherwise replace a full one's files.
    `minutes` scales the simulation and the fit so that the whole takes about that long. Under
    torchrun all processes simulate; the first does the rest alone, and the others return None.
    """
    began = time.monotonic()
    if minutes is not None and not 0 < minutes <= _MOST_MINUTES:
        raise InputError(f"minutes is {minutes:g}; it must be above 0, and at most {_MOST_MINUTES}")
    chosen = devices.choose(device)
    if recipe.is_quick and _holds_full_model(folder, recipe.name):
        recipe = msgspec.structs.replace(recipe, name=quick_name(recipe.name))
    for suffix in ("onnx", "html", "failed.onnx", "failed.html"):
        require_writable(folder / f"{recipe.name}.{suffix}")
    stem = quick_name(recipe.name) if recipe.is_quick else recipe.name
    store = Checkpoint(folder / f"{stem}.checkpoint")
    large = recipe.simulation.sets * recipe.simulation.paths >= _WORTH_COMPILING
    large = large if minutes is None else minutes >= _MINUTES_WORTH_COMPILING
    compile_if_able = large and not eager
    with distributed.process_group(chosen) as members:
        if not members.leads:
            theirs = recipes.from_table(decoded(members.share()["recipe"]))
            theirs = recipes.with_code_of(theirs, recipe, "the first process")
            compiled = compile_if_able and devices.can_compile(chosen)
            Run(Problem(theirs), chosen, store, compiled, False, members).assist()
            return None
        problem, space = _checked(recipe, chosen, store)
        folder.mkdir(parents=True, exist_ok=True)
        compiled = compile_if_able and devices.can_compile(chosen)
        truth = None
        if minutes is not None:
            truth = _truth(problem.recipe)  # first, since its time cannot be foreseen
            arguments = (minutes, began, store, chosen, compiled, members.size)
            problem = Problem(budget.sized(problem, space, *arguments))
        members.share({"recipe": encoded(recipes.as_table(problem.recipe))})
        run = Run(problem, chosen, store, compiled, progress, members)
        fitted = run.fitted()
        members.share()  # which lets the others go
    trained = (
        _judged(problem, *fitted, folder, truth) if truth else publish(problem, *fitted, folder)
    )
    if trained.validation.passed:
        store.remove()
    return trained


def quick_name(name: str) -> str:
    return f"{name.removesuffix('-quick')[:54]}-quick"


def _holds_full_model(folder: Path, name: str) -> bool:
    """A file that cannot be opened may be one, too."""
    paths = (folder / f"{name}.onnx", folder / f"{name}.failed.onnx")
    try:
        return any(path.is_file() and not open_model(path.read_bytes())[1].quick for path in paths)
    except ModelFileError:
        return True


def _checked(recipe: Recipe, device: torch.device, store: Checkpoint) -> tuple[Problem, Space]:
    """A mistake in the recipe or its code shows now, not after the run."""
    figures.require_measurable(recipe.validation.limits, recipe.reference is None)
    problem = Problem(recipe)
    if recipe.has_code:
        problem = Problem(trial.settled(problem, device))
    elif recipe.reference:
        _check_reference(problem)
    space = Run(problem, device, store).new_space()
    _graph(problem, space)
    return problem, space


def _check_reference(problem: Problem) -> None:
    """The reference also answers outside the domain, so another pair's would misprice there."""
    recipe = problem.recipe
    right = recipe.dynamics if problem.product.european else f"{recipe.dynamics}-{recipe.payoff}"
    if recipe.reference != right or find(right) is None:
        remedy = f"it is {right!r}" if find(right) else "remove it, to validate by simulation"
        raise InputError(
            f"the reference {recipe.reference!r:.60} does not price {recipe.payoff} under "
            f"{recipe.dynamics}; {remedy}"
        )


def publish(problem: Problem, space: Space, origin: Origin, folder: Path) -> Trained:
    """Export a fitted space, validate the exported file, and write it with its report."""
    return _judged(problem, space, origin, folder, _truth(problem.recipe))


def _truth(recipe: Recipe) -> Truth:
    return truth_for(recipe, recipe.validation.points, recipe.seed)


def _judged(problem: Problem, space: Space, origin: Origin, folder: Path, truth: Truth) -> Trained:
    recipe = problem.recipe
    proto, card = to_onnx(problem, space, origin)
    draft = Model(Network(export.with_card(proto, card)), folder / f"{recipe.name}.onnx")
    validation = validate(draft, truth)

    card = msgspec.structs.replace(card, errors=validation.errors, passed=validation.passed)
    content = export.with_card(proto, card)
    stem = recipe.name if validation.passed else f"{recipe.name}.failed"
    model, report = Model(Network(content), folder / f"{stem}.onnx"), folder / f"{stem}.html"
    page = render_report(validation, model).encode("utf-8", "replace")
    write_together({model.path: content, report: page})
    if validation.passed:
        for suffix in ("onnx", "html"):
            (folder / f"{recipe.name}.failed.{suffix}").unlink(missing_ok=True)
    return Trained(model, report, validation, advice(recipe, validation, float(origin["seconds"])))


def _graph(problem: Problem, space: Space) -> export.Graph:
    points = sampling.draw_points(problem.recipe, _EXAMPLE_ROWS, problem.recipe.seed)
    return export.Graph(problem, space, torch.from_numpy(np.array(list(points.values()))))


def to_onnx(problem: Problem, space: Space, origin: Origin) -> tuple[onnx.ModelProto, Card]:
    """The graph, and a card that awaits its validation."""
    recipe, graph = problem.recipe, _graph(problem, space)
    card = Card(
        name=recipe.name,
        description=_QUICK_TRIAL * recipe.is_quick + recipe.description,
        conventions=problem.conventions,
        inputs=problem.inputs,
        positional=recipe.positional,
        output=space.output,
        european=problem.product.european,
        domain=graph.domain,
        reference=recipe.reference,
        reference_contract=recipe.reference_contract,
        recipe=recipes.as_table(recipe),
        training=origin,
        limits=recipe.validation.limits,
        quick=recipe.is_quick,
        full_limits=recipe.full_limits,
    )
    return export.export(graph, card), card

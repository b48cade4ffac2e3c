"""One training run up to the fitted space: pilot, simulation and fit, each of them resumable."""

import math
import time
from functools import cached_property
from importlib.metadata import version

import msgspec
import torch
from tqdm import tqdm

from minmc_training import devices, sampling
from minmc_training.distributed import ALONE, SharedSimulation, Team
from minmc_training.fit import checkpoint, labels
from minmc_training.fit.checkpoint import Checkpoint, decoded, encoded, joined
from minmc_training.fit.fitter import Fitter
from minmc_training.fit.labels import LABELS
from minmc_training.fit.plan import Plan
from minmc_training.interfaces import Space, Tensors
from minmc_training.problem import Problem
from minmc_training.recipes import Fit, Simulation
from minmc_xl.errors import InputError

Origin = dict[str, str | int | float]

_FIRST, _GROUPS = "first", "groups"
_ORIGIN = "origin"


class Run:
    def __init__(
        self,
        problem: Problem,
        device: torch.device,
        store: Checkpoint,
        compiled: bool = False,
        progress: bool = True,
        team: Team = ALONE,
    ) -> None:
        self._problem, self._recipe = problem, problem.recipe
        self._device, self._store = device, store
        self._compiled, self._progress = compiled, progress
        self._seconds, self._team = 0.0, team

    @cached_property
    def _probe(self) -> Tensors:
        """Unlabelled coordinates, from which a space takes its scales."""
        problem, recipe = self._problem, self._recipe
        parts = []
        for index in range(64):
            random = sampling.generator(recipe.seed, sampling.PROBE, index)
            sets = sampling.draw_sets(problem, 64, random, training=True)
            inputs = sampling.add_contracts(
                problem, sets, recipe.simulation.contracts, random, True
            )
            parts.append(problem.coordinates(labels.as_rows(problem, inputs))[0])
        return joined(parts)

    @cached_property
    def _shared(self) -> SharedSimulation:
        return SharedSimulation(
            self._team, self._problem, self.new_space(), self._device, self._compiled
        )

    def assist(self) -> None:
        """Simulate what the leader asks for, until it has finished."""
        self._shared.serve()

    def new_space(self) -> Space:
        return self._problem.new_space(self._probe)

    def fitted(self) -> tuple[Space, Origin]:
        """The fitted space, on the CPU, and where it came from."""
        recipe, space = self._recipe, self.new_space()
        key = Checkpoint.key("fitted", recipe, recipe.space, recipe.fit)
        for saved in self._store.load(key):
            origin = decoded(saved.pop(_ORIGIN))
            space.load_state_dict(saved)
            return space, origin

        sample = self.sample()
        self._fit(space, sample, recipe.fit, "Fitting")
        origin = {
            "seed": recipe.seed,
            "device": devices.describe(self._device),
            "paths": recipe.simulation.sets * recipe.simulation.paths,
            "seconds": round(self._seconds),
            **{name: version(name) for name in ("minmc-xl", "torch", "onnx")},
        }
        if self._team.size > 1:
            origin["processes"] = self._team.size
        self._store.save(key, {**space.state_dict(), _ORIGIN: encoded(origin)})
        return space.cpu(), origin

    def sample(self) -> Tensors:
        """Coordinates and labels, on the device."""
        space, settings = self.new_space(), self._recipe.simulation
        pilot = None
        if space.has_own_limits:
            sets = min(max(settings.sets // 16, 256), 40_000)
            small = msgspec.structs.replace(settings, sets=sets)
            sample = self._simulate(small, sampling.PILOT, None, "Pilot")
            fit = Fit(steps=min(max(self._recipe.fit.steps // 12, 1), 1500), batch=128, rate=0.01)
            pilot = self._fit(space, sample, fit, "Pilot fit", compiled=False)
        return self._simulate(settings, sampling.TRAINING, pilot, "Simulating")

    def _bar(self, title: str, total: int, done: int, unit: str) -> tqdm:
        return tqdm(
            desc=f"{title:<10}",
            total=total,
            initial=done,
            unit=unit,
            unit_scale=True,
            smoothing=0.02,
            mininterval=0.5,
            disable=not self._progress,
        )

    def _simulate(
        self, settings: Simulation, stream: int, pilot: Space | None, title: str
    ) -> Tensors:
        plan = Plan.for_device(self._problem, settings, stream, self._device, self._compiled)
        key = Checkpoint.key("sample", self._recipe, stream, plan.cut)
        shards, done = [], 0
        for shard in self._store.load(f"{key}-*"):
            groups, seconds = int(shard.pop(_GROUPS)), float(shard.pop("seconds"))
            # Two runs of one recipe into a shared folder may have saved overlapping shards.
            if int(shard.pop(_FIRST, done)) == done:
                shards.append({name: value.to(self._device) for name, value in shard.items()})
                done, self._seconds = done + groups, self._seconds + seconds
        fresh: list[Tensors] = []
        size, saved, since = plan.group_sets, done, time.monotonic()
        with self._bar(title, plan.groups * size, done * size, " sets") as bar:
            for done, parts in self._shared.rounds(plan, saved, pilot):
                fresh += parts
                bar.update(done * size - bar.n)
                if time.monotonic() - since > checkpoint.SAVE_SECONDS or done == plan.groups:
                    shards.append(joined(fresh))
                    _require_finite(shards[-1])
                    seconds = time.monotonic() - since
                    notes = {_FIRST: saved, _GROUPS: done - saved, "seconds": seconds}
                    arrays = {name: torch.tensor(note) for name, note in notes.items()}
                    self._store.save(f"{key}-{done - 1:09}", shards[-1] | arrays)
                    self._seconds += seconds
                    fresh, saved, since = [], done, time.monotonic()
        return joined(shards)

    def _fit(
        self, space: Space, sample: Tensors, settings: Fit, title: str, compiled: bool = True
    ) -> Space:
        key = Checkpoint.key("fit", self._recipe, self._recipe.space, settings)
        space.to(self._device).adapt(sample[LABELS])
        fitter = Fitter(space, sample, settings, self._recipe.seed, self._compiled and compiled)
        state = fitter.state | {"seconds": torch.zeros(())}
        for saved in self._store.load(key):
            for name, value in state.items():
                value.copy_(saved[name])
        since = time.monotonic()
        with self._bar(title, settings.steps, int(state["done"]), " steps") as bar:
            for done in fitter.run():
                bar.update(done - bar.n)
                if time.monotonic() - since > checkpoint.SAVE_SECONDS or done == settings.steps:
                    loss = float(state["loss"])
                    if not math.isfinite(loss):
                        raise InputError("the fit has diverged; lower fit.rate in the recipe")
                    bar.set_postfix_str(f"residual {loss**0.5:.3g}")
                    state["seconds"] += time.monotonic() - since
                    self._store.save(key, state)
                    since = time.monotonic()
        self._seconds += float(state["seconds"])
        return space


def _require_finite(sample: Tensors) -> None:
    for name, values in sample.items():
        if not values.isfinite().all():
            what = "payoffs" if name == LABELS else f"values of {name}"
            raise InputError(
                f"the simulation gave NaN or infinite {what}; check the recipe's ranges"
            )

"""A fitted expectation: evaluated in Python, or checked and written as a model file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from minmc_training import export, sampling
from minmc_training.interfaces import Measure, Tensors
from minmc_training.regression.base import POINTS, Function, HypothesisSpace
from minmc_training.regression.measures import Law
from minmc_training.regression.samples import Sample, Sampler, draw_points, simulate
from minmc_xl.arrays import Floats
from minmc_xl.errors import InputError
from minmc_xl.files import write_atomically
from minmc_xl.pricing import Model, load
from minmc_xl.surrogate.card import Card, Input, Limit
from minmc_xl.surrogate.safety import MAX_BYTES

DEFAULT_TOLERANCE = 0.01
"""Of the function's root mean square."""
_CHECK_POINTS, _CHECK_RUNS, _CHECK_PATHS = 256, 4, (2**8, 2**14)
_EXAMPLE_ROWS = 67


class _Layout:
    """The parameters go to the function as they are, and the domain is the law's box."""

    def __init__(self, law: Law) -> None:
        self.inputs = tuple(Input(name, name, role="parameter") for name in law.box)
        self._limits = tuple(Limit(name, float(a), float(b)) for name, (a, b) in law.box.items())

    def coordinates(self, inputs: Tensors) -> tuple[dict[str, Tensor], dict[str, Measure]]:
        return {POINTS: torch.cat([inputs[item.name] for item in self.inputs])}, {}

    def domain(self, measures: Mapping[str, Measure]) -> tuple[Limit, ...]:
        return self._limits


@dataclass(frozen=True)
class Expectation:
    """What `minmc` returns. Call it with the parameters by name; they broadcast as in numpy."""

    function: Function = field(repr=False)
    space: HypothesisSpace
    sampler: Sampler = field(repr=False)
    sample: Sample = field(repr=False)
    ridge: float
    averaging: int
    draws: int
    """Every outcome that was simulated, a pilot's included."""
    seed: int

    @property
    def samples(self) -> int:
        return len(self.sample.labels)

    @property
    def domain(self) -> Mapping[str, tuple[float, float]]:
        """Each parameter's range. Values outside it are refused."""
        return self.sample.law.box

    @property
    def training_error(self) -> float:
        """The mean squared residual. It tends to a label's mean variance (Proposition 2.4)."""
        residuals = self.function.evaluate(self.sample.points) - self.sample.labels
        return float(residuals.square().mean())

    def __call__(self, **parameters: Any) -> Floats:
        if parameters.keys() != self.domain.keys():
            given = ", ".join(parameters) or "nothing"
            raise InputError(f"the function takes {', '.join(self.domain)}, and was given {given}")
        try:
            columns = [np.asarray(parameters[name], dtype=np.float64) for name in self.domain]
            matrix = np.array(np.broadcast_arrays(*columns))
        except (TypeError, ValueError) as error:
            raise InputError(f"the parameters must be numbers that broadcast: {error}") from None
        for (name, (low, high)), column in zip(self.domain.items(), columns, strict=True):
            if (outside := column[~((column >= low) & (column <= high))]).size:
                raise InputError(
                    f"{name} is {outside[0]:.10g}, and the function covers {low:.6g} to {high:.6g}"
                )
        points = torch.from_numpy(matrix.reshape(len(matrix), -1))
        return self.function.evaluate(points).numpy().reshape(matrix.shape[1:])

    def check(self) -> dict[str, float]:
        """Root mean squares over fresh points, against plain Monte Carlo at each.

        They are of the value, of its error, of the simulation's own error, and of the error beyond
        twice that.
        """
        law, random = self.sample.law, sampling.generator(self.seed, sampling.TESTING)
        points = self._points(_CHECK_POINTS, random)
        wanted = np.clip(self.draws // _CHECK_POINTS, *_CHECK_PATHS)
        paths, repeated = 1 << int(np.log2(wanted)), points.repeat(1, _CHECK_RUNS)
        runs = simulate(self.sampler, law, repeated, paths, random, independent=False)
        variance, mean = torch.var_mean(runs.view(_CHECK_RUNS, -1), dim=0)
        error = float((self.function.evaluate(points) - mean).square().mean().sqrt())
        own = float((variance.mean() / _CHECK_RUNS).sqrt())
        return {
            "value_rms": float(mean.square().mean().sqrt()),
            "error_rms": error,
            "reference_error_rms": own,
            "excess_error_rms": float(np.maximum(error - 2 * own, 0)),
        }

    def export(
        self, path: str | os.PathLike[str], description: str = "", *, tolerance: float | None = None
    ) -> Model:
        """Check the function, write it as a model file named after `path`, and load that.

        Nothing is written if `check`'s excess error is above `tolerance`, which is in the
        outcome's own units and by default 1% of the function's size.
        """
        path = Path(path)
        if path.suffix.lower() != ".onnx":
            raise InputError(f"path is {path}; it must name an .onnx file")
        errors = self.check()
        limit = DEFAULT_TOLERANCE * errors["value_rms"] if tolerance is None else tolerance
        if not errors["excess_error_rms"] <= limit:
            raise InputError(
                f"the fit misses fresh simulations by {errors['excess_error_rms']:.3g} beyond "
                f"their noise, and the tolerance is {limit:.3g}; take more draws, less ridge or "
                "another space, or pass a larger tolerance"
            )
        example = self._points(_EXAMPLE_ROWS, sampling.generator(self.seed, sampling.PROBE))
        layout = _Layout(self.sample.law)
        graph = export.Graph(layout, self.function, example)
        card = Card(
            name=path.stem,
            description=description or f"An expectation, as a function of {', '.join(self.domain)}",
            inputs=layout.inputs,
            output="expectation",
            european=False,
            domain=graph.domain,
            training={
                "space": type(self.space).__name__,
                **{name: getattr(self, name) for name in ("ridge", "samples", "averaging", "seed")},
                "paths": self.draws,
                **{name: version(name) for name in ("minmc-xl", "torch", "onnx")},
            },
            errors=errors,
            limits={"excess_error_rms": min(float(limit), 1e100)},
            passed=True,
        )
        content = export.with_card(export.export(graph, card), card)
        if len(content) > MAX_BYTES:
            raise InputError(
                f"the file would take {len(content) >> 20} MB, and the limit is {MAX_BYTES >> 20}; "
                "take fewer samples, with more averaging"
            )
        write_atomically(path, content)
        return load(path)

    def _points(self, count: int, random: torch.Generator) -> Tensor:
        """From the law, with the few that fall beyond the box moved to its edge."""
        law = self.sample.law
        return draw_points(law, count, random, independent=False).clamp(*law.ends)

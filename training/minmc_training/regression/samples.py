"""Drawing parameters and labels: the paper's (Θ, X), with the pre-averaging of equation 7."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from minmc_training.interfaces import Tensors
from minmc_training.lognormal import normal_cdf
from minmc_training.regression.measures import Law
from minmc_training.simulation.normals import FACTORS, Normals
from minmc_xl.errors import InputError

_BLOCK_DRAWS = 2**15
_HALF_SOBOL_CELL = 2.0 ** -(torch.quasirandom.SobolEngine.MAXBIT + 1)


class Noise(Normals):
    """A sampler's randomness. Every parameter set has its own, so labels are independent.

    Unless `independent`, the first four requests are quasi-random along each set's paths.
    """

    def __init__(
        self, sets: int, paths: int, generator: torch.Generator, independent: bool
    ) -> None:
        super().__init__(paths, torch.device("cpu"), generator, blocks=sets)
        self.generator = generator
        """For any other of torch's distributions."""
        self._factors = FACTORS if independent or paths == 1 else 0

    def normal(self) -> Tensor:
        """Standard normal numbers (sets, paths), in float64."""
        return self.factor(1)[0].double()

    def uniform(self) -> Tensor:
        """Numbers between 0 and 1, (sets, paths), in float64."""
        return normal_cdf(self.normal())


Sampler = Callable[[Tensors, Noise], Tensor]
"""From parameters by name, each (sets, 1) in float64, to one outcome a path: (sets, paths)."""


@dataclass(frozen=True)
class Sample:
    points: Tensor
    """(parameters, N), in float64."""
    labels: Tensor
    """(N,), in float64."""
    law: Law

    def hull(self) -> tuple[Tensor, Tensor]:
        """The corners, each (parameters, 1), of the law's box, widened to hold every point."""
        low, high = self.law.ends
        least, most = self.points.aminmax(dim=1, keepdim=True)
        return low.minimum(least), high.maximum(most)

    def take(self, rows: slice) -> "Sample":
        return Sample(self.points[:, rows], self.labels[rows], self.law)


def draw(
    sampler: Sampler,
    law: Law,
    samples: int,
    averaging: int,
    random: torch.Generator,
    *,
    independent: bool = False,
) -> Sample:
    """N = `samples` parameter sets, each labelled by the mean of M = `averaging` outcomes."""
    points = draw_points(law, samples, random, independent=independent)
    labels = simulate(sampler, law, points, averaging, random, independent=independent)
    return Sample(points, labels, law)


def draw_points(law: Law, count: int, random: torch.Generator, *, independent: bool) -> Tensor:
    """(parameters, count): independent, or else from a scrambled Sobol sequence."""
    shape = (len(law.box), count)
    if independent:
        uniform = torch.rand(shape, generator=random, dtype=torch.float64)
    else:
        seed = int(torch.randint(2**31, (), generator=random))
        engine = torch.quasirandom.SobolEngine(len(law.box), scramble=True, seed=seed)
        uniform = (engine.draw(count, dtype=torch.float64).T + _HALF_SOBOL_CELL).contiguous()
    points = law.from_uniform(uniform).double()
    if points.shape != shape or not points.isfinite().all():
        raise InputError(f"the measure must give finite parameters of shape {shape}")
    return points


@torch.no_grad()
def simulate(
    sampler: Sampler,
    law: Law,
    points: Tensor,
    averaging: int,
    random: torch.Generator,
    *,
    independent: bool,
) -> Tensor:
    """Plain Monte Carlo: the mean of `averaging` outcomes at each of `points`."""
    means = []
    for block in points.split(max(_BLOCK_DRAWS // averaging, 1), dim=1):
        noise = Noise(block.shape[1], averaging, random, independent)
        parameters = dict(zip(law.box, block.clone()[..., None], strict=True))
        outcomes = sampler(parameters, noise)
        if not isinstance(outcomes, Tensor | np.ndarray):
            kind = type(outcomes).__name__
            raise InputError(
                f"the sampler gave a {kind}; it must give numbers, as a tensor or array"
            )
        outcomes = torch.as_tensor(outcomes)
        if outcomes.shape != noise.shape:
            raise InputError(
                f"the sampler gave the shape {tuple(outcomes.shape)}; it must give one outcome "
                f"for each set and path, {noise.shape}"
            )
        means.append(outcomes.mean(dim=1, dtype=torch.float64))
    labels = torch.cat(means)
    if (faulty := ~labels.isfinite()).any():
        values = points[:, faulty][:, 0].tolist()
        at = ", ".join(f"{name} {value:.6g}" for name, value in zip(law.box, values, strict=True))
        raise InputError(f"the sampler gave NaN or an infinite outcome at {at}")
    return labels

"""Brownian increments whose broad shapes come from a randomised Sobol sequence."""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

LEADING = 24
"""How many of a Brownian motion's principal components are quasi-random."""
FACTORS = 4
_BITS = torch.quasirandom.SobolEngine.MAXBIT


@lru_cache(maxsize=4)
def _sobol_points(paths: int, device: torch.device) -> Tensor:
    """Integers (FACTORS, LEADING, paths). Every factor gets some of the earliest dimensions."""
    engine = torch.quasirandom.SobolEngine(FACTORS * LEADING, scramble=True, seed=0)
    points = (engine.draw(paths, dtype=torch.float64) * 2**_BITS).round().clamp(max=2**_BITS - 1)
    return points.int().T.reshape(LEADING, FACTORS, paths).transpose(0, 1).contiguous().to(device)


@lru_cache(maxsize=1024)
def _components(steps: int, device: torch.device) -> Tensor:
    """The increments of a random walk's leading principal components: orthonormal columns."""
    odd = 2 * torch.arange(steps, dtype=torch.float64) + 1
    angle = odd[:, None] * odd[:LEADING] * (math.pi / (4 * steps + 2))
    return (math.sqrt(4 / (2 * steps + 1)) * angle.cos()).float().to(device)


class Normals:
    """Independent factors for one block of paths.

    A fresh digital shift makes each path exactly standard normal, so averages are unbiased.

    `widths` stretch the first factor's leading components, so that more paths reach the wings.
    Averages must then be taken with `weights`.
    """

    def __init__(
        self,
        paths: int,
        device: torch.device,
        generator: torch.Generator | None,
        widths: Sequence[float] = (),
    ) -> None:
        self.paths = paths
        self._widths = widths
        self._log_weights = torch.zeros(paths, device=device)
        self._device = device
        self._generator = generator
        self._factors = 0

    def factor(self, steps: int) -> Tensor:
        """The next Brownian motion's increments, standardised: (steps, paths)."""
        if self._factors >= FACTORS:
            return self._noise(steps)
        points = _sobol_points(self.paths, self._device)[self._factors, :steps]
        widths = () if self._factors else self._widths
        self._factors += 1
        leading = torch.special.ndtri((self._shifted(points).double() + 0.5) / 2**_BITS).float()
        for component, width in zip(leading, widths, strict=False):
            self._log_weights -= (width**2 - 1) / 2 * component**2
            component *= width
        components = _components(steps, self._device)
        if steps <= LEADING:
            return components @ leading
        noise = self._noise(steps)
        return noise.addmm_(components, leading - components.T @ noise)

    def weights(self) -> Tensor:
        """Each path's likelihood ratio, scaled to a mean of 1.

        The scaling takes out most of their noise, for a bias of order 1 / paths.
        """
        return self._log_weights.softmax(dim=0) * self.paths

    def exponentials(self, steps: int) -> Tensor:
        """Pseudo-random standard exponentials (steps, paths)."""
        empty = torch.empty((steps, self.paths), device=self._device)
        return empty.uniform_(generator=self._generator).neg_().log1p_().neg_()

    def _shifted(self, points: Tensor) -> Tensor:
        """Sobol integers (..., paths), each row under a digital shift of its own."""
        return points ^ torch.randint(
            2**_BITS,
            (*points.shape[:-1], 1),
            generator=self._generator,
            device=self._device,
            dtype=torch.int32,
        )

    def _noise(self, steps: int) -> Tensor:
        return torch.randn((steps, self.paths), generator=self._generator, device=self._device)

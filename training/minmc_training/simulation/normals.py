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


def for_sets(draws: Tensor, sets: int) -> Tensor:
    """From (..., blocks, paths) to what broadcasts with (..., sets, paths)."""
    *before, blocks, paths = draws.shape
    if blocks in (1, sets):
        return draws
    return draws[..., None, :].expand(*before, blocks, sets // blocks, paths).flatten(-3, -2)


class Normals:
    """Independent factors for some blocks of paths. The sets of one block share its draws.

    A fresh digital shift for each block makes each path exactly standard normal, so averages are
    unbiased, and blocks are independent.

    `widths` stretch the first factor's leading components, so that more paths reach the wings.
    Averages must then be taken with `weights`.
    """

    def __init__(
        self,
        paths: int,
        device: torch.device,
        generator: torch.Generator | None,
        widths: Sequence[float] = (),
        blocks: int = 1,
    ) -> None:
        self.paths = paths
        self.shape = (blocks, paths)
        self._widths = widths
        self._log_weights = torch.zeros(self.shape, device=device)
        self._device = device
        self._generator = generator
        self._factors = 0

    def factor(self, steps: int) -> Tensor:
        """The next Brownian motion's increments, standardised: (steps, blocks, paths), float32."""
        if self._factors >= FACTORS:
            return self._noise(steps)
        points = _sobol_points(self.paths, self._device)[self._factors, :steps]
        widths = () if self._factors else self._widths
        self._factors += 1
        leading = torch.special.ndtri((self._shifted(points).double() + 0.5) / 2**_BITS).float()
        for component, width in zip(leading, widths, strict=False):
            self._log_weights -= (width**2 - 1) / 2 * component**2
            component *= width
        components, leading = _components(steps, self._device), leading.flatten(1)
        if steps <= LEADING:
            return (components @ leading).unflatten(1, self.shape)
        noise = self._noise(steps).flatten(1)
        return noise.addmm_(components, leading - components.T @ noise).unflatten(1, self.shape)

    def weights(self) -> Tensor:
        """Each path's likelihood ratio, (blocks, paths), scaled to a mean of 1.

        The scaling takes out most of their noise, for a bias of order 1 / paths.
        """
        return self._log_weights.softmax(dim=1) * self.paths

    def exponentials(self, steps: int) -> Tensor:
        """Pseudo-random standard exponentials (steps, blocks, paths), in float32."""
        empty = torch.empty((steps, *self.shape), device=self._device)
        return empty.uniform_(generator=self._generator).neg_().log1p_().neg_()

    def _shifted(self, points: Tensor) -> Tensor:
        """Sobol integers (rows, paths) under a digital shift for each row and block."""
        return points[:, None] ^ torch.randint(
            2**_BITS,
            (len(points), self.shape[0], 1),
            generator=self._generator,
            device=self._device,
            dtype=torch.int32,
        )

    def _noise(self, steps: int) -> Tensor:
        return torch.randn((steps, *self.shape), generator=self._generator, device=self._device)

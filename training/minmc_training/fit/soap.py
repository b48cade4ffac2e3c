"""SOAP: Adam, run in the eigenbasis of each weight matrix's gradients (Vyas et al., 2024).

On these smooth regressions it reaches errors several times smaller than Adam in the same time.
All matrices are padded to one size and updated together, in a few kernels that a CUDA graph can
replay.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM, _SECOND_MOMENT, _CURVATURE = 0.97, 0.99, 0.99


class Soap:
    def __init__(self, matrices: Sequence[Tensor]) -> None:
        self._matrices = list(matrices)
        rows, columns = (max(matrix.shape[axis] for matrix in matrices) for axis in (0, 1))
        new, count = matrices[0].new_zeros, len(matrices)
        self._gradient = new(count, rows, columns)
        self.state = {
            "momentum": new(count, rows, columns),
            "second_moment": new(count, rows, columns),
            "left": new(count, rows, rows),
            "right": new(count, columns, columns),
            "left_basis": torch.diag_embed(new(count, rows) + 1),
            "right_basis": torch.diag_embed(new(count, columns) + 1),
        }
        """Updated in place, so it can be saved and restored by copying."""

    def _corners(self, padded: Tensor) -> list[Tensor]:
        return [
            layer[: len(matrix), : matrix.shape[1]]
            for layer, matrix in zip(padded, self._matrices, strict=True)
        ]

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        """Move the matrices. There is no bias correction, so `rate` must start from zero."""
        momentum, second_moment, left, right, left_basis, right_basis = self.state.values()
        gradient = self._gradient
        for corner, own in zip(self._corners(gradient), gradients, strict=True):
            corner.copy_(own)
        # A clipped gradient keeps one wild label from undoing the moment estimates.
        usual = second_moment.sum().sqrt()
        size = torch.linalg.vector_norm(gradient)
        gradient.mul_(torch.where(usual > 0, (4 * usual / size).clamp(max=1), 1)).nan_to_num_(
            0, 0, 0
        )

        left.baddbmm_(gradient, gradient.mT, beta=_CURVATURE, alpha=1 - _CURVATURE)
        right.baddbmm_(gradient.mT, gradient, beta=_CURVATURE, alpha=1 - _CURVATURE)
        momentum.lerp_(gradient, 1 - _MOMENTUM)
        turned = left_basis.mT @ torch.stack([gradient, momentum]) @ right_basis
        second_moment.lerp_(turned[0].square(), 1 - _SECOND_MOMENT)
        update = turned[1] * rate / (second_moment.sqrt() + 1e-7 * usual + 1e-30)
        update = left_basis @ update @ right_basis.mT
        for matrix, corner in zip(self._matrices, self._corners(update), strict=True):
            matrix.sub_(corner)

    @torch.no_grad()
    def refresh(self) -> None:
        """Recompute the bases, and carry the second moments over to them."""
        overlaps = []
        for side in ("left", "right"):
            moments, basis = self.state[side].double(), self.state[f"{side}_basis"]
            # Distinct tiny values keep the padding out of the real eigenvectors.
            ramp = torch.linspace(1e-12, 2e-12, moments.shape[1], device=moments.device)
            moments = moments / (moments.amax(dim=(1, 2), keepdim=True) + 1e-300) + ramp.diag()
            # Matrices this small are solved sooner on the host.
            fresh = torch.linalg.eigh(moments.cpu() if moments.is_cuda else moments)[1].to(basis)
            overlaps.append((fresh.mT @ basis).square())
            basis.copy_(fresh)
        second_moment = self.state["second_moment"]
        second_moment.copy_(overlaps[0] @ second_moment @ overlaps[1].mT)

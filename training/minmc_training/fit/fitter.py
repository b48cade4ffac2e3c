"""Least squares for a neural space: MinMC's loss, minimised by stochastic steps."""

import warnings
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from minmc_training import sampling
from minmc_training.fit.labels import LABELS
from minmc_training.fit.soap import Soap
from minmc_training.interfaces import Space, Tensors
from minmc_training.recipes import Fit

_WARM_UP = 0.02
_LOSS_SCALE = 1e4
"""Keeps squared gradients well inside float32's range."""


class Fitter:
    """Fits `space` in place. `state` is all that a stopped fit needs to go on exactly."""

    def __init__(
        self, space: Space, sample: Tensors, settings: Fit, seed: int, compiled: bool = False
    ) -> None:
        self._space, self._sample, self._settings, self._seed = space, sample, settings, seed
        self._device = device = sample[LABELS].device
        self._weights = list(space.parameters())
        self._optimiser = Soap(self._weights)
        self._rows = torch.zeros(settings.batch, dtype=torch.long, device=device)
        self._rate = torch.zeros((), device=device)
        self._loss = (
            torch.compile(self._batch_loss, dynamic=False) if compiled else self._batch_loss
        )
        self.state = {
            "done": torch.zeros((), dtype=torch.long),
            "loss": torch.zeros((), device=device),
            **{f"space.{name}": value for name, value in space.state_dict().items()},
            **{f"optimiser.{name}": value for name, value in self._optimiser.state.items()},
        }

    def _batch_loss(self, rows: Tensor) -> Tensor:
        batch = {name: value.index_select(-1, rows) for name, value in self._sample.items()}
        loss = self._space.residuals(batch, batch[LABELS]).square().mean()
        if self._settings.ridge:
            weights = torch.cat([layer[:, :-1].flatten() for layer in self._weights])
            loss = loss + self._settings.ridge * weights.square().mean()
        return loss

    def _step(self) -> None:
        loss = self._loss(self._rows)
        self._optimiser.step(torch.autograd.grad(_LOSS_SCALE * loss, self._weights), self._rate)
        self.state["loss"].lerp_(loss.detach().float(), 0.02)

    def _replayable_step(self) -> Callable[[], None]:
        """On a GPU, launching a step's small kernels one by one would take most of the time."""
        if self._device.type != "cuda":
            return self._step
        return self._captured_or_plain()

    def _captured_or_plain(self) -> Callable[[], None]:
        """Capture with the compiled loss, or else the eager one, or else not at all."""
        before = {name: value.clone() for name, value in self.state.items()}
        for loss in dict.fromkeys([self._loss, self._batch_loss]):
            self._loss = loss
            try:
                return _captured(self._step, self._device)
            except RuntimeError as error:  # CUDA's errors and the compiler's are of this class
                reason = str(error).strip().partition("\n")[0]
            finally:
                for name, value in self.state.items():
                    value.copy_(before[name])
        warnings.warn(f"fitting more slowly, without a CUDA graph: {reason}", stacklevel=1)
        return self._step

    def run(self) -> Iterator[int]:
        """Take the remaining steps, and yield the number done after each round of them."""
        total, rows = self._settings.steps, self._sample[LABELS].shape[-1]
        longest_round = 100 if self._device.type == "cuda" else 25
        step = self._replayable_step()
        while (done := int(self.state["done"])) < total:
            count = min(max(done // 20, 5), longest_round, total - done)
            random = sampling.generator(self._seed, sampling.FITTING, done, device=self._device)
            shape = (count, self._settings.batch)
            batches = torch.randint(rows, shape, generator=random, device=self._device)
            for offset, batch in enumerate(batches):
                self._rows.copy_(batch)
                self._rate.fill_(self._settings.rate * _schedule((done + offset) / total))
                step()
            self._optimiser.refresh()
            self.state["done"] += count
            yield done + count


def _captured(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """`step` as a CUDA graph. Warming up takes a few real steps."""
    stream, graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
    current = torch.cuda.current_stream(device)
    stream.wait_stream(current)
    try:
        with torch.cuda.stream(stream):
            for _ in range(3):
                step()
            # Within the stream's context, which restores the current one if the capture fails.
            with torch.cuda.graph(graph, stream=stream):
                step()
    finally:
        current.wait_stream(stream)
    return graph.replay


def _schedule(progress: float) -> float:
    """A short rise, then a fall to zero that lingers at small rates to average the noise out."""
    return min(progress / _WARM_UP, 1) * (1 - progress) ** 2

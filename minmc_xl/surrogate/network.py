"""Running a model file's graph through onnxruntime."""

import hashlib
from typing import Any

import numpy as np
import onnx
import onnxruntime

from minmc_xl.arrays import Floats
from minmc_xl.errors import ModelFileError
from minmc_xl.surrogate.safety import open_model

# Builds that trace through Windows do not read the variable that `minmc_xl` sets.
onnxruntime.disable_telemetry_events()

_OUTPUTS = (
    ("value", "covered"),
    ("value", "covered", "gradient"),
    ("value", "covered", "gradient", "curvature"),
)
BLOCK_ROWS = 2048
"""Rows per run. A block's intermediate values then stay in the processor's cache."""


class Network:
    """A checked model file. Matrices are float64, of shape (inputs, rows), in the card's order."""

    def __init__(self, content: bytes) -> None:
        self.sha256 = hashlib.sha256(content).hexdigest()
        self._proto, self.card = open_model(content)
        self._sessions: dict[tuple[str, ...], onnxruntime.InferenceSession] = {}

    def run(self, matrix: Floats, order: int = 0) -> list[Any]:
        """`value` and `covered`; from order 1 the `gradient`; at order 2 the `curvature`.

        The value is what `card.output` names, and means nothing where `covered` is false. The
        gradient is by every input, and the curvature is the second derivative by the spot.
        """
        return self._run(_OUTPUTS[order], matrix)

    def measures(self, matrix: Floats) -> Floats:
        """The quantities that `card.domain` limits, as (limits, rows)."""
        return self._run(("measures",), matrix)[0]

    def _run(self, outputs: tuple[str, ...], matrix: Floats) -> list[Any]:
        session = self._sessions.get(outputs) or self._start(outputs)
        rows = matrix.shape[1]
        if rows <= BLOCK_ROWS:
            return session.run(outputs, {"inputs": np.ascontiguousarray(matrix)})
        blocks = [
            self._run(outputs, matrix[:, start : start + BLOCK_ROWS])
            for start in range(0, rows, BLOCK_ROWS)
        ]
        return [np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True)]

    def _start(self, outputs: tuple[str, ...]) -> onnxruntime.InferenceSession:
        """A session on just the nodes that `outputs` need, so a price does not pay for Greeks."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # A memory plan is kept for each row count: worth it for a price, too large for derivatives.
        options.enable_mem_pattern = outputs == _OUTPUTS[0]
        options.enable_mem_reuse = not options.enable_mem_pattern
        options.log_severity_level = 4
        try:
            part = onnx.utils.Extractor(self._proto).extract_model(["inputs"], list(outputs))
            session = onnxruntime.InferenceSession(
                part.SerializeToString(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # onnxruntime's errors share no narrower base
            reason = str(error).splitlines()[0]
            raise ModelFileError(f"the model {self.card.name!r} cannot run: {reason}") from None
        self._sessions[outputs] = session
        return session

"""From a fitted space to one ONNX file: value, domain, exact derivatives and card."""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import msgspec
import numpy as np
import onnx
import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from minmc_training.interfaces import Measure, Space, Tensors
from minmc_xl.surrogate.card import METADATA_KEY, Card, Input, Limit
from minmc_xl.surrogate.network import Network
from minmc_xl.surrogate.safety import DIGEST_KEY, ROWS, graph_digest, signature

OPSET = 18


class ExportError(RuntimeError):
    """The exported graph does not compute what torch does."""


class InputMap(Protocol):
    """What stands between a model's inputs and its space."""

    @property
    def inputs(self) -> Sequence[Input]: ...

    def coordinates(self, inputs: Tensors) -> tuple[dict[str, Tensor], dict[str, Measure]]: ...

    def domain(self, measures: Mapping[str, Measure]) -> tuple[Limit, ...]:
        """A limit for each input, and then those on measures."""


class Graph:
    """All that a model file computes, on a matrix (inputs, rows)."""

    def __init__(self, problem: InputMap, space: Space, example: Tensor) -> None:
        self.example = example
        self._problem = problem
        self._space = copy.deepcopy(space).cpu().requires_grad_(False)
        self._names = [item.name for item in problem.inputs]
        self._smooth = [i.name for i in problem.inputs if i.unit not in ("choice", "count")]
        self.domain: tuple[Limit, ...] = problem.domain(self._value(self._named(example))[1])
        bounds = torch.tensor(
            [(limit.low, limit.high) for limit in self.domain], dtype=torch.float64
        )
        self._ones = torch.ones(1, len(self.domain))
        self._low, self._high = bounds[:, :1].clone(), bounds[:, 1:].clone()

    def _named(self, matrix: Tensor) -> dict[str, Tensor]:
        return dict(zip(self._names, matrix.split(1), strict=True))

    def _value(self, inputs: Tensors) -> tuple[Tensor, dict[str, Measure]]:
        coordinates, measures = self._problem.coordinates(inputs)
        value, more = self._space(coordinates)
        return value, measures | more

    def __call__(self, matrix: Tensor) -> tuple[Tensor, ...]:
        inputs = self._named(matrix)
        value, measures = self._value(inputs)
        derived = self.domain[len(self._names) :]
        limited = torch.cat([matrix, *(measures[limit.name].value for limit in derived)])
        inside = (limited >= self._low) & (limited <= self._high)
        for item in self._problem.inputs:
            row = inputs[item.name]
            if item.unit == "count":
                inside = inside & (row == row.round())
            if item.at_most:
                inside = inside & (row <= inputs[item.at_most])
        # A product with ones is several times faster in onnxruntime than a reduction.
        covered = (self._ones @ inside.float() == len(limited)).squeeze(0)

        # Rows do not interact, so the derivatives of a sum over them are each row's own.
        gradient_at = torch.func.grad(lambda moved: self._value(inputs | moved)[0].sum())
        smooth = {name: inputs[name] for name in self._smooth}

        def slopes(spot: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
            gradient = gradient_at(smooth | {"spot": spot})
            return gradient["spot"].sum(), gradient

        if self._space.output == "expectation":
            curvature, gradient = torch.zeros_like(value), gradient_at(smooth)
        else:
            curvature, gradient = torch.func.grad(slopes, has_aux=True)(inputs["spot"])
        zero = torch.zeros_like(value)
        by_input = torch.cat([gradient.get(name, zero) for name in self._names])
        return value.squeeze(0), covered, limited, by_input, curvature.squeeze(0)


def export(graph: Graph, card: Card) -> onnx.ModelProto:
    """The graph in ONNX, checked against torch on its example."""
    example = graph.example
    with _quiet():
        # Derivatives export with a free number of rows only once they are traced to plain steps.
        trace = make_fx(
            lambda matrix: graph(matrix),
            tracing_mode="symbolic",
            decomposition_table=_decompositions(),
            _allow_non_fake_inputs=True,
        )(example)
        program = torch.onnx.export(
            trace,
            (example,),
            input_names=["inputs"],
            output_names=list(signature(card))[1:],
            dynamic_shapes=({1: ROWS},),
            opset_version=OPSET,
            dynamo=True,
            external_data=False,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    _strip(proto)
    _check(graph, Network(with_card(proto, card)), example[:, 1:])
    return proto


def with_card(proto: onnx.ModelProto, card: Card) -> bytes:
    """The whole file: the graph, its digest and its card."""
    digest = graph_digest(proto.SerializeToString(deterministic=True))
    text = msgspec.json.encode(card).decode()
    onnx.helper.set_model_props(proto, {METADATA_KEY: text, DIGEST_KEY: digest})
    return proto.SerializeToString(deterministic=True)


def _decompositions() -> dict[Any, Callable[..., Any]]:
    """Backward steps that ONNX lacks, or would do by scattering, in terms of plain ones."""
    aten = torch.ops.aten
    activations = [aten.silu_backward, aten.sigmoid_backward, aten.tanh_backward]
    return torch._decomp.get_decompositions([*activations, aten.threshold_backward]) | {
        aten.slice_backward.default: _padded,
        aten.view.default: _viewed,
        aten.select_backward.default: lambda part, sizes, dim, index: _padded(
            part.unsqueeze(dim), sizes, dim, index % sizes[dim]
        ),
    }


def _viewed(tensor: Tensor, sizes: list[int]) -> Tensor:
    """A view that only adds or drops axes of length 1, so that the loader can follow its shape."""

    def units(shape: Sequence[int]) -> list[int]:
        return [axis for axis, size in enumerate(shape) if isinstance(size, int) and size == 1]

    if tensor.ndim - len(units(tensor.shape)) != len(sizes) - len(units(sizes)):
        return NotImplemented
    tensor = tensor.squeeze(units(tensor.shape)) if units(tensor.shape) else tensor
    for axis in units(sizes):
        tensor = tensor.unsqueeze(axis)
    return tensor


def _padded(part: Tensor, sizes: list[int], dim: int, start: int, *_: int) -> Tensor:
    def zeros(length: int) -> list[Tensor]:
        return [part.new_zeros([*sizes[:dim], length, *sizes[dim + 1 :]])] if length else []

    return torch.cat([*zeros(start), part, *zeros(sizes[dim] - start - part.shape[dim])], dim)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _strip(proto: onnx.ModelProto) -> None:
    """The exporter records source paths and stack traces, which are nobody else's business."""
    graph = proto.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for node in graph.node:
        node.ClearField("name")


def _check(graph: Graph, network: Network, example: Tensor) -> None:
    value, covered, _, gradient, curvature = (output.numpy() for output in graph(example))
    found = network.run(example.numpy(), order=2)
    wanted = {"value": value, "covered": covered, "gradient": gradient, "curvature": curvature}
    for (name, expected), actual in zip(wanted.items(), found, strict=True):
        size = np.abs(expected.astype(float)).mean(axis=-1, keepdims=True) + np.abs(expected)
        tolerance = 1e-4 if name == "value" else 2e-2  # the network runs in float32
        if not np.all(np.abs(actual.astype(float) - expected) <= tolerance * size + 1e-5):
            raise ExportError(f"the exported graph's {name} differs from torch's")

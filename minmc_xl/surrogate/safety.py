"""Opening a model file that came from someone else.

A file is accepted only if it is plain arithmetic on its own weights: it cannot read other files,
loop, or ask for more memory or work than a fixed amount per row.
"""

import hashlib
import math

import onnx
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from minmc_xl.errors import ModelFileError
from minmc_xl.surrogate.card import METADATA_KEY, Card, read_card

MAX_BYTES = 32 * 2**20
MAX_NODES = 20_000
MAX_VALUES_PER_ROW = 400_000
MAX_PRODUCTS_PER_ROW = 20_000_000
MAX_FIXED_VALUES = 16_000_000

DIGEST_KEY = "minmc_graph_sha256"
ROWS = "rows"
OPERATORS = frozenset(
    """Abs Add And Cast Ceil Clip Concat Constant ConstantOfShape Cos Div Equal Erf Exp Expand
    Floor Gather Gemm Greater GreaterOrEqual Identity IsNaN Less LessOrEqual Log MatMul Max Min Mul
    Neg Not Or Pow Reciprocal ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Round Shape
    Sigmoid Sign Sin Slice Softmax Softplus Split Sqrt Squeeze Sub Tanh Transpose Unsqueeze Where
    Xor""".split()  # noqa: SIM905
)
_PLAIN_ATTRIBUTES = {
    getattr(onnx.AttributeProto, kind) for kind in ("FLOAT", "FLOATS", "INT", "INTS", "TENSOR")
}


def signature(card: Card) -> dict[str, tuple[int, list[int | str]]]:
    """The element type and shape of the graph's one input, and then of each output."""
    double, inputs = onnx.TensorProto.DOUBLE, len(card.inputs)
    return {
        "inputs": (double, [inputs, ROWS]),
        "value": (double, [ROWS]),
        "covered": (onnx.TensorProto.BOOL, [ROWS]),
        "measures": (double, [len(card.domain), ROWS]),
        "gradient": (double, [inputs, ROWS]),
        "curvature": (double, [ROWS]),
    }


def open_model(content: bytes) -> tuple[onnx.ModelProto, Card]:
    """The checked graph, with every tensor's shape filled in, and its card."""
    try:
        proto = onnx.ModelProto.FromString(content)
    except DecodeError:
        raise ModelFileError("it is truncated, or not an ONNX file") from None
    texts = [entry.value for entry in proto.metadata_props if entry.key == METADATA_KEY]
    if not texts:
        raise ModelFileError(
            "it is an ONNX file with no MinMC card" if proto.graph.node else "it holds no graph"
        )
    card = read_card(texts[0])
    _check_contents(proto)
    proto = _with_shapes(proto, card)
    _check_work(proto.graph)
    digests = {entry.value for entry in proto.metadata_props if entry.key == DIGEST_KEY}
    if digests and digests != {graph_digest(content)}:
        raise ModelFileError("it is damaged: its graph does not match its digest; get a fresh copy")
    return proto, card


def graph_digest(content: bytes) -> str:
    """The SHA-256 of a file's graph and weights, as stored: no library's version can change it."""
    digest = hashlib.sha256()
    for field in UnknownFieldSet(Empty.FromString(content)):
        if field.field_number == onnx.ModelProto.GRAPH_FIELD_NUMBER and type(field.data) is bytes:
            digest.update(field.data)
    return digest.hexdigest()


def _check_contents(proto: onnx.ModelProto) -> None:
    graph = proto.graph
    if len(graph.node) > MAX_NODES:
        raise ModelFileError(f"it has {len(graph.node):,} nodes; the limit is {MAX_NODES:,}")
    if proto.functions or proto.training_info or graph.sparse_initializer:
        raise ModelFileError("it holds functions, training steps or sparse tensors")
    tensors = list(graph.initializer)
    for node in graph.node:
        if node.domain or node.op_type not in OPERATORS:
            raise ModelFileError(f"it uses the operator {node.op_type!r}, which is not allowed")
        for attribute in node.attribute:
            if attribute.type not in _PLAIN_ATTRIBUTES or attribute.HasField("g"):
                raise ModelFileError(f"it has an attribute {attribute.name!r} that is not allowed")
            tensors.append(attribute.t)
    if any(tensor.external_data or tensor.data_location for tensor in tensors):
        raise ModelFileError("it refers to tensors in other files")


def _shape(info: onnx.ValueInfoProto) -> list[int | str]:
    tensor = info.type.tensor_type
    if not tensor.HasField("shape"):
        return ["unknown"]
    return [d.dim_value if d.HasField("dim_value") else d.dim_param for d in tensor.shape.dim]


def _with_shapes(proto: onnx.ModelProto, card: Card) -> onnx.ModelProto:
    """Work the shapes out afresh: those that the file declares could be false."""
    graph = proto.graph
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    try:
        proto = onnx.shape_inference.infer_shapes(proto, strict_mode=True, data_prop=True)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError) as error:
        raise ModelFileError(f"its graph is damaged: {str(error).splitlines()[0]}") from None
    found = {
        info.name: (info.type.tensor_type.elem_type, _shape(info))
        for info in (*proto.graph.input, *proto.graph.output)
    }
    if found != signature(card):
        raise ModelFileError("its graph's inputs and outputs do not match its card")
    return proto


def _check_work(graph: onnx.GraphProto) -> None:
    shapes = {info.name: _shape(info) for info in (*graph.input, *graph.value_info, *graph.output)}
    shapes |= {tensor.name: list(tensor.dims) for tensor in graph.initializer}

    def size(name: str) -> int:
        return math.prod(abs(d) for d in shapes[name] if isinstance(d, int))

    per_row = fixed = products = 0
    for node in graph.node:
        for name in node.output:
            symbols = [d for d in shapes.get(name, ["unknown"]) if isinstance(d, str)]
            if symbols not in ([], [ROWS]):
                raise ModelFileError("the size of one of its tensors cannot be bounded")
            if symbols:
                per_row += size(name)
            else:
                fixed += size(name)
        if node.op_type in ("Gemm", "MatMul"):
            # The three matrices hold mk, kn and mn values, and the work is mkn.
            names = (*node.input[:2], node.output[0])
            products += math.isqrt(math.prod(size(name) for name in names))
    if per_row > MAX_VALUES_PER_ROW or products > MAX_PRODUCTS_PER_ROW or fixed > MAX_FIXED_VALUES:
        raise ModelFileError("it needs more memory or work per row than a model is allowed")

"""Export as an ONNX graph of standard operators, in double precision."""

import json
from functools import cache
from typing import Any

import numpy as np

from grnn_cli import __version__
from grnn_cli.errors import InputError
from grnn_cli.export.expressions import QUANTIZATION_FACTOR
from grnn_cli.export.program import Program
from grnn_cli.export.rewriting import expand_solve
from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise InputError("A .onnx file needs grnn-cli with its [onnx] extra.") from error

OPSET = 18  # the first with bitwise operators
IR_VERSION = 8
MAX_CONSTANT_COUNT = 2**27  # 1 GB of doubles; the format's limit is 2 GB
# The multipliers and shifts of `hash_rows`.
HASH_ROUNDS = np.array([(0x9E3779B97F4A7C15, 29), (0xBF58476D1CE4E5B9, 32)], np.uint64)
OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "power": "Pow",
    "maximum": "Max",
    "minimum": "Min",
    "softmax": "Softmax",
} | {name: name.capitalize() for name in ("round", "abs", "sqrt", "exp", "log", "tanh", "relu")}
PREDICATES = {"greater": "Greater", "equal": "Equal", "missing": "IsNaN"}
REDUCTIONS = {"reduce_sum": "ReduceSum", "reduce_min": "ReduceMin", "reduce_max": "ReduceMax"}


def _expand_asinh(x: Node) -> Node:
    magnitude = nodes.apply("abs", x)
    sign = nodes.apply("greater", x, 0) * 2 - 1
    return sign * nodes.apply("log", magnitude + nodes.apply("sqrt", magnitude * magnitude + 1))


def _expand_squared_distances(rows: Node, x: Node) -> Node:
    """Use one matrix product. Centering on the mean of `rows` limits the cancellation error."""
    mean = rows.values.mean(axis=0)
    centered_rows = rows.values - mean
    centered_x = x - mean
    row_terms = nodes.apply_dense_layer(
        -2 * centered_rows, (centered_rows**2).sum(axis=1), centered_x
    )
    return nodes.apply("maximum", row_terms + nodes.reduce_sum(centered_x * centered_x), 0)


# Operations that ONNX lacks, or that onnxruntime has only in single precision.
REWRITES: dict[str, Any] = {
    "quantize": lambda x: nodes.apply("round", x * QUANTIZATION_FACTOR) / QUANTIZATION_FACTOR,
    "sigmoid": lambda x: nodes.apply("tanh", x / 2) / 2 + 0.5,
    "sinh": lambda x: (nodes.apply("exp", x) - nodes.apply("exp", 0 - x)) / 2,
    "asinh": _expand_asinh,
    "distances": _expand_squared_distances,
}


def render(program: Program) -> bytes:
    builder = _GraphBuilder(program)
    outputs = builder.broadcast_to_batch(program.outputs)
    graph = helper.make_graph(
        nodes=[*builder.operators, helper.make_node("Identity", [outputs], ["outputs"])],
        name=program.pipeline.name,
        inputs=[_declare_tensor("inputs", program.inputs)],
        outputs=[_declare_tensor("outputs", program.outputs)],
        initializer=builder.initializers,
    )
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="grnn-cli",
        producer_version=__version__,
        doc_string="\n".join(program.build_description()),
    )
    metadata = program.describe_interface() | {"notes": program.notes}
    helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model.SerializeToString()


def _declare_tensor(name: str, node: Node) -> Any:
    return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", node.size])


class _GraphBuilder:
    """Converts each node to a tensor of shape (batch size, node.size), or (1, node.size) if it is
    constant. Every method returns the name of a tensor.
    """

    def __init__(self, program: Program) -> None:
        self.operators: list[Any] = []
        self.initializers: list[Any] = []
        self._program = program
        self._constant_count = 0
        self._tensor_names = {program.inputs: "inputs"}
        self._get_batch_size = cache(lambda: self._add_operator("Shape", "inputs", end=1))

    def broadcast_to_batch(self, node: Node) -> str:
        shape = self._add_operator("Concat", self._get_batch_size(), [node.size], axis=0)
        return self._add_operator("Expand", self._get_tensor(node), shape)

    def _add_operator(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """Each of `operands` is the name of a tensor, or values to store as an initializer."""
        names = [
            operand if isinstance(operand, str) else self._add_initializer(operand)
            for operand in operands
        ]
        name = f"{operator}_{len(self.operators)}"
        self.operators.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _add_initializer(self, values: Any) -> str:
        self._constant_count += np.size(values)
        if self._constant_count > MAX_CONSTANT_COUNT:
            raise self._program.build_unsupported_error(".onnx", "it is too large")
        name = f"c_{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def _cast(self, tensor: str, element_type: int) -> str:
        return self._add_operator("Cast", tensor, to=element_type)

    def _get_tensor(self, node: Node) -> str:
        if node not in self._tensor_names:
            self._tensor_names[node] = self._convert(node)
        return self._tensor_names[node]

    def _convert(self, node: Node) -> str:
        operation = node.operation
        operands = node.operands
        if operation == "constant":
            return self._add_initializer(node.values.astype(float)[None])
        if operation in REWRITES:
            return self._get_tensor(REWRITES[operation](*operands))
        if operation in OPERATORS:
            return self._add_operator(OPERATORS[operation], *map(self._get_tensor, operands))
        if operation in PREDICATES:
            mask = self._add_operator(PREDICATES[operation], *map(self._get_tensor, operands))
            return self._cast(mask, TensorProto.DOUBLE)
        if operation in REDUCTIONS:
            return self._add_operator(REDUCTIONS[operation], self._get_tensor(operands[0]), [1])
        if operation == "where":
            condition = self._cast(self._get_tensor(operands[0]), TensorProto.BOOL)
            return self._add_operator("Where", condition, *map(self._get_tensor, operands[1:]))
        if operation == "matmul":
            matrix, x = operands
            return self._add_operator("MatMul", self._get_tensor(x), matrix.values.T.astype(float))
        if operation == "concatenate":
            return self._add_operator("Concat", *map(self.broadcast_to_batch, operands), axis=1)
        if operation == "take":
            return self._convert_take(*operands)
        if operation == "solve":
            return self._get_tensor(expand_solve(node))
        return self._convert_find(*operands)

    def _convert_take(self, vector: Node, indices: Node) -> str:
        if indices.operation == "constant":
            constant_indices = indices.values.astype(np.int64)
            return self._add_operator("Gather", self._get_tensor(vector), constant_indices, axis=1)
        index_tensor = self._cast(self._get_tensor(indices), TensorProto.INT64)
        if vector.operation == "constant":
            return self._add_operator("Gather", vector.values.astype(float), index_tensor)
        return self._add_operator("GatherElements", self._get_tensor(vector), index_tensor, axis=1)

    def _convert_find(self, hashes: Node, x: Node) -> str:
        """Hash each row as `hash_rows` does, and find its index in `hashes`, or -1."""
        # onnxruntime before 1.21 has no Add or Mul of uint64, and BitShift takes no signed type.
        # The products have the same bits in int64, so only the shifts are unsigned.
        bits = self._compute_bits(x)
        state = self._add_initializer(np.int64(0))
        for column in range(x.size):
            column_bits = self._add_operator("Gather", bits, [column], axis=1)
            state = self._add_operator("BitwiseXor", state, column_bits)
            for multiplier, shift in HASH_ROUNDS:
                state = self._add_operator("Mul", state, multiplier.view(np.int64))
                unsigned = self._cast(state, TensorProto.UINT64)
                shifted = self._add_operator("BitShift", unsigned, shift, direction="RIGHT")
                state = self._add_operator(
                    "BitwiseXor", state, self._cast(shifted, TensorProto.INT64)
                )
        is_match = self._add_operator("Equal", state, hashes.values.view(np.int64))
        indices = self._add_operator("Where", is_match, np.arange(hashes.size, dtype=float), -1.0)
        return self._add_operator("ReduceMax", indices, [1])

    def _compute_bits(self, x: Node) -> str:
        """Compute the IEEE 754 bits of each double as an int64: this opset has no bit cast."""
        magnitude = nodes.apply("abs", x)
        normal = nodes.apply("maximum", magnitude, np.finfo(float).tiny)
        nearest_exponent = nodes.apply("round", nodes.apply("log", normal) / np.log(2))
        is_too_large = nodes.apply("greater", nodes.apply("power", 2, nearest_exponent), normal)
        exponent = nearest_exponent - is_too_large
        # The significand's leading 1, which subnormal numbers lack, carries into the exponent.
        significand = magnitude / nodes.apply("power", 2, exponent) * 2.0**52
        sign_and_exponent = (nodes.apply("greater", 0, x) * -2048 + exponent + 1022) * 2.0**52
        return self._add_operator(
            "Add",
            self._cast(self._get_tensor(sign_and_exponent), TensorProto.INT64),
            self._cast(self._get_tensor(significand), TensorProto.INT64),
        )

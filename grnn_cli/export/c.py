"""Export as a C99 function that needs only libm."""

import numpy as np

from grnn_cli.export.c_names import get_function_name
from grnn_cli.export.expressions import (
    QUANTIZATION_FACTOR,
    STANDARD_FUNCTIONS,
    FormulaTerm,
    assign_variable_names,
    build_formula,
    build_literal,
    indent_lines,
    load_routines,
    wrap_numbers,
)
from grnn_cli.export.program import Program
from grnn_cli.graph.nodes import ELEMENTWISE_FUNCTIONS, Node

__all__ = ["get_function_name", "render"]

MAX_STACK_DOUBLES = 16_384  # above this total, the work arrays are static
TEMPLATES = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "power": "pow({}, {})",
    "maximum": "fmax({}, {})",
    "minimum": "fmin({}, {})",
    "greater": "({} > {} ? 1.0 : 0.0)",
    "equal": "({} == {} ? 1.0 : 0.0)",
    "missing": "(isnan({}) ? 1.0 : 0.0)",
    "where": "({} != 0.0 ? {} : {})",
    "round": "rint({})",
    "quantize": f"(rint(({{}}) * {QUANTIZATION_FACTOR}.0) / {QUANTIZATION_FACTOR}.0)",
    "abs": "fabs({})",
    "sigmoid": "(0.5 + 0.5 * tanh(({}) / 2.0))",
    "relu": "fmax({}, 0.0)",
} | {name: f"{name}({{}})" for name in STANDARD_FUNCTIONS}


def render(program: Program) -> bytes:
    function_name = program.stem
    names = assign_variable_names(program.outputs)
    constants = [node for node in names if node.operation == "constant"]
    computed = [node for node in names if node.operation not in ("inputs", "constant")]
    for node in constants:
        if names[node] == function_name:  # both would be declared at file scope
            names[node] += "_"
    description = program.build_description()
    array_type = "double"
    if sum(map(_get_array_length, computed)) > MAX_STACK_DOUBLES:
        array_type = "static double"
        description.append("Its work arrays are static, so it is not thread-safe.")
    body = [f"{array_type} {names[node]}[{_get_array_length(node)}];" for node in computed]
    if program.inputs not in names:
        body.append("(void)inputs;")
    body.append("")
    for node in computed:
        body += _build_statements(node, names)
    body.append(_build_copy("outputs", program.outputs, names))
    signature = f"void {function_name}(const double *inputs, double *outputs)"
    blocks = [
        "\n".join(f"// {line}".rstrip() for line in description),
        "#include <math.h>\n#include <stdint.h>\n#include <string.h>",
        f"{signature};",
        *(_declare_constant(node.values, names[node]) for node in constants),
        *load_routines("routines.c", "\n".join(body)),
        f"{signature}\n{{\n{indent_lines(body)}\n}}\n",
    ]
    return "\n\n".join(blocks).encode()


def _get_array_length(node: Node) -> int:
    """The solver uses the space after its solution for its matrix."""
    return node.size * (node.size + 1) if node.operation == "solve" else node.size


def _format_number(value: float) -> str:
    return repr(float(value)).replace("inf", "INFINITY")


def _declare_constant(values: np.ndarray, name: str) -> str:
    if values.dtype == np.uint64:
        element_type = "uint64_t"
        texts = [f"{value:#018x}u" for value in values.tolist()]
    else:
        element_type = "double"
        texts = list(map(_format_number, values.ravel().tolist()))
    length = " * ".join(map(str, values.shape))
    lines = indent_lines(f"{line}," for line in wrap_numbers(texts))
    return f"static const {element_type} {name}[{length}] = {{\n{lines}\n}};"


def _build_copy(destination: str, source: Node, names: dict[Node, str]) -> str:
    return f"memcpy({destination}, {names[source]}, {source.size} * sizeof(double));"


def _build_statements(node: Node, names: dict[Node, str]) -> list[str]:
    """Return the lines that compute the variable of `node`."""

    def get_leaf(operand: Node) -> FormulaTerm | None:
        if operand in names:
            return FormulaTerm(f"{names[operand]}[{'i' if operand.size > 1 else 0}]")
        if operand.operation == "constant":
            return build_literal(_format_number(operand.values[0]))
        return None

    variable = names[node]
    if node.operation in ELEMENTWISE_FUNCTIONS:
        expression = build_formula(node, TEMPLATES, get_leaf).text
        if node.size == 1:
            return [f"{variable}[0] = {expression};"]
        return [f"for (int i = 0; i < {node.size}; i++)", f"    {variable}[i] = {expression};"]
    if node.operation == "concatenate":
        offsets = np.cumsum([0, *(operand.size for operand in node.operands[:-1])])
        return [
            _build_copy(f"{variable} + {offset}", operand, names)
            for offset, operand in zip(offsets, node.operands, strict=True)
        ]
    # A routine takes the result, the operands, the row count of any table, and the vector's size.
    arguments = [variable, *(names[operand] for operand in node.operands)]
    table = node.operands[0].values
    if table.ndim == 2 or node.operation == "find":
        arguments.append(str(len(table)))
    arguments.append(str(node.operands[-1].size))
    return [f"grnn_step_{node.operation}({', '.join(arguments)});"]

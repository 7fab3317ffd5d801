"""Export as a function for MATLAB (R2016b or later) and Octave, which needs no toolbox."""

import re

import numpy as np

from grnn_cli.errors import InputError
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

TEMPLATES = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} .* {}",
    "divide": "{} ./ {}",
    "power": "power({}, {})",
    "maximum": "max({}, {})",
    "minimum": "min({}, {})",
    "greater": "double({} > {})",
    "equal": "double({} == {})",
    "missing": "isnan({})",
    "where": "step_where({}, {}, {})",
    "quantize": f"(round(({{}}) * {QUANTIZATION_FACTOR}) / {QUANTIZATION_FACTOR})",
    "sigmoid": "(1 ./ (1 + exp(-({}))))",
    "relu": "max({}, 0)",
    "take": "{}({} + 1)",
    "reduce_sum": "sum({})",
    "reduce_min": "min({})",
    "reduce_max": "max({})",
    "softmax": "step_softmax({})",
    "matmul": "{} * {}",
    "distances": "sum(({} - {}') .^ 2, 2)",
    "solve": "({0}' * ({1} .* {0}) + diag({2})) \\ {3}",
    "find": "step_find({}, {})",
} | {name: f"{name}({{}})" for name in ("round", "abs", *STANDARD_FUNCTIONS)}
INLINE_OPERATIONS = (*ELEMENTWISE_FUNCTIONS, "reduce_sum", "reduce_min", "reduce_max", "softmax")
RESERVED_NAME = re.compile(
    r"break|case|catch|classdef|continue|do|else|elseif|end(for|function|if|switch|while)?|for"
    r"|function|global|if|otherwise|parfor|persistent|return|spmd|switch|try|until|while|step_.*"
    r"|end(_try_catch|_unwind_protect|parfor|spmd|classdef|methods|properties|events|enumeration)"
    r"|endarguments|unwind_protect(_cleanup)?|inf"
)
MAIN_FUNCTION_BODY = """\
    if size(inputs, 2) ~= {inputs}
        error('Give a row for each sample, and a column for each of the {inputs} inputs.');
    end
    persistent constants
    if isempty(constants)
        constants = step_constants();
    end
    outputs = zeros(size(inputs, 1), {outputs});
    for sample = 1:size(inputs, 1)
        outputs(sample, :) = step_predict(double(inputs(sample, :))', constants)';
    end
end"""


def render(program: Program) -> bytes:
    names = assign_variable_names(program.outputs, INLINE_OPERATIONS)
    constants = [node for node in names if node.operation == "constant"]
    computed = [node for node in names if node.operation not in ("inputs", "constant")]
    for node in constants:  # they are fields of a struct, which is built on the first call
        names[node] = f"c.{names[node]}"
    body = [f"{names[node]} = {_build_expression(node, names)};" for node in computed]
    body.append(f"outputs = {names[program.outputs]};")
    assignments = [_assign_constant(node.values, names[node]) for node in constants]
    blocks = [
        MAIN_FUNCTION_BODY.format(inputs=program.inputs.size, outputs=program.outputs.size),
        f"function outputs = step_predict(inputs, c)\n{indent_lines(body)}\nend",
        *load_routines("routines.m", "\n".join(body)),
        f"function c = step_constants()\n{indent_lines(assignments)}\nend\n",
    ]
    usage = f"outputs = {program.stem}(inputs), where both have one row for each sample."
    description = [usage, "", *program.build_description(first_index=1)]
    help_text = "".join(f"% {line}".rstrip() + "\n" for line in description)
    header = f"function outputs = {program.stem}(inputs)\n{help_text}"
    return (header + "\n\n".join(blocks)).encode()


def get_function_name(stem: str) -> str:
    """Return `stem`, or raise an InputError: MATLAB calls a function by the name of its file."""
    code = "\n".join([MAIN_FUNCTION_BODY, *TEMPLATES.values(), *load_routines("routines.m")])
    if not re.fullmatch(r"[A-Za-z]\w{0,62}", stem, re.ASCII):
        reason = "a name is a letter, followed by up to 62 letters, digits or _"
    elif RESERVED_NAME.fullmatch(stem) or re.search(rf"\b{stem}\(", code):  # it would call itself
        reason = "that name is a keyword, or is used by the exported code"
    else:
        return stem
    raise InputError(
        f"MATLAB cannot call a function named {stem!r}: {reason}. Give a name such as my_model.m."
    )


def _format_number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _assign_constant(values: np.ndarray, name: str) -> str:
    """A vector becomes a column vector, and a hash a row of four 16-bit digits."""
    if values.dtype == np.uint64:
        values = values.astype("<u8").view("<u2").reshape(-1, 4)
    rows = [
        ", ...\n    ".join(wrap_numbers(list(map(_format_number, row))))
        for row in np.atleast_2d(values).tolist()
    ]
    ending = "]';" if values.ndim == 1 else "];"
    if len(rows) == 1:
        return f"{name} = [{rows[0]}{ending}"
    return f"{name} = [\n{indent_lines(rows)}\n{ending}"


def _build_expression(node: Node, names: dict[Node, str]) -> str:
    def get_leaf(operand: Node) -> FormulaTerm | None:
        if operand in names:
            return FormulaTerm(names[operand])
        if operand.operation == "constant":
            return build_literal(_format_number(operand.values.item()))
        return None

    if node.operation == "concatenate":
        return f"[{'; '.join(names[operand] for operand in node.operands)}]"
    return build_formula(node, TEMPLATES, get_leaf).text

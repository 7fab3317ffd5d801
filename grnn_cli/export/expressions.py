"""Conversion of graph nodes to variables and expressions, shared by the text formats."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.resources import files
from itertools import batched
from typing import NamedTuple

from grnn_cli.data.scaling import QUANTIZATION_STEP
from grnn_cli.graph.nodes import ELEMENTWISE_FUNCTIONS, Node, sort_topologically

ADDITIVE_PRECEDENCE = 1
MULTIPLICATIVE_PRECEDENCE = 2
ATOMIC_PRECEDENCE = 3
PRECEDENCE = {
    "add": ADDITIVE_PRECEDENCE,
    "subtract": ADDITIVE_PRECEDENCE,
    "multiply": MULTIPLICATIVE_PRECEDENCE,
    "divide": MULTIPLICATIVE_PRECEDENCE,
}
STANDARD_FUNCTIONS = ("sqrt", "exp", "log", "sinh", "asinh", "tanh")  # same name in C and MATLAB
QUANTIZATION_FACTOR = round(1 / QUANTIZATION_STEP)
LINE_WIDTH = 88
MIN_NUMBERS_PER_LINE = 4


class FormulaTerm(NamedTuple):
    """An expression, with the precedence of its outermost operator."""

    text: str
    precedence: int = ATOMIC_PRECEDENCE

    def parenthesize(self, min_precedence: int) -> str:
        """Return the text, in parentheses if it binds less tightly than `min_precedence`."""
        return self.text if self.precedence >= min_precedence else f"({self.text})"


def build_literal(text: str) -> FormulaTerm:
    return FormulaTerm(text, ADDITIVE_PRECEDENCE) if text.startswith("-") else FormulaTerm(text)


def is_literal(node: Node) -> bool:
    """Whether the node is an unnamed scalar constant, which is written as a number."""
    return node.operation == "constant" and node.values.shape == (1,) and not node.name


def apply_template(template: str, operation: str, operands: Sequence[FormulaTerm]) -> FormulaTerm:
    """Fill in `template`. It must enclose its own operands, unless `operation` is in PRECEDENCE."""
    precedence = PRECEDENCE.get(operation)
    if precedence is None:
        return FormulaTerm(template.format(*(operand.text for operand in operands)))
    left, right = operands
    text = template.format(left.parenthesize(precedence), right.parenthesize(precedence + 1))
    return FormulaTerm(text, precedence)


def build_formula(
    node: Node, templates: Mapping[str, str], get_leaf: Callable[[Node], FormulaTerm | None]
) -> FormulaTerm:
    """Return the node's expression, expanding each operand for which `get_leaf` returns None."""
    operands = [
        get_leaf(operand) or build_formula(operand, templates, get_leaf)
        for operand in node.operands
    ]
    return apply_template(templates[node.operation], node.operation, operands)


def find_shared_nodes(graph: Sequence[Node]) -> set[Node]:
    """Return the nodes that are named, or that are used more than once."""
    use_counts = Counter(operand for node in graph for operand in node.operands)
    return {node for node in graph if node.name or use_counts[node] > 1}


def assign_variable_names(
    output: Node, inline_operations: Iterable[str] = ELEMENTWISE_FUNCTIONS
) -> dict[Node, str]:
    """Return an identifier for each node that needs a variable, in evaluation order.

    Those are the shared nodes, and the nodes of other operations than `inline_operations` together
    with their operands.
    """
    graph = sort_topologically(output)
    variable_nodes = {output} | {node for node in find_shared_nodes(graph) if not is_literal(node)}
    for node in graph:
        if node.operation not in inline_operations and not is_literal(node):
            variable_nodes.update([node, *node.operands])
    names = {}
    stem_counts = Counter[str]()
    for node in graph:
        if node in variable_nodes:
            stem = (node.name or ("result" if node is output else node.operation)).replace(" ", "_")
            stem_counts[stem] += 1
            names[node] = "inputs" if node.operation == "inputs" else f"{stem}_{stem_counts[stem]}"
    return names


def load_routines(file_name: str, code: str | None = None) -> list[str]:
    """Return the routines in routines.c or routines.m: all, or those that `code` calls."""
    source = files(__package__).joinpath(file_name).read_text("utf-8")
    _header, *routines = source.strip().split("\n\n")
    if code is None:
        return routines
    return [routine for routine in routines if re.findall(r"step_\w+\(", routine)[0] in code]


def wrap_numbers(texts: Sequence[str]) -> list[str]:
    """Return lines of comma-separated numbers, with no comma at the end of a line."""
    count_per_line = max(MIN_NUMBERS_PER_LINE, LINE_WIDTH // (max(map(len, texts)) + len(", ")))
    return [", ".join(line) for line in batched(texts, count_per_line, strict=False)]


def indent_lines(lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), "    ")

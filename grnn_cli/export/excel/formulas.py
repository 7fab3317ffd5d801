"""Graph nodes as the formulas of one worksheet row, without macros or Ctrl+Shift+Enter.

Excel applies an operation to a whole range only inside SUMPRODUCT and MMULT, and even there not for
IF, or for MIN and MAX of two operands. So a node is written either by element or as one array.
"""

import numpy as np
from xlsxwriter.utility import xl_rowcol_to_cell

from grnn_cli.export.excel.constants_sheet import MAX_COLUMNS, ConstantsSheet, ExcelLimitError
from grnn_cli.export.expressions import (
    ADDITIVE_PRECEDENCE,
    ATOMIC_PRECEDENCE,
    MULTIPLICATIVE_PRECEDENCE,
    QUANTIZATION_FACTOR,
    STANDARD_FUNCTIONS,
    FormulaTerm,
    apply_template,
    build_literal,
    find_shared_nodes,
    is_literal,
)
from grnn_cli.export.rewriting import expand_solve, to_array_arithmetic
from grnn_cli.graph.nodes import ELEMENTWISE_FUNCTIONS, Node, sort_topologically

FORMULA_ROW = 1  # 0-based, below the titles
MAX_FORMULA_LENGTH = 8000  # Excel's limit is 8,192 characters
TEMPLATES = {
    "add": "{}+{}",
    "subtract": "{}-{}",
    "multiply": "{}*{}",
    "divide": "{}/{}",
    "power": "(({})^({}))",
    "greater": "(1*({}>{}))",
    "equal": "(1*({}={}))",
    "round": "ROUND({},0)",
    "quantize": f"(ROUND(({{}})*{QUANTIZATION_FACTOR},0)/{QUANTIZATION_FACTOR})",
    "abs": "ABS({})",
    "sigmoid": "(0.5+TANH(({})/2)/2)",
} | {name: f"{name.replace('log', 'ln').upper()}({{}})" for name in STANDARD_FUNCTIONS}
ELEMENT_TEMPLATES = TEMPLATES | {
    "maximum": "MAX({},{})",
    "minimum": "MIN({},{})",
    "relu": "MAX({},0)",
    "where": "IF({},{},{})",
}
ARRAY_TEMPLATES = TEMPLATES | {"relu": "(({0}>0)*({0}))"}
REDUCTIONS = {"reduce_sum": "{}", "reduce_min": "MIN({})", "reduce_max": "MAX({})"}


class FormulaBuilder:
    """Builds the formulas of the graph from `first` to `output`.

    Intermediate results go in helper cells from `first_helper_column` on. If that is None, they
    are inlined, and an ExcelLimitError is raised where that is not possible.
    """

    def __init__(
        self, output: Node, first: Node, constants: ConstantsSheet, first_helper_column: int | None
    ) -> None:
        self.constants = constants
        self.next_column = first_helper_column
        # By node and index. The caller adds the elements of `first`.
        self.elements: dict[tuple[Node, int], FormulaTerm] = {}
        self.helper_cells: dict[Node, tuple[int, list[str]]] = {}  # the first column, and formulas
        self.expanded_solves: dict[Node, Node] = {}
        self._arrays: dict[Node, FormulaTerm] = {}
        self._helper_nodes: set[Node] = set()
        if first_helper_column is not None:
            self._helper_nodes = _select_helper_nodes(output, first)

    def get_element(self, node: Node, index: int) -> FormulaTerm:
        """Return one element of `node`. A scalar is broadcast to any `index`."""
        index = index if node.size > 1 else 0
        if node in self._helper_nodes:
            return FormulaTerm(self._get_helper_address(node, index))
        return self._get_inline_element(node, index)

    def get_array(self, node: Node) -> FormulaTerm:
        """Return `node` as a row vector, for use inside SUMPRODUCT or MMULT."""
        if node.size == 1:
            return self.get_element(node, 0)
        if node.operation == "constant":
            return FormulaTerm(self.constants.get_address(node))
        if self.next_column is not None:
            first_cell = self._get_helper_address(node, 0)
            last_cell = self._get_helper_address(node, node.size - 1)
            return FormulaTerm(f"{first_cell}:{last_cell}")
        if node not in self._arrays:
            self._arrays[node] = _check_length(self._build_array(node))
        return self._arrays[node]

    def _get_helper_address(self, node: Node, index: int) -> str:
        """Allocates the node's helper cells on first use."""
        if node not in self.helper_cells:
            formulas = [self._get_inline_element(node, i).text for i in range(node.size)]
            assert self.next_column is not None
            self.helper_cells[node] = self.next_column, formulas
            self.next_column += node.size
            if self.next_column > MAX_COLUMNS:
                raise ExcelLimitError(f"a row would need over {MAX_COLUMNS:,} cells")
        first_column, _ = self.helper_cells[node]
        return xl_rowcol_to_cell(FORMULA_ROW, first_column + index, col_abs=True)

    def _get_inline_element(self, node: Node, index: int) -> FormulaTerm:
        if (node, index) not in self.elements:
            self.elements[node, index] = _check_length(self._build_element(node, index))
        return self.elements[node, index]

    def _build_array(self, node: Node) -> FormulaTerm:
        if (equivalent := to_array_arithmetic(node)) is not node:
            return self.get_array(equivalent)
        if node.operation in ARRAY_TEMPLATES:
            operands = [self.get_array(operand) for operand in node.operands]
            return apply_template(ARRAY_TEMPLATES[node.operation], node.operation, operands)
        if node.operation in ("matmul", "distances"):
            return self._build_matrix_array(node)
        raise ExcelLimitError("it needs helper cells")

    def _build_element(self, node: Node, index: int) -> FormulaTerm:
        operation = node.operation
        operands = node.operands
        if is_literal(node):
            return build_literal(repr(node.values.item()).upper())
        if operation == "constant":
            return FormulaTerm(self.constants.get_address(node, 0, index))
        if operation == "where" and operands[0].operation == "constant":
            condition, if_true, if_false = operands
            return self.get_element(if_true if condition.values[index] else if_false, index)
        if operation in ELEMENTWISE_FUNCTIONS:
            terms = [self.get_element(operand, index) for operand in operands]
            return apply_template(ELEMENT_TEMPLATES[operation], operation, terms)
        if operation in REDUCTIONS:
            reduction = REDUCTIONS[operation].format(self.get_array(operands[0]).text)
            return FormulaTerm(f"SUMPRODUCT({reduction})")
        if operation == "take":
            return self._build_take_element(node, index)
        if operation == "concatenate":
            offsets = np.cumsum([0, *(operand.size for operand in operands)])
            position = int(np.searchsorted(offsets, index, "right")) - 1
            return self.get_element(operands[position], index - int(offsets[position]))
        if operation == "softmax":  # EXP overflows only where the probability is 0
            logits = self.get_array(operands[0]).text
            logit = self.get_element(operands[0], index).parenthesize(ATOMIC_PRECEDENCE)
            return FormulaTerm(f"IFERROR(1/SUMPRODUCT(EXP({logits}-{logit})),0*{logit})")
        if operation == "solve":
            return self.get_element(self._expand_solve(node), index)
        return self._build_matrix_element(node, index)

    def _build_take_element(self, node: Node, index: int) -> FormulaTerm:
        vector, indices = node.operands
        if indices.operation == "constant":
            return self.get_element(vector, int(indices.values[index]))
        position = self.get_element(indices, index).text
        if vector.operation == "constant":  # a column can be much longer than a row
            column = self.constants.get_address(vector, transposed=True)
            return FormulaTerm(f"INDEX({column},{position}+1,1)")
        return FormulaTerm(f"INDEX({self.get_array(vector).text},1,{position}+1)")

    def _expand_solve(self, node: Node) -> Node:
        if self.next_column is None or node.size**3 / 2 > MAX_COLUMNS:
            raise ExcelLimitError("its local linear fit has too many coefficients")
        if node not in self.expanded_solves:
            solution = self.expanded_solves[node] = expand_solve(node)
            self._helper_nodes |= _select_helper_nodes(solution) - set(sort_topologically(node))
        return self.expanded_solves[node]

    def _build_matrix_element(self, node: Node, index: int) -> FormulaTerm:
        """Return one element of a matrix product, or one squared distance."""
        matrix, x = node.operands
        if not self._has_array_form(x):
            cells = [self.constants.get_address(matrix, index, column) for column in range(x.size)]
            return self._sum_over_elements(node, cells)
        row = self.constants.get_address(matrix, index)
        vector = self.get_array(x)
        if node.operation == "distances":
            return FormulaTerm(f"SUMPRODUCT(({vector.text}-{row})^2)")
        return FormulaTerm(f"SUMPRODUCT({vector.parenthesize(MULTIPLICATIVE_PRECEDENCE)}*{row})")

    def _build_matrix_array(self, node: Node) -> FormulaTerm:
        """Return a whole matrix product, or all squared distances."""
        matrix, x = node.operands
        if node.operation == "matmul" and self._has_array_form(x):
            vector = self.get_array(x).text
            return FormulaTerm(
                f"MMULT({vector},{self.constants.get_address(matrix, transposed=True)})"
            )
        columns = [
            self.constants.get_address(matrix, column, transposed=True) for column in range(x.size)
        ]
        return self._sum_over_elements(node, columns)

    def _sum_over_elements(self, node: Node, addresses: list[str]) -> FormulaTerm:
        """Write a product or squared distance with one term for each element of its vector."""
        _, x = node.operands
        template = "{}*{}" if node.operation == "matmul" else "({}-{})^2"
        terms = []
        for index, address in enumerate(addresses):
            element = self.get_element(x, index).parenthesize(MULTIPLICATIVE_PRECEDENCE)
            terms.append(template.format(element, address))
        return FormulaTerm("+".join(terms), ADDITIVE_PRECEDENCE)

    def _has_array_form(self, node: Node) -> bool:
        try:
            return node.size > 1 and bool(self.get_array(node))
        except ExcelLimitError:
            if self.next_column is not None:
                raise
            return False


def _select_helper_nodes(output: Node, first: Node | None = None) -> set[Node]:
    """Return the nodes that get helper cells, since inlining would repeat their work."""
    graph = sort_topologically(output, first)
    candidates = find_shared_nodes(graph) | {node for node in graph if node.operation in REDUCTIONS}
    return {node for node in candidates if node.operation != "constant"}


def _check_length(term: FormulaTerm) -> FormulaTerm:
    if len(term.text) > MAX_FORMULA_LENGTH:
        raise ExcelLimitError("a formula would be longer than Excel allows")
    return term

"""A computation graph as numbered equations in LaTeX."""

from collections import Counter

from grnn_cli.export.expressions import (
    ADDITIVE_PRECEDENCE,
    ATOMIC_PRECEDENCE,
    MULTIPLICATIVE_PRECEDENCE,
    FormulaTerm,
    apply_template,
    build_literal,
    find_shared_nodes,
    is_literal,
)
from grnn_cli.export.program import Program
from grnn_cli.graph.nodes import Node, sort_topologically

# By node name.
SYMBOLS = {
    "scaled inputs": "z",
    "compressed inputs": r"\tilde{x}",
    "scaled outputs": "v",
    "hidden layer": "h",
    "weights": "W",
    "biases": "b",
    "center": r"\mu",
    "squared distances": "d",
    "asinh mask": r"\delta",
    "scale": "s",
    "multiplier": r"\gamma",
    "asinh scale": "k",
    "design matrix": "D",
    "offset": r"y^\mathrm{low}",
    "normalized weights": "w",
    "ridges": r"\lambda",
    "targets": "Y",
    "rows": "X",
    "indices": "J",
    "bin starts": "q",
    "bin widths": r"\ell",
    "lower bound": r"y^\mathrm{low}",
    "upper bound": r"y^\mathrm{high}",
    "": "u",
}
TITLES = {
    "compressed inputs": "Inputs, with asinh applied to the heavy-tailed ones",
    "bin encoding": "Piecewise-linear encoding of the inputs",
    "kernel": "Kernel weight of each training row",
    "hat vector": "Solution of the weighted normal equations",
    "rectified estimates": "Estimates, made positive",
    "": "Intermediate result",
}
TEMPLATES = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": r"{} \odot {}",
    "power": r"\left({}\right)^{{{}}}",
    "maximum": r"\max\left({}, {}\right)",
    "minimum": r"\min\left({}, {}\right)",
    "greater": "[{} > {}]",
    "equal": "[{} = {}]",
    "where": r"\begin{{cases}} {1} & \text{{if }} {0} = 1 \cr {2} & \text{{if not}} \end{{cases}}",
    "abs": r"\lvert {} \rvert",
    "sqrt": r"\sqrt{{{}}}",
    "log": r"\ln\left({}\right)",
    "exp": r"\exp\left({}\right)",
    "tanh": r"\tanh\left({}\right)",
    "asinh": r"\mathrm{{asinh}}\left({}\right)",
    "take": r"\mathrm{{take}}({}, {})",
    "reduce_sum": r"\mathrm{{sum}}({})",
    "reduce_min": r"\min({})",
    "reduce_max": r"\max({})",
    "distances": r"\mathrm{{dist}}^2({}, {})",
    "solve": r"\left({0}^\top \mathrm{{diag}}({1}) {0} + \mathrm{{diag}}({2})\right)^{{-1}} {3}",
}
DEFINITIONS = {
    "tanh": r"MATLAB calls $\tanh$ `tansig`.",
    "sigmoid": r"$\mathrm{sigmoid}(a) = 1 / (1 + e^{-a})$, which MATLAB calls `logsig`.",
    "relu": r"$\mathrm{relu}(a) = \max(a, 0)$, which MATLAB calls `poslin`.",
    "softmax": r"$\mathrm{softmax}(a)_k = e^{a_k} / \sum_j e^{a_j}$.",
    "take": r"$\mathrm{take}(a, J)$ holds the elements of $a$ at the indices $J$, counted from 1.",
    "distances": r"$\mathrm{dist}^2(X, a)$ holds the squared distance from $a$ to each row of $X$.",
    "concatenate": "$[a; b]$ is $a$ followed by $b$.",
}


class Equations:
    """One equation for the output, and one for each shared or named node before it."""

    def __init__(self, program: Program, digits: int) -> None:
        self._digits = digits
        output = program.outputs
        graph = sort_topologically(output, program.encoded)
        shared_nodes = find_shared_nodes(graph) - {output}
        symbol_nodes = [
            node
            for node in graph
            if (node in shared_nodes or node.operation == "constant")
            and not is_literal(node)
            and node is not program.encoded
        ]
        letters = {node: _choose_letter(node) for node in symbol_nodes}
        self.symbols = _number_duplicates(letters, "{}_{{{}}}", reserved=("x", "y"))
        self.symbols[program.encoded] = "x"
        titles = {
            node: TITLES.get(node.name, node.name.capitalize())
            for node in symbol_nodes
            if node.operation != "constant"
        }
        self.titles = _number_duplicates(titles, "{} {}") | {output: "Output"}
        self.lines: dict[Node, str] = {}  # the LaTeX of each equation, in order
        # For each equation, the constants that first occur in it, each with the node that uses it.
        self.constants: dict[Node, dict[Node, Node]] = {}
        self._listed_constants: set[Node] = set()
        for node in self.titles:
            self.constants[node] = {}
            symbol = "y" if node is output else self.symbols[node]
            self.lines[node] = f"{symbol} = {self._build_formula(node, equation=node).text}"

    def format_number(self, value: float) -> str:
        return f"{value:.{self._digits}g}"

    def _build_operand(self, node: Node, consumer: Node, equation: Node) -> FormulaTerm:
        """Return a number, a symbol, or else the node's formula."""
        if is_literal(node):
            mantissa, _, exponent = self.format_number(node.values[0]).partition("e")
            if exponent:
                return FormulaTerm(
                    rf"{mantissa} \times 10^{{{int(exponent)}}}", ADDITIVE_PRECEDENCE
                )
            return build_literal(mantissa)
        if node.operation == "constant" and node not in self._listed_constants:
            self._listed_constants.add(node)
            self.constants[equation][node] = consumer
        if node in self.symbols:
            return FormulaTerm(self.symbols[node])
        return self._build_formula(node, equation)

    def _build_formula(self, node: Node, equation: Node) -> FormulaTerm:
        operation = node.operation
        if operation == "constant":
            return self._build_operand(node, node, equation)
        terms = [self._build_operand(operand, node, equation) for operand in node.operands]
        if operation == "divide":
            numerator, denominator = terms
            return FormulaTerm(rf"\frac{{{numerator.text}}}{{{denominator.text}}}")
        if operation == "matmul":
            matrix, vector = terms
            text = f"{matrix.text} {vector.parenthesize(ATOMIC_PRECEDENCE)}"
            return FormulaTerm(text, MULTIPLICATIVE_PRECEDENCE)
        if operation == "concatenate":
            return FormulaTerm(f"[{'; '.join(term.text for term in terms)}]")
        if operation == "multiply" and min(operand.size for operand in node.operands) == 1:
            return apply_template(r"{} \cdot {}", operation, terms)
        function_template = rf"\mathrm{{{{{operation}}}}}({{}})"
        return apply_template(TEMPLATES.get(operation, function_template), operation, terms)


def _choose_letter(node: Node) -> str:
    """By default the initial of the node's name, in upper case for a matrix."""
    initial = node.name[:1].upper() if node.values.ndim == 2 else node.name[:1]
    return SYMBOLS.get(node.name, initial)


def _number_duplicates(
    texts: dict[Node, str], template: str, reserved: tuple[str, ...] = ()
) -> dict[Node, str]:
    """Add a serial number, by `template`, to each text that is repeated or `reserved`."""
    total_counts = Counter([*texts.values(), *reserved])
    running_counts = Counter[str]()
    numbered = {}
    for node, text in texts.items():
        running_counts[text] += 1
        numbered[node] = (
            template.format(text, running_counts[text]) if total_counts[text] > 1 else text
        )
    return numbered

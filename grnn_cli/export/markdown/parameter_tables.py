"""The constants of each equation as tables, labeled with the names of features and outputs."""

from itertools import chain

from grnn_cli.export.markdown.equations import Equations
from grnn_cli.export.program import Program
from grnn_cli.graph.nodes import ELEMENTWISE_FUNCTIONS, Node
from grnn_cli.section import Section

ElementLabels = dict[Node, list[str]]

MAX_TABLE_COLUMNS = 12  # a wider table is transposed, if that makes it narrower
# By node name.
CAPTIONS = {
    "rows": "the training rows, divided by the bandwidths,",
    "centers": "the centers, which are scaled training rows,",
    "design matrix": "the design matrix of the local linear fit",
    "targets": "the training rows' scaled targets",
}


def find_element_labels(program: Program, graph: list[Node]) -> ElementLabels:
    """Name the elements of each node that corresponds to the features or to the outputs."""
    return _propagate_output_labels(program, graph) | _propagate_feature_labels(program, graph)


def _propagate_feature_labels(program: Program, graph: list[Node]) -> ElementLabels:
    labels = {program.encoded: program.encoded_names}
    for node in graph:
        source = next((labels[operand] for operand in node.operands if operand in labels), None)
        if source is None or node in labels:
            continue
        if node.operation in ELEMENTWISE_FUNCTIONS and len(source) == node.size:
            labels[node] = source
        elif node.operation == "take":
            labels[node] = [source[index] for index in node.operands[1].values]
        elif node.operation == "concatenate":
            names = chain(*(labels.get(operand, [""] * operand.size) for operand in node.operands))
            labels[node] = [
                f"{number}: {name}".removesuffix(": ") for number, name in enumerate(names, 1)
            ]
    return labels


def _propagate_output_labels(program: Program, graph: list[Node]) -> ElementLabels:
    labels = {program.outputs: list(program.pipeline.labels or program.pipeline.schema.targets)}
    for node in reversed(graph):
        keeps_elements = node.operation in ELEMENTWISE_FUNCTIONS or node.operation == "softmax"
        if node in labels and keeps_elements:
            labels |= {
                operand: labels[node] for operand in node.operands if operand.size == node.size
            }
    return labels


def build_parameter_tables(
    equation: Node, equations: Equations, labels: ElementLabels
) -> list[tuple[str, Section]]:
    """Return captions and tables. A layer has one table, and so have all vectors of one length."""
    groups: dict[Node | int, dict[Node, Node]] = {}
    for constant, consumer in equations.constants[equation].items():
        key: Node | int = consumer if constant.values.ndim == 2 else constant.size
        if constant.name == "biases":
            key = consumer.operands[0]  # the layer's matrix product
        groups.setdefault(key, {})[constant] = consumer
    return [_build_table(consumers, equations, labels) for consumers in groups.values()]


def _build_table(
    consumers: dict[Node, Node], equations: Equations, labels: ElementLabels
) -> tuple[str, Section]:
    """`consumers` maps each constant of the table to the node that uses it."""
    row_count = len(next(iter(consumers)).values)
    candidate_labels = (
        labels[node] for node in consumers.values() if node in labels and node.size == row_count
    )
    columns = [["", *next(candidate_labels, _format_numbers(row_count))]]  # each under its title
    captions = []
    for constant, consumer in consumers.items():
        name = constant.name or "values"
        values = constant.values
        if consumer.operation == "take" and consumer.operands[1] is constant:
            values = values + 1  # the equations count from 1
        titles = [name]
        if values.ndim == 2:
            titles = labels.get(consumer.operands[-1], [])
            if len(titles) != values.shape[1]:
                titles = _format_numbers(values.shape[1])
        for title, column in zip(titles, values.reshape(row_count, -1).T.tolist(), strict=True):
            columns.append([title, *map(equations.format_number, column)])
        captions.append(f"{CAPTIONS.get(name, name)} ${equations.symbols[constant]}$")
    if len(columns) > max(MAX_TABLE_COLUMNS, row_count + 1):
        return ", ".join([*captions, "transposed"]), Section("", columns[0], columns[1:])
    header, *rows = map(list, zip(*columns, strict=True))
    return ", ".join(captions), Section("", header, rows)


def _format_numbers(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]

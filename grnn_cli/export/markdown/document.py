"""The exported Markdown: a model's equations in LaTeX, its parameters, and a worked example."""

import numpy as np

from grnn_cli.data.encoding import FeatureEncoder
from grnn_cli.export.duplicate_lookup import find_duplicate_lookup
from grnn_cli.export.markdown.equations import DEFINITIONS, Equations
from grnn_cli.export.markdown.parameter_tables import build_parameter_tables, find_element_labels
from grnn_cli.export.program import Program
from grnn_cli.graph.interpreter import evaluate_graph
from grnn_cli.graph.nodes import Node, sort_topologically
from grnn_cli.report.renderers.text import to_markdown
from grnn_cli.section import Section

MAX_PARAMETER_COUNT = 2_000_000  # a larger file would not open in an editor
MAX_PRINTABLE_PARAMETER_COUNT = 2000  # a few pages; above it, --compact is suggested
MIN_DIGITS = 6
MAX_DIGITS = 17  # enough for any double
ROUNDING_TOLERANCE = 1e-5  # as a fraction of the range of each output
ROUNDING_TEST_ROW_COUNT = 12


def render(program: Program) -> bytes:
    lookup = find_duplicate_lookup(program.pipeline.model)
    program = program.with_model(program.pipeline.model.without_quantization())
    graph = sort_topologically(program.outputs, program.encoded)
    if any(node.operation == "take" and node.operands[1].operation != "constant" for node in graph):
        raise program.build_unsupported_error(".md", "decision trees have no equations")
    parameter_count = sum(node.values.size for node in graph)
    if parameter_count > MAX_PARAMETER_COUNT:
        raise program.build_unsupported_error(".md", f"it has {parameter_count:,} parameters")
    notes = [_describe_outputs(program), *program.decision_notes, *program.notes]
    if lookup:
        notes.append(
            "The equations are for new rows. For a row that equals some training rows, the saved "
            f"model moves its estimate {lookup.duplicates.agreement:.4%} of the way to their mean."
        )
    if parameter_count > MAX_PRINTABLE_PARAMETER_COUNT:
        notes.append(
            f"It has {parameter_count:,} parameters. Export with --compact DATA for a small model."
        )
    digits = _choose_digits(program, graph)
    equations = Equations(program, digits)
    blocks = [
        f"# {program.title}",
        to_markdown([Section("", notes=notes)]),
        "## Inputs",
        "The input $x$ has these elements $x_j$, in the units of the training data.",
        _format_input_table(program, digits),
        "## Equations",
        "Vectors are columns. Functions, ⊙ and fractions apply to each element.",
    ]
    for number, (node, latex) in enumerate(equations.lines.items(), 1):
        blocks += [f"{equations.titles[node]}:", f"$$\n{latex} \\tag{{{number}}}\n$$"]
    operations = {node.operation for node in graph if node is not program.encoded}
    blocks += [text for operation, text in DEFINITIONS.items() if operation in operations]
    blocks.append("## Parameters")
    element_labels = find_element_labels(program, graph)
    for number, node in enumerate(equations.lines, 1):
        for caption, table in build_parameter_tables(node, equations, element_labels):
            blocks += [f"**For equation {number}:** {caption}.", to_markdown([table])]
    blocks += ["## A worked example", _format_example(program)]
    return ("\n\n".join(block.strip() for block in blocks if block.strip()) + "\n").encode()


def _describe_outputs(program: Program) -> str:
    if labels := program.pipeline.labels:
        return f"The outputs are the probabilities of {', '.join(labels)}, in that order."
    targets = [
        f"{name} in {program.describe_unit(name)}" for name in program.pipeline.schema.targets
    ]
    return f"It predicts {', '.join(targets)}."


def _draw_test_rows(program: Program) -> np.ndarray:
    """Return the example, and random rows from the training range of each feature."""
    is_categorical = [bool(feature.categories) for feature in program.features]
    low, high = np.transpose(
        [
            (0, len(feature.categories) - 1)
            if feature.categories
            else (feature.min_value, feature.max_value)
            for feature in program.features
        ]
    )
    rows = np.random.default_rng(0).uniform(low, high, (ROUNDING_TEST_ROW_COUNT, len(low)))
    return np.vstack([program.example, np.where(is_categorical, rows.round(), rows)])


def _choose_digits(program: Program, graph: list[Node]) -> int:
    """Return how many significant digits the parameters need to stay within ROUNDING_TOLERANCE."""
    rows = _draw_test_rows(program)
    constants = [node for node in graph if node.operation == "constant"]

    def predict(overrides: dict[Node, np.ndarray]) -> np.ndarray:
        values = (
            evaluate_graph(program.outputs, overrides | {program.inputs: row}) for row in rows
        )
        return np.array([by_node[program.outputs] for by_node in values])

    exact = predict({})
    min_range = 1.0 if program.pipeline.labels else 0.0
    tolerance = ROUNDING_TOLERANCE * np.maximum(np.ptp(exact, axis=0), min_range)
    round_values = np.vectorize(lambda value, digits: float(f"{value:.{digits}g}"))
    for digits in range(MIN_DIGITS, MAX_DIGITS, 2):
        rounded = predict({node: round_values(node.values, digits) for node in constants})
        if (abs(rounded - exact) <= tolerance).all():
            return digits
    return MAX_DIGITS


def _describe_column_values(program: Program, feature: FeatureEncoder, column: int) -> str:
    """`column` counts the encoded columns of `feature`."""
    if len(feature.categories) == 2:
        return f"1 if so, 0 if {feature.categories[1] or '(blank)'}"
    if feature.categories or column > 0:
        return "1 if so, else 0"
    description = f"{feature.min_value:g} to {feature.max_value:g}"
    if feature.name in program.units or program.is_date(feature):
        description += f", in {program.describe_unit(feature.name)}"
    return description


def _format_input_table(program: Program, digits: int) -> str:
    rows: list[list[str]] = []
    names = iter(program.encoded_names)
    for feature in program.features:
        for column, fill_value in enumerate(feature.fill_values):
            values = _describe_column_values(program, feature, column)
            rows.append([str(len(rows) + 1), next(names), values, f"{fill_value:.{digits}g}"])
    columns = ["j", "Input", "Values in training", "If missing or unseen"]
    return to_markdown(
        [Section("", columns, rows, program.missing_code_notes, text_column_count=3)]
    )


def _format_example(program: Program) -> str:
    rows = [
        [feature.name, feature.categories[int(value)] if feature.categories else f"{value:.15g}"]
        for feature, value in zip(program.features, program.example, strict=True)
    ]
    outputs = zip(program.output_names, program.predict(program.example), strict=True)
    rows += [[name, f"{value:.6g}"] for name, value in outputs]
    return to_markdown([Section("", ["Name", "Value"], rows)])

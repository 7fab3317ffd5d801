"""The formulas that encode the input cells (labels, dates, units, blanks) and select a class."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from grnn_cli.data.encoding import FeatureEncoder
from grnn_cli.export.excel.constants_sheet import ConstantsSheet
from grnn_cli.export.input_conventions import get_missing_codes, get_unit, list_label_variants
from grnn_cli.export.program import Program
from grnn_cli.graph.nodes import make_constant
from grnn_cli.io.numbers import MISSING_TOKENS
from grnn_cli.io.numeric_column import parse_missing_codes

UNIX_EPOCH = 25_569  # 1970-01-01 as a spreadsheet counts days

type CellValue = str | float | bool


def build_encoding_formulas(program: Program, constants: ConstantsSheet) -> Iterator[str]:
    """`Encoder.encode` for row 2: a formula for each encoded column.

    Text is compared by EXACT, since MATCH and COUNTIF take * and ? for wildcards.
    """
    for column, feature in enumerate(program.features):
        cell = f"${xl_col_to_name(column)}2"
        fill = make_constant(feature.fill_values, f"{feature.name}, if missing")
        if feature.categories:
            category = _build_category_index(program, feature, cell, constants)
            for index in range(fill.size):
                yield f"IFERROR(1*({category}={index}),{constants.get_address(fill, 0, index)})"
            continue
        is_missing = _build_missing_test(program, feature, cell, constants)
        number = _build_number(program, feature, cell, constants)
        yield f"IF({is_missing},{constants.get_address(fill, 0, 0)},{number})"
        if fill.size > 1:
            yield f"IF({is_missing},1,0)"


def _build_number(
    program: Program, feature: FeatureEncoder, cell: str, constants: ConstantsSheet
) -> str:
    """The cell's value in the model's unit. Text that is not a number gives an error value."""
    if program.is_date(feature):
        return f"{cell}-{UNIX_EPOCH}"
    unit = get_unit(program.pipeline.schema, feature.name)
    if unit == "%":  # a spreadsheet stores 7% as 0.07, and 0.07 * 100 is not exactly 7
        return f"ROUND({cell}*100,12)"
    if unit:
        address = _get_row_address(f"{feature.name}, unit", [unit], constants)
        return f'IF(ISTEXT({cell}),TRIM(SUBSTITUTE({cell},{address},"")),{cell})+0'
    return f"{cell}+0"


def _build_missing_test(
    program: Program, feature: FeatureEncoder, cell: str, constants: ConstantsSheet
) -> str:
    """Whether the cell is blank, a word such as NA, or one of the model's missing codes."""
    schema = program.pipeline.schema
    tokens = [token.strip().lower() for token in schema.dialect.missing]
    values: list[CellValue] = [*sorted(MISSING_TOKENS), *tokens]
    numeric_codes = parse_missing_codes(schema.dialect.missing)
    title = "Missing values"
    unit = get_unit(schema, feature.name)
    if program.is_date(feature):
        values += numeric_codes + [code + UNIX_EPOCH for code in get_missing_codes(schema, feature)]
    elif unit == "%":  # -999 becomes -999% when it is typed, and stays -999 when it is pasted
        values = [value for value in values if not parse_missing_codes((str(value),))]
        values += [code / 100 for code in numeric_codes]
        values += [
            code
            for code in numeric_codes
            if not feature.min_value <= 100 * code <= feature.max_value
        ]
    else:
        values += numeric_codes
        values += [f"{code:.15g}{gap}{unit}" for code in numeric_codes for gap in ("", " ") if unit]
    if tokens and (unit or program.is_date(feature)):
        title = f"{feature.name}, missing values"
    address = _get_row_address(title, values, constants)
    return f"SUMPRODUCT(1*EXACT(LOWER(TRIM({cell})),LOWER({address})))"


def _build_category_index(
    program: Program, feature: FeatureEncoder, cell: str, constants: ConstantsSheet
) -> str:
    """The index of the cell's category, or an error value for a label that is not listed."""
    rows: list[tuple[CellValue, int, int]] = []  # text, index, and 1 if case is ignored
    if "" in feature.categories:  # the first match wins, and a missing code is a blank
        tokens = program.pipeline.schema.dialect.missing
        rows += [(token.strip(), feature.categories.index(""), 0) for token in tokens]
    rows += [
        (variant.text, variant.index, int(variant.ignores_case))
        for variant in list_label_variants(feature.categories)
    ]
    # A spreadsheet converts a pasted label such as 007 or true to a number or a Boolean.
    values = [_convert_like_spreadsheet(category) for category in feature.categories]
    counts = Counter(values)
    rows += [
        (value, index, 1)
        for index, value in enumerate(values)
        if not isinstance(value, str) and counts[value] == 1
    ]
    table = constants.add_labels(f"{feature.name}, labels", np.array(rows, object).T)
    texts, indices, ignores_case = (constants.get_address(table, row) for row in range(3))
    matches = f"EXACT(LOWER(TRIM({cell})),LOWER({texts}))"
    if not all(flag for *_, flag in rows):
        matches = f"(EXACT(TRIM({cell}),{texts})+{ignores_case}*{matches}>0)"
    return f"INDEX({indices},1,SUMPRODUCT(MATCH(1,1*{matches},0)))"


def get_categories_address(feature: FeatureEncoder, constants: ConstantsSheet) -> str:
    """The range of the feature's categories, for its drop-down list."""
    return _get_row_address(feature.name, list(feature.categories), constants)


def _get_row_address(title: str, values: list[CellValue], constants: ConstantsSheet) -> str:
    return constants.get_address(constants.add_labels(title, np.array([values], object)))


def _convert_like_spreadsheet(label: str) -> CellValue:
    if re.fullmatch(r"-?\d{1,15}\.?\d*", label):
        return float(label)
    return {"true": True, "false": False}.get(label.lower(), label)


def build_class_formula(program: Program, constants: ConstantsSheet) -> str:
    """Return the formula of `DecisionRule.predict_classes`, on the probabilities in row 2."""
    labels = program.pipeline.labels
    decision = program.pipeline.decision
    cells = [f"${xl_col_to_name(program.inputs.size + index)}2" for index in range(len(labels))]
    probabilities = f"{cells[0]}:{cells[-1]}"
    position = f"MATCH(MAX({probabilities}),{probabilities},0)"
    if decision.threshold is not None and decision.positive_index is not None:
        positive_cell = cells[decision.positive_index]
        others = f"{probabilities}-2*(COLUMN({probabilities})=COLUMN({positive_cell}))"
        best_other = f"SUMPRODUCT(MATCH(MAX({others}),{others},0))"
        is_positive = f"{positive_cell}>={decision.threshold!r}"
        position = f"IF({is_positive},{decision.positive_index + 1},{best_other})"
    return f"=INDEX({_get_row_address('', list(labels), constants)},1,{position})"

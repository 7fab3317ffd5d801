"""The exported workbook: a sheet of inputs and formulas, one of notes, and one of constants."""

import io
from contextlib import suppress
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from grnn_cli.data.encoding import FeatureEncoder
from grnn_cli.export.duplicate_lookup import find_duplicate_lookup, replace_hash_lookup
from grnn_cli.export.excel.cell_formulas import (
    UNIX_EPOCH,
    build_class_formula,
    build_encoding_formulas,
    get_categories_address,
)
from grnn_cli.export.excel.constants_sheet import (
    MAX_COLUMNS,
    MAX_ROWS,
    SHEET_NAME,
    ConstantsSheet,
    ExcelLimitError,
)
from grnn_cli.export.excel.formulas import FORMULA_ROW, FormulaBuilder
from grnn_cli.export.expressions import FormulaTerm
from grnn_cli.export.program import IMPUTATION_NOTES, Program
from grnn_cli.graph.interpreter import evaluate_graph
from grnn_cli.report.renderers.xlsx import TIMESTAMP, compute_column_width, write_cell

USAGE_NOTE = (
    "On the first sheet, enter a row of inputs for each sample, and fill the formulas down."
)
HELPER_COLUMNS_NOTE = (
    "The gray columns hold intermediate results. Fill them down together with the predictions."
)


def render(program: Program) -> bytes:
    program = program.with_model(replace_hash_lookup(program.pipeline.model))
    if find_duplicate_lookup(program.pipeline.model):
        raise program.build_unsupported_error(".xlsx", "it looks up duplicate rows by a hash")
    try:
        builder, output_formulas = _choose_formulas(program)
    except ExcelLimitError as error:
        raise program.build_unsupported_error(".xlsx", str(error)) from None
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": TIMESTAMP})
        bold = workbook.add_format({"bold": True})
        sheet = workbook.add_worksheet("Predict")
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, bold)
        _write_inputs(workbook, sheet, program, builder.constants)
        _write_formulas(workbook, sheet, program, builder, output_formulas)
        _write_notes(workbook.add_worksheet("About"), bold, program, bool(builder.helper_cells))
        _write_constants(workbook.add_worksheet(SHEET_NAME), bold, builder.constants)
    return buffer.getvalue()


def _choose_formulas(program: Program) -> tuple[FormulaBuilder, list[str]]:
    """Use one cell for each output if that fits, since it is easiest to copy; else helper cells."""
    with suppress(ExcelLimitError):
        return _build_formulas(program, first_helper_column=None)
    column_count = program.inputs.size + program.outputs.size + bool(program.pipeline.labels)
    builder, formulas = _build_formulas(program, first_helper_column=column_count + 1)
    last_column = xl_col_to_name((builder.next_column or 0) - 1)
    guard = f'ISBLANK(${last_column}2),"Fill the whole row down"'
    return builder, [f"IF({guard},{formula})" for formula in formulas]


def _build_formulas(
    program: Program, first_helper_column: int | None
) -> tuple[FormulaBuilder, list[str]]:
    """Return the builder, with its helper cells and constants, and the formula of each output."""
    if program.inputs.size + program.outputs.size >= MAX_COLUMNS:
        raise ExcelLimitError("it has too many features")
    builder = FormulaBuilder(
        program.outputs, program.encoded, ConstantsSheet(), first_helper_column
    )
    for index, formula in enumerate(build_encoding_formulas(program, builder.constants)):
        builder.elements[program.encoded, index] = FormulaTerm(formula)
    output_indices = range(program.outputs.size)
    return builder, [builder.get_element(program.outputs, index).text for index in output_indices]


def _write_inputs(workbook: Any, sheet: Any, program: Program, constants: ConstantsSheet) -> None:
    """Write each feature's title, number format and example value."""
    date_format = workbook.add_format({"num_format": "yyyy-mm-dd"})
    text_format = workbook.add_format({"num_format": "@"})
    percent_format = workbook.add_format({"num_format": "0.0###%"})
    examples = zip(program.features, program.example.tolist(), strict=True)
    for column, (feature, value) in enumerate(examples):
        cell_format = None
        if feature.categories:
            cell_format = text_format  # otherwise a label such as 1-2 would become a date
            value = feature.categories[int(value)]
            source = f"={get_categories_address(feature, constants)}"
            validation = {"validate": "list", "source": source, "error_type": "warning"}
            sheet.data_validation(FORMULA_ROW, column, MAX_ROWS - 1, column, validation)
        elif program.is_date(feature):
            cell_format = date_format
            value += UNIX_EPOCH
        elif program.units.get(feature.name) == "%":
            cell_format = percent_format  # in which typing 5 enters 5%
            value /= 100
        _write_title(sheet, column, feature.name, cell_format)
        write_cell(sheet, FORMULA_ROW, column, value)


def _write_formulas(
    workbook: Any, sheet: Any, program: Program, builder: FormulaBuilder, output_formulas: list[str]
) -> None:
    """Each formula gets its value for the example, for viewers that do not calculate."""
    values = evaluate_graph(program.outputs, {program.inputs: program.example})
    for solution in builder.expanded_solves.values():
        values = evaluate_graph(solution, values)
    outputs = values[program.outputs]
    output_format = workbook.add_format({"bg_color": "#E2F0D9"})
    helper_format = workbook.add_format({"color": "#808080"})
    column = program.inputs.size
    for name, formula, value in zip(program.output_names, output_formulas, outputs, strict=True):
        _write_title(sheet, column, name)
        sheet.write_formula(FORMULA_ROW, column, f"={formula}", output_format, float(value))
        column += 1
    if program.pipeline.labels:
        (class_index,) = program.pipeline.decision.predict_classes(outputs[None])
        formula = build_class_formula(program, builder.constants)
        label = program.pipeline.labels[class_index]
        _write_title(sheet, column, "prediction")
        sheet.write_formula(FORMULA_ROW, column, formula, output_format, label)
    for node, (first_column, formulas) in builder.helper_cells.items():
        for index, formula in enumerate(formulas):
            column = first_column + index
            value = float(values[node][index])
            _write_title(sheet, column, f"{node.name or 'helper'} {index + 1}", helper_format)
            sheet.write_formula(FORMULA_ROW, column, f"={formula}", helper_format, value)


def _write_title(sheet: Any, column: int, title: str, cell_format: Any = None) -> None:
    width = compute_column_width(title)
    sheet.set_column(column, column, width, cell_format)
    write_cell(sheet, 0, column, title)


def _write_notes(sheet: Any, bold: Any, program: Program, has_helper_columns: bool) -> None:
    targets = ", ".join(
        f"{name} in {program.describe_unit(name)}" if name in program.units else name
        for name in program.pipeline.schema.targets
    )
    lines = [program.title, f"It predicts {targets}.", *program.decision_notes, *program.notes, ""]
    lines += [USAGE_NOTE, "Leave a missing value blank.", *IMPUTATION_NOTES]
    lines += program.missing_code_notes
    if has_helper_columns:
        lines.append(HELPER_COLUMNS_NOTE)
    lines.append("")
    rows: list[list[Any]] = [[line] for line in lines]
    rows.append(["Input", "Trained from", "Trained to", "Unit", "Categories"])
    rows += [_describe_feature(program, feature) for feature in program.features]
    sheet.set_column(0, 0, 28)
    sheet.set_column(1, 12, 14)
    sheet.set_column(3, 3, 24)
    for title_row in (0, len(lines)):
        sheet.set_row(title_row, None, bold)
    _write_rows(sheet, rows, top_row=0, left_column=0)


def _describe_feature(program: Program, feature: FeatureEncoder) -> list[Any]:
    if feature.categories:
        labels = [category or "(blank)" for category in feature.categories]
        return [feature.name, "", "", "", *labels]
    limits = feature.min_value, feature.max_value
    if program.is_date(feature):
        return [feature.name, *(str(np.datetime64(int(day), "D")) for day in limits), "a date"]
    unit = program.units.get(feature.name, "as in the training data")
    if unit == "%":
        return [feature.name, *(f"{limit:.15g}%" for limit in limits), "%: enter 5% as 5%"]
    return [feature.name, *limits, unit]


def _write_constants(sheet: Any, bold: Any, constants: ConstantsSheet) -> None:
    sheet.set_column(0, 0, 20, bold)
    for block in constants.blocks.values():
        write_cell(sheet, block.top_row, 0, block.title)
        _write_rows(sheet, block.values.tolist(), block.top_row, left_column=1)


def _write_rows(sheet: Any, rows: list[list[Any]], top_row: int, left_column: int) -> None:
    for row, values in enumerate(rows, top_row):
        for column, value in enumerate(values, left_column):
            write_cell(sheet, row, column, value)

"""Sections of a training result: headline, hyperparameters, confusion, predictions, neighbors."""

from pathlib import PurePath
from typing import Any

from grnn_cli.experiment.result import ExperimentResult
from grnn_cli.formatting import format_count, format_list
from grnn_cli.report.content import timeseries
from grnn_cli.report.formatting import format_precise_column
from grnn_cli.section import MAX_DISPLAYED_ROWS, Section, build_table

MAX_HEADLINE_TARGETS = 4
MAX_CONFUSION_CLASSES = 12
MAX_EXPLAINED_ROWS = 5


def format_headline(result: ExperimentResult) -> str:
    data = result.data
    file_name = PurePath(data.file).name
    if result.series:
        size = timeseries.describe_series(result.series, data.rows)
        return f"{file_name}: {data.targets[0]}, {size}"
    targets = format_list(data.targets, MAX_HEADLINE_TARGETS, quoted=False)
    row_count = format_count(data.rows, "row")
    return f"{file_name}: {targets} from {row_count}, {format_count(len(data.features), 'feature')}"


def build_model_sections(
    result: ExperimentResult, verbose: bool, includes_all_models: bool = False
) -> list[Section]:
    """Return the tuning tables, then one line of hyperparameters and training time per model.

    By default, `compare` and `forecast` describe only the selected model.
    """
    includes_all_models = includes_all_models or verbose or result.is_single_model_command
    sections = []
    notes = timeseries.describe_lag_features(result.series)
    for name, model in result.models.items():
        if includes_all_models:
            sections += [
                item for item in model.description.tables if verbose or not item.is_verbose
            ]
        phrases = []
        if model.description.summary and (includes_all_models or name == result.selected_model):
            phrases.append(model.description.summary)
        if model.seconds is not None:
            phrases.append(f"{model.seconds:.2f} s")
        if phrases:
            notes.append(f"{name}: {'; '.join(phrases)}.")
    if notes:
        title = "Model details of the first run" if result.run_count > 1 else "Model details"
        sections.append(Section(title, notes=notes))
    return sections


def build_confusion_sections(result: ExperimentResult) -> list[Section]:
    matrix = result.models[result.selected_model].confusion
    if not matrix or len(matrix.labels) > MAX_CONFUSION_CLASSES:
        return []
    rows = [[label, *counts] for label, counts in zip(matrix.labels, matrix.counts, strict=True)]
    title = f"Confusion matrix of {result.selected_model} (columns are predicted classes)"
    return [build_table(title, ["Actual", *matrix.labels], rows)]


def build_prediction_section(
    title: str, records: list[dict[str, Any]], total_row_count: int
) -> Section:
    """Return a table of the first `records`, which are rows of the -o output."""
    records = records[:MAX_DISPLAYED_ROWS]
    headers = list(records[0])
    columns = [format_precise_column([record[key] for record in records]) for key in headers]
    notes = []
    if any(record.get("far") == 1 for record in records):
        notes.append("far is 1 for a row outside the training distribution (extrapolation).")
    if total_row_count > len(records):
        notes.append(
            f"The first {len(records)} of {total_row_count:,} rows; -o FILE writes them all."
        )
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Section(title, headers, rows, notes, text_column_count=0)


def build_neighbor_sections(result: ExperimentResult) -> list[Section]:
    """Return the table of --explain."""
    if not result.neighbors:
        return timeseries.build_window_sections(result)
    rows = [
        [query["row"] if rank == 0 else "", neighbor["row"], neighbor["weight"], neighbor["actual"]]
        for query in result.neighbors[:MAX_EXPLAINED_ROWS]
        for rank, neighbor in enumerate(query["neighbours"])
    ]
    notes = []
    if len(result.neighbors) > MAX_EXPLAINED_ROWS:
        notes.append(f"The first {MAX_EXPLAINED_ROWS} rows; -o FILE writes them all.")
    columns = ["Row", "Training row", "Weight", "Its target"]
    return [build_table("Training rows with most weight in each prediction", columns, rows, *notes)]

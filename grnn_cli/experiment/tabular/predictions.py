"""The columns of tabular predictions, and streaming prediction with a saved model."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from grnn_cli.data.inline_rows import parse_inline_rows
from grnn_cli.data.schema import Samples, resolve_columns
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.evaluation.decision_policy import find_affirmative_class, resolve_positive_index
from grnn_cli.experiment.common import make_unique_name
from grnn_cli.formatting import format_count, format_list
from grnn_cli.io.conversion import INLINE_SOURCE
from grnn_cli.io.loading import read_chunks
from grnn_cli.io.table import Table
from grnn_cli.models.base import Prediction
from grnn_cli.models.decisions import DecisionRule
from grnn_cli.options import compatibility
from grnn_cli.options.prediction import DecisionOptions, PredictCommandOptions
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.serialization.pipeline import Pipeline

CELLS_PER_CHUNK = 1_000_000
MIN_ROWS_PER_CHUNK = 1000
MAX_LISTED_ROWS = 8  # in a warning


def get_passthrough_columns(table: Table, pipeline: Pipeline, keep: str | None) -> list[str]:
    """Return the columns that are copied to the output: identifiers, dates, --keep and --at."""
    if table.source == INLINE_SOURCE:
        return [
            name
            for name in table.column_names
            if table.get_text(name).any() or not table.has_header
        ]
    schema = pipeline.schema
    names = []
    has_training_layout = table.has_header == schema.has_header and (
        table.has_header or len(table.column_names) == len(schema.columns)
    )
    if has_training_layout:
        names += [table.find_column(name) for name in schema.identifiers]
    if table.has_header and schema.has_header:  # new rows may have additional identifiers
        training_columns = {table.find_column(name) for name in schema.columns}
        names += [
            name
            for name in table.column_names
            if name not in training_columns and table.infer_type(name) in ("id", "date")
        ]
    names += resolve_columns(table, keep)
    return list(dict.fromkeys(name for name in names if name))


def build_prediction_frame(
    pipeline: Pipeline,
    table: Table,
    samples: Samples,
    passthrough: list[str],
    prediction: Prediction,
    model_columns: dict[str, np.ndarray] | None = None,
) -> pd.DataFrame:
    """Return the output rows that docs/results.md describes.

    Args:
        pipeline: The pipeline that made `prediction`.
        table: The source of `samples`.
        samples: The predicted rows. Their targets, if any, become the `actual` columns.
        passthrough: The columns of `table` that follow the row number.
        prediction: The values of the `prediction` columns and of those after them.
        model_columns: Each model's values or class indices, if there are several models.
    """
    value_columns = _build_value_columns(pipeline, samples, prediction, model_columns or {})
    key_columns: dict[str, Any] = {"row": samples.row_indices + table.row_offset + 1}
    matches = pipeline.schema.match_columns(
        table, pipeline.encoder.feature_names, need_targets=False
    )
    headers = {}
    if table.source == INLINE_SOURCE:  # --at values may be unnamed; they get the features' names
        headers = {column: feature for feature, column in matches.items()}
    for name in passthrough:
        used_names = {*value_columns, *key_columns, "run", "set"}
        header = make_unique_name(headers.get(name, name), used_names, "_input")
        key_columns[header] = table.get_text(name)[samples.row_indices]
    return pd.DataFrame(key_columns | value_columns)


def _build_value_columns(
    pipeline: Pipeline,
    samples: Samples,
    prediction: Prediction,
    model_columns: dict[str, np.ndarray],
) -> dict[str, np.ndarray]:
    targets = pipeline.schema.targets
    labels = np.array(pipeline.labels, object)
    columns = {}

    def add_columns(name: str, values: np.ndarray) -> None:
        for index, target in enumerate(targets):
            columns[f"{name}_{target}" if len(targets) > 1 else name] = values[:, index]

    if len(samples.targets.columns):
        add_columns("actual", samples.targets.to_numpy())
    predicted = prediction.mean
    if pipeline.labels:
        predicted = pipeline.decision.predict_classes(prediction.mean)
    for name, values in ({"prediction": predicted} | model_columns).items():
        add_columns(name, labels[values, None] if pipeline.labels else values)
    if prediction.lower is not None and prediction.upper is not None:
        add_columns("lower", prediction.lower)
        add_columns("upper", prediction.upper)
    for index, label in enumerate(labels):
        columns[f"p_{label}"] = prediction.mean[:, index]
    if (positive_index := pipeline.decision.positive_index) is not None:
        columns["rank"] = rank_descending(prediction.mean[:, positive_index])
    columns["far"] = prediction.is_out_of_distribution.astype(int)
    return columns


def rank_descending(probabilities: np.ndarray) -> np.ndarray:
    """Return rank 1 for the highest probability. Ties keep their order."""
    return np.argsort(np.argsort(-probabilities, kind="stable")) + 1


def warn_about_extrapolation(row_numbers: np.ndarray, count: int, noun: str) -> None:
    """Warn about `count` out-of-distribution rows, of which `row_numbers` are the first."""
    if not count:
        return
    numbers = format_list(row_numbers[:MAX_LISTED_ROWS].tolist())
    if count > MAX_LISTED_ROWS:
        numbers += " and more"
    warn(
        f"Predictions are less reliable for {format_count(count, noun)} outside the training "
        f"distribution (row {numbers}; marked 1 in the column `far`)."
    )


def predict_stream(
    pipeline: Pipeline,
    path: str | None,
    options: PredictCommandOptions,
    reader_options: ReaderOptions,
) -> Iterator[pd.DataFrame]:
    """Predict the rows of the file `path`, or else of --at, one chunk at a time."""
    compatibility.validate_single_interval(options.confidence_levels)
    decision = _resolve_decision(pipeline, options)
    frames = _predict_chunks(replace(pipeline, decision=decision), path, options, reader_options)
    if decision.positive_index is None:
        return frames
    label = pipeline.labels[decision.positive_index]
    if decision.threshold is not None:
        warn(
            f"The positive class is {label!r}. It is predicted where its probability is at least "
            f"{decision.threshold:.4g}; --positive names another class."
        )
    return _rank_across_chunks(frames, f"p_{label}")


def describe_decision(pipeline: Pipeline, options: PredictCommandOptions) -> dict[str, Any]:
    """Return the positive class and threshold that `predict` applies, as JSON keys."""
    decision = _resolve_decision(pipeline, options)
    if decision.positive_index is None:
        return {}
    return {"positive": pipeline.labels[decision.positive_index], "threshold": decision.threshold}


def _resolve_decision(pipeline: Pipeline, options: PredictCommandOptions) -> DecisionRule:
    """Apply --positive and --threshold to the saved decision rule."""
    requested = DecisionOptions(positive=options.positive, threshold=options.threshold)
    saved = pipeline.decision
    if not pipeline.labels:
        compatibility.REGRESSION_TARGET.reject(requested)
    default_index = saved.positive_index
    if default_index is None and requested.threshold_rule:  # format 1 saved no positive class
        default_index = find_affirmative_class(pipeline.labels)
    positive_index = resolve_positive_index(requested, pipeline.labels, default_index)
    if not requested.threshold_rule:
        return saved if positive_index == saved.positive_index else DecisionRule(positive_index)
    metric, threshold = requested.threshold_rule
    if metric:
        raise InputError(
            f"--threshold {requested.threshold} is for training. For `predict`, give a probability."
        )
    return DecisionRule(positive_index, threshold)


def _rank_across_chunks(frames: Iterable[pd.DataFrame], column: str) -> Iterator[pd.DataFrame]:
    """Rank all rows by `column`. The chunks are buffered on disk until the last one is read."""
    with tempfile.TemporaryFile() as buffer:
        probabilities = []
        for frame in frames:
            pickle.dump(frame, buffer)
            probabilities.append(frame[column].to_numpy(copy=True))
        buffer.seek(0)
        chunk_starts = np.cumsum([len(chunk) for chunk in probabilities[:-1]], dtype=int)
        for ranks in np.split(rank_descending(np.concatenate(probabilities)), chunk_starts):
            yield pickle.load(buffer).assign(rank=ranks)


def _predict_chunks(
    pipeline: Pipeline,
    path: str | None,
    options: PredictCommandOptions,
    reader_options: ReaderOptions,
) -> Iterator[pd.DataFrame]:
    chunks: Iterable[Table]
    if path:
        column_count = max(len(pipeline.schema.columns), len(pipeline.encoder.feature_index))
        chunk_size = max(MIN_ROWS_PER_CHUNK, CELLS_PER_CHUNK // column_count)
        chunks = read_chunks(path, reader_options, chunk_size)
    else:
        chunks = [parse_inline_rows(options.at, pipeline.schema, pipeline.encoder)]
    passthrough = None
    header = None
    extrapolated_rows = np.zeros(0, int)
    extrapolated_count = 0
    for table in chunks:
        samples = pipeline.schema.read_samples(table, pipeline.encoder.feature_names)
        prediction = pipeline.predict(samples, _describe_chunk(table), options.confidence_level)
        if passthrough is None:
            passthrough = get_passthrough_columns(table, pipeline, options.keep)
        frame = build_prediction_frame(pipeline, table, samples, passthrough, prediction)
        if header is None:
            header = frame.columns
        # A later chunk may gain or lose its targets, but the header is already written.
        yield frame.reindex(columns=header)
        row_numbers = samples.row_indices[prediction.is_out_of_distribution] + table.row_offset + 1
        extrapolated_rows = np.append(extrapolated_rows, row_numbers)[:MAX_LISTED_ROWS]
        extrapolated_count += len(row_numbers)
    warn_about_extrapolation(extrapolated_rows, extrapolated_count, "row")


def _describe_chunk(table: Table) -> str:
    if table.source == INLINE_SOURCE:
        return INLINE_SOURCE
    return f"rows {table.row_offset + 1:,} to {table.row_offset + table.row_count:,}"

"""The `predict` command."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from grnn_cli import parallel
from grnn_cli.cli.option_binding import OptionGroups
from grnn_cli.cli.outputs import CommandOutput, run_and_write_outputs
from grnn_cli.diagnostics import collect_warnings
from grnn_cli.errors import InputError
from grnn_cli.experiment.tabular.predictions import describe_decision, predict_stream
from grnn_cli.io.secondary_options import build_prediction_reader_options
from grnn_cli.options import compatibility
from grnn_cli.options.output import DisplayOptions
from grnn_cli.options.prediction import PredictCommandOptions
from grnn_cli.options.reader import ReaderOptions
from grnn_cli.report.content import sections
from grnn_cli.section import MAX_DISPLAYED_ROWS, Section
from grnn_cli.serialization.format import build_damaged_error, read_model
from grnn_cli.serialization.json_values import to_jsonable
from grnn_cli.serialization.pipeline import Pipeline

if TYPE_CHECKING:
    from grnn_cli.serialization.forecaster import Forecaster


def run_predict(model_path: str, data_path: str | None, options: OptionGroups) -> None:
    prediction = options.get(PredictCommandOptions)
    display = options.get(DisplayOptions)
    reader_options = options.get(ReaderOptions)
    compatibility.SAVED_MODEL.reject(reader_options)
    if display.output_format == "csv" and not prediction.output:  # stream it, like -o -
        prediction = replace(prediction, output="-")
        display = replace(display, format=None)
    model_file = read_model(model_path)
    predictor = model_file.predictor
    if not isinstance(predictor, Pipeline) and not hasattr(predictor, "horizon"):
        raise build_damaged_error(model_path)

    def compute_output() -> CommandOutput:
        frames = _generate_predictions(predictor, data_path, prediction, reader_options)
        records: list[dict[str, Any]] = []
        document: dict[str, Any] = {"rows": 0, "predictions": records, "notices": warnings}
        if isinstance(predictor, Pipeline):
            document |= describe_decision(predictor, prediction)
        prints_all_rows = display.output_format == "json" and not prediction.output

        def record_frames() -> Iterator[pd.DataFrame]:
            """Pass the frames on, counting their rows and keeping those that are printed."""
            for frame in frames:
                record_count = len(frame) if prints_all_rows else MAX_DISPLAYED_ROWS - len(records)
                records.extend(to_jsonable(frame.head(record_count).to_dict("records")))
                document["rows"] += len(frame)
                yield frame

        def build_page() -> list[Section]:
            return [sections.build_prediction_section("Predictions", records, document["rows"])]

        recorded_frames = record_frames()
        if not prediction.output:  # otherwise the writer of -o consumes them
            deque(recorded_frames, maxlen=0)
        return CommandOutput(
            document=document, build_page=build_page, records=records, frames=recorded_frames
        )

    # The frames are generated while they are written, so `warnings` grows until then.
    with parallel.use_workers(prediction.jobs), collect_warnings() as warnings:
        input_paths = [model_path, data_path]
        run_and_write_outputs(compute_output, prediction, display, input_paths, model_file)


def _generate_predictions(
    predictor: Pipeline | Forecaster,
    data_path: str | None,
    prediction: PredictCommandOptions,
    reader_options: ReaderOptions,
) -> Iterable[pd.DataFrame]:
    if isinstance(predictor, Pipeline):
        if bool(data_path) == bool(prediction.at):
            raise InputError("Give the rows to predict either as DATA or with --at.")
        reader_options = build_prediction_reader_options(reader_options, predictor.schema)
        return predict_stream(predictor, data_path, prediction, reader_options)
    from grnn_cli.experiment.timeseries.predictions import forecast_with_saved_model

    return forecast_with_saved_model(predictor, data_path, prediction, reader_options)

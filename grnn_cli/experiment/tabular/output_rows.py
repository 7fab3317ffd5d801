"""The rows that -o writes for a training command on a table."""

import numpy as np
import pandas as pd

from grnn_cli.data.schema import Samples
from grnn_cli.experiment.tabular.predictions import (
    build_prediction_frame,
    get_passthrough_columns,
    rank_descending,
    warn_about_extrapolation,
)
from grnn_cli.experiment.tabular.runs import ModelPredictions, TabularRun
from grnn_cli.experiment.tabular.setup import TabularSetup
from grnn_cli.io.table import Table


def build_output_frame(
    table: Table, samples: Samples, predictions: ModelPredictions, keep: str | None
) -> pd.DataFrame:
    """Return the output rows for `samples` of `table`. `keep` is the value of --keep."""
    pipeline = predictions.pipeline
    model_columns = predictions.by_model if len(predictions.by_model) > 1 else {}
    if pipeline.labels:
        model_columns = {
            name: predictions.decisions[name].predict_classes(probabilities)
            for name, probabilities in model_columns.items()
        }
    passthrough = get_passthrough_columns(table, pipeline, keep)
    frame = build_prediction_frame(
        pipeline, table, samples, passthrough, predictions.selected, model_columns
    )
    for rank, records in enumerate(zip(*predictions.neighbors, strict=True), 1):
        neighbors = pd.DataFrame(list(records))
        frame[f"neighbour_{rank}"] = neighbors["row"].astype("Int64")
        frame[f"weight_{rank}"] = neighbors["weight"]
    return frame


def build_test_output_frame(setup: TabularSetup, runs: list[TabularRun]) -> pd.DataFrame:
    """Return the test rows of all runs, and with --rows all the training rows too."""
    frames = [_build_run_frame(setup, run, index) for index, run in enumerate(runs)]
    frame = pd.concat(frames, ignore_index=True).copy()  # defragmented, for the insertions
    run_indices = np.repeat(np.arange(len(runs)), [len(run_frame) for run_frame in frames])
    if len(runs) > 1:
        frame.insert(1, "run", run_indices + 1)
    if setup.policy.positive and "rank" in frame:  # the folds of one repeat share one ranking
        by_repeat = frame[f"p_{setup.policy.positive}"].groupby(run_indices // setup.fold_count)
        ranks = by_repeat.transform(lambda probabilities: rank_descending(probabilities.to_numpy()))
        frame["rank"] = ranks.astype(int)
    is_extrapolated = frame["far"] == 1
    if setup.config.prediction.rows == "all":
        is_extrapolated &= frame["set"] == "test"
    row_numbers = np.unique(frame["row"][is_extrapolated])
    warn_about_extrapolation(row_numbers, len(row_numbers), "test row")
    return frame


def _build_run_frame(setup: TabularSetup, run: TabularRun, run_index: int) -> pd.DataFrame:
    assert run.test_predictions
    keep = setup.config.prediction.keep
    test_dataset = setup.test or setup.data
    train_samples = setup.data.samples
    test_samples = test_dataset.samples
    if setup.splits:
        train_samples = setup.data.samples.take(setup.splits[run_index].train)
        test_samples = setup.data.samples.take(setup.splits[run_index].test)
    test_frame = build_output_frame(test_dataset.table, test_samples, run.test_predictions, keep)
    if not run.train_predictions:
        return test_frame
    train_frame = build_output_frame(setup.data.table, train_samples, run.train_predictions, keep)
    train_frame.insert(1, "set", "train")
    test_frame.insert(1, "set", "test")
    frame = pd.concat([train_frame, test_frame])
    return frame.sort_values("row") if setup.splits else frame

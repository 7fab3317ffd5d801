"""The steps that tabular and time-series experiments share: reading, seeding and saving."""

from collections.abc import Container
from dataclasses import replace
from typing import Any

from grnn_cli.evaluation.metrics import Scores
from grnn_cli.io.formats import read_test_sheets
from grnn_cli.io.loading import read_secondary_table, read_table
from grnn_cli.io.table import Table
from grnn_cli.options.experiment import ExperimentConfig
from grnn_cli.serialization.format import ModelFile
from grnn_cli.serialization.json_values import to_jsonable

MAX_TRAIN_SCORE_ROWS = 5000  # the training error of a larger table is measured on a sample
RUN_SEED_STRIDE = 1000


def read_data_and_test(config: ExperimentConfig) -> tuple[Table, Table | None]:
    """Read DATA, and the test rows that --test or --test-sheet names."""
    options = config.reader
    test_path = config.evaluation.test
    table = read_table(config.data, options)
    if options.test_sheet and test_path:
        return table, read_table(test_path, replace(options, sheet=options.test_sheet))
    if options.test_sheet:
        return table, read_test_sheets(table, options)
    return table, read_secondary_table(test_path, options, table) if test_path else None


def get_run_seed(config: ExperimentConfig, run_index: int) -> int:
    return config.evaluation.seed + RUN_SEED_STRIDE * run_index


def build_model_file(
    config: ExperimentConfig,
    predictor: Any,
    task: str,
    data_metadata: dict[str, Any],
    validation: Scores | None,
    details: dict[str, Any],
) -> ModelFile:
    """Combine a `Pipeline` or `Forecaster` with the metadata that `inspect` shows.

    `data_metadata` must not depend on test rows or file names, so that the same fit always gives
    the same bytes.
    """
    metadata = {
        "command": config.command,
        "model": predictor.name,
        "task": task,
        **data_metadata,
        "seed": config.evaluation.seed,
        "validation": validation,
        "details": details,
    }
    return ModelFile(predictor, to_jsonable(metadata))


def make_unique_name(name: str, used_names: Container[Any], suffix: str) -> str:
    """Append `suffix` to the column name `name` until it is not in `used_names`."""
    while name in used_names:
        name += suffix
    return name

"""Preparation of a tabular experiment: its files, column roles, models and splits."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from grnn_cli.data.column_roles import infer_schema
from grnn_cli.data.encoding import Encoder
from grnn_cli.data.inline_rows import parse_inline_rows
from grnn_cli.data.schema import Samples, Schema, attach_sample_weights, resolve_columns
from grnn_cli.diagnostics import suppress_warnings, warn
from grnn_cli.errors import InputError
from grnn_cli.evaluation.decision_policy import DecisionPolicy
from grnn_cli.evaluation.metrics import get_primary_metric
from grnn_cli.experiment.common import read_data_and_test
from grnn_cli.formatting import format_count
from grnn_cli.io.loading import read_secondary_table
from grnn_cli.io.secondary_options import build_prediction_reader_options
from grnn_cli.io.table import Table
from grnn_cli.options import compatibility
from grnn_cli.options.experiment import ExperimentConfig
from grnn_cli.options.registry import CLASSIFICATION, MODELS, REGRESSION, get_default_models
from grnn_cli.validation.leakage import warn_about_leakage
from grnn_cli.validation.splits import Split, SplitConstraints, make_test_splits
from grnn_cli.validation.strategy import SplitStrategy, choose_split_strategy, resolve_group_column


@dataclass(frozen=True)
class LoadedDataset:
    table: Table
    samples: Samples  # the usable rows of `table`


@dataclass(frozen=True, kw_only=True)
class TabularSetup:
    """Everything that is decided before any model is fitted."""

    config: ExperimentConfig  # adapted to the task
    schema: Schema
    models: tuple[str, ...]
    data: LoadedDataset
    constraints: SplitConstraints
    test: LoadedDataset | None  # from --test or --test-sheet
    new: LoadedDataset | None  # from --predict or --at
    splits: list[Split]  # of `data`, by repeat and then fold; empty if all its rows train
    policy: DecisionPolicy

    @classmethod
    def from_config(cls, config: ExperimentConfig) -> Self:
        """Read the files and split the rows.

        The split depends on the columns, but the final column roles may depend only on the
        training rows. So the schema is inferred twice: on all rows, then on the training rows.
        """
        table, test_table = read_data_and_test(config)
        group_column = resolve_group_column(table, config.evaluation)
        infer_roles = partial(
            infer_schema,
            table,
            config.columns,
            task=_get_explicit_task(config),
            has_bandwidth=bool(config.kernel.fixed_sigma),
        )
        weights = config.decision.weights
        weight_column = table.resolve_column(weights) if weights else None
        initial_schema = infer_roles([name for name in (group_column, weight_column) if name])
        if weight_column in initial_schema.targets:
            raise InputError(f"{weight_column!r} is the target, so --weights cannot name it.")
        config = _adapt_config(config, initial_schema, table)
        models = _resolve_models(config, initial_schema)
        samples = _read_weighted_samples(initial_schema, table, weight_column)

        explicit_features = tuple(resolve_columns(table, config.columns.features))
        strategy = choose_split_strategy(
            samples, initial_schema.is_classification, config.evaluation, table, explicit_features
        )
        splits = []
        if not test_table and _needs_test_split(config):
            splits = make_test_splits(strategy.constraints, config.evaluation)
        train_indices = splits[0].train if splits else np.arange(len(samples))

        schema = infer_roles(
            [name for name in (strategy.group_column, weight_column) if name],
            training_indices=samples.row_indices[train_indices],
        )
        if schema.feature_types != initial_schema.feature_types:
            samples = _read_weighted_samples(schema, table, weight_column)
        training = samples.take(train_indices)
        _warn_about_split(strategy, splits, len(samples))
        _warn_about_targets(config, schema, table, training)

        data = LoadedDataset(table, samples)
        required_features = _get_required_features(schema, table)
        test = None
        if test_table:
            test_samples = _read_weighted_samples(
                schema, test_table, weight_column, required_features
            )
            test = LoadedDataset(test_table, test_samples)
        new = None
        if new_table := _read_new_table(config, schema, data):
            new = LoadedDataset(new_table, schema.read_samples(new_table, required_features))
        # Reject an unknown --keep column before any training.
        resolve_columns((new or test or data).table, config.prediction.keep)
        return cls(
            config=config,
            schema=schema,
            models=_add_naive_baseline(models, schema, strategy.constraints),
            data=data,
            constraints=strategy.constraints,
            test=test,
            new=new,
            splits=splits,
            policy=DecisionPolicy.from_options(config.decision, training, schema.is_classification),
        )

    @property
    def task(self) -> str:
        return _get_task(self.schema)

    @property
    def metric(self) -> str:
        """The metric that ranks the models."""
        is_weighted = self.config.decision.is_weighted
        return get_primary_metric(self.task, len(self.schema.targets), is_weighted)

    @property
    def fold_count(self) -> int:
        return self.config.evaluation.cv or 1

    @property
    def is_time_ordered(self) -> bool:
        return self.constraints.times is not None

    def describe_test_rows(self) -> str:
        """Return the JSON's `scored_on`. `check` compares this text, so its wording is fixed."""
        options = self.config.evaluation
        repeats = f", {options.repeats} times" if options.repeats > 1 else ""
        if self.test:
            row_count = format_count(len(self.test.samples), "row")
            return f"{row_count} of {self.test.table.source}{repeats}"
        if not self.splits:
            return "validation rows only"
        has_groups = self.constraints.group_count < len(self.constraints.group_ids)
        grouping = " in whole groups" if has_groups and not self.is_time_ordered else ""
        if options.cv:
            return f"{options.cv} folds{' in order' if self.is_time_ordered else grouping}{repeats}"
        noun = "last row" if self.is_time_ordered else "random row"
        return f"{format_count(len(self.splits[0].test), noun)} held out{grouping}{repeats}"


def _get_task(schema: Schema) -> str:
    return CLASSIFICATION if schema.is_classification else REGRESSION


def _get_explicit_task(config: ExperimentConfig) -> str | None:
    """Return the task that --task or a PNN implies, or None if the target must decide."""
    task = config.columns.task
    implies_classification = config.primary_model == "pnn" or (
        not task and "pnn" in config.model_selection.names
    )
    if not implies_classification:
        return task
    if task == REGRESSION:
        raise InputError("PNN is a classifier. For regression, use `grnn fit-predict`.")
    return CLASSIFICATION


def _adapt_config(config: ExperimentConfig, schema: Schema, table: Table) -> ExperimentConfig:
    """Apply the task's options. A GRNN on a numeric class code, such as 0 and 1, becomes a PNN."""
    if (
        schema.is_classification
        and config.primary_model == "grnn"
        and table.is_numeric(schema.targets[0])
    ):
        config = replace(config, command="pnn fit-predict")
    return config.with_task(schema.is_classification)


def _resolve_models(config: ExperimentConfig, schema: Schema) -> tuple[str, ...]:
    """Return the models to train, and reject models and options that the task does not support."""
    task = _get_task(schema)
    models = config.resolve_models(get_default_models(task))
    for name in models:
        if task in MODELS[name].tasks:
            continue
        if name == "grnn":
            raise InputError(
                f"The target {schema.targets[0]!r} contains classes, but GRNN is a regression "
                "model. Use `pnn fit-predict`, give --task regression, or name another --target."
            )
        if name == "pnn":
            raise InputError("PNN is a classifier, so it cannot run with --task regression.")
        raise InputError(f"{name} forecasts a series; give --horizon.")
    if schema.is_classification:
        compatibility.CLASSIFICATION_TARGET.reject(config.prediction)
    else:
        compatibility.REGRESSION_TARGET.reject(config.decision)
    return models


def _add_naive_baseline(
    models: tuple[str, ...], schema: Schema, constraints: SplitConstraints
) -> tuple[str, ...]:
    """Add `naive` for regression on ordered rows, where a useful model must beat the last value."""
    if constraints.times is not None and not schema.is_classification:
        return tuple(dict.fromkeys(("naive", *models)))
    if "naive" in models:
        raise InputError(
            "naive repeats the last known value, but these rows have no order. Give --no-shuffle "
            "to use the file's order, or --horizon to forecast a series."
        )
    return models


def _needs_test_split(config: ExperimentConfig) -> bool:
    """With new rows to predict, test rows are held out only on request."""
    has_new_rows = config.prediction.predict or config.prediction.at
    return not has_new_rows or bool(config.evaluation.get_non_default("test_size", "cv", "repeats"))


def _get_required_features(schema: Schema, table: Table) -> list[str] | None:
    """Return the features that other files must have: the non-constant ones, or None for all."""
    return [name for name in schema.feature_types if table.infer_type(name) != "constant"] or None


def _read_weighted_samples(
    schema: Schema,
    table: Table,
    weight_column: str | None,
    required_features: list[str] | None = None,
) -> Samples:
    samples = schema.read_labeled_samples(table, required_features)
    return attach_sample_weights(samples, table, weight_column)


def _read_new_table(config: ExperimentConfig, schema: Schema, data: LoadedDataset) -> Table | None:
    """Read the rows of --at or --predict."""
    if config.prediction.at:
        with suppress_warnings():
            encoder = Encoder.fit(data.samples.features, needs_variety=False)
        return parse_inline_rows(config.prediction.at, schema, encoder)
    if not config.prediction.predict:
        return None
    options = build_prediction_reader_options(config.reader, schema)
    return read_secondary_table(config.prediction.predict, options, data.table)


def _warn_about_split(strategy: SplitStrategy, splits: list[Split], row_count: int) -> None:
    """Explain a split that is not random."""
    if not strategy.reasons:
        return
    is_time_ordered = strategy.constraints.times is not None
    if len(splits) == 1:
        test_rows = "the latest rows" if is_time_ordered else "whole groups"
        action = f"Held out {test_rows} ({len(splits[0].test):,} of {row_count:,} rows)"
    elif is_time_ordered:
        action = "Rows are predicted from earlier rows only"
    else:
        action = "Groups are kept whole"
    warn(strategy.format_warning(action))


def _warn_about_targets(
    config: ExperimentConfig, schema: Schema, table: Table, training: Samples
) -> None:
    for name, values in training.targets.items():
        warn_about_leakage(training.features, values, str(name))
    target = schema.targets[0]
    if schema.is_classification and table.is_numeric(target) and not config.columns.task:
        warn(f"The target {target!r} is read as classes; --task regression overrides that.")

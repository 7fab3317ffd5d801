"""Builders for the training sets and commands of the model tests."""

import numpy as np
import pandas as pd

from grnn_cli.models.base import TrainingSet
from grnn_cli.validation.splits import SplitConstraints

QUICK_GA = ("--population", 4, "--generations", 2)


def make_training_set(x, y, weights=None, needs_validation=True):
    """Wrap numeric features `x`. An integer or Boolean `y` holds class indices."""
    row_count, column_count = x.shape
    is_classification = y.dtype.kind in "ib"
    labels = y.astype(int) if is_classification else None
    return TrainingSet(
        x=x,
        y=np.eye(y.max() + 1)[labels] if is_classification else y.reshape(row_count, -1),
        constraints=SplitConstraints(np.arange(row_count), strata=labels),
        feature_names=tuple(map(str, range(column_count))),
        feature_index=np.arange(column_count),
        is_indicator=np.zeros(column_count, bool),
        is_classification=is_classification,
        sample_weight=None if weights is None else weights / weights.mean(),
        needs_validation=needs_validation,
    )


def make_frame(x, y):
    """Return a table with the columns x0, x1, ... and y."""
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def run_models(cli, *arguments):
    """Run a command, and return the `models` of its JSON result."""
    return cli(*arguments, "--json").json["models"]


def estimate_gradient(function, point, step_size):
    """Differentiate `function` at `point` by central differences."""
    steps = np.eye(len(point)) * step_size
    return np.array([(function(point + s) - function(point - s)) / (2 * step_size) for s in steps])

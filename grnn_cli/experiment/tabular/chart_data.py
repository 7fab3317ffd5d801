"""Computation of the chart data of a tabular experiment."""

import numpy as np
import pandas as pd

from grnn_cli.evaluation.data import EvaluationData, pool_folds
from grnn_cli.evaluation.parity import ParityData, build_parity_data
from grnn_cli.evaluation.thresholds import CalibrationCurve, ThresholdCurve, count_positives
from grnn_cli.experiment.chart_data import BandwidthCurve, ChartData, FittedCurve
from grnn_cli.experiment.tabular.fitting import FittedModels
from grnn_cli.experiment.tabular.runs import TabularRun
from grnn_cli.experiment.tabular.setup import TabularSetup

CURVE_POINT_COUNT = 400


def build_chart_data(setup: TabularSetup, runs: list[TabularRun], models: list[str]) -> ChartData:
    """Compute the chart data of `models`: held-out rows of the first repeat, else the first run."""
    fitted = runs[0].fitted
    assert fitted
    bandwidth_curve = _compute_bandwidth_curve(fitted)
    if not fitted.labels:
        return ChartData(
            parity=_build_train_parity(fitted, models)
            + _build_holdout_parity(setup, runs, fitted, models),
            fitted_curves=_compute_fitted_curves(fitted, models),
            bandwidth_curve=bandwidth_curve,
        )
    holdout = _get_holdout_data(setup, runs, fitted, models) if setup.policy.positive else {}
    if not all(0 < count_positives(data) < len(data) for data in holdout.values()):
        holdout = {}  # the curves need both positive and negative rows
    return ChartData(
        bandwidth_curve=bandwidth_curve,
        threshold_curves={name: ThresholdCurve.from_data(data) for name, data in holdout.items()},
        calibration_curves={
            name: CalibrationCurve.from_data(data) for name, data in holdout.items()
        },
    )


def _get_holdout_data(
    setup: TabularSetup, runs: list[TabularRun], fitted: FittedModels, models: list[str]
) -> dict[str, EvaluationData]:
    """Return each model's pooled test rows of the first repeat, or else its validation rows."""
    is_time_ordered = setup.fold_count > 1 and setup.is_time_ordered
    holdout = {}
    for name in models:
        tests = [test for run in runs[: setup.fold_count] if (test := run.models[name].test)]
        if (
            data := pool_folds(tests, is_time_ordered)
            if tests
            else fitted.get_validation_data(name)
        ):
            holdout[name] = data
    return holdout


def _build_train_parity(fitted: FittedModels, models: list[str]) -> list[ParityData]:
    training = fitted.training
    data_by_model = {}
    for name in models:
        y_pred = fitted.fits[name].model.predict(training.x)
        data_by_model[name] = fitted.build_evaluation_data(name, training.y, y_pred)
    return _build_parity_by_target("train", fitted.row_indices, data_by_model)


def _build_holdout_parity(
    setup: TabularSetup, runs: list[TabularRun], fitted: FittedModels, models: list[str]
) -> list[ParityData]:
    holdout = _get_holdout_data(setup, runs, fitted, models)
    if not runs[0].test_predictions:
        row_indices = fitted.row_indices[fitted.training.validation_indices]
        return _build_parity_by_target("validation", row_indices, holdout)
    row_indices = (setup.test or setup.data).samples.row_indices
    if folds := setup.splits[: setup.fold_count]:
        row_indices = row_indices[np.concatenate([fold.test for fold in folds])]
    return _build_parity_by_target("test", row_indices, holdout, is_pooled=setup.fold_count > 1)


def _build_parity_by_target(
    split: str,
    row_indices: np.ndarray,
    data_by_model: dict[str, EvaluationData],
    is_pooled: bool = False,
) -> list[ParityData]:
    """Return one record per target, with the rows in file order."""
    if not data_by_model:
        return []
    first = next(iter(data_by_model.values()))
    order = np.argsort(row_indices)
    periods = None if first.periods is None else first.periods[order]
    parity = []
    for index, target in enumerate(first.names):
        columns = {"row": row_indices[order] + 1, "actual": first.y_true[order, index]}
        columns |= {name: data.y_pred[order, index] for name, data in data_by_model.items()}
        rows = pd.DataFrame(columns)
        parity.append(build_parity_data(target, split, rows, [*data_by_model], periods, is_pooled))
    return parity


def _compute_fitted_curves(fitted: FittedModels, models: list[str]) -> dict[str, FittedCurve]:
    """Return one curve per target, if the only feature is numeric."""
    training = fitted.training
    if training.x.shape[1] > 1 or training.is_indicator.any():
        return {}
    x_train = training.x[:, 0]
    x_grid = np.linspace(x_train.min(), x_train.max(), CURVE_POINT_COUNT)
    predictions = {name: fitted.fits[name].model.predict(x_grid[:, None]) for name in models}
    return {
        target: FittedCurve(
            x_train=x_train,
            y_train=training.y[:, index],
            x_grid=x_grid,
            predictions={name: values[:, index] for name, values in predictions.items()},
        )
        for index, target in enumerate(fitted.schema.targets)
    }


def _compute_bandwidth_curve(fitted: FittedModels) -> BandwidthCurve | None:
    training = fitted.training
    if not fitted.kernel_model or not training.folds:
        return None
    from grnn_cli.models.grnn.model import compute_bandwidth_curve, get_bandwidth_curve_queries

    y_true = training.y[get_bandwidth_curve_queries(training).row_indices]
    predictions_by_factor = compute_bandwidth_curve(fitted.kernel_model, training)
    errors = [training.compute_error(y_pred, y_true) for y_pred in predictions_by_factor.values()]
    return BandwidthCurve(factors=np.array(list(predictions_by_factor)), errors=np.array(errors))

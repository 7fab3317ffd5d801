"""Normalized conformal prediction intervals (Papadopoulos et al., 2008).

The nonconformity score is an out-of-fold residual divided by the error scale that a small
regression predicts from the row's features and prediction.
"""

import math
from typing import Self

import numpy as np

from grnn_cli.data.scaling import Scaler
from grnn_cli.errors import InputError
from grnn_cli.models.base import FitResult, Prediction, TrainingSet
from grnn_cli.models.linear import MAX_LOO_ROWS, LinearMap, fit_ridge
from grnn_cli.serializable import serializable
from grnn_cli.validation.splits import MAX_FOLD_COUNT

BASIS_CENTERS = np.linspace(-2, 2, 5)  # of Gaussian basis functions on the scaled prediction
MAX_COLUMN_COUNT = 100  # with more, there are too few residuals to estimate each column's effect
FEATURE_CLIP = 3.0  # in scaled units; the error scale is not extrapolated further
FISHER_SCORING_ITERATIONS = 6
RESIDUAL_CLIP = 4.0  # relative to the predicted scale, so that outliers have bounded influence
SYMMETRY_PRIOR_ROWS = 100  # the weight of the prior that residuals are symmetric
MAX_TAIL_RATIO = 9
OOD_RAMP_RATE = 10  # the scale is at its upper bound from an OOD score of 1 + 1 / this


def get_min_score_count(confidence_level: float) -> int:
    """Return how many calibration scores a finite interval at `confidence_level` needs."""
    return math.ceil(confidence_level / (1 - confidence_level) - 1e-9)


def compute_conformal_quantile(scores: np.ndarray, confidence_level: float) -> np.ndarray:
    """Return, over axis 0, the bound that a new score is below with `confidence_level`."""
    min_count = get_min_score_count(confidence_level)
    if len(scores) < min_count:
        raise InputError(
            f"--interval {confidence_level:g} needs at least {min_count:,} validation rows, but "
            f"there are {len(scores):,}. Provide more rows or use a lower level."
        )
    return np.quantile(scores, confidence_level, axis=0, method="weibull")


@serializable(
    "Spread",
    keys={
        "feature_scaler": "inputs",
        "target_scaler": "targets",
        "log_scale_model": "log_size",
        "log_scale_bounds": "bounds",
        "tail_factors": "sides",
        "lower_limit": "floor",
        "ood_growth": "growth",
    },
)
class ConformalInterval:
    """Predicts intervals at any level. It stores no training row, so a model file leaks none."""

    feature_scaler: Scaler
    target_scaler: Scaler
    log_scale_model: LinearMap  # predicts the log of the expected absolute residual
    log_scale_bounds: np.ndarray  # (2, targets)
    scores: np.ndarray  # (rows, targets), sorted
    radius: float  # the largest absolute scaled feature value of the calibration rows
    tail_factors: np.ndarray  # (2, targets): multiply the lower and the upper half-width
    lower_limit: np.ndarray  # (targets,): 0 for a target that was never negative, otherwise -inf
    ood_growth: float  # how fast the width grows with the OOD score

    @classmethod
    def fit(cls, training: TrainingSet, fit: FitResult) -> Self:
        """Calibrate on a sample of the out-of-fold predictions of `fit`."""
        feature_scaler = Scaler.fit(training.x, None, training.is_indicator)
        target_scaler = Scaler.fit(training.y, "standard")
        sample = training.make_rng("spread").permutation(len(fit.oof_predictions))[:MAX_LOO_ROWS]
        row_indices = training.validation_indices[sample]
        x = feature_scaler.transform(training.x[row_indices])
        predictions = fit.oof_predictions[sample]
        residuals = training.y[row_indices] - predictions

        features = _build_scale_features(x, target_scaler.transform(predictions))
        log_scale_model, log_scales = _fit_log_scale_model(features, np.abs(residuals))
        log_scale_bounds = np.quantile(log_scales, [0.01, 0.99], axis=0)
        normalized = residuals / np.exp(log_scales.clip(*log_scale_bounds))

        # In time-ordered data, skewed residuals reflect past drift, which need not continue.
        is_time_ordered = training.constraints.times is not None
        if is_time_ordered:
            tail_factors = np.ones((2, residuals.shape[1]))
        else:
            tail_factors = _estimate_tail_factors(normalized)
        lower_factor, upper_factor = tail_factors
        scores = np.abs(normalized) / np.where(normalized < 0, lower_factor, upper_factor)
        scores = np.sort(scores, axis=0)
        if not is_time_ordered:
            scores *= _compute_bias_correction(training, fit, row_indices, np.abs(residuals))
        return cls(
            feature_scaler=feature_scaler,
            target_scaler=target_scaler,
            log_scale_model=log_scale_model,
            log_scale_bounds=log_scale_bounds,
            scores=scores,
            radius=float(np.abs(x).max()) or 1.0,
            tail_factors=tail_factors,
            lower_limit=np.where(training.y.min(axis=0) >= 0, 0.0, -np.inf),
            ood_growth=1.0,
        )

    def predict_interval(
        self, x: np.ndarray, prediction: Prediction, confidence_level: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and the upper bounds around `prediction`, each (rows, targets)."""
        x = self.feature_scaler.transform(x)
        mean = prediction.mean
        min_log_scale, max_log_scale = self.log_scale_bounds
        features = _build_scale_features(x, self.target_scaler.transform(mean))
        log_scales = self.log_scale_model.predict(features).clip(min_log_scale, max_log_scale)
        # Outside the training distribution, there is no evidence for a small error.
        ood_excess = self.ood_growth * np.maximum(prediction.ood_score[:, None] - 1, 0)
        log_scales += np.minimum(OOD_RAMP_RATE * ood_excess, 1) * (max_log_scale - log_scales)
        relative_radius = np.abs(x).max(axis=1, keepdims=True) / self.radius
        extrapolation_factor = np.maximum(relative_radius, 1 + ood_excess)
        quantile = compute_conformal_quantile(self.scores, confidence_level)
        half_width = np.exp(log_scales) * extrapolation_factor * quantile
        lower_factor, upper_factor = self.tail_factors
        lower_limit = np.where(mean < self.lower_limit, -np.inf, self.lower_limit)
        lower = np.maximum(mean - half_width * lower_factor, lower_limit)
        return lower, mean + half_width * upper_factor


def _fit_log_scale_model(
    features: np.ndarray, absolute_residuals: np.ndarray
) -> tuple[LinearMap, np.ndarray]:
    """Fit a gamma regression with a log link, and return it with its leave-one-out predictions.

    Scores use the latter, because a residual must not influence the scale that normalizes it.
    """
    magnitudes = absolute_residuals + 0.005 * absolute_residuals.mean(axis=0) + 1e-300
    model, log_scales = fit_ridge(features, np.log(magnitudes + 0.3 * magnitudes.mean(axis=0)))
    for _ in range(FISHER_SCORING_ITERATIONS):
        working_residuals = np.minimum(magnitudes / np.exp(log_scales), RESIDUAL_CLIP) - 1
        model, log_scales = fit_ridge(features, log_scales + working_residuals)
    return model, log_scales


def _estimate_tail_factors(residuals: np.ndarray) -> np.ndarray:
    """Compare the 5% and 95% quantiles of `residuals`, with shrinkage toward symmetry."""
    tails = np.quantile(residuals, [0.05, 0.95], axis=0) * [[-1], [1]]
    lower_tail, upper_tail = tails.clip(1e-3)
    tail_ratio = (upper_tail / lower_tail).clip(1 / MAX_TAIL_RATIO, MAX_TAIL_RATIO)
    data_weight = len(residuals) / (len(residuals) + SYMMETRY_PRIOR_ROWS)
    skew = tail_ratio ** (data_weight / 2)
    return np.array([1 / skew, skew])


def _compute_bias_correction(
    training: TrainingSet, fit: FitResult, row_indices: np.ndarray, oof_errors: np.ndarray
) -> np.ndarray:
    """Return a factor on the scores, as the final model has more rows than a fold (Burman, 1989).

    Its squared error is lower by the fold fraction times the gap between the out-of-fold and the
    training error. `oof_errors` are the absolute residuals at `row_indices`.
    """
    scale = oof_errors.max(axis=0) + 1e-300
    predictions = fit.model.without_quantization().predict(training.x[row_indices])
    train_errors = (training.y[row_indices] - predictions) / scale
    error_ratio = (train_errors**2).sum(axis=0) / (((oof_errors / scale) ** 2).sum(axis=0) + 1e-300)
    fold_fraction = min(len(training.folds[0].test) / len(training), 1 / MAX_FOLD_COUNT)
    return np.sqrt(1 - fold_fraction * (1 - error_ratio.clip(max=1)))


def _build_scale_features(x: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return the regressors of the error scale, from scaled `x` and scaled `predictions`."""
    x = x.clip(-FEATURE_CLIP, FEATURE_CLIP)
    predictions = predictions.clip(-FEATURE_CLIP, FEATURE_CLIP)
    basis = np.exp(-((predictions[:, :, None] - BASIS_CENTERS) ** 2)).reshape(len(x), -1)
    rms_distance = np.sqrt((x**2).mean(axis=1))
    if x.shape[1] > MAX_COLUMN_COUNT:
        x = x[:, :0]
    return np.column_stack([x / 2, np.abs(x) / 2, rms_distance, predictions, basis])

"""scikit-learn estimators. They have the command line's options, and give its predictions."""

from dataclasses import fields, replace
from inspect import Parameter, Signature
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from grnn_cli import parallel
from grnn_cli.data.labels import encode_categories, find_categories
from grnn_cli.data.schema import Samples, Schema
from grnn_cli.diagnostics import collect_warnings, suppress_warnings
from grnn_cli.errors import InputError
from grnn_cli.evaluation.decision_policy import DecisionPolicy
from grnn_cli.experiment.tabular.fitting import fit_samples
from grnn_cli.models.base import Prediction
from grnn_cli.options.data import ColumnOptions
from grnn_cli.options.models import GeneticOptions, KernelOptions, MlpOptions
from grnn_cli.options.prediction import DecisionOptions
from grnn_cli.options.registry import create_learner
from grnn_cli.validation.strategy import choose_split_strategy

__all__ = [
    "BPClassifier",
    "BPRegressor",
    "GABPClassifier",
    "GABPRegressor",
    "GPClassifier",
    "GPRegressor",
    "GRNNRegressor",
    "PNNClassifier",
]


CLASSIFIER_DEFAULTS: dict[str, Any] = {"priors": "frequency", "class_weight": None}
INTEGER_PARAMETERS = {"n_jobs"} | {
    item.name
    for group in (KernelOptions, MlpOptions, GeneticOptions)
    for item in fields(group)
    if item.type in (int, int | None)
}


def _to_option_value(name: str, value: Any) -> Any:
    """Convert a parameter to its option's type: a Python scalar, or text as for hidden=(12, 12)."""
    if name in ("hidden", "degree", "evolve") and value is not None:
        return ",".join(map(str, np.atleast_1d(value)))
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        # item() does not convert a longdouble.
        value = float(value) if value.dtype.kind == "f" else value.item()
    if name in INTEGER_PARAMETERS and not isinstance(value, int | None):
        raise InputError(f"{name} must be an integer; got {value!r}.")
    return value


def _resolve_seed(random_state: Any) -> int:
    """Return an integer unchanged, as --seed. Draw a seed for None or a RandomState."""
    if isinstance(random_state, int):
        if random_state < 0:
            raise InputError(f"random_state must be at least 0; got {random_state}.")
        return random_state
    return int(check_random_state(random_state).randint(2**31 - 1))


class _Estimator(BaseEstimator):
    """Fits one model of the registry by the same code path as the command line."""

    _model_name: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_arrays(self, *arrays: Any, **options: Any) -> Any:
        return validate_data(
            self, *arrays, dtype=np.float64, ensure_all_finite="allow-nan", **options
        )

    def _fit(
        self,
        x: np.ndarray,
        targets: pd.DataFrame,
        sample_weight: Any,
        policy: DecisionPolicy | None,
    ) -> Self:
        """`policy` is None for regression."""
        is_classification = policy is not None
        values = {name: _to_option_value(name, value) for name, value in self.get_params().items()}
        kernel = KernelOptions.from_mapping(values)
        learner = create_learner(
            self._model_name,
            kernel=kernel,
            backprop=MlpOptions.from_mapping(values),
            genetic=GeneticOptions.from_mapping(values),
            scale=ColumnOptions.from_mapping(values).scale,
        )
        if len(x) == 1 and not kernel.fixed_sigma:
            raise InputError("1 sample is too few to fit a model.")
        samples = self._build_samples(x, targets)
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, x, ensure_non_negative=True)
            if not weights.any():
                raise InputError("Every sample_weight is zero.")
            samples = replace(samples, weights=weights).take(np.flatnonzero(weights))
        schema = Schema(
            columns=tuple(samples.features),
            has_header=True,
            feature_types=dict.fromkeys(samples.features, "number"),
            targets=tuple(targets),
            is_classification=is_classification,
            identifiers=(),
        )
        constraints = choose_split_strategy(samples, is_classification).constraints
        learners = {self._model_name: learner}
        seed = _resolve_seed(values["random_state"])
        with self._use_workers(), collect_warnings() as warnings:
            fitted = fit_samples(
                samples, constraints, schema, learners, seed, False, policy or DecisionPolicy()
            )
        self.pipeline_ = fitted.build_pipeline(self._model_name)
        self.details_ = fitted.fits[self._model_name].details
        self.notices_ = warnings
        return self

    def _predict(self, X: Any) -> Prediction:
        check_is_fitted(self)
        samples = self._build_samples(self._validate_arrays(X, reset=False), pd.DataFrame())
        with self._use_workers(), suppress_warnings():
            return self.pipeline_.predict(samples, "X")

    def _build_samples(self, x: np.ndarray, targets: pd.DataFrame) -> Samples:
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(x.shape[1])])
        features = pd.DataFrame(x, columns=list(names), copy=False)
        return Samples(features=features, targets=targets, row_indices=np.arange(len(x)))

    def _use_workers(self) -> Any:
        job_count = _to_option_value("n_jobs", self.n_jobs)
        return parallel.use_workers(job_count if job_count and job_count > 0 else None)


class _Regressor(MultiOutputMixin, RegressorMixin, _Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y = self._validate_arrays(X, y, multi_output=True, y_numeric=True)
        self._has_1d_target = y.ndim == 1
        targets = pd.DataFrame(y.reshape(len(y), -1)).add_prefix("y")
        return self._fit(x, targets, sample_weight, policy=None)

    def predict(self, X: Any) -> np.ndarray:
        return self._to_target_shape(self._predict(X).mean)

    def _to_target_shape(self, values: np.ndarray) -> np.ndarray:
        return values[:, 0] if self._has_1d_target else values


class _Classifier(ClassifierMixin, _Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y = self._validate_arrays(X, y)
        check_classification_targets(y)
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class.")
        # As text, the classes get the same order in the model as they do from a file.
        labels = pd.Series(pd.Categorical(self.classes_.astype(str)))
        if len(find_categories(labels)) < len(labels):  # some differ only in case, and would merge
            labels = pd.Series(pd.Categorical(np.arange(len(labels)).astype(str)))
        # For each of `classes_`, its column in the model's probabilities.
        self._class_columns = encode_categories(labels, find_categories(labels))
        targets = labels[class_indices].to_frame("y")
        return self._fit(x, targets, sample_weight, self._build_policy(y))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predict(X).mean[:, self._class_columns]

    def predict(self, X: Any) -> np.ndarray:
        class_indices = self.predict_proba(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _build_policy(self, y: np.ndarray) -> DecisionPolicy:
        if DecisionOptions(priors=self.priors).priors == "equal" or self.class_weight == "balanced":
            return DecisionPolicy(class_weights="equal")
        if self.class_weight is None:
            return DecisionPolicy()
        class_weights = compute_class_weight(self.class_weight, classes=self.classes_, y=y)
        return DecisionPolicy(class_weights=class_weights[self._class_columns.argsort()])


def _build_constructor(*groups: type, exclude: tuple[str, ...] = (), **extra_defaults: Any) -> Any:
    """Return an __init__ with the options of `groups`, in a signature for scikit-learn."""
    defaults = {
        option.name: option.default
        for group in groups
        for option in fields(group)
        if option.name not in exclude
    }
    defaults |= {"scale": None, "random_state": 0, "n_jobs": None} | extra_defaults
    keywords = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=value) for name, value in defaults.items()
    ]
    signature = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *keywords])

    def __init__(self: Any, **parameters: Any) -> None:
        signature.bind(self, **parameters)
        vars(self).update(defaults | parameters)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__


class GRNNRegressor(_Regressor):
    """As `grnn-cli grnn fit-predict`."""

    _model_name = "grnn"
    __init__ = _build_constructor(KernelOptions, exclude=("explain",))


class PNNClassifier(_Classifier):
    """As `grnn-cli pnn fit-predict`."""

    _model_name = "pnn"
    __init__ = _build_constructor(KernelOptions, exclude=("explain",), **CLASSIFIER_DEFAULTS)


class BPRegressor(_Regressor):
    """As `grnn-cli bp train`."""

    _model_name = "bp"
    __init__ = _build_constructor(MlpOptions)


class BPClassifier(_Classifier):
    """As `grnn-cli bp train`, for classification."""

    _model_name = "bp"
    __init__ = _build_constructor(MlpOptions, **CLASSIFIER_DEFAULTS)


class GABPRegressor(_Regressor):
    """The optimized network of `grnn-cli ga-bp train`."""

    _model_name = "ga-bp"
    __init__ = _build_constructor(MlpOptions, GeneticOptions)


class GABPClassifier(_Classifier):
    """The optimized network of `grnn-cli ga-bp train`, for classification."""

    _model_name = "ga-bp"
    __init__ = _build_constructor(MlpOptions, GeneticOptions, **CLASSIFIER_DEFAULTS)


class GPRegressor(_Regressor):
    """The `gp` row of `grnn-cli compare`."""

    _model_name = "gp"
    __init__ = _build_constructor()

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The standard deviation is that of a new observation, so it includes the noise."""
        prediction = self._predict(X)
        if not return_std:
            return self._to_target_shape(prediction.mean)
        assert prediction.std is not None
        return self._to_target_shape(prediction.mean), self._to_target_shape(prediction.std)


class GPClassifier(_Classifier):
    """The `gp` row of `grnn-cli compare`, for classification."""

    _model_name = "gp"
    __init__ = _build_constructor(**CLASSIFIER_DEFAULTS)

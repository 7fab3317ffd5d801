"""Forecasting with any tabular model: lagged values are its features, and the next its targets."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from grnn_cli.data.encoding import Encoder
from grnn_cli.data.series.panel import Panel
from grnn_cli.errors import InputError, require_consistent
from grnn_cli.forecasting.base import ForecastModel, Forecasts
from grnn_cli.forecasting.exogenous_features import encode_variables
from grnn_cli.forecasting.seasonality import compute_autocorrelations
from grnn_cli.forecasting.transform import MAX_EXPONENT
from grnn_cli.formatting import format_count
from grnn_cli.limits import MAX_CELLS
from grnn_cli.models.base import Model, TrainingSet
from grnn_cli.serializable import serializable
from grnn_cli.validation.splits import SplitConstraints

DEFAULT_LAG_COUNT = 5
MAX_CONSECUTIVE_LAGS = 24
DAYS_PER_YEAR = 365  # this season is not used as a default lag
MIN_WINDOWS_PER_EMBARGO = 8  # limits the embargo to this fraction of the windows
POSITIVE_TRANSFORMS = ("log", "multiplicative")
# These keep a diverging recursive forecast finite.
MAX_MAGNITUDE = 1e150


@dataclass(frozen=True)
class WindowScaler:
    """Normalizes each window, and its targets. `shift` and `scale` are (windows, 1)."""

    shift: np.ndarray
    scale: np.ndarray
    is_logarithmic: bool  # if True, the logarithm is taken first

    @classmethod
    def from_windows(cls, windows: np.ndarray, series_scales: np.ndarray, transform: str) -> Self:
        """Remove each window's mean as `transform`, the value of --transform, specifies."""
        means = (np.log(windows) if transform == "log" else windows).mean(axis=1, keepdims=True)
        if transform == "multiplicative":
            return cls(shift=0 * means, scale=means, is_logarithmic=False)
        if transform == "log":
            return cls(shift=means, scale=np.ones_like(means), is_logarithmic=True)
        shift = means if transform == "additive" else 0 * means
        return cls(shift=shift, scale=series_scales, is_logarithmic=False)

    def transform(self, values: np.ndarray) -> np.ndarray:
        return ((np.log(values) if self.is_logarithmic else values) - self.shift) / self.scale

    def inverse_transform(
        self, values: np.ndarray, indices: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Restore the units of `values`, whose rows belong to the windows at `indices`."""
        values = values * self.scale[indices] + self.shift[indices]
        if self.is_logarithmic:
            return np.exp(values.clip(-MAX_EXPONENT, MAX_EXPONENT))
        return values.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)


@serializable(
    "Framing",
    keys={"output_count": "outputs", "is_relative": "relative", "future_exogenous": "known"},
)
class LagFeatures:
    """Converts the points around an origin to a row of features and targets."""

    lags: tuple[int, ...]
    transform: str  # the value of --transform
    output_count: int  # 1 for the recursive strategy, and the horizon for the direct one
    is_relative: bool  # if True, series are divided by their mean magnitude, to pool them
    encoder: Encoder  # of the exogenous variables
    future_exogenous: tuple[str, ...]  # those whose future values are available

    def __post_init__(self) -> None:
        require_consistent(bool(self.lags) and min(self.lags) > 0 and self.output_count > 0)

    def find_origins(self, panel: Panel, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Return the origins with all lags, and observed targets from `starts` to before `stops`.

        Both bounds have one panel index for each series.
        """
        indices = np.arange(len(panel.series_index))
        has_lags = panel.get_history_lengths(indices) >= max(self.lags)
        has_targets = indices + self.output_count <= stops[panel.series_index]
        origins = indices[has_lags & has_targets & (indices >= starts[panel.series_index])]
        missing_counts = np.r_[0, np.isnan(panel.actual).cumsum()]
        return origins[missing_counts[origins + self.output_count] == missing_counts[origins]]

    def encode_exogenous(self, panel: Panel) -> np.ndarray:
        return encode_variables(self.encoder, panel.exogenous)

    def build_features(
        self,
        windows: np.ndarray,
        series_scales: np.ndarray,
        exogenous: np.ndarray,
        origins: np.ndarray,
    ) -> tuple[np.ndarray, WindowScaler]:
        """Return the features for `windows` of shape (origins, lags), and their scaler."""
        scaler = WindowScaler.from_windows(windows, series_scales, self.transform)
        features = [scaler.transform(windows)]
        for column, has_future in enumerate(self._is_future_column):
            past = exogenous[origins[:, None] - np.array(self.lags), column]
            if has_future:  # its mean over the window accounts for its effect on the window's level
                future = exogenous[origins[:, None] + np.arange(self.output_count), column]
                features.append(np.column_stack([future, past.mean(axis=1)]))
            else:
                features.append(past)
        return np.hstack(features), scaler

    def build_observed_features(
        self, panel: Panel, origins: np.ndarray
    ) -> tuple[np.ndarray, WindowScaler]:
        """Call `build_features` with the windows of `panel` before `origins`."""
        windows = panel.values[origins[:, None] - np.array(self.lags)]
        series_scales = self.compute_scales(panel, origins)
        return self.build_features(windows, series_scales, self.encode_exogenous(panel), origins)

    def compute_scales(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """Return a column with the divisor of each origin's series."""
        scales = (
            panel.compute_mean_magnitude(origins) if self.is_relative else np.ones(len(origins))
        )
        return np.where(scales > 0, scales, 1.0)[:, None]

    def build_training_set(
        self, panel: Panel, origins: np.ndarray, seed: int
    ) -> tuple[TrainingSet, WindowScaler]:
        """Return a training row for each of the sorted `origins`, and the scaler of those rows."""
        lag_count = len(self.lags)
        exogenous_widths = np.where(self._is_future_column, self.output_count + 1, lag_count)
        if len(origins) * (lag_count + exogenous_widths.sum() + self.output_count) > MAX_CELLS:
            raise InputError(
                f"{format_count(len(origins), 'window')} of this size exceed the limit of "
                f"{MAX_CELLS:,} cells. Use fewer --lags or a shorter --horizon."
            )
        x, scaler = self.build_observed_features(panel, origins)
        y = scaler.transform(panel.values[panel.get_forecast_indices(origins, self.output_count)])
        exogenous_index = lag_count + np.repeat(self._exogenous_feature_index, exogenous_widths)
        feature_index = np.r_[np.arange(lag_count), exogenous_index]
        training = TrainingSet(
            x=x,
            y=y,
            constraints=self._build_split_constraints(panel, origins),
            feature_names=(*(f"lag {lag}" for lag in self.lags), *self.encoder.feature_names),
            feature_index=feature_index,
            is_indicator=np.isin(x, (0, 1)).all(axis=0) & (feature_index >= lag_count),
            seed=seed,
        )
        return training, scaler

    def _build_split_constraints(self, panel: Panel, origins: np.ndarray) -> SplitConstraints:
        """Keep overlapping windows apart with an embargo, and align series at their last origin."""
        overlap = max(self.lags) + self.output_count - 1
        embargo = int(min(overlap, len(origins) // MIN_WINDOWS_PER_EMBARGO))
        series_index = panel.series_index[origins]
        last_origins = origins[np.searchsorted(series_index, series_index, "right") - 1]
        return SplitConstraints(
            group_ids=origins + embargo * series_index,
            embargo=embargo,
            times=origins - last_origins,
        )

    @property
    def _is_future_column(self) -> np.ndarray:
        names = self.encoder.feature_names
        is_future = [
            names[index] in self.future_exogenous for index in self._exogenous_feature_index
        ]
        return np.array(is_future, bool)

    @property
    def _exogenous_feature_index(self) -> np.ndarray:
        return self.encoder.feature_index if self.encoder.features else np.zeros(0, int)


@serializable("Windowed", keys={"features": "framing", "training_origins": "trained_at"})
class LagForecaster(ForecastModel):
    """Tabular models, keyed by name, that were fitted to lag features."""

    features: LagFeatures
    models: dict[str, Model]
    training_origins: np.ndarray  # one for each training row

    @property
    def model_names(self) -> tuple[str, ...]:
        return tuple(self.models)

    def has_enough_history(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        return panel.get_history_lengths(origins) >= max(self.features.lags)

    def predict(self, panel: Panel, origins: np.ndarray, horizon: int) -> Forecasts:
        features = self.features
        lags = np.array(features.lags)
        exogenous = features.encode_exogenous(panel)
        series_scales = features.compute_scales(panel, origins)
        min_value = 1e-300 if features.transform in POSITIVE_TRANSFORMS else -np.inf
        forecasts = {}
        for name, model in self.models.items():
            path = np.zeros((len(origins), horizon))
            for step in range(0, horizon, features.output_count):
                windows = panel.values[origins[:, None] + np.minimum(step - lags, -1)]
                is_forecast = lags <= step  # these lags are at or after the origin
                windows[:, is_forecast] = path[:, step - lags[is_forecast]]
                x, scaler = features.build_features(
                    windows, series_scales, exogenous, origins + step
                )
                values = panel.clip_forecasts(origins, scaler.inverse_transform(model.predict(x)))
                path[:, step : step + features.output_count] = np.maximum(values, min_value)
            forecasts[name] = path
        return forecasts

    def validate_panel(self, panel: Panel) -> None:
        validate_transform(panel, self.features.transform)

    def select_model(self, name: str) -> Self:
        models = {name: self.models[name]} if name in self.models else {}
        return replace(self, models=models, training_origins=self.training_origins[:0])

    def get_window_contributions(self, panel: Panel, origin: int) -> tuple[np.ndarray, np.ndarray]:
        x, _ = self.features.build_observed_features(panel, np.array([origin]))
        return self.training_origins, self.models["grnn"].get_sample_contributions(x[0])


def validate_transform(panel: Panel, transform: str, include_test: bool = False) -> None:
    """Raise InputError if `transform` needs positive values and the history has another one."""
    if transform not in POSITIVE_TRANSFORMS:
        return
    is_invalid = (panel.actual <= 0) & (panel.is_history | include_test)
    if is_invalid.any():
        index = int(is_invalid.argmax())
        name = panel.names[panel.series_index[index]]
        time = panel.frequency.format_times(panel.time_ordinals[[index]])[0]
        raise InputError(
            f"--transform {transform} needs values above 0, but {name!r} is "
            f"{panel.actual[index]:g} at {time}. Use --transform additive."
        )


def select_default_lags(histories: list[np.ndarray], seasons: tuple[int, ...]) -> tuple[int, ...]:
    """Return the lags of one season, if the histories are long enough.

    Otherwise return the lags with a significant partial autocorrelation, if there are several, or
    else the first DEFAULT_LAG_COUNT.
    """
    length = max(map(len, histories))
    max_lag = max(1, length // 2 - 1)
    if usable := [season for season in seasons if season <= max_lag and season != DAYS_PER_YEAR]:
        return tuple(sorted({*range(1, min(usable[0], MAX_CONSECUTIVE_LAGS) + 1), *usable}))
    acf = compute_autocorrelations(histories, min(max_lag, int(10 * np.log10(length))))
    orders = np.arange(len(acf))
    toeplitz = acf[np.abs(orders[:, None] - orders)] + 1e-9 * np.eye(len(acf))
    lags = []
    for lag in range(1, len(acf)):  # the last Yule-Walker coefficient is the partial correlation
        partial_correlation = np.linalg.solve(toeplitz[:lag, :lag], acf[1 : lag + 1])[-1]
        if abs(partial_correlation) > 2 / np.sqrt(length):
            lags.append(lag)
    return tuple(lags if len(lags) > 1 else range(1, min(DEFAULT_LAG_COUNT, max_lag) + 1))

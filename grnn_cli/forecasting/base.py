"""The interface of forecasting models, and the baselines that they are compared with."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from grnn_cli.data.series.panel import Panel

Forecasts = dict[str, np.ndarray]  # by model name, each of shape (origins, horizon)


@dataclass(frozen=True)
class ForecastModel:
    """A set of named, fitted models. A forecast reads no value at or after its origin."""

    def forecast(self, panel: Panel, origins: np.ndarray, horizon: int) -> Forecasts:
        """Return the forecasts of the baselines and of these models, within the panel's limits.

        Origins without enough history get the naive forecast.
        """
        baselines = forecast_baselines(panel, origins, horizon)
        forecasts = {name: baselines["naive"].copy() for name in self.model_names}
        if self.model_names and (has_history := self.has_enough_history(panel, origins)).any():
            for name, values in self.predict(panel, origins[has_history], horizon).items():
                forecasts[name][has_history] = values
        forecasts = baselines | forecasts
        return {name: panel.clip_forecasts(origins, values) for name, values in forecasts.items()}

    def validate_panel(self, panel: Panel) -> None:
        """Raise InputError if these models cannot be applied to `panel`."""

    def find_outliers(self, panel: Panel) -> np.ndarray:
        """Return the indices of the historical points that are replaced as outliers."""
        return np.zeros(0, int)

    @property
    def model_names(self) -> tuple[str, ...]:
        raise NotImplementedError

    def has_enough_history(self, panel: Panel, origins: np.ndarray) -> np.ndarray:
        """Return a mask of the `origins` that `predict` accepts."""
        raise NotImplementedError

    def predict(self, panel: Panel, origins: np.ndarray, horizon: int) -> Forecasts:
        """Return the unclipped forecasts of these models, for origins with enough history."""
        raise NotImplementedError

    def select_model(self, name: str) -> Self:
        """Return a copy that forecasts only with the model `name`."""
        raise NotImplementedError

    def get_window_contributions(self, panel: Panel, origin: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the origins of the past windows in the GRNN's forecast, and their weights."""
        raise NotImplementedError


@dataclass(frozen=True)
class ForecastFitResult:
    """Fitted forecasting models. `details`, `seconds` and `importance` are keyed by model name."""

    model: ForecastModel
    details: dict[str, Any]  # each is the TypedDict of its model
    seconds: dict[str, float]
    # For "train" and "validation": origins, and the forecasts from them.
    split_forecasts: dict[str, tuple[np.ndarray, Forecasts]] = field(default_factory=dict)
    importance: dict[str, dict[str, float]] = field(default_factory=dict)


def forecast_baselines(panel: Panel, origins: np.ndarray, horizon: int) -> Forecasts:
    """Repeat the historical mean, the last value, and the last season if there is a full one."""
    has_season = panel.get_history_lengths(origins) >= panel.season
    periods = np.where(has_season, panel.season, 1)[:, None]
    return {
        "mean": np.repeat(panel.compute_history_mean(origins)[:, None], horizon, axis=1),
        "naive": np.repeat(panel.values[origins - 1, None], horizon, axis=1),
        "seasonal-naive": panel.values[origins[:, None] - periods + np.arange(horizon) % periods],
    }

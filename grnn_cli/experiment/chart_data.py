"""The parts of a result that only charts use."""

from dataclasses import dataclass, field

import numpy as np

from grnn_cli.evaluation.parity import ParityData
from grnn_cli.evaluation.thresholds import CalibrationCurve, ThresholdCurve


@dataclass(frozen=True)
class FittedCurve:
    """The fit of one target along the only feature."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_grid: np.ndarray
    predictions: dict[str, np.ndarray]  # by model, at `x_grid`


@dataclass(frozen=True)
class BandwidthCurve:
    """The leave-one-out error of a GRNN or PNN when all bandwidths are multiplied by a factor."""

    factors: np.ndarray
    errors: np.ndarray


@dataclass(frozen=True)
class SeriesForecast:
    """One series' history and the selected model's forecast."""

    name: str
    history_times: np.ndarray
    history: np.ndarray
    forecast_times: np.ndarray
    forecast: np.ndarray
    interval: np.ndarray | None  # shape (horizon, 2): lower and upper, at the first level
    actual: np.ndarray | None  # at `forecast_times`, from the test file


@dataclass(frozen=True, kw_only=True)
class ChartData:
    """A field is empty if its chart does not apply or was not requested."""

    parity: list[ParityData] = field(default_factory=list)  # one per split and target
    fitted_curves: dict[str, FittedCurve] = field(default_factory=dict)  # by target
    bandwidth_curve: BandwidthCurve | None = None
    threshold_curves: dict[str, ThresholdCurve] = field(default_factory=dict)  # by model
    calibration_curves: dict[str, CalibrationCurve] = field(default_factory=dict)  # by model
    forecasts: list[SeriesForecast] = field(default_factory=list)  # of the first few series

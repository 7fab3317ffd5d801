"""The saved form of a forecasting model."""

from dataclasses import replace

from grnn_cli.data.series.frequency import Frequency
from grnn_cli.data.series.panel import Panel
from grnn_cli.data.series.panel_builder import read_panel
from grnn_cli.data.series.schema import SeriesSchema
from grnn_cli.data.series.sentinels import mask_sentinels
from grnn_cli.errors import require_consistent
from grnn_cli.forecasting.base import ForecastModel
from grnn_cli.forecasting.intervals import ForecastIntervals
from grnn_cli.io.table import Table
from grnn_cli.limits import MAX_HORIZON
from grnn_cli.serializable import serializable


@serializable(
    "Forecaster",
    keys={"frequency": "clock", "horizon": "steps", "model": "method", "intervals": "bands"},
)
class Forecaster:
    """Everything between a file of histories and their forecasts."""

    name: str  # of the model, as in --models
    schema: SeriesSchema
    frequency: Frequency
    seasons: tuple[int, ...]
    horizon: int
    model: ForecastModel
    intervals: ForecastIntervals
    limits: tuple[float | None, float | None]  # --floor and --cap
    missing_codes: tuple[float, ...]  # sentinels, read as missing where they are outliers
    may_cross_zero: bool

    def __post_init__(self) -> None:
        require_consistent(
            0 < self.horizon <= MAX_HORIZON and self.intervals.scores.shape[1:] == (self.horizon,)
        )

    def read_panel(self, table: Table) -> Panel:
        """Read the histories in `table` as those of the training file were read."""
        panel = read_panel(self.schema, table, self.horizon, frequency=self.frequency)
        panel = mask_sentinels(panel, self.missing_codes, self.schema.target)
        self.model.validate_panel(panel)
        return replace(
            panel, seasons=self.seasons, limits=self.limits, may_cross_zero=self.may_cross_zero
        )

"""The regressors that are derived from exogenous variables and dates, in groups of columns."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from grnn_cli.data.encoding import Encoder
from grnn_cli.data.series.frequency import SECONDS_PER_DAY
from grnn_cli.data.series.panel import Panel
from grnn_cli.diagnostics import suppress_warnings
from grnn_cli.forecasting.calendar import (
    build_day_of_month_features,
    build_fourier_terms,
    count_holidays,
)
from grnn_cli.serializable import serializable

# Source names that are unlikely to be the name of a column.
HOLIDAY_SOURCE = "--holidays"
CALENDAR_SOURCE = "--season"
MIN_DAY_OF_MONTH_HISTORY = 180  # days
MIN_FOURIER_CYCLES = 1.5
SMOOTHING_HOURS = (3, 12, 48)  # the time constants for steps shorter than a day
SMOOTHING_STEPS = (1.0, 3.0)  # those for other series


class FeatureGroup(NamedTuple):
    """Columns that have one ridge penalty."""

    source: str  # the name of an exogenous variable, HOLIDAY_SOURCE or CALENDAR_SOURCE
    columns: np.ndarray
    min_history_length: float = 0  # a shorter series keeps the pooled coefficients


@serializable(
    "Terms",
    keys={
        "is_binary": "two_valued",
        "global_scaling": "overall",
        "steps_per_day": "steps_a_day",
        "uses_day_of_month": "days_of_month",
        "time_constants": "memories",
        "clip_limit": "reach",
        "max_expanded_categories": "few_levels",
        "max_harmonics": "most_harmonics",
    },
)
class ExogenousFeatures:
    """Builds the design matrix. A scaling is a (2, encoded columns) array of centers and scales."""

    encoder: Encoder
    is_binary: np.ndarray  # for each encoded column
    global_scaling: np.ndarray  # over all series
    holidays: np.ndarray  # in days since 1970
    seasons: tuple[int, ...]
    steps_per_day: int  # 0 unless effects may vary with the time of day
    uses_day_of_month: bool
    time_constants: tuple[float, ...]  # in steps, of a variable's exponentially weighted means
    knots: tuple[float, ...] = (-0.35, 0.0, 0.35, 0.7)  # of a linear spline on the scaled variable
    clip_limit: float = 3.0  # on scaled variables
    max_expanded_categories: int = 8  # a variable with more categories gets only its main effects
    max_harmonics: int = 21
    daily_harmonics: tuple[int, int] = (1, 6)  # in interactions with numeric and binary variables

    @classmethod
    def from_panel(cls, panel: Panel, cutoffs: np.ndarray, holidays: np.ndarray) -> Self | None:
        """Fit to the points before `cutoffs`. Return None if seasons would be the only features."""
        history = panel.exogenous[panel.is_before(cutoffs)]
        with suppress_warnings():
            encoder = Encoder.fit(history, needs_variety=False) if history.shape[1] else Encoder(())
        step_seconds = panel.step_seconds
        uses_day_of_month = bool(
            step_seconds == SECONDS_PER_DAY
            and panel.get_history_lengths(cutoffs).max() >= MIN_DAY_OF_MONTH_HISTORY
        )
        if not (encoder.features or len(holidays) or uses_day_of_month):
            return None
        x = encode_variables(encoder, history)
        low = x.min(axis=0)
        high = x.max(axis=0)
        is_binary = ((x == low) | (x == high)).all(axis=0)
        binary_scaling = [(low + high) / 2, (high - low) / 2]
        scaling = np.where(is_binary, binary_scaling, _compute_numeric_scaling(x))
        scaling[1, scaling[1] == 0] = 1.0
        is_subdaily = 0 < step_seconds < SECONDS_PER_DAY and bool(panel.seasons)
        time_constants: tuple[float, ...] = SMOOTHING_STEPS
        if is_subdaily:
            time_constants = tuple(
                max(1.0, hours * 3600 / step_seconds) for hours in SMOOTHING_HOURS
            )
        return cls(
            encoder=encoder,
            is_binary=is_binary,
            global_scaling=scaling,
            holidays=holidays,
            seasons=panel.seasons,
            steps_per_day=panel.season if is_subdaily else 0,
            uses_day_of_month=uses_day_of_month,
            time_constants=time_constants,
        )

    @property
    def source_names(self) -> list[str]:
        """The sources that the user provided."""
        return self.encoder.feature_names + ([HOLIDAY_SOURCE] if len(self.holidays) else [])

    def encode(self, panel: Panel) -> np.ndarray:
        return encode_variables(self.encoder, panel.exogenous)

    def fit_scaling(self, x: np.ndarray) -> np.ndarray:
        """Scale a numeric variable, such as a price, within the series `x` if it varies there."""
        centers, scales = np.where(self.is_binary, self.global_scaling, _compute_numeric_scaling(x))
        return np.array([centers, np.where(np.ptp(x, axis=0) > 0, scales, self.global_scaling[1])])

    def build_groups(
        self, panel: Panel, span: slice, x: np.ndarray, scaling: np.ndarray
    ) -> Iterator[FeatureGroup]:
        """Yield the groups for a `span` of one series, whose encoded variables are `x`."""
        centers, scales = scaling
        x = np.clip((x - centers) / scales, -self.clip_limit, self.clip_limit)
        step_numbers = panel.step_numbers[span]
        for index, name in enumerate(self.encoder.feature_names):
            mask = self.encoder.feature_index == index
            is_binary = bool(self.is_binary[mask].all())
            yield from self._expand_variable(name, x[:, mask], is_binary, step_numbers)
        for season in self.seasons:
            terms = build_fourier_terms(step_numbers, season, min(season // 2, self.max_harmonics))
            yield FeatureGroup(CALENDAR_SOURCE, terms, MIN_FOURIER_CYCLES * season)
        if self.uses_day_of_month:
            times = panel.frequency.to_times(panel.time_ordinals[span])
            for columns in build_day_of_month_features(times):
                yield FeatureGroup(CALENDAR_SOURCE, columns, MIN_DAY_OF_MONTH_HISTORY)
        if len(self.holidays):
            counts = count_holidays(panel, panel.time_ordinals[span], self.holidays)
            yield from self._expand_variable(HOLIDAY_SOURCE, counts[:, [1]], True, step_numbers)
            yield FeatureGroup(HOLIDAY_SOURCE, counts[:, [0, 2]])  # the adjacent periods

    def _expand_variable(
        self, name: str, x: np.ndarray, is_binary: bool, step_numbers: np.ndarray
    ) -> Iterator[FeatureGroup]:
        """Yield `x`, its smoothed lags, splines of both, and interactions with the time of day."""
        yield FeatureGroup(name, x)
        if x.shape[1] > self.max_expanded_categories:
            return
        lagged = pd.DataFrame(np.vstack([x[:1], x[:-1]]))
        smoothed = np.hstack([lagged.ewm(alpha=1 / steps).mean() for steps in self.time_constants])
        yield FeatureGroup(name, smoothed)
        basis = np.hstack([x, smoothed])
        if not is_binary:
            splines = np.hstack([np.abs(basis - knot) for knot in self.knots])
            yield FeatureGroup(name, splines)
            basis = np.hstack([basis, splines])
        if self.steps_per_day:
            harmonic_count = self.daily_harmonics[is_binary]
            daily = build_fourier_terms(step_numbers, self.steps_per_day, harmonic_count)
            yield FeatureGroup(name, (basis[:, :, None] * daily[:, None]).reshape(len(x), -1))


def encode_variables(encoder: Encoder, variables: pd.DataFrame) -> np.ndarray:
    """Encode exogenous `variables`. Unlike `Encoder.encode`, this accepts an empty `encoder`.

    It emits no warnings, since it runs for every fit and forecast on the same variables.
    """
    if not encoder.features:
        return np.zeros((len(variables), 0))
    with suppress_warnings():
        return encoder.encode(variables)


def _compute_numeric_scaling(x: np.ndarray) -> np.ndarray:
    """Use two standard deviations, so that a numeric variable spans about ±1 like a binary one."""
    return np.array([x.mean(axis=0), 2 * x.std(axis=0)])

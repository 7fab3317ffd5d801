"""The hyperparameters of the automatic method."""

from grnn_cli.errors import require_consistent
from grnn_cli.serializable import serializable


@serializable(
    "Recipe",
    keys={
        "max_history_length": "most_points",
        "max_horizon": "most_steps",
        "log_offset": "offset",
        "log_offset_threshold": "offset_until",
        "anomaly_threshold": "leap_size",
        "anomaly_quantile": "ordinary_share",
        "level_shift_ratio": "record",
        "min_anomaly_history": "fewest_for_leaps",
        "zero_demand_threshold": "idle_below",
        "intermittency_threshold": "sparse_from",
        "intermittency_window": "sparse_lately",
        "intermittent_variance_inflation": "sparse_doubt",
        "long_season_length": "long_season",
        "single_cycle_weight": "single_cycle_share",
        "loading_prior_std": "loading_spread",
        "grnn_spans": "spans",
        "grnn_weight_exponent": "sharpness",
        "grnn_reference_length": "sure_from",
        "evaluation_horizon": "judged_steps",
        "min_lag_count": "fewest_lags",
        "max_lag_count": "most_lags",
        "uses_seasonal_lags": "seasonal_lags",
        "recent_lag_count": "near_lags",
        "nonseasonal_lag_count": "lags_without_season",
        "max_cycle_count": "most_cycles",
        "reweighting_iterations": "reweightings",
        "backtest_origin_count": "trials",
        "autoregression_exponent": "autoregression_sharpness",
        "min_autoregression_history": "autoregression_from",
        "trend_windows": "line_points",
        "trend_significance": "straight_from",
        "durbin_watson_exponent": "roughness_power",
        "trend_odds_exponent": "line_sharpness",
        "trend_damping_horizon": "line_reach",
        "min_constant_run": "still_points",
        "min_drift_history": "drift_from",
        "drift_exponent": "drift_power",
    },
)
class AutoForecastConfig:
    """Lengths count time steps. A model file stores all values, so the defaults may be retuned."""

    max_history_length: int = 10_000  # or three seasons if that is more
    max_horizon: int = 400  # later steps keep this step's level, with their seasonal effects

    # The transform log(value + offset). Both values are relative to the series' mean magnitude.
    log_offset: float = 1.0  # for a series whose minimum is 0
    log_offset_threshold: float = 0.2  # the minimum from which no offset is added

    # Outliers and level shifts
    anomaly_threshold: float = 4.0  # times the quantile below; 0 disables detection
    anomaly_quantile: float = 0.9  # of the absolute changes
    level_shift_ratio: float = 2.0  # a level shift also exceeds this times the third largest change
    min_anomaly_history: int = 12

    # Intermittent demand
    zero_demand_threshold: float = 0.01  # relative to the mean magnitude
    intermittency_threshold: float = 0.15  # the fraction of irregular zeros that scores 1; 0: off
    intermittency_window: int = 48  # the latest points, which must still contain zeros
    rate_spans: tuple[int, ...] = (24, 72, 216)  # of the exponentially weighted demand rates
    intermittent_variance_inflation: float = 3.0  # of the noise in a seasonal pattern

    # Seasonality
    cycle_decay: float = 0.9  # the weight of a cycle relative to the next one
    long_season_length: int = 30  # from this length, each harmonic is shrunk separately
    single_cycle_weight: float = 0.25  # of a pattern that has been observed only once
    loading_prior_std: float = 0.3  # of a short series' factor on the shared pattern

    # The local GRNNs
    grnn_spans: tuple[int, ...] = (1, 3, 6, 12)  # of the level; there is one GRNN for each
    damping: float = 0.5  # the factor on a predicted change
    grnn_weight_exponent: float = 4.0  # a GRNN's weight is its error ** -exponent
    grnn_reference_length: int = 100  # longer series have more reliable errors: the exponent grows
    evaluation_horizon: int = 3  # over which those errors are measured

    # The global networks
    min_lag_count: int = 12  # they read three seasons of lags, within these bounds
    max_lag_count: int = 48
    uses_seasonal_lags: bool = True  # they also read the forecast steps one long season earlier

    # The autoregression
    recent_lag_count: int = 3
    nonseasonal_lag_count: int = 14  # replaces it for a series without seasons
    max_cycle_count: int = 7  # of a season's lags
    ridge: float = 50.0  # relative to the residual variance
    reweighting_iterations: int = 3
    backtest_origin_count: int = 12  # from which it is compared with a constant level
    level_spans: tuple[int, ...] = (1, 12)  # of that level; the better one is used
    autoregression_odds: float = 0.6  # of its weight in the blend, if both errors are equal
    autoregression_exponent: float = 3.0  # on the ratio of the errors
    min_autoregression_history: int = 14  # its weight rises from here to twice this length

    # The trend rules
    trend_windows: tuple[int, ...] = (18, 36)  # the latest points to which lines are fitted
    trend_significance: float = 3.5  # the trend's std over the residual std that gives even odds
    durbin_watson_exponent: float = 2.0  # penalizes autocorrelated residuals
    trend_odds_exponent: float = 8.0
    trend_damping_horizon: float = 36.0  # a trend adds at most this many steps of its slope
    min_constant_run: int = 9  # zero changes, or a season if longer, give a constant forecast
    min_drift_history: int = 8
    drift_exponent: float = 16.0  # the higher, the more linear a series must be for drift to apply

    def __post_init__(self) -> None:
        lengths = self.max_history_length, self.max_horizon, self.evaluation_horizon
        require_consistent(min(*lengths, *self.grnn_spans) > 0)

"""A global model: an ensemble of small MLPs that is trained on the windows of all series."""

import math

import numpy as np

from grnn_cli import parallel
from grnn_cli.forecasting.config import AutoForecastConfig
from grnn_cli.forecasting.decomposition import Decomposition
from grnn_cli.forecasting.histories import EPSILON, get_future_windows, get_past_windows
from grnn_cli.models.mlp.config import TrainingConfig
from grnn_cli.models.mlp.network import Architecture, Network, NetworkObjective
from grnn_cli.models.mlp.training import train_network

NETWORK_COUNT = 3
HIDDEN_SIZES = (64, 64)
BATCH_SIZE = 256
LEARNING_RATE = 5e-3
WEIGHT_DECAY = 1.0
INITIAL_WEIGHT_SCALE = 0.6  # a short training run retains much of the random initialization
MIN_UPDATES = 30
MAX_UPDATES = 2000
# Short series overfit quickly, so the number of passes is proportional to the mean series length.
POINTS_PER_PASS = 4
MAX_PASSES = 30
MAX_WINDOWS_PER_POINT = 4
MAX_WINDOW_COUNT = 200_000
MAX_TRAINING_CELLS = 1.5e7
TYPICAL_INPUT_COUNT = 50

PointIndices = tuple[np.ndarray, np.ndarray]  # rows and columns of a batch's histories


def build_window_features(
    decomposition: Decomposition, points: PointIndices, horizon: int, config: AutoForecastConfig
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the normalized inputs for the windows that end at `points`, their levels and scales.

    Saved networks were trained on exactly these inputs. Any change, including to a constant in
    this function, needs a field of `AutoForecastConfig`.
    """
    histories = decomposition.remainder
    values = histories.values
    rows, _ = points
    positions = histories.positions[points]
    change_counts = np.maximum(positions, 1)
    season = min(decomposition.seasons, default=1)
    lag_count = min(max(3 * season, config.min_lag_count), config.max_lag_count)
    windows = get_past_windows(values, lag_count)[points]
    levels = windows[:, -3 if season > 1 else -1 :].mean(axis=1, keepdims=True)

    # The scale is mostly the mean absolute change up to each point.
    total_changes = np.cumsum(np.abs(np.diff(values, prepend=values[:, :1])), axis=1)
    overall_change = total_changes[rows, -1] / (histories.lengths[rows] - 1)
    scales = 2 * (total_changes[points] / change_counts + 0.05 * overall_change + EPSILON)[:, None]

    drift = (values[points] - values[rows, 0]) / change_counts
    running_mean = np.cumsum(values * histories.is_valid, axis=1)[points] / (positions + 1)
    features = [windows - levels, 4 * drift, running_mean - levels[:, 0]]
    if season > 1:
        step_count = min(season, horizon, config.max_lag_count)
        features.append(get_future_windows(decomposition.seasonal_effects, step_count)[points])
    longest_season = max(decomposition.seasons, default=0)
    if config.uses_seasonal_lags and longest_season > lag_count:
        # The forecast steps one season earlier, relative to the three points before them.
        step_count = min(horizon, config.max_lag_count)
        previous = get_past_windows(values, longest_season + 3)[:, :, : 3 + step_count][points]
        features.append(previous[:, 3:] - previous[:, :3].mean(axis=1, keepdims=True))
    normalized = np.arcsinh((np.column_stack(features) / scales).astype(np.float32))
    filled_fraction = np.minimum(positions / lag_count, 1)
    log_scales = np.log(scales + 0.002) / 2 + 1
    context = np.column_stack([filled_fraction, log_scales])
    return np.hstack([normalized, context], dtype=np.float32), levels, scales


def fit_networks(
    decompositions: list[Decomposition], horizon: int, config: AutoForecastConfig, seed: int
) -> tuple[Network, ...]:
    """Train networks that predict all `horizon` steps at once, under the absolute loss."""
    point_count = sum((item.remainder.lengths - 1).sum() for item in decompositions)
    series_count = sum(len(item.remainder) for item in decompositions)
    max_windows = min(MAX_WINDOW_COUNT, MAX_TRAINING_CELLS / (horizon + TYPICAL_INPUT_COUNT))
    windows_per_point = min(MAX_WINDOWS_PER_POINT, max_windows / point_count)

    def build_examples(decomposition: Decomposition) -> tuple[np.ndarray, np.ndarray]:
        points = _sample_points(decomposition.remainder.lengths, windows_per_point)
        x, levels, scales = build_window_features(decomposition, points, horizon, config)
        future = get_future_windows(decomposition.remainder.values, horizon)[points]
        return x, ((future - levels) / scales).astype(np.float32)

    x, y = map(np.vstack, zip(*parallel.parallel_map(build_examples, decompositions), strict=True))
    architecture = Architecture((x.shape[1], *HIDDEN_SIZES, horizon), "relu", loss="absolute")
    pass_count = min(point_count / series_count / POINTS_PER_PASS, MAX_PASSES)
    update_count = min(max(pass_count * point_count / BATCH_SIZE, MIN_UPDATES), MAX_UPDATES)
    epochs = math.ceil(update_count / math.ceil(len(x) / BATCH_SIZE))

    def train_member(index: int) -> Network:
        rng = np.random.default_rng([seed, index])
        training_config = TrainingConfig(
            trainer="adam",
            epochs=epochs,
            learning_rate=LEARNING_RATE,
            batch_size=BATCH_SIZE,
            weight_decay=WEIGHT_DECAY,
            seed=int(rng.integers(2**31)),
        )
        initial_weights = INITIAL_WEIGHT_SCALE * architecture.initialize_weights(rng)
        run = train_network(NetworkObjective(architecture, x, y), initial_weights, training_config)
        return Network(architecture, run.weights, input_columns=np.arange(x.shape[1]))

    return tuple(parallel.parallel_map(train_member, range(NETWORK_COUNT), "Networks"))


def _sample_points(lengths: np.ndarray, windows_per_point: float) -> PointIndices:
    """Sample window ends deterministically, with a density that increases linearly in time."""
    counts = np.ceil((lengths - 1) * windows_per_point).astype(int)
    rows = np.repeat(np.arange(len(lengths)), counts)
    ranks = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    positions = ((lengths[rows] - 1) * np.sqrt((ranks + 0.5) / counts[rows])).astype(int)
    return rows, lengths.max() - lengths[rows] + positions


def forecast_with_networks(
    networks: tuple[Network, ...], decomposition: Decomposition, config: AutoForecastConfig
) -> np.ndarray:
    """Return the mean forecast of the remainder, over the horizon of the `networks`."""
    rows = np.arange(len(decomposition.remainder))
    last_points = rows, np.full(len(rows), decomposition.remainder.width - 1)
    horizon = networks[0].architecture.layer_sizes[-1]
    x, levels, scales = build_window_features(decomposition, last_points, horizon, config)
    return levels + scales * np.mean([network.predict(x) for network in networks], axis=0)

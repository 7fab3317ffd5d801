"""The timed tasks of grnn-cli. Like those of `peers`, each runs in a new process on all cores."""

import time
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import measure_min_seconds, run_requested_task
from benchmarks.synthetic import build_kernel_problem, generate_friedman, standardize_frame
from grnn_cli import estimators, parallel
from grnn_cli.io.loading import read_table
from grnn_cli.models.base import TrainingSet
from grnn_cli.models.ga_bp.initial_weights import build_initial_weights_problem
from grnn_cli.models.grnn.bandwidth import BandwidthTuner
from grnn_cli.models.grnn.leave_one_out import KernelStructure
from grnn_cli.models.grnn.regressor import KernelRegressor
from grnn_cli.models.mlp.config import TrainingConfig
from grnn_cli.models.mlp.network import Architecture, NetworkObjective
from grnn_cli.models.mlp.training import train_network
from grnn_cli.models.transforms import TrainingScaler
from grnn_cli.optimizers.genetic import GeneticAlgorithm
from grnn_cli.validation.splits import SplitConstraints


def _build_training_set(x: np.ndarray, y: np.ndarray) -> TrainingSet:
    feature_index = np.arange(x.shape[1])
    return TrainingSet(
        x=x,
        y=y[:, None],
        constraints=SplitConstraints(np.arange(len(x))),
        feature_names=tuple(map(str, feature_index)),
        feature_index=feature_index,
        is_indicator=np.zeros(x.shape[1], dtype=bool),
    )


def measure_kernel_prediction(feature_count: str) -> dict[str, float]:
    x, y, queries, sigma = build_kernel_problem(int(feature_count))
    model = estimators.GRNNRegressor(sigma=sigma).fit(x, y)
    return {"seconds": measure_min_seconds(lambda: model.predict(queries), repeat_count=4)}


def measure_bandwidth_search(train_path: str, test_path: str) -> dict[str, float]:
    """Time the per-feature bandwidth search without validation folds, as pyGRNN runs it."""
    train = pd.read_csv(train_path).to_numpy()
    test = pd.read_csv(test_path).to_numpy()
    training = _build_training_set(train[:, :-1], train[:, -1])
    scaler = TrainingScaler.fit(training, mode=None)

    def tune_regressor() -> KernelRegressor:
        scaled = scaler.transform(training)
        tuner = BandwidthTuner(scaled, fixed_sigma=None, max_linear_terms=0)
        parameters = tuner.tune(KernelStructure("per-feature", degree=0))
        return KernelRegressor(scaled.x, training.y, parameters)

    predictions = tune_regressor().estimate(scaler.feature_scaler.transform(test[:, :-1]))[0]
    errors = predictions - test[:, -1:]
    return {"seconds": measure_min_seconds(tune_regressor), "rmse": np.sqrt(np.mean(errors**2))}


def measure_levenberg_marquardt(path: str, goal: str) -> dict[str, float]:
    """Return the median time, over five seeds, to reach the training MSE `goal`.

    A run that stops above `goal` is restarted from new weights, and its time counts.
    """
    x, y = standardize_frame(pd.read_csv(path))
    architecture = Architecture((x.shape[1], 10, 1))
    config = TrainingConfig(trainer="lm", epochs=100, goal=float(goal))

    def train_to_goal(seed: int) -> None:
        rng = np.random.default_rng(seed)
        objective = NetworkObjective(architecture, x, y[:, None])
        while True:
            result = train_network(objective, architecture.initialize_weights(rng), config)
            if result.stop_reason == "goal reached":
                return

    seconds = [measure_min_seconds(partial(train_to_goal, seed), 2) for seed in range(5)]
    return {"seconds": np.median(seconds)}


def measure_adam() -> dict[str, float]:
    x, y = standardize_frame(generate_friedman(1000, 8))
    architecture = Architecture((8, 100, 1), "relu")
    config = TrainingConfig(trainer="adam", epochs=200, learning_rate=1e-3, batch_size=32)
    initial_weights = architecture.initialize_weights(np.random.default_rng(0))

    def run_training() -> None:
        train_network(NetworkObjective(architecture, x, y[:, None]), initial_weights, config)

    return {"seconds": measure_min_seconds(run_training)}


def measure_genetic_algorithm() -> dict[str, float]:
    x, y = standardize_frame(generate_friedman(1000, 8))
    training = _build_training_set(x, y)
    problem = build_initial_weights_problem(training, Architecture((8, 10, 1)), gene_range=None)
    rng = np.random.default_rng(0)
    optimizer = GeneticAlgorithm(
        population=50,
        generations=100,
        stagnation_limit=100,
        mutation_rate=0.05,
        mutation_scale=0.3,
        by_rank=False,
    )
    return {"seconds": measure_min_seconds(lambda: optimizer.minimize(problem, rng))}


def measure_csv_reading(path: str) -> dict[str, float]:
    def read_columns() -> list:
        table = read_table(path)
        return [(table.infer_type(name), table.get_numbers(name)) for name in table.column_names]

    return {"seconds": measure_min_seconds(read_columns)}


def measure_estimator(class_name: str, train_path: str, test_path: str) -> dict[str, float]:
    train = pd.read_csv(train_path)
    test = pd.read_csv(test_path)
    model = getattr(estimators, class_name)()
    started = time.perf_counter()
    model.fit(train.iloc[:, :-1], train.y).predict(test.iloc[:, :-1])
    return {"seconds": time.perf_counter() - started}


TASKS = {
    "kernel_prediction": measure_kernel_prediction,
    "bandwidth_search": measure_bandwidth_search,
    "levenberg_marquardt": measure_levenberg_marquardt,
    "adam": measure_adam,
    "genetic": measure_genetic_algorithm,
    "read": measure_csv_reading,
    "estimator": measure_estimator,
}

if __name__ == "__main__":
    with parallel.use_workers():
        run_requested_task(TASKS)

"""The timed tasks of the peer libraries. Each runs in a new process on all cores."""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import measure_min_seconds, run_requested_task
from benchmarks.synthetic import build_kernel_problem, generate_friedman, standardize_frame


def _load_split(train_path: str, test_path: str) -> tuple[np.ndarray, ...]:
    """Return x_train, y_train, x_test and y_test: one-hot encoded, imputed and standardized."""
    frames = [pd.read_csv(path) for path in (train_path, test_path)]
    combined = pd.concat(frames, ignore_index=True)
    train_count = len(frames[0])
    x = combined.iloc[:, :-1]
    y = combined.iloc[:, -1].to_numpy()
    features = [name for name in x if x[name].dtype.kind in "if" or x[name].nunique() < 50]
    x = pd.get_dummies(x[features], dtype=float)
    x = x.fillna(x[:train_count].median())
    scale = x[:train_count].std().where(x[:train_count].nunique() > 1, 1)
    x = ((x - x[:train_count].mean()) / scale).to_numpy()
    return x[:train_count], y[:train_count], x[train_count:], y[train_count:]


def _fit_and_score(
    regressor: Any, classifier: Any, train_path: str, test_path: str
) -> dict[str, float]:
    x, y, x_test, y_true = _load_split(train_path, test_path)
    started = time.perf_counter()
    if y.dtype.kind in "if":
        model = regressor().fit(x, (y - y.mean()) / y.std())
        seconds = time.perf_counter() - started
        errors = model.predict(x_test) * y.std() + y.mean() - y_true
        return {"seconds": seconds, "rmse": float(np.sqrt(np.mean(errors**2)))}
    model = classifier().fit(x, y)
    seconds = time.perf_counter() - started
    probabilities = model.predict_proba(x_test)
    is_true_class = y_true[:, None] == model.classes_
    accuracy = is_true_class[np.arange(len(probabilities)), probabilities.argmax(axis=1)].mean()
    log_loss = -np.log(probabilities[is_true_class]).mean()
    return {"seconds": seconds, "accuracy": accuracy, "log_loss": log_loss}


def run_catboost(train_path: str, test_path: str) -> dict[str, float]:
    from catboost import CatBoostClassifier, CatBoostRegressor

    options = {"verbose": 0, "allow_writing_files": False}
    return _fit_and_score(
        lambda: CatBoostRegressor(**options),
        lambda: CatBoostClassifier(**options),
        train_path,
        test_path,
    )


def run_linear_model(train_path: str, test_path: str) -> dict[str, float]:
    from sklearn.linear_model import LinearRegression, LogisticRegression

    return _fit_and_score(
        LinearRegression, lambda: LogisticRegression(max_iter=1000), train_path, test_path
    )


def run_mlp(train_path: str, test_path: str) -> dict[str, float]:
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    return _fit_and_score(MLPRegressor, MLPClassifier, train_path, test_path)


def run_pygrnn(train_path: str, test_path: str) -> dict[str, float]:
    """Fit and score pyGRNN with its per-feature bandwidth search."""
    from pyGRNN import GRNN

    return _fit_and_score(GRNN, None, train_path, test_path)


def measure_kernel_prediction(library: str, feature_count: str) -> dict[str, float]:
    x, y, queries, sigma = build_kernel_problem(int(feature_count))
    blocks = np.split(queries, 40)
    if library == "pyGRNN":
        from pyGRNN import GRNN

        predict = GRNN(sigma=sigma, calibration="None").fit(x, y).predict
    else:
        import jax

        jax.config.update("jax_enable_x64", True)
        rows = jax.numpy.array(x)
        values = jax.numpy.array(np.column_stack([y, np.ones(len(y))]))

        @jax.jit
        def predict(block: Any) -> Any:
            # The squared norm of a query cancels in the ratio, which leaves one matrix product.
            logits = (block @ rows.T - (rows**2).sum(axis=1) / 2) / sigma**2
            sums = jax.numpy.exp(logits - logits.max(axis=1, keepdims=True)) @ values
            return sums[:, 0] / sums[:, 1]

        # JAX's speed depends on the block size, so the fastest size is used.
        partitions = [np.split(queries, count) for count in (10, 40, 160, 625)]
        blocks = min(
            partitions,
            key=lambda candidate: measure_min_seconds(
                lambda: [np.asarray(predict(block)) for block in candidate], 2
            ),
        )
    return {
        "seconds": measure_min_seconds(lambda: [np.asarray(predict(block)) for block in blocks], 2)
    }


def measure_lbfgs(path: str) -> dict[str, float]:
    from sklearn.neural_network import MLPRegressor

    x, y = standardize_frame(pd.read_csv(path))
    options = {"activation": "tanh", "solver": "lbfgs", "max_iter": 500, "tol": 0, "alpha": 0}
    models = [
        MLPRegressor(hidden_layer_sizes=10, random_state=seed, **options) for seed in range(5)
    ]
    seconds = [measure_min_seconds(lambda model=model: model.fit(x, y), 2) for model in models]
    errors = [np.mean((model.predict(x) - y) ** 2) for model in models]
    return {"seconds": np.median(seconds), "error": np.median(errors)}


def measure_adam() -> dict[str, float]:
    from sklearn.neural_network import MLPRegressor

    x, y = standardize_frame(generate_friedman(1000, 8))
    model = MLPRegressor(batch_size=32, max_iter=200, n_iter_no_change=200)
    return {"seconds": measure_min_seconds(lambda: model.fit(x, y))}


def measure_genetic_algorithm() -> dict[str, float]:
    import pygad

    x, y = standardize_frame(generate_friedman(1000, 8))

    def compute_fitness(_: Any, genes: np.ndarray, __: int) -> float:
        hidden = np.tanh(x @ genes[:80].reshape(8, 10) + genes[80:90])
        return 1 / np.mean((hidden @ genes[90:100] + genes[100] - y) ** 2)

    def run_generations() -> None:
        sizes = {
            "num_generations": 100,
            "sol_per_pop": 50,
            "num_parents_mating": 50,
            "num_genes": 101,
        }
        operators = {"parent_selection_type": "rws", "crossover_type": "two_points"}
        pygad.GA(fitness_func=compute_fitness, mutation_percent_genes=5, **sizes, **operators).run()

    return {"seconds": measure_min_seconds(run_generations)}


def run_statsforecast(
    name: str, seasons: str, horizon: str, input_path: str, output_path: str
) -> dict[str, float]:
    """Forecast with the statsforecast model `name` and the comma-separated `seasons`.

    MSTL first removes multiple seasons, or one over 24, as the library's authors advise.
    """
    from statsforecast import StatsForecast, models

    lengths = [int(season) for season in seasons.split(",")]
    model_class = getattr(models, name)
    if len(lengths) > 1 or lengths[0] > 24:
        trend = model_class(model="ZZN") if name == "AutoETS" else model_class()
        model = models.MSTL(lengths, trend_forecaster=trend, alias="prediction")
    else:
        model = model_class(season_length=lengths[0], alias="prediction")
    runner = StatsForecast([model], freq=1, n_jobs=-1, fallback_model=models.Naive())
    runner.forecast(df=pd.read_csv(input_path), h=int(horizon)).to_csv(output_path, index=False)
    return {}


def run_chronos(context: str, horizon: str, input_path: str, output_path: str) -> dict[str, float]:
    """Forecast Chronos-2's median from the last `context` points, timed after a warm-up call.

    Trailing rows with a missing y hold the future values of the exogenous variables.
    """
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    tasks = []
    for _, rows in pd.read_csv(input_path).groupby("unique_id"):
        past = rows[rows.y.notna()].tail(int(context))
        future = rows[rows.y.isna()]
        task: dict[str, Any] = {"target": past.y.to_numpy()}
        if exogenous := [name for name in rows if name not in ("unique_id", "ds", "y")]:
            task["past_covariates"] = {name: past[name].to_numpy(float) for name in exogenous}
            task["future_covariates"] = {name: future[name].to_numpy(float) for name in exogenous}
        tasks.append(task)
    pipeline.predict_quantiles(tasks[:1], int(horizon), [0.5])
    started = time.perf_counter()
    medians, _ = pipeline.predict_quantiles(tasks, int(horizon), [0.5], batch_size=32)
    seconds = time.perf_counter() - started
    values = np.concatenate([median.numpy().ravel() for median in medians])
    pd.DataFrame({"prediction": values}).to_csv(output_path, index=False)
    return {"seconds": seconds}


def measure_csv_reading(path: str) -> dict[str, float]:
    return {"seconds": measure_min_seconds(lambda: pd.read_csv(path))}


TASKS = {
    "catboost": run_catboost,
    "logistic": run_linear_model,
    "mlp": run_mlp,
    "pygrnn": run_pygrnn,
    "kernel_prediction": measure_kernel_prediction,
    "lbfgs": measure_lbfgs,
    "adam": measure_adam,
    "genetic": measure_genetic_algorithm,
    "statsforecast": run_statsforecast,
    "chronos": run_chronos,
    "read": measure_csv_reading,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_requested_task(TASKS)

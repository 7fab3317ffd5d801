"""Accuracy, time and memory of the `forecast` command, compared with the peers."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import (
    DATA_DIRECTORY,
    OUTPUT_DIRECTORY,
    Rows,
    run_cli,
    run_sections,
    run_task,
)
from grnn_cli.evaluation.metrics import compute_smape

SERIES_DIRECTORY = DATA_DIRECTORY / "series"
PEERS = ("AutoETS", "AutoTheta")
CHRONOS = "Chronos-2"
CHRONOS_CONTEXT_LENGTH = 1024
# File name, horizon, and stride between forecast origins.
SINGLE_SERIES = (
    ("airline_passengers", 12, 6),
    ("sunspots_yearly", 10, 8),
    ("melbourne_min_temp", 14, 45),
    ("bike_sharing_daily", 14, 21),
)
ORIGIN_COUNT = 10
LOAD_DAYS = range(130, 341, 30)
LOAD_HISTORY_DAYS = 120


@dataclass(frozen=True)
class Collection:
    """Time series whose last `horizon` points are the test set."""

    name: str
    series: list[np.ndarray]
    season: int
    horizon: int

    @property
    def y_true(self) -> np.ndarray:
        return np.concatenate([values[-self.horizon :] for values in self.series])

    def compute_mase(self, forecast: np.ndarray) -> float:
        """Return the mean MASE of `forecast`, scaled by the in-sample seasonal naive error."""
        histories = (values[: -self.horizon] for values in self.series)
        scales = [np.abs(y[self.season :] - y[: -self.season]).mean() for y in histories]
        return np.mean(np.abs(forecast - self.y_true) / np.repeat(scales, self.horizon)).item()

    def write_csv(self, split: str = "history") -> Path:
        frames = [
            pd.DataFrame({"unique_id": f"s{index:06}", "ds": range(1, len(y) + 1), "y": y})
            for index, y in enumerate(self.series)
        ]
        rows = slice(-self.horizon) if split == "history" else slice(-self.horizon, None)
        path = OUTPUT_DIRECTORY / f"{split}.csv"
        pd.concat([frame[rows] for frame in frames]).to_csv(path, index=False)
        return path

    def prepare_arguments(self) -> list[Any]:
        """Write the history file, and return the arguments of `forecast` for it."""
        columns = ["--id", "unique_id", "--time", "ds"]
        return [self.write_csv(), *columns, "--season", self.season, "--horizon", self.horizon]


def run_forecast(*flags: Any) -> dict[str, Any]:
    run = run_cli("forecast", *flags, "-o", OUTPUT_DIRECTORY / "ours.csv", "--json", "--quiet")
    forecast = pd.read_csv(OUTPUT_DIRECTORY / "ours.csv")["prediction"].to_numpy()
    return run._asdict() | {"forecast": forecast, "result": json.loads(run.output)}


def run_peer(
    name: str,
    input_path: Path,
    seasons: list[int],
    horizon: int,
    context_length: int = CHRONOS_CONTEXT_LENGTH,
) -> dict[str, Any]:
    """Forecast with the peer `name`. `seasons` are those that grnn-cli was given or inferred."""
    season_list = ",".join(map(str, seasons or [1]))
    output_path = OUTPUT_DIRECTORY / "peer.csv"
    task = ("chronos", context_length) if name == CHRONOS else ("statsforecast", name, season_list)
    result = run_task("peers", *task, horizon, input_path, output_path)
    # grnn-cli also clips its forecasts at zero on these datasets.
    forecast = pd.read_csv(output_path)["prediction"].clip(lower=0)
    return {
        "seconds": result.get("seconds", result["process_seconds"]),
        "forecast": forecast.tolist(),
    }


def add_peer_runs(names: tuple[str, ...], data: Collection, run: dict[str, Any]) -> dict[str, Any]:
    """Return grnn-cli's `run` and the runs of the peers in `names`, by forecaster name."""
    seasons = run["result"]["series"]["seasons"]
    input_path = data.write_csv()
    return {"grnn-cli": run} | {
        name: run_peer(name, input_path, seasons, data.horizon) for name in names
    }


def read_series(name: str) -> list[np.ndarray]:
    rows = pd.concat([pd.read_csv(find_file(name, split)) for split in ("train", "test")])
    return [values.to_numpy(float) for _, values in rows.groupby("unique_id")["y"]]


def find_file(name: str, split: str) -> Path:
    return next(SERIES_DIRECTORY.glob(f"{name}_{split}.csv*"))


def measure_collections() -> Rows:
    """Collections: sMAPE, and seconds for the whole command"""
    m3 = read_series("m3_monthly")

    def sum_periods(months: int) -> list[np.ndarray]:
        return [y[len(y) % months :].reshape(-1, months).sum(axis=1) for y in m3]

    for data in (
        Collection("M3 monthly", m3, season=12, horizon=18),
        Collection("NN3", read_series("nn3"), season=12, horizon=18),
        Collection("M3 monthly, summed to quarters", sum_periods(3), season=4, horizon=6),
        Collection("M3 monthly, summed to years", sum_periods(12), season=1, horizon=2),
        Collection("M3 monthly, no season", m3, season=1, horizon=18),
        Collection("M3 monthly, last 14 points", [y[-32:-12] for y in m3], season=12, horizon=6),
    ):
        result = add_peer_runs(PEERS, data, run_forecast(*data.prepare_arguments()))
        row = {"Data": data.name, "Series": f"{len(data.series):,}", "Horizon": str(data.horizon)}
        for name, run in result.items():
            smape = compute_smape(data.y_true, np.array(run["forecast"]))
            row[name] = f"{smape:.2f} in {run['seconds']:.1f} s"
        ratio = result["grnn-cli"]["seconds"] / result["AutoTheta"]["seconds"]
        yield row | {"Our time over AutoTheta's": f"{ratio:.2f}×"}


def measure_m4() -> Rows:
    """M4: MASE, and seconds for the whole process (for Chronos-2, the predictions only)"""
    for name, scale_lag, horizon in (("m4_hourly", 24, 48), ("m4_weekly", 1, 13)):
        data = Collection(name, read_series(name), season=scale_lag, horizon=horizon)
        run = run_forecast(find_file(name, "train"), "--id", "unique_id", "--horizon", horizon)
        row = {"Data": name, "Series": f"{len(data.series):,}", "Horizon": str(horizon)}
        for model, result in add_peer_runs((CHRONOS, "AutoTheta"), data, run).items():
            row[model] = f"{data.compute_mase(result['forecast']):.3f} in {result['seconds']:.1f} s"
        yield row


def measure_load_forecasts() -> Rows:
    """Victoria's load a day ahead: MAE, and seconds for each forecast"""
    rows = pd.read_csv(SERIES_DIRECTORY / "victoria_load.csv").rename(
        columns={"time": "ds", "demand": "y"}
    )
    for exogenous in (["temperature", "workday"], []):
        frames = []
        runs = []
        y_true = []
        for day in LOAD_DAYS:
            frame = rows.loc[
                24 * (day - LOAD_HISTORY_DAYS) : 24 * day + 23, ["ds", *exogenous, "y"]
            ]
            y_true += frame.y[-24:].tolist()
            frame = frame.assign(y=frame.y[:-24])
            frame.to_csv(OUTPUT_DIRECTORY / "single.csv", index=False)
            runs.append(run_forecast(OUTPUT_DIRECTORY / "single.csv", "--horizon", 24))
            frames.append(frame.assign(unique_id=day))
        pd.concat(frames).to_csv(OUTPUT_DIRECTORY / "history.csv", index=False)
        combined_run = {
            "forecast": np.concatenate([run["forecast"] for run in runs]),
            "seconds": sum(run["seconds"] for run in runs),
        }
        peer_run = run_peer(
            CHRONOS, OUTPUT_DIRECTORY / "history.csv", [], 24, 24 * LOAD_HISTORY_DAYS
        )
        row = {"Known ahead": " and ".join(exogenous) or "nothing"}
        for model, result in {"grnn-cli": combined_run, CHRONOS: peer_run}.items():
            error = np.abs(np.subtract(result["forecast"], y_true)).mean()
            row[model] = f"{error:.3f} in {result['seconds'] / len(runs):.1f} s"
        yield row


def measure_single_series() -> Rows:
    """Single series: sMAPE over several origins, each forecast separately"""
    for name, horizon, stride in SINGLE_SERIES:
        rows = pd.read_csv(SERIES_DIRECTORY / f"{name}.csv").iloc[:, [0, -1]]
        stops = [len(rows) - stride * index for index in range(ORIGIN_COUNT)]
        runs = []
        data = Collection(
            name, [rows.iloc[:stop, 1].to_numpy(float) for stop in stops], season=1, horizon=horizon
        )
        for stop in stops:
            rows[: stop - horizon].to_csv(OUTPUT_DIRECTORY / "single.csv", index=False)
            runs.append(run_forecast(OUTPUT_DIRECTORY / "single.csv", "--horizon", horizon))
        combined_run = runs[-1] | {"forecast": np.concatenate([run["forecast"] for run in runs])}
        row = {"Data": name, "Origins": str(len(stops)), "Horizon": str(horizon)}
        for model, result in add_peer_runs(PEERS, data, combined_run).items():
            row[model] = f"{compute_smape(data.y_true, np.array(result['forecast'])):.2f}"
        yield row


def measure_interval_coverage() -> Rows:
    """Interval coverage on the test points of M3 monthly"""
    data = Collection("M3 monthly", read_series("m3_monthly"), season=12, horizon=18)
    run = run_forecast(
        *data.prepare_arguments(), "--test", data.write_csv("test"), "--interval", "0.8,0.9,0.95"
    )
    for result in run["result"]["interval"]["levels"]:
        yield {"Nominal": f"{result['level']:.0%}", "Covered": f"{result['coverage']:.1%}"}


def measure_scaling() -> Rows:
    """Time and memory of the whole command"""
    m3 = read_series("m3_monthly")
    rng = np.random.default_rng(0)
    noisy_copies = [y * rng.lognormal(0, 0.02, len(y)) for y in m3 * 10]
    hours = pd.date_range("2015", periods=100_000, freq="h")
    load = 50 + 10 * np.sin(hours.hour * np.pi / 12) - 8 * (hours.day_of_week > 4)
    rows = pd.DataFrame({"hour": hours, "load": load + rng.normal(size=len(hours))})
    rows.to_csv(OUTPUT_DIRECTORY / "hourly.csv", index=False)
    runs = {
        "M3 monthly": run_forecast(*Collection("", m3, season=12, horizon=18).prepare_arguments()),
        "Ten noisy copies of it": run_forecast(
            *Collection("", noisy_copies, season=12, horizon=18).prepare_arguments()
        ),
        "Synthetic hours, a week ahead": run_forecast(
            OUTPUT_DIRECTORY / "hourly.csv", "--horizon", 168
        ),
    }
    for name, run in runs.items():
        yield {
            "Data": name,
            "Series": f"{run['result']['series']['count']:,}",
            "Points": f"{run['result']['data']['rows']:,}",
            "Seconds": f"{run['seconds']:.1f}",
            "Peak MB": f"{run['megabytes']:.0f}",
        }


SECTIONS = {
    "collections": measure_collections,
    "m4": measure_m4,
    "load": measure_load_forecasts,
    "singles": measure_single_series,
    "intervals": measure_interval_coverage,
    "scale": measure_scaling,
}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)

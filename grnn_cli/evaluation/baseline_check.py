"""The `check` command: compare a result's metrics with a baseline result and with fixed limits."""

import gzip
import json
import math
import sys
import zlib
from pathlib import Path
from typing import Any

from grnn_cli.errors import InputError
from grnn_cli.evaluation.metrics import METRICS, SPLIT_NAMES, Metric
from grnn_cli.formatting import format_list
from grnn_cli.options.commands import CheckOptions
from grnn_cli.options.experiment import NAIVE_BASELINES, ExperimentConfig
from grnn_cli.serialization.json_values import RESULT_FORMAT_VERSION, to_jsonable

JsonObject = dict[str, Any]

# Accuracy alone is insensitive to a rare class. Other tasks are checked by RMSE.
DEFAULT_METRICS = {"classification": ["accuracy", "log_loss"]}
# The errors of these models change with the data, not with model quality.
REFERENCE_MODELS = (*NAIVE_BASELINES, "restarts")
ROUNDING_TOLERANCE = 1e-12  # relative to the limit


def check_result(path: str, options: CheckOptions) -> JsonObject:
    """Run the checks of `options` on the result in `path`, and return the JSON output."""
    new = read_result(path)
    checks = []
    differences = []
    skipped_models = []
    if options.baseline:
        old = read_result(options.baseline)
        _require_same_problem(old, new, options.baseline, path)
        differences = _find_differences(old, new)
        models = _select_models(old, options)
        if not options.model:
            skipped_models = [model for model in old["models"] if model not in models]
        for model in models:
            checks += _compare_with_baseline(old, new, model, options)
    limited_model = options.model or str(new.get("best"))
    checks += [_check_limit(new, limited_model, "max", text) for text in options.max]
    checks += [_check_limit(new, limited_model, "min", text) for text in options.min]
    return {
        "passed": all(check["passed"] for check in checks),
        "checks": checks,
        "skipped_models": skipped_models,
        "differences": differences,
        "notices": _describe_differences(differences),
    }


def read_result(path: str) -> JsonObject:
    """Read a file that --result wrote. The path "-" is standard input."""
    try:
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
        result = json.loads(gzip.decompress(content) if path.lower().endswith(".gz") else content)
        models = result["models"]
        if not models or not all(isinstance(model, dict) for model in models.values()):
            raise ValueError("no models")
        is_newer = result.get("format_version", RESULT_FORMAT_VERSION) > RESULT_FORMAT_VERSION
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a grnn-cli result. Create one with --result.") from error
    if is_newer:
        raise InputError(f"{path} comes from a newer grnn-cli. Upgrade grnn-cli.")
    return result


def _select_models(baseline: JsonObject, options: CheckOptions) -> list[str]:
    available = list(baseline["models"])
    if options.model:
        if options.model not in available:
            raise InputError(
                f"{options.baseline} has no model {options.model!r}. "
                f"Its models are {format_list(available)}."
            )
        return [options.model]
    models = [model for model in available if model not in REFERENCE_MODELS]
    if not models:
        raise InputError(
            f"{options.baseline} has only reference models ({format_list(available)}), which are "
            f"not compared by default. Select one, as in --model {available[0]}."
        )
    return models


def _compare_with_baseline(
    old: JsonObject, new: JsonObject, model: str, options: CheckOptions
) -> list[JsonObject]:
    """Return one check per metric, whose limit is the old value worsened by the tolerance."""
    default_metrics = DEFAULT_METRICS.get(str(old.get("task")), ["rmse"])
    metrics = [options.metric] if options.metric else default_metrics
    available_metrics = [name for name in metrics if _get_score(old, model, name) is not None]
    # Format 1 stores a cross-validation's score as the mean over its folds.
    averages_runs = old.get("format_version") == 1 or new.get("format_version") == 1
    checks = []
    for metric in available_metrics or metrics[:1]:
        old_value = _get_score(old, model, metric, averages_runs)
        new_value = _get_score(new, model, metric, averages_runs)
        rule = "min" if _get_metric(metric).optimum == "high" else "max"
        limit = None
        if old_value is not None:
            tolerance = abs(old_value) * options.tolerance_fraction
            limit = old_value + tolerance if rule == "max" else old_value - tolerance
        checks.append(_build_check(new, model, metric, rule, limit, new_value, old_value))
    return checks


def _check_limit(result: JsonObject, model: str, rule: str, text: str) -> JsonObject:
    """Check one --max or --min (`rule`), whose `text` is METRIC=NUMBER."""
    metric, _, number = text.partition("=")
    try:
        if not math.isfinite(limit := float(number)):
            raise ValueError(number)
    except ValueError:
        raise InputError(f"--{rule} takes METRIC=NUMBER, as in rmse=5; got {text!r}.") from None
    metric = metric.strip()
    if limit < 0 and _is_absolute(metric):
        raise InputError(
            f"--{rule} {text}: the absolute value of {metric} is checked, so its limit "
            f"cannot be negative. Use --max {metric}={-limit:g}."
        )
    return _build_check(result, model, metric, rule, limit, _get_score(result, model, metric))


def _build_check(
    result: JsonObject,
    model: str,
    metric: str,
    rule: str,
    limit: float | None,
    new_value: float | None,
    old_value: float | None = None,
) -> JsonObject:
    if model not in result["models"]:
        status = "model missing"
    elif new_value is None:
        status = "no value"
    elif limit is None:
        status = "no baseline value"
    else:
        violation = new_value - limit if rule == "max" else limit - new_value
        status = "ok" if violation <= ROUNDING_TOLERANCE * abs(limit) else "worse"
    change_percent = None
    if old_value and new_value is not None:
        change_percent = 100 * (new_value - old_value) / abs(old_value)
    return {
        "model": model,
        "metric": metric,
        "old": old_value,
        "new": new_value,
        "change_percent": change_percent,
        "rule": rule,
        "limit": limit,
        "status": status,
        "passed": status == "ok",
        "absolute": _is_absolute(metric),
    }


def _parse_metric(text: str) -> tuple[str, str]:
    """Return the split and the metric name of a text such as "rmse" or "validation.rmse"."""
    split, _, name = text.strip().lower().rpartition(".")
    split = split or "test"
    if name not in METRICS or split not in SPLIT_NAMES:
        raise InputError(
            f"{text!r} is not a metric. Give one of {', '.join(sorted(METRICS))}. "
            "For a split other than test, add a prefix, as in validation.rmse."
        )
    return split, name


def _get_metric(text: str) -> Metric:
    _, name = _parse_metric(text)
    return METRICS[name]


def _is_absolute(metric: str) -> bool:
    """Whether the metric is signed with an optimum of 0, so that its absolute value is checked."""
    return _get_metric(metric).optimum == "zero"


def _get_score(
    result: JsonObject, model: str, metric: str, averages_runs: bool = False
) -> float | None:
    """Return the value that is checked, or None if it is absent or not a finite number."""
    split, name = _parse_metric(metric)
    model_result = result["models"].get(model, {})
    runs = (averages_runs and model_result.get("runs")) or [model_result]
    try:
        values = [run[split][name] for run in runs]
    except KeyError, TypeError:
        return None
    if not all(type(value) in (int, float) and math.isfinite(value) for value in values):
        return None
    mean = sum(values) / len(values)
    return abs(mean) if _is_absolute(metric) else mean


def _get_section(result: JsonObject, name: str) -> JsonObject:
    section = result.get(name)
    return section if isinstance(section, dict) else {}


def _get_column_names(result: JsonObject, role: str) -> list[str]:
    names = _get_section(result, "data").get(role)
    return [str(name) for name in names] if isinstance(names, list) else []


def _normalize_names(names: list[str]) -> list[str]:
    """Ignore order, and the letter case and spacing that --target also ignores."""
    return sorted(" ".join(name.split()).casefold() for name in names)


def _require_same_problem(old: JsonObject, new: JsonObject, old_path: str, new_path: str) -> None:
    """Raise InputError if the task or the targets differ. An absent field is not compared."""
    old_targets = _get_column_names(old, "targets")
    new_targets = _get_column_names(new, "targets")
    if old.get("task") and new.get("task") and old["task"] != new["task"]:
        field = "task"
    elif (
        old_targets
        and new_targets
        and (
            _normalize_names(old_targets) != _normalize_names(new_targets)
            # One table can have both "t" and "T".
            or set(old_targets) & set(_get_column_names(new, "features"))
        )
    ):
        field = "target"
    else:
        return
    raise InputError(
        f"The baseline has a different {field}: {_describe_problem(old, old_path)}, but "
        f"{_describe_problem(new, new_path)}. Give a --baseline with the same task and target."
    )


def _describe_problem(result: JsonObject, path: str) -> str:
    source = "standard input" if path == "-" else path
    targets = _get_column_names(result, "targets")
    description = f"{source} is a {result.get('task', 'grnn-cli')} result"
    return f"{description} for {format_list(targets, len(targets))}" if targets else description


def _get_conditions(result: JsonObject) -> dict[str, JsonObject]:
    """Return the fields that affect the scores, by section."""
    data = _get_section(result, "data")
    series = _get_section(result, "series")
    # An option that an older release did not have counts as its default.
    settings = ExperimentConfig("").get_settings() | _get_section(result, "settings")
    scoring = {"scored_on": result.get("scored_on")}
    if positive := _get_section(result, "positive"):
        scoring["positive_class"] = positive.get("label")
    conditions = {
        "data": {key: value for key, value in data.items() if key not in ("file", "layout")},
        "series": {key: series[key] for key in ("count", "frequency", "season") if key in series},
        "settings": settings | {"command": result.get("command")},
        "scoring": scoring,
    }
    return to_jsonable(conditions)


def _find_differences(old: JsonObject, new: JsonObject) -> list[JsonObject]:
    new_conditions = _get_conditions(new)
    return [
        {"section": section, "key": key, "old": old_value, "new": new_conditions[section][key]}
        for section, old_values in _get_conditions(old).items()
        for key, old_value in old_values.items()
        if new_conditions[section].get(key, old_value) != old_value
    ]


def _describe_differences(differences: list[JsonObject]) -> list[str]:
    messages = []
    for section in "data", "series", "settings":
        if keys := [item["key"] for item in differences if item["section"] == section]:
            messages.append(
                f"The {section} differ from the baseline's: {format_list(keys, quoted=False)}."
            )
    for item in differences:
        if item["key"] == "scored_on":
            messages.append(f"The baseline was scored on {item['old']}.")
        elif item["key"] == "positive_class":
            messages.append(f"The baseline's positive class is {item['old']!r}.")
    return messages

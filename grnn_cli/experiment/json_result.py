"""The JSON form of an experiment's result, for --json and --result."""

from typing import Any

from grnn_cli import __version__
from grnn_cli.experiment.result import ExperimentResult, ModelResult
from grnn_cli.serialization.json_values import (
    RESULT_FORMAT_VERSION,
    get_json_fields,
    to_json_records,
    to_jsonable,
)


def build_json_result(
    result: ExperimentResult, elapsed_seconds: float | None = None
) -> dict[str, Any]:
    """Return the document that docs/results.md describes. Keys that do not apply are omitted."""
    config = result.config
    document = {
        "format_version": RESULT_FORMAT_VERSION,
        "version": __version__,
        "command": config.command,
        "command_line": config.format_command_line(),
        "task": result.task,
        "seed": config.evaluation.seed,
        "data": result.data,
        "settings": config.get_settings(),
        "series": result.series,
        "scored_on": result.scored_on,
        "models": {name: _build_model_json(model) for name, model in result.models.items()},
        "metric": result.metric,
        "best": result.best_model,
        "written": result.selected_model,
        "positive": result.positive,
        "comparisons": result.comparisons or None,
        "interval": result.interval,
        "predictions": to_json_records(result.predictions) if result.predicts_new_rows else None,
        "explanations": result.neighbors,
        "windows": result.similar_windows,
        "notices": result.warnings,
        "seconds": elapsed_seconds,
    }
    return to_jsonable({key: value for key, value in document.items() if value is not None})


def _build_model_json(model: ModelResult) -> dict[str, Any]:
    """The scores of each split become top-level keys. `description` is only for display."""
    fields = get_json_fields(model)
    del fields["description"]
    return fields.pop("scores") | fields

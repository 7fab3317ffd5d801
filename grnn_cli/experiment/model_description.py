"""Descriptions of fitted hyperparameters, for a new result and for a saved model."""

from dataclasses import replace
from typing import Any

from grnn_cli.models.base import ModelDescription
from grnn_cli.options.registry import CLASSIFICATION, get_learner_class


def describe_model(
    name: str, details: dict[str, Any], task: str, forecast_method: str | None
) -> ModelDescription:
    """Describe the model `name` from its JSON `details`. `forecast_method` is None for a table."""
    if not details:
        return ModelDescription()
    if forecast_method == "automatic" and name == "grnn":
        return ModelDescription(f"{len(details['spans'])} local GRNNs, fitted to each series")
    if forecast_method == "automatic" and name != "blend":
        return ModelDescription(f"{details['pooled']} global networks, fitted to all series")
    loss_name = "log loss" if task == CLASSIFICATION else "MSE"
    description = get_learner_class(name).describe(details, loss_name)
    if details.get("autoregression"):
        return ModelDescription(f"{description.summary}; combined with an autoregressive model")
    tables = tuple(replace(table, title=f"{name} {table.title}") for table in description.tables)
    return replace(description, tables=tables)

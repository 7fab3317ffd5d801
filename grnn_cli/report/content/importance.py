"""Tables and charts of permutation importance, sorted by that of the selected model."""

from collections.abc import Iterator

import pandas as pd

from grnn_cli.experiment.result import ExperimentResult
from grnn_cli.options.registry import CLASSIFICATION
from grnn_cli.report.elements import Bar, Chart, DisplayNames, build_bar_chart, get_model_color
from grnn_cli.section import MAX_DISPLAYED_ROWS, Section, build_table, describe_truncation

MAX_BAR_COUNT = 15
FEATURELESS_MODELS = ("mean", "naive")


def build_importance_sections(
    result: ExperimentResult, includes_all_models: bool = False
) -> list[Section]:
    """Return one table per target, with a column for the selected model or for every model."""
    selected = result.selected_model
    models = [selected]
    if includes_all_models:
        models += [name for name in result.models if name not in (selected, *FEATURELESS_MODELS)]
    sections = []
    for target in result.data.targets:
        features = list(_rank_features(result, selected, target))
        if not features:
            continue
        by_model = {
            name: ranking for name in models if (ranking := _rank_features(result, name, target))
        }
        rows = [
            [result.labels.get(feature, feature), *(item[feature] for item in by_model.values())]
            for feature in features[:MAX_DISPLAYED_ROWS]
        ]
        title = "Permutation importance"
        if len(result.data.targets) > 1:
            title += f" for {DisplayNames(result.labels)[target]}"
        notes = [
            f"The increase in held-out {_get_loss_name(result)} when the feature is shuffled.",
            *describe_truncation(len(features), "features"),
        ]
        sections.append(build_table(title, ["Feature", *by_model], rows, *notes))
    return sections


def build_importance_charts(result: ExperimentResult, target: str) -> Iterator[Chart]:
    model = result.selected_model
    importances = _rank_features(result, model, target)
    if len(importances) < 2:
        return
    labels = DisplayNames(result.labels)
    title = f"Permutation importance in {labels[model]}"
    if len(importances) > MAX_BAR_COUNT:
        title += f": top {MAX_BAR_COUNT}"
    bars = [Bar(labels[feature], value) for feature, value in importances.items()]
    yield build_bar_chart(
        title,
        f"Increase in {_get_loss_name(result)} when shuffled",
        bars[:MAX_BAR_COUNT],
        get_model_color(model),
        name="importance",
        data=pd.DataFrame({"input": list(importances), "rise": list(importances.values())}),
    )


def _rank_features(result: ExperimentResult, name: str, target: str) -> dict[str, float]:
    """Return the importances in the model `name`, in descending order."""
    model = result.models[name]
    by_target = model.importance_by_target
    importances = by_target[target] if by_target else model.importance or {}
    return dict(sorted(importances.items(), key=lambda item: -item[1]))


def _get_loss_name(result: ExperimentResult) -> str:
    return "log loss" if result.task == CLASSIFICATION else "RMSE"

"""The tables of metrics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grnn_cli.evaluation.metrics import METRICS, SPLIT_NAMES, Scores
from grnn_cli.experiment.result import ExperimentResult
from grnn_cli.report.content.summary import format_metric_name
from grnn_cli.report.elements import DisplayNames
from grnn_cli.report.formatting import (
    SCREEN_WIDTH,
    SPLIT_LABELS,
    format_change,
    measure_table_width,
)
from grnn_cli.section import Section, build_table

# Secondary metrics that tables show anyway: on a screen, and in Markdown or HTML.
SCREEN_EXTRA_METRICS = ("r", "mbe", "rpd")
DOCUMENT_EXTRA_METRICS = (*SCREEN_EXTRA_METRICS, "wape", "bias")
# For series with zeros, where percentage errors per point are undefined or unstable.
ZERO_SAFE_METRICS = ("mase", "mae", "rmse", "wape", "bias")
# A table that is too wide for the screen drops these, in this order.
DROPPABLE_METRICS = ("rpd", "mbe", "r", "mse", "balanced_accuracy", "mape", "mase")
# These are in the target's units, so their mean over several targets is not shown.
UNIT_DEPENDENT_METRICS = ("mae", "mse", "rmse", "mbe")
STD_LABEL = "± sd"


@dataclass(frozen=True)
class ScoreView:
    """The scores of one target, or of all targets together if `target` is None."""

    result: ExperimentResult
    target: str | None

    def get_scores(self, model: str, split: str | None = None) -> Scores:
        """The default `split` is the reported one."""
        scores = self.result.models[model].scores[split or self.result.reported_split]
        return self._select_target(scores)

    def get_test_std(self, model: str) -> Scores:
        return self._select_target(self.result.models[model].test_sd)

    def format_title(self, subject: str) -> str:
        result = self.result
        if self.target is not None:
            return f"{subject} for {DisplayNames(result.labels)[self.target]}"
        if len(result.data.targets) > 1:
            subject += ", all targets"
        title = f"{subject}: {result.scored_on}"
        if result.config.evaluation.cv:
            return f"{title}; folds pooled"
        return f"{title}; mean of {result.run_count} runs" if result.run_count > 1 else title

    def _select_target(self, scores: Scores | None) -> Scores:
        if not scores:
            return {}
        return scores["by_target"][self.target] if self.target else scores


TableBuilder = Callable[[ScoreView, list[str]], Section]


def build_score_sections(
    result: ExperimentResult, verbose: bool = False, is_for_screen: bool = False
) -> list[Section]:
    """Return the tables of each target, then the overall ones.

    If `is_for_screen` and not `verbose`, metrics are dropped until a table fits SCREEN_WIDTH.
    """
    scores = result.get_scores(result.selected_model)
    if not scores:  # the series are too short for a backtest
        return []
    is_compact = is_for_screen and not verbose
    sections = []
    for target in (*scores.get("by_target", {}), None):
        view = ScoreView(result, target)
        metrics = _select_metrics(view, verbose, is_for_screen)
        for build in _select_table_builders(result, is_compact):
            sections.append(
                _fit_to_screen(build, view, metrics) if is_compact else build(view, metrics)
            )
    return sections


def build_score_records(result: ExperimentResult) -> list[dict[str, Any]]:
    """Return one row per model and split, for --format csv."""
    return [
        {"model": name, "rows": split} | {key: scores[key] for key in scores if key in METRICS}
        for name, model in result.models.items()
        for split, scores in model.scores.items()
        if scores
    ]


def _select_table_builders(result: ExperimentResult, is_compact: bool) -> list[TableBuilder]:
    if len(result.models) == 1:
        return [_build_split_table]
    if len(result.featured_models) > 1:
        return [_build_before_after_table]
    if result.series and result.roles:
        return [_build_comparison_table, _build_before_after_table]
    if result.series or is_compact or result.reported_split == "train":
        return [_build_comparison_table]
    return [_build_training_table, _build_comparison_table]


def _select_metrics(view: ScoreView, verbose: bool, is_for_screen: bool) -> list[str]:
    result = view.result
    available = [name for name in METRICS if name in view.get_scores(result.selected_model)]
    if verbose:
        return available
    if result.series and result.metric != "smape":
        return list(ZERO_SAFE_METRICS)
    extra_metrics = SCREEN_EXTRA_METRICS if is_for_screen else DOCUMENT_EXTRA_METRICS
    mixes_units = view.target is None and len(result.data.targets) > 1

    def is_displayed(name: str) -> bool:
        if name == result.metric and view.target is None:
            return True
        if mixes_units and name in UNIT_DEPENDENT_METRICS:
            return False
        return not METRICS[name].is_secondary or name in extra_metrics

    return list(filter(is_displayed, available))


def _fit_to_screen(build: TableBuilder, view: ScoreView, metrics: list[str]) -> Section:
    section = build(view, metrics)
    for dropped in DROPPABLE_METRICS:
        if measure_table_width(section) <= SCREEN_WIDTH:
            break
        metrics = [name for name in metrics if name != dropped]
        section = build(view, metrics)
    return section


def _get_titles(metrics: list[str]) -> list[str]:
    return [METRICS[name].title for name in metrics]


def _get_values(scores: Scores, metrics: list[str]) -> list[Any]:
    return [scores.get(name) for name in metrics]


def _build_split_table(view: ScoreView, metrics: list[str]) -> Section:
    """One model, with one row per split."""
    model = view.result.selected_model
    rows = [
        [split, *_get_values(scores, metrics)]
        for split in SPLIT_NAMES
        if (scores := view.get_scores(model, split))
    ]
    reported_row = len(rows) - 1
    if test_std := view.get_test_std(model):
        rows.append([STD_LABEL, *_get_values(test_std, metrics)])
    title = view.format_title(f"{model} errors")
    return build_table(title, ["Rows", *_get_titles(metrics)], rows, highlighted_row=reported_row)


def _build_training_table(view: ScoreView, metrics: list[str]) -> Section:
    """The training scores, with one row per model."""
    rows = [
        [name, *_get_values(view.get_scores(name, "train"), metrics)] for name in view.result.models
    ]
    title = view.format_title("Training errors") if view.target else "Training errors"
    return build_table(title, ["Model", *_get_titles(metrics)], rows)


def _build_comparison_table(view: ScoreView, metrics: list[str]) -> Section:
    """The reported split, with one row per model and the best one marked."""
    result = view.result
    models = list(result.models)
    is_test = result.reported_split == "test"
    is_validated = bool(view.get_scores(result.selected_model, "validation"))
    metric_name = format_metric_name(result.metric)
    extra_columns = {}  # each shows the ranking metric only
    notes = []
    if is_test and view.target is None:
        if view.get_test_std(result.selected_model):
            extra_columns[STD_LABEL] = {name: view.get_test_std(name) for name in models}
            notes.append(f"{STD_LABEL} is the standard deviation of the {metric_name} over runs.")
        if is_validated:
            extra_columns["Validation"] = {
                name: view.get_scores(name, "validation") for name in models
            }
            notes.append(f"The column Validation is the {metric_name} on validation rows.")
    if view.target is None and is_validated:
        notes.append("* Selected on validation rows; test rows are never used for selection.")
    elif view.target is None and result.series:
        notes.append("* The default model. Backtest errors are not used to select it.")
    rows = [
        [
            f"{name} *" if name == result.best_model else name,
            *_get_values(view.get_scores(name), metrics),
            *(scores[name].get(result.metric) for scores in extra_columns.values()),
        ]
        for name in models
    ]
    is_backtest = is_test and result.series and not result.config.evaluation.test
    subject = "Backtest" if is_backtest else SPLIT_LABELS[result.reported_split].capitalize()
    return build_table(
        view.format_title(f"{subject} errors"),
        ["Model", *_get_titles(metrics), *extra_columns],
        rows,
        *notes,
        highlighted_row=models.index(result.best_model),
    )


def _build_before_after_table(view: ScoreView, metrics: list[str]) -> Section:
    """BP, GA-BP and the control, then the change. As the only table, it starts with baselines."""
    result = view.result
    labels = {name: f"{name} ({role})" for role, name in result.roles.items()}
    if result.is_single_model_command:
        labels = {name: name for name in result.models if name not in labels} | labels
    rows = []
    for name, label in labels.items():
        for split in dict.fromkeys(["train", result.reported_split]):
            if scores := view.get_scores(name, split):
                rows.append([label, split, *_get_values(scores, metrics)])
        if test_std := view.get_test_std(name):
            rows.append(["", STD_LABEL, *_get_values(test_std, metrics)])
    before = result.roles["before"]
    after = result.roles["after"]
    changes = [
        format_change(
            view.get_scores(before)[name],
            view.get_scores(after)[name],
            is_relative=METRICS[name].optimum == "low",
        )
        for name in metrics
    ]
    rows.append([f"change, {before} to {after}", result.reported_split, *changes])
    return build_table(
        view.format_title("Errors before and after"),
        ["Model", "Rows", *_get_titles(metrics)],
        rows,
        text_column_count=2,
        highlighted_row=len(rows) - 1,
    )

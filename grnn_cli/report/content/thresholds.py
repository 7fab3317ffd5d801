"""Tables and charts of the positive class: precision, recall, ROC, lift and calibration."""

from collections.abc import Iterator

import pandas as pd

from grnn_cli.evaluation.metrics import METRICS
from grnn_cli.evaluation.thresholds import CalibrationCurve, ThresholdCurve
from grnn_cli.experiment.result import ExperimentResult, PositiveClass
from grnn_cli.report.elements import (
    Chart,
    DisplayNames,
    Trace,
    TraceStyle,
    build_trace,
    get_model_color,
    truncate_name,
)
from grnn_cli.report.formatting import SPLIT_LABELS
from grnn_cli.section import Section, build_table, format_value

POSITIVE_CLASS_METRICS = [name for name, metric in METRICS.items() if metric.requires == "positive"]
# By the column names of the charts' CSV files.
AXIS_LABELS = {
    "false_alarms": "False positive rate",
    "recall": "True positive rate (recall)",
    "precision": "Precision",
    "flagged": "Fraction predicted positive",
    "lift": "Lift",
    "predicted": "Predicted probability",
    "observed": "Observed fraction of positives",
}


def build_threshold_sections(result: ExperimentResult) -> list[Section]:
    positive = result.positive
    if not positive or "recall" not in result.get_scores(result.selected_model):
        return []
    sections = [_build_threshold_table(result, positive)] if positive.thresholds else []
    return [*sections, _build_positive_class_table(result, positive)]


def _build_threshold_table(result: ExperimentResult, positive: PositiveClass) -> Section:
    rows = [
        [
            format_value(metrics.threshold, 3),
            f"{metrics.flagged:.1%}",
            f"{metrics.recall:.0%}",
            f"{metrics.precision:.0%}" if metrics.flagged else "n/a",
        ]
        for metrics in positive.thresholds
    ]
    thresholds = [metrics.threshold for metrics in positive.thresholds]
    selected = result.models[result.selected_model].threshold
    notes = []
    if not selected:
        notes.append("--threshold takes one of these, or f1, recall=0.8 or precision=0.9.")
    return build_table(
        f"Decision thresholds of {result.selected_model} on validation rows",
        ["Threshold", f"Predicted {truncate_name(positive.label)!r}", "Recall", "Precision"],
        rows,
        *notes,
        text_column_count=0,
        highlighted_row=thresholds.index(selected) if selected in thresholds else None,
    )


def _build_positive_class_table(result: ExperimentResult, positive: PositiveClass) -> Section:
    selected_model = result.selected_model
    has_threshold = result.models[selected_model].threshold is not None
    columns = ["Model", *(METRICS[name].title for name in POSITIVE_CLASS_METRICS)]
    if has_threshold:
        columns.append("Threshold")
    rows = []
    for name, model in result.models.items():
        scores = result.get_scores(name)
        row = [name, *(scores[metric] for metric in POSITIVE_CLASS_METRICS)]
        rows.append([*row, model.threshold] if has_threshold else row)
    notes = []
    if result.get_scores(selected_model)["recall"] == 0:
        notes.append(
            f"{selected_model} has a recall of 0. Lower the threshold: try --threshold f1."
        )
    return build_table(
        f"Positive class {positive.label!r} on {SPLIT_LABELS[result.reported_split]} rows",
        columns,
        rows,
        *notes,
        highlighted_row=list(result.models).index(selected_model),
    )


def build_threshold_charts(result: ExperimentResult) -> Iterator[Chart]:
    """Yield the ROC, precision-recall, lift and calibration charts."""
    chart_data = result.chart_data
    if not result.positive or not chart_data.threshold_curves:
        return
    labels = DisplayNames(result.labels)
    subject = f"{truncate_name(result.positive.label)}, {SPLIT_LABELS[result.reported_split]} rows"

    def build_chart(
        name: str,
        data: pd.DataFrame,
        x: str,
        y: str,
        reference: Trace,
        style: TraceStyle = "line",
        is_square: bool = False,
    ) -> Chart:
        traces = [
            build_trace(labels[str(model)], rows[x], rows[y], get_model_color(str(model)), style)
            for model, rows in data.groupby("model", sort=False)
        ]
        return Chart(
            title=f"{name}: {subject}",
            x_label=AXIS_LABELS[x],
            y_label=AXIS_LABELS[y],
            traces=[*traces, reference],
            is_square=is_square,
            name=name,
            data=data,
        )

    curves = _tabulate_threshold_curves(chart_data.threshold_curves)
    origins = curves.drop_duplicates("model")[["model"]].assign(false_alarms=0.0, recall=0.0)
    roc = pd.concat([origins, curves[[*origins, "threshold"]]])
    yield build_chart(
        "ROC", roc, "false_alarms", "recall", _build_chance_line(0, 1), is_square=True
    )
    prevalence = curves["precision"].iloc[-1]
    chance = _build_chance_line(prevalence, prevalence)
    yield build_chart("Precision and recall", curves, "recall", "precision", chance)
    yield build_chart("Lift", curves, "flagged", "lift", _build_chance_line(1, 1))
    calibration = _tabulate_calibration_curves(chart_data.calibration_curves)
    limits = [0.0, calibration[["predicted", "observed"]].max(axis=None)]
    ideal = build_trace("ideal", limits, limits, style="guide")
    yield build_chart(
        "Calibration", calibration, "predicted", "observed", ideal, style="joined", is_square=True
    )


def _build_chance_line(y_start: float, y_end: float) -> Trace:
    return build_trace("chance", [0.0, 1.0], [y_start, y_end], style="guide")


def _tabulate_threshold_curves(curves: dict[str, ThresholdCurve]) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {
                "threshold": curve.thresholds,
                "flagged": curve.predicted_positive_rate,
                "recall": curve.recall,
                "precision": curve.precision,
                "false_alarms": curve.false_positive_rate,
                "lift": curve.lift,
                "model": model,
            }
        )
        for model, curve in curves.items()
    )


def _tabulate_calibration_curves(curves: dict[str, CalibrationCurve]) -> pd.DataFrame:
    return pd.concat(
        pd.DataFrame(
            {
                "predicted": curve.mean_probability,
                "observed": curve.positive_fraction,
                "rows": curve.row_count,
                "model": model,
            }
        )
        for model, curve in curves.items()
    )

"""The sentences that summarize the result of a training command."""

from grnn_cli.evaluation.metrics import FORECAST, METRICS
from grnn_cli.evaluation.significance import PairedComparison
from grnn_cli.experiment.result import ExperimentResult
from grnn_cli.options.experiment import NAIVE_BASELINES
from grnn_cli.options.registry import CLASSIFICATION, REGRESSION
from grnn_cli.section import format_value
from grnn_cli.serialization.json_values import to_jsonable

BASELINE_MODELS = ("linear", *reversed(NAIVE_BASELINES))  # on a tie, the first is reported
# The summary gives the headline metric, and the first other one of these that is defined.
SUPPORTING_METRICS = {
    REGRESSION: ("r2",),
    CLASSIFICATION: ("log_loss", "auc"),
    FORECAST: ("mase", "rmse"),
}
SPLIT_PHRASES = {
    "test": "on test data",
    "validation": "on validation rows; there is no test data",
    "train": "on its training rows, which overestimates performance on new rows",
}


def get_headline_metric(result: ExperimentResult) -> str:
    """Return accuracy for classification, unless a rare class makes it misleading."""
    has_threshold_metrics = result.positive and result.positive.thresholds
    if result.task == CLASSIFICATION and not has_threshold_metrics:
        return "accuracy"
    return result.metric


def summarize_performance(result: ExperimentResult) -> list[str]:
    """State the selected model's scores, and compare them with a baseline."""
    model = result.selected_model
    metric = get_headline_metric(result)
    scores = to_jsonable(result.get_scores(model))  # undefined scores become None
    if scores.get(metric) is None:
        return [f"{model} could not be scored, so its error is unknown."]
    candidates = dict.fromkeys((metric, *SUPPORTING_METRICS[result.task]))
    texts = [_format_score(name, scores[name]) for name in candidates if scores[name] is not None]
    sentences = [
        f"{model} scores {' and '.join(texts[:2])} {SPLIT_PHRASES[result.reported_split]}."
    ]
    if result.positive and scores.get("recall") is not None:
        sentences.append(
            f"Its recall for class {result.positive.label!r} is {scores['recall']:.0%}."
        )
    was_selected = (
        len(result.models) > 1 and model == result.best_model and not result.is_single_model_command
    )
    if was_selected and result.models[model].scores["validation"]:
        sentences.append("It was selected on validation rows.")
    if reference := _find_reference_model(result, metric):
        sentences.append(_compare_with_reference(result, reference, metric))
    return sentences


def _find_reference_model(result: ExperimentResult, metric: str) -> str | None:
    """Return the baseline with the best score, or else BP, other than the selected model."""
    scores = {}
    for name in (*BASELINE_MODELS, "bp"):
        if name in result.models and name != result.selected_model:
            score = to_jsonable(result.get_scores(name).get(metric))
            if score is not None:
                scores[name] = score
    candidates = [name for name in scores if name in BASELINE_MODELS] or list(scores)
    select_best = max if METRICS[metric].optimum == "high" else min
    return select_best(candidates, key=scores.__getitem__, default=None)


def _compare_with_reference(result: ExperimentResult, reference: str, metric: str) -> str:
    model = result.selected_model
    reference_score = result.get_scores(reference)[metric]
    subject = f"The baseline {reference}" if reference in BASELINE_MODELS else reference
    sentence = f"{subject} scores {_format_score(metric, reference_score)}"
    if metric != "accuracy" and reference_score:
        change = result.get_scores(model)[metric] / reference_score - 1
        if change:
            direction = "higher" if change > 0 else "lower"
            sentence += f"; the error of {model} is {abs(change):.1%} {direction}"
    return f"{sentence}."


def format_metric_name(metric: str) -> str:
    """Return the metric's title as it appears within a sentence, such as "log loss" or "MAPE"."""
    title = METRICS[metric].title.removesuffix(" %")
    is_word = title.split()[0].istitle() and title != "R²"
    return title[0].lower() + title[1:] if is_word else title


def _format_score(metric: str, value: float) -> str:
    unit = "%" if METRICS[metric].title.endswith("%") else ""
    return f"{format_metric_name(metric)} {format_value(value)}{unit}"


def summarize_comparisons_and_coverage(result: ExperimentResult) -> list[str]:
    """State the significance tests of GA-BP, and the measured coverage of the intervals."""
    sentences = [_describe_comparison(item) for item in result.comparisons if item.interval]
    if result.comparisons and result.roles and not sentences:
        sentences.append(
            f"In a single run, the difference between {result.roles['before']} and "
            f"{result.roles['after']} may be chance. --repeats 10 tests its significance."
        )
    if not result.interval:
        return sentences
    for interval in result.interval.levels or [result.interval]:
        if interval.coverage is not None:
            sentences.append(
                f"The {interval.level * 100:g}% interval covered {interval.coverage:.1%} of the "
                f"test rows; its mean width is {format_value(interval.mean_width)}."
            )
    return sentences


def _describe_comparison(comparison: PairedComparison) -> str:
    lower, upper = map(format_value, comparison.interval or [])
    return (
        f"{comparison.model} against {comparison.against}: {comparison.verdict}. "
        f"Its {format_metric_name(comparison.metric)} was lower in {comparison.won} of "
        f"{comparison.runs} runs. The mean difference is {format_value(comparison.change)} "
        f"({comparison.level:.0%} confidence interval {lower} to {upper}, over "
        f"{comparison.covers})."
    )

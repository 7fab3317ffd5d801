"""The printed page and the HTML report of a training command."""

from grnn_cli.experiment.result import DatasetMetadata, ExperimentResult
from grnn_cli.formatting import format_count, format_list
from grnn_cli.report.content import sections
from grnn_cli.report.content.importance import build_importance_sections
from grnn_cli.report.content.scores import build_score_sections
from grnn_cli.report.content.summary import (
    summarize_comparisons_and_coverage,
    summarize_performance,
)
from grnn_cli.report.content.thresholds import build_threshold_sections
from grnn_cli.report.content.timeseries import build_backtest_sections
from grnn_cli.report.content.training_charts import build_result_charts
from grnn_cli.report.elements import Report
from grnn_cli.section import MAX_DISPLAYED_ROWS, Section, format_value
from grnn_cli.serialization.json_values import to_json_records

MAX_LISTED_FEATURES = 100


def build_result_page(
    result: ExperimentResult, verbose: bool, is_for_screen: bool = True
) -> list[Section]:
    """Return the sections to print. The main result is last, so that it stays on the screen."""
    summary = [" ".join(summarize_performance(result)), *summarize_comparisons_and_coverage(result)]
    page = [
        Section(sections.format_headline(result)),
        *sections.build_model_sections(result, verbose),
        *sections.build_neighbor_sections(result),
        *build_importance_sections(result, includes_all_models=verbose),
        *sections.build_confusion_sections(result),
        *build_backtest_sections(result),
        *build_score_sections(result, verbose, is_for_screen),
        *build_threshold_sections(result),
        Section("", notes=summary),
    ]
    if result.predicts_new_rows:
        title = f"Forecast by {result.selected_model}" if result.series else "Predictions"
        records = to_json_records(result.predictions.head(MAX_DISPLAYED_ROWS))
        page.append(sections.build_prediction_section(title, records, len(result.predictions)))
    return page


def build_result_report(result: ExperimentResult, verbose: bool) -> Report:
    """Return the content of --report and --plot. The main result is first."""
    summary = summarize_performance(result)
    if result.reported_split == "test":
        summary.append(f"Test data: {result.scored_on}.")
    score_sections = build_score_sections(result)
    return Report(
        title=sections.format_headline(result),
        summary=summary + summarize_comparisons_and_coverage(result),
        sections={
            "Scores": score_sections[-1:] + score_sections[:-1] + build_backtest_sections(result),
            "Positive class": build_threshold_sections(result),
            "Details": [
                *sections.build_confusion_sections(result),
                *build_importance_sections(result),
                *sections.build_model_sections(result, verbose, includes_all_models=True),
                *sections.build_neighbor_sections(result),
            ],
        },
        charts=build_result_charts(result),
        rows=result.predictions,
        file_metadata=_describe_file(result.data),
    )


def _describe_file(data: DatasetMetadata) -> dict[str, str]:
    layout = {
        key.capitalize(): repr(value) if key in ("delimiter", "decimal") else format_value(value)
        for key, value in data.layout.items()
    }
    metadata = {
        "File": data.file,
        **layout,
        "Used": f"{format_count(data.rows, 'row')}; {data.rows_dropped:,} dropped",
        "Target": format_list(data.targets, MAX_LISTED_FEATURES, quoted=False),
        "Features": format_list(data.features, MAX_LISTED_FEATURES, quoted=False),
        "SHA-256": data.sha256,
        "Test file's SHA-256": data.test_sha256,
    }
    return {key: value for key, value in metadata.items() if value}

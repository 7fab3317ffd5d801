"""The pages of `check` and `inspect`, built from their JSON output."""

from typing import Any

from grnn_cli.evaluation.metrics import METRICS
from grnn_cli.formatting import format_count, format_list
from grnn_cli.section import Section, build_table, format_value

JsonObject = dict[str, Any]

MAX_LISTED_COLUMNS = 200
TRAILING_COLUMN_COUNT = 10  # a truncated list keeps the last columns, where the target usually is
HASH_PREFIX_LENGTH = 12


def build_check_page(document: JsonObject) -> list[Section]:
    checks = document["checks"]
    failure_count = sum(not check["passed"] for check in checks)
    outcome = f"Failed {failure_count} of" if failure_count else "Passed"
    notes = []
    if skipped_models := document["skipped_models"]:
        notes.append(f"Compared only if --model names them: {', '.join(skipped_models)}.")
    page = [
        build_table(
            f"{outcome} {format_count(len(checks), 'check')}",
            ["Model", "Metric", "Old", "New", "Change", "Limit", "Status"],
            [_format_check(check) for check in checks],
            *notes,
            text_column_count=2,
        )
    ]
    if rows := [_format_difference(item) for item in document["differences"]]:
        columns = ["Field", "Old", "New"]
        page.append(
            build_table("Differences from the baseline", columns, rows, text_column_count=3)
        )
    return page


def build_check_records(document: JsonObject) -> list[JsonObject]:
    """Return the CSV rows of `check`. Each row repeats the differences from the baseline."""
    differences = "; ".join(
        f"{field}: {old} -> {new}"
        for field, old, new in map(_format_difference, document["differences"])
    )
    return [check | {"differences": differences} for check in document["checks"]]


def _format_check(check: JsonObject) -> list[Any]:
    return [
        check["model"],
        f"abs({check['metric']})" if check["absolute"] else check["metric"],
        "" if check["old"] is None else check["old"],
        check["new"],
        "" if check["change_percent"] is None else f"{check['change_percent']:+.2f}%",
        f"{'≤' if check['rule'] == 'max' else '≥'} {format_value(check['limit'])}",
        "ok" if check["passed"] else f"FAIL: {check['status']}",
    ]


def _format_difference(difference: JsonObject) -> list[str]:
    """Return the field's name, its old value and its new value."""
    cells = [f"{difference['section']}.{difference['key']}"]
    for value in difference["old"], difference["new"]:
        if value is None or value == []:
            cells.append("(unset)")
        elif difference["key"].endswith("sha256"):
            cells.append(str(value)[:HASH_PREFIX_LENGTH])
        elif isinstance(value, list):
            cells.append(format_list(value, quoted=False))
        else:
            cells.append(str(value))
    return cells


def build_table_page(document: JsonObject) -> list[Section]:
    """Return the page of `inspect` for a data file: its layout, then its columns."""
    keys = ["name", "kind", "missing", "distinct", "mean", "min", "max"]
    headers = ["Column", "Type", "Missing", "Distinct", "Mean", "Min", "Max"]
    rows = [
        ["" if column[key] is None else column[key] for key in keys]
        for column in document["columns"]
    ]
    size = f"{format_count(document['rows'], 'row')}, {format_count(len(rows), 'column')}"
    layout = [f"{key}: {value}" for key, value in document["layout"].items()]
    note = f"The target is {document['target']!r}."
    if (hidden_count := len(rows) - MAX_LISTED_COLUMNS) > 0:
        note += f" Not shown: {format_count(hidden_count, 'column')}; --format csv lists all."
        rows = rows[: MAX_LISTED_COLUMNS - TRAILING_COLUMN_COUNT] + rows[-TRAILING_COLUMN_COUNT:]
    return [
        Section(f"{document['file']}: {size}", notes=layout),
        build_table("", headers, rows, note, text_column_count=2),
    ]


def build_model_file_page(document: JsonObject) -> list[Section]:
    """Return the page of `inspect` for a saved model."""
    # Imported here, because `check` uses this module and must not import the models.
    from grnn_cli.experiment.model_description import describe_model

    notes = [
        f"{key.replace('_', ' ')}: {format_value(value)}"
        for key, value in document.items()
        if key not in ("file", "details", "validation", "notices") and value not in ([], None)
    ]
    description = describe_model(
        document["model"], document.get("details") or {}, document["task"], document.get("method")
    )
    if description.summary:
        notes.append(f"details: {description.summary}")
    page = [Section(document["file"], notes=notes), *description.tables]
    scores = document.get("validation") or {}
    metrics = [name for name in METRICS if name in scores and not METRICS[name].is_secondary]
    if metrics:
        titles = [METRICS[name].title for name in metrics]
        row = [scores[name] for name in metrics]
        page.append(build_table("Validation errors", titles, [row], text_column_count=0))
    return page

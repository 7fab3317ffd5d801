"""A report as one self-contained HTML page, from the template report.html.jinja."""

import base64
import io
from typing import IO, Any

import jinja2
import pandas as pd

from grnn_cli import __version__
from grnn_cli.report.elements import Chart, Report, truncate_name
from grnn_cli.report.formatting import PRECISE_DIGITS
from grnn_cli.report.renderers.matplotlib.figure import write_figure
from grnn_cli.section import Section, escape_control_characters, format_value
from grnn_cli.serialization.json_values import to_json_records

MAX_ROWS = 200
MAX_COLUMNS = 24
MAX_CELL_LENGTH = 80
MAX_CHARTS = 60


def write_report(report: Report, document: dict[str, Any], stream: IO[bytes]) -> None:
    """`document` is the command's JSON output, for its warnings, command line and seed."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_escape_template_value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        report=report,
        document=document,
        version=__version__,
        charts=[(chart, _to_data_uri(chart)) for chart in report.charts[:MAX_CHARTS]],
        rows=None if report.rows is None else _build_preview_table(report.rows),
    )
    stream.write(page.encode(errors="replace"))  # a file name may contain lone surrogates


def _escape_template_value(value: Any) -> Any:
    """Escape control characters in strings, but not in the `Markup` that macros return."""
    return escape_control_characters(value) if type(value) is str else value


def _to_data_uri(chart: Chart) -> str:
    """In an `img` element, an SVG can neither run scripts nor clash with the ids of another."""
    buffer = io.BytesIO()
    write_figure([chart], "svg", buffer)
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _build_preview_table(frame: pd.DataFrame) -> Section:
    preview = frame.iloc[:MAX_ROWS, :MAX_COLUMNS]
    rows = [
        [
            truncate_name(format_value(value, digits=PRECISE_DIGITS), MAX_CELL_LENGTH)
            for value in record.values()
        ]
        for record in to_json_records(preview)
    ]
    truncations = [
        f"{count} of {total:,} {noun}"
        for count, total, noun in zip(preview.shape, frame.shape, ("rows", "columns"), strict=True)
        if count < total
    ]
    notes = []
    if truncations:
        notes.append(f"The first {' and '.join(truncations)}; -o FILE writes them all.")
    return Section("", list(preview.columns), rows, notes, text_column_count=0)

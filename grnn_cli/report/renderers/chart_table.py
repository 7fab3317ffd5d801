"""A chart's data as a table, from which another program can draw the chart."""

from typing import Any

import numpy as np
import pandas as pd

from grnn_cli.report.elements import Chart, Trace

# A header and its values. Headers may repeat, since users' names can equal any other header.
_Column = tuple[str, Any]


def build_chart_table(chart: Chart) -> pd.DataFrame:
    """Return wide format if the traces share their x values, and otherwise long format."""
    if chart.data is not None:
        return chart.data
    if chart.counts is not None:
        label_column = f"{chart.y_label} \\ {chart.x_label}", chart.y_names
        return _build_frame([label_column, *zip(chart.y_names, chart.counts.T, strict=True)])
    if chart.surface is not None:
        x, y = np.meshgrid(chart.surface.x, chart.surface.y)
        z_column = chart.color_label or "value", np.ravel(chart.surface.z)
        return _build_frame(
            [*_get_x_columns(chart, x.ravel()), *_get_y_columns(chart, y.ravel()), z_column]
        )
    traces = [trace for trace in chart.traces if trace.style not in ("guide", "rug")]
    if not traces:
        return pd.DataFrame()
    if _can_use_wide_format(traces) and not chart.y_names:
        columns = _get_x_columns(chart, traces[0].x)
        for trace in traces:
            columns += _get_y_columns(chart, trace.y, trace.label)
        return _build_frame(columns)
    frame = pd.concat([_build_trace_frame(chart, trace) for trace in traces], ignore_index=True)
    return frame if any(trace.label for trace in traces) else frame.drop(columns="trace")


def _can_use_wide_format(traces: list[Trace]) -> bool:
    has_distinct_headers = len({(trace.label, trace.y.ndim) for trace in traces}) == len(traces)
    return (
        len(traces) > 1
        and has_distinct_headers
        and all(trace.color_values is None for trace in traces)
        and all(np.array_equal(trace.x, traces[0].x) for trace in traces)
    )


def _build_trace_frame(chart: Chart, trace: Trace) -> pd.DataFrame:
    x_columns = _get_x_columns(chart, trace.x)
    y_columns = _get_y_columns(chart, trace.y)
    columns: list[_Column] = [("trace", trace.label)]
    columns += y_columns + x_columns if chart.y_names else x_columns + y_columns
    if trace.color_values is not None:
        columns.append((chart.color_label or "value", trace.color_values))
    return _build_frame(columns)


def _get_x_columns(chart: Chart, x: np.ndarray) -> list[_Column]:
    if x.ndim == 2:
        return [("from", x[:, 0]), ("to", x[:, 1])]
    if x.dtype.kind == "M":  # pandas omits the time of day if it is always midnight
        x = pd.Series(x).astype(str).to_numpy()
    return [(chart.x_label or "name", _to_categories(x, chart.x_names))]


def _get_y_columns(chart: Chart, y: np.ndarray, label: str = "") -> list[_Column]:
    if y.ndim == 2:
        return [(f"{label} lower".strip(), y[:, 0]), (f"{label} upper".strip(), y[:, 1])]
    return [(label or chart.y_label or "name", _to_categories(y, chart.y_names))]


def _to_categories(coordinates: np.ndarray, names: list[str]) -> np.ndarray:
    """Map coordinates to the nearest of the axis's `names`, if it has any. Dots may be jittered."""
    if not names:
        return coordinates
    return np.array(names, object)[np.rint(coordinates).astype(int).clip(0, len(names) - 1)]


def _build_frame(columns: list[_Column]) -> pd.DataFrame:
    """A repeated header gets trailing underscores, so that no column is lost."""
    values_by_header: dict[str, Any] = {}
    for header, values in columns:
        while header in values_by_header:
            header += "_"
        values_by_header[header] = values
    return pd.DataFrame(values_by_header)

"""Small charts for a terminal, drawn by plotext."""

from dataclasses import replace

import numpy as np
import pandas as pd
from rich.console import Console
from rich.text import Text

from grnn_cli.report.elements import FOREGROUND_COLOR, Chart, Trace
from grnn_cli.section import format_value

MIN_WIDTH = 30
MAX_WIDTH = 100
MAX_POINTS = 1000  # per trace
HEIGHT = 10  # 7 rows inside the frame
Y_TICK_COUNT = 4  # evenly spaced on 7 rows
COLUMNS_PER_X_TICK = 18
DATE_FORMATS = ("%Y-%m", "%Y-%m-%d", "%m-%d %H:%M", "%X")
# Markers distinguish traces without color. Each pair is plotext's symbol and the legend's sample.
LINE_MARKERS = (("braille", "⠒⠒"), ("hd", "▀▄"), ("+", "++"), ("x", "xx"))
DOT_MARKERS = (("o", "o"), ("•", "•"), ("*", "*"), ("x", "x"))
BAND_MARKER = ("·", "··")


def render_charts(console: Console, charts: list[Chart]) -> None:
    """Print `charts` to `console`, unless it is too narrow or lacks Unicode."""
    if console.width < MIN_WIDTH or console.options.ascii_only:
        return
    for chart in charts:
        if traces := [_downsample(trace) for trace in chart.traces if not np.isnan(trace.y).all()]:
            console.print(Text(f"{chart.title}: {chart.y_label}", "bold"))
            console.print(_build_legend(traces))
            drawing = render_traces(traces, min(console.width, MAX_WIDTH), chart.log_y)
            console.print(Text.from_ansi(drawing), no_wrap=True, end="\n\n")


def render_traces(traces: list[Trace], width: int, log_y: bool = False) -> str:
    """Return a framed plot as text with ANSI colors.

    Both axes are normalized to [0, 1] and labeled here. plotext's own axes flatten a range
    below 1e-5 of the values, label small values on a log scale as 0, and put ticks between epochs.
    """
    import plotext

    x_arrays = [
        trace.x.astype("datetime64[s]") if trace.x.dtype.kind == "M" else trace.x
        for trace in traces
    ]
    y_arrays = [np.log10(trace.y) if log_y else trace.y for trace in traces]
    x_ticks = _compute_ticks(x_arrays, max(2, width // COLUMNS_PER_X_TICK))
    y_ticks = _compute_ticks(y_arrays, Y_TICK_COUNT)
    plotext.terminal.limit(width=False, height=False)
    figure = plotext.figure.clear()
    figure.theme("colorless")
    figure.plot_size(width, HEIGHT)
    # The last marker drawn in a cell is visible: dots take priority, then the earlier traces.
    for index in sorted(range(len(traces)), key=lambda i: (traces[i].style == "dots", -i)):
        trace = traces[index]
        marker = plotext.marker(_get_marker(index, trace)[0], _get_color_code(trace))
        x = _normalize(x_arrays[index], x_ticks)
        for y in _normalize(y_arrays[index], y_ticks).reshape(len(x), -1).T:
            is_finite = np.isfinite(x) & np.isfinite(y)  # a NaN aborts plotext's C++ kernel
            signal = figure.signal(x[is_finite].tolist(), y[is_finite].tolist(), marker=marker)
            figure.draw(signal.lines(trace.style != "dots"))
    y_labels = _format_ticks(10**y_ticks if log_y else y_ticks)
    for axis, ticks, labels in ("x", x_ticks, _format_ticks(x_ticks)), ("y", y_ticks, y_labels):
        figure.ruler(axis).lim(0, 1).ticks(_normalize(ticks, ticks).tolist(), labels)
    return figure.build().string().rstrip("\n")


def _downsample(trace: Trace) -> Trace:
    point_count = len(trace.x)
    indices = np.linspace(0, point_count - 1, min(point_count, MAX_POINTS)).round().astype(int)
    return replace(trace, x=trace.x[indices], y=trace.y[indices])


def _get_marker(index: int, trace: Trace) -> tuple[str, str]:
    markers = DOT_MARKERS if trace.style == "dots" else LINE_MARKERS
    return BAND_MARKER if trace.style == "band" else markers[index % len(markers)]


def _get_color_code(trace: Trace) -> int | None:
    """Return the nearest of the 256 terminal colors, or None for the default foreground."""
    if trace.color == FOREGROUND_COLOR:
        return None
    levels = np.array([0, 95, 135, 175, 215, 255])
    red, green, blue = (
        int(np.abs(levels - channel).argmin()) for channel in bytes.fromhex(trace.color[1:])
    )
    return 16 + 36 * red + 6 * green + blue


def _build_legend(traces: list[Trace]) -> Text:
    """Return a one-line legend; plotext's own is a box that covers part of the curves."""
    entries = []
    for index, trace in enumerate(traces):
        style = f"color({color_code})" if (color_code := _get_color_code(trace)) else ""
        entries.append(Text.assemble((_get_marker(index, trace)[1], style), " ", trace.label))
    return Text("   ").join(entries)


def _compute_ticks(arrays: list[np.ndarray], max_count: int) -> np.ndarray:
    """Return ticks from the minimum to the maximum, in the dtype of `arrays`."""
    values = np.concatenate([array.ravel() for array in arrays])
    low = np.nanmin(values)
    high = np.nanmax(values)
    return np.unique((low + (high - low) * np.linspace(0, 1, max_count)).astype(values.dtype))


def _normalize(values: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    if len(ticks) == 1:
        return np.where(np.isnan(values), np.nan, 0.5)
    return (values - ticks[0]) / (ticks[-1] - ticks[0])


def _format_ticks(ticks: np.ndarray) -> list[str]:
    """Return labels in the shortest format that keeps them distinct."""
    if ticks.dtype.kind == "M":
        timestamps = pd.to_datetime(ticks)
        candidates = [list(timestamps.strftime(date_format)) for date_format in DATE_FORMATS]
    else:
        candidates = [
            [format_value(tick, digits) for tick in ticks.tolist()] for digits in (4, 7, 12)
        ]
    return next((labels for labels in candidates if len(set(labels)) == len(labels)), candidates[0])

"""Drawing of a chart's data: lines, dots, bars, bands, surfaces and confusion matrices."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from rich.console import Console
from rich.text import Text

from grnn_cli.report.elements import FOREGROUND_COLOR, GRAY, Chart, Surface, Trace
from grnn_cli.section import format_value

MAX_CLASSES_WITH_ZEROS = 6  # a larger confusion matrix leaves its zero cells blank
MAX_VECTOR_POINTS = 3000  # more are rasterized, so that vector files stay small
MAX_LABEL_WIDTH = 32  # characters in one line of a vertical label
CONTOUR_LEVEL_COUNT = 14
COLORMAP = colormaps["viridis"].with_extremes(bad=GRAY)
LINE_STYLES: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.2},
    "dashed": {"linewidth": 1.1, "linestyle": "--"},
    "guide": {"linewidth": 0.8, "linestyle": "--", "zorder": 1},
    "joined": {"linewidth": 0.7},
    "dots": {"linestyle": "", "alpha": 0.8},
    "ticks": {"linestyle": "", "marker": "|", "markersize": 13, "markeredgewidth": 1.5},
}
DOT_STYLES = ("dots", "joined")
# Many journals print in grayscale, so traces also differ in shape.
MARKERS = "s^Dv"
HATCHES = ("", "////", "....")


def draw_marks(axes: Axes, chart: Chart) -> None:
    if chart.counts is not None:
        _draw_confusion_matrix(axes, chart.counts)
    elif chart.surface is not None:
        _draw_color_bar(axes, chart, _draw_surface(axes, chart, chart.surface))
    else:
        axes.grid(axis="x" if chart.y_names else "y")
    if colormapped := [trace for trace in chart.traces if trace.color_values is not None]:
        _draw_colormapped_dots(axes, chart, colormapped)
    _draw_single_color_traces(axes, chart)


def _draw_single_color_traces(axes: Axes, chart: Chart) -> None:
    traces = chart.traces
    band_areas = [_measure_band_area(trace) for trace in traces if trace.style == "band"]
    histogram_count = sum(trace.style == "histogram" for trace in traces)
    labeled_dot_count = sum(bool(trace.label) and trace.style in DOT_STYLES for trace in traces)
    markers = itertools.cycle(MARKERS if labeled_dot_count > 1 else "o")
    for index, trace in enumerate(trace for trace in traces if trace.color_values is None):
        match trace.style:
            case "bars":
                _draw_bars(axes, trace)
            case "band":
                wider_count = sum(area > _measure_band_area(trace) for area in band_areas)
                _draw_band(axes, trace, wider_count)
            case "histogram":
                _draw_histogram(axes, trace, index, histogram_count)
            case "rug":
                _draw_rug(axes, trace)
            case _:
                _draw_line(axes, trace, markers, is_on_surface=chart.surface is not None)


def _measure_band_area(trace: Trace) -> float:
    return np.nansum(np.diff(trace.y))


def _draw_line(axes: Axes, trace: Trace, markers: Iterator[str], is_on_surface: bool) -> None:
    """Draw a line, dots or both. A model's labeled dots take the next of `markers`."""
    style: dict[str, Any] = {"color": trace.color, "label": trace.label}
    if trace.style in DOT_STYLES:
        style |= {
            "marker": next(markers) if trace.label and trace.color != FOREGROUND_COLOR else "o",
            "markersize": _get_dot_size(len(trace.x)) * (0.8 if trace.style == "joined" else 1),
            "markeredgecolor": "white",
            "markeredgewidth": 0.4 if is_on_surface else 0,
        }
    style |= LINE_STYLES[trace.style]
    axes.plot(trace.x, trace.y, rasterized=len(trace.x) > MAX_VECTOR_POINTS, **style)


def _get_dot_size(point_count: int) -> float:
    """Return a diameter in points."""
    if point_count <= 100:
        return 4
    return 3 if point_count <= 1000 else 1.8


def _blend_with_white(color: str, opacity: float) -> tuple[float, ...]:
    """Return an opaque RGB color, since EPS has no transparency."""
    return tuple(1 - opacity * (1 - np.array(colors.to_rgb(color))))


def _draw_bars(axes: Axes, trace: Trace) -> None:
    """Draw horizontal bars, each labeled with its value."""
    bars = axes.barh(
        trace.y, np.nan_to_num(trace.x), height=0.65, color=trace.color, label=trace.label
    )
    for value, bar in zip(trace.x.tolist(), bars, strict=True):
        right_end = max(0, bar.get_width()), bar.get_center()[1]
        label = format_value(None if math.isnan(value) else value).replace("-", "−")
        axes.annotate(label, right_end, xytext=(3, 0), textcoords="offset points", va="center")
    axes.margins(x=0.2)


def _draw_band(axes: Axes, trace: Trace, wider_count: int) -> None:
    """A band is darker than the `wider_count` wider bands of its chart, and above them."""
    lower, upper = trace.y.T
    style: dict[str, Any] = {
        "color": _blend_with_white(trace.color, min(0.2 + 0.15 * wider_count, 0.8)),
        "label": trace.label,
        "zorder": 0.6 + wider_count / 100,
    }
    if len(trace.x) > 1:
        axes.fill_between(trace.x, lower, upper, linewidth=0, **style)
    else:
        axes.vlines(trace.x, lower, upper, linewidth=5, **style)


def _draw_rug(axes: Axes, trace: Trace) -> None:
    x = np.unique(trace.x)
    axes.plot(
        x,
        np.zeros(len(x)),
        "|",
        color=trace.color,
        markersize=8,
        markeredgewidth=0.5,
        transform=axes.get_xaxis_transform(),
        rasterized=len(x) > MAX_VECTOR_POINTS,
    )


def _draw_histogram(axes: Axes, trace: Trace, index: int, histogram_count: int) -> None:
    """The chart's histograms stand side by side within each bin; this one is at `index`."""
    bin_starts, bin_ends = trace.x.T
    bin_widths = bin_ends - bin_starts
    bar_widths = 0.9 * bin_widths / histogram_count
    axes.bar(
        bin_starts + 0.05 * bin_widths + index * bar_widths,
        trace.y,
        bar_widths,
        align="edge",
        hatch=HATCHES[index % len(HATCHES)],
        edgecolor="white",
        facecolor=trace.color,
        label=trace.label,
        linewidth=0,
    )
    axes.locator_params("y", integer=True)


def _draw_colormapped_dots(axes: Axes, chart: Chart, traces: list[Trace]) -> None:
    mappable = ScalarMappable(colors.Normalize(), COLORMAP)
    color_values = [np.ma.masked_invalid(np.asarray(trace.color_values)) for trace in traces]
    mappable.norm.autoscale(np.ma.concatenate(color_values))
    point_count = sum(len(trace.x) for trace in traces)
    for trace, values in zip(traces, color_values, strict=True):
        axes.scatter(
            trace.x,
            trace.y,
            s=_get_dot_size(point_count) ** 2,
            c=COLORMAP(mappable.norm(values)),
            linewidth=0,
            zorder=2,
            label=trace.label,
            rasterized=point_count > MAX_VECTOR_POINTS,
        )
    _draw_color_bar(axes, chart, mappable)


def _draw_surface(axes: Axes, chart: Chart, surface: Surface) -> Any:
    """Draw filled contours, or cells if an axis has categories, which must not be interpolated."""
    z = np.ma.masked_invalid(surface.z)
    if chart.y_names or chart.x_names or min(z.shape) < 2 or not np.ma.ptp(z):
        return axes.pcolormesh(surface.x, surface.y, z, cmap=COLORMAP, shading="nearest")
    contours = axes.contourf(surface.x, surface.y, z, CONTOUR_LEVEL_COUNT, cmap=COLORMAP)
    contours.set(edgecolor="face", linewidth=0.3)  # hides the seams in vector files
    return contours


def _draw_color_bar(axes: Axes, chart: Chart, mappable: Any) -> None:
    color_bar = axes.figure.colorbar(mappable, ax=axes, aspect=28, pad=0.02)
    color_bar.set_label(wrap_text(chart.color_label, MAX_LABEL_WIDTH))
    color_bar.ax.spines[:].set_visible(False)
    if chart.color_end_labels:
        color_bar.set_ticks(color_bar.ax.get_ylim(), labels=chart.color_end_labels)


def _draw_confusion_matrix(axes: Axes, counts: np.ndarray) -> None:
    class_count = len(counts)
    indices = np.arange(class_count)
    axes.pcolormesh(indices, indices, counts, cmap="Blues", vmin=0, shading="nearest")
    digit_count = len(str(counts.max()))
    font_size = min(9, 180 / class_count / digit_count, 90 / class_count)  # to fit within a cell
    for row, column in np.argwhere((counts > 0) | (class_count <= MAX_CLASSES_WITH_ZEROS)):
        count = counts[row, column]
        color = "white" if count > 0.6 * counts.max() else FOREGROUND_COLOR
        axes.text(
            column, row, str(count), color=color, ha="center", va="center", fontsize=font_size
        )


def wrap_text(text: str, width: int) -> str:
    """Wrap to `width` characters, where a CJK character counts as two."""
    return "\n".join(line.plain.rstrip() for line in Text(text).wrap(Console(), width))

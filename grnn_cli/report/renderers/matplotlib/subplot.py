"""One chart on Matplotlib axes, with its scales, ticks, labels and legend.

Layout is estimated in characters: `text_width` is how many fit across the plotting area.
"""

import math
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from rich.cells import cell_len

from grnn_cli.report.elements import MAX_NAME_LENGTH, Chart
from grnn_cli.report.renderers.matplotlib.marks import MAX_LABEL_WIDTH, draw_marks, wrap_text

CHARACTERS_PER_INCH = 13
# In characters.
MIN_MARGIN_WIDTH = 6
MIN_TEXT_WIDTH = 16
MAX_SQUARE_LABEL_WIDTH = 40
DATE_TICK_WIDTH = 6
LEGEND_HANDLE_WIDTH = 6
# In points.
TITLE_PADDING = 6
LEGEND_ROW_HEIGHT = 12


def draw_subplot(axes: Axes, chart: Chart, title: str, width_inches: float) -> None:
    name_widths = (min(cell_len(name), MAX_NAME_LENGTH) for name in chart.y_names)
    margin_width = max([MIN_MARGIN_WIDTH, *name_widths])
    text_width = max(MIN_TEXT_WIDTH, int(width_inches * CHARACTERS_PER_INCH) - margin_width)
    draw_marks(axes, chart)
    _set_scales(axes, chart, text_width)
    _set_category_ticks(axes, chart, text_width)
    axes.set_xlabel(wrap_text(chart.x_label, text_width))
    y_label_width = MAX_SQUARE_LABEL_WIDTH if chart.is_square else MAX_LABEL_WIDTH
    axes.set_ylabel(wrap_text(chart.y_label, y_label_width))
    if chart.note:
        axes.text(0.03, 0.98, chart.note, transform=axes.transAxes, va="top", linespacing=1.4)
    legend_row_count = _draw_legend(axes, text_width)
    axes.set_title(
        wrap_text(title, text_width * 19 // 20),  # its font is larger
        pad=TITLE_PADDING + LEGEND_ROW_HEIGHT * legend_row_count,
        y=1,
    )


def wrap_y_names(chart: Chart) -> list[str]:
    return [wrap_text(name, MAX_NAME_LENGTH) for name in chart.y_names]


def _set_scales(axes: Axes, chart: Chart, text_width: int) -> None:
    # The default labels of a log axis use mathtext, which is disabled.
    log_formatter = ticker.StrMethodFormatter("{x:g}")
    if chart.y_limits:
        axes.update_datalim([(0, y) for y in chart.y_limits], updatex=False)
        axes.autoscale_view()
    if chart.log_y:
        axes.set_yscale("log")
        axes.yaxis.set(major_formatter=log_formatter, minor_formatter=ticker.NullFormatter())
    if chart.log_x:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(log_formatter)
    elif any(trace.x.dtype.kind == "M" for trace in chart.traces):
        locator = dates.AutoDateLocator(minticks=3, maxticks=text_width // DATE_TICK_WIDTH)
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))
    else:
        x_arrays = [trace.x for trace in chart.traces]
        if chart.surface is not None:
            x_arrays.append(chart.surface.x)
        is_integer = all(np.asarray(x).dtype.kind in "iu" for x in x_arrays)
        axes.locator_params(
            "x",
            nbins=_count_tick_intervals(axes, text_width),
            integer=is_integer,
            min_n_ticks=1 if is_integer else 2,
        )
    if chart.is_square:
        bounds = [*axes.get_xlim(), *axes.get_ylim()]
        limits = min(bounds), max(bounds)
        axes.set(xlim=limits, ylim=limits)
        axes.locator_params(nbins=_count_tick_intervals(axes, text_width))
        axes.grid(False)


def _count_tick_intervals(axes: Axes, text_width: int) -> int:
    """Return the most intervals between x ticks, from 2 to 7, whose labels do not overlap."""
    label_width = max(len(f"{tick:.7g}") for tick in axes.get_xticks())
    return int(np.clip(text_width // (min(label_width, 8) + 2), 2, 7))


def _set_category_ticks(axes: Axes, chart: Chart, text_width: int) -> None:
    if chart.y_names:
        axes.set_yticks(range(len(chart.y_names)), wrap_y_names(chart), linespacing=1)
        axes.set_ylim(len(chart.y_names) - 0.5, -0.5)
    x_names = chart.x_names if chart.counts is None else chart.y_names
    if x_names:
        style: dict[str, Any] = {}
        if len(x_names) * max(map(cell_len, x_names)) > 0.9 * text_width:
            style = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(range(len(x_names)), x_names, **style)
        axes.set_xlim(-0.5, len(x_names) - 0.5)


def _draw_legend(axes: Axes, text_width: int) -> int:
    """Draw the legend above the data, so that it covers nothing. Returns the rows that it needs."""
    _, labels = axes.get_legend_handles_labels()
    if not labels:
        return 0
    max_column_count = max(
        count
        for count in range(1, len(labels) + 1)
        if count == 1 or _measure_legend_width(labels, count) <= text_width * 1.1
    )
    row_count = math.ceil(len(labels) / max_column_count)
    formatter = axes.yaxis.get_major_formatter()
    formatter.format_ticks(axes.get_yticks().tolist())  # computes the offset text, such as 1e7
    offset_row_count = 1 if formatter.get_offset() else 0  # that text is above the axis too
    legend = axes.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1 + 0.06 * offset_row_count),
        ncols=math.ceil(len(labels) / row_count),
    )
    for handle in legend.legend_handles:
        if isinstance(handle, Line2D):
            handle.set_markersize(min(max(handle.get_markersize(), 3.5), 8))
    return row_count + offset_row_count


def _measure_legend_width(labels: list[str], column_count: int) -> int:
    columns = np.array_split(np.array(labels), column_count)
    return sum(max(map(cell_len, column.tolist())) + LEGEND_HANDLE_WIDTH for column in columns)

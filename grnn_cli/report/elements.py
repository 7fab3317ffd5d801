"""Charts and reports as data, independent of any renderer. For tables, see `grnn_cli.section`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from grnn_cli.options.registry import MODELS
from grnn_cli.section import Section, escape_control_characters

if TYPE_CHECKING:
    import pandas as pd

# "joined" is dots joined by a line, "band" a shaded interval, and "guide" a reference line.
TraceStyle = Literal[
    "line", "dashed", "dots", "joined", "band", "bars", "histogram", "ticks", "rug", "guide"
]

MAX_NAME_LENGTH = 28
FOREGROUND_COLOR = "#222222"  # for actual values
GRAY = "#8c8c8c"  # for reference lines, and for models without a color


@dataclass(frozen=True, kw_only=True)
class Trace:
    label: str  # the legend omits an empty one
    x: np.ndarray  # for a histogram, shape (bins, 2): the bin edges
    y: np.ndarray  # for a band, shape (points, 2): lower and upper; unused for a rug
    color: str
    style: TraceStyle
    color_values: np.ndarray | None = None  # colors each dot, on a scale shared within the chart


class Surface(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray  # shape (len(y), len(x))


@dataclass(frozen=True)
class Chart:
    """A chart of traces, a surface or a confusion matrix. Its texts must not be read as markup.

    Users rely on two things: `file_stem` names the chart's files, and without `data` the axis and
    trace labels are the column names of its CSV file.
    """

    title: str  # omitted when the chart is written alone, since it then gets a caption
    x_label: str
    y_label: str
    traces: list[Trace] = field(default_factory=list)
    y_names: list[str] = field(default_factory=list)  # categories at y = 0, 1, ..., from the top
    x_names: list[str] = field(default_factory=list)  # categories at x = 0, 1, ...
    counts: np.ndarray | None = None  # a confusion matrix, with `y_names` on both axes
    surface: Surface | None = None
    color_label: str = ""  # of the color bar
    color_end_labels: tuple[str, str] | None = None  # replace the color bar's numeric ticks
    note: str = ""  # a few short lines for the top left corner
    y_limits: tuple[float, float] | None = None  # a minimum range, so that charts can share one
    log_x: bool = False
    log_y: bool = False
    is_square: bool = False  # both axes have the same range
    is_wide: bool = False  # may take a whole row of a figure
    name: str = ""  # of its files; default: the title
    data: pd.DataFrame | None = None  # for its CSV file; default: built from the traces

    @property
    def file_stem(self) -> str:
        return self.name or self.title


class Bar(NamedTuple):
    name: str
    value: float | None


@dataclass(frozen=True, kw_only=True)
class Report:
    """The content of --report, in page order. --plot draws only the charts."""

    title: str
    summary: list[str]  # sentences, the main result first
    sections: dict[str, list[Section]]  # by heading
    charts: list[Chart]
    rows: pd.DataFrame | None = None  # what -o writes
    rows_heading: str = "Predictions"
    file_metadata: dict[str, str] = field(default_factory=dict)  # how the data file was read


class DisplayNames(dict[str, str]):
    """Maps a column or model name to its --label, or else to the truncated name."""

    def __missing__(self, name: str) -> str:
        return truncate_name(name)


def get_model_color(name: str) -> str:
    """Return the color of a model, or of the "actual" values."""
    if name == "actual":
        return FOREGROUND_COLOR
    return (MODELS[name].color if name in MODELS else None) or GRAY


def build_trace(
    label: str,
    x: Any,
    y: Any,
    color: str = GRAY,
    style: TraceStyle = "line",
    color_values: Any = None,
) -> Trace:
    """Build a trace from array-likes. A `y` that is None or not finite becomes a gap."""
    x = np.asarray(x)
    y = np.asarray(y, float)
    return Trace(
        label=label,
        x=x.astype(float) if x.dtype == object else x,
        y=np.where(np.isfinite(y), y, np.nan),
        color=color,
        style=style,
        color_values=None if color_values is None else np.asarray(color_values, float),
    )


def build_bar_chart(
    title: str,
    x_label: str,
    bars: list[Bar],
    colors: str | list[str],
    y_label: str = "",
    name: str = "",
    data: pd.DataFrame | None = None,
) -> Chart:
    """Build a chart of horizontal bars, with one color for all or a color for each."""
    if isinstance(colors, str):
        colors = [colors] * len(bars)
    traces = [
        build_trace("", [bar.value], [index], color, "bars")
        for index, (bar, color) in enumerate(zip(bars, colors, strict=True))
    ]
    y_names = [bar.name for bar in bars]
    return Chart(title, x_label, y_label, traces, y_names=y_names, name=name, data=data)


def truncate_name(name: object, max_length: int = MAX_NAME_LENGTH) -> str:
    """Shorten `name` in the middle, since long names often differ only at one end."""
    text = escape_control_characters(str(name))
    if len(text) <= max_length:
        return text
    half = max_length // 2
    return f"{text[:half]}…{text[1 - half :]}"

"""Charts as image files. The same charts always give the same bytes."""

import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import batched
from string import ascii_lowercase
from typing import IO, Any

import matplotlib.style
from matplotlib.figure import Figure

from grnn_cli import progress
from grnn_cli.report.elements import Chart
from grnn_cli.report.renderers.matplotlib.fonts import get_font_settings
from grnn_cli.report.renderers.matplotlib.subplot import draw_subplot, wrap_y_names

logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it logs every font substitution

# One subplot of a figure with several charts. Sizes are in inches.
SUBPLOT_WIDTH = 4.5
SUBPLOT_HEIGHT = 3.2
FIGURE_DPI = 200
# A single chart, as wide as one column of a journal.
COLUMN_WIDTH = 3.5
COLUMN_HEIGHT = 2.7
SQUARE_HEIGHT = 3.3
PRINT_DPI = 600
MAX_TEXT_FORMAT_DPI = 300  # SVG and EPS store rasterized traces as text, which is large

STYLE = {
    "font.size": 8,
    "axes.labelsize": 9,
    "text.parse_math": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 7),
    "grid.color": "#e8e8e8",
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.borderaxespad": 0.1,
    "legend.borderpad": 0.2,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "hatch.linewidth": 0.5,
    "svg.fonttype": "none",  # keeps text as text, in the viewer's fonts
    "svg.hashsalt": "grnn-cli",  # otherwise ids are random
}
METADATA_WITHOUT_DATE: dict[str, dict[str, Any]] = {
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


def write_figure(charts: list[Chart], image_format: str, stream: IO[bytes]) -> None:
    """Write up to 26 charts as lettered subplots, two per row."""
    if len(charts) > len(ascii_lowercase):
        progress.notify_once(
            f"One figure holds {len(ascii_lowercase)} of the {len(charts):,} charts; "
            "--plot DIR/ writes them all."
        )
    chart_by_letter = dict(zip(ascii_lowercase, charts, strict=False))
    mosaic = _build_mosaic(list(chart_by_letter.values()))
    size = SUBPLOT_WIDTH * len(mosaic[0]), SUBPLOT_HEIGHT * len(mosaic)
    with _apply_style(charts, image_format):
        figure = Figure(size, layout="constrained")
        axes_by_letter = figure.subplot_mosaic(mosaic)  # type: ignore[arg-type]
        for letter, chart in chart_by_letter.items():
            title = f"({letter}) {chart.title}" if len(charts) > 1 else chart.title
            draw_subplot(axes_by_letter[letter], chart, title, SUBPLOT_WIDTH)
        _save_figure(figure, image_format, FIGURE_DPI, stream)


def write_single_chart(chart: Chart, image_format: str, stream: IO[bytes]) -> None:
    """Write one chart at its printed size, without a title, since a paper gives it a caption."""
    is_square = chart.is_square or chart.counts is not None
    lines_per_name = max((name.count("\n") + 1 for name in wrap_y_names(chart)), default=0)
    height_for_names = 0.7 + (0.04 + 0.12 * lines_per_name) * len(chart.y_names)
    height = max(SQUARE_HEIGHT if is_square else COLUMN_HEIGHT, height_for_names)
    with _apply_style([chart], image_format):
        figure = Figure((COLUMN_WIDTH, height), layout="constrained")
        axes = figure.add_subplot(box_aspect=1 if chart.is_square else None)
        draw_subplot(axes, chart, "", COLUMN_WIDTH)
        _save_figure(figure, image_format, PRINT_DPI, stream)


@contextmanager
def _apply_style(charts: list[Chart], image_format: str) -> Iterator[None]:
    """Use STYLE and suitable fonts, and ignore the user's matplotlibrc."""
    fonts = get_font_settings(_collect_text(charts), embedded=image_format != "svg")
    style: list[Any] = ["default", STYLE, fonts]
    # Missing glyphs are reported by `get_font_settings`, and users cannot fix layout warnings.
    with matplotlib.style.context(style), warnings.catch_warnings(action="ignore"):
        yield


def _save_figure(figure: Figure, image_format: str, dpi: int, stream: IO[bytes]) -> None:
    if image_format in ("svg", "eps"):
        dpi = min(dpi, MAX_TEXT_FORMAT_DPI)
    buffer = io.BytesIO()
    if image_format == "tiff":  # publishers require LZW compression and no alpha channel
        from PIL import Image

        figure.savefig(buffer, format="tiff", dpi=dpi)
        image = Image.open(buffer).convert("RGB")
        image.save(stream, "tiff", compression="tiff_lzw", dpi=(dpi, dpi))
    elif image_format == "eps":  # Matplotlib has no setting that omits the date
        figure.savefig(buffer, format="eps", dpi=dpi)
        stream.write(re.sub(rb"%%CreationDate: .*\n", b"", buffer.getvalue(), count=1))
    else:
        metadata = METADATA_WITHOUT_DATE.get(image_format)
        figure.savefig(stream, format=image_format, dpi=dpi, metadata=metadata)


def _collect_text(charts: list[Chart]) -> str:
    texts = []
    for chart in charts:
        texts += [chart.title, chart.x_label, chart.y_label, chart.color_label, chart.note]
        texts += [*chart.y_names, *chart.x_names, *(trace.label for trace in chart.traces)]
    return "".join(texts)


def _build_mosaic(charts: list[Chart]) -> list[list[str]]:
    """Return the charts' letters in rows of two, for `subplot_mosaic`.

    With an odd number of charts, the first wide one that starts a row fills that row. If there is
    none, the last cell is empty.
    """
    cells = list(ascii_lowercase[: len(charts)])
    if len(charts) > 1 and len(charts) % 2:
        row_starts = range(0, len(charts), 2)
        wide_index = next((index for index in row_starts if charts[index].is_wide), None)
        if wide_index is None:
            cells.append(".")
        else:
            cells.insert(wide_index, cells[wide_index])
    return [list(row) for row in batched(cells, 2, strict=False)]

"""The files of --plot and --report. A plot that fails does not prevent the other outputs."""

import io
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from grnn_cli.cli.atomic_files import Writer, is_same_file
from grnn_cli.errors import ComputationError
from grnn_cli.options.output import FileOptions
from grnn_cli.report.renderers import text

if TYPE_CHECKING:
    from grnn_cli.report.elements import Chart, Report

MAX_STEM_LENGTH = 60  # characters, of up to four bytes each


def render_plots(
    build_report: Callable[[], Report],
    document: dict[str, Any],
    options: FileOptions,
    reserved_paths: list[str],
) -> tuple[dict[str, Writer], list[Exception]]:
    """Draw the plots in memory. Return their writers by path, and the errors of those that failed.

    No file in a plot directory gets one of `reserved_paths`.
    """
    try:
        renderers = _build_renderers(build_report(), document, options, reserved_paths)
    except Exception as error:
        return {}, [build_plot_error(options.plot or options.report or "", error)]
    writers: dict[str, Writer] = {}
    errors: list[Exception] = []
    for path, render in renderers.items():
        buffer = io.BytesIO()
        try:
            render(buffer)
        except Exception as error:
            errors.append(build_plot_error(path, error))
        else:
            writers[path] = partial(_write_buffer, buffer)
    return writers, errors


def build_plot_error(plot_name: str, cause: Exception) -> Exception:
    error = ComputationError(
        f"Cannot draw {plot_name} ({type(cause).__name__}: {cause}). "
        "The other outputs were written."
    )
    error.__cause__ = cause
    return error


def _build_renderers(
    report: Report, document: dict[str, Any], options: FileOptions, reserved_paths: list[str]
) -> dict[str, Writer]:
    # Matplotlib is slow to import and may fail to, so its import counts as part of the drawing.
    from grnn_cli.report.renderers.html import write_report
    from grnn_cli.report.renderers.matplotlib.figure import write_figure, write_single_chart

    renderers: dict[str, Writer] = {}
    image_format = options.image_format
    if options.plot_directory:
        directory = Path(options.plot_directory)
        stems = _choose_stems(report.charts, directory, image_format, reserved_paths)
        for stem, chart in zip(stems, report.charts, strict=True):
            renderers[f"{stem}.{image_format}"] = partial(write_single_chart, chart, image_format)
            renderers[f"{stem}.csv"] = partial(_write_chart_table, chart)
    elif options.plot:
        renderers[options.plot] = partial(write_figure, report.charts, image_format)
    if options.report:
        renderers[options.report] = partial(write_report, report, document)
    return renderers


def _choose_stems(
    charts: list[Chart], directory: Path, image_format: str, reserved_paths: list[str]
) -> list[Path]:
    """Return a path without a suffix for each chart, distinct even if letter case is ignored."""

    def is_reserved(stem: Path) -> bool:
        paths = Path(f"{stem}.{image_format}"), Path(f"{stem}.csv")
        return any(is_same_file(path, Path(other)) for path in paths for other in reserved_paths)

    stems: list[Path] = []
    for chart in charts:
        words = re.findall(r"\w+", chart.file_stem.lower())
        name = "-".join(words)[:MAX_STEM_LENGTH] or "panel"
        stem = directory / name
        number = 1
        while stem in stems or is_reserved(stem):
            number += 1
            stem = directory / f"{name}-{number}"
        stems.append(stem)
    return stems


def _write_chart_table(chart: Chart, stream: IO[bytes]) -> None:
    from grnn_cli.report.renderers.chart_table import build_chart_table

    text.write_frames([build_chart_table(chart)], stream)


def _write_buffer(buffer: io.BytesIO, stream: IO[bytes]) -> None:
    stream.write(buffer.getvalue())

"""Image files: formats, fonts and reproducibility."""

import io

import numpy as np
import pytest
from PIL import Image

from grnn_cli.report.elements import (
    Bar,
    Chart,
    Surface,
    build_bar_chart,
    build_trace,
    get_model_color,
)
from grnn_cli.report.renderers.chart_table import build_chart_table
from grnn_cli.report.renderers.matplotlib import figure, fonts
from grnn_cli.report.renderers.matplotlib.figure import write_single_chart
from tests.report.helpers import read_svg_texts


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("list_fonts", [fonts._list_installed_fonts, list])
def test_names_are_drawn_literally_with_or_without_fallback_fonts(
    plot_texts, write, smooth, monkeypatch, list_fonts
):
    monkeypatch.setattr(fonts, "_list_installed_fonts", list_fonts)
    names = ["$a_$", "_x\x1b", "<b>", "温度"]
    data = write(smooth.set_axis(names, axis=1))
    texts = plot_texts("compare", data, "--models", "linear", "--importance")
    assert {"$a_$", "_x\\x1b", "<b>", "温度"} <= set(texts)


@pytest.mark.parametrize(
    ("kind", "signature"),
    [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF"), ("eps", b"%!PS")],
)
def test_image_bytes_are_independent_of_date(kind, signature, monkeypatch):
    chart = Chart(
        "温度",
        "x",
        "y",
        [build_trace("bp", [1, 2, 3], [1, None, 2], get_model_color("bp"), "dots")],
    )
    streams = [io.BytesIO(), io.BytesIO()]
    for day, stream in enumerate(streams):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(86400 * (day + 1)))
        figure.write_figure([chart], kind, stream)
    assert streams[0].getvalue().startswith(signature)
    assert streams[0].getvalue() == streams[1].getvalue()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--plot", "new/", "--label", "z=Z"), "--label names 'z'"),
        (("--plot", "new/", "--label", "y"), "NAME=TEXT"),
        (("--label", "y=Y"), "without --plot or --report"),
        (("--plot", "a.png", "--plot-format", "svg"), "without --plot DIR/"),
        (("--plot", "new"), "ending in /"),
        (("--plot", "no/such/"), "does not exist"),
        (("--plot", "data.csv/"), "Cannot create the directory"),
    ],
)
def test_invalid_plot_options_create_no_files(
    cli, write, smooth, tmp_path, monkeypatch, options, expected
):
    monkeypatch.chdir(tmp_path)
    outcome = cli("compare", write(smooth), "--models", "linear", *options)
    assert outcome.code == 2
    assert expected in outcome.err
    assert [path.name for path in tmp_path.iterdir()] == ["data.csv"]


def test_tiff_is_rgb_lzw_at_600_dpi():
    write_single_chart(
        build_bar_chart("", "x", [Bar("a", -1.0)], get_model_color("bp")),
        "tiff",
        stream := io.BytesIO(),
    )
    image = Image.open(stream)
    assert (image.mode, image.info["compression"]) == ("RGB", "tiff_lzw")
    assert (image.width, image.info["dpi"]) == (3.5 * 600, (600, 600))


def test_surface_and_colormapped_dots_keep_their_values():
    surface = Surface(np.arange(2), np.array([5.0, 6, 7]), np.arange(6.0).reshape(3, 2))
    dots = build_trace("", [0.5, 0.7], [0.2, 0.9], style="dots", color_values=[3, np.nan])
    surface_chart = Chart("", "kind", "age", x_names=["p", "q"], surface=surface, color_label="y")
    dot_chart = Chart("", "effect", "", [dots], ["a", "b"], color_end_labels=("low", "high"))
    assert build_chart_table(surface_chart).iloc[3].to_dict() == {"kind": "q", "age": 6, "y": 3}
    assert build_chart_table(dot_chart).iloc[0].to_dict() == {
        "name": "a",
        "effect": 0.5,
        "value": 3,
    }
    for chart, word in ((surface_chart, "q"), (dot_chart, "high")):
        write_single_chart(chart, "svg", stream := io.BytesIO())
        assert word in read_svg_texts(io.BytesIO(stream.getvalue()))

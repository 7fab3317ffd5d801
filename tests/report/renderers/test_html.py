"""The HTML page of --report."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from grnn_cli.section import format_value

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
MARKUP_NAMES = ["<script>alert(1)</script>", '"><b>温度&amp;', "w" * 150, "{{ 1 + 1 }}$a_$"]
# Chromium's window cannot be as narrow as a phone, but a frame can.
PHONE_FRAME_PAGE = """<!DOCTYPE html><meta charset="utf-8"><output></output>
<script>
function measure(page) {
  document.querySelector("output").textContent = JSON.stringify({
    text: page.body.innerText,
    injected: page.querySelectorAll("script, b").length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    drawn: [...page.images].map(image => image.naturalWidth > 0),
  });
}
</script>
<iframe width="390" onload="measure(this.contentDocument)" srcdoc="PAGE"></iframe>"""


@pytest.fixture
def build_report(cli, tmp_path):
    def run(*arguments):
        document = cli(*arguments, "--json", "--report", tmp_path / "report.html").json
        return (tmp_path / "report.html").read_text(encoding="utf-8"), document

    return run


def get_section(page, name):
    return html.unescape(re.search(rf'<section id="{name}".*?</section>', page, re.S)[0])


def test_report_starts_with_summary_and_ends_with_command(build_report, write, smooth):
    arguments = ("compare", write(smooth), "--models", "mean,linear,grnn", "--interval", 0.9)
    page, document = build_report(*arguments)
    order = re.findall(r'<section id="(\w+)"', page)
    assert (order[0], order[-1]) == ("verdict", "command")
    rmse = {name: format_value(model["test"]["rmse"]) for name, model in document["models"].items()}
    summary = get_section(page, "verdict")
    assert f"grnn scores RMSE {rmse['grnn']}" in summary
    assert f"baseline linear scores RMSE {rmse['linear']}" in summary
    assert "90% interval covered" in summary
    assert document["data"]["sha256"] in get_section(page, "reading")
    assert document["command_line"] in get_section(page, "command")
    assert build_report(*arguments)[0] == page


def test_report_of_single_ga_run_claims_no_significance(build_report, write, smooth):
    options = ("--hidden", 2, "--population", 4, "--generations", 1, "--epochs", 2)
    page, _ = build_report("ga-bp", "train", write(smooth), *options)
    assert "single run" in get_section(page, "verdict")
    assert get_section(page, "details").count(">Feature</th>") == 1  # one ranking


def test_report_labels_training_scores_as_such(build_report, write):
    page, _ = build_report(
        "grnn", "fit-predict", write("a,b,y\n1,2,3\n"), "--sigma", 1, "--at", "1,2"
    )
    assert "on its training rows" in get_section(page, "verdict")


def test_report_is_small_and_self_contained_for_many_rows(build_report, write):
    rows = pd.DataFrame(np.random.default_rng(0).random((50_000, 3)), columns=list("aby"))
    page, _ = build_report("compare", write(rows.round(4)), "--models", "mean,linear")
    assert len(page) < 1_000_000
    assert "The first 200 of 10,000 rows" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert not re.search(r"<script|<link|url\(|@import", page)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_report_escapes_names_and_fits_a_phone(build_report, write, smooth, tmp_path):
    data = smooth.assign(y=np.where(smooth.a > 0, "<b>yes", "</td>no")).set_axis(
        MARKUP_NAMES, axis=1
    )
    page, _ = build_report("pnn", "fit-predict", write(data), "--sigma", 1)
    phone = write(PHONE_FRAME_PAGE.replace("PAGE", html.escape(page)), "phone.html")
    options = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    options += ["--no-sandbox"] * (os.name == "posix" and os.geteuid() == 0)
    command = [CHROMIUM, *options, "--dump-dom", phone.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60, check=True)
    measurements = json.loads(
        html.unescape(re.search("<output>(.*?)</output>", dom.stdout, re.S)[1])
    )
    assert [
        name for name in [*MARKUP_NAMES, "<b>yes", "</td>no"] if name not in measurements["text"]
    ] == []
    assert (measurements["injected"], measurements["overflow"], set(measurements["drawn"])) == (
        0,
        0,
        {True},
    )

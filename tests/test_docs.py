"""The docs stay true: their commands and code run, and their links resolve."""

import re
import shlex
from pathlib import Path

import pytest

from tests.reference import render_reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def find_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def find_commands(page):
    """Return the page's commands, except those that install or need a cluster."""
    text = "".join(block for block in find_blocks(page, "sh") if block.startswith("grnn-cli"))
    return [shlex.split(line, comments=True) for line in text.splitlines()]


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if find_commands(p) or find_blocks(p, "python")],
    ids=lambda page: page.name,
)
def test_examples_run(cli, page, tmp_path, monkeypatch):
    (tmp_path / "sample_data").symlink_to(ROOT / "sample_data")
    monkeypatch.chdir(tmp_path)
    for _, *words in find_commands(page):
        run = cli(*words)
        assert run.code == 0, (words, run.err)
    exec("".join(find_blocks(page, "python")), {})


def test_commands_are_quoted_for_posix_shells_cmd_and_powershell_alike():
    lines = [
        line
        for page in PAGES
        for block in find_blocks(page, "sh") + find_blocks(page, "text")
        for line in block.splitlines()
        if re.match(r"grnn-cli |(python -m )?pip ", line)
    ]
    # Only double quotes mean the same in all three, and each continues a line in its block way.
    unquoted = {line: re.sub(r'"[^"`$\\]*"', "", line) for line in lines}
    assert len(lines) > 30
    assert [
        line for line in lines if re.search(r"""['"`\\<>|&^$;()*\[{@#]""", unquoted[line])
    ] == []


def test_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == render_reference(), (
        "run make docs"
    )


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_link_anchors_exist():
    links = [
        (page.parent / path if path else page, anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\(([^)#:]*)#([^)]+)\)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [(page.name, anchor) for page, anchor in links if anchor not in list_anchors(page)] == []


def test_link_targets_exist():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []

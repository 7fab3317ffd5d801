"""Printing: results to standard output; warnings, errors and progress to standard error."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from grnn_cli import progress
from grnn_cli.options.output import DisplayOptions
from grnn_cli.report.renderers import text
from grnn_cli.section import Section, escape_control_characters

PROGRESS_BAR_DELAY = 0.7  # seconds; a shorter task shows no bar


def print_message(prefix: str, message: str) -> None:
    lines = map(escape_control_characters, message.split("\n"))
    print(f"{prefix}: {'\n'.join(lines)}", file=sys.stderr)


def print_result(
    display: DisplayOptions,
    document: dict[str, Any],
    page: list[Section],
    records: list[dict[str, Any]],
) -> None:
    """Print `document` as JSON, `records` as CSV, or else `page`, according to --format."""
    match display.output_format:
        case "json":
            content = text.to_json(document)
        case "csv":
            content = text.to_csv(records)
        case "markdown":
            content = text.to_markdown(page)
        case _:
            from rich.console import Console

            from grnn_cli.report.renderers import terminal

            terminal.render_page(Console(highlight=False), page)
            return
    sys.stdout.flush()
    text.write_text(content, sys.stdout.buffer)


def print_warnings(display: DisplayOptions, warnings: list[str]) -> None:
    if not display.quiet:
        for warning in dict.fromkeys(warnings):
            print_message("Note", warning)


class MessageListener(progress.ProgressListener):
    """Prints status messages, but no progress bars."""

    def __init__(self) -> None:
        self._printed_messages: set[str] = set()

    def notify_once(self, message: str) -> None:
        if message not in self._printed_messages:
            self._printed_messages.add(message)
            print_message("Note", message)


class ProgressBarListener(MessageListener):
    """Shows one bar for each label, however many threads run tasks with that label."""

    def __init__(self, bars: Any) -> None:
        super().__init__()
        self._bars = bars  # a rich.progress.Progress
        self._lock = threading.Lock()
        self._visible_labels: set[str] = set()

    @contextmanager
    def track_task(self, label: str, step_count: int) -> Iterator[progress.Advance]:
        start_time = time.monotonic()
        completed_count = 0
        bar = None

        def advance() -> None:
            nonlocal completed_count, bar
            with self._lock:
                completed_count += 1
                is_slow = time.monotonic() - start_time > PROGRESS_BAR_DELAY
                if bar is not None:
                    self._bars.update(bar, completed=completed_count)
                elif is_slow and label not in self._visible_labels:
                    self._visible_labels.add(label)
                    bar = self._bars.add_task(label, total=step_count, completed=completed_count)
                    self._bars.start()

        try:
            yield advance
        finally:
            if bar is not None:
                self._bars.remove_task(bar)
                self._visible_labels.discard(label)


@contextmanager
def show_progress(display: DisplayOptions) -> Iterator[None]:
    """Show progress bars on a terminal, only messages elsewhere, and nothing with --quiet."""
    if display.quiet or not sys.stderr.isatty():
        listener = progress.ProgressListener() if display.quiet else MessageListener()
        with progress.use_listener(listener):
            yield
        return
    from rich.console import Console
    from rich.progress import Progress

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    try:
        with progress.use_listener(ProgressBarListener(bars)):
            yield
    finally:
        bars.stop()

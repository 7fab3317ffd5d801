"""Progress reports from long computations. They are ignored unless a listener is installed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[], None]  # marks one step of a task as done


class ProgressListener:
    """The interface of a progress display. This base class shows nothing."""

    @contextmanager
    def track_task(self, label: str, step_count: int) -> Iterator[Advance]:
        yield lambda: None

    def notify_once(self, message: str) -> None:
        """Show a status message that is not part of the result, unless it was shown before."""


_listener = ProgressListener()


@contextmanager
def use_listener(listener: ProgressListener) -> Iterator[None]:
    global _listener
    previous = _listener
    _listener = listener
    try:
        yield
    finally:
        _listener = previous


def track_task(label: str, step_count: int) -> AbstractContextManager[Advance]:
    return _listener.track_task(label, step_count)


def notify_once(message: str) -> None:
    _listener.notify_once(message)

"""Warnings for the user: any code may emit one, and the active collector records it.

The collector is a context variable, so concurrent threads do not see each other's warnings.
A generator emits to the collector of its consumer, and must not hold one open across a `yield`.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class _WarningCollector:
    def __init__(self) -> None:
        self.messages: list[str] = []
        self._seen: set[str] = set()

    def add(self, message: str) -> None:
        if message not in self._seen:
            self._seen.add(message)
            self.messages.append(message)


_collector: ContextVar[_WarningCollector | None] = ContextVar("warning_collector", default=None)


def warn(message: str) -> None:
    """Record `message` once. It is discarded if no collector is active."""
    if collector := _collector.get():
        collector.add(message)


def emit_warnings(messages: Iterable[str]) -> None:
    """Call `warn` for each message, such as those that a nested collector recorded."""
    for message in messages:
        warn(message)


def get_warnings() -> list[str]:
    """Return a copy of the messages that the active collector has recorded so far."""
    collector = _collector.get()
    return list(collector.messages) if collector else []


@contextmanager
def collect_warnings() -> Iterator[list[str]]:
    """Yield a list that receives the distinct warnings of the block, in order.

    An enclosing collector does not receive them. This also works as a function decorator.
    """
    collector = _WarningCollector()
    with _collector.set(collector):
        yield collector.messages


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Discard the warnings of the block.

    A `Table` warns when a column is converted, for some ambiguities only the first time. Do not
    convert columns in this block unless the table is discarded too.
    """
    with _collector.set(None):
        yield

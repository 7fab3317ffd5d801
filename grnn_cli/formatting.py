"""Counts and lists for messages."""

from collections.abc import Sequence


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 row", "1,200 rows" or "2 series"."""
    is_plural = count != 1 and not noun.endswith("s")
    return f"{count:,} {noun}{'s' if is_plural else ''}"


def format_list(items: Sequence[object], max_count: int = 8, quoted: bool = True) -> str:
    """Join the first `max_count` items with commas, and count the rest."""
    text = ", ".join(
        repr(item) if quoted and isinstance(item, str) else str(item) for item in items[:max_count]
    )
    if len(items) > max_count:
        text += f" and {len(items) - max_count:,} more"
    return text

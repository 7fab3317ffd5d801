"""Helpers for chart elements."""

from grnn_cli.report.elements import truncate_name


def test_truncate_name_keeps_both_ends():
    assert truncate_name("first" + "-" * 100 + "last", 10) == "first…last"

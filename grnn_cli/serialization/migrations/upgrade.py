"""Applying the migrations in order, one format version at a time."""

from typing import Any

from grnn_cli.serialization.migrations import format_2
from grnn_cli.serialization.migrations.base import Migration, SerializedObject

MIGRATIONS: list[Migration] = [format_2.MIGRATION]  # the first upgrades format 1


def migrate(value: Any, format_version: int) -> Any:
    """Upgrade the unpacked contents of a file of `format_version` to the current format."""
    for migration in MIGRATIONS[format_version - 1 :]:
        value = _apply_migration(value, migration)
    return value


def _apply_migration(value: Any, migration: Migration) -> Any:
    if isinstance(value, SerializedObject):
        value = SerializedObject(value.tag, _apply_migration(value.fields, migration))
        return migration[value.tag](value) if value.tag in migration else value
    if isinstance(value, dict):
        return {key: _apply_migration(item, migration) for key, item in value.items()}
    if isinstance(value, tuple):
        return tuple(_apply_migration(item, migration) for item in value)
    return value

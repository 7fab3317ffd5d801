"""Registration of the classes that a model file may contain."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, cast, dataclass_transform

CLASSES_BY_TAG: dict[str, type] = {}
TAGS_BY_CLASS: dict[type, str] = {}
KEYS_BY_CLASS: dict[type, dict[str, str]] = {}  # from each field to its key in the file


@dataclass_transform(frozen_default=True)
def serializable[Instance](
    tag: str, keys: dict[str, str] | None = None
) -> Callable[[type[Instance]], type[Instance]]:
    """Make a class a frozen dataclass that model files identify by `tag`.

    A field's key in the file is its name, unless `keys` maps that name to another key. Classes and
    fields may be renamed, but tags and keys change only with a migration. Each tag must also be
    listed in serialization/tags.py.
    """

    def register(cls: type[Instance]) -> type[Instance]:
        dataclass(frozen=True)(cls)
        field_names = [item.name for item in fields(cast(Any, cls))]
        CLASSES_BY_TAG[tag] = cls
        TAGS_BY_CLASS[cls] = tag
        KEYS_BY_CLASS[cls] = {name: (keys or {}).get(name, name) for name in field_names}
        return cls

    return register

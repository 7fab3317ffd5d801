"""The form in which migrations see the contents of a model file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SerializedObject:
    """An object as it is stored, before its class is instantiated."""

    tag: str
    # By key in the file. Values are scalars, arrays, tuples, dicts and serialized objects.
    fields: dict[str, Any]

    def with_fields(self, **fields: Any) -> SerializedObject:
        return SerializedObject(self.tag, self.fields | fields)


# For each tag that changed, the function that upgrades an object. Its fields are upgraded first.
Migration = dict[str, Callable[[SerializedObject], Any]]

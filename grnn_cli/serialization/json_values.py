"""Conversion of results to the types of strict JSON."""

import math
from dataclasses import MISSING, fields, is_dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:  # `check` reads results without importing pandas
    import pandas as pd

RESULT_FORMAT_VERSION = 2
MAX_JSON_ROWS = 1000  # of predictions and explanations; -o writes them all


def get_json_fields(record: Any) -> dict[str, Any]:
    """Return a dataclass's fields by name, without the optional ones that are None."""
    return {
        item.name: value
        for item in fields(record)
        if (value := getattr(record, item.name)) is not None or item.default is MISSING
    }


def to_jsonable(value: Any) -> Any:
    """Convert recursively to built-in types, with None for NaN and infinity.

    The field names of a dataclass or NamedTuple become JSON keys, so they are public.
    """
    if isinstance(value, np.ndarray | np.generic):
        if value.dtype.kind in "iu":  # a confusion matrix may have a million cells
            return value.tolist()
        value = value.tolist()
    elif is_dataclass(value):
        value = get_json_fields(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {str(key): to_jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return to_jsonable(frame.head(MAX_JSON_ROWS).to_dict("records"))

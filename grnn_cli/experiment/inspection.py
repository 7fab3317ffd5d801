"""The column statistics that `inspect` shows for a data file."""

from typing import Any

import numpy as np
import pandas as pd

from grnn_cli.data.schema import resolve_columns
from grnn_cli.diagnostics import get_warnings, warn
from grnn_cli.errors import InputError
from grnn_cli.io.table import Table
from grnn_cli.serialization.json_values import to_jsonable
from grnn_cli.validation.leakage import warn_about_leakage


def describe_table(table: Table, target: str | None) -> dict[str, Any]:
    """Return the JSON output of `inspect`, with warnings about leakage into `target`."""
    columns = []
    features = {}
    for name in table.column_names:
        column_type = table.infer_type(name)
        values = _read_column(table, name)
        columns.append({"name": name, "kind": column_type} | _summarize_column(values))
        if column_type in ("number", "category"):
            features[name] = values
    targets = resolve_columns(table, target) or table.default_targets or table.column_names[-1:]
    target_values = {name: features.pop(name) for name in targets if name in features}
    for name, values in target_values.items():
        warn_about_leakage(features, values, name)
    return to_jsonable(
        {
            "file": table.source,
            "rows": table.row_count,
            "layout": table.layout,
            "target": ",".join(targets),
            "columns": columns,
            "notices": get_warnings(),
        }
    )


def _read_column(table: Table, name: str) -> np.ndarray:
    """Return the column as numbers, or else as text with None for blank cells."""
    try:
        if table.is_numeric(name):
            return table.get_numbers(name, copy=False)
        if table.infer_type(name) == "date":
            table.get_dates(name)  # for its warnings and errors
    except InputError as error:  # one invalid column should not hide the others
        warn(str(error))
    text = table.get_text(name)
    text[text == ""] = None
    return text


def _summarize_column(values: np.ndarray) -> dict[str, Any]:
    observed = values[pd.notna(values)]
    counts = {"missing": len(values) - len(observed), "distinct": len(pd.unique(observed))}
    if observed.dtype == object or not len(observed):
        return counts | {"mean": None, "min": None, "max": None}
    with np.errstate(over="ignore"):
        return counts | {"mean": observed.mean(), "min": observed.min(), "max": observed.max()}

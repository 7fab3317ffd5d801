"""Parsing the rows of --at: values in order, or NAME=VALUE with defaults for the other features."""

import math
import re
from itertools import product

import numpy as np
import pandas as pd

from grnn_cli.data.encoding import Encoder, FeatureEncoder
from grnn_cli.data.labels import encode_categories
from grnn_cli.data.schema import Schema
from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io.conversion import INLINE_SOURCE
from grnn_cli.io.dates import SECONDS_PER_DAY
from grnn_cli.io.numbers import format_cell_value
from grnn_cli.io.table import MAX_LISTED_COLUMNS, Table

MAX_GRID_POINTS = 1_000_000
MAX_RANGES = 2
_TIME_OF_DAY = re.compile(r"\s*0\d:\d\d:\d\d\s*|\s*\d\d:0\d:\d\d\s*")  # not START:STEP:STOP


def parse_inline_rows(arguments: tuple[str, ...], schema: Schema, encoder: Encoder) -> Table:
    """Build a table from `arguments`, the value of each --at."""
    is_named = [_has_assignments(argument, encoder) for argument in arguments]
    if all(is_named):
        table = _parse_named_rows(arguments, schema, encoder)
    elif any(is_named):
        raise InputError("Give every --at as NAME=VALUE,... or every one as values in order.")
    else:
        table = _parse_positional_rows(arguments)
    _reject_unseen_categories(table, schema, encoder)
    return table


def _has_assignments(argument: str, encoder: Encoder) -> bool:
    """A category or an inequality, such as <=50K, may also contain an equals sign."""
    categories = {category for feature in encoder.features for category in feature.categories}
    return any(
        re.search(r"[^<>]=", item) and item.strip() not in categories
        for item in argument.split(",")
    )


def _parse_positional_rows(arguments: tuple[str, ...]) -> Table:
    rows = [row for argument in arguments for row in _expand_grid(argument, argument.split(","))]
    if len({len(row) for row in rows}) > 1:
        raise InputError("Each --at needs the same number of values.")
    return Table.from_frame(pd.DataFrame(rows, dtype=object), INLINE_SOURCE, has_header=False)


def _parse_named_rows(arguments: tuple[str, ...], schema: Schema, encoder: Encoder) -> Table:
    defaults = dict.fromkeys(schema.feature_types, "")  # those not in the encoder have no effect
    defaults |= {feature.name: _format_default(feature, schema) for feature in encoder.features}
    rows = []
    defaulted_names: set[str] = set()
    for argument in arguments:
        assignments = _parse_assignments(argument, schema)
        defaulted_names |= defaults.keys() - assignments.keys()
        rows += _expand_grid(argument, list((defaults | assignments).values()))
    used_defaults = [
        f"{name}={defaults[name]}" for name in encoder.feature_names if name in defaulted_names
    ]
    if used_defaults:
        warn(
            "Features that --at omits are set to their training median or mode: "
            f"{format_list(used_defaults, quoted=False)}."
        )
    return Table.from_frame(pd.DataFrame(rows, columns=list(defaults), dtype=object), INLINE_SOURCE)


def _reject_unseen_categories(table: Table, schema: Schema, encoder: Encoder) -> None:
    """In a file, an unseen category may be real. On the command line, it is a typo."""
    mapping = schema.match_columns(table, encoder.feature_names, need_targets=False)
    for feature in encoder.features:
        if not feature.categories:
            continue
        cells = pd.Series(table.get_text(mapping[feature.name]), dtype="category")
        unseen = cells[(encode_categories(cells, feature.categories) < 0) & (cells != "")]
        if len(unseen):
            raise InputError(
                f"--at: {feature.name!r} has no category {unseen.iloc[0]!r}. "
                f"Its categories are {format_list(feature.categories, 30)}."
            )


def _parse_assignments(argument: str, schema: Schema) -> dict[str, str]:
    """Names and categories may contain commas, so `argument` is split where a name starts."""
    names = list(schema.feature_types)
    names_by_folded = {name.casefold(): name for name in names}
    name_pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    separator = rf"(?:^|,)\s*({name_pattern}|[^,=<>]+?)\s*="
    prefix, *tokens = re.split(separator, argument, flags=re.IGNORECASE)
    if prefix.strip() or not tokens:
        raise InputError(f"--at {argument}: name every value, as in {names[0]}=1.")
    assignments: dict[str, str] = {}
    for key, value in zip(tokens[::2], tokens[1::2], strict=True):
        name = key if key in schema.feature_types else names_by_folded.get(key.casefold())
        if name is None:
            raise InputError(
                f"--at: the model has no feature {key!r}. "
                f"Its features are {format_list(names, MAX_LISTED_COLUMNS)}."
            )
        if name in assignments:
            raise InputError(
                f"--at {argument}: {name!r} is given twice. Repeat --at for more rows."
            )
        assignments[name] = value.strip().removesuffix(",")
    return assignments


def _format_default(feature: FeatureEncoder, schema: Schema) -> str:
    """Format the training median or mode as a cell of the training file."""
    if feature.categories:
        frequencies = feature.fill_values
        if len(feature.categories) == 2:
            frequencies = np.array([frequencies[0], 1 - frequencies[0]])
        return feature.categories[int(np.argmax(frequencies))]
    median = float(f"{feature.fill_values[0]:.15g}")
    if schema.feature_types[feature.name] == "date":
        return str(np.datetime64(round(median * SECONDS_PER_DAY), "s")).removesuffix("T00:00:00")
    unit = "%" if schema.dialect.units.get(feature.name) == "%" else ""
    return format_cell_value(median) + unit


def _expand_grid(argument: str, cells: list[str]) -> list[tuple[str, ...]]:
    """Return the Cartesian product of `cells`, each a value or a range."""
    axes = [_expand_range(cell) or [cell] for cell in cells]
    if sum(len(axis) > 1 for axis in axes) > MAX_RANGES:
        raise InputError(f"--at {argument}: at most {MAX_RANGES} values may be ranges.")
    if math.prod(map(len, axes)) > MAX_GRID_POINTS:
        raise InputError(f"--at {argument}: a grid may have at most {MAX_GRID_POINTS:,} points.")
    return list(product(*axes))


def _expand_range(cell: str) -> list[str]:
    """Return the values of START:STEP:STOP, including STOP, or [] if `cell` is not a range."""
    if _TIME_OF_DAY.fullmatch(cell):
        return []
    try:
        start, step, stop = map(float, cell.replace("%", "").split(":"))
    except ValueError:
        return []
    step_count = (stop - start) / step if step and math.isfinite(step) else -1
    if not 0 <= step_count < MAX_GRID_POINTS:
        raise InputError(
            f"--at {cell}: a grid is START:STEP:STOP, with a step that leads from START to STOP "
            f"in at most {MAX_GRID_POINTS:,} points."
        )
    decimals = 12 - int(np.floor(np.log10(abs(step))))  # removes the accumulated rounding error
    unit = "%" if "%" in cell else ""
    values = (
        round(start + step * index, decimals) + 0.0  # adding 0.0 converts -0.0 to 0.0
        for index in range(int(step_count + 1e-9) + 1)
    )
    return [format_cell_value(value) + unit for value in values]

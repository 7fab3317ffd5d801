"""Finding the order in which rows were recorded, from their times or from their drift."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from grnn_cli.data.schema import Samples
from grnn_cli.data.time_columns.detection import find_time_columns, read_times
from grnn_cli.data.time_columns.names import TIME_NAME_PATTERN
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io.table import Table
from grnn_cli.validation.drift import MIN_DRIFT_ROWS, has_drift
from grnn_cli.validation.similarity import StandardizedSamples

MIN_DISTINCT_TIMES = 3  # one each for training, validation and testing
MIN_DISTINCT_YEARS = 8
COUNTER_SAMPLE_SIZE = 20_000  # rows from which a counter's step is found


class RowOrder(NamedTuple):
    times: np.ndarray
    reason: str  # for the warning; empty if a flag requested the order


def find_time_order(table: Table, samples: Samples) -> RowOrder | None:
    """A row with no time takes that of the row above."""
    candidates = [name for name in table.column_names if name not in samples.targets]
    while columns := find_time_columns(table, candidates):
        try:
            times = pd.Series(read_times(table, columns)[samples.row_indices])
        except InputError as error:
            raise InputError(f"{error} To ignore the times in the split, give --shuffle.") from None
        is_usable = times.count() >= len(times) / 2 and times.nunique() >= MIN_DISTINCT_TIMES
        if is_usable and (times.dtype.kind == "M" or _is_annual(times, table, samples)):
            reason = f"the rows are dated by {format_list(columns)}"
            return RowOrder(times.ffill().bfill().to_numpy(), reason)
        candidates.remove(columns[0])
    return None


def _is_annual(years: pd.Series, table: Table, samples: Samples) -> bool:
    """Require about one row per year, or per year and category. A car's model year is neither."""
    if years.nunique() < MIN_DISTINCT_YEARS:
        return False
    labels = [name for name in table.column_names if table.infer_type(name) in ("category", "id")]
    if years.duplicated().mean() < 0.1:
        return True
    for name in labels:
        codes = pd.factorize(table.get_text(name)[samples.row_indices])[0]
        if codes.max() >= len(codes) / 4:
            continue
        if pd.DataFrame({"year": years, "series": codes}).duplicated().mean() < 0.02:
            return True
    return False


def find_drift_order(
    table: Table | None,
    samples: Samples,
    standardized: StandardizedSamples,
    group_ids: np.ndarray | None,
) -> RowOrder | None:
    """Test for drift along each counter, then in the file's order, on one row of each group."""
    rows = np.arange(len(samples))
    if group_ids is not None:
        rows = np.sort(np.unique(group_ids, return_index=True)[1])
    for name, counter in _iterate_counters(table, samples) if table else ():
        sort_keys = [counter[rows]]
        if not pd.Index(counter).is_unique:  # several series: sort by the categories first
            sort_keys += list(standardized.x[rows][:, standardized.is_categorical].T)
        if has_drift(standardized, rows[np.lexsort(sort_keys)]):
            return RowOrder(counter, f"the rows drift along {name!r}")
    if has_drift(standardized, rows):
        return RowOrder(samples.row_indices, "the rows drift in the file's order")
    return None


def _iterate_counters(table: Table, samples: Samples) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the columns that may count the steps of a log, unless the file is sorted by them."""
    numeric = samples.select_numeric_features()
    for name in table.column_names:
        if name in numeric:
            values = numeric[name].to_numpy()
        elif (
            name not in samples.targets
            and table.infer_type(name) == "id"
            and table.is_numeric(name)
        ):
            values = table.get_numbers(name)[samples.row_indices]
        else:
            continue
        if np.isnan(values).any() or (np.diff(values) > 0).all():
            continue
        if TIME_NAME_PATTERN.search(name) or _is_regular_counter(values):
            yield name, values


def _is_regular_counter(values: np.ndarray) -> bool:
    """Return whether `values` cover a grid evenly, at any step, such as 0.5 hours or 50 cycles."""
    steps = np.diff(np.unique(values[:COUNTER_SAMPLE_SIZE]))
    if not len(steps) or np.ptp(values) / (2 * len(values)) > steps.min():
        return False
    counts = np.bincount(((values - values.min()) / steps.min()).round().astype(int))
    return len(counts) >= MIN_DRIFT_ROWS and np.mean(counts == counts.max()) >= 0.8

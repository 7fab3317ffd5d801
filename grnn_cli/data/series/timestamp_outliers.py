"""Detecting a mistyped time, which would move the start or the end of a series."""

import numpy as np
import pandas as pd

from grnn_cli.errors import InputError
from grnn_cli.io.table import Table

MAX_OUTLIERS = 3  # distinct times, at either end
MIN_INLIERS_PER_OUTLIER = 6
MAX_UNSORTED_FRACTION = 0.2  # of the steps, in a file that counts as sorted


def reject_timestamp_outliers(points: pd.DataFrame, table: Table) -> None:
    """`points` must be in the file's order."""
    times = points.time.to_numpy()
    distinct_times = np.sort(pd.unique(times))
    if len(distinct_times) <= MIN_INLIERS_PER_OUTLIER:
        return
    for direction in 1, -1:  # the latest times, then the earliest
        ordered = distinct_times[::direction]
        count = _count_high_outliers(
            direction * ordered.astype(float), direction * times.astype(float)
        )
        if not count:
            continue
        outlier = ordered[-count]
        inliers = np.sort(ordered[:-count])
        line = table.get_line_number(points.row.iloc[int(np.argmax(times == outlier))] - 1)
        raise InputError(
            f"{table.source}, line {line}: {_format_time(outlier)} is far from the other times, "
            f"{_format_time(inliers[0])} to {_format_time(inliers[-1])}. Correct it, or remove "
            "the row."
        )


def _count_high_outliers(sorted_times: np.ndarray, file_times: np.ndarray) -> int:
    """Count the outliers at the end of distinct `sorted_times`. `file_times` are in file order."""
    gaps = np.diff(sorted_times)
    max_count = min(MAX_OUTLIERS, len(sorted_times) // (MIN_INLIERS_PER_OUTLIER + 1))
    for count in range(max_count, 0, -1):
        gap = gaps[-count]
        inliers = sorted_times[:-count]
        if gap > inliers[-1] - inliers[0]:
            return count
        if gap > 2 * gaps[:-count].max() and _are_out_of_sequence(file_times, inliers[-1], gap):
            return count
    return 0


def _are_out_of_sequence(file_times: np.ndarray, last_inlier: float, gap: float) -> bool:
    """Return whether each time after `last_inlier` is between close inliers of a sorted file."""
    rows = np.flatnonzero(file_times > last_inlier)
    if rows[0] == 0 or rows[-1] == len(file_times) - 1:
        return False
    steps = np.diff(file_times)
    is_sorted = min((steps < 0).mean(), (steps > 0).mean()) < MAX_UNSORTED_FRACTION
    previous = file_times[rows - 1]
    following = file_times[rows + 1]
    are_close = np.abs(following - previous) <= gap
    are_inliers = np.maximum(previous, following) <= last_inlier
    return bool(is_sorted and (are_close & are_inliers).all())


def _format_time(time: np.generic) -> str:
    if isinstance(time, np.datetime64):
        return str(pd.Timestamp(time)).removesuffix(" 00:00:00")
    return f"{time:.15g}"

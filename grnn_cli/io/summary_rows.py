"""Rows that sum a table up. Their arithmetic gives them away in any language."""

import re

import numpy as np

from grnn_cli.io.column import Column
from grnn_cli.io.layout import TOTAL_LABEL_PATTERN, is_value

RowSelection = slice | np.ndarray

MOST_ROWS = 6  # a sum or mean, and what follows it: deviation, least, greatest
MOST_COLUMNS = 40  # enough evidence, however wide the table
LONGEST_BY_HAND = 10_000  # rows; longer tables come from programs, with no subtotals
ROWS_SEEN = 1000  # to learn what a column's labels look like
# How likely a row of data may be to match by chance, by what its label shows.
CHANCE_IF_ODD, CHANCE_IF_NEW, CHANCE_IF_UNLABELLED = 0.2, 0.01, 1e-4
CHANCE_IF_BARE_MEAN = 1e-6
_SUBTOTAL = re.compile(r"total|gesamt|\bsumm?e?\b|[合总小]计|итого|всего", re.IGNORECASE)
_EXTREME = re.compile(r"(?:min|max)(?:imum|\.)?:?|最[大小]值?", re.IGNORECASE)


def find_summary_rows(columns: list[Column], value_columns: list[int], rows: int) -> list[int]:
    """The rows that summarise others: the last ones, and those that are called totals."""
    if rows < 3:
        return []
    columns = columns[:MOST_COLUMNS]
    measured = [c for i, c in enumerate(columns) if i in value_columns and not c.is_date]
    labels = [c for c in columns if c not in measured or (c is columns[0] and len(measured) > 1)]
    words = [column for column in labels if column not in measured]
    named = _named_totals(measured, words, rows) if rows <= LONGEST_BY_HAND else []
    if any(column.is_date and is_value(column.get_cell(-1)) for column in labels):
        return named
    data = rows
    for row in range(rows - 1, max(1, rows - 1 - MOST_ROWS), -1):
        odd = any(_is_odd(column, row, column in measured) for column in labels)
        if _is_called_so(measured, words, row) or _summarises(
            measured, words, slice(row), row, odd
        ):
            data = row
        elif not odd:
            break
    return sorted({*named, *range(data, rows)})


def _named_totals(measured: list[Column], words: list[Column], rows: int) -> list[int]:
    """A total above the table, and subtotals above or below their groups."""
    named = sorted(
        {row for c in words[:3] for row in range(rows) if _SUBTOTAL.search(c.get_cell(row))}
    )
    edges, others = [-1, *named, rows], np.delete(np.arange(rows), named)
    found = []
    for before, row, after in zip(edges, named, edges[2:], strict=False):
        groups: list[RowSelection] = [slice(before + 1, row), slice(row + 1, after)]
        groups += [others] if row in (0, rows - 1) else []
        if any(_summarises(measured, words, group, row, odd=True) for group in groups):
            found.append(row)
    return found if len(found) > 0.7 * len(named) else []  # else "total" is a label


def _is_called_so(measured: list[Column], words: list[Column], row: int) -> bool:
    """A row called Total need not add up. One called Min or Max must hold just that."""
    label = words[0].get_cell(row) if words and measured else ""
    if (
        not (TOTAL_LABEL_PATTERN.fullmatch(label) or _EXTREME.fullmatch(label))
        or label in words[0].text[:row]
    ):
        return False
    if TOTAL_LABEL_PATTERN.fullmatch(label):
        return True
    values = np.array([column.numbers.values[: row + 1] for column in measured])
    ends = (reduce(values[:, :-1], axis=1) for reduce in (np.fmin.reduce, np.fmax.reduce))
    return any(((end == values[:, -1]) | np.isnan(values[:, -1])).all() for end in ends)


def _is_odd(column: Column, row: int, is_measured: bool) -> bool:
    """Whether the cell is unlike the labels above it."""
    if is_measured:
        found = column.numbers
        return bool(np.isnan(found.values[row])) and np.isnan(found.values).sum() <= MOST_ROWS
    cell = column.get_cell(row)
    above = [column.get_cell(other) for other in range(max(0, row - ROWS_SEEN), row)]
    if cell in above:
        return False
    if not cell or TOTAL_LABEL_PATTERN.match(cell):
        return True
    numbered = [any(map(str.isdigit, label)) for label in (*above, cell)]
    return len(set(above)) <= 0.75 * len(above) or (
        2 * sum(numbered) > len(above) and not numbered[-1]
    )


def _summarises(
    measured: list[Column], labels: list[Column], group: RowSelection, row: int, odd: bool
) -> bool:
    fits = []  # for each filled cell, the chance of lying so near the sum, and so near the mean
    for column in measured:
        values = column.numbers.values
        if np.isfinite(values[row]):
            fits.append(_chances(values[group], float(values[row])))
            if not odd and np.isnan(fits[-1]).all():
                return False
    if not fits:
        return False
    sums, means = np.array(fits).T
    if odd:  # beside sums there may be ratios, so half of the cells are enough
        either = np.fmin(sums, means)
        needed = len(fits) / 2 if np.nanmin([*sums, 1]) < 1 else 0.9 * len(fits)
        return bool(np.isfinite(either).sum() >= needed and np.nanprod(either) < CHANCE_IF_ODD)
    if not labels:
        return bool(sums.prod() < CHANCE_IF_UNLABELLED or means.prod() < CHANCE_IF_BARE_MEAN)
    is_new = any(column.get_cell(row) not in column.text[:row] for column in labels)
    return is_new and bool(sums.prod() < CHANCE_IF_NEW or means.prod() < CHANCE_IF_NEW**2)


def _chances(above: np.ndarray, value: float) -> tuple[float, float]:
    """For the sum and the mean; NaN where the value is further off than rounding explains."""
    above = above if np.isfinite(above).all() else above[np.isfinite(above)]
    if np.count_nonzero(above != 0) < 2:
        return (1.0, 1.0) if value == 0 else (np.nan, np.nan)
    step = 10.0 ** -next((digits for digits in range(12) if round(value, digits) == value), 12)
    with np.errstate(all="ignore"):
        total = above.sum()
        mean, slack = total / len(above), step / 2 + 1e-9 * abs(value)
        # Each term may have been rounded too, but not in whole numbers, which are often counts.
        sum_slack = slack * (np.sqrt(len(above)) if step < 1 else 1)

        def chance(expected: float, allowed: float) -> float:
            if not (gap := abs(value - expected)) <= allowed:
                return np.nan
            spread = max(above.std(), abs(value - mean))
            return min(1.0, max(2 * gap, step / 4) / spread) if spread else 1.0

        # The centre point of a designed experiment is the mean of its few levels.
        levels = np.unique(above[:ROWS_SEEN])
        designed = (len(levels) <= 3 or (len(levels) <= 5 and value in levels)) and abs(
            value - mean
        ) <= slack
        of_sum = chance(total, sum_slack)
        return of_sum if value else np.maximum(of_sum, 1), 1.0 if designed else chance(mean, slack)

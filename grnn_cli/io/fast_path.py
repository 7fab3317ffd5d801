"""Parsing text with the C parser of pandas, when every line is a complete data row."""

import io
import re
import warnings
from functools import partial
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from grnn_cli import parallel
from grnn_cli.io.column import Column
from grnn_cli.io.dates import is_date
from grnn_cli.io.delimited import parse_records
from grnn_cli.io.dialect import Dialect
from grnn_cli.io.layout import Record, TableLayout, is_padding
from grnn_cli.io.numbers import MISSING_TOKENS
from grnn_cli.io.source import check_shape_limits

CHUNK_BYTES = 2**22  # for one parallel task
COUNT_BLOCK_BYTES = 2**18
_NA_VALUES = sorted(
    {variant for token in MISSING_TOKENS for variant in (token, token.upper(), token.title())}
    | {"NaN"}
)


def find_data_end(data: bytes, offset: int, layout: TableLayout, delimiter: str) -> int:
    """Return the byte offset of the empty lines, comments and footers at the end of `data`."""
    end = len(data)
    while end > offset:
        start = max(offset, data.rfind(b"\n", 0, end - 1) + 1)
        record = _parse_line(data[start:end], delimiter)
        if record.used_width and not (layout.is_footer(record) or layout.is_comment(record.cells)):
            break
        end = start
    return end


def _parse_line(line: bytes, delimiter: str) -> Record:
    return next(parse_records([line.decode().replace("\r", "")], delimiter))


def parse_regular_rows(
    data: bytes, offset: int, layout: TableLayout, dialect: Dialect, titles: list[str | None]
) -> tuple[list[Column], int] | None:
    """Return the columns and row count of `data[offset:]`, or None if any line is irregular."""
    row_count = _count_character(data, "\n", offset) + (not data.endswith(b"\n"))
    check_shape_limits(layout.source, row_count)
    delimiter = dialect.delimiter or ","
    if row_count < 2 or not delimiter.isascii() or b"\0" in data:
        return None
    first_row = _parse_line(data[offset : data.find(b"\n", offset)], delimiter).cells
    if len(first_row) != layout.width:
        return None

    numeric_columns = [
        index for index in layout.value_columns if not is_date(first_row[index].strip())
    ]
    decimal_mark = "," if dialect.decimal == "," and delimiter != "," else "."
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = _read_csv(
                data,
                offset,
                delimiter,
                dtype=dict.fromkeys(set(range(layout.width)) - set(numeric_columns), object),
                na_values=dict.fromkeys(numeric_columns, _NA_VALUES),
                decimal=decimal_mark,
            )
    except ValueError, OverflowError:
        return None
    if frame.shape != (row_count, layout.width):
        return None
    if not _has_only_data_rows(frame, data, offset, layout, delimiter):
        return None

    # With an uncertain decimal mark, floats are parsed again from their text.
    reliable_dtypes = "iuf" if decimal_mark == "," or dialect.is_point_decimal else "iu"
    columns = []
    for index, title in enumerate(titles):
        cells = frame[index]
        values = cells.to_numpy(float) if cells.dtype.kind in reliable_dtypes else None
        reload_text = partial(_read_column_text, data, offset, delimiter, index)
        load_cells = reload_text if index in numeric_columns else cells.to_numpy
        columns.append(Column(title, dialect, load_cells, values))
    return columns, row_count


def _read_csv(data: bytes, offset: int, delimiter: str, **options: Any) -> pd.DataFrame:
    """Parse chunks in parallel, unless a quoted cell could span two chunks."""
    has_quotes = data.find(b'"', offset) >= 0
    targets = () if has_quotes else range(offset + CHUNK_BYTES, len(data), CHUNK_BYTES)
    line_starts = (data.find(b"\n", target) + 1 or len(data) for target in targets)
    boundaries = sorted({offset, len(data), *line_starts})

    def parse_chunk(span: tuple[int, int]) -> pd.DataFrame:
        start, stop = span
        stream = io.BytesIO(data)
        stream.seek(start)

        def read_bytes(size: int) -> bytes:
            return stream.read(min(size, stop - stream.tell()))

        return pd.read_csv(
            # pandas would decode a BytesIO to text, which its parser would then encode again.
            SimpleNamespace(read=read_bytes, __iter__=stream.__iter__),
            sep=r"\s+" if delimiter == " " else delimiter,
            header=None,
            skipinitialspace=has_quotes and b' "' in data,  # slow, and only quotes need it
            skip_blank_lines=False,
            keep_default_na=False,
            **options,
        )

    return pd.concat(parallel.parallel_map(parse_chunk, pairwise(boundaries)), ignore_index=True)


def _read_column_text(data: bytes, offset: int, delimiter: str, index: int) -> np.ndarray:
    frame = _read_csv(data, offset, delimiter, usecols=[index], dtype=object, na_filter=False)
    return frame[index].to_numpy()


def _count_character(data: bytes, character: str, offset: int) -> int:
    """Equivalent to `bytes.count`, but several times faster."""
    codes = np.frombuffer(data, np.uint8)[offset:]
    return sum(
        int(np.count_nonzero(codes[start : start + COUNT_BLOCK_BYTES] == ord(character)))
        for start in range(0, len(codes), COUNT_BLOCK_BYTES)
    )


def _find_blank_cells(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "iufb":
        return column.isna().to_numpy()
    codes, cells = pd.factorize(column.to_numpy())
    return np.array([*(is_padding(str(cell)) for cell in cells), True])[codes]  # -1 is missing


def _has_only_data_rows(
    frame: pd.DataFrame, data: bytes, offset: int, layout: TableLayout, delimiter: str
) -> bool:
    """Check for short lines, which pandas pads, and for comments and repeated headers."""
    if frame[0].dtype.kind not in "iuf":
        has_marker = any(data.find(marker, offset) >= 0 for marker in b"#%")
        if has_marker and re.compile(rb'(?m)^[ "]*[#%]').search(data, offset):
            return False
    for index in layout.value_columns:
        cells = frame[index].to_numpy()
        if layout.header and cells.dtype == object and layout.header.cells[index] in cells:
            return False
    may_be_short = _find_blank_cells(frame[layout.width - 1])
    if not may_be_short.any():
        return True
    may_be_empty = may_be_short & _find_blank_cells(frame[0])
    if may_be_empty.any() or data.find(b'"', offset) >= 0 or delimiter == " ":
        return False
    return _count_character(data, delimiter, offset) == len(frame) * (layout.width - 1)

"""Rows as an Excel workbook, in which no text becomes a formula, a link or another number."""

import io
import math
import re
import zipfile
from collections.abc import Iterable
from datetime import datetime
from typing import IO, Any
from xml.etree import ElementTree

import pandas as pd
import xlsxwriter

from grnn_cli.errors import InputError

# Excel's limits.
MAX_ROWS = 1_048_575  # below the header
MAX_COLUMNS = 16_384
MAX_CHARACTERS = 32_767

MIN_COLUMN_WIDTH = 12
MAX_COLUMN_WIDTH = 40
# Numbers that Excel displays unchanged, unlike 007, 1.10, 1e5 or a long serial number.
_LOSSLESS_NUMBER = re.compile(
    r"(?:0|-?[1-9]\d{0,10})(?:\.0)?|-?(?:0|[1-9]\d{0,10})\.\d*[1-9]", re.A
)
# The creation and modification date of every workbook, so that equal content gives equal bytes.
# A program that saves the workbook updates the second, which is how an edit is detected.
TIMESTAMP = datetime(2000, 1, 1)


def is_unedited_output(workbook: zipfile.ZipFile) -> bool:
    """Whether grnn-cli wrote this workbook, and no other program has saved it since."""
    try:
        properties = ElementTree.fromstring(workbook.read("docProps/core.xml"))
    except KeyError, ElementTree.ParseError:
        return False
    return properties.findtext("{*}modified") == f"{TIMESTAMP.isoformat()}Z"


def write_workbook(
    frames: Iterable[pd.DataFrame], stream: IO[bytes], temporary_directory: str
) -> None:
    """Write `frames` as one sheet with a frozen header row."""
    frame = _concatenate_frames(frames)
    buffer = io.BytesIO()
    options = {"constant_memory": True, "tmpdir": temporary_directory, "use_zip64": True}
    with xlsxwriter.Workbook(buffer, options) as workbook:
        workbook.set_properties({"created": TIMESTAMP})
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, workbook.add_format({"bold": True}))
        for column_index, header in enumerate(map(str, frame.columns)):
            width = compute_column_width(header)
            sheet.set_column(column_index, column_index, width)
            write_cell(sheet, 0, column_index, header)
        columns = [_to_cell_values(column) for _, column in frame.items()]
        for row_index, values in enumerate(zip(*columns, strict=True), 1):
            for column_index, value in enumerate(values):
                write_cell(sheet, row_index, column_index, value)
    stream.write(buffer.getbuffer())


def _concatenate_frames(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Collect all rows first, so that too many are rejected before the slow writing starts."""
    collected = []
    row_count = 0
    for frame in frames:
        collected.append(frame)
        row_count += len(frame)
        if row_count > MAX_ROWS or frame.shape[1] > MAX_COLUMNS:
            raise InputError(
                f"An Excel sheet holds at most {MAX_ROWS:,} rows of {MAX_COLUMNS:,} columns, and "
                "there are more. Write them to a name that ends in .csv."
            )
    return pd.concat(collected) if collected else pd.DataFrame()


def _to_cell_values(column: pd.Series) -> list[Any]:
    """Return numbers and text, with "" if missing. Text is converted only if that is lossless."""
    values = column.astype(object).where(column.notna(), "").tolist()
    if column.dtype.kind in "iufb":
        return values
    texts = list(map(str, values))
    if all(_LOSSLESS_NUMBER.fullmatch(text) for text in texts if text):
        return [text and float(text) for text in texts]
    return texts


def write_cell(sheet: Any, row: int, column: int, value: Any) -> None:
    """Write `value` with an explicit type. `row` and `column` start at 0; "" leaves a blank."""
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif not isinstance(value, str) and math.isfinite(value):
        sheet.write_number(row, column, value)
    elif len(text := str(value)) > MAX_CHARACTERS:
        raise InputError(
            f"An Excel cell holds at most {MAX_CHARACTERS:,} characters, and row {row:,} has a "
            "longer text. Write the rows to a name that ends in .csv."
        )
    elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would read it as XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text.encode(errors="replace").decode())


def compute_column_width(header: str) -> int:
    """Return a width, in characters, that fits `header` within fixed limits."""
    return min(max(len(header) + 2, MIN_COLUMN_WIDTH), MAX_COLUMN_WIDTH)

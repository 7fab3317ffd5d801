"""The merged cells of an OpenDocument workbook, which the workbook library does not report."""

import io
import zipfile
from xml.etree import ElementTree

CellRangeCorners = tuple[tuple[int, int], tuple[int, int]]  # 0-based (row, column), inclusive

TABLE_NAMESPACE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def is_ods(data: bytes) -> bool:
    return "content.xml" in zipfile.ZipFile(io.BytesIO(data)).namelist()


def find_merged_ranges(data: bytes, name: str) -> list[CellRangeCorners]:
    content = zipfile.ZipFile(io.BytesIO(data)).read("content.xml")
    if b"-spanned" not in content:
        return []
    sheets = ElementTree.fromstring(content).iter(f"{TABLE_NAMESPACE}table")
    sheet = next(sheet for sheet in sheets if sheet.get(f"{TABLE_NAMESPACE}name") == name)
    ranges = []
    top = 0
    for row in sheet.iter(f"{TABLE_NAMESPACE}table-row"):
        left = 0
        for cell in row:
            height = _get_count(cell, "rows-spanned")
            width = _get_count(cell, "columns-spanned")
            if height * width > 1:
                ranges.append(((top, left), (top + height - 1, left + width - 1)))
            left += _get_count(cell, "columns-repeated")
        top += _get_count(row, "rows-repeated")
    return ranges


def _get_count(element: ElementTree.Element, attribute: str) -> int:
    return int(element.get(f"{TABLE_NAMESPACE}number-{attribute}", 1))

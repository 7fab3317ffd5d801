"""Sheet types, encryption and uncalculated formulas in workbooks."""

import io
import re
import struct
import warnings
import zipfile

import pytest
import xlsxwriter

from grnn_cli.errors import InputError
from grnn_cli.io.source import convert_library_errors

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
SHEET_PATH = "xl/worksheets/sheet1.xml"
ZEROS = [0] * 6
VALUES = [3, 5, 4, 8, 9, 7]


def build_archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in members.items():
            archive.writestr(path, content)
    return buffer.getvalue()


def extract_members(data):
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {path: archive.read(path) for path in archive.namelist()}


def edit_member(data, path, pattern, replacement):
    members = extract_members(data)
    members[path], count = re.subn(pattern, replacement, members[path])
    assert count
    return build_archive(members)


def build_xlsx(*formula_columns, extra_formulas=()):
    """Column x, then one column of formulas for each list of stored values."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, "xyz"[: len(formula_columns) + 1])
        sheet.write_column(1, 0, [1.5, 2, 4, 7, 3, 6])
        for column, values in enumerate(formula_columns, 1):
            for row, value in enumerate(values, 1):
                sheet.write_formula(row, column, f"=A{row + 1}*2", None, value)
        for reference, formula, value in extra_formulas:
            if ":" in reference:
                sheet.write_array_formula(reference, formula, None, value)
            else:
                sheet.write_formula(reference, formula, None, value)
    return buffer.getvalue()


def encode_xlsb_record(record_type, payload=b""):
    low_bits, high_bits = record_type & 0x7F, record_type >> 7
    type_bytes = [low_bits | 0x80, high_bits] if high_bits else [low_bits]
    return bytes([*type_bytes, len(payload)]) + payload


def encode_xlsb_string(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def build_xlsb(first_sheet_type):
    """A sheet named Other of `first_sheet_type`, then a worksheet named Data."""
    worksheet = encode_xlsb_record(0x81) + encode_xlsb_record(0x94, struct.pack("<4I", 0, 3, 0, 1))
    worksheet += encode_xlsb_record(0x91)
    for row in range(4):
        worksheet += encode_xlsb_record(0, struct.pack("<I", row) + bytes(13))
        for column in range(2):
            worksheet += encode_xlsb_record(5, struct.pack("<IId", column, 0, row * 1.5 + column))
    worksheet += encode_xlsb_record(0x92) + encode_xlsb_record(0x82)
    workbook = encode_xlsb_record(0x83)
    relationships = ""
    for name, sheet_type in ("Other", first_sheet_type), ("Data", "worksheet"):
        workbook += encode_xlsb_record(0x9C, bytes(8) + encode_xlsb_string(name) * 2)
        relationships += (
            f'<Relationship Id="{name}" Target="{sheet_type}s/sheet1.bin" Type="http://schemas.'
            f'openxmlformats.org/officeDocument/2006/relationships/{sheet_type}"/>'
        )
    workbook += encode_xlsb_record(0x90) + encode_xlsb_record(0x9D) + encode_xlsb_record(0x84)
    return build_archive(
        {
            "_rels/.rels": '<Relationships><Relationship Id="1" Target="xl/workbook.bin" '
            'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/'
            'officeDocument"/></Relationships>',
            "xl/workbook.bin": workbook,
            "xl/_rels/workbook.bin.rels": f"<Relationships>{relationships}</Relationships>",
            f"xl/{first_sheet_type}s/sheet1.bin": encode_xlsb_record(0x81),
            "xl/worksheets/sheet1.bin": worksheet,
        }
    )


def test_deprecation_warnings_are_not_suppressed():
    with pytest.deprecated_call(), convert_library_errors("data.xlsx", "a workbook"):
        warnings.warn("deprecated", DeprecationWarning, stacklevel=1)


@pytest.mark.parametrize("sheet_type", ["chartsheet", "dialogsheet"])
def test_xlsb_sheet_without_cells_is_skipped(read, sheet_type):
    data = build_xlsb(sheet_type)
    assert list(read(data).get_numbers("2")) == [1, 2.5, 4, 5.5]
    with pytest.raises(InputError, match=r"'Other' is a chart, dialog or macro sheet.*: Data"):
        read(data, sheet="Other")


def test_xlsx_chart_sheet_is_skipped(read):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        chart = workbook.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$A$1:$A$6"})
        workbook.add_chartsheet("Plot").set_chart(chart)
        workbook.add_worksheet("Data").write_column(0, 0, VALUES)
    assert read(buffer.getvalue()).row_count == 6
    with pytest.raises(InputError, match="'Plot' is a chart"):
        read(buffer.getvalue(), sheet="1")


@pytest.mark.parametrize(
    "content",
    [
        "EncryptedPackage".encode("utf-16-le").ljust(64, b"\0") + struct.pack("<HB", 34, 2),
        struct.pack("<4H12x2H", 0x809, 16, 0x600, 5, 0x2F, 54),
    ],
    ids=["xlsx", "xls"],
)
def test_encrypted_excel_file_names_the_password(read, content):
    with pytest.raises(InputError, match=r"encrypted with a password.*save a copy"):
        read(COMPOUND_FILE_SIGNATURE.ljust(512, b"\0") + content)


def test_encrypted_ods_names_the_password(read):
    manifest = "<manifest:file-entry><manifest:encryption-data/></manifest:file-entry>"
    with pytest.raises(InputError, match="encrypted with a password"):
        read(build_archive({"META-INF/manifest.xml": manifest, "content.xml": bytes(64)}))


def test_corrupt_workbook_is_not_reported_as_encrypted(read):
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read(COMPOUND_FILE_SIGNATURE.ljust(2048, b"\0"))


@pytest.mark.parametrize(
    ("path", "pattern", "replacement"),
    [
        ("xl/workbook.xml", rb'fullCalcOnLoad="1"', b'fullCalcOnLoad="true"'),
        ("xl/workbook.xml", rb'fullCalcOnLoad="1"', b"fullCalcOnLoad = '1'"),
        (SHEET_PATH, rb' r="[A-Z]\d+"', b""),
        (SHEET_PATH, rb' r="\w+"', b""),
        (SHEET_PATH, rb' r="B\d+"', b""),
        (SHEET_PATH, rb' r="(\w+)"', rb" r='\1'"),
        (SHEET_PATH, rb"<v>0</v>", b"<v>0.0</v>"),
        (SHEET_PATH, rb"<f>A[3-7]\*2</f>", b'<f t="shared" si="0"/>'),
    ],
)
def test_placeholder_zeros_are_rejected_in_any_syntax(read, path, pattern, replacement):
    with pytest.raises(InputError, match="formula in B2, B3, B4 and 3 more has no stored value"):
        read(edit_member(build_xlsx(ZEROS), path, pattern, replacement))


@pytest.mark.parametrize(
    ("columns", "extra_formulas"),
    [
        ([ZEROS, VALUES], []),
        ([[3, 0, 0, 0, 0, 0]], []),
        ([ZEROS], [("A8", "=SUM(A2:A7)", 23.5)]),
        ([ZEROS], [("B8", "=SUM(B2:B7)", 47), ("B9", "=AVERAGE(B2:B7)", 7.8)]),
        ([[]], [("B2:B7", "{=A2:A7*2}", 0)]),
    ],
)
def test_other_stored_values_do_not_validate_zeros(read, columns, extra_formulas):
    with pytest.raises(InputError, match=r"formula in B\d.* has no stored value"):
        read(build_xlsx(*columns, extra_formulas=extra_formulas))


def test_calculated_zeros_are_read(read, warnings):
    data = build_xlsx(ZEROS)
    without_flag = edit_member(data, "xl/workbook.xml", rb' fullCalcOnLoad="1"', b"")
    with_chain = build_archive(extract_members(data) | {"xl/calcChain.xml": "<calcChain/>"})
    for calculated in without_flag, with_chain:
        table = read(calculated)
        assert list(table.get_numbers("y")) == ZEROS
        assert not warnings


@pytest.mark.parametrize(
    ("values", "warning_count"), [([0, 3, 0, 5, 4, 0], 0), ([0, 3, 0, 5, 0, 0], 1)]
)
def test_zeros_among_stored_values_are_read(read, values, warning_count, warnings):
    table = read(build_xlsx(values))
    assert list(table.get_numbers("y")) == values
    assert len(warnings) == warning_count


def test_removing_a_cell_without_reference_does_not_shift_its_row(read, warnings):
    data = edit_member(build_xlsx([0], VALUES), SHEET_PATH, rb' r="[ABC]2"', b"")
    table = read(data)
    assert list(table.get_numbers("z")) == VALUES
    assert "B2" in warnings[0]

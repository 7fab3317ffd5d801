"""MATLAB files, with and without mat-io."""

import io
import struct
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from grnn_cli import limits
from grnn_cli.errors import InputError
from grnn_cli.io.loading import read_table
from grnn_cli.io.matlab import loaders
from grnn_cli.options.reader import ReaderOptions
from tests.io.helpers import get_matrix

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

X = np.random.default_rng(0).uniform(size=(30, 3))
LABELS = np.array(["setosa   ", "virginica"] * 15)
NESTED_CELLS = np.array([[{"a": X}, {"a": X}]], object)
EXTRA_MESSAGE = r'pip install "\.\[matlab\]" on Python 3\.14.*writetable'

# Data types and array classes of the version 5 format.
MI_INT8 = 1
MI_UINT8 = 2
MI_UINT16 = 4
MI_INT32 = 5
MI_UINT32 = 6
MI_MATRIX = 14
MI_UTF8 = 16
MX_STRUCT = 2
MX_CHAR = 4
MX_UINT8 = 9
MX_UINT32 = 13
MX_OPAQUE = 17


@pytest.fixture
def read(tmp_path):
    def read_bytes(data, **options):
        path = tmp_path / "data.mat"
        path.write_bytes(data)
        return read_table(str(path), ReaderOptions(**options))

    return read_bytes


@pytest.fixture
def without_matio(monkeypatch):
    monkeypatch.setitem(sys.modules, "matio", None)


@pytest.fixture
def matio():
    return pytest.importorskip("matio")


@pytest.fixture(params=["v7", "v7.3"])
def encode_with_matio(matio, request, tmp_path):
    def encode(**variables):
        path = tmp_path / "objects.mat"
        matio.save_to_mat(str(path), variables, version=request.param)
        return path.read_bytes()

    return encode


def encode_variables(version="5", **variables):
    buffer = io.BytesIO()
    savemat(buffer, variables, format=version)
    return buffer.getvalue()


def encode_element(data_type, payload):
    return struct.pack("<II", data_type, len(payload)) + payload + bytes(-len(payload) % 8)


def encode_array(array_class, shape, name, contents):
    flags = encode_element(MI_UINT32, struct.pack("<II", array_class, 0))
    dimensions = encode_element(MI_INT32, struct.pack("<ii", *shape)) if shape else b""
    header = flags + dimensions + encode_element(MI_INT8, name.encode())
    return encode_element(MI_MATRIX, header + contents)


def encode_object(name, matlab_class):
    """A reference to an object, whose contents would be in the subsystem data."""
    reference = encode_element(MI_UINT32, struct.pack("<6I", 0xDD000000, 2, 1, 1, 1, 1))
    names = encode_element(MI_INT8, b"MCOS") + encode_element(MI_INT8, matlab_class.encode())
    return encode_array(
        MX_OPAQUE, None, name, names + encode_array(MX_UINT32, (6, 1), "", reference)
    )


def encode_subsystem(byte_count):
    return encode_array(MX_UINT8, (1, byte_count), "", encode_element(MI_UINT8, bytes(byte_count)))


def encode_beside_table(object_byte_count=3000, **variables):
    data = encode_variables(**variables)
    table = encode_object("T", "table")
    return data[:128] + table + data[128:] + encode_subsystem(object_byte_count)


@pytest.mark.parametrize("version", ["4", "5"])
def test_ordinary_variables_need_no_matio(read, without_matio, version):
    data = encode_variables(version, X=X, S=sparse.csc_array(X), L=X > 0.5, species=LABELS)
    assert (get_matrix(read(data, sheet="X,S,L")) == np.hstack([X, X, X > 0.5])).all()
    labels = read(data, sheet="X,species").get_text("4")
    assert list(labels[:2]) == ["setosa", "virginica"]


def test_ordinary_file_does_not_import_installed_matio(read, without_matio, monkeypatch, warnings):
    monkeypatch.setattr(loaders, "has_matio", lambda: True)
    cells = np.array([["x", "y"], [1.0, 2.0], [3.0, 5.0]], object)
    table = read(encode_variables(s={"raw": cells}) + encode_object("net", "network"))
    assert list(table.get_numbers("y")) == [2, 5]
    assert warnings[-1].endswith("read s.raw, and not net (network).")


def test_char_matrix_of_labels_is_suggested_as_target(read):
    with pytest.raises(InputError, match="--sheet X,species"):
        read(encode_variables(X=X, species=LABELS))
    assert read(encode_variables(s={"X": X, "y": LABELS}), sheet="s.X,s.y").row_count == 30


def test_char_matrix_of_column_names_is_skipped_with_warning(read, warnings):
    table = read(encode_variables(X=X, names=np.array(["ab", "cd", "ef"])))
    assert table.row_count == 30
    assert "not names (3 x 1)" in warnings[0]


def test_version_6_char_matrix_is_utf_16(read):
    characters = encode_element(MI_UINT16, "合不格良".encode("utf-16-le"))
    data = encode_variables() + encode_array(MX_CHAR, (2, 2), "grade", characters)
    assert list(read(data).get_text("1")) == ["合格", "不良"]


@pytest.mark.parametrize("payload", [b"\xc3\xc3\xa4\xb6", b"\xc3a\xa4b"])
def test_char_matrix_with_invalid_encoding_is_rejected(read, payload):
    """The payloads are UTF-8 rows interleaved bytewise, as Octave writes them."""
    characters = encode_element(MI_UTF8, payload)
    with pytest.raises(InputError, match="cellstr"):
        read(encode_variables() + encode_array(MX_CHAR, (2, 2), "grade", characters))


def test_function_workspace_is_not_a_matrix(read):
    assert read(encode_variables(X=X) + encode_subsystem(500)).row_count == 30
    with pytest.raises(InputError, match="contains no matrix"):
        read(encode_variables() + encode_subsystem(500))


@pytest.mark.parametrize(
    ("value", "description"),
    [(X * 1j, "complex double"), (np.ones((2, 3, 4)), "3 dimensions"), (NESTED_CELLS, "cell")],
)
def test_unsupported_variable_is_named(read, value, description, warnings):
    read(encode_variables(X=X, Z=value))
    assert f"Z ({description})" in warnings[0]


def test_oversized_matrix_is_rejected_without_loading(read, monkeypatch):
    loaded_names = []
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    monkeypatch.setattr(
        loaders, "_load_with_scipy", lambda _, name, **__: loaded_names.append(name)
    )
    with pytest.raises(InputError, match="limit of 1,000 rows"):
        read(encode_variables(X=np.zeros((60_000, 2))))
    assert not loaded_names


def test_oversized_sparse_field_is_rejected_without_densifying(read):
    with pytest.raises(InputError, match="over the limit"):
        read(encode_variables(s={"X": sparse.csc_array((10_000_000, 5000))}))


def test_truncated_file_is_an_input_error(read):
    with pytest.raises(InputError, match="cannot be read as a MATLAB file"):
        read(encode_variables(X=X)[:-100])


def test_version_7_3_names_the_extra(read, without_matio):
    header = b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM"
    with pytest.raises(InputError, match=rf"version 7\.3.*(?=.*-v7){EXTRA_MESSAGE}"):
        read(header + bytes(384))


@pytest.mark.parametrize("matlab_class", loaders.OBJECT_CLASSES)
def test_object_names_the_extra(read, without_matio, matlab_class):
    data = encode_variables(count=3) + encode_object("T", matlab_class) + encode_subsystem(500)
    with pytest.raises(InputError, match=rf"T \({matlab_class}\).*{EXTRA_MESSAGE}"):
        read(data)


def test_table_in_struct_names_the_extra(read, without_matio):
    fields = struct.pack("<HHi", MI_INT32, 4, 8) + encode_element(MI_INT8, b"T".ljust(8, b"\0"))
    data = encode_array(MX_STRUCT, (1, 1), "s", fields + encode_object("", "table"))
    with pytest.raises(InputError, match=rf"s\.T \(table\).*{EXTRA_MESSAGE}"):
        read(encode_variables() + data)


def test_matrix_beside_table_is_read_with_warning(read, without_matio, warnings):
    data = encode_beside_table(X=X)
    table = read(data)
    assert (get_matrix(table) == X).all()
    assert "not T (table)" in warnings[0]
    assert ".[matlab]" in warnings[0]
    assert read(data, sheet="2").row_count == 30
    for sheet in "T", "t", "1", "X,T":
        with pytest.raises(InputError, match=EXTRA_MESSAGE):
            read(data, sheet=sheet)


@pytest.mark.parametrize(
    ("matrix", "object_byte_count"), [(X[:3], 3000), (X[:, :1], 3000), (X, 100_000)]
)
def test_small_matrix_beside_table_needs_sheet(read, without_matio, matrix, object_byte_count):
    data = encode_beside_table(object_byte_count, W=matrix)
    with pytest.raises(InputError, match=rf"T \(table\).*{EXTRA_MESSAGE}.*--sheet W"):
        read(data)
    assert read(data, sheet="W").row_count == len(matrix)


def test_list_of_matrices_includes_undecoded_table(read, without_matio):
    with pytest.raises(InputError, match=rf"several matrices.*T \(table\).*{EXTRA_MESSAGE}"):
        read(encode_beside_table(A=X, B=X))


def test_corrupt_object_hides_no_matrix(read, matio, warnings):
    table = read(encode_beside_table(X=X))
    assert table.row_count == 30
    assert warnings[0].endswith("not T (table).")
    with pytest.raises(InputError, match="writetable"):
        read(encode_beside_table())


def test_table_keeps_names_and_types(read, encode_with_matio):
    frame = pd.DataFrame({"dose": [1.5, 2, 4], "site": pd.Categorical(["a", None, "b"])})
    frame["lap"] = np.array([1, 2, 90], "m8[s]")
    data = encode_with_matio(T=frame, X=X, s={"T": frame})
    for sheet in "T", "s.T":
        table = read(data, sheet=sheet)
        assert list(table.get_numbers("dose")) == [1.5, 2, 4]
        assert list(table.get_text("site")) == ["a", "", "b"]
        assert list(table.get_numbers("lap")) == [1, 2, 90]
    assert (get_matrix(read(data, sheet="X")) == X).all()


@pytest.mark.parametrize("shape", [(20, 30), (1, 4), (5, 5)])
def test_table_rows_are_samples(read, encode_with_matio, shape):
    frame = pd.DataFrame(np.ones(shape)).add_prefix("x")
    data = encode_with_matio(T=frame, y=np.ones((1, shape[0])))
    for options in {}, {"transpose": True}:
        assert read(data, sheet="T", **options).column_names == list(frame)
        assert read(data, sheet="T,y", **options).row_count == shape[0]
    assert read(data, sheet="y,T").row_count == shape[0]


def test_label_and_time_arrays_are_columns(read, encode_with_matio, warnings):
    days = (np.datetime64("2020-01-01", "s") + np.arange(30).astype("m8[D]"))[:, None]
    strings = LABELS.astype(np.dtypes.StringDType())[:, None]
    data = encode_with_matio(d=days, c=LABELS, s=strings, k=pd.Categorical(LABELS))
    table = read(data, sheet="d,c,s,k")
    assert (table.get_dates("1") == days[:, 0]).all()
    assert [table.get_text(name)[0] for name in "234"] == ["setosa"] * 3
    read(encode_with_matio(d=days, X=X))
    assert "not d (30 x 1)" in warnings[-1]


def test_objects_are_loaded_in_one_call(read, matio, encode_with_matio, monkeypatch):
    data = encode_with_matio(X=X, **{f"T{i}": pd.DataFrame({"a": X[:, 0]}) for i in range(8)})
    load_from_mat = matio.load_from_mat
    calls = []

    def record_call(*arguments, **options):
        calls.append(options)
        return load_from_mat(*arguments, **options)

    monkeypatch.setattr(matio, "load_from_mat", record_call)
    assert read(data, sheet="X,T5").row_count == 30
    assert len(calls) == 1


def test_cell_array_warns_about_a_skipped_total_row(read, warnings):
    rows = [["x", "y"], *([f"s{index}", float(index)] for index in range(9)), ["Total", 36.0]]
    table = read(encode_variables(raw=np.array(rows, object)))
    assert table.row_count == 9
    assert any("skipped line 11" in message for message in warnings)

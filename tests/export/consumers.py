"""Runners of exported files in their target programs. Each runs many cases in one process."""

import ctypes
import shutil
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import openpyxl
from openpyxl.formula.translate import Translator

STRICT_FLAGS = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]


@dataclass
class ExportCase:
    file: Path
    numbers: np.ndarray  # a row for each sample, with categories as their indices
    cells: list  # the same rows as they are typed into a sheet
    expected: np.ndarray


def run_program(*command, directory):
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stderr[-3000:]


def run_c(cases, directory):
    run_program(
        "gcc",
        *STRICT_FLAGS,
        "-shared",
        "-fPIC",
        "-o",
        "all.so",
        *(c.file for c in cases),
        "-lm",
        directory=directory,
    )
    library = ctypes.CDLL(str(directory / "all.so"))
    for case in cases:
        outputs = np.full(case.expected.shape, np.nan)
        for row, out in zip(np.ascontiguousarray(case.numbers), outputs, strict=True):
            library[case.file.stem](row.ctypes, out.ctypes)
        yield outputs


def run_matlab(cases, directory):
    """Syntax that only Octave has is an error in the exported functions."""
    lines = []
    for case in cases:
        np.savetxt(directory / f"{case.file.stem}.in", case.numbers, fmt="%.17g")
        lines.append(
            "warning('error', 'Octave:language-extension');"
            f"f = @{case.file.stem}; nargin(f); warning('off', 'Octave:language-extension');"
            f"y = f(load('{case.file.stem}.in'));"
            f"save('-ascii', '-double', '{case.file.stem}.out', 'y');"
        )
    (directory / "run_all.m").write_text("\n".join(lines))
    run_program("octave-cli", "--norc", "--no-history", "run_all.m", directory=directory)
    return [np.loadtxt(case.file.with_suffix(".out"), ndmin=2) for case in cases]


def run_workbook(cases, directory):
    """Type the rows in, fill the formulas row_offset, and let LibreOffice calculate."""
    for case in cases:
        book = openpyxl.load_workbook(case.file)
        sheet = book.worksheets[0]
        formulas = [cell for cell in sheet[2][len(case.cells[0]) :] if cell.value]
        for cell in formulas:
            formula = Translator(cell.value, cell.coordinate)
            for row_offset in range(1, len(case.cells)):
                cell.offset(row_offset).value = formula.translate_formula(row_delta=row_offset)
        for row, values in enumerate(case.cells, 2):
            for column, value in enumerate(values, 1):
                sheet.cell(row, column).value = value
                if isinstance(value, str):
                    sheet.cell(row, column).data_type = "s"
        book.save(case.file)
    profile = f"-env:UserInstallation={(directory / 'profile').as_uri()}"
    files = [case.file for case in cases]
    run_program(
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "xlsx",
        "--outdir",
        "calculated",
        *files,
        directory=directory,
    )
    for case in cases:
        book = openpyxl.load_workbook(
            directory / "calculated" / case.file.name, True, data_only=True
        )
        first = len(case.cells[0]) + 1
        rows, outputs = case.expected.shape
        block = book.worksheets[0].iter_rows(2, rows + 1, first, first + outputs - 1, True)
        yield np.array(list(block), float)


def run_onnx(cases, directory):
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for case in cases:
        onnx.checker.check_model(case.file, full_check=True)
        session = onnxruntime.InferenceSession(case.file, options)
        yield session.run(["outputs"], {"inputs": case.numbers})[0]


# By suffix: the function that runs such files, and whether its program is installed.
CONSUMERS = {
    ".c": (run_c, shutil.which("gcc")),
    ".m": (run_matlab, shutil.which("octave-cli")),
    ".xlsx": (run_workbook, shutil.which("soffice")),
    ".onnx": (run_onnx, find_spec("onnx") and find_spec("onnxruntime")),
}

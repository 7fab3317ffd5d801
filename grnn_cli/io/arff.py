"""Reading Weka's ARFF files."""

import re

import numpy as np
import pandas as pd

from grnn_cli.diagnostics import warn
from grnn_cli.errors import InputError
from grnn_cli.io import java_dates
from grnn_cli.io.source import convert_library_errors, detect_encoding
from grnn_cli.io.table import Table
from grnn_cli.options.reader import ReaderOptions

_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+(?P<name>{_QUOTED}|[^\s{{]+)\s*"
    rf"(?:\{{(?P<labels>.*)\}}|(?P<type>\w+)\s*(?P<pattern>{_QUOTED}|[^%]*))",
    re.IGNORECASE,
)
_ROW_TOKEN = re.compile(rf"{_QUOTED}|%.*|,|[^\s,%]+")
_NEEDS_TOKENIZING = re.compile(r"[\s%]")


def is_arff(data: bytes) -> bool:
    return bool(_START.match(data))


def read_arff(data: bytes, source: str, options: ReaderOptions) -> Table:
    import arff

    encoding = options.encoding or detect_encoding(data, source)
    text = data.decode(encoding).lstrip("\ufeff")
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    with convert_library_errors(source, "ARFF"):
        content = arff.load(map(_normalize_line, lines))
    names, types = zip(*content["attributes"], strict=True)
    frame = pd.DataFrame(content["data"], columns=names)
    if not options.date_format:
        for name, pattern in zip(names, _find_date_patterns(lines), strict=False):
            if pattern:
                _convert_dates(frame, name, pattern, source)
    table = Table.from_frame(frame, source, options=options)
    table.layout = {"format": "ARFF", "encoding": encoding}
    if isinstance(types[-1], list):  # nominal, even where its labels are numbers
        table.default_targets = table.column_names[-1:]
        table.has_class_target = True
    return table


def _normalize_line(line: str) -> str:
    """Rewrite Weka's syntax in the subset that liac-arff parses."""
    if not line.startswith("@"):
        return _normalize_row(line)
    if line.lower().startswith("@relation"):
        return "@relation unused"
    if not (attribute := _ATTRIBUTE.match(line)):
        return " ".join(line.split())
    if attribute["labels"] is not None:
        return f"@attribute {attribute['name']} {{{attribute['labels'].strip()}}}"
    # The library has no date type and no ranges, and truncates the values of an `integer`.
    declared_type = attribute["type"].lower()
    supported_type = {"date": "string", "integer": "numeric"}.get(declared_type, declared_type)
    return f"@attribute {attribute['name']} {supported_type}"


def _normalize_row(line: str) -> str:
    """Weka also accepts whitespace between values, and a comment after them."""
    if line.startswith(("{", "%")) or not _NEEDS_TOKENIZING.search(line):
        return line
    tokens = _ROW_TOKEN.findall(line)
    if tokens[-1].startswith("%"):
        line = line.removesuffix(tokens.pop()).rstrip()
    return line if "," in tokens else ",".join(tokens)


def _find_date_patterns(lines: list[str]) -> list[str]:
    """Return each attribute's declared date pattern, or "" if it has none."""
    matches = filter(None, map(_ATTRIBUTE.match, lines))
    return [
        _strip_quotes(match["pattern"]) if str(match["type"]).lower() == "date" else ""
        for match in matches
    ]


def _strip_quotes(text: str) -> str:
    if text.startswith(("'", '"')):
        return re.sub(r"\\(.)", r"\1", text[1:-1])
    return text.strip()


def _convert_dates(frame: pd.DataFrame, name: str, pattern: str, source: str) -> None:
    """Rewrite column `name` in ISO 8601, or warn if `pattern` cannot be applied."""
    date_format = java_dates.translate_pattern(pattern)
    location = f"{source}, attribute {name!r}"
    fallback = "so the format is inferred from the values; --date-format overrides that."
    if date_format is None:
        warn(f"{location}: the date format {pattern!r} is not supported, {fallback}")
        return
    cells = frame[name].dropna()
    if cells.empty or "%y" not in date_format.lower():  # a time of day, for example
        return
    timestamps = java_dates.parse_dates(cells.to_numpy(object), date_format)
    is_invalid = np.isnat(timestamps)
    if is_invalid.all():
        warn(f"{location}: no value matches the date format {pattern!r}, {fallback}")
        return
    if is_invalid.any():
        index = is_invalid.argmax()
        raise InputError(
            f"{location}, row {cells.index[index] + 1}: {cells.iloc[index]!r} does not match the "
            f"declared date format {pattern!r}. Correct the value, or replace it with ?."
        )
    frame[name] = pd.Series(timestamps, cells.index).astype(str)

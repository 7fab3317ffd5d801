"""MATLAB files: selecting the variables that form the table."""

import math
import re
import tempfile
from itertools import permutations
from pathlib import Path

from grnn_cli.diagnostics import emit_warnings
from grnn_cli.errors import InputError
from grnn_cli.formatting import format_list
from grnn_cli.io.data_sources import (
    DataSource,
    describe_data_source,
    join_data_sources,
    resolve_sheet_names,
)
from grnn_cli.io.matlab import loaders
from grnn_cli.io.matlab.values import MatrixSource, UnreadVariable, WorkspaceEntry, convert_variable
from grnn_cli.io.secondary_options import are_options_inherited
from grnn_cli.io.source import convert_library_errors
from grnn_cli.io.table import Table
from grnn_cli.options.reader import ReaderOptions

MAX_LISTED_VARIABLES = 40
# Next to an undecoded table, a matrix is read by default only if it has MIN_SAMPLE_COUNT samples
# and the file's objects, less their metadata, are at most MAX_OBJECT_SIZE_RATIO times its size.
MIN_SAMPLE_COUNT = 10
MAX_OBJECT_SIZE_RATIO = 4
OBJECT_METADATA_BYTES = 8192
# Two names are a pair if they are equal without these affixes, as P_train and T_train are.
_FEATURE_AFFIX = re.compile(r"inputs?|features?|^in|^[px]|[px]$", re.IGNORECASE)
_TARGET_AFFIX = re.compile(r"outputs?|targets?|labels?|^out|^[ty]|[ty]$", re.IGNORECASE)


def is_matlab(data: bytes, source: str) -> bool:
    signed = data.startswith(b"MATLAB") and data[126:128] in (b"IM", b"MI")
    return signed or (source.lower().endswith(".mat") and b"\0" in data[:4])  # version 4


def read_matlab(data: bytes, source: str, options: ReaderOptions) -> Table:
    with (
        convert_library_errors(source, "a MATLAB file"),
        tempfile.TemporaryDirectory() as directory,
    ):
        workspace = loaders.load_workspace(data, source, Path(directory, "copy.mat"))
        entries = [
            entry
            for variable in workspace.variables
            for entry in convert_variable(variable, source, options)
        ]
        items = _select_requested(entries, source, options)
        warnings = []
        if not items:
            items = [_select_default(entries, workspace.object_byte_count, source, options)]
            warnings = _describe_skipped(items[0], entries, source)
        table = join_data_sources(items, source, options)
    names = ", ".join(item.name for item in items)
    table.layout = {"format": "MATLAB", "variable": names} | table.layout
    emit_warnings(warnings)
    return table


def _split_entries(entries: list[WorkspaceEntry]) -> tuple[list[DataSource], list[UnreadVariable]]:
    items = [entry for entry in entries if not isinstance(entry, UnreadVariable)]
    return items, [entry for entry in entries if isinstance(entry, UnreadVariable)]


def _exclude_scalars(items: list[DataSource]) -> list[DataSource]:
    return [item for item in items if item.shape != (1, 1)]


def _select_requested(
    entries: list[WorkspaceEntry], source: str, options: ReaderOptions
) -> list[DataSource]:
    """Return the variables that --sheet names, if any."""
    items, unread = _split_entries(entries)
    if not items:
        raise _build_unread_error(unread, source)
    # An undecoded object keeps its position, so that --sheet 2 does not depend on mat-io.
    ordered = sorted(
        entries, key=lambda entry: isinstance(entry, UnreadVariable) and not entry.is_data_object
    )
    by_name = {entry.name: entry for entry in ordered}
    listing = _format_items(_exclude_scalars(items) or items)
    if unread:
        listing += f"; not read: {_format_unread(unread)}"
    names = resolve_sheet_names(options, list(by_name), source, listing)
    requested, requested_unread = _split_entries([by_name[name] for name in names])
    if requested_unread:
        raise _build_unread_error(requested_unread, source)
    return requested


def _select_default(
    entries: list[WorkspaceEntry], object_byte_count: int, source: str, options: ReaderOptions
) -> DataSource:
    items, unread = _split_entries(entries)
    matrices = _exclude_scalars(items)
    if unread and not matrices:
        raise _build_unread_error(unread, source)
    candidates = [item for item in matrices if not _is_metadata(item, matrices)]
    candidates = candidates or matrices or items
    unread_tables = [entry for entry in unread if entry.description in loaders.TABLE_CLASSES]
    if len(candidates) > 1:
        advice = _suggest_flags(candidates)
        if are_options_inherited(options):
            advice = "Rename them to match --sheet, or for a --test file give --test-sheet."
        if unread_tables:
            advice += f" {_explain_unread(unread_tables)}"
        listing = _format_items(matrices or items)
        raise InputError(f"{source} contains several matrices: {listing}. {advice}")
    [item] = candidates
    if unread_tables and not _is_plausible_dataset(item, object_byte_count):
        raise InputError(
            f"{source}: {_explain_unread(unread_tables)} "
            f"To read {describe_data_source(item)} instead, give --sheet {item.name}."
        )
    return item


def _is_metadata(item: DataSource, matrices: list[DataSource]) -> bool:
    """Return whether `item` contains times, or char rows that are not one label for each sample."""
    if not isinstance(item, MatrixSource) or item.content == "values":
        return False
    sample_counts = {max(other.shape) for other in matrices if other is not item}
    return item.content == "times" or item.shape[0] not in sample_counts


def _is_plausible_dataset(item: DataSource, object_byte_count: int) -> bool:
    max_object_bytes = OBJECT_METADATA_BYTES + MAX_OBJECT_SIZE_RATIO * 8 * math.prod(item.shape)
    is_dataset_shaped = min(item.shape) > 1 and max(item.shape) >= MIN_SAMPLE_COUNT
    return is_dataset_shaped and object_byte_count <= max_object_bytes


def _describe_skipped(
    selected: DataSource, entries: list[WorkspaceEntry], source: str
) -> list[str]:
    items, unread = _split_entries(entries)
    prefix = f"{source}: read {selected.name}, and not"
    warnings = []
    if skipped := [item for item in _exclude_scalars(items) if item is not selected]:
        warnings.append(f"{prefix} {_format_items(skipped)}; --sheet selects variables.")
    if _needs_matio(unread):
        warnings.append(f"{prefix} {_format_unread(unread)}. {_suggest_extra()}")
    elif unread:
        warnings.append(f"{prefix} {_format_unread(unread)}.")
    return warnings


def _needs_matio(unread: list[UnreadVariable]) -> bool:
    return any(entry.is_data_object for entry in unread) and not loaders.has_matio()


def _suggest_extra() -> str:
    return (
        f"MATLAB objects need {loaders.INSTALL_HINT}. Alternatively, in MATLAB, export a "
        "table with writetable(T, 'data.csv'), or save matrices with save('data.mat', 'X', '-v7')."
    )


def _explain_unread(unread: list[UnreadVariable]) -> str:
    advice = (
        "In MATLAB, save the numbers as a matrix, or export a table with writetable(T, 'data.csv')."
    )
    if _needs_matio(unread):
        advice = _suggest_extra()
    return f"{_format_unread(unread)} cannot be read. {advice}"


def _build_unread_error(unread: list[UnreadVariable], source: str) -> InputError:
    if not unread:
        return InputError(f"{source} contains no matrix. In MATLAB, save the numbers as a matrix.")
    return InputError(f"{source}: {_explain_unread(unread)}")


def _format_items(items: list[DataSource]) -> str:
    return format_list(
        [describe_data_source(item) for item in items], MAX_LISTED_VARIABLES, quoted=False
    )


def _format_unread(unread: list[UnreadVariable]) -> str:
    objects_first = sorted(unread, key=lambda entry: not entry.is_data_object)
    return format_list(
        [f"{entry.name} ({entry.description})" for entry in objects_first], quoted=False
    )


def _suggest_flags(matrices: list[DataSource]) -> str:
    test_items = [item for item in matrices if "test" in item.name.lower()]
    other_items = [item for item in matrices if "test" not in item.name.lower()]
    if not (training := _find_likely_pair(other_items)):
        return "Select one with --sheet."
    test = _find_likely_pair(test_items)
    flags = f"--sheet {training} --test-sheet {test}" if test else f"--sheet {training}"
    return f"Name the features and then the targets, as in {flags}, or one that contains both."


def _find_likely_pair(matrices: list[DataSource]) -> str | None:
    pairs = [(a, b) for a, b in permutations(matrices, 2) if set(a.shape) & set(b.shape) - {1}]
    return ",".join(item.name for item in max(pairs, key=_score_pair)) if pairs else None


def _score_pair(pair: tuple[DataSource, DataSource]) -> tuple[bool, bool, int, int]:
    features, targets = pair
    stem, affix_count = _FEATURE_AFFIX.subn("", features.name.rpartition(".")[2], 1)
    names_match = (stem, 1) == _TARGET_AFFIX.subn("", targets.name.rpartition(".")[2], affix_count)
    is_training = "train" in features.name.lower()
    return names_match, is_training, math.prod(features.shape), -math.prod(targets.shape)

"""The worksheet of a model's constants: blocks of rows, each with a title in column A."""

from typing import NamedTuple

import numpy as np
from xlsxwriter.utility import xl_range_abs

from grnn_cli.graph.nodes import Node

SHEET_NAME = "Model"
MAX_ROWS = 2**20  # of an Excel worksheet
MAX_COLUMNS = 2**14
MAX_CONSTANTS = 2_000_000  # more would take minutes to write and to open


class ExcelLimitError(Exception):
    """The model does not fit in a workbook. The message gives the reason."""


class ConstantBlock(NamedTuple):
    top_row: int
    title: str
    values: np.ndarray  # two-dimensional


class ConstantsSheet:
    """Allocates a block to each constant when a formula first refers to it."""

    def __init__(self) -> None:
        self.blocks: dict[tuple[Node, bool], ConstantBlock] = {}  # by node and `transposed`
        self._text_constants: dict[str, Node] = {}
        self._row_count = 0
        self._cell_count = 0

    def add_labels(self, title: str, rows: np.ndarray) -> Node:
        """Return a constant for cells of any type. The same `title` gives the same constant."""
        constant = Node("constant", rows.size, name=title, values=rows)
        return self._text_constants.setdefault(title, constant)

    def get_address(
        self,
        constant: Node,
        row: int | None = None,
        column: int | None = None,
        transposed: bool = False,
    ) -> str:
        """Return the absolute range of `constant`, or of one row or one cell of it."""
        block = self.blocks.get((constant, transposed)) or self._add_block(constant, transposed)
        row_count, column_count = block.values.shape
        first_row, last_row = (0, row_count - 1) if row is None else (row, row)
        first_column, last_column = (0, column_count - 1) if column is None else (column, column)
        cells = xl_range_abs(
            block.top_row + first_row, 1 + first_column, block.top_row + last_row, 1 + last_column
        )
        return f"{SHEET_NAME}!{cells}"

    def _add_block(self, constant: Node, transposed: bool) -> ConstantBlock:
        values = np.atleast_2d(constant.values)
        if transposed:
            values = values.T
        block = ConstantBlock(top_row=self._row_count, title=constant.name, values=values)
        self.blocks[constant, transposed] = block
        self._row_count += len(values) + 1
        self._cell_count += values.size
        is_too_wide = values.shape[1] >= MAX_COLUMNS
        if is_too_wide or self._row_count > MAX_ROWS or self._cell_count > MAX_CONSTANTS:
            raise ExcelLimitError("it has too many parameters")
        return block

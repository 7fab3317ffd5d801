"""Graph operations in terms of simpler ones, for the formats that lack them."""

import numpy as np

from grnn_cli.export.expressions import is_literal
from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node


def expand_solve(solve: Node) -> Node:
    """Unroll a "solve" node into Gauss-Jordan elimination, which needs no pivoting here.

    The augmented matrix is one flat vector, `system`; `layout[i, j]` is the index of its (i, j).
    """
    design, weights, ridges, right_hand_side = solve.operands
    size = right_hand_side.size
    rows, columns = np.triu_indices(size)
    column_products = (design.values[:, rows] * design.values[:, columns]).T
    moments = nodes.matmul(nodes.make_constant(column_products, "column products"), weights)
    moments = moments + nodes.make_constant(np.diag(ridges.values)[rows, columns], "ridges")
    system = nodes.concatenate(moments.with_name("moments"), right_hand_side)
    layout = np.empty((size, size + 1), int)
    layout[rows, columns] = np.arange(len(rows))
    layout[columns, rows] = np.arange(len(rows))
    layout[:, size] = len(rows) + np.arange(size)
    for pivot in range(size):  # each pass eliminates the first column, and drops it
        width = size - pivot
        pivot_row = nodes.take(system, layout[pivot, 1:]) / nodes.take(system, layout[pivot, :1])
        other_rows = np.delete(layout, pivot, axis=0)
        factors = nodes.take(system, other_rows[:, 0].repeat(width))
        multiples = factors * nodes.take(pivot_row, np.tile(np.arange(width), size - 1))
        reduced_rows = nodes.take(system, other_rows[:, 1:].ravel()) - multiples
        system = nodes.concatenate(reduced_rows, pivot_row)
        row_order = np.insert(np.arange(size - 1), pivot, size - 1)
        layout = row_order[:, None] * width + np.arange(width)
    return nodes.take(system, layout[:, 0])


def to_array_arithmetic(node: Node) -> Node:
    """Return an equivalent of sums and matrix products, or `node` itself if there is none.

    A spreadsheet can apply those operations to a whole array in one formula.
    """
    first = node.operands[0]
    last = node.operands[-1]
    if node.operation in ("maximum", "minimum") and is_literal(last):
        distance = nodes.apply("abs", first - last)
        if node.operation == "maximum":
            return (first + last + distance) / 2
        return (first + last - distance) / 2
    if node.operation == "take" and last.operation == "constant" and node.size > first.size:
        selection = last.values[:, None] == np.arange(first.size)
        return nodes.matmul(nodes.make_constant(selection, "selection"), first)
    if node.operation == "matmul" and last.operation == "concatenate":
        boundaries = np.cumsum([operand.size for operand in last.operands])[:-1]
        blocks = np.hsplit(first.values, boundaries)
        return nodes.add_all(list(map(nodes.matmul, blocks, last.operands, strict=True)))
    return node

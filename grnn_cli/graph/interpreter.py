"""The reference implementation of the graph's operations, in NumPy."""

from collections.abc import Callable

import numpy as np

from grnn_cli.graph.nodes import ELEMENTWISE_FUNCTIONS, Node, sort_topologically
from grnn_cli.validation.duplicates import hash_rows


def _compute_softmax(x: np.ndarray) -> np.ndarray:
    exponentials = np.exp(x - x.max())
    return exponentials / exponentials.sum()


def _solve_weighted_ridge(
    design: np.ndarray, weights: np.ndarray, ridges: np.ndarray, x: np.ndarray
) -> np.ndarray:
    return np.linalg.solve((design.T * weights) @ design + np.diag(ridges), x)


def _find_fingerprint(hashes: np.ndarray, x: np.ndarray) -> np.ndarray:
    matches = np.flatnonzero(hashes == hash_rows(x[None]))
    return np.append(matches, -1)[:1]


VECTOR_OPERATIONS: dict[str, Callable[..., np.ndarray]] = {
    "take": lambda vector, indices: vector[indices.astype(int)],
    "concatenate": lambda *vectors: np.concatenate(vectors),
    "reduce_sum": lambda x: x.sum(keepdims=True),
    "reduce_min": lambda x: x.min(keepdims=True),
    "reduce_max": lambda x: x.max(keepdims=True),
    "softmax": _compute_softmax,
    "matmul": np.matmul,
    "distances": lambda rows, x: ((rows - x) ** 2).sum(axis=1),
    "solve": _solve_weighted_ridge,
    "find": _find_fingerprint,
}


def evaluate_graph(output: Node, feeds: dict[Node, np.ndarray]) -> dict[Node, np.ndarray]:
    """Return the value of `output` and of all its ancestors, for one row.

    `feeds` holds the value of the input node, and of any constant to override.
    """
    values = dict(feeds)
    implementations = ELEMENTWISE_FUNCTIONS | VECTOR_OPERATIONS
    for node in sort_topologically(output):
        if node.operation == "constant":
            values.setdefault(node, node.values)
        elif node not in values:
            operands = [values[operand] for operand in node.operands]
            values[node] = implementations[node.operation](*operands)
    return values

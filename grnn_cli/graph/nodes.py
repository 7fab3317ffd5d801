"""Nodes of the computation graph, and the functions that build them.

A node stands for a vector that is computed for one row of data. Arithmetic on nodes is
elementwise and creates further nodes; a vector of size 1 broadcasts to any size. Wherever a
parameter has the type `Operand`, a number or an array is converted to a constant node.
`interpreter` defines the meaning of each operation.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from grnn_cli.data.scaling import QUANTIZATION_STEP, Scaler

type Operand = Node | ArrayLike

ELEMENTWISE_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "power": np.power,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "greater": lambda a, b: (a > b) * 1.0,
    "equal": lambda a, b: (a == b) * 1.0,
    "missing": lambda a: np.isnan(a) * 1.0,
    "where": np.where,
    "round": np.round,
    "quantize": lambda a: np.round(a / QUANTIZATION_STEP) * QUANTIZATION_STEP,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sinh": np.sinh,
    "asinh": np.arcsinh,
    "tanh": np.tanh,
    "sigmoid": lambda a: (1 + np.tanh(a / 2)) / 2,
    "relu": lambda a: np.maximum(a, 0),
}
MAX_SUM_TERMS = 20
# The second operand with which each function returns its first operand unchanged.
IDENTITY_OPERANDS = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "power": 1}


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One operation of the graph. Nodes are compared and hashed by identity."""

    # "inputs", "constant", or a key of ELEMENTWISE_FUNCTIONS or `interpreter.VECTOR_OPERATIONS`
    operation: str
    size: int
    operands: tuple[Node, ...] = ()
    name: str = ""  # exporters derive identifiers from it, and look up symbols and titles by it
    values: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of a constant
    contains_training_rows: bool = False  # True if `values` discloses training rows

    __array_ufunc__ = None  # makes NumPy defer array * node to __rmul__

    def with_name(self, name: str) -> Node:
        """Name this node, unless it has a name. Exporters give a named node its own variable."""
        return self if self.name else replace(self, name=name)

    def __add__(self, other: Operand) -> Node:
        return apply("add", self, other)

    def __sub__(self, other: Operand) -> Node:
        return apply("subtract", self, other)

    def __mul__(self, other: Operand) -> Node:
        return apply("multiply", self, other)

    def __truediv__(self, other: Operand) -> Node:
        return apply("divide", self, other)

    def __rsub__(self, other: Operand) -> Node:
        return apply("subtract", other, self)

    def __radd__(self, other: Operand) -> Node:
        return apply("add", other, self)

    def __rmul__(self, other: Operand) -> Node:
        return apply("multiply", other, self)


def make_constant(values: Operand, name: str = "", contains_training_rows: bool = False) -> Node:
    """Wrap a scalar, a vector or a matrix. A node is returned unchanged."""
    if isinstance(values, Node):
        return values
    array = np.atleast_1d(values)
    if array.dtype.kind not in "iu":
        array = array.astype(float)
    return Node(
        "constant",
        array.size,
        name=name,
        values=array,
        contains_training_rows=contains_training_rows,
    )


def apply(function: str, *operands: Operand) -> Node:
    """Apply `function`, a key of ELEMENTWISE_FUNCTIONS. Identities such as x + 0 are folded."""
    nodes = tuple(map(make_constant, operands))
    (size,) = np.broadcast_shapes(*(node.size for node in nodes))
    first = nodes[0]
    last = nodes[-1]
    identity = IDENTITY_OPERANDS.get(function, np.nan)
    if last.operation == "constant" and (last.values == identity).all() and first.size == size:
        return first
    return Node(function, size, operands=nodes)


def clip(x: Node, lower: Operand, upper: Operand) -> Node:
    return apply("minimum", apply("maximum", x, lower), upper)


def take(vector: Operand, indices: Operand) -> Node:
    """Select the elements of `vector` at the 0-based `indices`, which may be a computed node."""
    vector = make_constant(vector)
    indices = make_constant(indices, "indices")
    if np.array_equal(indices.values, np.arange(vector.size)):
        return vector
    return Node("take", indices.size, operands=(vector, indices))


def concatenate(*vectors: Operand) -> Node:
    nodes = tuple(node for node in map(make_constant, vectors) if node.size)
    if len(nodes) == 1:
        return nodes[0]
    return Node("concatenate", sum(node.size for node in nodes), operands=nodes)


def add_all(terms: list[Node]) -> Node:
    """Add `terms` elementwise, in partial sums so that no exported formula is long or deep."""
    if len(terms) <= MAX_SUM_TERMS:
        return sum(terms[1:], terms[0])
    chunks = (terms[start : start + MAX_SUM_TERMS] for start in range(0, len(terms), MAX_SUM_TERMS))
    return add_all([add_all(chunk).with_name("partial sum") for chunk in chunks])


def reduce_sum(x: Node) -> Node:
    return Node("reduce_sum", 1, operands=(x,))


def reduce_min(x: Node) -> Node:
    return Node("reduce_min", 1, operands=(x,))


def reduce_max(x: Node) -> Node:
    return Node("reduce_max", 1, operands=(x,))


def normalize(x: Node) -> Node:
    """Divide `x` by its sum."""
    return x / reduce_sum(x)


def softmax(x: Node) -> Node:
    return Node("softmax", x.size, operands=(x,))


def matmul(matrix: Operand, x: Node) -> Node:
    """Multiply a constant `matrix` of shape (outputs, x.size) by `x`."""
    matrix = make_constant(matrix, "weights")
    return Node("matmul", len(matrix.values), operands=(matrix, x))


def apply_dense_layer(weights: np.ndarray, biases: np.ndarray, x: Node) -> Node:
    """Return `weights` @ `x` + `biases`."""
    return matmul(weights, x) + make_constant(biases, "biases")


def compute_squared_distances(rows: Node, x: Node) -> Node:
    """Return the squared Euclidean distance from `x` to each row of the constant matrix `rows`."""
    return Node("distances", len(rows.values), operands=(rows, x), name="squared distances")


def solve_weighted_ridge(design: Node, weights: Node, ridges: np.ndarray, x: Node) -> Node:
    """Solve (Dᵀ diag(`weights`) D + diag(`ridges`)) u = `x`, for the constant D = `design`."""
    return Node("solve", x.size, operands=(design, weights, make_constant(ridges, "ridges"), x))


def find_fingerprint(hashes: np.ndarray, x: Node) -> Node:
    """Return the index of the row hash of `x` in `hashes`, or -1."""
    table = make_constant(hashes, "row hashes", contains_training_rows=True)
    return Node("find", 1, operands=(table, x), name="row index")


def apply_scaler(scaler: Scaler, x: Node) -> Node:
    """Build the graph of `Scaler.transform`, which cannot import this package."""
    is_compressed = scaler.asinh_scale != 0
    if is_compressed.any():
        asinh_scale = make_constant(np.where(is_compressed, scaler.asinh_scale, 1), "asinh scale")
        asinh_center = make_constant(scaler.asinh_center, "asinh center")
        compressed = apply("asinh", (x - asinh_center) / asinh_scale)
        mask = make_constant(is_compressed, "asinh mask")
        x = apply("where", mask, compressed, x).with_name("compressed inputs")
    x = (x - make_constant(scaler.center, "center")) / make_constant(scaler.scale, "scale")
    return x.with_name("scaled inputs")


def invert_scaler(scaler: Scaler, y: Node) -> Node:
    """Build the graph of `Scaler.inverse_transform`."""
    if (scaler.scale != 1).any():
        y = y.with_name("scaled outputs")
    return y * make_constant(scaler.scale, "scale") + make_constant(scaler.center, "center")


def sort_topologically(output: Node, source: Node | None = None) -> list[Node]:
    """Return `output` and its ancestors, each after its operands. `source` counts as a leaf."""
    visited: dict[Node, None] = {}  # an ordered set

    def visit_nodes(nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in visited:
                operands = () if node is source else node.operands
                visit_nodes(sorted(operands, key=lambda operand: operand.operation == "constant"))
                visited[node] = None

    visit_nodes([output])
    return list(visited)

"""Input transforms that make some functions easier to learn: whitening and binning."""

import numpy as np

from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.base import TrainingSet
from grnn_cli.serializable import serializable

MAX_BIN_COUNT = 160  # the total over all features
MAX_BINS_PER_FEATURE = 32
MAX_WHITENED_COLUMNS = 500  # the cost is cubic in the column count
MAX_SAMPLE_ROWS = 20_000


@serializable(
    "View",
    keys={
        "whitening_matrix": "turn",
        "bin_columns": "columns",
        "bin_starts": "starts",
        "bin_stops": "stops",
    },
)
class FeatureMap:
    """The columns, optionally whitened, followed by a piecewise linear encoding of some of them.

    Each bin adds one column, which rises linearly from -0.5 at its start to 0.5 at its stop and is
    constant outside (Gorishniy et al., 2022).
    """

    whitening_matrix: np.ndarray  # (columns, columns), or empty for no whitening
    bin_columns: np.ndarray  # (bins,): the column of x that each bin encodes
    bin_starts: np.ndarray
    bin_stops: np.ndarray

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Return a float32 array of shape (rows, columns + bins)."""
        bins = x.astype(np.float32)[:, self.bin_columns] - self.bin_starts.astype(np.float32)
        bins /= (self.bin_stops - self.bin_starts).astype(np.float32)
        if self.whitening_matrix.size:
            x = np.einsum("ri,ij->rj", x, self.whitening_matrix)
        return np.hstack([x, np.clip(bins, 0, 1, out=bins) - 0.5], dtype=np.float32)

    def to_graph(self, x: Node) -> Node:
        columns = x
        if self.whitening_matrix.size:
            columns = nodes.matmul(self.whitening_matrix.T, x).with_name("whitened inputs")
        if not len(self.bin_columns):
            return columns
        starts = nodes.make_constant(self.bin_starts, "bin starts")
        widths = nodes.make_constant(self.bin_stops - self.bin_starts, "bin widths")
        bins = nodes.clip((nodes.take(x, self.bin_columns) - starts) / widths, 0, 1) - 0.5
        return nodes.concatenate(columns, bins.with_name("bin encoding")).with_name("features")


def compute_principal_axes(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues of the covariance of `x`, and its eigenvectors as columns."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(x.T, bias=True)))
    return variances, axes


def compute_whitening_matrix(
    variances: np.ndarray, axes: np.ndarray, regularization: float
) -> np.ndarray:
    """Return the PCA whitening matrix for standardized columns with these principal `axes`.

    `regularization` is added to the `variances`, which limits the gain along minor axes.
    """
    return axes * np.sqrt((1 + regularization) / (variances + regularization))


def _make_map_without_bins(whitening_matrix: np.ndarray) -> FeatureMap:
    return FeatureMap(
        whitening_matrix=whitening_matrix,
        bin_columns=np.zeros(0, int),
        bin_starts=np.zeros(0),
        bin_stops=np.zeros(0),
    )


def make_identity_map(training: TrainingSet) -> FeatureMap:
    return _make_map_without_bins(np.zeros(0))


def fit_whitening(training: TrainingSet) -> FeatureMap:
    """Fit ZCA whitening, so that differences between collinear columns are easy to learn.

    With few rows per column those differences are mostly noise, so they are amplified less.
    """
    x = training.subsample(MAX_SAMPLE_ROWS).x
    if x.shape[1] > MAX_WHITENED_COLUMNS:
        return make_identity_map(training)
    variances, axes = compute_principal_axes(x)
    regularization = (10 * x.shape[1] / len(x)) ** 3 + 1e-7
    pca_matrix = compute_whitening_matrix(variances.clip(0), axes, regularization)
    return _make_map_without_bins(pca_matrix @ axes.T)


def fit_piecewise_linear_encoding(
    training: TrainingSet, max_bin_count: int = MAX_BIN_COUNT
) -> FeatureMap:
    """Bin each numeric column at its quantiles, so that steps and kinks are easy to learn."""
    x = training.subsample(MAX_SAMPLE_ROWS).x
    numeric_columns = np.flatnonzero(~training.is_indicator)
    bins_per_column = min(MAX_BINS_PER_FEATURE, max_bin_count // max(len(numeric_columns), 1))
    quantiles = np.linspace(0, 1, 1 + bins_per_column)
    bins = [np.zeros((0, 3))]  # each row holds a column index, a start and a stop
    for column in numeric_columns:
        edges = np.unique(np.quantile(x[:, column], quantiles, method="nearest").astype(np.float32))
        if len(edges) > 2:
            bins.append(np.column_stack([np.full(len(edges) - 1, column), edges[:-1], edges[1:]]))
    columns, starts, stops = np.concatenate(bins).T
    return FeatureMap(
        whitening_matrix=np.zeros(0),
        bin_columns=columns.astype(int),
        bin_starts=starts,
        bin_stops=stops,
    )

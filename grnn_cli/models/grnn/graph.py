"""The computation graphs of kernel regression and of the PNN's probabilities."""

import numpy as np

from grnn_cli.graph import nodes
from grnn_cli.graph.nodes import Node
from grnn_cli.models.grnn.regressor import KernelParameters, KernelRegressor


def build_regression_graph(regressor: KernelRegressor, x: Node) -> Node:
    """Build the graph of `KernelRegressor.estimate` for the single row `x`."""
    parameters = regressor.parameters
    targets = nodes.make_constant(regressor.y.T, "targets", contains_training_rows=True)
    kernel = _build_kernel_weights(regressor, x)
    if not parameters.linear_basis.size:
        return nodes.matmul(targets, kernel) / nodes.reduce_sum(kernel)

    design_matrix = regressor.build_design_matrix(regressor.x)
    design = nodes.make_constant(design_matrix, "design matrix", contains_training_rows=True)
    centered = x - nodes.make_constant(regressor.x[0], "origin", contains_training_rows=True)
    basis = nodes.make_constant(parameters.linear_basis.T, "basis")
    query_terms = nodes.concatenate(1.0, nodes.matmul(basis, centered))
    weights = nodes.normalize(kernel).with_name("normalized weights")
    ridges = np.append(0, np.full(query_terms.size - 1, parameters.ridge))
    hat_vector = nodes.solve_weighted_ridge(design, weights, ridges, query_terms).with_name(
        "hat vector"
    )
    corrections = nodes.matmul(design, hat_vector)  # turn kernel weights into local linear weights
    if max_leverage := parameters.max_leverage:
        leverage = nodes.reduce_sum(query_terms * hat_vector)
        leverage = nodes.apply("maximum", leverage, max_leverage).with_name("leverage")
        linear_weight = nodes.apply("sqrt", nodes.make_constant(max_leverage) / leverage)
        corrections = 1 + linear_weight * (corrections - 1)
    estimate = nodes.matmul(targets, weights * corrections)
    lower, upper = regressor.prediction_bounds
    return nodes.clip(
        estimate,
        nodes.make_constant(lower, "lower bound"),
        nodes.make_constant(upper, "upper bound"),
    )


def _build_kernel_weights(regressor: KernelRegressor, x: Node) -> Node:
    parameters = regressor.parameters
    metric = parameters.metric
    rows = nodes.make_constant(parameters.project(regressor.x), "rows", contains_training_rows=True)
    if not rows.size:  # the metric is zero for every column
        distances = nodes.make_constant(np.zeros(len(regressor.x)), "squared distances")
    elif metric.ndim == 2:
        point = nodes.matmul(nodes.make_constant(metric.T, "metric"), x)
        distances = nodes.compute_squared_distances(rows, point)
    else:
        columns = np.flatnonzero(metric)
        point = nodes.take(x, columns) * nodes.make_constant(metric[columns], "multiplier")
        distances = nodes.compute_squared_distances(rows, point)
    kernel = nodes.apply("exp", (nodes.reduce_min(distances) - distances) * parameters.beta)
    if regressor.sample_weight is not None:
        kernel = kernel * nodes.make_constant(regressor.sample_weight, "sample weights")
    return kernel.with_name("kernel")


def build_probability_graph(
    estimates: Node, parameters: KernelParameters, priors: np.ndarray
) -> Node:
    """Build the graph of `Grnn.to_predictions` for classification."""
    y = estimates.with_name("estimate")
    magnitudes = nodes.apply("sqrt", y * y + parameters.probability_floor**2)
    rectified = (magnitudes + y).with_name("rectified estimates")
    relative = rectified / nodes.reduce_max(rectified)
    scores = nodes.apply("power", relative, parameters.inverse_temperature)
    return nodes.normalize(
        (scores * nodes.make_constant(priors, "priors")).with_name("class scores")
    )

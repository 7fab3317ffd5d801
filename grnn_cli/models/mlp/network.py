"""A multilayer perceptron: its architecture, initialization, loss and predictions.

Weights are one flat vector. For each unit of each layer, it has the input weights and the bias.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from grnn_cli.errors import require_consistent
from grnn_cli.models.mlp import loops
from grnn_cli.models.mlp.jacobian import Jacobian
from grnn_cli.models.probabilities import normalize_rows
from grnn_cli.numerics.lane_blocks import (
    aligned_zeros,
    from_lane_blocks,
    get_lane_count,
    to_lane_blocks,
)
from grnn_cli.serializable import serializable

ACTIVATION_CODES = {"tanh": loops.TANH, "sigmoid": loops.SIGMOID, "relu": loops.RELU}
LOSS_CODES = {
    "squared": loops.SQUARED_LOSS,
    "absolute": loops.ABSOLUTE_LOSS,
    "classes": loops.LOG_LOSS,
}
OUTPUT_WEIGHT_SCALE = 0.3
MIN_PROBABILITY = 1e-7  # about the resolution of float32
BLOCK_BATCH_SIZE = 16  # lane blocks whose activations and Jacobian stay in the CPU cache
ROW_BATCH_SIZE = 4096  # rows that are converted to lane blocks at once, to avoid a full copy
CALL_FLOP_BUDGET = 2**27  # blocks × weights in one compiled call, which Ctrl-C cannot interrupt
EMPTY = np.zeros(0)  # tells a compiled loop to skip an output


@serializable("Layout", keys={"layer_sizes": "sizes"})
class Architecture:
    """With the loss "classes", the last class has no output unit: its logit is 0."""

    layer_sizes: tuple[int, ...]  # from the inputs to the outputs
    activation: str = "tanh"  # a key of ACTIVATION_CODES
    loss: str = "squared"  # a key of LOSS_CODES

    @property
    def weight_count(self) -> int:
        return sum((fan_in + 1) * size for fan_in, size in pairwise(self.layer_sizes))

    def initialize_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Draw hidden weights by Nguyen and Widrow (1990), or for ReLU by He et al. (2015)."""
        layers = []
        for depth, (fan_in, size) in enumerate(pairwise(self.layer_sizes), 1):
            layer = rng.normal(size=(size, fan_in + 1))
            if depth == len(self.layer_sizes) - 1:
                layer *= OUTPUT_WEIGHT_SCALE / math.sqrt(fan_in)
            elif self.activation == "relu":
                layer *= math.sqrt(2 / (fan_in + 1))
            else:  # random directions, with active regions that evenly cover the inputs
                # The rule assumes inputs in [-1, 1]; standardized features span about twice that.
                input_range = 2 if depth == 1 else 1
                layer[:, :-1] /= input_range * np.linalg.norm(layer[:, :-1], axis=1, keepdims=True)
                layer[:, -1] = np.linspace(-1, 1, size) * (size > 1) * np.sign(layer[:, 0])
                layer *= 1.4 * size ** (1 / fan_in) * (2 if self.activation == "sigmoid" else 1)
            layers.append(layer.ravel())
        return np.concatenate(layers)


class NetworkObjective:
    """The summed loss of an architecture on `x` and `y`, and its derivatives in the weights.

    `row_weights` multiply the rows' losses, and should have a mean of about 1. An instance owns
    its workspace, so it is not thread-safe.
    """

    def __init__(
        self,
        architecture: Architecture,
        x: np.ndarray,
        y: np.ndarray,
        dtype: type = np.float32,
        row_weights: np.ndarray | None = None,
    ) -> None:
        sizes = architecture.layer_sizes
        require_consistent(x.shape[1] == sizes[0] and y.shape[1] >= sizes[-1])
        self.architecture = architecture
        self.dtype = dtype
        self.row_count = len(x)
        self.output_count = sizes[-1]
        self.target_count = len(x) * self.output_count
        self.data = _pack_rows(x, y[:, : self.output_count], row_weights, dtype)
        batches_per_call = CALL_FLOP_BUDGET // BLOCK_BATCH_SIZE // architecture.weight_count
        self.blocks_per_call = BLOCK_BATCH_SIZE * max(1, batches_per_call)
        self._sizes = np.array(sizes)
        self._activation = ACTIVATION_CODES[architecture.activation]
        self._loss = LOSS_CODES[architecture.loss]
        block_count = min(len(self.data), BLOCK_BATCH_SIZE)
        unit_count = sum(sizes) + len(sizes)
        self._units = aligned_zeros(dtype, block_count, unit_count)
        self._units[:] = 1  # sets the bias inputs
        self._deltas = aligned_zeros(dtype, block_count, unit_count)
        self._jacobian: np.ndarray | None = None

    def run_loop(self, loop: Any, weights: np.ndarray, data: np.ndarray, *arguments: Any) -> float:
        """Call a compiled `loop` on the lane blocks `data`. `weights` must have this dtype."""
        return loop(
            self._sizes,
            self._activation,
            self._loss,
            weights,
            data,
            self._units,
            self._deltas,
            *arguments,
        )

    def compute_loss(self, weights: np.ndarray, gradient: np.ndarray = EMPTY) -> float:
        """Return the summed loss, and add its gradient to `gradient` if that is passed."""
        weights = weights.astype(self.dtype)
        batches = self._split_data(self.blocks_per_call)
        return sum(
            self.run_loop(loops.accumulate_loss, weights, batch, gradient) for batch in batches
        )

    def compute_loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = np.zeros(len(weights))
        return self.compute_loss(weights, gradient), gradient

    def to_mean_error(self, loss: float) -> float:
        """Convert a summed `loss` to the mean squared error, or to the mean loss per row."""
        if self.architecture.loss == "squared":
            return loss / self.target_count * 2
        return loss / self.row_count

    def compute_mean_error(self, weights: np.ndarray) -> float:
        return self.to_mean_error(self.compute_loss(weights))

    def compute_population_errors(self, population: np.ndarray) -> np.ndarray:
        """Return the mean error for each row of `population`, which is (networks, weights)."""
        losses = [
            self.run_loop(loops.accumulate_loss, weights, self.data, EMPTY)
            for weights in population.astype(self.dtype)
        ]
        return np.array(losses) * self.to_mean_error(1.0)

    def compute_gram(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient, and a matrix whose lower triangle is that of JᵀJ."""
        weights = weights.astype(self.dtype)
        size = len(weights)
        gradient = np.zeros(size)
        gram = np.zeros(size * size)
        for batch in self._split_data_for_jacobian():
            self._compute_batch_jacobian(weights, batch, gradient, gram)
        return gradient, gram.reshape(size, size)

    def compute_jacobian(self, weights: np.ndarray) -> tuple[np.ndarray, Jacobian]:
        """Return the gradient, and J in float64, as solving with JJᵀ involves cancellation."""
        weights = weights.astype(self.dtype)
        sizes = self.architecture.layer_sizes
        gradient = np.zeros(len(weights))
        # The Jacobian column of a unit's bias is that unit's delta.
        bias_columns = np.repeat(np.add(sizes[:-1], 1), sizes[1:]).cumsum() - 1
        activation_batches = []
        delta_batches = []
        for batch in self._split_data_for_jacobian():
            jacobian = self._compute_batch_jacobian(weights, batch, gradient, EMPTY)
            activation_batches.append(self._units[: len(batch)].copy())
            delta_batches.append(jacobian[:, bias_columns])
        activations = from_lane_blocks(np.concatenate(activation_batches), self.row_count)
        deltas = np.concatenate(delta_batches).reshape(
            len(self.data), -1, get_lane_count(self.dtype)
        )
        deltas = from_lane_blocks(deltas, self.row_count)
        deltas = deltas.reshape(self.row_count, self.output_count, -1).transpose(1, 0, 2)
        layers = []
        for fan_in, size in pairwise(sizes):
            layers.append((activations[:, : fan_in + 1], np.ascontiguousarray(deltas[:, :, :size])))
            activations = activations[:, fan_in + 1 :]
            deltas = deltas[:, :, size:]
        return gradient, Jacobian(layers)

    def compute_outputs(self, weights: np.ndarray) -> np.ndarray:
        """Return (rows, outputs): values, or the probabilities of all classes but the last."""
        weights = weights.astype(self.dtype)
        outputs = aligned_zeros(self.dtype, len(self.data), self.output_count)
        output_units = slice(-self.output_count - 1, -1)
        for index, batch in enumerate(self._split_data(BLOCK_BATCH_SIZE)):
            self.run_loop(loops.accumulate_loss, weights, batch, EMPTY)
            start = index * BLOCK_BATCH_SIZE
            outputs[start : start + len(batch)] = self._units[: len(batch), output_units]
        return from_lane_blocks(outputs, self.row_count)

    def _compute_batch_jacobian(
        self, weights: np.ndarray, batch: np.ndarray, gradient: np.ndarray, gram: np.ndarray
    ) -> np.ndarray:
        """Add to `gradient` and `gram`, and return the Jacobian of `batch` in a reused buffer."""
        block_count = len(batch) * self.output_count
        if self._jacobian is None:  # the first batch is the largest
            self._jacobian = aligned_zeros(self.dtype, block_count, len(weights))
        self.run_loop(loops.accumulate_loss, weights, batch, gradient)
        self.run_loop(loops.compute_jacobian, weights, batch, self._jacobian, gram)
        return self._jacobian[:block_count]

    def _split_data(self, batch_size: int) -> list[np.ndarray]:
        starts = range(0, len(self.data), batch_size)
        return [self.data[start : start + batch_size] for start in starts]

    def _split_data_for_jacobian(self) -> list[np.ndarray]:
        return self._split_data(max(1, BLOCK_BATCH_SIZE // self.output_count))


def _pack_rows(
    x: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None, dtype: type
) -> np.ndarray:
    """Return lane blocks of the inputs, the targets and the row weight, which is 0 in padding."""
    if row_weights is None:
        row_weights = np.ones(len(x))
    lane_count = get_lane_count(dtype)
    data = aligned_zeros(dtype, math.ceil(len(x) / lane_count), x.shape[1] + y.shape[1] + 1)
    for start in range(0, len(x), ROW_BATCH_SIZE):
        batch = slice(start, start + ROW_BATCH_SIZE)
        rows: np.ndarray = np.hstack([x[batch], y[batch], row_weights[batch, None]], dtype=dtype)
        blocks = to_lane_blocks(rows, dtype)
        first_block = start // lane_count
        data[first_block : first_block + len(blocks)] = blocks
    data[-1, -1, (len(x) - 1) % lane_count + 1 :] = 0
    return data


@serializable("Network", keys={"architecture": "layout", "input_columns": "inputs"})
class Network:
    """An architecture with trained weights."""

    architecture: Architecture
    weights: np.ndarray
    input_columns: np.ndarray  # the columns of x that the first layer reads

    def __post_init__(self) -> None:
        sizes = self.architecture.layer_sizes
        require_consistent(
            len(sizes) > 1 and min(sizes) > 0 and len(self.input_columns) == sizes[0]
        )
        require_consistent(self.weights.shape == (self.architecture.weight_count,))

    def predict(self, x: np.ndarray) -> np.ndarray:
        missing_targets = np.full((len(x), self.architecture.layer_sizes[-1]), np.nan, np.float32)
        objective = NetworkObjective(self.architecture, x[:, self.input_columns], missing_targets)
        outputs = objective.compute_outputs(self.weights)
        if self.architecture.loss != "classes":
            return outputs
        probabilities = np.column_stack([outputs, 1 - outputs.sum(axis=1)])
        return normalize_rows(np.maximum(probabilities, MIN_PROBABILITY))

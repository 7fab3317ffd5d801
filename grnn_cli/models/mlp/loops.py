"""The compiled forward and backward passes of an MLP. Each SIMD lane is a row.

Shared parameters:
    sizes: the layer sizes, from the inputs to the outputs.
    weights: for each unit of each layer, its input weights followed by its bias.
    units, deltas: for each lane block, the activations and the deltas of all layers. Each layer is
        followed by one entry for the bias input, which is 1 in `units`.
    data: lane blocks of the inputs, the targets and the row weight. NaN targets are ignored.

Offsets are created with np.intp, since numba compiles a helper again for each literal argument.
"""

import math

import numpy as np

from grnn_cli.numerics.jit import jit_cached, jit_internal
from grnn_cli.numerics.lane_blocks import multiply
from grnn_cli.numerics.simd import (
    exp2,
    fill_vector,
    load,
    log,
    maximum,
    minimum,
    select_less,
    sqrt,
    store,
    sum_lanes,
)

TANH, SIGMOID, RELU = range(3)
SQUARED_LOSS, ABSOLUTE_LOSS, LOG_LOSS = range(3)
LOG2_E = math.log2(math.e)
ADAM_BETA1 = 0.9
ADAM_BETA2 = 0.99
ADAM_EPSILON = 1e-6
GRADIENT_OFFSET = 1e-14  # keeps the moments of inactive units out of the slow subnormal range
PSEUDO_HUBER_DELTA = 0.05  # the absolute loss is smoothed within this distance of zero


@jit_internal
def _run_forward_pass(
    sizes: np.ndarray, activation: int, weights: np.ndarray, units: np.ndarray
) -> None:
    """Compute the activations of one block from its inputs. The output layer is linear."""
    weight_offset = unit_offset = np.intp(0)
    gain = 2.0 if activation == TANH else 1.0  # tanh(z) = 2·sigmoid(2z) - 1
    for layer in range(1, len(sizes)):
        fan_in = sizes[layer - 1] + 1
        size = sizes[layer]
        multiply(
            matrix=weights,
            matrix_offset=weight_offset,
            row_stride=fan_in,
            column_stride=np.intp(1),
            row_count=size,
            column_count=fan_in,
            source=units,
            source_offset=unit_offset,
            out=units,
            out_offset=unit_offset + fan_in,
        )
        weight_offset += fan_in * size
        unit_offset += fan_in
        for unit in range(unit_offset, unit_offset + size * (layer < len(sizes) - 1)):
            z = load(units, unit)
            if activation == RELU:
                store(units, unit, maximum(z, 0.0))
            else:
                exponential = exp2(minimum(z * (-gain * LOG2_E), 100.0))
                store(units, unit, gain / (exponential + 1.0) - (gain - 1.0))


@jit_internal
def _backpropagate(
    sizes: np.ndarray, activation: int, weights: np.ndarray, units: np.ndarray, deltas: np.ndarray
) -> None:
    """Propagate the output deltas of one block back to the first hidden layer."""
    weight_offset = len(weights)
    unit_offset = len(units) - sizes[-1] - 1
    for layer in range(len(sizes) - 1, 1, -1):
        fan_in = sizes[layer - 1] + 1
        size = sizes[layer]
        weight_offset -= fan_in * size
        multiply(
            matrix=weights,
            matrix_offset=weight_offset,
            row_stride=np.intp(1),
            column_stride=fan_in,
            row_count=fan_in - 1,
            column_count=size,
            source=deltas,
            source_offset=unit_offset,
            out=deltas,
            out_offset=unit_offset - fan_in,
        )
        unit_offset -= fan_in
        for unit in range(unit_offset, unit_offset + fan_in - 1):
            value = load(units, unit)
            if activation == RELU:
                derivative = select_less(0.0, value, 1.0, 0.0)
            else:
                derivative = (1.0 - value) * (value + 1.0 * (activation == TANH))
            store(deltas, unit, load(deltas, unit) * derivative)


@jit_internal
def _compute_block_loss(
    loss: int, output_count: int, data: np.ndarray, units: np.ndarray, deltas: np.ndarray
) -> float:
    """Return the weighted loss of one block, and set its output deltas.

    For LOG_LOSS, the logits in `units` are replaced by probabilities. The last class has no output
    unit: its logit is 0.
    """
    output_offset = len(units) - output_count - 1
    target_offset = len(data) - output_count - 1
    row_weights = load(data, len(data) - 1)
    losses = max_logit = fill_vector(units, 0.0)
    if loss == LOG_LOSS:
        for k in range(output_count):
            max_logit = maximum(load(units, output_offset + k), max_logit)
        normalizer = exp2(max_logit * -LOG2_E)
        for k in range(output_count):
            logit = load(units, output_offset + k)
            losses -= load(data, target_offset + k) * logit
            store(units, output_offset + k, exp2((logit - max_logit) * LOG2_E))
            normalizer += load(units, output_offset + k)
        first_target = load(data, target_offset)
        losses = select_less(first_target, np.inf, losses + max_logit + log(normalizer), 0.0)
        for k in range(output_count):
            store(units, output_offset + k, load(units, output_offset + k) / normalizer)
    for k in range(output_count):
        y = load(data, target_offset + k)
        error = select_less(y, np.inf, load(units, output_offset + k) - y, 0.0)
        if loss == SQUARED_LOSS:
            losses += 0.5 * error * error
        elif loss == ABSOLUTE_LOSS:
            magnitude = sqrt(error * error + PSEUDO_HUBER_DELTA**2)
            losses += magnitude - PSEUDO_HUBER_DELTA
            error /= magnitude
        store(deltas, output_offset + k, error * row_weights)
    return sum_lanes(losses * row_weights)


@jit_internal
def _add_outer_products(
    left: np.ndarray,
    left_offset: int,
    row_count: int,
    right: np.ndarray,
    right_offset: int,
    column_count: int,
    block_count: int,
    lower_only: bool,
    out: np.ndarray,
) -> None:
    """Add Σ left[left_offset + r] · right[right_offset + c], over blocks and lanes, to out[r, c].

    `out` is flat. With `lower_only`, entries above the diagonal may be skipped.
    """
    stride = left.shape[1]
    for r0 in range(0, row_count, 4):  # a 4×2 tile of sums stays in registers
        r1 = min(r0 + 1, row_count - 1)
        r2 = min(r0 + 2, row_count - 1)
        r3 = min(r0 + 3, row_count - 1)
        for c0 in range(0, r3 + 1 if lower_only else column_count, 2):
            c1 = min(c0 + 1, column_count - 1)
            s00 = s10 = s20 = s30 = s01 = s11 = s21 = s31 = fill_vector(left, 0.0)
            for offset in range(0, block_count * stride, stride):
                b0 = load(right, offset + right_offset + c0)
                b1 = load(right, offset + right_offset + c1)
                a0 = load(left, offset + left_offset + r0)
                a1 = load(left, offset + left_offset + r1)
                s00 = s00 + a0 * b0
                s01 = s01 + a0 * b1
                s10 = s10 + a1 * b0
                s11 = s11 + a1 * b1
                a2 = load(left, offset + left_offset + r2)
                a3 = load(left, offset + left_offset + r3)
                s20 = s20 + a2 * b0
                s21 = s21 + a2 * b1
                s30 = s30 + a3 * b0
                s31 = s31 + a3 * b1
            tile = (sum_lanes(s00), sum_lanes(s01), sum_lanes(s10), sum_lanes(s11),
                    sum_lanes(s20), sum_lanes(s21), sum_lanes(s30), sum_lanes(s31))  # fmt: skip
            for r in range(4):  # a constant count, so that the compiler unrolls it
                if r0 + r < row_count:
                    out[np.uintp((r0 + r) * column_count + c0)] += tile[2 * r]
                    if c1 > c0:
                        out[np.uintp((r0 + r) * column_count + c0 + 1)] += tile[2 * r + 1]


@jit_cached
def accumulate_loss(
    sizes: np.ndarray,
    activation: int,
    loss: int,
    weights: np.ndarray,
    data: np.ndarray,
    units: np.ndarray,
    deltas: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """Return the summed loss on `data`, and add its gradient to `gradient` unless that is empty."""
    total_loss = 0.0
    for start in range(0, len(data), len(units)):
        block_count = min(len(units), len(data) - start)
        for block in range(block_count):
            block_data = data[start + block]
            block_units = units[block]
            block_deltas = deltas[block]
            for j in range(sizes[0]):
                store(block_units, j, load(block_data, j))
            _run_forward_pass(sizes, activation, weights, block_units)
            total_loss += _compute_block_loss(
                loss, sizes[-1], block_data, block_units, block_deltas
            )
            if len(gradient):
                _backpropagate(sizes, activation, weights, block_units, block_deltas)
        weight_offset = unit_offset = np.intp(0)
        for layer in range(1, len(sizes) if len(gradient) else 0):
            fan_in = sizes[layer - 1] + 1
            size = sizes[layer]
            _add_outer_products(
                left=deltas,
                left_offset=unit_offset + fan_in,
                row_count=size,
                right=units,
                right_offset=unit_offset,
                column_count=fan_in,
                block_count=block_count,
                lower_only=np.bool_(False),
                out=gradient[weight_offset:],
            )
            weight_offset += fan_in * size
            unit_offset += fan_in
    return total_loss


@jit_cached
def compute_jacobian(
    sizes: np.ndarray,
    activation: int,
    loss: int,
    weights: np.ndarray,
    data: np.ndarray,
    units: np.ndarray,
    deltas: np.ndarray,
    jacobian: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Fill `jacobian`, and add the lower triangle of JᵀJ to `gram` unless that is empty.

    `units` must hold the result of `accumulate_loss` on the same `data`. For LOG_LOSS, J is
    multiplied by a square root of the softmax Hessian, so JᵀJ is the Gauss-Newton matrix.
    """
    output_count = sizes[-1]
    output_offset = units.shape[1] - output_count - 1
    for block in range(len(data)):
        block_data = data[block]
        block_units = units[block]
        block_deltas = deltas[block]
        last_probability = fill_vector(block_units, 1.0)
        sqrt_weights = sqrt(load(block_data, len(block_data) - 1))
        for k in range(output_count):
            last_probability -= load(block_units, output_offset + k)
        for output in range(output_count):
            row_scales = select_less(load(block_data, sizes[0] + output), np.inf, sqrt_weights, 0.0)
            for k in range(output_count):
                seed = fill_vector(block_units, 1.0 * (k == output))
                if loss == LOG_LOSS:
                    probability = load(block_units, output_offset + k)
                    seed -= probability / (1.0 + sqrt(maximum(last_probability, 0.0)))
                    seed *= sqrt(load(block_units, output_offset + output))
                store(block_deltas, output_offset + k, seed * row_scales)
            _backpropagate(sizes, activation, weights, block_units, block_deltas)
            index = (block * output_count + output) * len(weights)
            unit_offset = 0
            for layer in range(1, len(sizes)):
                fan_in = sizes[layer - 1] + 1
                for unit in range(unit_offset + fan_in, unit_offset + fan_in + sizes[layer]):
                    delta = load(block_deltas, unit)
                    for j in range(fan_in):
                        store(jacobian, index + j, delta * load(block_units, unit_offset + j))
                    index += fan_in
                unit_offset += fan_in
    gram_size = len(weights) * (len(gram) > 0)
    _add_outer_products(
        left=jacobian,
        left_offset=np.intp(0),
        row_count=gram_size,
        right=jacobian,
        right_offset=np.intp(0),
        column_count=gram_size,
        block_count=len(data) * output_count,
        lower_only=np.bool_(True),
        out=gram,
    )


@jit_internal
def _gather_batch(
    rows: np.ndarray, indices: np.ndarray, input_count: int, batch: np.ndarray
) -> None:
    """Copy `rows` at `indices` to the lane blocks `batch`. Index -1 and padding get weight 0."""
    block_count, column_count, lane_count = batch.shape
    for block in range(block_count):
        for lane in range(lane_count):
            position = block * lane_count + lane
            if position < len(indices) and indices[position] >= 0:
                row = rows[indices[position]]
                for j in range(column_count):
                    batch[block, j, lane] = row[j]
            else:
                for j in range(input_count, column_count):
                    batch[block, j, lane] = 0.0


@jit_cached
def run_adam_steps(
    sizes: np.ndarray,
    activation: int,
    loss: int,
    weights: np.ndarray,
    batch: np.ndarray,
    units: np.ndarray,
    deltas: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    batch_size: int,
    gradient: np.ndarray,
    moments: np.ndarray,
    schedule: np.ndarray,
) -> None:
    """Update `weights` by AdamW, each step on the next `batch_size` indices of `order`.

    `schedule` has shape (steps, 3): the bias-corrected step size, the weight decay factor, and a
    column that receives the batch loss. `moments` holds the first and the second moment.
    """
    first_moment = moments[0]
    second_moment = moments[1]
    for step in range(len(schedule)):
        _gather_batch(rows, order[step * batch_size : (step + 1) * batch_size], sizes[0], batch)
        schedule[step, 2] = accumulate_loss(
            sizes, activation, loss, weights, batch, units, deltas, gradient
        )
        step_size = np.float32(schedule[step, 0])
        decay_factor = np.float32(schedule[step, 1])
        for i in range(len(weights)):
            g = np.float32(gradient[i]) + np.float32(GRADIENT_OFFSET)
            first_moment[i] += np.float32(1 - ADAM_BETA1) * (g - first_moment[i])
            second_moment[i] += np.float32(1 - ADAM_BETA2) * (g * g - second_moment[i])
            rms = np.sqrt(second_moment[i]) + np.float32(ADAM_EPSILON)
            weights[i] = weights[i] * decay_factor - step_size * first_moment[i] / rms
            gradient[i] = 0.0

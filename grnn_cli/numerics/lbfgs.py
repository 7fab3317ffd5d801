"""Limited-memory BFGS (Nocedal, 1980) as an iterator, so that the caller decides when to stop.

Importing SciPy's implementation takes longer than tuning a model on a small dataset.
"""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

ObjectiveFunction = Callable[[np.ndarray], tuple[float, np.ndarray]]  # returns value and gradient
# For each recent iteration: the step s, the gradient change y, and the curvature sᵀy.
CurvatureHistory = deque[tuple[np.ndarray, np.ndarray, float]]

HISTORY_SIZE = 10
SUFFICIENT_DECREASE = 1e-4  # the constant of the Armijo condition
MAX_BACKTRACKS = 8
BACKTRACK_FACTOR = 0.3
GRADIENT_TOLERANCE = 1e-12
MIN_RELATIVE_CURVATURE = 1e-10


def iterate_steps(
    objective: ObjectiveFunction, point: np.ndarray, max_step: float = 1.0
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield (point, value) for the initial `point` and each iterate, until the line search fails.

    `max_step` bounds the change of any coordinate in one iteration.
    """
    value, gradient = objective(point)
    history: CurvatureHistory = deque(maxlen=HISTORY_SIZE)
    yield point, value
    while np.isfinite(value) and (max_gradient := np.abs(gradient).max()) > GRADIENT_TOLERANCE:
        if history:
            step = -_apply_inverse_hessian(gradient, history)
        else:
            step = -gradient * (0.5 * max_step / max_gradient)
        step *= min(1.0, max_step / np.abs(step).max())
        for _ in range(MAX_BACKTRACKS):
            new_value, new_gradient = objective(point + step)
            if new_value <= value + SUFFICIENT_DECREASE * (gradient @ step):
                break
            step *= BACKTRACK_FACTOR
        else:
            return
        gradient_change = new_gradient - gradient
        curvature = float(step @ gradient_change)
        if curvature > MIN_RELATIVE_CURVATURE * (gradient_change @ gradient_change):
            history.append((step, gradient_change, curvature))
        else:
            history.clear()
        point = point + step
        value = new_value
        gradient = new_gradient
        yield point, value


def minimize(
    objective: ObjectiveFunction, initial_point: np.ndarray, max_iterations: int, tolerance: float
) -> np.ndarray:
    """Return the point after `max_iterations`, or once three iterations gain under `tolerance`."""
    values = []
    for point, value in iterate_steps(objective, initial_point):  # noqa: B007
        values.append(value)
        has_converged = len(values) > 3 and values[-4] - value < tolerance
        if len(values) > max_iterations or has_converged:
            break
    return point


def _apply_inverse_hessian(gradient: np.ndarray, history: CurvatureHistory) -> np.ndarray:
    """Multiply `gradient` by the estimated inverse Hessian, with the two-loop recursion."""
    direction = gradient.copy()
    alphas = []
    for step, gradient_change, curvature in reversed(history):
        alphas.append(step @ direction / curvature)
        direction -= alphas[-1] * gradient_change
    _, gradient_change, curvature = history[-1]
    direction *= curvature / (gradient_change @ gradient_change)
    for step, gradient_change, curvature in history:
        direction += (alphas.pop() - gradient_change @ direction / curvature) * step
    return direction

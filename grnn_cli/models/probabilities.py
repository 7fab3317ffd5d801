"""Operations on class probabilities and logits of shape (rows, classes)."""

import numpy as np


def normalize_rows(scores: np.ndarray) -> np.ndarray:
    """Scale each row of the nonnegative `scores` to sum to 1."""
    return scores / scores.sum(axis=1, keepdims=True)


def softmax(logits: np.ndarray) -> np.ndarray:
    scores = logits - logits.max(axis=1, keepdims=True)
    np.exp(scores, out=scores)
    return np.divide(scores, scores.sum(axis=1, keepdims=True), out=scores)


def compute_log_loss(
    logits: np.ndarray, y: np.ndarray, row_weights: np.ndarray
) -> tuple[float, np.ndarray]:
    """Return the weighted sum of the log losses for one-hot `y`, and its gradient in `logits`."""
    probabilities = softmax(logits)
    loss = -row_weights @ np.log(np.einsum("rk,rk->r", probabilities, y) + 1e-300)
    gradient = np.subtract(probabilities, y, out=probabilities)
    return loss, np.multiply(gradient, row_weights[:, None], out=gradient)

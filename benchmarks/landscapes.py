"""Standard test functions for minimization, each rescaled to the unit cube."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Function = Callable[[np.ndarray], np.ndarray]

HARTMANN_ALPHA = np.array([1.0, 1.2, 3.0, 3.2])
HARTMANN_A = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
HARTMANN_P = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def evaluate_branin(x: np.ndarray) -> np.ndarray:
    a = 15 * x[:, 0] - 5
    b = 15 * x[:, 1]
    quadratic = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
    return quadratic**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def evaluate_peaks(x: np.ndarray) -> np.ndarray:
    a, b = 6 * x.T - 3
    outer_terms = (
        3 * (1 - a) ** 2 * np.exp(-(a**2) - (b + 1) ** 2) - np.exp(-((a + 1) ** 2) - b**2) / 3
    )
    return outer_terms - 10 * (a / 5 - a**3 - b**5) * np.exp(-(a**2) - b**2)


def evaluate_rastrigin(x: np.ndarray) -> np.ndarray:
    z = 4 * x - 1.7
    return (z**2 + 10 - 10 * np.cos(2 * np.pi * z)).sum(axis=1)


def evaluate_hartmann(x: np.ndarray) -> np.ndarray:
    squares = (HARTMANN_A * (x[:, None] - HARTMANN_P) ** 2).sum(axis=2)
    return -np.exp(-squares) @ HARTMANN_ALPHA


def evaluate_styblinski_tang(x: np.ndarray) -> np.ndarray:
    z = 10 * x - 5
    return (z**4 - 16 * z**2 + 5 * z).sum(axis=1) / 2


def evaluate_rosenbrock(x: np.ndarray) -> np.ndarray:
    z = 4 * x - 2
    return (100 * (z[:, 1:] - z[:, :-1] ** 2) ** 2 + (1 - z[:, :-1]) ** 2).sum(axis=1)


def evaluate_friedman(x: np.ndarray) -> np.ndarray:
    a, b, c, d, e = x.T[:5]
    return -(10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e)


def evaluate_zdt1(x: np.ndarray) -> np.ndarray:
    g = 1 + 9 * x[:, 1:].mean(axis=1)
    return np.column_stack([x[:, 0], g - np.sqrt(x[:, 0] * g)])


def evaluate_zdt3(x: np.ndarray) -> np.ndarray:
    return evaluate_zdt1(x) - np.outer(x[:, 0] * np.sin(10 * np.pi * x[:, 0]), [0, 1])


def evaluate_kursawe(x: np.ndarray) -> np.ndarray:
    z = 4 * x - 2
    first = (-10 * np.exp(-0.2 * np.hypot(z[:, 1:], z[:, :-1]))).sum(axis=1)
    return np.column_stack([first, (np.abs(z) ** 0.8 + 5 * np.sin(z**3)).sum(axis=1)])


def evaluate_dtlz2(x: np.ndarray) -> np.ndarray:
    a, b = np.pi / 2 * x.T[:2]
    radius = 1 + ((x[:, 2:] - 0.5) ** 2).sum(axis=1)
    return (radius * np.array([np.cos(a) * np.cos(b), np.cos(a) * np.sin(b), np.sin(a)])).T


# Name -> (function, feature count).
SINGLE_OBJECTIVE_FUNCTIONS: dict[str, tuple[Function, int]] = {
    "branin": (evaluate_branin, 2),
    "peaks": (evaluate_peaks, 2),
    "rastrigin": (evaluate_rastrigin, 3),
    "hartmann": (evaluate_hartmann, 6),
    "rosenbrock": (evaluate_rosenbrock, 8),
    "styblinski-tang": (evaluate_styblinski_tang, 10),
    "friedman": (evaluate_friedman, 10),
}
MULTI_OBJECTIVE_FUNCTIONS: dict[str, tuple[Function, int]] = {
    "kursawe": (evaluate_kursawe, 3),
    "zdt3": (evaluate_zdt3, 6),
    "dtlz2": (evaluate_dtlz2, 7),
    "zdt1": (evaluate_zdt1, 10),
}


def sample_function(name: str, row_count: int, seed: int = 0) -> pd.DataFrame:
    """Evaluate the function `name` at `row_count` random points. Targets are y, or y0, y1, ..."""
    function, feature_count = (SINGLE_OBJECTIVE_FUNCTIONS | MULTI_OBJECTIVE_FUNCTIONS)[name]
    x = np.random.default_rng(seed).random((row_count, feature_count)).round(6)
    y = function(x)
    targets = pd.DataFrame({"y": y}) if y.ndim == 1 else pd.DataFrame(y).add_prefix("y")
    return pd.DataFrame(x).add_prefix("x").join(targets)

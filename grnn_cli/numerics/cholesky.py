"""LAPACK's Cholesky routines, called through ctypes because SciPy's wrappers hold the GIL."""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address
from scipy.linalg import cython_lapack


@cache
def _load_routine(name: str, argument_count: int) -> Any:
    address = get_cython_function_address(cython_lapack.__name__, name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * argument_count)(address)


def _to_pointer(value: np.ndarray | int | bytes) -> Any:
    if isinstance(value, int):
        return ctypes.byref(ctypes.c_int(value))
    return value if isinstance(value, bytes) else value.ctypes.data


def _call_lapack(name: str, *arguments: Any) -> bool:
    """Call the routine `name`, adding its UPLO and INFO arguments, and return True on success.

    The lower triangle of a C-ordered matrix is the upper triangle in Fortran order.
    """
    status = ctypes.c_int()
    routine = _load_routine(name, len(arguments) + 2)
    routine(b"U", *map(_to_pointer, arguments), ctypes.byref(status))
    return status.value == 0


def factorize(matrix: np.ndarray, shift: float) -> np.ndarray | None:
    """Return L with LLᵀ = `matrix` + `shift`·I, or None if that is not positive definite.

    Only lower triangles are read and written: the upper triangle of the result is not zero.
    """
    factor = np.array(matrix, np.float64, order="C")
    size = len(matrix)
    factor.flat[:: size + 1] += shift
    return factor if _call_lapack("dpotrf", size, factor, size) else None


def solve(factor: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Solve LLᵀx = `b` for L = `factor`. `b` has shape (n,) or (n, right_hand_sides)."""
    x = np.array(b, np.float64, order="F")
    size = len(factor)
    _call_lapack("dpotrs", size, x.size // size, factor, size, x, size)
    return np.ascontiguousarray(x)


def whiten_rows(factor: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return L⁻¹r for each row r of `rows`, where L = `factor`."""
    x = np.array(rows, np.float64, order="C")
    size = len(factor)
    _call_lapack("dtrtrs", b"T", b"N", size, len(x), factor, size, x, size)
    return x


def invert_matrix(factor: np.ndarray) -> np.ndarray:
    """Return the symmetric matrix (LLᵀ)⁻¹ for L = `factor`."""
    lower = factor.copy()
    size = len(factor)
    _call_lapack("dpotri", size, lower, size)
    return np.where(np.tri(size, dtype=bool), lower, lower.T)


def invert_factor(factor: np.ndarray) -> np.ndarray:
    """Return the lower triangular matrix L⁻¹ for L = `factor`."""
    inverse = np.tril(factor)
    size = len(factor)
    _call_lapack("dtrtri", b"N", size, inverse, size)
    return inverse

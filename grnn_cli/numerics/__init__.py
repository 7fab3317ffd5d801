"""Numerical building blocks: JIT compilation, SIMD vectors, Cholesky solvers and L-BFGS."""

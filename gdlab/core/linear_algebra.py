"""Forming a Hessian, and solving with one that may be singular, or not positive."""

from contextlib import suppress
from typing import Any

import numpy as np

from gdlab.core.types import Floats

_BLOCK_ROWS = 2048


def gram(X: Any, weights: Floats) -> Floats:
    """Xᵀ diag(weights) X / m"""
    if hasattr(X, "nnz"):
        return np.asarray((X.T @ (X * weights[:, None])).toarray() / X.shape[0])
    result = np.zeros((X.shape[1], X.shape[1]))
    for start in range(0, len(X), _BLOCK_ROWS):
        rows, own = X[start : start + _BLOCK_ROWS], weights[start : start + _BLOCK_ROWS, None]
        if (own < 0).any():
            result += rows.T @ (own * rows)
        else:  # BLAS does half the work for a matrix times itself.
            rows = np.sqrt(own) * rows
            result += rows.T @ rows
    return result / len(X)


def weighted_sum(weights: Floats, X: Floats) -> Floats:
    """Of X's rows, for each row of weights."""
    return np.asarray(np.vecmat(weights, X) if isinstance(X, np.ndarray) else weights @ X)


def damped_solve(hessian: Floats, gradient: Floats, damping: float) -> Floats:
    """(H + μI)⁻¹ g. μ is `damping`, raised until the matrix is positive definite."""
    while np.isfinite(hessian).all():
        damped = hessian + damping * np.eye(len(gradient))
        with suppress(np.linalg.LinAlgError):
            np.linalg.cholesky(damped)
            solution = np.asarray(np.linalg.solve(damped, gradient), dtype=np.float64)
            if not solution @ gradient < 0:  # Rounding can turn it round, where H is nearly singular.
                return solution
        damping *= 4
    return np.full(len(gradient), np.nan)

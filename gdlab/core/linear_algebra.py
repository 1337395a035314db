"""Forming a Hessian, and solving with one that may be singular, or not positive."""

from contextlib import suppress
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from gdlab.core.threads import by_blocks
from gdlab.core.types import Floats

_BLOCK_ROWS = 2048


def gram(X: Any, weights: Floats) -> Floats:
    """Xᵀ diag(weights) X / m"""
    if hasattr(X, "nnz"):
        return np.asarray((X.T @ (X * weights[:, None])).toarray() / X.shape[0])

    def of_block(block: slice) -> Any:
        rows, own = X[block], weights[block, None]
        if (own < 0).any():
            return rows.T @ (own * rows)
        rows = np.sqrt(own) * rows
        return rows.T @ rows  # BLAS does half the work for a matrix times itself.

    return np.asarray(reduce(iadd, by_blocks(of_block, X.shape, _BLOCK_ROWS)) / len(X))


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

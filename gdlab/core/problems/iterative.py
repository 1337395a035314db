"""The optimum and the largest curvature, by methods that only multiply by X."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg, eigsh

from gdlab.core.problems.loss import Loss
from gdlab.core.problems.newton import Newton
from gdlab.core.types import Floats

_FEWEST_PRODUCTS, _MOST_PRODUCTS, _CELLS_TO_READ = 500, 100_000, 2e9
"""What the search for the optimum may spend before it gives up."""
_DAMPING = 1e-13
"""Of the mean ℓ″, so that rounding errors do not grow along what the data leaves open."""


def hessian_operator(X: Any, weights: Floats, penalty: Floats) -> Any:
    """Xᵀ diag(weights) X / m + diag(penalty)"""
    transposed, each, size = X.T, weights / X.shape[0], X.shape[1]
    return LinearOperator((size, size), lambda v: transposed @ (each * (X @ v)) + penalty * v, dtype=float)


def hessian_diagonal(X: Any, weights: Floats, penalty: Floats) -> Floats:
    squares = sparse.csr_array((np.square(X.data), X.indices, X.indptr), X.shape)
    return np.asarray(weights @ squares / X.shape[0] + penalty)


def extreme_curvatures(X: Any, weights: Floats, penalty: Floats) -> tuple[float, float]:
    """The Hessian's largest eigenvalue, by Lanczos's method, and the largest value on its diagonal."""
    axis, size = float(hessian_diagonal(X, weights, penalty).max()), X.shape[1]
    if size == 1 or not axis:
        return axis or 1.0, axis or 1.0
    start, hessian = np.random.default_rng(0).uniform(0.5, 1, size), hessian_operator(X, weights, penalty)
    (largest,), _ = eigsh(hessian, k=1, which="LA", v0=start, ncv=min(size, 10), tol=1e-7)
    return float(largest), axis


class NewtonCG(Newton):
    """Newton's method with each step by conjugate gradients, ever more exactly as the gradient falls.

    Only columns of an unusual size are rescaled. On text, the Hessian's diagonal doubles the iterations.
    """

    def __init__(self, X: Any, y: Floats, penalty: Floats, loss: Loss, largest: Floats) -> None:
        """`largest` is each column's greatest |x|."""
        squares = np.maximum(
            hessian_diagonal(X, np.ones(len(y)), penalty), np.minimum(largest, 1) ** 2 + penalty
        )
        self.sizes = np.sqrt(np.where(squares > 0, squares, 1.0))
        """A point here is θ times these."""
        super().__init__(
            X, y, sparse.diags_array(1 / self.sizes), sparse.diags_array(penalty / self.sizes**2), loss
        )
        self._theta_penalty, self._first_norm = penalty, 0.0
        affordable = _CELLS_TO_READ / (X.nnz + 4 * X.shape[1])
        self._products = int(np.clip(affordable, _FEWEST_PRODUCTS, _MOST_PRODUCTS))

    def _step(self, gradient: Floats, curvatures: Floats) -> Floats | None:
        if self._products <= 0 or not np.isfinite(curvatures).all():
            return None
        norm, is_first = float(np.linalg.norm(gradient)), not self._first_norm
        self._first_norm = self._first_norm or norm or 1.0
        tolerance = float(np.clip((norm / self._first_norm) ** 0.5, 1e-3, 0.3))
        damping = _DAMPING * (float(np.mean(curvatures)) or 1.0) * self.sizes**2
        hessian = hessian_operator(self._X, curvatures, self._theta_penalty + damping)
        step, unfinished = cg(
            LinearOperator(hessian.shape, lambda v: hessian @ (v / self.sizes) / self.sizes, dtype=float),
            -gradient,
            rtol=1e-8 if is_first and self._loss.is_least_squares else tolerance,
            atol=1e-15 * self._first_norm,
            maxiter=self._products,
            callback=self._spend,
        )
        return None if unfinished else step

    def _spend(self, _: Floats) -> None:
        self._products -= 1

"""The optimum of a linear model with any convex loss, by a damped Newton's method."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from gdlab.core.problems.loss import Loss
from gdlab.core.types import Floats

CERTAINTY = 1e-14
"""The gap below which Newton's own estimate of it must fall: a tenth of what is promised."""
_DAMPING = 1e-15
"""Of the Hessian's mean curvature: enough to make it invertible, and no more than its rounding."""
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Minimum:
    """Where Newton's method ended, in its own coordinates."""

    point: Floats
    escape: Floats | None = None
    """The direction in which the cost falls for ever, if it does. `point` is then far along it."""
    whole: bool = False
    """Whether every row's cost falls that way."""


def gram(X: Floats, weights: Floats) -> Floats:
    """Xᵀ diag(weights) X / m, for weights of at least 0."""
    roots, result = np.sqrt(weights), np.zeros((X.shape[1], X.shape[1]))
    for start in range(0, len(X), _BLOCK_ROWS):
        block = X[start : start + _BLOCK_ROWS] * roots[start : start + _BLOCK_ROWS, None]
        result += block.T @ block
    return result / len(X)


class Newton:
    """Minimises (1/m) Σ ℓ(X B u, y) + uᵀ P u/2 over u, where the basis B makes X's columns orthonormal."""

    def __init__(self, X: Floats, y: Floats, basis: Floats, penalty: Floats, loss: Loss) -> None:
        self._X, self._y, self._basis, self._penalty, self._loss = X, np.array(y), basis, penalty, loss
        self._may_escape = loss.target != "numbers" and not penalty.any()

    def minimum(self, start: Floats, scale: float | None) -> Minimum | None:
        """None if it cannot be certified. `scale` is the J − J* of a gap of 1, by default J itself."""
        for point, z, slopes, step, shift, decrement in self._steps(start):
            if self._may_escape and z.all() and (slopes * z <= 0).all():
                far = 1e3 / np.abs(z).min()
                if self._slope(far * z, z) <= 0:
                    return Minimum(far * point, point, whole=True)
            # Near the optimum, J − J* is half of Newton's decrement; on the way to infinity, all of it.
            if decrement <= CERTAINTY * (scale or abs(self._cost(point, z)) or 1.0):
                if self._may_escape and np.abs(shift).max() > 0.1 and self._slope(z + 3 * shift, shift) <= 0:
                    return Minimum(point + 3 * step, step)
                return Minimum(point + step if np.abs(shift).max() <= 1e-3 * np.abs(z).max() else point)
        return None

    def polished(self, point: Floats) -> Floats:
        """The same bits from any start: a point on a coarse grid nearby, and then two steps."""
        spacing = 2.0 ** (np.ceil(np.log2(np.abs(point).max(initial=0.0) + 1e-9)) - 22)
        *_, (point, _, _, step, _, _) = islice(self._steps(np.round(point / spacing) * spacing), 2)
        return point + step

    def _steps(self, point: Floats) -> Iterator[tuple[Floats, Floats, Floats, Floats, Floats, float]]:
        """Each point with its z and ℓ′, Newton's step, the shift that it gives z, and its decrement."""
        X, basis = self._X, self._basis
        for _ in range(200 + 10 * len(point)):
            z = X @ (basis @ point)
            _, slopes, curvatures = np.broadcast_arrays(*self._loss.terms(z, self._y))
            gradient = slopes @ X @ basis / len(X) + self._penalty @ point
            hessian = basis.T @ gram(X, curvatures) @ basis
            if not (np.isfinite(gradient).all() and np.isfinite(hessian).all()):
                return
            damping = _DAMPING * (np.trace(hessian) or 1.0)
            step = -_solve(hessian + self._penalty + damping * np.eye(len(point)), gradient)
            shift, decrement = X @ (basis @ step), abs(float(gradient @ step))
            yield point, z, slopes, step, shift, decrement
            if not (length := self._step_length(point, z, step, shift, decrement)):
                return
            point = point + length * step

    def _step_length(self, point: Floats, z: Floats, step: Floats, shift: Floats, decrement: float) -> float:
        """1, unless that overshoots. It goes by the cost's slope, which rounding blurs less than the cost."""
        short, long, length = 0.0, 1.0, 1.0
        for _ in range(200):
            slope = self._slope(z + length * shift, shift) + step @ self._penalty @ (point + length * step)
            if slope <= 0.1 * decrement and (length == 1 or slope >= -0.1 * decrement):
                return length
            short, long = (length, long) if slope < 0 else (short, length)
            length = (short + long) / 2 if short > long / 4 else max((short * long) ** 0.5, long / 16)
        return short

    def _cost(self, point: Floats, z: Floats) -> float:
        return float(np.mean(self._loss.terms(z, self._y)[0]) + point @ self._penalty @ point / 2)

    def _slope(self, z: Floats, shift: Floats) -> float:
        """Of the mean loss at z, as z moves by `shift`."""
        with np.errstate(all="ignore"):
            return float(np.mean(self._loss.terms(z, self._y)[1] * shift))


def _solve(matrix: Floats, vector: Floats) -> Floats:
    """Scaled by the diagonal, since a penalty on raw features spans many decades."""
    sizes = np.sqrt(np.abs(np.diag(matrix)))
    return np.asarray(np.linalg.solve(matrix / np.outer(sizes, sizes), vector / sizes) / sizes)

"""The optimum of a linear model with any convex loss, by a damped Newton's method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gdlab.core.linear_algebra import damped_solve, gram
from gdlab.core.problems.loss import Loss
from gdlab.core.types import Floats

CERTAINTY = 1e-14
"""The gap below which Newton's own estimate of it must fall: a tenth of what is promised."""
_ROUGH_SCALE = 1e-3 / CERTAINTY
"""It ends a search once J − J* is below 1e-3, where a sample's own error is the greater."""
ALIKE, ROUGHLY_ALIKE = 1e-4, 1e-3
"""A Hessian serves again while no row's ℓ″ has changed by more than this. Polishing needs the first."""
_DAMPING = 1e-15
"""Of the Hessian's trace: about its rounding error."""


@dataclass(frozen=True)
class Minimum:
    """Where Newton's method ended, in its own coordinates."""

    point: Floats
    escape: Floats | None = None
    """The direction in which the cost falls for ever, if it does. `point` is then far along it."""
    whole: bool = False
    """Whether every row's cost falls that way."""

    def in_theta(self, basis: Floats) -> "Minimum":
        return Minimum(basis @ self.point, None if self.escape is None else basis @ self.escape, self.whole)


class Newton:
    """Minimises (1/m) Σ ℓ(X B u, y) + uᵀ P u/2 over u, where the basis B makes X's columns orthonormal."""

    def __init__(
        self, X: Floats, y: Floats, basis: Floats, penalty: Floats, loss: Loss, alike: float = ALIKE
    ) -> None:
        self._alike = alike
        self._X, self._y, self._basis, self._penalty, self._loss = X, y.copy(), basis, penalty, loss
        self._may_escape = loss.target != "numbers" and not penalty.diagonal().any() and not loss.flattens
        self._last_hessian: tuple[Floats, Floats] | None = None
        """With the ℓ″ that it was made from."""
        self._last_terms: tuple[Floats, Sequence[Floats]] | None = None

    def minimum(self, start: Floats, scale: float | None) -> Minimum | None:
        """None if it cannot be certified. `scale` is the J − J* of a gap of 1, by default J itself."""
        for point, z, slopes, step, shift, decrement in self._steps(start):
            if self._may_escape and z.all() and (slopes * z <= 0).all():
                far = 1e3 / float(np.abs(z).min())
                if self._slope(far * z, z) <= 0:
                    return Minimum(far * point, point, whole=True)
            # Near the optimum, J − J* is half of Newton's decrement; on the way to infinity, all of it.
            if decrement <= (enough := CERTAINTY * (scale or abs(self._cost(point, z)) or 1.0)):
                if self._may_escape and np.abs(shift).max() > 0.1 and self._slope(z + 3 * shift, shift) <= 0:
                    return Minimum(point + 3 * step, step)
                # One more step doubles θ's digits, unless the cost is flat there and it leads astray.
                rise = self._slope(z + shift, shift) + step @ self._penalty @ (point + step)
                return Minimum(point + step if rise <= enough else point)
        return None

    def rough_minimum(self, start: Floats, stride: int) -> Floats:
        """For one row in every `stride`. A slight ridge keeps it finite."""
        X, y = np.ascontiguousarray(self._X[::stride]), self._y[::stride]
        penalty = self._penalty + np.eye(len(start)) / len(y)
        found = Newton(X, y, self._basis, penalty, self._loss).minimum(start, _ROUGH_SCALE)
        return found.point if found else start

    def polished(self, point: Floats, scale: float) -> Floats:
        """The same bits from any start, by searching again from the nearest point of a coarse grid."""
        spacing = 2.0 ** (np.ceil(np.log2(np.abs(point).max(initial=0.0) + 1e-300)) - 20)
        again = self.minimum(np.round(point / spacing) * spacing, scale)
        return again.point if again else point

    def _steps(self, point: Floats) -> Iterator[tuple[Floats, Floats, Floats, Floats, Floats, float]]:
        """Each point with its z and ℓ′, Newton's step, the shift that it gives z, and its decrement."""
        X, basis = self._X, self._basis
        self._last_hessian = None  # So that `polished` owes nothing to the search before it
        z = X @ (basis @ point)
        for _ in range(200 + 10 * len(point)):
            _, slopes, curvatures = self._terms(z)
            gradient = slopes @ X @ basis / len(z) + self._penalty @ point
            if not np.isfinite(gradient).all() or (step := self._step(gradient, curvatures)) is None:
                return
            shift, decrement = X @ (basis @ step), abs(float(gradient @ step))
            yield point, z, slopes, step, shift, decrement
            if not (length := self._step_length(point, z, step, shift, decrement)):
                return
            point, z = point + length * step, z + length * shift

    def _step(self, gradient: Floats, curvatures: Floats) -> Floats | None:
        last = self._last_hessian
        if last is None or not (np.abs(curvatures - last[1]) <= self._alike * last[1]).all():
            last = self._last_hessian = self._basis.T @ gram(self._X, curvatures) @ self._basis, curvatures
        hessian = last[0]
        if not np.isfinite(hessian).all():
            return None
        return -damped_solve(hessian + self._penalty, gradient, _DAMPING * (np.trace(hessian) or 1.0))

    def _step_length(self, point: Floats, z: Floats, step: Floats, shift: Floats, decrement: float) -> float:
        """1, unless that overshoots; then the lowest point on the way, found by the cost's slope."""

        def slope(length: float) -> float:
            return self._slope(z + length * shift, shift) + float(
                step @ self._penalty @ (point + length * step)
            )

        if (last := slope(1)) <= 0:
            return 1.0
        cost = self._cost(point, z)
        if last <= 0.1 * decrement and self._cost(point + step, z + shift) <= cost + 1e-12 * abs(cost):
            return 1.0
        short, long = 0.0, 1.0
        for _ in range(100):
            length = (short + long) / 2 if short > long / 4 else max((short * long) ** 0.5, long / 16)
            if -0.01 * decrement <= (last := slope(length)) <= 0:
                return length
            short, long = (length, long) if last < 0 else (short, length)
        return short

    def _cost(self, point: Floats, z: Floats) -> float:
        return float(np.mean(self._terms(z)[0])) + float(point @ self._penalty @ point / 2)

    def _slope(self, z: Floats, shift: Floats) -> float:
        """Of the mean loss at z, as z moves by `shift`."""
        with np.errstate(all="ignore"):
            return float(np.mean(self._terms(z)[1] * shift))

    def _terms(self, z: Floats) -> Sequence[Floats]:
        """The line search has usually just been there."""
        if self._last_terms is None or not np.array_equal(z, self._last_terms[0]):
            self._last_terms = z, np.broadcast_arrays(*self._loss.terms(z, self._y))
        return self._last_terms[1]

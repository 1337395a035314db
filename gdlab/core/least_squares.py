"""One least-squares problem: its optimum θ*, J*, its curvature, and how far a θ is from the optimum."""
# mypy: allow-untyped-calls

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdlab.core.compiling import compiled, one_blas_thread
from gdlab.core.dots import dot, dots
from gdlab.core.factor import Factor
from gdlab.core.lanes import LANES, StaysAligned, address, ahead, aligned_zeros, load, store
from gdlab.core.types import Floats

_BLOCK = 2 * LANES
"""How many θs are measured in one pass over the rows."""


@dataclass(frozen=True)
class Spectrum:
    """The eigenvalues of J's Hessian that are not zero, with an eigenvector in each row."""

    curvatures: Floats
    directions: Floats
    largest: float
    smallest: float

    @property
    def condition_number(self) -> float:
        return self.largest / self.smallest


class LeastSquares(StaysAligned):
    """θ is the one being optimized, on normalised features unless `normalize` is false."""

    def __init__(
        self,
        factor: Factor,
        names: tuple[str, ...],
        *,
        normalize: bool = True,
        l2: float = 0.0,
        validation: Factor | None = None,
    ) -> None:
        self.factor, self.names, self.normalize, self.l2 = factor, names, normalize, l2
        self.m, self.intercept = factor.m, factor.scaling.intercept
        self.scaling = factor.scaling if normalize else factor.scaling.identity()
        self.size = self.intercept + len(names)
        self.rank = self.intercept + len(factor.singular)
        self.rows = factor.rows(self.scaling)
        self.width = self.rows.shape[1]
        self._slopes = slice(self.intercept, self.size)
        self._validation = validation and (validation.rows(self.scaling), validation.leftover)

        self.free, self.penalty = aligned_zeros(2, self.width)
        self.free[0] = 1.0
        self.free[self._slopes] = self.scaling.informative
        self.penalty[self._slopes] = l2

        varying = factor.y_std**2 if self.intercept else 0.0
        self.scale = (varying or factor.y_std**2 + factor.y_mean**2) / 2 or 1.0
        """The cost that a gap of 1 stands for."""
        with one_blas_thread():
            self.optimum, self.optimum_cost = self._solve()
        self._padded_optimum = self.pad(self.optimum)

    def pad(self, theta: Floats) -> Floats:
        """θ (or rows of them) laid out like the rows."""
        result = np.zeros((*theta.shape[:-1], self.width))
        result[..., : self.size] = theta
        result[..., self.size] = -1.0
        return result

    def measure(self, thetas: Floats) -> tuple[Floats, Floats]:
        """J and the gap for padded θs. J − J* comes from θ − θ*, so that it keeps its digits near zero."""
        excess = _half_squares(self.rows, self.penalty, self._padded_optimum, thetas)
        return excess + self.optimum_cost, excess / self.scale

    def validation_cost(self, thetas: Floats) -> Floats | None:
        """J on the held-out rows, without the penalty."""
        if not self._validation:
            return None
        (rows, leftover), nothing = self._validation, np.zeros(self.width)
        return _half_squares(rows, nothing, nothing, self.pad(thetas)) + leftover / 2

    def to_data_units(self, theta: Floats) -> Floats:
        return self.scaling.to_data_units(theta)

    def to_normalized(self, theta: Floats) -> Floats:
        return theta if self.normalize else self.factor.scaling.from_data_units(theta)

    def theta_error(self, theta: Floats) -> float:
        """‖θ − θ*‖/‖θ*‖ over the normalised slopes, along the directions that the data determines."""
        return self.determined_norm(theta - self.optimum) / self.optimum_norm

    def determined_norm(self, theta: Floats) -> float:
        slopes = self.to_normalized(theta)[self._slopes]
        return float(np.hypot.reduce((self.factor.directions * slopes).sum(axis=1), initial=0.0))

    @cached_property
    def optimum_norm(self) -> float:
        """‖θ*‖ as `theta_error` counts it; the spread of y where the slopes are zero but for rounding."""
        norm, spread = self.determined_norm(self.optimum), float(np.sqrt(2 * self.scale))
        return norm if norm > 1e-9 * spread else spread

    def random_start(self, generator: np.random.Generator) -> Floats:
        """A θ whose predictions are about as large as y's spread."""
        sizes = np.sqrt(np.maximum(self.diagonal, np.finfo(np.float64).tiny) * self.size)
        draws: Floats = generator.standard_normal(self.size) * np.sqrt(2 * self.scale) / sizes
        return np.where(self.free[: self.size], draws, 0.0)

    @cached_property
    def diagonal(self) -> Floats:
        """The curvature along each θⱼ."""
        return np.asarray((np.square(self.rows).sum(axis=0) + self.penalty)[: self.size])

    @cached_property
    def spectrum(self) -> Spectrum:
        first, factor = int(self.intercept), self.factor
        if self.normalize:  # The intercept is at right angles to the centred features.
            curvatures = np.concatenate([np.ones(first), factor.singular**2 + self.l2])
            directions = np.zeros((self.rank, self.size))
            directions[:first, :first] = 1.0
            directions[first:, first:] = factor.directions
        else:
            with one_blas_thread():
                curvatures, directions = self._raw_spectrum()
        largest = float(curvatures.max(initial=0.0)) or 1.0
        smallest = float(curvatures.min(initial=largest))
        if self.l2 and len(curvatures) < self.free.sum():
            smallest = min(smallest, self.l2)  # Only the penalty acts along what the data leaves open.
        return Spectrum(curvatures, directions, largest, max(smallest, largest * 1e-100))

    def _raw_spectrum(self) -> tuple[Floats, Floats]:
        first, rows = int(self.intercept), self.rows[:, : self.size]
        if not self.l2:
            _, singular, directions = np.linalg.svd(rows, full_matrices=False)
            return singular[: self.rank] ** 2, directions[: self.rank]
        # Within the span of the rows, which for wide data is far smaller than the space of θ.
        slopes = first + np.flatnonzero(self.scaling.informative)
        span = np.linalg.qr(rows[:, slopes].T)[0]
        basis = np.zeros((self.size, first + span.shape[1]))
        basis[:first, :first], basis[slopes, first:] = 1.0, span
        penalised = np.sqrt(self.l2) * np.eye(basis.shape[1])[first:]
        _, singular, directions = np.linalg.svd(np.vstack([rows @ basis, penalised]), full_matrices=False)
        return singular**2, directions @ basis.T

    def _solve(self) -> tuple[Floats, float]:
        factor, theta = self.factor, np.zeros(self.size)
        rows, target = self.rows[self.intercept :, self._slopes], factor.target
        if self.l2 and not self.normalize:
            left, singular, directions = np.linalg.svd(rows, full_matrices=False)
            slopes = (target @ left * singular / (singular**2 + self.l2)) @ directions
        else:
            slopes = (target * factor.singular / (factor.singular**2 + self.l2)) @ factor.directions
            slopes = slopes if self.normalize else slopes / factor.scaling.std
        theta[self._slopes] = slopes * self.scaling.informative
        if self.intercept:
            theta[0] = factor.y_mean - self.rows[0, self._slopes] @ slopes
        shrinkage = np.square(rows @ slopes - target).sum() + self.l2 * slopes @ slopes if self.l2 else 0.0
        return theta, float(factor.leftover + shrinkage) / 2


def _half_squares(rows: Floats, penalty: Floats, origin: Floats, thetas: Floats) -> Floats:
    """(‖rows · d‖² + Σ penalty · d²)/2 for each d = θ − origin."""
    result, scratch = np.empty(thetas.shape[:-1]), aligned_zeros(_BLOCK + 3, len(origin))
    _fill_half_squares(rows, penalty, origin, thetas.reshape(-1, len(origin)), scratch, result.reshape(-1))
    return result


@compiled
def _fill_half_squares(
    rows: Floats, penalty: Floats, origin: Floats, thetas: Floats, scratch: Floats, result: Floats
) -> None:
    count, width = rows.shape
    differences = address(scratch)
    weighted, errors = ahead(differences, _BLOCK * width), ahead(differences, (_BLOCK + 1) * width)
    for first in range(0, len(thetas), _BLOCK):
        sums = result[first : first + _BLOCK]
        for k in range(len(sums)):
            own = ahead(differences, k * width)
            for j in range(0, width, LANES):
                difference = load(address(thetas), (first + k) * width + j) - load(address(origin), j)
                store(own, j, difference)
                store(weighted, j, difference * load(address(penalty), j))
            sums[k] = dot(own, weighted, width) / 2
        for i in range(count):
            dots(ahead(address(rows), i * width), differences, len(sums), width, errors)
            for k in range(len(sums)):
                sums[k] += errors[k] * errors[k] / 2

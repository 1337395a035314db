"""Least squares in closed form: its optimum θ*, J*, its curvature, and how far a θ is from the optimum."""
# mypy: allow-untyped-calls

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gdlab.core.jit.compiling import compiled
from gdlab.core.jit.dots import dot, dots
from gdlab.core.jit.lanes import LANES, StaysAligned, address, ahead, aligned_zeros, load, store
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.factor import Factor
from gdlab.core.step_size import Landscape
from gdlab.core.threads import one_blas_thread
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


class Quadratic(StaysAligned):
    """θ is the one being optimized, on normalised features unless `normalize` is false."""

    def __init__(self, factor: Factor, normalize: bool, l2: float) -> None:
        self.factor, self.normalize, self.l2 = factor, normalize, l2
        self.scaling = factor.scaling if normalize else factor.scaling.identity()
        self.intercept = self.scaling.intercept
        self.size = self.intercept + len(self.scaling.std)
        self.rank = self.intercept + len(factor.singular)
        self.rows = factor.rows(self.scaling)
        """The summary rows: at most n + 1 examples whose squared errors add up to 2J, less a constant."""
        self._slopes = slice(self.intercept, self.size)
        self.penalty = aligned_zeros(self.rows.shape[1])
        self.penalty[self._slopes] = l2

        self.scale = constant_cost(factor.y_mean, factor.y_std, self.intercept)
        with one_blas_thread():
            self.optimum, self.optimum_cost = self._solve()

    def measure(self, thetas: Floats) -> tuple[Floats, Floats]:
        """J and the gap. J − J* comes from θ − θ*, so that it keeps its digits near zero."""
        excess = _half_squares(self.rows, self.penalty, thetas, self.optimum, 0.0)
        return excess + self.optimum_cost, excess / self.scale

    def cost(self, theta: Floats) -> float:
        """From the summary rows, as is `gradient`."""
        errors, penalty = self._errors(theta), self.penalty[: self.size]
        return float(errors @ errors + self.factor.leftover + penalty @ np.square(theta)) / 2

    def gradient(self, theta: Floats) -> Floats:
        return np.asarray(self._errors(theta) @ self.rows[:, : self.size] + self.penalty[: self.size] * theta)

    def _errors(self, theta: Floats) -> Floats:
        return np.asarray(self.rows[:, : self.size] @ theta - self.rows[:, self.size])

    def cost_on(self, other: Factor, thetas: Floats) -> Floats:
        """J on other examples, without the penalty."""
        rows, no_penalty = other.rows(self.scaling), np.zeros_like(self.penalty)
        return _half_squares(rows, no_penalty, thetas, np.zeros(self.size), -1.0) + other.leftover / 2

    def determined_norm(self, theta: Floats) -> float:
        """Of the normalised slopes, along the directions that the data determines."""
        slopes = (theta if self.normalize else self.factor.scaling.from_data_units(theta))[self._slopes]
        return float(np.hypot.reduce((self.factor.directions * slopes).sum(axis=1), initial=0.0))

    def landscape(self, start: Floats, batch_size: int, examples: Examples) -> Landscape:
        curvature, cost = self.spectrum.largest, float(self.measure(start[None])[0][0])
        # A step this long, in the steepest direction, changes the predictions by as much as they are off.
        travel = (2 * max(cost, self.scale) / curvature) ** 0.5
        axis_curvature = float(self.diagonal.max(initial=0.0)) or 1.0
        row_curvature = examples.largest_norm + self.l2 if batch_size < examples.count else 0.0
        return Landscape(curvature, axis_curvature, travel, row_curvature, batch_size, examples.count)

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
        if self.l2 and len(curvatures) < first + self.scaling.informative.sum():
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
        rows, target = self.rows[self.intercept : self.rank, self._slopes], factor.target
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


def constant_cost(y_mean: float, y_std: float, intercept: bool) -> float:
    """Of the best constant prediction, which a gap of 1 stands for."""
    varying = y_std**2 if intercept else 0.0
    return (varying or y_std**2 + y_mean**2) / 2 or 1.0


def _half_squares(rows: Floats, penalty: Floats, thetas: Floats, origin: Floats, y_weight: float) -> Floats:
    """(Σ (x · d + y_weight · y)² + Σ penalty · d²)/2 for each d = θ − origin."""
    result, scratch = np.empty(len(thetas)), aligned_zeros(_BLOCK + 3, rows.shape[1])
    scratch[:_BLOCK, len(origin)] = y_weight
    _fill_half_squares(rows, penalty, np.ascontiguousarray(thetas), origin, scratch, result)
    return result


@compiled
def _fill_half_squares(
    rows: Floats, penalty: Floats, thetas: Floats, origin: Floats, scratch: Floats, result: Floats
) -> None:
    count, width = rows.shape
    differences = address(scratch)
    weighted, errors = ahead(differences, _BLOCK * width), ahead(differences, (_BLOCK + 1) * width)
    for first in range(0, len(thetas), _BLOCK):
        sums = result[first : first + _BLOCK]
        for k in range(len(sums)):
            for j in range(len(origin)):
                scratch[k, j] = thetas[first + k, j] - origin[j]
        for k in range(len(sums)):
            own = ahead(differences, k * width)
            for j in range(0, width, LANES):
                store(weighted, j, load(own, j) * load(address(penalty), j))
            sums[k] = dot(own, weighted, width) / 2
        for i in range(count):
            dots(ahead(address(rows), i * width), differences, len(sums), width, errors)
            for k in range(len(sums)):
                sums[k] += errors[k] * errors[k] / 2

"""A linear model with any loss but least squares. Its curvature varies, and a check reads every row."""

from dataclasses import replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from gdlab.core.hypothesis import hypothesis
from gdlab.core.linear_algebra import gram
from gdlab.core.problems.linear import LinearModel
from gdlab.core.problems.optimum import Optimum, Separation, best_constant, find_optimum
from gdlab.core.problems.quadratic import Quadratic
from gdlab.core.step_size import Landscape
from gdlab.core.threads import one_blas_thread
from gdlab.core.types import Floats


class GeneralizedModel(LinearModel):
    _last_optimum: list[Floats]
    """Shared by the models that differ only in `l2`, so that each search starts where the last one ended."""

    @property
    def optimum(self) -> Floats | None:
        if self._optimum is None or self.separation:
            return None
        past_every_margin = (
            self.loss.target == "classes"
            and self.loss.flattens
            and (self.optimum_cost or 0.0) < 1e-12 * self.scale
        )
        return None if past_every_margin else self._optimum.theta  # Then many θ are as good.

    @property
    def minimiser(self) -> Floats | None:
        return self._optimum.theta if self._optimum else None

    @property
    def optimum_cost(self) -> float | None:
        return self._optimum.cost if self._optimum else None

    @property
    def separation(self) -> Separation | None:
        return None if self.l2 or not self._optimum else self._optimum.separation

    @property
    def gaps_can_wait(self) -> bool:
        """Without a penalty, the search also tells whether the classes separate."""
        return self.l2 > 0 and self.loss.code.built_in and "_optimum" not in vars(self)

    def costs_can_wait(self, noisy: bool) -> bool:
        return self.loss.code.built_in and not self.examples.is_sparse

    @cached_property
    def scale(self) -> float:
        """For a constant y, whose best constant leaves only rounding, it is the cost of θ = 0."""
        theta = self._best_constant if np.ptp(self.examples.y_range) else np.zeros(self.size)
        return abs(float(self.examples.mean_loss(self.loss, theta[None])[0])) or 1.0

    @property
    def nanoseconds_per_check(self) -> float:
        return self.m * (4 + self.size / 8)

    def measure(self, thetas: Floats) -> tuple[Floats, Floats]:
        if self.optimum_cost is None:
            return super().measure(thetas)
        cost = self.checked_cost(thetas)
        return cost, self.gap(cost)

    def validation_cost(self, thetas: Floats) -> Floats | None:
        return self.held_out.mean_loss(self.loss, thetas) if self.held_out else None

    @cached_property
    def curvature_bound(self) -> float | None:
        return self.loss.curvature_bound(self.examples.y)

    def estimate_landscape(self, start: Floats, batch_size: int) -> Landscape:
        """From the bound on ℓ″ if it has one, and otherwise from the curvature on θ's likely way."""
        if (bound := self.curvature_bound) is None:
            return self._steep_landscape(start, batch_size)
        squares = self._squares_landscape(self.l2 / bound, start, batch_size)
        # Without units, z has to travel about as far as it takes to halve the cost a few times.
        travel = squares.travel if self.loss.in_units_of_y else 4 / squares.curvature**0.5
        return replace(
            squares,
            curvature=bound * squares.curvature,
            axis_curvature=bound * squares.axis_curvature,
            row_curvature=bound * squares.row_curvature,
            travel=travel,
        )

    def random_start(self, generator: np.random.Generator) -> Floats:
        """Where ℓ″ has no bound, no row starts with a z beyond 2."""
        start = super().random_start(generator)
        if self.curvature_bound is not None:
            return start
        return start / max(1.0, float(np.abs(hypothesis(start, self.examples.X)).max()) / 2)

    def penalised(self, l2: float) -> Self:
        other = super().penalised(l2)
        other._last_optimum = vars(self).setdefault("_last_optimum", [])
        return other

    def _steep_landscape(self, start: Floats, batch_size: int) -> Landscape:
        """ℓ″ grows without bound, so no update may move any row's z by much more than 1."""
        ends = (start, self._optimum.theta if self._optimum else self._best_constant)
        weights = reduce(np.maximum, [np.abs(term) for theta in ends for term in self._terms_at(theta)[1:]])
        with one_blas_thread():
            curvature, axis_curvature = self._extreme_curvatures(weights)
        X, norms = self.examples.X, np.sqrt(self.examples.squared_norms)
        # A step on one row moves the others' z too, and most that of the longest.
        row_curvature = 2 * float(np.max(weights * norms) * norms.max()) + self.l2
        widest = max(float(abs(X[i : i + 4096]).sum(axis=1).max()) for i in range(0, self.m, 4096)) or 1.0
        travel = max(float(np.abs(ends[1] - start).max()), 3 / widest)
        return Landscape(curvature, axis_curvature, travel, row_curvature, batch_size, self.m, 3 / widest)

    @cached_property
    def _best_constant(self) -> Floats:
        return best_constant(self)

    @cached_property
    def _optimum(self) -> Optimum | None:
        last = vars(self).get("_last_optimum", []) if self.l2 else []
        usual = self.least_squares.optimum if self.loss.in_units_of_y else self._best_constant
        found = find_optimum(self, usual, last[0] if last else None)
        if found and self.l2:
            last[:] = [found.theta]
        return found

    def _squares_landscape(self, l2: float, start: Floats, batch_size: int) -> Landscape:
        factor, normalize = self.examples.factor, self.examples.normalize
        squares = self.least_squares if l2 == self.l2 else Quadratic(factor, normalize, l2)
        return squares.landscape(start, batch_size, self.examples)

    def _terms_at(self, theta: Floats) -> list[Floats]:
        X, y = self.examples.X, self.examples.y
        with one_blas_thread():
            return list(np.broadcast_arrays(*self.loss.terms(X @ theta, y)))

    def _extreme_curvatures(self, weights: Floats) -> tuple[float, float]:
        """In any direction, and along a single θⱼ."""
        steepest = gram(self.examples.X, weights) + np.diag(self.penalty)
        return float(np.linalg.eigvalsh(steepest)[-1]) or 1.0, float(np.diag(steepest).max()) or 1.0

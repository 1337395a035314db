"""A linear model: data, a loss and a penalty, as the lecture states them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from gdlab.core.hypothesis import hypothesis
from gdlab.core.linear_algebra import gram, weighted_sum
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.loss import LEAST_SQUARES, Loss
from gdlab.core.problems.problem import ALL_ROWS, Problem
from gdlab.core.problems.quadratic import Quadratic, constant_cost
from gdlab.core.problems.scaling import mean_and_std
from gdlab.core.step_size import Landscape
from gdlab.core.threads import one_blas_thread
from gdlab.core.types import Floats

_BOTH_SIGNS = np.array([[-1.0], [1.0]])


class LinearModel(Problem):
    """Its kinds differ only in how they find the optimum, and measure the distance to it."""

    examples: Examples
    loss: Loss

    def __init__(
        self,
        examples: Examples,
        names: Sequence[str],
        loss: Loss = LEAST_SQUARES,
        l2: float = 0.0,
        held_out: Examples | None = None,
    ) -> None:
        self.examples, self.names, self.loss, self.l2, self.held_out = examples, names, loss, l2, held_out
        self.m, self.size, self.intercept = examples.count, examples.size, examples.scaling.intercept
        self.code, self.nonzeros = loss.code, examples.nonzeros
        self.penalty = l2 * self.penalised_values
        self.free = np.ones(self.size)
        """1 for each θⱼ that may move, and 0 for that of a constant column."""
        self.free[self.intercept :] = examples.scaling.informative

    def cost(self, thetas: Floats, batch: Any = ALL_ROWS) -> Floats:
        """J(θ) = (1/m) Σ ℓ(θᵀx, y) + (l2/2) ‖θ₁…θₙ‖²"""
        X, y = self.examples.take(batch)
        losses, _, _ = self.loss.terms(hypothesis(thetas, X), y)
        return np.asarray(losses.mean(axis=-1) + self.penalty_of(thetas))

    def gradient(self, thetas: Floats, batch: Any = ALL_ROWS) -> Floats:
        """∂J/∂θⱼ = (1/m) Σ ℓ′(θᵀx, y) xⱼ + l2 θⱼ. For least squares and logistic, ℓ′ is hθ(x) − y."""
        X, y = self.examples.take(batch)
        _, errors, _ = self.loss.terms(hypothesis(thetas, X), y)
        return np.asarray(weighted_sum(errors, X) / len(y) + self.penalty * thetas)

    def hessian(self, theta: Floats) -> Floats:
        """(1/m) Σ ℓ″(θᵀx, y) x xᵀ, and l2 on the diagonal"""
        X, y = self.examples.X, self.examples.y
        with one_blas_thread():
            curvatures = np.broadcast_to(self.loss.terms(X @ theta, y)[2], y.shape)
            return np.asarray(gram(X, curvatures) + np.diag(self.penalty))

    def checked_cost(self, thetas: Floats) -> Floats:
        with np.errstate(all="ignore"):  # Overflow is divergence, which the driver sees.
            return np.asarray(self.examples.mean_loss(self.loss, thetas) + self.penalty_of(thetas))

    def cost_ceiling(self, thetas: Floats) -> Floats:
        """Without reading the rows. A built-in loss is greatest where z and y are at their extremes."""
        squares = np.einsum("ij,ij->i", thetas, thetas)
        y = self.examples.y_range[:, None, None]
        z = np.sqrt(self.examples.largest_norm * squares) * _BOTH_SIGNS
        return np.asarray(self.loss.terms(z, y)[0].max(axis=(0, 1)) + self.l2 * squares / 2)

    def penalty_of(self, thetas: Floats) -> Floats:
        return np.asarray((thetas**2 * self.penalty).sum(axis=-1) / 2)  # In this order, NumPy reuses θ².

    @cached_property
    def least_squares(self) -> Quadratic:
        return Quadratic(self.examples.factor, self.examples.normalize, self.l2)

    @property
    def minimiser(self) -> Floats | None:
        """A θ whose cost is J*, even where θ* is not unique."""
        return self.optimum

    def theta_error(self, theta: Floats) -> float | None:
        """‖θ − θ*‖/‖θ*‖ over the normalised slopes, along the directions that the data determines."""
        if self.optimum is None:
            return None
        return self._determined_norm(theta - self.optimum) / self.optimum_norm

    @cached_property
    def optimum_norm(self) -> float:
        """‖θ*‖ as `theta_error` counts it; the spread of z where the slopes are zero but for rounding."""
        norm = 0.0 if self.optimum is None else self._determined_norm(self.optimum)
        return norm if norm > 1e-9 * self._spread else self._spread

    def random_start(self, generator: np.random.Generator) -> Floats:
        """A θ whose z varies about as much as the target calls for."""
        sizes = np.sqrt(np.maximum(self._squares_diagonal, np.finfo(np.float64).tiny) * self.size)
        return self.constrained(generator.standard_normal(self.size) * self._spread / sizes)

    def constrained(self, thetas: Floats) -> Floats:
        return np.where(self.free, thetas, 0.0)

    def penalised(self, l2: float) -> Self:
        """The same data and loss with this ridge penalty."""
        return self if l2 == self.l2 else type(self)(self.examples, self.names, self.loss, l2, self.held_out)

    def normalized(self) -> Problem:
        return self if self.examples.normalize else self._normalized

    def to_data_units(self, theta: Floats) -> Floats:
        return self.examples.scaling.to_data_units(theta)

    def from_data_units(self, theta: Floats) -> Floats:
        return self.examples.scaling.from_data_units(theta)

    def to_normalized(self, theta: Floats) -> Floats:
        return theta if self.examples.normalize else self.examples.normalization.from_data_units(theta)

    @property
    def _spread(self) -> float:
        """Of y, or 1 where z has no units."""
        return float(np.sqrt(2 * self._squares_scale)) if self.loss.target == "numbers" else 1.0

    @property
    def _squares_scale(self) -> float:
        return self.least_squares.scale

    @property
    def _squares_diagonal(self) -> Floats:
        return self.least_squares.diagonal

    def _determined_norm(self, theta: Floats) -> float:
        return self.least_squares.determined_norm(theta)

    @cached_property
    def _normalized(self) -> Self:
        return type(self)(self.examples.normalized(), self.names, self.loss, self.l2)

    def __getstate__(self) -> dict[str, Any]:
        """Without the rows, which several problems share and which travel apart."""
        self.optimum_cost  # noqa: B018 - found here once, and not by each worker
        state = {**vars(self), "least_squares": self.least_squares, "examples": None, "held_out": None}
        return {name: value for name, value in state.items() if name not in ("_normalized", "_landscapes")}


class LeastSquares(LinearModel):
    """J is a quadratic, so all is known in closed form."""

    @property
    def quadratic(self) -> Quadratic:
        return self.least_squares

    @property
    def optimum(self) -> Floats:
        return self.quadratic.optimum

    @property
    def optimum_cost(self) -> float:
        return self.quadratic.optimum_cost

    @cached_property
    def scale(self) -> float:
        if "least_squares" in vars(self):  # As on a worker, which may have only the first rows
            return self.quadratic.scale
        (mean,), (std,) = mean_and_std(self.examples.targets[:, None].copy())
        return constant_cost(float(mean), float(std), self.intercept)

    def costs_can_wait(self, noisy: bool) -> bool:
        """What takes time is factoring, which a full batch needs anyway."""
        return noisy and not self.examples.is_factored

    @property
    def curvature_bound(self) -> float:
        return 1.0

    @property
    def nanoseconds_per_check(self) -> float:
        return self.size * min(self.size, self.m) / 4

    def measure(self, thetas: Floats) -> tuple[Floats, Floats]:
        return self.quadratic.measure(thetas)

    def validation_cost(self, thetas: Floats) -> Floats | None:
        return self.quadratic.cost_on(self.held_out.factor, thetas) if self.held_out else None

    def estimate_landscape(self, start: Floats, batch_size: int) -> Landscape:
        return self.quadratic.landscape(start, batch_size, self.examples)

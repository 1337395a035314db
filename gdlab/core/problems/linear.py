"""A linear model: data, a loss and a penalty, as the lecture states them."""

from functools import cached_property
from typing import Any

import numpy as np

from gdlab.core.hypothesis import hypothesis, predict
from gdlab.core.losses import LEAST_SQUARES, Loss
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.problem import ALL_ROWS, Problem
from gdlab.core.problems.quadratic import Quadratic
from gdlab.core.step_size import Landscape
from gdlab.core.types import Floats


class LinearModel(Problem):
    examples: Examples

    def __init__(
        self,
        examples: Examples,
        names: tuple[str, ...],
        loss: Loss = LEAST_SQUARES,
        l2: float = 0.0,
        held_out: Examples | None = None,
    ) -> None:
        self.examples, self.names, self.loss, self.l2, self._held_out = examples, names, loss, l2, held_out
        self.m, self.size, self.intercept = examples.count, examples.size, examples.scaling.intercept
        self.penalty = np.full(self.size, float(l2))
        """The ridge penalty's weight on each θⱼ. The intercept has none."""
        self.penalty[: self.intercept] = 0.0
        self.free = np.ones(self.size)
        """1 for each θⱼ that may move, and 0 for that of a constant column."""
        self.free[self.intercept :] = examples.scaling.informative

    def cost(self, thetas: Floats) -> Floats:
        """J(θ) = (1/m) Σ ℓ(hθ(x), y) + (l2/2) ‖θ₁…θₙ‖²"""
        X, y = self.examples.X, self.examples.y
        losses = self.loss.value(hypothesis(thetas, X), y)
        return np.asarray(losses.mean(axis=-1) + (self.penalty * thetas**2).sum(axis=-1) / 2)

    def gradient(self, thetas: Floats, batch: Any = ALL_ROWS) -> Floats:
        """∂J/∂θⱼ = (1/m) Σ ℓ′(hθ(x), y) xⱼ + l2 θⱼ. For least squares, ℓ′ is the error hθ(x) − y."""
        X, y = self.examples.X[batch], self.examples.y[batch]
        errors = self.loss.derivative(hypothesis(thetas, X), y)
        return np.asarray(np.vecmat(errors, X) / len(y) + self.penalty * thetas)

    @property
    def quadratic(self) -> Quadratic | None:
        return self._least_squares if self.loss == LEAST_SQUARES else None

    @property
    def optimum(self) -> Floats | None:
        return self.quadratic.optimum if self.quadratic else None

    @property
    def optimum_cost(self) -> float | None:
        return self.quadratic.optimum_cost if self.quadratic else None

    @property
    def scale(self) -> float:
        return self.quadratic.scale if self.quadratic else 1.0

    def theta_error(self, theta: Floats) -> float | None:
        return self.quadratic.theta_error(theta) if self.quadratic else None

    def measure(self, thetas: Floats) -> tuple[Floats, Floats]:
        return self.quadratic.measure(thetas) if self.quadratic else super().measure(thetas)

    def validation_cost(self, thetas: Floats) -> Floats | None:
        if self._held_out is None:
            return None
        if self.quadratic:
            return self.quadratic.cost_on(self._held_out.factor, thetas)
        X, y = self._held_out.arrays
        return np.array(
            [self.loss.value(predict(theta, X), y).mean() for theta in self.to_data_units(thetas)]
        )

    def estimate_landscape(self, start: Floats, batch_size: int) -> Landscape:
        curvature = self._least_squares.spectrum.largest
        cost = float(self.measure(start[None])[0][0])
        # A step this long, in the steepest direction, changes the predictions by as much as they are off.
        travel = (2 * max(cost, self.scale) / curvature) ** 0.5
        axis_curvature = float(self._least_squares.diagonal.max(initial=0.0)) or 1.0
        row_curvature = self.examples.largest_norm + self.l2 if batch_size < self.m else 0.0
        return Landscape(curvature, axis_curvature, travel, row_curvature, batch_size, self.m)

    def random_start(self, generator: np.random.Generator) -> Floats:
        """A θ whose predictions are about as large as y's spread."""
        sizes = np.sqrt(np.maximum(self._least_squares.diagonal, np.finfo(np.float64).tiny) * self.size)
        return self.constrained(generator.standard_normal(self.size) * np.sqrt(2 * self.scale) / sizes)

    def constrained(self, thetas: Floats) -> Floats:
        return np.where(self.free, thetas, 0.0)

    def penalised(self, l2: float) -> "LinearModel":
        """The same data and loss with this ridge penalty."""
        return (
            self if l2 == self.l2 else LinearModel(self.examples, self.names, self.loss, l2, self._held_out)
        )

    def normalized(self) -> Problem:
        return self if self.examples.normalize else self._normalized

    def to_data_units(self, theta: Floats) -> Floats:
        return self.examples.scaling.to_data_units(theta)

    def from_data_units(self, theta: Floats) -> Floats:
        return self.examples.scaling.from_data_units(theta)

    def to_normalized(self, theta: Floats) -> Floats:
        return theta if self.examples.normalize else self.examples.normalization.from_data_units(theta)

    @cached_property
    def _least_squares(self) -> Quadratic:
        """Its curvature also bounds that of any loss whose ℓ″ is at most 1."""
        return Quadratic(self.examples.factor, self.examples.normalize, self.l2)

    @cached_property
    def _normalized(self) -> "LinearModel":
        return LinearModel(self.examples.normalized(), self.names, self.loss, self.l2)

    def __getstate__(self) -> dict[str, Any]:
        """Without the rows, which several problems share and which travel apart."""
        state = {**vars(self), "_least_squares": self._least_squares, "examples": None, "_held_out": None}
        return {name: value for name, value in state.items() if name not in ("_normalized", "_landscapes")}

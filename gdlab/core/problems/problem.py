"""What the engines, the driver and the diagnosis may ask of any problem."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from gdlab.core.step_size import Landscape
from gdlab.core.types import Floats
from gdlab.plugins.code import Code

if TYPE_CHECKING:
    from gdlab.core.problems.examples import Examples
    from gdlab.core.problems.loss import Loss
    from gdlab.core.problems.optimum import Separation
    from gdlab.core.problems.quadratic import Quadratic

ALL_ROWS = slice(None)


class Problem(ABC):
    """A cost J(θ) to minimise.

    θ is the one being optimized, which for a linear model is usually on normalised features. Where a
    parameter is called `thetas`, it holds a row for each run.
    """

    names: Sequence[str]
    """Of θ's values, without the intercept."""
    size: int
    """The length of θ."""
    intercept: bool = False
    m: int = 1
    """The number of examples. A problem without any counts as one, so that an epoch is one update."""
    examples: "Examples | None" = None
    held_out: "Examples | None" = None
    loss: "Loss | None" = None
    nonzeros = 0
    """Of sparse rows, and otherwise 0."""
    l2: float = 0.0
    code: Code | None = None
    """The function that gives the cost, if a config names one."""

    @abstractmethod
    def cost(self, thetas: Floats, batch: Any = ALL_ROWS) -> Floats:
        """J, as the examples with these indices estimate it."""

    @abstractmethod
    def gradient(self, thetas: Floats, batch: Any = ALL_ROWS) -> Floats:
        """∇J, as the examples with these indices estimate it."""

    @abstractmethod
    def estimate_landscape(self, start: Floats, batch_size: int) -> Landscape:
        """The curvature and the likely travel of θ, which `alpha=auto` needs."""

    @abstractmethod
    def random_start(self, generator: np.random.Generator) -> Floats: ...

    # What a problem may offer. Each is computed when first needed.

    @property
    def quadratic(self) -> "Quadratic | None":
        """J in closed form, which gives exact theory and a short cut for a full batch."""
        return None

    @property
    def least_squares(self) -> "Quadratic | None":
        """Least squares on the same data, whatever the loss: it tells how the features are related."""
        return None

    @property
    def curvature_bound(self) -> float | None:
        """The greatest ℓ″, if there is one. `landscape` then holds bounds that are valid everywhere."""
        return None

    @property
    def separation(self) -> "Separation | None":
        """How θ can lower the cost for ever, if it can. J* is then the infimum."""
        return None

    @property
    def gaps_can_wait(self) -> bool:
        """Whether checks are quicker without J*, which a run without a `tol` may never need."""
        return False

    def costs_can_wait(self, noisy: bool) -> bool:
        """Whether `cost_ceiling` is quicker than measuring, and no cost is below 0."""
        return False

    @property
    def nanoseconds_per_check(self) -> float:
        """Roughly, for one θ."""
        return 1000.0

    @property
    def cells_per_row(self) -> float:
        return self.nonzeros / self.m if self.nonzeros else self.size

    @property
    def values_in_history(self) -> int:
        """How many of θ's values are kept at each check."""
        return self.size

    @property
    def optimum_norm(self) -> float:
        """What `theta_error` is a share of."""
        return 1.0

    @property
    def penalised_values(self) -> Floats:
        """1 for each θⱼ that a penalty acts on, which is all but the intercept."""
        return (np.arange(self.size) >= self.intercept).astype(np.float64)

    def hessian(self, theta: Floats) -> Floats:
        """By central differences of the gradient."""
        steps = np.diag(1e-5 * (1 + np.abs(theta)))
        changes = (self.gradient(theta + steps) - self.gradient(theta - steps)) / (
            2 * steps.sum(axis=1, keepdims=True)
        )
        return np.asarray((changes + changes.T) / 2)

    @property
    def optimum(self) -> Floats | None:
        """θ*"""
        return None

    @property
    def optimum_cost(self) -> float | None:
        """J*"""
        return None

    @property
    def scale(self) -> float:
        """The J − J* that a gap of 1 stands for."""
        return 1.0

    def theta_error(self, theta: Floats) -> float | None:
        return None

    def validation_cost(self, thetas: Floats) -> Floats | None:
        """J on the held-out rows, without the penalty."""
        return None

    def normalized(self) -> "Problem":
        """The same problem on normalised features."""
        return self

    def landscape(self, start: Floats, batch_size: int) -> Landscape:
        """The estimate, made once for each start and batch size unless the cost is random."""
        known = vars(self).setdefault("_landscapes", {})
        key, is_random = (start.tobytes(), batch_size), self.code and self.code.draws_random_numbers
        if key not in known or is_random:
            known[key] = self.estimate_landscape(start, batch_size)
        return cast(Landscape, known[key])

    def penalised(self, l2: float) -> "Problem":
        """The same problem with this ridge penalty, if it takes one."""
        return self

    def with_examples(self, examples: "Examples | None") -> Self:
        """A copy that reads these rows. What has been computed from the former ones is kept."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), examples=examples)
        return other

    def measure(self, thetas: Floats) -> tuple[Floats, Floats]:
        """J, and the gap. Where J* is unknown, the gradient's norm stands in for the gap."""
        cost = self.cost(thetas)
        if self.optimum_cost is None:
            return cost, np.hypot.reduce(self.gradient(thetas), axis=1, initial=0.0)
        return cost, self.gap(cost)

    def checked_cost(self, thetas: Floats) -> Floats:
        """J, by the quickest way that needs no J*."""
        return self.cost(thetas)

    def cost_ceiling(self, thetas: Floats) -> Floats:
        """At least J."""
        return self.checked_cost(thetas)

    def gap(self, costs: Floats) -> Floats:
        assert self.optimum_cost is not None
        return np.abs(costs - self.optimum_cost) / self.scale

    def constrained(self, thetas: Floats) -> Floats:
        """θ with 0 for the values that must have no weight."""
        return thetas

    def validate_gradient(self, start: Floats) -> None:  # noqa: B027
        """Raise if the gradient does not fit the cost near this θ."""

    def to_data_units(self, theta: Floats) -> Floats:
        return theta

    def from_data_units(self, theta: Floats) -> Floats:
        return theta

    def to_normalized(self, theta: Floats) -> Floats:
        return theta

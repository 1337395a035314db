"""Plain functions of θ to minimise, with what is known about each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gdlab.core.step_size import Function
from gdlab.core.types import Floats


@dataclass(frozen=True)
class objective:
    """A decorator that states what is known about a function. All of it is optional."""

    dimensions: int | None = None
    """The length of θ. Without it, `init` must be a list."""
    gradient: Callable[..., Any] | None = None
    """Takes the same arguments as the function. Without it, the gradient is numerical."""
    minimum: float | None = None
    """The lowest value. Without it, convergence is judged by the gradient's norm."""
    optimum: tuple[float, ...] | None = None
    """Where the lowest value lies, if in one place."""
    curvature: float = 0.0
    """The largest curvature at a minimum, which `alpha=auto` then allows for."""
    spread: float = 1.0
    """The standard deviation of `init=random`."""

    def __new__(cls, first: Any = None, *_: Any, **__: Any) -> Any:
        """Used bare, as `@objective`, it states nothing."""
        return first if callable(first) else super().__new__(cls)

    def __call__(self, function: Function) -> Function:
        vars(function)["objective"] = self
        return function


def _parabola_gradient(theta: Floats) -> Floats:
    return 2 * (theta - 4)


@objective(1, _parabola_gradient, minimum=0, optimum=(4,), curvature=2, spread=4)
def parabola(theta: Floats) -> Any:
    """(θ − 4)²"""
    return (theta[0] - 4) ** 2


def _rosenbrock_gradient(theta: Floats) -> Floats:
    x, y = theta
    return np.array([-2 * (1 - x) - 400 * x * (y - x * x), 200 * (y - x * x)])


@objective(2, _rosenbrock_gradient, minimum=0, optimum=(1, 1), curvature=1002)
def rosenbrock(theta: Floats) -> Any:
    """(1 − x)² + 100 (y − x²)², a narrow curved valley."""
    x, y = theta
    return (1 - x) ** 2 + 100 * (y - x * x) ** 2


def _himmelblau_gradient(theta: Floats) -> Floats:
    x, y = theta
    first, second = x * x + y - 11, x + y * y - 7
    return np.array([4 * x * first + 2 * second, 2 * first + 4 * y * second])


@objective(2, _himmelblau_gradient, minimum=0, curvature=134, spread=3)
def himmelblau(theta: Floats) -> Any:
    """(x² + y − 11)² + (x + y² − 7)², with four minima of equal depth."""
    x, y = theta
    return (x * x + y - 11) ** 2 + (x + y * y - 7) ** 2

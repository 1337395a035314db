"""Methods that read all rows for each update. Every public function here is a built-in method.

Each asks the problem for costs and gradients, and yields θ after each update. α is its first trial step.
"""
# NumPy's stubs take a dot product for an array.
# mypy: disable-error-code="assignment, arg-type, operator, return-value"

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from gdlab.core import step_size
from gdlab.core.linear_algebra import damped_solve
from gdlab.core.step_size import steps
from gdlab.core.types import Floats
from gdlab.require import Count

if TYPE_CHECKING:
    from gdlab.core.methods.oracle import Oracle

_DECREASE = 1e-4
"""The share of the slope's promise that a step must keep."""
_ROUNDING = 1e-14
"""Of a cost. Within it, only the slopes can tell whether a step goes down."""


@steps(step_size.Scaled(1))
def barzilai_borwein(problem: "Oracle", theta: Floats, alpha: float, window: Count = 10) -> Iterator[Floats]:
    """Barzilai and Borwein (1988): α = sᵀs/sᵀy, for the last changes s of θ and y of the gradient.

    As in Raydan (1997), a step is halved until the cost is below the highest of the last `window`.
    """
    cost, gradient = problem.cost_and_gradient(theta)
    recent = deque([cost], maxlen=int(window))
    while gradient.any():
        s = -alpha * gradient
        cost, new_gradient = problem.cost_and_gradient(theta + s)
        if not cost <= max(recent) + _DECREASE * (gradient @ s) + _ROUNDING * abs(recent[-1]):
            alpha /= 2
            continue
        y = new_gradient - gradient
        theta, gradient, alpha = theta + s, new_gradient, s @ s / (s @ y) if s @ y > 0 else 2 * alpha
        recent.append(cost)
        yield theta


@steps(step_size.Scaled(1))
def cg(problem: "Oracle", theta: Floats, alpha: float) -> Iterator[Floats]:
    """Conjugate gradients: Hestenes and Stiefel (1952) on a quadratic, else Polak and Ribière (1969)."""
    cost, gradient = problem.cost_and_gradient(theta)
    direction = -gradient
    while (slope := gradient @ direction) < 0:
        if problem.is_quadratic:  # The gradient is linear, so one trial step gives it along the whole line.
            change = (problem.gradient(theta + alpha * direction) - gradient) / alpha
            if (curvature := change @ direction) <= 0:
                return
            alpha = -slope / curvature
            new_gradient = gradient + alpha * change
        elif found := _line_search(problem, theta, cost, slope, direction, alpha, flatness=0.1):
            alpha, cost, new_gradient = found
        else:
            return
        theta = theta + alpha * direction
        yield theta
        beta = max(new_gradient @ (new_gradient - gradient) / (gradient @ gradient), 0.0)
        gradient, direction = new_gradient, beta * direction - new_gradient
        if gradient @ direction >= 0:
            direction = -gradient


@steps(step_size.Scaled(1))
def lbfgs(problem: "Oracle", theta: Floats, alpha: float, memory: Count = 10) -> Iterator[Floats]:
    """Liu and Nocedal (1989): Newton's step, with the Hessian guessed from the last `memory` updates."""
    cost, gradient = problem.cost_and_gradient(theta)
    pairs: deque[tuple[Floats, Floats]] = deque(maxlen=int(memory))
    while gradient.any():
        direction, weights = -gradient, []
        for s, y in reversed(pairs):
            weights.append(s @ direction / (s @ y))
            direction = direction - weights[-1] * y
        direction = alpha * direction
        for (s, y), weight in zip(pairs, reversed(weights), strict=True):
            direction = direction + (weight - y @ direction / (s @ y)) * s
        if not (found := _line_search(problem, theta, cost, gradient @ direction, direction)):
            return
        length, cost, new_gradient = found
        s, y = length * direction, new_gradient - gradient
        if s @ y > 0:
            pairs.append((s, y))
            alpha = s @ y / (y @ y)
        theta, gradient = theta + s, new_gradient
        yield theta


@steps(step_size.Fixed(1))
def newton(problem: "Oracle", theta: Floats, alpha: float) -> Iterator[Floats]:
    """θ ← θ − α H⁻¹∇J, with a line search (Nocedal and Wright, 2006, algorithm 3.2)."""
    cost, gradient = problem.cost_and_gradient(theta)
    while gradient.any():
        hessian = problem.hessian(theta)
        sizes = np.sqrt(np.abs(np.diag(hessian)))
        sizes[sizes == 0] = 1.0
        direction = -damped_solve(hessian / np.outer(sizes, sizes), gradient / sizes, 1e-13) / sizes
        if not (found := _line_search(problem, theta, cost, gradient @ direction, direction, alpha, None)):
            return
        length, cost, gradient = found
        theta = theta + length * direction
        yield theta


def _line_search(
    problem: "Oracle",
    theta: Floats,
    cost: float,
    slope: float,
    direction: Floats,
    length: float = 1.0,
    flatness: float | None = 0.9,
) -> tuple[float, float, Floats] | None:
    """A step that meets Wolfe's conditions, with its cost and gradient. None if only rounding is left.

    There the slope is at most `flatness` of what it was. Without that, any step that goes down will do.
    """
    short, short_slope, long, long_slope, best = 0.0, slope, np.inf, np.inf, None
    for _ in range(40 if slope < 0 else 0):
        new_cost, gradient = problem.cost_and_gradient(theta + length * direction)
        new_slope = gradient @ direction
        descends = new_cost <= cost + _DECREASE * length * slope + _ROUNDING * abs(cost)
        if descends and (flatness is None or abs(new_slope) <= -flatness * slope):
            return length, new_cost, gradient
        if descends and new_slope < 0:
            short, short_slope, best = length, new_slope, (length, new_cost, gradient)
        else:
            long, long_slope = length, new_slope
        if long == np.inf:  # Where the slope would reach 0 if it went on like this
            length *= min(slope / (slope - new_slope), 100) if new_slope > slope else 100
        else:
            share = short_slope / (short_slope - long_slope) if 0 < long_slope < np.inf else 0.0
            length = short + (long - short) * (
                min(max(share, 0.1), 0.9) if new_cost < 1e3 * abs(cost) else 0.01
            )
    return best

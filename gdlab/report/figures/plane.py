"""The part of θ's space that a figure can show: all of it up to two parameters, and beyond that a slice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gdlab.core.problems.problem import Problem
from gdlab.core.problems.quadratic import Quadratic
from gdlab.core.types import Floats, Integers
from gdlab.report.figures.scales import HUGE, theta_labels


@dataclass(frozen=True)
class Plane:
    """The point u stands for θ = origin + u @ directions, in the coordinates being optimized."""

    problem: Problem
    origin: Floats
    directions: Floats
    """One or two orthonormal rows."""
    names: Sequence[str]
    """Of the directions."""
    axis_label: str
    """With {} for a direction's name."""
    statement: str = ""
    """Which slice this is."""

    @property
    def labels(self) -> list[str]:
        return [self.axis_label.format(name) for name in self.names]

    def project(self, thetas: Floats) -> Floats:
        return (thetas - self.origin) @ self.directions.T

    def cost(self, points: Floats) -> Floats:
        """J, or NaN where a plain function has no value."""
        if (quadratic := self.problem.quadratic) is None:
            thetas = self.origin + points @ self.directions
            with np.errstate(all="ignore"):
                return np.apply_along_axis(_cost_or_nan, -1, thetas, self.problem)
        # The plane holds θ*, so on it J is a quadratic in two variables, however many features there are.
        rows = quadratic.rows[:, : quadratic.size] @ self.directions.T
        hessian = rows.T @ rows + self.directions * quadratic.penalty[: quadratic.size] @ self.directions.T
        offsets = points - self.project(quadratic.optimum)
        return np.asarray(quadratic.optimum_cost + (offsets @ hessian * offsets).sum(axis=-1) / 2)


def plane_for(problem: Problem, path: Floats) -> Plane:
    """`path` is the leading run's, by which a plain function's slice is chosen."""
    if problem.quadratic:
        return _quadratic_plane(problem, problem.quadratic)
    moved = np.sort(np.argsort(-np.ptp(path, axis=0), kind="stable")[:2])
    anchor, place = (path[-1], "the path's end") if problem.optimum is None else (problem.optimum, "θ*")
    names = theta_labels(problem.names, None)
    return _along_axes(problem, anchor, moved, names, "{}", f"through {place}, along the two that moved most")


def _quadratic_plane(problem: Problem, quadratic: Quadratic) -> Plane:
    """Descent along an eigenvector ignores all others, so in such a slice the path obeys the contours."""
    names, label = (
        theta_labels(problem.names, problem.intercept),
        "{}, normalised" if quadratic.normalize else "{}",
    )
    spectrum, size = quadratic.spectrum, problem.size
    if size <= 2 or (size == 3 and problem.intercept and quadratic.normalize) or len(spectrum.curvatures) < 2:
        last_two = np.arange(size)[-2:]
        return _along_axes(
            problem, quadratic.optimum, last_two, names, label, "with the rest at their optimum"
        )
    order = np.argsort(spectrum.curvatures)
    directions = spectrum.directions[[order[0], order[-1]]]
    # Turned so that θ = 0 lies to the lower left, whichever sign the decomposition gave.
    directions = directions * np.where(directions @ quadratic.optimum < 0, -1, 1)[:, None]
    names = ["flattest direction", "steepest direction"]
    statement = _slice(problem, "through θ*, along J's flattest and steepest directions")
    return Plane(problem, quadratic.optimum, directions, names, "θ − θ* along the {}", statement)


def _along_axes(
    problem: Problem, anchor: Floats, axes: Integers, names: list[str], label: str, how: str
) -> Plane:
    directions = np.equal.outer(axes, np.arange(problem.size)).astype(np.float64)
    origin = anchor * (1 - directions.sum(axis=0))
    statement = _slice(problem, how) if problem.size > 2 else ""
    return Plane(problem, origin, directions, [names[axis] for axis in axes], label, statement)


def _slice(problem: Problem, how: str) -> str:
    return f"θ has {problem.size:,} values, so this is a slice {how}; paths are projected onto it."


def _cost_or_nan(theta: Floats, problem: Problem) -> float:
    try:
        cost = float(problem.cost(theta[None])[0])
    except Exception:  # The frame may reach beyond where the user's function is defined.
        return np.nan
    return cost if abs(cost) < HUGE else np.nan

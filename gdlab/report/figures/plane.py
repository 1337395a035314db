"""The part of θ's space that a figure can show: all of it up to two parameters, and beyond that a slice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gdlab.core.jit.lanes import padded
from gdlab.core.problems.generalized import GeneralizedModel
from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats, Integers
from gdlab.diagnosis.conditioning import spectrum_at_optimum
from gdlab.report.figures.scales import HUGE, theta_labels

MOST_ROWS = 100_000
"""Where J is no quadratic, each point of a figure reads this many rows at most."""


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
            if self.problem.examples:
                return self._model_cost(points.reshape(-1, len(self.directions))).reshape(points.shape[:-1])
            thetas = self.origin + points @ self.directions
            with np.errstate(all="ignore"):
                return np.apply_along_axis(_cost_or_nan, -1, thetas, self.problem)
        # The plane holds θ*, so on it J is a quadratic in two variables, however many features there are.
        rows = quadratic.rows[:, : quadratic.size] @ self.directions.T
        hessian = rows.T @ rows + self.directions * quadratic.penalty[: quadratic.size] @ self.directions.T
        offsets = points - self.project(quadratic.optimum)
        return np.asarray(quadratic.optimum_cost + (offsets @ hessian * offsets).sum(axis=-1) / 2)

    def _model_cost(self, points: Floats) -> Floats:
        """On the plane, each row's z is linear in the point, so three numbers stand for all its features."""
        problem, rows = self.problem, self._plane_rows
        assert isinstance(problem, GeneralizedModel)
        with np.errstate(all="ignore"):
            costs = problem.loss.mean(rows, np.column_stack([np.ones(len(points)), points]))
            costs += problem.penalty_of(self.origin + points @ self.directions)
            return np.where(np.abs(costs) < HUGE, costs, np.nan)

    @cached_property
    def _plane_rows(self) -> Floats:
        examples = self.problem.examples
        assert examples
        rows = np.arange(examples.count)
        if examples.count > MOST_ROWS:
            rows = np.sort(np.random.default_rng(0).choice(rows, MOST_ROWS, replace=False))
        columns = np.column_stack(
            [examples.X[rows] @ np.vstack([self.origin, self.directions]).T, examples.y[rows]]
        )
        return np.pad(columns, [(0, 0), (0, padded(columns.shape[1]) - columns.shape[1])])


def plane_for(problem: Problem, path: Floats) -> Plane:
    """`path` is the leading run's, by which the slice is chosen where the curvature cannot tell."""
    normalized = problem.examples is not None and problem.examples.normalize
    names = theta_labels(problem.names, problem.intercept if problem.examples else None)
    label = "{}, normalised" if normalized else "{}"
    if problem.least_squares and problem.optimum is not None:
        plane = _through_optimum(problem, problem.optimum, names, label, normalized)
    else:
        moved = np.sort(np.argsort(-np.ptp(path, axis=0), kind="stable")[:2])
        anchor, place = (path[-1], "the path's end") if problem.optimum is None else (problem.optimum, "θ*")
        plane = _along_axes(
            problem, anchor, moved, names, label, f"through {place}, along the two that moved most"
        )
    if problem.m > MOST_ROWS and not problem.quadratic:
        return replace(
            plane, statement=f"{plane.statement} J is drawn from a random {MOST_ROWS:,} rows.".strip()
        )
    return plane


def _through_optimum(
    problem: Problem, optimum: Floats, names: list[str], label: str, normalized: bool
) -> Plane:
    """On a quadratic, descent along an eigenvector ignores the others, so the path obeys the contours."""
    (curvatures, directions), size = spectrum_at_optimum(problem), problem.size
    if size <= 2 or (size == 3 and problem.intercept and normalized) or len(curvatures) < 2:
        return _along_axes(
            problem, optimum, np.arange(size)[-2:], names, label, "with the rest at their optimum"
        )
    order = np.argsort(curvatures)
    directions = directions[[order[0], order[-1]]]
    # Turned so that θ = 0 lies to the lower left, whichever sign the decomposition gave.
    directions = directions * np.where(directions @ optimum < 0, -1, 1)[:, None]
    names = ["flattest direction", "steepest direction"]
    statement = _slice(problem, "through θ*, along J's flattest and steepest directions")
    return Plane(problem, optimum, directions, names, "θ − θ* along the {}", statement)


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

"""The part of θ's space that a figure can show: all of it up to two parameters, and beyond that a slice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gdlab.core.jit.lanes import padded
from gdlab.core.problems.generalized import GeneralizedModel
from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats, Integers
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
    """`path` is the leading run's, by which the slice is chosen unless J is a quadratic."""
    normalized, size = problem.examples is not None and problem.examples.normalize, problem.size
    names = theta_labels(problem.names, problem.intercept if problem.examples else None)
    label = "{}, normalised" if normalized else "{}"
    anchor, place = (path[-1], "the path's end") if problem.optimum is None else (problem.optimum, "θ*")
    squares = problem.least_squares
    if squares is None:
        moved = np.sort(np.argsort(-np.ptp(path, axis=0), kind="stable")[:2])
        return _along_axes(
            problem, anchor, moved, names, label, f"through {place}, along the two that moved most"
        )
    if size <= 2 or (size == 3 and problem.intercept and normalized) or len(squares.spectrum.curvatures) < 2:
        plane = _along_axes(
            problem,
            anchor,
            np.arange(size)[-2:],
            names,
            label,
            f"through {place}, along the last two"
            if problem.optimum is None
            else "with the rest at their optimum",
        )
    elif problem.quadratic:
        # Descent along an eigenvector ignores all others, so in such a slice the path obeys the contours.
        directions = squares.spectrum.directions[np.argsort(squares.spectrum.curvatures)[[0, -1]]]
        how = "through θ*, along J's flattest and steepest directions"
        plane = _along(problem, anchor, directions, ["flattest direction", "steepest direction"], how)
    else:
        directions = np.linalg.svd(np.vstack([path, anchor]) - anchor, full_matrices=False)[2][:2]
        how = f"through {place}, along the two directions that hold most of the leading path"
        plane = _along(problem, anchor, directions, ["main direction", "second direction"], how)
    if problem.m > MOST_ROWS and not problem.quadratic:
        sampled = f"{plane.statement} J is drawn from a random {MOST_ROWS:,} rows."
        return replace(plane, statement=sampled.strip())
    return plane


def _along(problem: Problem, anchor: Floats, directions: Floats, names: list[str], how: str) -> Plane:
    # Turned so that θ = 0 lies to the lower left, whichever sign the decomposition gave.
    directions = directions * np.where(directions @ anchor < 0, -1, 1)[:, None]
    label = "θ along the {}" if problem.optimum is None else "θ − θ* along the {}"
    return Plane(problem, anchor, directions, names, label, _slice(problem, how))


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

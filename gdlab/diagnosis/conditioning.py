"""What makes a regression hard or its θ doubtful: features that are badly scaled, collinear or constant."""

from collections.abc import Sequence

import numpy as np

from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats
from gdlab.diagnosis import theory
from gdlab.diagnosis.rounding import rounded_down

THETA_TOLERANCE = 0.05
"""The θ error above which a converged fit is pointed out."""
BADLY_SCALED = 100
"""How many times worse than after normalising the condition number must be to take the blame."""


def bad_scaling(problem: Problem) -> tuple[float, float] | None:
    """The condition number before and after normalising, if that helps much."""
    if (raw := problem.least_squares) is None or (scaled := problem.normalized().least_squares) is None:
        return None
    before, after = raw.spectrum.condition_number, scaled.spectrum.condition_number
    return (before, after) if before > BADLY_SCALED * after else None


def tol_for_theta(problem: Problem) -> float:
    """Within this gap, even an error wholly along the flattest direction is small enough."""
    squares = problem.least_squares
    assert squares
    curvature = squares.factor.singular.min() ** 2 + (squares.l2 if squares.normalize else 0.0)
    if (near := curvatures_at_optimum(problem.normalized())) is not None:
        curvature = max(near[0], 1e-12 * near[-1])
    error = THETA_TOLERANCE / 2 * problem.optimum_norm
    return rounded_down(curvature * error**2 / (2 * problem.scale), 1)


def curvatures_at_optimum(problem: Problem) -> Floats | None:
    """In rising order, along the directions that the data determines. Only where J is no quadratic."""
    if problem.quadratic or problem.optimum is None or problem.least_squares is None:
        return None
    hessian, directions = problem.hessian(problem.optimum), problem.least_squares.spectrum.directions
    return np.asarray(np.linalg.eigvalsh(directions @ hessian @ directions.T), dtype=np.float64)


def nearly_collinear(problem: Problem) -> tuple[str, str] | None:
    """The two features to blame, if batch descent cannot bring θ near θ* in good time."""
    quadratic = problem.normalized().quadratic
    if quadratic is None or len(problem.names) < 2:
        return None
    if theory.plain_descent(quadratic, np.zeros(problem.size)).is_practical(
        tol_for_theta(problem.normalized())
    ):
        return None
    flattest = quadratic.factor.directions[quadratic.factor.singular.argmin()]
    first, second = sorted(np.argsort(-np.abs(flattest))[:2])
    return problem.names[first], problem.names[second]


def remarks(problem: Problem) -> list[str]:
    """What a user should know about the data before trusting θ."""
    if (quadratic := problem.least_squares) is None:
        return _sparse_remarks(problem) if problem.nonzeros else []
    notes, factor, names = [], quadratic.factor, np.array(problem.names, dtype=object)
    varies = factor.scaling.informative > 0
    if not varies.all():
        notes.append(f"Constant, and so given no weight: {_listed(names[~varies])}.")
    undetermined = varies & (np.square(factor.directions).sum(axis=0) < 1 - 1e-9)
    if not quadratic.l2 and undetermined.any():
        rank = quadratic.rank
        cause = (
            "There are too few rows" if rank == problem.m else f"Collinear: {_listed(names[undetermined])}"
        )
        notes.append(
            f"{cause}. The rank is {rank} of {problem.size}, so θ is not unique; θ* is the smallest."
        )
    if problem.optimum_cost is None:
        notes.append("No optimum can be certified for this loss, so `tol` applies to the gradient's norm.")
    notes += filter(None, [separation(problem)])
    if not problem.quadratic:
        return notes
    if problem.examples and problem.m > 2 and _has_two_values(problem.examples.targets):
        notes.append("The target has only two values. To classify, use objective=logistic.")
    if problem.m >= 10 * problem.size and factor.y_std and factor.leftover < 1e-18 * problem.scale:
        slopes = np.abs(problem.to_normalized(quadratic.optimum)[problem.intercept :])
        used = _listed(names[slopes > 1e-6 * slopes.max()])
        notes.append(f"The fit is exact on {problem.m:,} rows, so a feature may leak the target: {used}.")
    return notes


def _sparse_remarks(problem: Problem) -> list[str]:
    if problem.optimum_cost is None:
        hint = "" if problem.l2 else " A penalty, such as l2=1e-4, usually makes it easy to find."
        return [f"No optimum could be certified, so `tol` applies to the gradient's norm.{hint}"]
    unknown = "θ* is left out: without l2 it need not be unique, and the rank of sparse data is not computed."
    return [note] if (note := separation(problem) or ("" if problem.l2 else unknown)) else []


def separation(problem: Problem) -> str | None:
    """Why θ has no finite optimum, if it has none."""
    if (found := problem.separation) is None:
        return None
    cause, counts = "The classes can be separated", problem.loss and problem.loss.target == "counts"
    if counts or not found.whole:
        rows = "are all 0" if counts else "are all of one class"
        cause = f"Some rows that {_listed(found.features, 4)} can single out {rows}"
    return f"{cause}, so θ grows without end, and the gap is to the cost's infimum. With l2, θ* is finite."


def _has_two_values(y: Floats) -> bool:
    return len(values := np.unique(y[:100])) <= 2 and len(np.union1d(values, y[~np.isin(y, values)])) == 2


def _listed(names: "Sequence[str] | np.ndarray", most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")

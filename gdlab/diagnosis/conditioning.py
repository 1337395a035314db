"""What makes a regression hard or its θ doubtful: features that are badly scaled, collinear or constant."""

import numpy as np

from gdlab.core.problems.problem import Problem
from gdlab.core.problems.quadratic import Quadratic
from gdlab.diagnosis import theory
from gdlab.diagnosis.rounding import rounded_down

THETA_TOLERANCE = 0.05
"""The θ error above which a converged fit is pointed out."""
BADLY_SCALED = 100
"""How many times worse than after normalising the condition number must be to take the blame."""


def bad_scaling(problem: Problem) -> tuple[float, float] | None:
    """The condition number before and after normalising, if that helps much."""
    raw, scaled = problem.quadratic, problem.normalized().quadratic
    if raw is None or scaled is None:
        return None
    before, after = raw.spectrum.condition_number, scaled.spectrum.condition_number
    return (before, after) if before > BADLY_SCALED * after else None


def tol_for_theta(quadratic: Quadratic) -> float:
    """Within this gap, even an error wholly along the flattest direction is small enough."""
    curvature = quadratic.factor.singular.min() ** 2 + (quadratic.l2 if quadratic.normalize else 0.0)
    error = THETA_TOLERANCE / 2 * quadratic.optimum_norm
    return rounded_down(curvature * error**2 / (2 * quadratic.scale), 1)


def nearly_collinear(problem: Problem) -> tuple[str, str] | None:
    """The two features to blame, if batch descent cannot bring θ near θ* in good time."""
    quadratic = problem.normalized().quadratic
    if quadratic is None or len(problem.names) < 2:
        return None
    if theory.plain_descent(quadratic, np.zeros(problem.size)).is_practical(tol_for_theta(quadratic)):
        return None
    flattest = quadratic.factor.directions[quadratic.factor.singular.argmin()]
    first, second = sorted(np.argsort(-np.abs(flattest))[:2])
    return problem.names[first], problem.names[second]


def remarks(problem: Problem) -> list[str]:
    """What a user should know about the data before trusting θ."""
    if (quadratic := problem.quadratic) is None:
        return []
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
    if problem.m >= 10 * problem.size and factor.y_std and factor.leftover < 1e-18 * problem.scale:
        slopes = np.abs(problem.to_normalized(quadratic.optimum)[problem.intercept :])
        used = _listed(names[slopes > 1e-6 * slopes.max()])
        notes.append(f"The fit is exact on {problem.m:,} rows, so a feature may leak the target: {used}.")
    return notes


def _listed(names: "np.ndarray", most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")

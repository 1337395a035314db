"""The diagnosis of a run that did not converge, or whose θ did not: its cause, and a fix."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from gdlab.core import causes, remedies, theory
from gdlab.core.least_squares import LeastSquares
from gdlab.core.plan import Plan
from gdlab.core.remedies import Fix
from gdlab.core.result import Result
from gdlab.core.settings import DEFAULTS

THETA_TOLERANCE = 0.05
"""The θ error above which a converged fit is pointed out."""
BADLY_SCALED = 100
"""How many times worse than after normalising the condition number must be to take the blame."""
_RIDGE = 0.01


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    finding: str
    fix: Fix

    def __str__(self) -> str:
        overrides = " ".join(f"{key}={_typed(value)}" for key, value in self.fix.items())
        return f"{self.finding} Try {overrides}." if overrides else self.finding


def diagnose(result: Result) -> Diagnosis | None:
    problem, plan = result.problem, result.plan
    tol = plan.settings.tol or DEFAULTS["tol"]
    if result.outcome == "converged":
        found = _lagging_theta(result, problem) if isinstance(problem, LeastSquares) else None
    elif not plan.settings.tol and result.history.distance[-plan.settings.patience :].max() <= tol:
        name = causes.distance_name(result)
        finding = f"With tol=0 no run counts as converged; the {name} ended at {result.distance:.2g}."
        found = Diagnosis("no_tolerance", finding, {"tol": tol})
    elif isinstance(problem, LeastSquares):
        found = _regression(result, problem, tol)
    else:
        found = _function(result, tol)
    return found and replace(found, fix=_changes(plan, found.fix))


def _regression(result: Result, problem: LeastSquares, tol: float) -> Diagnosis:
    cause, finding = causes.too_large(result) or causes.short_of_optimum(result, problem, tol)
    before, (scaled, plan, fix) = problem.spectrum.condition_number, _rescaled(problem, result.plan)
    if fix:
        after = scaled.spectrum.condition_number
        scaling = f"features are badly scaled (condition number {before:.2g}; {after:.2g} once normalised)"
        if cause in ("alpha_too_large", "noise_floor"):
            finding = f"{finding[:-1]}, and the {scaling}."
        else:
            cause, finding = "badly_scaled", f"The {scaling}, so the gap is still {result.distance:.2g}."
    return Diagnosis(
        cause, finding, fix | (remedies.converging(scaled, plan, tol) or remedies.settling(scaled, plan))
    )


def _rescaled(problem: LeastSquares, plan: Plan) -> tuple[LeastSquares, Plan, Fix]:
    """The problem and plan with normalised features, and the fix that gives them, if that helps much."""
    scaled = problem if problem.normalize else _normalized(problem)
    if problem.spectrum.condition_number <= BADLY_SCALED * scaled.spectrum.condition_number:
        return problem, plan, {}
    # No normalised row is longer than this, short of a gross outlier.
    steepest = 4.0 * scaled.size + 20 + problem.l2 if plan.pace.noisy else 0.0
    settings = replace(plan.settings, init="zeros")
    fix: Fix = {"dataset.normalize": True} | ({"init": "zeros"} if plan.settings.init != "zeros" else {})
    return scaled, replace(plan, settings=settings, start=np.zeros(scaled.size), row_curvature=steepest), fix


@lru_cache(maxsize=2)
def _normalized(problem: LeastSquares) -> LeastSquares:
    return LeastSquares(problem.factor, problem.names, l2=problem.l2)


def _function(result: Result, tol: float) -> Diagnosis:
    plan = result.plan
    cause, finding = causes.too_large(result) or causes.without_theory(result, tol)
    if cause == "unbounded":
        return Diagnosis(cause, finding, {})
    if cause == "overshooting" or plan.pace.rule.steps.rebounds:
        return Diagnosis(
            cause, finding, {"alpha": "auto", "schedule": "cosine", "epochs": 10 * plan.epochs, "tol": tol}
        )
    fix: Fix = {"alpha": "auto", "schedule": "constant", "tol": tol}
    if cause == "out_of_epochs":
        del fix["alpha"]
    return Diagnosis(cause, finding, fix | {"epochs": max(10 * plan.epochs, 100_000)})


def _lagging_theta(result: Result, problem: LeastSquares) -> Diagnosis | None:
    error = problem.theta_error(result.theta_optimized)
    if error <= THETA_TOLERANCE:
        return None
    finding = (
        f"The fit converged but θ did not: its slopes are {error:.0%} away from θ*{_best_slopes(problem)}"
    )
    scaled, plan, fix = _rescaled(problem, result.plan)
    remedy = remedies.converging(scaled, plan, _tol_for_theta(scaled))
    if remedy is None and len(problem.names) > 1:
        flattest = problem.factor.directions[problem.factor.singular.argmin()]
        first, second = (problem.names[j] for j in sorted(np.argsort(-np.abs(flattest))[:2]))
        finding += f", as {first} and {second} are nearly collinear: leave one out, or add a penalty"
        ridge = LeastSquares(
            problem.factor, problem.names, normalize=scaled.normalize, l2=problem.l2 + _RIDGE
        )
        fix, remedy = fix | {"l2": ridge.l2}, remedies.converging(ridge, plan, _tol_for_theta(ridge))
    return Diagnosis("theta_not_converged", f"{finding}.", fix | (remedy or {}))


def _tol_for_theta(problem: LeastSquares) -> float:
    """Within this gap, even an error wholly along the flattest direction is small enough."""
    curvature = problem.factor.singular.min() ** 2 + (problem.l2 if problem.normalize else 0.0)
    return theory.rounded_down(
        curvature * (THETA_TOLERANCE / 2 * problem.optimum_norm) ** 2 / (2 * problem.scale), 1
    )


def _best_slopes(problem: LeastSquares) -> str:
    """If they are few, and with what is only rounding error as 0."""
    slopes = problem.to_data_units(problem.optimum)[problem.intercept :]
    real = np.abs(slopes) * problem.factor.scaling.std > 1e-6 * problem.optimum_norm
    return (
        f" = ({', '.join(f'{value:.3g}' for value in np.where(real, slopes, 0))})" if len(slopes) <= 4 else ""
    )


def _changes(plan: Plan, fix: Fix) -> Fix:
    """Only the keys that differ from the run's, and those that a new α needs to take effect."""
    settings = plan.settings
    current = {
        "schedule": plan.schedule.name if not plan.schedule.warmup else None,
        "batch_size": plan.pace.batch_size if plan.pace.noisy else "full",
        "alpha": settings.alpha or "auto",
        "epochs": plan.epochs,
        "tol": settings.tol,
        "average": settings.average,
    }
    changes = {key: value for key, value in fix.items() if key not in current or value != current[key]}
    if "batch_size" in changes and settings.epochs is None and fix.get("epochs") == plan.epochs:
        changes["epochs"] = plan.epochs
    if "alpha" in fix and settings.alpha_scale != 1:
        changes["alpha_scale"] = 1
    if "schedule" in fix and plan.schedule.warmup:
        changes["schedule.warmup"] = 0
    if "alpha" in fix and "schedule" not in changes and plan.schedule.parameters.get("c1"):
        changes["schedule.c1"] = None
    return changes


def _typed(value: Any) -> str:
    """As it is written in an override."""
    return "null" if value is None else str(value).lower()

"""Why a run, or its θ, did not converge: a plain sentence with numbers, and a fix."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from gdlab.core import remedies, theory
from gdlab.core.least_squares import LeastSquares
from gdlab.core.plan import Plan
from gdlab.core.remedies import Fix
from gdlab.core.result import Result
from gdlab.core.settings import DEFAULTS

THETA_TOLERANCE = 0.05
"""The θ error above which a converged fit is pointed out."""
BADLY_SCALED = 100
"""How many times worse than after normalising the condition number must be to take the blame."""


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
        name = _distance_name(result)
        finding = f"With tol=0 no run counts as converged; the {name} ended at {result.distance:.2g}."
        found = Diagnosis("no_tolerance", finding, {"tol": tol})
    elif isinstance(problem, LeastSquares):
        found = _regression(result, problem, tol)
    else:
        found = _function(result, tol)
    return found and replace(found, fix=_changes(plan, found.fix))


def _regression(result: Result, problem: LeastSquares, tol: float) -> Diagnosis:
    cause, finding = _too_large(result) or _short_of_optimum(result, problem, tol)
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


def _late(result: Result) -> Any:
    distance = result.history.worst_distance[min(1, len(result.history) - 1) :]
    return distance[-max(result.plan.settings.patience, len(distance) // 10) :]


def _too_large(result: Result) -> tuple[str, str] | None:
    plan, diverged = result.plan, result.outcome == "diverged"
    limit = plan.pace.rule.steps.limit(plan.landscape(result.problem), plan.optimizer.parameters)
    alpha = float(result.history.alpha.max())
    quadratic = isinstance(result.problem, LeastSquares)
    if quadratic and limit and alpha >= limit.alpha:
        no_progress = _late(result).max() > result.history.distance[0]
        if diverged or no_progress or (limit.exact and plan.schedule.constant):
            batch = f"batch size {plan.pace.batch_size:,}" if plan.pace.noisy else "full batch"
            kind = "the limit" if limit.exact else "the safe bound"
            return "alpha_too_large", (
                f"α = {alpha:.4g} is above {kind} for {plan.optimizer.name} at {batch},"
                f" α < {limit.alpha:.4g}."
            )
    if diverged:
        reached = result.cost > result.history.cost[0]
        if result.cost < result.history.cost[0] and not quadratic:
            return (
                "unbounded",
                f"The cost fell to {result.cost:.3g} and then was not finite: it may have no minimum.",
            )
        growth = f"grew from {result.history.cost[0]:.3g} to {result.cost:.3g}" if reached else "overflowed"
        return (
            "alpha_too_large",
            f"α = {alpha:.4g} is too large for {plan.optimizer.name}: the cost {growth}.",
        )
    return None


def _short_of_optimum(result: Result, problem: LeastSquares, tol: float) -> tuple[str, str]:
    plan, history, gap = result.plan, result.history, result.distance
    gain = plan.pace.rule.steps.gain(plan.optimizer.parameters)
    if gain is None:
        return _without_theory(result, tol)
    modes, updates = theory.modes(problem, plan.start), result.trace.updates
    stable = 0.999 * modes.max_stable_alpha
    step = (
        plan.alpha if plan.schedule.constant else float(np.trapezoid(history.alpha, history.update)) / updates
    )
    without_noise = float(modes.gap_after(min(gain * step, stable / 2), updates))
    if plan.pace.noisy and without_noise < np.median(_late(result)) / 3:
        return _hovering(result, tol)
    if _decayed(result) and without_noise > tol:
        return "decayed_too_soon", _decay(result)

    exact = gain == 1 and not plan.pace.noisy and plan.pace.rule.steps.simultaneous
    needed = modes.updates_needed(min(gain * plan.alpha, stable if exact else stable / 2), tol)
    if needed is None or needed < updates - plan.settings.patience * plan.pace.updates_per_epoch:
        return "out_of_epochs", _unfinished(result, tol)
    epochs = -(-needed // plan.pace.updates_per_epoch)
    if epochs <= plan.epochs:
        return "out_of_epochs", _unfinished(result, tol)
    count = f"{epochs:,}" if exact and epochs < 1e9 else f"about {theory.rounded_up(epochs):,.10g}"
    wanted = f"a gap of {tol:g} would take {count} epochs, and after {plan.epochs:,} it is {gap:.2g}."
    if remedies.too_noisy(problem, plan, gain * plan.alpha, tol):
        return "out_of_epochs", f"Even without noise, which calls for a smaller α, {wanted}"
    if plan.alpha < _auto(result) / 2 and not remedies.too_noisy(problem, plan, 1.5 * gain * plan.alpha, tol):
        return "alpha_too_small", f"α = {plan.alpha:.4g} is too small: {wanted}"
    if (
        exact
        and plan.alpha > modes.best_alpha(tol)
        and modes.gap_after(modes.best_alpha(tol), updates) < gap / 10
    ):
        return (
            "alpha_too_large",
            f"α = {plan.alpha:.6g} is so near the limit that θ swings to and fro: {wanted}",
        )
    return "out_of_epochs", f"With a condition number of {problem.spectrum.condition_number:.3g}, {wanted}"


def _without_theory(result: Result, tol: float) -> tuple[str, str]:
    """Judge by the curve's shape: still falling, or hovering."""
    plan, late = result.plan, _late(result)
    if (np.diff(late) > 0).sum() > len(late) / 5:
        return _hovering(result, tol)
    if _decayed(result):
        return "decayed_too_soon", _decay(result)
    if plan.alpha < (auto := _auto(result)) / 2:
        unfinished = _unfinished(result, tol).removeprefix("The")
        return "alpha_too_small", f"α = {plan.alpha:.4g} is too small (auto is {auto:.2g}): the{unfinished}"
    if len(late) > 1 and np.ptp(late) <= 1e-4 * late.max():
        return _hovering(result, tol)
    return "out_of_epochs", _unfinished(result, tol)


def _auto(result: Result) -> float:
    plan = result.plan
    return plan.pace.rule.steps.auto(plan.landscape(result.problem), plan.optimizer.parameters)


def _decayed(result: Result) -> bool:
    alphas = result.history.alpha
    return bool(np.trapezoid(alphas, result.history.update) < alphas.max() * result.trace.updates / 3)


def _decay(result: Result) -> str:
    alphas = result.history.alpha
    return (
        f"The schedule decayed too soon: α fell from {alphas.max():.3g} to {alphas[-1]:.2g}"
        f" and left the {_distance_name(result)} at {result.distance:.2g}."
    )


def _hovering(result: Result, tol: float) -> tuple[str, str]:
    noisy = result.plan.pace.noisy
    opening = "Stuck at the noise floor" if noisy else "The steps keep overshooting"
    low, high = (f"{gap:.2g}" for gap in (_late(result).min(), _late(result).max()))
    level = f"around {low}" if low == high else f"between {low} and {high}"
    return "noise_floor" if noisy else "overshooting", (
        f"{opening}: with α = {result.history.alpha[-2:][0]:.3g} the {_distance_name(result)} hovers"
        f" {level}, where tol is {tol:g}."
    )


def _unfinished(result: Result, tol: float) -> str:
    state = (
        f"was {result.distance:.2g}, above {tol:g}"
        if result.distance > tol
        else f"had only just reached {tol:g}"
    )
    return f"The {result.plan.epochs:,} epochs ran out when the {_distance_name(result)} {state}."


def _distance_name(result: Result) -> str:
    return result.history.distance_name.replace("_", " ")


def _function(result: Result, tol: float) -> Diagnosis:
    plan = result.plan
    cause, finding = _too_large(result) or _without_theory(result, tol)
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
    error, plan = problem.theta_error(result.theta_optimized), result.plan
    if error <= THETA_TOLERANCE:
        return None
    slopes = problem.to_data_units(problem.optimum)[problem.intercept :]
    shown = (
        " = (" + ", ".join(f"{value:.3g}" for value in _denoised(problem, slopes)) + ")"
        if len(slopes) <= 4
        else ""
    )
    finding = f"The fit converged but θ did not: its slopes are {error:.0%} away from θ*{shown}"
    flattest = int(problem.factor.singular.argmin())
    # Within this gap, even an error wholly along the flattest direction is small enough.
    curvature = problem.factor.singular[flattest] ** 2 + (problem.l2 if problem.normalize else 0.0)
    tol = theory.rounded_down(
        curvature * (THETA_TOLERANCE / 2 * problem.optimum_norm) ** 2 / (2 * problem.scale), 1
    )
    scaled, plan, fix = _rescaled(problem, plan)
    if remedy := remedies.converging(scaled, plan, tol):
        return Diagnosis("theta_not_converged", f"{finding}.", fix | remedy)
    first, second = np.argsort(-np.abs(problem.factor.directions[flattest]))[:2]
    pair = sorted((first, second), key=lambda j: abs(problem.optimum[problem.intercept + j]))
    weaker, stronger = (problem.names[j] for j in pair)
    finding = f"{finding}, as {stronger} and {weaker} are nearly collinear."
    return Diagnosis(
        "theta_not_converged",
        finding,
        fix | {"dataset.exclude": [weaker]} | ({"alpha": "auto"} if fix else {}),
    )


def _denoised(problem: LeastSquares, slopes: Any) -> Any:
    """Slopes that are only rounding error, as zeros."""
    return np.where(np.abs(slopes) * problem.factor.scaling.std < 1e-6 * problem.optimum_norm, 0.0, slopes)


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
    if isinstance(value, list):
        return f"'{value}'".replace("['", '["').replace("']", '"]')
    return (
        {True: "true", False: "false", None: "null"}[value]
        if value is None or isinstance(value, bool)
        else str(value)
    )

"""Why a run fell short. Each finding is the cause's name and a sentence with its numbers."""

import numpy as np

from gdlab.core import remedies, theory
from gdlab.core.least_squares import LeastSquares
from gdlab.core.result import Result
from gdlab.core.types import Floats

Finding = tuple[str, str]


def _late(result: Result) -> Floats:
    distance = result.history.worst_distance[min(1, len(result.history) - 1) :]
    return distance[-max(result.plan.settings.patience, len(distance) // 10) :]


def too_large(result: Result) -> Finding | None:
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


def short_of_optimum(result: Result, problem: LeastSquares, tol: float) -> Finding:
    plan, history, gap = result.plan, result.history, result.distance
    gain = plan.pace.rule.steps.gain(plan.optimizer.parameters)
    if gain is None:
        return without_theory(result, tol)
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


def without_theory(result: Result, tol: float) -> Finding:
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
        f" and left the {distance_name(result)} at {result.distance:.2g}."
    )


def _hovering(result: Result, tol: float) -> Finding:
    noisy = result.plan.pace.noisy
    opening = "Stuck at the noise floor" if noisy else "The steps keep overshooting"
    low, high = (f"{gap:.2g}" for gap in (_late(result).min(), _late(result).max()))
    level = f"around {low}" if low == high else f"between {low} and {high}"
    return "noise_floor" if noisy else "overshooting", (
        f"{opening}: with α = {result.history.alpha[-2:][0]:.3g} the {distance_name(result)} hovers"
        f" {level}, where tol is {tol:g}."
    )


def _unfinished(result: Result, tol: float) -> str:
    state = (
        f"was {result.distance:.2g}, above {tol:g}"
        if result.distance > tol
        else f"had only just reached {tol:g}"
    )
    return f"The {result.plan.epochs:,} epochs ran out when the {distance_name(result)} {state}."


def distance_name(result: Result) -> str:
    return result.history.distance_name.replace("_", " ")

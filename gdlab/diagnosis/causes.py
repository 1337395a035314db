"""Why a run fell short. A finding is the cause's name and a sentence with its numbers.

Where the cause is unknown, the finding describes the curve and claims none.
"""

import numpy as np

from gdlab.core.descent.solution import Solution
from gdlab.core.methods import UpdateRule, VarianceReduced
from gdlab.core.problems.problem import Problem
from gdlab.diagnosis import conditioning, theory
from gdlab.diagnosis.curve import Tail
from gdlab.diagnosis.rounding import rounded_up

Finding = tuple[str, str]


def find(solution: Solution) -> Finding | None:
    found, separation = _shortfall(solution), conditioning.separation(solution.problem)
    if separation is None or solution.outcome == "diverged":
        return found
    if found and found[0] not in ("out_of_epochs", "no_tolerance"):
        return found[0], f"{found[1]} {separation}"
    return "separable", f"{found[1]} {separation}" if found else separation


def _shortfall(solution: Solution) -> Finding | None:
    problem, goal = solution.problem, solution.plan.goal
    tol = solution.plan.settings.usual_tol
    if solution.outcome == "converged":
        return _lagging_theta(solution)
    if found := _fault_of_the_loss(solution):
        return found
    if solution.outcome == "diverged":
        cause, finding = _above_limit(solution) or _exploded(solution)
    elif not goal.tol and solution.history.arrival(goal._replace(tol=tol)) is not None:
        ending = f"the {_distance(solution)} ended at {solution.distance:.2g}"
        return "no_tolerance", f"With tol=0 no run counts as converged; {ending}."
    elif solution.distance <= theory.rounding_floor(problem) > tol and _is_stuck(solution, tol):
        ending = f"the gap is down to {solution.distance:.2g}"
        return "rounding", f"tol = {tol:g} is lost in float64's rounding: {ending}."
    else:
        cause, finding = _above_limit(solution) or _by_theory(solution, tol) or _by_curve(solution, tol)

    if not (numbers := conditioning.bad_scaling(problem)):
        return cause, finding
    scaling = "features are badly scaled (condition number {:.2g}; {:.2g} once normalised)".format(*numbers)
    if cause in ("out_of_epochs", "alpha_too_small", "decayed_too_soon"):
        return "badly_scaled", f"The {scaling}, and the gap is still {solution.distance:.2g}."
    return cause, f"{finding} Also, the {scaling}."


def _fault_of_the_loss(solution: Solution) -> Finding | None:
    """No other α would help."""
    problem, costs = solution.problem, solution.history.cost
    if problem.loss is None or problem.examples is None or problem.loss.code.built_in:
        return None
    if solution.outcome == "diverged":
        overflow = solution.cost <= costs[0] and problem.loss.overflow(problem.examples.y)
        return (
            ("overflow", f"The cost was {solution.cost:.3g}, and then not finite. {overflow}")
            if overflow
            else None
        )
    if problem.optimum_cost is None and problem.loss.has_kink(problem.examples.y):
        return "kink", (
            "At the loss's kink the gradient need not vanish, so judge by the cost, which went from"
            f" {costs[0]:.4g} to {costs[-1]:.6g}. See `gdlab compare --by cost`."
        )
    return None


def _is_stuck(solution: Solution, tol: float) -> bool:
    tail = Tail.level(solution)
    return not tail.is_falling and bool(tail.gaps.mean() > tol)


def _above_limit(solution: Solution) -> Finding | None:
    plan, history = solution.plan, solution.history
    limit, alpha = plan.alpha_limit(solution.problem), float(history.alpha.max())
    if limit is None or alpha < limit.alpha:
        return None
    worse = solution.outcome == "diverged" or Tail.of(solution, 0.1).gaps.max() > history.distance[0]
    if not worse and not (limit.exact and plan.settings.schedule.constant):
        return None
    batch = f"batch size {plan.batching.batch_size:,}" if plan.noisy else "full batch"
    kind = "the limit" if limit.exact else "the safe bound"
    digits = next((n for n in range(4, 10) if f"{alpha:.{n}g}" != f"{limit.alpha:.{n}g}"), 4)
    given, bound, name = f"{alpha:.{digits}g}", f"{limit.alpha:.{digits}g}", plan.settings.optimizer.name
    place = "at" if given == bound else "above"
    return "alpha_too_large", f"α = {given} is {place} {kind} for {name} at {batch}, α < {bound}."


def _exploded(solution: Solution) -> Finding:
    plan, start, cost = solution.plan, solution.history.cost[0], solution.cost
    if cost < start and solution.optimum_cost is None:
        return "unbounded", f"The cost fell to {cost:.3g} and then was not finite: it may have no minimum."
    growth = (
        f"grew from {start:.3g} to {cost:.3g}" if cost > start else f"was {cost:.3g}, and then not finite"
    )
    if not plan.method.code.built_in:
        return "exploded", f"The cost {growth}."
    alpha, name = solution.history.alpha.max(), plan.settings.optimizer.name
    return "alpha_too_large", f"α = {alpha:.4g} is too large for {name}: the cost {growth}."


def _by_theory(solution: Solution, tol: float) -> Finding | None:
    """For a rule that is linear in the gradient, on a quadratic."""
    plan, history, problem = solution.plan, solution.history, solution.problem
    if (dynamics := theory.dynamics(problem, plan)) is None:
        return None
    mean_alpha = float(np.trapezoid(history.alpha, history.update)) / solution.trace.reads
    updates = solution.epochs * problem.m / plan.batching.batch_size  # A short batch counts by its share.
    without_noise = dynamics.gap_after(mean_alpha, updates * np.linspace(0.9, 1, 8)).max()
    mostly_noise = without_noise < np.median(Tail.level(solution).gaps) / 3
    if plan.noisy and mostly_noise and not plan.settings.average and _is_stuck(solution, tol):
        return _hovering(solution)
    if _decayed(solution) and without_noise > tol:
        return _decay(solution)

    outlook = _unfinished(solution, tol)
    epochs = theory.forecast(problem, plan, tol)
    if epochs is not None and epochs > plan.epochs:
        count = f"{epochs:,}" if theory.is_exact(problem, plan) else f"about {rounded_up(epochs):,.10g}"
        so_far = f"after {plan.epochs:,} it is {solution.distance:.2g}"
        outlook = f"a gap of {tol:g} would take {count} epochs, and {so_far}."
    needed = dynamics.updates_needed(plan.alpha, tol) or theory.FOREVER
    with_twice = dynamics.updates_needed(2 * plan.alpha, tol) or theory.FOREVER
    room = plan.alpha < plan.auto_alpha(problem) / 2 and theory.is_quiet(problem, plan, 1.5 * plan.alpha, tol)
    if room and needed > updates and (with_twice < 0.75 * needed or needed == theory.FOREVER):
        return "alpha_too_small", f"α = {plan.alpha:.4g} is too small: {outlook}"
    if not theory.is_exact(problem, plan) or needed <= updates:
        return "out_of_epochs", _capitalised(outlook)
    best = dynamics.best_alpha(tol)
    if plan.alpha > best and dynamics.gap_after(best, updates) < solution.distance / 10:
        return (
            "alpha_too_large",
            f"α = {plan.alpha:.6g} is so near the limit that θ swings to and fro: {outlook}",
        )
    return "out_of_epochs", f"With a condition number of {dynamics.condition_number:.3g}, {outlook}"


def _by_curve(solution: Solution, tol: float) -> Finding:
    plan, problem, gaps, name = (
        solution.plan,
        solution.problem,
        solution.history.distance,
        _distance(solution),
    )
    tail = Tail.of(solution)
    understood = all(code.built_in for code in (plan.method.code, problem.code) if code)
    if not understood and (solution.path == solution.path[0]).all() and np.ptp(gaps) == 0:
        return "no_movement", f"θ was at its start at every check, with α = {plan.alpha:.4g}."
    if len(tail.gaps) < 3 or tail.gaps.max() <= tol:
        return "out_of_epochs", _capitalised(_unfinished(solution, tol))
    costs = solution.history.cost
    aside = "" if solution.history.has_gap else f" The cost went from {costs[0]:.3g} to {costs[-1]:.3g}."
    if tail.is_rising and not tail.circles_the_optimum:
        return "rising", f"The {name} is rising, from {gaps.min():.3g} at best to {gaps[-1]:.3g}.{aside}"
    settling = tail.is_falling or (tail.is_below_what_came_before and tail.circles_the_optimum)
    if not settling and tail.circles_the_optimum:
        return _hovering(solution)
    if understood and _decayed(solution):
        return _decay(solution)
    # It has gained little, and still gains about as fast as ever.
    crawls = gaps[-1] > gaps[0] / 2 and tail.gaps[0] - gaps[-1] >= (gaps[0] - gaps[-1]) / 4 >= 0
    crawls = crawls and bool((np.diff(gaps) <= 0).mean() > 0.9)
    # With momentum or adaptive steps, a larger α need not be faster.
    in_proportion = (
        understood
        and isinstance(plan.method, UpdateRule)
        and not (plan.method.memory or plan.method.requests)
    )
    too_slow = crawls or (in_proportion and settling and not tail.circles_the_optimum)
    if too_slow and plan.alpha < (auto := plan.auto_alpha(problem)) / 2:
        claim = f"α = {plan.alpha:.4g} is too small (auto is {auto:.2g})"
        return "alpha_too_small", f"{claim}: {_unfinished(solution, tol)}"
    if crawls or settling:
        return "out_of_epochs", _capitalised(_unfinished(solution, tol)) + aside
    return "levelled_off", f"The {name} has levelled off: it stays {Tail.level(solution)}.{aside}"


def _hovering(solution: Solution) -> Finding:
    plan = solution.plan
    noisy = (plan.noisy or bool(plan.random_code)) and not isinstance(plan.method, VarianceReduced)
    opening = "Stuck at the noise floor" if noisy else "The steps keep overshooting"
    goal = f", where tol is {plan.settings.tol:g}" if plan.settings.tol else ""
    tail = Tail.level(solution)
    return "noise_floor" if noisy else "overshooting", (
        f"{opening}: with α = {solution.history.alpha[-2:][0]:.4g} the {_distance(solution)}"
        f" {'grows' if tail.is_rising else 'hovers'} {tail}{goal}."
    )


def _decayed(solution: Solution) -> bool:
    alphas, epochs = solution.history.alpha, solution.history.epoch
    return bool(alphas[-1] < alphas.max() and np.trapezoid(alphas, epochs) < alphas.max() * epochs[-1] / 3)


def _decay(solution: Solution) -> Finding:
    alphas = solution.history.alpha
    return "decayed_too_soon", (
        f"The schedule decayed too soon: α fell from {alphas.max():.3g} to {alphas[-1]:.2g}"
        f" and left the {_distance(solution)} at {solution.distance:.2g}."
    )


def _unfinished(solution: Solution, tol: float) -> str:
    gap, epochs = solution.distance, solution.plan.epochs
    state = f"was {gap:.2g}, above {tol:g}"
    if gap <= tol:
        state = f"was within {tol:g}, but not for long enough (patience is {solution.plan.settings.patience})"
    return f"the {epochs:,} epoch{'s' * (epochs != 1)} ran out when the {_distance(solution)} {state}."


def _lagging_theta(solution: Solution) -> Finding | None:
    problem, error = solution.problem, solution.theta_error
    if problem.least_squares is None or error is None or error <= conditioning.THETA_TOLERANCE:
        return None
    finding = (
        f"The fit converged but θ did not: its slopes are {error:.0%} away from θ*{_best_slopes(problem)}"
    )
    if pair := conditioning.nearly_collinear(problem):
        finding += ", as {} and {} are nearly collinear: leave one out, or add a penalty".format(*pair)
    return "theta_not_converged", f"{finding}."


def _best_slopes(problem: Problem) -> str:
    """θ*'s slopes as text, if there are at most four. What is only rounding error is shown as 0."""
    if problem.optimum is None or len(problem.names) > 4:
        return ""
    slopes = problem.to_data_units(problem.optimum)[problem.intercept :]
    real = np.abs(problem.to_normalized(problem.optimum)[problem.intercept :]) > 1e-6 * problem.optimum_norm
    return f" = ({', '.join(f'{value:.3g}' for value in np.where(real, slopes, 0))})"


def _distance(solution: Solution) -> str:
    return solution.history.distance_name.replace("_", " ")


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]

"""Settings under which a run that fell short converges, and no later than it would with more epochs.

For a linear model they come from theory or have been tried. For a plain function they are a rule of thumb.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from gdlab.core.descent.plan import Plan, make_plan
from gdlab.core.descent.settings import MOST_EPOCHS, Settings
from gdlab.core.methods import Unsuited, UpdateRule
from gdlab.core.problems.problem import Problem
from gdlab.diagnosis import conditioning, theory, trials
from gdlab.diagnosis.rounding import rounded_down, rounded_up

Fix = dict[str, Any]
"""Config keys with their new values."""

_SCALES = (100, 30, 10, 3, 1.9, 1, 0.5, 0.25, 0.12, 0.06, 0.03, 0.015, 0.008, 0.004, 0.002)
"""The multiples of `auto` that are tried."""
_EXACT_MARGIN, _MOMENTUM_MARGIN, _NOISY_MARGIN = 1.05, 1.4, 2.5
"""How many times a forecast to allow, by how far it can be off."""
_RIDGE = 0.01
_FEWEST_TRIED = 100
"""Where trials cannot have this many epochs, and there is no theory, no fix is offered."""
_STILL_FALLING = ("out_of_epochs", "alpha_too_small", "badly_scaled", "theta_not_converged")


class Option(NamedTuple):
    epochs_to_converge: float
    fix: Fix


_raced: WeakKeyDictionary[Problem, dict[Any, Option | None]] = WeakKeyDictionary()
"""Runs that differ only in α or the schedule share their trials."""


def needs_trials(problem: Problem, plan: Plan, cause: str) -> bool:
    return (
        _can_try(problem)
        and cause not in ("no_tolerance", "overflow", "kink")
        and not theory.is_exact(problem, plan)
    )


def find(problem: Problem, plan: Plan, cause: str) -> Fix:
    tol = plan.settings.usual_tol
    if cause == "no_tolerance":
        return {"tol": tol}
    if cause in ("overflow", "kink"):
        return {}
    if not _can_try(problem):
        return _changes(plan, _rule_of_thumb(plan, cause, max(tol, theory.rounding_floor(problem))))
    if (
        not problem.quadratic
        and trials.affordable_epochs(problem, replace(plan, epochs=_FEWEST_TRIED), len(_SCALES))
        < _FEWEST_TRIED
    ):
        return {"l2": _RIDGE} if problem.separation else {}
    easier, easing = _easier_problem(problem, plan, cause)
    if cause == "theta_not_converged":
        tol = conditioning.tol_for_theta(easier)
    tol = max(tol, theory.rounding_floor(easier))
    easier_plan = _changed(easier, plan, {"init": easing["init"]} if "init" in easing else {})
    if cause == "separable" and _converges(easier, easier_plan):
        return _changes(plan, easing)
    # On the same problem, θ would go on lagging however long it ran.
    may_wait = not (easing and cause in ("theta_not_converged", "separable"))

    # First aim at `tol`. If that is out of reach, or a change cannot be shown to beat waiting, aim lower.
    for aim in dict.fromkeys([tol, max(tol, _practical_tol(easier, easier_plan))]):
        change = _best_change(easier, easier_plan, aim)
        waiting, compared = _more_epochs(problem, plan, aim, change) if may_wait else (None, True)
        if waiting:
            return _changes(plan, waiting.fix | {"tol": aim})
        if change and (compared or cause not in _STILL_FALLING):
            break
    return _changes(plan, easing | change.fix | {"tol": aim}) if change else {}


def _can_try(problem: Problem) -> bool:
    return problem.examples is not None and problem.optimum_cost is not None


def _converges(problem: Problem, plan: Plan) -> bool:
    """Within the work that a trial may take. A schedule may depend on the epochs, so it needs them all."""
    epochs = min(plan.epochs, trials.affordable_epochs(problem, plan, 1))
    may_try = epochs == plan.epochs or plan.settings.schedule.constant
    return may_try and trials.race(problem, [replace(plan, epochs=epochs)]) is not None


def _easier_problem(problem: Problem, plan: Plan, cause: str) -> tuple[Problem, Fix]:
    """The problem with normalised features or a penalty, where it needs them, and the fix that gives it."""
    fix: Fix = {}
    if conditioning.bad_scaling(problem):
        problem, fix = problem.normalized(), {"dataset.normalize": True}
        if plan.settings.init != "zeros":
            fix["init"] = "zeros"
    if problem.separation or (cause == "theta_not_converged" and conditioning.nearly_collinear(problem)):
        fix["l2"] = plan.settings.l2 + _RIDGE
        problem = problem.penalised(fix["l2"])
    return problem, fix


def _practical_tol(problem: Problem, plan: Plan) -> float:
    """The gap that batch descent reaches in good time, where theory can tell."""
    if problem.quadratic is None:
        return 0.0
    plain = theory.plain_descent(problem.quadratic, plan.start)
    updates = min(MOST_EPOCHS, plain.practical_updates) // 2
    return rounded_up(float(plain.gap_after(plain.max_stable_alpha / 2, updates)), 1)


def _best_change(problem: Problem, plan: Plan, tol: float) -> Option | None:
    """The least drastic one: keep the rule and the batch size if possible, then the rule, then neither."""
    if plan.noisy and (option := _by_trial(problem, plan, tol, {})):
        return option
    if dynamics := theory.dynamics(problem, plan):
        return _by_theory(dynamics, plan, tol, {})
    return (
        _by_trial(problem, plan, tol, {"batch_size": "full"})
        or _by_trial(problem, plan, tol, {"batch_size": "full", "schedule": "cosine"})
        or _by_another_rule(problem, plan, tol)
    )


def _by_another_rule(problem: Problem, plan: Plan, tol: float) -> Option | None:
    if problem.quadratic:
        return _by_theory(theory.plain_descent(problem.quadratic, plan.start), plan, tol, {"optimizer": "gd"})
    if plan.settings.optimizer.name == "momentum":
        return None
    return _by_trial(problem, plan, tol, {"batch_size": "full", "optimizer": "momentum"})


def _by_theory(dynamics: theory.Dynamics, plan: Plan, tol: float, fix: Fix) -> Option | None:
    if not dynamics.is_practical(tol):
        return None
    alpha = dynamics.best_alpha(tol)
    needed = dynamics.updates_needed(alpha, tol) or 0
    exact = type(dynamics) is theory.Dynamics
    epochs = _enough_epochs(
        plan, (_EXACT_MARGIN if exact else _MOMENTUM_MARGIN) * needed + plan.settings.patience
    )
    fix = fix | {"batch_size": "full", "schedule": "constant", "alpha": alpha, "average": False}
    return Option(needed if exact else _MOMENTUM_MARGIN * needed, fix | {"epochs": epochs})


def _by_trial(problem: Problem, plan: Plan, tol: float, changes: Fix) -> Option | None:
    fix = {"schedule": "constant", "average": False} | changes
    try:
        base = _changed(problem, plan, fix | {"alpha": "auto", "tol": tol})
    except Unsuited:
        return None
    constant = base.settings.schedule.constant
    if constant and not base.goal.stops_early:
        return None
    epochs = trials.affordable_epochs(problem, base, len(_SCALES))
    epochs = int(rounded_down(epochs if constant else min(epochs, 2000)))
    parameters = tuple(base.hyperparameters)
    key = (
        base.method,
        parameters,
        base.batching,
        base.goal,
        base.seed,
        base.start.tobytes(),
        constant,
        epochs,
    )
    known = _raced.setdefault(problem, {})
    if key not in known:
        plans = [replace(base, alpha=rounded_down(scale * base.alpha), epochs=epochs) for scale in _SCALES]
        winner = trials.race(problem, plans)
        known[key] = winner and Option(
            winner.epochs_to_converge, {"alpha": winner.plan.alpha, "epochs": winner.epochs_run}
        )
    if (found := known[key]) is None:
        return None
    enough = _enough_epochs(plan, found.fix["epochs"], epochs) if constant else epochs
    return Option(found.epochs_to_converge, fix | found.fix | {"epochs": enough})


def _more_epochs(
    problem: Problem, plan: Plan, tol: float, rival: Option | None
) -> tuple[Option | None, bool]:
    """The same settings with more epochs, if they are no slower than the rival; and whether that is known."""
    within = rival.epochs_to_converge if rival else math.inf
    dynamics, patience = theory.steady_dynamics(problem, plan), plan.settings.patience
    forecast = theory.forecast(problem, plan, tol)
    if dynamics and not plan.noisy:
        margin = _EXACT_MARGIN if theory.is_exact(problem, plan) else _MOMENTUM_MARGIN
        if forecast is None or forecast > min(within * margin, dynamics.practical_updates):
            return None, True
        return Option(forecast, {"epochs": _enough_epochs(plan, margin * forecast + patience)}), True
    if 2 * within < plan.epochs and tol == plan.settings.tol:
        return None, True
    wanted, affordable = 2 * within + 4 * patience, 2 * trials.affordable_epochs(problem, plan, 1)
    epochs = max(int(rounded_up(min(wanted, affordable))), plan.epochs)
    if winner := trials.race(problem, [_changed(problem, plan, {"tol": tol, "epochs": epochs})]):
        if plan.settings.schedule.constant and plan.goal.stops_early:
            epochs = _enough_epochs(plan, winner.epochs_run, epochs)
        return (
            Option(winner.epochs_to_converge, {"epochs": epochs})
            if winner.epochs_to_converge <= within
            else None
        ), True
    practical = theory.PRACTICAL_WORK / (problem.m * problem.size)
    if forecast and epochs / 2 < forecast < min(2 * within, practical):
        return Option(forecast, {"epochs": _enough_epochs(plan, _NOISY_MARGIN * forecast)}), True
    return None, wanted <= affordable or dynamics is not None


def _enough_epochs(plan: Plan, wanted: float, tried: float = math.inf) -> int:
    """The plan's own if they will do. A trial that used all its epochs needs exactly those."""
    if wanted >= tried:
        return int(tried)
    return plan.epochs if wanted <= plan.epochs else int(rounded_up(math.ceil(wanted)))


def _changed(problem: Problem, plan: Plan, changes: Fix) -> Plan:
    parsed = Settings.parse(changes)
    values = {key: getattr(parsed, key) for key in changes}
    if "alpha" in changes:
        values["alpha_scale"] = 1.0
    return make_plan(replace(plan.settings, **values), problem)


def _rule_of_thumb(plan: Plan, cause: str, tol: float) -> Fix:
    if cause == "rounding":
        return {"tol": tol}
    if cause in ("alpha_too_large", "alpha_too_small"):
        fix: Fix = {"alpha": "auto", "schedule": "constant"}
    elif cause in ("out_of_epochs", "decayed_too_soon", "overshooting"):
        fix = {"schedule": "constant"} if cause == "decayed_too_soon" else {}
    else:
        return {}
    if not isinstance(plan.method, UpdateRule):
        return fix | {"epochs": 10 * plan.epochs} if cause != "overshooting" else {}
    if cause == "overshooting" or plan.method.steps.rebounds:
        return {"alpha": "auto", "schedule": "cosine", "epochs": min(10 * plan.epochs, 100_000), "tol": tol}
    return fix | {"epochs": max(10 * plan.epochs, 100_000), "tol": tol}


def _changes(plan: Plan, fix: Fix) -> Fix:
    """Only the keys that differ from the run's, and those that a new α needs to take effect."""
    settings, schedule = plan.settings, plan.settings.schedule
    current = {
        "schedule": schedule.name if not schedule.warmup else None,
        "batch_size": plan.batching.batch_size if plan.noisy else "full",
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
    if "schedule" in fix and schedule.warmup:
        changes["schedule.warmup"] = 0
    return changes

"""Settings under which a run that fell short converges: from theory where it is exact, else by trying."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from gdlab.core import theory
from gdlab.core.driver import descend
from gdlab.core.least_squares import LeastSquares
from gdlab.core.optimizer import Schedule
from gdlab.core.plan import MOST_EPOCHS, Plan, auto_epochs, make_plan
from gdlab.core.settings import Settings
from gdlab.plugins import code

Fix = dict[str, Any]
"""Config keys with their new values."""

PRACTICAL_WORK = 1e10
"""The most numbers that a suggested run may read: some seconds' worth."""
_TRIAL_WORK = 3e8
_SCALES = (1, 3, 10, 30, 100, 1.9, 0.3, 0.1, 0.03, 0.01)
_FLOOR_MARGIN = 10
"""How far below `tol` to put a noise floor, since the gap scatters widely around it."""


def converging(problem: LeastSquares, plan: Plan, tol: float) -> Fix | None:
    """The least drastic fix: keep the rule and batch size if possible, then the rule, then neither."""
    fix = _noisy(problem, plan, tol) if plan.pace.noisy else None
    if fix is None and not plan.pace.rule.plain:
        fix = _by_trial(problem, _Alike(plan), tol)
    fix = fix or _plain_batch(problem, plan, tol)
    return fix and fix | {"tol": tol}


def settling(problem: LeastSquares, plan: Plan) -> Fix:
    """Where `tol` is out of practical reach: the gap that batch descent does reach in good time."""
    modes = theory.modes(problem, plan.start)
    epochs = min(MOST_EPOCHS, PRACTICAL_WORK / max(problem.rows.size, 1)) // 2
    tol = theory.rounded_up(max(float(modes.gap_after(modes.max_stable_alpha / 2, epochs)), 1e-20), 1)
    return (_plain_batch(problem, plan, tol) or {"alpha": "auto"}) | {"tol": tol}


def epochs_with_margin(plan: Plan, needed: float) -> int:
    """Enough epochs to arrive and to stay."""
    wanted = needed + plan.settings.patience
    return plan.epochs if wanted <= plan.epochs else int(theory.rounded_up(1.05 * wanted + 1))


def too_noisy(problem: LeastSquares, plan: Plan, step: float, tol: float) -> bool:
    """Whether plain steps of this size cannot be relied on to stay within `tol`."""
    pace = plan.pace
    return pace.noisy and _floor_too_high(problem, pace.batch_size, pace.checks_per_epoch == 1, step, tol)


def _floor_too_high(
    problem: LeastSquares, batch_size: int, at_epoch_ends: bool, step: float, tol: float
) -> bool:
    return theory.noise_floor(problem, step, batch_size, at_epoch_ends) > tol / _FLOOR_MARGIN


def _plain_batch(problem: LeastSquares, plan: Plan, tol: float) -> Fix | None:
    modes = theory.modes(problem, plan.start)
    alpha = modes.best_alpha(tol)
    needed = modes.updates_needed(alpha, tol)
    if needed is None or needed * max(problem.rows.size, 500) > PRACTICAL_WORK:
        return None
    fix: Fix = {} if plan.pace.rule.plain else {"optimizer": "gd"}
    fix |= {"batch_size": "full", "schedule": "constant", "alpha": alpha, "average": False}
    return fix | {"epochs": epochs_with_margin(plan, needed)}


def _noisy(problem: LeastSquares, plan: Plan, tol: float) -> Fix | None:
    pace, parameters = plan.pace, plan.optimizer.parameters
    if not plan.settings.shuffle or not plan.row_curvature:
        return None
    gain = pace.rule.steps.gain(parameters)
    if gain is None:
        return None
    alpha = pace.rule.steps.auto(plan.landscape(problem), parameters) / (2 if gain == 1 else gain)
    alpha = _quiet_alpha(problem, pace.batch_size, pace.checks_per_epoch == 1, alpha, gain, tol)
    updates = theory.modes(problem, plan.start).updates_needed(alpha * gain, tol / 4)
    if updates is None:
        return None
    needed = 2 * (updates + 100 * gain) / pace.updates_per_epoch
    if needed > 10 * max(plan.epochs, auto_epochs(problem.m, noisy=True)):
        return None
    return {
        "schedule": "constant",
        "alpha": alpha,
        "average": False,
        "epochs": epochs_with_margin(plan, needed),
    }


@lru_cache(maxsize=16)
def _quiet_alpha(
    problem: LeastSquares, batch_size: int, at_epoch_ends: bool, alpha: float, gain: float, tol: float
) -> float:
    while _floor_too_high(problem, batch_size, at_epoch_ends, alpha * gain, tol):
        alpha /= 1.25
    return theory.rounded_down(alpha)


class _Alike:
    """A plan, equal to any other whose trial would be the same, so that a sweep makes each trial once."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        parameters = tuple(plan.optimizer.parameters.values())
        self._key = (plan.pace.rule, parameters, plan.start.tobytes(), plan.settings.patience, plan.epochs)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Alike) and self._key == other._key


@lru_cache(maxsize=16)
def _by_trial(problem: LeastSquares, alike: _Alike, tol: float) -> Fix | None:
    """Try a range of α at full batch, where an update reads only the problem's summary rows."""
    plan = alike.plan
    epochs = min(MOST_EPOCHS, int(_TRIAL_WORK / (len(_SCALES) * max(problem.rows.size, 1))))
    if epochs < 100:
        return None
    for schedule in ("constant", "cosine"):
        base: Settings = replace(
            plan.settings,
            schedule=Schedule.parse(schedule, code.load),
            batch_size=None, alpha=None, alpha_scale=1.0, epochs=epochs, tol=tol, average=False,
        )  # fmt: skip
        auto = make_plan(base, problem, None).alpha
        trials = [
            make_plan(replace(base, alpha=theory.rounded_down(auto * scale)), problem, None)
            for scale in _SCALES
        ]
        if converged := [result for result in descend(problem, None, trials) if result.convergence]:
            best = min(converged, key=lambda result: result.epochs)
            enough = epochs_with_margin(plan, best.epochs) if schedule == "constant" else epochs
            return {
                "batch_size": "full",
                "schedule": schedule,
                "alpha": best.alpha,
                "average": False,
                "epochs": enough,
            }
    return None

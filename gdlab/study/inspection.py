"""A problem as read, its optimum, and what theory says about α."""

from dataclasses import dataclass
from typing import Any

from gdlab.config.problems import Workbench
from gdlab.config.run_config import RunConfig
from gdlab.core import theory
from gdlab.core.least_squares import LeastSquares
from gdlab.core.plan import Plan, make_plan
from gdlab.core.settings import DEFAULTS


@dataclass(frozen=True)
class Inspection:
    """What does not apply is None."""

    name: str
    features: list[str]
    optimum_theta: list[float] | None
    optimum_cost: float | None
    optimizer: str
    alpha: float
    """The α that these settings run with."""
    tol: float
    source: str | None = None
    target: str | None = None
    notes: list[str] | None = None
    rows: int | None = None
    held_out: int | None = None
    intercept: bool = False
    mean: list[float] | None = None
    std: list[float] | None = None
    rank: int | None = None
    largest_curvature: float | None = None
    smallest_curvature: float | None = None
    condition_number: float | None = None
    max_stable_alpha: float | None = None
    best_alpha: float | None = None
    best_epochs: int | None = None
    """These three are for plain batch descent."""
    batch_size: int | None = None
    alpha_limit: float | None = None
    alpha_limit_is_exact: bool | None = None
    predicted_epochs: int | None = None
    predicted_epochs_is_exact: bool | None = None
    """These are for the chosen optimizer and batch size."""


def inspect(config: RunConfig) -> Inspection:
    (site,) = Workbench().sites([config])
    problem, data = site.problem, site.data
    plan, tol = make_plan(config.settings, problem, site.examples), config.settings.tol or DEFAULTS["tol"]
    known: dict[str, Any] = {
        "name": site.name,
        "features": list(problem.names),
        "optimum_theta": None if problem.optimum is None else problem.to_data_units(problem.optimum).tolist(),
        "optimum_cost": problem.optimum_cost,
        "optimizer": plan.optimizer.name,
        "alpha": plan.alpha,
        "tol": tol,
    }
    if data is None or not isinstance(problem, LeastSquares):
        return Inspection(**known)
    modes, spectrum = theory.modes(problem, plan.start), problem.spectrum
    best = modes.best_alpha(tol)
    limit = plan.pace.rule.steps.limit(plan.landscape(problem), plan.optimizer.parameters)
    epochs, exact = _predicted(plan, modes, tol) if limit and plan.alpha < limit.alpha else (None, None)
    return Inspection(
        **known,
        source=data.source,
        target=data.target,
        notes=[*data.notes, *theory.remarks(problem)],
        rows=problem.m,
        held_out=data.held_out,
        intercept=problem.intercept,
        mean=problem.factor.scaling.mean.tolist(),
        std=problem.factor.scaling.std.tolist(),
        rank=problem.rank,
        largest_curvature=spectrum.largest,
        smallest_curvature=spectrum.smallest,
        condition_number=spectrum.condition_number,
        max_stable_alpha=modes.max_stable_alpha,
        best_alpha=best,
        best_epochs=modes.updates_needed(best, tol),
        batch_size=plan.pace.batch_size,
        alpha_limit=limit.alpha if limit else None,
        alpha_limit_is_exact=limit.exact if limit else None,
        predicted_epochs=epochs,
        predicted_epochs_is_exact=exact,
    )


def _predicted(plan: Plan, modes: theory.Modes, tol: float) -> tuple[int | None, bool | None]:
    """For gd at a constant α: exact at full batch, and otherwise as if the batches had no noise."""
    if not plan.pace.rule.plain or not plan.schedule.constant or plan.settings.average:
        return None, None
    updates = modes.updates_needed(plan.alpha, tol)
    return (
        (None, None) if updates is None else (-(-updates // plan.pace.updates_per_epoch), not plan.pace.noisy)
    )

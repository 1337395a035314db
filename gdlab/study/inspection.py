"""A problem as read, its optimum, and what theory says about α."""

from dataclasses import dataclass
from typing import Any

from gdlab.config.run_config import RunConfig
from gdlab.core.descent.plan import make_plan
from gdlab.diagnosis import conditioning, theory
from gdlab.jobs.loading import ProblemLoader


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
    (loaded,) = ProblemLoader().load([config])
    problem, data = loaded.problem, loaded.data
    plan, tol = make_plan(config.settings, problem), config.settings.usual_tol
    known: dict[str, Any] = {
        "name": loaded.name,
        "features": list(problem.names),
        "optimum_theta": None if problem.optimum is None else problem.to_data_units(problem.optimum).tolist(),
        "optimum_cost": problem.optimum_cost,
        "optimizer": plan.settings.optimizer.name,
        "alpha": plan.alpha,
        "tol": tol,
    }
    if data is None or (quadratic := problem.quadratic) is None:
        return Inspection(**known)
    plain, spectrum, limit = (
        theory.plain_descent(quadratic, plan.start),
        quadratic.spectrum,
        plan.alpha_limit(problem),
    )
    best = plain.best_alpha(tol)
    epochs = theory.epochs_without_noise(problem, plan, tol) if limit and plan.alpha < limit.alpha else None
    return Inspection(
        **known,
        source=data.source,
        target=data.target,
        notes=[*data.notes, *conditioning.remarks(problem)],
        rows=problem.m,
        held_out=data.held_out,
        intercept=problem.intercept,
        mean=quadratic.factor.scaling.mean.tolist(),
        std=quadratic.factor.scaling.std.tolist(),
        rank=quadratic.rank,
        largest_curvature=spectrum.largest,
        smallest_curvature=spectrum.smallest,
        condition_number=spectrum.condition_number,
        max_stable_alpha=plain.max_stable_alpha,
        best_alpha=best,
        best_epochs=plain.updates_needed(best, tol),
        batch_size=plan.batching.batch_size,
        alpha_limit=limit.alpha if limit else None,
        alpha_limit_is_exact=limit.exact if limit else None,
        predicted_epochs=epochs,
        predicted_epochs_is_exact=None if epochs is None else theory.is_exact(problem, plan),
    )

"""A problem as read, its optimum, and what theory says about α."""

from dataclasses import dataclass
from typing import Any

from gdlab.config.run_config import RunConfig
from gdlab.core.descent.plan import Plan, make_plan
from gdlab.core.problems.problem import Problem
from gdlab.core.problems.quadratic import Quadratic
from gdlab.core.problems.scores import scores
from gdlab.diagnosis import conditioning, theory
from gdlab.jobs.loading import ProblemLoader
from gdlab.jobs.stored_start import with_stored_starts
from gdlab.records.wide import is_wide, largest

_LEFT_OUT = (
    "The rank, the condition number, the best α and the epochs to expect are left out:"
    " they need an n × n matrix, which is not built for sparse data."
)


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
    wide: dict[str, Any] | None = None
    """On wide sparse data, in place of the features and θ*: its `size` and its `largest` values."""
    source: str | None = None
    target: str | None = None
    notes: list[str] | None = None
    rows: int | None = None
    held_out: int | None = None
    intercept: bool = False
    mean: list[float] | None = None
    std: list[float] | None = None
    rank: int | None = None
    optimum_scores: dict[str, float] | None = None
    largest_curvature: float | None = None
    smallest_curvature: float | None = None
    condition_number: float | None = None
    """These three hold at θ*, and for least squares everywhere."""
    curvature_bound: float | None = None
    """For another loss, the most that the curvature can be anywhere."""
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
    (config,) = with_stored_starts([config], [loaded])
    problem, data = loaded.problem, loaded.data
    plan, tol = make_plan(config.settings, problem), config.settings.usual_tol
    known: dict[str, Any] = {
        "name": loaded.name,
        **_optimum(problem),
        "optimum_cost": problem.optimum_cost,
        "optimizer": plan.settings.optimizer.name,
        "alpha": plan.alpha,
        "tol": tol,
    }
    if data is None:
        return Inspection(**known)
    limit, notes = plan.alpha_limit(problem), [*data.notes, *conditioning.remarks(problem)]
    if squares := problem.least_squares:
        scaling = squares.factor.scaling
        known |= {"mean": scaling.mean.tolist(), "std": scaling.std.tolist(), "rank": squares.rank}
    else:
        notes.append(_LEFT_OUT)
    return Inspection(
        **known,
        **(
            _by_theory(problem.quadratic, problem, plan, tol)
            if problem.quadratic
            else _by_bounds(problem, plan)
        ),
        source=data.source,
        target=data.target,
        notes=notes,
        rows=problem.m,
        held_out=data.held_out,
        intercept=problem.intercept,
        optimum_scores=None if problem.optimum is None else scores(problem, problem.optimum),
        batch_size=plan.batching.batch_size,
        alpha_limit=limit.alpha if limit else None,
        alpha_limit_is_exact=limit.exact if limit else None,
    )


def _optimum(problem: Problem) -> dict[str, Any]:
    theta = None if problem.optimum is None else problem.to_data_units(problem.optimum)
    if not is_wide(problem):
        return {"features": list(problem.names), "optimum_theta": None if theta is None else theta.tolist()}
    found = None if problem.optimum is None else largest(problem, problem.optimum, {"optimum_theta": theta})
    return {"features": [], "optimum_theta": None, "wide": {"size": problem.size, "largest": found}}


def _by_theory(quadratic: Quadratic, problem: Problem, plan: Plan, tol: float) -> dict[str, Any]:
    plain, limit = theory.plain_descent(quadratic, plan.start), plan.alpha_limit(problem)
    best = plain.best_alpha(tol)
    epochs = theory.epochs_without_noise(problem, plan, tol) if limit and plan.alpha < limit.alpha else None
    return _curvatures(quadratic.spectrum.smallest, quadratic.spectrum.largest) | {
        "max_stable_alpha": plain.max_stable_alpha,
        "best_alpha": best,
        "best_epochs": plain.updates_needed(best, tol),
        "predicted_epochs": epochs,
        "predicted_epochs_is_exact": None if epochs is None else theory.is_exact(problem, plan),
    }


def _by_bounds(problem: Problem, plan: Plan) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if (near := conditioning.curvatures_at_optimum(problem)) is not None and near[0] > 0:
        found = _curvatures(float(near[0]), float(near[-1]))
    if problem.curvature_bound:
        found["curvature_bound"] = problem.landscape(plan.start, problem.m).curvature
    return found


def _curvatures(smallest: float, largest: float) -> dict[str, Any]:
    return {
        "smallest_curvature": smallest,
        "largest_curvature": largest,
        "condition_number": largest / smallest,
    }

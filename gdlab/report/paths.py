"""θ's path in the coordinates being optimized: from the history, or recomputed where that is too coarse."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np

from gdlab.core.descent.driver import descend, history_rows
from gdlab.core.descent.history import History
from gdlab.core.descent.plan import Plan, make_plan
from gdlab.core.descent.settings import Settings
from gdlab.core.descent.solution import Solution
from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats
from gdlab.jobs.job import Job
from gdlab.report.figures.paths import ThetaPath
from gdlab.report.figures.scales import thinned
from gdlab.report.figures.series import Series

RECOMPUTED = "Stochastic paths are recomputed with the same seed, to show θ between the recorded checks."
_MOST_ROWS, _MOST_EPOCHS = 2_000_000, 10_000
"""How much of a run is recomputed."""


@dataclass(frozen=True, slots=True)
class _FirstEpochs(Plan):
    """The start of a plan. Its schedule may depend on the whole run's length."""

    whole: Plan

    def alphas(self, updates: Floats) -> Floats:
        return self.whole.alphas(updates)


def path_of(series: Series, job: Job, history: History) -> ThetaPath:
    """`job` and `history` are those of the setting's typical run."""
    problem, noisy = job.problem, job.plan.noisy
    complete = history.theta.shape[1] == problem.size
    parts, covered, label = [], -1, series.label
    if noisy or not complete:
        again = _recomputed(problem, job.plan, history.epoch[-1])
        made, covered = again.history.update <= history.update[-1], again.history.update[-1]
        parts.append((again.history.epoch[made], again.path[made]))
    if complete:
        later = history.update > covered
        parts.append((history.epoch[later], problem.from_data_units(history.theta[later])))
    elif covered < history.update[-1]:
        label += f", to epoch {again.epochs:,.0f}"
    epochs, path = map(np.concatenate, zip(*parts, strict=True))
    rows, diverged = thinned(len(path), 800 if noisy else 5000), series.standing.typical.outcome == "diverged"
    return ThetaPath(label, series.color, path[rows], noisy, diverged, epochs[rows])


def batch_path(job: Job) -> Floats:
    """Plain batch descent from the same start, with an α small enough not to zigzag."""
    settings = Settings.parse({"alpha_scale": 0.2, "init": job.plan.start})
    path = _solve(job.problem, make_plan(settings, job.problem)).path
    return path[thinned(len(path))]


def _recomputed(problem: Problem, plan: Plan, epochs_run: float) -> Solution:
    """With checks as dense as a history can hold."""
    epochs = max(1, min(math.ceil(epochs_run), _MOST_ROWS // problem.m if plan.noisy else _MOST_EPOCHS))
    checks = min(max(history_rows(problem) // epochs, 1), plan.batching.batches)
    start = _FirstEpochs(**{field.name: getattr(plan, field.name) for field in fields(plan)}, whole=plan)
    batching = plan.batching._replace(checks_per_epoch=checks)
    return _solve(
        problem, replace(start, settings=replace(plan.settings, tol=0), batching=batching, epochs=epochs)
    )


def _solve(problem: Problem, plan: Plan) -> Solution:
    return Solution(problem, plan, descend(problem, [plan])[0])

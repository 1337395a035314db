"""θ's path in the coordinates being optimized: from the history, or recomputed where that is too coarse."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gdlab.analysis.figures.cast import Entrant
from gdlab.analysis.figures.paths import Route
from gdlab.analysis.figures.scales import thinned
from gdlab.analysis.report.evidence import Rebuilt
from gdlab.core import monitor
from gdlab.core.driver import HISTORY_CELLS, descend
from gdlab.core.history import History
from gdlab.core.least_squares import LeastSquares
from gdlab.core.plan import Plan, make_plan
from gdlab.core.settings import Settings
from gdlab.core.types import Floats

RECOMPUTED = "Stochastic paths are recomputed with the same seed, to show θ between the recorded checks."
_MOST_ROWS, _MOST_EPOCHS = 2_000_000, 10_000
"""How much of a run is recomputed."""


@dataclass(frozen=True, slots=True)
class _Excerpt(Plan):
    """The first epochs of a plan. A schedule may depend on the whole run's length."""

    whole: Plan

    def alphas(self, updates: Floats) -> Floats:
        return self.whole.alphas(updates)


def route_of(entrant: Entrant, rebuilt: Rebuilt, history: History) -> Route:
    """`rebuilt` and `history` are of the entrant's typical run."""
    problem, noisy = rebuilt.site.problem, rebuilt.plan.pace.noisy
    complete = history.theta.shape[1] == problem.size
    parts, covered, label = [], -1, entrant.label
    if noisy or not complete:
        updates, thetas = _recomputed(rebuilt, history.epoch[-1])
        parts, covered = [thetas[updates <= history.update[-1]]], updates[-1]
    if complete:
        later = history.theta[history.update > covered]
        parts.append(problem.scaling.from_data_units(later) if isinstance(problem, LeastSquares) else later)
    elif covered < history.update[-1]:
        label += f", to epoch {covered / rebuilt.plan.pace.updates_per_epoch:,.0f}"
    path = np.vstack(parts)
    diverged = entrant.standing.typical.outcome == "diverged"
    return Route(label, entrant.color, path[thinned(len(path), 800 if noisy else 5000)], noisy, diverged)


def batch_path(rebuilt: Rebuilt) -> Floats:
    """Plain batch descent from the same start, with an α small enough not to zigzag."""
    site = rebuilt.site
    settings = Settings.parse({"alpha_scale": 0.2, "init": rebuilt.plan.start})
    (result,) = descend(site.problem, site.examples, [make_plan(settings, site.problem, site.examples)])
    path: Floats = result.trace.log[:, monitor.FIRST_THETA :]
    return path[thinned(len(path))]


def _recomputed(rebuilt: Rebuilt, epochs_run: float) -> tuple[Floats, Floats]:
    """The updates made, and θ, at checks as dense as a history can hold."""
    site, plan = rebuilt.site, rebuilt.plan
    pace = plan.pace
    epochs = max(1, min(math.ceil(epochs_run), _MOST_ROWS // site.problem.m if pace.noisy else _MOST_EPOCHS))
    checks = HISTORY_CELLS // (site.problem.size + 5) // epochs
    pace = pace._replace(checks_per_epoch=min(max(checks, 1), pace.updates_per_epoch))
    excerpt = _Excerpt(
        replace(plan.settings, tol=0),
        pace,
        plan.alpha,
        epochs,
        plan.start,
        plan.row_curvature,
        plan.random_code,
        plan,
    )
    (result,) = descend(site.problem, site.examples, [excerpt])
    log = result.trace.log
    return pace.updates_at(log[:, monitor.CHECK]), log[:, monitor.FIRST_THETA :]

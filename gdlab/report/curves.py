"""A setting's stored histories, with what theory predicts for it."""

from collections.abc import Callable

from gdlab.analysis.sources import Sources
from gdlab.core.descent.history import History
from gdlab.core.types import Floats
from gdlab.diagnosis import theory
from gdlab.jobs.job import Job
from gdlab.records.run import Run
from gdlab.report.figures.curves import BY_EPOCH, SettingHistories, View
from gdlab.report.figures.series import Series

MOST_SEEDS = 25
"""A setting's band is drawn from at most this many of its runs."""


def curves_of(series: Series, sources: Sources, view: View = BY_EPOCH) -> SettingHistories | None:
    """A grey setting is only background, for which one seed will do."""
    runs = series.standing.runs[: MOST_SEEDS if series.featured else 1]
    if not (found := [(run, history) for run in runs if (history := sources.history(run))]):
        return None
    one_course = len(runs) == 1 or not (
        series.standing.folds or series.standing.params.get("init") == "random"
    )
    with_theory = view.theory and view.y == "gap" and series.featured and one_course
    job = sources.job(runs[0]) if with_theory else None
    seconds = [_epoch_seconds(*each) for each in found] if view.x == "seconds" else []
    histories = [history for _, history in found]
    return SettingHistories(series, histories, _theory(job) if job else None, seconds)


def _epoch_seconds(run: Run, history: History) -> float:
    """As the leaderboard counts them."""
    return run.metrics["update_seconds"] * max(float(history.update[-1]), 1) / (float(history.epoch[-1]) or 1)


def _theory(job: Job) -> Callable[[Floats], Floats] | None:
    dynamics = theory.steady_dynamics(job.problem, job.plan)
    if type(dynamics) is not theory.Dynamics:
        return None
    updates_per_epoch = (
        job.problem.m / job.plan.batching.batch_size
    )  # A short last batch counts by its share.
    return lambda epochs: dynamics.gap_after(job.plan.alpha, epochs * updates_per_epoch)

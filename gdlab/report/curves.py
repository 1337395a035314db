"""A setting's stored histories, with what theory predicts for it."""

from gdlab.analysis.sources import Sources
from gdlab.diagnosis import theory
from gdlab.report.figures.curves import SettingHistories
from gdlab.report.figures.series import Series

MOST_SEEDS = 25
"""A setting's band is drawn from at most this many of its runs."""


def curves_of(series: Series, sources: Sources) -> SettingHistories | None:
    """A grey setting is only background, for which one seed will do."""
    runs = series.standing.runs[: MOST_SEEDS if series.featured else 1]
    if not (histories := list(filter(None, map(sources.history, runs)))):
        return None
    one_start = len(runs) == 1 or series.standing.params.get("init") != "random"
    job = sources.job(runs[0]) if series.featured and one_start else None
    dynamics = job and theory.steady_dynamics(job.problem, job.plan)
    if job is None or type(dynamics) is not theory.Dynamics:
        return SettingHistories(series, histories)
    updates_per_epoch = (
        job.problem.m / job.plan.batching.batch_size
    )  # A short last batch counts by its share.
    return SettingHistories(
        series, histories, lambda epochs: dynamics.gap_after(job.plan.alpha, epochs * updates_per_epoch)
    )

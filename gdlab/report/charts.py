"""The figures of a leaderboard and of a run, by name. Each reads its data only when it is asked for."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from gdlab.analysis.ranking import Board
from gdlab.analysis.sources import Sources
from gdlab.core.step_size import Limit
from gdlab.data import DatasetConfig, DatasetLoader
from gdlab.jobs.job import Job
from gdlab.records.record import MOST_THETAS, WIDE_FORMAT, Record
from gdlab.records.run import Run
from gdlab.report.curves import curves_of
from gdlab.report.figures.alpha import alpha_chart
from gdlab.report.figures.canvas import INK, Chart
from gdlab.report.figures.classes import classes_fit
from gdlab.report.figures.curves import BY_EPOCH, SettingHistories, View, gap_chart
from gdlab.report.figures.fit import Fit, has_one_column, regression_fit
from gdlab.report.figures.heat_map import heat_map_chart
from gdlab.report.figures.paths import ThetaPath, paths_chart
from gdlab.report.figures.progress import progress_chart
from gdlab.report.figures.series import Series
from gdlab.report.figures.validation import validation_chart
from gdlab.report.paths import RECOMPUTED, batch_path, path_of

MOST_GREY_CURVES = 24

Charts = Mapping[str, Callable[[], Chart | None]]
"""In the page's order. A figure that has nothing to say is None."""


def made(charts: Charts) -> list[Chart]:
    return [chart for make in charts.values() if (chart := make())]


def board_charts(
    board: Board, all_series: Sequence[Series], sources: Sources, view: View = BY_EPOCH
) -> Charts:
    featured, grey = ([item for item in all_series if item.featured is wanted] for wanted in (True, False))

    def limit_of(series: Series) -> Limit | None:
        job = sources.job(series.standing.runs[0])
        return job.plan.alpha_limit(job.problem) if job else None

    @cache
    def all_curves() -> list[SettingHistories]:
        drawn = featured + grey[:: math.ceil(len(grey) / MOST_GREY_CURVES) or 1]
        return list(filter(None, (curves_of(series, sources, view) for series in drawn)))

    charts: Charts = {
        "gap": lambda: gap_chart(all_curves(), board.tol, view) if all_curves() else None,
        "alpha": lambda: alpha_chart(all_series, limit_of),
        "heat-map": lambda: heat_map_chart(all_series),
        "validation": lambda: validation_chart(all_series, all_curves(), view),
        # Normalising changes the landscape, so paths on raw features get a figure of their own.
        "paths": partial(_paths, featured, sources, raw=False),
        "paths-raw": partial(_paths, featured, sources, raw=True),
    }
    if board.by == "val_cost":  # Each model has its own landscape, so α and paths cannot be compared.
        return {name: charts[name] for name in ("validation", "gap")}
    return charts


def run_charts(series: Series, record: Record, sources: Sources, view: View = BY_EPOCH) -> Charts:
    run = series.standing.runs[0]
    if (history := sources.history(run)) is None:
        return {}

    def gap() -> Chart | None:
        curves = curves_of(series, sources, view)
        return gap_chart([curves], run.params.get("tol"), view) if curves else None

    def fit() -> Chart | None:
        job = sources.job(run)
        found = fit_of(job) if job and run.outcome != "diverged" else None
        whole = sources.whole_record(run) if found else None
        return found.chart(np.array(whole.theta)) if found and whole else None

    def paths() -> Chart | None:
        if not _has_path(run, sources) or (job := sources.job(run)) is None:
            return None
        theta_paths, remark = [path_of(series, job, history)], ""
        if theta_paths[0].noisy:
            theta_paths.append(ThetaPath("batch descent", INK, batch_path(job)))
            remark = f"{RECOMPUTED} Batch descent from the same start is computed for comparison."
        return paths_chart(job.problem, theta_paths, "The path of θ", remark)

    charts: Charts = {"progress": partial(progress_chart, record, history)}
    return charts if len(history) == 1 else {**charts, "gap": gap, "fit": fit, "paths": paths}


def fit_of(job: Job) -> Fit | None:
    """A plain function has none."""
    subject, loss, problem = job.config.subject, job.config.loss, job.problem
    if not (isinstance(subject, DatasetConfig) and loss):
        return None
    data = DatasetLoader().load(subject)
    fit = classes_fit if loss.target == "classes" and not has_one_column(data) else regression_fit
    return fit(data, loss.link, None if problem.optimum is None else problem.to_data_units(problem.optimum))


def paths_of(all_series: Sequence[Series], sources: Sources, raw: bool) -> tuple[Job, list[ThetaPath]] | None:
    """Those on raw features or those on normalised ones, with the first one's job."""
    found = [
        (series, job, history)
        for series in all_series
        if series.standing.params.get("dataset.normalize", True) is not raw
        if _has_path(series.standing.typical, sources)
        if (job := sources.job(series.standing.typical))
        if (history := sources.history(series.standing.typical))
    ]
    hidden = [series for series, job, _ in found if job.plan.noisy][2:-1]  # More would be one tangle.
    return (found[0][1], [path_of(*each) for each in found if each[0] not in hidden]) if found else None


def _has_path(run: Run, sources: Sources) -> bool:
    if run.format == WIDE_FORMAT:
        sources.omit(
            f"θ's path is left out: on wide sparse data, a run keeps only {MOST_THETAS} values of it."
        )
    return run.format != WIDE_FORMAT


def _paths(all_series: Sequence[Series], sources: Sources, raw: bool) -> Chart | None:
    if not (found := paths_of(all_series, sources, raw)):
        return None
    job, theta_paths = found
    noisy = any(path.noisy for path in theta_paths)
    remark = f"{RECOMPUTED} Up to three are drawn, each for one seed." if noisy else ""
    chart = paths_chart(job.problem, theta_paths, "The paths of θ", remark)
    return replace(chart, name="paths-raw", title=f"{chart.title} on raw features") if raw else chart

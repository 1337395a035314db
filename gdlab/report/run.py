"""The page for one run."""

from collections.abc import Iterator

import numpy as np

from gdlab.analysis import advice
from gdlab.analysis.commands import commands_for
from gdlab.analysis.ranking import Standing
from gdlab.analysis.rejudging import rejudged
from gdlab.analysis.sources import Sources
from gdlab.data import DatasetConfig, DatasetLoader
from gdlab.records.record import Record, scores_text, verdict
from gdlab.records.run import Run
from gdlab.report.curves import curves_of
from gdlab.report.figures.canvas import INK, Chart
from gdlab.report.figures.classes import classes_chart
from gdlab.report.figures.curves import gap_chart
from gdlab.report.figures.fit import fit_chart, has_one_column
from gdlab.report.figures.paths import ThetaPath, paths_chart
from gdlab.report.figures.progress import progress_chart
from gdlab.report.figures.scales import number
from gdlab.report.figures.series import HUES, Series
from gdlab.report.page import Page, Section
from gdlab.report.paths import RECOMPUTED, batch_path, path_of
from gdlab.report.theta import theta_listing
from gdlab.tracking.lookup import read_record


def run_page(run: Run, sources: Sources) -> Page:
    record, run = read_record(sources.store, run), rejudged(run, None, sources.store)
    standing = Standing([run])
    advice.advise(standing, sources.job)
    epochs = run.metrics.get("epochs", record.epochs)
    headline = record.verdict if epochs is None else verdict(run.outcome, run.goal.tol, epochs)
    section = Section(
        f"{run.label} on {run.problem_name}",
        headline.removesuffix("."),
        " ".join(filter(None, [standing.typical.diagnosis, _ending(record)])),
        commands_for([run])[0],
        [],
        list(filter(None, [theta_listing("Parameters", run, record), *_charts(standing, record, sources)])),
        record.traceback,
    )
    return Page(f"Run {run.id[:8]}", f"In experiment {run.experiment}", [section], sources.omissions, run)


def _ending(record: Record) -> str:
    values = {
        "J": record.cost,
        "J*": record.optimum_cost,
        "gap": record.gap,
        "‖∇‖": record.gradient_norm,
        "validation cost": record.val_cost,
    }
    known = [
        f"{name} = {number(value, 2 if name in ('gap', '‖∇‖') else 7)}"
        for name, value in values.items()
        if value is not None
    ]
    return (
        ""
        if record.cost is None
        else f"At the end, {'; '.join([', '.join(known), *scores_text(record.scores)])}."
    )


def _charts(standing: Standing, record: Record, sources: Sources) -> Iterator[Chart]:
    run = standing.runs[0]
    series = Series(0, standing, run.label, run.label, HUES[0])
    curves = curves_of(series, sources)
    if curves is None:
        return
    (history,) = curves.histories
    yield progress_chart(record, history)
    if len(history) == 1:
        return
    yield gap_chart([curves], run.params.get("tol"))
    if (job := sources.job(run)) is None:
        return
    subject, loss = job.config.subject, job.config.loss
    if isinstance(subject, DatasetConfig) and loss and run.outcome != "diverged":
        data, optimum = DatasetLoader().load(subject), record.optimum_theta
        chart = classes_chart if loss.target == "classes" and not has_one_column(data) else fit_chart
        yield chart(data, loss.link, np.array(record.theta), None if optimum is None else np.array(optimum))
    theta_paths, remark = [path_of(series, job, history)], ""
    if theta_paths[0].noisy:
        theta_paths.append(ThetaPath("batch descent", INK, batch_path(job)))
        remark = f"{RECOMPUTED} Batch descent from the same start is computed for comparison."
    yield paths_chart(job.problem, theta_paths, "The path of θ", remark)

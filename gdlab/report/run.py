"""The page for one run."""

from gdlab.analysis import advice
from gdlab.analysis.commands import commands_for
from gdlab.analysis.ranking import Standing
from gdlab.analysis.rejudging import rejudged
from gdlab.analysis.sources import Sources
from gdlab.records.record import Record, scores_text, verdict
from gdlab.records.run import Run
from gdlab.report.charts import made, run_charts
from gdlab.report.figures.scales import number
from gdlab.report.figures.series import HUES, Series
from gdlab.report.page import Page, Section
from gdlab.report.theta import theta_listing
from gdlab.tracking.lookup import read_record


def run_page(run: Run, sources: Sources) -> Page:
    record, run = read_record(sources.store, run), rejudged(run, None, sources.store)
    standing = Standing([run])
    advice.advise(standing, sources.job)
    epochs = run.metrics.get("epochs", record.epochs)
    headline = record.verdict if epochs is None else verdict(run.outcome, run.goal.tol, epochs)
    charts = made(run_charts(Series(0, standing, run.label, run.label, HUES[0]), record, sources))
    section = Section(
        f"{run.label} on {run.problem_name}",
        headline.removesuffix("."),
        " ".join(filter(None, [standing.typical.diagnosis, _ending(record)])),
        commands_for([run])[0],
        [],
        list(filter(None, [theta_listing("Parameters", run, record), *charts])),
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

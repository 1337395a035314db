"""The page for one run."""

from collections.abc import Iterator

import numpy as np

from gdlab.analysis.figures.canvas import INK, Plate
from gdlab.analysis.figures.cast import HUES, Entrant
from gdlab.analysis.figures.curves import gap_plate
from gdlab.analysis.figures.fit import fit_plate
from gdlab.analysis.figures.paths import Route, paths_plate
from gdlab.analysis.figures.progress import progress_plate
from gdlab.analysis.figures.scales import number
from gdlab.analysis.ranking import Standing
from gdlab.analysis.report.evidence import Evidence
from gdlab.analysis.report.page import Listing, Page, Row, Section, top_rows
from gdlab.analysis.report.routes import RECOMPUTED, batch_path, route_of
from gdlab.data import DatasetConfig, Loader
from gdlab.tracking.lookup import read_record
from gdlab.tracking.record import Record, Run


def run_page(run: Run, evidence: Evidence) -> Page:
    record = read_record(evidence.store, run)
    section = Section(
        f"{run.label} on {run.problem_name}",
        record.verdict.removesuffix("."),
        " ".join(filter(None, [record.diagnosis, _ending(record)])),
        run.command,
        [],
        _theta_listing(record),
        list(_plates(run, record, evidence)),
        record.traceback,
    )
    return Page(f"Run {run.id[:8]}", f"In experiment {run.experiment}", [section], evidence.omissions, run)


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
    return "" if record.cost is None else f"At the end, {', '.join(known)}."


def _theta_listing(record: Record) -> Listing | None:
    if record.theta is None:
        return None
    columns = {
        "θ": record.theta,
        "θ*": record.optimum_theta,
        "θ, normalised": record.theta_normalized if record.preprocessing else None,
    }
    known = {heading: values for heading, values in columns.items() if values}
    names = ["(intercept)"] * (len(record.theta) - len(record.features)) + record.features
    rows = [
        Row([name, *(number(value, 7) for value in values)], prominent=index < top_rows(len(names)))
        for index, (name, *values) in enumerate(zip(names, *known.values(), strict=True))
    ]
    return Listing("Parameters", ["", *known], rows)


def _plates(run: Run, record: Record, evidence: Evidence) -> Iterator[Plate]:
    entrant = Entrant(0, Standing([run]), (), HUES[0])
    trajectory = evidence.trajectory(entrant)
    if trajectory is None:
        return
    (history,) = trajectory.histories
    yield progress_plate(record, history)
    if len(history) == 1:
        return
    yield gap_plate([trajectory], run.params.get("tol"))
    if (rebuilt := evidence.rebuilt(run)) is None:
        return
    subject = rebuilt.config.subject
    if isinstance(subject, DatasetConfig) and run.outcome != "diverged":
        theta, optimum = np.array(record.theta), np.array(record.optimum_theta)
        yield fit_plate(Loader().load(subject), theta, optimum)
    routes, remark = [route_of(entrant, rebuilt, history)], ""
    if routes[0].noisy:
        routes.append(Route("batch descent", INK, batch_path(rebuilt)))
        remark = f"{RECOMPUTED} Batch descent from the same start is computed for comparison."
    yield paths_plate(rebuilt.site.problem, routes, "The path of θ", remark)

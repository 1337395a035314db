"""`gdlab report`: one offline page with its figures, saved as files and logged to MLflow."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from gdlab.analysis.sources import Sources
from gdlab.digests import digest
from gdlab.errors import StoreError
from gdlab.records.run import Run
from gdlab.report import files
from gdlab.report.figures.canvas import Format, encode, shrunk
from gdlab.report.figures.fonts import missing_notes
from gdlab.report.figures.layout import NARROW, WIDE
from gdlab.report.page import render
from gdlab.report.run import run_page
from gdlab.report.sweep import sweep_page
from gdlab.tracking import Store


@dataclass(frozen=True)
class Written:
    page: Path
    figures: list[Path]
    notes: list[str]


def write_report(
    store: Store,
    target: str | Run,
    output: str | None = None,
    figure_format: Format = "png",
    *,
    data: Path | None = None,
    trust: bool = False,
) -> Written:
    """`target` is an experiment's name or one run. `data` is where the data is now, if it has moved."""
    sources = Sources(store, data, trust)
    if isinstance(target, Run):
        page, name, artifacts = run_page(target, sources), f"run-{target.id[:8]}", "report"
    else:
        page, name, artifacts = sweep_page(target, sources), _file_name(target), "sweep-report"
    wide, narrow, figures = {}, {}, []
    for chart in page.charts:
        figures.append(chart.figure(WIDE))
        wide[chart.name] = encode(figures[-1], WIDE, figure_format)
        narrow[chart.name] = shrunk(encode(chart.figure(NARROW), NARROW))
    page = replace(page, omissions=[*page.omissions, *missing_notes(figures)])
    html = render(page, wide, narrow, figure_format).encode()

    path = files.page_path(output, name)
    paths = files.save(path, html, {f"{chart}.{figure_format}": image for chart, image in wide.items()})
    try:
        # Only the page, which holds the figures: a store deletes nothing, so their files would go stale.
        store.write_artifacts(page.run.id, {f"{artifacts}/report.html": html})
        note = f"Logged to MLflow in {artifacts}/ of run {page.run.id[:8]} ({page.run.label})."
    except StoreError as error:
        note = f"The report is not logged to MLflow. {error}"
    return Written(path, paths, [*page.omissions, note])


def _file_name(experiment: str) -> str:
    """A name that had to change gets a digest, so that two experiments never share a file."""
    safe = re.sub(r"[^\w-]+", "-", experiment)[:50].strip("-")
    return safe if safe == experiment else f"{safe or 'experiment'}-{digest(experiment.encode())[:6]}"

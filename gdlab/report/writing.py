"""`gdlab report`: one offline page with its figures, saved as files and logged to MLflow."""

import re
from dataclasses import dataclass
from pathlib import Path

from gdlab.analysis.sources import Sources
from gdlab.digests import digest
from gdlab.errors import InputError, StoreError
from gdlab.records.run import Run
from gdlab.report.figures.canvas import Format, encode
from gdlab.report.page import render
from gdlab.report.run import run_page
from gdlab.report.sweep import sweep_page
from gdlab.tracking import Store

FOLDER = Path("outputs/reports")


@dataclass(frozen=True)
class Written:
    page: Path
    figures: list[Path]
    notes: list[str]


def write_report(
    store: Store,
    target: str | Run,
    output: Path | None = None,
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
    images = {chart.name: encode(chart.figure, figure_format) for chart in page.charts}
    html = render(page, images, figure_format).encode()

    path = (output or FOLDER).expanduser()
    path = path / f"{name}.html" if output is None or path.is_dir() else path
    files = {f"{chart}.{figure_format}": image for chart, image in images.items()}
    figures = {path.with_name(f"{path.stem}-{file}"): image for file, image in files.items()}
    _save({path: html, **figures})

    logged = {f"{artifacts}/{file}": content for file, content in {"report.html": html, **files}.items()}
    try:
        store.write_artifacts(page.run.id, logged)
        note = f"Logged to MLflow in {artifacts}/ of run {page.run.id[:8]} ({page.run.label})."
    except StoreError as error:
        note = f"The report is not logged to MLflow. {error}"
    return Written(path, list(figures), [*page.omissions, note])


def _file_name(experiment: str) -> str:
    """A name that had to change gets a digest, so that two experiments never share a file."""
    safe = re.sub(r"[^\w-]+", "-", experiment)[:50].strip("-")
    return safe if safe == experiment else f"{safe or 'experiment'}-{digest(experiment.encode())[:6]}"


def _save(files: dict[Path, bytes]) -> None:
    for path, content in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Choose another place with --output."
            ) from error

"""The commands `run` and `sweep`, from Python."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from gdlab.config.request import Request, compose_points, make_request
from gdlab.study.study import carry_out
from gdlab.study.watcher import Watcher
from gdlab.tracking.record import Record


def run(overrides: str | Sequence[str] = (), config_dir: str | Path | None = None) -> Record:
    """Make one tracked run, as `gdlab run` does, and return its record."""
    request = _request(overrides, config_dir, sweep=False)
    return carry_out(request, Watcher(), records=True, plots=request.harness.plots).records[0]


def sweep(overrides: str | Sequence[str] = (), config_dir: str | Path | None = None) -> list[Record]:
    """Make a grid of tracked runs, as `gdlab sweep` does, and return their records in the grid's order."""
    return carry_out(_request(overrides, config_dir, sweep=True), Watcher(), records=True).records


def _request(overrides: str | Sequence[str], config_dir: str | Path | None, sweep: bool) -> Request:
    texts = shlex.split(overrides) if isinstance(overrides, str) else overrides
    folder = None if config_dir is None else Path(config_dir)
    return make_request(compose_points(texts, folder, sweep=sweep), folder)

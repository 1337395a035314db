"""The commands `run` and `sweep`, from Python."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from gdlab.config.harness import Harness
from gdlab.config.request import compose_points, parse_points
from gdlab.config.run_config import RunConfig
from gdlab.records.record import Record
from gdlab.study.progress import Progress
from gdlab.study.study import carry_out


def run(overrides: str | Sequence[str] = (), config_dir: str | Path | None = None) -> Record:
    """Make one tracked run, as `gdlab run` does, and return its record."""
    return carry_out(
        *_request(overrides, config_dir, sweep=False), Progress(), records=True, single=True
    ).records[0]


def sweep(overrides: str | Sequence[str] = (), config_dir: str | Path | None = None) -> list[Record]:
    """Make a grid of tracked runs, as `gdlab sweep` does, and return their records in the grid's order."""
    return carry_out(*_request(overrides, config_dir, sweep=True), Progress(), records=True).records


def _request(
    overrides: str | Sequence[str], config_dir: str | Path | None, sweep: bool
) -> tuple[list[RunConfig], Harness]:
    texts = shlex.split(overrides) if isinstance(overrides, str) else overrides
    folder = None if config_dir is None else Path(config_dir)
    return parse_points(compose_points(texts, folder, sweep=sweep), folder)

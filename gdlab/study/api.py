"""The commands `run` and `sweep`, from Python."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from gdlab.config.folders import ConfigSource
from gdlab.config.harness import Harness
from gdlab.config.request import compose_points, parse_points
from gdlab.config.run_config import RunConfig
from gdlab.errors import InputError
from gdlab.records.record import Record
from gdlab.study.progress import Progress
from gdlab.study.study import carry_out


def run(
    overrides: str | Sequence[str] = (), config_dir: str | Path | None = None, config_name: str | None = None
) -> Record:
    """Make one tracked run, as `gdlab run` does, and return its record."""
    request = _request(overrides, ConfigSource.of(config_dir, name=config_name), sweep=False)
    return carry_out(*request, Progress(), records=True, single=True).records[0]


def sweep(
    overrides: str | Sequence[str] = (), config_dir: str | Path | None = None, config_name: str | None = None
) -> list[Record]:
    """Make a grid of tracked runs, as `gdlab sweep` does, and return their records in the grid's order."""
    request = _request(overrides, ConfigSource.of(config_dir, name=config_name), sweep=True)
    return carry_out(*request, Progress(), records=True).records


def _request(
    overrides: str | Sequence[str], source: ConfigSource, sweep: bool
) -> tuple[list[RunConfig], Harness]:
    texts = _words(overrides) if isinstance(overrides, str) else overrides
    return parse_points(compose_points(texts, source, sweep=sweep), source)


def _words(line: str) -> list[str]:
    """As a POSIX shell splits them, except that on Windows a backslash is part of a path."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if sys.platform == "win32" else lexer.escape
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"Cannot read the overrides {line!r}: {str(error).lower()}.") from error

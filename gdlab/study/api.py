"""The commands `run` and `sweep`, from Python."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from gdlab.config.folders import ConfigSource
from gdlab.config.request import Request, compose_points, open_sweep, parse_points
from gdlab.errors import InputError
from gdlab.records.record import Record
from gdlab.study.progress import Progress
from gdlab.study.study import carry_out


def run(
    overrides: str | Sequence[str] = (), config_dir: str | Path | None = None, config_name: str | None = None
) -> Record:
    """Make one tracked run, as `gdlab run` does, and return its record."""
    source = ConfigSource.of(config_dir, name=config_name)
    request = Request.of(*parse_points(compose_points(_words(overrides), source, sweep=False), source))
    return carry_out(request, Progress(), records=True, single=True).records[0]


def sweep(
    overrides: str | Sequence[str] = (), config_dir: str | Path | None = None, config_name: str | None = None
) -> list[Record]:
    """Make a grid of tracked runs, as `gdlab sweep` does, and return their records in the grid's order."""
    with open_sweep(_words(overrides), ConfigSource.of(config_dir, name=config_name)) as request:
        return carry_out(request, Progress(), records=True).records


def _words(line: str | Sequence[str]) -> Sequence[str]:
    """As a POSIX shell splits them, except that on Windows a backslash is part of a path."""
    if not isinstance(line, str):
        return line
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if sys.platform == "win32" else lexer.escape
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"Cannot read the overrides {line!r}: {str(error).lower()}.") from error

"""Printing: results go to stdout; progress, notices and errors to stderr. Users' text is never markup."""

import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import typer

from gdlab.config import secrets
from gdlab.errors import GdlabError, Interrupted
from gdlab.study.progress import Progress

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress as Bar

_QUIET_SECONDS = 1.0
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def say(text: str = "", style: str | None = None) -> None:
    console().print(printable(text), style=style)


def notice(text: str, style: str = "yellow") -> None:
    from gdlab.tracking.redaction import redact

    console(stderr=True).print(printable(redact(secrets.scrub(text))), style=style)


def say_json(document: Any) -> None:
    import orjson

    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    try:
        sys.stdout.buffer.write(orjson.dumps(document, option=options))
    except orjson.JSONEncodeError as error:  # Such as a file name that is not UTF-8
        notice(f"Error: the answer cannot be written as JSON: {error}.", "red")
        raise typer.Exit(1) from None


def say_table(
    headings: Sequence[str],
    rows: Sequence[Sequence[str]],
    *,
    left: Sequence[int] = (0,),
    styles: Sequence[str | None] = (),
) -> None:
    """Numbers go right and the `left` columns left. No cell is ever cut to fit the terminal."""
    from rich.cells import cell_len

    lines = [[" ".join(cell.split()) for cell in line] for line in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lefts = {index % len(widths) for index in left}
    for line, style in zip(lines, ["dim", *(styles or [None] * len(rows))], strict=True):
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            cell + pad if index in lefts else pad + cell
            for index, (cell, pad) in enumerate(zip(line, pads, strict=True))
        ]
        if any(line):
            say(f"  {'  '.join(cells)}".rstrip(), style)


class ProgressBar(Progress):
    """Appears once the work has taken a second."""

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._total = self._ended = 0
        self._partial = 0.0
        self._bar: Bar | None = None

    def notice(self, text: str) -> None:
        notice(text)

    def expect(self, runs: int) -> None:
        self._total += runs
        self._draw()

    def ended(self, runs: int) -> None:
        self._ended += runs
        self._partial = max(self._partial - runs, 0.0)
        self._draw()

    def under_way(self, runs: float) -> None:
        self._partial = runs
        self._draw()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def _draw(self) -> None:
        if self._bar is None:
            if time.monotonic() - self._started < _QUIET_SECONDS or not console(stderr=True).is_terminal:
                return
            from rich.progress import Progress as Bar

            self._bar = Bar(
                console=console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=4
            )
            self._bar.add_task("")
            self._bar.start()
        done = f"{self._ended:,} of {self._total:,} runs"
        self._bar.update(
            self._bar.task_ids[0], description=done, total=self._total, completed=self._ended + self._partial
        )


@contextmanager
def explained() -> Iterator[Progress]:
    """Run a command: with a progress bar, and with one message and an exit status for what goes wrong."""
    secrets.forget()
    bar = ProgressBar()
    try:
        try:
            yield bar
        finally:
            bar.close()
    except GdlabError as error:
        notice(f"Error: {error}", "red")
        raise typer.Exit(error.exit_status) from None
    except KeyboardInterrupt as interruption:
        plain = "Interrupted. Run the same command again to go on."
        notice(str(interruption) if isinstance(interruption, Interrupted) else plain)
        raise typer.Exit(130) from None
    except MemoryError:
        notice("Error: out of memory. Use fewer rows or columns, or fewer workers (parallel.n_jobs).", "red")
        raise typer.Exit(1) from None
    except BrokenPipeError:
        raise
    except OSError as error:
        notice(
            f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else "."), "red"
        )
        raise typer.Exit(1) from None

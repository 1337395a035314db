"""What runs in a worker process. It imports the core and nothing else of gdlab's."""

import os
import shutil
import signal
import threading
import time
import traceback
from dataclasses import dataclass

from gdlab.core.code import solver_digest
from gdlab.core.driver import Descent
from gdlab.core.examples import Examples
from gdlab.core.plan import Plan, Problem
from gdlab.core.result import Trace
from gdlab.errors import GdlabError

HISTORY_CELLS = 2**15
"""Part of the record format: it fixes which checks `history.csv` keeps."""
SLICE_SECONDS = 2.0


@dataclass(frozen=True)
class Failure:
    message: str
    traceback: str | None = None


@dataclass(frozen=True)
class Slice:
    """What came of a spell of work on one group of runs."""

    ticket: int
    traces: dict[int, Trace]
    descent: Descent | None
    """The unfinished runs, if any."""
    seconds: float = 0.0
    failure: Failure | None = None


def work(
    problem: Problem,
    examples: Examples | None,
    ticket: int,
    runs: dict[int, Plan] | Descent,
    deadline: float,
    solver: str,
) -> Slice:
    """Advance the runs until they end or the deadline passes, so that finished ones reach the store soon."""
    traces: dict[int, Trace] = {}
    try:
        if solver != solver_digest():
            raise GdlabError("The worker has another version of gdlab. Install the same one everywhere.")
        descent = (
            runs if isinstance(runs, Descent) else Descent(problem, runs, HISTORY_CELLS, always_timed=True)
        )
        deadline, before = min(deadline, time.time() + SLICE_SECONDS), descent.seconds
        while descent.plans:
            traces |= descent.advance(problem, examples)
            if time.time() >= deadline:
                break
    except Exception as error:
        message = str(error) if isinstance(error, GdlabError) else f"{type(error).__name__}: {error}"
        return Slice(ticket, traces, None, failure=Failure(message, traceback.format_exc()))
    return Slice(ticket, traces, descent if descent.plans else None, descent.seconds - before)


def follow_parent(parent: int, scratch: str) -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

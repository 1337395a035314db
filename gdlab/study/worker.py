"""What runs in a worker process. It imports the core and nothing else of gdlab's."""

import marshal
import os
import pickle
import signal
import threading
import time
import traceback
from dataclasses import dataclass, field, replace
from types import CodeType
from typing import Any, Self

from joblib.externals.loky.backend import reduction

from gdlab.core.compiling import one_blas_thread, solver_digest
from gdlab.core.driver import Descent
from gdlab.core.examples import Examples
from gdlab.core.plan import Plan, Problem
from gdlab.core.result import Trace
from gdlab.errors import GdlabError

HISTORY_CELLS = 2**15
"""Part of the record format: it fixes which checks `history.csv` keeps."""

# The user's code travels by value. Left to cloudpickle it would lose its file's name, which errors need.
reduction.register(CodeType, lambda code: (marshal.loads, (marshal.dumps(code),)))


@dataclass(frozen=True)
class Order:
    """A spell of work on one group of runs."""

    ticket: int
    problem: Problem
    examples: Examples | None
    runs: dict[int, Plan] | Descent
    deadline: float
    solver: str = field(default_factory=solver_digest)


@dataclass(frozen=True)
class Failure:
    message: str
    traceback: str | None = None

    @classmethod
    def of(cls, error: BaseException) -> Self:
        """Numba wraps a Ctrl-C that strikes inside it, which is raised again here."""
        cause: BaseException | None = error
        while cause := cause and cause.__context__:
            if isinstance(cause, KeyboardInterrupt):
                raise cause
        message = str(error) if isinstance(error, GdlabError) else f"{type(error).__name__}: {error}"
        return cls(message, "".join(traceback.format_exception(error)))


@dataclass(frozen=True)
class Slice:
    """What came of an order."""

    ticket: int
    traces: dict[int, Trace]
    descent: Descent | None = None
    """The unfinished runs, if any."""
    seconds: float = 0.0
    failure: Failure | None = None


def work(order: Order) -> Slice:
    """Advance the runs until they end or the deadline passes, so that finished ones reach the store soon."""
    traces: dict[int, Trace] = {}
    try:
        if order.solver != solver_digest():
            raise GdlabError("The worker has another version of gdlab. Install the same one everywhere.")
        with one_blas_thread():
            descent = order.runs
            if not isinstance(descent, Descent):
                descent = Descent(order.problem, descent, HISTORY_CELLS, always_timed=True)
            before = descent.seconds
            while descent.plans:
                traces |= descent.advance(order.problem, order.examples)
                if time.time() >= order.deadline:
                    break
    except (Exception, SystemExit) as error:
        return Slice(order.ticket, traces, failure=Failure.of(error))
    return Slice(order.ticket, traces, descent if descent.plans else None, descent.seconds - before)


def work_remotely(parcel: bytes, seconds: float, **data: Any) -> bytes:
    """`work` on another machine, which has its own clock and holds the order's data already."""
    order = replace(pickle.loads(parcel), deadline=time.time() + seconds, **data)
    return pickled(work(order))


def pickled(item: Order | Slice) -> bytes:
    return bytes(reduction.dumps(item))


def follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

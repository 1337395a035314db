"""What runs in a worker process. It imports the core and nothing else of gdlab's."""

import inspect
import marshal
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import CodeType
from typing import Any, Self

import psutil
from joblib.externals.loky.backend import reduction

from gdlab.core.descent.driver import Group
from gdlab.core.descent.solution import Trace
from gdlab.core.jit.compiling import solver_digest
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.problem import Problem
from gdlab.core.threads import one_blas_thread
from gdlab.errors import GdlabError
from gdlab.plugins.importing import is_users_file

# The user's code travels by value. Left to cloudpickle it would lose its file's name, which errors need.
reduction.register(CodeType, lambda code: (marshal.loads, (marshal.dumps(code),)))


def _reduce_cached(function: Any) -> Any:
    """Pickle names a cached function by its module, which a worker may be unable to import."""
    inner = function.__wrapped__
    if not (inspect.isfunction(inner) and is_users_file(inner.__code__.co_filename)):
        return function.__qualname__
    return _cached, (inner, function.cache_parameters())


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


reduction.register(type(lru_cache(print)), _reduce_cached)


@dataclass(frozen=True)
class Task:
    """Advance one group of runs until a deadline."""

    ticket: int
    problem: Problem
    examples: Examples | None
    group: Group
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
class Reply:
    """What came of a task."""

    ticket: int
    traces: dict[int, Trace]
    group: Group | None = None
    """The unfinished runs, if any."""
    seconds: float = 0.0
    failure: Failure | None = None


def work(task: Task) -> Reply:
    """Advance the runs until they end or the deadline passes, so that finished ones reach the store soon."""
    traces: dict[int, Trace] = {}
    group, before = task.group, task.group.seconds
    try:
        if task.solver != solver_digest():
            raise GdlabError("The worker has another version of gdlab. Install the same one everywhere.")
        group.problem = task.problem.with_examples(task.examples)
        with one_blas_thread():
            while group.plans:
                traces |= group.advance()
                if time.time() >= task.deadline and group.can_pause:
                    break
    except (Exception, SystemExit) as error:
        return Reply(task.ticket, traces, failure=Failure.of(error))
    return Reply(task.ticket, traces, group if group.plans else None, group.seconds - before)


def work_remotely(payload: bytes, seconds: float, **data: Any) -> bytes:
    """`work` on another machine, which has its own clock and holds the task's data already."""
    task = replace(pickle.loads(payload), deadline=time.time() + seconds, **data)
    return pickled(work(task))


def pickled(item: Task | Reply) -> bytes:
    return bytes(reduction.dumps(item))


def follow_parent(parent: int, context: str) -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends. Another `context` gets new workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            # Windows goes on naming a dead parent, and elsewhere a dead one may linger as a zombie.
            while process.is_running() and (sys.platform == "win32" or os.getppid() == parent):
                time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

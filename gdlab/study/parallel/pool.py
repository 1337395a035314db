"""Where joblib sends the work: what any pool of workers does, and the pool on this machine."""

import multiprocessing.resource_tracker
import os
import re
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from pickle import PicklingError
from typing import Any, Protocol

from joblib import Parallel, cpu_count, delayed, parallel_config
from joblib.externals.loky.backend import resource_tracker

from gdlab.core.problems.examples import Examples
from gdlab.errors import GdlabError
from gdlab.study.parallel.worker import Reply, Task, follow_parent, work

Replies = Generator[Reply, None, None]

_SHARED_CELLS = 2**17
"""Rows beyond this many numbers reach local workers as one shared file."""
_CLEANER = """
import os, sys, tempfile
with tempfile.TemporaryDirectory(prefix="gdlab-rows-") as folder:
    os.write(1, os.fsencode(folder) + b"\\n")
    sys.stdin.read()
"""


class WorkerDied(Exception):
    """The tasks that have not come back never will. The message is the cause, if one is known."""


class Pool(Protocol):
    context: str
    """What the user's code can see of the process. Workers that were started under another are replaced."""

    def count_workers(self) -> int: ...

    def share(self, examples: Examples) -> None:
        """Get ready for tasks on these rows."""

    def run(self, tasks: Iterator[Task], /) -> Replies:
        """Carry out the tasks, taking each only when a worker will soon be free."""


class Local:
    """Worker processes on this machine, started when first used."""

    def __init__(self, n_jobs: int, resources: ExitStack) -> None:
        self._workers = local_workers(n_jobs)
        self._resources, self.context = resources, ""

    def count_workers(self) -> int:
        return self._workers

    def share(self, examples: Examples) -> None:
        if (examples.nonzeros or examples.count * examples.width) > _SHARED_CELLS:
            path = self._scratch / f"{os.urandom(8).hex()}.npy"
            weakref.finalize(examples, _remove, path)
            try:
                examples.move_to_disk(path)
            except OSError as error:
                raise GdlabError(
                    f"The workers' copy of the data cannot be written to {self._scratch.parent}: is that "
                    "disk full? Point TMPDIR at a folder with more room, or set parallel.n_jobs=1."
                ) from error

    def run(self, tasks: Iterator[Task]) -> Replies:
        workers = max(2, self._workers)  # Given one, joblib would work in this process.
        try:
            with (
                parallel_config("loky", initializer=follow_parent, initargs=(os.getpid(), self.context)),
                _signals_deferred(),
            ):
                replies = stream(work, tasks, workers, max_nbytes=None)
            yield from replies
        except BrokenExecutor as error:
            codes = re.search(r"exit codes of the workers are \{(.*)\}", str(error))
            raise WorkerDied(codes[1] if codes else "") from error
        except PicklingError as error:
            raise unsendable(str(error.__cause__ or error).strip('"\n').splitlines()[-1]) from error

    @cached_property
    def _scratch(self) -> Path:
        """A temporary folder. A helper process removes it when this one ends, even if it is killed."""
        cleaner = self._resources.enter_context(
            subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _CLEANER],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        )
        if not (name := cleaner.stdout and cleaner.stdout.readline().rstrip()):
            raise GdlabError("No temporary folder can be made. Set TMPDIR to one, or parallel.n_jobs=1.")
        return Path(os.fsdecode(name))


def local_workers(n_jobs: int) -> int:
    return int(cpu_count()) if n_jobs == -1 else n_jobs


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows refuses while a worker has it open; it then goes with its folder.
        path.unlink()


def stream(function: Callable[[Task], Any], tasks: Iterator[Task], workers: int, **options: Any) -> Any:
    """The function's result for each task, as soon as it is there."""
    parallel = Parallel(workers, return_as="generator_unordered", batch_size=1, **options)
    return parallel(delayed(function)(task) for task in tasks)


def unsendable(cause: object) -> GdlabError:
    return GdlabError(
        f"Your code cannot be sent to a worker ({cause}). Keep open files, locks and the like out of"
        " the globals that it uses, or work in one process with parallel.n_jobs=1."
    )


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM while workers are launched; the workers start with Ctrl-C blocked."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    with ExitStack() as restore:
        restore.callback(lambda: signal.raise_signal(caught[0]) if caught else None)
        for number in (signal.SIGINT, signal.SIGTERM):
            handler = signal.signal(number, lambda number, _: caught.append(number))
            restore.callback(signal.signal, number, handler)
        # Launching these would lift the block.
        multiprocessing.resource_tracker.ensure_running()
        resource_tracker.ensure_running()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield

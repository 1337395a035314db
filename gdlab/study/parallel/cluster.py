"""A Dask cluster as a pool of workers.

joblib drives one thread for each of the cluster's, which hands tasks to that worker and no other.
With joblib's own Dask backend a lost task is awaited for ever, and Dask would pass a run that crashes
from worker to worker, and drop copies of the data between rounds.
"""

import logging
import pickle
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any

from gdlab.core.problems.examples import Examples
from gdlab.errors import GdlabError, InputError
from gdlab.study.parallel.pool import Replies, WorkerDied, stream, unsendable
from gdlab.study.parallel.worker import Failure, Reply, Task, pickled, work_remotely
from gdlab.study.progress import Progress
from gdlab.tracking.client.calls import call_each

CONNECT_SECONDS = 5
SILENCE_SECONDS = 30
QUEUE_SECONDS = 600
"""How long to wait for a first worker, which may be in a batch system's queue."""


class Cluster:
    def __init__(self, address: str, resources: ExitStack, progress: Progress) -> None:
        try:
            import distributed
        except ImportError as error:
            raise InputError(
                "parallel.backend=dask needs gdlab's extra: pip install '.[cluster]'."
            ) from error
        self._dask: Any = distributed
        self._address, self._progress, self.context = address, progress, ""
        self._copies: dict[object, dict[str, Any]] = {}
        """For each problem and each set of rows, its future on every worker that has it."""
        self._sending = threading.Lock()

        # Dask logs a traceback for each fault that is explained here.
        for handler in logging.getLogger("distributed").handlers:
            resources.callback(handler.setLevel, handler.level)
            handler.setLevel(logging.CRITICAL + 1)
        connect = partial(self._dask.Client, timeout=CONNECT_SECONDS, set_as_default=False)
        try:
            # Dask's own timeout does not cover a port that accepts the call and says nothing.
            [self._client] = call_each(connect, [address], 1.5 * CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {address}. Check parallel.address.") from error
        resources.callback(self._close)

    def count_workers(self) -> int:
        return len(self._await_threads())

    def share(self, examples: Examples) -> None:
        """Rows go to a worker with its first task on them."""

    def run(self, given: Iterator[Task], /) -> Replies:
        idle: SimpleQueue[str] = SimpleQueue()
        for worker in (threads := self._await_threads()):
            idle.put(worker)
        died = False
        # No further task is taken once a worker has died.
        tasks = iter(lambda: None if died else next(given, None), None)
        for reply in stream(partial(self._attempt, idle), tasks, len(threads), backend="threading"):
            if reply:
                yield reply
            else:
                died = True
        if died:
            self._copies.clear()  # Dask forgets the copies of what a dead worker was sent.
            raise WorkerDied

    def _attempt(self, idle: SimpleQueue[str], task: Task) -> Reply | None:
        """None if a worker's death cost the task."""
        worker = idle.get()
        try:
            return self._outcome(self._submit(task, worker))
        except GdlabError:
            raise
        except (OSError, CancelledError, self._dask.KilledWorker):
            self._threads()
            return None
        except Exception as error:
            alive = worker in self._threads()
            return Reply(task.ticket, {}, failure=Failure.of(error)) if alive else None
        finally:
            idle.put(worker)

    def _submit(self, task: Task, worker: str) -> Any:
        data: dict[str, Any] = {"problem": task.problem, "examples": task.examples} if task.examples else {}
        try:
            bare_task = pickled(replace(task, **dict.fromkeys(data)))  # type: ignore[arg-type]
        except (TypeError, ValueError, pickle.PicklingError) as error:
            raise unsendable(error) from error
        copies = {name: self._copy(item, worker) for name, item in data.items()}
        # What is scattered dies with its worker, so Dask cancels the task and does not try it again.
        payload, seconds = self._scatter(bare_task, worker), task.deadline - time.time()
        return self._client.submit(work_remotely, payload, seconds, **copies, workers=[worker], pure=False)

    def _outcome(self, future: Any) -> Reply:
        while True:
            try:
                reply: Reply = pickle.loads(future.result(timeout=1))
                return reply
            except TimeoutError:
                self._threads()

    def _copy(self, item: object, worker: str) -> Any:
        """Only the first worker gets it from here. The others fetch it, and keep it as their own result."""
        with self._sending:
            copies = self._copies.setdefault(item, {})
            if not copies:
                copies[worker] = self._scatter(item, worker)
            elif worker not in copies:
                first = next(iter(copies.values()))
                copies[worker] = self._client.submit(lambda same: same, first, workers=[worker], pure=False)
            return copies[worker]

    def _scatter(self, item: object, worker: str) -> Any:
        return self._client.scatter([item], workers=[worker], hash=False, timeout=0.1)[0]

    def _threads(self) -> list[str]:
        """Each worker's address, once for each of its threads. Raises if the scheduler is gone."""
        with suppress(OSError, CancelledError):
            if self._client.status == "running":
                counts = self._client.nthreads(callback_timeout=SILENCE_SECONDS)
                return [worker for worker, count in counts.items() for _ in range(count)]
        raise self._stop("no longer answers")

    def _await_threads(self) -> list[str]:
        if not (threads := self._threads()):
            self._progress.notice(f"The Dask scheduler at {self._address} has no workers. Waiting for one…")
            demand = self._client.submit(int, pure=False)  # An adaptive cluster grows only for a task.
            deadline = time.monotonic() + QUEUE_SECONDS
            while not (threads := self._threads()):
                if time.monotonic() > deadline:
                    raise self._stop(f"has had no workers for {QUEUE_SECONDS / 60:g} minutes")
                time.sleep(0.1)
            demand.release()
        return threads

    def _stop(self, what: str) -> GdlabError:
        return GdlabError(
            f"The Dask scheduler at {self._address} {what}. "
            "Finished runs are kept; run the same command again to go on."
        )

    def _close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=1)

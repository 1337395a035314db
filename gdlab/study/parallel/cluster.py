"""A Dask cluster as a pool of workers.

joblib drives one thread for each of the cluster's, which hands tasks to that worker and no other.
With joblib's own Dask backend a lost task is awaited for ever, and Dask would pass a run that crashes
from worker to worker, and drop copies of the data between rounds.
"""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any, Literal

from gdlab.core.problems.examples import Examples
from gdlab.errors import GdlabError, InputError
from gdlab.study.parallel.copies import Copies, scatter
from gdlab.study.parallel.pool import Replies, WorkerDied, stream, unsendable
from gdlab.study.parallel.worker import Failure, Reply, Task, pickled, work_remotely
from gdlab.study.progress import Progress
from gdlab.tracking.client.calls import call_each

CONNECT_SECONDS = 5
SILENCE_SECONDS = 30
HEARTBEAT_SECONDS = 15.0
"""How long a worker may go unheard. A busy one is heard twice a second, also while it compiles."""
_POLL_SECONDS = 0.5
QUEUE_SECONDS = 600
"""How long to wait for a first worker, which may be in a batch system's queue."""

Outcome = Reply | Literal["died", "silent"]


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
        self._patience = HEARTBEAT_SECONDS
        self._workers: dict[str, int] = {}
        self._looking, self._looked = threading.Lock(), 0.0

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
        self._copies = Copies(self._client)

    def count_workers(self) -> int:
        return len(self._await_threads())

    def share(self, examples: Examples) -> None:
        """Rows go to a worker with its first task on them."""

    def run(self, given: Iterator[Task], /) -> Replies:
        idle: SimpleQueue[str] = SimpleQueue()
        for worker in (threads := self._await_threads()):
            idle.put(worker)
        losses: set[str] = set()
        # No further task is taken once one is lost.
        tasks = iter(lambda: None if losses else next(given, None), None)
        for outcome in stream(partial(self._attempt, idle), tasks, len(threads), backend="threading"):
            if isinstance(outcome, Reply):
                yield outcome
            else:
                losses.add(outcome)
        if "silent" in losses:
            self._patience *= 2  # Code that holds Python's lock silences any worker, and must end some time.
        if "died" in losses:
            self._copies = Copies(self._client)  # Dask forgets the copies of what a dead worker was sent.
            raise WorkerDied

    def _attempt(self, idle: SimpleQueue[str], task: Task) -> Outcome:
        worker = idle.get()
        try:
            return self._watch(task, worker)
        except GdlabError:
            raise
        except (OSError, CancelledError, self._dask.KilledWorker):
            self._look()
            return "died"
        except Exception as error:
            alive = worker in self._look()
            return Reply(task.ticket, {}, failure=Failure.of(error)) if alive else "died"
        finally:
            idle.put(worker)

    def _watch(self, task: Task, worker: str) -> Outcome:
        """Any of Dask's calls may hang on a stopped worker, so they get a thread to be left behind in."""
        if self._workers.get(worker) == 0:
            return "silent"
        data: dict[str, Any] = {"problem": task.problem, "examples": task.examples} if task.examples else {}
        try:
            bare_task = pickled(replace(task, **dict.fromkeys(data)))  # type: ignore[arg-type]
        except (TypeError, ValueError, pickle.PicklingError) as error:
            raise unsendable(error) from error
        copies, has_data = self._copies, threading.Event()

        def compute() -> Reply:
            held = {name: copies.on(worker, item) for name, item in data.items()}
            for copy in held.values():
                copy.exception()  # Waits, without fetching it
            has_data.set()
            # What is scattered dies with its worker, so Dask cancels the task and does not try it again.
            payload, seconds = scatter(self._client, bare_task, worker), task.deadline - time.time()
            future = self._client.submit(
                work_remotely, payload, seconds, **held, workers=[worker], pure=False
            )
            reply: Reply = pickle.loads(future.result())
            return reply

        answer = _in_background(compute)
        while not wait([answer], _POLL_SECONDS).done:
            if worker not in (workers := self._look()):
                return "died"
            source_is_silent = copies is not self._copies and not has_data.is_set()
            if any(workers.values()) and (not workers[worker] or source_is_silent):
                return "silent"
        return answer.result()

    def _look(self) -> dict[str, int]:
        """How many threads each worker has. One that has fallen silent has none."""
        asked = time.monotonic()
        with self._looking:
            if self._looked <= asked:  # Otherwise another thread has just asked.
                self._looked, before, now = time.monotonic(), self._workers, {}
                for worker, (threads, unheard) in self._ask_scheduler().items():
                    was_silent = before.get(worker) == 0
                    now[worker] = threads * (unheard <= (HEARTBEAT_SECONDS if was_silent else self._patience))
                    if not now[worker] and not was_silent:
                        self._progress.notice(
                            f"The Dask worker {worker} has fallen silent, and is passed over."
                        )
                        self._copies = Copies(self._client)  # Others may be fetching the data from it.
                self._workers = now
            return self._workers

    def _threads(self) -> list[str]:
        """Each worker's address, once for each of its threads."""
        return [worker for worker, count in self._look().items() for _ in range(count)]

    def _ask_scheduler(self) -> dict[str, tuple[int, float]]:
        """Each worker's threads, and the seconds since its heartbeat. Raises if the scheduler is gone."""

        def workers(dask_scheduler: Any) -> dict[str, tuple[int, float]]:
            known = dask_scheduler.workers.items()
            return {address: (each.nthreads, time.time() - each.last_seen) for address, each in known}

        with suppress(OSError, CancelledError):
            if self._client.status == "running":
                return dict(self._client.run_on_scheduler(workers, callback_timeout=SILENCE_SECONDS))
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


def _in_background(call: Callable[[], Reply]) -> Future[Reply]:
    """Unlike an executor's thread, this one holds up no exit."""
    answer: Future[Reply] = Future()

    def work() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return answer

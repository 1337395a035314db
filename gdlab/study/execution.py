"""Compute jobs in groups, through joblib, and hand back each run as it ends.

Work goes out in rounds of a few seconds. A group that is unfinished by then comes back with its state
and goes on in the next round, so neither Ctrl-C nor a dying worker costs more than one round.
"""

import time
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from joblib import delayed

from gdlab.config.harness import Parallelism
from gdlab.config.problems import Site
from gdlab.core.code import solver_digest
from gdlab.core.driver import GROUP_SIZE, Descent, groups
from gdlab.core.plan import Plan
from gdlab.core.result import Result
from gdlab.study import backends
from gdlab.study.jobs import Job
from gdlab.study.watcher import Watcher
from gdlab.study.worker import SLICE_SECONDS, Failure, Slice, work

Ending = tuple[Job, Result | Failure]

_WORKERS_START_SECONDS = 1.0
_LOCAL_SLICE_SECONDS = 0.25
_RUNS_PER_WORKER_AND_ROUND = 256
"""Keeps results from piling up when they come faster than the store takes them."""


@dataclass
class _Task:
    site: Site
    plans: dict[int, Plan]
    descent: Descent | None = None
    suspect: bool = False
    """It was under way when a worker died, so it runs alone until it is cleared."""


@dataclass
class _Queue:
    jobs: Sequence[Job]
    tasks: deque[_Task]
    ended: int = 0
    solving_seconds: float = 0.0
    started: float = field(default_factory=time.perf_counter)

    @property
    def done(self) -> float:
        """In runs, counting parts of those under way."""
        return self.ended + sum(
            len(task.plans) * task.descent.progress for task in self.tasks if task.descent
        )


class Executor:
    def __init__(self, parallel: Parallelism, resources: ExitStack, watcher: Watcher) -> None:
        self._backend = backends.connect(parallel, resources)
        self._watcher = watcher
        self._asked_for_workers = parallel.n_jobs != -1 or parallel.address is not None
        self._workers_running = False

    def compute(self, jobs: Sequence[Job]) -> Iterator[list[Ending]]:
        """Yield the runs that have ended, at least every few seconds, even if there are none."""
        queue, shared = _Queue(jobs, self._tasks(jobs)), False
        # The user's code may crash its process, which must not be the one that writes.
        guarded = len(jobs) > 1 and any(job.has_user_code for job in jobs)
        while queue.tasks:
            if self._backend.workers > 1 and (guarded or self._wants_workers(queue)) and not shared:
                self._backend.share(list(dict.fromkeys(task.site for task in queue.tasks)))
                self._workers_running = shared = True
            yield from self._round(queue, in_workers=shared)
            self._watcher.under_way(queue.done - queue.ended)

    def _tasks(self, jobs: Sequence[Job]) -> deque[_Task]:
        by_site: dict[Site, list[int]] = {}
        for number, job in enumerate(jobs):
            by_site.setdefault(job.site, []).append(number)
        largest = min(GROUP_SIZE, -(-len(jobs) // self._backend.workers))
        return deque(
            _Task(site, {numbers[i]: jobs[numbers[i]].plan for i in group})
            for site, numbers in by_site.items()
            for group in groups([jobs[number].plan for number in numbers], largest)
        )

    def _wants_workers(self, queue: _Queue) -> bool:
        """Unless told otherwise, only when they would save more time than they take to start."""
        if self._asked_for_workers or self._workers_running:
            return True
        spent, done = queue.solving_seconds, max(queue.done, 1e-9)
        mostly_solving = spent > (time.perf_counter() - queue.started) / 4
        to_come = spent * (len(queue.jobs) - done) / done
        worthwhile = spent > _LOCAL_SLICE_SECONDS / 2 and to_come > 2 * _WORKERS_START_SECONDS
        return len(queue.tasks) > 1 and mostly_solving and worthwhile

    def _round(self, queue: _Queue, in_workers: bool) -> Iterator[list[Ending]]:
        deadline = time.time() + (SLICE_SECONDS if in_workers else _LOCAL_SLICE_SECONDS)
        sent: list[_Task] = []

        def calls() -> Iterator[object]:
            room = _RUNS_PER_WORKER_AND_ROUND * self._backend.workers
            while queue.tasks and not (
                sent and (sent[0].suspect or queue.tasks[0].suspect or room <= 0 or time.time() > deadline)
            ):
                sent.append(task := queue.tasks.popleft())
                room -= len(task.plans)
                runs = task.descent or task.plans
                yield delayed(work)(
                    task.site.problem, task.site.examples, len(sent) - 1, runs, deadline, solver_digest()
                )

        unfinished: dict[int, list[_Task]] = {}
        run = self._backend.run if in_workers else backends.run_here
        try:
            with warnings.catch_warnings(), closing(run(calls())) as slices:  # type: ignore[type-var]
                warnings.filterwarnings("ignore", module="joblib")  # It warns of tasks that Ctrl-C cancels.
                for piece in slices:
                    unfinished[piece.ticket], endings = _settle(queue, sent[piece.ticket], piece)
                    yield endings
        except backends.WorkerDied as death:
            cause = f" ({death})" if str(death) else ""
            self._watcher.notice(f"A worker process died{cause}; its runs are tried again.")
            for ticket, task in enumerate(sent):
                if ticket not in unfinished:
                    unfinished[ticket], endings = _after_death(queue, task, cause)
                    yield endings
        # The last to be sent had the least time, and go first.
        queue.tasks.extendleft(task for ticket in sorted(unfinished) for task in unfinished[ticket])


def _settle(queue: _Queue, task: _Task, piece: Slice) -> tuple[list[_Task], list[Ending]]:
    """The tasks that remain of this one, and the runs that ended."""
    endings: list[Ending] = [
        (queue.jobs[number], Result(task.site.problem, task.plans[number], trace))
        for number, trace in piece.traces.items()
    ]
    rest = {number: plan for number, plan in task.plans.items() if number not in piece.traces}
    remaining = []
    if piece.failure and len(task.plans) == 1:
        endings += [(queue.jobs[number], piece.failure) for number in rest]
    elif piece.failure:  # Find the run at fault by starting each again alone.
        remaining = [_Task(task.site, {number: plan}, suspect=task.suspect) for number, plan in rest.items()]
    elif rest:
        remaining = [_Task(task.site, rest, piece.descent)]
    queue.ended += len(endings)
    queue.solving_seconds += piece.seconds
    return remaining, endings


def _after_death(queue: _Queue, task: _Task, cause: str) -> tuple[list[_Task], list[Ending]]:
    if not task.suspect:
        return [_Task(task.site, task.plans, task.descent, suspect=True)], []
    failure = Failure(
        f"Its worker process died{cause}, also when it ran alone: a crash, or too little memory."
    )
    return _settle(queue, task, Slice(0, {}, None, failure=failure))

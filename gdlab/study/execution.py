"""Compute jobs in groups, here or in workers, and hand back each run as it ends.

Work goes out in rounds of a few seconds. A group that is unfinished by then comes back with its state
and goes on in the next round, so neither Ctrl-C nor a dying worker costs more than one round.
"""

import math
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from gdlab.config.harness import Parallelism
from gdlab.config.problems import Site
from gdlab.core.driver import Descent, groups
from gdlab.core.examples import Examples
from gdlab.core.plan import Plan
from gdlab.core.result import Result
from gdlab.study.backends import Local, Pool, WorkerDied
from gdlab.study.cluster import Cluster
from gdlab.study.jobs import Job
from gdlab.study.watcher import Watcher
from gdlab.study.worker import Failure, Order, Slice, work

Ending = tuple[Job, Result | Failure]

ROUND_SECONDS = 2.0
_LOCAL_ROUND_SECONDS = 0.25
_WORKERS_PAY_SECONDS = 2.0
"""Two workers take about a second to start, which they make good on this much solving."""
_RUNS_PER_WORKER_AND_ROUND = 256
"""Keeps results from piling up when they come faster than the store takes them."""


@dataclass(frozen=True)
class _Task:
    """Unfinished runs that advance together, by their jobs' numbers."""

    site: Site
    plans: dict[int, Plan]
    descent: Descent | None = None
    suspect: bool = False
    """It was under way when a worker died, so it runs alone until it is cleared."""

    @property
    def noisy(self) -> bool:
        return next(iter(self.plans.values())).pace.noisy

    @property
    def progress(self) -> float:
        return self.descent.progress if self.descent else 0.0

    @property
    def effort(self) -> float:
        """The work left if no run stops early: roughly the numbers read, and some more for each update."""
        problem = self.site.problem
        cells = (problem.m if self.noisy else problem.size) * problem.width
        whole = sum(plan.epochs * (cells + 20 * plan.pace.updates_per_epoch) for plan in self.plans.values())
        return whole * (1 - self.progress)

    def split(self, parts: int) -> list["_Task"]:
        """Start again in smaller groups. Neighbours in a grid last about as long, so they are dealt out."""
        plans = list(self.plans.items())
        return [
            replace(self, plans=dict(plans[part::parts]), descent=None)
            for part in range(min(parts, len(plans)))
        ]


class _Queue:
    """The work that remains of some jobs."""

    def __init__(self, jobs: Sequence[Job], workers: int) -> None:
        by_site: dict[Site, list[int]] = {}
        for number, job in enumerate(jobs):
            by_site.setdefault(job.site, []).append(number)
        tasks = [
            _Task(site, {numbers[i]: jobs[numbers[i]].plan for i in group})
            for site, numbers in by_site.items()
            for group in groups([jobs[number].plan for number in numbers])
        ]
        self._effort = sum(task.effort for task in tasks)
        # Each part of a group reads the rows anew, so only those well over a worker's share are split.
        self.tasks = deque(
            part
            for task in tasks
            for part in task.split(math.ceil(0.9 * workers * task.effort / self._effort))
        )
        self._jobs, self._workers = jobs, workers
        self._started, self._solving_seconds = time.perf_counter(), 0.0

    @property
    def under_way(self) -> float:
        return sum(len(task.plans) * task.progress for task in self.tasks if task.descent)

    def workers_would_pay(self) -> bool:
        spent = self._solving_seconds
        mostly_solving = spent > max(_LOCAL_ROUND_SECONDS / 2, (time.perf_counter() - self._started) / 4)
        if not mostly_solving or min(self._workers, len(self.tasks)) < 2:
            return False
        left = sum(task.effort for task in self.tasks)
        forecast = spent * left / max(self._effort - left, 1)
        return max(forecast, spent) > _WORKERS_PAY_SECONDS  # What has outlasted its forecast may well go on.

    def take(self, deadline: float) -> Iterator[_Task]:
        """The tasks of one round."""
        room = _RUNS_PER_WORKER_AND_ROUND * self._workers
        while True:
            yield (task := self.tasks.popleft())
            room -= len(task.plans)
            if not self.tasks or task.suspect or self.tasks[0].suspect or room <= 0 or time.time() > deadline:
                return

    def put_back(self, tasks: Sequence[_Task]) -> None:
        """What is begun goes first. But the last few take turns, so that no worker ends up idle."""
        self.tasks.extendleft(reversed(tasks))
        if len(self.tasks) < 2 * self._workers:
            self.tasks = deque(
                sorted(self.tasks, key=lambda task: task.descent.seconds if task.descent else 0)
            )

    def settle(self, task: _Task, piece: Slice) -> tuple[list[_Task], list[Ending]]:
        """The tasks that remain of this one, and the runs that ended."""
        self._solving_seconds += piece.seconds
        endings: list[Ending] = [
            (self._jobs[number], Result(task.site.problem, task.plans[number], trace))
            for number, trace in piece.traces.items()
        ]
        rest = {number: plan for number, plan in task.plans.items() if number not in piece.traces}
        if not piece.failure:
            return [_Task(task.site, rest, piece.descent)] if rest else [], endings
        if len(task.plans) > 1:  # Find the run at fault by starting each again alone.
            return replace(task, plans=rest).split(len(rest)), endings
        return [], endings + [(self._jobs[number], piece.failure) for number in rest]

    def settle_death(self, task: _Task, cause: str) -> tuple[list[_Task], list[Ending]]:
        if not task.suspect:
            return [replace(task, suspect=True)], []
        message = f"Its worker process died{cause}, also when it ran alone: a crash, or too little memory."
        return self.settle(task, Slice(0, {}, failure=Failure(message)))


class Executor:
    def __init__(self, parallel: Parallelism, resources: ExitStack, watcher: Watcher) -> None:
        self._pool: Pool = (
            Cluster(parallel.address, resources, watcher)
            if parallel.address
            else Local(parallel.n_jobs, resources)
        )
        self._watcher = watcher
        self._in_workers = parallel.n_jobs > 1 or parallel.address is not None
        self._free_to_choose = parallel.n_jobs == -1

    def compute(self, jobs: Sequence[Job]) -> Generator[list[Ending], None, None]:
        """Yield the runs that have ended, at least every few seconds, even if there are none."""
        if not jobs:
            return
        queue, shared = _Queue(jobs, self._pool.count_workers()), False
        # The user's code may crash its process, which must not be the one that writes.
        guarded = any(job.has_user_code for job in jobs)
        while queue.tasks:
            if self._free_to_choose and not self._in_workers:
                self._in_workers = guarded or queue.workers_would_pay()
            if self._in_workers and not shared:
                for examples in filter(None, dict.fromkeys(map(self._examples, queue.tasks))):
                    self._pool.share(examples)
                shared = True
            yield from self._round(queue)
            self._watcher.under_way(queue.under_way)

    def _round(self, queue: _Queue) -> Iterator[list[Ending]]:
        sent: list[_Task] = []
        remaining: dict[int, list[_Task]] = {}

        def orders() -> Iterator[Order]:
            deadline = time.time() + (ROUND_SECONDS if self._in_workers else _LOCAL_ROUND_SECONDS)
            for ticket, task in enumerate(queue.take(deadline)):
                sent.append(task)
                runs = task.descent or task.plans
                yield Order(ticket, task.site.problem, self._examples(task), runs, deadline)

        slices = self._pool.run(orders()) if self._in_workers else (work(order) for order in orders())
        try:
            with warnings.catch_warnings(), closing(slices):
                warnings.filterwarnings("ignore", module="joblib")  # It warns of tasks that Ctrl-C cancels.
                for piece in slices:
                    remaining[piece.ticket], endings = queue.settle(sent[piece.ticket], piece)
                    yield endings
        except WorkerDied as death:
            cause = f" ({death})" if str(death) else ""
            if not any(task.suspect for task in sent):
                self._watcher.notice(f"A worker process died{cause}; its runs are tried again.")
            for ticket, task in enumerate(sent):
                if ticket not in remaining:
                    remaining[ticket], endings = queue.settle_death(task, cause)
                    yield endings
        queue.put_back([task for ticket in sorted(remaining) for task in remaining[ticket]])

    def _examples(self, task: _Task) -> Examples | None:
        """Batch descent reads rows only to time an update, so workers get just the first few."""
        examples = task.site.examples
        return examples if task.noisy or examples is None else examples.sample

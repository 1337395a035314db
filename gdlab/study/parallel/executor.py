"""Compute jobs in groups, here or in workers, and hand back each run as it ends.

Work goes out in rounds of a few seconds. A group that is unfinished by then comes back with its state
and goes on in the next round, so neither Ctrl-C nor a dying worker costs more than one round.
"""

import math
import os
import sys
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from gdlab.config.harness import Parallelism
from gdlab.core.descent.driver import Group, grouped
from gdlab.core.descent.solution import Solution
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.problem import Problem
from gdlab.core.threads import lent
from gdlab.digests import digest
from gdlab.jobs.job import Job
from gdlab.study.parallel.cluster import Cluster
from gdlab.study.parallel.pool import Local, Pool, WorkerDied, local_workers
from gdlab.study.parallel.worker import Failure, Reply, Task, work
from gdlab.study.progress import Progress

Ending = tuple[Job, Solution | Failure]

STORED_HISTORY_CELLS = 2**15
"""Part of the record format: it fixes how many checks `history.csv` keeps."""
ROUND_SECONDS = 2.0
_LOCAL_ROUND_SECONDS = 0.25
_WORKERS_PAY_SECONDS = 2.0
"""Two workers take about a second to start, which they make good on this much solving."""
_RUNS_PER_WORKER_AND_ROUND = 256
"""Keeps results from piling up when they come faster than the store takes them."""


class _Queue:
    """The work that remains of some jobs. A group knows its runs by their jobs' numbers."""

    def __init__(self, jobs: Sequence[Job], workers: int, later: int) -> None:
        self._jobs, self._workers, self._later = jobs, workers, later
        self._started, self._solving_seconds = time.perf_counter(), 0.0
        self._suspects: set[int] = set()
        """Runs that were under way when a worker died. Their groups run alone until they are cleared."""
        by_problem: dict[Problem, list[int]] = {}
        for number, job in enumerate(jobs):
            by_problem.setdefault(job.problem, []).append(number)
        whole = [
            self._new_group([numbers[i] for i in indices])
            for problem, numbers in by_problem.items()
            for indices in grouped(problem, [jobs[number].plan for number in numbers])
        ]
        self._effort = sum(map(_effort, whole))
        self.groups: deque[Group] = deque()
        for group in whole:
            # Each part of a group reads the rows anew, so only those well over a worker's share are split.
            parts = math.ceil(0.9 * workers * _effort(group) / self._effort)
            self.groups += self._split(list(group.plans), parts) if parts > 1 else [group]

    @property
    def under_way(self) -> float:
        return sum(len(group.plans) * group.progress for group in self.groups)

    def workers_would_pay(self) -> bool:
        spent = self._solving_seconds
        mostly_solving = spent > max(_LOCAL_ROUND_SECONDS / 2, (time.perf_counter() - self._started) / 4)
        if not mostly_solving or min(self._workers, len(self.groups)) < 2:
            return False
        left = sum(map(_effort, self.groups))
        forecast = spent * (left + self._effort * self._later / len(self._jobs)) / max(self._effort - left, 1)
        return max(forecast, spent) > _WORKERS_PAY_SECONDS  # What has outlasted its forecast may well go on.

    def is_suspect(self, numbers: Iterable[int]) -> bool:
        return not self._suspects.isdisjoint(numbers)

    def take(self, deadline: float) -> Iterator[Group]:
        """The groups of one round."""
        room = _RUNS_PER_WORKER_AND_ROUND * self._workers
        while True:
            group = self.groups.popleft()
            room, alone = room - len(group.plans), self.is_suspect(group.plans)
            yield group
            if alone or not self.groups or room <= 0 or time.time() > deadline:
                return
            if self.is_suspect(self.groups[0].plans):
                return

    def put_back(self, groups: Sequence[Group]) -> None:
        """What is begun goes first. But the last few take turns, so that no worker ends up idle."""
        self.groups.extendleft(reversed(groups))
        if len(self.groups) < 2 * self._workers:
            self.groups = deque(sorted(self.groups, key=lambda group: group.seconds))

    def settle(self, numbers: list[int], reply: Reply) -> tuple[list[Group], list[Ending]]:
        """The groups that remain of the runs that were sent, and the runs that ended."""
        self._solving_seconds += reply.seconds
        jobs, rest = self._jobs, [number for number in numbers if number not in reply.traces]
        endings: list[Ending] = [
            (jobs[number], Solution(jobs[number].problem, jobs[number].plan, trace))
            for number, trace in reply.traces.items()
        ]
        if reply.failure and len(numbers) > 1:  # Find the run at fault by starting each again alone.
            return self._split(rest, len(rest)), endings
        if reply.failure:
            return [], endings + [(jobs[number], reply.failure) for number in rest]
        self._suspects.difference_update(numbers)
        if reply.group:
            reply.group.problem = jobs[numbers[0]].problem
        return [reply.group] if reply.group else [], endings

    def settle_death(self, group: Group, cause: str) -> tuple[list[Group], list[Ending]]:
        if not self.is_suspect(group.plans):
            self._suspects.update(group.plans)
            return [group], []
        message = f"Its worker process died{cause}, also when it ran alone: a crash, or too little memory."
        return self.settle(list(group.plans), Reply(0, {}, failure=Failure(message)))

    def _new_group(self, numbers: Sequence[int]) -> Group:
        plans = {number: self._jobs[number].plan for number in numbers}
        return Group(self._jobs[numbers[0]].problem, plans, STORED_HISTORY_CELLS, always_timed=True)

    def _split(self, numbers: list[int], parts: int) -> list[Group]:
        """Start again in smaller groups. Neighbours in a grid last about as long, so they are dealt out."""
        return [self._new_group(numbers[part::parts]) for part in range(min(parts, len(numbers)))]


def _effort(group: Group) -> float:
    """The work left if no run stops early: roughly the numbers read, and some more for each update."""
    problem, first = group.problem, group.first
    per_epoch = (problem.m if first.reads_examples(problem) else problem.size) * (problem.cells_per_row + 4)
    per_epoch += 20 * first.batching.batches
    return per_epoch * sum(plan.epochs for plan in group.plans.values()) * (1 - group.progress)


def _examples(group: Group) -> Examples | None:
    """Batch descent reads rows only to time an update, so workers get just the first few."""
    examples = group.problem.examples
    return examples.sample if examples and not group.first.reads_examples(group.problem) else examples


class Executor:
    def __init__(self, parallel: Parallelism, resources: ExitStack, progress: Progress) -> None:
        self._pool: Pool = (
            Cluster(parallel.address, resources, progress)
            if parallel.address
            else Local(parallel.n_jobs, resources)
        )
        self._progress = progress
        self._in_workers = parallel.n_jobs > 1 or parallel.address is not None
        self._free_to_choose = parallel.n_jobs == -1
        resources.enter_context(lent(local_workers(parallel.n_jobs)))

    def count_workers(self) -> int:
        return self._pool.count_workers()

    def compute(self, jobs: Sequence[Job], later: int = 0) -> Generator[list[Ending], None, None]:
        """Yield the runs that have ended, at least every few seconds, even if there are none.

        `later` is how many more jobs of the kind will follow.
        """
        if not jobs:
            return
        queue, shared = _Queue(jobs, self.count_workers(), later), False
        users_code = dict.fromkeys(each for job in jobs for each in job.code_inputs)
        if users_code and not self._pool.context:
            # Workers outlive a call from Python, and would show the user's code what held when they started.
            self._pool.context = digest(repr([Path.cwd(), sys.path, os.environ, users_code]).encode())
        while queue.groups:
            if self._free_to_choose and not self._in_workers:
                # The user's code may crash its process, which must not be the one that writes.
                self._in_workers = bool(users_code) or queue.workers_would_pay()
            if self._in_workers and not shared:
                for examples in filter(None, dict.fromkeys(map(_examples, queue.groups))):
                    self._pool.share(examples)
                shared = True
            yield from self._round(queue)
            self._progress.under_way(queue.under_way)

    def _round(self, queue: _Queue) -> Iterator[list[Ending]]:
        sent: list[tuple[Group, list[int]]] = []
        remaining: dict[int, list[Group]] = {}

        def tasks() -> Iterator[Task]:
            deadline = time.time() + (ROUND_SECONDS if self._in_workers else _LOCAL_ROUND_SECONDS)
            for ticket, group in enumerate(queue.take(deadline)):
                sent.append((group, list(group.plans)))
                yield Task(ticket, group.problem, _examples(group), group, deadline)

        replies = self._pool.run(tasks()) if self._in_workers else (work(task) for task in tasks())
        try:
            with warnings.catch_warnings(), closing(replies):
                warnings.filterwarnings("ignore", module="joblib")  # It warns of tasks that Ctrl-C cancels.
                for reply in replies:
                    remaining[reply.ticket], endings = queue.settle(sent[reply.ticket][1], reply)
                    yield endings
        except WorkerDied as death:
            cause = f" ({death})" if str(death) else ""
            if not any(queue.is_suspect(numbers) for _, numbers in sent):
                self._progress.notice(f"A worker process died{cause}; its runs are tried again.")
            for ticket, (group, _) in enumerate(sent):
                if ticket not in remaining:
                    remaining[ticket], endings = queue.settle_death(group, cause)
                    yield endings
        # A group that got no reply was with a worker that fell silent, and is as it was sent.
        queue.put_back(
            [left for ticket, (group, _) in enumerate(sent) for left in remaining.get(ticket, [group])]
        )

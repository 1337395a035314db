"""The one driver: it advances runs in bounded chunks, and owns stopping, history and timing."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

import numpy as np

from gdlab.core import monitor, stopping
from gdlab.core.engines import GROUP_SIZE, Engine, initial_memory, make_engine
from gdlab.core.examples import Examples
from gdlab.core.lanes import aligned_zeros
from gdlab.core.plan import Pace, Plan, Problem
from gdlab.core.result import Convergence, Outcome, Result, Trace
from gdlab.core.timing import seconds_per_update
from gdlab.core.types import Floats

HISTORY_CELLS = 2**20
"""A history keeps every check until it holds about this many numbers."""

_SHORTEST_CHUNK_NS, _LONGEST_CHUNK_NS = 2e5, 5e7
_SEEDED_CHUNK_NS = 5e5
_CHUNK_CELLS = 2**18
_OUTCOMES: dict[int, Outcome] = {
    stopping.CONVERGED: "converged",
    stopping.NOT_CONVERGED: "not_converged",
    stopping.DIVERGED: "diverged",
}


def groups(plans: Sequence[Plan]) -> list[list[int]]:
    """The plans' indices, in evenly sized groups that can advance together."""
    by_pace: dict[Pace | int, list[int]] = {}
    for index, plan in enumerate(plans):
        # A run that draws random numbers goes alone, so that no other run takes some of them.
        by_pace.setdefault(index if plan.random_code else plan.pace, []).append(index)
    parts = ((indices, -(-len(indices) // GROUP_SIZE)) for indices in by_pace.values())
    return [indices[part::count] for indices, count in parts for part in range(count)]


class Descent:
    """Runs that share a pace. Between chunks it can be pickled, and go on in another process."""

    def __init__(
        self,
        problem: Problem,
        plans: dict[int, Plan],
        history_cells: int = HISTORY_CELLS,
        always_timed: bool = False,
    ) -> None:
        self.plans = dict(plans)
        """The unfinished runs, by the caller's numbers."""
        self._pace = pace = next(iter(plans.values())).pace
        self._memory = initial_memory(problem, list(plans.values()))
        self._statuses = np.array([_status(plan) for plan in plans.values()], dtype=stopping.STATUS)
        self._logs: dict[int, list[Floats]] = {number: [] for number in plans}
        self._dense = max(256, 1 << (history_cells // (problem.size + 5)).bit_length() - 1)
        self._steady = all(plan.schedule.constant for plan in plans.values())
        self._updates = self._next_check = 0
        self.seconds = self._seconds_each = 0.0
        self._always_timed = always_timed
        self._update_seconds: float | None = None
        self._engine: Engine | None = None
        self._budget = pace.updates_per_epoch * max(plan.epochs for plan in plans.values())

    @property
    def progress(self) -> float:
        """The share of the longest run's epochs that is used up."""
        return self._updates / self._budget

    def start(self, problem: Problem, examples: Examples | None) -> Engine:
        """Load or compile the code, which is not solving time."""
        if self._engine is None:
            self._engine = make_engine(
                problem, self._pace, examples.rows if examples and self._pace.noisy else None
            )
            self._keep_memory(slice(None))
            plans = list(self.plans.values())
            with plans[0].seeded(self._updates):
                self._step(problem, self._engine, plans, self._updates)
        return self._engine

    def advance(self, problem: Problem, examples: Examples | None) -> dict[int, Trace]:
        """Do some milliseconds of work, and return the runs that ended."""
        plans, engine = list(self.plans.values()), self.start(problem, examples)
        if not self._statuses["outcome"].any():
            started = perf_counter()
            with plans[0].seeded(self._updates):
                self._step(problem, engine, plans, self._chunk_end(problem, engine, plans))
            elapsed = perf_counter() - started
            self.seconds += elapsed
            self._seconds_each += elapsed / len(plans)
        return self._retire(problem, examples) if self._statuses["outcome"].any() else {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_engine": None}

    def _chunk_end(self, problem: Problem, engine: Engine, plans: list[Plan]) -> int:
        """As far as no run can converge sooner, within the limits on time and memory."""
        pace, statuses, now = self._pace, self._statuses, self._updates
        if plans[0].random_code:  # Each chunk is seeded anew, so it must not depend on the run's goal.
            return min(now + 1 + int(_SEEDED_CHUNK_NS / engine.nanoseconds_per_update), self._budget)
        waiting = np.where(statuses["arrival"] == stopping.NEVER, self._next_check, statuses["arrival"])
        earliest = np.maximum(2 * waiting, waiting + statuses["patience"] - 1)
        earliest = earliest[statuses["stops_early"] & (statuses["tol"] > 0)]
        out_of_epochs = int(statuses["last_check"].min())
        nanoseconds = engine.nanoseconds_per_update * len(plans)
        wanted = pace.updates_at(int(earliest.min(initial=out_of_epochs)))
        limits = [
            max(wanted, now + int(_SHORTEST_CHUNK_NS / nanoseconds)),
            now + int(_LONGEST_CHUNK_NS / nanoseconds),
            pace.updates_at(
                min(out_of_epochs, self._next_check + _CHUNK_CELLS // (len(plans) * problem.width))
            ),
        ]
        if not self._steady:
            limits.append(now + _CHUNK_CELLS // len(plans))
        return int(max(now + 1, min(limits)))

    def _step(self, problem: Problem, engine: Engine, plans: list[Plan], last: int) -> None:
        first, pace = self._updates, self._pace
        checks = pace.updates_at(np.arange(self._next_check, pace.checks_by(last) + 1))
        if self._steady:
            alphas = np.array([plan.alpha for plan in plans]).reshape(-1, 1)
        else:
            updates = np.arange(first, last, dtype=np.float64)
            alphas = np.array([plan.alphas(updates) for plan in plans])
        thetas = engine.advance(plans, self._memory, alphas, first, last, checks)
        with np.errstate(over="ignore"):
            costs, gaps = problem.measure(thetas)
        log = np.empty((len(plans), len(checks), monitor.FIRST_THETA + problem.size))
        monitor.take_checks(
            self._statuses,
            self._next_check,
            costs,
            gaps,
            thetas,
            problem.scale,
            self._dense,
            not pace.format_1,
            log,
        )
        for number, rows, count in zip(self.plans, log, self._statuses["logged"].tolist(), strict=True):
            if count:
                self._logs[number].append(rows[:count].copy())
        self._updates, self._next_check = last, self._next_check + len(checks)

    def _retire(self, problem: Problem, examples: Examples | None) -> dict[int, Trace]:
        pace, traces = self._pace, {}
        columns = (self._statuses[name].tolist() for name in ("outcome", "check", "arrival", "digest"))
        for number, outcome, check, arrival, digest in zip(list(self.plans), *columns, strict=True):
            if outcome == stopping.RUNNING:
                continue
            plan, convergence = self.plans.pop(number), None
            if self._update_seconds is None and (outcome == stopping.CONVERGED or self._always_timed):
                self._update_seconds = seconds_per_update(problem, examples, plan)
            if outcome == stopping.CONVERGED and self._update_seconds is not None:
                updates = pace.updates_at(arrival)
                convergence = Convergence(
                    updates / pace.updates_per_epoch, updates, updates * self._update_seconds
                )
            log = np.concatenate(self._logs.pop(number))
            traces[number] = Trace(
                _OUTCOMES[outcome],
                pace.updates_at(check),
                convergence,
                self._seconds_each,
                self._update_seconds,
                f"{digest:016x}",
                log,
            )
        if self.plans:
            running = self._statuses["outcome"] == stopping.RUNNING
            self._statuses = self._statuses[running]
            self._keep_memory(running)
        return traces

    def _keep_memory(self, runs: Any) -> None:
        kept = self._memory[:, runs]
        self._memory = aligned_zeros(*kept.shape)
        self._memory[...] = kept


def descend(problem: Problem, examples: Examples | None, plans: Sequence[Plan]) -> list[Result]:
    """Run the plans to their ends in this process."""
    traces: dict[int, Trace] = {}
    for group in groups(plans):
        descent = Descent(problem, {index: plans[index] for index in group})
        while descent.plans:
            traces |= descent.advance(problem, examples)
    return [Result(problem, plan, traces[index]) for index, plan in enumerate(plans)]


def _status(plan: Plan) -> tuple[float, ...]:
    last_check = plan.epochs * plan.pace.checks_per_epoch
    return stopping.new_status(plan.goal, last_check, may_recover=not plan.schedule.constant)

"""The one driver: it advances runs in bounded chunks, and owns stopping, history and timing."""

from collections.abc import Hashable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from gdlab.core.descent import monitor, stopping
from gdlab.core.descent.plan import Plan
from gdlab.core.descent.putting_off import PutOff, screened_costs, what_can_wait
from gdlab.core.descent.solution import Convergence, Outcome, Trace
from gdlab.core.descent.timing import seconds_per_read
from gdlab.core.engines.engine import GROUP_SIZE, Engine, State
from gdlab.core.engines.lazy import is_lazy
from gdlab.core.jit.lanes import LANES
from gdlab.core.methods import UpdateRule
from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats, Integers

HISTORY_CELLS = 2**20
"""A history keeps every check until it holds about this many numbers."""

NEVER_THINNED = 256
"""Every history keeps that many checks whole."""

_SHORTEST_CHUNK_NS, _LONGEST_CHUNK_NS, _SEEDED_CHUNK_NS = 2e5, 5e7, 5e5
_CHUNK_CELLS, _TABLE_CELLS = 2**18, 2**24
_OUTCOMES: dict[int, Outcome] = {
    stopping.CONVERGED: "converged",
    stopping.NOT_CONVERGED: "not_converged",
    stopping.DIVERGED: "diverged",
}


def descend(problem: Problem, plans: Sequence[Plan], put_off: PutOff = PutOff.NOTHING) -> list[Trace]:
    """Run the plans to their ends in this process."""
    traces: dict[int, Trace] = {}
    for indices in grouped(problem, plans):
        group = Group(problem, {index: plans[index] for index in indices}, put_off=put_off)
        while group.plans:
            traces |= group.advance()
    return [traces[index] for index in range(len(plans))]


def descend_lazily(problem: Problem, plans: Sequence[Plan]) -> list[Trace]:
    """For the same solutions, though they may have some measuring left to do."""
    put_off = what_can_wait(problem, plans, _whole_checks(problem, HISTORY_CELLS))
    traces = descend(problem, plans, put_off)
    if put_off is PutOff.COSTS:
        doubtful = [index for index, trace in enumerate(traces) if trace.outcome == "diverged"]
        for index, trace in zip(doubtful, descend(problem, [plans[each] for each in doubtful]), strict=True):
            traces[index] = trace
    return traces


def history_rows(problem: Problem, cells: int = HISTORY_CELLS) -> int:
    """How many checks fit in that many numbers. Each has θ and five more."""
    return cells // (problem.values_in_history + 5)


def _whole_checks(problem: Problem, cells: int) -> int:
    return 1 << max(NEVER_THINNED, history_rows(problem, cells)).bit_length() - 1


def grouped(problem: Problem, plans: Sequence[Plan]) -> list[list[int]]:
    """The plans' indices, in evenly sized groups that can advance together."""
    alike: dict[Hashable, list[int]] = {}
    for index, plan in enumerate(plans):
        shared = (plan.method, plan.batching, plan.compiled, plan.settings.average, plan.settings.format_1)
        pace = tuple(plan.hyperparameters) if plan.method.needs_batches else ()  # SVRG's snapshots
        alike.setdefault(index if plan.goes_alone else (shared, pace), []).append(index)
    parts = (
        (indices, -(-len(indices) // _group_size(problem, plans[indices[0]]))) for indices in alike.values()
    )
    return [indices[part::count] for indices, count in parts for part in range(count)]


def _group_size(problem: Problem, plan: Plan) -> int:
    """SVRG and SAGA keep a number for each row and run."""
    rows = plan.batching.batch_size * plan.batching.batches if plan.method.needs_batches else 1
    if problem.nonzeros:
        in_lanes = plan.compiled and is_lazy(plan.method, plan.settings.average)
        return LANES if in_lanes and max(rows, problem.size) * LANES <= _TABLE_CELLS else 1
    return min(max(_TABLE_CELLS // rows, 1), GROUP_SIZE)


class Group:
    """Runs that advance together. Between chunks it can be pickled, and go on in another process."""

    def __init__(
        self,
        problem: Problem,
        plans: dict[int, Plan],
        history_cells: int = HISTORY_CELLS,
        always_timed: bool = False,
        put_off: PutOff = PutOff.NOTHING,
    ) -> None:
        self.problem = problem
        self.plans = dict(plans)
        """The unfinished runs, by the caller's numbers."""
        self.first = first = next(iter(plans.values()))
        """The plan that stands for what they all share."""
        self.seconds = self._seconds_each = 0.0
        self._statuses = np.array([_new_status(plan) for plan in plans.values()], dtype=stopping.STATUS)
        self._parameters = np.array([plan.hyperparameters for plan in plans.values()])
        self._logs: dict[int, list[Floats]] = {number: [] for number in plans}
        self._updates: dict[int, list[Integers]] = {number: [] for number in plans}
        """The updates made by each row of a log."""
        self._last_thetas: dict[int, Floats] = {}
        self._val_costs: dict[int, list[Floats]] = {}
        """These two only where a log lacks some of θ's values."""
        self._dense = _whole_checks(problem, history_cells)
        self._constant_alphas = all(plan.settings.schedule.constant for plan in plans.values())
        self._budget: int = first.batching.reads_at(max(plan.last_check for plan in plans.values()))
        self._reads = self._next_check = 0
        self._always_timed, self._put_off = always_timed, put_off
        self._read_seconds: float | None = None
        self._engine: Engine | None = None
        self._state = State(np.empty(0))

    @property
    def progress(self) -> float:
        """The share of the longest run's epochs that is used up."""
        return self._reads / self._budget

    @property
    def can_pause(self) -> bool:
        """Whether it can be pickled now."""
        return self._engine is None or self._engine.can_pause

    def start(self) -> Engine:
        """Load or compile the code, which is not solving time."""
        if self._engine is None:
            self._engine = self.first.engine(self.problem)
            if self._next_check == 0:
                starts = np.array([plan.start for plan in self.plans.values()])
                self._state = self._engine.initial_state(starts, self.first.generator())
            self._run_chunk(self._engine, self._reads)
        return self._engine

    def advance(self) -> dict[int, Trace]:
        """Do some milliseconds of work, and return the runs that ended."""
        engine = self.start()
        if not self._statuses["outcome"].any():
            started = perf_counter()
            self._run_chunk(engine, self._chunk_end(engine))
            elapsed = perf_counter() - started
            self.seconds += elapsed
            self._seconds_each += elapsed / len(self.plans)
        return self._take_ended(engine) if self._statuses["outcome"].any() else {}

    def __getstate__(self) -> dict[str, Any]:
        """The problem travels apart, since many groups share it."""
        return self.__dict__ | {"problem": None, "_engine": None}

    def _chunk_end(self, engine: Engine) -> int:
        """As far as no run can converge sooner, within the limits on time and memory."""
        batching, statuses, now, runs = self.first.batching, self._statuses, self._reads, len(self.plans)
        if self.first.random_code:  # Each chunk is seeded anew, so it must not depend on the run's goal.
            return min(now + 1 + int(_SEEDED_CHUNK_NS / engine.nanoseconds_per_read), self._budget)
        arrival = np.where(statuses["arrival"] == stopping.NEVER, self._next_check, statuses["arrival"])
        earliest = np.maximum(2 * arrival, arrival + statuses["patience"] - 1)
        earliest = earliest[statuses["stops_early"] & (statuses["tol"] > 0)]
        out_of_epochs = int(statuses["last_check"].min())
        nanoseconds = engine.nanoseconds_per_read * runs
        wanted = batching.reads_at(int(earliest.min(initial=out_of_epochs)))
        stretch = LANES if self.problem.nonzeros and runs == 1 else 1  # One pass then serves eight checks.
        longest = stretch * _LONGEST_CHUNK_NS
        cells = runs * (self.problem.size + monitor.FIRST_THETA)
        most_checks = max(_CHUNK_CELLS // cells, min(stretch * _CHUNK_CELLS // cells, stretch - 1))
        most_checks = min(most_checks, int(longest / (runs * self.problem.nanoseconds_per_check)))
        limits = [
            max(wanted, now + int(_SHORTEST_CHUNK_NS / nanoseconds)),
            now + int(longest / nanoseconds),
            batching.reads_at(min(out_of_epochs, self._next_check + most_checks)),
        ]
        if not self._constant_alphas:
            limits.append(now + _CHUNK_CELLS // runs)
        return int(max(now + 1, min(limits)))

    def _run_chunk(self, engine: Engine, last: int) -> None:
        problem, first, batching, plans = (
            self.problem,
            self._reads,
            self.first.batching,
            self.plans.values(),
        )
        checks = batching.reads_at(np.arange(self._next_check, batching.checks_by(last) + 1))
        with self.first.seeded(first), np.errstate(over="ignore"):
            if self._constant_alphas:
                alphas = np.array([plan.alpha for plan in plans]).reshape(-1, 1)
            else:
                reads = np.arange(first, last, dtype=np.float64)
                alphas = np.array([plan.alphas(reads) for plan in plans])
            thetas, updates_made = engine.advance(self._state, self._parameters, alphas, first, last, checks)
            costs, gaps = self._measure(thetas.reshape(-1, problem.size), len(checks))
        shape = thetas.shape[:2]
        log = np.empty((*shape, monitor.FIRST_THETA + problem.values_in_history))
        monitor.take_checks(
            self._statuses, self._next_check, costs.reshape(shape), gaps.reshape(shape), thetas,
            problem.scale, self._dense, not self.first.settings.format_1, log,
        )  # fmt: skip
        logged, lacks_values = self._statuses["logged"].tolist(), problem.values_in_history < problem.size
        for number, rows, path, count in zip(self.plans, log, thetas, logged, strict=True):
            if not count:
                continue
            kept: Any = slice(None)
            if count < len(checks):
                rows = rows[:count].copy()
                kept = rows[:, monitor.CHECK].astype(np.int64) - self._next_check
            self._logs[number].append(rows)
            self._updates[number].append(updates_made[kept])
            if lacks_values:
                self._last_thetas[number] = path[kept][-1]
                if problem.held_out:
                    self._val_costs.setdefault(number, []).append(problem.validation_cost(path[kept]))  # type: ignore[arg-type]
        self._reads, self._next_check = last, self._next_check + len(checks)

    def _measure(self, thetas: Floats, checks: int) -> tuple[Floats, Floats]:
        if self._put_off is PutOff.NOTHING:
            return self.problem.measure(thetas)
        if self._put_off is PutOff.GAPS:
            costs = self.problem.checked_cost(thetas)
        elif self._next_check == 0:  # The start counts as 0, which makes any rise from it look higher.
            costs = np.zeros(len(thetas))
        else:
            is_last = self._statuses["last_check"][:, None] == self._next_check + np.arange(checks)
            costs = screened_costs(self.problem, thetas, is_last.ravel())
        return costs, costs

    def _take_ended(self, engine: Engine) -> dict[int, Trace]:
        batching, traces = self.first.batching, {}
        columns = (self._statuses[name].tolist() for name in ("outcome", "check", "arrival", "digest"))
        for number, outcome, check, arrival, digest in zip(list(self.plans), *columns, strict=True):
            if outcome == stopping.RUNNING:
                continue
            plan, convergence, update_seconds = self.plans.pop(number), None, None
            log, updates = np.concatenate(self._logs.pop(number)), np.concatenate(self._updates.pop(number))
            reads = batching.reads_at(check)
            if self._read_seconds is None and (outcome == stopping.CONVERGED or self._always_timed):
                self._read_seconds = seconds_per_read(self.problem, plan, engine)
            if self._read_seconds is not None:
                update_seconds = self._read_seconds * (max(reads, 1) / max(int(updates[-1]), 1))
            if outcome == stopping.CONVERGED and self._read_seconds is not None:
                needed = made = batching.reads_at(arrival)
                if not isinstance(plan.method, UpdateRule):
                    made = round(float(np.interp(arrival, log[:, monitor.CHECK], updates)))
                convergence = Convergence(needed / batching.batches, made, needed * self._read_seconds)
            traces[number] = Trace(
                _OUTCOMES[outcome],
                reads,
                convergence,
                self._seconds_each,
                update_seconds,
                f"{digest:016x}",
                log,
                updates,
                self._last_thetas.pop(number).copy() if number in self._last_thetas else None,
                np.concatenate(self._val_costs.pop(number)) if number in self._val_costs else None,
                self._put_off,
            )
        if self.plans:
            running = self._statuses["outcome"] == stopping.RUNNING
            self._statuses, self._parameters = self._statuses[running], self._parameters[running]
            self._state = self._state.only(running)
        return traces


def _new_status(plan: Plan) -> tuple[float, ...]:
    return stopping.new_status(plan.goal, plan.last_check, may_recover=not plan.settings.schedule.constant)

"""Engines make updates for a group of runs. When to stop is the driver's business."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from gdlab.core.function import PlainFunction
from gdlab.core.kernel import LOOK_AHEAD, NEW_SUM, OLD_SUM, THETA, kernel_for
from gdlab.core.lanes import LANES, aligned_zeros
from gdlab.core.least_squares import LeastSquares
from gdlab.core.optimizer import Rule
from gdlab.core.plan import Pace, Plan, Problem
from gdlab.core.types import Floats, Integers
from gdlab.errors import InputError

GROUP_SIZE = 32
"""The most runs that advance together. Beyond it, sharing rows gains little and their θs crowd the cache."""

_needs_whole_vectors: set[Rule] = set()


def initial_memory(problem: Problem, plans: Sequence[Plan]) -> Floats:
    """θ at its start and all else at zero, in the kernel's planes."""
    memory = aligned_zeros(THETA + 1 + len(plans[0].pace.rule.memory), len(plans), problem.width)
    memory[THETA] = problem.pad(np.array([plan.start for plan in plans]))
    return memory


class CompiledEngine:
    """Least squares, over the given rows."""

    def __init__(
        self, problem: LeastSquares, pace: Pace, rows: Floats, batch_size: int, row_weight: float
    ) -> None:
        self._problem, self._pace, self._rows = problem, pace, np.asarray(rows)
        self._batch_size, self._row_weight = batch_size, row_weight
        self._order = np.arange(len(rows) + LOOK_AHEAD, dtype=np.uint32)
        self._order[len(rows) :] = 0
        self._shuffled_epoch = np.array([-1])
        errors = LANES * GROUP_SIZE if pace.rule.steps.simultaneous else batch_size
        self._scratch = aligned_zeros((LANES + 1 + len(pace.rule.memory)) * problem.width + errors)
        self.nanoseconds_per_update = 5 + batch_size * problem.width / 4
        """Roughly, for one run: enough to size a chunk of work."""

    def advance(
        self, plans: Sequence[Plan], memory: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> Floats:
        problem, pace = self._problem, self._pace
        snapshots = np.empty((len(plans), len(checks), problem.width))
        parameters = np.array([value for plan in plans for value in plan.optimizer.parameters.values()])

        def call(kernel: Callable[..., None]) -> None:
            kernel(
                self._rows, self._order, self._shuffled_epoch, self._scratch, memory, parameters,
                problem.free, problem.penalty, alphas, checks, snapshots,
                problem.size, self._batch_size, self._row_weight, pace.order_seed, pace.average, first, last,
            )  # fmt: skip

        _run_kernel(pace.rule, self._batch_size == 1 and self._row_weight == 1, len(plans) == 1, call)
        return snapshots


def _run_kernel(
    rule: Rule, single_row: bool, alone: bool, call: Callable[[Callable[..., None]], None]
) -> None:
    """A rule that treats each θⱼ alike runs in registers; any other gets arrays."""
    if rule not in _needs_whole_vectors and not rule.code.draws_random_numbers:
        try:
            return call(kernel_for(rule, single_row, alone, elementwise=True))
        except NumbaError:
            _needs_whole_vectors.add(rule)
    try:
        return call(kernel_for(rule, single_row, alone, elementwise=False))
    except NumbaError as error:
        raise InputError(_compile_failure(rule, str(error))) from error


def _compile_failure(rule: Rule, report: str) -> str:
    """The gist of Numba's long report, at the user's line."""
    filename = rule.code.function.__code__.co_filename
    lines = re.findall(rf"{re.escape(filename.rpartition('/')[2])}\", line (\d+)", report)
    place = f"{filename}, line {lines[0]}" if lines else rule.code.place
    plain = re.sub(r"\x1b\[\d*m", "", report).splitlines()
    reason = next(line for line in plain if line.strip() and not line.startswith("Failed in"))
    return f"{place}: Numba cannot compile this rule. {reason.strip()}"


class FunctionEngine:
    """A plain function, in Python, so that it may call anything."""

    def __init__(self, problem: PlainFunction, pace: Pace) -> None:
        self._problem, self._pace = problem, pace
        self.nanoseconds_per_update = 10_000.0

    def advance(
        self, plans: Sequence[Plan], memory: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> Floats:
        path = np.full((len(plans), last - first + 1, self._problem.size), np.nan)
        with self._problem.objective.code.running(), np.errstate(all="ignore"):
            for run, plan in enumerate(plans):
                self._walk(plan, memory[:, run], np.broadcast_to(alphas[run], last - first), first, path[run])
        return np.ascontiguousarray(path[:, checks - first])

    def _walk(self, plan: Plan, memory: Floats, alphas: Floats, first: int, path: Floats) -> None:
        values = list(memory[THETA:].copy())
        path[0] = values[0]
        for done, alpha in enumerate(alphas.tolist(), 1):
            if not np.isfinite(values[0]).all():
                break
            values = self._update(values, alpha, plan.optimizer.parameters)
            path[done] = _average(memory, values[0], first + done) if self._pace.average else values[0]
        memory[THETA:] = values

    def _update(self, values: list[Floats], alpha: float, parameters: Any) -> list[Floats]:
        rule, gradient = self._pace.rule, self._problem.gradient
        if rule.steps.simultaneous:
            return rule.apply(values, gradient(values[0]), alpha, parameters)
        for j in range(self._problem.size):
            values[0][j] = rule.apply(values, gradient(values[0]), alpha, parameters)[0][j]
        return values


def _average(memory: Floats, theta: Floats, update: int) -> Floats:
    """The kernel's tail average."""
    memory[NEW_SUM] += theta
    if update.bit_count() == 1:
        memory[OLD_SUM], memory[NEW_SUM] = memory[NEW_SUM], 0.0
    return np.asarray((memory[OLD_SUM] + memory[NEW_SUM]) / (update - 2 ** update.bit_length() // 4))


Engine = CompiledEngine | FunctionEngine


def make_engine(problem: Problem, pace: Pace, rows: Floats | None) -> Engine:
    """Without `rows`, a full batch's gradient comes from the problem's few summary rows."""
    if isinstance(problem, PlainFunction):
        return FunctionEngine(problem, pace)
    if rows is None:
        summary = problem.rows if len(problem.rows) else np.zeros((1, problem.width))
        return CompiledEngine(problem, pace, summary, len(summary), 1.0)
    batch_size = min(pace.batch_size, len(rows))
    return CompiledEngine(problem, pace, rows, batch_size, 1 / batch_size)

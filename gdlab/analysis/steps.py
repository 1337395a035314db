"""A stored run's first updates, made again one at a time, with all that went into each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from gdlab.core.descent.history import History
from gdlab.core.descent.plan import Plan
from gdlab.core.engines.engine import calling
from gdlab.core.engines.numpy import NumpyEngine, OfTheta
from gdlab.core.engines.whole import WholeEngine
from gdlab.core.methods import UpdateRule, WholeMethod
from gdlab.core.problems.problem import ALL_ROWS, Problem
from gdlab.core.types import Floats, Integers
from gdlab.data.tables.names import counted
from gdlab.errors import InputError
from gdlab.jobs.job import Job
from gdlab.jobs.rebuilding import Rebuilder
from gdlab.records.record import Record
from gdlab.records.run import Run
from gdlab.records.wide import is_wide, largest_positions, starts_from_run
from gdlab.tracking import Store
from gdlab.tracking.lookup import read_history
from gdlab.tracking.whole import made_whole


@dataclass(frozen=True)
class Step:
    """One update, or with `update` 0 the start. All vectors are in the coordinates being optimized."""

    update: int
    epoch: float
    theta: Floats
    """After the update, as the history reports it."""
    rows: Integers | None = None
    """The batch, or None for all rows."""
    rows_read: int = 0
    """With those of a line search's trials, a snapshot or a Hessian."""
    alpha: float | None = None
    """None where the method chooses its own steps."""
    gradient: Floats | None = None
    """On those rows, before the update. For a rule, it is the one that the rule was given."""
    memory: Mapping[str, Floats] = field(default_factory=dict)
    """What the rule keeps, after the update."""
    positions: Integers | None = None
    """Those of a wide θ's values that are worth showing: the ones that this update moved most."""


@dataclass(frozen=True)
class Replay:
    job: Job
    steps: Iterator[Step]
    """The start comes first. Each is made when it is asked for, since a wide one takes megabytes."""
    notes: list[str]
    """Complete once all steps are made."""


def replayed(store: Store, run: Run, record: Record, count: int, data: Path | None, trust: bool) -> Replay:
    """The NumPy engines make the updates, since they can be watched. The history confirms them."""
    if run.outcome == "failed":
        raise InputError(f"Run {run.id[:8]} failed, so it has no updates to show.")
    record = made_whole(record, store, run) if starts_from_run(record.config) else record
    job, notes = Rebuilder(data, trust).unchanged(record), list[str]()
    steps = _confirmed(
        _steps(job, run.metrics["epochs_run"], count, notes), job, read_history(store, run), notes
    )
    return Replay(job, steps, notes)


def _steps(job: Job, epochs: float, count: int, notes: list[str]) -> Iterator[Step]:
    problem, plan = job.problem, job.plan
    watched = _WatchedRule if isinstance(plan.method, UpdateRule) else _WatchedMethod
    before = np.zeros(problem.size)
    with plan.seeded(0):
        made = takewhile(lambda step: step.epoch <= epochs, watched(problem, plan).steps())
        for step in chain([Step(0, 0.0, plan.start)], islice(made, count)):
            if is_wide(problem):
                with np.errstate(all="ignore"):
                    step = replace(step, positions=largest_positions(step.theta - before, problem.intercept))
                before = step.theta.copy()
            yield step
    if step.update < count:
        notes.append(f"The run made only {counted(step.update, 'update')}.")
    if plan.random_code:
        notes.append(
            "The run's code draws random numbers, so these updates may not be the ones that it made."
        )


def _confirmed(steps: Iterator[Step], job: Job, history: History, notes: list[str]) -> Iterator[Step]:
    """It notes the first update at which θ is not, but for rounding, the one that was recorded."""
    recorded, first = dict(zip(history.update.tolist(), history.theta, strict=True)), None
    for step in steps:
        if first is None and (then := recorded.get(step.update)) is not None:
            with np.errstate(all="ignore"):
                theta = job.problem.to_data_units(step.theta)
                if np.abs(theta[: len(then)] - then).max() > 1e-6 * np.abs(theta).max():
                    first = step.update
        yield step
    if first:
        notes.append(f"By update {first:,}, θ here differs from the recorded one.")


class _WatchedRule(NumpyEngine):
    def __init__(self, problem: Problem, plan: Plan) -> None:
        assert isinstance(plan.method, UpdateRule)
        super().__init__(problem, plan.method, plan.batching, plan.settings.average)
        self._plan = plan
        self._gradients: list[Floats] = []
        self._rows: Integers | None = None

    def steps(self) -> Iterator[Step]:
        plan, names = self._plan, ("iterate", *self._rule.memory)
        state, parameters = (
            self.initial_state(plan.start[None], plan.generator()),
            np.array([plan.hyperparameters]),
        )
        for done in range(plan.epochs * plan.batching.batches):
            self._gradients.clear()
            alpha = plan.alphas(np.array([done], dtype=np.float64))
            thetas, _ = self.advance(state, parameters, alpha[None], done, done + 1, np.array([done + 1]))
            memory = dict(zip(names, state.planes[2:, 0].copy(), strict=True))
            memory.pop("reported", None)
            if not (self._average or self._reported):
                del memory["iterate"]
            # The sequential rule takes each θⱼ's derivative anew.
            gradient = (
                self._gradients[0] if len(self._gradients) == 1 else np.diagonal(self._gradients).copy()
            )
            read = self._m if self._rows is None else len(self._rows)
            epoch = (done + 1) / plan.batching.batches
            yield Step(done + 1, epoch, thetas[0, 0], self._rows, read, float(alpha[0]), gradient, memory)

    def _batches(self, updates_made: int) -> Iterator[tuple[OfTheta, OfTheta]]:
        for gradient, cost in super()._batches(updates_made):

            def watched(thetas: Floats, gradient: OfTheta = gradient) -> Floats:
                self._gradients.append((slopes := gradient(thetas))[0].copy())
                return slopes

            yield watched, cost

    def _on_batch(self, mean: Any, batch: Integers, theta: Floats) -> Floats:
        self._rows = batch
        return super()._on_batch(mean, batch, theta)


class _WatchedMethod(WholeEngine):
    def __init__(self, problem: Problem, plan: Plan) -> None:
        assert isinstance(plan.method, WholeMethod)
        short_cut = plan.settings.engine == "auto"
        super().__init__(problem, plan.method, plan.batching, plan.alpha, plan.alphas, plan.epochs, short_cut)
        self._plan = plan
        self._drawn: list[Integers] = []
        self._last_alpha: float | None = None

    def steps(self) -> Iterator[Step]:
        plan, problem, theta, read, update = self._plan, self._problem, self._plan.start, 0, 0
        thetas = self._begin(theta, np.array(plan.hyperparameters), plan.generator())
        self._due = 0.0
        while True:
            self._drawn.clear()
            with calling(self._method, problem):
                self._look_ahead(thetas)
                rows = np.concatenate(self._drawn) if self._drawn else None
                gradient = problem.gradient(theta[None], ALL_ROWS if rows is None else rows)[0]
            if self._due == np.inf:
                return
            theta, update, newly = self._next, update + 1, self._oracle.rows_read - read
            read += newly
            yield Step(
                update, self._due / plan.batching.batches, theta, rows, newly, self._last_alpha, gradient
            )

    def _batches(self) -> Iterator[Any]:
        for batch in super()._batches():
            self._drawn += [] if batch is ALL_ROWS else [batch]
            yield batch

    def _scheduled_alpha(self) -> float:
        self._last_alpha = super()._scheduled_alpha()
        return self._last_alpha

"""The engine for a whole method, in NumPy. A check sees the last θ that was paid for by then."""

from collections.abc import Callable, Iterator
from itertools import count, repeat
from time import thread_time
from typing import Any

import numpy as np

from gdlab.core.engines.engine import Batching, Engine, State, calling, has_stand_in
from gdlab.core.methods import WholeMethod
from gdlab.core.methods.oracle import Oracle, OutOfEpochs
from gdlab.core.problems.problem import ALL_ROWS, Problem
from gdlab.core.types import Floats, Integers
from gdlab.errors import InputError

_INTERPRETER_SECONDS = 2e-4
"""What Python itself may spend on an update, which is no cost of the method's."""
_MOST_FREE_UPDATES = 100_000


class WholeEngine(Engine):
    """It holds one run, as a generator, which cannot move to another process."""

    can_pause = False

    def __init__(
        self,
        problem: Problem,
        method: WholeMethod,
        batching: Batching,
        alpha: float,
        alphas: Callable[[Floats], Floats],
        epochs: int,
        short_cut: bool,
    ) -> None:
        self._problem, self._method, self._batching = problem, method, batching
        self._alpha, self._alphas = alpha, alphas
        self._oracle = Oracle(problem, batching.batch_size, epochs * problem.m, short_cut)
        self._thetas: Iterator[Floats] | None = None
        self._updates, self._seconds, self._slowest = -1, 0.0, [0.0, 0.0]
        rows = problem.size if short_cut and problem.quadratic and not batching.noisy else batching.batch_size
        self.nanoseconds_per_read = 30_000.0 + rows * (problem.cells_per_row + 30)

    def initial_state(self, starts: Floats, random: np.random.Generator | None) -> State:
        return State(starts[None].copy(), random=random)

    def advance(
        self, state: State, parameters: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> tuple[Floats, Integers]:
        path, made = np.empty((1, len(checks), self._problem.size)), np.empty(len(checks), dtype=np.int64)
        theta = state.planes[0, 0]
        with calling(self._method, self._problem):
            if self._thetas is None:
                self._thetas = self._begin(theta, parameters[0], state.random)
                self._next, self._due = theta, 0.0
            for place, reads in enumerate(checks.tolist()):
                free = self._updates + _MOST_FREE_UPDATES + self._batching.batch_size * (reads + 1)
                while self._due <= reads and (reads or self._updates < 0):
                    theta[:], self._updates = self._next, self._updates + 1
                    self._look_ahead(self._thetas)
                    if self._updates > free:
                        raise self._mistake("it yields θ again and again without asking the problem anything")
                path[0, place], made[place] = theta, self._updates
        return path, made

    @property
    def own_seconds_per_read(self) -> float:
        """The slowest update counts as the second slowest, since it may have loaded code."""
        second, first = self._slowest
        return (self._seconds - (first - second) * (self._updates > 1)) / max(self._reads, 1)

    @property
    def _reads(self) -> int:
        return int(self._batching.reads_for(self._oracle.rows_read, self._problem.m))

    def _begin(
        self, theta: Floats, parameters: Floats, random: np.random.Generator | None
    ) -> Iterator[Floats]:
        offered = {"batches": self._batches(), "schedule": self._scheduled_alpha, "random": random}
        method = self._method
        given = {name: offered[name] for name in method.requests}
        given |= zip(method.parameters, parameters.tolist(), strict=True)
        thetas: Iterator[Floats] = method.code.function(self._oracle, theta.copy(), self._alpha, **given)
        return thetas

    def _look_ahead(self, thetas: Iterator[Floats]) -> None:
        """The next θ, and the reads by which it is paid for. A method that has ended leaves θ where it is."""
        started, read = thread_time(), self._oracle.reading_seconds
        try:
            theta = next(thetas)
        except (StopIteration, OutOfEpochs):
            self._due = np.inf
        else:
            if np.shape(theta) != (self._problem.size,):
                raise self._mistake(f"it must yield θ, an array of {self._problem.size:,} numbers")
            self._next, self._due = self._problem.constrained(np.array(theta, dtype=np.float64)), self._reads
        seconds = thread_time() - started
        if has_stand_in(self._problem):
            seconds = max(seconds - (self._oracle.reading_seconds - read) - _INTERPRETER_SECONDS, 0.0)
        self._seconds, self._slowest = self._seconds + seconds, sorted([*self._slowest, seconds])[1:]

    def _mistake(self, what: str) -> InputError:
        return InputError(f"{self._method.code.place}: {what}.")

    def _batches(self) -> Iterator[Any]:
        if not self._batching.noisy:
            return repeat(ALL_ROWS)
        return (batch for epoch in count() for batch in self._batching.batches_of(self._problem.m, epoch))

    def _scheduled_alpha(self) -> float:
        return float(self._alphas(np.array([self._reads], dtype=np.float64))[0])

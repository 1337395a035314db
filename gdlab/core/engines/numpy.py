"""Gradient descent in plain NumPy, as the lecture states it. The compiled engine is tested against it."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from gdlab.core.engines.averaging import add_to_sums, tail_average
from gdlab.core.engines.engine import UNSHUFFLED, Batching, Engine
from gdlab.core.jit.compiling import one_blas_thread
from gdlab.core.jit.randomness import row_order
from gdlab.core.methods import Method
from gdlab.core.problems.problem import ALL_ROWS, Problem
from gdlab.core.types import Floats, Integers


class NumpyEngine(Engine):
    def __init__(self, problem: Problem, method: Method, batching: Batching, average: bool) -> None:
        self._problem, self._method, self._average = problem, method, average
        self._m = problem.examples.count if problem.examples else 1
        self._batch_size, self._order_seed = min(batching.batch_size, self._m), batching.order_seed
        self.nanoseconds_per_update = 10_000.0 + (self._batch_size - 1) * problem.size

    def initial_state(self, starts: Floats) -> Floats:
        """The tail average's two sums, θ, and the method's memory."""
        state = np.zeros((3 + len(self._method.memory), *starts.shape))
        state[2] = starts
        return state

    def advance(
        self, state: Floats, parameters: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> Floats:
        older, newer, theta, *memory = state.copy()
        alphas = np.broadcast_to(alphas, (len(theta), last - first)).T
        due, path = set(checks.tolist()), []
        if first in due:
            path.append(theta)
        with self._calling():
            for update, alpha, batch in zip(
                range(first + 1, last + 1), alphas, self._batches(first), strict=False
            ):
                gradient = partial(self._gradient, batch)
                theta, *memory = self._method.update([theta, *memory], gradient, alpha, parameters.T)
                theta = self._problem.constrained(theta)
                if self._average:
                    older, newer = add_to_sums(older, newer, theta, update)
                if update in due:
                    path.append(tail_average(older, newer, update) if self._average else theta)
        state[:] = [older, newer, theta, *memory]
        return np.stack(path, axis=1) if path else np.empty((len(theta), 0, self._problem.size))

    def _batches(self, updates_made: int) -> Iterator[Any]:
        """The rows of each batch from here on."""
        m, size = self._m, self._batch_size
        epoch, skipped = divmod(updates_made, -(-m // size))
        while size == m:
            yield ALL_ROWS
        while True:
            order = np.arange(m) if self._order_seed == UNSHUFFLED else row_order(m, self._order_seed, epoch)
            for start in range(skipped * size, m, size):
                yield order[start : start + size]
            epoch, skipped = epoch + 1, 0

    def _gradient(self, batch: Any, theta: Floats) -> Floats:
        """A short last batch counts by its share, so that every row weighs the same."""
        gradient = self._problem.gradient(theta, batch)
        return gradient if batch is ALL_ROWS else gradient * (len(batch) / self._batch_size)

    def _calling(self) -> ExitStack:
        contexts = ExitStack()
        contexts.enter_context(np.errstate(all="ignore"))  # Overflow is divergence, which the driver sees.
        contexts.enter_context(one_blas_thread())
        for code in filter(None, (self._method.code, self._problem.code)):
            contexts.enter_context(code.running())
        return contexts

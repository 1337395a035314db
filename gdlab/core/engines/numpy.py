"""Gradient descent in plain NumPy, as the lecture states it. The compiled engine is tested against it."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count, repeat

import numpy as np

from gdlab.core.engines.averaging import add_to_sums, tail_average
from gdlab.core.engines.engine import UNSHUFFLED, Batching, Engine
from gdlab.core.jit.compiling import one_blas_thread
from gdlab.core.jit.randomness import row_order
from gdlab.core.methods import Method
from gdlab.core.methods.method import Gradient
from gdlab.core.problems.problem import Problem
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
        (older, newer), current = state[:2], state[2:]
        each_alpha = np.broadcast_to(alphas, (len(alphas), last - first)).T.tolist()
        own_parameters = parameters.tolist()
        path = np.empty((len(alphas), len(checks), self._problem.size))
        path[:] = current[0, :, None]  # In case the first check is at the start
        places = {update: place for place, update in enumerate(checks.tolist())}

        with self._calling():
            for update, alpha, gradient in zip(count(first + 1), each_alpha, self._gradients(first)):
                current = self._method.update(current, gradient, alpha, own_parameters)
                theta = current[0] = self._problem.constrained(current[0])
                if self._average:
                    older, newer = add_to_sums(older, newer, theta, update)
                if update in places:
                    path[:, places[update]] = tail_average(older, newer, update) if self._average else theta

        state[0], state[1], state[2:] = older, newer, current
        return path

    def _gradients(self, updates_made: int) -> Iterator[Gradient]:
        """The gradient of each batch from here on, as a function of θ."""
        m, size = self._m, self._batch_size
        if size == m:
            yield from repeat(self._problem.gradient)
        first_epoch, skipped = divmod(updates_made, -(-m // size))
        for epoch in count(first_epoch):
            order = np.arange(m) if self._order_seed == UNSHUFFLED else row_order(m, self._order_seed, epoch)
            for start in range(skipped * size if epoch == first_epoch else 0, m, size):
                yield partial(self._batch_gradient, order[start : start + size])

    def _batch_gradient(self, batch: Integers, theta: Floats) -> Floats:
        """A short last batch counts by its share, so that every row weighs the same."""
        return self._problem.gradient(theta, batch) * (len(batch) / self._batch_size)

    def _calling(self) -> ExitStack:
        contexts = ExitStack()
        contexts.enter_context(np.errstate(all="ignore"))  # Overflow is divergence, which the driver sees.
        contexts.enter_context(one_blas_thread())
        for code in filter(None, (self._method.code, self._problem.code)):
            contexts.enter_context(code.running())
        return contexts

"""Gradient descent in plain NumPy, as the lecture states it. The compiled engine is tested against it."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, repeat

import numpy as np

from gdlab.core.engines.averaging import add_to_sums, tail_average
from gdlab.core.engines.engine import Batching, Engine, State, calling, lowest_cost, reported_plane
from gdlab.core.methods import UpdateRule
from gdlab.core.methods.update_rule import Batch
from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats, Integers

OfTheta = Callable[[Floats], Floats]


class NumpyEngine(Engine):
    def __init__(self, problem: Problem, rule: UpdateRule, batching: Batching, average: bool) -> None:
        self._problem, self._rule, self._batching, self._average = problem, rule, batching, average
        self._m = problem.examples.count if problem.examples else 1
        self._batch_size, self._reported = min(batching.batch_size, self._m), reported_plane(rule)
        self.nanoseconds_per_read = 10_000.0 + (self._batch_size - 1) * problem.size

    def initial_state(self, starts: Floats, random: np.random.Generator | None) -> State:
        """The tail average's two sums, θ, and the rule's memory."""
        planes = np.zeros((3 + len(self._rule.memory), *starts.shape))
        planes[2] = planes[2 + self._reported] = starts
        return State(planes, random=random)

    def advance(
        self, state: State, parameters: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> tuple[Floats, Integers]:
        problem, (older, newer), current = self._problem, state.planes[:2], state.planes[2:]
        each_alpha = np.broadcast_to(alphas, (len(alphas), last - first)).T.tolist()
        own_parameters = parameters.tolist()
        given = lowest_cost(problem, self._rule, self._batching), problem.penalised_values, state.random
        path = np.empty((len(alphas), len(checks), problem.size))
        path[:] = current[0, :, None]  # In case the first check is at the start
        places = {update: place for place, update in enumerate(checks.tolist())}

        with calling(self._rule, problem):
            for update, alpha, (gradient, cost) in zip(count(first + 1), each_alpha, self._batches(first)):
                current = self._rule.update(
                    current, Batch(gradient, cost, update, *given), alpha, own_parameters
                )
                current[0] = problem.constrained(current[0])
                theta = problem.constrained(current[self._reported]) if self._reported else current[0]
                if self._average:
                    older, newer = add_to_sums(older, newer, theta, update)
                if update in places:
                    path[:, places[update]] = tail_average(older, newer, update) if self._average else theta

        state.planes[0], state.planes[1], state.planes[2:] = older, newer, current
        return path, checks

    def _batches(self, updates_made: int) -> Iterator[tuple[OfTheta, OfTheta]]:
        """The gradient and the cost of each batch from here on, as functions of θ."""
        gradient, cost = self._problem.gradient, self._problem.cost
        if self._batch_size == self._m:
            yield from repeat((gradient, cost))
        first_epoch, skipped = divmod(updates_made, -(-self._m // self._batch_size))
        for epoch in count(first_epoch):
            for batch in self._batching.batches_of(self._m, epoch, skipped if epoch == first_epoch else 0):
                yield partial(self._on_batch, gradient, batch), partial(self._on_batch, cost, batch)

    def _on_batch(self, mean: Callable[[Floats, Integers], Floats], batch: Integers, theta: Floats) -> Floats:
        """A short last batch counts by its share, so that every row weighs the same."""
        return mean(theta, batch) * (len(batch) / self._batch_size)

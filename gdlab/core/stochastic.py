"""Methods that work batch by batch, and need more than one gradient. Every public function here is built in.

These statements run with `engine=numpy`. The default engine has a compiled form of each, tested against them.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from gdlab.core import step_size
from gdlab.core.step_size import steps
from gdlab.core.types import Floats, Integers
from gdlab.require import Count, Share

if TYPE_CHECKING:
    from gdlab.core.methods.oracle import Oracle

Batches = Iterator[Integers]
Schedule = Callable[[], float]


@steps(step_size.Scaled(1 / 3))
def svrg(
    problem: "Oracle", theta: Floats, alpha: float, passes: Count = 2, *, batches: Batches, schedule: Schedule
) -> Iterator[Floats]:
    """Johnson and Zhang (2013): a batch's gradient, less what it was at a snapshot, plus ∇J there.

    The snapshot keeps each row's error ℓ′, so a step reads its rows once. `passes` epochs lie between two.
    """
    m, b = problem.m, problem.batch_size
    while True:
        snapshot = problem.errors(theta)
        mean = snapshot @ problem.features() / m
        for batch in islice(batches, int(passes) * -(-m // b)):
            alpha = schedule()
            change = (problem.errors(theta, batch) - snapshot[batch]) @ problem.features(batch)
            theta = theta - alpha * (change + len(batch) * (mean + problem.penalty * theta)) / b
            yield theta


@steps(step_size.Scaled(1 / 3))
def saga(
    problem: "Oracle", theta: Floats, alpha: float, *, batches: Batches, schedule: Schedule
) -> Iterator[Floats]:
    """Defazio, Bach and Lacoste-Julien (2014): as SVRG, against each row's error when it was last read."""
    m, b = problem.m, problem.batch_size
    last_errors, mean = np.zeros(m), np.zeros(problem.size)
    for batch in batches:
        alpha = schedule()
        rows, first = np.unique(batch, return_index=True)  # A row that is drawn twice changes once.
        errors = problem.errors(theta, batch)[first]
        change = (errors - last_errors[rows]) @ problem.features(rows)
        theta = theta - alpha * (change + len(batch) * (mean + problem.penalty * theta)) / b
        last_errors[rows], mean = errors, mean + change / m
        yield theta


@steps(step_size.Scaled(100, noisy_share=2))
def armijo(
    problem: "Oracle", theta: Floats, alpha: float, c: Share = 0.3, shrink: Share = 0.5, *, batches: Batches
) -> Iterator[Floats]:
    """Armijo (1966), and on batches Vaswani et al. (2019): shrink the step until the cost falls by c η ‖g‖².

    The step η may double in each pass over the rows, up to α.
    """
    eta = alpha
    for batch in batches:
        cost, gradient = problem.cost_and_gradient(theta, batch)
        eta = min(eta * 2 ** (problem.batch_size / problem.m), alpha)
        while not problem.cost(theta - eta * gradient, batch) <= cost - c * eta * (gradient @ gradient):
            eta *= shrink
        theta = theta - eta * gradient
        yield theta

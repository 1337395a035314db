"""The time of one update as the lecture's algorithm makes it: alone, and reading its rows."""

from time import perf_counter

import numpy as np

from gdlab.core.descent.plan import Plan
from gdlab.core.problems.problem import Problem

_SHORTEST_TRIAL_NS = 1e5


def seconds_per_update(problem: Problem, plan: Plan) -> float:
    """Measured on a sample of the rows, and scaled to the batch size."""
    sample = problem.with_examples(problem.examples and problem.examples.sample)
    count = sample.examples.count if sample.examples else 1
    engine = plan.engine(sample, short_cut=False)
    updates_per_epoch = -(-count // plan.batching.batch_size)
    epochs = 1 + int(_SHORTEST_TRIAL_NS / (engine.nanoseconds_per_update * updates_per_epoch))
    parameters = np.array([plan.hyperparameters])

    def trial(updates: int) -> float:
        state = engine.initial_state(plan.start[None])
        started = perf_counter()
        # α = 0 takes as long as any other, and cannot diverge on the sample.
        engine.advance(state, parameters, np.zeros((1, 1)), 0, updates, np.arange(0))
        return perf_counter() - started

    overhead = min(trial(0), trial(0))
    seconds = min(trial(epochs * updates_per_epoch), trial(epochs * updates_per_epoch))
    per_row = max(seconds - overhead, seconds / 2) / (epochs * count)
    return per_row * problem.m / plan.batching.batches

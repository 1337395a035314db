"""The time of one update as the lecture's algorithm makes it: alone, and reading its rows."""

from time import perf_counter

import numpy as np

from gdlab.core.engines import initial_memory, make_engine
from gdlab.core.examples import Examples
from gdlab.core.plan import Plan, Problem

_SHORTEST_TRIAL_NS = 1e5


def seconds_per_update(problem: Problem, examples: Examples | None, plan: Plan) -> float:
    """Measured over whole epochs on a sample of the rows, and scaled to the batch size."""
    rows = examples.sample.rows if examples else None
    count = 1 if rows is None else len(rows)
    engine = make_engine(problem, plan.pace, rows)
    updates_per_epoch = -(-count // plan.pace.batch_size)
    epochs = 1 + int(_SHORTEST_TRIAL_NS / (engine.nanoseconds_per_update * updates_per_epoch))

    def trial(updates: int) -> float:
        # α = 0 takes as long as any other, and cannot diverge on the sample.
        arguments = ([plan], initial_memory(problem, [plan]), np.zeros((1, 1)), 0, updates, np.arange(0))
        started = perf_counter()
        engine.advance(*arguments)
        return perf_counter() - started

    overhead = min(trial(0), trial(0))
    seconds = min(trial(epochs * updates_per_epoch), trial(epochs * updates_per_epoch))
    return max(seconds - overhead, seconds / 2) / (epochs * count) * problem.m / plan.pace.updates_per_epoch

"""The time of one read as the lecture's algorithm makes it: alone, and reading its rows."""

from dataclasses import replace
from time import perf_counter

import numpy as np

from gdlab.core.descent.plan import Plan
from gdlab.core.descent.settings import Settings
from gdlab.core.engines.engine import Engine, has_stand_in
from gdlab.core.methods import UpdateRule
from gdlab.core.problems.problem import Problem

_SHORTEST_TRIAL_NS, _UNSCALED_TRIAL_NS = 1e5, 2e6
_STAND_INS = ("gd", "momentum", "adam")
"""By how many vectors a rule remembers."""


def seconds_per_read(problem: Problem, plan: Plan, engine: Engine) -> float:
    """A method that gdlab runs on a slower path is timed as the built-in rule that is most like it."""
    method = plan.method
    if has_stand_in(problem) and not engine.is_fast:
        vectors = len(method.memory) - len(method.numbers) if isinstance(method, UpdateRule) else 0
        optimizer = Settings.parse({"optimizer": _STAND_INS[min(vectors, 2)]}).optimizer
        plan = replace(plan, settings=replace(plan.settings, optimizer=optimizer), compiled=True)
    elif not (plan.compiled or isinstance(method, UpdateRule)):
        return engine.own_seconds_per_read
    return _measured(problem, plan) + engine.own_seconds_per_read


def _measured(problem: Problem, plan: Plan) -> float:
    """On a sample of the rows and scaled to the batch size, but for sparse rows."""
    sample = problem.with_examples(problem.examples and problem.examples.sample)
    count = sample.examples.count if sample.examples else 1
    engine = plan.engine(sample, short_cut=False)
    batches = -(-count // plan.batching.batch_size)
    epochs = 1 + int(_SHORTEST_TRIAL_NS / (engine.nanoseconds_per_read * batches))
    parameters = np.array([plan.hyperparameters])

    def trial(reads: int) -> float:
        state = engine.initial_state(plan.start[None], plan.generator())
        started = perf_counter()
        # α = 0 takes as long as any other, and cannot diverge on the sample.
        engine.advance(state, parameters, np.zeros((1, 1)), 0, reads, np.array([reads]))
        return perf_counter() - started

    overhead = min(trial(0), trial(0))
    if problem.nonzeros:
        reads = 1 + int(_UNSCALED_TRIAL_NS / engine.nanoseconds_per_read)
        seconds = min(trial(reads), trial(reads))
        return max(seconds - overhead, seconds / 4) / reads
    seconds = min(trial(epochs * batches), trial(epochs * batches))
    per_row = max(seconds - overhead, seconds / 2) / (epochs * count)
    return per_row * problem.m / plan.batching.batches

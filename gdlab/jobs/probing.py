"""The user's functions as a run's inputs: by their source, and by what they give at a few fixed points.

Calling them shows what no digest of the code can, such as a file that they read or a service that they ask.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gdlab.config.run_config import RunConfig
from gdlab.core.descent.driver import descend
from gdlab.core.descent.plan import Plan, make_plan
from gdlab.core.descent.settings import Settings
from gdlab.core.jit.randomness import seeded
from gdlab.core.methods import UpdateRule
from gdlab.core.methods.update_rule import Batch
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.linear import LeastSquares
from gdlab.core.problems.problem import Problem
from gdlab.core.problems.scaling import Scaling
from gdlab.core.schedules import Clock
from gdlab.core.types import Floats
from gdlab.digests import secret_digest, value_digest
from gdlab.errors import GdlabError
from gdlab.plugins.code import Code
from gdlab.records import identity
from gdlab.records.inputs import Input, files_now

_ALPHA = 0.001


class CodeInputs:
    """Each function is probed once for each choice of its hyperparameters."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Input, Input]] = {}

    @staticmethod
    def source(reference: str, code: Code) -> Input:
        return Input(identity.function_name(reference), reference, code.digest, files_now(code.files))

    def of(self, config: RunConfig, problem: Problem, plan: Plan) -> dict[str, tuple[Input, Input]]:
        """Two inputs for each of the user's functions that the run calls, by its role."""
        probes = {
            "optimizer": (plan.method.code, _probe_method),
            "schedule": (plan.settings.schedule.code, _probe_schedule),
            "objective": (problem.code, _probe_objective),
        }
        return {
            role: self._inputs(role, code, config, problem.size, lambda: probe(problem, plan))  # noqa: B023
            for role, (code, probe) in probes.items()
            if code and not code.built_in
        }

    def _inputs(
        self, role: str, code: Code, config: RunConfig, size: int, probe: Callable[[], Floats]
    ) -> tuple[Input, Input]:
        params = config.params
        reference = str(params[f"{role}.function"])
        given = {key: value for key, value in params.items() if key.startswith(f"{role}.")}
        name = value_digest([given | {f"{role}.function": code.digest}, size])
        if name not in self._known:
            try:
                with seeded([code], 0, 0), code.running(), np.errstate(all="ignore"):
                    # Without the last digits, which depend on the processor
                    values = [f"{value:.9e}" for value in np.ravel(probe()).tolist()]
            except GdlabError:  # The points may lie outside its domain.
                values = []
            if concealed := {key: value for (group, key), value in config.concealed.items() if group == role}:
                values.append(secret_digest(repr(concealed), salt=name))
            called = Input(name, reference, value_digest(values), files_now(code.files_read))
            self._known[name] = self.source(reference, code), called
        return self._known[name]


def _points(count: int, size: int) -> Floats:
    return np.random.default_rng(0).uniform(0.1, 0.9, (count, size)) * 3.0 ** np.arange(count)[:, None]


def _probe_method(problem: Problem, plan: Plan) -> Floats:
    method = plan.method
    if not isinstance(method, UpdateRule):
        return _probe_whole_method(plan)
    theta, *gradients = _points(4, problem.size)[:, None]
    state = np.array([theta, *np.zeros((len(method.memory), *theta.shape))])
    given = 0.0, np.ones(problem.size), np.random.default_rng(0)
    for step, gradient in enumerate(gradients, 1):
        batch = Batch(gradient.__sub__, lambda thetas: 1 + np.square(thetas).sum(axis=1), step, *given)
        state = method.update(state, batch, [_ALPHA], [plan.hyperparameters])
    return state


def _probe_whole_method(plan: Plan) -> Floats:
    """On a small problem of its own, so that the answer does not depend on the data."""
    X, y = np.split(_points(4, 12).T, [3], axis=1)
    problem = LeastSquares(Examples(X, y[:, 0], Scaling.fit(X, intercept=True)), ("a", "b", "c"))
    given = {"batch_size": 4} if "batches" in plan.method.requests else {}
    settings = replace(
        Settings.parse({"alpha": _ALPHA, "epochs": 12, "tol": 0} | given), optimizer=plan.settings.optimizer
    )
    return np.asarray(descend(problem, [make_plan(settings, problem)])[0].log[-1])


def _probe_schedule(problem: Problem, plan: Plan) -> Floats:
    schedule, clock = plan.settings.schedule, Clock(np.append(0, 3.0 ** np.arange(11)), 10, 10_000)
    return np.asarray(schedule.code.function(_ALPHA, clock, **schedule.parameters), dtype=np.float64)


def _probe_objective(problem: Problem, plan: Plan) -> Floats:
    return problem.cost(_points(3, problem.size))

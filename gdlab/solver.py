"""Gradient descent from Python, with no configs and no tracking."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from gdlab import require
from gdlab.core.descent.driver import descend
from gdlab.core.descent.plan import make_plan
from gdlab.core.descent.settings import DEFAULTS, Settings, refuse_row_settings
from gdlab.core.descent.solution import Solution
from gdlab.core.problems.examples import Examples
from gdlab.core.problems.function import PlainFunction, parse_objective
from gdlab.core.problems.generalized import linear_model
from gdlab.core.problems.linear import LinearModel
from gdlab.core.problems.loss import LEAST_SQUARES, Loss
from gdlab.core.problems.problem import Problem
from gdlab.core.problems.scaling import Scaling
from gdlab.data import Dataset, from_arrays
from gdlab.diagnosis import Diagnosis, conditioning, diagnose
from gdlab.errors import InputError, unknown
from gdlab.plugins import code

_DATA_DEFAULTS = {
    "normalize": True,
    "intercept": True,
    "degree": 1,
    "validation": 0,
    "validation_seed": 0,
    "positive": None,
    "ddof": 0,
}
_USUAL_DATA: tuple[Any, ...] = tuple(_DATA_DEFAULTS.values())


class Result(Solution):
    """A solution that can explain itself."""

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """Why the run, or its θ, did not converge, and what to change."""
        found = diagnose(self)
        return found and found.with_fix(self.problem, self.plan)

    def __repr__(self) -> str:
        theta = np.array2string(self.theta, precision=6, separator=", ", threshold=12)
        return (
            f"Result(outcome={self.outcome!r}, epochs={self.epochs:g}, cost={self.cost:.6g}, theta={theta})"
        )


def solve(X: Any, y: Any, **settings: Any) -> Result:
    """Fit y to the columns of X by gradient descent.

    `settings` are the config's keys, such as `objective="logistic"`, `optimizer="adam"` and `alpha`.
    """
    return solve_many(X, y, [settings])[0]


def solve_many(X: Any, y: Any, settings: Iterable[Mapping[str, Any]]) -> list[Result]:
    """One result for each mapping of settings, the same as `solve` gives, but computed together."""
    load = cache(code.load)
    losses = {"": LEAST_SQUARES}
    by_data: dict[tuple[Any, ...], dict[int, Settings]] = {}
    for index, given in enumerate(settings):
        if not isinstance(given, Mapping):
            raise InputError(
                f"solve_many takes a list of settings such as [{{'alpha': 0.1}}], not one of {given!r}."
            )
        data, rest, objective = _USUAL_DATA, given, repr(given["objective"]) if "objective" in given else ""
        if objective not in losses:
            losses[objective] = _loss(given["objective"], load)
        if not given.keys() <= DEFAULTS.keys():
            for key in given.keys() - DEFAULTS.keys() - _DATA_DEFAULTS.keys() - {"objective"}:
                raise unknown("setting", key, [*DEFAULTS, *_DATA_DEFAULTS, "objective"])
            data = tuple(given.get(key, default) for key, default in _DATA_DEFAULTS.items())
            rest = {key: value for key, value in given.items() if key in DEFAULTS}
        by_data.setdefault((objective, *data), {})[index] = Settings.parse(rest, load)

    results: dict[int, Result] = {}
    for (objective, normalize, intercept, degree, validation, seed, positive, ddof), runs in by_data.items():
        loss = losses[objective]
        dataset = from_arrays(
            X, y, intercept=intercept, degree=degree, validation=validation, seed=seed,
            classes=loss.target == "classes", positive=positive,
        )  # fmt: skip
        model = model_of(
            dataset,
            loss,
            require.flag("normalize", normalize),
            require.flag("intercept", intercept),
            require.count("ddof", ddof, least=0, most=1),
        )
        for l2 in sorted({run.l2 for run in runs.values()}, reverse=True):
            alike = {index: run for index, run in runs.items() if run.l2 == l2}
            results.update(zip(alike, _solve(model.penalised(l2), alike.values()), strict=True))
    return [results[index] for index in sorted(results)]


def minimize(objective: str | Callable[..., Any] | Mapping[str, Any], **settings: Any) -> Result:
    """Minimise a plain function of θ, or a built-in one by name, with the same settings as `solve`."""
    run, function = Settings.parse(settings), parse_objective(objective, code.load)
    if isinstance(function, Loss):
        raise InputError(f"{function.name} is a loss, which needs data: use solve(X, y, objective=…).")
    refuse_row_settings(run, function.name)
    return _solve(PlainFunction(function, run.init), [run])[0]


def model_of(dataset: Dataset, loss: Loss, normalize: bool, intercept: bool, ddof: int = 0) -> LinearModel:
    """Without a penalty."""
    examples, held_out = (
        Examples(dataset.X, dataset.y, Scaling.fit(dataset.X, intercept, ddof), normalize),
        None,
    )
    if dataset.X_val is not None and dataset.y_val is not None:
        scaling = Scaling.fit(dataset.X_val, intercept)  # For its factor; its rows must suit the model's θ.
        held_out = Examples(dataset.X_val, dataset.y_val, scaling, scaling=examples.scaling)
    return linear_model(examples, dataset.features, loss, held_out)


def _loss(objective: object, load: code.CodeLoader) -> Loss:
    if not isinstance(found := parse_objective(objective, load), Loss):
        raise InputError(
            f"{found.name} is a plain function of θ: use minimize, or mark a loss with @gdlab.loss."
        )
    return found


def _solve(problem: Problem, runs: Iterable[Settings]) -> list[Result]:
    plans = [make_plan(run, problem) for run in runs]
    for notice in filter(None, {conditioning.separation(problem), *(plan.settings.notice for plan in plans)}):
        warnings.warn(notice, stacklevel=3)
    return [Result(problem, *run) for run in zip(plans, descend(problem, plans), strict=True)]

"""Gradient descent from Python, with no configs and no tracking."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from gdlab import require
from gdlab.core.descent.driver import descend_lazily
from gdlab.core.descent.plan import make_plan
from gdlab.core.descent.settings import DEFAULTS, Settings, refuse_row_settings
from gdlab.core.problems.function import PlainFunction, parse_objective
from gdlab.core.problems.linear import LinearModel
from gdlab.core.problems.loss import LEAST_SQUARES, Loss
from gdlab.core.problems.models import examples_kind, linear_model, working_bytes
from gdlab.core.problems.problem import Problem
from gdlab.core.problems.scaling import Scaling
from gdlab.data import Dataset, Encoding, from_arrays
from gdlab.data.dataset import Classes
from gdlab.data.limits import validate_memory
from gdlab.diagnosis import conditioning
from gdlab.errors import InputError, unknown
from gdlab.plugins import code
from gdlab.result import Result
from gdlab.warm_start import Earlier, init_from

_DATA_DEFAULTS = {
    "normalize": True,
    "intercept": True,
    "degree": 1,
    "validation": 0,
    "validation_seed": 0,
    "positive": None,
    "ddof": 0,
    "sparse": "auto",
}
_USUAL_DATA: tuple[Any, ...] = tuple(_DATA_DEFAULTS.values())
_GROUP_DEFAULTS = {"objective": "least_squares", **{key: DEFAULTS[key] for key in ("optimizer", "schedule")}}

_Request = tuple[Settings, Earlier | None]
"""A run's settings, and the earlier run to start from, whose θ is converted once the data is known."""


def solve(X: Any, y: Any, **settings: Any) -> Result:
    """Fit y to the columns of X by gradient descent.

    `settings` are the config's keys, such as `objective="logistic"`, `optimizer="adam"` and `alpha`.
    `init` may also be an earlier result.
    """
    return _with_warnings(solve_quietly(X, y, [settings]))[0]


def solve_many(X: Any, y: Any, settings: Iterable[Mapping[str, Any]]) -> list[Result]:
    """One result for each mapping of settings, the same as `solve` gives, but computed together."""
    return _with_warnings(solve_quietly(X, y, settings))


def solve_quietly(X: Any, y: Any, settings: Iterable[Mapping[str, Any]]) -> list[Result]:
    """`solve_many` without its warnings."""
    load = cache(code.load)
    losses = {"": LEAST_SQUARES}
    by_data: dict[tuple[Any, ...], dict[int, _Request]] = {}
    for index, given in enumerate(settings):
        if not isinstance(given, Mapping):
            raise InputError(
                f"solve_many takes a list of settings such as [{{'alpha': 0.1}}], not one of {given!r}."
            )
        data, objective = _USUAL_DATA, ""
        if not given.keys() <= DEFAULTS.keys():
            given = _without_dots(given)
            for key in given.keys() - DEFAULTS.keys() - _DATA_DEFAULTS.keys() - {"objective"}:
                raise unknown("setting", key, [*DEFAULTS, *_DATA_DEFAULTS, "objective"])
            if "objective" in given and (objective := repr(given["objective"])) not in losses:
                losses[objective] = parse_loss(given["objective"], load)
            data = tuple(given.get(key, default) for key, default in _DATA_DEFAULTS.items())
            given = {key: value for key, value in given.items() if key in DEFAULTS}
        by_data.setdefault((objective, *data), {})[index] = _parse(given, load)

    results: dict[int, Result] = {}
    for (objective, *options), runs in by_data.items():
        normalize, intercept, degree, validation, seed, positive, ddof, sparse = options
        loss = losses[objective]
        dataset = from_arrays(
            X, y, intercept=intercept, degree=degree, validation=validation, seed=seed,
            classes=loss.target == "classes", positive=positive, sparse=sparse,
        )  # fmt: skip
        model = model_of(
            dataset,
            loss,
            require.flag("normalize", normalize),
            require.flag("intercept", intercept),
            require.count("ddof", ddof, least=0, most=1),
        )
        for l2 in sorted({run.l2 for run, _ in runs.values()}, reverse=True):
            alike = {index: (run, earlier) for index, (run, earlier) in runs.items() if run.l2 == l2}
            solved = _solve(model.penalised(l2), alike.values(), dataset.encoding, dataset.classes)
            results.update(zip(alike, solved, strict=True))
    return [results[index] for index in sorted(results)]


def minimize(objective: str | Callable[..., Any] | Mapping[str, Any], **settings: Any) -> Result:
    """Minimise a plain function of θ, or a built-in one by name, with the same settings as `solve`."""
    settings = _without_dots({"objective": objective, **settings})
    function = parse_objective(settings.pop("objective"), code.load)
    run, earlier = _parse(settings, code.load)
    if isinstance(function, Loss):
        raise InputError(f"{function.name} is a loss, which needs data: use solve(X, y, objective=…).")
    refuse_row_settings(run, function.name)
    problem = PlainFunction(function, (0.0,) * len(earlier.features) if earlier else run.init)
    return _with_warnings(_solve(problem, [(run, earlier)]))[0]


def model_of(dataset: Dataset, loss: Loss, normalize: bool, intercept: bool, ddof: int = 0) -> LinearModel:
    """Without a penalty."""
    work = working_bytes(dataset.X, loss)
    need = f"Solving on {dataset.X.shape[0]:,} × {dataset.X.shape[1]:,} needs about {work / 1e9:,.1f} GB more"
    validate_memory(work, need, "Use fewer rows or columns.")
    kind, held_out = examples_kind(dataset.X), None
    examples = kind(dataset.X, dataset.y, Scaling.fit(dataset.X, intercept, ddof), normalize)
    if dataset.X_val is not None and dataset.y_val is not None:
        scaling = Scaling.fit(dataset.X_val, intercept)  # For its factor; its rows must suit the model's θ.
        held_out = kind(dataset.X_val, dataset.y_val, scaling, scaling=examples.scaling)
    return linear_model(examples, dataset.features, loss, held_out)


def parse_loss(objective: object, load: code.CodeLoader) -> Loss:
    if not isinstance(found := parse_objective(objective, load), Loss):
        raise InputError(
            f"{found.name} is a plain function of θ: use minimize, or mark a loss with @gdlab.loss."
        )
    return found


def _without_dots(given: Mapping[str, Any]) -> dict[str, Any]:
    """Keys as the command line and a diagnosis's fix spell them, such as `schedule.warmup`, win."""
    settings = {key: value for key, value in given.items() if "." not in str(key)}
    for key in given.keys() - settings.keys():
        group, _, name = str(key).partition(".")
        if group == "dataset" and (name := "validation_seed" if name == "seed" else name) in _DATA_DEFAULTS:
            settings[name] = given[key]
        elif group in _GROUP_DEFAULTS:
            settings[group] = code.as_mapping(settings.get(group, _GROUP_DEFAULTS[group])) | {
                name: given[key]
            }
        else:
            settings[key] = given[key]
    return settings


def _parse(given: Mapping[str, Any], load: code.CodeLoader) -> _Request:
    if hasattr(given.get("init"), "outcome"):
        return Settings.parse({**given, "init": "zeros"}, load), given["init"]
    return Settings.parse(given, load), None


def _solve(
    problem: Problem,
    runs: Iterable[_Request],
    encoding: Encoding | None = None,
    classes: Classes | None = None,
) -> list[Result]:
    plans = [
        make_plan(replace(run, init=tuple(init_from(earlier, problem))) if earlier else run, problem)
        for run, earlier in runs
    ]
    traces = descend_lazily(problem, plans)
    return [
        Result(problem, plan, trace, encoding, classes) for plan, trace in zip(plans, traces, strict=True)
    ]


def _with_warnings(results: list[Result]) -> list[Result]:
    notices = {result.plan.settings.notice for result in results}
    notices |= set(map(conditioning.separation, {result.problem for result in results}))
    for notice in filter(None, notices):
        warnings.warn(notice, stacklevel=3)
    return results

"""Gradient descent from Python, with no configs and no tracking."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from gdlab.core import checks
from gdlab.core.driver import descend
from gdlab.core.examples import Examples
from gdlab.core.factor import factorize
from gdlab.core.function import Objective, PlainFunction
from gdlab.core.least_squares import LeastSquares
from gdlab.core.plan import Problem, make_plan
from gdlab.core.result import Result
from gdlab.core.settings import DEFAULTS, Settings
from gdlab.data import Dataset, from_arrays
from gdlab.errors import InputError, unknown
from gdlab.plugins import code

_DATA_DEFAULTS = {"normalize": True, "intercept": True, "degree": 1, "validation": 0, "validation_seed": 0}
_USUAL_DATA: tuple[Any, ...] = tuple(_DATA_DEFAULTS.values())


def solve(X: Any, y: Any, **settings: Any) -> Result:
    """Fit y to the columns of X by gradient descent.

    `settings` are the config's keys, such as `optimizer="adam"`, `alpha`, `batch_size` and `normalize`.
    """
    return solve_many(X, y, [settings])[0]


def solve_many(X: Any, y: Any, settings: Iterable[Mapping[str, Any]]) -> list[Result]:
    """One result for each mapping of settings, the same as `solve` gives, but computed together."""
    load = cache(code.load)
    by_data: dict[tuple[Any, ...], dict[int, Settings]] = {}
    for index, given in enumerate(settings):
        if not isinstance(given, Mapping):
            raise InputError(
                f"solve_many takes a list of settings such as [{{'alpha': 0.1}}], not one of {given!r}."
            )
        data, rest = _USUAL_DATA, given
        if not given.keys() <= DEFAULTS.keys():
            for key in given.keys() - DEFAULTS.keys() - _DATA_DEFAULTS.keys():
                raise unknown("setting", key, [*DEFAULTS, *_DATA_DEFAULTS])
            data = tuple(given.get(key, default) for key, default in _DATA_DEFAULTS.items())
            rest = {key: value for key, value in given.items() if key in DEFAULTS}
        by_data.setdefault(data, {})[index] = Settings.parse(rest, load)

    results: dict[int, Result] = {}
    for (normalize, intercept, degree, validation, seed), runs in by_data.items():
        dataset = from_arrays(X, y, intercept=intercept, degree=degree, validation=validation, seed=seed)
        regression = Regression(
            dataset, checks.flag("normalize", normalize), checks.flag("intercept", intercept)
        )
        for l2 in {run.l2 for run in runs.values()}:
            alike = {index: run for index, run in runs.items() if run.l2 == l2}
            results |= _descend(regression.problem(l2), regression.examples, alike)
    return [results[index] for index in sorted(results)]


def minimize(objective: str | Callable[..., Any] | Mapping[str, Any], **settings: Any) -> Result:
    """Minimise a plain function of θ, or a built-in one by name, with the same settings as `solve`."""
    run = Settings.parse(settings)
    return _descend(PlainFunction(Objective.parse(objective, code.load), run.init), None, {0: run})[0]


class Regression:
    """A dataset, factored once for all the runs on it."""

    def __init__(self, dataset: Dataset, normalize: bool, intercept: bool) -> None:
        self._names, self._normalize = dataset.features, normalize
        self._factor = factorize(dataset.X, dataset.y, intercept)
        self._validation = None
        if dataset.X_val is not None and dataset.y_val is not None:
            self._validation = factorize(dataset.X_val, dataset.y_val, intercept)
        self._problems: dict[float, LeastSquares] = {}
        scaling = self._factor.scaling
        self.examples = Examples(dataset.X, dataset.y, scaling if normalize else scaling.identity())

    def problem(self, l2: float) -> LeastSquares:
        if l2 not in self._problems:
            self._problems[l2] = LeastSquares(
                self._factor, self._names, normalize=self._normalize, l2=l2, validation=self._validation
            )
        return self._problems[l2]


def _descend(problem: Problem, examples: Examples | None, runs: Mapping[int, Settings]) -> dict[int, Result]:
    plans = [make_plan(run, problem, examples) for run in runs.values()]
    return dict(zip(runs, descend(problem, examples, plans), strict=True))

"""What `gdlab tune` searches over."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import optuna

from gdlab import require
from gdlab.analysis.filtering import is_of_problem
from gdlab.config import grid
from gdlab.config.composer import Assignment, Composer
from gdlab.config.folders import ConfigSource
from gdlab.config.harness import Harness
from gdlab.config.overrides import Interval, Override, validate_size
from gdlab.config.request import parse_points
from gdlab.config.run_config import Parser
from gdlab.errors import InputError
from gdlab.jobs.job import Job, make_jobs
from gdlab.jobs.loading import ProblemLoader

_NOT_SEARCHED = ("l2", "tol", "seed", "dataset.degree", "dataset.features")
"""A user may expect the best of these to be chosen, but epochs cannot tell which that is."""


class SearchSpace:
    """What the user gave to search over and, if that is no interval, α and the rule's hyperparameters."""

    def __init__(self, hydra: Composer, grids: Sequence[grid.Grid], source: ConfigSource) -> None:
        self._hydra, self._source = hydra, source
        self._parser, self._loader = Parser(), ProblemLoader()
        self._given = {override.key for overrides in grids for override in overrides}
        swept = [override for overrides in grids for override in overrides if override.swept]
        self._open = not any(
            isinstance(o.values, Interval) or o.key.startswith(("alpha", "optimizer.")) for o in swept
        )
        for override in swept:
            if override.key in _NOT_SEARCHED or (
                is_of_problem(override.key) and isinstance(override.values, Interval)
            ):
                hint = "Set tune.seeds instead." if override.key == "seed" else "Sweep it instead."
                raise InputError(f"`gdlab tune` cannot compare runs that differ in {override.key}. {hint}")
        self._grids = [arm for overrides in grids for arm in _arms(overrides)]
        self.arms = range(len(self._grids))
        """One for each grid, optimizer and problem. Each is searched on its own, with the same budget."""

    def validate(self) -> tuple[Harness, list[Job]]:
        """Try each choice and both ends of each interval, so that bad input shows at once."""
        points = []
        for overrides in self._grids:
            ends = {override.key: _ends(override) for override in overrides}
            for index in range(max(map(len, ends.values()), default=1)):
                points.append(
                    self._hydra.point([(o, ends[o.key][index % len(ends[o.key])]) for o in overrides])
                )
        grid.validate_used(self._grids, points)
        configs, harness = parse_points(points, self._source, self._parser)
        if len(configs) > len(points):
            raise InputError(
                "`gdlab tune` minimises epochs, not the held-out cost. Sweep with dataset.folds."
            )
        jobs = make_jobs(configs, self._loader)
        if not all(job.plan.settings.tol for job in jobs):
            raise InputError("`gdlab tune` minimises the epochs to converge, so it needs a tol above 0.")
        return harness, jobs

    def suggest(self, trial: optuna.Trial, arm: int) -> list[Assignment]:
        chosen = [(override, _suggest(trial, override)) for override in self._grids[arm]]
        return chosen + self._hyperparameters(trial, chosen) if self._open else chosen

    def jobs(self, settings: Sequence[list[Assignment]], seeds: Sequence[int] = (0,)) -> list[Job]:
        points = [
            self._hydra.point(
                [item for item in setting if item[0].key != "seed"] + [grid.assign("seed", seed)]
            )
            for setting in settings
            for seed in seeds
        ]
        return make_jobs(parse_points(points, self._source, self._parser)[0], self._loader)

    def _hyperparameters(self, trial: optuna.Trial, chosen: list[Assignment]) -> list[Assignment]:
        (job,) = self.jobs([chosen])
        optimizer, values = job.plan.settings.optimizer, {}
        parameters = dict(optimizer.parameters)
        for key, value in _betas(job).items():
            if f"optimizer.{key}" not in self._given:
                # What matters about a β is its distance from 1.
                rest = trial.suggest_float(f"1-{key}", min(1e-3, 1 - value), 1.0, log=True)
                values[f"optimizer.{key}"] = parameters[key] = round(1 - rest, 6)
        if not self._given & {"alpha", "alpha_scale"}:
            landscape, steps = (
                job.problem.landscape(job.plan.start, job.plan.batching.batch_size),
                job.plan.method.steps,
            )
            if job.problem.loss and not job.problem.quadratic:  # It is often far flatter than its bound.
                top, decades = 100 * steps.auto(landscape, parameters), 3
            elif limit := steps.limit(landscape, parameters):
                top, decades = (limit.alpha, 2) if limit.exact else (2 * limit.alpha, 4)
            else:
                top, decades = 300 * steps.auto(landscape, parameters), 4
            depth = trial.suggest_float("alpha depth", 0.0, 1.0)
            values["alpha"] = _rounded(top * 10 ** (-decades * depth))
        return [grid.assign(key, value) for key, value in values.items()]

    def opening_trials(self, arm: int, count: int) -> Iterator[dict[str, float]]:
        """Spread α over its range, with the rule's hyperparameters and with less momentum in turn."""
        (job,) = self.jobs([[(override, _ends(override)[0]) for override in self._grids[arm]]])
        for number in range(count):
            factor = (1, 5, 2.5)[number % 3]
            betas = {f"1-{key}": min(factor * (1 - beta), 1.0) for key, beta in _betas(job).items()}
            yield betas | {"alpha depth": ((number + 0.3) / count) ** 2}


def _arms(overrides: grid.Grid) -> list[grid.Grid]:
    options = [
        [replace(override, values=[value]) for value in override.choices]
        if override.key == "optimizer" or is_of_problem(override.key)
        else [override]
        for override in overrides
    ]
    validate_size(prod(map(len, options)))
    return list(map(list, product(*options)))


def _betas(job: Job) -> dict[str, float]:
    parameters = job.plan.settings.optimizer.parameters
    return {key: value for key, value in parameters.items() if key.startswith("beta") and 0 <= value < 1}


def _ends(override: Override) -> Sequence[Any]:
    if isinstance(interval := override.values, Interval):
        inset = 0 if _whole(override) else (interval.high - interval.low) * 1e-9
        return [interval.low + inset, interval.high - inset]
    return override.choices[:1000]


def _whole(override: Override) -> bool:
    counted = override.key in ("batch_size", "epochs", "patience", "checks_per_epoch")
    return isinstance(override.values, Interval) and (override.values.whole or counted)


def _suggest(trial: optuna.Trial, override: Override) -> Any:
    name = override.key
    if isinstance(interval := override.values, Interval):
        if _whole(override):
            return trial.suggest_int(name, int(interval.low), int(interval.high), log=interval.log)
        value = trial.suggest_float(name, interval.low, interval.high, log=interval.log)
        return rounded if interval.low < (rounded := _rounded(value)) < interval.high else value
    choices = override.choices
    if len(choices) > 3 and all(map(require.is_number, choices)):  # Neighbouring numbers behave alike.
        return sorted(choices)[trial.suggest_int(name, 0, len(choices) - 1)]
    return choices[trial.suggest_categorical(name, range(len(choices)))]


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")

"""What `gdlab tune` searches over."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import optuna

from gdlab.config import grid
from gdlab.config.composer import Assignment, Composer
from gdlab.config.overrides import Interval, Override
from gdlab.config.problems import Workbench
from gdlab.config.request import Request, make_request
from gdlab.config.run_config import Parser
from gdlab.core import checks
from gdlab.errors import InputError
from gdlab.study.jobs import Job, make_jobs

_OPENING_TRIALS = 10
_DEFINES_THE_PROBLEM = ("objective", "l2", "tol", "seed")


class SearchSpace:
    """What the user gave to search over and, if that is no interval, α and the rule's own settings."""

    def __init__(self, hydra: Composer, grids: Sequence[grid.Grid], config_dir: Path | None) -> None:
        self._hydra, self._grids, self._config_dir = hydra, grids, config_dir
        self._parser, self._workbench = Parser(), Workbench()
        self._given = {override.key for overrides in grids for override in overrides}
        swept = [override for overrides in grids for override in overrides if override.swept]
        self._open = not any(
            isinstance(o.values, Interval) or o.key.startswith(("alpha", "optimizer.")) for o in swept
        )
        for override in swept:
            if override.key in _DEFINES_THE_PROBLEM or (
                override.key.startswith("dataset") and override.key != "dataset.normalize"
            ):
                hint = "Set tune.seeds instead." if override.key == "seed" else "Sweep it instead."
                raise InputError(f"`gdlab tune` cannot compare runs that differ in {override.key}. {hint}")

    def check(self) -> tuple[Request, list[Job]]:
        """Try each choice and both ends of each interval, so that bad input shows at once."""
        points = []
        for overrides in self._grids:
            ends = {override.key: _ends(override) for override in overrides}
            for index in range(max(map(len, ends.values()), default=1)):
                points.append(
                    self._hydra.point([(o, ends[o.key][index % len(ends[o.key])]) for o in overrides])
                )
        grid.check_used((override for overrides in self._grids for override in overrides), points)
        request = make_request(points, self._config_dir, self._parser)
        jobs = make_jobs(request.configs, self._workbench)
        if not jobs[0].plan.settings.tol:
            raise InputError("`gdlab tune` minimises the epochs to converge, so it needs a tol above 0.")
        return request, jobs

    def suggest(self, trial: optuna.Trial) -> list[Assignment]:
        number = trial.suggest_categorical("grid", range(len(self._grids)))
        chosen = [
            (override, _suggest(trial, f"{number}:{override.key}", override))
            for override in self._grids[number]
        ]
        return chosen + self._own_settings(trial, chosen) if self._open else chosen

    def jobs(self, settings: Sequence[list[Assignment]], seeds: int) -> list[Job]:
        first = self._hydra.point(settings[0]).tree["seed"]
        points = [
            self._hydra.point(
                [item for item in setting if item[0].key != "seed"] + [grid.assign("seed", first + offset)]
            )
            for setting in settings
            for offset in range(seeds)
        ]
        return make_jobs(make_request(points, self._config_dir, self._parser).configs, self._workbench)

    def _own_settings(self, trial: optuna.Trial, chosen: list[Assignment]) -> list[Assignment]:
        (job,) = self.jobs([chosen], 1)
        optimizer, values = job.plan.optimizer, {}
        parameters = dict(optimizer.parameters)
        for key, value in _betas(job).items():
            if f"optimizer.{key}" not in self._given:
                # What matters about a β is its distance from 1.
                rest = trial.suggest_float(f"{optimizer.name}:{key}", min(1e-3, 1 - value), 1.0, log=True)
                values[f"optimizer.{key}"] = parameters[key] = round(1 - rest, 6)
        if not self._given & {"alpha", "alpha_scale"}:
            land, steps = job.plan.landscape(job.site.problem), optimizer.rule.steps
            if limit := steps.limit(land, parameters):
                top, decades = (limit.alpha, 2) if limit.exact else (2 * limit.alpha, 4)
            else:
                top, decades = 300 * steps.auto(land, parameters), 4
            depth = trial.suggest_float(f"{optimizer.name}:alpha", 0.0, 1.0)
            values["alpha"] = _rounded(top * 10 ** (-decades * depth))
        return [grid.assign(key, value) for key, value in values.items()]


def opening_trials(jobs: Sequence[Job]) -> Iterator[dict[str, float]]:
    """The first trials spread α over its range, and leave each rule's own settings as they are."""
    usual = {
        f"{job.plan.optimizer.name}:{key}": 1 - beta for job in jobs for key, beta in _betas(job).items()
    }
    for number in range(_OPENING_TRIALS):
        yield usual | {f"{job.plan.optimizer.name}:alpha": (number + 0.05) / _OPENING_TRIALS for job in jobs}


def _betas(job: Job) -> dict[str, float]:
    parameters = job.plan.optimizer.parameters
    return {key: value for key, value in parameters.items() if key.startswith("beta") and 0 <= value < 1}


def _ends(override: Override) -> Sequence[Any]:
    if isinstance(interval := override.values, Interval):
        inset = 0 if _whole(override) else (interval.high - interval.low) * 1e-9
        return [interval.low + inset, interval.high - inset]
    return override.choices[:1000]


def _whole(override: Override) -> bool:
    counted = override.key in ("batch_size", "epochs", "patience", "checks_per_epoch")
    return isinstance(override.values, Interval) and (override.values.whole or counted)


def _suggest(trial: optuna.Trial, name: str, override: Override) -> Any:
    if isinstance(interval := override.values, Interval):
        if _whole(override):
            return trial.suggest_int(name, int(interval.low), int(interval.high), log=interval.log)
        value = trial.suggest_float(name, interval.low, interval.high, log=interval.log)
        return rounded if interval.low < (rounded := _rounded(value)) < interval.high else value
    choices = override.choices
    if len(choices) > 3 and all(map(checks.is_number, choices)):  # Neighbouring numbers behave alike.
        return sorted(choices)[trial.suggest_int(name, 0, len(choices) - 1)]
    return choices[trial.suggest_categorical(name, range(len(choices)))]


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")

"""Search for the setting that converges soonest, with Optuna's ask-and-tell, in batches that run together."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import optuna

from gdlab.config import grid
from gdlab.config.composer import Assignment, Composer, composer
from gdlab.config.overrides import Interval, Override
from gdlab.config.problems import Workbench
from gdlab.config.request import Request, make_request
from gdlab.config.run_config import Parser
from gdlab.core import checks
from gdlab.core.plan import Plan
from gdlab.errors import InputError
from gdlab.study.jobs import Job, make_jobs
from gdlab.study.study import Findings, mention_data, open_study
from gdlab.study.watcher import Watcher
from gdlab.tracking.record import Run

BATCH = 5
_OPENING_SCALES = 10
"""The first trials spread α over its range and leave the rule's own settings as they are."""
_HOPELESS = 1000.0
_DEFINES_THE_PROBLEM = ("objective", "l2", "tol", "seed")


def tune(overrides: Sequence[str], config_dir: Path | None, watcher: Watcher, *, records: bool) -> Findings:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with composer(config_dir) as hydra:
        space = _Space(hydra, grid.grids(hydra, overrides), config_dir)
        request, opening = space.check()
        mention_data(opening, watcher)
        harness = request.harness
        seed = request.configs[0].settings.seed % 2**32
        search = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        )
        with open_study(request, watcher, records=records) as study:
            for done in range(0, harness.trials, BATCH):
                trials = [search.ask() for _ in range(min(BATCH, harness.trials - done))]
                jobs = space.jobs([space.suggest(trial) for trial in trials], harness.seeds)
                runs = study.conduct(jobs)
                for index, trial in enumerate(trials):
                    own = slice(index * harness.seeds, (index + 1) * harness.seeds)
                    search.tell(trial, _loss(runs[own], jobs[own.start].plan))
            return study.findings()


class _Space:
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
        job = self.jobs([chosen], 1)[0]
        rule, name, parameters = (
            job.plan.pace.rule,
            job.plan.optimizer.name,
            dict(job.plan.optimizer.parameters),
        )
        opening, added = trial.number < _OPENING_SCALES, []
        for key, value in parameters.items():
            if key.startswith("beta") and f"optimizer.{key}" not in self._given and 0 <= value < 1:
                # What matters about a β is its distance from 1.
                rest = _log_uniform(
                    trial, f"{name}:{key}", min(1e-3, 1 - value), 1.0, 1 - value if opening else None
                )
                parameters[key] = round(1 - rest, 6)
                added.append((Override(f"optimizer.{key}", [], "++"), parameters[key]))
        if not self._given & {"alpha", "alpha_scale"}:
            land = job.plan.landscape(job.site.problem)
            limit = rule.steps.limit(land, parameters)
            top = (
                limit.alpha * (1 if limit.exact else 2) if limit else 300 * rule.steps.auto(land, parameters)
            )
            lowest = 1e-2 if limit and limit.exact else 1e-4
            spread = lowest ** ((trial.number + 0.05) / _OPENING_SCALES) if opening else None
            share = _log_uniform(trial, f"{name}:{job.plan.pace.batch_size}:alpha", lowest, 1.0, spread)
            added.append(grid.assign("alpha", _rounded(share * top)))
        return [(Override(override.key, [value]), value) for override, value in added]


def _log_uniform(trial: optuna.Trial, name: str, low: float, high: float, fixed: float | None) -> float:
    if fixed is not None:
        trial._fixed_params = {**trial._fixed_params, name: fixed}
    return trial.suggest_float(name, low, high, log=True)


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


def _loss(runs: Sequence[Run], plan: Plan) -> float:
    """The logarithm of the median epochs to converge. A run that fell short counts for more, by its gap."""

    def loss(run: Run) -> float:
        if run.outcome == "converged":
            return math.log(run.metrics["convergence/epochs"] + 0.01)
        if run.outcome != "not_converged":
            return _HOPELESS
        distance = run.metrics.get("final/gap", run.metrics.get("final/gradient_norm", math.inf))
        return math.log(plan.epochs + 1) + math.log1p(distance / plan.settings.tol)

    losses = [loss(run) for run in runs]
    # Like the leaderboard, prefer a setting with which every seed converges.
    return median(losses) if all(run.outcome == "converged" for run in runs) else max(losses)

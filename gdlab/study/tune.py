"""Search for the setting that converges soonest, with Optuna's ask-and-tell, in batches that run together."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from statistics import median

import optuna

from gdlab.analysis.ranking import Ranking, rank
from gdlab.config import grid
from gdlab.config.composer import Assignment, composer
from gdlab.config.folders import ConfigSource
from gdlab.core.descent.plan import Plan
from gdlab.jobs.job import Job
from gdlab.records.run import Run
from gdlab.study.progress import Progress
from gdlab.study.search_space import SearchSpace
from gdlab.study.study import StudyResults, open_study, prepare

BATCH = 5
_HOPELESS = 1000.0


def tune(
    overrides: Sequence[str], source: ConfigSource, progress: Progress, *, records: bool
) -> tuple[StudyResults, Ranking]:
    """The ranking holds each search's winner, on seeds that the search has not seen."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with composer(source) as hydra:
        space = SearchSpace(hydra, grid.grids(hydra, overrides), source)
        harness, opening = space.validate()
        prepare(opening, progress)
        first = opening[0].plan.settings.seed
        seen, fresh = (range(start, start + harness.seeds) for start in (first, first + harness.seeds))
        searches = [_Search(space, arm, harness.trials, seen) for arm in space.arms]
        with open_study(harness, progress, records=records) as study:
            for done in range(0, harness.trials, BATCH):
                # Together, so that the cores are busy.
                asked = [search.ask(min(BATCH, harness.trials - done)) for search in searches]
                runs = iter(study.conduct([job for jobs in asked for job in jobs], trials=True))
                for search, jobs in zip(searches, asked, strict=True):
                    search.tell(list(islice(runs, len(jobs))), jobs)
            winners = study.conduct(space.jobs([search.winner() for search in searches], fresh))
            results = study.results()
    found = results.ranking(winners)
    tried = {board.standings[0].runs[0].problem: board for board in rank(results.runs, "epochs").boards}
    boards = [replace(board, whole=tried[board.standings[0].runs[0].problem]) for board in found.boards]
    note = f"Each row is the best of {harness.trials:,} trials, which `gdlab compare --all` lists."
    if any(run.seed for run in winners):
        note += " These figures are from fresh seeds, which had no part in the choice."
    return results, Ranking(boards, [*found.notes, note])


class _Search:
    """One optimizer's on one problem."""

    def __init__(self, space: SearchSpace, arm: int, trials: int, seeds: range) -> None:
        self._space, self._arm, self._seeds = space, arm, seeds
        opening = min(10, max(3, trials // 4))
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(
                seed=seeds.start % 2**32, n_startup_trials=opening, multivariate=True, constant_liar=True
            )
        self._study = optuna.create_study(sampler=sampler)
        for parameters in space.opening_trials(arm, opening):
            self._study.enqueue_trial(parameters)
        self._waiting: list[tuple[optuna.Trial, list[Assignment]]] = []
        self._runs: list[Run] = []
        self._settings: dict[str, list[Assignment]] = {}
        """By the ids of their runs."""

    def ask(self, count: int) -> list[Job]:
        trials = [self._study.ask() for _ in range(count)]
        self._waiting = [(trial, self._space.suggest(trial, self._arm)) for trial in trials]
        return self._space.jobs([setting for _, setting in self._waiting], self._seeds)

    def tell(self, runs: Sequence[Run], jobs: Sequence[Job]) -> None:
        self._runs += runs
        for index, (trial, setting) in enumerate(self._waiting):
            own = slice(index * len(self._seeds), (index + 1) * len(self._seeds))
            self._study.tell(trial, _loss(runs[own], jobs[own.start].plan))
            self._settings |= {run.id: setting for run in runs[own]}

    def winner(self) -> list[Assignment]:
        return self._settings[rank(self._runs, "epochs").boards[0].standings[0].runs[0].id]


def _loss(runs: Sequence[Run], plan: Plan) -> float:
    """The logarithm of the median epochs to converge. A run that fell short counts for more, by its gap."""

    def loss(run: Run) -> float:
        if run.outcome == "converged":
            return math.log(run.metrics["epochs"] + 0.01)
        if run.outcome != "not_converged":
            return _HOPELESS
        distance = run.metrics.get("gap", run.metrics.get("gradient_norm", math.inf))
        return math.log(plan.epochs + 1) + math.log1p(distance / plan.settings.tol)

    losses = [loss(run) for run in runs]
    # Like the leaderboard, prefer a setting with which every seed converges.
    return median(losses) if all(run.outcome == "converged" for run in runs) else max(losses)

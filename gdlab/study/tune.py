"""Search for the setting that converges soonest, with Optuna's ask-and-tell, in batches that run together."""

import math
import warnings
from collections.abc import Sequence
from statistics import median

import optuna

from gdlab.config import grid
from gdlab.config.composer import composer
from gdlab.config.folders import ConfigSource
from gdlab.core.descent.plan import Plan
from gdlab.records.run import Run
from gdlab.study.progress import Progress
from gdlab.study.search_space import SearchSpace
from gdlab.study.study import StudyResults, open_study, prepare

BATCH = 5
_SHARED = 0.7
"""The part of the trials that the optimizers share equally."""
_HOPELESS = 1000.0


def tune(
    overrides: Sequence[str], source: ConfigSource, progress: Progress, *, records: bool
) -> StudyResults:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with composer(source) as hydra:
        space = SearchSpace(hydra, grid.grids(hydra, overrides), source)
        harness, opening = space.validate()
        prepare(opening, progress)
        share = math.ceil(_SHARED * harness.trials / len(space.arms))
        searches = [_search(space, arm, share, opening[0].plan.settings.seed) for arm in space.arms]
        with open_study(harness, progress, records=records) as study:
            for done in range(0, harness.trials, BATCH):
                arms = [
                    _next_arm(searches, number, share)
                    for number in range(done, min(done + BATCH, harness.trials))
                ]
                trials = [searches[arm].ask() for arm in arms]
                jobs = space.jobs(list(map(space.suggest, trials, arms)), harness.seeds)
                runs = study.conduct(jobs)
                for index, trial in enumerate(trials):
                    own = slice(index * harness.seeds, (index + 1) * harness.seeds)
                    trial.study.tell(trial, _loss(runs[own], jobs[own.start].plan))
            return study.results()


def _search(space: SearchSpace, arm: int, share: int, seed: int) -> optuna.Study:
    opening = min(10, max(3, share // 3))
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        sampler = optuna.samplers.TPESampler(
            seed=seed % 2**32, n_startup_trials=opening, multivariate=True, constant_liar=True
        )
    search = optuna.create_study(sampler=sampler)
    for parameters in space.opening_trials(arm, opening):
        search.enqueue_trial(parameters)
    return search


def _next_arm(searches: Sequence[optuna.Study], number: int, share: int) -> int:
    """Each has its share in turn; the trials that remain go to the leader."""
    if number < max(share * len(searches), BATCH + len(searches)):
        return number % len(searches)
    losses = [
        min((t.value for t in search.get_trials(False) if t.value is not None), default=math.inf)
        for search in searches
    ]
    return losses.index(min(losses))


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

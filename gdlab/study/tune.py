"""Search for the setting that converges soonest, with Optuna's ask-and-tell, in batches that run together."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import optuna

from gdlab.config import grid
from gdlab.config.composer import composer
from gdlab.core.plan import Plan
from gdlab.study.search_space import SearchSpace, opening_trials
from gdlab.study.study import Findings, mention_data, open_study
from gdlab.study.watcher import Watcher
from gdlab.tracking.record import Run

BATCH = 5
_HOPELESS = 1000.0


def tune(overrides: Sequence[str], config_dir: Path | None, watcher: Watcher, *, records: bool) -> Findings:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with composer(config_dir) as hydra:
        space = SearchSpace(hydra, grid.grids(hydra, overrides), config_dir)
        request, opening = space.check()
        mention_data(opening, watcher)
        harness = request.harness
        seed = request.configs[0].settings.seed % 2**32
        search = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
        )
        for parameters in opening_trials(opening):
            search.enqueue_trial(parameters)
        with open_study(request, watcher, records=records) as study:
            for done in range(0, harness.trials, BATCH):
                trials = [search.ask() for _ in range(min(BATCH, harness.trials - done))]
                jobs = space.jobs([space.suggest(trial) for trial in trials], harness.seeds)
                runs = study.conduct(jobs)
                for index, trial in enumerate(trials):
                    own = slice(index * harness.seeds, (index + 1) * harness.seeds)
                    search.tell(trial, _loss(runs[own], jobs[own.start].plan))
            return study.findings()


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

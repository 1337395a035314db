"""A sweep in parts, so that a problem is in memory only while its runs are made.

An ordinary sweep is a single part.
"""

import gc
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from gdlab.config.request import Numbered, Request
from gdlab.config.run_config import RunConfig
from gdlab.data import DatasetConfig
from gdlab.diagnosis import theory
from gdlab.jobs.job import Job, compile_users_rules, jobs_on, make_jobs
from gdlab.jobs.loading import LoadedProblem, ProblemLoader
from gdlab.records.identity import Params
from gdlab.records.labels import as_shown

PART_BYTES = 200 * 10**6
"""A part ends once that much could be let go, and it has as many problems for each worker."""


@dataclass(frozen=True)
class Part:
    jobs: list[Job]
    numbers: list[int]
    """Of their points, in the grid's own order."""
    later: int
    """How many configs follow."""
    rebuild: Callable[[RunConfig], Job]


class Parts:
    def __init__(self, request: Request) -> None:
        self._request, self._loader, self._later = request, ProblemLoader(), request.size
        self._waiting: deque[list[Numbered]] = deque()
        """The configs of each problem."""
        self._settings: list[Params] | None = None
        """Those of the whole sweep, as far as they bear on its labels."""
        self._refill()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def take(self, workers: int) -> Part:
        """The caller must have let go of the last part. The first one finds the mistakes of all."""
        self._make_room(self._waiting[0][0][1])
        taken: list[Numbered] = []
        problems = 0
        while self._waiting:
            _, following = self._waiting[0][0]
            if taken and not problems % workers and self._loader.spare_bytes(following) > PART_BYTES:
                break
            if taken and _problem(following)[0] != _problem(taken[-1][1])[0]:
                self._loader.let_go_of_tables()
            self._loader.problem(following)
            taken += self._waiting.popleft()
            problems += 1
        taken.sort(key=lambda each: each[0])
        configs = [config for _, config in taken]
        loaded = list(map(self._loader.problem, configs))
        self._refill()
        if self._settings is None:
            self._settings = self._survey(configs, loaded) if self else []
        self._later = max(self._later - len(taken), 1) if self else 0
        jobs = jobs_on(loaded, configs, self._loader, self._settings)
        self._loader.let_go_of_tables(but_for=self._waiting[0][0][1] if self else None)
        return Part(jobs, [number for number, _ in taken], self._later, self._job)

    def _job(self, config: RunConfig) -> Job:
        """One of an earlier part, whose problem was let go."""
        self._make_room(config)
        return make_jobs([config], self._loader)[0]

    def _refill(self) -> None:
        if not self._waiting:
            self._waiting = deque(_by_problem(next(self._request.chunks, [])))

    def _make_room(self, following: RunConfig) -> None:
        if self._loader.spare_bytes(following) > PART_BYTES:
            self._loader.let_go(but_for=following)
            theory._dynamics.cache_clear()  # It holds the closed forms of the last few problems.
            gc.collect()

    def _survey(self, configs: Sequence[RunConfig], loaded: Sequence[LoadedProblem]) -> list[Params]:
        """Try each setting on one problem of its kind. Returns those that bear on the labels."""
        at_hand = dict(zip(map(_kind, configs), loaded, strict=True))
        by_kind: dict[Hashable, list[RunConfig]] = {}
        for own in _by_problem(list(enumerate(self._request.outline))):
            for _, config in own:
                by_kind.setdefault(_kind(config), []).append(config)
        settings: dict[Hashable, Params] = {}
        for kind, alike in by_kind.items():
            if kind not in at_hand:
                self._make_room(alike[0])
            settings |= self._tried(alike, at_hand.get(kind) or self._loader.problem(alike[0]))
        return _with_new_values(list(settings.values()))

    def _tried(self, configs: Sequence[RunConfig], stand_in: LoadedProblem) -> dict[Hashable, Params]:
        jobs = jobs_on([stand_in] * len(configs), configs, self._loader)
        compile_users_rules(jobs)
        return {
            (_problem(job.config), job.setting): as_shown(job.config.params, job.plan.alpha, job.plan.noisy)
            for job in reversed(jobs)
        }


def _problem(config: RunConfig) -> tuple[Hashable, ...]:
    """From what costs most to load to what costs least."""
    data = config.subject if isinstance(config.subject, DatasetConfig) else None
    return data and data.source, data, repr(config.tree.get("objective")), config.settings.l2


def _by_problem(configs: Sequence[Numbered]) -> list[list[Numbered]]:
    """Problems that share a file, a dataset or a model come one after the other."""
    found: dict[tuple[Hashable, ...], list[Numbered]] = {}
    for each in configs:
        found.setdefault(_problem(each[1]), []).append(each)
    seen: dict[Hashable, int] = {}
    turns = {key: [seen.setdefault(key[:depth], len(seen)) for depth in (1, 2, 3)] for key in found}
    return [found[key] for key in sorted(found, key=turns.__getitem__)]


def _kind(config: RunConfig) -> Hashable:
    """The same for problems that differ only in `l2`, in the data's seed or in the fold."""
    if not isinstance(config.subject, DatasetConfig):
        return repr([config.tree["objective"], config.settings.init])
    dataset = {key: value for key, value in config.tree["dataset"].items() if key not in ("seed", "fold")}
    return repr([config.tree.get("objective"), dataset])


def _with_new_values(settings: Sequence[Params]) -> list[Params]:
    seen: set[Hashable] = set()
    kept = []
    for setting in settings:
        owners = setting.get("optimizer.name"), setting.get("dataset.name")
        if new := {(owners, key, repr(value)) for key, value in setting.items()} - seen:
            seen |= new
            kept.append(setting)
    return kept

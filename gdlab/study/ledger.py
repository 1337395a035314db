"""The one writer: it knows which runs an experiment holds, and adds new ones in bulk."""

import time
from collections import defaultdict
from collections.abc import Sequence

from gdlab.study.jobs import Job
from gdlab.tracking import KEY_TAG, Entry, Store, StoredRun
from gdlab.tracking.record import CURRENT_TAG, OUTCOME_TAG, POINT_TAG, PROBLEM_TAG, SOURCE_TAG, Run

_BATCH_RUNS, _BATCH_SECONDS = 250, 0.5


class Ledger:
    def __init__(self, store: Store, experiment: str, reuse: bool) -> None:
        self._store, self._experiment, self._reuse = store, experiment, reuse
        self._waiting: list[Entry] = []
        self._flushed = time.monotonic()
        self.runs: dict[str, Run] = {}
        """The runs reused or written so far, by key."""

        store.prepare(experiment)
        self._stored: dict[str, str] = {}
        self._current: dict[str, list[str]] = defaultdict(list)
        self._versions: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        """The current runs on each version of each source's data."""
        wanted = [KEY_TAG, OUTCOME_TAG, POINT_TAG, CURRENT_TAG, SOURCE_TAG, PROBLEM_TAG]
        for run_id, tags in store.index(experiment, wanted).items():
            if reuse and tags.get(OUTCOME_TAG) != "failed":
                self._stored[tags[KEY_TAG]] = run_id
            if tags.get(CURRENT_TAG) == "true":
                self._current[tags.get(POINT_TAG, "")].append(run_id)
                self._versions[tags.get(SOURCE_TAG, "")][tags.get(PROBLEM_TAG, "")].append(run_id)

    def reuse(self, jobs: Sequence[Job]) -> set[str]:
        """Take up the stored runs of these jobs, and return their keys."""
        self._retire_earlier_data(jobs)
        points = {self._stored[job.key]: job.point for job in jobs if job.key in self._stored}
        runs = [Run.read(stored) for stored in self._store.runs(self._experiment, points)] if points else []
        self.runs |= {run.key: run for run in runs}
        if revived := [run for run in runs if not run.current]:  # An edit was undone.
            self._store.tag_runs([run.id for run in revived], {CURRENT_TAG: "true"})
        self._supersede([(point, run.id) for run in runs for point in {run.point, points[run.id]}])
        return {run.key for run in runs}

    def add(self, entries: Sequence[Entry]) -> None:
        self._waiting += entries
        if len(self._waiting) >= _BATCH_RUNS or time.monotonic() - self._flushed > _BATCH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if entries := self._waiting:
            ids = self._store.write(self._experiment, entries, once=self._reuse)
            for run_id, entry in zip(ids, entries, strict=True):
                stored = StoredRun(
                    run_id,
                    self._experiment,
                    entry.name,
                    entry.started_ms,
                    entry.params,
                    entry.tags,
                    entry.metrics,
                )
                self.runs[entry.tags[KEY_TAG]] = Run.read(stored)
            self._waiting = []
            self._supersede(
                [(entry.tags[POINT_TAG], run_id) for run_id, entry in zip(ids, entries, strict=True)]
            )
        self._flushed = time.monotonic()

    def keep(self) -> int:
        """Save what is waiting, in a hurry; return how many runs are safe."""
        if self._waiting:
            self._store.keep(self._experiment, self._waiting)
        return len(self.runs.keys() | {entry.tags[KEY_TAG] for entry in self._waiting})

    def _retire_earlier_data(self, jobs: Sequence[Job]) -> None:
        """Runs on what a file used to hold are outdated, also those that this sweep does not repeat."""
        outdated = [
            run_id
            for job in {job.site: job for job in jobs}.values()
            for problem, ids in self._versions.pop(job.source, {}).items()
            if problem != job.site.digest
            for run_id in ids
        ]
        if outdated:
            self._store.tag_runs(outdated, {CURRENT_TAG: "false"})

    def _supersede(self, replacements: Sequence[tuple[str, str]]) -> None:
        """Mark the runs that stood for these points before."""
        in_use = {run_id for _, run_id in replacements}
        outdated = {old for point, _ in replacements for old in self._current.pop(point, ())} - in_use
        if outdated:
            self._store.tag_runs(outdated, {CURRENT_TAG: "false"})

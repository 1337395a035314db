"""A command's account of an experiment: which stored runs it reuses, and the new ones that it writes."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from gdlab.analysis import selection
from gdlab.core.descent.history import History
from gdlab.errors import GdlabError
from gdlab.jobs.job import Job
from gdlab.records import inputs, names
from gdlab.records.abridging import MOST_ROWS, fewer_points
from gdlab.records.entry import Entry
from gdlab.records.inputs import Input
from gdlab.records.record import Record
from gdlab.records.run import Run, shown_part
from gdlab.study.progress import Progress
from gdlab.tracking import Store, damage
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.lookup import read_record
from gdlab.tracking.whole import read_whole_record
from gdlab.version import NUMERICS

_BATCH_RUNS, _BATCH_SECONDS = 125, 0.5
_LARGE_SWEEP = 250
"""A command of more runs than this stores their histories and curves abridged."""
_ALWAYS_READ, _READ_PER_RUN, _MOST_READ = 250, 20, 5000
"""How many stored runs are worth reading to rank the new ones among them."""
_SPOT_CHECKS = 20
"""How many other stored runs are asked whether the user's objective still gives their cost."""


class Ledger:
    def __init__(self, store: Store, experiment: str, reuse: bool, *, records: bool) -> None:
        """The experiment must be prepared. `records` asks for those of the reused runs."""
        self._store, self._experiment, self._reuse, self._wants_records = store, experiment, reuse, records
        self._waiting: list[tuple[Run, Entry]] = []
        """Until the store has confirmed them. The first `_sent` of them are on their way."""
        self._sent = 0
        self._written_ids: Callable[[], list[str]] = list
        self._flushed = time.monotonic()
        self.runs: dict[str, Run] = {}
        """The runs reused or written so far, by key."""
        self.reused_records: dict[str, Record] = {}
        """By key."""
        self._jobs_seen, self._is_large = 0, False
        self._checked: set[Input] = set()
        self._changed_file = cache(Input.changed_file)
        self._read_index()

    def reuse(self, jobs: Sequence[Job], later: int, progress: Progress) -> set[str]:
        """Take up the stored runs of these jobs, and return their keys. `later` more will follow."""
        self._jobs_seen += len(jobs)
        self._is_large |= self._jobs_seen + later > _LARGE_SWEEP
        if self._store.adopt(self._experiment, {job.key for job in jobs}):
            self._read_index()
        self._validate_objectives(jobs)
        self._confirm_data(jobs)
        found = {self._finished[job.key]: job for job in jobs if self._reuse and self._is_reusable(job)}
        by_inputs: dict[tuple[Input, ...], list[str]] = {}
        for run in self._read_sound(list(found), progress):
            job = found[run.id]
            by_inputs.setdefault(job.inputs, []).append(run.id)
            config = job.config
            self.runs[run.key] = replace(run, command=config.command, config_files=config.config_files)
        for now, ids in by_inputs.items():
            self._confirm(now, ids)
        return {job.key for job in found.values()} & self.runs.keys()

    def abridges(self, history: History) -> bool:
        return self._is_large and len(history) > MOST_ROWS

    def add(self, finished: Sequence[tuple[Run, Entry]]) -> None:
        if self._is_large:
            finished = [(run, replace(entry, curves=fewer_points(entry.curves))) for run, entry in finished]
        self._waiting += finished
        unsent = len(self._waiting) - self._sent
        if unsent >= _BATCH_RUNS or time.monotonic() - self._flushed > _BATCH_SECONDS:
            self._await_write()
            self._begin_write()

    def flush(self) -> None:
        self._await_write()
        if self._waiting:
            self._note_written(self._store.write(self._experiment, self._entries(), once=self._reuse))

    def save_pending(self) -> int:
        """Save what is waiting, in a hurry; return how many runs are safe."""
        if self._waiting:
            self._store.keep(self._experiment, self._entries())
        return len(self.runs.keys() | {run.key for run, _ in self._waiting})

    def settle(self) -> selection.Selection | None:
        """Which of the experiment's runs count now. None where reading them all is not worth its time.

        That is after a few runs in a large file, if none of its runs can have become outdated.
        The server that `gdlab ui` starts then ranks them when they are looked at.
        """
        own = {run.id: run for run in self.runs.values()}
        if not self._earlier and self._store.index(self._experiment, []).keys() == own.keys():
            return selection.among(list(own.values()))
        worth = min(_ALWAYS_READ + _READ_PER_RUN * len(self.runs), _MOST_READ + len(self.runs))
        few = len(self._earlier) > worth
        if few and self._store.local and not self._may_have_outdated():
            return None
        return selection.select(self._store, self._experiment)

    def _entries(self) -> list[Entry]:
        return [entry for _, entry in self._waiting]

    def _begin_write(self) -> None:
        if self._waiting:
            self._written_ids = self._store.begin_write(self._experiment, self._entries(), once=self._reuse)
            self._sent = len(self._waiting)
        self._flushed = time.monotonic()

    def _await_write(self) -> None:
        if self._sent:
            self._note_written(self._written_ids())

    def _note_written(self, ids: Sequence[str]) -> None:
        """`ids` are those of the first runs that wait."""
        for (run, entry), run_id in zip(self._waiting, ids, strict=False):
            shown = shown_part(entry.tags, dict.fromkeys(entry.curves, 0.0))
            self.runs[run.key] = replace(run, id=run_id, shown=shown)
        self._waiting, self._sent = self._waiting[len(ids) :], 0
        self._flushed = time.monotonic()

    def _may_have_outdated(self) -> bool:
        own_inputs = {inputs.to_tag(run.inputs) for run in self.runs.values()} | {"[]"}

        def may_have_changed(run_id: str, tags: dict[str, str]) -> bool:
            successor = self.runs.get(tags[names.KEY])
            if successor and (successor.id == run_id) != (tags.get(names.CURRENT) == "true"):
                return True
            return tags.get(names.INPUTS, "[]") not in own_inputs or tags.get(names.NUMERICS) != str(NUMERICS)

        return any(may_have_changed(*item) for item in self._earlier.items())

    def _read_index(self) -> None:
        self._earlier = self._store.index(
            self._experiment, [names.KEY, names.OUTCOME, names.CURRENT, names.INPUTS, names.NUMERICS]
        )
        self._finished = {
            tags[names.KEY]: run_id
            for run_id, tags in self._earlier.items()
            if tags.get(names.OUTCOME) != "failed"
        }

    def _read_sound(self, ids: Sequence[str], progress: Progress) -> list[Run]:
        """Those of the runs that still have their files."""
        stored = self._store.runs(self._experiment, ids) if ids else []
        damaged = damage.find_damage(self._store, stored)
        runs = [Run.read(each) for each in stored if each.id not in damaged]
        for run in runs if self._wants_records else ():
            try:
                self.reused_records[run.key] = read_record(self._store, run)
            except DamagedFile as error:
                damaged[run.id] = error
        if damaged:
            count = "1 run is" if len(damaged) == 1 else f"{len(damaged):,} runs are"
            progress.notice(f"{count} computed again: {damage.listed(list(damaged.values()))}.")
        return [run for run in runs if run.id not in damaged]

    def _read(self, ids: Sequence[str]) -> list[Run]:
        return [Run.read(stored) for stored in self._store.runs(self._experiment, ids)] if ids else []

    def _inputs(self, run_id: str) -> tuple[Input, ...]:
        return inputs.from_tag(self._earlier[run_id].get(names.INPUTS, "[]"))

    def _set_inputs(self, ids: Sequence[str], now: tuple[Input, ...], more: dict[str, str]) -> None:
        self._store.tag_runs(ids, {names.INPUTS: inputs.to_tag(now), **more})
        for run_id in ids:
            self._earlier[run_id][names.INPUTS] = inputs.to_tag(now)

    def _is_reusable(self, job: Job) -> bool:
        """The key cannot cover the files that the user's code reads only when it is called."""
        if job.key not in self._finished or not job.code:
            return job.key in self._finished
        then = {(each.name, each.version): each for each in self._inputs(self._finished[job.key])}
        matches = [then.get((each.name, each.version)) for each in job.code_inputs]
        return all(each and not self._changed_file(each) for each in matches)

    def _confirm(self, now: tuple[Input, ...], ids: list[str]) -> None:
        """Note that these runs' inputs are the present ones, which matters after an edit is undone."""
        others = {tags.get(names.INPUTS) for tags in self._earlier.values()} - {None, inputs.to_tag(now)}
        if now and others:
            changed = [run_id for run_id in ids if self._inputs(run_id) != now] or ids[:1]
            self._set_inputs(changed, now, {names.CONFIRMED: str(time.time_ns() // 10**6)})

    def _confirm_data(self, jobs: Sequence[Job]) -> None:
        """A function that gives the same data has not changed, whatever was done to its files."""
        given = {job.loaded.data.inputs for job in jobs if job.loaded.data}
        for data, source in (each for each in given if len(each) == 2):
            for then, ids in self._by_inputs(data).items():
                if (now := (replace(then[0], files=data.files), source, *then[2:])) != then:
                    self._set_inputs(ids, now, {})

    def _by_inputs(self, shared: Input) -> dict[tuple[Input, ...], list[str]]:
        """The earlier runs that have this version of an input."""
        found: dict[tuple[Input, ...], list[str]] = {}
        for run_id in self._earlier:
            then = self._inputs(run_id)
            if any((each.name, each.version) == (shared.name, shared.version) for each in then):
                found.setdefault(then, []).append(run_id)
        return found

    def _validate_objectives(self, jobs: Sequence[Job]) -> None:
        """An objective that gives another cost at a stored θ has changed, though its probes have not."""
        wanted = {self._finished[job.key] for job in jobs if job.key in self._finished}
        for called, job in {
            job.code["objective"][-1]: job for job in jobs if "objective" in job.code
        }.items():
            by_inputs = self._by_inputs(called)
            alike = [run_id for ids in by_inputs.values() for run_id in ids]
            asked = (wanted & set(alike)) | set(alike[-_SPOT_CHECKS:] if called not in self._checked else ())
            self._checked.add(called)
            if job.plan.random_code or all(self._gives_its_cost(job, run) for run in self._read(list(asked))):
                continue
            former = replace(called, version=f"before {time.time_ns()}")
            for then, ids in by_inputs.items():
                self._set_inputs(ids, tuple(former if e.name == called.name else e for e in then), {})

    def _gives_its_cost(self, job: Job, run: Run) -> bool:
        if run.outcome == "failed":
            return True
        try:
            record = read_whole_record(self._store, run)
            cost = job.problem.measure(job.problem.from_data_units(np.array([record.theta])))[0][0]
        except DamagedFile:  # That says nothing about the objective.
            return True
        except GdlabError:
            return False
        return math.isclose(cost, record.cost or 0.0, rel_tol=1e-9)

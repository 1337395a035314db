"""Carry out jobs: reuse what the experiment holds, compute the rest, and store each run as it ends."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace

from gdlab.config.harness import Harness
from gdlab.config.problems import Workbench
from gdlab.config.request import Request
from gdlab.core import theory
from gdlab.core.least_squares import LeastSquares
from gdlab.core.result import Result
from gdlab.errors import GdlabError, Interrupted, StoreError
from gdlab.study.execution import Executor
from gdlab.study.jobs import Job, distinct, make_jobs
from gdlab.study.ledger import Ledger
from gdlab.study.recording import make_entry, make_record
from gdlab.study.watcher import Watcher
from gdlab.study.worker import Failure
from gdlab.tracking import Entry, Store, open_store
from gdlab.tracking.lookup import read_record
from gdlab.tracking.record import Record, Run

FIGURE_FILE = "run.png"


@dataclass(frozen=True)
class Findings:
    experiment: str
    location: str
    runs: list[Run]
    reused: int
    records: list[Record]
    """One for each run, if they were asked for."""


class Study:
    """One command's work on one experiment."""

    def __init__(
        self,
        store: Store,
        experiment: str,
        harness: Harness,
        executor: Executor,
        watcher: Watcher,
        *,
        records: bool,
        plots: bool,
    ) -> None:
        self._store, self._experiment, self._executor, self._watcher = store, experiment, executor, watcher
        self._wants_records, self._plots = records, plots
        self.ledger = Ledger(store, experiment, harness.reuse)
        self._keys: dict[str, None] = {}
        self._reused: set[str] = set()
        self._records: dict[str, Record] = {}

    def conduct(self, jobs: Sequence[Job]) -> list[Run]:
        """The run of each job."""
        new = [job for job in distinct(jobs) if job.key not in self._keys]
        self._keys |= dict.fromkeys(job.key for job in new)
        self._reused |= self.ledger.reuse(new)
        missing = [job for job in new if job.key not in self._reused]
        self._watcher.expect(len(missing))
        with closing(self._executor.compute(missing)) as stream:
            for endings in stream:
                self.ledger.add([self._entry(job, result) for job, result in endings])
                self._watcher.ended(len(endings))
        self.ledger.flush()
        return [self.ledger.runs[job.key] for job in jobs]

    def findings(self) -> Findings:
        runs = [self.ledger.runs[key] for key in self._keys]
        records = [
            replace(
                self._records.get(run.key) or read_record(self._store, run),
                run_id=run.id,
                reused=run.key in self._reused,
            )
            for run in (runs if self._wants_records else [])
        ]
        return Findings(self._experiment, self._store.location, runs, len(self._reused), records)

    def _entry(self, job: Job, result: Result | Failure) -> Entry:
        try:
            record = make_record(job, result)
        except GdlabError as error:  # Describing a run calls the user's code too.
            result = Failure.of(error)
            record = make_record(job, result)
        entry = make_entry(job, result, record)
        if self._wants_records:
            self._records[job.key] = record
        if isinstance(result, Failure):
            self._watcher.notice(f"Failed: {job.name}. {result.message}")
        elif self._plots:
            from gdlab.analysis.figures import run_figure

            figure = run_figure(job.name, record, result.history)
            entry = replace(entry, artifacts={**entry.artifacts, FIGURE_FILE: figure})
        return entry


@contextmanager
def open_study(request: Request, watcher: Watcher, *, records: bool, plots: bool = False) -> Iterator[Study]:
    with ExitStack() as resources:
        executor = Executor(request.harness.parallel, resources, watcher)
        store = resources.enter_context(open_store(request.harness.uri, create=True))
        study = Study(
            store, request.experiment, request.harness, executor, watcher, records=records, plots=plots
        )
        try:
            yield study
        except KeyboardInterrupt:
            raise Interrupted(study.ledger.keep()) from None
        except Exception:
            with suppress(StoreError):  # The error under way came first.
                study.ledger.keep()
            raise


def carry_out(request: Request, watcher: Watcher, *, records: bool, plots: bool = False) -> Findings:
    jobs = make_jobs(request.configs, Workbench())
    mention_data(jobs, watcher)
    with open_study(request, watcher, records=records, plots=plots) as study:
        study.conduct(jobs)
        return study.findings()


def mention_data(jobs: Sequence[Job], watcher: Watcher) -> None:
    notes: list[str] = []
    for site, job in {job.site: job for job in jobs}.items():
        if site.data and isinstance(site.problem, LeastSquares):
            if site.data.path and job.config.tree["dataset"].get("target") is None:
                notes.append(f"The target is '{site.data.target}'; dataset.target chooses another column.")
            notes += [*site.data.notes, *theory.remarks(site.problem)]
    for note in dict.fromkeys(notes):
        watcher.notice(note)

"""Carry out jobs: reuse what the experiment holds, compute the rest, and store each run as it ends."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from gdlab.analysis import advice, ranking, selection
from gdlab.config.harness import Harness
from gdlab.config.request import Request
from gdlab.core.descent.solution import Solution
from gdlab.core.threads import lent
from gdlab.diagnosis import Diagnosis, conditioning, diagnose
from gdlab.errors import GdlabError, InputError, Interrupted, StoreError
from gdlab.jobs.job import Job, compile_users_rules
from gdlab.jobs.parts import Part, Parts
from gdlab.records import names
from gdlab.records.entry import Entry
from gdlab.records.record import Record
from gdlab.records.run import Run
from gdlab.study.disk import DiskForecast, least_bytes
from gdlab.study.ledger import Ledger
from gdlab.study.parallel.executor import Executor
from gdlab.study.parallel.pool import local_workers
from gdlab.study.parallel.worker import Failure
from gdlab.study.progress import Progress
from gdlab.study.recording import make_entry, make_record, make_run
from gdlab.tracking import Store, open_store
from gdlab.tracking.errors import Forbidden, Refused
from gdlab.ui.publishing import add_figures, publish

MOST_FIXES = 100
"""How many of the records that one command returns may have a fix that takes trial runs."""


@dataclass(frozen=True)
class StudyResults:
    experiment: str
    runs: list[Run]
    job_of: advice.JobOf
    reused: int
    records: list[Record]
    """One for each run, if they were asked for."""
    notes: list[str]
    """On earlier runs that this command has shown to be outdated."""

    def ranking(self, winners: Sequence[Run] = ()) -> ranking.Ranking:
        """Of all runs, or of a search's winners."""
        found = ranking.rank(winners, "epochs") if winners else ranking.rank(self.runs)
        advice.advise_leaders(found, self.job_of)
        return replace(found, notes=self.notes + found.notes)


class Study:
    """One command's work on one experiment."""

    def __init__(
        self,
        store: Store,
        harness: Harness,
        executor: Executor,
        progress: Progress,
        *,
        records: bool,
        plots: bool,
    ) -> None:
        self._store, self._experiment = store, _prepared_experiment(store, harness, progress)
        self.executor, self._progress, self._wants_records, self._plots = executor, progress, records, plots
        self._question, self._tags = harness.question, harness.tags
        self._draws_leaders = harness.plots and not store.local  # For a file, the UI's server does.
        self.ledger = Ledger(store, self._experiment, harness.reuse, records=records)
        self._numbers: dict[str, int] = {}
        """By key, where each run comes among the results."""
        self._jobs: dict[str, Job] = {}
        """By key, those whose problems are held."""
        self._let_go: dict[str, Callable[[], Job]] = {}
        """By key, how to get the jobs of other runs that may yet need a fix."""
        self._written: dict[str, int] = {}
        """By key, the bytes of the present part's new runs."""
        self._later = 0
        self._reused: set[str] = set()
        self._records: dict[str, Record] = {}
        self._fixes_left = MOST_FIXES if records else 0

    def work_through(self, part: Part) -> dict[str, int]:
        """Its jobs are then let go, unless it is the last. Returns the bytes of its new runs, by key."""
        for job, number in zip(part.jobs, part.numbers, strict=True):
            self._numbers[job.key] = min(number, self._numbers.get(job.key, number))
        self._progress.expect(part.later - self._later)
        self._later, self._written = part.later, {}
        self.conduct(part.jobs)
        if part.later:
            unfixed = (job for job in self._jobs.values() if self.ledger.runs[job.key].fix_untried)
            self._let_go |= {job.key: partial(part.rebuild, job.config) for job in unfixed}
            self._jobs = {}
        return self._written

    def conduct(self, jobs: Sequence[Job], *, trials: bool = False) -> list[Run]:
        """The run of each job. `trials` are those by which a search makes its choice."""
        new = []
        for job in jobs:
            if job.key not in self._jobs and job.key not in self.ledger.runs:
                self._jobs[job.key] = job
                self._numbers.setdefault(job.key, len(self._numbers))
                new.append(job)
        self._reused |= self.ledger.reuse(new, self._later, self._progress)
        reused = [self.ledger.runs[job.key] for job in new if job.key in self._reused]
        if self._tags:
            self._store.tag_runs([run.id for run in reused], self._tags)
        if changed := [run for run in reused if run.seed and run.trial != trials]:
            self._store.tag_runs([run.id for run in changed], {names.TRIAL: str(trials).lower()})
            self.ledger.runs |= {run.key: replace(run, trial=trials) for run in changed}
        missing = [job for job in new if job.key not in self._reused]
        self._progress.expect(len(missing))
        with closing(self.executor.compute(missing, self._later)) as stream:
            for endings in stream:
                self.ledger.add([self._describe(job, ending, trials) for job, ending in endings])
                self._progress.ended(len(endings))
        self.ledger.flush()
        if self._wants_records:
            self._records |= {job.key: self._record(job) for job in new}
        return [self.ledger.runs[job.key] for job in jobs]

    def results(self) -> StudyResults:
        notes, runs = self._publish(), [self.ledger.runs[key] for key in self._numbers]
        runs.sort(key=lambda run: (self._numbers[run.key], run.fold or 0))
        records = [self._records[run.key] for run in runs] if self._wants_records else []
        return StudyResults(self._experiment, runs, self._job_of, len(self._reused), records, notes)

    def _job_of(self, run: Run) -> Job | None:
        """None if its problem was let go, and can no longer be loaded as it was."""
        if run.key in self._let_go:
            with suppress(GdlabError):
                job = self._let_go[run.key]()
                return job if job.key == run.key else None
        return self._jobs.get(run.key)

    def _publish(self) -> list[str]:
        """Show the outcome in MLflow. Returns notes on the runs that counted until now, and are outdated."""
        try:
            if self._question:
                self._store.tag_experiment(self._experiment, {names.QUESTION: self._question})
            if (chosen := self.ledger.settle()) is None:
                return []
            boards = publish(self._store, self._experiment, chosen).boards
            if self._draws_leaders:
                add_figures(self._store, boards)
        except StoreError as error:
            return [f"The runs are stored, but MLflow's ranks wait for the next sweep or `gdlab ui`. {error}"]
        return selection.set_aside_notes((run, reason) for run, reason in chosen.outdated if run.current)

    def _record(self, job: Job) -> Record:
        run = self.ledger.runs[job.key]
        if run.key not in self._reused:
            return replace(self._records[run.key], run_id=run.id)
        record = replace(self.ledger.reused_records[run.key], run_id=run.id, reused=True)
        if not run.fix_untried:
            return record
        found = self._with_fix(job, Diagnosis(run.cause or "", record.diagnosis or "", None))
        return replace(record, diagnosis=str(found), fix=found.fix)

    def _with_fix(self, job: Job, diagnosis: Diagnosis) -> Diagnosis:
        if diagnosis.fix is not None or not self._fixes_left:
            return diagnosis
        self._fixes_left -= 1
        return diagnosis.with_fix(job.problem, job.plan)

    def _describe(self, job: Job, ending: Solution | Failure, trial: bool) -> tuple[Run, Entry]:
        try:
            diagnosis = diagnose(ending) if isinstance(ending, Solution) else None
            diagnosis = diagnosis and self._with_fix(job, diagnosis)
            record = make_record(job, ending, diagnosis)
        except GdlabError as error:  # Describing a run calls the user's code too.
            ending, diagnosis = Failure.of(error), None
            record = make_record(job, ending, diagnosis)
        run = make_run(self._experiment, job, ending, record, diagnosis)
        run = replace(run, trial=True) if trial and run.seed else run
        if isinstance(ending, Solution) and self.ledger.abridges(ending.history):
            run = replace(run, abridged=True)
        entry = make_entry(job, run, record, ending, with_epochs=not self._store.local)
        if self._tags:
            entry = replace(entry, tags={**self._tags, **entry.tags})
        if self._wants_records:
            self._records[job.key] = record
        if isinstance(ending, Failure):
            self._progress.notice(f"Failed: {job.name}. {record.diagnosis}")
        elif self._plots:
            from gdlab.report.figures.progress import run_figure  # matplotlib is slow to import.

            figure = run_figure(job.name, record, ending.history, self._progress.notice)
            tags = {**entry.tags, names.FIGURE: names.FIGURE_FILE}
            entry = replace(entry, tags=tags, artifacts={**entry.artifacts, names.FIGURE_FILE: figure})
        self._written[job.key] = least_bytes(entry)
        return run, entry


def _prepared_experiment(store: Store, harness: Harness, progress: Progress) -> str:
    """A name that the user did not choose may be a colleague's already. Then the user's own is added."""
    name = harness.experiment
    try:
        store.prepare(name)
        return name
    except Refused as refusal:
        if isinstance(refusal, Forbidden) and not harness.named:
            own = f"{name[:200]}-{store.user[:40]}"
            with suppress(Forbidden):
                store.prepare(own)
                progress.notice(f"You may not write to the experiment '{name}', so the runs go to '{own}'.")
                return own
        raise InputError(str(refusal)) from None


@contextmanager
def open_study(
    harness: Harness, progress: Progress, *, records: bool, plots: bool = False
) -> Iterator[Study]:
    with ExitStack() as resources:
        executor = Executor(harness.parallel, resources, progress)
        store = resources.enter_context(open_store(harness.uri, create=True))
        study = Study(store, harness, executor, progress, records=records, plots=plots)
        try:
            yield study
        except KeyboardInterrupt:
            raise Interrupted(study.ledger.save_pending()) from None
        except Exception:
            with suppress(StoreError):  # The error under way came first.
                study.ledger.save_pending()
            raise


def carry_out(request: Request, progress: Progress, *, records: bool, single: bool = False) -> StudyResults:
    """A `single` run gets a figure, unless `plots` is off."""
    if single and request.size > 1:
        raise InputError("dataset.folds makes a run for each fold. Use sweep, or name one with dataset.fold.")
    harness, forecast = request.harness, DiskForecast(request)
    parts = Parts(forecast.with_pilot(request))
    with lent(cores := local_workers(harness.parallel.n_jobs)):
        part = parts.take(cores)
        said = prepare(part.jobs, progress)
    with open_study(harness, progress, records=records, plots=single and harness.plots) as study:
        forecast.take_in(part, study.work_through(part), progress)
        while parts:
            del part  # Before the next one is loaded
            part = parts.take(study.executor.count_workers())
            said |= prepare(part.jobs, progress, said)
            forecast.take_in(part, study.work_through(part), progress)
        return study.results()


def prepare(jobs: Sequence[Job], progress: Progress, said: Container[str] = ()) -> set[str]:
    """Find mistakes in the user's rules, and say what the user should know. Returns those notes."""
    compile_users_rules(jobs)
    notes: list[str] = []
    for loaded, job in {job.loaded: job for job in jobs}.items():
        if loaded.data:
            if loaded.data.path and job.config.params.get("dataset.target") is None:
                notes.append(f"The target is '{loaded.data.target}'; dataset.target chooses another column.")
            notes += [*loaded.data.notes, *conditioning.remarks(loaded.problem)]
    notes += filter(None, (job.plan.settings.notice for job in jobs))
    for note in dict.fromkeys(notes):
        if note not in said:
            progress.notice(note)
    return set(notes)

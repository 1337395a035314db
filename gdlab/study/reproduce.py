"""Run a record again and compare."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gdlab.analysis import selection
from gdlab.config import harness
from gdlab.config.files import from_yaml
from gdlab.config.harness import Parallelism
from gdlab.config.keys import flatten
from gdlab.core.descent.history import History
from gdlab.core.descent.solution import Solution
from gdlab.diagnosis import diagnose
from gdlab.errors import InputError
from gdlab.jobs.job import Job, compile_users_rules
from gdlab.jobs.rebuilding import Rebuilder, changes_since
from gdlab.records import names
from gdlab.records.abridging import at_checks
from gdlab.records.history_file import history_from_csv
from gdlab.records.record import MOST_THETAS, Record
from gdlab.records.run import Run
from gdlab.records.theta_file import whole_record
from gdlab.records.values import for_json
from gdlab.records.wide import starts_from_run
from gdlab.study.exported import ExportedRun, open_export
from gdlab.study.parallel.executor import Executor
from gdlab.study.parallel.worker import Failure
from gdlab.study.progress import Progress
from gdlab.study.recording import make_record
from gdlab.tracking import Store, lookup, open_store
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.whole import made_whole

TOLERANCE = 1e-9
"""Relative to each quantity's largest size in the run."""
_RUNS_AT_ONCE = 1000

Verdict = Literal["identical", "equal", "different", "not_compared"]


@dataclass(frozen=True)
class Original:
    name: str
    config: dict[str, Any]
    record: Record | None = None
    history: History | None = None
    read_whole: Callable[[Record], Record] = lambda record: record
    """A wide run's θ is read when it is needed, since a thousand of them may not fit in memory."""

    def runnable(self) -> tuple[dict[str, Any], Record | None]:
        """What a job is rebuilt from."""
        record = self.record
        return self.config, self.read_whole(record) if record and starts_from_run(self.config) else record


@dataclass(frozen=True)
class Comparison:
    source: str
    verdict: Verdict
    deviation: float | None
    """The largest relative difference in θ and the history; None where they cannot be lined up."""
    changes: list[str]
    record: Record = field(repr=False)


def reproduce(
    target: str, uri: str | None, progress: Progress, *, data: Path | None, trust: bool
) -> tuple[list[Comparison], list[DamagedFile]]:
    """`target` is an export, a config file, its folder, an experiment's name or the start of a run id.

    Also returns what kept any of an experiment's runs from being compared.
    """
    path = Path(target).expanduser()
    path = path / names.CONFIG_FILE if (path / names.CONFIG_FILE).is_file() else path
    comparisons: list[Comparison] = []
    damage: list[DamagedFile] = []
    with ExitStack() as resources:
        if path.suffix == ".zip":
            batches = _from_export(resources.enter_context(open_export(path, data, trust, progress)), trust)
        elif path.suffix in (".yaml", ".yml"):
            batches = iter([(Rebuilder(data, trust), [_from_file(path)])])
        else:
            store = resources.enter_context(open_store(uri, create=False))
            batches = zip(repeat(Rebuilder(data, trust)), _from_store(store, target, damage))
        executor = Executor(Parallelism(), resources, progress)
        for rebuilder, originals in batches:
            jobs = rebuilder.jobs([original.runnable() for original in originals])
            compile_users_rules(jobs)
            comparisons += _run_again(originals, jobs, executor, progress)
    return comparisons, damage


def _run_again(
    originals: Sequence[Original], jobs: Sequence[Job], executor: Executor, progress: Progress
) -> list[Comparison]:
    progress.expect(len(jobs))
    original_of = dict(zip(map(id, jobs), originals, strict=True))
    found: dict[int, Comparison] = {}
    for endings in executor.compute(jobs):
        found |= {id(job): _compare(original_of[id(job)], job, result) for job, result in endings}
        progress.ended(len(endings))
    return [found[id(job)] for job in jobs]


def _from_file(path: Path) -> Original:
    result, history = path.with_name(names.RESULT_FILE), path.with_name(names.HISTORY_FILE)
    try:
        config = from_yaml(path.read_bytes(), str(path))
        if "defaults" in config:
            raise InputError(
                f"{path} is for Hydra to compose, not a run's record."
                f" Use `gdlab sweep experiment={path.stem}`."
            )
        return Original(
            str(path),
            {key: value for key, value in config.items() if key not in (*harness.KEYS, "hydra")},
            Record.from_json(result.read_bytes(), str(result)) if result.exists() else None,
            history_from_csv(history.read_bytes(), str(history)) if history.exists() else None,
            partial(_whole_from_file, path.with_name(names.THETA_FILE)),
        )
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error


def _whole_from_file(path: Path, record: Record) -> Record:
    try:
        return whole_record(record, path.read_bytes(), str(path)) if record.wide else record
    except OSError as error:
        raise InputError(f"Cannot read {path}, which holds the run's θ: {error.strerror}.") from error


def _from_export(
    by_data: Mapping[Path, Sequence[ExportedRun]], trust: bool
) -> Iterator[tuple[Rebuilder, list[Original]]]:
    for data, runs in by_data.items():
        rebuilder = Rebuilder(data, trust)
        for start in range(0, len(runs), _RUNS_AT_ONCE):
            batch = runs[start : start + _RUNS_AT_ONCE]
            yield (
                rebuilder,
                [Original(run.id, run.record.config, run.record, run.history(), run.whole) for run in batch],
            )


def _from_store(store: Store, target: str, damage: list[DamagedFile]) -> Iterator[list[Original]]:
    """Runs of an experiment that cannot be read are left out, and noted in `damage`."""

    def original(run: Run) -> Original:
        record = lookup.read_record(store, run)
        history = None if run.outcome == "failed" else lookup.read_history(store, run)
        read_whole = partial(made_whole, store=store, run=run)
        read_whole(record)  # Damage shows before anything is computed.
        return Original(run.id, record.config, record, history, read_whole)

    found = lookup.find_either(store, target)
    runs = [found] if isinstance(found, Run) else selection.select(store, found, as_last_swept=True).current
    for start in range(0, len(runs), _RUNS_AT_ONCE):
        originals = []
        for run in runs[start : start + _RUNS_AT_ONCE]:
            try:
                originals.append(original(run))
            except DamagedFile as error:
                if isinstance(found, Run):
                    raise
                damage.append(error)
        yield originals


def _compare(original: Original, job: Job, result: Solution | Failure) -> Comparison:
    diagnosis = diagnose(result) if isinstance(result, Solution) else None
    if diagnosis and original.record is None:  # It is shown like a new run.
        diagnosis = diagnosis.with_fix(job.problem, job.plan)
    old, new = original.record, make_record(job, result, diagnosis)
    edited_inputs = changes_since(old, job) if old else []
    changes = _changes(original, new, edited_inputs, job.loaded.data.notes if job.loaded.data else ())
    comparison = Comparison(original.name, "not_compared", None, changes, new)
    if (old is None or old.outcome == "failed") and original.history is None:
        return comparison
    if isinstance(result, Failure):
        message = job.config.without_secrets(result.message)
        return replace(
            comparison, verdict="different", changes=[*comparison.changes, f"it now fails: {message}"]
        )

    pairs: list[tuple[Any, Any]] = []
    if old:
        pairs += [
            (original.read_whole(old).theta, result.theta),
            (old.cost, new.cost),
            (old.epochs, new.epochs),
        ]
    if before := original.history:
        now = at_checks(result.history, before.check)
        pairs += [(before.check, now.check), (before.alpha, now.alpha), (before.cost, now.cost)]
        pairs += [(before.distance, now.distance), (before.theta, now.theta[:, :MOST_THETAS])]
        pairs += [] if before.val_cost is None else [(before.val_cost, now.val_cost)]
    deviation = max(_deviation(*pair) for pair in pairs)
    same_story = old is None or (old.outcome == new.outcome and "data" not in edited_inputs)
    verdict: Verdict = "different"
    if same_story and deviation <= TOLERANCE:
        identical = deviation == 0 and (old is None or old.checks_digest == new.checks_digest)
        verdict = "identical" if identical else "equal"
    return replace(comparison, verdict=verdict, deviation=deviation if np.isfinite(deviation) else None)


def _deviation(recorded: Any, computed: Any) -> float:
    try:
        old, new = np.asarray(recorded, dtype=np.float64), np.asarray(computed, dtype=np.float64)
    except (TypeError, ValueError):
        return np.inf
    if old.shape != new.shape or not np.isfinite(old).all():
        return np.inf
    return float(np.abs(new - old).max() / (np.abs(old).max() or 1.0))


def _changes(
    original: Original, new: Record, edited_inputs: Sequence[str], data_notes: Sequence[str]
) -> list[str]:
    old = original.record
    if old is None:
        return []
    changes = ["the data has changed"] if "data" in edited_inputs else []
    if changes and data_notes and (old.versions or {}).get("gdlab") != (new.versions or {}).get("gdlab"):
        changes[0] += f", or this version of gdlab reads it differently ({' '.join(data_notes)})"
    then, now = flatten(old.config), flatten(for_json(original.config))
    if edited := sorted(key for key in then.keys() | now.keys() if then.get(key) != now.get(key)):
        changes.append(f"the config has changed ({', '.join(edited)})")
    changes += [f"the {role} code has changed" for role in edited_inputs if role != "data"]
    for name, version in (new.versions or {}).items():
        if (before := (old.versions or {}).get(name)) != version:
            changes.append(f"{name} was {before}, now {version}")
    if original.history is None and old.outcome != "failed":
        changes.append(f"there is no {names.HISTORY_FILE}, so the history was compared by its digest alone")
    return changes

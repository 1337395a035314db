"""Find experiments and runs in a store, and read their files."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from gdlab.core.descent.history import History
from gdlab.errors import InputError, unknown
from gdlab.records import format_1
from gdlab.records.abridging import Gaps, gaps_from_npz
from gdlab.records.history_file import history_from_csv
from gdlab.records.names import GAPS_FILE, HISTORY_FILE, LAST_USED, RESULT_FILE
from gdlab.records.record import Record
from gdlab.records.run import Run
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.store import Store


@dataclass(frozen=True)
class StoredExperiment:
    name: str
    runs: int
    last_used: datetime | None


def stored_experiments(store: Store) -> list[StoredExperiment]:
    """The one used last comes first."""

    def last_used(name: str) -> datetime | None:
        nanoseconds = store.experiment_tags(name).get(LAST_USED, "")
        return (
            datetime.fromtimestamp(int(nanoseconds) // 10**9).astimezone()
            if nanoseconds.isdecimal()
            else None
        )

    return [
        StoredExperiment(name, len(store.index(name, [])), last_used(name)) for name in store.experiments()
    ]


def read_record(store: Store, run: Run) -> Record:
    try:
        return Record.from_json(store.read_artifact(run.id, RESULT_FILE))
    except InputError as error:
        raise DamagedFile(run.id, RESULT_FILE, "damaged") from error


def read_history(store: Store, run: Run) -> History:
    return parse_history(store.read_artifact(run.id, HISTORY_FILE), run)


def read_gaps(store: Store, run: Run) -> Gaps:
    """Of an abridged run."""
    try:
        return gaps_from_npz(store.read_artifact(run.id, GAPS_FILE))
    except InputError as error:
        raise DamagedFile(run.id, GAPS_FILE, "damaged") from error


def parse_history(content: bytes, run: Run) -> History:
    try:
        history = history_from_csv(content)
    except InputError as error:
        raise DamagedFile(run.id, HISTORY_FILE, "damaged") from error
    if history.update[-1] < run.metrics.get("updates_run", 0) and run.outcome != "diverged":
        raise DamagedFile(run.id, HISTORY_FILE, "cut short")
    return history


def read_runs(store: Store, experiment: str) -> list[Run]:
    """All of them, oldest first, whatever their format."""
    return format_1.upgraded(list(map(Run.read, store.runs(experiment))), partial(read_record, store))


def find_experiment(store: Store, name: str | None) -> str:
    """The experiment of that name, or the one used last."""
    names = store.experiments()
    if not names:
        raise InputError(f"{store.location} holds no runs yet. Make some with `gdlab run` or `gdlab sweep`.")
    if name is not None and name not in names:
        raise unknown("experiment", name, names)
    return name or next(iter(names))


def find_run(store: Store, prefix: str) -> Run:
    found = store.find(prefix.lower()) if re.fullmatch("[0-9a-fA-F]+", prefix) else []
    if not found:
        raise InputError(f"No run in {store.location} has an id that starts with '{prefix}'.")
    if len(found) > 1:
        raise InputError(
            f"'{prefix}' fits several runs: {', '.join(run.id[:12] for run in found)}. Type more of it."
        )
    return format_1.upgraded([Run.read(found[0])], partial(read_record, store))[0]


def find_either(store: Store, name: str | None) -> str | Run:
    """An experiment by its name, or else a run by the start of its id."""
    if name is not None and name not in store.experiments() and re.fullmatch("[0-9a-fA-F]+", name):
        return find_run(store, name)
    return find_experiment(store, name)

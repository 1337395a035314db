"""Runs as rows of MLflow's tables, written without MLflow."""

import sqlite3
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import astuple
from functools import cache

from gdlab.records import names
from gdlab.records.entry import Amendment, DatasetInput, Entry
from gdlab.tracking.conventions import TAG_LIMIT, split_tags, status, with_run_id
from gdlab.tracking.sqlite.database import insert

_COLUMNS = {
    "runs": "run_uuid, name, user_id, status, start_time, end_time, artifact_uri, experiment_id, "
    "lifecycle_stage, source_type, source_name, entry_point_name, source_version, deleted_time",
    "params": "key, value, run_uuid",
    "tags": "key, value, run_uuid",
    "metrics": "key, timestamp, run_uuid, step, value, is_nan",
    "latest_metrics": "key, timestamp, run_uuid, step, value, is_nan",
    "experiments": "experiment_id, name, artifact_location, lifecycle_stage, creation_time, "
    "last_update_time, workspace",
    "experiment_tags": "key, value, experiment_id",
    "datasets": "dataset_uuid, experiment_id, name, digest, dataset_source_type, dataset_source, "
    "dataset_profile, dataset_schema",
    "inputs": "input_uuid, source_id, destination_id, source_type, destination_type, step",
}
_POINTS_PER_STATEMENT = 64  # Few enough for sqlite3 to keep a compiled statement for every length


def knows_tables(db: sqlite3.Connection) -> bool:
    """Whether each table that is written here has exactly the expected columns."""
    return all(
        {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))}
        == set(columns.split(", "))
        for table, columns in _COLUMNS.items()
    )


def run_id_of(entry: Entry) -> str:
    """The entry's id, with its first two digits taken from the clock.

    Most of MLflow's indexes are sorted by run id. Runs that start together then share a few pages,
    where random ids would have each batch rewrite pages all over a large store.
    """
    return f"{entry.started_ms // 256 % 256:02x}{entry.id[2:]}"


def insert_runs(db: sqlite3.Connection, experiment_id: str, root: str, runs: Mapping[str, Entry]) -> None:
    """Insert the entries under their run ids, with their artifacts' folders under `root`."""

    def add(table: str, rows: list[tuple[object, ...]]) -> None:
        insert(db, f"{table} ({_COLUMNS[table]})", rows)

    add("runs", [_run_row(run_id, entry, experiment_id, root) for run_id, entry in runs.items()])
    ordered = sorted(runs.items())
    add("params", [(*item, run_id) for run_id, entry in ordered for item in entry.params.items()])
    tags = {run_id: {**entry.tags, **with_run_id(entry, run_id)} for run_id, entry in ordered}
    add("tags", [(*item, run_id) for run_id, own in tags.items() for item in own.items()])
    _insert_metrics(db, [(run_id, entry.ended_ms, entry) for run_id, entry in ordered], "FAIL")
    datasets = {
        each: _dataset_id(db, experiment_id, each) for each in {e.dataset for _, e in ordered} if each
    }
    links: list[tuple[object, ...]] = [
        (run_id, datasets[entry.dataset], run_id, "DATASET", "RUN", 0)
        for run_id, entry in ordered
        if entry.dataset
    ]
    add("inputs", links)


def amend_runs(db: sqlite3.Connection, amendments: Mapping[str, Amendment]) -> None:
    ordered = sorted(amendments.items())
    tags = {run_id: split_tags(each.tags, TAG_LIMIT) for run_id, each in ordered}
    rows = [(*item, run_id) for run_id, (kept, _) in tags.items() for item in kept.items()]
    insert(db, f"tags ({_COLUMNS['tags']})", rows, "REPLACE")
    db.executemany(
        "DELETE FROM tags WHERE key = ? AND run_uuid = ?",
        [(key, run_id) for run_id, (_, removed) in tags.items() for key in removed],
    )
    db.executemany(
        "UPDATE runs SET name = ? WHERE run_uuid = ?",
        [(name, run_id) for key, name, run_id in rows if key == names.RUN_NAME],
    )
    _insert_metrics(db, [(run_id, each.at_ms, each) for run_id, each in ordered], "REPLACE")


def _insert_metrics(
    db: sqlite3.Connection, runs: Sequence[tuple[str, int, Entry | Amendment]], on_conflict: str
) -> None:
    """`runs` holds each one's id and time."""
    results: list[tuple[object, ...]] = [
        (key, ms, run_id, 0, float(value), 0)
        for run_id, ms, run in runs
        for key, value in run.metrics.items()
    ]
    insert(db, f"metrics ({_COLUMNS['metrics']})", results, on_conflict)
    ends: list[tuple[object, ...]] = []
    for run_id, ms, run in runs:
        for key, curve in run.curves.items():
            steps, values = list(map(int, curve.steps)), list(map(float, curve.values))
            if steps:
                _insert_curve(db, (key, ms, run_id), steps, values)
                ends.append((key, ms, run_id, *max(zip(steps, values, strict=True)), 0))
    insert(db, f"latest_metrics ({_COLUMNS['latest_metrics']})", results + ends, on_conflict)


def _dataset_id(db: sqlite3.Connection, experiment_id: str, dataset: DatasetInput) -> str:
    row = (uuid.uuid4().hex, experiment_id, *astuple(dataset), None)
    insert(db, f"datasets ({_COLUMNS['datasets']})", [row], "IGNORE")
    query = "SELECT dataset_uuid FROM datasets WHERE experiment_id = ? AND name = ? AND digest = ?"
    return str(db.execute(query, row[1:4]).fetchone()[0])


def _run_row(run_id: str, entry: Entry, experiment_id: str, root: str) -> tuple[object, ...]:
    return (
        *(run_id, entry.name, entry.tags[names.USER], status(entry), entry.started_ms, entry.ended_ms),
        *(f"{root}/{run_id}", experiment_id, "active", "UNKNOWN", "", "", "", None),
    )


def _insert_curve(
    db: sqlite3.Connection, shared: tuple[str, int, str], steps: list[int], values: list[float]
) -> None:
    for start in range(0, len(steps), _POINTS_PER_STATEMENT):
        part = slice(start, start + _POINTS_PER_STATEMENT)
        db.execute(_curve_statement(len(steps[part])), (*shared, *steps[part], *values[part]))


@cache
def _curve_statement(points: int) -> str:
    """Binds what the points share once, then their steps, then their values."""
    rows = ",".join(f"(?1,?2,?3,?{4 + point},?{4 + points + point},0)" for point in range(points))
    return f"INSERT OR IGNORE INTO metrics ({_COLUMNS['metrics']}) VALUES {rows}"

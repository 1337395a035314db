"""Runs as rows of MLflow's tables, written without MLflow."""

import sqlite3
from collections.abc import Mapping
from functools import cache

from gdlab.records import names
from gdlab.records.entry import Entry
from gdlab.tracking.conventions import status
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
    add("tags", [(*item, run_id) for run_id, entry in ordered for item in entry.tags.items()])
    results: list[tuple[object, ...]] = [
        (key, entry.ended_ms, run_id, 0, float(value), 0)
        for run_id, entry in ordered
        for key, value in entry.metrics.items()
    ]
    add("metrics", results)
    ends: list[tuple[object, ...]] = []
    for run_id, entry in ordered:
        for key, curve in entry.curves.items():
            steps, values = list(map(int, curve.steps)), list(map(float, curve.values))
            if steps:
                _insert_curve(db, (key, entry.ended_ms, run_id), steps, values)
                ends.append((key, entry.ended_ms, run_id, *max(zip(steps, values, strict=True)), 0))
    add("latest_metrics", results + ends)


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

"""Write runs into a SQLite file's tables, without MLflow."""

import sqlite3
from collections.abc import Mapping
from functools import cache, partial

from gdlab.records import names
from gdlab.records.entry import Amendment, DatasetInput, Entry
from gdlab.tracking import tables
from gdlab.tracking.conventions import TAG_LIMIT, split_tags
from gdlab.tracking.sqlite.database import insert

_POINTS_PER_STATEMENT = 64  # Few enough for sqlite3 to keep a compiled statement for every length


def knows_tables(db: sqlite3.Connection) -> bool:
    query = "SELECT name FROM pragma_table_info(?)"
    return tables.are_known(lambda table: (name for (name,) in db.execute(query, (table,))))


def run_id_of(entry: Entry) -> str:
    """The entry's id, with its first two digits taken from the clock.

    Most of MLflow's indexes are sorted by run id. Runs that start together then share a few pages,
    where random ids would have each batch rewrite pages all over a large store.
    """
    return f"{entry.started_ms // 256 % 256:02x}{entry.id[2:]}"


def insert_runs(db: sqlite3.Connection, experiment_id: str, root: str, runs: Mapping[str, Entry]) -> None:
    """Insert the entries under their run ids, with their artifacts' folders under `root`."""
    dataset_id = partial(_dataset_id, db, experiment_id)
    by_table = tables.run_rows(runs, experiment_id, lambda run_id: f"{root}/{run_id}", dataset_id)
    for table, rows in by_table.items():
        insert(db, tables.target(table), rows)
    _insert_curves(db, tables.logged_by(runs))


def amend_runs(db: sqlite3.Connection, amendments: Mapping[str, Amendment]) -> None:
    ordered = sorted(amendments.items())
    tags = {run_id: split_tags(each.tags, TAG_LIMIT) for run_id, each in ordered}
    rows = [(*item, run_id) for run_id, (kept, _) in tags.items() for item in kept.items()]
    insert(db, tables.target("tags"), rows, "REPLACE")
    db.executemany(
        "DELETE FROM tags WHERE key = ? AND run_uuid = ?",
        [(key, run_id) for run_id, (_, removed) in tags.items() for key in removed],
    )
    db.executemany(
        "UPDATE runs SET name = ? WHERE run_uuid = ?",
        [(name, run_id) for key, name, run_id in rows if key == names.RUN_NAME],
    )
    logged = [(run_id, each.at_ms, each) for run_id, each in ordered]
    for table, metrics in tables.metric_rows(logged).items():
        insert(db, tables.target(table), metrics, "REPLACE")
    _insert_curves(db, logged)


def _dataset_id(db: sqlite3.Connection, experiment_id: str, dataset: DatasetInput) -> str:
    insert(db, tables.target("datasets"), [tables.dataset_row(experiment_id, dataset)], "IGNORE")
    query = "SELECT dataset_uuid FROM datasets WHERE experiment_id = ? AND name = ? AND digest = ?"
    return str(db.execute(query, (experiment_id, dataset.name, dataset.digest)).fetchone()[0])


def _insert_curves(db: sqlite3.Connection, logged: tables.Logged) -> None:
    for shared, curve in tables.curves_in(logged):
        steps, values = list(map(int, curve.steps)), list(map(float, curve.values))
        for start in range(0, len(steps), _POINTS_PER_STATEMENT):
            part = slice(start, start + _POINTS_PER_STATEMENT)
            db.execute(_curve_statement(len(steps[part])), (*shared, *steps[part], *values[part]))


@cache
def _curve_statement(points: int) -> str:
    """Binds what the points share once, then their steps, then their values."""
    rows = ",".join(f"(?1,?2,?3,?{4 + point},?{4 + points + point},0)" for point in range(points))
    return f"INSERT OR IGNORE INTO {tables.target('metrics')} VALUES {rows}"

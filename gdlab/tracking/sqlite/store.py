"""The store for a SQLite file: MLflow's tables, read and written in bulk without importing MLflow."""

import json
import shutil
import sqlite3
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gdlab.errors import InputError, StoreError
from gdlab.records import names
from gdlab.records.entry import Amendment, Entry, StoredRun
from gdlab.tracking import conventions
from gdlab.tracking.conventions import EXPERIMENT_TAG_LIMIT, FIND_LIMIT, TAG_LIMIT, fit_values, split_tags
from gdlab.tracking.location import artifact_root, mlflow_uri
from gdlab.tracking.spool import PendingWrite, spool_for, warn_of
from gdlab.tracking.sqlite.artifacts import folder_of, read_file, remove_files, write_files, writing_meanwhile
from gdlab.tracking.sqlite.bulk import amend_runs, insert_runs, run_id_of
from gdlab.tracking.sqlite.database import (
    LISTED,
    PATIENCE_SECONDS,
    connect,
    explained,
    is_writable,
    shrink,
    transaction,
    tune,
)
from gdlab.tracking.sqlite.deleting import delete_experiment, delete_runs
from gdlab.tracking.sqlite.writer import WriterProcess
from gdlab.tracking.store import ModelVersion, Store

# CROSS JOIN fixes the order of the loops: SQLite has no statistics to choose one by.
_WHOLE_RUNS = f"""
    runs CROSS JOIN experiments USING (experiment_id)
    CROSS JOIN tags AS keys ON keys.run_uuid = runs.run_uuid AND keys.key = '{names.KEY}'
    WHERE status IN ('FINISHED', 'FAILED') AND workspace = 'default'
    AND runs.lifecycle_stage = 'active' AND experiments.lifecycle_stage = 'active'
"""
_NAMED = "SELECT experiment_id FROM experiments WHERE workspace = 'default' AND name = ?"
_OLDEST_FIRST = "ORDER BY start_time, runs.rowid"
_RUNS_PER_DELETION = 100
_WORTH_A_PROCESS = 32
"""A batch of so many runs takes about as long to write as a process takes to start."""

Newcomers = dict[str, tuple[int, dict[str, str]]]
"""For each prepared experiment: the last row looked at, and the runs stored since, by key."""


class SqliteStore(Store):
    local = True
    user = conventions.USER

    def __init__(self, db: sqlite3.Connection, path: Path) -> None:
        self.location, self.mlflow_uri = str(path), mlflow_uri(path)
        self._db = db
        self._path = path
        self._root = str(artifact_root(path))
        self._artifacts = folder_of(db, self._root, self._root)
        self._spool = spool_for(path)
        self._newcomers: Newcomers = {}
        self._writer: WriterProcess | None = None
        if is_writable(path):
            warn_of(self._spool.deliver(lambda each: self.write(each.experiment, each.entries, once=False)))

    def experiments(self) -> dict[str, str]:
        rows = self._query(
            f"""SELECT name, CAST(experiment_id AS TEXT) FROM experiments AS listed
            WHERE experiment_id IN (SELECT experiment_id FROM {_WHOLE_RUNS})
            ORDER BY (
                SELECT CAST(value AS INTEGER) FROM experiment_tags
                WHERE key = ? AND experiment_id = listed.experiment_id
            ) DESC""",
            names.LAST_USED,
        )
        return dict(rows)

    def experiment_id(self, experiment: str) -> str | None:
        conventions.validate_experiment_name(experiment)
        query = (
            "SELECT experiment_id, lifecycle_stage FROM experiments WHERE workspace = 'default' AND name = ?"
        )
        for experiment_id, stage in self._query(query, experiment):
            if stage != "active":
                raise conventions.deleted_experiment(experiment, str(experiment_id), self._path)
            return str(experiment_id)
        return None

    def prepare(self, experiment: str) -> None:
        self.tag_experiment(experiment, conventions.usage_tags(self._path))
        [(last_row,)] = self._query("SELECT coalesce(max(rowid), 0) FROM runs")
        self._newcomers[experiment] = (last_row, {})
        self._stop_writer()  # It knows only the experiments that were prepared when it started.

    def experiment_tags(self, experiment: str) -> dict[str, str]:
        query = "SELECT key, value FROM experiment_tags WHERE experiment_id = ?"
        return dict(self._query(query, self.experiment_id(experiment)))

    def tag_experiment(self, experiment: str, tags: Mapping[str, str | None]) -> None:
        with explained(self._path), transaction(self._db):
            self._set_experiment_tags(self._ensure_experiment(experiment), tags)

    def index(self, experiment: str, tags: Collection[str]) -> dict[str, dict[str, str]]:
        query = f"SELECT runs.run_uuid FROM {_WHOLE_RUNS} AND experiment_id = ? {_OLDEST_FIRST}"
        ids = [run_id for (run_id,) in self._query(query, self.experiment_id(experiment))]
        if not tags:
            return {run_id: {} for run_id in ids}
        return self._values("tags", ids, f"AND key IN {LISTED}", json.dumps(list(tags)))

    def runs(self, experiment: str, ids: Collection[str] | None = None) -> list[StoredRun]:
        experiment_id = self.experiment_id(experiment)
        if ids is None:
            return self._select("experiment_id = ?", experiment_id)
        return self._select(
            f"experiment_id = ? AND runs.run_uuid IN {LISTED}", experiment_id, json.dumps(list(ids))
        )

    def find(self, prefix: str) -> list[StoredRun]:
        if not conventions.could_start_run_id(prefix):
            return []
        return self._select("runs.run_uuid BETWEEN ? AND ?", prefix, f"{prefix}g", limit=FIND_LIMIT)

    def curve_steps(self, run_id: str, key: str) -> list[int]:
        query = "SELECT step FROM metrics WHERE run_uuid = ? AND key = ?"
        return [step for (step,) in self._query(query, run_id, key)]

    def write(self, experiment: str, entries: Sequence[Entry], *, once: bool) -> list[str]:
        return self._write(experiment, entries, once, PATIENCE_SECONDS)

    def begin_write(
        self, experiment: str, entries: Sequence[Entry], *, once: bool
    ) -> Callable[[], list[str]]:
        if len(entries) < _WORTH_A_PROCESS:
            return super().begin_write(experiment, entries, once=once)
        with explained(self._path):
            writer = self._writer or WriterProcess(partial(_reopened, self._path, self._newcomers))
        self._writer = writer
        writer.send((experiment, entries, once))
        # Whatever stopped the other process is met again here, where it can be reported.
        return lambda: writer.answer() or self.write(experiment, entries, once=once)

    def keep(self, experiment: str, entries: Sequence[Entry]) -> None:
        self._stop_writer()
        try:
            self._write(experiment, entries, once=True, patience=0.3)
        except StoreError:
            self._spool.add(PendingWrite(experiment, [conventions.as_stored(entry) for entry in entries]))

    def tag_runs(self, ids: Collection[str], tags: Mapping[str, str]) -> None:
        with explained(self._path), transaction(self._db):
            self._db.executemany(
                "INSERT OR REPLACE INTO tags (key, value, run_uuid) "
                "SELECT ?, ?, run_uuid FROM runs WHERE run_uuid = ?",
                [(*tag, run_id) for tag in fit_values(tags, TAG_LIMIT).items() for run_id in ids],
            )

    def amend(self, amendments: Mapping[str, Amendment]) -> None:
        if amendments:
            with explained(self._path), transaction(self._db):
                present = {run_id: amendments[run_id] for run_id in self._present(amendments)}
                amend_runs(self._db, present)
                for run_id, amendment in present.items():
                    if amendment.artifacts:
                        write_files(self._folder(run_id), amendment.artifacts)

    def read_artifact(self, run_id: str, name: str) -> bytes:
        conventions.validate_artifact_name(name)
        return read_file(self._folder(run_id), run_id, name)

    def write_artifacts(self, run_id: str, files: Mapping[str, bytes]) -> None:
        with explained(self._path):
            write_files(self._folder(run_id), files)

    def all_run_ids(self, experiment: str) -> list[str] | None:
        conventions.validate_experiment_name(experiment)
        ids = self._query(
            "SELECT run_uuid FROM runs JOIN tags USING (run_uuid) "
            f"WHERE key = ? AND experiment_id = ({_NAMED})",
            names.KEY,
            experiment,
        )
        query = f"SELECT 1 FROM experiment_tags WHERE key = ? AND experiment_id = ({_NAMED})"
        return (
            [run_id for (run_id,) in ids] if ids or self._query(query, names.LAST_USED, experiment) else None
        )

    def model_versions(self, run_ids: Sequence[str]) -> list[ModelVersion]:
        query = f"SELECT name, version, source FROM model_versions WHERE run_id IN {LISTED}"
        return [ModelVersion(*row) for row in self._query(query, json.dumps(list(run_ids)))]

    def delete(self, ids: Sequence[str], experiments: Sequence[str]) -> list[str]:
        if not is_writable(self._path):
            raise InputError(
                f"Nothing can be deleted from {self._path}: the file or its folder is read-only."
            )
        causes: list[str | None] = []
        with explained(self._path):
            for start in range(0, len(ids), _RUNS_PER_DELETION):
                # Files go first. After a kill, the rows are still there for the same command to find.
                with transaction(self._db):
                    batch = list(self._present(ids[start : start + _RUNS_PER_DELETION]))
                    causes += map(self._remove_files, batch)
                    delete_runs(self._db, batch)
            notes = conventions.artifacts_stay([*filter(None, causes)])
            with transaction(self._db):
                for name in experiments:
                    if not all(
                        delete_experiment(self._db, own_id) for (own_id,) in self._query(_NAMED, name)
                    ):
                        notes.append(conventions.experiment_stays(name))
        try:
            shrink(self._db)
        except sqlite3.Error as error:
            notes.append(f"The file keeps its size, and new runs will use the free room: {error}.")
        return notes

    def close(self) -> None:
        self._stop_writer()
        self._db.close()

    def _stop_writer(self) -> None:
        if self._writer:
            self._writer.kill()
            self._writer = None

    def _query(self, query: str, *values: object) -> list[Any]:
        with explained(self._path):
            return self._db.execute(query, values).fetchall()

    def _select(self, condition: str, *values: object, limit: int = -1) -> list[StoredRun]:
        heads = self._query(
            "SELECT runs.run_uuid, experiments.name, runs.name, start_time, coalesce(end_time, start_time) "
            f"FROM {_WHOLE_RUNS} AND {condition} {_OLDEST_FIRST} LIMIT {limit}",
            *values,
        )
        ids = [head[0] for head in heads]
        params, tags = self._values("params", ids), self._values("tags", ids)
        metrics = self._values("latest_metrics", ids, "AND NOT is_nan")
        return [
            StoredRun(run_id, experiment, name, started, ended, params[run_id], tags[run_id], metrics[run_id])
            for run_id, experiment, name, started, ended in heads
        ]

    def _values(
        self, table: str, ids: Sequence[str], condition: str = "", *values: object
    ) -> dict[str, dict[str, Any]]:
        """The keys and values that each of the runs has in the table."""
        query = f"SELECT key, value FROM {table} WHERE run_uuid = ? {condition}"
        with explained(self._path):
            return {run_id: dict(self._db.execute(query, (run_id, *values))) for run_id in ids}

    def _present(self, ids: Collection[str]) -> set[str]:
        query = f"SELECT run_uuid FROM runs WHERE run_uuid IN {LISTED}"
        return {run_id for (run_id,) in self._query(query, json.dumps(list(ids)))}

    def _remove_files(self, run_id: str) -> str | None:
        try:
            return remove_files(self._artifacts, run_id, self._folder(run_id))
        except StoreError:
            return "they are not on this machine"

    def _folder(self, run_id: str) -> Path:
        for (uri,) in self._query("SELECT artifact_uri FROM runs WHERE run_uuid = ?", run_id):
            return folder_of(self._db, self._root, uri)
        raise StoreError(f"There is no run {run_id} in {self.location}.")

    def _ensure_experiment(self, experiment: str) -> str:
        if (experiment_id := self.experiment_id(experiment)) is None:
            now = time.time_ns() // 1_000_000
            cursor = self._db.execute(
                "INSERT INTO experiments (name, artifact_location, lifecycle_stage, creation_time, "
                "last_update_time) VALUES (?, ?, 'active', ?, ?)",
                (experiment, self._root, now, now),
            )
            experiment_id = str(cursor.lastrowid)
            self._set_experiment_tags(experiment_id, conventions.usage_tags(self._path))
        return experiment_id

    def _set_experiment_tags(self, experiment_id: str, tags: Mapping[str, str | None]) -> None:
        kept, removed = split_tags(tags, EXPERIMENT_TAG_LIMIT)
        self._db.executemany(
            "INSERT OR REPLACE INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)",
            [(*tag, experiment_id) for tag in kept.items()],
        )
        self._db.executemany(
            "DELETE FROM experiment_tags WHERE key = ? AND experiment_id = ?",
            [(key, experiment_id) for key in removed],
        )

    def _write(self, experiment: str, entries: Sequence[Entry], once: bool, patience: float) -> list[str]:
        with explained(self._path), transaction(self._db, patience):
            experiment_id = self._ensure_experiment(experiment)
            twins = self._stored_since_prepare(experiment, experiment_id) if once else {}
            own_ids = [run_id_of(entry) for entry in entries]
            stored = self._present(own_ids)
            ids, new = [], {}
            for run_id, entry in zip(own_ids, entries, strict=True):
                if run_id not in stored and (twin := twins.get(entry.tags[names.KEY])):
                    run_id = twin
                elif run_id not in stored:
                    new[run_id] = conventions.as_stored(entry)
                ids.append(run_id)
            self._commit_runs(experiment_id, new)
            return ids

    def _commit_runs(self, experiment_id: str, runs: Mapping[str, Entry]) -> None:
        folders = {self._artifacts / run_id: entry.artifacts for run_id, entry in runs.items()}
        try:
            with writing_meanwhile(folders):
                insert_runs(self._db, experiment_id, self._root, runs)
            self._db.commit()  # Only now, so that no run is ever seen without its artifacts
        except Exception:
            for folder in folders:
                shutil.rmtree(folder, ignore_errors=True)
            raise

    def _stored_since_prepare(self, experiment: str, experiment_id: str) -> dict[str, str]:
        """The id of each run that has finished since `prepare`, by key."""
        if experiment not in self._newcomers:
            return {}
        last_row, found = self._newcomers[experiment]
        rows = self._query(
            f"SELECT runs.rowid, keys.value, runs.run_uuid FROM {_WHOLE_RUNS} "
            "AND runs.rowid > ? AND experiment_id = ? AND status = 'FINISHED' ORDER BY runs.rowid",
            last_row,
            experiment_id,
        )
        for _, key, run_id in rows:
            found.setdefault(key, run_id)
        self._newcomers[experiment] = (rows[-1][0] if rows else last_row, found)
        return found


def _reopened(path: Path, newcomers: Newcomers) -> SqliteStore:
    """The store, as the writer's process needs it."""
    db = connect(path)
    tune(db, path)
    store = SqliteStore(db, path)
    store._newcomers = newcomers
    return store

"""New runs written straight into PostgreSQL's tables. MLflow's client takes ten times as long."""

import uuid
from collections.abc import Container, Sequence
from functools import cached_property, partial
from itertools import chain

import sqlalchemy
from mlflow.entities import Experiment
from mlflow.utils.uri import append_to_uri_path

from gdlab.records import names
from gdlab.records.entry import DatasetInput, Entry
from gdlab.tracking import tables
from gdlab.tracking.client.artifact_location import local_folder
from gdlab.tracking.sqlite.artifacts import write_files

_ROWS_PER_STATEMENT = 2000


class BulkWriter:
    def __init__(self, uri: str) -> None:
        self._engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)

    def write(
        self, experiment: Experiment, entries: Sequence[Entry], earlier: Container[str] | None
    ) -> dict[str, str]:
        """In one transaction. Returns their run ids by entry id; those left out are for MLflow's client."""
        root, experiment_id = experiment.artifact_location, experiment.experiment_id
        if not (folder := local_folder(root)) or not self._knows_tables:
            return {}
        with self._engine.begin() as db:
            runs = {uuid.uuid4().hex: entry for entry in _plainly_new(db, experiment_id, entries, earlier)}
            rows = tables.run_rows(
                runs,
                experiment_id,
                lambda run_id: append_to_uri_path(root, run_id, "artifacts"),
                partial(_dataset_id, db, experiment_id),
            )
            rows["metrics"] += [
                (*shared, int(step), float(value), False)
                for shared, curve in tables.curves_in(tables.logged_by(runs))
                for step, value in zip(curve.steps, curve.values, strict=True)
            ]
            for table, own in rows.items():
                _insert(db, table, own)
            for run_id, entry in runs.items():  # Before the commit, so that no run is seen without them
                write_files(folder / run_id / "artifacts", entry.artifacts)
        return {entry.id: run_id for run_id, entry in runs.items()}

    @cached_property
    def _knows_tables(self) -> bool:
        with self._engine.connect() as db:
            return tables.are_known(lambda table: db.exec_driver_sql(f"SELECT * FROM {table} LIMIT 0").keys())


def _plainly_new(
    db: sqlalchemy.Connection, experiment_id: str, entries: Sequence[Entry], earlier: Container[str] | None
) -> list[Entry]:
    """Without those that were begun before, that another run may stand in for, or that need mending."""
    alike = db.exec_driver_sql(
        """SELECT keys.value, runs.run_uuid, entries.value FROM runs
        JOIN tags AS keys ON keys.run_uuid = runs.run_uuid AND keys.key = %s AND keys.value = ANY(%s)
        LEFT JOIN tags AS entries ON entries.run_uuid = runs.run_uuid AND entries.key = %s
        WHERE experiment_id = %s""",
        (names.KEY, [entry.tags[names.KEY] for entry in entries], names.ENTRY, experiment_id),
    ).all()
    begun = {entry_id for _, _, entry_id in alike}
    shared = {key for key, run_id, _ in alike if earlier is not None and run_id not in earlier}
    return [
        entry
        for entry in entries
        if entry.id not in begun
        and entry.tags[names.KEY] not in shared
        and all(map(names.is_mlflow_key, entry.params))
    ]


def _dataset_id(db: sqlalchemy.Connection, experiment_id: str, dataset: DatasetInput) -> str:
    _insert(db, "datasets", [tables.dataset_row(experiment_id, dataset)])
    query = "SELECT dataset_uuid FROM datasets WHERE experiment_id = %s AND name = %s AND digest = %s"
    return str(db.exec_driver_sql(query, (experiment_id, dataset.name, dataset.digest)).scalar_one())


def _insert(db: sqlalchemy.Connection, table: str, rows: tables.Rows) -> None:
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        chunk = rows[start : start + _ROWS_PER_STATEMENT]
        places = ",".join([f"({','.join(['%s'] * len(chunk[0]))})"] * len(chunk))
        statement = f"INSERT INTO {tables.target(table)} VALUES {places} ON CONFLICT DO NOTHING"
        db.exec_driver_sql(statement, tuple(chain.from_iterable(chunk)))

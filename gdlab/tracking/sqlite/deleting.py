"""Remove runs and experiments from MLflow's tables."""

import json
import sqlite3
from collections.abc import Sequence

from gdlab.tracking.sqlite.database import LISTED

_OWN_TABLES = ("experiment_tags", "datasets")
"""Those whose rows mean nothing without the experiment."""


def delete_runs(db: sqlite3.Connection, ids: Sequence[str]) -> None:
    listed = [json.dumps(list(ids))]
    for table, column in _references_to(db, "runs"):
        db.execute(f'DELETE FROM "{table}" WHERE "{column}" IN {LISTED}', listed)
    links = f"inputs WHERE destination_type = 'RUN' AND destination_id IN {LISTED}"
    db.execute(f"DELETE FROM input_tags WHERE input_uuid IN (SELECT input_uuid FROM {links})", listed)
    db.execute(f"DELETE FROM {links}", listed)
    db.execute(f"DELETE FROM runs WHERE run_uuid IN {LISTED}", listed)


def delete_experiment(db: sqlite3.Connection, experiment_id: int) -> bool:
    """Returns False, and leaves it, if it still holds anything: runs, traces, models."""
    references = _references_to(db, "experiments")
    for table, column in references:
        query = f'SELECT 1 FROM "{table}" WHERE "{column}" = ? LIMIT 1'
        if table not in _OWN_TABLES and db.execute(query, [experiment_id]).fetchall():
            return False
    if experiment_id != 0:  # MLflow needs its Default.
        for table in (*_OWN_TABLES, "experiments"):
            db.execute(f"DELETE FROM {table} WHERE experiment_id = ?", [experiment_id])
    return True


def _references_to(db: sqlite3.Connection, table: str) -> list[tuple[str, str]]:
    """Tables and columns. They are asked for, since MLflow adds some with most releases."""
    query = """SELECT tables.name, keys."from" FROM sqlite_master AS tables
        JOIN pragma_foreign_key_list(tables.name) AS keys WHERE tables.type = 'table' AND keys."table" = ?"""
    return db.execute(query, [table]).fetchall()

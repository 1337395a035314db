"""What a folder's store holds, read without gdlab."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path


def query(statement, folder="."):
    path = Path(folder, "outputs/mlflow.db").resolve()
    if not path.exists():
        return []
    with closing(sqlite3.connect(path, timeout=60)) as db, db:
        return db.execute(statement).fetchall()


def run_ids(folder="."):
    return {run_id for (run_id,) in query("SELECT run_uuid FROM runs", folder)}


def bits(folder="."):
    """θ, the digest of the checks and the history, by key. The store must be sound, with each run once."""
    assert query("PRAGMA integrity_check", folder) in ([], [("ok",)])
    found = {}
    runs = "SELECT value, run_uuid, status FROM runs JOIN tags USING (run_uuid) WHERE key = 'gdlab.key'"
    for key, run_id, status in query(f"{runs} AND status != 'FAILED'", folder):
        assert status == "FINISHED"
        assert key not in found
        artifacts = {path.name: path for path in Path(folder, "outputs/artifacts", run_id).rglob("*")}
        result = json.loads(artifacts["result.json"].read_bytes())
        found[key] = str(result["theta"]), result["checks_digest"], artifacts["history.csv"].read_bytes()
    return found

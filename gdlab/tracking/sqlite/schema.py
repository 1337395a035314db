"""Creating and migrating a SQLite store. MLflow does both, on a copy, so a kill damages nothing."""

import gc
import logging
import re
import shutil
import sqlite3
import uuid
import warnings
from contextlib import closing
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from gdlab.errors import InputError, StoreError
from gdlab.tracking.environment import configure_mlflow
from gdlab.tracking.files import draft_of, locked, publish, remove_database
from gdlab.tracking.location import mlflow_uri
from gdlab.tracking.sqlite.database import connect, is_writable, tune

_PAGE_BYTES = 32_768  # Bulk inserts take a third longer with SQLite's usual 4,096.


def exists(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def create(path: Path) -> None:
    with locked(path), draft_of(path) as draft:
        if exists(path):
            return
        try:
            shutil.copyfile(_template(), draft)
        except (OSError, sqlite3.Error):  # The cache cannot be written.
            remove_database(draft)
            _build_empty(draft)
        with closing(connect(draft)) as db:
            tune(db, draft)  # Now, while nobody else has it open
        remove_database(path)
        publish(draft, path)


def is_outdated(revision: str, location: str) -> bool:
    """Whether an older MLflow than the installed one made this schema. A newer one's is refused."""
    latest, earlier = _revisions()
    if revision != latest and revision not in earlier:
        raise InputError(
            f"The store {location} was written by a newer MLflow than the installed {mlflow_version()} "
            f"(schema {revision}). It is unchanged. To open it: pip install --upgrade mlflow"
        )
    return revision != latest


def bring_up_to_date(db: sqlite3.Connection, path: Path) -> None:
    if not is_outdated(_revision(db, path), str(path)):
        return
    if not is_writable(path):
        raise InputError(
            f"The store {path} is from an older MLflow and is read-only, so it cannot be migrated. "
            "Copy its folder to a place where you can write."
        )
    with locked(path):
        if is_outdated(revision := _revision(db, path), str(path)):
            _migrate(db, path, backup=path.with_name(f"{path.name}.{revision}.backup"))


def mlflow_version() -> str:
    from importlib.metadata import version

    return version("mlflow")


def _migrate(db: sqlite3.Connection, path: Path, backup: Path) -> None:
    with draft_of(path) as draft:
        with closing(sqlite3.connect(draft)) as copy:
            db.backup(copy)
        publish(draft, backup)
        shutil.copyfile(backup, draft)
        _upgrade(mlflow_uri(draft), f"MLflow could not migrate {path}, which is unchanged")
        gc.collect()  # Closes the connection that MLflow leaves open.
        # Copying back is one transaction. Unlike a rename, it is safe while others have the file open.
        with closing(connect(draft)) as migrated:
            migrated.backup(db)
    logging.getLogger(__name__).warning(
        "Migrated %s to MLflow %s. The old store is kept as %s.", path, mlflow_version(), backup.name
    )


def _template() -> Path:
    """An empty store in the user's cache. It takes MLflow seconds to make one, and no time to copy it."""
    from platformdirs import user_cache_path

    template = user_cache_path("gdlab") / f"mlflow-{mlflow_version()}.db"
    if not exists(template):
        with locked(template), draft_of(template) as draft:
            if not exists(template):
                _build_empty(draft)
                publish(draft, template)
    return template


def _build_empty(path: Path) -> None:
    # In memory, MLflow's many small migrations need not wait for the disk.
    shared = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(shared, uri=True)) as memory, closing(sqlite3.connect(path)) as file:
        memory.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        _upgrade(f"sqlite:///{shared}&uri=true", "MLflow could not create a store")
        memory.backup(file)


def _upgrade(uri: str, failure: str) -> None:
    configure_mlflow()
    collecting = gc.isenabled()
    gc.disable()  # Importing MLflow makes a great many objects and no garbage.
    try:
        from mlflow.db import upgrade

        assert upgrade.callback  # What `mlflow db upgrade` runs
        with warnings.catch_warnings(action="ignore"):
            upgrade.callback(uri)
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise StoreError(f"{failure}: {cause}") from error
    finally:
        if collecting:
            gc.enable()


def _revision(db: sqlite3.Connection, path: Path) -> str:
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    if tables >= {"alembic_version", "runs", "experiments"}:
        for (revision,) in db.execute("SELECT version_num FROM alembic_version").fetchall():
            return str(revision)
    raise InputError(f"{path} is a database, but no MLflow store. Choose another file with tracking.uri.")


@cache
def _revisions() -> tuple[str, frozenset[str]]:
    """MLflow's latest schema revision and the earlier ones, read as text: importing MLflow takes seconds."""
    spec = find_spec("mlflow")
    assert spec and spec.origin
    folder = Path(spec.origin).parent / "store" / "db_migrations" / "versions"
    scripts = "\n".join(script.read_text("utf-8") for script in folder.glob("*.py"))

    def values_of(variable: str) -> frozenset[str]:
        lines = "".join(re.findall(rf"\n{variable}\b.*=.*", scripts))
        return frozenset(re.findall(r"[\"'](\w+)[\"']", lines))

    earlier = values_of("down_revision")
    (latest,) = values_of("revision") - earlier
    return latest, earlier

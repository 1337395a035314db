"""Choosing the store for a tracking URI."""

from contextlib import ExitStack
from pathlib import Path

from gdlab.errors import InputError
from gdlab.tracking.environment import configure_mlflow
from gdlab.tracking.files import locked
from gdlab.tracking.location import NothingStored, artifact_root, locate
from gdlab.tracking.spool import spool_for
from gdlab.tracking.sqlite import schema
from gdlab.tracking.sqlite.artifacts import follow_move
from gdlab.tracking.sqlite.bulk import knows_tables
from gdlab.tracking.sqlite.database import connect, explained, is_writable, tune
from gdlab.tracking.sqlite.store import SqliteStore
from gdlab.tracking.store import Store


def open_store(uri: str | None, *, create: bool) -> Store:
    """Open the store at `uri`, else at MLFLOW_TRACKING_URI, else in outputs/mlflow.db.

    `create` says that runs will be written: a missing store is made, and a read-only one refused.
    Results that an earlier command could not store are delivered first.
    """
    location = locate(uri)
    if isinstance(location, Path):
        return _open_file(location, create) or _open_client(location)
    return _open_remote(location, create)


def _open_client(location: Path | str) -> Store:
    configure_mlflow()
    from gdlab.tracking.client.store import ClientStore

    return ClientStore(location)


def _open_remote(uri: str, create: bool) -> Store:
    from gdlab.tracking.client.probe import validate_remote

    configure_mlflow()
    spool = spool_for(uri)
    if create and not is_writable(spool.folder / "pending"):
        raise InputError(
            f"Results wait in {spool.folder} until the store has them, but that folder is read-only. "
            "Work in another folder."
        )
    if validate_remote(uri):
        return _open_client(uri)
    if not create:
        raise NothingStored(uri)
    with locked(spool.folder.with_name("setup")):  # MLflow cannot create its tables twice at once.
        return _open_client(uri)


def _open_file(path: Path, create: bool) -> SqliteStore | None:
    """Make the file ready for use. Returns None if only MLflow itself knows its tables."""
    with explained(path), ExitStack() as cleanup:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Set tracking.uri to a file, such as {path / 'mlflow.db'}.")
        if create and not is_writable(path):
            raise InputError(
                f"Runs cannot be stored in {path}: the file or its folder is read-only. "
                "Work in another folder, or set tracking.uri to a file that you can write."
            )
        if not schema.exists(path):
            if not create:
                raise NothingStored(path)
            schema.create(path)
        db = connect(path)
        cleanup.callback(db.close)
        schema.bring_up_to_date(db, path)
        if is_writable(path):
            tune(db, path)
            follow_move(db, str(artifact_root(path)))
        if not knows_tables(db):
            return None
        store = SqliteStore(db, path)
        cleanup.pop_all()
        return store

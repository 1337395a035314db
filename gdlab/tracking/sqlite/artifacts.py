"""The artifacts beside a SQLite store. MLflow records absolute paths, so a move has to be followed."""

import _thread
import os
import re
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

from gdlab.errors import StoreError
from gdlab.records import names
from gdlab.tracking.conventions import validate_artifact_name
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.sqlite.database import transaction

_OVERWRITE = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)


def read_file(folder: Path, run_id: str, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        state = "missing" if isinstance(error, FileNotFoundError) else f"unreadable ({error.strerror})"
        raise DamagedFile(run_id, name, state) from error


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        validate_artifact_name(name)
        if "/" in name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        # Not emptied first, so that an interrupted write and its repeat cannot spoil each other's file
        with os.fdopen(os.open(folder / name, _OVERWRITE, 0o666), "wb") as file:
            file.write(content)
            file.truncate()


@contextmanager
def writing_meanwhile(folders: Mapping[Path, Mapping[str, bytes]]) -> Iterator[None]:
    """Fill the folders while the block runs. When it ends, they are complete."""
    outcome: SimpleQueue[Exception | None] = SimpleQueue()

    def write_all() -> None:
        try:
            for folder, files in folders.items():
                write_files(folder, files)
            outcome.put(None)
        except Exception as error:
            outcome.put(error)

    # Ctrl-C can deadlock the locks that `threading` and executors take in Python code. These take none.
    _thread.start_new_thread(write_all, ())
    try:
        yield
    finally:
        error = outcome.get()
    if error:
        raise error


def remove_files(root: Path, run_id: str, folder: Path) -> str | None:
    """Remove the run's own folder under `root`. Returns why its artifacts, in `folder`, remain if they do."""
    own = root / run_id
    if not re.fullmatch("[0-9a-f]{32}", run_id) or folder not in (own, own / "artifacts"):
        return f"they lie outside {root}"
    try:
        if own.is_symlink():
            own.unlink()
        elif own.exists():
            shutil.rmtree(own)
    except OSError as error:
        return f"{error.strerror} in {root}"
    return None


def follow_move(db: sqlite3.Connection, root: str) -> None:
    """Point the records at `root` if the store has been moved or copied there."""
    for old in _former_roots(db, root):
        with transaction(db):
            for table, column in (("runs", "artifact_uri"), ("experiments", "artifact_location")):
                db.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": root},
                )
            db.execute(
                "UPDATE experiment_tags SET value = ? WHERE key = ? AND value = ?",
                (root, names.ARTIFACT_ROOT, old),
            )


def folder_of(db: sqlite3.Connection, root: str, uri: str) -> Path:
    """The folder that a run's artifact URI stands for, also in a read-only store that has moved."""
    from urllib.request import url2pathname

    for old in _former_roots(db, root):
        if uri.startswith(f"{old}/"):
            uri = root + uri.removeprefix(old)
            break
    if not uri.startswith(("file://", "/")):
        raise StoreError(f"The artifacts lie at {uri}. Set tracking.uri to the server that stored them.")
    return Path(url2pathname(uri.removeprefix("file://")))


def _former_roots(db: sqlite3.Connection, root: str) -> list[str]:
    query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
    return [old for (old,) in db.execute(query, (names.ARTIFACT_ROOT, root))]

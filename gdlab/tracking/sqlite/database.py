"""Connections to a SQLite file: transactions, waiting for other writers, and errors in plain words."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path

from gdlab.errors import StoreError

PATIENCE_SECONDS = 120.0
LISTED = "(SELECT value FROM json_each(?))"
"""The values of a JSON list, which is one parameter however long it is."""

_NETWORK_DISKS = (
    *("nfs", "cifs", "smb", "afs", "afp", "9p", "ceph", "lustre", "gpfs", "beegfs", "panfs"),
    *("glusterfs", "sshfs", "gcsfuse", "s3fs", "rclone", "virtiofs", "vboxsf", "drvfs", "davfs", "webdav"),
)
_ROWS_PER_STATEMENT = 200


def is_writable(path: Path) -> bool:
    """Whether the file can be changed or made. SQLite also needs to make files beside it."""
    folder = next(parent for parent in path.parents if parent.exists())
    return os.access(folder, os.W_OK) and (not path.exists() or os.access(path, os.W_OK))


def connect(path: Path) -> sqlite3.Connection:
    if is_writable(path):
        mode = "mode=rw"
    elif Path(f"{path}-wal").exists() or Path(f"{path}-journal").exists():
        mode = "mode=ro"
    else:
        mode = "immutable=1"  # Otherwise even a reader has to create the write-ahead log.
    return sqlite3.connect(
        f"{path.as_uri()}?{mode}",
        uri=True,
        timeout=PATIENCE_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )


def tune(db: sqlite3.Connection, path: Path) -> None:
    """Set the connection up for bulk writes that neither wait for readers nor hold them up."""
    # The write-ahead log needs memory that all users of the file share.
    journal = "delete" if _is_on_network_disk(path) else "wal"
    with suppress(sqlite3.OperationalError), _waiting(db, 0.1):  # If it is in use, a later command does it.
        db.execute(f"PRAGMA journal_mode = {journal}")
    if db.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        db.execute("PRAGMA synchronous = NORMAL")
    db.execute("PRAGMA cache_size = -65536")  # In KiB: room for all the pages of one batch
    db.execute("PRAGMA temp_store = MEMORY")


@contextmanager
def transaction(db: sqlite3.Connection, patience: float = PATIENCE_SECONDS) -> Iterator[None]:
    """Write all or nothing, after waiting for other writers."""
    db.rollback()  # Ctrl-C may have struck between an earlier BEGIN and its `with`.
    deadline = time.monotonic() + patience
    with db:
        with _waiting(db, 0.1):  # Ctrl-C cannot end SQLite's own waits, so they are short.
            while not db.in_transaction:
                try:
                    db.execute("BEGIN IMMEDIATE")
                except sqlite3.OperationalError as error:
                    if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                        raise
        yield


def shrink(db: sqlite3.Connection) -> None:
    """Give the file's free pages back to the disk."""
    db.execute("PRAGMA temp_store = FILE")  # SQLite first copies all that remains.
    db.execute("VACUUM")
    with _waiting(db, 5):  # After that, whoever closes the file last does it.
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def insert(
    db: sqlite3.Connection, target: str, rows: Sequence[tuple[object, ...]], on_conflict: str = "FAIL"
) -> None:
    """Insert many rows with each statement, which is far quicker than `executemany`."""
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        chunk = rows[start : start + _ROWS_PER_STATEMENT]
        statement = _insert_statement(on_conflict, target, len(chunk[0]), len(chunk))
        db.execute(statement, tuple(chain.from_iterable(chunk)))


@cache
def _insert_statement(on_conflict: str, target: str, columns: int, rows: int) -> str:
    # Unlike ABORT, FAIL spares SQLite a journal for each statement. The transaction is rolled back anyway.
    return f"INSERT OR {on_conflict} INTO {target} VALUES " + ",".join(
        [f"({','.join('?' * columns)})"] * rows
    )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the errors of SQLite and of the disk into one message."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"The store {path} cannot be used: {error}. {_advice(error)}") from error


def _advice(error: Exception) -> str:
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith("SQLITE_BUSY"):
        return "Another program keeps it locked: close that, and run the command again."
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return "The file is damaged or is no database: restore a backup, or choose another tracking.uri."
    return (
        "See whether the disk is full or the folder read-only, then run the command again. "
        "The runs stored so far are safe."
    )


@contextmanager
def _waiting(db: sqlite3.Connection, seconds: float) -> Iterator[None]:
    db.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
    try:
        yield
    finally:
        db.execute(f"PRAGMA busy_timeout = {PATIENCE_SECONDS * 1000:.0f}")


def _is_on_network_disk(path: Path) -> bool:
    import psutil

    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    if not mounts:
        return path.drive.startswith("\\\\")
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return mount.fstype.removeprefix("fuse.").startswith(_NETWORK_DISKS) or "remote" in mount.opts.split(",")

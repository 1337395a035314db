"""Files that appear whole or not at all, and locks that die with their process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, timeout: float = -1) -> Iterator[None]:
    """Keep other processes from the same work on `path`. Raises `TimeoutError` after `timeout` seconds."""
    from filelock import FileLock  # Slow to import, and seldom needed

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock"), timeout=timeout):
        yield


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A temporary name beside `path`. What a killed process left under that name is cleared away."""
    draft = path.with_name(f".{path.name}.draft")
    remove_database(draft)
    try:
        yield draft
    finally:
        remove_database(draft)


def publish(draft: Path, path: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file.fileno())
    draft.replace(path)


def remove_database(path: Path) -> None:
    """Remove the file and its journals, which SQLite would apply to the next file of that name."""
    for ending in ("", "-wal", "-shm", "-journal"):
        Path(f"{path}{ending}").unlink(missing_ok=True)

"""What a run depends on that its user may edit: a data file, or code of their own."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import orjson

from gdlab.digests import file_digest
from gdlab.records.identity import portable_path

_MOST_FILES = 12
"""For each input, so that a run's inputs fit in one of MLflow's tags."""

Files = tuple[tuple[str, str], ...]
"""Paths, each with a digest of what the file held."""


@dataclass(frozen=True)
class Input:
    name: str
    """Stays the same through edits."""
    subject: str
    """What a message calls it."""
    version: str
    files: Files = ()
    """If one of these holds something else now, the input has changed."""
    location: str | None = None
    """A data file's absolute path."""
    stamp: str | None = None
    """A data file's size and time. While they are the same, it need not be read again."""
    numbers: str | None = None
    """The exact digest of a function's data, whose `version` ignores rounding."""

    def changed_file(self) -> str | None:
        """A file that is missing tells nothing: the run may be someone else's."""
        for name, then in self.files:
            if Path(name).is_file() and _digest_now(name, stamp_of(Path(name))) != then:
                return name
        return None


def files_now(paths: Iterable[Path]) -> Files:
    names = sorted(map(portable_path, filter(Path.is_file, paths)), key=lambda name: (len(name), name))
    return tuple((name, _digest_now(name, stamp_of(Path(name)))) for name in names[:_MOST_FILES])


def stamp_of(path: Path) -> str:
    facts = path.stat()
    return f"{facts.st_size}:{facts.st_mtime_ns}:{facts.st_ino}"


@lru_cache(maxsize=256)
def to_tag(inputs: tuple[Input, ...]) -> str:
    return orjson.dumps(
        [{key: value for key, value in vars(each).items() if value} for each in inputs]
    ).decode()


@lru_cache(maxsize=4096)
def from_tag(text: str) -> tuple[Input, ...]:
    try:
        found = orjson.loads(text)
        return tuple(Input(**each | {"files": tuple(map(tuple, each.get("files", ())))}) for each in found)
    except (orjson.JSONDecodeError, TypeError):  # MLflow has cut it short, or someone has edited it.
        return ()


@lru_cache(maxsize=1024)
def _digest_now(name: str, stamp: str) -> str:
    return file_digest(Path(name))

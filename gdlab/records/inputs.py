"""What a run depends on that its user may edit: a data file, or code of their own."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path

import orjson

from gdlab.digests import digest, file_digest
from gdlab.plugins.importing import package_of
from gdlab.records.identity import portable_path

_MOST_FILES = 12
"""For each input, so that a run's inputs fit in one of MLflow's tags."""

Files = tuple[tuple[str, str], ...]
"""Paths or patterns, each with a digest of what its files held."""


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
    exact: str = ""
    rounded: str = ""
    """Digests of the X and y made from a function's data, by which runs of format 1 find their problem."""
    outdated: str | None = None
    """Why it no longer counts, if reading its run has shown that."""

    def changed_file(self) -> str | None:
        """A file that is missing tells nothing: the run may be someone else's."""
        return next((name for name, then in self.files if _digest_now(name) not in (then, None)), None)

    def missing_file(self) -> str | None:
        names = [self.subject] if self.location else [name for name, _ in self.files]
        return next((name for name in names if not paths_of(name)), None)


def files_now(paths: Iterable[Path]) -> Files:
    """Where they are too many, a pattern stands for all of one kind in a package or folder."""
    groups: dict[str, list[str]] = {}
    for path in sorted(filter(Path.is_file, paths)):
        folder, within = package_of(path), "**/"
        if folder is None:
            folder, within = path.parent, ""
        pattern = Path(glob.escape(portable_path(folder)), f"{within}*{glob.escape(path.suffix)}").as_posix()
        groups.setdefault(pattern, []).append(portable_path(path))
    for pattern in sorted(groups, key=lambda pattern: -len(groups[pattern])):
        if sum(map(len, groups.values())) > _MOST_FILES and len(groups[pattern]) > 1:
            groups[pattern] = [pattern]
    names = sorted(chain(*groups.values()), key=lambda name: (len(name), name))
    return tuple((name, str(_digest_now(name))) for name in names[:_MOST_FILES])


def paths_of(name: str) -> list[Path]:
    """The files that a path or a pattern stands for."""
    if (path := Path(name).expanduser()).is_file():
        return [path]
    matches = glob.glob(name, recursive=True) if "*" in name else []  # noqa: PTH207 - it may be absolute
    return sorted(filter(Path.is_file, map(Path, matches)))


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


def _digest_now(name: str) -> str | None:
    digests = [_file_digest(path, stamp_of(path)).encode() for path in paths_of(name)]
    return digest(*digests)[:16] if digests else None


@lru_cache(maxsize=1024)
def _file_digest(path: Path, stamp: str) -> str:
    return file_digest(path)

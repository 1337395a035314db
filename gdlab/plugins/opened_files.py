"""Which of the user's files a block of code reads."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from gdlab.plugins.importing import is_users_file

_NUMBAS_CACHE = (".nbi", ".nbc")
_opened: ContextVar[set[str] | None] = ContextVar("opened", default=None)


@contextmanager
def noting_files(files: set[Path]) -> Iterator[None]:
    """Add to `files` those of the user's that the block reads or imports."""
    _listen_for_opens()
    opened: set[str] = set()
    token = _opened.set(opened)
    try:
        yield
    finally:
        _opened.reset(token)
        own = (_source_of(Path(file)) for file in map(os.path.realpath, opened) if is_users_file(file))
        files.update(path for path in own if path.is_file() and path.suffix not in _NUMBAS_CACHE)


@cache
def _listen_for_opens() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _opened.get()) is not None:
            file, _, flags = arguments
            if not isinstance(file, int) and not flags & (os.O_WRONLY | os.O_RDWR):
                opened.add(os.path.abspath(os.fsdecode(file)))  # noqa: PTH100 - pathlib is slower

    sys.addaudithook(note)


def _source_of(path: Path) -> Path:
    """Python reads a module's bytecode in place of its source."""
    if path.parent.name == "__pycache__" and path.suffix == ".pyc":
        return path.parents[1] / f"{path.name.partition('.')[0]}.py"
    return path

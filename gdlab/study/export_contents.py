"""Which of the user's files go into an export, and under which names."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gdlab.config.keys import nest
from gdlab.config.run_config import foreign_code
from gdlab.config.secrets import Secrets
from gdlab.errors import InputError
from gdlab.jobs.rebuilding import locate_data
from gdlab.records.export_file import DATA, PROJECT
from gdlab.records.format_1_code import source_files
from gdlab.records.inputs import Input, paths_of
from gdlab.records.run import Run
from gdlab.study import credentials


class Contents:
    def __init__(
        self, runs: Sequence[Run], include: Sequence[Path], exclude: Sequence[Path], known: Secrets
    ) -> None:
        self.notes: list[str] = []
        self._known, self._here = known, Path.cwd()
        self._included, self._excluded = list(map(_absolute, include)), list(map(_absolute, exclude))
        # A linked module stays where it is, beside those that it imports.
        links = (path for path in self._here.iterdir() if path.is_symlink() and path.suffix != ".py")
        self._links = {Path(os.path.realpath(link)): link for link in links}

        inputs = dict.fromkeys(each for run in runs for each in run.inputs)
        self._tables = {each: self._data_file(each) for each in inputs if each.location}
        tables = [path for path in dict.fromkeys(self._tables.values()) if self._goes_in(path, is_table=True)]
        read = dict.fromkeys(map(self._as_named, _read_by_code(runs, inputs)))
        further = (path for given in self._included for path in _files_in(given) if path not in tables)
        others = [path for path in read | dict.fromkeys(further) if self._goes_in(path, is_table=False)]

        # Code finds its files by their places relative to itself, so those are kept.
        self._top = Path(os.path.commonpath([self._here, *(path.parent for path in others)]))
        self.members = {path: self._member(path) for path in others}
        for number, path in enumerate(tables, 1):
            is_near = path.is_relative_to(self._top)
            self.members[path] = self._member(path) if is_near else f"{DATA}/{number}/{path.name}"
        self.folder = self._member(self._here)
        self.left_out = [shown(path) for path in read if path not in self.members]
        self.notes += [
            f"If your code opens {path} by its absolute path, it will not find the copy in the export."
            for path in others
            if not path.is_relative_to(self._here) and path.suffix != ".py"
        ]
        if any(run.format == 1 and functions(run) for run in runs):
            self.notes.append("gdlab 0.1 did not record what files your code reads. Add any with --include.")

    @property
    def import_path(self) -> list[str]:
        """The folders on Python's path that hold packed modules, as with PYTHONPATH."""
        holding = {folder for path in self.members if path.suffix == ".py" for folder in path.parents}
        searched = dict.fromkeys(self._as_named(Path(folder).resolve()) for folder in sys.path)
        return [self._member(each) for each in searched if each in holding and each.is_relative_to(self._top)]

    def data_member(self, run: Run) -> str | None:
        return next((self.members.get(self._tables[each]) for each in run.inputs if each.location), None)

    def with_portable_code(self, config: Mapping[str, Any]) -> dict[str, Any]:
        """Each function's file is named from the working directory, of which the export has a copy."""
        portable = dict(config)
        for group, node in config.items():
            for reference in foreign_code({group: node}):
                place, _, name = reference.rpartition(":")
                if place.endswith(".py"):
                    path = self._as_named(Path(place).expanduser().resolve())
                    portable[group] = node | {"function": f"{shown(path)}:{name}"}
        return portable

    def _member(self, path: Path) -> str:
        return (PROJECT / path.relative_to(self._top)).as_posix()

    def _as_named(self, path: Path) -> Path:
        """Code's files are recorded where links lead. The code knows them by the working directory's link."""
        for target, link in self._links.items():
            leads_away = not (target.is_relative_to(self._here) or self._here.is_relative_to(target))
            if leads_away and path.is_relative_to(target):
                return link / path.relative_to(target)
        return path

    def _data_file(self, data: Input) -> Path:
        typed = _absolute(Path(data.subject))
        if self._is_excluded(typed):  # It may well be missing.
            return typed
        return _absolute(Path(locate_data(data.subject, data.location, None)))

    def _is_excluded(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(given.resolve()) for given in self._excluded)

    def _goes_in(self, path: Path, *, is_table: bool) -> bool:
        name = shown(path)
        if self._is_excluded(path):
            return False
        if not path.is_file():
            raise InputError(f"{name} is missing. Export from the runs' own folder, or add --exclude {name}.")
        if path in self._included:
            return True
        if is_table or not any(map(credentials.is_kept_for_secrets, (path, path.resolve()))):
            if (line := credentials.line_with_secret(path, self._known, is_table=is_table)) is None:
                return True
            if is_table or path.suffix == ".py":  # Without these, the export would be of no use.
                raise InputError(
                    f"{name}, line {line}, seems to hold a secret. Take it from the environment instead."
                    f" If it is no secret, add --include {name}; to do without the file, --exclude {name}."
                )
        self.notes.append(f"{name} is left out: it may hold a secret. If it has none, add --include {name}.")
        return False


def functions(run: Run) -> list[str]:
    """Those of the user's that it calls."""
    return foreign_code(nest(run.params))


def shown(path: Path) -> str:
    return Path(os.path.relpath(path)).as_posix()


def _read_by_code(runs: Sequence[Run], inputs: Iterable[Input]) -> Iterator[Path]:
    for name in dict.fromkeys(name for each in inputs for name, _ in each.files):
        yield from map(_absolute, paths_of(name) or [Path(name)])
    for reference in dict.fromkeys(each for run in runs if run.format == 1 for each in functions(run)):
        if (place := reference.rpartition(":")[0]).endswith(".py"):
            yield Path(place).expanduser().resolve()  # Also if it is missing
        yield from source_files(reference)


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no {shown(path)} to include.")
    if not path.is_dir():
        return [path]
    return sorted(each for each in path.rglob("*") if each.is_file() and each.suffix != ".pyc")


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path.expanduser()))  # noqa: PTH100 - keeps links

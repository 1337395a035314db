"""A job from a record, which may be someone else's: code needs `--trust`, and so does its environment."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gdlab.config import environment
from gdlab.config.run_config import Parser, RunConfig, foreign_code
from gdlab.errors import InputError
from gdlab.jobs.job import Job, make_jobs
from gdlab.jobs.loading import ProblemLoader
from gdlab.records import format_1, format_1_code, identity
from gdlab.records.names import THETA_FILE
from gdlab.records.record import Record
from gdlab.records.values import from_json


class Rebuilder:
    """`data` is where the data file is now, if it has moved."""

    def __init__(self, data: Path | None, trust: bool) -> None:
        self._data, self._trust = data, trust
        self._parser, self._loader = Parser(), ProblemLoader()

    def jobs(self, originals: Sequence[tuple[Mapping[str, Any], Record | None]]) -> list[Job]:
        """For configs, each with its record if it has one."""
        return make_jobs([self._config(*original) for original in originals], self._loader)

    def unchanged(self, record: Record) -> Job:
        (job,) = self.jobs([(record.config, record)])
        for what in changes_since(record, job):
            raise InputError(f"The {what} has changed since the run. Undo that, or make the run again.")
        return job

    def _config(self, recorded: Mapping[str, Any], record: Record | None) -> RunConfig:
        tree, is_format_1 = from_json(dict(recorded)), record is not None and record.format == 1
        require_trust([tree], self._trust)
        tree, concealed = environment.reveal(tree)
        if self._parser.is_regression(tree):
            location = record.data.get("path") if record and record.data else None
            tree["dataset"] = _dataset(tree.get("dataset", {}), location, self._data)
            if record and tree["dataset"].get("sparse", "auto") == "auto":  # A run on sparse data says true.
                tree["dataset"]["sparse"] = False
            require_trust([tree], self._trust)  # A dataset's name has become a function.
        elif is_format_1:
            tree |= format_1.unused_row_settings()
        config = self._parser.parse(tree, concealed)
        if config.stored_start and record and record.wide:
            if (start := record.wide.get("start")) is None:
                raise InputError(f"The run's {THETA_FILE} lacks the θ that it started from.")
            settings = replace(config.settings, init=tuple(start.tolist()))
            return replace(config, settings=settings, stored_start=None)
        if config.stored_start and record:  # It could name any store.
            raise InputError("The record's init names a run, where gdlab writes that run's θ.")
        return replace(config, settings=replace(config.settings, format_1=True)) if is_format_1 else config


def require_trust(trees: Iterable[Mapping[str, Any]], trust: bool) -> None:
    """Give it the configs as they will be parsed: their JSON form may spell a key in another way."""
    if not trust and (foreign := dict.fromkeys(name for tree in trees for name in foreign_code(tree))):
        raise InputError(
            f"The record names code that is not gdlab's: {', '.join(foreign)}. Read it, then pass --trust."
        )


def changes_since(record: Record, job: Job) -> list[str]:
    """Which of the data, the solver, the optimizer, the schedule and the objective are not as recorded."""
    data, recorded, params = job.loaded.data, record.code or {}, job.config.params
    changed = []
    if data and record.data and params.get("dataset.function") != identity.SYNTHETIC:  # noqa: SIM102
        if record.data.get("digest") != data.digest and record.data.get("version") != data.version:
            changed.append("data")
    for role, digest in job.code_digests.items():
        if record.format == 1 and role != "solver":
            if format_1_code.source_has_changed(params[f"{role}.function"], recorded.get(role, "")):
                changed.append(role)
        elif recorded.get(role) != digest:
            changed.append(role)
    return changed


def _dataset(given: Any, location: str | None, moved: Path | None) -> dict[str, Any]:
    # A config written by hand may just name a built-in dataset.
    dataset = {"name": "portland", **(given if isinstance(given, dict) else {"name": given})}
    if dataset.get("path"):
        dataset["path"] = locate_data(str(dataset["path"]), location, moved)
    elif dataset["name"] != "file":
        dataset.setdefault("function", f"gdlab.data.builtin:{dataset['name']}")
    return dataset


def locate_data(typed: str, absolute: str | None, moved: Path | None) -> str:
    if moved is not None and not moved.is_dir():
        return str(moved)
    for path in (typed, absolute) if moved is None else [moved / Path(typed).name]:
        if path and Path(str(path)).expanduser().is_file():
            return str(path)
    raise InputError(f"The run's data, {typed}, is missing. If it has moved, point to it with --data.")

"""The runs in an export, made ready to reproduce from its files alone."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from gdlab.core.descent.history import History
from gdlab.errors import InputError
from gdlab.jobs.rebuilding import require_trust
from gdlab.plugins.importing import importable
from gdlab.records import export_file, names
from gdlab.records.export_file import RUNS, Manifest
from gdlab.records.history_file import history_from_csv
from gdlab.records.record import Record
from gdlab.records.theta_file import whole_record
from gdlab.study.progress import Progress


@dataclass(frozen=True)
class ExportedRun:
    id: str
    record: Record
    top: Path

    def history(self) -> History:
        return history_from_csv(*_member(self.top, self.id, names.HISTORY_FILE))

    def whole(self, record: Record) -> Record:
        return whole_record(record, *_member(self.top, self.id, names.THETA_FILE)) if record.wide else record


@contextmanager
def open_export(
    path: Path, data: Path | None, trust: bool, progress: Progress
) -> Iterator[dict[Path, list[ExportedRun]]]:
    """Its runs, by where their data is. `data` stands for a file that was left out."""
    with export_file.unpacked(path) as (top, manifest), ExitStack() as stack:
        # Where neither has the file, naming a folder keeps the recorded path from being tried here.
        elsewhere = data.expanduser().resolve() if data else top / RUNS
        by_data: dict[Path, list[ExportedRun]] = {}
        for run_id, member in manifest.runs.items():
            run = ExportedRun(run_id, Record.from_json(*_member(top, run_id, names.RESULT_FILE)), top)
            by_data.setdefault(top / member if member else elsewhere, []).append(run)
        require_trust((run.record.config for runs in by_data.values() for run in runs), trust)
        if data and elsewhere not in by_data:
            progress.notice(f"--data is not used: {path.name} has its data.")
        # Only then, since Python and its workers import from the working directory.
        if trust:
            (folder := top / manifest.folder).mkdir(parents=True, exist_ok=True)
            _supply_left_out(manifest, folder, progress)
            stack.enter_context(chdir(folder))
            stack.enter_context(importable([str(top / each) for each in manifest.import_path]))
        yield by_data


def _supply_left_out(manifest: Manifest, folder: Path, progress: Progress) -> None:
    """The user's own copy of a file such as `.env` takes its place."""
    for name in manifest.left_out:
        if export_file.is_plain(name) and Path(name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(name, folder / name)
            progress.notice(f"The export lacks {name}, so the one in this folder is used.")
        else:
            hint = " If it needs that, put your own here." if export_file.is_plain(name) else ""
            progress.notice(f"The export lacks {name}, which its code read.{hint}")


def _member(top: Path, run_id: str, name: str) -> tuple[bytes, str]:
    """Its content, and its name for messages."""
    member = f"{RUNS}/{run_id}/{name}"
    if not (top / member).is_file():
        raise InputError(f"The export is damaged: it has no {member}.")
    return (top / member).read_bytes(), member

"""Pack an experiment's records, data and code into a file that reproduces on another machine."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from gdlab.analysis import selection
from gdlab.config.files import to_yaml
from gdlab.errors import InputError
from gdlab.jobs.rebuilding import locate_data
from gdlab.records import export_file, names
from gdlab.records.export_file import RUNS, Manifest
from gdlab.records.inputs import Input
from gdlab.records.run import Run
from gdlab.study import credentials
from gdlab.study.export_contents import Contents, functions, shown
from gdlab.tracking import Store, lookup
from gdlab.tracking.damage import damage_notes
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.files import draft_of, publish
from gdlab.tracking.whole import made_whole


@dataclass(frozen=True)
class Choices:
    data: Path | None
    """Where the data file is now, if it has moved."""
    include: Sequence[Path]
    exclude: Sequence[Path]


@dataclass(frozen=True)
class Export:
    manifest: Manifest
    files: list[str]
    """The user's, as seen from the working directory."""
    has_code: bool
    notes: list[str]


def export(store: Store, target: str | None, output: Path, choices: Choices) -> Export:
    """`target` is an experiment or a run. None of the user's code is run."""
    if output.suffix != ".zip":
        raise InputError(f"An export is a zip file: write -o {output.stem or 'runs'}.zip.")
    if output.exists() and not export_file.is_export(output):
        raise InputError(f"{output} exists, and is not an export. Choose another name.")
    if not output.parent.is_dir():
        raise InputError(f"There is no folder {output.parent}.")
    if choices.data and not choices.data.exists():
        raise InputError(f"There is no {choices.data}.")
    found = lookup.find_either(store, target)
    runs = [found] if isinstance(found, Run) else lookup.read_runs(store, found)
    runs, notes = _reproducible(runs, choices.data)
    known = credentials.known_secrets(store.mlflow_uri)
    files = Contents(runs, choices.include, choices.exclude, known)
    members: dict[str, bytes | Path] = {member: path for path, member in files.members.items()}
    packed, variables, damage = {}, set(), []
    for run in runs:
        try:
            record, history = lookup.read_record(store, run), store.read_artifact(run.id, names.HISTORY_FILE)
            lookup.parse_history(history, run)
            made_whole(record, store, run)  # To find damage
        except DamagedFile as error:
            damage.append(error)
            continue
        config, needed = credentials.without_secrets(files.with_portable_code(record.config), known)
        record = replace(record, config=config, data=record.data and record.data | {"path": None})
        contents = zip(names.RECORD_FILES, (to_yaml(config).encode(), record.to_json(), history), strict=True)
        members |= {f"{RUNS}/{run.id}/{name}": content for name, content in contents}
        if record.wide:
            members[f"{RUNS}/{run.id}/{names.THETA_FILE}"] = store.read_artifact(run.id, names.THETA_FILE)
        packed[run.id] = files.data_member(run)
        variables |= needed
    if not packed:
        raise damage[0]
    manifest = Manifest(runs[0].experiment, packed, files.folder, files.import_path, files.left_out)
    with draft_of(output) as draft:
        export_file.write(draft, manifest, members)
        publish(draft, output)
    notes += files.notes + damage_notes("Left out", damage)
    if variables:
        notes.append(f"Secrets in the config are left out. To reproduce, set {', '.join(sorted(variables))}.")
    return Export(manifest, list(map(shown, files.members)), any(map(functions, runs)), notes)


def _reproducible(runs: Sequence[Run], moved: Path | None) -> tuple[list[Run], list[str]]:
    """The runs that today's files give, and notes on the others."""

    @cache
    def located(each: Input) -> Input:
        if each.location and moved:
            with suppress(InputError):  # A folder need not hold every dataset.
                path = locate_data(each.subject, each.location, moved)
                return replace(each, subject=path, location=path)
        return each

    chosen = selection.among([replace(run, inputs=tuple(map(located, run.inputs))) for run in runs])
    notes = selection.set_aside_notes(chosen.outdated)
    kept = [run for run in chosen.current if run.outcome != "failed"]
    if failed := len(chosen.current) - len(kept):
        notes.append(f"{failed:,} failed {'run is' if failed == 1 else 'runs are'} left out.")
    if not kept:
        advice = " Sweep again, or undo the edit." if chosen.outdated else ""
        raise InputError(f"Nothing to export. {' '.join(notes)}{advice}")
    return kept, notes

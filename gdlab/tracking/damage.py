"""Find the stored runs whose files are lost or damaged, and name them."""

from collections.abc import Sequence

from gdlab.records import names
from gdlab.records.entry import StoredRun
from gdlab.records.record import WIDE_FORMAT
from gdlab.records.run import Run
from gdlab.tracking.conventions import checksum
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.lookup import read_gaps, read_history, read_record
from gdlab.tracking.store import Store
from gdlab.tracking.whole import read_whole_record

_SAMPLE = 5
_MOST_NAMED = 3


def find_damage(store: Store, runs: Sequence[StoredRun]) -> dict[str, DamagedFile]:
    """By run id. Of the files that take a download, a sample is checked, and all if that shows damage."""
    far = [run for run in runs if not store.has_files_at_hand(run.id)]
    unchecked = {run.id for run in far} - {run.id for run in far[:: -(-len(far) // _SAMPLE) or 1]}
    found = _check(store, [run for run in runs if run.id not in unchecked])
    return found | _check(store, [run for run in far if run.id in unchecked]) if found else found


def listed(damage: Sequence[DamagedFile]) -> str:
    facts = list(dict.fromkeys(each.fact for each in damage))
    more = f"; {len(facts) - _MOST_NAMED:,} more files are lost or damaged" * (len(facts) > _MOST_NAMED)
    return "; ".join(facts[:_MOST_NAMED]) + more


def damage_notes(consequence: str, damage: Sequence[DamagedFile]) -> list[str]:
    if not damage:
        return []
    return [f"{consequence}: {listed(damage)}. The command that made such a run will compute it again."]


def _check(store: Store, runs: Sequence[StoredRun]) -> dict[str, DamagedFile]:
    found = {}
    for run in runs:
        try:
            _validate_files(store, run)
        except DamagedFile as error:
            found[run.id] = error
    return found


def _validate_files(store: Store, stored: StoredRun) -> None:
    if (written := stored.tags.get(names.CHECKSUM)) is None:  # An older run's files must at least open.
        run = Run.read(stored)
        store.read_artifact(run.id, names.CONFIG_FILE)
        read_record(store, run)
        read_history(store, run)
        return
    files = {name: store.read_artifact(stored.id, name) for name in names.RECORD_FILES}
    for name, then, now in zip(files, written.split(), checksum(files).split(), strict=False):
        if then != now:
            raise DamagedFile(stored.id, name, "damaged")
    if stored.tags.get(names.FORMAT) == str(WIDE_FORMAT):  # Its theta.npz has checksums of its own.
        read_whole_record(store, Run.read(stored))
    if names.ABRIDGED in stored.tags:
        read_gaps(store, Run.read(stored))

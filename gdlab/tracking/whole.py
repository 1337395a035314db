"""Read a run's record with all of θ, which a wide run keeps in a file of its own."""

from gdlab.errors import InputError
from gdlab.records.names import THETA_FILE
from gdlab.records.record import Record
from gdlab.records.run import Run
from gdlab.tracking.errors import DamagedFile
from gdlab.tracking.lookup import read_record
from gdlab.tracking.store import Store


def read_whole_record(store: Store, run: Run) -> Record:
    return made_whole(read_record(store, run), store, run)


def made_whole(record: Record, store: Store, run: Run) -> Record:
    if not record.wide:
        return record
    from gdlab.records.theta_file import whole_record  # Most commands need not import gdlab.data.

    try:
        return whole_record(record, store.read_artifact(run.id, THETA_FILE))
    except InputError as error:
        raise DamagedFile(run.id, THETA_FILE, "damaged") from error

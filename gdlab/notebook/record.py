"""One stored run."""

from dataclasses import replace

from gdlab.records.record import Record
from gdlab.tracking import lookup, open_store
from gdlab.tracking.whole import read_whole_record


def load_run(run_id: str, uri: str | None = None) -> Record:
    """The record of the run whose id starts so. It has all of θ, also for wide sparse data."""
    with open_store(uri, create=False) as store:
        run = lookup.find_run(store, run_id)
        return replace(read_whole_record(store, run), run_id=run.id)

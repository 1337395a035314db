"""`init=run:RUN`. Its numbers go into the new run's record, which then needs no other run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from gdlab.config.run_config import RunConfig, StoredStart
from gdlab.errors import InputError
from gdlab.jobs.loading import LoadedProblem
from gdlab.records.entry import ID_DIGITS
from gdlab.records.record import Record
from gdlab.records.wide import is_wide
from gdlab.tracking import lookup, open_store
from gdlab.tracking.whole import read_whole_record
from gdlab.warm_start import init_from


def with_stored_starts(configs: Sequence[RunConfig], problems: Sequence[LoadedProblem]) -> list[RunConfig]:
    read = cache(_record)
    return [
        _started(config, loaded, read(config.stored_start)) if config.stored_start else config
        for config, loaded in zip(configs, problems, strict=True)
    ]


def _record(start: StoredStart) -> Record:
    with open_store(start.uri, create=False) as store:
        run = lookup.find_run(store, start.run)
        return replace(read_whole_record(store, run), run_id=run.id)


def _started(config: RunConfig, loaded: LoadedProblem, earlier: Record) -> RunConfig:
    if config.params.get("dataset.folds"):
        raise InputError("With dataset.folds, init cannot be a run: its θ has seen some held-out rows.")
    init = init_from(earlier, loaded.problem)
    # A wide start is stored in theta.npz, and the config only names its source.
    wide = is_wide(loaded.problem)
    recorded = f"run:{str(earlier.run_id)[:ID_DIGITS]}" if wide else init
    return replace(
        config,
        tree={**config.tree, "init": recorded},
        params={**config.params, "init": recorded},
        settings=replace(config.settings, init=tuple(init)),
        stored_start=None,
        # Without it, a command that is printed later spells out the numbers.
        config_files=config.config_files if wide else None,
    )

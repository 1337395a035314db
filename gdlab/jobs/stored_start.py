"""`init=run:RUN`. It becomes a list of numbers, so that the new run's record needs no other run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from gdlab.config.run_config import RunConfig, StoredStart
from gdlab.errors import InputError
from gdlab.jobs.loading import LoadedProblem
from gdlab.records.record import Record
from gdlab.tracking import lookup, open_store
from gdlab.warm_start import init_from


def with_stored_starts(configs: Sequence[RunConfig], problems: Sequence[LoadedProblem]) -> list[RunConfig]:
    read = cache(_record)
    return [
        _started(config, loaded, read(config.stored_start)) if config.stored_start else config
        for config, loaded in zip(configs, problems, strict=True)
    ]


def _record(start: StoredStart) -> Record:
    with open_store(start.uri, create=False) as store:
        return lookup.read_record(store, lookup.find_run(store, start.run))


def _started(config: RunConfig, loaded: LoadedProblem, earlier: Record) -> RunConfig:
    if config.params.get("dataset.folds"):
        raise InputError("With dataset.folds, init cannot be a run: its θ has seen some held-out rows.")
    init = init_from(earlier, loaded.problem)
    return replace(
        config,
        tree={**config.tree, "init": init},
        params={**config.params, "init": init},
        settings=replace(config.settings, init=tuple(init)),
        stored_start=None,
        config_files=None,  # A command that is printed later then spells out the numbers.
    )

"""Reading the runs of record format 1, which gdlab 0.1 wrote.

Their identities were made in another way, and their inputs were not stored. Both are worked out here from
their params and their `result.json`. Nothing in the store is changed.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gdlab.core.descent.settings import DEFAULTS, ROW_KEYS
from gdlab.digests import digest
from gdlab.errors import GdlabError
from gdlab.plugins import code, importing
from gdlab.records import identity
from gdlab.records.inputs import Input, files_now
from gdlab.records.record import Record
from gdlab.records.run import Run

_ROLES = ("optimizer", "schedule", "objective")


def upgraded(runs: Sequence[Run], read_record: Callable[[Run], Record]) -> list[Run]:
    """All the runs of an experiment, with those of format 1 brought up to date."""
    newer = [each for run in sorted(runs, key=lambda run: run.confirmed_ms) for each in run.inputs]
    facts: dict[tuple[str, ...], tuple[int, dict[str, Any]] | None] = {}

    def upgrade(run: Run) -> Run:
        alike = (run.problem, identity.dataset_id(run.params), run.setting if _users_code(run) else "")
        if alike not in facts:
            try:
                facts[alike] = _facts(run, read_record(run), newer)
            except GdlabError:  # Without its files it still ranks, under the identity that it has.
                facts[alike] = None
        params = {**run.params, **({} if "dataset.name" in run.params else unused_row_settings())}
        noisy = run.metrics.get("updates_run", 0) > run.metrics.get("epochs_run", 0)
        if found := facts[alike]:
            noisy = run.metrics["batch_size"] < found[0]
        seeded = params["init"] == "random" or (noisy and params["shuffle"])
        changes: dict[str, Any] = {
            "params": params,
            "noisy": noisy,
            "seed": str(params["seed"]) if seeded else None,
        }
        if not run.current:
            changes["confirmed_ms"] = 0
        if (
            params.get("schedule.warmup")
            and params.get("schedule.function") != "gdlab.core.schedules:constant"
        ):
            changes["numerics"] = "0"  # Its schedule ran during the warm-up.
        if found:
            changes |= {"setting": identity.setting_id(params, found[0]), **found[1]}
        return replace(run, **changes)

    return [upgrade(run) if run.format == 1 else run for run in runs]


def unused_row_settings() -> dict[str, Any]:
    """A plain function's record may hold other values for these, which had no effect."""
    return {key: DEFAULTS[key] for key in ROW_KEYS}


def source_has_changed(reference: str, recorded: str) -> bool | None:
    """None if that cannot be told: the file is missing, or the digest may cover modules that it imports."""
    place, _, name = reference.rpartition(":")
    if (path := _source(place)) is None:
        return None
    source = path.read_bytes()
    if digest(name.encode(), source) == recorded:
        return False
    imported = re.findall(
        r"\w+", " ".join(re.findall(r"\b(?:import|from)\s.*", source.decode(errors="replace")))
    )
    beside = (path.parent / module for module in imported)
    return None if any(each.is_dir() or each.with_suffix(".py").is_file() for each in beside) else True


def _facts(run: Run, record: Record, newer: Sequence[Input]) -> tuple[int, dict[str, Any]]:
    """The number of rows, and the fields that all runs on this problem with this code share."""
    recorded, params = record.code or {}, run.params
    inputs = {
        role: _code_input(reference, recorded.get(role, ""), newer)
        for role, reference in _users_code(run).items()
    }
    if record.data is None:
        version = inputs["objective"].version if "objective" in inputs else None
        problem = identity.function_id(params, len(record.features), version)
        return 1, {"problem": problem, "inputs": tuple(inputs.values())}

    name, version, split = identity.dataset_id(params), record.data["digest"], run.split
    if not (function := params.get("dataset.function")):
        inputs["dataset"] = Input(name, str(params["dataset.path"]), version, location=record.data["path"])
    elif function == identity.SYNTHETIC:
        version = identity.synthetic_version(params)
    elif not code.is_built_in(function):
        version = next((each.version for each in newer if each.numbers == version), version)
        inputs["dataset"] = Input(name, f"the data from {function}", version)
    if split and function and (function == identity.SYNTHETIC or not code.is_built_in(function)):
        split = identity.generated_split_id(params, record.data["held_out"])
    problem = identity.regression_id(params, version)
    return record.data["rows"], {"problem": problem, "split": split, "inputs": tuple(inputs.values())}


def _code_input(reference: str, recorded: str, newer: Sequence[Input]) -> Input:
    """If the source is as it was, it is the same version as that of newer runs with this source."""
    name, changed = identity.function_name(reference), source_has_changed(reference, recorded)
    if changed is None or (path := _source(reference.rpartition(":")[0])) is None:
        return Input(name, reference, recorded)
    files = files_now([path])
    if changed:
        return Input(name, reference, recorded, ((files[0][0], recorded),))
    same = [each.version for each in newer if each.name == name and each.files == files]
    return Input(name, reference, same[-1] if same else recorded, files)


def _users_code(run: Run) -> Mapping[str, str]:
    named = {role: run.params.get(f"{role}.function") for role in _ROLES}
    return {role: str(name) for role, name in named.items() if name and not code.is_built_in(str(name))}


def _source(place: str) -> Path | None:
    try:
        return importing.locate(place)
    except GdlabError:
        return None

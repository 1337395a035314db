"""Reading the runs of record format 1, which gdlab 0.1 wrote.

Their identities were made in another way, and their inputs were not stored. Both are worked out here from
their params and their `result.json`. Nothing in the store is changed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from gdlab.core.descent.settings import DEFAULTS, ROW_KEYS
from gdlab.errors import GdlabError
from gdlab.plugins import code
from gdlab.records import identity
from gdlab.records.format_1_code import code_input, data_input
from gdlab.records.inputs import Input
from gdlab.records.record import Record
from gdlab.records.run import Run

_ROLES = ("optimizer", "schedule", "objective")


def upgraded(runs: Sequence[Run], read_record: Callable[[Run], Record]) -> list[Run]:
    """All the runs of an experiment, with those of format 1 brought up to date."""
    latest_first = sorted(runs, key=lambda run: -run.confirmed_ms)
    newer = list(dict.fromkeys(each for run in latest_first for each in run.inputs))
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


def _facts(run: Run, record: Record, newer: Sequence[Input]) -> tuple[int, dict[str, Any]]:
    """The number of rows, and the fields that all runs on this problem with this code share."""
    recorded, params = record.code or {}, run.params
    inputs = {
        role: code_input(reference, recorded.get(role, ""), run, newer)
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
        inputs["dataset"] = data_input(function, version, run, newer)
        version = inputs["dataset"].rounded
    if split and function and (function == identity.SYNTHETIC or not code.is_built_in(function)):
        split = identity.generated_split_id(params, record.data["held_out"])
    problem = identity.regression_id(params, version)
    return record.data["rows"], {"problem": problem, "split": split, "inputs": tuple(inputs.values())}


def _users_code(run: Run) -> Mapping[str, str]:
    named = {role: run.params.get(f"{role}.function") for role in _ROLES}
    return {role: str(name) for role, name in named.items() if name and not code.is_built_in(str(name))}

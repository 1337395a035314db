"""Runs as rows of MLflow's tables, for the databases that gdlab writes in bulk."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple

from gdlab.records import names
from gdlab.records.entry import Amendment, Curve, DatasetInput, Entry
from gdlab.tracking.conventions import status, with_run_id

Rows = list[tuple[object, ...]]
Logged = Sequence[tuple[str, int, Entry | Amendment]]
"""What runs log, each with the run's id and the time."""

COLUMNS = {
    "runs": "run_uuid, name, user_id, status, start_time, end_time, artifact_uri, experiment_id, "
    "lifecycle_stage, source_type, source_name, entry_point_name, source_version, deleted_time",
    "params": "key, value, run_uuid",
    "tags": "key, value, run_uuid",
    "metrics": "key, timestamp, run_uuid, step, value, is_nan",
    "latest_metrics": "key, timestamp, run_uuid, step, value, is_nan",
    "experiments": "experiment_id, name, artifact_location, lifecycle_stage, creation_time, "
    "last_update_time, workspace",
    "experiment_tags": "key, value, experiment_id",
    "datasets": "dataset_uuid, experiment_id, name, digest, dataset_source_type, dataset_source, "
    "dataset_profile, dataset_schema",
    "inputs": "input_uuid, source_id, destination_id, source_type, destination_type, step",
}


def are_known(columns_of: Callable[[str], Iterable[str]]) -> bool:
    """Whether each of those tables has exactly the expected columns."""
    return all(set(columns_of(table)) == set(columns.split(", ")) for table, columns in COLUMNS.items())


def target(table: str) -> str:
    return f"{table} ({COLUMNS[table]})"


def logged_by(runs: Mapping[str, Entry]) -> Logged:
    return [(run_id, entry.ended_ms, entry) for run_id, entry in sorted(runs.items())]


def run_rows(
    runs: Mapping[str, Entry],
    experiment_id: str,
    artifact_uri: Callable[[str], str],
    dataset_id: Callable[[DatasetInput], str],
) -> dict[str, Rows]:
    """By table, all rows of the entries but their curves' points. `runs` has them by run id."""
    ordered = sorted(runs.items())
    tags = {run_id: {**entry.tags, **with_run_id(entry, run_id)} for run_id, entry in ordered}
    datasets = {each: dataset_id(each) for each in {entry.dataset for entry in runs.values()} if each}
    return {
        "runs": [
            _run_row(run_id, each, experiment_id, artifact_uri(run_id)) for run_id, each in runs.items()
        ],
        "params": [(*item, run_id) for run_id, entry in ordered for item in entry.params.items()],
        "tags": [(*item, run_id) for run_id, own in tags.items() for item in own.items()],
        "inputs": [
            (run_id, datasets[entry.dataset], run_id, "DATASET", "RUN", 0)
            for run_id, entry in ordered
            if entry.dataset
        ],
        **metric_rows(logged_by(runs)),
    }


def metric_rows(logged: Logged) -> dict[str, Rows]:
    """By table: the single values, and where each curve ends."""
    values: Rows = [
        (key, ms, run_id, 0, float(value), False)
        for run_id, ms, run in logged
        for key, value in run.metrics.items()
    ]
    ends: Rows = []
    for shared, curve in curves_in(logged):
        step, value = max(zip(curve.steps, curve.values, strict=True))
        ends.append((*shared, int(step), float(value), False))
    return {"metrics": values, "latest_metrics": values + ends}


def curves_in(logged: Logged) -> Iterator[tuple[tuple[str, int, str], Curve]]:
    """Each curve that has points, after the columns that their rows share."""
    for run_id, ms, run in logged:
        yield from (((key, ms, run_id), curve) for key, curve in run.curves.items() if len(curve.steps))


def dataset_row(experiment_id: str, dataset: DatasetInput) -> tuple[object, ...]:
    return (uuid.uuid4().hex, experiment_id, *astuple(dataset), None)


def _run_row(run_id: str, entry: Entry, experiment_id: str, artifact_uri: str) -> tuple[object, ...]:
    user = entry.tags.get(names.USER, "unknown")
    return (
        *(run_id, entry.name, user, status(entry), entry.started_ms, entry.ended_ms),
        *(artifact_uri, experiment_id, "active", "UNKNOWN", "", "", "", None),
    )

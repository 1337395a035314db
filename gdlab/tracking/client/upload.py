"""One run, written through MLflow's client in such a way that it can be written again."""

import re
import zlib
from collections.abc import Container, Mapping
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from gdlab.records import names
from gdlab.records.entry import Amendment, Entry
from gdlab.tracking.conventions import TAG_LIMIT, split_tags, status, with_run_id
from gdlab.tracking.sqlite.artifacts import write_files


def upload_run(client: MlflowClient, experiment_id: str, entry: Entry, earlier: Container[str] | None) -> str:
    """Write the entry, or finish an earlier attempt at it, and return the id of its run.

    Given the ids of the `earlier` runs, any other finished run with the entry's key stands in for it.
    """
    alike = _runs_with_key(client, experiment_id, entry.tags[names.KEY])
    attempts = [run for run in alike if run.data.tags.get(names.ENTRY) == entry.id]
    for run in attempts:
        if run.info.status == status(entry):
            return str(run.info.run_id)
    if earlier is not None and not attempts:
        for run in alike:
            if run.info.status == "FINISHED" and run.info.run_id not in earlier:
                return str(run.info.run_id)
    run = attempts[0] if attempts else client.create_run(experiment_id, entry.started_ms, dict(entry.tags))
    run_id = str(run.info.run_id)
    upload_files(client, run_id, entry.artifacts)  # First, since it fetches the run with all that it holds
    params = [Param(_legal(key), value) for key, value in entry.params.items()]
    client.log_batch(run_id, _points(entry, entry.ended_ms), params, _tags(with_run_id(entry, run_id)), True)
    if entry.dataset:
        inputs = [DatasetInput(Dataset(**asdict(entry.dataset)))]
        try:
            client.log_inputs(run_id, inputs)
        except MlflowException:  # Of two runs that bring a new dataset at the same moment, one is refused.
            client.log_inputs(run_id, inputs)
    client.set_terminated(run_id, status(entry), entry.ended_ms)  # Last: only this makes the run count.
    return run_id


def amend_run(client: MlflowClient, run_id: str, amendment: Amendment) -> None:
    kept, removed = split_tags(amendment.tags, TAG_LIMIT)
    upload_files(client, run_id, amendment.artifacts)
    client.log_batch(run_id, _points(amendment, amendment.at_ms), tags=_tags(kept), synchronous=True)
    for key in removed:
        client.delete_tag(run_id, key)


def upload_files(client: MlflowClient, run_id: str, files: Mapping[str, bytes]) -> None:
    if files:
        with TemporaryDirectory() as folder:
            write_files(Path(folder), files)
            client.log_artifacts(run_id, folder)


def _runs_with_key(client: MlflowClient, experiment_id: str, key: str) -> list[Run]:
    pattern = re.sub("[^0-9A-Za-z]", "_", key)  # MLflow's filters have no sure way to quote.
    runs = client.search_runs([experiment_id], f"tags.`{names.KEY}` LIKE '{pattern}'")
    return [run for run in runs if run.data.tags[names.KEY] == key]


def _legal(key: str) -> str:
    """gdlab 0.1 left results waiting whose keys MLflow refuses."""
    if names.is_mlflow_key(key):
        return key
    legible = re.sub(r"[^\w. -]", "_", key).lstrip(".")[:240]
    return f"{legible}-{zlib.crc32(key.encode()):08x}"


def _tags(tags: Mapping[str, str]) -> list[RunTag]:
    return [RunTag(key, value) for key, value in tags.items()]


def _points(entry: Entry | Amendment, ms: int) -> list[Metric]:
    """With a fixed timestamp, a point sent again adds nothing."""
    points = [(key, 0, value) for key, value in entry.metrics.items()]
    for key, curve in entry.curves.items():
        points += [(key, step, value) for step, value in zip(curve.steps, curve.values, strict=True)]
    # Adding 0 drops the sign of −0, as SQLite does.
    return [Metric(key, float(value) + 0.0, ms, int(step)) for key, step, value in points]

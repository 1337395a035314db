"""Carry a write out through MLflow's client."""

from collections.abc import Callable, Container
from functools import partial
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment, RunTag
from mlflow.exceptions import MlflowException

from gdlab.records.entry import StoredRun
from gdlab.tracking import conventions
from gdlab.tracking.client import artifact_location
from gdlab.tracking.client.calls import call_each
from gdlab.tracking.client.upload import upload_files, upload_run
from gdlab.tracking.location import mlflow_uri
from gdlab.tracking.spool import PendingWrite


class Writer:
    def __init__(
        self,
        client: MlflowClient,
        target: Path | str,
        patience: float,
        find: Callable[[str], list[StoredRun]],
    ) -> None:
        self._client, self._target, self._patience, self._find = client, target, patience, find
        self._bulk = None
        if (uri := mlflow_uri(target)).startswith("postgresql+psycopg2://"):
            from gdlab.tracking.client.postgres import BulkWriter  # A server's client needs no SQLAlchemy.

            self._bulk = BulkWriter(uri)

    def send(self, pending: PendingWrite, earlier: Container[str] | None) -> list[str]:
        """Returns the run ids of its entries."""
        if pending.run_ids:
            call_each(partial(self._add_to_run, pending), pending.run_ids, self._patience)
            return []
        [experiment] = call_each(self._usable_experiment, [pending.experiment], self._patience)
        set_tag = partial(self._client.set_experiment_tag, experiment.experiment_id)
        call_each(lambda tag: set_tag(*tag), [*pending.tags.items()], self._patience)
        entries = {entry.id: entry for entry in pending.entries}
        run_ids: dict[str, str] = {}
        if self._bulk and entries:
            write = partial(self._bulk.write, experiment, earlier=earlier)
            [run_ids] = call_each(write, [[*entries.values()]], self._patience)
        rest = [entry for entry in entries.values() if entry.id not in run_ids]
        upload = partial(upload_run, self._client, experiment.experiment_id, earlier=earlier)
        run_ids |= zip([entry.id for entry in rest], call_each(upload, rest, self._patience), strict=True)
        return [run_ids[entry.id] for entry in pending.entries]

    def active_experiment(self, name: str) -> Experiment | None:
        conventions.validate_experiment_name(name)
        found = self._client.get_experiment_by_name(name)
        if found and found.lifecycle_stage != "active":
            raise conventions.deleted_experiment(name, found.experiment_id, self._target)
        return found

    def _usable_experiment(self, name: str) -> Experiment:
        found = self.active_experiment(name) or self._create_experiment(name)
        artifact_location.make_usable(self._client, self._target, found)
        return found

    def _create_experiment(self, name: str) -> Experiment:
        root, tags = artifact_location.for_new_experiment(self._target), conventions.usage_tags(self._target)
        try:
            return self._client.get_experiment(self._client.create_experiment(name, root, tags))
        except MlflowException:
            if found := self.active_experiment(name):  # Another process was quicker.
                return found
            raise

    def _add_to_run(self, pending: PendingWrite, given_id: str) -> None:
        def add(run_id: str) -> None:
            tags = [RunTag(key, value) for key, value in pending.tags.items()]
            self._client.log_batch(run_id, tags=tags, synchronous=True)
            upload_files(self._client, run_id, pending.files)

        try:
            add(given_id)
        except MlflowException as error:
            # A server with logins answers for an unknown run as for another's.
            if error.error_code not in (
                "RESOURCE_DOES_NOT_EXIST",
                "INVALID_PARAMETER_VALUE",
                "PERMISSION_DENIED",
            ):
                raise
            for run in self._find(given_id):  # Given an entry's id, its run. Given a deleted run's, none.
                add(run.id)

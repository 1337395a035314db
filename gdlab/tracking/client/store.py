"""The store for any URI that MLflow takes, on MLflow's public client. Import it after `configure_mlflow`."""

import os
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run, ViewType
from mlflow.exceptions import MlflowException

from gdlab.errors import InputError
from gdlab.records import names
from gdlab.records.entry import Amendment, Entry, StoredRun
from gdlab.tracking import conventions
from gdlab.tracking.client import artifact_location, server
from gdlab.tracking.client.calls import call_each, explained
from gdlab.tracking.client.deleting import delete_experiment, delete_run
from gdlab.tracking.client.outbox import Outbox
from gdlab.tracking.client.upload import amend_run
from gdlab.tracking.client.workspaces import DEFAULT, all_workspaces, claim_earlier_spool
from gdlab.tracking.client.writer import Writer
from gdlab.tracking.conventions import EXPERIMENT_TAG_LIMIT, FIND_LIMIT, TAG_LIMIT, fit_values, split_tags
from gdlab.tracking.errors import DamagedFile, Forbidden
from gdlab.tracking.location import is_server, mlflow_uri, workspace_of
from gdlab.tracking.redaction import redact
from gdlab.tracking.spool import PendingWrite, spool_for
from gdlab.tracking.sqlite.artifacts import read_file
from gdlab.tracking.store import ModelVersion, Store

_OWN_RUNS = f"tags.`{names.KEY}` LIKE '%'"
_WHOLE_RUNS = (
    f"{_OWN_RUNS} AND attributes.status != 'RUNNING' "
    "AND attributes.status != 'SCHEDULED' AND attributes.status != 'KILLED'"
)
_IDS_PER_SEARCH = 200
_FIRST_WITH_VIEWS = (3, 19)
"""The oldest version on which the shared views have been seen to work."""


class ClientStore(Store):
    """Once a write has failed, reads are refused."""

    local = False

    def __init__(self, location: Path | str) -> None:
        self._chosen_workspace = workspace_of(location)
        self.location = redact(str(location)) + (
            f" (workspace {self._chosen_workspace})" if self._chosen_workspace else ""
        )
        self.user = server.login_name(location) or conventions.USER
        self._target, self.mlflow_uri = location, mlflow_uri(location)
        self._patience = float(os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"])
        self._outbox = Outbox(spool_for(location), self._send, self._chosen_workspace)
        self._before_prepare: dict[str, Container[str]] = {}
        self._artifact_uris: dict[str, str] = {}
        with self._calling():
            try:
                self._client = MlflowClient(self.mlflow_uri, registry_uri=self.mlflow_uri)
            except MlflowException as error:
                if error.error_code != "INVALID_PARAMETER_VALUE":
                    raise
                raise InputError(
                    f"MLflow knows no store like {self.location}. Give a .db file, "
                    "a server (http://HOST:PORT) or a database (postgresql://HOST/NAME)."
                ) from None
            self._each(lambda count: self._client.search_experiments(max_results=count), [1])
            if isinstance(location, str):
                claim_earlier_spool(self._client, location)
        self._writer = Writer(self._client, location, self._patience, self.find)
        self._outbox.deliver()

    @cached_property
    def workspace(self) -> str | None:
        with self._calling():
            return self._chosen_workspace or (
                DEFAULT if is_server(self._target) and all_workspaces(self._client) else None
            )

    @cached_property
    def shows_views(self) -> bool:
        if not is_server(self._target):
            return True
        with self._calling():
            return server.version(str(self._target)) >= _FIRST_WITH_VIEWS

    def experiments(self) -> dict[str, str]:
        def holds_runs(experiment: Any) -> bool:
            return bool(self._client.search_runs([experiment.experiment_id], _WHOLE_RUNS, max_results=1))

        with self._calling():
            used = self._used_experiments()
            used.sort(key=lambda experiment: int(experiment.tags[names.LAST_USED]), reverse=True)
            held = self._each(holds_runs, used)
        return {each.name: each.experiment_id for each, holds in zip(used, held, strict=True) if holds}

    def experiment_id(self, experiment: str) -> str | None:
        with self._calling():
            found = self._writer.active_experiment(experiment)
        return str(found.experiment_id) if found else None

    def prepare(self, experiment: str) -> None:
        self._send(PendingWrite(experiment, tags=conventions.usage_tags(self._target)))
        self._before_prepare[experiment] = {run.id for run in self.runs(experiment)}

    def experiment_tags(self, experiment: str) -> dict[str, str]:
        with self._calling():
            found = self._client.get_experiment_by_name(experiment)
        return dict(found.tags) if found else {}

    def tag_experiment(self, experiment: str, tags: Mapping[str, str | None]) -> None:
        kept, removed = split_tags(tags, EXPERIMENT_TAG_LIMIT)
        self._send(PendingWrite(experiment, tags=kept))
        if removed:
            with self._calling():
                experiment_id = str(self.experiment_id(experiment))
                self._each(partial(self._client.delete_experiment_tag, experiment_id), removed)

    def index(self, experiment: str, tags: Collection[str]) -> dict[str, dict[str, str]]:
        return {
            run.id: {tag: run.tags[tag] for tag in tags if tag in run.tags} for run in self.runs(experiment)
        }

    def runs(self, experiment: str, ids: Collection[str] | None = None) -> list[StoredRun]:
        if (experiment_id := self.experiment_id(experiment)) is None:
            return []
        conditions = [_WHOLE_RUNS]
        if ids is not None:
            conditions = [f"{_WHOLE_RUNS} AND attributes.run_id IN {some}" for some in _id_lists(ids)]
        with self._calling():
            searches = [partial(self._client.search_runs, [experiment_id], each) for each in conditions]
            found = [run for search in searches for run in _all_pages(search)]
        self._artifact_uris |= {run.info.run_id: run.info.artifact_uri for run in found}
        return _stored_runs(found, {experiment_id: experiment})

    def find(self, prefix: str) -> list[StoredRun]:
        if not conventions.could_start_run_id(prefix):
            return []
        with self._calling():
            experiments = {each.experiment_id: each.name for each in self._used_experiments()}
            # While the store was down, runs went by their entries' ids.
            for field in ("attributes.run_id", f"tags.`{names.ENTRY}`"):
                condition = f"{_WHOLE_RUNS} AND {field} LIKE '{prefix}%'"
                if experiments and (
                    found := self._client.search_runs(list(experiments), condition, max_results=FIND_LIMIT)
                ):
                    return _stored_runs(found, experiments)
        return []

    def curve_steps(self, run_id: str, key: str) -> list[int]:
        with self._calling():
            return [point.step for point in self._client.get_metric_history(run_id, key)]

    def adopt(self, experiment: str, keys: Container[str]) -> bool:
        return self._outbox.adopt(experiment, keys)

    def write(self, experiment: str, entries: Sequence[Entry], *, once: bool) -> list[str]:
        if not entries:
            return []
        pending = PendingWrite(experiment, [conventions.as_stored(entry) for entry in entries])
        return self._outbox.write(pending, self._before_prepare.get(experiment) if once else None)

    def keep(self, experiment: str, entries: Sequence[Entry]) -> None:
        if entries:
            self._outbox.keep(PendingWrite(experiment, [conventions.as_stored(entry) for entry in entries]))

    def tag_runs(self, ids: Collection[str], tags: Mapping[str, str]) -> None:
        if ids:
            self._outbox.add_to_runs(PendingWrite(run_ids=list(ids), tags=fit_values(tags, TAG_LIMIT)))

    def amend(self, amendments: Mapping[str, Amendment]) -> None:
        with self._calling():
            self._each(lambda item: amend_run(self._client, *item), [*amendments.items()])

    def has_files_at_hand(self, run_id: str) -> bool:
        return self._local_folder(run_id) is not None

    def read_artifact(self, run_id: str, name: str) -> bytes:
        conventions.validate_artifact_name(name)
        with self._calling():
            if folder := self._local_folder(run_id):
                return read_file(folder, run_id, name)
            try:
                with TemporaryDirectory() as copy:
                    return Path(self._client.download_artifacts(run_id, name, copy)).read_bytes()
            except (MlflowException, OSError):
                # Older servers answer for a missing file as if they had failed.
                beside = self._client.list_artifacts(run_id, name.rpartition("/")[0] or None)
                if any(file.path == name for file in beside):
                    raise
                raise DamagedFile(run_id, name, "missing") from None

    def write_artifacts(self, run_id: str, files: Mapping[str, bytes]) -> None:
        for name in files:
            conventions.validate_artifact_name(name)
        self._outbox.add_to_runs(PendingWrite(run_ids=[run_id], files=files))

    def all_run_ids(self, experiment: str) -> list[str] | None:
        conventions.validate_experiment_name(experiment)
        with self._calling():
            found = self._client.get_experiment_by_name(experiment)
            if not found or names.LAST_USED not in found.tags:
                return None
            search = partial(self._client.search_runs, [found.experiment_id], _OWN_RUNS, ViewType.ALL)
            return list({run.info.run_id for run in _all_pages(search)})

    def model_versions(self, run_ids: Sequence[str]) -> list[ModelVersion]:
        search = self._client.search_model_versions
        with self._calling():
            try:
                # Few ids to a search, since these go in the request's address.
                lists = _id_lists(run_ids, 50)
                found = [each for ids in lists for each in _all_pages(partial(search, f"run_id IN {ids}"))]
            except MlflowException as error:
                if error.error_code not in ("FEATURE_DISABLED", "ENDPOINT_NOT_FOUND", "PERMISSION_DENIED"):
                    raise
                return []  # It has no registry for this user.
        return [ModelVersion(each.name, int(each.version), each.source) for each in found]

    def delete(self, ids: Sequence[str], experiments: Sequence[str]) -> list[str]:
        with self._calling():
            notes = conventions.artifacts_stay(
                [*filter(None, self._each(partial(delete_run, self._client), ids))]
            )
            for name in experiments:
                found = self._client.get_experiment_by_name(name)
                if found and not delete_experiment(self._client, found):
                    notes.append(conventions.experiment_stays(name))
        return [*notes, "MLflow keeps the rows, marked as deleted, until the store's owner runs `mlflow gc`."]

    def close(self) -> None:
        self._outbox.close()

    @contextmanager
    def _calling(self) -> Iterator[None]:
        self._outbox.raise_if_failed()
        with explained(self.location, self.user):
            yield

    def _each(self, call: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return call_each(call, items, self._patience)

    def _used_experiments(self) -> list[Any]:
        return _all_pages(
            partial(self._client.search_experiments, filter_string=f"tags.`{names.LAST_USED}` LIKE '%'")
        )

    def _local_folder(self, run_id: str) -> Path | None:
        uri = self._artifact_uris.get(run_id)
        return artifact_location.local_folder(uri) if uri else None

    def _send(self, pending: PendingWrite, earlier: Container[str] | None = None) -> list[str]:
        try:
            with self._calling():
                return self._writer.send(pending, earlier)
        except Forbidden as refusal:
            if not pending.experiment:
                raise
            raise Forbidden(
                f"'{self.user}' may not write to the experiment '{pending.experiment}' in {self.location}: "
                f"{refusal.cause}. Ask its owner for that right, "
                "or choose another with tracking.experiment=NAME.",
                refusal.cause,
            ) from None


def _id_lists(ids: Collection[str], most: int = _IDS_PER_SEARCH) -> list[str]:
    """As a filter spells them, each short enough for one search."""
    quoted = [f"'{run_id}'" for run_id in set(ids) if conventions.could_start_run_id(run_id)]
    return [f"({','.join(quoted[at : at + most])})" for at in range(0, len(quoted), most)]


def _all_pages(search: Callable[..., Any]) -> list[Any]:
    page = search()
    found = list(page)
    while page.token:
        page = search(page_token=page.token)
        found += page
    return found


def _stored_runs(runs: Sequence[Run], experiments: Mapping[str, str]) -> list[StoredRun]:
    # A run that is stored between two pages of a search shifts another onto both.
    distinct = {run.info.run_id: run for run in runs}
    return [
        StoredRun(
            id=run.info.run_id,
            experiment=experiments[run.info.experiment_id],
            name=run.info.run_name,
            started_ms=run.info.start_time,
            ended_ms=run.info.end_time or run.info.start_time,
            params=run.data.params,
            tags=run.data.tags,
            metrics=run.data.metrics,
        )
        for run in sorted(distinct.values(), key=lambda run: (run.info.start_time, run.info.end_time))
    ]

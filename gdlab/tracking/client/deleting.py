"""Remove runs and experiments as far as MLflow's client can: it only marks their rows as deleted."""

from collections.abc import Callable
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from gdlab.tracking.client.artifact_location import local_folder
from gdlab.tracking.client.calls import cause_of
from gdlab.tracking.conventions import NAME_LIMIT
from gdlab.tracking.sqlite.artifacts import remove_files


def delete_run(client: MlflowClient, run_id: str) -> str | None:
    """Returns why its artifacts remain, if they do."""
    info = client.get_run(run_id).info
    if info.lifecycle_stage == "active":
        client.delete_run(run_id)  # First, since this is where a server checks the right to.
    if not info.artifact_uri.endswith(f"/{run_id}/artifacts"):
        return "they lie in a folder that is not the run's own"
    if folder := local_folder(info.artifact_uri):
        return remove_files(folder.parents[1], run_id, folder)
    try:
        get_artifact_repository(info.artifact_uri, client.tracking_uri).delete_artifacts()
    except (MlflowException, OSError, NotImplementedError) as error:
        return cause_of(error)
    return None


def delete_experiment(client: MlflowClient, experiment: Experiment) -> bool:
    """Returns False, and leaves it, if it still holds anything. Its name is set free."""
    own_id, name = experiment.experiment_id, experiment.name
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(own_id)  # A deleted one cannot be renamed.
    elif _holds_anything(client, own_id):
        return False
    if own_id == "0":  # MLflow needs its Default.
        return True
    client.rename_experiment(own_id, f"{name[: NAME_LIMIT - 40]} (deleted {own_id})")
    try:
        client.delete_experiment(own_id)
    except MlflowException:
        client.rename_experiment(own_id, name)
        raise
    return True


def _holds_anything(client: MlflowClient, experiment_id: str) -> bool:
    searches: list[Callable[[], Any]] = [
        lambda: client.search_runs([experiment_id], max_results=1),
        lambda: client.search_logged_models([experiment_id], max_results=1),
        lambda: client.search_traces(locations=[experiment_id], max_results=1, include_spans=False),
    ]
    for search in searches:
        try:
            if search():
                return True
        except MlflowException as error:
            if error.error_code != "ENDPOINT_NOT_FOUND":  # An older server
                raise
    return False

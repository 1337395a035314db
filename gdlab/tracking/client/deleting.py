"""Remove runs and experiments as far as MLflow's client can: it only marks their rows as deleted."""

from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, ViewType
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from gdlab.tracking.client.calls import cause_of
from gdlab.tracking.conventions import NAME_LIMIT


def delete_run(client: MlflowClient, run_id: str) -> str | None:
    """Returns why its artifacts remain, if they do."""
    info = client.get_run(run_id).info
    if info.lifecycle_stage == "active":
        client.delete_run(run_id)  # First, since this is where a server checks the right to.
    if not info.artifact_uri.endswith(f"/{run_id}/artifacts"):
        return "they lie in a folder that is not the run's own"
    try:
        repository: Any = get_artifact_repository(info.artifact_uri, client.tracking_uri)
        repository.delete_artifacts()
    except (MlflowException, OSError, NotImplementedError) as error:
        return cause_of(error)
    return None


def delete_experiment(client: MlflowClient, experiment: Experiment) -> bool:
    """Returns False, and leaves it, if it holds runs. It is renamed first, or its name would stay taken."""
    own_id = experiment.experiment_id
    runs = client.search_runs([own_id], run_view_type=ViewType.ACTIVE_ONLY, max_results=1)
    if runs:
        return False
    if own_id != "0":  # MLflow needs its Default.
        client.rename_experiment(own_id, f"{experiment.name[: NAME_LIMIT - 40]} (deleted {own_id})")
        client.delete_experiment(own_id)
    return True

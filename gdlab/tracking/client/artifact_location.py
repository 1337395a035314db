"""Where an experiment keeps its runs' files, and whether a run can be stored there at all."""

from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri, resolve_uri_if_local

from gdlab.errors import InputError
from gdlab.tracking.errors import Forbidden, Refused
from gdlab.tracking.location import artifact_root, is_database, mlflow_uri, unescaped
from gdlab.tracking.sqlite.database import is_writable

_LONGEST = 200 - len(f"/{'0' * 32}/artifacts")
"""MLflow's column for a run's folder holds 200 characters. Only SQLite takes more."""


def local_folder(uri: str) -> Path | None:
    return Path(local_file_uri_to_path(uri)) if is_local_uri(uri) else None


def for_new_experiment(location: Path | str) -> str | None:
    if (root := artifact_root(location)) is None or isinstance(location, Path):
        return root
    root = unescaped(resolve_uri_if_local(root))
    folder = local_folder(root)
    if len(root) > _LONGEST:
        fault = f"its address has {len(root)} characters, and MLflow's tables leave room for {_LONGEST}"
    elif folder and not is_writable(folder / "run"):
        fault = "it is read-only"
    else:
        return root
    raise InputError(
        f"Artifacts cannot be kept in {folder or root}: {fault}. "
        "Name another folder in MLFLOW_DEFAULT_ARTIFACT_ROOT."
    )


def make_usable(client: MlflowClient, location: Path | str, experiment: Experiment) -> None:
    """Raise unless new runs can keep their files there. A place that is too long to hold any is mended."""
    root = experiment.artifact_location
    if len(root) > _LONGEST and isinstance(location, str):
        if is_database(mlflow_uri(location)):
            root = unescaped(root) if len(unescaped(root)) <= _LONGEST else str(for_new_experiment(location))
            _set_location(location, experiment.experiment_id, root)
        elif not client.search_runs([experiment.experiment_id], max_results=1):
            _try_a_run(client, experiment)
    if (folder := local_folder(root)) and not is_writable(folder / "run"):
        cause = f"its artifacts lie in {folder}, where this user cannot write"
        raise Forbidden(f"The experiment '{experiment.name}' takes no runs: {cause}.", cause)


def _set_location(uri: str, experiment_id: str, root: str) -> None:
    """MLflow has no call for this."""
    import sqlalchemy

    update = sqlalchemy.text("UPDATE experiments SET artifact_location = :root WHERE experiment_id = :id")
    with sqlalchemy.create_engine(mlflow_uri(uri), poolclass=sqlalchemy.NullPool).begin() as db:
        db.execute(update, {"root": root, "id": int(experiment_id)})


def _try_a_run(client: MlflowClient, experiment: Experiment) -> None:
    """A server does not say which database it has."""
    try:
        run = client.create_run(experiment.experiment_id)
    except MlflowException as error:
        if error.error_code != "BAD_REQUEST":
            raise
        raise Refused(
            f"The experiment '{experiment.name}' can hold no run: the address of its artifacts is too long "
            f"for the server's database ({experiment.artifact_location}). "
            "Choose another with tracking.experiment=NAME."
        ) from None
    client.delete_run(run.info.run_id)

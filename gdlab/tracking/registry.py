"""MLflow's model registry, which any store has beside its runs."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from gdlab.records import names
from gdlab.tracking.client.calls import explained
from gdlab.tracking.environment import configure_mlflow
from gdlab.tracking.store import ModelVersion, Store


def model_uri(run_id: str) -> str:
    return f"runs:/{run_id}/{names.MODEL_FOLDER}"


class Registry:
    def __init__(self, store: Store) -> None:
        configure_mlflow()
        from mlflow import MlflowClient  # Slow to import

        self._store = store
        with self._calling():
            self._client = MlflowClient(store.mlflow_uri, registry_uri=store.mlflow_uri)

    def register(self, run_id: str, name: str) -> int:
        """Make the run's model the latest version under the name, unless it is that already."""
        from mlflow.exceptions import MlflowException

        with self._calling():
            try:
                self._client.create_registered_model(name)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
            versions = self._client.get_registered_model(name).latest_versions or []
            latest = max(versions, key=lambda each: int(each.version), default=None)
            if latest is None or latest.run_id != run_id:
                latest = self._client.create_model_version(name, model_uri(run_id), run_id)
            return int(latest.version)

    def delete(self, versions: Sequence[ModelVersion]) -> None:
        with self._calling():
            for name, number, _ in versions:
                self._client.delete_model_version(name, str(number))

    def _calling(self) -> AbstractContextManager[None]:
        return explained(self._store.location, self._store.user)

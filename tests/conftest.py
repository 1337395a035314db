import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("gdlab", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("gdlab")
gc.set_threshold(50_000)  # By default, collecting takes a tenth of the time to compile.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def reference():
    if not (folder := os.environ.get("GDLAB_REFERENCE_DATA")):
        pytest.skip("GDLAB_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """An MLflow server. A test that kills it must start it again."""
    from tests.servers import MlflowServer

    with MlflowServer(tmp_path_factory.mktemp("server")) as server:
        yield server

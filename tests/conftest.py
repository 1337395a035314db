import gc
import os
import pickle
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("gdlab", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("gdlab")
gc.set_threshold(200_000)  # By default, collecting takes a tenth of the time to compile.
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    # The cores are taken by other tests. A test that wants workers or threads asks for them.
    "LOKY_MAX_CPU_COUNT": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONPATH": os.pathsep.join(
        filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).with_name("startup"))])
    ),
}


def pytest_collection_finish():
    from gdlab.config import composer
    from gdlab.study import study

    # Tests with configs of their own would crowd out what Hydra has made of the packaged ones.
    composer._compositions = cache(composer._compositions.__wrapped__)
    study.MOST_FIXES = 4  # With --json, trying a fix for each of 100 runs takes longer than most sweeps.


def pytest_runtest_setup():
    """Spare later collections the millions of objects that imports and compiling leave for good."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def no_workers(monkeypatch):
    """Tasks and replies are pickled as for a worker, but this process does the work."""
    from gdlab.study.parallel import pool, worker

    def run(_, tasks):
        for task in tasks:
            yield pickle.loads(worker.pickled(worker.work(pickle.loads(worker.pickled(task)))))

    monkeypatch.setattr(pool.Local, "run", run)


@pytest.fixture
def reference():
    if not (folder := os.environ.get("GDLAB_REFERENCE_DATA")):
        pytest.skip("GDLAB_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """An MLflow server. To kill it for one test, use `proxy`."""
    from tests.servers import MlflowServer

    with MlflowServer(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture
def proxy(server):
    from tests.servers import Proxy

    with Proxy(server) as proxy:
        yield proxy

import uuid

import pytest

from gdlab.tracking import open_store
from tests.servers import Postgres


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def postgres_uri(postgres):
    return postgres.new_database()


@pytest.fixture(params=["file", "server", "postgres"])
def uri(request, tmp_path):
    if request.param == "file":
        return str(tmp_path / "runs.db")
    if request.param == "server":
        return request.getfixturevalue("server").uri
    return request.getfixturevalue("postgres_uri")


@pytest.fixture
def store(uri):
    with open_store(uri, create=True) as store:
        yield store


@pytest.fixture
def name():
    """An experiment's name that no other test uses, and that would break a careless query."""
    return f'it\'s "α" 100% `{uuid.uuid4().hex}'

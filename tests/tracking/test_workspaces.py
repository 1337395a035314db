"""Results that wait for one workspace of a server go to no other."""

import pytest

from gdlab.tracking import open_store
from gdlab.tracking.conventions import as_stored
from gdlab.tracking.spool import PendingWrite, earlier_spool_for, spool_for
from gdlab.ui.links import way_to
from tests.servers import MlflowServer
from tests.tracking.samples import entry, public_client, spooled


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with MlflowServer(tmp_path_factory.mktemp("workspaces"), workspaces=True) as server:
        for workspace in ("team-a", "team-b"):
            public_client(server.uri).create_workspace(workspace)
        yield server


@pytest.fixture
def store_in(server, monkeypatch):
    def opened(workspace):
        monkeypatch.setenv("MLFLOW_WORKSPACE", workspace)
        return open_store(server.uri, create=True)

    return opened


@pytest.mark.parametrize(("home", "others"), [("team-a", ["team-b", ""]), ("", ["team-a"])])
def test_results_wait_for_their_own_workspace(home, others, store_in, name):
    with store_in(home) as store:
        store.keep(name, [entry()])
    for other in others:
        with store_in(other) as store:
            assert store.experiment_id(name) is None
    with store_in(home) as store:
        assert len(store.runs(name)) == 1
        assert f"&workspace={home or 'default'}" in way_to(store, name, own_server=False)[0]
    assert not spooled()


def test_what_the_first_release_left_goes_to_the_workspace_that_has_its_experiment(store_in, server, name):
    with store_in("team-a") as store:
        store.prepare(name)
    waiting = as_stored(entry())
    earlier_spool_for(server.uri).add(PendingWrite(name, [waiting]))
    earlier_spool_for(server.uri).add(PendingWrite(run_ids=[waiting.id], tags={"late": "x"}))
    for other in ("", "team-b"):
        with store_in(other) as store:
            assert store.experiment_id(name) is None
    with store_in("team-a") as store:
        assert list(store.index(name, ["late"]).values()) == [{"late": "x"}]
    assert not spooled()


def test_where_two_have_it_the_user_is_told_how_to_choose(store_in, server, name, caplog):
    for workspace in ("team-a", "team-b"):
        with store_in(workspace) as store:
            store.prepare(name)
    file = earlier_spool_for(server.uri).add(PendingWrite(name, [entry()]))
    with store_in("team-b") as store:
        assert store.runs(name) == []
    folder = spool_for(server.uri).folder
    assert f"If it is 'team-b', move the files to {folder}" in caplog.text
    file.rename(folder / file.name)
    with store_in("team-b") as store:
        assert len(store.runs(name)) == 1


def test_a_server_that_hides_its_workspaces_still_opens_and_gets_none_of_it(proxy, name, caplog):
    proxy.rule = lambda path, body: (403, b"No") if "/workspaces" in path else None
    file = earlier_spool_for(proxy.uri).add(PendingWrite(name, [entry()]))
    with open_store(proxy.uri, create=False) as store:
        assert store.experiment_id(name) is None
    assert file.exists()
    assert "unknown workspace" in caplog.text


def test_a_store_without_workspaces_gets_all_that_the_first_release_left(postgres_uri, name):
    earlier_spool_for(postgres_uri).add(PendingWrite(name, [entry()]))
    with open_store(postgres_uri, create=True) as store:
        assert len(store.runs(name)) == 1

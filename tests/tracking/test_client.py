"""Servers and databases that are down, die or hang, and writers that are killed."""

import logging
import multiprocessing
import os
import socket
from pathlib import Path

import pytest
from mlflow import MlflowClient

from gdlab.errors import InputError, StoreError
from gdlab.records import names
from gdlab.tracking import open_store
from gdlab.tracking.client import probe
from gdlab.ui.server import HOST, free_port
from tests.servers import PASSWORD, execute
from tests.tracking.samples import assert_whole, entries, entry, public_client, spooled


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
@pytest.mark.parametrize("silent", [False, True])
def test_a_store_that_is_down_is_reported_at_the_start(scheme, silent, monkeypatch):
    monkeypatch.setattr(probe, "_PATIENCE_SECONDS", 0.5)
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1] if silent else free_port()
        cause = "no answer" if silent else "Connection refused"
        with pytest.raises(StoreError, match=rf"me:\*\*\*@.* cannot be reached: .*{cause}") as refusal:
            open_store(f"{scheme}://me:{PASSWORD}@{HOST}:{port}/db", create=True)
    assert PASSWORD not in str(refusal.value)
    assert not any(Path().iterdir())


def test_a_wrong_password_is_reported_and_not_shown(postgres_uri):
    with pytest.raises(StoreError, match="authentication failed") as refusal:
        open_store(postgres_uri.replace(PASSWORD, "mistyped"), create=False)
    assert "mistyped" not in str(refusal.value)


def test_an_empty_older_or_newer_database_is_left_alone(postgres):
    uri = postgres.new_database()
    with pytest.raises(InputError, match="No runs are stored"):
        open_store(uri, create=False)
    execute(uri, "CREATE TABLE alembic_version AS SELECT '0584bdc529eb'::text AS version_num")
    with pytest.raises(InputError, match="Back it up"):
        open_store(uri, create=True)
    execute(uri, "UPDATE alembic_version SET version_num = 'ffffffffffff'")
    with pytest.raises(InputError, match="newer MLflow"):
        open_store(uri, create=True)
    assert execute(uri, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [
        ("alembic_version",)
    ]


def test_a_database_keeps_its_artifacts_in_outputs_or_a_shared_folder(postgres_uri, name, monkeypatch):
    with open_store(postgres_uri, create=True) as store:
        [own] = store.write(name, [entry()], once=False)
        monkeypatch.setenv("MLFLOW_DEFAULT_ARTIFACT_ROOT", str(Path("shared").resolve()))
        [shared] = store.write(name + "2", [entry()], once=False)
    assert Path("outputs/artifacts", own, "artifacts/config.yaml").exists()
    assert Path("shared", shared, "artifacts/config.yaml").exists()


@pytest.mark.parametrize("kind", ["proxy", "postgres"])
def test_what_a_dead_store_missed_is_delivered_once(kind, request, name, monkeypatch, caplog, capfd):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    caplog.set_level(logging.DEBUG)
    service = request.getfixturevalue(kind)
    if kind == "proxy":
        uri = service.uri.replace("//", f"//me:{PASSWORD}@")
    else:
        uri = request.getfixturevalue("postgres_uri")
    store, (first, *late) = open_store(uri, create=True), entries(4)
    store.prepare(name)
    [early_id] = store.write(name, [first], once=True)
    service.kill()
    try:
        ids = store.write(name, late[:2], once=True) + store.write(name, late[2:], once=True)
        store.tag_runs([early_id], {"gdlab.current": "false"})
        store.write_artifacts(ids[0], {"plot.png": b"png"})
        with pytest.raises(StoreError, match=r"3 results wait .* next gdlab command") as failure:
            store.close()
    finally:
        service.start()
    assert ids == [each.id for each in late]
    traces = [str(failure.value), caplog.text, *capfd.readouterr(), *map(Path.read_text, spooled())]
    assert PASSWORD not in "".join(traces)

    with open_store(uri, create=False) as store:
        early, *delivered = assert_whole(store, name)
        assert [run.tags[names.ENTRY] for run in delivered] == ids
        assert early.tags["gdlab.current"] == "false"
        assert store.read_artifact(store.find(ids[0])[0].id, "plot.png") == b"png"
    assert not spooled()


def test_a_server_that_hangs_is_given_up(server, name, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "2")
    store = open_store(server.uri, create=True)
    store.prepare(name)
    with server.frozen():
        store.write(name, [entry()], once=True)
        with pytest.raises(StoreError, match=r"no answer .* 1 result waits"):
            store.runs(name)
    monkeypatch.delenv("MLFLOW_HTTP_REQUEST_TIMEOUT")
    with open_store(server.uri, create=False) as store:
        assert len(assert_whole(store, name)) == 1


def in_forks(*functions):
    """The exit status of each, called at once in copies of this process, which has MLflow imported."""
    processes = [multiprocessing.get_context("fork").Process(target=each) for each in functions]
    for process in processes:
        process.start()
    for process in processes:
        process.join(120)
    return [process.exitcode for process in processes]


def test_two_processes_finish_a_killed_write_with_each_run_once(server, name):
    def write():
        store = open_store(server.uri, create=True)
        MlflowClient.log_artifacts = lambda *_: os.kill(os.getpid(), 9)
        store.write(name, entries(8), once=False)

    def read():
        assert len(open_store(server.uri, create=False).runs(name)) == 8

    assert in_forks(write) == [-9]
    client = public_client(server.uri)
    experiment = [client.get_experiment_by_name(name).experiment_id]
    assert {run.info.status for run in client.search_runs(experiment)} == {"RUNNING"}

    assert in_forks(read, read) == [0, 0]
    runs = client.search_runs(experiment)
    assert [len(client.get_metric_history(run.info.run_id, "curve/gap")) for run in runs] == [3] * 8
    assert not spooled()


def test_what_cannot_be_delivered_stays_and_blocks_nothing(server, name, caplog):
    client = public_client(server.uri)
    with open_store(server.uri, create=True) as store:
        store.prepare(name)
        experiment_id = store.experiment_id(name)
        store.keep(name, [entry()])
        store.keep(name + "2", [entry()])
    spooled()[0].with_name("0-damaged.json").write_text("{")
    client.delete_experiment(experiment_id)
    with open_store(server.uri, create=True) as store:
        assert len(store.runs(name + "2")) == 1
    assert "was deleted" in caplog.text
    assert "0-damaged.json" in caplog.text
    client.restore_experiment(experiment_id)
    with open_store(server.uri, create=True) as store:
        assert len(assert_whole(store, name)) == 1

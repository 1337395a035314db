"""Stores that work, and say no: to a user, a value or a place. A proxy answers as MLflow's login does."""

import json
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from gdlab.errors import InputError, StoreError
from gdlab.records import names
from gdlab.tracking import open_store
from gdlab.tracking.errors import Forbidden, Refused
from gdlab.tracking.spool import PendingWrite, spool_for
from tests.command import answer, gdlab
from tests.servers import PASSWORD, execute
from tests.tracking.samples import assert_whole, entry, public_client, spooled

DENIED = 403, b"Permission denied"
SWEEP = "sweep alpha=0.1 epochs=3 tol=0 plots=false parallel.n_jobs=1"


def only_reading(path, body):
    reads = ("get", "search", "list", "health", "version", "server-", "/presigned")
    is_download = "mlflow-artifacts" in path and not body
    return None if is_download or any(word in path for word in reads) else DENIED


def not_writing_to(experiment_id):
    def rule(path, body):
        named = body.startswith(b"{") and json.loads(body).get("experiment_id")
        return DENIED if named == experiment_id else None

    return rule


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        ((401, b"You are not authenticated."), "MLFLOW_TRACKING_USERNAME"),
        ((403, b"Invalid Host header - possible DNS rebinding attack detected"), "--allowed-hosts"),
        ((403, b"<html>No</html>"), r"does not let '.*' do this: \(HTTP 403\)\.$"),
        ((413, b"<html>Too large</html>"), "too large"),
    ],
)
def test_a_refusal_is_named_for_what_it_is(reply, advice, proxy):
    proxy.rule = lambda path, body: reply
    with pytest.raises(Refused, match=advice):
        open_store(proxy.uri, create=True)


def test_a_second_member_gets_a_name_of_their_own_and_can_read_the_first(proxy, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri)
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "bob")
    gdlab(f"{SWEEP} dataset=synthetic")
    proxy.rule = not_writing_to(public_client(proxy.uri).get_experiment_by_name("synthetic").experiment_id)
    assert "the runs go to 'synthetic-bob'" in gdlab(f"{SWEEP} dataset=synthetic").stderr
    assert len(answer("compare synthetic-bob")["ranking"]) == 1
    refusal = gdlab(f"{SWEEP} tracking.experiment=synthetic", status=2).stderr
    assert "'bob' may not write to the experiment 'synthetic'" in refusal

    run_id = answer("compare synthetic")["ranking"][0]["run_ids"][0]
    public_client(proxy.uri).set_tag(run_id, names.RANK, "stale")
    proxy.rule = only_reading
    shown = gdlab("ui synthetic")
    assert shown.stdout.startswith(f"{proxy.uri}/#/experiments/")
    assert "only read" in shown.stderr
    with open_store(None, create=False) as store, pytest.raises(Forbidden):
        store.write_artifacts(run_id, {"report/report.html": b"page"})
    assert "does not let 'bob'" in gdlab("delete synthetic --yes", status=1).stderr
    assert not spooled()


@pytest.mark.parametrize("way_out", ["the right is given back", "another experiment"])
def test_results_refused_in_mid_sweep_are_not_computed_again(way_out, proxy, name):
    line = f"{SWEEP} tracking.uri={proxy.uri} tracking.experiment="
    experiment = f"x{name[-32:]}"
    with open_store(proxy.uri, create=True) as store:
        store.prepare(experiment)
        rule = not_writing_to(store.experiment_id(experiment))
    proxy.rule = lambda path, body: rule(path, body) if "runs/create" in path else None
    said = gdlab(line + experiment, status=1).stderr
    assert "may not write to the experiment" in said
    assert "1 result waits" in said
    assert "Nothing is lost" not in said
    if way_out == "another experiment":
        experiment += "b"
    else:
        proxy.rule = lambda path, body: None
    again = gdlab(line + experiment)
    assert ", reused," in again.stdout
    assert not spooled()


def test_what_could_never_be_delivered_is_mended_or_dropped(proxy, name, caplog):
    spool = spool_for(proxy.uri)
    spool.add(PendingWrite(name, [entry(params={"rename.price ($)": "a", "rename.price (€)": "b"})]))
    spool.add(PendingWrite(name, tags={"view": "too long"}))
    too_long = 400, b'{"error_code": "INVALID_PARAMETER_VALUE", "message": "It exceeds the maximum length"}'
    proxy.rule = lambda path, body: too_long if b"too long" in body else None
    with open_store(proxy.uri, create=False) as store:
        [run] = store.runs(name)
    assert sorted(run.params.values()) == ["a", "b"]
    assert "exceeds the maximum length" in caplog.text
    assert not spooled()


def test_an_older_server_gets_no_views_and_a_plain_link(proxy, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", proxy.uri)
    proxy.rule = lambda path, body: (200, b"2.22.5") if path == "/version" else None
    gdlab(f"{SWEEP.replace('0.1', '0.1,0.2')} tracking.experiment=older")
    client = public_client(proxy.uri)
    experiment = client.get_experiment_by_name("older")
    assert not any("ViewState" in key for key in experiment.tags)
    monkeypatch.setattr("gdlab.ui.publishing.add_figures", lambda store, boards: None)
    page, query = gdlab("ui older").stdout.strip().split("?")
    query = parse_qs(query)
    assert page == f"{proxy.uri}/#/experiments/{experiment.experiment_id}"
    assert "viewStateShareKey" not in query
    rows = client.search_runs(
        [experiment.experiment_id], *query["searchFilter"], order_by=query["orderByKey"]
    )
    assert [run.info.run_name for run in rows] == ["#1 α=0.2", "#2 α=0.1"]


def test_a_database_role_that_may_only_read_is_told_so(postgres_uri, name):
    with open_store(postgres_uri, create=True) as store:
        store.write(name, [entry()], once=False)
    execute(postgres_uri, f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    with open_store(postgres_uri.replace("//gdlab:", "//reader:"), create=True) as store:
        with pytest.raises(Forbidden, match=r"may not write .* permission denied for table"):
            store.prepare(name)
        assert len(assert_whole(store, name)) == 1


def test_a_cyrillic_folder_fits_postgres_and_a_spoilt_experiment_is_mended(postgres_uri, name, monkeypatch):
    folder = Path("Мои эксперименты со спуском 100%").resolve()
    folder.mkdir()
    monkeypatch.chdir(folder)
    public_client(postgres_uri).create_experiment(
        f"{name} spoilt", (Path("..") / "old" / ("я" * 20)).resolve().as_uri()
    )
    with open_store(postgres_uri, create=True) as store:
        for experiment, place in ((name, "outputs/artifacts"), (f"{name} spoilt", f"../old/{'я' * 20}")):
            store.prepare(experiment)
            [run_id] = store.write(experiment, [entry()], once=False)
            assert Path(place, run_id, "artifacts/config.yaml").exists()
            assert len(assert_whole(store, experiment)) == 1


def test_a_folder_that_is_too_long_for_postgres_is_refused_beforehand(postgres_uri, name, monkeypatch):
    monkeypatch.setenv("MLFLOW_DEFAULT_ARTIFACT_ROOT", "x" * 160)
    with open_store(postgres_uri, create=True) as store:
        with pytest.raises(InputError, match="Name another folder in MLFLOW_DEFAULT_ARTIFACT_ROOT"):
            store.prepare(name)
        assert store.experiment_id(name) is None


def test_an_experiment_deleted_in_mid_sweep_keeps_its_results_waiting(server, name):
    store, late = open_store(server.uri, create=True), entry("key")
    store.prepare(name)
    public_client(server.uri).delete_experiment(store.experiment_id(name))
    store.write(name, [late, entry("other")], once=True)
    with pytest.raises(StoreError, match=r"(?s)was deleted.*2 results wait"):
        store.close()
    with open_store(server.uri, create=True) as store:
        assert store.adopt(f"{name} 2", {"key"})
        assert [run.tags[names.ENTRY] for run in store.runs(f"{name} 2")] == [late.id]
    assert len(spooled()) == 1

"""What every store promises: the embedded file, an MLflow server and PostgreSQL."""

import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gdlab.errors import InputError, StoreError
from gdlab.records import names
from gdlab.records.entry import Amendment, Curve, DatasetInput
from gdlab.tracking import open_store
from tests.servers import PASSWORD
from tests.tracking.samples import assert_whole, entries, entry, public_client


def test_a_run_comes_back_as_written(store, name):
    written = entry()
    store.prepare(name)
    [run_id] = store.write(name, [written], once=True)
    [run] = assert_whole(store, name)
    assert (run.id, run.experiment, run.name) == (run_id, name, written.name)
    assert run.started_ms == written.started_ms
    assert run.tags.items() >= written.tags.items()
    assert {path.name for path in Path().iterdir()}.isdisjoint({"mlruns", "mlartifacts", "mlflow.db"})


def test_runs_come_oldest_first_and_can_be_picked(store, name):
    first, second, third = entry(), entry(failed=True, metrics={}, curves={}), entry(tags={"extra": "x"})
    c, a, b = store.write(name, [third, first, second], once=False)
    assert [run.id for run in store.runs(name)] == [a, b, c]
    assert [run.id for run in store.runs(name, {c, a, "0" * 32, "') OR 1=1"})] == [a, c]
    assert store.runs(name, []) == []
    assert list(store.index(name, ["extra", "absent"]).items()) == [(a, {}), (b, {}), (c, {"extra": "x"})]


def test_an_unknown_experiment_is_empty_and_reading_does_not_create_it(store, name):
    assert store.runs(name) == []
    assert store.index(name, [names.KEY]) == {}
    assert store.experiment_id(name) is None


@pytest.mark.parametrize("bad", ["", "  ", "x" * 300, "nul\0"])
def test_a_name_that_mlflow_cannot_hold_is_refused(store, bad):
    with pytest.raises(InputError, match="experiment's name"):
        store.prepare(bad)


def test_experiments_with_runs_are_listed_by_last_use(store, name):
    one, two, empty = name + "1", name + "2", name + "3"
    for experiment in (one, two):
        store.prepare(experiment)
        store.write(experiment, [entry()], once=True)
    store.prepare(empty)
    assert list(store.experiments())[:2] == [two, one]
    store.prepare(one)
    assert next(iter(store.experiments().items())) == (one, store.experiment_id(one))


def test_writing_or_keeping_an_entry_again_adds_nothing(uri, name):
    old, new, kept = entries(3)
    with open_store(uri, create=True) as store:
        [old_id] = store.write(name, [old], once=False)
        again = store.write(name, [new, old, new], once=False)
        assert again == [again[0], old_id, again[0]]
        assert store.write(name, [], once=True) == []
        store.keep(name, [new, kept])
    with open_store(uri, create=False) as store:
        assert [run.tags[names.ENTRY] for run in assert_whole(store, name)] == [old.id, new.id, kept.id]


def test_once_skips_only_what_another_has_finished_since_prepare(uri, store, name):
    [earlier] = store.write(name, [entry("earlier")], once=False)
    store.prepare(name)
    with open_store(uri, create=True) as other:
        twin, failure = other.write(name, [entry("it's"), entry("failure", failed=True)], once=False)
    ids = store.write(name, [entry("earlier"), entry("it's"), entry("failure"), entry("it_s")], once=True)
    assert [run_id in (earlier, twin, failure) for run_id in ids] == [False, True, False, False]
    assert store.write(name, [entry("it's")], once=True) == [twin]
    assert store.write(name, [entry("it's")], once=False) != [twin]
    assert len(store.runs(name)) == 7


def test_unfinished_deleted_and_foreign_runs_are_never_shown(uri, store, name):
    whole, deleted = store.write(name, entries(2), once=False)
    client, experiment_id = public_client(uri), store.experiment_id(name)
    client.delete_run(deleted)
    unfinished = client.create_run(experiment_id, tags={names.KEY: "k"}).info.run_id
    foreign = client.create_run(experiment_id).info.run_id
    client.set_terminated(foreign)
    assert [run.id for run in store.runs(name)] == list(store.index(name, [])) == [whole]
    assert [store.find(run_id) for run_id in (deleted, unfinished, foreign)] == [[], [], []]


def test_runs_are_found_by_prefix(store, name):
    ids = store.write(name, entries(11, artifacts={}), once=False)
    assert store.find(ids[3][:12]) == store.find(ids[3]) == store.runs(name, [ids[3]])
    assert len(store.find("")) == 10
    assert [store.find(text) for text in ("%", "_", "' OR ''='", "g")] == [[]] * 4


def test_tags_are_added_and_replaced(uri, store, name):
    a, b, deleted = store.write(name, entries(3, tags={"gdlab.current": "true"}), once=False)
    public_client(uri).delete_run(deleted)
    store.tag_runs([a, deleted, "0" * 32], {"gdlab.current": "false", "long": "x" * 9000})
    assert store.index(name, ["gdlab.current", "long"]) == {
        a: {"gdlab.current": "false", "long": "x" * 8000},
        b: {"gdlab.current": "true"},
    }
    for value in ("old", "v" * 15_000):
        store.tag_experiment(name, {"view": value})
    assert public_client(uri).get_experiment_by_name(name).tags["view"] == "v" * 15_000
    store.tag_experiment(name, {"view": None, "other": "x"})
    assert store.experiment_tags(name).keys() & {"view", "other"} == {"other"}


def test_a_run_has_its_dataset_and_can_be_amended(uri, store, name):
    data = DatasetInput("flats é", "abc", "local", '{"uri": "flats.csv"}', '{"num_rows": 3}')
    written = entries(2, dataset=data, tags={"old": "x"})
    written[0] = replace(written[0], tags={**written[0].tags, names.DESCRIPTION: f"See {written[0].id[:12]}"})
    first, second = store.write(name, written, once=False)
    axis = Amendment(curves={"epoch": Curve([0, 1], [0.0, 0.5])}, at_ms=0)
    for amendment in (
        axis,
        axis,
        Amendment({names.RUN_NAME: "#1 α", "old": None}, {"median": 9.0}, at_ms=1),
        Amendment(metrics={"median": 3.0}, artifacts={"run.png": b"png"}),
    ):
        store.amend({first: amendment})
    client = public_client(uri)
    run = client.get_run(first)
    assert (run.info.run_name, run.data.metrics["median"], "old" in run.data.tags) == ("#1 α", 3, False)
    assert run.data.tags[names.DESCRIPTION] == f"See {first[:12]}"
    assert [point.value for point in client.get_metric_history(first, "epoch")] == [0, 0.5]
    assert store.read_artifact(first, "run.png") == b"png"
    found = client.search_runs([run.info.experiment_id], "dataset.digest = 'abc'")
    assert {each.info.run_id: each.inputs.dataset_inputs[0].dataset.name for each in found} == {
        first: "flats é",
        second: "flats é",
    }


def test_artifacts_are_added_within_their_run(store, name):
    [run_id] = store.write(name, [entry()], once=False)
    store.write_artifacts(run_id, {"report/gap é.png": b"\x89PNG", "config.yaml": b"new"})
    assert store.read_artifact(run_id, "report/gap é.png") == b"\x89PNG"
    assert store.read_artifact(run_id, "config.yaml") == b"new"
    with pytest.raises(StoreError, match=r"absent\.txt"):
        store.read_artifact(run_id, "absent.txt")
    with pytest.raises(InputError, match="inside its run"):
        store.write_artifacts(run_id, {"../escape": b""})
    with pytest.raises(InputError, match="inside its run"):
        store.read_artifact(run_id, "../../runs.db")


def test_the_advice_on_a_deleted_experiment_works(uri, store, name, monkeypatch):
    store.write(name, [entry()], once=False)
    public_client(uri).delete_experiment(store.experiment_id(name))
    assert name not in store.experiments()
    with pytest.raises(InputError, match="was deleted"):
        store.runs(name)
    with pytest.raises(InputError, match=re.escape("tracking.experiment=")) as refusal:
        store.prepare(name)
    command = str(refusal.value).splitlines()[-1]
    assert PASSWORD not in command
    if store.local:
        subprocess.run(command, shell=True, check=True, capture_output=True)
    else:  # The same, without the seconds that a new process takes
        from mlflow.experiments import commands

        *variables, _, _, _, _, action, option, experiment_id = shlex.split(command.replace("***", PASSWORD))
        for variable in variables:
            monkeypatch.setenv(*variable.split("=", 1))
        commands.main([action, option, experiment_id], standalone_mode=False)
    assert len(assert_whole(store, name)) == 1


def seen_by_mlflow(uri, run_id):
    """All that MLflow's public client says of a run, doubles as their bits, but for ids and places."""
    client = public_client(uri)
    run = client.get_run(run_id)
    places = ("run_id", "experiment_id", "artifact_uri")
    return {
        "info": {key: value for key, value in dict(run.info).items() if key not in places},
        "params": run.data.params,
        "tags": run.data.tags,
        "latest": {key: value.hex() for key, value in run.data.metrics.items()},
        "histories": {
            key: [(p.step, p.timestamp, p.value.hex()) for p in client.get_metric_history(run_id, key)]
            for key in run.data.metrics
        },
        "files": [(file.path, file.file_size) for file in client.list_artifacts(run_id)],
    }


def assert_alike(written, name, *uris):
    readings = []
    for uri in uris:
        with open_store(uri, create=True) as store:
            [run_id] = store.write(name, [written], once=False)
            [run] = store.runs(name, [run_id])
        readings.append((seen_by_mlflow(uri, run_id), run.name, run.params, run.tags, run.metrics))
    assert all(reading == readings[0] for reading in readings)
    return readings[0][0]


def test_mlflow_reads_the_same_extreme_run_from_every_store(server, postgres_uri, name):
    doubles = [5e-324, 1.7976931348623157e308, -0.0, 0.1 + 0.2, 2.0**53 + 2, 3]
    written = entry(
        name="n" * 300,
        failed=True,
        params={"long": "é" * 7000, "odd": "a\0b\udcffc", "empty": "", "number": "1.0"},
        tags={"long": "𝜃" * 9000},
        metrics={f"theta/{index}": value for index, value in enumerate(doubles)},
        curves={"long": Curve(np.arange(1100), np.geomspace(1, 1e-30, 1100)), "empty": Curve([], [])},
    )
    seen = assert_alike(written, name, "runs.db", server.uri, postgres_uri)
    assert (len(seen["params"]["long"]), len(seen["tags"]["long"])) == (6000, 8000)
    assert [value for _, _, value in seen["histories"]["long"]] == [
        value.hex() for value in written.curves["long"].values
    ]


doubles = st.floats(allow_nan=False, allow_infinity=False)
keys = st.from_regex(r"[a-z]{1,5}([./][a-z0-9_]{1,5})?", fullmatch=True)


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    texts=st.dictionaries(keys, st.text(), max_size=4),
    metrics=st.dictionaries(keys, doubles, max_size=4),
    points=st.dictionaries(st.integers(0, 10**9), doubles, max_size=8),
)
def test_mlflow_reads_the_same_from_both_implementations(server, name, texts, metrics, points):
    curves = {"Curve": Curve(list(points), list(points.values()))}
    written = entry(params=texts, tags=texts, metrics=metrics, curves=curves)
    seen = assert_alike(written, name, "runs.db", server.uri)
    assert {key: float.fromhex(seen["latest"][key]) for key in metrics} == metrics

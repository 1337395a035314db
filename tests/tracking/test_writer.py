"""Runs written in bulk: to a file by a second process, and straight into PostgreSQL."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from gdlab.errors import StoreError
from gdlab.tracking import open_store
from gdlab.tracking.sqlite import writer
from tests.tracking.samples import assert_whole, entries, entry, public_client, wait_until


def writers():
    children = psutil.Process().children()
    return [each for each in children if each.status() != "zombie" and writer.__name__ in each.cmdline()]


def count_whole_runs():
    with open_store(None, create=False) as store:
        return len(assert_whole(store, "e"))


def test_a_batch_arrives_unattended_and_shares_a_run_with_another_sweep():
    with open_store(None, create=True) as store, open_store(None, create=True) as other:
        store.prepare("e")
        [shared] = other.write("e", [entry("key")], once=True)
        ids = store.begin_write("e", [entry("key"), *entries(40)], once=True)
        wait_until(lambda: len(other.index("e", [])) == 41)
        assert ids() == [run.id for run in assert_whole(store, "e")]
        assert store.runs("e")[0].id == shared
        assert len(writers()) == 1
    assert not writers()


@pytest.mark.parametrize("delay", [0, 0.03])
def test_a_killed_writer_costs_no_run(delay):
    with open_store(None, create=True) as store:
        first = store.begin_write("e", entries(40), once=False)()
        ids = store.begin_write("e", entries(300), once=False)
        time.sleep(delay)
        writers()[0].kill()
        later = ids() + store.begin_write("e", entries(40), once=False)()
        assert first + later == [run.id for run in assert_whole(store, "e")]
        assert len(later) == 340


def test_a_batch_on_its_way_into_a_locked_file_can_be_kept():
    with open_store(None, create=True) as store, closing(sqlite3.connect("outputs/mlflow.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        store.begin_write("e", batch := entries(40), once=True)
        store.keep("e", batch)
        assert not writers()
    assert count_whole_runs() == 40


def test_what_stops_the_writer_is_reported():
    with open_store(None, create=True) as store:
        Path("outputs/artifacts").write_text("in the way")
        ids = store.begin_write("e", entries(40), once=False)
        with pytest.raises(StoreError, match="cannot be used"):
            ids()
    assert count_whole_runs() == 0


def test_postgres_takes_new_runs_without_mlflows_client_and_a_batch_whole_or_not_at_all(
    postgres_uri, name, monkeypatch
):
    with open_store(postgres_uri, create=True) as store:
        monkeypatch.delattr("mlflow.MlflowClient.create_run")
        assert store.write(name, entries(3), once=True) == [run.id for run in assert_whole(store, name)]
    store = open_store(postgres_uri, create=True)
    store.write(name, [entry(), entry(artifacts={"a": b"", "a/b": b""})], once=True)
    with pytest.raises(StoreError, match="2 results wait"):
        store.close()
    client = public_client(postgres_uri)
    assert len(client.search_runs([client.get_experiment_by_name(name).experiment_id])) == 3

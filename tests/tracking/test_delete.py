"""`gdlab delete`, and the stored experiments in `gdlab list`."""

import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from gdlab.records import names
from gdlab.records.entry import Amendment, Curve, DatasetInput
from gdlab.tracking import open_store
from gdlab.tracking.sqlite import store as sqlite_store
from gdlab.ui.server import HOST, free_port
from tests.command import answer, gdlab
from tests.faults.stored import query, run_ids
from tests.tracking.samples import assert_whole, entries, entry, public_client, python

STORE, ARTIFACTS = Path("outputs/mlflow.db"), Path("outputs/artifacts")
SWEEP = "sweep alpha=0.1,0.2,0.3 parallel.n_jobs=1"


def fill(experiment, count, **changes):
    with open_store(None, create=True) as store:
        return store.write(experiment, entries(count, **changes), once=False)


def folders():
    return {path.name for path in ARTIFACTS.iterdir()}


def test_an_experiment_goes_with_its_files_and_frees_its_name(uri, store, name):
    data = DatasetInput("flats", "abc", "local", "{}", "{}")
    gone = store.write(name, entries(2, dataset=data), once=False)
    store.write(f"{name} 2", [entry()], once=False)
    client = public_client(uri)
    places = [client.get_run(run_id).info.artifact_uri for run_id in gone]
    client.delete_run(gone[0])
    notes = store.delete(store.all_run_ids(name), [name])
    assert ["mlflow gc" in note for note in notes] == [True] * (not store.local)
    for run_id, place in zip(gone, places, strict=True):
        assert not (
            list(Path().rglob(run_id)) if place.startswith("file:") else client.list_artifacts(run_id)
        )
    assert (store.all_run_ids(name), store.experiment_id(name)) == (None, None)
    store.write(name, [entry()], once=False)
    assert len(assert_whole(store, name)) == len(assert_whole(store, f"{name} 2")) == 1


def test_other_programs_runs_keep_their_experiment(uri, store, name):
    store.write(name, [entry()], once=False)
    client = public_client(uri)
    foreign = client.create_run(store.experiment_id(name)).info.run_id
    client.log_text(foreign, "mine", "note.txt")
    assert "stays in MLflow" in store.delete(store.all_run_ids(name), [name])[0]
    assert [run.info.run_id for run in client.search_runs([store.experiment_id(name)])] == [foreign]
    assert [file.path for file in client.list_artifacts(foreign)] == ["note.txt"]
    client.create_experiment(f"{name} theirs")
    assert store.all_run_ids(f"{name} theirs") is None


def test_an_experiment_deleted_in_the_ui_can_be_removed_for_good(uri, store, name):
    store.write(name, [entry()], once=False)
    public_client(uri).delete_experiment(store.experiment_id(name))
    store.delete(store.all_run_ids(name), [name])
    store.prepare(name)
    assert store.runs(name) == []


def test_the_file_shrinks_while_another_has_it_open():
    [kept] = fill("kept", 1)
    small = STORE.stat().st_size
    fill("big", 150, curves={"gap": Curve(range(200), [0.5] * 200)}, dataset=DatasetInput(*"abcde"))
    assert STORE.stat().st_size > small + 4e6
    with closing(sqlite3.connect(STORE)) as other:
        other.execute("SELECT * FROM runs").fetchall()
        assert "(150 runs)" in gdlab("delete big --yes").stdout
        assert sum(path.stat().st_size for path in Path("outputs").glob("mlflow.db*")) < small + 1e5
    assert folders() == run_ids() == {kept}
    assert query("PRAGMA foreign_key_check") == query("SELECT * FROM inputs") == []


def test_the_ranks_follow_and_the_last_run_takes_the_leaderboard_along():
    gdlab(SWEEP)
    best, second, third = (row["run_ids"][0] for row in answer("compare")["ranking"])
    gdlab(f"delete {best[:10]} --yes")
    assert query(f"SELECT name FROM runs WHERE run_uuid = '{second}'") == [("#1 α=0.2",)]
    with open_store(None, create=False) as store:
        store.amend({best: Amendment({"late": "x"}, artifacts={"run.png": b""})})  # As a running UI may
        text = store.experiment_tags("portland")[names.DESCRIPTION]
        store.tag_experiment("portland", {names.DESCRIPTION: f"My note\n\n{text}"})
        gdlab(f"delete {second} {third} --yes")
        tags = store.experiment_tags("portland")
    assert (tags[names.DESCRIPTION], any("ViewState" in key for key in tags)) == ("My note", False)
    assert folders() == run_ids() == set(query("SELECT * FROM tags")) == set()


def test_nothing_goes_without_a_yes_or_with_one_unknown_target():
    ids = set(fill("e", 2))
    assert "add --yes" in gdlab("delete e", status=2).stderr
    assert "Unknown experiment 'typo'" in gdlab("delete e typo --yes", status=2).stderr
    keyboard, terminal = os.openpty()
    code = """
        sys.stdin = open(sys.argv[1])
        from gdlab.cli.commands import app
        app(["delete", "e"])
    """
    for typed, status, left in ((b"\n", 1, ids), (b"y\n", 0, set())):
        os.write(keyboard, typed)
        with python(code, os.ttyname(terminal)) as process:
            assert (process.wait(), run_ids()) == (status, left)
    os.close(keyboard), os.close(terminal)


def test_nothing_outside_a_runs_own_folder_is_removed():
    moved, linked, holding_a_link, at_the_root = fill("e", 4)
    [kept] = fill("kept", 1)
    Path("precious", moved).mkdir(parents=True)
    Path("precious", moved, "thesis").touch()
    for run_id, place in ((moved, Path("precious", moved)), (at_the_root, ARTIFACTS)):
        query(f"UPDATE runs SET artifact_uri = '{place.resolve().as_uri()}' WHERE run_uuid = '{run_id}'")
    shutil.rmtree(ARTIFACTS / linked)
    for link in (ARTIFACTS / linked, ARTIFACTS / holding_a_link / "link"):
        link.symlink_to(Path("precious").resolve())
    assert "The artifacts of 2 runs stay" in gdlab("delete e --yes").stderr
    assert Path("precious", moved, "thesis").exists()
    assert folders() == {moved, at_the_root, kept}


def test_the_same_command_finishes_a_killed_deletion():
    fill("e", 2 * sqlite_store._RUNS_PER_DELETION)
    [kept] = fill("kept", 1)
    code = """
        import shutil
        store, remove, left = open_store(None, create=False), shutil.rmtree, iter(range(130))
        shutil.rmtree = lambda folder: remove(folder) if next(left, -1) >= 0 else os.kill(os.getpid(), 9)
        store.delete(store.all_run_ids("e"), ["e"])
    """
    with python(code) as process:
        assert process.wait() == -9
    assert query("PRAGMA integrity_check") == [("ok",)]
    assert "(100 runs)" in gdlab("delete e --yes").stdout
    assert folders() == run_ids() == {kept}


def test_the_list_has_the_stored_experiments(monkeypatch):
    assert answer("list")["stored"] == []
    assert not any(Path().iterdir())
    fill("first", 2)
    fill("second", 1)
    stored = answer("list")["stored"]
    assert [(each["name"], each["runs"]) for each in stored] == [("second", 1), ("first", 2)]
    assert (
        datetime.now(UTC) - datetime.fromisoformat(stored[0]["last_used"])
    ).total_seconds() == pytest.approx(0, abs=60)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{HOST}:{free_port()}")
    assert "cannot be reached" in gdlab("list").stderr
    assert "first      2" in gdlab(f"list --uri {STORE}").stdout

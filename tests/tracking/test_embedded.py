"""The SQLite file: its creation, its moves, its age, and what befalls its writers."""

import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from gdlab.errors import InputError, StoreError
from gdlab.records import names
from gdlab.tracking import open_store
from gdlab.tracking.sqlite.store import SqliteStore
from tests.tracking.samples import (
    assert_whole,
    entries,
    entry,
    finish,
    output_of,
    public_client,
    python,
    wait_until,
)

STORE = Path("outputs/mlflow.db")


def sql(statement, path=STORE):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


def fill(count, uri=None):
    with open_store(uri, create=True) as store:
        return store.write("e", entries(count), once=False)


def count_sound_runs(path=STORE):
    with open_store(str(path), create=False) as store:
        count = len(assert_whole(store, "e"))
    assert sql("PRAGMA integrity_check", path) == [("ok",)]
    assert sql("PRAGMA foreign_key_check", path) == []
    return count


def test_a_new_folder_needs_no_mlflow():
    fill(1, "warms-the-cache.db")
    code = """
        with open_store(None, create=True) as store:
            store.prepare("e")
            store.write("e", entries(2), once=True)
            print(len(store.runs("e")), {"mlflow", "sqlalchemy", "numpy"} & set(sys.modules))
    """
    assert output_of(code) == "2 set()"
    assert sql("PRAGMA journal_mode") == [("wal",)]


def test_a_store_is_created_without_a_cache(monkeypatch):
    Path("not-a-folder").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("not-a-folder").resolve()))
    fill(1)
    assert count_sound_runs() == 1


def test_a_kill_during_the_first_creation_leaves_nothing_in_the_way(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    with python("open_store(None, create=True)") as process:
        wait_until(lambda: any(Path("cache").glob("*/*.draft")) or process.poll() is not None)
    fill(1)
    assert count_sound_runs() == 1
    assert not list(Path().rglob("*.draft"))


def test_the_log_of_a_removed_store_is_not_applied_to_its_successor():
    output_of("store = open_store(None, create=True); store.write('e', entries(5), once=False); os._exit(0)")
    STORE.unlink()
    fill(1)
    assert count_sound_runs() == 1


def test_four_writers_create_one_store_and_store_each_key_once():
    code = """
        with open_store(None, create=True) as store:
            store.prepare("e")
            print("ready"), input()
            for batch in range(10):
                shared = [entry(f"{batch} {index}") for index in range(5)]
                print(*store.write("e", shared + entries(5), once=True))
    """
    with ExitStack() as stack:
        writers = [stack.enter_context(python(code)) for _ in range(4)]
        assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 4
        reader = stack.enter_context(closing(sqlite3.connect(STORE)))
        reader.execute("BEGIN").execute("SELECT * FROM runs")
        for writer in writers:
            print(file=writer.stdin, flush=True)
        ids = {run_id for writer in writers for run_id in finish(writer).split()}
    assert len(ids) == count_sound_runs() == 50 + 4 * 50


@pytest.mark.parametrize("delay", [0, 0.013, 0.047])
def test_a_killed_writer_leaves_whole_batches(delay):
    code = """
        store = open_store(None, create=True)
        while True:
            print(len(store.write("e", entries(50), once=False)))
    """
    with python(code) as process:
        process.stdout.readline()
        time.sleep(delay)
    count = count_sound_runs()
    assert count >= 50
    assert count % 50 == 0


def test_ctrl_c_at_any_line_of_a_write_loses_and_repeats_nothing():
    def interrupt_at(line):
        lines = iter(range(line))

        def trace(frame, event, _):
            if event == "line" and next(lines, None) is None:
                raise KeyboardInterrupt
            return trace if "gdlab/tracking" in frame.f_code.co_filename else None

        return trace

    with open_store(None, create=True) as store:
        store.prepare("e")
        for line in range(10_000):
            batch, tracer = [entry()], sys.gettrace()
            try:
                sys.settrace(interrupt_at(line))
                store.write("e", batch, once=True)
                break
            except KeyboardInterrupt:
                store.keep("e", batch)
            finally:
                sys.settrace(tracer)
    assert count_sound_runs() == line + 1 > 100


def test_real_signals_never_leave_a_write_hanging():
    code = """
        import random, signal
        random.seed(0)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        sys.unraisablehook = lambda _: None
        with open_store(None, create=True) as store:
            for batch in (entries(1) for _ in range(1000)):
                try:
                    signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 1e-3))
                    store.write("e", batch, once=True)
                    signal.setitimer(signal.ITIMER_REAL, 0)
                except KeyboardInterrupt:
                    store.keep("e", batch)
    """
    output_of(code)
    assert count_sound_runs() == 1000


def test_runs_kept_while_the_store_is_locked_arrive_with_the_next_command():
    with open_store(None, create=True) as store, closing(sqlite3.connect(STORE)) as other:
        other.execute("BEGIN IMMEDIATE")
        store.keep("e", entries(2))
    assert count_sound_runs() == 2


@pytest.mark.parametrize("batch", ["entries(2000)", "entries(2, artifacts={'big': bytes(2**21)})"])
def test_a_disk_that_takes_no_more_leaves_the_store_sound(batch):
    fill(3)
    code = f"""
        import resource
        from gdlab.errors import StoreError
        with open_store(None, create=True) as store:
            resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
            try:
                store.write("e", {batch}, once=False)
            except StoreError as error:
                print(error)
    """
    assert "disk is full" in output_of(code)
    assert count_sound_runs() == len(list(Path("outputs/artifacts").iterdir())) == 3


def test_a_read_only_copy_can_be_read_and_refuses_writes():
    fill(2)
    code = """
        import urllib.request
        from gdlab.errors import GdlabError
        from tests.tracking.samples import assert_whole
        open_store(None, create=False).close()  # Imports all that is needed, while it can be read
        if os.geteuid() == 0:
            os.setuid(65534)
        store = open_store(sys.argv[1], create=False)
        print(len(assert_whole(store, "e")))
        for write in (lambda: open_store(sys.argv[1], create=True), lambda: store.prepare("e")):
            try:
                write()
            except GdlabError as error:
                print(type(error).__name__, "read-only" in str(error))
    """
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree("outputs", folder, dirs_exist_ok=True)
        shutil.rmtree("outputs/artifacts")
        Path(folder).chmod(0o555)
        assert output_of(code, Path(folder, "mlflow.db")) == "2\nInputError True\nStoreError True"


@pytest.mark.parametrize("folder", ["outputs2", "é 100%20 why? #1 it's"])
def test_a_copy_has_its_own_artifacts_and_survives_a_move(folder):
    [run_id] = fill(1)
    original = {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()}
    shutil.copytree("outputs", "copy")
    with open_store("copy/mlflow.db", create=True) as copy:
        copy.write("e", [entry()], once=False)
        copy.write_artifacts(run_id, {"new.txt": b"new"})
    moved = Path("copy").rename(folder) / "mlflow.db"
    assert count_sound_runs(moved) == 2

    client = public_client(moved)
    assert [file.path for file in client.list_artifacts(run_id)] == ["config.yaml", "history.csv", "new.txt"]
    foreign = client.create_run(client.get_experiment_by_name("e").experiment_id)
    assert foreign.info.artifact_uri.startswith(moved.parent.resolve().as_uri())
    assert original == {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()}


def test_a_network_disk_gets_no_write_ahead_log(monkeypatch):
    fill(1)
    nfs = SimpleNamespace(mountpoint=str(Path.cwd()), fstype="nfs4", opts="rw")
    mounts = [nfs, *psutil.disk_partitions(all=True)]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    fill(1)
    assert sql("PRAGMA journal_mode") == [("delete",)]
    assert count_sound_runs() == 2


def test_tables_with_unknown_columns_are_left_to_mlflow():
    fill(1)
    sql("ALTER TABLE metrics ADD COLUMN unit TEXT")
    with open_store(None, create=True) as store:
        assert not isinstance(store, SqliteStore)
        store.write("e", [entry()], once=False)
    moved = Path("outputs").rename("moved") / "mlflow.db"
    assert count_sound_runs(moved) == 2
    assert list(Path().iterdir()) == [Path("moved")]


def test_an_older_store_is_backed_up_and_a_killed_migration_does_no_harm(caplog):
    with closing(sqlite3.connect("old.db")) as db:
        db.executescript(Path(__file__).with_name("mlflow-2.22.sql").read_text())
    before = sql("SELECT * FROM sqlite_master", "old.db")
    with python("open_store('old.db', create=True)") as process:
        # The backup is in place, and MLflow is at work on the draft.
        wait_until(
            lambda: (any(Path().glob("*.backup")) and any(Path().glob(".*-journal"))) or process.poll()
        )
    assert sql("SELECT * FROM sqlite_master", "old.db") == before

    with open_store("old.db", create=False) as store:
        [run] = store.runs("old")
        assert (run.tags[names.KEY], run.params, run.metrics) == ("k", {"alpha": "0.1"}, {"final/gap": 0.25})
    [backup] = Path().glob("*.backup")
    assert backup.name in caplog.text
    assert sql("SELECT * FROM sqlite_master", backup) == before
    [run_id] = fill(1, "old.db")
    assert public_client("old.db").get_run(run_id).info.status == "FINISHED"


def test_a_newer_store_is_called_newer_and_left_alone():
    fill(1)
    sql("UPDATE alembic_version SET version_num = 'ffffffffffff'")
    before = STORE.read_bytes()
    with pytest.raises(InputError, match="newer MLflow"):
        open_store(None, create=True)
    assert STORE.read_bytes() == before


def test_what_is_no_store_is_refused():
    Path("folder.db").mkdir()
    Path("text.db").write_text("Dear diary, " * 100)
    sql("CREATE TABLE recipes (name)", "other.db")
    for uri, error, message in [
        ("folder.db", InputError, "is a folder"),
        ("text.db", StoreError, "no database"),
        ("other.db", InputError, "no MLflow store"),
    ]:
        with pytest.raises(error, match=message):
            open_store(uri, create=True)

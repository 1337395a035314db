"""Whole commands on stores that are shared, full, read-only, moved or gone."""

import os
import shutil
import signal
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

from gdlab.records import names
from gdlab.tracking import open_store
from gdlab.ui.server import HOST, free_port
from tests.command import answer, gdlab
from tests.faults.processes import Command, until
from tests.faults.stored import bits, query, run_ids
from tests.faults.user_code import UserCode
from tests.servers import PASSWORD


def grid(first, count=60):
    return f"sweep 'epochs=range({first},{first + count})' tol=0"


def together(lines):
    """The runs of each of the commands, started at once."""
    with ExitStack() as running:
        commands = [running.enter_context(Command(f"{line} --json")) for line in lines]
        return [{run["run_id"] for run in command.runs()} for command in commands]


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_sweeps_started_together_in_an_empty_folder_store_each_run_once(folder):
    first, same, other = together([grid(1), grid(1), grid(101)])
    assert first == same
    assert first | other == run_ids()
    assert len(bits()) == 120


def test_four_sweeps_and_the_ui_share_a_store(folder):
    gdlab(grid(1, count=1))
    port = free_port()

    def listed():
        time.sleep(0.2)  # Each call ranks the runs anew, which would starve the sweeps.
        search = urllib.request.Request(
            f"http://{HOST}:{port}/api/2.0/mlflow/runs/search",
            b'{"experiment_ids": ["1"]}',
            {"Content-Type": "application/json"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(search) as response:
            return response.read().count(names.KEY.encode())

    with ExitStack() as running:
        ui = running.enter_context(Command(f"ui --port {port} --no-browser"))
        ui.reaches(lambda: "Ctrl-C" in ui.stderr)
        sweeps = [running.enter_context(Command(grid(first))) for first in (1, 31, 61, 91)]
        until(lambda: listed() and all(sweep.process.poll() is not None for sweep in sweeps))
        for sweep in sweeps:
            sweep.finish()
        assert listed() == len(bits()) == 150
        ui.send(signal.SIGINT, group=True)
        ui.finish(0, 130)


def test_a_full_disk_is_named_and_the_sweep_can_be_finished(folder):
    gdlab(grid(1, count=2))
    with Command(grid(1, count=300), through=["prlimit", f"--fsize={2**21}"]) as command:
        assert "disk is full" in command.finish(1).stderr
    assert 2 <= len(bits()) < 300
    gdlab(grid(1, count=300))
    assert len(bits()) == 300


def test_a_full_disk_for_the_workers_rows_is_named(folder):
    gdlab(grid(1, count=1))
    line = "sweep dataset=synthetic dataset.rows=50000 batch_size=1 parallel.n_jobs=2"
    with Command(line, through=["prlimit", f"--fsize={2**21}"]) as command:
        assert "TMPDIR" in command.finish(1).stderr


def test_a_read_only_folder_is_named(folder):
    folder.chmod(0o555)
    as_any_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    with Command(grid(1), through=as_any_user) as command:
        assert "read-only" in command.finish(2).stderr
    assert not any(folder.iterdir())


def test_moved_or_copied_outputs_open_and_leave_the_original_alone(folder, monkeypatch):
    gdlab(f"{grid(1, count=2)} tracking.uri=first/outputs/mlflow.db")
    original = files_of("first")
    shutil.copytree("first", "copy")
    Path("copy").rename("moved")
    monkeypatch.chdir("moved")
    assert [run["reused"] for run in answer(grid(1, count=3))["runs"]] == [True, True, False]
    assert files_of("../first") == {".." / path: content for path, content in original.items()}
    shutil.rmtree("../first")
    assert [run["verdict"] for run in answer("reproduce portland")["runs"]] == ["identical"] * 3


def test_a_deleted_experiment_comes_with_advice_that_works(folder):
    gdlab(grid(1, count=2))
    query("UPDATE experiments SET lifecycle_stage = 'deleted' WHERE name = 'portland'")
    assert "tracking.experiment=" in gdlab(grid(1, count=2), status=2).stderr
    assert len(answer(f"{grid(1, count=2)} tracking.experiment=again")["runs"]) == 2


def test_a_server_that_is_down_at_the_start_is_named(folder):
    port = free_port()
    with Command(f"{grid(1)} tracking.uri=http://me:{PASSWORD}@{HOST}:{port}") as command:
        assert f"{port} cannot be reached" in command.finish(1).stderr
        assert PASSWORD not in command.stderr
    assert not any(folder.iterdir())


def test_what_a_dying_server_missed_is_delivered_once_and_no_password_shows(folder, server):
    code = UserCode(folder)
    code.arm("hold")
    uri = server.uri.replace("//", f"//me:{PASSWORD}@")
    line = "sweep schedule=tripped l2=1000,0,1 tol=0 epochs=200 parallel.n_jobs=1 plots=false"
    line += f" tracking.experiment=dying tracking.uri={uri}"
    with Command(line, MLFLOW_HTTP_REQUEST_MAX_RETRIES=0) as command:
        command.reaches(code.held)
        server.kill()
        try:
            code.disarm()
            assert "next gdlab command" in command.finish(1).stderr
        finally:
            server.start()
        traces = [(command.stdout + command.stderr).encode(), *files_of("outputs").values()]
    again = gdlab(f"{line} --json")
    assert again.stdout.count('"reused": true') == 3
    with open_store(uri, create=False) as store:
        assert len(store.runs("dying")) == 3
    assert not list(folder.glob("outputs/spool/*/*.json"))
    traces += [again.output.encode(), *files_of(folder).values(), *files_of(server.folder).values()]
    assert not any(PASSWORD.encode() in trace for trace in traces)

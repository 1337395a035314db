"""Whole commands on stores that are shared, full, read-only, moved or gone."""

import multiprocessing
import os
import shutil
import signal
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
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


def forks(count):
    """Copies of this process, which need not import gdlab."""
    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"))


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_sweeps_started_together_in_an_empty_folder_store_each_run_once(folder):
    with forks(3) as processes:
        answers = processes.map(answer, [grid(1), grid(1), grid(101)])
    first, same, other = ({run["run_id"] for run in each["runs"]} for each in answers)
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

    with Command(f"ui --port {port} --no-browser") as ui, forks(4) as processes:
        ui.reaches(lambda: "Ctrl-C" in ui.stderr)
        sweeps = [processes.submit(answer, grid(first)) for first in (1, 31, 61, 91)]
        until(lambda: listed() and all(sweep.done() for sweep in sweeps))
        assert [len(sweep.result()["runs"]) for sweep in sweeps] == [60] * 4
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


def test_what_a_dying_server_missed_is_delivered_once_and_no_password_shows(folder, server, proxy):
    code = UserCode(folder)
    code.arm("hold")
    uri = proxy.uri.replace("//", f"//me:{PASSWORD}@")
    line = "sweep schedule=tripped l2=1000,0,1 tol=0 epochs=200 parallel.n_jobs=1 plots=false"
    line += f" tracking.experiment=dying tracking.uri={uri}"
    with Command(line, MLFLOW_HTTP_REQUEST_MAX_RETRIES=0) as command:
        command.reaches(code.held)
        proxy.kill()
        code.disarm()
        assert "next gdlab command" in command.finish(1).stderr
        proxy.start()
        traces = [(command.stdout + command.stderr).encode(), *files_of("outputs").values()]
    again = gdlab(f"{line} --json")
    assert again.stdout.count('"reused": true') == 3
    with open_store(uri, create=False) as store:
        assert len(store.runs("dying")) == 3
    assert not list(folder.glob("outputs/spool/*/*.json"))
    traces += [again.output.encode(), *files_of(folder).values(), *files_of(server.folder).values()]
    assert not any(PASSWORD.encode() in trace for trace in traces)

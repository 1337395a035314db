"""Sweeps on a real Dask cluster, whose processes work in another folder."""

import os
import signal
import socket

import pytest

from gdlab.study.parallel import cluster as backend
from gdlab.study.parallel import copies, executor
from gdlab.ui.server import HOST, free_port
from tests.command import answer, gdlab
from tests.faults.cluster import DaskCluster
from tests.faults.processes import Command, until
from tests.faults.stored import bits, run_ids
from tests.faults.user_code import UserCode, write_objective

HERE = "parallel.n_jobs=1 tracking.uri=here/outputs/mlflow.db"


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.scale(2)
    shared_cluster.take_arrivals()
    return shared_cluster


@pytest.fixture
def code(folder):
    return UserCode(folder)


def test_the_cluster_listens_only_on_loopback(cluster):
    processes = [cluster.scheduler, *cluster.workers]
    assert {link.laddr.ip for process in processes for link in process.net_connections()} == {HOST}


def test_each_worker_gets_the_rows_once_and_gives_the_same_bits(cluster, folder, monkeypatch):
    monkeypatch.setattr(executor, "ROUND_SECONDS", 0.02)
    line = "sweep dataset=synthetic dataset.rows=20000 batch_size=1 l2=0,0.1,1 seed=0,1 epochs=150 tol=0"
    gdlab(f"{line} {cluster.overrides}")
    arrivals = cluster.take_arrivals()
    assert arrivals.keys() == {worker.pid for worker in cluster.workers}  # And not the scheduler
    for kinds in arrivals.values():
        assert kinds.count("Examples") == 1
        assert kinds.count("LinearModel") <= 3
    gdlab(f"{line} {HERE}")
    assert bits() == bits("here")


@pytest.mark.parametrize("subject", ["batch_size=full epochs=200", "objective=bowl init=[1,2],[3,4]"])
def test_the_users_code_travels(subject, cluster, code):
    line = f"sweep optimizer=touchy schedule=tripped alpha=0.01,0.02 {subject}"
    gdlab(f"{line} {cluster.overrides}")
    gdlab(f"{line} {HERE}")
    assert bits() == bits("here")


def test_a_package_that_the_workers_lack_is_named(cluster, code, folder, monkeypatch):
    (folder / "site-packages").mkdir()
    (folder / "site-packages/only_here.py").write_text("SCALE = 2")
    monkeypatch.syspath_prepend(folder / "site-packages")
    (folder / "mine.py").write_text(
        "import only_here\ndef bowl(theta): return only_here.SCALE * theta[0] ** 2"
    )
    [run] = answer(f"sweep objective=bowl init=[1] {cluster.overrides}", status=1)["runs"]
    assert "No module named 'only_here'" in run["diagnosis"]


def test_ctrl_c_leaves_the_cluster_usable(cluster, folder):
    line = f"sweep dataset=diabetes batch_size=1 tol=0 {cluster.overrides}"
    with Command(f"{line} epochs=5,1000000000 seed=0,1") as command:
        command.reaches(run_ids)
        command.send(signal.SIGINT, group=True)
        assert "kept; run the same command again" in command.finish(130).stderr
    assert answer(f"{line} epochs=6")["runs"][0]["epochs"] == 6


@pytest.mark.parametrize("moment", ["before the rows", "in mid-run"])
def test_a_stopped_worker_has_its_runs_handed_on(moment, cluster, folder, monkeypatch):
    monkeypatch.setattr(backend, "HEARTBEAT_SECONDS", 1.5)
    monkeypatch.setattr(executor, "ROUND_SECONDS", 0.02)
    stopped, send = [], backend.scatter

    def stop_first_worker(client, item, worker):
        if not stopped:
            stopped.append(cluster.worker_at(worker))
            stopped[0].suspend()
        return send(client, item, worker)

    monkeypatch.setattr(copies if moment == "before the rows" else backend, "scatter", stop_first_worker)
    line = "sweep dataset=diabetes batch_size=1 seed=0,1 epochs=50 tol=0"
    try:
        said = gdlab(f"{line} {cluster.overrides}").stderr
    finally:
        stopped[0].resume()
    assert "has fallen silent" in said
    assert "died" not in said
    gdlab(f"{line} {HERE}")
    assert bits() == bits("here")
    until(cluster.hears_all)


@pytest.mark.parametrize("library", ["CDLL", "PyDLL"])
def test_a_busy_worker_is_waited_for(library, cluster, folder, monkeypatch):
    """A call through PyDLL holds Python's lock, and so stops the heartbeat of any worker that makes it."""
    monkeypatch.setattr(backend, "HEARTBEAT_SECONDS", 1.5)
    source = f"""
import ctypes, os
def slow(theta):
    if os.getpid() != {os.getpid()} and theta[0] == 7:
        ctypes.{library}(None).usleep(2_300_000)
    return float(theta @ theta)
"""
    write_objective(folder, "slow", source)
    result = gdlab(f"sweep objective=slow init=[7] alpha=0.25 {cluster.overrides}")
    assert "1/1" in result.stdout
    assert "died" not in result.stderr
    assert library == "PyDLL" or "silent" not in result.stderr
    until(cluster.hears_all)


def test_a_killed_worker_costs_no_run_and_no_bit(cluster, code):
    code.arm("hold")
    line = "sweep dataset=diabetes batch_size=32 schedule=tripped alpha=0.01,0.02 seed=0,1 tol=0 epochs=50"
    with Command(f"{line} {cluster.overrides}") as command:
        os.kill(command.reaches(code.held)[0], signal.SIGKILL)
        code.disarm()
        assert "A worker process died" in command.finish().stderr
    gdlab(f"{line} {HERE}")
    assert bits() == bits("here")


def test_a_run_that_crashes_its_workers_fails_alone(cluster, code):
    code.arm("crash")
    with Command(f"sweep objective=bowl init=[-3],[1] alpha=0.1 {cluster.overrides} --json") as command:
        until(lambda: all(worker.poll() is not None for worker in cluster.workers))
        cluster.scale(1)
        assert [run["outcome"] for run in command.runs(status=1)] == ["failed", "converged"]


def test_a_scheduler_without_workers_is_waited_for_and_its_death_explained(folder, tmp_path_factory):
    line = "sweep dataset=diabetes batch_size=1 tol=0 epochs=5,1000000000"
    with (
        DaskCluster(tmp_path_factory.mktemp("doomed")) as cluster,
        Command(f"{line} {cluster.overrides}") as command,
    ):
        command.reaches(lambda: "has no workers. Waiting" in command.stderr)
        cluster.scale(1)
        finished = command.reaches(run_ids)
        cluster.scheduler.kill()
        assert "no longer answers. Finished runs are kept" in command.finish(1).stderr
    assert run_ids() == finished


@pytest.mark.parametrize("kind", ["refusing", "silent", "malformed"])
def test_an_unreachable_scheduler_is_named_and_nothing_is_written(kind, folder, monkeypatch):
    monkeypatch.setattr(backend, "CONNECT_SECONDS", 0.2)
    with socket.create_server((HOST, 0)) as silent:
        port = {"refusing": free_port(), "silent": silent.getsockname()[1], "malformed": "port"}[kind]
        result = gdlab(f"sweep parallel.backend=dask parallel.address=tcp://{HOST}:{port}", status=2)
    assert f"No Dask scheduler answers at tcp://{HOST}:{port}" in result.stderr
    assert not any(folder.iterdir())

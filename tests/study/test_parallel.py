"""How work is spread over this machine, which never changes a run's bits."""

import pickle
import time
from contextlib import ExitStack

import pytest

from gdlab.config.harness import Parallelism
from gdlab.config.problems import Workbench
from gdlab.config.request import compose_points, make_request
from gdlab.study import backends, execution
from gdlab.study.execution import Executor
from gdlab.study.jobs import make_jobs
from gdlab.study.watcher import Watcher
from gdlab.study.worker import Order, pickled, work
from tests.command import answer, gdlab
from tests.faults.processes import Command
from tests.faults.stored import bits
from tests.faults.user_code import write_objective

# Wide enough for BLAS to use its threads, and long enough for a shared file.
DATA = "dataset=synthetic dataset.rows=3000 dataset.columns=150 schedule=cosine epochs=40 tol=1e-3"
GRID = f"sweep {DATA} optimizer=gd,adam batch_size=1,32,full alpha_scale=0.3,1,100 l2=0,0.1"


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("one-process")
    gdlab(f"{GRID} parallel.n_jobs=1 tracking.uri={folder}/outputs/mlflow.db")
    assert len(bits(folder)) == 36
    return bits(folder)


@pytest.fixture
def rounds(monkeypatch):
    """The orders of each round that goes to two workers, whose work is done here."""
    sent = []

    def run(_, orders):
        sent.append([])
        for order in orders:
            sent[-1].append(order)
            yield work(order)

    monkeypatch.setattr(backends, "cpu_count", lambda: 2)
    monkeypatch.setattr(backends.Local, "run", run)
    return sent


def jobs_of(line):
    return make_jobs(make_request(compose_points(line.split(), None, sweep=True)).configs, Workbench())


def test_a_run_alone_has_the_bits_that_it_has_in_a_sweep(expected, folder):
    for point in ("batch_size=1", "optimizer=adam batch_size=32 l2=0.1", "alpha_scale=100"):
        gdlab(f"run {DATA} {point} plots=false")
    assert len(bits().items() & expected.items()) == 3


@pytest.mark.parametrize(("n_jobs", "threads"), [(1, 1), (3, 4)])
def test_workers_and_blas_threads_change_no_bit(n_jobs, threads, expected, folder):
    with Command(f"{GRID} parallel.n_jobs={n_jobs}", OPENBLAS_NUM_THREADS=threads) as command:
        command.finish()
    assert bits() == expected


def test_runs_that_span_many_rounds_have_the_same_bits(expected, folder, monkeypatch):
    monkeypatch.setattr(execution, "ROUND_SECONDS", 0)
    gdlab(f"sweep {DATA} optimizer=adam batch_size=1,32 alpha_scale=0.3,1 parallel.n_jobs=2")
    assert len(bits().items() & expected.items()) == 4


def test_workers_import_neither_mlflow_nor_hydra(folder):
    write_objective(
        folder,
        "spy",
        "import os, sys\n"
        "PARENT = os.getpid()\n"
        "def spy(theta):\n"
        "    if os.getpid() != PARENT:\n"
        "        raise ValueError(' '.join(sys.modules))\n"
        "    return theta[0] ** 2\n",
    )
    [run] = answer("sweep objective=spy init=[1] parallel.n_jobs=2", status=1)["runs"]
    modules = set(run["diagnosis"].split())
    assert "gdlab.study.worker" in modules
    assert not modules & {"mlflow", "hydra", "omegaconf", "matplotlib", "gdlab.tracking"}


@pytest.mark.parametrize(("n_jobs", "in_workers"), [(-1, False), (1, False), (2, True)])
def test_little_work_goes_to_workers_only_if_they_are_asked_for(n_jobs, in_workers, rounds, folder):
    gdlab(f"sweep alpha=0.1,0.2 parallel.n_jobs={n_jobs}")
    assert bool(rounds) == in_workers


@pytest.mark.parametrize(
    ("grid", "groups"),
    [
        ("batch_size=1 alpha=logspace(1e-4,1e-3,8)", [4, 4]),
        ("batch_size=1 alpha=1e-3 seed=0,1,2", [1, 1, 1]),
        ("batch_size=full,1 alpha=logspace(1e-4,1e-3,8)", [4, 4, 8]),
    ],
)
def test_long_work_soon_goes_to_workers_in_groups_that_take_turns(grid, groups, rounds, monkeypatch):
    monkeypatch.setattr(execution, "ROUND_SECONDS", 0)
    jobs, started = jobs_of(f"dataset=diabetes tol=0 epochs=1000000000 {grid}"), time.monotonic()
    with ExitStack() as resources:
        for _ in Executor(Parallelism(), resources, Watcher()).compute(jobs):
            assert time.monotonic() - started < 60
            if len(advanced(rounds)) == len(groups):
                break
    assert sorted(map(len, advanced(rounds))) == groups


def advanced(rounds):
    """The groups that were sent, each as its runs' numbers."""
    return {tuple(getattr(order.runs, "plans", order.runs)) for orders in rounds for order in orders}


def test_batch_descent_sends_workers_only_the_first_rows(rounds):
    jobs = jobs_of("dataset=synthetic dataset.rows=100000 alpha=0.1,0.2")
    with ExitStack() as resources:
        endings = [e for some in Executor(Parallelism(2), resources, Watcher()).compute(jobs) for e in some]
    assert [result.convergence.seconds > 0 for _, result in endings] == [True, True]
    [sample] = {order.examples for orders in rounds for order in orders}
    assert sample.count < 100_000
    assert (sample.rows == jobs[0].site.examples.rows[: sample.count]).all()


def test_a_worker_puts_unpickled_arrays_back_on_cache_lines():
    [job] = jobs_of("dataset=diabetes batch_size=1 epochs=1")
    order = pickle.loads(pickled(Order(0, job.site.problem, job.site.examples, {0: job.plan}, deadline=0)))
    assert work(order).failure is None
    arrays = (order.examples.rows, order.problem.rows, order.problem.free, order.problem.penalty)
    assert [array.ctypes.data % 64 for array in arrays] == [0] * 4

"""How work is spread over this machine, which never changes a run's bits."""

import pickle
import time
from contextlib import ExitStack

import pytest

from gdlab.config.harness import Parallelism
from gdlab.config.request import compose_points, parse_points
from gdlab.core.descent.driver import Group
from gdlab.jobs.job import make_jobs
from gdlab.jobs.loading import ProblemLoader
from gdlab.study.parallel import executor, pool
from gdlab.study.parallel.executor import Executor
from gdlab.study.parallel.worker import Task, pickled, work
from gdlab.study.progress import Progress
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
    """The tasks of each round that goes to two workers, whose work is done here."""
    sent = []

    def run(_, tasks):
        sent.append([])
        for task in tasks:
            sent[-1].append(task)
            yield work(task)

    monkeypatch.setattr(pool, "cpu_count", lambda: 2)
    monkeypatch.setattr(pool.Local, "run", run)
    return sent


def jobs_of(line):
    return make_jobs(parse_points(compose_points(line.split(), sweep=True))[0], ProblemLoader())


def test_a_run_alone_has_the_bits_that_it_has_in_a_sweep(expected, folder):
    for point in ("batch_size=1", "optimizer=adam batch_size=32 l2=0.1", "alpha_scale=100"):
        gdlab(f"run {DATA} {point} plots=false")
    assert len(bits().items() & expected.items()) == 3


def test_workers_and_blas_threads_change_no_bit(expected, folder):
    with Command(f"{GRID} parallel.n_jobs=3", OPENBLAS_NUM_THREADS=4) as command:
        command.finish()
    assert bits() == expected


def test_runs_that_span_many_rounds_have_the_same_bits(expected, folder, monkeypatch):
    monkeypatch.setattr(executor, "ROUND_SECONDS", 0)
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
    assert "gdlab.study.parallel.worker" in modules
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
    monkeypatch.setattr(executor, "ROUND_SECONDS", 0)
    jobs, started = jobs_of(f"dataset=diabetes tol=0 epochs=1000000000 {grid}"), time.monotonic()
    with ExitStack() as resources:
        for _ in Executor(Parallelism(), resources, Progress()).compute(jobs):
            assert time.monotonic() - started < 60
            if len(advanced(rounds)) == len(groups):
                break
    assert sorted(map(len, advanced(rounds))) == groups


def advanced(rounds):
    """The groups that were sent, each as its runs' numbers."""
    return {tuple(task.group.plans) for tasks in rounds for task in tasks}


def test_batch_descent_sends_workers_only_the_first_rows(rounds):
    jobs = jobs_of("dataset=synthetic dataset.rows=100000 alpha=0.1,0.2")
    with ExitStack() as resources:
        endings = [e for some in Executor(Parallelism(2), resources, Progress()).compute(jobs) for e in some]
    assert [result.convergence.seconds > 0 for _, result in endings] == [True, True]
    [sample] = {task.examples for tasks in rounds for task in tasks}
    assert sample.count < 100_000
    assert (sample.rows == jobs[0].problem.examples.rows[: sample.count]).all()


def test_a_worker_puts_unpickled_arrays_back_on_cache_lines():
    [job] = jobs_of("dataset=diabetes batch_size=1 epochs=1")
    task = pickle.loads(
        pickled(Task(0, job.problem, job.problem.examples, Group(job.problem, {0: job.plan}), deadline=0))
    )
    assert work(task).failure is None
    arrays = (task.examples.rows, task.problem.quadratic.rows, task.problem.quadratic.penalty)
    assert [array.ctypes.data % 64 for array in arrays] == [0] * 3

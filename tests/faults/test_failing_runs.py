"""Workers that are killed, and user code that raises or crashes."""

import os
import signal

import pytest

from tests.command import answer, gdlab
from tests.faults.processes import Command
from tests.faults.stored import bits, query
from tests.faults.user_code import UserCode

SCHEDULE = "sweep schedule=tripped alpha=0.005,0.01,0.02 tol=0 epochs=200"
OBJECTIVE = "sweep objective=bowl init=[1],[2],[-3] alpha=0.1"


@pytest.fixture
def code(folder):
    return UserCode(folder)


def failures(runs):
    return [run["diagnosis"] if run["outcome"] == "failed" else None for run in runs]


@pytest.mark.parametrize(
    ("line", "fault", "cause"),
    [
        (f"{SCHEDULE} parallel.n_jobs=2", "raise", "mine.py, line 7 (`helper.trip()`): ZeroDivisionError"),
        (f"{OBJECTIVE} parallel.n_jobs=1", "exit", "SystemExit: tripped"),
        (OBJECTIVE, "crash", "worker process died (SIGSEGV"),
    ],
)
def test_a_run_that_fails_spares_the_others_and_is_computed_again(line, fault, cause, code):
    code.arm(fault)
    with Command(f"{line} --json") as command:
        *others, failure = failures(command.runs(status=1))
        assert others == [None, None]
        assert cause in failure
        assert command.stderr.count(failure) == 1
    diagnoses = "SELECT value FROM tags JOIN runs USING (run_uuid) WHERE key = 'gdlab.diagnosis'"
    assert query(f"{diagnoses} AND status = 'FAILED'") == [(failure,)]

    code.disarm()
    assert [run["reused"] for run in answer(f"{line} parallel.n_jobs=1")["runs"]] == [True, True, False]
    assert len(bits()) == 3


def test_a_crash_of_the_only_run_left_spares_the_command(code):
    code.arm("crash")
    [failure] = failures(answer("run objective=bowl init=[-3] alpha=0.1", status=1)["runs"])
    assert "worker process died" in failure


def test_a_failure_of_a_compiled_rule_shows_while_the_others_go_on(code):
    line = "sweep optimizer=touchy schedule=inverse_time alpha=0.031,0.02 tol=0 epochs=10000000000"
    with Command(line) as command:
        command.reaches(lambda: "ValueError: this α is not to my taste" in command.stderr)
        command.reaches(lambda: query("SELECT status FROM runs") == [("FAILED",)])
        assert command.process.poll() is None


def test_a_killed_worker_costs_no_run_and_no_bit(code, folder):
    code.arm("hold")
    with Command(SCHEDULE) as command:
        [worker] = command.reaches(code.held)
        os.kill(worker, signal.SIGKILL)
        code.disarm()
        assert "A worker process died (SIGKILL" in command.finish().stderr
    gdlab(f"{SCHEDULE} parallel.n_jobs=1 tracking.uri=calm/outputs/mlflow.db")
    assert bits() == bits("calm")
    assert len(bits()) == 3


def test_code_that_cannot_travel_is_explained(code, folder):
    (folder / "mine.py").write_text(
        "import threading\nLOCK = threading.Lock()\n"
        "def bowl(theta):\n    with LOCK:\n        return theta[0] ** 2\n"
    )
    with Command(OBJECTIVE) as command:
        assert "cannot pickle '_thread.lock'" in command.finish(1).stderr
        assert "parallel.n_jobs=1" in command.stderr

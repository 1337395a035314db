"""Ctrl-C, SIGTERM and kill -9."""

from signal import SIGINT, SIGKILL, SIGTERM

import pytest

from tests.command import answer
from tests.faults.processes import Command
from tests.faults.stored import run_ids
from tests.faults.strikes import Strike, survive, undisturbed_bits
from tests.faults.user_code import UserCode, write_objective

SHORT_AND_ENDLESS = "sweep dataset=diabetes batch_size=1 alpha=1e-3 tol=0 epochs=5,1000000000"


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return undisturbed_bits(tmp_path_factory.mktemp("undisturbed"))


@pytest.mark.parametrize(
    "strike",
    [
        Strike("creating the store", number=SIGKILL),
        Strike("sharing rows", number=SIGKILL, group=True),
        Strike("writing", number=SIGKILL),
        Strike("writing", number=SIGINT, group=True),
    ],
    ids=str,
)
def test_a_sweep_that_is_struck_can_be_finished(strike, folder, expected):
    _, kept = survive(strike, folder, expected)
    assert kept < len(expected)


@pytest.mark.parametrize("moment", ["importing", "compiling", "starting workers"])
def test_ctrl_c_before_any_run_ends_quietly(moment, folder):
    cache = {"NUMBA_CACHE_DIR": folder / "compiled"} if moment == "compiling" else {}
    with Command(f"{SHORT_AND_ENDLESS} parallel.n_jobs=2", **cache) as command:
        begun = {
            "importing": lambda: "numpy" in str(command.process.memory_maps()),
            "compiling": lambda: any(folder.glob("compiled/*/*.nbc")),
            # Python is up, and would answer Ctrl-C with a traceback.
            "starting workers": lambda: any("numpy" in str(w.memory_maps()) for w in command.workers()),
        }
        command.reaches(begun[moment])
        command.send(SIGINT, group=True)
        assert command.finish(130).stderr.startswith("Interrupted.")


@pytest.mark.parametrize(("number", "group", "n_jobs"), [(SIGINT, True, 1), (SIGTERM, False, 2)])
def test_a_long_run_is_cut_short_and_the_finished_one_kept(number, group, n_jobs, folder):
    with Command(f"{SHORT_AND_ENDLESS} parallel.n_jobs={n_jobs}") as command:
        finished = command.reaches(run_ids)
        assert command.stop(number, group) < 2
        message = "Interrupted. 1 finished run is kept; run the same command again to go on.\n"
        assert command.finish(130).stderr == message
    assert run_ids() == finished


def test_runs_not_yet_written_are_kept_and_only_the_rest_is_computed(folder):
    code = UserCode(folder)
    code.arm("hold")
    # Each l2 is a problem of its own, and α = auto is small with the first two.
    line = "sweep schedule=tripped l2=1000,500,0 tol=0 epochs=200 parallel.n_jobs=1"
    with Command(line) as command:
        command.reaches(code.held)
        command.send(SIGINT, group=True)
        assert "2 finished runs are kept" in command.finish(130).stderr
    code.disarm()
    assert [run["reused"] for run in answer(line)["runs"]] == [True, True, False]


def test_a_swallowed_ctrl_c_still_ends_the_command(folder):
    write_objective(
        folder,
        "deaf",
        "import contextlib, pathlib, time\n"
        "def deaf(theta):\n"
        "    while True:\n"
        "        with contextlib.suppress(KeyboardInterrupt):\n"
        "            pathlib.Path('listening').touch()\n"
        "            time.sleep(1000)\n",
    )
    with Command("run objective=deaf init=[1]") as command:
        command.reaches((folder / "listening").exists)
        command.send(SIGINT, group=True)
        assert "same command again" in command.finish(130).stderr

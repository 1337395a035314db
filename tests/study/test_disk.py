"""A sweep is refused if its runs cannot fit on the disk, and only then."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from gdlab.study import disk
from tests.command import answer, gdlab
from tests.faults.stored import run_ids

GRID = "sweep epochs=400 parallel.n_jobs=1 'alpha=logspace(0.5,0.9,40)'"
"""With tol=0, each run writes about 40 kB; otherwise it soon stops."""


@pytest.fixture
def free(folder, monkeypatch):
    def leave(size):
        monkeypatch.setattr(disk.shutil, "disk_usage", lambda _: SimpleNamespace(free=size))

    monkeypatch.setattr(disk, "PILOT_RUNS", 8)
    return leave


def used():
    return sum(path.stat().st_size for path in Path("outputs").rglob("*"))


def test_a_sweep_that_cannot_fit_is_refused_with_a_low_but_close_estimate(free):
    free(100_000)
    message = " ".join(gdlab(f"{GRID} tol=0", status=2).stderr.split())
    assert "0.1 MB free" in message
    assert len(run_ids()) == 8
    free(10**12)
    before = used()
    assert "8 reused" in gdlab(f"{GRID} tol=0").stdout
    estimate = 1e6 * float(re.search(r"writes ([\d.]+) MB", message)[1])
    assert (used() - before) / 4 < estimate < used() - before
    free(100_000)
    assert "40 reused" in gdlab(f"{GRID} tol=0").stdout


def test_runs_that_stop_early_need_less_room_and_keep_their_order(free):
    free(800_000)
    gdlab(f"{GRID} tol=0 tracking.experiment=long", status=2)
    alphas = [run["alpha"] for run in answer(f"{GRID} tol=0.1")["runs"]]
    assert alphas == sorted(set(alphas))
    assert len(alphas) == 40


@pytest.mark.parametrize(
    "idle", ["'seed=range(60)'", "'batch_size=range(100,160)'", "'dataset.seed=range(60)'"]
)
def test_points_that_give_one_run_count_once(free, idle):
    free(100_000)
    gdlab(f"sweep epochs=400 tol=0 alpha=0.5 {idle}")
    assert len(run_ids()) == 1

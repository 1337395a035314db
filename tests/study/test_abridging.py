"""What a large sweep keeps of each run."""

from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gdlab.core.descent.history import History
from gdlab.jobs import parts
from gdlab.records import names
from gdlab.records.abridging import MOST_ROWS, abridged
from gdlab.study import ledger
from gdlab.tracking import lookup, open_store
from tests.command import answer, gdlab


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(MOST_ROWS + 1, 20_000), st.sampled_from([1, 500]))
def test_a_history_keeps_its_ends_and_the_worst_between_its_rows(rows, stride):
    checks, gaps = np.arange(rows) * stride, np.random.default_rng(rows).random(rows)
    whole = History(checks, checks / 4, checks, gaps, gaps, gaps, gaps, None, gaps[:, None], has_gap=True)
    short = abridged(whole)
    kept = short.check // stride
    assert len(kept) <= MOST_ROWS
    assert {0, gaps.argmax(), rows - 1} <= set(kept)
    assert short.theta[:, 0].tolist() == gaps[kept].tolist()
    assert short.worst_distance.tolist() == [part.max() for part in np.split(gaps, kept[:-1] + 1)]


def test_a_large_sweep_is_small_and_gives_the_same_answers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sweep = "sweep batch_size=1,3,full checks_per_epoch=2 epochs=5000 alpha=0.002,0.02"
    gdlab(f"{sweep} tracking.experiment=whole tracking.uri=whole/runs.db")
    monkeypatch.setattr(ledger, "_LARGE_SWEEP", 2)
    gdlab(sweep)

    assert max(file.stat().st_size for file in Path("outputs").rglob("history.csv")) < 60_000
    assert max(file.stat().st_size for file in Path("whole").rglob("history.csv")) > 500_000
    assert {run["verdict"] for run in answer("reproduce portland")["runs"]} == {"identical"}
    for tol in (1e-5, 3e-5, 7e-4):
        short, whole = (
            answer(f"compare --tol {tol} {uri}")["ranking"] for uri in ("", "--uri whole/runs.db")
        )
        for name in ("epochs", "updates"):
            assert [row[name] for row in short] == [row[name] for row in whole]
    with open_store(None, create=False) as store:
        for run in lookup.read_runs(store, "portland"):
            steps = sorted(store.curve_steps(run.id, names.CURVES["gap"]))
            assert steps == sorted(store.curve_steps(run.id, names.EPOCH))
            assert (steps[-1], len(steps) < 135) == (lookup.read_history(store, run).check[-1], True)
        damaged = next(run.id for run in lookup.read_runs(store, "portland") if run.abridged)
    next(Path("outputs").rglob(f"{damaged}/**/gaps.npz")).write_bytes(b"PK\3\4")
    assert "gaps.npz" in str(answer("compare --tol 1e-4"))
    gdlab(sweep)
    assert "gaps.npz" not in str(answer("compare --tol 1e-4"))


def test_the_first_part_of_a_large_sweep_is_abridged_too(folder, monkeypatch):
    monkeypatch.setattr(ledger, "_LARGE_SWEEP", 2)
    monkeypatch.setattr(parts, "PART_BYTES", 0)
    gdlab("sweep l2=0,0.1,0.2 tol=0 epochs=400 parallel.n_jobs=1")
    assert len(list(folder.rglob("gaps.npz"))) == 3

"""Stored runs are reused until the data or the code changes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mlflow import MlflowClient

import gdlab
from tests.command import answer

pytestmark = pytest.mark.usefixtures("folder")


def reused(line):
    return [run.reused for run in gdlab.sweep(line)]


def ranked_ids():
    return {run_id for entry in answer("compare")["ranking"] for run_id in entry["run_ids"]}


def test_a_repeated_sweep_computes_nothing_and_a_wider_one_only_the_new_points():
    first = answer("sweep alpha=0.1,0.3")["runs"]
    again = answer("sweep alpha=0.1,0.3")["runs"]
    assert again == [run | {"reused": True} for run in first]
    wider = answer("sweep alpha=0.1,0.2,0.3")
    assert [run["reused"] for run in wider["runs"]] == [True, False, True]
    assert [entry["alpha"] for entry in wider["ranking"]] == [0.3, 0.2, 0.1]


def test_only_settings_that_affect_the_result_count():
    gdlab.sweep("alpha=0.2")
    assert reused("alpha=0.1 alpha_scale=2 seed=5 shuffle=false checks_per_epoch=9 epochs=10000") == [True]
    changes = "tol=1e-5 patience=6 l2=0.1 average=true init=[1,0,0] schedule.warmup=1 optimizer=sequential"
    for change in f"{changes} dataset.normalize=false dataset.intercept=false dataset.degree=2".split():
        assert reused(f"alpha=0.2 {change}") == [False], change


def test_reuse_can_be_declined_and_deleted_runs_are_computed_again(folder):
    gdlab.sweep("alpha=0.1")
    (fresh,) = gdlab.sweep("alpha=0.1 reuse=false")
    assert (fresh.reused, ranked_ids()) == (False, {fresh.run_id})
    (other,) = gdlab.sweep("alpha=0.2")
    MlflowClient(f"sqlite:///{folder}/outputs/mlflow.db").delete_run(other.run_id)
    assert reused("alpha=0.1,0.2") == [True, False]


def test_edited_data_is_computed_again_and_outdated_runs_do_not_compete(folder):
    def sweep(last, alphas="0.1,0.5"):
        (folder / "d.csv").write_text(f"x,y\n1,3\n2,5\n3,{last}\n")
        return gdlab.sweep(f"dataset=file dataset.path=d.csv alpha={alphas}")

    first, edited = sweep(8), sweep(9, "0.1,0.3")
    assert not any(run.reused for run in edited)
    assert ranked_ids() == {run.run_id for run in edited}
    assert all(run.reused for run in sweep(8))
    assert ranked_ids() == {run.run_id for run in first}


def test_an_edit_to_the_solver_is_computed_again(folder):
    (before,) = gdlab.sweep("objective=parabola schedule=step")
    root = Path(gdlab.__file__).parents[1]
    for name in ("gdlab", "conf"):
        shutil.copytree(root / name, folder / "copy" / name, ignore=shutil.ignore_patterns("__pycache__"))
    schedules = folder / "copy/gdlab/core/schedules.py"
    schedules.write_text(schedules.read_text().replace("alpha * factor **", "alpha / 2 * factor **"))
    line = [sys.executable, "-m", "gdlab", "sweep", "objective=parabola", "schedule=step"]
    subprocess.run(
        line, env=os.environ | {"PYTHONPATH": str(folder / "copy")}, check=True, capture_output=True
    )
    (entry,) = answer("compare")["ranking"]
    assert entry["run_ids"] != [before.run_id]
    assert entry["epochs"] > before.convergence["epochs"]

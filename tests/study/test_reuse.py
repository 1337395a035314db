"""Stored runs are reused until the data or the code changes."""

import json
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


def test_gdlabs_own_code_counts_by_its_numerics_version_and_not_by_its_text(folder):
    line = "objective=himmelblau init=random alpha=0.005"
    gdlab.sweep(f"{line} seed=0,1")
    root = Path(gdlab.__file__).parents[1]
    for name in ("gdlab", "conf"):
        shutil.copytree(root / name, folder / "copy" / name, ignore=shutil.ignore_patterns("*.nb?"))

    def with_the_copy(command):
        words = [sys.executable, "-m", "gdlab", *command.split(), "--json"]
        return json.loads(
            subprocess.check_output(words, env=os.environ | {"PYTHONPATH": str(folder / "copy")})
        )

    with (folder / "copy/gdlab/core/rules.py").open("a") as rules:
        rules.write("# A comment\n")
    assert [run["reused"] for run in with_the_copy(f"sweep {line} seed=1,2")["runs"]] == [True, False]
    assert [len(entry["run_ids"]) for entry in answer("compare")["ranking"]] == [3]

    with (folder / "copy/gdlab/version.py").open("a") as version:
        version.write("NUMERICS += 1\n")
    later = with_the_copy(f"sweep {line} seed=1")
    assert not later["runs"][0]["reused"]
    assert "3 outdated runs are set aside: this version of gdlab computes them differently." in later["notes"]


def test_a_run_predicts_with_its_own_preprocessing(folder):
    (folder / "d.csv").write_text("x,y\n1,3\n2,5\n4,9\n")
    (folder / "new.csv").write_text("x,note\n,a\n3,b\n")
    runs = [
        gdlab.run(f"dataset=file dataset.path=d.csv dataset.missing={how} plots=false")
        for how in ("drop", "median")
    ]
    predicted = [answer(f"predict {run.run_id} --input new.csv")["predictions"][0] for run in runs]
    assert predicted == [None, pytest.approx(5)]
    assert len(answer("compare")["ranking"]) == 1


def test_infinities_are_told_apart_and_reproduce(folder, no_workers):
    (folder / "mine.py").write_text(
        "def capped(alpha, clock, cap):\n    return alpha if cap and cap > 0 else alpha / 2\n"
    )
    runs = answer(
        "sweep schedule.function=mine.py:capped +schedule.cap=inf,-inf,nan,null alpha=0.2 parallel.n_jobs=1"
    )["runs"]
    assert [run["config"]["schedule"]["cap"] for run in runs] == [".inf", "-.inf", ".nan", None]
    assert [run["convergence"]["epochs"] for run in runs] == [125, 252, 252, 252]
    assert len(answer("compare")["ranking"]) == 4
    assert {run["verdict"] for run in answer("reproduce portland --trust")["runs"]} == {"identical"}
    (saved,) = folder.glob(f"outputs/**/{runs[0]['run_id']}/config.yaml")
    assert [(run["verdict"], run["changes"]) for run in answer(f"reproduce {saved} --trust")["runs"]] == [
        ("identical", [])
    ]

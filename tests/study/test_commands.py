"""run, sweep, inspect, list and predict, as a user calls them."""

import io
import json
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from mlflow import MlflowClient
from numpy.testing import assert_allclose

import gdlab as api
from tests.command import answer, gdlab
from tests.samples import DIABETES, PORTLAND

pytestmark = pytest.mark.usefixtures("folder")


def client(folder):
    return MlflowClient(f"sqlite:///{folder}/outputs/mlflow.db")


def test_the_lectures_run_and_what_mlflow_holds_of_it(folder):
    (run,) = answer("run alpha=0.01 epochs=400 tol=0")["runs"]
    assert_allclose(run["theta_normalized"], [294.860346, 47.973224, 24.359729], atol=1e-6)
    assert_allclose([run["cost"], run["optimum_cost"]], [130.771971, 98.875955], atol=1e-6)
    assert (run["features"], run["convergence"], run["reused"]) == (["size", "bedrooms"], None, False)

    mlflow = client(folder)
    stored = mlflow.get_run(run["run_id"])
    assert stored.info.status == "FINISHED"
    assert mlflow.get_experiment(stored.info.experiment_id).name == "portland"
    assert [stored.data.metrics[f"theta/{j}"] for j in ("intercept", "size", "bedrooms")] == run["theta"]
    assert (
        stored.data.params.items() >= {"alpha": "0.01", "optimizer.name": "gd", "batch_size": "full"}.items()
    )
    assert not [key for key in stored.data.params if key.startswith(("tracking", "parallel"))]
    assert stored.data.tags["mlflow.note.content"].startswith("**Ran its 400 epochs.**")
    curve = {point.step: point.value for point in mlflow.get_metric_history(run["run_id"], "curve/cost")}
    assert len(curve) <= 300
    assert (curve[0], curve[400]) == (pytest.approx(47613.875), run["cost"])

    (artifacts,) = folder.glob(f"outputs/**/{run['run_id']}")
    assert {file.path for file in mlflow.list_artifacts(run["run_id"])} == {
        "config.yaml",
        "result.json",
        "history.csv",
        "run.png",
    }
    assert yaml.safe_load((artifacts / "config.yaml").read_text()) == run["config"]
    history = pd.read_csv(artifacts / "history.csv", converters={"cost": float})
    assert (
        history["cost"].tolist() == api.solve(*PORTLAND, alpha=0.01, epochs=400, tol=0).history.cost.tolist()
    )


def test_a_converged_run_has_its_times_and_decades(folder):
    (run,) = answer("run plots=false")["runs"]
    metrics = client(folder).get_run(run["run_id"]).data.metrics
    assert metrics["convergence/epochs"] == metrics["convergence/updates"] == run["decades"]["1e-6"] == 43
    assert min(metrics["convergence/seconds"], metrics["final/seconds"]) > 0
    assert run["decades"]["1e-3"] == api.solve(*PORTLAND, tol=1e-3).convergence.epochs
    assert "Converged in 43 epochs." in gdlab("run").stdout


def test_a_thinned_curve_keeps_its_worst_point(folder):
    (run,) = answer("run optimizer=adam init=[300,50,20] tol=0 epochs=9000 plots=false")["runs"]
    curve = client(folder).get_metric_history(run["run_id"], "curve/gap")
    whole = api.solve(*PORTLAND, optimizer="adam", init=[300, 50, 20], tol=0, epochs=9000).history.gap
    assert 150 < len(curve) <= 300
    assert max(point.value for point in curve) == whole.max()


def test_a_sweep_runs_each_distinct_run_once_with_the_bits_of_solve():
    runs = answer("sweep dataset=diabetes batch_size=8,442,1000,full alpha=0.01 seed=0,1 epochs=1e1")["runs"]
    assert [(run["config"]["batch_size"], run["config"]["seed"]) for run in runs] == [
        (8, 0),
        (8, 1),
        (442, 0),
    ]
    for run in runs:
        own = {key: run["config"][key] for key in ("batch_size", "seed", "alpha", "epochs")}
        assert run["theta"] == api.solve(*DIABETES, **own).theta.tolist()
    assert len(answer("run -m optimizer=sgd shuffle=false seed=0,1 epochs=3")["runs"]) == 1
    assert len(answer("sweep init=random seed=0,1")["runs"]) == 2


def test_shorthands_are_recorded_as_gd():
    runs = api.sweep("dataset=diabetes optimizer=batch,sgd,minibatch epochs=2")
    assert [(run.config["optimizer"]["name"], run.config["batch_size"]) for run in runs] == [
        ("gd", "full"),
        ("gd", 1),
        ("gd", 32),
    ]
    assert api.run(["dataset=diabetes", "batch_size=32", "epochs=2"]).run_id == runs[2].run_id


def test_inspect(folder):
    found = answer("inspect alpha=0.1")
    assert (found["rows"], found["rank"], found["max_stable_alpha"]) == (
        8,
        3,
        pytest.approx(1.115261, abs=1e-6),
    )
    assert found["predicted_epochs"] == api.solve(*PORTLAND, alpha=0.1).convergence.epochs
    assert found["best_epochs"] == api.solve(*PORTLAND, alpha=found["best_alpha"]).convergence.epochs
    assert "which this α is not" in gdlab("inspect alpha=2").stdout
    assert answer("inspect objective=himmelblau")["optimum_theta"] is None
    assert not list(folder.iterdir())


def test_list_and_cfg_write_nothing(folder):
    assert {"gd", "adam", "sgd"} <= answer("list")["optimizers"].keys()
    assert "batch_vs_sgd" in gdlab("list").stdout
    shown = gdlab("run --cfg job optimizer=adam tracking.uri=postgresql://me:secret@127.0.0.1/db").stdout
    assert "beta1: 0.9" in shown
    assert "secret" not in shown
    assert "name: diabetes" in gdlab("sweep experiment=batch_vs_sgd --cfg job").stdout
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run alhpa=0.1", "Did you mean 'alpha'?"),
        ("run +alhpa=0.1", "Did you mean 'alpha'?"),
        ("run normalize=false", "Did you mean 'dataset.normalize'?"),
        ("run optimizer=adm", "Did you mean 'adam'?"),
        ("run optimizer=adam optimizer.beta=0.5", "Did you mean 'optimizer.beta"),
        ("sweep experiment=batch_vs_sdg", "Did you mean 'batch_vs_sgd'?"),
        ("sweep alpha=0.1,0", "alpha must be"),
        ("run batch_size=0", "batch_size must be"),
        ("run alpha=", "alpha must be"),
        ("run alpha", "Expected KEY=VALUE"),
        ("run alpha=0.1,0.2", "Use `gdlab sweep`"),
        ("run alpha=${nothing}", "nothing"),
        ("run alpha=???", "alpha"),
        ("run 'alpha=(1'", "Cannot read"),
        ("run dataset=file dataset.path=nowhere.csv", "nowhere.csv"),
        ("run dataset.path=x.csv", "dataset=file"),
        ("run init=[1]", "θ has 3"),
        ("run objective=parabola l2=1", "plain function of θ"),
        ("run parallel.n_jobs=0", "parallel.n_jobs must be"),
        ("run parallel.backend=dask", "parallel.address"),
        ("run --config-dir nowhere", "not a folder"),
        ("sweep 'seed=range(2000)' 'alpha=logspace(0.1,1,501)'", "1,002,000 points"),
        ("sweep 'seed=range(10000000000000)'", "the limit is 1,000,000"),
        ("sweep 'alpha=logspace(0,1,3)'", "positive"),
        ("sweep 'alpha=interval(0.1,1)'", "gdlab tune"),
        ("sweep reuse=true,false", "same for every run"),
        ("tune tol=0", "tol above 0"),
        ("tune l2=0,1", "cannot compare"),
        ("compare", "no runs"),
        ("reproduce nowhere.yaml", "nowhere.yaml"),
    ],
)
def test_bad_input_gets_one_message_and_nothing_is_written(folder, line, message):
    result = gdlab(line, status=2)
    assert message.lower() in result.stderr.lower()
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert not list(folder.iterdir())


def test_a_broken_yaml_file_is_named(folder):
    (folder / "experiments").mkdir()
    (folder / "experiments/bad.yaml").write_text("alpha: [1\n")
    assert str(folder / "experiments/bad.yaml") in gdlab("run experiment=bad", status=2).stderr


def test_predict(folder):
    run = api.run("plots=false").run_id
    assert answer(f"predict {run[:10]} size=1650 Bedrooms=3")["predictions"] == [
        pytest.approx(319.7, abs=0.05)
    ]
    assert "'bedrooms'" in gdlab(f"predict {run} size=1650", status=2).stderr
    (folder / "new.csv").write_text("bedrooms,size,street\n3,1650,a\n2,,b\n")
    assert answer(f"predict {run} --input new.csv")["predictions"] == [pytest.approx(319.7, abs=0.05), None]
    assert np.isnan(np.loadtxt(io.StringIO(gdlab(f"predict {run} --input new.csv").stdout))).tolist() == [
        False,
        True,
    ]
    assert (
        "diverged"
        in gdlab(f"predict {api.run('alpha=9 plots=false').run_id} size=1 bedrooms=1", status=2).stderr
    )


def test_predict_repeats_the_preprocessing(folder):
    rows = [f"{x},{kind},{1 + x * x + 10 * (kind == 'b')}" for x in range(12) for kind in "ab"]
    (folder / "data.csv").write_text("\n".join(["x,kind,y", *rows]))
    run = api.run(
        "dataset=file dataset.path=data.csv dataset.degree=2 dataset.validation=0.2 tol=1e-16 plots=false"
    )
    (folder / "data.csv").unlink()
    assert answer(f"predict {run.run_id} x=20 kind=b")["predictions"] == [pytest.approx(411)]
    assert "never saw 'c'" in gdlab(f"predict {run.run_id} x=20 kind=c", status=2).stderr


def test_awkward_names_stay_text(folder):
    names = ["[bold]x[/]", "=1+1", "$a$ <b>", "NO2(ppm)"]
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=names).assign(same=1)
    table.to_csv(folder / "=é (1).csv", index=False)
    line = "dataset=file " + shlex.join(["dataset.path==é (1).csv", "dataset.target=NO2(ppm)"])
    result = gdlab(f"run {line}")
    assert all(name in result.stdout for name in names[:3])
    assert "same" in result.stderr
    lists = shlex.quote(f"dataset.features={json.dumps(names[:2])},{json.dumps(names[1:3])}")
    exported = pd.read_csv(io.StringIO(gdlab(f"sweep {line} {lists} --csv").stdout))
    assert exported["problem"].str.startswith("'=é (1)").all()
    for entry in answer("compare")["ranking"]:
        assert answer(entry["command"].removeprefix("gdlab "))["runs"][0]["run_id"] == entry["run_ids"][0]


def test_a_name_chooses_and_never_relabels(folder):
    assert (
        api.run("optimizer.name=adam plots=false").theta
        == api.solve(*PORTLAND, optimizer="adam").theta.tolist()
    )
    (folder / "experiments").mkdir()
    for text, fix in {
        "optimizer: {name: adam}": "override /optimizer: adam",
        "dataset: diabetes": "override /dataset: diabetes",
        "dataset: {path: a.csv}": "override /dataset: file",
        "defaults: [schedule: step]": "override /schedule: step",
    }.items():
        (folder / "experiments/mine.yaml").write_text(text)
        assert fix in gdlab("run experiment=mine", status=2).stderr


@pytest.mark.parametrize(
    "line",
    [
        "schedule=step schedule.every=2",
        "schedule=inverse_time schedule.c1=0.1 schedule.c2=1",
        "optimizer=momentum optimizer.beta=0.5 dataset.degree=3 epochs=500",
        "dataset=diabetes dataset.normalize=false l2=0.1",
        "dataset.normalize=false init=[1,0,0]",
        "dataset.degree=6 tol=1e-12",
        "objective=rosenbrock optimizer=rmsprop epochs=3000",
    ],
)
def test_the_printed_fix_works_when_pasted(line):
    fix = answer(f"run plots=false {line}")["runs"][0]["diagnosis"].rpartition(" Try ")[2].removesuffix(".")
    (run,) = answer(f"run plots=false {line} {fix}")["runs"]
    assert (run["outcome"], run["gap"] < 0.02) == ("converged", True)


def test_a_guessed_target_is_named(folder):
    (folder / "d.csv").write_text("y,x\n1,3\n2,5\n4,8\n")
    assert "The target is 'x'" in gdlab("sweep dataset=file dataset.path=d.csv").stderr
    assert not gdlab("sweep dataset=file dataset.path=d.csv dataset.target=y").stderr


def test_running_an_experiment_once_mentions_its_grid():
    assert "`gdlab sweep` runs its grid" in gdlab("run experiment=alpha plots=false").stderr
    assert not gdlab("run experiment=alpha alpha=0.3 plots=false").stderr
    assert answer("run experiment=lecture plots=false")["runs"][0]["cost"] == pytest.approx(130.771971)


def test_a_thinned_history_and_curve_show_a_theta_that_bounces(folder):
    (run,) = answer("run objective=parabola alpha=1 plots=false")["runs"]
    history = pd.read_csv(*folder.glob("outputs/**/history.csv"))
    assert set(history["theta_0"][history["step"] > 5000][:-1]) == {0, 8}
    steps = [point.step for point in client(folder).get_metric_history(run["run_id"], "curve/cost")]
    assert 0.25 < np.mean([step % 2 for step in steps if 500 < step < 4000]) < 0.75

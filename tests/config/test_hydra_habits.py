"""What works in any Hydra app works here, or is refused with gdlab's equivalent."""

import re
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
import yaml

import gdlab as api
from gdlab.study import api as study_api
from tests.command import answer, gdlab, winner_gives_its_result
from tests.tracking.samples import public_client

pytestmark = pytest.mark.usefixtures("folder")
TABLE = "x,y\n1,2\n2,3.9\n3,6.2\n4,8\n"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def config(line):
    return yaml.safe_load(gdlab(f"{line} --cfg job --resolve").stdout)


def test_a_primary_config_with_defaults_gives_the_run_and_its_command():
    write(
        "mine/quick.yaml", "defaults: [config, override dataset: diabetes, _self_]\ntol: 0.01\nbatch_size: 64"
    )
    (run,) = answer("-m --config-path mine --config-name quick.yaml alpha=0.1")["runs"]
    assert [run["config"][key] for key in ("tol", "batch_size")] == [0.01, 64]
    assert "--config-name quick" in winner_gives_its_result("diabetes")[0]["command"]
    assert config("-cp mine -cn quick optimizer=sgd")["batch_size"] == 1
    assert api.run("alpha=0.1", "mine", "quick").reused
    assert "Did you mean 'quick'" in gdlab("run -cp mine -cn quik", 2).stderr


@pytest.mark.parametrize(
    "line",
    [
        "experiment=batch_vs_sgd optimizer=adam",
        "dataset=file dataset.path=d.csv optimizer=sgd",
        "objective=parabola",
    ],
)
def test_a_saved_config_is_a_primary_config(line):
    write("d.csv", TABLE)
    write("saved/whole.yaml", gdlab(f"run {line} epochs=5 plots=false --cfg job").stdout)
    (first,) = answer(f"run {line} epochs=5 plots=false tracking.experiment=e")["runs"]
    for options in ("-cp saved -cn whole", f"-cp outputs/artifacts/{first['run_id']}"):
        (again,) = answer(f"run {options} tracking.experiment=e")["runs"]
        assert (again["run_id"], again["reused"]) == (first["run_id"], True)
    assert (
        config("-cp saved -cn whole optimizer=momentum")["optimizer"]
        == config("optimizer=momentum")["optimizer"]
    )


def test_a_partial_primary_config_changes_the_defaults():
    write("conf/config.yaml", "alpha: 0.3\noptimizer: adam\ndataset: {validation: 0.25}")
    found = config("run")
    Path("conf/config.yaml").unlink()
    assert found == config("run alpha=0.3 optimizer=adam dataset.validation=0.25")


@pytest.mark.filterwarnings("error:.*_self_")
def test_a_primary_config_builds_on_a_partial_one_and_needs_no_self():
    write("cfg/config.yaml", "alpha: 0.3\ntol: 0.5")
    write("cfg/mine.yaml", "defaults: [config]\ntol: 0.01")
    found = config("run -cp cfg -cn mine plots=false")
    assert (found["alpha"], found["tol"], found["plots"]) == (0.3, 0.01, False)
    write("cfg/mine.yaml", "defaults: [_self_]\ntol: 0.01")
    assert "start it with `config`" in gdlab("run -cp cfg -cn mine plots=false", 2).stderr


def test_text_that_hydra_cannot_read_is_taken_or_shown_quoted():
    assert config("run 'dataset.positive=<=50K'")["dataset"]["positive"] == "<=50K"
    assert """write '+note="<=50K"'.""" in gdlab("run '+note=<=50K'", 2).stderr


def test_interpolations(monkeypatch, folder):
    monkeypatch.setenv("A", "1e-2")
    monkeypatch.setenv("T", "007")
    line = (
        "run 'alpha=${oc.env:A}' 'shuffle=${oc.env:UNSET,false}' 'init=[${oc.env:A},0]' dataset=file"
        " 'dataset.path=${hydra:runtime.cwd}/d.csv' 'dataset.target=${oc.env:T}'"
        " 'tracking.experiment=${hydra:runtime.choices.optimizer}-${now:%Y}'"
    )
    assert "alpha: ${oc.env:A}" in gdlab(f"{line} --cfg job").stdout
    found = config(line)
    assert (found["alpha"], found["shuffle"], found["init"]) == (0.01, False, [0.01, 0])
    assert (found["dataset"]["path"], found["dataset"]["target"]) == (f"{folder}/d.csv", "007")
    assert found["tracking"]["experiment"] == f"gd-{datetime.now().year}"
    swept = answer("sweep alpha=0.1,0.2,0.3 'tracking.experiment=${now:%H%M%S.%f}'")
    assert re.fullmatch(r"\d{6}\.\d{6}", swept["experiment"])


def test_the_launcher_sets_the_workers_on_the_command_line_and_in_a_file():
    assert config("-m hydra/launcher=joblib hydra.launcher.n_jobs=3")["parallel"]["n_jobs"] == 3
    assert config("sweep -m hydra/launcher=basic hydra.job.chdir=false")["parallel"]["n_jobs"] == 1
    text = "defaults:\n  - override /hydra/launcher: joblib\nhydra:\n  launcher: {n_jobs: 2}\n"
    write("experiments/e.yaml", text + "  mode: MULTIRUN\n  sweeper: {params: {alpha: '0.1,0.2'}}")
    found = config("sweep experiment=e")
    assert (found["parallel"]["n_jobs"], found["alpha"]) == (2, 0.1)
    assert config("sweep experiment=e parallel.n_jobs=1")["parallel"]["n_jobs"] == 1
    write("experiments/e.yaml", text + "  sweep: {dir: elsewhere}")
    assert "tracking.uri" in gdlab("sweep experiment=e", 2).stderr


def test_no_experiment():
    write("conf/usual.yaml", "defaults: [config, override experiment: lecture]")
    assert config("run -cn usual")["tol"] == 0
    for line in (
        "run experiment=null",
        "run experiment=lecture experiment=null",
        "run -cn usual experiment=null",
    ):
        assert config(line) == config("run")


@pytest.mark.parametrize(
    ("sweep", "alphas"),
    [
        ("sort(range(0.1,0.4,0.1),reverse=true)", [0.3, 0.2, 0.1]),
        ("sort(range(0.7,0.4,-0.1))", [0.5, 0.6, 0.7]),
        ("sort(range(1,8,4),reverse=true)", [5, 1]),
    ],
)
def test_a_sorted_range_does_not_drift(sweep, alphas):
    assert [run["config"]["alpha"] for run in answer(f"sweep 'alpha={sweep}' epochs=1")["runs"]] == alphas


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("lr=0.1", "'alpha'"),
        ("+learning_rate=0.1", "'alpha'"),
        ("optimizer.lr=0.1", "'alpha'"),
        ("iterations=5", "'epochs'"),
        ("loss=mse", "'objective'"),
        ("hydra/sweeper=optuna", "gdlab tune"),
        ("hydra/launcher=submitit_slurm", "parallel.backend=dask"),
        ("hydra.job.name=x", "tracking.experiment"),
        ("'dataset.target=${hydra:runtime.output_dir}'", "runtime.cwd"),
        ("--resolve", "--cfg job"),
        (f"seed={2**64}", "at most"),
        (f"dataset=synthetic dataset.seed={2**64}", "at most"),
        (f"schedule=step schedule.every={10**30}", "schedule.every cannot be recorded"),
        (f"schedule=step schedule.every={10**400}", "schedule.every must be"),
        ("dataset=file dataset.path=caf\udce9.csv", "not valid UTF-8"),
        ("tracking.tags.gdlab.key=1", "another name"),
        ("'tracking.tags.a$=1'", "another name"),
    ],
)
def test_a_refusal_points_the_way(line, advice, folder):
    assert advice in gdlab(f"run {line}", 2).stderr
    assert not (folder / "outputs").exists()


def test_a_users_dataset_is_called_after_its_option():
    write("red.csv", TABLE)
    write("white.csv", TABLE.replace("8", "9"))
    write("conf/dataset/wine.yaml", "defaults: [file]\npath: red.csv")
    write("conf/dataset/beer.yaml", "name: file\npath: white.csv")
    swept = answer("sweep dataset=wine,beer alpha=0.5")
    assert swept["experiment"] == "beer+wine"
    assert [row["problem"] for row in swept["ranking"]] == ["wine (4 × 1)", "beer (4 × 1)"]
    stored = public_client("outputs/mlflow.db").get_run(swept["runs"][0]["run_id"]).data
    assert (stored.params["dataset.name"], stored.tags["gdlab.config"]) == (
        "wine",
        "gd batch=full α=0.5 wine",
    )


def test_tags_and_the_experiments_name_from_the_environment(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "from outside")
    gdlab("sweep alpha=0.1,0.2")
    swept = answer("sweep alpha=0.2,0.3 'tracking.tags.for=a talk, in May' tracking.tags.team.size=3")
    assert swept["experiment"] == "from outside"
    found = public_client("outputs/mlflow.db").search_runs(["1"], "tags.for = 'a talk, in May'")
    assert sorted((run.data.params["alpha"], run.data.tags["team.size"]) for run in found) == [
        ("0.2", "3"),
        ("0.3", "3"),
    ]
    assert answer("run plots=false tracking.experiment=own")["experiment"] == "own"


def test_on_windows_a_backslash_is_part_of_a_path(monkeypatch):
    monkeypatch.setattr(study_api.sys, "platform", "win32")
    assert study_api._words(r"dataset.path=C:\data\a.csv 'dataset.target=a #b'") == [
        r"dataset.path=C:\data\a.csv",
        "dataset.target=a #b",
    ]


def test_bash_completes_keys_and_options():
    write("conf/optimizer/adamant.yaml", "function: mine.py:rule\ngrit: 1")
    cases = {
        "optimizer = ada": ["adagrad", "adam", "adamant"],
        "schedule = step,c": ["step,constant", "step,cosine"],
        "dataset =": ["breast_cancer", "diabetes", "file", "portland", "synthetic"],
        "optimizer = adamant optimizer.": ["optimizer.grit="],
    }
    script, program = gdlab("-sc install=bash").stdout, Path(sys.executable).with_name("gdlab")
    for line in cases:
        words = f"COMP_WORDS=(gdlab sweep {line}); COMP_CWORD={len(line.split()) + 1}"
        script += f'{words}; _gdlab_completion {program}; echo "${{COMPREPLY[@]}}"\n'
    offered = subprocess.check_output(["bash", "-c", script], text=True)
    assert [line.split() for line in offered.splitlines()] == list(cases.values())

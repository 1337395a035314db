"""A logged model predicts as `gdlab predict` does, where there is no gdlab."""

import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gdlab.model import REQUIREMENTS
from tests.command import answer, gdlab

FIXTURES = Path(__file__).parents[1] / "fixtures"
COLUMNS = "dataset=file dataset.path=shops.csv dataset.categorical=[floor,opened] dataset.na_values=[-999]"
RUNS = {
    "rent": "dataset.target=rent dataset.degree=2 dataset.missing=median",
    "kind": "dataset.target=kind objective=logistic l2=0.1",
    "visits": "dataset.target=visits objective=poisson",
}
WITHOUT_GDLAB = """
import json, sys
sys.modules["gdlab"] = None
import mlflow, pandas
mlflow.set_tracking_uri(sys.argv[1])
models = {name: mlflow.pyfunc.load_model(f"models:/{name}/latest") for name in sys.argv[3:]}
frame = pandas.read_csv(sys.argv[2], parse_dates=["opened"])
found = {name: pandas.DataFrame(model.predict(frame)) for name, model in models.items()}
print(json.dumps({name: each.to_dict("list") for name, each in found.items()}))
"""


def shops(rows, seed):
    random = np.random.default_rng(seed)
    area = random.uniform(20, 90, rows)
    return pd.DataFrame(
        {
            "day": pd.date_range("2020-01-01", periods=rows),
            "area": area,
            "staff": random.choice([1, 2, 3, 5, -999, np.nan], rows, p=[0.2] * 4 + [0.1] * 2),
            "street": [f"{metres} m" for metres in random.integers(5, 500, rows)],
            "floor": random.choice([0, 1, 2], rows),
            "town": random.choice(["Umeå", "Lund", None], rows),
            "corner": random.choice([True, False], rows),
            "opened": random.choice(["2019-05-01", "2019-11-01"], rows),
            "kind": random.choice(["café", "bar"], rows),
            "visits": random.poisson(area / 20),
            "rent": area * 12 + random.normal(0, 30, rows),
        }
    )


def run(line):
    return answer(f"run {line} epochs=30 plots=false")["runs"][0]["run_id"]


def loaded(model_uri, tracking_uri, monkeypatch):
    import mlflow

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return mlflow.pyfunc.load_model(model_uri)


def test_a_model_predicts_the_same_from_raw_columns_in_another_folder_without_gdlab(folder):
    shops(80, 0).to_csv("shops.csv", index=False)
    shops(30, 1).astype({"area": int}).iloc[:, ::-1].to_csv("new.csv", index=False)
    expected = {}
    for name, line in RUNS.items():
        run_id = run(f"{COLUMNS} {line}")
        uri = answer(f"register {run_id} {name}")["tracking_uri"]
        expected[name] = answer(f"predict {run_id} --input new.csv")
    Path("shops.csv").unlink()
    Path("elsewhere").mkdir()

    command = [sys.executable, "-c", WITHOUT_GDLAB, uri, folder / "new.csv", *RUNS]
    found = json.loads(subprocess.run(command, cwd="elsewhere", check=True, stdout=subprocess.PIPE).stdout)
    for name, columns in found.items():
        wanted = np.array(expected[name]["predictions"], dtype=float)
        np.testing.assert_array_equal(next(iter(columns.values())), wanted)
        assert np.isnan(wanted).any() == (name != "rent")
    classes = [None if pd.isna(label) else label for label in found["kind"]["class"]]
    assert classes == expected["kind"]["classes"]
    assert set(classes) == {"bar", "café", None}


def test_a_model_needs_only_what_it_lists_and_logging_it_calls_nobody(folder, monkeypatch):
    for name in ("pyproject.toml", "uv.lock"):
        Path(name).write_text('name = "gdlab"')
    run_id = run("")
    platform.platform()  # Importing MLflow asks for this, which runs `uname` the first time.
    with monkeypatch.context() as patch:
        calls = []
        for function in ("socket.socket.connect", "socket.getaddrinfo", "subprocess.Popen.__init__"):
            patch.setattr(function, lambda *given, **_: calls.append(given))
        gdlab(f"register {run_id} house")
    assert not calls

    model = folder / "outputs/artifacts" / run_id / "model"
    files = {"MLmodel", "code", "conda.yaml", "data", "python_env.yaml", "requirements.txt"}
    assert {path.name for path in model.iterdir()} == files
    assert re.findall(r"(\w+)==", (model / "requirements.txt").read_text()) == list(REQUIREMENTS)
    (package,) = (model / "code").iterdir()
    code = "\n".join(path.read_text() for path in package.rglob("*.py"))
    imported = set(re.findall(r"(?m)^ *(?:import |from (?=\S+ import))(\w+)", code))
    assert imported - sys.stdlib_module_names <= {package.name, *REQUIREMENTS}


@pytest.mark.parametrize("store", ["file", "server"])
def test_versions_count_changes_of_run_and_go_with_their_runs(store, folder, monkeypatch, request):
    uri = request.getfixturevalue("server").uri if store == "server" else f"sqlite:///{folder}/runs.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    first, second = (run(f"alpha={alpha} tracking.experiment=to_register") for alpha in (0.1, 0.2))
    assert answer(f"register {first}")["version"] is None
    identity = loaded(f"runs:/{first}/model", uri, monkeypatch).metadata.model_uuid
    versions = [answer(f"register {each} house")["version"] for each in (first, first, second, first)]
    assert versions == [1, 1, 2, 3]
    model = loaded("models:/house/3", uri, monkeypatch)
    assert model.metadata.model_uuid == identity
    expected = answer(f"predict {first} size=1650 bedrooms=3")["predictions"]
    assert model.predict({"size": 1650, "bedrooms": 3}).tolist() == expected

    assert "version 1 of the registered model 'house' and version 3" in gdlab(f"delete {first}", 2).stderr
    gdlab(f"delete {first} --yes")
    assert loaded("models:/house/latest", uri, monkeypatch).metadata.run_id == second
    assert "version 2" in gdlab("delete to_register --yes").stdout
    disk = request.getfixturevalue("server").folder if store == "server" else folder
    assert not list(disk.rglob("MLmodel"))


@pytest.mark.parametrize("number", [1, 2])
def test_a_run_of_any_format_is_logged_without_its_code_and_survives_a_move(number, folder, monkeypatch):
    with tarfile.open(FIXTURES / f"format-{number}-project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    (run_id,) = (path.parent.name for path in folder.rglob("config.yaml") if "half" in path.read_text())
    Path("source.py").write_text("raise SystemExit")
    gdlab(f"register {run_id} wave")
    shutil.copytree("outputs", "moved")
    shutil.rmtree("outputs/artifacts")
    expected = answer(f"predict {run_id} x=4 --uri moved/mlflow.db")["predictions"]
    model = loaded("models:/wave/1", f"sqlite:///{folder}/moved/mlflow.db", monkeypatch)
    assert model.predict(pd.DataFrame({"x": [4]})).tolist() == expected


def test_what_cannot_predict_is_refused(folder):
    assert "diverged" in gdlab(f"register {run('alpha=9')} bad", 2).stderr
    assert "plain function" in gdlab(f"register {run('objective=parabola')}", 2).stderr
    assert not list(folder.rglob("model"))

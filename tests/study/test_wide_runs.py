"""A run on sparse data with many columns stays small, and loses nothing of θ."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import dump_svmlight_file

import gdlab
from gdlab.analysis.prediction import model_of
from gdlab.model import _load_pyfunc
from gdlab.records.wide import largest_positions
from tests.command import answer
from tests.command import gdlab as command

M, N, L2 = 60, 20_000, 0.1
QUICK = f"l2={L2} engine=numpy tol=1e-14 plots=false parallel.n_jobs=1"
WIDE = f"dataset=file dataset.path=wide.svm dataset.intercept=false dataset.normalize=false {QUICK}"


@pytest.fixture
def data(folder):
    """X and y, and θ* from ridge regression's dual form."""
    random = np.random.default_rng(0)
    columns = np.append(random.choice(N, 8 * M - 1), N - 1).astype(np.int32)
    X = sp.csr_matrix((random.integers(1, 5, 8 * M) / 4, (np.repeat(np.arange(M), 8), columns)), (M, N))
    y = random.integers(-99, 100, M) / 8
    dump_svmlight_file(X, y, "wide.svm", zero_based=False)
    return X, y, X.T @ np.linalg.solve((X @ X.T).toarray() + M * L2 * np.eye(M), y)


@pytest.fixture
def run(data):
    return gdlab.run(f"{WIDE} optimizer=lbfgs")


def files_of(run):
    return Path("outputs/artifacts", run.run_id)


def test_the_files_follow_the_non_zeros_and_hold_all_of_theta(data, run):
    X, _, optimum = data
    assert sum(file.stat().st_size for file in files_of(run).iterdir()) < 25_000
    theta = sp.load_npz(files_of(run) / "theta.npz").toarray()[0]
    assert np.allclose(theta, optimum, atol=1e-6)
    assert np.array_equal(gdlab.load_run(run.run_id[:8]).theta, theta)
    assert (run.theta, run.format, run.wide["nonzeros"]) == (None, 3, np.count_nonzero(optimum))
    largest = [int(name[1:]) - 1 for name in run.wide["largest"]["features"]]
    assert run.wide["largest"]["theta"] == theta[largest].tolist()
    assert np.abs(theta[largest]).tolist() == np.sort(np.abs(theta))[::-1][:32].tolist()

    predicted = command(f"predict {run.run_id} --input wide.svm")
    assert np.array(predicted.stdout.split(), float) == pytest.approx(X @ theta) and not predicted.stderr
    Path("model.json").write_text(model_of(gdlab.load_run(run.run_id)).to_json())
    assert Path("model.json").stat().st_size < 25_000
    assert _load_pyfunc("model.json").predict(X) == pytest.approx(X @ theta)
    assert gdlab.run(f"{WIDE} optimizer=lbfgs").wide == run.wide


def test_other_runs_keep_format_2(folder):
    stored = json.loads((files_of(gdlab.run(f"dataset.sparse=true {QUICK}")) / "result.json").read_bytes())
    assert (stored["format"], len(stored["theta"]), "wide" in stored) == (2, 3, False)


def test_reproducing_compares_values_that_no_history_holds(run):
    command("export wide -o wide.zip")
    for target in (run.run_id, "wide.zip", files_of(run)):
        assert answer(f"reproduce {target}")["runs"][0]["verdict"] == "identical"
    with zipfile.ZipFile(file := files_of(run) / "theta.npz") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    values = np.load(io.BytesIO(members.pop("data.npy")))
    values[-1] += 1e-6
    np.savez(file, data=values)
    with zipfile.ZipFile(file, "a") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    assert answer(f"reproduce {run.run_id}", status=1)["runs"][0]["verdict"] == "different"


@pytest.mark.parametrize("kept", [0, 500])
def test_only_what_needs_theta_misses_its_file(run, kept):
    file = files_of(run) / "theta.npz"
    file.write_bytes(file.read_bytes()[:kept])
    assert f'load_run("{run.run_id[:8]}")' in command(f"show {run.run_id}").stdout
    for line in (f"predict {run.run_id} c1=1", f"reproduce {run.run_id}", "export wide -o wide.zip"):
        assert f"theta.npz of run {run.run_id[:8]} is damaged" in command(line, status=1).output
    assert not gdlab.run(f"{WIDE} optimizer=lbfgs").reused


def test_steps_show_the_values_that_moved(data):
    X, y, _ = data
    run = gdlab.run(f"{WIDE} batch_size=1 alpha=0.1 epochs=1")
    _, step = answer(f"show {run.run_id} --steps 1")["steps"]
    row = step["rows"][0] - 1
    moved = {name: value for name, value in zip(step["features"], step["theta"], strict=True) if value}
    by_hand = {f"c{j + 1}": 0.1 * y[row] * x for j, x in zip(X[row].indices, X[row].data, strict=True)}
    assert moved == pytest.approx(by_hand) and len(step["gradient"]) == 32
    assert f"x, row {row + 1}" in command(f"show {run.run_id} --steps 1").stdout


def test_inspection_and_reports_say_what_they_leave_out(data, run):
    X, _, optimum = data
    found, largest = answer(f"inspect {WIDE}"), f"c{np.abs(optimum).argmax() + 1}"
    assert found["curvature_bound"] == pytest.approx(np.linalg.eigvalsh((X @ X.T).toarray())[-1] / M + L2)
    assert found["wide"]["largest"]["features"][0] == largest and "n × n" in found["notes"][-1]
    page = Path(answer(f"report {run.run_id}")["report"]).read_text()
    assert f">{largest}<" in page and "Predicted against actual" in page and "path is left out" in page


def test_a_result_shows_its_largest_values_and_starts_another(data):
    X, y, optimum = data
    settings = {"l2": L2, "intercept": False, "normalize": False, "optimizer": "lbfgs", "engine": "numpy"}
    result = gdlab.solve(X, y, tol=1e-14, **settings)
    assert f"<td>x{np.abs(optimum).argmax() + 1}</td>" in result._repr_html_()
    assert result.plot().axes[1].get_title("left").startswith("θ's first 32")
    assert gdlab.solve(X, y, init=result, **settings).history.cost[0] == pytest.approx(result.cost)


def test_the_levels_of_a_category_are_kept_beside_theta(folder):
    users = [f"user{number}" for number in range(1500)]
    pd.DataFrame({"user": users * 2, "y": np.arange(3000) % 1500}).to_csv("users.csv", index=False)
    line = "dataset=file dataset.path=users.csv dataset.features=[user] dataset.sparse=true"
    run = gdlab.run(f"{line} dataset.intercept=false optimizer=lbfgs {QUICK}")
    assert (files_of(run) / "result.json").stat().st_size < 10_000
    shrunk = 2 * 1234 / (2 + 3000 * L2)
    assert answer(f"predict {run.run_id} user=user1234")["predictions"] == [pytest.approx(shrunk)]
    with pytest.raises(gdlab.InputError, match="load_run"):
        gdlab.solve(np.eye(2), np.arange(2), init=run)


def test_the_largest_positions_are_those_of_a_stable_sort():
    random = np.random.default_rng(0)
    for share in (0, 0.02, 0.2, 1):
        values = random.integers(-9, 10, 500) * (random.random(500) < share) * 1.0
        order = np.argsort(-np.abs(values), kind="stable")
        assert largest_positions(values, intercept=False).tolist() == order[:32].tolist()
        assert largest_positions(values, intercept=True).tolist() == [0, *order[order > 0][:31]]


def test_a_run_from_a_stored_start_stays_small_and_needs_no_other(run):
    later = gdlab.run(f"{WIDE} alpha=0.01 epochs=1 tol=0 init=run:{run.run_id[:6]}")
    assert later.cost == pytest.approx(run.cost)
    assert sum(file.stat().st_size for file in files_of(later).iterdir()) < 25_000
    command(f"export {later.run_id} -o later.zip")
    shutil.rmtree(files_of(run))
    for target in (later.run_id, "later.zip"):
        assert answer(f"reproduce {target}")["runs"][0]["verdict"] == "identical"
    assert answer(f"show {later.run_id} --steps 1")["steps"][0]["cost"] == pytest.approx(run.cost)

"""Stored experiments as data frames, and the docs' page in a Jupyter kernel."""

import os
import re
import tarfile
from pathlib import Path

import nbclient
import nbformat
import pytest

import gdlab
from tests.command import answer

ROOT = Path(__file__).parents[2]
LIGHT = """
import sys, gdlab
gdlab.solve([1, 2, 4], [2, 3, 6]).predict(3)
assert not {"hydra", "mlflow", "matplotlib", "pandas", "sklearn"} & set(sys.modules)
"""


def test_the_frames_agree_with_the_records(folder, monkeypatch):
    records = gdlab.sweep("dataset=diabetes batch_size=32,full alpha=0.1,9 epochs=90,200 seed=0,1 tol=1e-2")
    loose = answer("compare --tol 0.1")["ranking"]
    stored = gdlab.load()
    monkeypatch.chdir(folder.parent)
    runs, curves = stored.runs().set_index("run_id"), stored.curves(theta=True)
    assert len(runs) == len(records) == 12
    for record in records:
        run, curve = runs.loc[record.run_id], curves[curves.run_id == record.run_id]
        expected = [record.config[key] for key in ("batch_size", "alpha", "epochs", "seed")]
        for row in (run, curve.iloc[-1]):
            assert row[["batch_size", "alpha", "max_epochs", "seed"]].tolist() == expected
            assert row.cost == record.cost
        assert run.outcome == record.outcome
        assert curve.filter(like="theta").iloc[-1].tolist() == record.theta
    board = stored.leaderboard(tol=0.1)
    assert board.run_id.tolist() == [row["run_ids"][0] for row in loose]
    assert board.epochs.fillna(-1).tolist() == [row["epochs"] or -1 for row in loose]
    assert set(board.setting) == set(runs.setting)

    next(folder.rglob(f"{records[0].run_id}/**/history.csv")).unlink()
    with pytest.warns(UserWarning, match="left out"):
        assert set(stored.curves(runs.index).run_id) == set(runs.index) - {records[0].run_id}
    with pytest.raises(gdlab.InputError, match="not a run_id"):
        stored.curves("abc")


def test_folds_are_rows_of_the_runs_and_pooled_on_the_leaderboard(folder):
    gdlab.sweep("dataset=diabetes dataset.folds=3 l2=0.1,1")
    stored = gdlab.load()
    board, costs = stored.leaderboard().set_index("setting"), stored.runs().groupby("setting").val_cost
    assert board.val_cost.to_dict() == pytest.approx(costs.mean().to_dict())
    assert board.val_cost_se.to_dict() == pytest.approx(costs.sem().to_dict())


def test_outdated_runs_are_left_out_unless_asked_for(folder):
    Path("a.csv").write_text("x,y\n1,2\n2,3\n4,9\n")
    gdlab.run("dataset=file dataset.path=a.csv plots=false")
    Path("a.csv").write_text("x,y\n1,2\n2,3\n4,10\n")
    with pytest.warns(UserWarning, match="a.csv has changed"):
        stored = gdlab.load("a")
    assert stored.runs().empty and stored.curves().empty and stored.leaderboard().empty
    assert len(gdlab.load("a", outdated=True).runs()) == 1


@pytest.mark.filterwarnings("ignore:.*outdated")
@pytest.mark.parametrize("number", [1, 2])
def test_stores_of_released_formats_load(number, folder):
    with tarfile.open(ROOT / f"tests/fixtures/format-{number}-project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    for name in ("noisy", "function"):
        stored, ranking = gdlab.load(name), answer(f"compare {name}")["ranking"]
        assert stored.leaderboard().run_id.tolist() == [row["run_ids"][0] for row in ranking]
        runs = stored.runs().set_index("run_id").query("outcome not in ('failed', 'diverged')")
        assert stored.curves(runs.index).groupby("run_id").cost.last().to_dict() == runs.cost.to_dict()


def test_the_page_runs_in_jupyter(folder):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, [LIGHT, *blocks])))
    environment = os.environ | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(folder)}
    nbclient.NotebookClient(notebook).execute(env=environment)
    outputs = [output for cell in notebook.cells for output in cell.outputs]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    shown = [output.data for output in outputs if "data" in output]
    assert "<td>district_south</td>" in shown[0]["text/html"]
    assert sum("image/png" in each for each in shown) == 2

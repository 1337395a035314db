"""`dataset.folds` and `dataset.ddof`."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import gdlab as api
from gdlab.analysis.sources import Sources
from gdlab.config.request import compose_points, parse_points
from gdlab.data import DatasetLoader
from gdlab.jobs.loading import ProblemLoader
from gdlab.report.figures.layout import WIDE
from gdlab.report.sweep import sweep_page
from gdlab.tracking import open_store
from tests.command import answer, gdlab

pytestmark = pytest.mark.usefixtures("folder")
TABLE = "dataset=file dataset.path=t.csv dataset.missing=median dataset.folds=4"


def write_table(change=lambda table: None):
    random = np.random.default_rng(0)
    X = random.normal(size=(41, 2))
    table = np.column_stack([X, X[:, 0] ** 2 + X[:, 1] + random.normal(0, 0.3, 41)])
    table[::7, 1] = np.nan
    change(table)
    np.savetxt("t.csv", table, delimiter=",", header="a,b,y", comments="", fmt="%.17g")
    return table[:, :2], table[:, 2]


def configs(line):
    return parse_points(compose_points(line.split(), sweep=True))[0]


def held_out_rows(y):
    return [np.isin(y, DatasetLoader().load(config.subject).y_val) for config in configs(TABLE)]


def test_one_board_has_the_mean_and_error_that_scikit_learn_gets():
    X, y = write_table()
    folds = held_out_rows(y)
    assert (np.sum(folds, axis=0) == 1).all()
    assert sorted(np.sum(folds, axis=1)) == [10, 10, 10, 11]
    ranking = answer(f"sweep {TABLE} l2=0.01,0.5 dataset.degree=1,2 tol=1e-20")["ranking"]
    assert [row["rank"] for row in ranking] == [1, 2, 3, 4]
    for row in ranking:
        l2, degree, costs = row["config"]["l2"], row["config"]["dataset"]["degree"], []
        for held in folds:
            powers = [(PolynomialFeatures(degree, include_bias=False), [column]) for column in (0, 1)]
            steps = SimpleImputer(strategy="median"), make_column_transformer(*powers), StandardScaler()
            model = make_pipeline(*steps, Ridge(l2 * (~held).sum())).fit(X[~held], y[~held])
            costs.append(np.mean((model.predict(X[held]) - y[held]) ** 2) / 2)
        assert row["val_cost"] == pytest.approx(np.mean(costs))
        assert row["val_cost_se"] == pytest.approx(np.std(costs, ddof=1) / 2)
    assert [row["val_cost"] for row in ranking] == sorted(row["val_cost"] for row in ranking)

    with open_store(None, create=False) as store:
        validation, gap = sweep_page("t", Sources(store)).charts
    (bar,) = validation.figure(WIDE).axes[0].collections
    mean, error = ranking[0]["val_cost"], ranking[0]["val_cost_se"]
    assert bar.get_segments()[0][:, 1] == pytest.approx([mean - error, mean + error])
    assert "over folds" in gap.caption

    command = gdlab("compare").stdout.partition("Fit the winner to all rows: gdlab ")[2].strip()
    (whole,) = answer(f"{command} plots=false")["runs"]
    assert (whole["data"]["rows"], whole["config"]["l2"]) == (41, ranking[0]["config"]["l2"])
    assert answer("compare")["ranking"][:4] == ranking
    assert {run["verdict"] for run in answer("reproduce t")["runs"]} == {"identical"}
    assert all(run["reused"] for run in answer(f"run {TABLE} l2=0.5 tol=1e-20")["runs"])

    write_table(lambda table: table.__setitem__((0, 2), 9.0))
    assert answer("compare")["ranking"] == []


def test_nothing_is_learnt_from_the_held_out_fold():
    def learnt():
        (loaded,) = ProblemLoader().load(configs(f"{TABLE} dataset.fold=2 objective=huber"))
        scaling = loaded.problem.examples.normalization
        return [*scaling.mean, *scaling.std, loaded.problem.loss.parameters, loaded.data.encoding]

    held = held_out_rows(write_table()[1])[1]
    before = learnt()
    write_table(lambda table: table.__setitem__(held, table[held] * 50 + 3))
    assert learnt() == before
    write_table(lambda table: table.__setitem__(~held, table[~held] * 50 + 3))
    assert all(now != then for now, then in zip(learnt(), before, strict=True))


def test_held_out_costs_share_a_board_only_under_one_delta():
    write_table()

    def boards(line):
        return len({each.data.split for each in ProblemLoader().load(configs(f"{TABLE} {line}"))})

    assert boards("objective=huber l2=0,1") == 1
    assert boards("objective=huber dataset.degree=1,2") == 2
    assert boards("objective=huber objective.delta=1 dataset.degree=1,2") == 1
    assert boards("dataset.seed=0,1") == 2


def test_a_setting_that_lacks_a_fold_has_no_mean():
    gdlab("sweep dataset=synthetic dataset.rows=50 dataset.folds=3 l2=1")
    gdlab("sweep dataset=synthetic dataset.rows=50 dataset.folds=3 dataset.fold=1,2")
    complete, partial = answer("compare")["ranking"]
    assert (complete["config"]["l2"], partial["val_cost"]) == (1, None)
    assert "folds missing" in gdlab("compare").stdout
    assert [len(row["run_ids"]) for row in answer("compare --by epochs")["ranking"]] == [3, 2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run dataset.folds=1", "dataset.folds"),
        ("run dataset.folds=9", "Fold 9 of dataset.folds=9"),
        ("run dataset.fold=1", "one of dataset.folds"),
        ("run dataset.folds=2 dataset.fold=3", "dataset.fold "),
        ("run dataset.folds=2 dataset.validation=0.2", "Choose one"),
        ("tune dataset.folds=2", "not the held-out cost"),
        ("run dataset.ddof=2", "dataset.ddof"),
    ],
)
def test_bad_input(line, message):
    assert message in gdlab(line, status=2).stderr
    assert not Path("outputs").exists()


def test_run_from_python_does_not_pass_one_fold_off_as_all():
    with pytest.raises(api.InputError, match="each fold"):
        api.run("dataset.folds=2")


def test_ddof_is_part_of_the_setting_and_with_l2_of_the_problem():
    found = answer("sweep dataset.ddof=0,1 l2=0,0.1 dataset.normalize=true,false epochs=5")
    assert len(found["runs"]) == 6
    assert sorted(row["rank"] for row in found["ranking"]) == [1, 1, 1, 1, 2, 3]


def test_octaves_theta(reference):
    data = f"dataset=file dataset.path={reference}/course/ex1data2.txt"
    (run,) = answer(f"run {data} dataset.ddof=1 alpha=0.01 epochs=400 tol=0 plots=false")["runs"]
    assert np.round(run["theta_normalized"]).tolist() == [334302, 100087, 3674]

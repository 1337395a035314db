"""Other losses through the commands: published answers, predictions, reuse, workers and figures."""

import math
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer

from gdlab.data import builtin
from gdlab.report.figures.plane import plane_for
from gdlab.solver import solve
from tests.command import answer, gdlab, winner_gives_its_result
from tests.config.test_hydra_habits import write
from tests.tracking.samples import public_client

pytestmark = pytest.mark.usefixtures("folder")
EXAMS = "\n".join(
    [
        "hours,sleep,result 1,5,fail 2,8,fail 3,4,Fail 4,7,pass 5,5,fail",
        "3,8,pass 6,6,pass 7,4,pass 4,8,fail 2,4,",
    ]
).replace(" ", "\n")
ON_EXAMS = "dataset=file dataset.path=exams.csv objective=logistic"


def fitted(path, more):
    return answer(f"run dataset=file dataset.path={path} {more} plots=false tol=1e-13")["runs"][0]


def test_published_answers(reference):
    course = fitted(reference / "glm/ex2data1.txt", "objective=logistic")
    assert_allclose(course["theta"], [-25.161, 0.206, 0.201], atol=5e-4)
    assert course["optimum_cost"] == pytest.approx(0.20349770158944, abs=1e-14)

    breaks = fitted(reference / "glm/warpbreaks.csv", "objective=poisson dataset.target=breaks")
    wool, low, medium = breaks["theta"][1:]
    assert_allclose([wool, medium - low, -low], [-0.20599, -0.32132, -0.51849], atol=1e-5)
    assert breaks["scores"]["deviance"] == pytest.approx(210.39189, abs=1e-5)

    stack = fitted(
        reference / "glm/stackloss.csv", "objective=huber objective.delta=3.28276 dataset.target=STACKLOSS"
    )
    assert_allclose(stack["theta"], [-41.0265, 0.8294, 0.9261, -0.1278], atol=1e-4)
    assert stack["optimum_cost"] == pytest.approx(3.51505441, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "m", "total"),
    [("a9a", 32561, 10529.5625846), ("heart_scale", 270, 98.2267995081), ("mushrooms", 8124, 117.683176427)],
)
def test_published_optima(reference, name, m, total):
    raw = "dataset.format=libsvm dataset.intercept=false dataset.normalize=false objective=logistic"
    found = answer(f"inspect dataset=file dataset.path={reference}/glm/{name} {raw} l2={1 / m!r}")
    assert m * found["optimum_cost"] == pytest.approx(total, rel=1e-11)
    assert found["largest_curvature"] < found["curvature_bound"]
    assert (found["alpha_limit_is_exact"], found["predicted_epochs"]) == (False, None)


def test_the_breast_cancer_data_is_scikit_learns():
    theirs, (*X, y) = load_breast_cancer(), builtin.breast_cancer().values()
    assert list(builtin.breast_cancer())[:-1] == theirs.feature_names.tolist()
    assert (np.column_stack([*X, y]) == np.column_stack([theirs.data, theirs.target])).all()


def test_a_classifier_predicts_probabilities_and_classes_and_draws_its_boundary():
    write("exams.csv", EXAMS)
    assert "objective=logistic" in gdlab("run dataset=file dataset.path=exams.csv", 2).stderr
    (run,) = answer(f"run {ON_EXAMS}")["runs"]
    theta, run_id = run["theta"], run["run_id"]
    chance = 1 / (1 + math.exp(-(theta[0] + 6 * theta[1] + 7 * theta[2])))
    assert answer(f"predict {run_id} hours=6 sleep=7") == {
        "predictions": [pytest.approx(chance)],
        "classes": ["pass"],
    }
    write("new.csv", "hours,sleep\n6,7\n1,4\n,5")
    lines = [line.split(",") for line in gdlab(f"predict {run_id} --input new.csv").stdout.split()]
    assert (float(lines[0][0]), [label for _, label in lines]) == (
        pytest.approx(chance),
        ["pass", "fail", ""],
    )
    stored = public_client("outputs/mlflow.db").get_run(run_id).data.metrics
    assert stored["score/accuracy"] == run["scores"]["accuracy"]
    assert "The decision boundary" in Path(gdlab(f"report {run_id}").stdout.strip()).read_text()

    (other,) = answer(f"run {ON_EXAMS} dataset.positive=FAIL plots=false")["runs"]
    assert answer(f"predict {other['run_id']} hours=6 sleep=7")["predictions"] == [pytest.approx(1 - chance)]


def test_none_is_a_class_among_text_and_missing_rows_are_named():
    line = "inspect dataset=file dataset.path=d.csv objective=logistic dataset.positive=None"
    write("d.csv", "x,y\n1,None\n2,Some\n4,None\n7,Some\n")
    assert "'None' is class 1" in gdlab(line).output
    write("d.csv", "x,y\n1,None\n2,1\n4,None\n7,1\n")
    assert "taken as missing in 2 rows" in gdlab(line, 2).stderr


def test_counts_are_predicted_as_their_mean():
    (run,) = answer(
        "run dataset=synthetic dataset.columns=1 dataset.response=counts objective=poisson plots=false"
    )["runs"]
    assert answer(f"predict {run['run_id']} x1=2") == {
        "predictions": [pytest.approx(math.exp(run["theta"][0] + 2 * run["theta"][1]))]
    }
    assert "dataset.response=binary" in gdlab("run dataset=synthetic objective=logistic", 2).stderr


def test_each_loss_has_its_own_board_and_none_outdates_another():
    write("d.csv", "x,y\n" + "".join(f"{x},{1 + (x * 7 % 5 > 1)}\n" for x in range(20)))
    line = "sweep dataset=file dataset.path=d.csv dataset.validation=0.3 l2=0.1,1 parallel.n_jobs=1"
    assert "use objective=logistic" in gdlab(line).stderr
    gdlab(f"{line} objective=logistic,poisson,huber")
    Path("d.csv").write_text(Path("d.csv").read_text() + "\n")
    ranking = winner_gives_its_result()
    assert [row["rank"] for row in ranking] == [1, 2] * 4
    assert len({row["problem"] for row in ranking}) == 4
    assert {run["verdict"] for run in answer("reproduce d")["runs"]} == {"identical"}


def test_separable_classes_are_pointed_out_with_a_fix():
    write("d.csv", "x,y\n1,0\n2,0\n3,1\n4,1")
    line = "dataset=file dataset.path=d.csv objective=logistic tol=1e-2 plots=false"
    swept = answer(f"sweep {line} alpha=1,2")
    assert [(run["outcome"], run["optimum_theta"]) for run in swept["runs"]] == [("converged", None)] * 2
    assert any("The classes can be separated" in note and "Try l2=0.01" in note for note in swept["notes"])
    assert "no finite optimum" in gdlab(f"predict {swept['runs'][0]['run_id']} x=1").stderr


def test_a_users_loss_runs_in_workers_is_reused_and_is_noticed_when_edited():
    code = "import gdlab\n\n@gdlab.loss\ndef tilted(z, y, k=1.0):\n"
    code += "    return k * (z - y) ** 2 / 2, k * (z - y), k\n"
    write("mine.py", code)
    write("conf/objective/tilted.yaml", "function: mine.py:tilted")
    line = "sweep objective=tilted alpha=0.2 parallel.n_jobs=2"
    own, usual = (answer(each)["ranking"] for each in (line, "sweep alpha=0.2 tracking.experiment=usual"))
    assert [row["epochs"] for row in own] == [row["epochs"] for row in usual]
    assert all(run["reused"] for run in answer(line)["runs"])
    assert "--trust" in gdlab("reproduce portland", 2).stderr
    assert {run["verdict"] for run in answer("reproduce portland --trust")["runs"]} == {"identical"}
    write("mine.py", code.replace("k=1.0", "k=0.5"))
    assert answer("compare portland")["ranking"] == []


@pytest.mark.parametrize("columns", [2, 6])
def test_the_contours_are_those_of_the_true_cost(columns):
    X, y = load_breast_cancer(return_X_y=True)
    result = solve(X[:, :columns], y, objective="logistic", l2=0.01, epochs=20)
    plane, points = plane_for(result.problem, result.path), np.array([[0.0, 0.0], [1.5, -2.0]])
    assert_allclose(
        plane.cost(points), result.problem.cost(plane.origin + points @ plane.directions), rtol=1e-12
    )
    assert plane.cost(plane.project(result.problem.optimum[None])) == pytest.approx(result.optimum_cost)

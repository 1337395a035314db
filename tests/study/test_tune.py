"""`gdlab tune`."""

import numpy as np
import pytest

import gdlab as api
from gdlab.config.request import compose_points, parse_points
from gdlab.data import DatasetLoader
from tests.command import answer

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    ("data", "optimizer"),
    [("dataset=diabetes", "adam"), ("dataset=synthetic dataset.condition=1e4", "momentum")],
)
def test_a_hundred_trials_match_a_hundred_point_grid(data, optimizer):
    dataset = DatasetLoader().load(parse_points(compose_points(data.split(), sweep=False))[0][0].subject)
    scales = np.geomspace(0.03, 3.8 if optimizer == "momentum" else 300, 100)
    grid = api.solve_many(
        dataset.X, dataset.y, [{"optimizer": optimizer, "alpha_scale": scale} for scale in scales]
    )
    found = answer(f"tune {data} optimizer={optimizer}")
    assert len(found["runs"]) <= 100
    assert found["ranking"][0]["epochs"] <= min(
        result.convergence.epochs for result in grid if result.convergence
    )


def test_trials_keep_to_the_given_space_and_are_ordinary_runs():
    line = "tune 'alpha=tag(log,interval(1e-3,0.5))' 'batch_size=choice(2,full)'"
    line += " tol=1e-3 epochs=300 tune.trials=12 tune.seeds=2"
    found = answer(line)
    assert all(1e-3 <= run["config"]["alpha"] <= 0.5 for run in found["runs"])
    ranking = answer("compare --where seed=0,1")["ranking"]
    assert {(row["config"]["batch_size"], len(row["run_ids"])) for row in ranking} == {(2, 2), ("full", 1)}
    assert [run["reused"] for run in answer(line)["runs"]] == [True] * len(found["runs"])
    assert {run["verdict"] for run in answer("reproduce portland")["runs"]} == {"identical"}


def test_it_learns_from_runs_that_do_not_converge():
    runs = answer("tune 'alpha=tag(log,interval(1e-8,1))' epochs=5 tune.trials=40")["runs"]
    assert {run["outcome"] for run in runs} == {"not_converged"}
    assert np.median([run["alpha"] for run in runs[-15:]]) > 0.05


def test_a_setting_that_the_user_fixed_is_not_searched():
    runs = answer("tune optimizer=adam optimizer.beta2=0.99 tune.trials=20")["runs"]
    assert {run["config"]["optimizer"]["beta2"] for run in runs} == {0.99}
    assert len({run["config"]["optimizer"]["beta1"] for run in runs}) > 5


@pytest.mark.parametrize("seed", range(3))
def test_each_optimizer_gets_a_fair_search(seed):
    best = answer(f"tune optimizer=gd,momentum,adam seed={seed} tune.trials=50")["ranking"][0]
    assert best["config"]["optimizer"]["name"] != "gd"
    assert best["epochs"] < 20  # The best plain descent takes 25.

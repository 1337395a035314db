"""The compiled loop against independent statements of each update."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import SGDRegressor

import gdlab
from gdlab.core.jit.randomness import row_order
from tests import samples
from tests.samples import PORTLAND, RULES, SCHEDULES, random_data

TORCH = json.loads((Path(__file__).parents[1] / "fixtures/torch_trajectories.json").read_text())


def plain_descent(X, y, alpha, batch_size, epochs, l2=0.0, seed=None, in_turn=False):
    """θ after every update."""
    X, m = samples.with_ones(X), len(y)
    theta, path = np.zeros(X.shape[1]), []
    for epoch in range(epochs):
        order = np.arange(m) if seed is None or batch_size >= m else row_order(m, seed, epoch)
        for start in range(0, m, batch_size):
            rows = order[start : start + batch_size]
            for moving in np.eye(len(theta)) if in_turn else [1.0]:
                gradient = samples.gradient(theta, X[rows], y[rows], l2) * len(rows) / min(batch_size, m)
                theta = theta - alpha * gradient * moving
            path.append(theta)
    return np.array(path)


def test_the_lectures_result():
    result = gdlab.solve(*PORTLAND, alpha=0.01, epochs=400, tol=0)
    assert_allclose(result.theta_normalized, [294.860346, 47.973224, 24.359729], atol=1e-6)
    assert_allclose(result.history.cost[[0, -1]], [47613.875, 130.771971], atol=1e-6)
    assert result.optimum_cost == pytest.approx(98.875955, abs=1e-6)
    assert len(result.history) == 401


def test_the_courses_published_figures(reference):
    one = np.loadtxt(reference / "course/ex1data1.txt", delimiter=",")
    result = gdlab.solve(one[:, 0], one[:, 1], normalize=False, alpha=0.01, epochs=1500, tol=0)
    assert result.history.cost[0] == pytest.approx(32.07, abs=0.005)
    assert_allclose(result.theta, [-3.6303, 1.1664], atol=5e-5)
    assert result.optimum_cost == pytest.approx(4.476971, abs=5e-7)
    two = np.loadtxt(reference / "course/ex1data2.txt", delimiter=",")
    assert_allclose(gdlab.solve(two[:, :2], two[:, 2] / 1000).theta, [89.60, 0.1392, -8.738], rtol=2e-4)


@given(
    m=st.integers(2, 90),
    n=st.integers(1, 40),
    batch_size=st.sampled_from([1, 2, 3, 7, 8, 9, 32, 33, 70, 1000]),
    l2=st.sampled_from([0, 0.3]),
    seed=st.none() | st.integers(0, 2**63 - 1),
    optimizer=st.sampled_from(["gd", "sequential"]),
)
def test_the_loop_is_the_lectures_update(m, n, batch_size, l2, seed, optimizer):
    X, y = random_data(m, n)
    settings = {"alpha": 0.002, "batch_size": batch_size, "epochs": 3, "l2": l2}
    result = gdlab.solve(
        X,
        y,
        **settings,
        optimizer=optimizer,
        normalize=False,
        tol=0,
        shuffle=seed is not None,
        seed=seed or 0,
    )
    expected = plain_descent(X, y, **settings, seed=seed, in_turn=optimizer == "sequential")[-1]
    assert_allclose(result.theta, expected, rtol=1e-9, atol=1e-12)
    assert result.cost == pytest.approx(samples.cost(expected, samples.with_ones(X), y, l2), rel=1e-9)


@pytest.mark.parametrize("l2", [0, 0.1])
def test_sgd_is_scikit_learns(l2):
    X, y = random_data(200, 6)
    peer = SGDRegressor(alpha=l2, learning_rate="constant", eta0=0.01, max_iter=5, tol=None, shuffle=False)
    peer.fit(X, y)
    result = gdlab.solve(
        X, y, optimizer="sgd", alpha=0.01, epochs=5, l2=l2, tol=0, shuffle=False, normalize=False
    )
    assert_allclose(result.theta, [*peer.intercept_, *peer.coef_], rtol=1e-10)


@pytest.mark.parametrize("run", TORCH["runs"], ids=lambda run: f"{run['optimizer']}-{run['batch_size']}")
def test_rules_follow_torch(run):
    schedule = {"name": "inverse_time", "c1": TORCH["c1"], "c2": TORCH["c2"]}
    result = gdlab.solve(
        TORCH["X"], TORCH["y"], optimizer=run["optimizer"], batch_size=run["batch_size"], schedule=schedule,
        epochs=len(run["theta"]), tol=0, shuffle=False, normalize=False,
    )  # fmt: skip
    assert_allclose(result.history.theta[1:], run["theta"], rtol=1e-11)


@pytest.mark.parametrize("optimizer", RULES)
@pytest.mark.parametrize("average", [False, True])
def test_a_plain_function_gets_the_same_rules(optimizer, average):
    X, y = random_data(20, 2)
    rows = samples.with_ones(X)

    @gdlab.objective(dimensions=3, gradient=lambda theta: samples.gradient(theta, rows, y))
    def cost(theta):
        return samples.cost(theta, rows, y)

    settings = {
        "optimizer": optimizer,
        "alpha": 0.05,
        "schedule": "cosine",
        "epochs": 40,
        "tol": 0,
        "average": average,
    }
    compiled = gdlab.solve(X, y, normalize=False, **settings)
    assert_allclose(gdlab.minimize(cost, **settings).history.theta, compiled.history.theta, rtol=1e-7)


def test_checks_within_an_epoch_and_the_tail_average():
    X, y = random_data(10, 2)
    settings = {"alpha": 0.05, "batch_size": 1, "epochs": 3, "seed": 4}
    path = plain_descent(X, y, **settings)
    history = gdlab.solve(X, y, **settings, normalize=False, tol=0, checks_per_epoch=4).history
    assert history.update.tolist() == [0, 2, 5, 7, 10, 12, 15, 17, 20, 22, 25, 27, 30]
    assert_allclose(history.theta[1:], path[history.update[1:] - 1])
    averaged = gdlab.solve(X, y, **settings, normalize=False, tol=0, average=True).history.theta
    assert_allclose(averaged[1:], [path[4:10].mean(0), path[8:20].mean(0), path[8:30].mean(0)])


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({"name": "constant"}, [0.1, 0.1, 0.1, 0.1, 0.1]),
        ({"name": "constant", "warmup": 2}, [0.025, 0.075, 0.1, 0.1, 0.1]),
        ({"name": "cosine", "warmup": 2}, [0.025, 0.075, 0.1, 0.05, 0]),
        ({"name": "cosine", "warmup": 4}, [0.0125, 0.0375, 0.0625, 0.0875, 0.1]),
        ({"name": "exponential", "rate": 0.5, "warmup": 1}, [0.05, 0.1, 0.05, 0.025, 0.0125]),
        ({"name": "inverse_time", "c2": 2}, [0.1, 0.05, 0.2 / 6, 0.025, 0.02]),
        ({"name": "inverse_time", "c1": 1, "c2": 8}, [1 / 8, 1 / 10, 1 / 12, 1 / 14, 1 / 16]),
        ({"name": "step", "every": 2}, [0.1, 0.1, 0.05, 0.05, 0.025]),
        ({"name": "exponential", "rate": 0.5}, [0.1, 0.05, 0.025, 0.0125, 0.00625]),
        ({"name": "cosine"}, [0.1, 0.08535534, 0.05, 0.01464466, 0]),
    ],
)
@pytest.mark.filterwarnings("ignore:schedule.c1 replaces")
def test_schedules(schedule, expected):
    history = gdlab.solve(*PORTLAND, alpha=0.1, batch_size=4, epochs=4, tol=0, schedule=schedule).history
    assert_allclose(history.alpha, expected, atol=1e-8)


def test_every_order_of_rows_is_equally_likely():
    orders = [tuple(row_order(4, seed, epoch)) for seed in range(60) for epoch in range(100)]
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert ((counts - 250) ** 2 / 250).sum() < 50  # χ² with 23 degrees of freedom


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "optimizer": st.sampled_from(["gd", "adam"]),
                "schedule": st.sampled_from(SCHEDULES),
                "batch_size": st.sampled_from([1, 40]),
                "alpha_scale": st.sampled_from([0.1, 1, 30]),
                "tol": st.sampled_from([0, 1e-2]),
                "epochs": st.sampled_from([3, 50]),
                "init": st.sampled_from(["zeros", "random"]),
            }
        ),
        min_size=2,
        max_size=40,
    )
)
def test_a_runs_bits_do_not_depend_on_its_companions(settings):
    X, y = random_data(100, 19)
    for together, own in zip(gdlab.solve_many(X, y, settings), settings, strict=True):
        alone = gdlab.solve(X, y, **own)
        assert (together.outcome, together.trace.digest) == (alone.outcome, alone.trace.digest)
        assert_array_equal(together.history.cost, alone.history.cost)


def signed(theta, gradient, alpha, previous, keep=0.5):
    direction = np.sign(keep * previous + gradient) * np.minimum(abs(gradient) ** 0.5, 1)
    return theta - alpha * direction / np.maximum(-gradient, 1), gradient


def unit_steps(theta, gradient, alpha, previous):
    if previous[0] > theta[0]:
        alpha = alpha / 2
    return theta - alpha * gradient / np.sqrt(np.sum(gradient**2)), theta


@pytest.mark.parametrize("rule", [signed, unit_steps])
def test_a_users_rule_does_compiled_what_it_does_in_numpy(rule):
    X, y = random_data(30, 11)
    theta, memory = np.zeros(12), np.zeros(12)
    for _ in range(20):
        theta, memory = rule(theta, samples.gradient(theta, samples.with_ones(X), y), 0.1, memory)
    result = gdlab.solve(X, y, optimizer=rule, alpha=0.1, epochs=20, tol=0, normalize=False)
    assert_allclose(result.theta, theta, rtol=1e-8)

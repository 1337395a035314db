"""The methods beyond plain update rules, against their papers' statements and known properties."""

import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.linalg import cg
from scipy.special import expit

import gdlab
from gdlab.core.jit.randomness import row_order
from tests.samples import DIABETES, PORTLAND, random_data

FULL_BATCH = ["armijo", "barzilai_borwein", "cg", "lbfgs", "newton"]
X, Y = random_data(23, 4)
CLASSES = (Y + np.sin(np.arange(23)) * Y.std() > np.median(Y)) * 1.0
RAW = {"normalize": False, "intercept": False, "tol": 0}


def row_gradients(theta):
    return (expit(X @ theta) - CLASSES)[:, None] * X


def logistic(optimizer, **settings):
    fixed = {"objective": "logistic", "alpha": 0.01, "l2": 0.1, "batch_size": 1, "seed": 5}
    return gdlab.solve(X, CLASSES, optimizer=optimizer, **RAW | fixed | settings)


def test_saga_follows_the_paper_with_its_table_of_whole_gradients():
    theta, table, path = np.zeros(4), np.zeros((23, 4)), []
    for epoch in range(4):
        for i in row_order(23, 5, epoch):
            new = row_gradients(theta)[i]
            theta, table[i] = theta - 0.01 * (new - table[i] + table.mean(axis=0) + 0.1 * theta), new
        path.append(theta)
    assert_allclose(logistic("saga", epochs=4).path[1:], path, rtol=1e-10)


def test_svrg_follows_the_paper_and_pays_for_its_snapshots():
    theta, path = np.zeros(4), []
    for passes in range(4):
        if passes % 2 == 0:
            snapshot = row_gradients(theta)
            path.append(theta)
        for i in row_order(23, 5, passes):
            theta = theta - 0.01 * (
                row_gradients(theta)[i] - snapshot[i] + snapshot.mean(axis=0) + 0.1 * theta
            )
        path.append(theta)
    result = logistic("svrg", epochs=6)
    assert_allclose(result.path[1:], path, rtol=1e-10)
    assert result.history.update.tolist() == [0, 0, 23, 46, 46, 69, 92]


@pytest.mark.parametrize("optimizer", ["svrg", "saga", "armijo"])
@settings(max_examples=20)
@given(
    own=st.fixed_dictionaries(
        {
            "batch_size": st.sampled_from([3, 8, 17]),
            "l2": st.sampled_from([0, 0.3]),
            "alpha": st.sampled_from([0.003, 0.02]),
            "checks_per_epoch": st.sampled_from([1, 3]),
            "shuffle": st.sampled_from([True, False, "once", "replacement"]),
            "intercept": st.booleans(),
            "seed": st.integers(0, 9),
        }
    )
)
def test_the_compiled_form_agrees_with_the_statement(optimizer, own):
    own = own | ({"alpha": 300 * own["alpha"]} if optimizer == "armijo" else {"schedule": "cosine"})
    solve = partial(gdlab.solve, X, Y, optimizer=optimizer, init="random", epochs=8, tol=0, **own)
    compiled, plain = solve(), solve(engine="numpy")
    assert (compiled.plan.compiled, plain.plan.compiled) == (True, False)
    assert_allclose(plain.path, compiled.path, rtol=1e-8, atol=1e-10)
    assert plain.history.update.tolist() == compiled.history.update.tolist()


def test_saga_advances_in_groups_and_keeps_its_own_bits():
    runs = [{"optimizer": "saga", "batch_size": 3, "alpha_scale": scale} for scale in np.linspace(0.2, 2, 11)]
    for run, together in zip(runs, gdlab.solve_many(X, Y, runs), strict=True):
        assert together.convergence
        assert together.trace.digest == gdlab.solve(X, Y, **run).trace.digest


def test_conjugate_gradients_follow_scipy_and_end_in_n_steps():
    path = []
    cg(X.T @ X, X.T @ Y, rtol=0, maxiter=4, callback=lambda theta: path.append(theta.copy()))
    result = gdlab.solve(X, Y, optimizer="cg", epochs=5, **RAW)
    assert_allclose(result.path[2:], path, rtol=1e-9)
    assert_allclose(result.theta, np.linalg.lstsq(X, Y)[0], rtol=1e-9)


def test_newton_ends_in_one_step_whatever_the_scaling_and_pays_for_its_hessian():
    result = gdlab.solve(*PORTLAND, optimizer="newton", normalize=False, tol=1e-16)
    assert (result.convergence.updates, result.convergence.epochs) == (1, 3)


def test_lbfgs_follows_bfgs_with_its_whole_matrix():
    result = logistic("lbfgs", batch_size="full", epochs=9)
    thetas = result.path[np.unique(result.history.update, return_index=True)[1]]
    gradients = np.array([row_gradients(theta).mean(axis=0) + 0.1 * theta for theta in thetas])
    steps, changes = np.diff(thetas, axis=0), np.diff(gradients, axis=0)
    assert len(steps) > 4
    for k in range(1, len(steps)):
        inverse = np.eye(4) * (steps[k - 1] @ changes[k - 1]) / (changes[k - 1] @ changes[k - 1])
        for s, y in zip(steps[:k], changes[:k], strict=True):
            left = np.eye(4) - np.outer(s, y) / (s @ y)
            inverse = left @ inverse @ left.T + np.outer(s, s) / (s @ y)
        lengths = steps[k] / (-inverse @ gradients[k])
        assert_allclose(lengths, lengths[0], rtol=1e-6)


def test_barzilai_borwein_takes_the_inverse_curvature_along_its_last_step():
    path = gdlab.solve(X, Y, optimizer="barzilai_borwein", epochs=4, **RAW).path[1:]
    hessian, s = X.T @ X / 23, np.diff(path, axis=0)
    gradients = path @ hessian - X.T @ Y / 23
    assert_allclose(
        s[1:], [-(a @ a) / (a @ hessian @ a) * g for a, g in zip(s[:-1], gradients[1:-1], strict=True)]
    )


def test_armijo_pays_for_each_trial():
    # On θ²/2 a step η passes if η ≤ 2 (1 − c): 6, 3 and 1.5 fail, and 0.75 is the fourth trial.
    result = gdlab.minimize(
        lambda theta: theta @ theta / 2, init=[1.0], optimizer="armijo", alpha=6, epochs=5, tol=0
    )
    assert_allclose(result.path[:, 0], [1, 1, 1, 1, 1, 0.25])


def test_polyaks_step_of_one_row_lands_on_that_rows_equation():
    result = gdlab.solve(
        X, Y, optimizer="polyak", batch_size=1, alpha=1e9, shuffle=False, epochs=1, checks_per_epoch=23, **RAW
    )
    assert_allclose((result.path[1:] * X).sum(axis=1), Y)  # It is Kaczmarz's method.


def test_schedule_free_reports_the_mean_and_not_the_point_it_steps_from():
    x, z, path = np.zeros(4), np.zeros(4), []
    for t in range(1, 21):
        z = z - 0.01 * X.T @ (X @ (0.1 * z + 0.9 * x) - Y) / 23
        x = (1 - 1 / t) * x + z / t
        path.append(x)
    assert_allclose(gdlab.solve(X, Y, optimizer="schedule_free", alpha=0.01, epochs=20, **RAW).path[1:], path)


@pytest.mark.parametrize("optimizer", FULL_BATCH)
@settings(max_examples=12)
@given(seed=st.integers(0, 999), objective=st.sampled_from(["least_squares", "logistic", "poisson", "huber"]))
def test_the_default_converges_on_every_loss(optimizer, seed, objective):
    random = np.random.default_rng(seed)
    features = random.normal(size=(80, 5)) + random.normal(size=(80, 1))
    y = random.poisson(np.exp(features @ random.normal(size=5) / 3))
    y = y > 0 if objective == "logistic" else y
    assert gdlab.solve(
        features, y, objective=objective, optimizer=optimizer, l2=1e-3, init="random"
    ).convergence


@pytest.mark.parametrize("optimizer", FULL_BATCH)
@pytest.mark.parametrize("objective", ["rosenbrock", "himmelblau", "parabola"])
def test_the_default_converges_on_plain_functions(optimizer, objective):
    assert gdlab.minimize(objective, optimizer=optimizer, epochs=50_000).convergence


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"optimizer": "lbfgs", "batch_size": 5}, "relies on exact gradients"),
        ({"optimizer": "saga", "batch_size": "full"}, "a full batch has none"),
        ({"optimizer": "newton", "schedule": "cosine"}, "chooses its own steps"),
        ({"optimizer": "svrg", "average": True}, "applies to update rules"),
        ({"shuffle": "twice"}, "once"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(own, message):
    with pytest.raises(gdlab.InputError, match=message):
        gdlab.solve(X, Y, **own)


def test_shuffling_once_repeats_its_order_and_replacement_repeats_rows():
    def rows_read(shuffle):
        settings = {"batch_size": 1, "alpha": 0.1, "epochs": 2, "checks_per_epoch": 20, "shuffle": shuffle}
        path = gdlab.solve(np.eye(20), np.arange(1, 21), **RAW | settings).path
        return np.diff(path, axis=0).argmax(axis=1).reshape(2, 20).tolist()

    first, second = rows_read("once")
    assert first == second != sorted(first) == list(range(20))
    first, second = rows_read("replacement")
    assert first != second
    assert 8 < len(set(first)) < 18


def extragradient(problem, theta, alpha):
    while True:
        theta = theta - alpha * problem.gradient(theta - alpha * problem.gradient(theta))
        yield theta


def test_a_method_may_ask_for_any_gradients_and_pays_for_the_rows_it_reads():
    result = gdlab.solve(*PORTLAND, optimizer=extragradient, alpha=0.1, epochs=10, tol=0)
    # The intercept has a curvature of 1, so each update leaves 1 − α (1 − α) of its error.
    assert_allclose(result.path[:, 0], PORTLAND[1].mean() * (1 - 0.91 ** (np.arange(11) // 2)))


def everything(theta, gradient, alpha, total: float, *, step, cost, penalised, random):
    total = total + step
    return np.array([total, cost, random.random()]) + 10 * penalised, total


@pytest.mark.parametrize("engine", ["auto", "numpy"])
def test_a_rule_gets_what_it_asks_for(engine):
    solve = partial(gdlab.solve, *PORTLAND, optimizer=everything, engine=engine, epochs=4, tol=0, alpha=1)
    result = solve(seed=1)
    assert result.path[1:, 0].tolist() == [1, 3, 6, 10]
    assert_allclose(result.path[1:, 1] - 10, result.history.cost[:-1])
    assert len(set(result.path[1:, 2])) == 4
    assert solve(seed=1).trace.digest == result.trace.digest != solve(seed=2).trace.digest


def idle(problem, theta, alpha):
    while True:
        yield theta


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (lambda theta, gradient, alpha, *, loss: theta, "Did you mean 'cost'?"),
        (lambda theta, gradient, alpha, *, setp: theta, "Did you mean 'step'?"),
        (lambda theta, gradient, alpha, loss: theta - loss * gradient, "as in `*, cost`"),
        (lambda theta, gradient, alpha, loss: (theta - loss * gradient, loss), "never changes"),
        (lambda problem, theta, alpha: (yield problem.cost(theta)), "it must yield θ"),
        (idle, "without asking the problem anything"),
    ],
)
def test_a_mistaken_method_is_named(optimizer, message):
    with pytest.raises(gdlab.InputError, match=re.escape(message)):
        gdlab.solve(*DIABETES, optimizer=optimizer)


def test_saga_has_no_noise_floor_to_blame():
    result = logistic("saga", alpha=3, epochs=300, tol=1e-6)
    assert result.diagnosis.cause == "overshooting"
    assert logistic("saga", tol=1e-6, **result.diagnosis.fix).convergence
